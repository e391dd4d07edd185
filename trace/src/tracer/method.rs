//! Announces method calls.

use std::panic::Location as Caller;

use spirl_stdlib::{ConvertFn, Derive, IteratorFn, StdFn};

use super::{CLONE, Site, Tracer, misfiled};
use crate::{
    StdCallee, Type,
    callee::{Form, Lines, Method, Operand, Probe, Stack},
    frames,
    lookup::{Candidate, Knowledge, Lookup, leads::Implicit},
    session,
    tree::{self, SiteSyntax},
};

/// Whether a method of std, called on a user's iterator, only wraps or measures it, and so gives no
/// answer.
fn calls_no_next(method: StdFn, receiver: &Operand, result: &Operand) -> bool {
    match method {
        StdFn::IntoIterator(_) => result.is(receiver),
        StdFn::Iterator(IteratorFn::ByRef | IteratorFn::Len) => true,
        StdFn::Iterator(_) => matches!(result.ty, Type::Iterator),
        _ => false,
    }
}

impl Tracer {
    /// Announces a method call, which is then made for as long as [`Tracer::next_run`] says so.
    #[track_caller]
    #[inline(never)]
    pub fn method(&mut self, site: tree::Site, lookup: Lookup) {
        let SiteSyntax::Method {
            name,
            receiver,
            arguments,
            result,
        } = self.syntax(site)
        else {
            misfiled(site)
        };
        let applying = self.take_applying();
        let receiver_slot = receiver;
        let receiver = self.operand(receiver);
        let result = self.operand(result);
        let lookup = lookup.on(&receiver.ty);
        // `clone` and `into` are std's for every type, but may run a user's impl.
        let conversion = lookup.conversion(&receiver.ty, name);
        let is_stds = |&it: &StdFn| !StdCallee::Listed(it).may_be_users([&receiver.ty], &result.ty);
        let std_method = lookup
            .std_method(&receiver.ty, name)
            .or(conversion.filter(is_stds));
        if let Some(function) = std_method {
            self.record(site, Site::listed(function, result.ty));
            return;
        }

        let binding = if conversion == Some(StdFn::Convert(ConvertFn::Into)) {
            self.foreign.conversion(&receiver, &result)
        } else {
            self.bound_method(site, name, &receiver, &applying, lookup.knowledge)
        };
        if let Some(binding) = binding {
            self.stand_in(site, binding);
            return;
        }

        let provided = lookup.provided_method(name, arguments);
        let provided = provided.filter(|_| receiver.ty.is_users());
        let unanswered = provided.filter(|&it| calls_no_next(it, &receiver, &result));
        let is_iterators = matches!(provided, Some(StdFn::Iterator(_)));
        let next = self.lead(&receiver.ty, Implicit::Next);
        // Generic code does not see an inherent method.
        if (is_iterators || unanswered.is_some())
            && lookup.knowledge == Knowledge::Derived
            && next.is_none_or(|next| next.may_be_hidden(name))
        {
            return self.refuse_hidden(site, name, &receiver);
        }
        if let Some(function) = unanswered {
            self.record(site, Site::listed(function, result.ty));
            return;
        }
        let provided = provided.filter(|it| !matches!(it, StdFn::IntoIterator(_)));
        let next = next.filter(|_| is_iterators);
        let owner = receiver.name;
        let is_consumed =
            receiver.ty.depth() == 0 && provided.is_some_and(|it| !it.row().borrows_receiver());

        let floor = std::ptr::from_ref(self).addr();
        let stack = Stack {
            floor,
            depth: frames::count(floor),
        };
        let call = Method {
            receiver,
            arguments,
            result,
            lookup,
            module: self.instance.function.module,
            lines: Lines::of(self.instance.function, Caller::caller()),
            provided,
            stack,
            runs: 0,
            passes_trials: true,
        };
        let derive = (conversion == Some(CLONE)).then_some(Derive::Clone);
        let probe = Probe::new(name, Form::Method(call), derive);
        if !self.expect_answer(site, probe) {
            return;
        }
        // std's method may run a host `next` for ever, where a device one ends it at once.
        if let Some(message) = next.and_then(|next| next.objection(owner, name, is_consumed)) {
            session::refuse(message);
        }
        // On placeholders, std's would break the promise that it is given.
        if name.contains("unchecked") && lookup.candidate != Candidate::DeviceInherent {
            self.refuse_through_deref(name, receiver_slot);
        }
    }

    fn refuse_hidden(&mut self, site: tree::Site, name: &str, receiver: &Operand) {
        if self.announce(site) {
            session::refuse(format!(
                "the method `{name}` of `{}` may mean one of its own that is not device code: add \
                 `#[device]` to the `impl` that has it, or rename it",
                receiver.name
            ));
        }
    }

    fn refuse_through_deref(&self, name: &str, receiver: tree::Slot) {
        if self.lead(self.ty(receiver), Implicit::Deref).is_some() {
            session::refuse(format!(
                "device code cannot call `{name}` through a `Deref`: write `(*x).{name}(..)`"
            ));
        }
    }

    /// Says whether to make the method call that was last announced.
    pub fn next_run(&mut self) -> bool {
        if let Some(runs) = self.next_doubted_run() {
            return runs;
        }
        let runs = session::innermost(|frame| frame.probe.as_mut().is_some_and(Probe::next_run));
        runs == Some(true) && !session::has_failed()
    }
}
