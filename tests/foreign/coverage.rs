//! Checks that the tests and the manual leave out no function that a feature binds.

use spirl::__private::{
    Crates,
    foreign::{Binding, Foreign, StandIn, Syntax},
};
use spirl_test_support::Callees;

use crate::oracle::Compared;

fn bindings() -> impl Iterator<Item = &'static Binding> {
    Crates::TABLES.iter().flat_map(|table| table.functions)
}

/// Its name and its first parameter.
fn describe(binding: &Binding) -> String {
    match binding.stand_in {
        StandIn::Body { pointer, .. } => {
            format!("{} {:?}", binding.name, pointer.operands().first())
        }
        StandIn::Constant => binding.name.into(),
    }
}

/// A binding is one function of one type, so `Vec3::dot` does not count for `Vec3A::dot`.
#[test]
fn each_binding_is_called_by_a_case_that_is_compared_with_its_crate() {
    let called = Callees::of(inventory::iter::<Compared>().map(|cases| cases.0)).bound;
    let missing = bindings().filter(|binding| !called.contains(&binding.function));
    let missing: Vec<_> = missing.map(describe).collect();
    assert!(missing.is_empty(), "no case calls\n{}", missing.join("\n"));
}

#[test]
fn the_manual_lists_each_function() {
    let page = include_str!("../../spec/crates.md");
    let has_word = |word: &str| page.contains(&format!("`{word}`"));
    // The page gives a rule for the swizzles, and for libm's names that end in `f`.
    let is_listed = |name: &&str| {
        let letters = name.trim_start_matches("with_");
        has_word(name)
            || letters.chars().all(|letter| "xyzw".contains(letter))
            || name.strip_suffix('f').is_some_and(has_word)
    };
    let functions = bindings().filter(|it| !matches!(it.syntax, Syntax::Operator { .. }));
    let names = functions.map(|binding| binding.name);
    let missing: Vec<_> = names.filter(|name| !is_listed(name)).collect();
    assert!(missing.is_empty(), "{missing:?}");
}
