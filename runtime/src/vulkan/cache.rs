//! Pipelines on disk, a file for each. Writers need no lock, and damage costs one compile.
//!
//! A file is [`MAGIC`], a checksum of the rest, and what `vkGetPipelineCacheData` gave. Drivers do
//! not all survive bad data, so nothing reaches them unchecked.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{fs, io};

const MAGIC: &[u8] = b"spirl pipeline, version 1\n";

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The file of one pipeline, which may not exist yet.
pub struct Entry(PathBuf);

impl Entry {
    /// A driver checks that data is for the pipeline at hand, so two keys with one hash only cost
    /// time.
    pub fn new(folder: &Path, key: impl Hash) -> Self {
        Self(folder.join(format!("{:016x}.pipeline", hash(key))))
    }

    /// The driver's data, unless the file is missing or damaged.
    pub fn read(&self) -> Option<Vec<u8>> {
        let bytes = fs::read(&self.0).ok()?;
        if let Some(rest) = bytes.strip_prefix(MAGIC)
            && let Some((checksum, data)) = rest.split_first_chunk()
            && u64::from_le_bytes(*checksum) == hash(data)
        {
            return Some(data.to_vec());
        }
        let path = self.0.display();
        tracing::warn!(%path, "a cached pipeline is damaged, and will be replaced");
        None
    }

    /// The file appears whole or not at all. A cache that cannot be written is a warning.
    pub fn write(&self, data: &[u8]) {
        static DRAFTS: AtomicU64 = AtomicU64::new(0);
        let draft = self.0.with_extension(format!(
            "{}-{}",
            std::process::id(),
            DRAFTS.fetch_add(1, Relaxed)
        ));
        let write = || -> io::Result<()> {
            fs::write(&draft, [MAGIC, &hash(data).to_le_bytes(), data].concat())?;
            fs::rename(&draft, &self.0)
        };
        if let Err(error) = write() {
            tracing::warn!(path = %self.0.display(), %error, "cannot cache a pipeline");
            _ = fs::remove_file(draft);
        }
    }
}
