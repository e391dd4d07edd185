//! No example in the manual escapes being a doctest.

use std::fs;
use std::path::{Path, PathBuf};

use spirl_test_support::release_folders;

fn add_pages(folder: &Path, pages: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            add_pages(&path, pages);
        } else if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(path);
        }
    }
}

#[test]
fn every_page_with_a_program_is_listed() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut pages = vec![root.join("README.md")];
    add_pages(&root.join("docs"), &mut pages);
    add_pages(&root.join("spec"), &mut pages);
    for release in release_folders() {
        add_pages(&release, &mut pages);
    }
    // The page on other crates needs them, so the package that has them lists it.
    let list = concat!(
        include_str!("../src/doctests.rs"),
        include_str!("foreign/lib.rs")
    );
    for page in pages {
        let text = fs::read_to_string(&page).unwrap();
        let has_program = text
            .lines()
            .any(|line| line.starts_with("```rust") && !line.contains("ignore"));
        let name = page
            .strip_prefix(root)
            .unwrap()
            .display()
            .to_string()
            .replace('\\', "/");
        assert!(
            !has_program || list.contains(&format!("{name}\"")),
            "{name} has a program; add the page to src/doctests.rs"
        );
    }
}
