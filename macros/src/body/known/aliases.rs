//! Finds, in the source file, aliases such as `type Real = f32;`.
//!
//! A macro cannot resolve names. So an alias counts only if it is at the top level of its file, and
//! nothing else in that file could give its name another meaning. Like any other spelling, it is
//! an assumption that the tracer checks.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    path::PathBuf,
};

use proc_macro2::Ident;

use super::Number;
use crate::siblings::scan::words;

type Aliases = HashMap<String, Number>;

thread_local! {
    /// The aliases of each file that has been read. The macros live for one run of rustc.
    static FILES: RefCell<HashMap<PathBuf, Aliases>> = RefCell::default();
}

/// The kind of number that `name` is an alias of, in the file where it is written.
pub fn find(name: &Ident) -> Option<Number> {
    let span = proc_macro::is_available().then(|| name.span().unwrap())?;
    let path = span.local_file()?;
    FILES.with_borrow_mut(|files| {
        let read = |path: &PathBuf| aliases(&std::fs::read_to_string(path).unwrap_or_default());
        let aliases = files.entry(path).or_insert_with_key(read);
        aliases.get(&name.to_string()).copied()
    })
}

fn aliases(source: &str) -> Aliases {
    if !source.contains("type ") {
        return Aliases::new();
    }
    let words: Vec<_> = words(source).into_iter().map(|(_, word)| word).collect();
    let mut found = Aliases::new();
    let mut others = HashSet::new();
    let mut depth = 0;
    let mut is_conditional = false;
    for start in 0..words.len() {
        match words[start..] {
            ["type", name, "=", number, ";", ..]
                if depth == 0
                    && !is_conditional
                    && let Some(number) = Number::primitive(number) =>
            {
                found.insert(name.into(), number);
            }
            ["impl", "<", ref rest @ ..] | ["fn" | "trait", _, "<", ref rest @ ..] => {
                others.extend(generic_parameters(rest));
            }
            ["type" | "struct" | "enum" | "union", name, ..] => {
                others.insert(name);
            }
            ["use", ref rest @ ..] => {
                let imported = rest.split(|&word| word == ";").next().unwrap_or_default();
                if depth > 0 && may_import_anything(imported) {
                    return Aliases::new();
                }
                others.extend(imported);
            }
            ["{", ..] => depth += 1,
            ["}", ..] => depth -= 1,
            _ => {}
        }
        is_conditional = match words[start] {
            "cfg" | "cfg_attr" => true,
            ";" | "}" => false,
            _ => is_conditional,
        };
    }
    found.retain(|name, _| !others.contains(name.as_str()));
    found
}

/// The names in a list of generic parameters, given the words after its `<`.
fn generic_parameters<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let mut names = Vec::new();
    let mut depth = 1;
    let mut before = ",";
    for &word in words {
        match word {
            "<" => depth += 1,
            ">" if before != "-" => depth -= 1,
            name if depth == 1 && before == "," => names.push(name),
            _ => {}
        }
        if depth == 0 {
            break;
        }
        before = word;
    }
    names
}

/// Whether a `use` has a glob, other than of the module round it or of spirl's prelude.
fn may_import_anything(imported: &[&str]) -> bool {
    let is_harmless = matches!(
        imported,
        ["super", ":", ":", "*"] | ["spirl", ":", ":", "prelude", ":", ":", "*"]
    );
    imported.contains(&"*") && !is_harmless
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alias_counts_unless_its_name_may_mean_something_else() {
        let counts = |rest| aliases(&format!("pub type Real = f32; {rest}")).contains_key("Real");
        for rest in [
            "use other::*; fn f<T: Into<Real>>(x: Pair<T, Real>) { x as Real }",
            "mod inner { use super::*; use spirl::prelude::*; } // struct Real;",
        ] {
            assert!(counts(rest), "{rest}");
        }
        for rest in [
            "mod inner { type Real = f16; }",
            "mod inner { struct Real; }",
            "mod inner { use other::{Fixed as Real}; }",
            "mod inner { use other::*; }",
            "fn f<F: Fn() -> u8, Real: Float>() {}",
            "impl<Real> Wrapper<Real> {}",
        ] {
            assert!(!counts(rest), "{rest}");
        }
        assert!(
            aliases("#[cfg(unix)] type A = u8; type B = f16; mod m { type C = u8; }").is_empty()
        );
    }
}
