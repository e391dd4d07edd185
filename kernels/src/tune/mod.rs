//! Finds the fastest of a kernel's variants on a device, and remembers it.
//!
//! ```
//! use spirl::prelude::*;
//! use spirl_kernels::tune::{Tuner, shape_class};
//!
//! #[kernel(workgroup = threads)]
//! fn double(#[comptime] threads: usize, x: &mut [f32]) {
//!     if let Some(x) = x.get_mut(global_id().x) {
//!         *x *= 2.0;
//!     }
//! }
//!
//! let device = Device::best()?;
//! let tuner = Tuner::in_memory();
//! let len = 1000;
//! let mut scratch = device.zeros(len)?;
//! let variants = [64, 256, 1 << 20];
//! let threads = tuner.tune(&device, "double", &shape_class([len]), &variants, |&threads| {
//!     double::launch(&device, Grid::threads(len), threads, &mut scratch)
//! })?;
//! assert!(*threads <= 256); // No device has workgroups as large as the last.
//! # Ok::<(), spirl::Error>(())
//! ```

mod code;
mod file;
mod race;
mod store;

use std::{
    fmt::Debug,
    path::PathBuf,
    sync::{Mutex, MutexGuard, PoisonError},
};

use code::{Code, Launch, Trial};
use file::{Key, Winner};
use spirl::{Device, Error, Result};
use store::Store;

/// Tunes kernels, and keeps the winners by device, driver, kernel and shape class. A winner holds
/// until the code that its variants launch changes.
///
/// Trouble with its file is never an error. It warns, and goes on with what it has in memory.
#[derive(Debug)]
pub struct Tuner(Mutex<Store>);

/// Names the shapes that should share a winner: each extent is rounded up to a power of two, as in
/// `1024x64`.
pub fn shape_class(extents: impl IntoIterator<Item = usize>) -> String {
    let rounded = extents
        .into_iter()
        .map(|extent| (extent as u128).next_power_of_two().to_string());
    rounded.collect::<Vec<_>>().join("x")
}

fn key(device: &Device, kernel: &str, shape: &str) -> Key {
    let info = device.info();
    Key {
        device: info.name.clone(),
        driver: info.driver.clone(),
        kernel: kernel.into(),
        shape: shape.into(),
    }
}

/// The text by which each variant is known.
fn labels(variants: &[impl Debug]) -> Vec<String> {
    variants
        .iter()
        .map(|variant| format!("{variant:?}"))
        .collect()
}

/// The first label that repeats an earlier one.
fn repeated(labels: &[String]) -> Option<&String> {
    let index = (0..labels.len()).find(|&index| labels[..index].contains(&labels[index]))?;
    Some(&labels[index])
}

impl Tuner {
    /// Uses the file that `SPIRL_TUNING` names, or else `spirl/tuning.json` in the user's cache
    /// folder.
    pub fn new() -> Self {
        Self(Mutex::new(Store::new(file::default_path())))
    }

    /// Uses the file at `path`, which need not exist yet.
    pub fn with_file(path: impl Into<PathBuf>) -> Self {
        Self(Mutex::new(Store::new(Some(path.into()))))
    }

    /// Uses no file.
    pub fn in_memory() -> Self {
        Self(Mutex::new(Store::new(None)))
    }

    /// The stored winner, if these same variants have been tuned. It launches nothing and reads no
    /// file.
    ///
    /// Only a launch shows a kernel's code. So until [`tune`](Self::tune) has returned this winner,
    /// it may be that of an older form of the kernel: one of `variants`, but no longer the fastest.
    pub fn winner<'v, V: Debug>(
        &self,
        device: &Device,
        kernel: &str,
        shape: &str,
        variants: &'v [V],
    ) -> Option<&'v V> {
        self.store()
            .find(&key(device, kernel, shape), &labels(variants))
            .map(|index| &variants[index])
    }

    /// The stored winner, or else the variant that `launch` runs fastest with, which is then
    /// stored.
    ///
    /// A stored winner is stale if the variants now launch other code, and they race again. To find
    /// that out, a tuner's first call for a kernel and a shape launches the winner once, or every
    /// variant if the program has been rebuilt. Its later calls launch nothing.
    ///
    /// `launch` runs many times, so give it buffers that it may overwrite. A variant that the
    /// device refuses is skipped, and if all are, the first refusal is returned. Any other error,
    /// such as a fault, is returned at once.
    ///
    /// A variant is known by its `Debug` text. `kernel` should name the element types and whatever
    /// else makes it differ.
    pub fn tune<'v, V: Debug>(
        &self,
        device: &Device,
        kernel: &str,
        shape: &str,
        variants: &'v [V],
        mut launch: impl FnMut(&V) -> Result<()>,
    ) -> Result<&'v V> {
        let key = key(device, kernel, shape);
        let launch = &mut |index| launch(&variants[index]);
        Ok(&variants[self.choose(device, key, labels(variants), launch)?])
    }

    /// The body of [`Tuner::tune`], which is compiled once. It gives the winner's index.
    fn choose(
        &self,
        device: &Device,
        key: Key,
        labels: Vec<String>,
        launch: Launch<'_>,
    ) -> Result<usize> {
        if let Some(index) = self.store().find_current(&key, &labels) {
            return Ok(index);
        }
        let kernel = &key.kernel;
        if let Some(label) = repeated(&labels) {
            return Err(Error::InvalidArgument(format!(
                "two variants of `{kernel}` print as `{label}`; drop one"
            )));
        }

        // The store is not locked during a launch, which may tune something itself.
        let stored = self.store().latest(&key);
        if let Some(mut winner) = stored
            && let Some(index) = winner.index_among(&labels)
            && let Some(code) = &mut winner.code
        {
            if code.is_current(device, index, launch)? {
                if code.build == code::build() {
                    self.store().confirm(key, winner);
                } else {
                    code.build = code::build();
                    self.store().insert(key, winner);
                }
                return Ok(index);
            }
            tracing::debug!(kernel, shape = key.shape, "a winner has gone stale");
        }

        let trial = |index| Trial::run(device, index, launch);
        let trials: Vec<_> = (0..labels.len()).map(trial).collect::<Result<_>>()?;
        let code = Code {
            build: code::build(),
            digests: trials.iter().map(Trial::digest).collect(),
        };
        let fastest = race::fastest(device, trials, launch)?
            .ok_or_else(|| Error::InvalidArgument(format!("`{kernel}` has no variants to tune")))?;
        let winner = Winner {
            label: labels[fastest.index].clone(),
            nanoseconds: fastest.best.as_nanos() as u64,
            variants: labels,
            code: Some(code),
        };
        self.store().insert(key, winner);
        Ok(fastest.index)
    }

    /// What has gone wrong with the file. Each was also sent to `tracing` or, if nothing listens
    /// there, to stderr.
    pub fn warnings(&self) -> Vec<String> {
        self.store().warnings.clone()
    }

    fn store(&self) -> MutexGuard<'_, Store> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Default for Tuner {
    fn default() -> Self {
        Self::new()
    }
}
