//! The operations that the passes need not understand, a file for each family.
//!
//! A pass sees only a [`Call`]'s operands, its one access to memory, its [`Effect`] and whether it
//! is a collective. A family states those by implementing [`Family`], so a new operation needs no
//! change to the passes or to the verifier.

mod atomic;
mod fpga;
mod group;
mod image;
mod instruction;
mod matrix;
mod number;
mod raw;
mod surface;
mod transfer;

use std::fmt::Debug;

pub use atomic::{Atomic, AtomicOp, Ordering, Reach, Sync};
pub use fpga::{Fpga, Pipe, Task};
pub use group::{Group, Reduction, Span};
pub use image::{Image, ImageParam, Lod};
pub use instruction::{Address, Instruction};
pub use matrix::{Cooperative, Source};
pub use number::Number;
pub use raw::Raw;
pub use surface::{Arrangement, BlockShape, Surface};
pub use transfer::Transfer;

use super::{Access, Op, Scope, Type, Value};

/// Which operation a [`Call`] is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Intrinsic {
    /// The address of a buffer.
    Address(Address),
    /// One instruction of the catalog, on scalars.
    Instruction(Instruction),
    /// An operation on an FPGA's pipe or task sequence.
    Fpga(Fpga),
    /// An atomic access.
    Atomic(Atomic),
    /// A fence, or half of a barrier.
    Sync(Sync),
    /// An operation among the lanes of a subgroup.
    Group(Group),
    /// A way of moving data that only the Kernel dialect has.
    Transfer(Transfer),
    /// An operation on an image.
    Image(Image),
    /// An operation on a matrix.
    Matrix(Cooperative),
    /// An access to a two-dimensional block of a buffer.
    Surface(Surface),
    /// An FPGA's arithmetic on numbers of any width.
    Number(Box<Number>),
    /// An instruction that the user has spelt out.
    Raw(Box<Raw>),
}

impl Intrinsic {
    /// The operation, as the passes and the verifier see it.
    pub fn family(&self) -> &dyn Family {
        match self {
            Self::Address(op) => op,
            Self::Instruction(op) => op,
            Self::Fpga(op) => op,
            Self::Atomic(op) => op,
            Self::Sync(op) => op,
            Self::Group(op) => op,
            Self::Transfer(op) => op,
            Self::Image(op) => op,
            Self::Matrix(op) => op,
            Self::Surface(op) => op,
            Self::Raw(op) => &**op,
            Self::Number(op) => &**op,
        }
    }

    /// The operation on these operands.
    pub fn call(self, access: Option<Access>, operands: impl IntoIterator<Item = Value>) -> Op {
        Op::Intrinsic(Box::new(Call {
            intrinsic: self,
            access,
            operands: operands.into_iter().collect(),
        }))
    }
}

/// What the passes may do with an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The result follows from the operands, so it may be shared, moved or dropped.
    Pure,
    /// The result depends on memory, variables or other lanes. The operation must stay where it is,
    /// but may be dropped if nothing uses it.
    Reads,
    /// The operation does more than give a result, so it must stay.
    Writes,
}

/// What every family says of its operations.
pub trait Family: Debug {
    /// What the passes may do with it.
    fn effect(&self) -> Effect;

    /// The invocations that must reach it together.
    fn collective(&self) -> Option<Scope> {
        None
    }

    /// Whether it changes the memory that its access names.
    fn writes_access(&self) -> bool {
        self.effect() == Effect::Writes
    }

    /// Whether it is well typed, with or without an access.
    fn accepts(&self, operands: &[Type], result: Option<Type>, has_access: bool) -> bool;
}

/// An operation and its operands. In a poisoned invocation the access is guarded, and the operands
/// may be garbage.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    /// Which operation it is.
    pub intrinsic: Intrinsic,
    /// The memory that it touches.
    pub access: Option<Access>,
    /// Its other operands, in the order that the operation states.
    pub operands: Vec<Value>,
}

impl Call {
    /// See [`Family::effect`].
    pub fn effect(&self) -> Effect {
        self.intrinsic.family().effect()
    }

    /// See [`Family::writes_access`].
    pub fn writes_access(&self) -> bool {
        self.access.is_some() && self.intrinsic.family().writes_access()
    }
}
