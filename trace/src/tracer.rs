//! Turns a call of a device function into an [`Instance`].
//!
//! While a thread is tracing, a device function does not run its body. It calls [`answer`] with its
//! syntax tree and a closure of *probes*. They report the types in the body, and repeat each of its
//! calls on placeholders, so that rustc has chosen the callee and the callee answers in turn.

use std::{
    any::{TypeId, type_name},
    panic::Location as Caller,
    sync::{LazyLock, Mutex, PoisonError},
};

use rustc_hash::FxHashMap;

use crate::{
    DeviceType, Type,
    callee::{self, Answer, Form, Method, Operand, Probe},
    frames,
    identity::{self, Identity, Item},
    lookup::{Knowledge, Lookup},
    placeholder, session,
    tree::{At, Function},
    trials::{self, End, Seen},
    witness::{Callable, Local, Slot, Vetted, Witness, never},
};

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
    pub uses: Vec<u32>,
    /// The type of each parameter. A closure's is `()`.
    pub params: Vec<Type>,
    /// The return type.
    pub output: Type,
    pub(crate) identity: Identity,
    /// The type of each parameter, as a probe compares it.
    pub(crate) operands: Vec<Operand>,
    pub(crate) output_id: TypeId,
}

/// A call, an operator or a constant, resolved.
#[derive(Debug)]
pub enum Site {
    /// A value known now, as [`DeviceType::encode`] writes it.
    Constant(Type, Vec<u64>),
    /// A call of a device function.
    Device(&'static Instance),
    /// A function of std, which the compiler implements or refuses.
    Std {
        /// Its name alone.
        name: &'static str,
        /// The type of its result, unless it is an operator or a method.
        output: Option<Type>,
    },
    /// A compound assignment on two primitives. Unlike a call of a trait's method, it evaluates its
    /// right side first.
    Primitive,
    /// A `print!` or a `println!`.
    Print(crate::print::Print),
}

static INSTANCES: LazyLock<Mutex<FxHashMap<TypeId, &'static Instance>>> =
    LazyLock::new(Mutex::default);

/// A device function's whole behaviour while tracing. The type of `probes` differs for each generic
/// instance.
#[track_caller]
#[inline(never)]
pub fn answer<R: DeviceType, F: Fn(&mut Tracer)>(
    function: &'static Function,
    identity: Identity,
    probes: F,
) -> R {
    let blank = || Instance {
        function,
        types: Vec::new(),
        sites: Vec::new(),
        uses: Vec::new(),
        params: Vec::new(),
        output: R::describe(),
        identity,
        operands: Vec::new(),
        output_id: typeid::of::<R>(),
    };
    reply(typeid::of::<F>(), &blank, &probes, Caller::caller());
    let result = placeholder();
    Seen::<R>(End::Callee, &result).result();
    result
}

#[inline(never)]
fn reply(
    id: TypeId,
    blank: &dyn Fn() -> Instance,
    probes: &dyn Fn(&mut Tracer),
    caller: &'static Caller<'static>,
) {
    let stack = session::innermost(|frame| match &frame.probe {
        Some(Probe {
            form: Form::Method(call),
            ..
        }) if call.runs == 1 => Some((call.floor, call.depth)),
        _ => None,
    });
    // This frame stands where `Tracer::method`'s stood, and beyond it are those of `answer` and of
    // the callee.
    let mut is_wrapped = false;
    if let Some((floor, depth)) = stack.flatten() {
        is_wrapped = frames::count(floor) > depth + 2;
    }
    let instances = || INSTANCES.lock().unwrap_or_else(PoisonError::into_inner);
    let known = instances().get(&id).copied();
    if let Some(instance) = known.or_else(|| trials::apart(|| instantiate(id, blank(), probes))) {
        let instance = *instances().entry(id).or_insert(instance);
        session::deliver(Answer {
            instance,
            caller,
            is_wrapped,
        });
    }
}

fn instantiate(
    id: TypeId,
    instance: Instance,
    probes: &dyn Fn(&mut Tracer),
) -> Option<&'static Instance> {
    let function = instance.function;
    let mut tracer = Tracer {
        instance,
        slots: Vec::new(),
    };
    session::activate(id, function, || {
        probes(&mut tracer);
        tracer.settle();
    });
    (!session::has_failed()).then(|| &*Box::leak(Box::new(tracer.instance)))
}

/// What makes an [`Operand`] of a slot.
struct SlotType {
    name: &'static str,
    steps: fn(&mut Vec<TypeId>),
}

/// Takes a function's probes, in the order of their sites. A method that returns `bool` says
/// whether to make the call that it announces.
pub struct Tracer {
    pub(crate) instance: Instance,
    slots: Vec<SlotType>,
}

impl Tracer {
    /// Records the type of the next slot.
    pub fn slot<T: ?Sized>(&mut self, vetted: Vetted<T>) -> Witness<T> {
        let index = self.push_slot(
            (vetted.describe)(),
            SlotType {
                name: type_name::<T>(),
                steps: vetted.steps,
            },
        );
        Witness {
            index,
            placeholder: vetted.placeholder,
            variant: vetted.variant,
        }
    }

    fn push_slot(&mut self, ty: Type, slot: SlotType) -> u32 {
        // The macros cannot see a coercion, and the compiler would take the one struct's fields for
        // the other's.
        if let Type::Adt(adt) = ty.peeled()
            && adt
                .deref
                .is_some_and(|target| matches!(target().peeled(), Type::Adt(_)))
        {
            self.refuse(format!(
                "`{}` implements `Deref`, which device code cannot follow: use a method",
                adt.name
            ));
        }
        self.instance.types.push(ty);
        self.slots.push(slot);
        self.slots.len() as u32 - 1
    }

    /// Passes over a slot that holds a function or a closure.
    pub fn skip<T>(&mut self, _: Slot<T>) -> Witness<T> {
        let index = self.slot(Slot::<()>::NEW.vetted()).index;
        Witness {
            index,
            placeholder: || never(),
            variant: |_| None,
        }
    }

    /// Records the slot of each parameter.
    pub fn params(&mut self, slots: &[u32]) {
        self.instance.params = slots.iter().map(|&slot| self.ty(slot).clone()).collect();
        self.instance.operands = self.operands(slots);
    }

    /// Records the binding of the next use.
    pub fn local<W>(&mut self, local: &Local<W>) {
        self.instance.uses.push(local.0);
    }

    /// Announces a site that [`Tracer::constant`] will fill.
    pub fn evaluate(&mut self, at: At) -> bool {
        self.settle();
        session::innermost(|frame| frame.at = at);
        !session::has_failed()
    }

    /// Records a constant.
    pub fn constant<T: DeviceType>(&mut self, value: &T) {
        let mut words = Vec::new();
        value.encode(&mut words);
        self.instance
            .sites
            .push(Site::Constant(T::describe(), words));
    }

    /// Announces a call by path. `operands` are the slots of its arguments, closures aside.
    pub fn call(
        &mut self,
        at: At,
        name: &'static str,
        item: Item,
        operands: &[u32],
        result: u32,
    ) -> bool {
        self.function(
            at,
            name,
            item,
            self.operands(operands),
            self.operand(result),
        )
    }

    /// Probes a function that is passed as a value.
    pub fn function_value<A, F: Callable<A>>(&mut self, at: At, name: &'static str, function: &F) {
        if self.function(
            at,
            name,
            identity::item(function),
            F::operands(),
            Operand::of::<F::Output>(),
        ) {
            function.probe();
        }
    }

    fn function(
        &mut self,
        at: At,
        name: &'static str,
        item: Item,
        operands: Vec<Operand>,
        result: Operand,
    ) -> bool {
        let is_std_item = callee::is_std_item(item.path);
        // The name may be an alias, and only the real one says what a function of std does.
        let name = if is_std_item {
            callee::std_name(item.path)
        } else {
            name
        };
        let has_users_type = operands
            .iter()
            .chain([&result])
            .any(|operand| operand.ty.is_users());
        let is_overridable = callee::trait_of(item.path).is_some() && has_users_type;
        let defaults_to_std = is_std_item && name == "clone";
        self.begin(
            at,
            name,
            Form::Path {
                item,
                operands,
                result,
            },
            defaults_to_std,
            is_std_item && !is_overridable,
        )
    }

    /// Announces a method call, which is then made for as long as [`Tracer::next_run`] says so.
    #[track_caller]
    #[inline(never)]
    pub fn method(
        &mut self,
        at: At,
        name: &'static str,
        [receiver, result]: [u32; 2],
        arguments: usize,
        lookup: Lookup,
    ) {
        let receiver = self.operand(receiver);
        let result = self.operand(result);
        // These two are std's for every type, but may run a user's impl.
        let reaches_trait =
            matches!(name, "clone" | "into") && lookup.reaches_trait(&receiver.ty, name);
        let has_users_type = receiver.ty.is_users() || result.ty.is_users();
        let is_std = lookup.reaches_std(&receiver.ty, name) || reaches_trait && !has_users_type;
        let floor = std::ptr::from_ref(self).addr();
        let call = Method {
            receiver,
            arguments,
            result,
            lookup,
            module: self.instance.function.module,
            caller: Caller::caller(),
            floor,
            depth: if is_std { 0 } else { frames::count(floor) },
            runs: 0,
            passes_trials: true,
        };
        self.begin(
            at,
            name,
            Form::Method(call),
            reaches_trait && name == "clone",
            is_std,
        );
    }

    /// Says whether to make the method call that was last announced.
    pub fn next_run(&mut self) -> bool {
        let probe = session::innermost(|frame| frame.probe.as_mut().is_some_and(Probe::next_run));
        probe == Some(true)
    }

    /// Announces an index, named as its trait's method, that goes through `depth` references of its
    /// base.
    pub fn index(
        &mut self,
        at: At,
        name: &'static str,
        [base, index]: [u32; 2],
        depth: usize,
    ) -> bool {
        let base = self.operand(base);
        let index = self.operand(index);
        let is_std = !base.ty.is_users() && !index.ty.is_users();
        self.begin(at, name, Form::Index { base, index, depth }, false, is_std)
    }

    /// Announces an operator or a comparison, named as its trait's method.
    pub fn operator(&mut self, at: At, name: &'static str, operands: &[u32]) -> bool {
        let is_std = !operands.iter().any(|&slot| self.ty(slot).is_users());
        let operands = if is_std {
            Vec::new()
        } else {
            self.operands(operands)
        };
        // A derive compares a type only with itself.
        let defaults_to_std = matches!(&operands[..], [left, right] if callee::is_comparison(name)
            && left.ty.depth() == right.ty.depth()
            && left.referent() == right.referent());
        self.begin(at, name, Form::Operator(operands), defaults_to_std, is_std)
    }

    /// Announces a compound assignment.
    pub fn compound(
        &mut self,
        at: At,
        name: &'static str,
        operands: [u32; 2],
        knowledge: [Knowledge; 2],
    ) -> bool {
        let primitive = |slot| matches!(self.ty(slot), Type::Scalar(scalar) if !scalar.is_half());
        if knowledge != [Knowledge::Builtin; 2] || !operands.into_iter().all(primitive) {
            return self.operator(at, name, &operands);
        }
        self.settle();
        self.instance.sites.push(Site::Primitive);
        false
    }

    /// Refuses the site that was last announced.
    pub(crate) fn refuse(&mut self, message: String) {
        session::refuse(message);
    }

    pub(crate) fn ty(&self, slot: u32) -> &Type {
        &self.instance.types[slot as usize]
    }

    fn operand(&self, slot: u32) -> Operand {
        let SlotType { name, steps } = self.slots[slot as usize];
        Operand::new(name, steps, self.ty(slot).clone())
    }

    fn operands(&self, slots: &[u32]) -> Vec<Operand> {
        slots.iter().map(|&slot| self.operand(slot)).collect()
    }

    fn begin(
        &mut self,
        at: At,
        name: &'static str,
        form: Form,
        defaults_to_std: bool,
        is_std: bool,
    ) -> bool {
        if !self.evaluate(at) {
            return false;
        }
        let probe = Probe {
            name,
            form,
            defaults_to_std,
            answers: Vec::new(),
        };
        if is_std {
            self.instance.sites.push(probe.into_std());
        } else {
            session::innermost(|frame| frame.probe = Some(probe));
        }
        !is_std
    }

    fn settle(&mut self) {
        let Some(probe) = session::innermost(|frame| frame.probe.take()).flatten() else {
            return;
        };
        match probe.settle() {
            Ok(site) => self.instance.sites.push(site),
            Err(message) => self.refuse(message),
        }
    }
}
