//! The compiler's catalog, its page under `spec/`, and the aliases in the docs say the same.

mod aliases;
mod page;
mod unlisted;

use std::{collections::BTreeSet, fs, path::Path};

use spirl::__private::catalog::{Row, Section};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The crates whose items the page names.
const CRATES: [&str; 5] = [".", "intrinsics", "num", "runtime", "kernels"];

/// One line of the page.
struct Entry {
    rust: &'static str,
    names: &'static [&'static str],
    meaning: &'static str,
    /// `None` for what the compiler knows nothing of.
    row: Option<&'static Row>,
}

/// The entries under one heading.
struct Table {
    title: &'static str,
    entries: Vec<Entry>,
}

fn tables() -> Vec<Table> {
    let entry = |row: &'static Row| Entry {
        rust: row.rust,
        names: row.names,
        meaning: row.meaning,
        row: Some(row),
    };
    let compilers = Section::ALL.iter().map(|section| Table {
        title: section.title(),
        entries: section.rows().map(entry).collect(),
    });
    compilers.chain(unlisted::tables()).collect()
}

fn entries() -> impl Iterator<Item = Entry> {
    tables().into_iter().flat_map(|table| table.entries)
}

#[test]
fn the_page_is_the_table() {
    let path = format!("{ROOT}/spec/operations.md");
    let expected = page::markdown(&tables());
    if std::env::var_os("SPIRL_BLESS").is_some() {
        fs::write(&path, &expected).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == expected,
        "spec/operations.md is stale: run with SPIRL_BLESS=1"
    );
}

#[test]
fn no_two_rows_are_spelt_alike() {
    let mut seen = BTreeSet::new();
    for entry in entries() {
        assert!(seen.insert(entry.rust), "{}", entry.rust);
    }
}

#[test]
fn every_name_is_an_alias() {
    let mut aliases = BTreeSet::new();
    for name in CRATES {
        aliases.extend(aliases::in_folder(&Path::new(ROOT).join(name).join("src")));
    }
    let mut missing = Vec::new();
    for entry in entries() {
        // rustc refuses an alias that is the item's own name.
        let own_names: Vec<_> = entry.rust.split(|c| !aliases::is_in_name(c)).collect();
        let is_found = |name: &&str| aliases.contains(*name) || own_names.contains(name);
        missing.extend(entry.names.iter().copied().filter(|name| !is_found(name)));
    }
    assert!(missing.is_empty(), "no doc(alias) for {missing:?}");
}
