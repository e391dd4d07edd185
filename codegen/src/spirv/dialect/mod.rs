//! What the two kinds of module do differently: a compute shader for [`Vulkan`], and an
//! OpenCL-style kernel ([`OpenCl`]) for Level Zero.

mod float_modes;
mod kernel;
mod vulkan;

use rspirv::dr::{self, Operand};
use rspirv::spirv::{self, MemorySemantics, StorageClass};
use spirl_targets::Target;

pub(super) use self::kernel::OpenCl;
pub(super) use self::vulkan::Vulkan;
use super::table::Opcode;
use super::writer::{Id, Pointee, Writer};
use crate::Argument;
use crate::ir::intrinsic::{Ordering, Reach};
use crate::ir::{Kernel, Type};

/// Where buffers are behind descriptors: the bindings of the arguments, of the fault record, and of
/// the first slice. The other slices follow, in order.
pub(super) const ARGUMENTS_BINDING: u32 = 0;
pub(super) const FAULTS_BINDING: u32 = 1;
pub(super) const FIRST_SLICE_BINDING: u32 = 2;

/// A pointer, and the memory operands that a load or a store through it takes.
pub(super) struct Pointer {
    pub id: Id,
    pub operands: Vec<Operand>,
}

/// Whether a kernel may write a buffer. If not, nothing writes it while the kernel runs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Mutability {
    ReadOnly,
    Writable,
}

/// The memory that a barrier, a fence or an atomic orders.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ordered {
    WorkgroupMemory,
    /// Buffers as well.
    All,
}

/// An *address* is the place of a byte in a buffer: an integer in one dialect, and a pointer in the
/// other.
pub(super) trait Dialect {
    fn entry_point(&self, kernel: &Kernel) -> String;

    /// Gives the value of each argument, at the start of the entry point. One that `is_constant`
    /// points at memory that nothing writes.
    fn arguments(
        &mut self,
        w: &mut Writer,
        arguments: &[Argument],
        is_constant: &dyn Fn(&Argument) -> bool,
    ) -> Vec<Id>;

    fn address_type(&self, w: &mut Writer) -> Id;

    /// The address whose bits are an `I64`.
    fn address_from_integer(&self, w: &mut Writer, bits: Id) -> Id;

    /// The address that is `bytes`, an `I64`, past another.
    fn advance(&self, w: &mut Writer, address: Id, bytes: Id) -> Id;

    /// Points at an address that is a multiple of `align`.
    fn buffer_pointer(
        &mut self,
        w: &mut Writer,
        address: Id,
        pointee: Pointee,
        align: u32,
        mutability: Mutability,
    ) -> Pointer;

    /// Whether a pointer into workgroup memory may be cast to another type. If not, an access must
    /// have the type of its array's elements.
    fn casts_shared_pointers(&self) -> bool;

    /// Declares an allocation of workgroup memory, whose type is `array`.
    fn declare_shared(&self, w: &mut Writer, array: Id) -> Id;

    /// The memory operands of an access to workgroup memory.
    fn shared_operands(&self, align: u32) -> Vec<Operand>;

    /// Where a constant table with such elements is held.
    fn table_class(&self, element: Type) -> StorageClass;

    /// The type of a component of the built-in variables that have three.
    fn position_type(&self) -> Type;

    /// Decorates the result of any instruction, if it needs that to be as exact, or as loose, as
    /// the kernel asks.
    fn mark_float(&self, w: &mut Writer, opcode: Opcode, result: Id, fast_math: bool);

    fn scope(&self, reach: Reach) -> spirv::Scope;

    /// Relaxed semantics name no memory.
    fn semantics(&self, ordering: Ordering, ordered: Ordered) -> MemorySemantics;

    /// Declares the memory model, the entry point and its modes, and closes the module.
    fn finish(&self, w: Writer, kernel: &Kernel, target: &Target) -> dr::Module;
}

/// The semantics that both dialects share. `buffers` is the dialect's bit for those.
fn semantics(ordering: Ordering, ordered: Ordered, buffers: MemorySemantics) -> MemorySemantics {
    let order = match ordering {
        Ordering::Relaxed => return MemorySemantics::RELAXED,
        Ordering::Acquire => MemorySemantics::ACQUIRE,
        Ordering::Release => MemorySemantics::RELEASE,
        Ordering::AcquireRelease => MemorySemantics::ACQUIRE_RELEASE,
    };
    match ordered {
        Ordered::WorkgroupMemory => order | MemorySemantics::WORKGROUP_MEMORY,
        Ordered::All => order | MemorySemantics::WORKGROUP_MEMORY | buffers,
    }
}
