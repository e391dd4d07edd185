//! Decides what a probe has called.
//!
//! A host function may itself call a device function, so an answer alone proves nothing. It counts
//! only if it is the sole answer, and is the function that rustc chose:
//!
//! - A path names an item, whose type is its own. The answer must be that item.
//! - An operator is a path too: `a + b` is `<A as Add<B>>::add`. The answer must be that impl, on
//!   those types.
//! - A method call has no type. The answer must be a method that rustc's search finds here, with
//!   nothing known to come before it (`lookup.rs`). Unless it is the first in that search, no host
//!   method may show itself in between, by its location, by its stack frame (`frames.rs`) or by
//!   what it does (`trials.rs`).

use std::{
    any::{TypeId, type_name},
    panic::Location as Caller,
};

use crate::{
    DeviceType, Instance, Site, Type,
    identity::{self, Identity, Item},
    lookup::{Candidate, Knowledge, Lookup},
    trials,
};

/// A device function's reply to being called while tracing.
pub(crate) struct Answer {
    pub instance: &'static Instance,
    pub caller: &'static Caller<'static>,
    /// Whether the stack showed another function between it and the probe of a method.
    pub is_wrapped: bool,
}

/// The type of an operand, a parameter or a result.
#[derive(Clone, Debug)]
pub struct Operand {
    /// Its `type_name`, for messages.
    pub(crate) name: &'static str,
    /// See [`DeviceType::steps`]. The first is the type itself.
    pub(crate) steps: Vec<TypeId>,
    pub(crate) ty: Type,
}

impl Operand {
    pub(crate) fn new(name: &'static str, list_steps: fn(&mut Vec<TypeId>), ty: Type) -> Self {
        let mut steps = Vec::new();
        list_steps(&mut steps);
        Self { name, steps, ty }
    }

    pub(crate) fn of<T: DeviceType>() -> Self {
        Self::new(type_name::<T>(), T::steps, T::describe())
    }

    fn is(&self, other: &Self) -> bool {
        self.steps[0] == other.steps[0]
    }

    /// The type behind any references.
    pub(crate) fn referent(&self) -> TypeId {
        self.steps[self.ty.depth()]
    }

    /// Whether rustc's search can turn this receiver into the parameter `this`.
    fn adjusts_to(&self, this: &Self) -> bool {
        let borrowed = this.steps.get(1).filter(|_| this.ty.depth() > 0);
        self.steps.contains(&this.steps[0])
            || borrowed.is_some_and(|referent| self.steps.contains(referent))
    }
}

/// A call that is being repeated on placeholders.
pub(crate) struct Probe {
    pub name: &'static str,
    pub form: Form,
    /// Whether it is std's call when no device function is the callee.
    pub defaults_to_std: bool,
    pub answers: Vec<Answer>,
}

/// How a call is written.
pub(crate) enum Form {
    /// By a path, or as a function that is passed by name. The operands leave closures out.
    Path {
        item: Item,
        operands: Vec<Operand>,
        result: Operand,
    },
    Operator(Vec<Operand>),
    /// `base[index]`, which goes through `depth` references of its base.
    Index {
        base: Operand,
        index: Operand,
        depth: usize,
    },
    Method(Method),
}

/// A method call.
pub(crate) struct Method {
    pub receiver: Operand,
    pub arguments: usize,
    pub result: Operand,
    pub lookup: Lookup,
    /// The module that it is written in.
    pub module: &'static str,
    pub caller: &'static Caller<'static>,
    /// An address that is further out on the stack, and the frames from there to the probe.
    pub floor: usize,
    pub depth: usize,
    /// How often it has been made, and whether it came out of each trial as a direct call does.
    pub runs: usize,
    pub passes_trials: bool,
}

/// Whether the function with this `type_name` is std's or `half`'s, or belongs to one of std's
/// traits.
pub(crate) fn is_std_item(item: &str) -> bool {
    let path = trait_of(item).unwrap_or(item);
    ["core::", "std::", "half::"]
        .iter()
        .any(|root| path.starts_with(root))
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

/// A std function's own name, in its `type_name`. Those of `mem` keep their module, since methods
/// share their names.
pub(crate) fn std_name(item: &'static str) -> &'static str {
    if item.starts_with("core::mem::") {
        return item["core::".len()..].split('<').next().unwrap_or(item);
    }
    let path = without_generics(item);
    let name = path.rsplit("::").next().unwrap_or_default();
    item.find(&format!("::{name}"))
        .map_or(item, |at| &item[at + 2..][..name.len()])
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

impl Probe {
    /// Judges the answers that the probe drew.
    pub fn settle(self) -> Result<Site, String> {
        match self.answers.as_slice() {
            [answer] if self.accepts(answer) => Ok(Site::Device(answer.instance)),
            [] if self.defaults_to_std => Ok(self.into_std()),
            // A derived impl calls those of its fields, which the compiler looks at for itself.
            _ if self.defaults_to_std && matches!(self.name, "clone" | "eq" | "ne") => {
                Ok(self.into_std())
            }
            _ => Err(self.refusal()),
        }
    }

    pub fn into_std(self) -> Site {
        let output = if let Form::Path { result, .. } = self.form {
            Some(result.ty)
        } else {
            None
        };
        Site::Std {
            name: self.name,
            output,
        }
    }

    pub fn refusal(&self) -> String {
        let name = self.name;
        let of_operator = |left: &Operand| {
            format!(
                "`{name}` on `{}` is not device code: add `#[device]` to its `impl`",
                left.name
            )
        };
        match &self.form {
            Form::Operator(operands) => of_operator(&operands[0]),
            Form::Index { base, .. } => of_operator(base),
            Form::Method(call)
                if self
                    .answers
                    .iter()
                    .any(|answer| answer.instance.function.name == name) =>
            {
                format!(
                    "the method `{name}` of `{}` may mean one that is not device code, though \
                     another of that name is: add `#[device]` to each `impl` that has one, or \
                     call the one you mean by its path",
                    call.receiver.name
                )
            }
            Form::Method(call) => format!(
                "the method `{name}` of `{}` is not device code: add `#[device]` to its `impl` if \
                 it is your own; spec/language.md lists the methods of std that are",
                call.receiver.name
            ),
            Form::Path { item, .. } => format!(
                "`{}` is not device code: add `#[device]` to it, or to its `impl`, if it is your \
                 own",
                item.path
            ),
        }
    }

    /// Says whether to make a method call, for the first time or as one more trial.
    pub fn next_run(&mut self) -> bool {
        let Form::Method(call) = &mut self.form else {
            return false;
        };
        call.passes_trials &= trials::end();
        call.runs += 1;
        if call.runs == 1 {
            return true;
        }
        // Each trial answers again, and must answer alike.
        if let [first, .., last] = self.answers.as_slice()
            && call.runs > 2
        {
            call.passes_trials &= std::ptr::eq(first.instance, last.instance);
            self.answers.pop();
        }
        let scale = trials::SCALES.get(call.runs - 2);
        let is_in_doubt = match (self.answers.as_slice(), &self.form) {
            ([answer], Form::Method(call)) => {
                self.accepts(answer) && !call.finds_first(answer.instance)
            }
            _ => false,
        };
        scale
            .filter(|_| is_in_doubt)
            .map(|&scale| trials::begin(scale))
            .is_some()
    }

    fn accepts(&self, answer: &Answer) -> bool {
        let callee = answer.instance;
        match &self.form {
            Form::Path {
                item,
                operands,
                result,
            } => {
                // A type that has `From` can have no `Into` but std's.
                let is_into = is_std_item(item.path) && self.name == "into";
                callee.identity.is(*item) || is_into && converts(callee, &operands[0], result)
            }
            Form::Operator(operands) => {
                callee.identity.is_operator() && self.is_operator_of(callee, operands)
            }
            Form::Index { base, index, depth } => {
                // std indexes an array through its slice, which is the step after it.
                let steps = base.steps.get(*depth..).unwrap_or_default();
                let owners = if *depth < base.ty.depth() {
                    &steps[..1]
                } else {
                    steps
                };
                callee.identity.is_operator()
                    && callee.function.name == self.name
                    && owners.contains(&callee.operands[0].steps[1])
                    && index.is(&callee.operands[1])
            }
            Form::Method(call) => call.reaches(self.name, answer),
        }
    }

    /// Whether `callee`, which is an impl of one of std's operators, is all that this operator
    /// runs.
    fn is_operator_of(&self, callee: &Instance, operands: &[Operand]) -> bool {
        let Identity::Impl { has_macros, .. } = callee.identity else {
            return false;
        };
        let params = callee.operands.as_slice();
        let is_named = callee.function.name == self.name;
        match (operands, params) {
            ([left, right], [this, other]) if is_comparison(self.name) => {
                let is_equality = matches!(self.name, "eq" | "ne");
                let required = if is_equality { "eq" } else { "partial_cmp" };
                let is_provided = callee.function.name == required && !has_macros;
                (is_named || is_provided) && compares([left, right], [this, other], is_equality)
            }
            ([target, value], [this, other]) if self.name.ends_with("_assign") => {
                is_named && this.steps[1] == target.steps[0] && value.is(other)
            }
            _ => {
                is_named
                    && operands
                        .iter()
                        .zip(params)
                        .all(|(operand, param)| operand.is(param))
            }
        }
    }
}

/// Whether `callee` is `From::from` between these types.
fn converts(callee: &Instance, from: &Operand, to: &Operand) -> bool {
    callee.identity.is_operator()
        && callee.function.name == "from"
        && callee.operands[0].is(from)
        && callee.output_id == to.steps[0]
}

/// Whether std's impls for references, which strip one from each side, lead from the operands to
/// the parameters.
fn compares([left, right]: [&Operand; 2], [this, other]: [&Operand; 2], is_equality: bool) -> bool {
    let mut a = left.ty.clone();
    let mut b = right.ty.clone();
    let mut depth = 0;
    while (left.steps[depth], right.steps[depth]) != (this.steps[1], other.steps[1]) {
        (a, b) = match (a, b) {
            // std has no order between a `&` and a `&mut`, so a user may write one.
            (Type::Ref(a, x), Type::Ref(b, y)) if is_equality || x == y => (a(), b()),
            _ => return false,
        };
        depth += 1;
    }
    true
}

impl Method {
    /// Whether `callee`, if it applies, is at the first position of rustc's search, so that nothing
    /// can hide it.
    fn finds_first(&self, callee: &Instance) -> bool {
        matches!(callee.identity, Identity::Inherent { .. })
            && self.receiver.is(&callee.operands[0])
    }

    fn reaches(&self, name: &str, answer: &Answer) -> bool {
        let callee = answer.instance;
        let is_found = match callee.identity {
            Identity::Free(_) => false,
            Identity::Inherent { visibility, .. } => {
                self.lookup.candidate == Candidate::DeviceInherent
                    && identity::is_visible(visibility, callee.function.module, self.module)
            }
            Identity::Impl { is_hidden, .. } => {
                !is_hidden || self.lookup.knowledge != Knowledge::Derived
            }
            Identity::Default(_) | Identity::GenericImpl { .. } => true,
        };
        let is_direct = (answer.caller.file(), answer.caller.line())
            == (self.caller.file(), self.caller.line());
        // std's `into` stands between the probe and `from`, and passes its caller's location on.
        let is_conversion = name == "into"
            && self.lookup.candidate == Candidate::TakenAsIs
            && converts(callee, &self.receiver, &self.result);
        let is_namesake = callee.function.name == name
            && callee.operands.len() == self.arguments + 1
            && self.receiver.adjusts_to(&callee.operands[0])
            && callee.output_id == self.result.steps[0]
            && !answer.is_wrapped;
        is_found && is_direct && self.passes_trials && (is_conversion || is_namesake)
    }
}
