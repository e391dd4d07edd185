//! The compiler's table, its page under `spec/`, and the aliases in the docs say the same.

use std::{collections::BTreeSet, fs, path::Path};

use spirl::__private::catalog::{FAMILIES, Row, markdown};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn rows() -> impl Iterator<Item = &'static Row> {
    FAMILIES.iter().flat_map(|(_, rows)| rows.iter().copied())
}

#[test]
fn the_page_is_the_table() {
    let path = format!("{ROOT}/spec/operations.md");
    if std::env::var_os("SPIRL_BLESS").is_some() {
        fs::write(&path, markdown()).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == markdown(),
        "spec/operations.md is stale: run with SPIRL_BLESS=1"
    );
}

#[test]
fn no_two_rows_are_spelt_alike() {
    let mut seen = BTreeSet::new();
    rows().for_each(|row| assert!(seen.insert(row.rust), "{}", row.rust));
}

fn sources(folder: &Path) -> String {
    let read = |path: &Path| {
        if path.is_dir() {
            sources(path)
        } else {
            fs::read_to_string(path).unwrap()
        }
    };
    fs::read_dir(folder)
        .unwrap()
        .map(|entry| read(&entry.unwrap().path()))
        .collect()
}

#[test]
fn every_name_is_an_alias() {
    let text = [".", "intrinsics", "num", "runtime", "kernels"]
        .map(|name| sources(&Path::new(ROOT).join(name).join("src")))
        .concat();
    // rustc refuses an alias that is the item's own name.
    let is_known = |name: &str| {
        text.contains(&format!("{name:?}")) || text.contains(&format!("pub fn {name}<"))
    };
    let missing: Vec<_> = rows()
        .flat_map(|row| row.names)
        .filter(|name| !is_known(name))
        .collect();
    assert!(missing.is_empty(), "no doc(alias) for {missing:?}");
}
