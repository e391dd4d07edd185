//! The operations that the passes need not understand, a file for each family.
//!
//! A pass sees a [`Call`]'s operands, its one access to memory, its [`Effect`] and whether it is a
//! collective.

mod atomic;
mod fpga;
mod group;
mod image;
mod instruction;
mod matrix;
mod number;
mod raw;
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
pub use transfer::Transfer;

use super::{Access, Op, Scope, Type, Value};

/// Which operation a [`Call`] is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Intrinsic {
    Address(Address),
    Instruction(Instruction),
    Fpga(Fpga),
    Atomic(Atomic),
    Sync(Sync),
    Group(Group),
    Transfer(Transfer),
    Image(Image),
    Matrix(Cooperative),
    Number(Box<Number>),
    Raw(Box<Raw>),
}

impl Intrinsic {
    /// What the passes and the verifier ask.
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
    /// It stays in its place, but goes if its result is not needed.
    Reads,
    /// It stays.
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
/// may be junk.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Call {
    pub intrinsic: Intrinsic,
    pub access: Option<Access>,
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
