//! Turns a call of a device function into an [`Instance`].
//!
//! While a thread is tracing, a device function does not run its body. It calls [`answer()`] with
//! its syntax tree and a closure of *probes*, which the macro wrote. The closure tells a [`Tracer`]
//! what the tree leaves open:
//!
//! | The tree holds | The closure calls | The instance gains |
//! |---|---|---|
//! | A *slot*, for the type of a binding or an expression | [`Tracer::slot`] | A [`Type`] |
//! | A *use*, for a local's name | [`Tracer::local`], if its spelling leaves a doubt | The binding that rustc resolved it to |
//! | A *site*, for a call, an operator or a constant | [`Tracer::call`], [`Tracer::method`], [`Tracer::operator`] and the like | A [`Site`] |
//!
//! A site takes three steps:
//!
//! 1. The probe *announces* it. If it is std's, the tracer records that, and the probe ends.
//! 2. Otherwise the probe makes the call, on placeholders. A device function that is called in this
//!    way traces itself in turn, and hands back its instance. That is its *answer*.
//! 3. At the next announcement, or at the end, the tracer *settles* the site: `callee.rs` checks
//!    that there was one answer, from the very function that was called, or else refuses the call.
//!
//! Slots and sites are each reported in the order of their numbers. A site's report carries its
//! number, so a macro that got them out of step causes an internal error, and not a wrong kernel.

mod answer;
mod foreign;
mod instance;
mod method;
mod operator;

use std::any::{TypeId, type_name};

use spirl_stdlib::{ConvertFn, Derive, StdFn};

pub use self::{
    answer::answer,
    foreign::answer_held,
    instance::{Instance, Site},
};
use crate::{
    DeviceType, StdCallee, Type,
    callee::{Form, Operand, Probe},
    identity::{self, Item},
    lookup::leads::Leads,
    paths, session,
    tree::{self, At, SiteSyntax},
    witness::{Callable, Local, Slot, Vetted, Witness, never},
};

const CLONE: StdFn = StdFn::Convert(ConvertFn::Clone);

/// What makes an [`Operand`] of a slot.
struct SlotType {
    name: &'static str,
    steps: fn(&mut Vec<TypeId>),
}

/// Stops at a probe of another kind than its site.
fn misfiled(site: tree::Site) -> ! {
    session::broken(format!("the probe of site {site} is of the wrong kind"));
    session::abandon()
}

/// Takes the reports of one function's probes. A method that returns `bool` announces a site, and
/// says whether the probe is to make its call.
pub struct Tracer {
    pub(crate) instance: Instance,
    slots: Vec<SlotType>,
    foreign: foreign::State,
}

impl Tracer {
    /// Records the type of the next slot.
    pub fn slot<T: ?Sized>(&mut self, vetted: Vetted<T>) -> Witness<T> {
        self.push_slot(type_name::<T>(), vetted.describe, vetted.steps);
        Witness {
            placeholder: vetted.placeholder,
            variant: vetted.variant,
        }
    }

    fn push_slot(
        &mut self,
        name: &'static str,
        describe: fn() -> Type,
        steps: fn(&mut Vec<TypeId>),
    ) {
        self.instance.types.push(describe());
        self.slots.push(SlotType { name, steps });
    }

    /// Records `()` for a slot that holds a function or a closure, which has no device type.
    pub fn skip<T>(&mut self, _: Slot<T>) -> Witness<T> {
        self.slot(Slot::<()>::NEW.vetted());
        Witness {
            placeholder: || never(),
            variant: |_| None,
        }
    }

    fn record_params(&mut self) {
        let slots = self.instance.function.param_slots;
        self.instance.params = slots.iter().map(|&slot| self.ty(slot).clone()).collect();
        self.instance.operands = self.operands(slots);
    }

    /// Records the binding that rustc has found for a use.
    pub fn local<W>(&mut self, index: tree::Use, local: &Local<W>) {
        self.instance.uses[index as usize] = local.0;
    }

    /// Announces a site, and says whether tracing goes on. For a constant, the probe then calls
    /// [`Tracer::constant`].
    pub fn announce(&mut self, site: tree::Site) -> bool {
        let at = self.instance.function.sites[site as usize].at;
        if !self.move_to(at) {
            return false;
        }
        self.fill_settled(site as usize);
        let turn = self.instance.sites.len();
        if site as usize != turn {
            session::broken(format!(
                "the probe of site {site} ran in the turn of site {turn}"
            ));
        }
        !session::has_failed()
    }

    fn syntax(&self, site: tree::Site) -> SiteSyntax {
        self.instance.function.sites[site as usize].syntax
    }

    /// Fills the site that was just announced with a constant.
    pub fn constant<T: DeviceType>(&mut self, value: &T) {
        let mut words = Vec::new();
        value.encode(&mut words);
        let ty = T::describe();
        self.instance.sites.push(Site::Constant { ty, words });
    }

    /// Announces a call by path.
    pub fn call(&mut self, site: tree::Site, item: Item) -> bool {
        let SiteSyntax::Call {
            name,
            operands,
            result,
        } = self.syntax(site)
        else {
            misfiled(site)
        };
        let operands = self.operands(operands);
        let result = self.operand(result);
        match self.foreign.function(item, &operands, &result) {
            Some(binding) => self.stand_in(site, binding),
            None => self.function(site, name, item, operands, result),
        }
    }

    /// Probes a function that is passed as a value.
    pub fn function_value<A, F: Callable<A>>(
        &mut self,
        site: tree::Site,
        name: &'static str,
        function: &F,
    ) {
        let item = identity::item(function);
        let result = Operand::of::<F::Output>();
        let operands = F::operands();
        if let Some(binding) = self.foreign.function(item, &operands, &result) {
            self.stand_in(site, binding);
        } else if self.function(site, name, item, operands, result) {
            function.probe();
        }
    }

    fn function(
        &mut self,
        site: tree::Site,
        mut name: &'static str,
        item: Item,
        operands: Vec<Operand>,
        result: Operand,
    ) -> bool {
        let mut derive = None;
        if paths::is_std(item.path) {
            let callee = StdCallee::by_path(item.path, operands.first().map(|first| &first.ty));
            let types = operands.iter().map(|operand| &operand.ty);
            let may_be_users_impl =
                paths::trait_of(item.path).is_some() && callee.may_be_users(types, &result.ty);
            if !may_be_users_impl {
                let output = result.ty;
                return self.record(site, Site::Std { callee, output });
            }
            // The name that is written may be an alias.
            name = paths::std_name(item.path);
            derive = (callee == StdCallee::Listed(CLONE)).then_some(Derive::Clone);
        }
        let form = Form::Path {
            item,
            operands,
            result,
        };
        self.expect_answer(site, Probe::new(name, form, derive))
    }

    /// Announces the source of a `for`.
    pub fn source(&mut self, site: tree::Site, source: tree::Slot, leads: Leads) {
        self.leads(leads);
        self.record(site, Site::Source(self.ty(source).clone()));
    }

    /// Announces a site that runs no code of the user's.
    pub(crate) fn builtin(&mut self, site: tree::Site) {
        self.record(site, Site::Builtin);
    }

    /// Like [`Tracer::move_to`].
    pub(crate) fn move_to_mark(&mut self, mark: tree::Mark) -> bool {
        self.move_to(self.instance.function.marks[mark as usize])
    }

    /// Settles the site before, and makes `at` the position of any refusal. It says whether
    /// tracing goes on.
    pub(crate) fn move_to(&mut self, at: At) -> bool {
        self.settle();
        session::innermost(|frame| frame.at = at);
        !session::has_failed()
    }

    pub(crate) fn ty(&self, slot: tree::Slot) -> &Type {
        &self.instance.types[slot as usize]
    }

    fn operand(&self, slot: tree::Slot) -> Operand {
        let SlotType { name, steps } = self.slots[slot as usize];
        Operand::new(name, steps, self.ty(slot).clone())
    }

    fn operands(&self, slots: &[tree::Slot]) -> Vec<Operand> {
        slots.iter().map(|&slot| self.operand(slot)).collect()
    }

    /// Fills a site whose meaning is known without a call, and tells the probe to make none.
    fn record(&mut self, site: tree::Site, meaning: Site) -> bool {
        if self.announce(site) {
            self.instance.sites.push(meaning);
        }
        false
    }

    /// Starts to collect the answers to a site's call, and says whether the probe is to make it.
    fn expect_answer(&mut self, site: tree::Site, probe: Probe) -> bool {
        if let Some(meaning) = session::remembered(site) {
            return self.record(site, meaning.into());
        }
        if !self.announce(site) {
            return false;
        }
        session::innermost(|frame| {
            frame.site = site;
            frame.probe = Some(probe);
        });
        true
    }

    /// Fills or refuses the site whose answers have been collected, if there is one.
    fn settle(&mut self) {
        let Some(probe) = session::innermost(|frame| frame.probe.take()).flatten() else {
            return;
        };
        match probe.settle() {
            Ok(site) => self.instance.sites.push(site),
            Err(message) => session::refuse(self.foreign.advise(message)),
        }
        self.forget_unproven();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Encoded, TraceErrorKind, identity::Identity, trace};

    /// A function with one use, which is spelled as binding 0, and two sites.
    static TREE: Encoded = Encoded::new(
        module_path!(),
        None,
        "Function name 1 f sources 1 Source file 4 a.rs first_line 1 text 0  bindings 0 uses 1 0 \
         sites 2 Written at At source 0 line 1 column 1 syntax Other \
         Written at At source 0 line 1 column 2 syntax Other \
         assumptions 0 marks 0 params 0 param_slots 0 \
         body Expr at At source 0 line 1 column 1 kind Tuple 0 ",
    );

    /// A device function whose probes report a slot, a use, and the site with this number.
    fn reports<const SITE: u32>() {
        let identity = Identity::Free(identity::item(&reports::<SITE>));
        answer(&TREE, identity, |tracer| {
            let witness = tracer.slot(Slot::<u32>::NEW.vetted());
            tracer.local(0, &Local(3, witness));
            if tracer.announce(SITE) {
                tracer.constant(&7_u32);
            }
        })
    }

    #[test]
    fn reports_in_turn_make_an_instance() {
        let instance = trace(reports::<0>).unwrap();
        assert_eq!(instance.uses, [3]);
        assert!(matches!(&instance.sites[..], [Site::Constant { words, .. }] if *words == [7]));
    }

    #[test]
    fn a_report_out_of_turn_is_an_internal_error() {
        let error = trace(reports::<1>).unwrap_err();
        assert_eq!(error.kind, TraceErrorKind::Internal);
        assert!(error.message.contains("site 1"), "{}", error.message);
    }
}
