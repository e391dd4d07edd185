//! The winners in memory, kept in step with the tuning file if there is one.

use std::path::PathBuf;

use super::file::{Key, Trouble, TuningFile, Winner, Winners};

#[derive(Debug)]
pub struct Store {
    file: Option<TuningFile>,
    /// What the file holds, or would if it could be written.
    winners: Winners,
    /// Those that this tuner has raced, or checked against the code. Another program's, with the
    /// same key, do not replace them.
    current: Winners,
    pub warnings: Vec<String>,
}

impl Store {
    pub fn new(path: Option<PathBuf>) -> Self {
        let mut store = Self {
            file: path.map(TuningFile::new),
            winners: Winners::new(),
            current: Winners::new(),
            warnings: Vec::new(),
        };
        store.reload();
        store
    }

    /// The index among `variants` of a winner that is known to be of the present code.
    pub fn find_current(&self, key: &Key, variants: &[String]) -> Option<usize> {
        self.current.get(key)?.index_among(variants)
    }

    /// The same for any winner, though it may be stale.
    pub fn find(&self, key: &Key, variants: &[String]) -> Option<usize> {
        self.find_current(key, variants)
            .or_else(|| self.winners.get(key)?.index_among(variants))
    }

    /// The stored winner, which another process may have stored a moment ago.
    pub fn latest(&mut self, key: &Key) -> Option<Winner> {
        self.reload();
        self.winners.get(key).cloned()
    }

    /// Notes that a stored winner is of the present code.
    pub fn confirm(&mut self, key: Key, winner: Winner) {
        self.current.insert(key, winner);
    }

    /// Stores a winner that is of the present code.
    pub fn insert(&mut self, key: Key, winner: Winner) {
        self.confirm(key.clone(), winner.clone());
        let is_new = self.winners.insert(key.clone(), winner.clone()).is_none();
        self.learn_from(|file| file.add(key, winner, is_new));
    }

    fn reload(&mut self) {
        self.learn_from(TuningFile::news);
    }

    /// Keeps the winners that some work on the file gives, if there is a file, and warns once of
    /// each trouble.
    fn learn_from(&mut self, work: impl FnOnce(&mut TuningFile) -> Result<Winners, Trouble>) {
        let Some(file) = &mut self.file else { return };
        let warning = match work(file) {
            Ok(stored) => return self.winners.extend(stored),
            Err(trouble) => format!("the tuning file {} {trouble}", file.path.display()),
        };
        if !self.warnings.contains(&warning) {
            if tracing::enabled!(tracing::Level::WARN) {
                tracing::warn!("{warning}");
            } else {
                eprintln!("warning: {warning}");
            }
            self.warnings.push(warning);
        }
    }
}
