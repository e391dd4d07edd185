//! The intermediate representation.
//!
//! A [`Kernel`] is one function with every call inlined. Its body is a tree of [`Inst`]ructions:
//! `if`, labelled blocks, endless loops, and `break` to any enclosing label. There are no jumps.
//!
//! - A [`Value`] is a constant, or the result of one instruction. It is visible from there to the
//!   end of that instruction's [`Block`], and never changes within one pass through the block.
//! - A [`Var`] is a private, mutable array. Whatever leaves a block or goes round a loop does so in
//!   one.
//! - Memory is a [`Root`] and a byte offset. Pointers are never values.
//! - Integers have no sign; operations do. `f16` and `bf16` are 16-bit integers, except inside
//!   matrices.
//! - Operations are SPIR-V's, not Rust's: [`eval`] says where each is undefined, and the lowering
//!   stays clear of it.
//!
//! Invocations that part at an `if` or a `break` meet again at the end of the construct.

pub mod eval;
pub mod intrinsic;
#[cfg(test)]
pub(crate) mod nests;
mod op;
mod print;
#[cfg(test)]
pub(crate) mod tests;
mod verify;

pub use intrinsic::{Call, Effect, Intrinsic};
pub use op::{Access, Binary, Builtin, Compare, Convert, Layout, Op, Root, Scope, Tile, Unary};
pub use spirl_targets::Component;
pub use spirl_trace::{Location, Role};
pub use verify::verify;

use std::{
    collections::BTreeMap,
    ops::{Add, Div, Mul, Rem},
};

use crate::Fault;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            /// The position in its table.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

handles! {
    /// An index into [`Kernel::values`].
    Value,
    /// An index into [`Kernel::vars`].
    Var,
    /// Names one block or loop. All are below [`Kernel::labels`].
    Label,
}

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Type {
    Bool,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
    /// Two 32-bit words, which move in one access.
    I32x2,
    /// Four 32-bit words, which move in one access.
    I32x4,
    Matrix(MatrixType),
}

impl Type {
    /// The width in bits. Zero for a matrix.
    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I8 => 8,
            Self::I16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 | Self::I32x2 => 64,
            Self::I32x4 => 128,
            Self::Matrix(_) => 0,
        }
    }

    /// The size in memory. Zero for what cannot be there.
    pub fn bytes(self) -> u32 {
        self.bits() / 8
    }

    /// Whether this is one of the four scalar integer types.
    pub fn is_int(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether this is `F32` or `F64`.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// The scalar with all bits set.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits().clamp(1, 64))
    }

    /// The integer, or vector of words, that is 1, 2, 4, 8 or 16 bytes long.
    pub fn raw(bytes: u32) -> Self {
        match bytes {
            1 => Self::I8,
            2 => Self::I16,
            4 => Self::I32,
            8 => Self::I32x2,
            _ => Self::I32x4,
        }
    }

    /// The scalar that holds one element of a matrix.
    pub fn of(component: Component) -> Self {
        if matches!(component, Component::F32 | Component::TF32) {
            Self::F32
        } else {
            Self::raw(component.bytes())
        }
    }
}

/// A matrix that the invocations of a scope hold between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct MatrixType {
    pub component: Component,
    pub role: Role,
    pub rows: u16,
    pub columns: u16,
    pub scope: Scope,
}

impl MatrixType {
    /// The number of lines that it has in memory, and the number of elements in each.
    pub fn lines(self, layout: Layout) -> (u32, u32) {
        let rows = self.rows.into();
        let columns = self.columns.into();
        match layout {
            Layout::RowMajor => (rows, columns),
            Layout::ColumnMajor => (columns, rows),
            Layout::Packed => (
                rows * self.component.bytes() / 4,
                columns * 4 / self.component.bytes(),
            ),
        }
    }

    /// The line of the element at a row and a column, and its position there.
    pub fn place<N>(self, layout: Layout, [row, column]: [N; 2]) -> [N; 2]
    where
        N: Copy
            + Add<Output = N>
            + Mul<u64, Output = N>
            + Div<u64, Output = N>
            + Rem<u64, Output = N>,
    {
        let group = u64::from(4 / self.component.bytes());
        match layout {
            Layout::RowMajor => [row, column],
            Layout::ColumnMajor => [column, row],
            Layout::Packed => [row / group, column * group + row % group],
        }
    }

    /// The number of elements.
    pub fn elements(self) -> u32 {
        u32::from(self.rows) * u32::from(self.columns)
    }
}

/// What is known of a [`Value`] without finding its instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ValueInfo {
    /// Its type.
    pub ty: Type,
    /// The bits of a constant, zero-extended. A constant is a scalar, has no instruction, and is
    /// visible everywhere.
    pub constant: Option<u64>,
}

/// A private array. A plain variable has length 1.
#[derive(Clone, Debug)]
pub struct VarInfo {
    /// The type of an element.
    pub ty: Type,
    /// The number of elements.
    pub len: u32,
    /// The contents of a constant table, which is never set. Other variables start with unspecified
    /// contents.
    pub table: Option<Vec<u64>>,
}

/// One word of a launch's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Param {
    /// An `I32` or an `I64`, read by [`Op::Param`].
    Scalar(Type),
    /// The start of a slice, named by [`Root::Buffer`]. The next parameter is its length in
    /// elements.
    Buffer {
        /// Whether the kernel took it as `&mut`.
        writable: bool,
        /// The size of one element.
        element_bytes: u32,
    },
}

/// An allocation of workgroup memory. It starts on a 16-byte boundary, with unspecified contents.
#[derive(Clone, Debug)]
pub struct Shared {
    /// Its size, a multiple of 16.
    pub bytes: u32,
    /// Where the source asks for it.
    pub at: Location,
    /// The first variable that refers to it.
    pub name: Option<&'static str>,
    /// If it is an array, the size of an element at each level of nesting, from the outermost.
    pub strides: Vec<u32>,
}

impl Shared {
    /// An allocation with no name and no shape.
    pub fn new(bytes: u32, at: Location) -> Self {
        Self {
            bytes,
            at,
            name: None,
            strides: Vec::new(),
        }
    }
}

/// An operation, and the value that it defines.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    /// The value that it defines, whose type is the operation's result type.
    pub result: Option<Value>,
    /// What it does.
    pub op: Op,
    /// The line of the user's that it comes from. A barrier from nowhere is part of a vote, and not
    /// the user's.
    pub at: Location,
}

/// Instructions that run in order. Only the last may be a `break` or a `return`.
pub type Block = Vec<Inst>;

/// A whole kernel. Its tables may hold entries that the body no longer uses.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// The name of the Rust function.
    pub name: &'static str,
    /// Invocations in a workgroup, on each axis.
    pub workgroup: [u32; 3],
    /// Set when the kernel depends on its subgroups. They then have this width, and all are full.
    pub subgroup_size: Option<u32>,
    /// Whether floats may lose NaN, infinity, signed zero and their order of evaluation.
    pub fast_math: bool,
    /// Whether it is an error for an intrinsic to be emulated.
    pub native: bool,
    /// Whether its control flow is so deep that no loop may be unrolled, which would add to that.
    pub stays_rolled: bool,
    /// The words of a launch's arguments.
    pub params: Vec<Param>,
    /// For each of those that the source has, the name of the parameter that it is part of.
    pub param_names: Vec<&'static str>,
    /// The name of each [`Root::Buffer`] that has one.
    pub buffer_names: BTreeMap<u32, &'static str>,
    /// The buffers that stand for images.
    pub images: Vec<intrinsic::ImageParam>,
    /// Workgroup memory, named by [`Root::Shared`].
    pub shared: Vec<Shared>,
    /// The table behind [`Var`].
    pub vars: Vec<VarInfo>,
    /// The table behind [`Value`].
    pub values: Vec<ValueInfo>,
    /// The number of [`Label`]s.
    pub labels: u32,
    /// The faults that [`Op::Check`] and [`Op::Report`] name.
    pub faults: Vec<Fault>,
    /// The checks that range analysis could not drop: each one's fault, and where it is.
    pub checks: Vec<(u32, Location)>,
    /// The intrinsics that got their portable bodies, and where each is called.
    pub emulated: Vec<(&'static str, Location)>,
    /// The functions that an FPGA's task sequences call, and those that decode blocks of a matrix.
    pub tasks: Vec<std::sync::Arc<intrinsic::Task>>,
    /// The calls of `print!` and `println!`, in the order of their ids.
    pub prints: Vec<&'static spirl_trace::print::Print>,
    /// If there are any, the index of the [log](crate::log) among [`Kernel::params`].
    pub log: u32,
    /// The code.
    pub body: Block,
}

impl Kernel {
    /// The type of a value.
    pub fn ty(&self, value: Value) -> Type {
        self.values[value.index()].ty
    }

    /// The bits of a value, if it is a constant.
    pub fn constant(&self, value: Value) -> Option<u64> {
        self.values[value.index()].constant
    }

    /// Makes room for the result of a new instruction, or for a constant.
    pub fn add_value(&mut self, ty: Type, constant: Option<u64>) -> Value {
        self.values.push(ValueInfo { ty, constant });
        Value(self.values.len() as u32 - 1)
    }

    /// Declares a private array.
    pub fn add_var(&mut self, ty: Type, len: u32) -> Var {
        self.vars.push(VarInfo {
            ty,
            len,
            table: None,
        });
        Var(self.vars.len() as u32 - 1)
    }

    /// Adds to [`Kernel::emulated`].
    pub fn note_emulated(&mut self, name: &'static str, at: Location) {
        if !self.emulated.contains(&(name, at)) {
            self.emulated.push((name, at));
        }
    }

    /// Makes a label that nothing uses yet.
    pub fn add_label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }
}

/// Visits every instruction in program order, each before those nested in it.
pub fn walk<'a>(block: &'a [Inst], visit: &mut impl FnMut(&'a Inst)) {
    for inst in block {
        visit(inst);
        inst.op.blocks().for_each(|block| walk(block, visit));
    }
}

/// Like [`walk`], with the right to change each instruction.
pub fn walk_mut(block: &mut [Inst], visit: &mut impl FnMut(&mut Inst)) {
    for inst in block {
        visit(inst);
        inst.op
            .blocks_mut()
            .for_each(|block| walk_mut(block, visit));
    }
}
