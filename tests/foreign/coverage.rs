//! Checks that the tests and the manual leave out no function that a feature binds.

use spirl::__private::{
    Crates,
    foreign::{Foreign, Syntax},
};

fn has_word(text: &str, word: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .any(|it| it == word)
}

#[test]
fn every_bound_function_is_tested_and_listed() {
    let tests = concat!(
        include_str!("complex.rs"),
        include_str!("libm.rs"),
        include_str!("matrices.rs"),
        include_str!("oracle.rs"),
        include_str!("traits.rs"),
        include_str!("vectors.rs"),
    );
    let page = include_str!("../../spec/crates.md");
    let mut missing = Vec::new();
    for binding in Crates::TABLES.iter().flat_map(|table| table.functions) {
        let name = binding.name;
        if matches!(binding.syntax, Syntax::Operator { .. }) {
            continue;
        }
        // The page gives a rule for the swizzles, and for libm's names that end in `f`.
        let is_listed = has_word(page, name)
            || name.chars().all(|letter| "xyzw".contains(letter))
            || name
                .strip_suffix('f')
                .is_some_and(|name| has_word(page, name));
        if !is_listed || !has_word(tests, name) {
            missing.push(name);
        }
    }
    assert!(missing.is_empty(), "{missing:?}");
}
