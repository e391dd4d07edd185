//! Decides what a probe has called.
//!
//! A host function may itself call a device function, so an answer alone proves nothing. It counts only if it is the
//! sole answer, came straight from the probe, and has the name and the owner that the call asked for.

use std::panic::Location as Caller;

use crate::{Instance, Site, Type, tree::At};

/// A device function's reply to being called while tracing.
pub(crate) struct Answer {
    pub instance: &'static Instance,
    pub caller: &'static Caller<'static>,
}

/// A call that is being repeated on placeholders.
pub(crate) struct Probe {
    pub at: At,
    pub name: &'static str,
    pub form: Form,
    pub caller: &'static Caller<'static>,
    /// Whether it is std's call when nothing answers.
    pub defaults_to_std: bool,
    /// The type of its result, where std's implementation may need it.
    pub output: Option<Type>,
}

/// How a call is written. Each holds a `type_name`.
pub(crate) enum Form {
    /// That of the function.
    Path(&'static str),
    /// That of a function that is passed as a value, and so is called from inside std.
    Value(&'static str),
    /// That of the receiver.
    Method(&'static str),
    /// That of the left operand.
    Operator(&'static str),
}

/// Whether the function with this `type_name` is std's or `half`'s, or belongs to one of std's traits.
pub(crate) fn is_std_item(item: &str) -> bool {
    let path = trait_of(item).unwrap_or(item);
    ["core::", "std::", "half::"].iter().any(|root| path.starts_with(root))
}

/// What follows the outermost `as` in `<Type as Trait>::method`.
pub(crate) fn trait_of(item: &str) -> Option<&str> {
    let mut depth = 0;
    let inside = item.strip_prefix('<')?;
    let (at, _) = inside.char_indices().find(|&(i, c)| {
        depth += i32::from(c == '<') - i32::from(c == '>');
        depth == 0 && inside[i..].starts_with(" as ")
    })?;
    Some(&inside[at + " as ".len()..])
}

/// A std function's own name, in its `type_name`. Those of `mem` keep their module, since methods share their names.
pub(crate) fn std_name(item: &'static str) -> &'static str {
    if item.starts_with("core::mem::") {
        return item["core::".len()..].split('<').next().unwrap_or(item);
    }
    let path = without_generics(item);
    let name = path.rsplit("::").next().unwrap_or_default();
    item.find(&format!("::{name}")).map_or(item, |at| &item[at + 2..][..name.len()])
}

fn without_generics(path: &str) -> String {
    let mut depth = 0;
    let outside = |&c: &char| {
        let before = depth;
        depth += i32::from(c == '<') - i32::from(c == '>');
        before == 0 && depth == 0
    };
    path.chars().filter(outside).collect()
}

fn without_references(mut name: &str) -> &str {
    while let Some(rest) = name.strip_prefix('&') {
        name = rest.strip_prefix("'_ ").unwrap_or(rest).trim_start_matches("mut ");
    }
    name
}

impl Probe {
    /// Judges the answers that the probe drew.
    pub fn settle(self, answers: Vec<Answer>, reached_mirror: bool) -> Result<Site, String> {
        match answers.as_slice() {
            [answer] if self.accepts(answer) => Ok(Site::Device(answer.instance)),
            [] if reached_mirror || self.defaults_to_std => Ok(self.into_std()),
            // A derived impl calls those of its fields, which the compiler looks at for itself.
            _ if self.defaults_to_std && matches!(self.name, "clone" | "eq") => Ok(self.into_std()),
            _ => Err(self.refusal()),
        }
    }

    pub fn into_std(self) -> Site {
        Site::Std { name: self.name, output: self.output }
    }

    pub fn refusal(&self) -> String {
        match self.form {
            Form::Operator(ty) => {
                format!("`{}` on `{ty}` is not device code: add `#[device]` to its `impl`", self.name)
            }
            Form::Method(ty) => format!(
                "the method `{}` of `{ty}` is not device code: add `#[device]` to its `impl` if it is your own",
                self.name
            ),
            Form::Path(item) | Form::Value(item) => {
                format!("`{item}` is not device code: add `#[device]` to it, or to its `impl`, if it is your own")
            }
        }
    }

    fn accepts(&self, Answer { instance, caller }: &Answer) -> bool {
        let direct = (caller.file(), caller.line()) == (self.caller.file(), self.caller.line());
        let through_std = caller.file().replace('\\', "/").contains("library/core/src/");
        let name = instance.function.name;
        let converts = self.name == "into" && name == "from";
        let owns = |ty: &str| {
            let (ty, owner) = (without_references(ty), without_references(instance.owner));
            let unsizes = || owner.strip_suffix(']').is_some_and(|open| ty.starts_with(&format!("{open}; ")));
            ty == owner || unsizes()
        };
        match self.form {
            Form::Method(receiver) => direct && (converts || name == self.name && owns(receiver)),
            Form::Operator(left) => {
                let orders = name == "partial_cmp" && matches!(self.name, "lt" | "le" | "gt" | "ge");
                (direct || through_std) && (name == self.name || orders) && owns(left)
            }
            Form::Path(_) if !direct => false,
            Form::Path(item) | Form::Value(item) if trait_of(item).is_some() => {
                converts || name == self.name && item.starts_with(&format!("<{} as ", instance.owner))
            }
            Form::Path(item) | Form::Value(item) => {
                without_generics(instance.path).strip_suffix("::{{closure}}") == Some(&without_generics(item))
            }
        }
    }
}
