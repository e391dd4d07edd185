//! Pipelines on disk, a file for each. Writers need no lock, and damage costs one compile.
//!
//! A file is [`MAGIC`], a [`checksum`] of the rest, and what `vkGetPipelineCacheData` gave. Drivers
//! do not all survive bad data, so nothing reaches them unchecked.

use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;
use std::{fs, io};

use ash::vk;
use siphasher::sip::SipHasher13;

const MAGIC: &[u8] = b"spirl pipeline, version 1\n";

const EXTENSION: &str = "pipeline";

/// What a folder is trimmed to.
const FOLDER_BYTES: u64 = 256 << 20;

/// A smaller file counts as this large, which bounds the number of files too.
const LEAST_FILE_BYTES: u64 = 64 << 10;

/// Trimming lists the whole folder, so it waits until this share of the limit has been written.
const TRIMS_PER_FILLING: u64 = 16;

/// SipHash-1-3 with a key of zero, over the data's length in 8 bytes and then the data.
fn checksum(data: &[u8]) -> [u8; 8] {
    let mut hasher = SipHasher13::new();
    hasher.write(&(data.len() as u64).to_le_bytes());
    hasher.write(data);
    hasher.finish().to_le_bytes()
}

/// All that a driver compares before it takes cached data for its own.
#[derive(Clone, Copy, Hash)]
pub struct Owner {
    vendor: u32,
    device: u32,
    /// Changes whenever the driver's cached pipelines stop being valid.
    uuid: [u8; vk::UUID_SIZE],
}

impl Owner {
    pub fn of(device: &vk::PhysicalDeviceProperties) -> Self {
        Self {
            vendor: device.vendor_id,
            device: device.device_id,
            uuid: device.pipeline_cache_uuid,
        }
    }
}

/// A folder of pipelines.
pub struct Folder {
    path: PathBuf,
    limit: u64,
    /// How much more may be written before it is trimmed. The first write trims it, since a process
    /// may make no other.
    allowance: AtomicU64,
}

/// One of a folder's files.
struct Stored {
    path: PathBuf,
    bytes: u64,
    used: SystemTime,
}

impl Folder {
    pub fn new(path: &Path) -> Self {
        Self {
            path: path.into(),
            limit: FOLDER_BYTES,
            allowance: AtomicU64::new(0),
        }
    }

    /// A driver checks that data is for the pipeline at hand, so two keys with one hash only cost
    /// time.
    pub fn entry(self: &Arc<Self>, key: impl Hash) -> Entry {
        let mut hasher = SipHasher13::new();
        key.hash(&mut hasher);
        let name = format!("{:016x}.{EXTENSION}", hasher.finish());
        Entry {
            path: self.path.join(name),
            folder: self.clone(),
        }
    }

    fn count_write(&self, bytes: u64) -> io::Result<()> {
        let spend = |allowance: u64| allowance.checked_sub(bytes.max(LEAST_FILE_BYTES));
        if self.allowance.try_update(Relaxed, Relaxed, spend).is_ok() {
            return Ok(());
        }
        self.allowance
            .store(self.limit / TRIMS_PER_FILLING, Relaxed);
        self.trim()
    }

    /// Deletes the pipelines that have gone longest unused, until the rest are within the limit.
    fn trim(&self) -> io::Result<()> {
        let entries = fs::read_dir(&self.path)?.flatten();
        let mut files: Vec<_> = entries
            .filter_map(|entry| Stored::at(entry.path()))
            .collect();
        files.sort_by_key(|file| file.used);
        let mut kept = 0;
        for file in files.iter().rev() {
            kept += file.bytes.max(LEAST_FILE_BYTES);
            if kept > self.limit {
                // Another process may have deleted it first.
                _ = fs::remove_file(&file.path);
            }
        }
        Ok(())
    }
}

impl Stored {
    /// `None` unless it is named as [`Folder::entry`] names files, since the folder may hold
    /// others.
    fn at(path: PathBuf) -> Option<Self> {
        let stem = path.file_stem()?.to_str()?;
        let is_hash = stem.len() == 16 && stem.bytes().all(|digit| digit.is_ascii_hexdigit());
        if !is_hash || path.extension()? != EXTENSION {
            return None;
        }
        let metadata = fs::metadata(&path).ok()?;
        let written = metadata.modified().ok()?;
        Some(Self {
            bytes: metadata.len(),
            used: written.max(metadata.accessed().unwrap_or(written)),
            path,
        })
    }
}

/// The file of one pipeline, which may not exist yet.
pub struct Entry {
    path: PathBuf,
    folder: Arc<Folder>,
}

impl Entry {
    /// The driver's data, unless the file is missing or damaged.
    pub fn read(&self) -> Option<Vec<u8>> {
        let bytes = fs::read(&self.path).ok()?;
        if let Some(rest) = bytes.strip_prefix(MAGIC)
            && let Some((stored, data)) = rest.split_first_chunk()
            && *stored == checksum(data)
        {
            return Some(data.to_vec());
        }
        let path = self.path.display();
        tracing::warn!(%path, "a cached pipeline is damaged, and will be replaced");
        None
    }

    /// The file appears whole or not at all. A cache that cannot be written is a warning.
    pub fn write(&self, data: &[u8]) {
        static DRAFTS: AtomicU64 = AtomicU64::new(0);
        let draft = self.path.with_extension(format!(
            "{}-{}",
            std::process::id(),
            DRAFTS.fetch_add(1, Relaxed)
        ));
        let write = || -> io::Result<()> {
            let contents = [MAGIC, &checksum(data), data].concat();
            fs::write(&draft, &contents)?;
            fs::rename(&draft, &self.path)?;
            self.folder.count_write(contents.len() as u64)
        };
        if let Err(error) = write() {
            tracing::warn!(path = %self.path.display(), %error, "cannot cache a pipeline");
            _ = fs::remove_file(draft);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn two_devices_of_one_driver_have_their_own_files() {
        let folder = Arc::new(Folder::new(Path::new("cache")));
        let path = |vendor, device| {
            let properties = vk::PhysicalDeviceProperties::default();
            let owner = Owner::of(&properties.vendor_id(vendor).device_id(device));
            folder.entry(owner).path
        };
        assert_eq!(path(1, 1), path(1, 1));
        assert_ne!(path(1, 1), path(1, 2));
        assert_ne!(path(1, 1), path(2, 1));
    }

    #[test]
    fn a_full_folder_loses_its_oldest_pipelines_and_nothing_else() -> io::Result<()> {
        let directory = tempfile::tempdir()?;
        let strangers = ["notes.pipeline", "0123456789abcdef.txt"];
        for name in strangers {
            let file = fs::File::create(directory.path().join(name))?;
            file.set_len(4 * LEAST_FILE_BYTES)?;
        }
        let folder = Arc::new(Folder {
            limit: 3 * LEAST_FILE_BYTES,
            ..Folder::new(directory.path())
        });
        for key in 0..10 {
            let entry = folder.entry(key);
            entry.write(&[key]);
            // A file system's own times may be too coarse to tell the files apart.
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(key.into());
            let times = fs::FileTimes::new().set_modified(time).set_accessed(time);
            fs::File::options()
                .write(true)
                .open(&entry.path)?
                .set_times(times)?;
        }
        let kept: Vec<_> = (0..10u8)
            .filter_map(|key| folder.entry(key).read())
            .collect();
        assert_eq!(kept, [[7], [8], [9]]);
        assert_eq!(fs::read_dir(&directory)?.count(), 3 + strangers.len());
        Ok(())
    }
}
