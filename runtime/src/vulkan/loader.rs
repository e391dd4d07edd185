//! Finding the Vulkan loader.

use std::env;
use std::path::{Path, PathBuf};

/// Where the Vulkan SDK, Homebrew and MacPorts put libraries. macOS itself looks in none of them.
const APPLE_FOLDERS: [&str; 3] = ["/usr/local/lib", "/opt/homebrew/lib", "/opt/local/lib"];

/// The loader, and then MoltenVK, which can do without one.
const APPLE_NAMES: [&str; 2] = ["libvulkan.1.dylib", "libMoltenVK.dylib"];

/// Opens the loader that `SPIRL_VULKAN_LOADER` names, or else the system's.
pub fn open() -> Result<ash::Entry, String> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    // SAFETY: this runs the initialisers of the user's or the system's Vulkan loader, which has to
    // be trusted.
    let opened = unsafe {
        match variable("SPIRL_VULKAN_LOADER") {
            Some(path) => ash::Entry::load_from(path),
            None if cfg!(target_vendor = "apple") => ash::Entry::load().or_else(|error| {
                let sdk = variable("VULKAN_SDK").map(PathBuf::from);
                let mut paths = apple_paths(sdk.as_deref()).into_iter();
                let found = paths.find_map(|path| ash::Entry::load_from(path).ok());
                found.ok_or(error)
            }),
            None => ash::Entry::load(),
        }
    };
    opened.map_err(|error| {
        let driver = if cfg!(target_vendor = "apple") {
            "MoltenVK or the Vulkan SDK"
        } else {
            "a Vulkan driver"
        };
        format!(
            "there is no Vulkan loader ({error}); install {driver}, give the loader's path in \
             SPIRL_VULKAN_LOADER, or use `sim`"
        )
    })
}

/// The libraries to try on macOS, best first.
fn apple_paths(sdk: Option<&Path>) -> Vec<PathBuf> {
    // A bare name is looked for wherever the program and its environment say.
    let mut folders = vec![PathBuf::new()];
    folders.extend(sdk.map(|sdk| sdk.join("lib")));
    folders.extend(APPLE_FOLDERS.map(PathBuf::from));
    let in_each = |name| folders.iter().map(move |folder| folder.join(name));
    APPLE_NAMES.into_iter().flat_map(in_each).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_macos_any_loader_comes_before_moltenvk_alone() {
        let paths = apple_paths(Some(Path::new("/sdk")));
        let position = |path| paths.iter().position(|it| it == Path::new(path)).unwrap();
        let expected = [
            "/sdk/lib/libvulkan.1.dylib",
            "/usr/local/lib/libvulkan.1.dylib",
            "/opt/homebrew/lib/libvulkan.1.dylib",
            "libMoltenVK.dylib",
            "/opt/homebrew/lib/libMoltenVK.dylib",
        ];
        assert!(expected.map(position).is_sorted());
    }
}
