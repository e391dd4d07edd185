//! The tuning file: where it is, its JSON, and how it is replaced.
//!
//! ```json
//! {"version": 1, "winners": [
//!     {"device": "..", "driver": "..", "kernel": "halve", "shape": "1024",
//!      "winner": "128", "nanoseconds": 2100, "variants": ["64", "128"]}
//! ]}
//! ```
//!
//! A writer locks a second file, reads the first afresh, adds its own winner, and renames a
//! complete copy into place. So no writer loses another's work, and readers need no lock.

use std::{
    collections::BTreeMap,
    env,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

const VERSION: u64 = 1;

/// What a winner is stored by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub device: String,
    pub driver: String,
    pub kernel: String,
    pub shape: String,
}

/// The fastest of some variants, each of which is known by its `Debug` text.
#[derive(Clone, Debug)]
pub struct Winner {
    pub label: String,
    /// The time of one launch.
    pub nanoseconds: u64,
    /// All that took part. The winner holds only for this same list.
    pub variants: Vec<String>,
}

pub type Winners = BTreeMap<Key, Winner>;

/// Why a file cannot be used. The text follows the file's name in a warning.
#[derive(Debug, thiserror::Error)]
pub enum Trouble {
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

/// The file that `SPIRL_TUNING` names, or else the one in the user's cache folder.
pub fn default_path() -> Option<PathBuf> {
    match path_in_variable("SPIRL_TUNING") {
        Some(path) => Some(path),
        None => Some(cache_folder()?.join("spirl").join("tuning.json")),
    }
}

fn path_in_variable(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name)?;
    (!value.is_empty()).then(|| value.into())
}

/// Where the operating system's conventions put a user's caches.
fn cache_folder() -> Option<PathBuf> {
    let in_home = |folder: &str| Some(env::home_dir()?.join(folder));
    if cfg!(windows) {
        path_in_variable("LOCALAPPDATA").or_else(|| in_home(r"AppData\Local"))
    } else if cfg!(target_vendor = "apple") {
        in_home("Library/Caches")
    } else {
        // The XDG specification says to ignore a relative path.
        path_in_variable("XDG_CACHE_HOME")
            .filter(|folder| folder.is_absolute())
            .or_else(|| in_home(".cache"))
    }
}

/// Every winner in the file, or none if it does not exist.
pub fn read(path: &Path) -> Result<Winners, Trouble> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Winners::new()),
        bytes => bytes?,
    };
    let contents: Value =
        serde_json::from_slice(&bytes).map_err(|error| Trouble::Damaged(error.to_string()))?;
    // The version is all that every form of the file has in common.
    match field(&contents, "version", Value::as_u64)? {
        VERSION => {}
        0 => return Err(Trouble::Damaged("there is no version 0".into())),
        later => return Err(Trouble::Later(later)),
    }
    let entries = field(&contents, "winners", Value::as_array)?;
    entries.iter().map(parse_entry).collect()
}

/// One field of an object, which `convert` must accept.
fn field<'a, T>(
    object: &'a Value,
    name: &str,
    convert: impl FnOnce(&'a Value) -> Option<T>,
) -> Result<T, Trouble> {
    convert(&object[name])
        .ok_or_else(|| Trouble::Damaged(format!("`{name}` is missing, or has the wrong type")))
}

fn parse_entry(entry: &Value) -> Result<(Key, Winner), Trouble> {
    let text = |value: &Value| value.as_str().map(String::from);
    let texts = |value: &Value| value.as_array()?.iter().map(text).collect();
    let key = Key {
        device: field(entry, "device", text)?,
        driver: field(entry, "driver", text)?,
        kernel: field(entry, "kernel", text)?,
        shape: field(entry, "shape", text)?,
    };
    let winner = Winner {
        label: field(entry, "winner", text)?,
        nanoseconds: field(entry, "nanoseconds", Value::as_u64)?,
        variants: field(entry, "variants", texts)?,
    };
    Ok((key, winner))
}

fn format_entry((key, winner): (&Key, &Winner)) -> Value {
    json!({
        "device": key.device,
        "driver": key.driver,
        "kernel": key.kernel,
        "shape": key.shape,
        "winner": winner.label,
        "nanoseconds": winner.nanoseconds,
        "variants": winner.variants,
    })
}

/// Adds a winner to those that the file holds now. A damaged file is replaced.
pub fn add(path: &Path, key: Key, winner: Winner) -> Result<(), Trouble> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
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
    let entries: Vec<_> = winners.iter().map(format_entry).collect();
    let contents = json!({"version": VERSION, "winners": entries});
    Ok(replace(path, &format!("{contents:#}\n"))?)
}

/// Replaces the file in one step. The caller holds the lock, so the draft needs no unique name.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let draft = path.with_added_extension("draft");
    // A writer that crashed may have left its own. If that stays, `create_new` reports it.
    _ = fs::remove_file(&draft);
    let replaced = write_new(&draft, text).and_then(|()| fs::rename(&draft, path));
    if replaced.is_err() {
        _ = fs::remove_file(&draft);
    }
    replaced
}

fn write_new(path: &Path, text: &str) -> io::Result<()> {
    let mut file = File::create_new(path)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()
}
