//! What is particular to Vulkan: a compute shader, whose arguments are push constants, and its
//! memory model.

use rspirv::dr::{self, Operand};
use rspirv::spirv::{
    self, AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, MemoryAccess,
    MemoryModel, MemorySemantics, Op as Code, StorageClass,
};
use rustc_hash::FxHashMap;
use spirl_targets::Target;

use super::{ARGUMENTS_BINDING, Dialect, Mutability, Ordered, Pointer, float_modes};
use crate::Argument;
use crate::ir::intrinsic::{Ordering, Reach};
use crate::ir::{Intrinsic, Kernel, Op, Type, walk};
use crate::spirv::table::Opcode;
use crate::spirv::writer::{Id, Pointee, Version, Writer, ids};

pub(in crate::spirv) struct Vulkan {
    /// Such a module keeps to what wgpu can read: logical addressing, and GLSL's memory model.
    uses_descriptors: bool,
    /// Whether one mode of the entry point can make all floats exact.
    has_exact_mode: bool,
    /// The types of [`reference_type`] so far.
    references: FxHashMap<(Pointee, Mutability), Id>,
}

impl Vulkan {
    pub fn new(target: &Target) -> Self {
        Self {
            uses_descriptors: target.uses_descriptors,
            has_exact_mode: target.features.exact_floats,
            references: FxHashMap::default(),
        }
    }
}

impl Dialect for Vulkan {
    fn entry_point(&self, _: &Kernel) -> String {
        "main".into()
    }

    fn arguments(
        &mut self,
        w: &mut Writer,
        arguments: &[Argument],
        _: &dyn Fn(&Argument) -> bool,
    ) -> Vec<Id> {
        if arguments.is_empty() {
            return Vec::new();
        }
        let members: Vec<_> = arguments.iter().map(|word| w.ty(word.ty())).collect();
        let block = w.declare(Code::TypeStruct, None, ids(&members));
        w.decorate(block, Decoration::Block);
        let class = if self.uses_descriptors {
            StorageClass::StorageBuffer
        } else {
            StorageClass::PushConstant
        };
        let variable = w.global(class, block);
        if self.uses_descriptors {
            for member in 0..members.len() as u32 {
                w.decorate_member(block, member, Decoration::NonWritable);
            }
            w.bind(variable, ARGUMENTS_BINDING);
        }
        let mut values = Vec::new();
        for (member, argument) in (0..).zip(arguments) {
            w.place_member(block, member, argument.offset);
            let member = w.int(member);
            let pointer = w.chain(class, argument.ty(), &[variable, member]);
            values.push(w.op(Code::Load, argument.ty(), &[pointer]));
        }
        values
    }

    fn address_type(&self, w: &mut Writer) -> Id {
        w.ty(Type::I64)
    }

    fn address_from_integer(&self, _: &mut Writer, bits: Id) -> Id {
        bits
    }

    fn advance(&self, w: &mut Writer, address: Id, bytes: Id) -> Id {
        w.op(Code::IAdd, Type::I64, &[address, bytes])
    }

    /// Points at the first element of an array at `address`, as GLSL's `buffer_reference` does.
    fn buffer_pointer(
        &mut self,
        w: &mut Writer,
        address: Id,
        pointee: Pointee,
        align: u32,
        mutability: Mutability,
    ) -> Pointer {
        let known = self.references.entry((pointee, mutability));
        let reference = *known.or_insert_with(|| reference_type(w, pointee, mutability));
        let block = w.compute(Code::ConvertUToPtr, reference, ids(&[address]));
        let zero = w.int(0);
        let first = [block, zero, zero];
        let access = match mutability {
            Mutability::ReadOnly => MemoryAccess::ALIGNED,
            Mutability::Writable => MemoryAccess::ALIGNED | MemoryAccess::NON_PRIVATE_POINTER,
        };
        Pointer {
            id: w.chain(StorageClass::PhysicalStorageBuffer, pointee, &first),
            operands: vec![access.into(), align.into()],
        }
    }

    fn casts_shared_pointers(&self) -> bool {
        false
    }

    fn declare_shared(&self, w: &mut Writer, array: Id) -> Id {
        w.global(StorageClass::Workgroup, array)
    }

    /// In Vulkan's memory model, barriers order only the accesses that are marked as not private.
    fn shared_operands(&self, _: u32) -> Vec<Operand> {
        if self.uses_descriptors {
            Vec::new()
        } else {
            vec![MemoryAccess::NON_PRIVATE_POINTER.into()]
        }
    }

    fn table_class(&self, _: Type) -> StorageClass {
        StorageClass::Function
    }

    fn position_type(&self) -> Type {
        Type::I32
    }

    /// Vulkan's floats are loose unless the entry point or each result says otherwise.
    fn mark_float(&self, w: &mut Writer, opcode: Opcode, result: Id, fast_math: bool) {
        if !fast_math && !self.has_exact_mode && opcode.contracts() {
            w.decorate(result, Decoration::NoContraction);
        }
    }

    fn scope(&self, reach: Reach) -> spirv::Scope {
        match reach {
            Reach::Subgroup => spirv::Scope::Subgroup,
            Reach::Workgroup => spirv::Scope::Workgroup,
            Reach::Device if self.uses_descriptors => spirv::Scope::Device,
            // `Device` scope would need a feature of its own, and every launch is on one queue.
            Reach::Device => spirv::Scope::QueueFamily,
        }
    }

    fn semantics(&self, ordering: Ordering, ordered: Ordered) -> MemorySemantics {
        let semantics = super::semantics(ordering, ordered, MemorySemantics::UNIFORM_MEMORY);
        if self.uses_descriptors {
            return semantics;
        }
        // In Vulkan's memory model, an ordering alone moves no write from one cache to another.
        let available = MemorySemantics::MAKE_AVAILABLE;
        let visible = MemorySemantics::MAKE_VISIBLE;
        match ordering {
            Ordering::Relaxed => semantics,
            Ordering::Release => semantics | available,
            Ordering::Acquire => semantics | visible,
            Ordering::AcquireRelease => semantics | available | visible,
        }
    }

    fn finish(&self, mut w: Writer, kernel: &Kernel, target: &Target) -> dr::Module {
        w.require(Capability::Shader);
        if self.uses_descriptors {
            w.memory_model(AddressingModel::Logical, MemoryModel::GLSL450);
        } else {
            w.require(Capability::VulkanMemoryModel);
            w.require(Capability::PhysicalStorageBufferAddresses);
            w.memory_model(
                AddressingModel::PhysicalStorageBuffer64,
                MemoryModel::Vulkan,
            );
        }

        let main = w.entry_point(ExecutionModel::GLCompute, &self.entry_point(kernel));
        w.mode(
            main,
            ExecutionMode::LocalSize,
            &kernel.dispatched_workgroup(),
        );
        // Otherwise a driver may choose which lanes meet at an operation of the subgroup.
        if target.features.maximal_reconvergence && depends_on_active_lanes(kernel) {
            w.extension("SPV_KHR_maximal_reconvergence");
            w.mode(main, ExecutionMode::MaximallyReconvergesKHR, &[]);
        }
        float_modes::declare(&mut w, main, target, kernel.fast_math);

        let version = version(&w);
        w.finish(main, version)
    }
}

/// The type of a pointer to an array in a buffer. The array is what a matrix's access must point
/// into, and its decorations are what lets a driver treat a slice as constant.
fn reference_type(w: &mut Writer, pointee: Pointee, mutability: Mutability) -> Id {
    let element = pointee.ty(w);
    w.require_storage(pointee.bytes());
    let array = w.declare(Code::TypeRuntimeArray, None, ids(&[element]));
    let block = w.block_type(array, pointee.bytes());
    if mutability == Mutability::ReadOnly {
        w.decorate_member(block, 0, Decoration::Restrict);
        w.decorate_member(block, 0, Decoration::NonWritable);
    }
    w.pointer_type(StorageClass::PhysicalStorageBuffer, block)
}

fn depends_on_active_lanes(kernel: &Kernel) -> bool {
    let mut found = false;
    walk(&kernel.body, &mut |inst| {
        found |= match &inst.op {
            Op::Any(_) | Op::Shuffle { .. } => true,
            Op::Intrinsic(call) => matches!(call.intrinsic, Intrinsic::Group(_)),
            _ => false,
        };
    });
    found
}

/// From SPIR-V 1.6 on, a driver may vary the subgroup size without being asked. So a module is 1.5,
/// unless it has an extension that demands more. That one's matrices pin the size.
fn version(w: &Writer) -> Version {
    let mut extensions = w.needs.iter().filter_map(|need| need.extension());
    let needs_1_6 = extensions.any(|name| name == "SPV_NV_cooperative_matrix2");
    let minor = if needs_1_6 { 6 } else { 5 };
    Version { major: 1, minor }
}
