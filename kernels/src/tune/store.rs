//! The winners, in memory and in a JSON file.
//!
//! A writer locks a second file, reads the first afresh, adds its own winner, and renames a
//! complete copy into place. So no writer loses another's work, and readers need no lock.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

const VERSION: u64 = 1;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    pub device: String,
    pub driver: String,
    pub kernel: String,
    pub shape: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Winner {
    pub winner: String,
    pub nanoseconds: u64,
    /// All that took part. Another list makes another contest.
    pub variants: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    #[serde(flatten)]
    key: Key,
    #[serde(flatten)]
    winner: Winner,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    version: u64,
    winners: Vec<Entry>,
}

/// All that every version of the file has in common.
#[derive(Deserialize)]
struct Head {
    version: u64,
}

#[derive(Debug, thiserror::Error)]
enum Trouble {
    #[error("is damaged ({0}), so it is ignored, and the next winner will replace it")]
    Damaged(String),
    #[error(
        "has version {0}, and this spirl knows {VERSION}, so it is left alone; SPIRL_TUNING can \
         name another"
    )]
    Later(u64),
    #[error("cannot be used ({0}), so winners last only as long as this process")]
    Io(#[from] io::Error),
}

type Winners = BTreeMap<Key, Winner>;

fn read(path: &Path) -> Result<Winners, Trouble> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Winners::new()),
        bytes => bytes?,
    };
    let damaged = |error: serde_json::Error| Trouble::Damaged(error.to_string());
    match serde_json::from_slice::<Head>(&bytes)
        .map_err(damaged)?
        .version
    {
        VERSION => {}
        0 => return Err(Trouble::Damaged("there is no version 0".into())),
        later => return Err(Trouble::Later(later)),
    }
    let contents: Contents = serde_json::from_slice(&bytes).map_err(damaged)?;
    Ok(contents
        .winners
        .into_iter()
        .map(|entry| (entry.key, entry.winner))
        .collect())
}

fn add(path: &Path, key: Key, winner: Winner) -> Result<(), Trouble> {
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    // The file itself cannot carry the lock, since each write replaces it.
    let lock = File::options()
        .create(true)
        .append(true)
        .open(path.with_added_extension("lock"))?;
    lock.lock()?;
    let mut winners = match read(path) {
        Err(Trouble::Damaged(_)) => Winners::new(),
        winners => winners?,
    };
    winners.insert(key, winner);
    let winners = winners
        .into_iter()
        .map(|(key, winner)| Entry { key, winner })
        .collect();
    let mut copy = tempfile::NamedTempFile::new_in(folder)?;
    copy.write_all(
        &serde_json::to_vec_pretty(&Contents {
            version: VERSION,
            winners,
        })
        .map_err(io::Error::from)?,
    )?;
    copy.as_file().sync_all()?;
    copy.persist(path).map_err(io::Error::from)?;
    Ok(())
}

#[derive(Debug)]
pub struct Store {
    path: Option<PathBuf>,
    winners: Winners,
    pub warnings: Vec<String>,
}

impl Store {
    pub fn new(path: Option<PathBuf>) -> Self {
        let mut store = Self {
            path,
            winners: Winners::new(),
            warnings: Vec::new(),
        };
        store.reload();
        store
    }

    /// The index of the winner among `variants`.
    pub fn find(&self, key: &Key, variants: &[String]) -> Option<usize> {
        let known = self
            .winners
            .get(key)
            .filter(|known| known.variants == variants)?;
        variants.iter().position(|variant| *variant == known.winner)
    }

    /// Another process may have found it meanwhile.
    pub fn find_or_reload(&mut self, key: &Key, variants: &[String]) -> Option<usize> {
        self.find(key, variants).or_else(|| {
            self.reload();
            self.find(key, variants)
        })
    }

    pub fn insert(&mut self, key: Key, winner: Winner) {
        self.winners.insert(key.clone(), winner.clone());
        self.with_file(|path| add(path, key, winner));
    }

    fn reload(&mut self) {
        let stored = self.with_file(read);
        self.winners.extend(stored.into_iter().flatten());
    }

    /// Warns once of each trouble.
    fn with_file<R>(&mut self, work: impl FnOnce(&Path) -> Result<R, Trouble>) -> Option<R> {
        let path = self.path.as_deref()?;
        let warning = match work(path) {
            Ok(result) => return Some(result),
            Err(trouble) => format!("the tuning file {} {trouble}", path.display()),
        };
        if !self.warnings.contains(&warning) {
            if tracing::enabled!(tracing::Level::WARN) {
                tracing::warn!("{warning}");
            } else {
                eprintln!("warning: {warning}");
            }
            self.warnings.push(warning);
        }
        None
    }
}
