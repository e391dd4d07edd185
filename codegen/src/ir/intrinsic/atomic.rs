//! Atomics, fences and split barriers.

use super::{Effect, Family};
use crate::ir::{Access, Inst, Intrinsic, Kernel, Op, Scope, Type, Value};

/// The orderings of the Vulkan memory model. They cover buffers and workgroup memory alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Ordering {
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
}

/// The invocations among which an access is atomic, or a fence orders memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Reach {
    Subgroup,
    Workgroup,
    Device,
}

/// What an atomic does. All but `Store` give the old value, and all but `Load` take one operand of
/// that type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum AtomicOp {
    Load,
    Store,
    Exchange,
    /// Takes the new value, then the expected one. On failure it is a load with this ordering.
    CompareExchange(Ordering),
    Add,
    Sub,
    And,
    Or,
    Xor,
    UMin,
    UMax,
    SMin,
    SMax,
    /// On `F32`, `F64`, or the bits of an `f16` in an `I16`, like the next two.
    FAdd,
    /// A NaN loses to a number, like in the next one.
    FMin,
    FMax,
}

impl AtomicOp {
    /// Whether it is arithmetic on floats.
    pub fn is_on_floats(self) -> bool {
        matches!(self, Self::FAdd | Self::FMin | Self::FMax)
    }
}

/// An atomic access, on `I32` or `I64` unless its operation says otherwise. The first four take an
/// `I16` too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Atomic {
    pub op: AtomicOp,
    pub ordering: Ordering,
    pub reach: Reach,
}

impl Atomic {
    /// A relaxed load of workgroup memory, or with a value a store.
    pub fn relaxed(access: Access, stored: Option<Value>) -> Op {
        let op = if stored.is_some() {
            AtomicOp::Store
        } else {
            AtomicOp::Load
        };
        Intrinsic::Atomic(Self {
            op,
            ordering: Ordering::Relaxed,
            reach: Reach::Workgroup,
        })
        .call(Some(access), stored)
    }

    /// The atomic that an instruction is, and the type that it works on.
    pub fn of(kernel: &Kernel, inst: &Inst) -> Option<(Self, Type)> {
        let Op::Intrinsic(call) = &inst.op else {
            return None;
        };
        let Intrinsic::Atomic(atomic) = call.intrinsic else {
            return None;
        };
        Some((
            atomic,
            kernel.ty(inst.result.or(call.operands.first().copied())?),
        ))
    }
}

impl Family for Atomic {
    fn effect(&self) -> Effect {
        Effect::Writes
    }

    fn accepts(&self, operands: &[Type], result: Option<Type>, has_access: bool) -> bool {
        use AtomicOp::*;
        let Some(ty) = result.or(operands.first().copied()) else {
            return false;
        };
        let count = match self.op {
            Load => 0,
            CompareExchange(_) => 2,
            _ => 1,
        };
        let fits = match self.op {
            FAdd | FMin | FMax => ty.is_float() || ty == Type::I16,
            Load | Store | Exchange | CompareExchange(_) if ty == Type::I16 => true,
            _ => matches!(ty, Type::I32 | Type::I64),
        };
        has_access && fits && operands == vec![ty; count] && result.is_some() != (self.op == Store)
    }
}

/// Ordering with no access of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sync {
    /// A fence, as in C++. It is never relaxed.
    Fence(Ordering, Reach),
    /// A fence that acquires and releases, and is in one total order with the others of its kind.
    Sequential(Reach),
    /// Gives a `Bool`: whether a fault is on record.
    Faulted,
    /// The first half of a workgroup barrier: releases, and does not wait. The halves alternate.
    Arrive,
    /// The second half: waits until the whole workgroup has arrived, and acquires.
    Wait,
}

impl Family for Sync {
    fn effect(&self) -> Effect {
        Effect::Writes
    }

    fn collective(&self) -> Option<Scope> {
        matches!(self, Self::Arrive | Self::Wait).then_some(Scope::Workgroup)
    }

    fn accepts(&self, operands: &[Type], result: Option<Type>, has_access: bool) -> bool {
        operands.is_empty()
            && result == (*self == Self::Faulted).then_some(Type::Bool)
            && !has_access
            && !matches!(self, Self::Fence(Ordering::Relaxed, _))
    }
}
