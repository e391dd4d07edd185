//! Ties a winner to the code that its race ran.
//!
//! A kernel's code is known only once it is launched, and compiling every variant is most of the
//! cost of a race. So all of them are checked only after the program has been rebuilt. The winner is
//! checked in any case, since the caller is about to compile it, and since code can also come from a
//! shared library or depend on a setting.

use std::{env, fs, sync::LazyLock, time::UNIX_EPOCH};

use spirl::{CompileErrorKind, Device, Error, Result};

/// Launches the variant with this index.
pub type Launch<'a> = &'a mut dyn FnMut(usize) -> Result<()>;

/// What the variants of a race launched.
#[derive(Clone, Debug)]
pub struct Code {
    /// The last [`build`] that was seen to launch it.
    pub build: Option<String>,
    /// A digest for each variant, or `None` for one that the device refused.
    pub digests: Vec<Option<u64>>,
}

/// What tells this build of the program from others: its file's length and time of change.
pub fn build() -> Option<String> {
    static BUILD: LazyLock<Option<String>> = LazyLock::new(|| {
        let file = fs::metadata(env::current_exe().ok()?).ok()?;
        let changed = file.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
        Some(format!("{}@{}", file.len(), changed.as_nanos()))
    });
    BUILD.clone()
}

/// What came of launching a variant once.
pub enum Trial {
    Ran {
        digest: u64,
    },
    /// The device lacks something that it needs, which rules out only this variant.
    Refused(Error),
}

impl Trial {
    /// Launches a variant, which compiles it, and waits for it.
    pub fn run(device: &Device, index: usize, launch: Launch<'_>) -> Result<Self> {
        match Device::code_digest(|| launch(index)) {
            Err(error) if is_refusal(&error) => Ok(Self::Refused(error)),
            digest => {
                let digest = digest?;
                device.sync()?;
                Ok(Self::Ran { digest })
            }
        }
    }

    pub fn digest(&self) -> Option<u64> {
        match *self {
            Self::Ran { digest } => Some(digest),
            Self::Refused(_) => None,
        }
    }
}

fn is_refusal(error: &Error) -> bool {
    match error {
        Error::Compile(error) => matches!(
            error.kind(),
            CompileErrorKind::Limit | CompileErrorKind::Unsupported
        ),
        other => matches!(other, Error::Limit(_)),
    }
}

impl Code {
    pub fn is_of_this_build(&self) -> bool {
        self.build.is_some() && self.build == build()
    }

    /// Whether the variants still launch this code. `winner` is the index of the one that won.
    pub fn is_current(&self, device: &Device, winner: usize, launch: Launch<'_>) -> Result<bool> {
        let is_same_build = self.is_of_this_build();
        for (index, &digest) in self.digests.iter().enumerate() {
            let is_in_doubt = index == winner || !is_same_build;
            if is_in_doubt && Trial::run(device, index, launch)?.digest() != digest {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
