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
    /// Whether the stack showed another function between it and the probe of a method.
    pub is_wrapped: bool,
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
    /// Those of the receiver and of the result.
    Method(&'static str, &'static str),
    /// Those of the operands.
    Operator(&'static str, Option<&'static str>),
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

pub(crate) fn is_comparison(name: &str) -> bool {
    matches!(name, "eq" | "ne" | "lt" | "le" | "gt" | "ge")
}

/// Whether the function with the `type_name` `item`, which is a trait's, is the one that holds the closure `path`.
fn is_impl_of(item: &str, owner: &str, path: &str) -> bool {
    let Some((name, _)) = item.strip_prefix(&format!("<{owner} as ")).and_then(split_trait) else { return false };
    // An impl is printed in one of two ways, by where it is. A default method is printed as its trait's.
    let is_default = without_generics(path).starts_with(&format!("{}::", without_generics(name)));
    path.contains(&format!(" as {name}>::")) || path.contains(&format!("<impl {name} for ")) || is_default
}

/// Splits `Trait<A>>::method` at the bracket that closes nothing in it.
fn split_trait(rest: &str) -> Option<(&str, &str)> {
    let mut depth = 0;
    let at = rest.find(|c| {
        depth += i32::from(c == '<') - i32::from(c == '>');
        depth < 0
    })?;
    Some(rest.split_at(at))
}

pub(crate) fn without_references(mut name: &str) -> &str {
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
            _ if self.defaults_to_std && matches!(self.name, "clone" | "eq" | "ne") => Ok(self.into_std()),
            _ => Err(self.refusal()),
        }
    }

    pub fn into_std(self) -> Site {
        Site::Std { name: self.name, output: self.output }
    }

    pub fn refusal(&self) -> String {
        match self.form {
            Form::Operator(ty, _) => {
                format!("`{}` on `{ty}` is not device code: add `#[device]` to its `impl`", self.name)
            }
            Form::Method(ty, _) => format!(
                "the method `{}` of `{ty}` is not device code: add `#[device]` to its `impl` if it is your own; \
                 spec/language.md lists the methods of std that are",
                self.name
            ),
            Form::Path(item) | Form::Value(item) => {
                format!("`{item}` is not device code: add `#[device]` to it, or to its `impl`, if it is your own")
            }
        }
    }

    fn accepts(&self, Answer { instance, caller, is_wrapped }: &Answer) -> bool {
        let direct = (caller.file(), caller.line()) == (self.caller.file(), self.caller.line());
        let through_std = caller.file().replace('\\', "/").contains("library/core/src/");
        let name = instance.function.name;
        let converts = |from: &str, to: &str| {
            self.name == "into" && name == "from" && instance.param_names == [from] && instance.owner == to
        };
        let owns = |ty: &str| {
            let (ty, owner) = (without_references(ty), without_references(instance.owner));
            let unsizes = || owner.strip_suffix(']').is_some_and(|open| ty.starts_with(&format!("{open}; ")));
            ty == owner || unsizes()
        };
        match self.form {
            Form::Method(receiver, result) => {
                direct && (converts(receiver, result) || name == self.name && owns(receiver) && !is_wrapped)
            }
            Form::Operator(left, right) if is_comparison(self.name) => {
                let provides = name == if matches!(self.name, "eq" | "ne") { "eq" } else { "partial_cmp" };
                let other = instance.param_names.get(1).copied().map(without_references);
                (direct || through_std)
                    && (name == self.name || provides)
                    && owns(left)
                    && other == right.map(without_references)
            }
            Form::Operator(left, right) => {
                // Only indexing dereferences its operand.
                let owns = instance.owner == left || name.starts_with("index") && owns(left);
                (direct || through_std) && name == self.name && owns && instance.param_names.get(1).copied() == right
            }
            Form::Path(_) if !direct => false,
            Form::Path(item) | Form::Value(item) if trait_of(item).is_some() => {
                let (from, to) = (instance.param_names.first().unwrap_or(&""), instance.owner);
                converts(from, to) && item == format!("<{from} as core::convert::Into<{to}>>::into")
                    || name == self.name && is_impl_of(item, instance.owner, instance.path)
            }
            Form::Path(item) | Form::Value(item) => {
                without_generics(instance.path).strip_suffix("::{{closure}}") == Some(&without_generics(item))
                    && item.contains(instance.owner)
            }
        }
    }
}
