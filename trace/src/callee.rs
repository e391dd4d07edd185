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

mod autoderef;
mod method;

use std::{
    any::{TypeId, type_name},
    panic::Location as Caller,
};

use spirl_stdlib::{Comparison, ConvertFn, Derive, Family, LeftOut, Operator, StdFn};

use self::autoderef::{Chain, after_coercions};
pub(crate) use self::autoderef::{Dereferenced, Lines};
pub(crate) use self::method::{Method, Stack};
use crate::{
    DeviceType, Instance, Site, Type,
    identity::{Identity, Item},
    lookup::leads::Implicit,
    paths, trials,
};

/// A device function's reply to being called while tracing.
pub(crate) struct Answer {
    pub instance: &'static Instance,
    pub caller: &'static Caller<'static>,
    /// Whether the stack showed another function between it and the probe of a method.
    pub is_wrapped: bool,
}

impl Answer {
    /// Whether std's own code made the call.
    pub fn is_from_std(&self) -> bool {
        paths::is_in_core(self.caller.file())
    }
}

/// The type of an operand, a parameter or a result.
#[derive(Clone, Debug)]
pub struct Operand {
    /// Its `type_name`, for messages.
    pub(crate) name: &'static str,
    /// The type itself, and then each type that it dereferences to. See [`DeviceType::steps`].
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

    fn id(&self) -> TypeId {
        self.steps[0]
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        self.id() == other.id()
    }

    /// For a reference, the type behind its outermost layer.
    fn pointee(&self) -> TypeId {
        self.steps[1]
    }

    /// The type behind any references.
    pub(crate) fn referent(&self) -> TypeId {
        self.steps[self.ty.depth()]
    }

    fn derives(&self, derive: Derive) -> bool {
        matches!(self.ty.peeled(), Type::Adt(adt) if adt.has_derive(derive))
    }

    /// Whether rustc's search can turn this receiver into the parameter `this`.
    fn adjusts_to(&self, this: &Self) -> bool {
        let is_borrowed = this.ty.depth() > 0 && self.steps.contains(&this.pointee());
        self.steps.contains(&this.id()) || is_borrowed
    }
}

/// A call that is being repeated on placeholders.
pub(crate) struct Probe {
    /// The function's name, or that of an operator's method.
    name: &'static str,
    form: Form,
    /// The derive that may be the callee. The compiler carries that out itself, so it needs no
    /// answer.
    derive: Option<Derive>,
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
    Operator {
        operator: Operator,
        operands: Vec<Operand>,
    },
    /// `base[index]`, which goes through `depth` references of its base.
    Index {
        base: Operand,
        index: Operand,
        depth: usize,
        lines: Lines,
    },
    Method(Method),
}

impl Probe {
    pub fn new(name: &'static str, form: Form, derive: Option<Derive>) -> Self {
        Self {
            name,
            form,
            derive,
            answers: Vec::new(),
        }
    }

    /// What an answer must measure its own stack against. Only the first run of a method call is
    /// measured, since walking the stack is slow.
    pub fn stack_to_check(&self) -> Option<Stack> {
        match &self.form {
            Form::Method(call) if call.runs == 1 => Some(call.stack),
            _ => None,
        }
    }

    /// Judges the answers that the probe drew, and gives the site or the reason to refuse it.
    pub fn settle(self) -> Result<Site, String> {
        if let Some(site) = self.device_site().or_else(|| self.std_site()) {
            return Ok(site.into());
        }
        if let Form::Method(call) = &self.form
            && let Some(provided) = call.provided
            && call.runs_provided(provided, &self.answers)
        {
            return Ok(Site::listed(provided, call.result.ty.clone()));
        }
        // The lowering finds the impl for itself, and refuses one that is host code.
        if let Form::Path { item, result, .. } = &self.form
            && let Some(row) = Family::Order.find(self.name)
            && paths::trait_of(item.path).is_some_and(|it| it.starts_with("core::cmp::"))
        {
            return Ok(Site::listed(row.function, result.ty.clone()));
        }
        let is_hidden = matches!(&self.form, Form::Method(call) if call.may_be_hidden(self.name));
        match (self.answers.as_slice(), self.derive) {
            _ if is_hidden => Err(self.refusal()),
            // Any answers to a derived `clone` or `eq` come from the impls of its fields, which the
            // compiler looks at for itself.
            ([], Some(_)) | (_, Some(Derive::Clone | Derive::PartialEq)) => Ok(self.into_derived()),
            (_, Some(Derive::PartialOrd)) if self.has_derived_order() => Ok(Site::Builtin),
            _ => Err(self.refusal()),
        }
    }

    /// Whether this compares two values of a type that derives `PartialOrd`.
    fn has_derived_order(&self) -> bool {
        let Form::Operator { operands, .. } = &self.form else {
            return false;
        };
        operands[0].derives(Derive::PartialOrd)
    }

    /// The answers to a call that rustc may have resolved through a `Deref`.
    fn chain(&self) -> Option<Chain<'_>> {
        Chain::of(&self.answers, self.name, &self.form)
    }

    /// The site, if the call has reached a device function.
    pub fn device_site(&self) -> Option<Dereferenced> {
        let chain = self.chain();
        let rest = match (&chain, &self.form) {
            (Some(chain), _) => chain.rest,
            (None, Form::Path { .. }) => after_coercions(&self.answers, self.name),
            (None, _) => &self.answers,
        };
        let [answer] = rest else { return None };
        let site = Site::Device(answer.instance);
        let site = match &chain {
            Some(chain) => chain.around(site),
            None => Dereferenced::direct(site),
        };
        let target = chain.filter(|it| !it.derefs.is_empty()).map(|it| it.target);
        self.accepts(answer, target).then_some(site)
    }

    /// The site, if the call has gone through a `Deref` and reached std.
    pub fn std_site(&self) -> Option<Dereferenced> {
        let chain = self.chain()?;
        let site = match &self.form {
            Form::Method(call) if !call.may_be_hidden(self.name) => {
                let method = chain.std_method(self.name, call)?;
                Site::listed(method, call.result.ty.clone())
            }
            Form::Index { index, .. }
                if chain.ends_in_std() && !chain.target.ty.is_users() && !index.ty.is_users() =>
            {
                Site::Builtin
            }
            _ => return None,
        };
        Some(chain.around(site))
    }

    /// The site of a derived impl, which is a comparison if it is an operator, and else a `clone`.
    fn into_derived(self) -> Site {
        match self.form {
            Form::Operator { .. } | Form::Index { .. } => Site::Builtin,
            Form::Path { result, .. } | Form::Method(Method { result, .. }) => {
                Site::listed(StdFn::Convert(ConvertFn::Clone), result.ty)
            }
        }
    }

    /// The message for a call of a method that is left out of the table on purpose.
    pub fn left_out(&self) -> Option<String> {
        let Form::Method(call) = &self.form else {
            return None;
        };
        let is_stds = !call.receiver.ty.is_users() && self.answers.is_empty();
        let group = LeftOut::named(self.name).filter(|_| is_stds)?;
        // A number has methods of the same names as some of an iterator's.
        if group.owners == "Iterators" && matches!(call.receiver.ty.peeled(), Type::Scalar(_)) {
            return None;
        }
        Some(group.refusal(self.name))
    }

    /// The message for a method that has answered, and whose result holds a closure.
    pub fn unproven_pipeline(&self) -> Option<String> {
        let name = self.name;
        let is_namesake = |answer: &Answer| answer.instance.function.name == name;
        let is_method = matches!(self.form, Form::Method(_));
        (is_method && self.answers.iter().any(is_namesake)).then(|| {
            format!(
                "the iterator that `{name}` returns holds its closure, so spirl cannot check which \
                 method this is; call it by its path, as in `Type::{name}(x, ..)`"
            )
        })
    }

    /// The message for a call that has not reached a device function.
    pub fn refusal(&self) -> String {
        if let Some(message) = self.left_out() {
            return message;
        }
        let name = self.name;
        let of_operator = |left: &Operand| {
            format!(
                "`{name}` on `{}` is not device code: add `#[device]` to its `impl`",
                left.name
            )
        };
        let is_namesake = |answer: &Answer| answer.instance.function.name == name;
        match &self.form {
            Form::Operator { operands, .. } => of_operator(&operands[0]),
            _ if let Some(message) = self.host_deref() => message,
            Form::Index { base, .. } => of_operator(base),
            Form::Method(call) if self.answers.iter().any(is_namesake) => format!(
                "the method `{name}` of `{}` may mean one that is not device code, though another \
                 of that name is: add `#[device]` to each `impl` that has one, or call the one you \
                 mean by its path",
                call.receiver.name
            ),
            Form::Method(call) if matches!(call.provided, Some(StdFn::Order(_))) => format!(
                "the method `{name}` of `{}` is not device code, or cannot be told from one that \
                 is not: add `#[device]` to its `impl` if it is your own, and otherwise call \
                 std's by its path, such as `Ord::cmp` or `std::cmp::max`",
                call.receiver.name
            ),
            Form::Method(call) if call.receiver.ty.is_users() => format!(
                "the method `{name}` of `{}` is not device code: add `#[device]` to its `impl`",
                call.receiver.name
            ),
            Form::Method(call) => format!(
                "the method `{name}` of `{}` is not device code: spec/std.md lists the methods of \
                 std that are, and a trait of your own needs `#[device]` on its `impl`",
                call.receiver.name
            ),
            Form::Path { item, .. } => format!(
                "`{}` is not device code: add `#[device]` to it, or to its `impl`, if it is your \
                 own",
                item.path
            ),
        }
    }

    /// The message for a call that has reached no device function, on a type whose `Deref` may be
    /// the host code that is to blame.
    fn host_deref(&self) -> Option<String> {
        let Type::Adt(adt) = self.chain()?.target.ty.peeled() else {
            return None;
        };
        let has_deref = adt.leads.iter().any(|lead| lead.method == Implicit::Deref);
        has_deref.then(|| {
            format!(
                "`{}` on `{}` is not device code: add `#[device]` to the `impl` that has it, and \
                 to each `Deref` or `DerefMut` that leads there",
                self.name, adt.name
            )
        })
    }

    /// Says whether to make a method call: for the first time, or as one more trial if the callee
    /// is still in doubt.
    pub fn next_run(&mut self) -> bool {
        let derefs = self.chain().map_or(0, |chain| chain.derefs.len());
        let Form::Method(call) = &mut self.form else {
            return false;
        };
        call.passes_trials &= trials::end(derefs);
        let finished_runs = call.runs;
        call.runs += 1;
        let Some(finished_trials) = finished_runs.checked_sub(1) else {
            return true;
        };

        // Each trial answers again, and must answer alike.
        if finished_trials > 0 {
            let repeated = self.answers.split_off(derefs + 1);
            let identify = |answer: &Answer| std::ptr::from_ref(answer.instance);
            let first = self.answers.iter().map(identify);
            call.passes_trials &= first.eq(repeated.iter().map(identify));
        }
        match trials::SCALES.get(finished_trials) {
            Some(&scale) if self.is_in_doubt() => {
                trials::begin(scale);
                true
            }
            _ => false,
        }
    }

    /// Whether a method call has a plausible answer that a host method might still stand before.
    fn is_in_doubt(&self) -> bool {
        // A coerced argument arrives as a placeholder, so a trial could show nothing.
        let derefs = self.chain().map_or(0, |chain| chain.derefs.len());
        if self.answers.len() != derefs + 1 {
            return false;
        }
        match (self.device_site().map(Site::from), &self.form) {
            (Some(Site::Device(callee)), Form::Method(call)) => !call.finds_first(callee),
            (Some(_), _) => true,
            _ => false,
        }
    }

    /// Whether the answer comes from the function that the call names. `target` is what the
    /// receiver has become, if it has gone through a `Deref`.
    fn accepts(&self, answer: &Answer, target: Option<&Operand>) -> bool {
        let callee = answer.instance;
        match &self.form {
            Form::Path {
                item,
                operands,
                result,
            } => {
                // A type that has `From` can have no `Into` but std's.
                let is_conversion = paths::is_std(item.path)
                    && matches!(&operands[..], [from] if converts(self.name, callee, from, result));
                callee.identity.is(*item) || is_conversion
            }
            Form::Operator { operator, operands } => implements(callee, *operator, operands),
            Form::Index {
                base, index, depth, ..
            } => {
                let (base, depth) = target.map_or((base, *depth), |it| (it, it.ty.depth()));
                // std indexes an array through its slice, which is the step after it.
                let steps = base.steps.get(depth..).unwrap_or_default();
                let is_reference = depth < base.ty.depth();
                let owners = if is_reference { &steps[..1] } else { steps };
                callee.identity.is_operator()
                    && callee.function.name == self.name
                    && owners.contains(&callee.operands[0].pointee())
                    && index.is(&callee.operands[1])
            }
            Form::Method(call) => call.reaches(self.name, answer, target),
        }
    }
}

/// Whether `callee` is all that the operator runs on these operands.
fn implements(callee: &Instance, operator: Operator, operands: &[Operand]) -> bool {
    let Identity::Impl { has_macros, .. } = callee.identity else {
        return false;
    };
    if !callee.identity.is_operator() {
        return false;
    }
    let is_named = callee.function.name == operator.name();
    match (operator, operands, callee.operands.as_slice()) {
        (Operator::Compare(comparison), [left, right], [this, other]) => {
            // std provides the comparisons through one required method, unless the impl overrides
            // them, which a macro in it might do unseen.
            let is_equality = comparison.derive() == Derive::PartialEq;
            let required = if is_equality {
                Comparison::Eq.name()
            } else {
                "partial_cmp"
            };
            let is_provided = callee.function.name == required && !has_macros;
            (is_named || is_provided) && compares([left, right], [this, other], is_equality)
        }
        (Operator::Compound(_), [place, value], [this, other]) => {
            is_named && this.pointee() == place.id() && value.is(other)
        }
        (_, _, params) => {
            let mut pairs = operands.iter().zip(params);
            is_named && pairs.all(|(operand, param)| operand.is(param))
        }
    }
}

/// Whether `callee` is the `from` or the `try_from` that std's `method` runs between these types.
fn converts(method: &str, callee: &Instance, from: &Operand, to: &Operand) -> bool {
    let names = (method, callee.function.name);
    callee.identity.is_operator()
        && matches!(names, ("into", "from") | ("try_into", "try_from"))
        && callee.operands[0].is(from)
        && callee.result.is(to)
}

/// Whether std's impls for references, which strip one from each side, lead from the operands to
/// the parameters.
fn compares([left, right]: [&Operand; 2], [this, other]: [&Operand; 2], is_equality: bool) -> bool {
    let mut left_ty = left.ty.clone();
    let mut right_ty = right.ty.clone();
    let mut depth = 0;
    while left.steps[depth] != this.pointee() || right.steps[depth] != other.pointee() {
        let Type::Ref(left_referent, left_is_mutable) = left_ty else {
            return false;
        };
        let Type::Ref(right_referent, right_is_mutable) = right_ty else {
            return false;
        };
        // std has no order between a `&` and a `&mut`, so a user may write one.
        if !is_equality && left_is_mutable != right_is_mutable {
            return false;
        }
        left_ty = left_referent();
        right_ty = right_referent();
        depth += 1;
    }
    true
}
