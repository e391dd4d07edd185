//! The Level Zero loader, which is opened on first use and never closed.

use std::sync::OnceLock;

use libloading::Library;

use super::api::Api;

const NAME: &str = if cfg!(windows) {
    "ze_loader.dll"
} else {
    "libze_loader.so.1"
};

pub struct Loader {
    pub api: Api,
}

impl Loader {
    /// The loader with its drivers started, or the reason why there is none.
    pub fn shared() -> Result<&'static Self, String> {
        static SHARED: OnceLock<Result<Loader, String>> = OnceLock::new();
        SHARED
            .get_or_init(Self::open)
            .as_ref()
            .map_err(String::clone)
    }

    fn open() -> Result<Self, String> {
        let path = std::env::var_os("SPIRL_LEVEL_ZERO_LOADER")
            .filter(|path| !path.is_empty())
            .unwrap_or(NAME.into());
        let missing = |error| {
            format!(
                "there is no Level Zero loader ({error}); install one, give its path in \
                 SPIRL_LEVEL_ZERO_LOADER, or use `vulkan` or `sim`"
            )
        };
        // SAFETY: this runs the initialisers of the system's loader and drivers, which have to be
        // trusted.
        unsafe {
            let library = Box::leak(Box::new(Library::new(path).map_err(missing)?));
            let api = Api::load(library).map_err(missing)?;
            api.zeInit(0)
                .map_err(|failure| format!("{NO_DEVICE} ({failure})"))?;
            Ok(Self { api })
        }
    }
}

pub const NO_DEVICE: &str = "the Level Zero loader found no device; install Intel's GPU driver \
                             and check your access to it, or use `sim`";
