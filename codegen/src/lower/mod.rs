//! Lowers a traced kernel to IR, by running it symbolically.
//!
//! The [`Lowerer`] walks the syntax tree as an interpreter would, but where that would compute a
//! number, it emits an instruction. Anything that the builder folds to a constant decides branches
//! and unrolls loops, and every call is inlined. So most of Rust exists only here, and the IR has
//! scalars, variables and memory alone:
//!
//! | In Rust | Here | In the IR |
//! |---|---|---|
//! | A struct, an enum, a closure, an iterator | A tree of scalars (`value`) | Those scalars |
//! | A reference | A root that is known now, and an offset (`place`) | The offset |
//! | Something mutable | A tree of variables (`storage`) | Those variables |
//! | A value in a buffer | Its root, offset and type (`memory`) | Loads and stores |
//!
//! The tree is walked by `expr`, `statement`, `pattern` and `call`, which use `control`, `scalar`,
//! `cast` and `compare`. The calls that the tree does not show are in `implicit` and `autoderef`,
//! and the functions that have no tree in `stdlib` and `intrinsic`.
//!
//! A step of the walk returns a [`Flow`]. Its error is either a real one, or says that control
//! never gets past this point, so that `?` also skips whatever follows a `return` or a `break`.
//!
//! There are three ways to report an error, by who is at fault:
//!
//! | Method | For |
//! |---|---|
//! | [`Lowerer::refuse`] | What the user wrote, and a device cannot do |
//! | [`Lowerer::mismatch`] | A coercion through a user's `Deref`, where no type shows it |
//! | [`Lowerer::broken`] | A bug in spirl |

mod autoderef;
mod call;
mod cast;
mod compare;
mod constant;
mod control;
mod debug;
mod expr;
mod implicit;
mod intrinsic;
mod lanes;
mod memory;
mod params;
mod pattern;
mod place;
mod print;
mod scalar;
mod sequence;
mod shape;
mod statement;
mod stdlib;
mod storage;
mod value;

use control::{Exit, LoopMark};
use place::Place;
use rustc_hash::FxHashMap;
use shape::Shape;
pub use shape::usable_part;
use spirl_targets::Target;
use spirl_trace::{
    Entry, Instance, Site, TraceError, TraceErrorKind, Type, lookup::leads::Lead, tree,
};
use statement::Breakable;
use storage::Table;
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
    /// It needs full subgroups, so the kernel must be lowered again with those of this shape.
    Reshape(Shape),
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
    /// The place of each of the function's locals, once it has been declared.
    bindings: Vec<Option<Place<'b>>>,
    /// The type of each local that holds a reference, and is assigned to after its `let`.
    assigned_types: FxHashMap<tree::Binding, &'static Type>,
    /// The loops and labelled blocks around the code being lowered, innermost last.
    breakables: Vec<Breakable<'b>>,
    /// Where `return` goes. In the kernel itself it ends the invocation.
    exit: Option<Exit<'b>>,
    /// The return type. A closure's is not known.
    output: Option<&'static Type>,
}

/// The state of lowering one function of a module.
struct Lowerer<'b> {
    b: &'b Builder,
    entry: &'b Entry,
    target: &'b Target,
    shape: Shape,
    /// The calls that lead to the code being lowered, innermost last.
    frames: Vec<Frame<'b>>,
    /// The run-time loops around the code being lowered.
    loops: Vec<LoopMark>,
    /// Whether an unrolled loop is taking an item from its iterator.
    is_unrolling: bool,
    /// Counts the work done, and so also tells which of two events came first.
    steps: u32,
    /// The workgroup memory that each trip of a loop uses again, and the step at which the body of
    /// that loop began.
    reused_roots: FxHashMap<ir::Root, u32>,
    /// Counts the calls of a user's `eq` or `partial_cmp` that std's comparisons have made.
    implicit_calls: u32,
    /// The leads of every function that has been entered.
    leads: Vec<Lead>,
    /// The index of each of the kernel's faults.
    faults: FxHashMap<Fault, u32>,
    /// The value of each constant site, so that a table is decoded only once.
    constants: FxHashMap<*const Site, Value<'b>>,
    /// The table made of each constant array, by the address of its elements.
    tables: FxHashMap<*const Value<'b>, Table<'b>>,
    /// Where the atomics are that cannot share their allocation of workgroup memory.
    annexes: Vec<intrinsic::Annex>,
}

impl From<TraceError> for CompileError {
    fn from(error: TraceError) -> Self {
        let refusal = match error.kind {
            TraceErrorKind::Unsupported => Self::unsupported(error.message),
            TraceErrorKind::Limit => Self::limit(error.message),
            TraceErrorKind::Internal => Self::internal(error.message),
        };
        refusal.along(|| Trail {
            frames: error.frames,
        })
    }
}

/// Traces a kernel, and lowers it for a target.
pub fn lower(entry: &Entry, target: &Target) -> Result<Kernel, CompileError> {
    let instance = spirl_trace::trace(entry.call)?;
    let at = instance.function.locate(instance.function.body.at);
    let shape = Shape::new(entry, target).map_err(|error| error.at(entry.name, at))?;
    lower_in_shape(entry, target, shape)
}

fn lower_in_shape(entry: &Entry, target: &Target, shape: Shape) -> Result<Kernel, CompileError> {
    let instance = spirl_trace::trace(entry.call)?;
    let at = instance.function.locate(instance.function.body.at);
    let target = usable_part(target, shape.dispatch);
    function(entry, &target, shape, at, |lowerer| {
        lowerer.kernel(instance)
    })
}

/// Lowers one function of a module: the kernel, or a task that it starts.
fn function(
    entry: &Entry,
    target: &Target,
    shape: Shape,
    at: Location,
    body: impl FnOnce(&mut Lowerer<'_>) -> Flow<()>,
) -> Result<Kernel, CompileError> {
    let builder = Builder::new(Kernel {
        name: entry.name,
        workgroup: shape.workgroup,
        dispatch: shape.dispatch,
        fast_math: entry.fast_math,
        native: entry.native,
        ..Kernel::default()
    });
    builder.at.set(at);
    let mut lowerer = Lowerer {
        b: &builder,
        entry,
        target,
        shape,
        frames: Vec::new(),
        loops: Vec::new(),
        is_unrolling: false,
        steps: 0,
        implicit_calls: 0,
        reused_roots: FxHashMap::default(),
        leads: Vec::new(),
        faults: FxHashMap::default(),
        constants: FxHashMap::default(),
        tables: FxHashMap::default(),
        annexes: Vec::new(),
    };
    match body(&mut lowerer) {
        Ok(()) | Err(Stop::Diverged) => {}
        Err(Stop::Reshape(shape)) => return lower_in_shape(entry, target, shape),
        Err(Stop::Error(error)) => return Err(error),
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
        return lower_in_shape(entry, &target, shape);
    }
    Ok(kernel)
}

impl<'b> Lowerer<'b> {
    fn frame(&mut self) -> &mut Frame<'b> {
        self.frames
            .last_mut()
            .expect("the kernel's own frame is always there")
    }

    /// The type that tracing found for a slot of the current function.
    fn slot(&mut self, slot: tree::Slot) -> &'static Type {
        &self.frame().instance.types[slot as usize]
    }

    /// The meaning that tracing found for a site of the current function.
    fn site(&mut self, site: tree::Site) -> &'static Site {
        &self.frame().instance.sites[site as usize]
    }

    /// The current position, and the calls that lead to it.
    fn trail(&self) -> Trail {
        let mut frames = Vec::new();
        let mut at = self.b.at.get();
        for frame in self.frames.iter().rev() {
            // What goes wrong inside one of spirl's own functions is reported where the user calls
            // it.
            if frame.user.is_none() {
                frames.push((frame.instance.function.name, at));
            }
            at = frame.called_at;
        }
        Trail { frames }
    }

    fn fail<T>(&self, error: CompileError) -> Flow<T> {
        Err(Stop::Error(error.along(|| self.trail())))
    }

    /// For something that the user wrote, and that device code cannot do.
    fn refuse<T>(&self, message: impl Into<String>) -> Flow<T> {
        self.fail(CompileError::unsupported(message))
    }

    /// For a value that is a struct of the user's, where rustc's types promise what that struct
    /// dereferences to. The macros cannot see such a coercion. Anything else is
    /// [`Lowerer::broken`].
    fn mismatch<T>(&self, expected: &str) -> Flow<T> {
        self.refuse(format!(
            "expected {expected} here, and device code cannot see the coercion that makes one: \
             write the `Deref` out, as in `&*x`"
        ))
    }

    /// For a state that the compiler's own invariants rule out. It is a bug in spirl, and says so.
    fn broken<T>(&self, expected: &str) -> Flow<T> {
        self.fail(CompileError::internal(format!(
            "the lowering expected {expected}"
        )))
    }

    /// Counts work, so that a kernel which grows without bound is refused.
    fn step(&mut self, count: usize) -> Flow<()> {
        let count = u32::try_from(count).unwrap_or(u32::MAX);
        self.steps = self.steps.saturating_add(count);
        if self.steps > MAX_STEPS {
            let message = format!(
                "the kernel has more than {MAX_STEPS} operations once calls are inlined and loops \
                 unrolled: unroll fewer loops, or keep large arrays in a buffer"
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
        let index = self.fault_index(Fault::new(kind, message, self.trail()));
        self.b.effect(ir::Op::Check(condition.id, index));
        if condition.is_false() {
            Err(Stop::Diverged)
        } else {
            Ok(())
        }
    }

    /// The index of a fault in the kernel's list. The copies of an unrolled check share one.
    fn fault_index(&mut self, fault: Fault) -> u32 {
        *self.faults.entry(fault).or_insert_with_key(|fault| {
            let faults = &mut self.b.kernel_mut().faults;
            faults.push(fault.clone());
            faults.len() as u32 - 1
        })
    }

    /// Raises a fault in any invocation that gets here.
    fn panic<T>(&mut self, message: &str) -> Flow<T> {
        self.check(self.b.bool(false), FaultKind::Panic, message)?;
        Err(Stop::Diverged)
    }
}
