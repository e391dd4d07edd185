//! The state of a thread that is tracing, and the ways in which tracing stops early.
//!
//! A probe cannot always run to its end: a placeholder may be impossible to make, or a host method
//! may panic on one. Where panics unwind, that ends in [`trace`]. Under `panic = "abort"` nothing
//! can leave those frames, so tracing has a thread of its own, which sends the refusal and then
//! sleeps for good.

use std::{
    any::TypeId,
    cell::{Cell, RefCell},
    panic,
    sync::{
        Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak,
        mpsc::{self, Sender},
    },
    thread,
};

use rustc_hash::FxHashMap;

use crate::{
    Instance, Location,
    callee::{Answer, Dereferenced, Probe},
    tree::{self, At, Function},
    trials,
};

/// The deepest chain of device calls.
const MAX_DEPTH: usize = 256;

/// Why tracing failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TraceErrorKind {
    /// The code cannot be device code.
    Unsupported,
    /// It is past a limit.
    Limit,
    /// The macros and the tracer disagree, which is a bug in spirl.
    Internal,
}

/// Something that cannot be device code.
#[derive(Clone, Debug)]
pub struct TraceError {
    /// What it is, and what to do about it.
    pub message: String,
    /// Who is at fault.
    pub kind: TraceErrorKind,
    /// Each function's name and the position in it, from the innermost call outwards.
    pub frames: Vec<(&'static str, Location)>,
}

type Traced = Result<&'static Instance, TraceError>;

/// A device function whose probes are running.
pub(crate) struct Activation {
    id: TypeId,
    function: &'static Function,
    /// The site that it has reached.
    pub at: At,
    /// The number of the last site that it has made a call for.
    pub site: tree::Site,
    /// The call that it is repeating.
    pub probe: Option<Probe>,
}

/// One call of [`trace`].
#[derive(Default)]
struct Session {
    stack: Vec<Activation>,
    /// The answer to the outermost call.
    root: Option<&'static Instance>,
    /// The first refusal. No probe runs after it.
    failure: Option<TraceError>,
    /// Whether device functions only [`show`] themselves.
    is_peeking: bool,
    /// The last one that has.
    shown: Option<Instance>,
}

/// Sites, each with its instance, whose probes found the callee and then could not go on. They are
/// not probed again.
static REMEMBERED: LazyLock<Mutex<FxHashMap<(TypeId, tree::Site), Dereferenced>>> =
    LazyLock::new(Mutex::default);

fn memory() -> MutexGuard<'static, FxHashMap<(TypeId, tree::Site), Dereferenced>> {
    REMEMBERED.lock().unwrap_or_else(PoisonError::into_inner)
}

thread_local! {
    static TRACING: Cell<bool> = const { Cell::new(false) };
    static SESSION: RefCell<Session> = RefCell::default();
    /// On a thread that was started for tracing, where its result goes.
    static RESULT: RefCell<Option<Sender<Traced>>> = const { RefCell::new(None) };
}

impl Session {
    /// Records a failure at the innermost function's position, unless there has been one.
    fn fail(&mut self, kind: TraceErrorKind, message: String) {
        if self.failure.is_none() {
            self.failure = Some(self.error(kind, message));
        }
    }

    fn error(&self, kind: TraceErrorKind, message: String) -> TraceError {
        let locate = |frame: &Activation| (frame.function.name, frame.function.locate(frame.at));
        // What goes wrong inside one of spirl's own functions is reported where the user calls it.
        let is_users = |frame: &&Activation| !frame.function.is_built_in();
        let has_user = self.stack.iter().any(|frame| is_users(&frame));
        let frames = self.stack.iter().rev();
        let frames = frames.filter(|frame| is_users(frame) || !has_user);
        TraceError {
            message,
            kind,
            frames: frames.map(locate).collect(),
        }
    }

    /// Keeps what a probe that cannot go on has found already, for the next attempt.
    fn remember(&self, found: fn(&Probe) -> Option<Dereferenced>) {
        if let (None, Some(frame)) = (&self.failure, self.stack.last())
            && let Some(site) = frame.probe.as_ref().and_then(found)
        {
            memory().insert((frame.id, frame.site), site);
        }
    }

    /// Blames whatever was running when tracing stopped.
    fn blame(&mut self) {
        self.remember(Probe::std_site);
        let message = match self.stack.last().map(|frame| &frame.probe) {
            Some(Some(probe)) => crate::foreign::with_advice(probe.refusal()),
            Some(None) => "this value is computed on the host when the kernel is compiled, and \
                           that panicked"
                .into(),
            // A lead's call goes on in std, which may reject the placeholder that it has got.
            None if self.root.is_some() => return,
            None => "tracing panicked".into(),
        };
        self.fail(TraceErrorKind::Unsupported, message);
    }

    fn finish(self) -> Traced {
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        let message = "not a device function";
        self.root
            .ok_or_else(|| self.error(TraceErrorKind::Unsupported, message.into()))
    }
}

/// Whether device functions on this thread answer in place of running.
#[inline]
pub fn tracing() -> bool {
    TRACING.get()
}

/// Runs host code for its value in the middle of tracing.
pub fn on_host<R>(run: impl FnOnce() -> R) -> R {
    TRACING.set(false);
    let value = run();
    TRACING.set(true);
    value
}

/// Traces the one device function that `call` calls.
pub fn trace(call: fn()) -> Traced {
    watch_panics();
    loop {
        let known = memory().len();
        let traced = if cfg!(panic = "unwind") {
            trace_here(call)
        } else {
            trace_apart(call)
        };
        if traced.is_ok() || memory().len() == known {
            return traced;
        }
    }
}

/// The meaning of a site of the innermost function, if an earlier attempt has found it.
pub(crate) fn remembered(site: tree::Site) -> Option<Dereferenced> {
    let id = innermost(|frame| frame.id)?;
    memory().get(&(id, site)).cloned()
}

/// The last device function that `call` calls, with none of its probes run.
pub(crate) fn peek(call: fn()) -> Option<Instance> {
    SESSION.with_borrow_mut(|session| session.is_peeking = true);
    call();
    SESSION.with_borrow_mut(|session| {
        session.is_peeking = false;
        session.shown.take()
    })
}

pub(crate) fn is_peeking() -> bool {
    SESSION.with_borrow(|session| session.is_peeking)
}

/// Hands a function to [`peek`].
pub(crate) fn show(instance: Instance) {
    SESSION.with_borrow_mut(|session| session.shown = Some(instance));
}

/// Traces on this thread.
fn trace_here(call: fn()) -> Traced {
    // Host code that runs for a constant may compile a kernel of its own.
    let outer = SESSION.take();
    let was_tracing = TRACING.replace(true);
    let has_stopped = trials::apart(|| panic::catch_unwind(call)).is_err();
    TRACING.set(was_tracing);
    let mut session = SESSION.replace(outer);
    if has_stopped {
        session.blame();
    }
    session.finish()
}

/// Traces on a new thread, which is left asleep if tracing stops early.
fn trace_apart(call: fn()) -> Traced {
    /// Room for [`MAX_DEPTH`] unoptimised frames, and for the largest array that a device function
    /// may hold.
    const STACK_BYTES: usize = 64 << 20;
    /// The lowering asks for a portable body at each of its uses, which is too often to start a
    /// thread.
    static KNOWN: LazyLock<Mutex<FxHashMap<usize, &'static Instance>>> =
        LazyLock::new(Mutex::default);

    let known = || KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(instance) = known().get(&(call as usize)) {
        return Ok(instance);
    }
    let (sender, receiver) = mpsc::channel();
    let started = thread::Builder::new()
        .name("spirl-trace".into())
        .stack_size(STACK_BYTES)
        .spawn(move || {
            RESULT.set(Some(sender.clone()));
            sender.send(trace_here(call))
        });
    let sent = started.ok().and_then(|_| receiver.recv().ok());
    let instance = sent.unwrap_or_else(|| trace_here(call))?;
    known().insert(call as usize, instance);
    Ok(instance)
}

/// Stops tracing, with the refusal that there is, or else with that of the current probe.
pub(crate) fn abandon() -> ! {
    if cfg!(panic = "unwind") {
        panic::resume_unwind(Box::new(()));
    }
    let mut session = SESSION.take();
    session.blame();
    let traced = session.finish();
    if let Some(sender) = RESULT.take() {
        let _ = sender.send(traced);
        loop {
            thread::park();
        }
    }
    // No thread could be started.
    if let Err(error) = traced {
        eprintln!("error: {}", error.message);
        for (name, location) in &error.frames {
            eprintln!("  in `{name}` at {location}");
        }
    }
    std::process::abort()
}

/// Installs a panic hook that is silent on a tracing thread. A probe of a method that is not device
/// code runs it on placeholders, and if that panics, the refusal says enough.
fn watch_panics() {
    /// Alive as long as the hook, which the program may replace.
    static HOOK: Mutex<Weak<()>> = Mutex::new(Weak::new());

    let mut hook = HOOK.lock().unwrap_or_else(PoisonError::into_inner);
    if hook.strong_count() > 0 || thread::panicking() {
        return;
    }
    let alive = Arc::new(());
    *hook = Arc::downgrade(&alive);
    let earlier = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        let _alive = &alive;
        if !tracing() {
            earlier(info);
        }
        if !cfg!(panic = "unwind") && (tracing() || is_in_session()) {
            abandon();
        }
    }));
}

/// Whether some function's probes are running on this thread, though they may have turned tracing
/// off to evaluate a constant. A panic hook calls this, so it must not panic.
fn is_in_session() -> bool {
    let is_active =
        |session: &RefCell<Session>| session.try_borrow().is_ok_and(|it| !it.stack.is_empty());
    SESSION.try_with(is_active) == Ok(true)
}

fn fail(kind: TraceErrorKind, message: String) {
    SESSION.with_borrow_mut(|session| session.fail(kind, message));
}

/// Reports a bug in spirl.
pub(crate) fn broken(message: String) {
    fail(TraceErrorKind::Internal, message);
}

/// Refuses the site that the innermost function has reached.
pub(crate) fn refuse(message: String) {
    fail(TraceErrorKind::Unsupported, message);
}

pub(crate) fn has_failed() -> bool {
    SESSION.with_borrow(|session| session.failure.is_some())
}

/// Like [`refuse`], where the probe cannot go on.
pub(crate) fn give_up(message: String) -> ! {
    // The callee may have answered, and lack only a placeholder to return.
    SESSION.with_borrow(|session| session.remember(Probe::device_site));
    refuse(message);
    abandon()
}

/// Gives up unless a value of this size can exist on some device.
pub(crate) fn limit_bytes(bytes: usize) {
    const MAX_BYTES: usize = 4 << 20;
    if bytes > MAX_BYTES {
        let message = format!("a value of {bytes} bytes fits no device; use a buffer");
        fail(TraceErrorKind::Limit, message);
        abandon()
    }
}

/// Runs the probes of the instance `id`, unless the call of it is refused.
pub(crate) fn activate(id: TypeId, function: &'static Function, probes: impl FnOnce()) {
    let depth = SESSION.with_borrow_mut(|session| {
        let name = function.name;
        let depth = session.stack.len();
        if session.stack.iter().any(|frame| frame.id == id) {
            let message = format!(
                "`{name}` calls itself, and a device has no stack: write the recursion as a loop"
            );
            session.fail(TraceErrorKind::Unsupported, message);
        } else if depth >= MAX_DEPTH {
            let message = format!("device calls nest more than {MAX_DEPTH} deep");
            session.fail(TraceErrorKind::Limit, message);
        }
        session.stack.push(Activation {
            id,
            function,
            at: function.body.at,
            site: 0,
            probe: None,
        });
        depth
    });
    if !has_failed() {
        probes();
    }
    SESSION.with_borrow_mut(|session| session.stack.truncate(depth));
}

/// Looks at the innermost function, if there is one.
pub(crate) fn innermost<R>(look: impl FnOnce(&mut Activation) -> R) -> Option<R> {
    SESSION.with_borrow_mut(|session| session.stack.last_mut().map(look))
}

/// Hands an answer to the probe that is waiting for it.
pub(crate) fn deliver(answer: Answer) {
    SESSION.with_borrow_mut(|session| match session.stack.last_mut() {
        Some(Activation {
            probe: Some(probe), ..
        }) => probe.answers.push(answer),
        Some(_) => {}
        None => session.root = Some(answer.instance),
    });
}
