//! Finds which of the traits that the compiler can run field by field are derived beside
//! `DeviceType`.
//!
//! rustc shows a derive only the `#[derive]` attributes after its own, and no trait tells a derived
//! impl from a written one, so the rest are read from the source. Where that fails, using them is
//! an error, never a guess.

use std::ops::Range;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{DeriveInput, Meta, Path, Token, punctuated::Punctuated};

/// Each trait, and its module in std.
const TRAITS: [(&str, &str); 3] = [
    ("Clone", "clone"),
    ("PartialEq", "cmp"),
    ("PartialOrd", "cmp"),
];

pub struct Sibling {
    pub name: &'static str,
    /// Whether it is written as a bare name, which may be another crate's derive.
    pub is_bare: bool,
    /// The `#[cfg]` under which it is derived, if a `#[cfg_attr]` holds it.
    pub condition: TokenStream,
}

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
    for attribute in attributes_up_to(source, line_start + column) {
        if let Ok(meta) = syn::parse_str(&source[attribute]) {
            collect(&meta, &TokenStream::new(), &mut siblings);
        }
    }
    for attribute in &input.attrs {
        collect(&attribute.meta, &TokenStream::new(), &mut siblings);
    }
    siblings
}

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
            let is_bare = path.get_ident().is_some();
            siblings.extend(found.map(|(name, _)| Sibling {
                name,
                is_bare,
                condition: condition.clone(),
            }));
        }
    } else if list.path.is_ident("cfg_attr")
        && let Some(predicate) = entries.next()
    {
        entries.for_each(|inner| collect(inner, &quote!(#condition #[cfg(#predicate)]), siblings));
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

/// The insides of the attribute that holds `position`, and of those that stand directly before it.
fn attributes_up_to(source: &str, position: usize) -> Vec<Range<usize>> {
    let mut run = Vec::new();
    // The start of the attribute that is open, and how many of its square brackets are.
    let mut open: Option<(usize, usize)> = None;
    let mut follows_hash = false;
    for (at, token) in Tokens::new(source) {
        match (token, &mut open) {
            ('[', Some((_, depth))) => *depth += 1,
            (']', Some((start, 1))) => {
                run.push(*start..at);
                open = None;
                if at > position {
                    return run;
                }
            }
            (']', Some((_, depth))) => *depth -= 1,
            (_, Some(_)) => {}
            _ if at >= position => break,
            ('[', None) if follows_hash => open = Some((at + 1, 1)),
            ('#', None) => {}
            _ => run.clear(),
        }
        follows_hash = token == '#';
    }
    Vec::new()
}

/// The characters of Rust source and their offsets, without white space and comments. A literal is
/// its first quote.
struct Tokens<'a> {
    length: usize,
    rest: &'a str,
}

impl<'a> Tokens<'a> {
    fn new(source: &'a str) -> Self {
        Self {
            length: source.len(),
            rest: source,
        }
    }

    fn skip_past(&mut self, end: &str) {
        self.rest = self.rest.split_once(end).map_or("", |(_, rest)| rest);
    }

    fn take(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let first = chars.next()?;
        self.rest = chars.as_str();
        Some(first)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest
            .strip_prefix(prefix)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn skip_block_comment(&mut self) {
        let mut depth = 1;
        while depth > 0 {
            if self.eat("/*") {
                depth += 1;
            } else if self.eat("*/") {
                depth -= 1;
            } else if self.take().is_none() {
                return;
            }
        }
    }

    fn skip_quoted(&mut self, quote: char) {
        while let Some(next) = self.take().filter(|&next| next != quote) {
            if next == '\\' {
                self.take();
            }
        }
    }

    /// After an `r`, skips the rest of a raw string if that is what it starts.
    fn skip_raw_string(&mut self) {
        let hashes = self.rest.len() - self.rest.trim_start_matches('#').len();
        if self.rest[hashes..].starts_with('"') {
            self.rest = &self.rest[hashes + 1..];
            self.skip_past(&format!("\"{}", "#".repeat(hashes)));
        }
    }
}

impl Iterator for Tokens<'_> {
    type Item = (usize, char);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            self.rest = self.rest.trim_start();
            if self.eat("//") {
                self.skip_past("\n");
            } else if self.eat("/*") {
                self.skip_block_comment();
            } else {
                break;
            }
        }
        let at = self.length - self.rest.len();
        let first = self.take()?;
        match first {
            '"' => self.skip_quoted('"'),
            'r' => self.skip_raw_string(),
            // Otherwise it starts a lifetime.
            '\'' if self.rest.starts_with('\\') || self.rest.chars().nth(1) == Some('\'') => {
                self.skip_quoted('\'')
            }
            _ => {}
        }
        Some((at, first))
    }
}

#[cfg(test)]
mod tests {
    use super::attributes_up_to;

    fn seen(source: &str) -> Vec<&str> {
        let position = source.find("HERE").unwrap();
        attributes_up_to(source, position)
            .into_iter()
            .map(|range| &source[range])
            .collect()
    }

    #[test]
    fn comments_and_literals_hide_nothing_and_add_nothing() {
        let before = [
            "// #[no]\n",
            "/* #[no] /* */ #[no] */",
            "#[no] struct A;",
            "#[no] #![no]",
            r#"const A: &str = "\" #[no] /*";"#,
            r##"const A: &str = r#"" /* \"#;"##,
            r#"fn f<'a>(_: &'a u8) -> [char; 3] { ['"', '\'', '['] }"#,
        ];
        for text in before {
            let source =
                format!("{text} #[a = \"]\"] // ]\n /// \"\n # [b([0])] #[c(HERE /* ] */)] #[no]");
            assert_eq!(
                seen(&source),
                ["a = \"]\"", "b([0])", "c(HERE /* ] */)"],
                "after {text}"
            );
        }
    }

    #[test]
    fn a_position_outside_any_attribute_has_none() {
        assert!(seen("#[a] m!(HERE); #[b]").is_empty());
        assert!(seen("#[a] HERE #[b]").is_empty());
    }
}
