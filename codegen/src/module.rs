//! A compiled kernel, and what a launch needs to know about it.

use std::{collections::BTreeSet, fmt};

use spirl_targets::Target;
use spirl_trace::Parameter;

use crate::{
    ir::{Kernel, Type},
    spirv,
    stack::with_large_stack,
};

/// How a module's matrices run on its target. Where they differ, this is the slowest way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum MatrixPath {
    /// Each operation is one instruction.
    Native,
    /// Each operation is several instructions on a smaller shape.
    Tiled,
    /// The lanes of the subgroup do the arithmetic themselves.
    Emulated,
}

impl fmt::Display for MatrixPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// The part of the fault record that loads read in place of their own, once a fault has stopped
/// them.
pub const HARMLESS_BYTES: u32 = 240;

/// Where in the fault record those bytes start.
pub(crate) const HARMLESS_OFFSET: u32 = 16;

/// The size of the whole record.
pub(crate) const FAULT_RECORD_BYTES: u32 = HARMLESS_OFFSET + HARMLESS_BYTES;

/// One word of a launch's packed arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Argument {
    /// Where it starts.
    pub offset: u32,
    /// Its size, 4 or 8.
    pub size: u32,
    /// Whether it is an address in device memory.
    pub is_pointer: bool,
}

impl Argument {
    /// The integer of its size.
    pub(crate) fn ty(self) -> Type {
        if self.size == 8 { Type::I64 } else { Type::I32 }
    }
}

/// How a launch packs its arguments. On Vulkan the bytes are the push constants.
#[derive(Clone, Debug, Default)]
pub struct ArgumentLayout {
    /// For each of [`Kernel::params`], the offset and the size (4 or 8) of its word. `None` if it
    /// is never read, or is in the [`Spill`].
    pub params: Vec<Option<(u32, u32)>>,
    /// Present when the kernel can fault: the offset of the fault record's 8-byte address, which a
    /// 4-byte base follows.
    ///
    /// The record is aligned to 16. Its first word is zero until a kernel writes `base + index + 1`
    /// there, `index` being into [`Kernel::faults`]. [`HARMLESS_BYTES`] follow from byte 16 on.
    pub fault_record: Option<u32>,
    /// Whether it uses a fault record. Behind a descriptor, that has no words here, and its base is
    /// zero.
    pub can_fault: bool,
    /// For each parameter that is a slice behind a descriptor and is used, its binding.
    pub bindings: Vec<Option<u32>>,
    /// Every word, by rising offset. On Level Zero these are the kernel's parameters, in order.
    pub arguments: Vec<Argument>,
    /// The size of the whole, a multiple of 4.
    pub bytes: u32,
    /// Present if the target has no room for all the words.
    pub spill: Option<Spill>,
}

/// The words that travel in a buffer, which is aligned to 8 and is only read.
#[derive(Clone, Debug)]
pub struct Spill {
    /// The offset of the buffer's 8-byte address among the other arguments.
    pub address: u32,
    /// For each of [`Kernel::params`] that is in the buffer, the offset and the size of its word.
    pub params: Vec<Option<(u32, u32)>>,
    /// The size of the buffer.
    pub bytes: u32,
}

/// A kernel compiled to SPIR-V for one [`Target`].
#[derive(Clone, Debug)]
pub struct Module {
    pub(crate) words: Vec<u32>,
    pub(crate) entry_point: String,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) target: Target,
    /// The final IR, which `words` was emitted from.
    pub(crate) ir: Kernel,
    pub(crate) layout: ArgumentLayout,
    pub(crate) matrix_path: Option<MatrixPath>,
}

impl Module {
    /// The SPIR-V binary.
    pub fn words(&self) -> &[u32] {
        &self.words
    }

    /// The name of its entry point: `main` on Vulkan, and the kernel's name after `spirl_` on Level
    /// Zero.
    pub fn entry_point(&self) -> &str {
        &self.entry_point
    }

    /// What a launch takes, in order. `#[comptime]` parameters are not among them.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// The target that it was compiled for.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The SPIR-V as text.
    pub fn disassemble(&self) -> String {
        with_large_stack(|| spirv::disassemble(&self.ir, &self.target))
            .unwrap_or_else(|error| error.to_string())
    }

    /// The invocations in a workgroup, on each axis.
    pub fn workgroup_size(&self) -> [u32; 3] {
        self.ir.workgroup
    }

    /// The subgroup width that the module must run at, if it depends on one.
    pub fn subgroup_size(&self) -> Option<u32> {
        self.ir.dispatched_subgroup_size()
    }

    /// The bytes of workgroup memory that it uses.
    pub fn shared_bytes(&self) -> u32 {
        self.ir.shared.iter().map(|shared| shared.bytes).sum()
    }

    /// How its matrices run, if it has any.
    pub fn matrix_path(&self) -> Option<MatrixPath> {
        self.matrix_path
    }

    /// The intrinsics that it runs as portable bodies, under their names in `spec/operations.md`.
    pub fn emulated(&self) -> Vec<&'static str> {
        let names: BTreeSet<_> = self.ir.emulated.iter().map(|&(name, _)| name).collect();
        names.into_iter().collect()
    }
}

/// What the back ends need of a module. It is a trait so that `spirl` can export [`Module`] without
/// it.
pub trait ModuleInternals {
    /// The IR that the module was emitted from, which the simulator runs.
    fn ir(&self) -> &Kernel;
    /// Where each word of the arguments goes.
    fn layout(&self) -> &ArgumentLayout;
}

impl ModuleInternals for Module {
    fn ir(&self) -> &Kernel {
        &self.ir
    }

    fn layout(&self) -> &ArgumentLayout {
        &self.layout
    }
}
