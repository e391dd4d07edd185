//! Finds attributes and words in the text of a source file. It knows just enough of Rust's tokens
//! not to be misled by brackets in comments and literals.

use std::ops::Range;

/// An attribute whose end has not been reached.
struct OpenAttribute {
    /// The offset after its `#[`.
    start: usize,
    /// How many of its square brackets are open.
    depth: usize,
}

/// The insides of the attribute that holds `position`, and of those that stand directly before it.
pub fn attributes_up_to(source: &str, position: usize) -> Vec<Range<usize>> {
    // The attributes since the last token that was not part of one.
    let mut run = Vec::new();
    let mut open: Option<OpenAttribute> = None;
    let mut follows_hash = false;
    for (at, token) in Tokens::new(source) {
        if let Some(attribute) = &mut open {
            match token {
                '[' => attribute.depth += 1,
                ']' => attribute.depth -= 1,
                _ => {}
            }
            if attribute.depth == 0 {
                run.push(attribute.start..at);
                open = None;
                if at > position {
                    return run;
                }
            }
        } else if at >= position {
            break;
        } else if token == '[' && follows_hash {
            open = Some(OpenAttribute {
                start: at + 1,
                depth: 1,
            });
        } else if token != '#' {
            run.clear();
        }
        follows_hash = token == '#';
    }
    Vec::new()
}

/// The words and the marks of Rust source, each with its offset.
pub fn words(source: &str) -> Vec<(usize, &str)> {
    let is_letter = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut words = Vec::new();
    let mut end = 0;
    for (at, first) in Tokens::new(source) {
        if at >= end {
            let rest = &source[at..];
            let letters = rest.find(|it| !is_letter(it)).unwrap_or(rest.len());
            end = at + letters.max(first.len_utf8());
            words.push((at, &source[at..end]));
        }
    }
    words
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
        let Some(rest) = self.rest.strip_prefix(prefix) else {
            return false;
        };
        self.rest = rest;
        true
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
