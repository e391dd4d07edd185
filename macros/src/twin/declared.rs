//! Finds, in the source file, a `#[device] fn` that is declared round a call.
//!
//! Such a function may hide a glob import, or an item of an outer scope. Rust allows that, but
//! rustc will not *import* a lone name that a macro has declared and that hides another (E0659),
//! and a probe imports its callee to find the twin. So a call of this one does without the twin,
//! and takes what that would have said from the signature.
//!
//! What is found here decides only how errors are reported. The tracer vets every call.

use std::{cell::RefCell, collections::HashMap, ops::Range, path::PathBuf};

use proc_macro2::Ident;

use crate::siblings::scan::words;

/// A line and a column, both counted from 1.
type Position = (usize, usize);

/// A pair of braces, or the whole file.
struct Scope {
    extent: Range<Position>,
    is_module: bool,
    /// The signature of each device function directly inside it, by name.
    functions: HashMap<String, String>,
}

thread_local! {
    /// The scopes of each file that has been read. The macros live for one run of rustc.
    static FILES: RefCell<HashMap<PathBuf, Vec<Scope>>> = RefCell::default();
}

/// The signature of the device function that `name` calls, if that is in sight of the call.
pub fn declared(name: &Ident) -> Option<String> {
    let span = proc_macro::is_available().then(|| name.span().unwrap())?;
    let path = span.local_file()?;
    FILES.with_borrow_mut(|files| {
        let read = |path: &PathBuf| scopes(&std::fs::read_to_string(path).unwrap_or_default());
        let scopes = files.entry(path).or_insert_with_key(read);
        find(scopes, &name.to_string(), (span.line(), span.column())).map(String::from)
    })
}

fn find<'a>(scopes: &'a [Scope], name: &str, call: Position) -> Option<&'a str> {
    let mut around = scopes.iter().rev().filter(|it| it.extent.contains(&call));
    let scope = around.find(|it| it.is_module || it.functions.contains_key(name))?;
    scope.functions.get(name).map(String::as_str)
}

/// Every scope, in the order of their starts.
fn scopes(source: &str) -> Vec<Scope> {
    let line_starts: Vec<_> = source.match_indices('\n').map(|(at, _)| at + 1).collect();
    let position = |at: usize| {
        let earlier = line_starts.partition_point(|&start| start <= at);
        let start = earlier.checked_sub(1).map_or(0, |line| line_starts[line]);
        (earlier + 1, source[start..at].chars().count() + 1)
    };
    let open_scope = |start, is_module| Scope {
        extent: start..(usize::MAX, 0),
        is_module,
        functions: HashMap::new(),
    };
    let mut scopes = vec![open_scope((0, 0), true)];
    let mut open = Vec::new();
    let mut is_device = false;
    let mut before = ["", ""];
    for (at, word) in words(source) {
        match (before, word) {
            ([_, "[" | ":"], "device") => is_device = true,
            ([_, "fn"], name) if is_device => {
                let innermost = open.last().copied().unwrap_or(0);
                let rest = source[at..].split('{').next().unwrap_or_default();
                scopes[innermost]
                    .functions
                    .insert(name.into(), format!("fn {rest}"));
                is_device = false;
            }
            ([keyword, _], "{") => {
                open.push(scopes.len());
                scopes.push(open_scope(position(at), keyword == "mod"));
            }
            (_, "}") if let Some(closed) = open.pop() => scopes[closed].extent.end = position(at),
            _ => {}
        }
        is_device &= !matches!(word, "{" | "}" | ";");
        before = [before[1], word];
    }
    scopes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_sees_device_functions_as_far_as_its_module() {
        let scopes = scopes(
            "use spirl::device; fn host() {} /* #[device] fn comment() {} */
             #[device] impl A { fn method() {} }
             #[spirl::device] #[inline] pub fn outer(_: [u8; 1]) { '}';
             }
             fn test() { #[device] fn local() {}
             }
             mod inner {
             }",
        );
        let from_line = |line, name| find(&scopes, name, (line, 1));
        assert_eq!(from_line(4, "outer"), Some("fn outer(_: [u8; 1]) "));
        assert_eq!(from_line(6, "outer"), from_line(4, "outer"));
        assert_eq!(from_line(6, "local"), Some("fn local() "));
        assert_eq!(from_line(8, "outer"), None);
        for name in ["host", "comment", "method", "local"] {
            assert_eq!(from_line(4, name), None, "{name}");
        }
    }
}
