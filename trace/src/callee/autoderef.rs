//! Method calls and indices that rustc resolves through a `Deref` of the user's.
//!
//! The probe then draws an answer from each `deref` or `deref_mut` that rustc inserts, ahead of
//! the callee's. A `deref` that is called from the probe's own lines shows that the search has
//! passed every method of that type, since a host method would have called it from elsewhere.
//!
//! If the callee is std's, it gives no answer, and it may panic on the placeholders. That ends the
//! trace, so `session.rs` remembers the site and starts again.

use std::{panic::Location as Caller, sync::Arc};

use spirl_stdlib::StdFn;

use crate::{
    Instance, Site,
    callee::{Answer, Form, Method, Operand},
    lookup::leads::Implicit,
    methods,
    tree::Function,
};

/// A method call or an index that goes through a user's `Deref`.
#[derive(Clone, Debug)]
pub struct Dereferenced {
    /// Each `deref` or `deref_mut`, in order.
    pub derefs: Vec<&'static Instance>,
    /// What is then called.
    pub callee: Arc<Site>,
}

impl Dereferenced {
    /// A call that goes through none.
    pub(crate) fn direct(callee: Site) -> Self {
        Self {
            derefs: Vec::new(),
            callee: Arc::new(callee),
        }
    }
}

impl From<Dereferenced> for Site {
    fn from(call: Dereferenced) -> Self {
        match *call.callee {
            Site::Device(callee) if call.derefs.is_empty() => Self::Device(callee),
            _ => Self::Dereferenced(call),
        }
    }
}

/// The part of the source in which a probe's receiver is.
#[derive(Clone, Copy)]
pub(crate) struct Lines {
    /// The first line of the function, unless a `macro_rules!` wrote that. Then every call in it is
    /// at the macro's invocation, and the lines between its definition and that are other code.
    first: Option<u32>,
    /// Where the probe was announced, which is after its receiver and before its arguments.
    pub last: &'static Caller<'static>,
}

impl Lines {
    /// The lines of `function` up to a probe that is announced from `last`.
    pub fn of(function: &Function, last: &'static Caller<'static>) -> Self {
        let body = &function.sources[0];
        let offset = last.line().checked_sub(body.first_line);
        let is_in_body = last.file() == body.file
            && offset.is_some_and(|offset| (offset as usize) < body.text.lines().count());
        let first = is_in_body.then_some(body.first_line);
        Self { first, last }
    }

    /// Whether a `deref` that is called from there may be one that rustc has inserted.
    fn hold(&self, caller: &Caller<'_>, is_method: bool) -> bool {
        let position = |at: &Caller<'_>| (at.line(), at.column());
        let first = (self.first.unwrap_or(self.last.line()), 0);
        // A `#[track_caller]` method passes on the position of its name, which is the probe's own.
        let is_passed_on = is_method && self.first.is_some() && caller == self.last;
        caller.file() == self.last.file()
            && (first..=position(self.last)).contains(&position(caller))
            && !is_passed_on
    }
}

/// A probe's answers, divided at the end of the dereferences.
pub(crate) struct Chain<'a> {
    pub derefs: &'a [Answer],
    /// The receiver, or else the reference that the last `deref` returns.
    pub target: &'a Operand,
    /// What follows the dereferences of the receiver, and those that coerce an argument.
    pub rest: &'a [Answer],
}

impl Instance {
    fn is_deref(&self) -> bool {
        let names = [Implicit::Deref.name(), Implicit::DerefMut.name()];
        names.contains(&self.function.name) && self.identity.is_operator()
    }
}

/// The answers to a call of `name`, without those of the `deref`s that coerce its arguments.
pub(crate) fn after_coercions<'a>(mut answers: &'a [Answer], name: &str) -> &'a [Answer] {
    while let [first, rest @ ..] = answers
        && first.instance.is_deref()
        && first.instance.function.name != name
    {
        answers = rest;
    }
    answers
}

impl<'a> Chain<'a> {
    /// Divides the answers to a call of `name`, if it has a form that rustc may dereference.
    pub fn of(answers: &'a [Answer], name: &str, form: &'a Form) -> Option<Self> {
        let (receiver, lines) = match form {
            Form::Method(call) => (&call.receiver, call.lines),
            Form::Index { base, lines, .. } => (base, *lines),
            Form::Path { .. } | Form::Operator { .. } => return None,
        };
        let mut target = receiver;
        let mut count = 0;
        for answer in answers {
            let callee = answer.instance;
            let is_inserted = callee.is_deref()
                && callee.function.name != name
                && callee.operands[0].referent() == target.referent()
                && !answer.is_wrapped
                && lines.hold(answer.caller, matches!(form, Form::Method(_)));
            if !is_inserted {
                break;
            }
            target = &callee.result;
            count += 1;
        }
        let (derefs, rest) = answers.split_at(count);
        Some(Self {
            derefs,
            target,
            rest: after_coercions(rest, name),
        })
    }

    /// Whether it has dereferences, and after those only std's code has run.
    pub fn ends_in_std(&self) -> bool {
        !self.derefs.is_empty() && self.rest.iter().all(Answer::is_from_std)
    }

    /// The method of std that the call has reached behind the dereferences.
    pub fn std_method(&self, name: &str, call: &Method) -> Option<StdFn> {
        let method = methods::of_target(&self.target.ty, name, call.arguments)?;
        let is_first = call.lookup.target?.reaches(method.row(), self.target);
        (is_first && self.ends_in_std()).then_some(method)
    }

    /// The site of the whole call, given that of what follows the dereferences.
    pub fn around(&self, callee: Site) -> Dereferenced {
        Dereferenced {
            derefs: self.derefs.iter().map(|answer| answer.instance).collect(),
            callee: Arc::new(callee),
        }
    }
}
