//! Decides whether a method call has gone straight to the function that answered, or to std's.

use spirl_stdlib::{Derive, OrderFn, StdFn};

use super::{Answer, Lines, Operand, converts};
use crate::{
    Instance, Type,
    identity::{self, Identity},
    lookup::{Candidate, Knowledge, Lookup},
};

/// A method call.
pub(crate) struct Method {
    pub receiver: Operand,
    /// The number of arguments after the receiver.
    pub arguments: usize,
    pub result: Operand,
    pub lookup: Lookup,
    /// The module that it is written in.
    pub module: &'static str,
    pub lines: Lines,
    /// On a user's iterator or ordered type, std's method of this name, which runs unless the type
    /// has its own.
    pub provided: Option<StdFn>,
    pub stack: Stack,
    /// How often it has been made. The first run finds the callee, and the rest are trials.
    pub runs: usize,
    /// Whether it has come out of each trial as a direct call does.
    pub passes_trials: bool,
}

/// How deep the stack was when a method call was announced.
#[derive(Clone, Copy)]
pub(crate) struct Stack {
    /// An address that is further out on the stack.
    pub floor: usize,
    /// The frames from there to the announcement.
    pub depth: usize,
}

fn has_host_method(ty: &Type, name: &str) -> bool {
    matches!(ty.peeled(), Type::Adt(adt) if adt.host_methods.contains(&name))
}

impl Method {
    /// Whether the receiver is known to have an inherent host method `name` that the call may mean.
    pub(super) fn may_be_hidden(&self, name: &str) -> bool {
        // Generic code does not see one, and two inherent methods cannot both apply.
        self.lookup.knowledge == Knowledge::Derived
            && self.lookup.candidate != Candidate::DeviceInherent
            && has_host_method(&self.receiver.ty, name)
    }

    /// Whether the call is std's `provided` method, or a derive's, given all that has answered it.
    pub(super) fn runs_provided(&self, provided: StdFn, answers: &[Answer]) -> bool {
        let is_called_back = !answers.is_empty() && answers.iter().all(Answer::is_from_std);
        let StdFn::Order(method) = provided else {
            return is_called_back;
        };
        let is_plain = match method {
            OrderFn::Cmp | OrderFn::PartialCmp => !self.result.ty.is_users(),
            _ => true,
        };
        let derive = match method {
            OrderFn::Cmp => Derive::Ord,
            _ => Derive::PartialOrd,
        };
        // A derive gives no answer. Nor would an inherent method of another crate's type.
        let is_own = matches!(self.receiver.ty.peeled(), Type::Adt(adt) if adt.is_derived());
        let is_derived = is_own && is_plain && self.receiver.derives(derive);
        (is_called_back || is_derived) && !self.may_be_hidden(provided.row().name)
    }

    /// Whether `callee`, if it applies, is at the first position of rustc's search, so that nothing
    /// can hide it.
    pub(super) fn finds_first(&self, callee: &Instance) -> bool {
        matches!(callee.identity, Identity::Inherent { .. })
            && self.receiver.is(&callee.operands[0])
    }

    /// Whether rustc's search for `name` can end at `callee`. `target` is what the receiver has
    /// become, if it has gone through a `Deref`.
    fn can_find(&self, name: &str, callee: &Instance, target: Option<&Operand>) -> bool {
        let is_unhidden = target.is_none_or(|target| !has_host_method(&target.ty, name));
        match callee.identity {
            _ if self.may_be_hidden(name) => false,
            Identity::Free(_) => false,
            Identity::Inherent { visibility, .. } => {
                (self.lookup.candidate == Candidate::DeviceInherent || target.is_some())
                    && identity::is_visible(visibility, callee.function.module, self.module)
            }
            // Generic code does not see an inherent method that hides the trait's.
            Identity::Impl { is_hidden, .. } => {
                is_unhidden && (!is_hidden || self.lookup.knowledge != Knowledge::Derived)
            }
            Identity::Default(_) | Identity::GenericImpl { .. } => is_unhidden,
        }
    }

    /// Whether this call of the method `name` went straight to the function that answered.
    pub(super) fn reaches(&self, name: &str, answer: &Answer, target: Option<&Operand>) -> bool {
        let callee = answer.instance;
        let is_from_this_line = answer.caller.file() == self.lines.last.file()
            && answer.caller.line() == self.lines.last.line();
        // std's `into` stands between the probe and `from`, and passes its caller's location on.
        // `try_into` gives its own.
        let is_conversion = self.lookup.candidate == Candidate::TakenAsIs
            && converts(name, callee, &self.receiver, &self.result);
        // std's `as_ref` on a reference calls that of the referent.
        let is_forwarded = self.lookup.reaches_view(name)
            && answer.is_from_std()
            && callee.function.name == name
            && matches!(callee.identity, Identity::Impl { .. })
            && callee.operands[0].referent() == self.receiver.referent()
            && callee.result.is(&self.result);
        let is_from_std = is_forwarded || (is_conversion && answer.is_from_std());
        let is_namesake = callee.function.name == name
            && callee.operands.len() == self.arguments + 1
            && target
                .unwrap_or(&self.receiver)
                .adjusts_to(&callee.operands[0])
            && callee.result.is(&self.result)
            && !answer.is_wrapped;
        self.can_find(name, callee, target)
            && (is_from_this_line || is_from_std)
            && self.passes_trials
            && (is_conversion || is_forwarded || is_namesake)
    }
}
