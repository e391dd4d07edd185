//! Where the files of earlier releases are kept.

use std::fs;
use std::path::{Path, PathBuf};

/// The folder of each release in `tests/releases`.
pub fn release_folders() -> Vec<PathBuf> {
    let all = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("releases");
    let entries = fs::read_dir(all).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let folders: Vec<_> = paths.filter(|path| path.is_dir()).collect();
    assert!(!folders.is_empty(), "no release is stored");
    folders
}
