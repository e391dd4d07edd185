//! The winners in memory, kept in step with the tuning file if there is one.

use std::path::{Path, PathBuf};

use super::file::{self, Key, Trouble, Winner, Winners};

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
        variants.iter().position(|variant| *variant == known.label)
    }

    /// Like [`Store::find`], but it also sees what other processes have stored meanwhile.
    pub fn find_or_reload(&mut self, key: &Key, variants: &[String]) -> Option<usize> {
        self.find(key, variants).or_else(|| {
            self.reload();
            self.find(key, variants)
        })
    }

    pub fn insert(&mut self, key: Key, winner: Winner) {
        self.winners.insert(key.clone(), winner.clone());
        self.with_file(|path| file::add(path, key, winner));
    }

    fn reload(&mut self) {
        if let Some(stored) = self.with_file(file::read) {
            self.winners.extend(stored);
        }
    }

    /// Does some work on the file, if there is one, and warns once of each trouble.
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
