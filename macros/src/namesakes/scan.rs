//! Finds the `impl`s of a type in the text of its source file.

use std::{cell::RefCell, collections::HashMap, ops::RangeInclusive, path::PathBuf};

use proc_macro2::{Ident, Span};
use syn::ext::IdentExt;

use crate::siblings::scan::words;

/// An inherent `impl`, or one of `Iterator`.
#[derive(Clone)]
pub struct Block {
    /// The last name in its type's path, or `None` for a macro's variable.
    owner: Option<String>,
    line: usize,
    pub is_device: bool,
    pub is_device_iterator: bool,
    /// Its functions, if it is inherent.
    pub inherent: Vec<Function>,
}

#[derive(Clone)]
pub struct Function {
    pub name: String,
    pub has_receiver: bool,
}

impl Block {
    /// Whether it is in a `macro_rules!` that takes the type.
    pub fn is_for_any_type(&self) -> bool {
        self.owner.is_none()
    }
}

/// A struct or an enum.
struct Declaration {
    name: String,
    /// The lines of the braces that it is declared in.
    scope: RangeInclusive<usize>,
}

#[derive(Default)]
struct File {
    blocks: Vec<Block>,
    declarations: Vec<Declaration>,
}

thread_local! {
    /// Each file that has been read. The macros live for one run of rustc.
    static FILES: RefCell<HashMap<PathBuf, File>> = RefCell::default();
}

/// The blocks that may be for the type `name`, in the files of that name and of the macro's call.
pub fn blocks_for(name: &Ident) -> Vec<Block> {
    let text = name.unraw().to_string();
    let mut blocks = Vec::new();
    for span in [name.span(), Span::call_site()].map(Span::unwrap) {
        let Some(path) = span.local_file() else {
            continue;
        };
        FILES.with_borrow_mut(|files| {
            let read =
                |path: &PathBuf| File::parse(&std::fs::read_to_string(path).unwrap_or_default());
            let file = files.entry(path).or_insert_with_key(read);
            blocks.extend(file.blocks_for(&text, span.line()).cloned());
        });
    }
    blocks
}

impl File {
    /// The blocks that may be for the type which `name` means on this line.
    fn blocks_for(&self, name: &str, line: usize) -> impl Iterator<Item = &Block> {
        let meaning = move |line| {
            let named = self.declarations.iter().filter(|it| it.name == name);
            let around = named.filter(|it| it.scope.contains(&line));
            around.map(|it| *it.scope.start()).max()
        };
        let own = meaning(line);
        self.blocks.iter().filter(move |block| match &block.owner {
            Some(owner) => owner == name && meaning(block.line).is_none_or(|it| Some(it) == own),
            None => !block.is_device_iterator || own.is_none(),
        })
    }

    fn parse(source: &str) -> Self {
        let line_ends: Vec<_> = source.match_indices('\n').map(|(at, _)| at).collect();
        let line = |at: usize| line_ends.partition_point(|&end| end < at) + 1;
        let (offsets, words): (Vec<_>, Vec<_>) = words(source).into_iter().unzip();
        let mut file = Self::default();
        // The position of each `{` that is open.
        let mut open = Vec::new();
        let mut is_device = false;
        for (at, &word) in words.iter().enumerate() {
            let before = at.checked_sub(1).map_or("", |at| words[at]);
            let after = &words[at + 1..];
            match word {
                "device" if matches!(before, "[" | ":") => is_device = true,
                // Anywhere else it starts a type, as in `-> impl Iterator`.
                "impl" if matches!(before, "" | "{" | "}" | ";" | "]" | "(" | "*") => {
                    let block = Block::parse(after, line(offsets[at]), is_device);
                    file.blocks.extend(block);
                }
                "struct" | "enum" if let Some(&name) = after.first() => {
                    let scope = open.last().map_or(0..=usize::MAX, |&start: &usize| {
                        let end = start + enclosed(&words[start..]).len() - 1;
                        line(offsets[start])..=line(offsets[end])
                    });
                    let name = name.into();
                    file.declarations.push(Declaration { name, scope });
                }
                "{" => open.push(at),
                "}" => drop(open.pop()),
                _ => {}
            }
            is_device &= !matches!(word, "{" | "}" | ";");
        }
        file
    }
}

/// The words from an opening brace to its closing one.
fn enclosed<'a>(words: &'a [&'a str]) -> &'a [&'a str] {
    let mut depth = 0;
    let closes = |&word: &&str| {
        depth += i32::from(word == "{") - i32::from(word == "}");
        depth == 0
    };
    let end = words.iter().position(closes);
    end.map_or(words, |end| &words[..=end])
}

impl Block {
    /// Reads the words after an `impl`.
    fn parse(words: &[&str], line: usize, is_device: bool) -> Option<Self> {
        // The words of the header that are outside angle brackets.
        let mut header = Vec::new();
        let mut depth = 0;
        let mut before = "";
        let body = words.iter().position(|&word| {
            match word {
                "<" => depth += 1,
                ">" if before != "-" => depth -= 1,
                "{" if depth == 0 => return true,
                _ if depth == 0 => header.push(word),
                _ => {}
            }
            before = word;
            false
        })?;
        let header = header.split(|&word| word == "where").next()?;
        let mut sides = header.rsplit(|&word| word == "for");
        let owner = match sides.next()? {
            [.., "$", _] => None,
            [.., name] => Some(name.to_string()),
            [] => return None,
        };
        let inherent = match sides.next() {
            None => functions(enclosed(&words[body..])),
            Some([.., "Iterator"]) if is_device => Vec::new(),
            Some(_) => return None,
        };
        Some(Self {
            owner,
            line,
            is_device,
            is_device_iterator: header.contains(&"for"),
            inherent,
        })
    }
}

/// The functions in the body of an `impl`.
fn functions(body: &[&str]) -> Vec<Function> {
    let is_start = |&at: &usize| body[at - 1] == "fn";
    let function = |at: usize| {
        let mut signature = body[at..].iter().take_while(|&&word| word != "{");
        Function {
            name: body[at].into(),
            has_receiver: signature.any(|&word| word == "self"),
        }
    };
    (1..body.len()).filter(is_start).map(function).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The inherent host methods of what `A` means on a line.
    fn methods(source: &str, line: usize) -> Vec<String> {
        let file = File::parse(source);
        let blocks = file.blocks_for("A", line).filter(|block| !block.is_device);
        let functions = blocks.flat_map(|block| &block.inherent);
        let methods = functions.filter(|function| function.has_receiver);
        methods.map(|method| method.name.clone()).collect()
    }

    #[test]
    fn only_inherent_host_methods_of_that_type_are_found() {
        let source = "struct A<T>(T);
            impl<F: Fn() -> u8> A<F> where for<'a> &'a F: Copy { fn one(&self) {} fn new() {} }
            #[spirl::device] impl A<u8> { fn device(self) {} }
            impl Trait for A<u8> { fn of_trait(self) {} }
            impl B<A<u8>> { fn of_b(self) -> impl A { /* fn comment(self) */ } }
            mod inner { impl super::A<{ 1 + 1 }> { pub(super) fn two(self) {} } }
            macro_rules! m { ($t:ty) => { impl $t { fn three(mut self) {} } } }
            fn test() {
                struct A;
                impl A { fn local(self) {} }
            }";
        assert_eq!(methods(source, 1), ["one", "two", "three"]);
        assert_eq!(methods(source, 9), ["three", "local"]);
    }
}
