//! Atomics, fences and split barriers.

use super::{Effect, Family};
use crate::ir::{Access, Inst, Intrinsic, Kernel, Op, Scope, Type, Value};

/// The orderings of the Vulkan memory model. They cover buffers and workgroup memory alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ordering {
    /// Orders no other access.
    Relaxed,
    /// Later accesses stay after it.
    Acquire,
    /// Earlier accesses stay before it.
    Release,
    /// Both acquires and releases.
    AcquireRelease,
}

/// The invocations among which an access is atomic, or a fence orders memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Reach {
    /// Those of one subgroup.
    Subgroup,
    /// Those of one workgroup.
    Workgroup,
    /// All that run on the device.
    Device,
}

/// What an atomic does. All but `Store` give the old value, and unless stated each takes one
/// operand of that type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    /// Reads, and takes no operand.
    Load,
    /// Writes.
    Store,
    /// Writes, and gives the old value.
    Exchange,
    /// Takes the new value, then the expected one. On failure it is a load with this ordering.
    CompareExchange(Ordering),
    /// Adds, and wraps.
    Add,
    /// Subtracts, and wraps.
    Sub,
    /// Keeps the bits that are set in both.
    And,
    /// Keeps the bits that are set in either.
    Or,
    /// Keeps the bits that differ.
    Xor,
    /// Keeps the lesser unsigned integer.
    UMin,
    /// Keeps the greater unsigned integer.
    UMax,
    /// Keeps the lesser signed integer.
    SMin,
    /// Keeps the greater signed integer.
    SMax,
    /// Adds floats.
    FAdd,
    /// Keeps the lesser float. A NaN loses to a number.
    FMin,
    /// Keeps the greater float. A NaN loses to a number.
    FMax,
}

impl AtomicOp {
    /// Whether it is arithmetic on floats.
    pub fn is_on_floats(self) -> bool {
        matches!(self, Self::FAdd | Self::FMin | Self::FMax)
    }
}

/// An atomic access.
///
/// Arithmetic on integers takes an `I32` or an `I64`. Loads, stores and exchanges take an `I16`
/// too. Arithmetic on floats takes an `F32`, an `F64`, or the bits of an `f16` in an `I16`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Atomic {
    /// What it does.
    pub op: AtomicOp,
    /// How it orders other accesses.
    pub ordering: Ordering,
    /// The invocations among which it is atomic.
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
        let atomic = Self {
            op,
            ordering: Ordering::Relaxed,
            reach: Reach::Workgroup,
        };
        Intrinsic::Atomic(atomic).call(Some(access), stored)
    }

    /// The atomic that an instruction is, and the type that it works on.
    pub fn of(kernel: &Kernel, inst: &Inst) -> Option<(Self, Type)> {
        let Op::Intrinsic(call) = &inst.op else {
            return None;
        };
        let Intrinsic::Atomic(atomic) = call.intrinsic else {
            return None;
        };
        let value = inst.result.or(call.operands.first().copied())?;
        Some((atomic, kernel.ty(value)))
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
        let has_result = self.op != Store;
        has_access && fits && operands == vec![ty; count] && result.is_some() == has_result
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
        let expected = match self {
            Self::Fence(Ordering::Relaxed, _) => return false,
            Self::Faulted => Some(Type::Bool),
            Self::Fence(..) | Self::Sequential(_) | Self::Arrive | Self::Wait => None,
        };
        operands.is_empty() && result == expected && !has_access
    }
}
