//! The intermediate representation.
//!
//! The lowering makes it, the passes rewrite it, and both back ends take it: the emitter of SPIR-V
//! and the simulator. One form serves every stage, and [`verify()`] checks its invariants.
//!
//! A [`Kernel`] is one function with every call inlined. It has tables of parameters, variables and
//! values, and a body that refers to them by index. This is how one prints that adds up a slice:
//!
//! ```text
//! kernel sum, workgroup [1, 1, 1] {
//!   param p0: &[4 bytes]          // a slice is two parameters: its start
//!   param p1: i64                 // and its length
//!   param p2: &mut [4 bytes]
//!   param p3: i64
//!   var v0: f32
//!   var v1: i64
//!   v0 = 0.0_f32
//!   v1 = 0_i64
//!   %0: i64 = p1
//!   loop '0 {
//!     %1: i64 = v1
//!     %2: bool = ult %1, %0
//!     if %2 {
//!     } else {
//!       break '0
//!     }
//!     %3: i64 = mul %1, 4_i64
//!     %4: f32 = load p0[%3] align 4
//!     %5: f32 = v0
//!     %6: f32 = fadd %5, %4
//!     v0 = %6
//!     %7: i64 = add %1, 1_i64
//!     v1 = %7
//!   }
//!   %8: i64 = p3
//!   %9: bool = ult 0_i64, %8
//!   check %9 else fault 0 (OutOfBounds)
//!   %10: f32 = v0
//!   store p2[0_i64] align 4, %10
//! }
//! ```
//!
//! # Control flow
//!
//! The body is a tree of [`Inst`]ructions, with no jumps. There are three constructs: [`Op::If`], a
//! labelled [`Op::Block`], which runs once, and a labelled [`Op::Loop`], which runs for ever. An
//! [`Op::Break`] goes to the end of any enclosing label. Rust's `continue` is a `break` from a
//! block round the loop's body, and the `return` of an inlined function is a `break` from a block
//! round that function.
//!
//! Invocations that part at an `if` or a `break` meet again at the end of the construct.
//!
//! # Values and variables
//!
//! A [`Value`] is a constant or the result of one instruction. A constant has no instruction and is
//! visible everywhere. A result is visible from its instruction to the end of that instruction's
//! [`Block`], nested blocks included, and does not change during one pass through the block.
//!
//! There are no phis, and constructs have no results. Whatever leaves a block or goes round a loop
//! does so in a [`Var`], which is a private, mutable array, most often of one element. Drivers turn
//! those into registers anyway, and they keep a `break` through several levels simple.
//!
//! # Types and arithmetic
//!
//! A [`Type`] is a scalar, a short vector of words for wide accesses, or a matrix. Integers have no
//! sign, and operations do. `f16` and `bf16` are 16-bit integers, except inside matrices.
//!
//! Operations mean what they do in SPIR-V, and not in Rust: a shift by the whole width is
//! undefined, and so is a division by zero. [`eval`] gives the meaning of each, and the lowering
//! masks or checks operands to stay clear of the undefined cases.
//!
//! # Memory
//!
//! Pointers are never values. An [`Access`] names a [`Root`], which is a buffer or an allocation of
//! workgroup memory, and an offset in bytes. So the memory that an instruction touches is always
//! known, as SPIR-V's logical addressing demands. Memory has no type: each access moves the type of
//! its value.
//!
//! An access also carries its proven alignment, and may have a *guard* that switches it off.
//!
//! # Checks
//!
//! Where Rust would panic, the lowering puts an [`Op::Check`]. Code after a check may rely on its
//! condition, which lets the passes reason as they would about Rust. The `faults` pass turns checks
//! into branches and guards, so no back end sees one.
//!
//! # Collectives
//!
//! A *collective* is an instruction that all of a [`Scope`] must reach together: a barrier, a
//! shuffle, or anything that makes or moves a matrix. A pass must not put one under a condition
//! that varies in its scope.
//!
//! # Intrinsics
//!
//! [`Op`] has a variant for each operation that passes must understand. The many others are an
//! [`Op::Intrinsic`], which tells a pass only what it may do with it: see [`intrinsic`].

#[cfg(test)]
pub(crate) mod draft;
pub mod eval;
pub mod intrinsic;
mod kernel;
#[cfg(test)]
pub(crate) mod nests;
mod op;
mod print;
mod shape;
#[cfg(test)]
mod tests;
#[cfg(test)]
pub(crate) mod text;
mod types;
mod verify;

pub use intrinsic::{Call, Effect, Intrinsic};
pub use kernel::{Kernel, Label, Param, Shared, Value, ValueInfo, Var, VarInfo};
pub use op::{
    Access, Binary, Builtin, Compare, Convert, Layout, MatrixAccess, Op, Root, Scope, Unary,
};
pub use shape::Dispatch;
pub use spirl_targets::Component;
pub use spirl_trace::{Location, Role};
pub use types::{MatrixType, Type};
pub use verify::verify;

/// An operation, and the value that it defines.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    /// The value that it defines, whose type is the operation's result type.
    pub result: Option<Value>,
    /// What it does.
    pub op: Op,
    /// The place in the user's source that it comes from. A barrier with [`Location::NONE`] belongs
    /// to a vote of the `faults` pass.
    pub at: Location,
}

impl Inst {
    /// An instruction that has a result.
    pub fn defining(result: Value, op: Op, at: Location) -> Self {
        Self {
            result: Some(result),
            op,
            at,
        }
    }

    /// An instruction that has none.
    pub fn effect(op: Op, at: Location) -> Self {
        Self {
            result: None,
            op,
            at,
        }
    }
}

/// Instructions that run in order. Only the last may be a `break` or a `return`.
pub type Block = Vec<Inst>;

/// Visits every instruction in program order, each before those nested in it.
pub fn walk<'a>(block: &'a [Inst], visit: &mut impl FnMut(&'a Inst)) {
    for inst in block {
        visit(inst);
        for nested in inst.op.blocks() {
            walk(nested, visit);
        }
    }
}

/// Like [`walk`], with the right to change each instruction.
pub fn walk_mut(block: &mut [Inst], visit: &mut impl FnMut(&mut Inst)) {
    for inst in block {
        visit(inst);
        for nested in inst.op.blocks_mut() {
            walk_mut(nested, visit);
        }
    }
}

/// Whether any instruction in a block, at any depth, passes a test.
pub fn any_inst(block: &[Inst], test: impl Fn(&Inst) -> bool) -> bool {
    let mut is_found = false;
    walk(block, &mut |inst| is_found = is_found || test(inst));
    is_found
}
