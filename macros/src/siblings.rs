//! Finds which of the traits that the compiler can run field by field are derived beside
//! `DeviceType`.
//!
//! rustc shows a derive only the `#[derive]` attributes after its own, and no trait tells a derived
//! impl from a written one, so the rest are read from the source. Where that fails, using them is
//! an error, never a guess.

pub mod scan;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{DeriveInput, Meta, Path, Token, punctuated::Punctuated};

/// Each trait, and its module in std.
const TRAITS: [(&str, &str); 4] = [
    ("Clone", "clone"),
    ("PartialEq", "cmp"),
    ("PartialOrd", "cmp"),
    ("Ord", "cmp"),
];

/// A derive of one of [`TRAITS`] on the same type.
pub struct Sibling {
    pub name: &'static str,
    /// Whether it is written as a bare name, which may be another crate's derive.
    pub is_bare: bool,
    /// The `#[cfg]` under which it is derived, if a `#[cfg_attr]` holds it.
    pub condition: TokenStream,
}

/// The siblings of the derive that is being expanded.
pub fn of(input: &DeriveInput) -> Vec<Sibling> {
    let site = Span::call_site().unwrap();
    let source = site
        .local_file()
        .and_then(|path| std::fs::read_to_string(path).ok())
        .unwrap_or_default();
    let source = source.trim_start_matches('\u{feff}');
    let line_start: usize = source
        .split_inclusive('\n')
        .take(site.line().saturating_sub(1))
        .map(str::len)
        .sum();
    let column: usize = source[line_start..]
        .chars()
        .take(site.column().saturating_sub(1))
        .map(char::len_utf8)
        .sum();

    let mut siblings = Vec::new();
    for attribute in scan::attributes_up_to(source, line_start + column) {
        if let Ok(meta) = syn::parse_str(&source[attribute]) {
            collect(&meta, &TokenStream::new(), &mut siblings);
        }
    }
    siblings.extend(among(&input.attrs));
    siblings
}

/// The siblings that some attributes derive.
pub fn among(attributes: &[syn::Attribute]) -> Vec<Sibling> {
    let mut siblings = Vec::new();
    for attribute in attributes {
        collect(&attribute.meta, &TokenStream::new(), &mut siblings);
    }
    siblings
}

/// Adds the siblings that one attribute derives, under `condition` and any of its own.
fn collect(meta: &Meta, condition: &TokenStream, siblings: &mut Vec<Sibling>) {
    let Meta::List(list) = meta else { return };
    let entries = list
        .parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)
        .unwrap_or_default();
    let mut entries = entries.iter();
    if list.path.is_ident("derive") {
        for path in entries.map(Meta::path) {
            let found = TRAITS
                .iter()
                .find(|(name, module)| names_trait(path, name, module));
            if let Some((name, _)) = found {
                siblings.push(Sibling {
                    name,
                    is_bare: path.get_ident().is_some(),
                    condition: condition.clone(),
                });
            }
        }
    } else if list.path.is_ident("cfg_attr")
        && let Some(predicate) = entries.next()
    {
        let condition = quote!(#condition #[cfg(#predicate)]);
        for inner in entries {
            collect(inner, &condition, siblings);
        }
    }
}

fn names_trait(path: &Path, name: &str, module: &str) -> bool {
    let segments: Vec<_> = path
        .segments
        .iter()
        .map(|segment| segment.ident.to_string())
        .collect();
    segments == [name] || segments == ["std", module, name] || segments == ["core", module, name]
}
