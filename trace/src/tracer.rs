//! Turns a call of a device function into an [`Instance`].
//!
//! While a thread is tracing, a device function does not run its body. It calls [`answer`] with its syntax tree and
//! a closure of *probes*. They report the types in the body, and repeat each of its calls on placeholders, so that
//! rustc has chosen the callee and the callee answers in turn.

use std::{
    any::{Any, TypeId, type_name},
    cell::{Cell, RefCell},
    panic::{self, AssertUnwindSafe, Location as Caller},
    sync::{LazyLock, Mutex, Once, PoisonError},
};

use rustc_hash::FxHashMap;

use crate::{
    DeviceType, Location, Type,
    callee::{self, Answer, Form, Probe},
    frames,
    methods::{self, Lookup},
    placeholder,
    tree::{At, Function},
    witness::{Callable, Iteration, Knowledge, Local, Slot, Vetted, Witness, never},
};

/// The deepest chain of device calls.
const MAX_DEPTH: usize = 256;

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
    /// The `type_name` of each parameter.
    pub(crate) param_names: Vec<&'static str>,
    /// The `type_name` of `Self`, or nothing for a free function.
    pub(crate) owner: &'static str,
    /// The `type_name` of a closure in its body.
    pub(crate) path: &'static str,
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
    /// A compound assignment on two primitives. Unlike a call of a trait's method, it evaluates its right side first.
    Primitive,
    /// A `print!` or a `println!`.
    Print(crate::print::Print),
}

/// Something that cannot be device code.
#[derive(Clone, Debug)]
pub struct TraceError {
    /// What it is, and what to do about it.
    pub message: String,
    /// Whether it is past a limit, as opposed to impossible.
    pub is_limit: bool,
    /// Each function's name and the position in it, from the innermost call outwards.
    pub frames: Vec<(&'static str, Location)>,
}

/// What has replied to the current probe.
#[derive(Default)]
struct Replies {
    answers: Vec<Answer>,
    reached_mirror: bool,
    /// While a method is probed: an address that is further out on the stack, and the frames from there to the probe.
    depth: Option<(usize, usize)>,
    error: Option<TraceError>,
}

thread_local! {
    static TRACING: Cell<bool> = const { Cell::new(false) };
    static REPLIES: RefCell<Replies> = RefCell::default();
    static STACK: RefCell<Vec<TypeId>> = const { RefCell::new(Vec::new()) };
}

static INSTANCES: LazyLock<Mutex<FxHashMap<TypeId, &'static Instance>>> = LazyLock::new(Mutex::default);

/// Whether device functions on this thread answer in place of running.
#[inline]
pub fn tracing() -> bool {
    TRACING.get()
}

fn with_tracing<R>(on: bool, run: impl FnOnce() -> R) -> Result<R, Box<dyn Any + Send>> {
    let before = TRACING.replace(on);
    let result = panic::catch_unwind(AssertUnwindSafe(run));
    TRACING.set(before);
    result
}

/// Runs host code for its value in the middle of tracing.
pub fn on_host<R>(run: impl FnOnce() -> R) -> R {
    with_tracing(false, run).unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// Abandons the current probe.
pub(crate) fn give_up(message: String) -> ! {
    panic::resume_unwind(Box::new(error(message)))
}

/// Abandons the current probe unless a value of this size can exist on some device.
pub(crate) fn limit_bytes(bytes: usize) {
    const MAX_BYTES: usize = 4 << 20;
    if bytes > MAX_BYTES {
        panic::resume_unwind(Box::new(limit(format!("a value of {bytes} bytes fits no device; use a buffer"))))
    }
}

/// A probe of a method that is not device code runs it on placeholders. If that panics, the refusal says enough.
fn hush_probes() {
    static HOOK: Once = Once::new();
    if cfg!(panic = "unwind") && !std::thread::panicking() {
        HOOK.call_once(|| {
            let earlier = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                if !tracing() {
                    earlier(info);
                }
            }));
        });
    }
}

pub(crate) fn reached_mirror() {
    REPLIES.with_borrow_mut(|replies| replies.reached_mirror = true);
}

fn error(message: impl Into<String>) -> TraceError {
    TraceError { message: message.into(), is_limit: false, frames: Vec::new() }
}

fn limit(message: String) -> TraceError {
    TraceError { is_limit: true, ..error(message) }
}

/// Traces the one device function that `call` calls.
pub fn trace(call: fn()) -> Result<&'static Instance, TraceError> {
    hush_probes();
    let outcome = with_tracing(true, call);
    let Replies { mut answers, error: failure, .. } = REPLIES.take();
    match (failure, outcome) {
        (Some(failure), _) => Err(failure),
        (None, Err(payload)) => Err(payload.downcast().map_or_else(|_| error("tracing panicked"), |failure| *failure)),
        (None, Ok(())) => answers.pop().map(|answer| answer.instance).ok_or_else(|| error("not a device function")),
    }
}

/// A device function's whole behaviour while tracing. The type of `probes` differs for each generic instance.
#[track_caller]
#[inline(never)]
pub fn answer<R: DeviceType, F: Fn(&mut Tracer)>(function: &'static Function, owner: &'static str, probes: F) -> R {
    let blank = || Instance {
        function,
        types: Vec::new(),
        sites: Vec::new(),
        uses: Vec::new(),
        params: Vec::new(),
        param_names: Vec::new(),
        output: R::describe(),
        owner,
        path: type_name::<F>(),
    };
    reply(typeid::of::<F>(), &blank, &probes, Caller::caller());
    placeholder()
}

#[inline(never)]
fn reply(id: TypeId, blank: &dyn Fn() -> Instance, probes: &dyn Fn(&mut Tracer), caller: &'static Caller<'static>) {
    let instances = || INSTANCES.lock().unwrap_or_else(PoisonError::into_inner);
    let known = instances().get(&id).copied();
    let mut replies = REPLIES.take();
    // This frame stands where `Tracer::method`'s stood, and beyond it are those of `answer` and of the callee.
    let mut is_wrapped = false;
    if let Some((floor, depth)) = replies.depth {
        is_wrapped = frames::count(floor) > depth + 2;
    }
    match known.map_or_else(|| instantiate(id, blank(), probes), Ok) {
        Ok(instance) => {
            instances().entry(id).or_insert(instance);
            replies.answers.push(Answer { instance, caller, is_wrapped });
        }
        Err(failure) => replies.error = Some(failure),
    }
    REPLIES.set(replies);
}

fn instantiate(id: TypeId, instance: Instance, probes: &dyn Fn(&mut Tracer)) -> Result<&'static Instance, TraceError> {
    let name = instance.function.name;
    if STACK.with_borrow(|stack| stack.contains(&id)) {
        return Err(error(format!("`{name}` calls itself, and a device has no stack: write the recursion as a loop")));
    }
    if STACK.with_borrow(Vec::len) >= MAX_DEPTH {
        return Err(limit(format!("device calls nest more than {MAX_DEPTH} deep")));
    }
    STACK.with_borrow_mut(|stack| stack.push(id));
    let at = instance.function.body.0;
    let mut tracer = Tracer { instance, names: Vec::new(), at, probe: None, failure: None };
    if let Err(payload) = with_tracing(true, || probes(&mut tracer)) {
        let failure = match (payload.downcast::<TraceError>(), tracer.probe.take()) {
            (Ok(failure), _) => *failure,
            (_, Some(probe)) => error(probe.refusal()),
            (_, None) => error("this value is computed on the host when the kernel is compiled, and that panicked"),
        };
        tracer.fail(REPLIES.take().error.unwrap_or(failure));
    }
    tracer.settle();
    STACK.with_borrow_mut(Vec::pop);
    tracer.failure.map_or_else(|| Ok(&*Box::leak(Box::new(tracer.instance))), Err)
}

/// Takes a function's probes, in the order of their sites. A method that returns `bool` says whether to make the
/// call that it announces.
pub struct Tracer {
    pub(crate) instance: Instance,
    /// The `type_name` of each slot.
    names: Vec<&'static str>,
    at: At,
    probe: Option<Probe>,
    failure: Option<TraceError>,
}

impl Tracer {
    /// Records the type of the next slot.
    pub fn slot<T: ?Sized>(&mut self, vetted: Vetted<T>) -> Witness<T> {
        let ty = (vetted.describe)();
        // The macros cannot see a coercion, and the compiler would take the one struct's fields for the other's.
        if let Type::Adt(adt) = ty.peeled()
            && adt.deref.is_some_and(|target| matches!(target().peeled(), Type::Adt(_)))
        {
            let name = adt.name;
            self.fail(error(format!("`{name}` implements `Deref`, which device code cannot follow: use a method")));
        }
        self.instance.types.push(ty);
        self.names.push(type_name::<T>());
        Witness { index: self.names.len() as u32 - 1, placeholder: vetted.placeholder, variant: vetted.variant }
    }

    /// Passes over a slot that holds a function or a closure.
    pub fn skip<T>(&mut self, _: Slot<T>) -> Witness<T> {
        Witness { index: self.slot(Slot::<()>::NEW.vetted()).index, placeholder: || never(), variant: |_| None }
    }

    /// Records the slot of each parameter.
    pub fn params(&mut self, slots: &[u32]) {
        self.instance.params = slots.iter().map(|&slot| self.ty(slot).clone()).collect();
        self.instance.param_names = slots.iter().map(|&slot| self.names[slot as usize]).collect();
    }

    /// Records the binding of the next use.
    pub fn local<W>(&mut self, local: &Local<W>) {
        self.instance.uses.push(local.0);
    }

    /// Announces a site that [`Tracer::constant`] will fill.
    pub fn evaluate(&mut self, at: At) -> bool {
        self.settle();
        self.at = at;
        self.failure.is_none()
    }

    /// Records a constant.
    pub fn constant<T: DeviceType>(&mut self, value: &T) {
        let mut words = Vec::new();
        value.encode(&mut words);
        self.instance.sites.push(Site::Constant(T::describe(), words));
    }

    /// Announces a call of the function with the `type_name` `item`.
    /// `operands` are the slots of its arguments, closures aside, and last of its result.
    #[track_caller]
    pub fn call(&mut self, at: At, name: &'static str, item: &'static str, operands: &[u32]) -> bool {
        let types: Vec<Type> = operands.iter().map(|&slot| self.ty(slot).clone()).collect();
        self.function(at, name, Form::Path(item), &types, Caller::caller())
    }

    /// Probes a function that is passed as a value.
    pub fn function_value<A: DeviceType, F: Callable<A>>(&mut self, at: At, name: &'static str, function: &F) {
        let Type::Adt(arguments) = A::describe() else { unreachable!("the arguments are a tuple") };
        let arguments = arguments.variants[0].fields.iter().map(|field| field.ty.clone());
        let types: Vec<Type> = arguments.chain([F::Output::describe()]).collect();
        if self.function(at, name, Form::Value(type_name::<F>()), &types, Caller::caller()) {
            function.probe();
        }
    }

    fn function(&mut self, at: At, name: &'static str, form: Form, types: &[Type], caller: &'static Caller) -> bool {
        let (Form::Path(item) | Form::Value(item) | Form::Method(item, _) | Form::Operator(item, _)) = form;
        // The name may be an alias, and only the real one says what a function of std does.
        let name = if callee::is_std_item(item) { callee::std_name(item) } else { name };
        let overridable = callee::trait_of(item).is_some() && types.iter().any(Type::is_users);
        let is_std = callee::is_std_item(item) && !overridable;
        let defaults_to_std = callee::is_std_item(item) && name == "clone";
        self.begin(Probe { at, name, form, caller, defaults_to_std, output: types.last().cloned() }, is_std)
    }

    /// Announces a method call.
    #[track_caller]
    #[inline(never)]
    pub fn method(
        &mut self,
        at: At,
        name: &'static str,
        receiver: u32,
        knowledge: Knowledge,
        iteration: Iteration,
        result: u32,
    ) -> bool {
        let ty = self.ty(receiver);
        let only_std = !ty.is_users() && !self.ty(result).is_users();
        let is_std = match (methods::lookup(ty, name), knowledge) {
            (Some(_), _) if name == "into_iter" => iteration >= Iteration::IntoIterator,
            (Some(Lookup::Iterator), _) if name == "len" => iteration == Iteration::ExactSize,
            (Some(Lookup::Iterator), _) => iteration >= Iteration::Iterator,
            (Some(Lookup::Inherent), Knowledge::Builtin) => true,
            (Some(_), Knowledge::Ordered) => matches!(name, "min" | "max" | "clamp" | "cmp"),
            _ => matches!(name, "into" | "clone") && only_std,
        };
        let (form, caller) =
            (Form::Method(self.names[receiver as usize], self.names[result as usize]), Caller::caller());
        let probe = Probe { at, name, form, caller, defaults_to_std: name == "clone", output: None };
        let is_probed = self.begin(probe, is_std);
        if is_probed {
            let floor = std::ptr::from_ref(self).addr();
            let depth = frames::count(floor);
            REPLIES.with_borrow_mut(|replies| replies.depth = Some((floor, depth)));
        }
        is_probed
    }

    /// Announces an operator, a comparison or an index, named as its trait's method.
    #[track_caller]
    pub fn operator(&mut self, at: At, name: &'static str, operands: &[u32]) -> bool {
        let is_std = !operands.iter().any(|&slot| self.ty(slot).is_users());
        let [left, right] = [operands.first(), operands.get(1)].map(|slot| slot.map(|&slot| self.names[slot as usize]));
        // A derive compares a type only with itself.
        let defaults_to_std = callee::is_comparison(name)
            && self.ty(operands[0]).depth() == self.ty(operands[1]).depth()
            && left.map(callee::without_references) == right.map(callee::without_references);
        let (form, caller) = (Form::Operator(left.unwrap_or_default(), right), Caller::caller());
        self.begin(Probe { at, name, form, caller, defaults_to_std, output: None }, is_std)
    }

    /// Announces a compound assignment.
    #[track_caller]
    pub fn compound(&mut self, at: At, name: &'static str, operands: [u32; 2], knowledge: [Knowledge; 2]) -> bool {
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
        self.fail(error(message));
    }

    pub(crate) fn ty(&self, slot: u32) -> &Type {
        &self.instance.types[slot as usize]
    }

    fn begin(&mut self, probe: Probe, is_std: bool) -> bool {
        if !self.evaluate(probe.at) {
            return false;
        }
        if is_std {
            self.instance.sites.push(probe.into_std());
        } else {
            self.probe = Some(probe);
        }
        !is_std
    }

    fn settle(&mut self) {
        let Some(probe) = self.probe.take() else { return };
        let replies = REPLIES.take();
        let site =
            replies.error.map_or_else(|| probe.settle(replies.answers, replies.reached_mirror).map_err(error), Err);
        match site {
            Ok(site) => self.instance.sites.push(site),
            Err(failure) => self.fail(failure),
        }
    }

    fn fail(&mut self, mut failure: TraceError) {
        let function = self.instance.function;
        failure.frames.push((function.name, function.locate(self.at)));
        self.failure.get_or_insert(failure);
    }
}
