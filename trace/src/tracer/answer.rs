//! What a device function does when it is called while its thread is tracing.

use std::{
    any::TypeId,
    panic::Location as Caller,
    sync::{LazyLock, Mutex, PoisonError},
};

use rustc_hash::FxHashMap;

use super::{Instance, Tracer, foreign};
use crate::{
    DeviceType, Encoded,
    callee::{Answer, Operand},
    frames,
    identity::Identity,
    placeholder, session,
    trials::{self, End, Seen},
};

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
pub(super) struct Callee {
    pub id: TypeId,
    pub tree: &'static Encoded,
    pub identity: Identity,
    pub result: fn() -> Operand,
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
            gatherers: Vec::new(),
        }
    }
}

/// The part of [`answer`] that is not generic, and so is compiled once.
#[inline(never)]
pub(super) fn reply(
    callee: &Callee,
    probes: &dyn Fn(&mut Tracer),
    caller: &'static Caller<'static>,
) {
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
