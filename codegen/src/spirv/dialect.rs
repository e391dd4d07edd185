//! What the two kinds of module do differently. [`vulkan`](super::vulkan) and
//! [`kernel`](super::kernel) each say how.

use rspirv::dr::{self, Operand};
use rspirv::spirv::{self, MemorySemantics};
use spirl_targets::Target;

use super::writer::{Id, Writer};
use crate::Argument;
use crate::ir::intrinsic::{Ordering, Reach};
use crate::ir::{Kernel, Type};

/// A pointer, and the memory operands that a load or a store through it takes.
pub(super) struct Pointer {
    pub id: Id,
    pub operands: Vec<Operand>,
}

/// What a pointer points at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Pointee {
    Value(Type),
    /// A 16-bit float, which the IR has no type for.
    Half,
}

impl From<Type> for Pointee {
    fn from(ty: Type) -> Self {
        Self::Value(ty)
    }
}

impl Pointee {
    pub fn ty(self, w: &mut Writer) -> Id {
        match self {
            Self::Value(ty) => w.ty(ty),
            Self::Half => w.float_type(16),
        }
    }

    pub fn bytes(self) -> u32 {
        if let Self::Value(ty) = self {
            ty.bytes()
        } else {
            2
        }
    }
}

/// An *address* is the place of a byte in a buffer: an integer in one dialect, and a pointer in the
/// other.
pub(super) trait Dialect {
    /// Gives the value of each argument, at the start of the entry point. Those that are `constant`
    /// point at memory that nothing writes.
    fn arguments(
        &mut self,
        w: &mut Writer,
        arguments: &[Argument],
        constant: &dyn Fn(&Argument) -> bool,
    ) -> Vec<Id>;

    fn address_type(&self, w: &mut Writer) -> Id;

    /// The address that is `bytes`, an `I64`, past another.
    fn advance(&self, w: &mut Writer, address: Id, bytes: Id) -> Id;

    fn buffer_pointer(
        &mut self,
        w: &mut Writer,
        address: Id,
        pointee: Pointee,
        align: u32,
        writable: bool,
    ) -> Pointer;

    /// The type of a component of the built-in variables that have three.
    fn position_type(&self) -> Type;

    fn scope(&self, reach: Reach) -> spirv::Scope;

    /// Semantics that order workgroup memory, and `buffers` too. Relaxed ones name no memory.
    fn semantics(&self, ordering: Ordering, buffers: bool) -> MemorySemantics;

    /// Declares the memory model, the entry point and its modes, and closes the module.
    fn finish(&self, w: Writer, kernel: &Kernel, target: &Target) -> dr::Module;
}

/// The bits of an ordering that both dialects share.
pub(super) fn order(ordering: Ordering) -> MemorySemantics {
    match ordering {
        Ordering::Relaxed => MemorySemantics::RELAXED,
        Ordering::Acquire => MemorySemantics::ACQUIRE | MemorySemantics::WORKGROUP_MEMORY,
        Ordering::Release => MemorySemantics::RELEASE | MemorySemantics::WORKGROUP_MEMORY,
        Ordering::AcquireRelease => {
            MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY
        }
    }
}
