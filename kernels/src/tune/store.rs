//! The winners in memory, kept in step with the tuning file if there is one.

use std::path::PathBuf;

use super::file::{Key, Trouble, TuningFile, Winner, Winners};

#[derive(Debug)]
pub struct Store {
    file: Option<TuningFile>,
    winners: Winners,
    pub warnings: Vec<String>,
}

impl Store {
    pub fn new(path: Option<PathBuf>) -> Self {
        let mut store = Self {
            file: path.map(TuningFile::new),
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
