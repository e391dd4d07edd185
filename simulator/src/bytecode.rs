//! The flat form of a kernel, made for one launch.
//!
//! Scalars live in registers of one `u64` for each lane. An `I32x4` takes two adjacent registers,
//! and a private array a run of them. Matrices have a file of their own, with one entry for the
//! whole subgroup.
//!
//! Control flow moves lanes between the active mask and *joins*, where they wait for the others.
//! Whenever no lane is left active, execution skips to `idle`: the next join of the innermost
//! construct. So `if c { a } else { b }` becomes:
//!
//! ```text
//!     Split c, join 0            the lanes in which c is false wait at join 0
//!     a
//!     Leave to join 1, idle 0    the others wait at join 1
//! 0:  Join 0, idle 1             the first lanes go on
//!     b
//! 1:  Join 1                     all of them go on
//! ```

use spirl_codegen::ir::intrinsic::{Atomic, BlockShape, Group, Reduction, Sync};
use spirl_codegen::ir::{Binary, Component, Layout, MatrixType, Scope, Type};

use crate::lanes::{Map1, Map2};
use crate::shares::Shares;

/// The index of a register, or of an entry in the matrix file.
pub type Register = u32;

/// The index of a join.
pub type Join = u32;

/// A private array, whose elements take one run of registers.
#[derive(Clone, Copy)]
pub struct Array {
    pub first: Register,
    pub len: u32,
    pub ty: Type,
}

/// An [`Access`](spirl_codegen::ir::Access) on registers.
#[derive(Clone, Copy)]
pub struct Pointer {
    /// An index into [`Program::regions`](crate::program::Program::regions).
    pub region: usize,
    /// An index into [`Program::sites`](crate::program::Program::sites).
    pub site: u16,
    pub offset: Register,
    pub align: u32,
    /// A condition. The lanes in which it is false make no access.
    pub guard: Option<Register>,
}

/// Where a matrix is loaded from or stored to, on registers.
#[derive(Clone, Copy)]
pub struct MatrixPointer {
    pub pointer: Pointer,
    pub layout: Layout,
    pub stride: Register,
    pub ty: MatrixType,
}

/// A surface, and where a two-dimensional block starts in it, on registers.
pub struct SurfacePlace {
    /// The start of the surface.
    pub pointer: Pointer,
    /// The address that the kernel sees for the slice that it is in.
    pub slice_address: u64,
    pub width: Register,
    pub lines: Register,
    pub stride: Register,
    pub position: Register,
    pub line: Register,
}

/// A matrix that moves as such a block.
pub struct BlockStep {
    pub place: SurfacePlace,
    pub ty: MatrixType,
    pub shape: BlockShape,
    /// For each element, row by row, where it starts in the block once the lines are joined.
    pub sources: Box<[usize]>,
}

/// An atomic operation in each active lane.
pub struct AtomicStep {
    pub atomic: Atomic,
    pub ty: Type,
    /// Takes the old value, if the operation has a result.
    pub to: Option<Register>,
    pub pointer: Pointer,
    pub value: Register,
    /// What a compare-exchange expects to find.
    pub expected: Register,
}

/// A row or a column of a matrix.
#[derive(Clone, Copy)]
pub enum Line {
    Row,
    Column,
}

impl Line {
    /// The number of the line that holds the element at a row-major position.
    pub fn of(self, position: usize, columns: usize) -> usize {
        match self {
            Self::Row => position / columns,
            Self::Column => position % columns,
        }
    }
}

/// One instruction. `to` is where its result goes, and is never one of its operands.
#[rustfmt::skip]
pub enum Step<'k> {
    /// An operation on one operand, in every lane.
    Map1 { map: Map1, operand_ty: Type, ty: Type, to: Register, a: Register },
    /// An operation on two operands of type `ty`, in every lane.
    Map2 { map: Map2, ty: Type, to: Register, a: Register, b: Register },
    /// A division runs in the active lanes alone, since it can be undefined.
    Divide { op: Binary, ty: Type, to: Register, a: Register, b: Register },
    MulAdd { ty: Type, to: Register, operands: [Register; 3] },
    Select { to: Register, condition: Register, then: Register, otherwise: Register },
    /// Puts two 32-bit words in one register of a vector.
    Pack { to: Register, low: Register, high: Register },
    /// Takes one of those words out.
    Extract { to: Register, from: Register, shift: u32 },
    /// Gives every lane the same bits.
    Fill { to: Register, bits: u64 },
    Clock { to: Register },
    /// A function of one scalar's bits, which stands in for a device's instruction.
    Apply { function: fn(u64) -> u64, to: Register, from: Register },
    /// The same, of two scalars.
    Combine { function: fn(u64, u64) -> u64, to: Register, from: [Register; 2] },
    WorkgroupId { to: Register, axis: usize },
    LocalId { to: Register, axis: usize },
    SubgroupId { to: Register },
    Lane { to: Register },

    /// Copies a register in the active lanes.
    Move { to: Register, from: Register },
    Get { to: Register, array: Array, index: Register },
    Set { array: Array, index: Register, from: Register },
    /// Reads a constant table.
    LookUp { to: Register, table: &'k [u64], index: Register },
    Load { to: Register, ty: Type, pointer: Pointer },
    Store { pointer: Pointer, ty: Type, from: Register },

    Atomic(AtomicStep),
    Sync(Sync),
    /// Whether any invocation has reported a fault so far.
    Faulted { to: Register },
    /// Only a broadcast has a `lane`.
    Group { op: Group, ty: Type, to: Register, from: Register, lane: Register },
    Barrier(Scope),
    Any { to: Register, from: Register },
    Shuffle { to: Register, from: Register, lane: Register },
    Matrix(MatrixStep),
    /// Gives each lane the element of a matrix at its own position.
    Element { to: Register, from: Register, component: Component, positions: Box<[usize]> },
    /// Records the fault whose number is in the register.
    Report(Register),

    /// Sends the lanes in which the condition is false to a join.
    Split { condition: Register, join: Join },
    /// Sends every active lane to a join, or with `None` ends them.
    Leave { join: Option<Join>, idle: Join },
    /// Makes the lanes that wait here active again.
    Join { join: Join, idle: Join },
    /// Goes back to the start of the loop that ends at a join.
    Repeat { start: usize, join: Join },
    End,
}

impl Step<'_> {
    /// Whether the whole workgroup must reach it.
    pub fn joins_workgroup(&self) -> bool {
        matches!(
            self,
            Self::Barrier(Scope::Workgroup) | Self::Sync(Sync::Arrive | Sync::Wait)
        )
    }
}

/// An instruction on matrices, which needs every lane.
#[rustfmt::skip]
pub enum MatrixStep {
    Splat { to: Register, ty: MatrixType, from: Register },
    Convert { to: Register, component: Component, from: Register },
    MulAdd { to: Register, ty: MatrixType, operands: [Register; 3] },
    Get { to: Register, array: Array, index: Register },
    Set { array: Array, index: Register, from: Register },
    Load { to: Register, in_memory: MatrixPointer },
    Store { in_memory: MatrixPointer, from: Register },
    LoadBlock { to: Register, block: Box<BlockStep> },
    StoreBlock { block: Box<BlockStep>, from: Register },
    PrefetchBlock(Box<SurfacePlace>),
    /// Gives each element the number of its row or its column.
    Indices { to: Register, ty: MatrixType, line: Line },
    Transpose { to: Register, ty: MatrixType, from: Register },
    Reduce { to: Register, ty: MatrixType, op: Reduction, line: Line, from: Register },
    /// Each operand holds `each` elements of a lane's share.
    Build { to: Register, ty: MatrixType, shares: Shares, each: usize, operands: Vec<Register> },
}

/// How many registers a value takes.
pub fn span(ty: Type) -> u32 {
    if ty == Type::I32x4 { 2 } else { 1 }
}
