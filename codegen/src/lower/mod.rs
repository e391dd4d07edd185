//! Lowers a traced kernel to IR, by running it symbolically.
//!
//! Every call is inlined. Structs, enums, closures and iterators exist only here, as trees of
//! scalars (`value`). A reference is a `place`: a root and an offset, known now, never a pointer in
//! memory. What is mutable lives in IR variables (`storage`). Anything that the builder folds to a
//! constant decides branches and unrolls loops.

mod call;
mod compare;
mod control;
mod debug;
mod expr;
mod intrinsic;
mod memory;
mod params;
mod pattern;
mod place;
mod print;
mod scalar;
mod stdlib;
mod storage;
mod value;

use std::rc::Rc;

use control::{Exit, LoopMark};
use place::Place;
use rustc_hash::FxHashMap;
use spirl_targets::Target;
use spirl_trace::{Entry, Instance, Site, TraceError, Type};
use storage::Storage;
use value::Value;

use crate::{
    CompileError, Fault, FaultKind, Trail,
    build::{Builder, Val},
    ir::{self, Kernel, Location},
};

/// The most expressions and array elements in a kernel, once calls are inlined and loops unrolled.
const MAX_STEPS: u32 = 1_000_000;

/// Why an expression has no value.
enum Stop {
    /// Control never gets past it.
    Diverged,
    Error(CompileError),
}

type Flow<T> = Result<T, Stop>;

/// Takes divergence as an answer.
fn reached<T>(flow: Flow<T>) -> Flow<Option<T>> {
    match flow {
        Ok(value) => Ok(Some(value)),
        Err(Stop::Diverged) => Ok(None),
        Err(error) => Err(error),
    }
}

/// One inlined call of a function or a closure.
struct Frame<'b> {
    instance: &'static Instance,
    called_at: Location,
    /// In one of spirl's own functions, the line of the user's that leads to it.
    user: Option<Location>,
    bindings: Vec<Option<Place<'b>>>,
    /// For each enclosing label of the tree: where `break` goes, and where `continue` does.
    exits: Vec<(u32, Exit<'b>, Option<Exit<'b>>)>,
    /// Where `return` goes. In the kernel itself it ends the invocation.
    exit: Option<Exit<'b>>,
    /// The return type. A closure's is not known.
    output: Option<&'static Type>,
}

struct Lowerer<'b> {
    b: &'b Builder,
    entry: &'b Entry,
    target: &'b Target,
    /// The width that subgroups will have if the kernel depends on it.
    lanes: u32,
    frames: Vec<Frame<'b>>,
    /// The run-time loops around the code being lowered.
    loops: Vec<LoopMark>,
    /// Counts the work done, and so also tells which of two events came first.
    steps: u32,
    faults: FxHashMap<Fault, u32>,
    constants: FxHashMap<*const Site, Value<'b>>,
    /// The table made of each constant array, which is kept so that its address stays its own.
    tables: FxHashMap<*const Value<'b>, (Value<'b>, Rc<Storage<'b>>)>,
}

impl From<TraceError> for CompileError {
    fn from(error: TraceError) -> Self {
        let refusal = if error.is_limit {
            Self::limit(error.message)
        } else {
            Self::unsupported(error.message)
        };
        refusal.along(|| Trail {
            frames: error.frames,
        })
    }
}

pub fn lower(entry: &Entry, target: &Target) -> Result<Kernel, CompileError> {
    let instance = spirl_trace::trace(entry.call)?;
    let at = instance.function.locate(instance.function.body.0);
    let (workgroup, lanes) =
        params::workgroup(entry, target).map_err(|error| error.at(entry.name, at))?;
    function(entry, target, (workgroup, lanes), at, |lowerer| {
        lowerer.kernel(instance)
    })
}

/// Lowers one function of a module: the kernel, or a task that it starts.
fn function(
    entry: &Entry,
    target: &Target,
    (workgroup, lanes): ([u32; 3], u32),
    at: Location,
    body: impl FnOnce(&mut Lowerer<'_>) -> Flow<()>,
) -> Result<Kernel, CompileError> {
    let builder = Builder::new(Kernel {
        name: entry.name,
        workgroup,
        fast_math: entry.fast_math,
        native: entry.native,
        ..Kernel::default()
    });
    builder.at.set(at);
    let (frames, loops, faults, constants, tables) = Default::default();
    let mut lowerer = Lowerer {
        b: &builder,
        entry,
        target,
        lanes,
        frames,
        loops,
        steps: 0,
        faults,
        constants,
        tables,
    };
    if let Err(Stop::Error(error)) = body(&mut lowerer) {
        return Err(error);
    }
    drop(lowerer);
    let kernel = builder.finish();
    let has_typed_memory =
        target.dialect == spirl_targets::Dialect::Vulkan && target.features.shared_float_atomics;
    if has_typed_memory && intrinsic::mixes_float_atomics(&kernel) {
        // The allocation must be an array of integers, which shows only once all its uses are
        // known.
        let mut target = target.clone();
        target.features.shared_float_atomics = false;
        return lower(entry, &target);
    }
    Ok(kernel)
}

impl<'b> Lowerer<'b> {
    fn frame(&mut self) -> &mut Frame<'b> {
        self.frames
            .last_mut()
            .expect("the kernel's own frame is always there")
    }

    fn slot(&mut self, slot: u32) -> &'static Type {
        &self.frame().instance.types[slot as usize]
    }

    fn site(&mut self, site: u32) -> &'static Site {
        &self.frame().instance.sites[site as usize]
    }

    fn trail(&self) -> Trail {
        let mut at = self.b.at.get();
        let frame = |frame: &Frame<'_>| {
            (
                frame.instance.function.name,
                std::mem::replace(&mut at, frame.called_at),
            )
        };
        // What goes wrong inside one of spirl's own functions is reported where the user calls it.
        let inside = self
            .frames
            .iter()
            .rev()
            .take_while(|frame| frame.user.is_some())
            .count();
        Trail {
            frames: self
                .frames
                .iter()
                .rev()
                .map(frame)
                .collect::<Vec<_>>()
                .split_off(inside),
        }
    }

    fn fail<T>(&self, error: CompileError) -> Flow<T> {
        Err(Stop::Error(error.along(|| self.trail())))
    }

    fn refuse<T>(&self, message: impl Into<String>) -> Flow<T> {
        self.fail(CompileError::unsupported(message))
    }

    /// For a value that is not of the kind that rustc's types promise. A conversion that the macros
    /// cannot see does that.
    fn mismatch<T>(&self, expected: &str) -> Flow<T> {
        self.refuse(format!(
            "expected {expected} here; device code cannot go through `Deref` or other implicit \
             conversions"
        ))
    }

    /// For a state that the compiler's own invariants rule out. It is a bug in spirl, and says so.
    fn broken<T>(&self, expected: &str) -> Flow<T> {
        self.fail(CompileError::internal(format!(
            "the lowering expected {expected}"
        )))
    }

    fn step(&mut self, count: usize) -> Flow<()> {
        self.steps = self
            .steps
            .saturating_add(count.try_into().unwrap_or(u32::MAX));
        if self.steps > MAX_STEPS {
            let message = format!(
                "the kernel has more than {MAX_STEPS} operations once calls are inlined and loops \
                 unrolled"
            );
            return self.fail(CompileError::limit(message));
        }
        Ok(())
    }

    /// Raises a fault unless `condition` holds.
    fn check(&mut self, condition: Val<'b>, kind: FaultKind, message: &str) -> Flow<()> {
        if condition.is_true() {
            return Ok(());
        }
        let index = *self
            .faults
            .entry(Fault::new(kind, message, self.trail()))
            .or_insert_with_key(|fault| {
                self.b.kernel_mut().faults.push(fault.clone());
                self.b.kernel().faults.len() as u32 - 1
            });
        self.b.effect(ir::Op::Check(condition.id, index));
        if condition.is_false() {
            Err(Stop::Diverged)
        } else {
            Ok(())
        }
    }

    fn panic<T>(&mut self, message: &str) -> Flow<T> {
        self.check(self.b.bool(false), FaultKind::Panic, message)
            .and(Err(Stop::Diverged))
    }
}
