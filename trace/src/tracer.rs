//! Turns a call of a device function into an [`Instance`].
//!
//! While a thread is tracing, a device function does not run its body. It calls [`answer`] with its
//! syntax tree and a closure of *probes*, which the macro wrote. The closure tells a [`Tracer`]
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

mod foreign;

use std::{
    any::{TypeId, type_name},
    panic::Location as Caller,
    sync::{LazyLock, Mutex, PoisonError},
};

use rustc_hash::FxHashMap;
use spirl_stdlib::{Comparison, ConvertFn, Derive, IteratorFn, Operator, StdFn};

pub use self::foreign::answer_held;
use crate::{
    DeviceType, Encoded, StdCallee, Type,
    callee::{Answer, Dereferenced, Form, Lines, Method, Operand, Probe, Stack},
    defaults::DefaultValue,
    frames,
    identity::{self, Identity, Item},
    lookup::leads::{Implicit, Lead, Leads},
    lookup::{Candidate, Lookup},
    paths, placeholder, session,
    tree::{self, At, Function, SiteSyntax},
    trials::{self, End, Seen},
    witness::{Callable, Local, Slot, Vetted, Witness, never},
};

const CLONE: StdFn = StdFn::Convert(ConvertFn::Clone);

/// A device function with its generic arguments chosen.
#[derive(Debug)]
pub struct Instance {
    /// The syntax.
    pub function: &'static Function,
    /// The type of each slot.
    pub types: Vec<Type>,
    /// What each site turned out to be.
    pub sites: Vec<Site>,
    /// The binding that each use refers to.
    pub uses: Vec<tree::Binding>,
    /// The type of each parameter. A closure's is `()`.
    pub params: Vec<Type>,
    /// The return type.
    pub output: Type,
    /// The ways to the implicit methods of the types that it iterates over or constructs.
    pub leads: Vec<Lead>,
    /// The type of each foreign function that a body or a constant stands for at its sites.
    pub bound: Vec<TypeId>,
    pub(crate) identity: Identity,
    /// The type of each parameter, as a probe compares it.
    pub(crate) operands: Vec<Operand>,
    pub(crate) result: Operand,
    pub(crate) defaults: Vec<DefaultValue>,
}

impl Instance {
    /// For the callee of a comparison, the comparison that it computes. That may not be the one
    /// that is written, as `!=` may run `eq`. `partial_cmp` gives `None`.
    pub fn comparison(&self) -> Option<Comparison> {
        Comparison::named(self.function.name)
    }
}

/// A call, an operator or a constant, resolved.
#[derive(Debug)]
pub enum Site {
    /// A value that is known now.
    Constant {
        /// Its type.
        ty: Type,
        /// The value, as [`DeviceType::encode`] writes it.
        words: Vec<u64>,
    },
    /// A call of a device function, which an operator may be too.
    Device(&'static Instance),
    /// A call of a function or a method of std.
    Std {
        /// Which it is.
        callee: StdCallee,
        /// The type of its result.
        output: Type,
    },
    /// An operator or an index whose impl is std's or a derive's.
    Builtin,
    /// A compound assignment on two primitives. Unlike a call of a trait's method, it evaluates its
    /// right side first.
    Primitive,
    /// A method call or an index that goes through a user's `Deref`.
    Dereferenced(Dereferenced),
    /// The source of a `for`, which has this type.
    Source(Type),
    /// A `print!` or a `println!`.
    Print(crate::print::Print),
}

impl Site {
    /// A call of a function that is in the table.
    pub(crate) fn listed(function: StdFn, output: Type) -> Self {
        let callee = StdCallee::Listed(function);
        Self::Std { callee, output }
    }
}

/// Every instance that has been traced, by the type of its closure of probes.
static INSTANCES: LazyLock<Mutex<FxHashMap<TypeId, &'static Instance>>> =
    LazyLock::new(Mutex::default);

/// A device function's whole behaviour while tracing: it finds its instance, hands that to the
/// probe that called it, and returns a placeholder.
///
/// The type of `probes` differs for each generic instance, and so identifies it.
#[track_caller]
#[inline(never)]
pub fn answer<R: DeviceType, F: Fn(&mut Tracer)>(
    tree: &'static Encoded,
    identity: Identity,
    probes: F,
) -> R {
    let callee = Callee {
        id: typeid::of::<F>(),
        tree,
        identity,
        result: Operand::of::<R>,
    };
    reply(&callee, &probes, Caller::caller());
    let result = placeholder();
    Seen::<R>(End::Callee, &result).result();
    result
}

/// A device function that has been called while tracing.
struct Callee {
    id: TypeId,
    tree: &'static Encoded,
    identity: Identity,
    result: fn() -> Operand,
}

impl Callee {
    /// Its instance, before any probe has run.
    fn blank(&self) -> Instance {
        let function = self.tree.function();
        let result = (self.result)();
        Instance {
            function,
            types: Vec::new(),
            sites: Vec::new(),
            uses: function.uses.to_vec(),
            params: Vec::new(),
            output: result.ty.clone(),
            identity: self.identity,
            operands: Vec::new(),
            result,
            leads: Vec::new(),
            bound: Vec::new(),
            defaults: Vec::new(),
        }
    }
}

/// The part of [`answer`] that is not generic, and so is compiled once.
#[inline(never)]
fn reply(callee: &Callee, probes: &dyn Fn(&mut Tracer), caller: &'static Caller<'static>) {
    /// This frame stands where `Tracer::method`'s stood, and beyond it are those of `answer` and of
    /// the callee.
    const FRAMES_OF_A_DIRECT_CALL: usize = 2;

    if session::is_peeking() {
        return session::show(callee.blank());
    }

    // `frames::count` must be called from this frame itself, and not from a closure.
    let stack = session::innermost(|frame| frame.probe.as_ref()?.stack_to_check());
    let is_wrapped = match stack.flatten() {
        Some(stack) => frames::count(stack.floor) > stack.depth + FRAMES_OF_A_DIRECT_CALL,
        None => false,
    };

    let instances = || INSTANCES.lock().unwrap_or_else(PoisonError::into_inner);
    let id = callee.id;
    let known = instances().get(&id).copied();
    let instance = known.or_else(|| trials::apart(|| instantiate(id, callee.blank(), probes)));
    if let Some(instance) = instance {
        // Another thread may have traced it meanwhile. All must use one copy, whose address is
        // compared.
        let instance = *instances().entry(id).or_insert(instance);
        session::deliver(Answer {
            instance,
            caller,
            is_wrapped,
        });
    }
}

/// Runs a function's probes. It gives `None` once anything has been refused.
fn instantiate(
    id: TypeId,
    instance: Instance,
    probes: &dyn Fn(&mut Tracer),
) -> Option<&'static Instance> {
    let function = instance.function;
    let mut tracer = Tracer {
        instance,
        slots: Vec::new(),
        foreign: foreign::State::default(),
    };
    session::activate(id, function, || {
        probes(&mut tracer);
        tracer.settle();
        if !session::has_failed() {
            tracer.fill_settled(function.sites.len());
            tracer.check_assumptions();
            tracer.record_params();
        }
    });
    if session::has_failed() {
        return None;
    }
    Some(Box::leak(Box::new(tracer.instance)))
}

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

/// Whether a method of std, called on a user's iterator, only wraps or measures it. No answer could
/// show that it is std's, but no impl would have its own.
fn calls_no_next(method: StdFn, receiver: &Operand, result: &Operand) -> bool {
    match method {
        StdFn::IntoIterator(_) => result.is(receiver),
        StdFn::Iterator(IteratorFn::ByRef | IteratorFn::Len) => true,
        StdFn::Iterator(_) => matches!(result.ty, Type::Iterator),
        _ => false,
    }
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
        if let Some(function) = provided.filter(|&it| calls_no_next(it, &receiver, &result)) {
            self.record(site, Site::listed(function, result.ty));
            return;
        }
        let provided = provided.filter(|it| !matches!(it, StdFn::IntoIterator(_)));
        let is_iterators = matches!(provided, Some(StdFn::Iterator(_)));
        let next = self.lead(&receiver.ty, Implicit::Next);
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
            lines: self.lines(Caller::caller()),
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

    fn refuse_through_deref(&self, name: &str, receiver: tree::Slot) {
        if self.lead(self.ty(receiver), Implicit::Deref).is_some() {
            session::refuse(format!(
                "device code cannot call `{name}` through a `Deref`: write `(*x).{name}(..)`"
            ));
        }
    }

    /// The lines of the function up to a probe that is announced from `caller`.
    fn lines(&self, caller: &'static Caller<'static>) -> Lines {
        // In a function that a `macro_rules!` wrote, every call is at the macro's invocation. The
        // lines between its definition and that are other code.
        let body = &self.instance.function.sources[0];
        let offset = caller.line().checked_sub(body.first_line);
        let is_in_body = caller.file() == body.file
            && offset.is_some_and(|offset| (offset as usize) < body.text.lines().count());
        let first = if is_in_body {
            body.first_line
        } else {
            caller.line()
        };
        Lines {
            first,
            last: caller,
        }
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

    /// Says whether to make the method call that was last announced.
    pub fn next_run(&mut self) -> bool {
        if let Some(runs) = self.next_doubted_run() {
            return runs;
        }
        let runs = session::innermost(|frame| frame.probe.as_mut().is_some_and(Probe::next_run));
        runs == Some(true) && !session::has_failed()
    }

    /// Announces `base[index]`, which goes through `depth` references of its base.
    #[track_caller]
    pub(crate) fn index(&mut self, site: tree::Site, depth: usize) -> bool {
        let SiteSyntax::Index {
            is_written,
            base,
            index,
        } = self.syntax(site)
        else {
            misfiled(site)
        };
        if !self.has_users_type(&[base, index]) {
            return self.record(site, Site::Builtin);
        }
        let name = if is_written { "index_mut" } else { "index" };
        let base = self.operand(base);
        let index = self.operand(index);
        if let Some(binding) = self.foreign.index(name, &base, &index, depth) {
            return self.stand_in(site, binding);
        }
        let form = Form::Index {
            base,
            index,
            depth,
            lines: self.lines(Caller::caller()),
        };
        self.expect_answer(site, Probe::new(name, form, None))
    }

    /// Announces an operator or a comparison.
    pub fn operator(&mut self, site: tree::Site) -> bool {
        let SiteSyntax::Operator { operator, operands } = self.syntax(site) else {
            misfiled(site)
        };
        if !self.has_users_type(operands) {
            return self.record(site, Site::Builtin);
        }
        let operands = self.operands(operands);
        if let Some(binding) = self.foreign.operator(operator, &operands) {
            return self.stand_in(site, binding);
        }
        let derive = match (operator, operands.as_slice()) {
            // A derive compares a type only with itself.
            (Operator::Compare(comparison), [left, right])
                if left.ty.depth() == right.ty.depth() && left.referent() == right.referent() =>
            {
                Some(comparison.derive())
            }
            _ => None,
        };
        let form = Form::Operator { operator, operands };
        self.expect_answer(site, Probe::new(operator.name(), form, derive))
    }

    /// Announces an operator with two operands. If its probe is to go on, this gives a placeholder
    /// for each.
    pub fn binary<A, B>(
        &mut self,
        site: tree::Site,
        left: Witness<A>,
        right: Witness<B>,
    ) -> Option<(A, B)> {
        if !self.operator(site) {
            return None;
        }
        Some((left.value(), right.value()))
    }

    /// Fills the site of a compound assignment if both its operands are primitives, and says
    /// whether they are.
    pub(crate) fn primitive(&mut self, site: tree::Site) -> bool {
        let SiteSyntax::Operator { operands, .. } = self.syntax(site) else {
            misfiled(site)
        };
        let is_primitive =
            |&slot| matches!(self.ty(slot), Type::Scalar(scalar) if !scalar.is_half());
        let are_primitives = operands.iter().all(is_primitive);
        if are_primitives {
            self.record(site, Site::Primitive);
        }
        are_primitives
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

    fn has_users_type(&self, slots: &[tree::Slot]) -> bool {
        slots.iter().any(|&slot| self.ty(slot).is_users())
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
    use crate::{TraceErrorKind, trace};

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
