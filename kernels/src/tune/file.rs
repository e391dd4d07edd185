//! The tuning file: where it is, its JSON, and how it grows.
//!
//! ```json
//! {"version": 2, "winners": [
//!     {"device": "..", "driver": "..", "kernel": "halve", "shape": "1024",
//!      "winner": "64", "nanoseconds": 2100, "variants": ["64", "128"],
//!      "code": {"build": "..", "digests": ["8f402a8fbf6afb3c", null]}}
//! ]}
//! ```
//!
//! Version 1 is the same without `code`. Its winners keep that form in a file of version 2.
//!
//! A writer locks a second file. If the first is as that writer last saw it, a new winner is
//! written over the brackets that close it, so that adding one does not take longer as the file
//! grows. Otherwise the writer reads it afresh, and renames a complete copy into place. Either way
//! no writer loses another's work. A reader takes the lock only if it finds the file incomplete.

use std::{
    collections::BTreeMap,
    env,
    fs::{self, File},
    io::{self, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde_json::{Value, json};

use super::code::Code;

const VERSION: u64 = 2;

/// What follows the last winner in a file that spirl has written.
const TAIL: &str = "\n  ]\n}\n";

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
    /// What they launched, unless the winner dates from version 1 of the file.
    pub code: Option<Code>,
}

impl Winner {
    /// Its place among `variants`, if those are the ones that took part.
    pub fn index_among(&self, variants: &[String]) -> Option<usize> {
        let index = variants.iter().position(|variant| *variant == self.label);
        index.filter(|_| self.variants == variants)
    }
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

/// A tuning file, which need not exist.
#[derive(Debug)]
pub struct TuningFile {
    pub path: PathBuf,
    /// Its state when it was last read or written without trouble.
    seen: Option<State>,
    /// Whether it was then of this version, and ended with a winner and [`TAIL`].
    can_append: bool,
}

/// What changes when a file is written.
#[derive(Clone, Copy, Debug, PartialEq)]
struct State {
    len: u64,
    modified: SystemTime,
}

impl TuningFile {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            seen: None,
            can_append: false,
        }
    }

    /// Every winner in the file, or none if it has not changed since it was last seen.
    pub fn news(&mut self) -> Result<Winners, Trouble> {
        if self.is_as_seen() {
            return Ok(Winners::new());
        }
        match self.read() {
            // A writer may be in the middle of it.
            Err(damaged @ Trouble::Damaged(_)) => match self.lock() {
                Ok(_lock) => self.read(),
                Err(_) => Err(damaged),
            },
            winners => winners,
        }
    }

    /// Adds a winner, and returns any others that had to be read for that. `is_new` says that the
    /// file, as it was last seen, lacks the key. A damaged file is replaced.
    pub fn add(&mut self, key: Key, winner: Winner, is_new: bool) -> Result<Winners, Trouble> {
        if let Some(folder) = self.path.parent() {
            fs::create_dir_all(folder)?;
        }
        let _lock = self.lock()?;
        let can_append = is_new && self.can_append && self.is_as_seen();
        let mut winners = Winners::new();
        // A file that cannot be written in place may still be replaced.
        if !can_append || append(&self.path, &format_entry((&key, &winner))).is_err() {
            winners = match self.read() {
                Err(Trouble::Damaged(_)) => Winners::new(),
                winners => winners?,
            };
            winners.insert(key, winner);
            let entries: Vec<_> = winners.iter().map(format_entry).collect();
            let contents = json!({"version": VERSION, "winners": entries});
            // The caller is not given these winners if this fails, so they must be read again.
            self.seen = None;
            replace(&self.path, &format!("{contents:#}\n"))?;
        }
        self.seen = self.state();
        self.can_append = true;
        Ok(winners)
    }

    fn state(&self) -> Option<State> {
        let metadata = fs::metadata(&self.path).ok()?;
        Some(State {
            len: metadata.len(),
            modified: metadata.modified().ok()?,
        })
    }

    fn is_as_seen(&self) -> bool {
        self.seen.is_some() && self.seen == self.state()
    }

    /// The file itself cannot carry the lock, since a write may replace it.
    fn lock(&self) -> io::Result<File> {
        let path = self.path.with_added_extension("lock");
        let lock = File::options().create(true).append(true).open(path)?;
        lock.lock()?;
        Ok(lock)
    }

    /// Every winner in the file, or none if it does not exist.
    fn read(&mut self) -> Result<Winners, Trouble> {
        self.seen = None;
        // This comes first, so that a write in between counts as a change.
        let state = self.state();
        let bytes = match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Winners::new()),
            bytes => bytes?,
        };
        let contents: Value =
            serde_json::from_slice(&bytes).map_err(|error| Trouble::Damaged(error.to_string()))?;
        let winners = parse(&contents)?;
        let is_plain = contents.as_object().is_some_and(|fields| fields.len() == 2)
            && contents["version"] == VERSION;
        self.can_append = is_plain && !winners.is_empty() && bytes.ends_with(TAIL.as_bytes());
        self.seen = state;
        Ok(winners)
    }
}

fn parse(contents: &Value) -> Result<Winners, Trouble> {
    // The version is all that every form of the file has in common.
    match field(contents, "version", Value::as_u64)? {
        1..=VERSION => {}
        0 => return Err(Trouble::Damaged("there is no version 0".into())),
        later => return Err(Trouble::Later(later)),
    }
    let entries = field(contents, "winners", Value::as_array)?;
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
    let variants: Vec<_> = field(entry, "variants", texts)?;
    let code = entry.get("code");
    let winner = Winner {
        label: field(entry, "winner", text)?,
        nanoseconds: field(entry, "nanoseconds", Value::as_u64)?,
        code: code
            .map(|code| parse_code(code, variants.len()))
            .transpose()?,
        variants,
    };
    Ok((key, winner))
}

fn parse_code(code: &Value, variants: usize) -> Result<Code, Trouble> {
    let digest = |value: &Value| match value {
        Value::Null => Some(None),
        text => u64::from_str_radix(text.as_str()?, 16).ok().map(Some),
    };
    let one_each = |value: &Value| {
        let digests = value.as_array().filter(|all| all.len() == variants)?;
        digests.iter().map(digest).collect()
    };
    Ok(Code {
        build: code["build"].as_str().map(String::from),
        digests: field(code, "digests", one_each)?,
    })
}

fn format_entry((key, winner): (&Key, &Winner)) -> Value {
    let mut entry = json!({
        "device": key.device,
        "driver": key.driver,
        "kernel": key.kernel,
        "shape": key.shape,
        "winner": winner.label,
        "nanoseconds": winner.nanoseconds,
        "variants": winner.variants,
    });
    if let Some(Code { build, digests }) = &winner.code {
        // As text, since many readers of JSON round a number of 64 bits.
        let text = |digest: &Option<u64>| digest.map(|digest| format!("{digest:016x}"));
        let digests: Vec<_> = digests.iter().map(text).collect();
        entry["code"] = json!({"build": build, "digests": digests});
    }
    entry
}

/// Adds an entry to a file that ends with another and [`TAIL`].
fn append(path: &Path, entry: &Value) -> io::Result<()> {
    let mut file = File::options().write(true).open(path)?;
    let end = file.seek(SeekFrom::End(-(TAIL.len() as i64)))?;
    let indented = format!("\n{entry:#}").replace('\n', "\n    ");
    if let Err(error) = file.write_all(format!(",{indented}{TAIL}").as_bytes()) {
        // The disk may be full, and the old tail needs no new room.
        file.set_len(end + TAIL.len() as u64)?;
        file.seek(SeekFrom::Start(end))?;
        file.write_all(TAIL.as_bytes())?;
        return Err(error);
    }
    file.sync_all()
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
