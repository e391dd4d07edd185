//! What is particular to Vulkan: a compute shader, whose arguments are push constants, and its
//! memory model.

use rspirv::dr::{self, Operand::IdRef};
use rspirv::spirv::{
    self, AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, FPFastMathMode,
    MemoryAccess, MemoryModel, MemorySemantics, Op as Code, StorageClass,
};
use rustc_hash::FxHashMap;
use spirl_targets::{Features, Target};

use super::dialect::{self, Dialect, Pointee, Pointer};
use super::writer::{Id, Writer, directive, ids};
use crate::Argument;
use crate::ir::intrinsic::{Ordering, Reach};
use crate::ir::{Intrinsic, Kernel, Op, Type, walk};

pub(super) const ENTRY_POINT: &str = "main";

pub(super) struct Vulkan {
    /// Such a module keeps to what wgpu can read: logical addressing, and GLSL's memory model.
    uses_descriptors: bool,
    /// Pointer types of buffers, by element type and by whether they are writable.
    references: FxHashMap<(Pointee, bool), Id>,
}

impl Vulkan {
    pub fn new(target: &Target) -> Self {
        Self {
            uses_descriptors: target.uses_descriptors,
            references: FxHashMap::default(),
        }
    }
}

/// Points into a workgroup variable. Barriers order only the accesses that are marked as not
/// private.
pub(super) fn shared_pointer(w: &mut Writer, pointee: impl Into<Pointee>, path: &[Id]) -> Pointer {
    let operands = if w.uses_descriptors {
        Vec::new()
    } else {
        vec![MemoryAccess::NON_PRIVATE_POINTER.into()]
    };
    Pointer {
        id: w.chain(StorageClass::Workgroup, pointee, path),
        operands,
    }
}

impl Writer {
    /// Declares what it takes to have numbers of this size in a buffer.
    pub fn require_storage(&mut self, bytes: u32) {
        match bytes {
            1 => self.require(Capability::StorageBuffer8BitAccess),
            2 => self.require(Capability::StorageBuffer16BitAccess),
            _ => {}
        }
    }
}

impl Dialect for Vulkan {
    fn arguments(
        &mut self,
        w: &mut Writer,
        arguments: &[Argument],
        _: &dyn Fn(&Argument) -> bool,
    ) -> Vec<Id> {
        if arguments.is_empty() {
            return Vec::new();
        }
        let types = arguments
            .iter()
            .map(|argument| IdRef(w.ty(argument.ty())))
            .collect();
        let block = w.declare(Code::TypeStruct, None, types);
        w.decorate(block, Decoration::Block, None);
        let (class, variable) = match self.uses_descriptors {
            true => (
                StorageClass::StorageBuffer,
                w.bind(
                    block,
                    arguments.len() as u32,
                    super::bindings::ARGUMENTS,
                    false,
                ),
            ),
            false => (
                StorageClass::PushConstant,
                w.global(StorageClass::PushConstant, block),
            ),
        };
        let read = |(member, argument): (u32, &Argument)| {
            w.decorate_member(
                block,
                member,
                Decoration::Offset,
                Some(argument.offset.into()),
            );
            let member = w.int(member);
            let pointer = w.chain(class, argument.ty(), &[variable, member]);
            w.op(Code::Load, argument.ty(), &[pointer])
        };
        (0..).zip(arguments).map(read).collect()
    }

    fn address_type(&self, w: &mut Writer) -> Id {
        w.ty(Type::I64)
    }

    fn advance(&self, w: &mut Writer, address: Id, bytes: Id) -> Id {
        w.op(Code::IAdd, Type::I64, &[address, bytes])
    }

    /// Points at the first element of an array at `address`, as GLSL's `buffer_reference` does. The
    /// array is what tiles must point into, and its decorations are what lets a driver treat a
    /// slice as constant.
    fn buffer_pointer(
        &mut self,
        w: &mut Writer,
        address: Id,
        pointee: Pointee,
        align: u32,
        writable: bool,
    ) -> Pointer {
        const CLASS: StorageClass = StorageClass::PhysicalStorageBuffer;
        let reference = *self
            .references
            .entry((pointee, writable))
            .or_insert_with(|| {
                let element = pointee.ty(w);
                w.require_storage(pointee.bytes());
                let array = w.declare(Code::TypeRuntimeArray, None, ids(&[element]));
                w.decorate(array, Decoration::ArrayStride, Some(pointee.bytes().into()));
                let block = w.declare(Code::TypeStruct, None, ids(&[array]));
                w.decorate(block, Decoration::Block, None);
                w.decorate_member(block, 0, Decoration::Offset, Some(0u32.into()));
                if !writable {
                    w.decorate_member(block, 0, Decoration::Restrict, None);
                    w.decorate_member(block, 0, Decoration::NonWritable, None);
                }
                w.pointer_type(CLASS, block)
            });
        let block = w.compute(Code::ConvertUToPtr, reference, ids(&[address]));
        let zero = w.int(0);
        let mut access = MemoryAccess::ALIGNED;
        access.set(MemoryAccess::NON_PRIVATE_POINTER, writable);
        Pointer {
            id: w.chain(CLASS, pointee, &[block, zero, zero]),
            operands: vec![access.into(), align.into()],
        }
    }

    fn position_type(&self) -> Type {
        Type::I32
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

    fn semantics(&self, ordering: Ordering, buffers: bool) -> MemorySemantics {
        use Ordering::*;
        let mut semantics = dialect::order(ordering);
        semantics.set(
            MemorySemantics::UNIFORM_MEMORY,
            buffers && ordering != Relaxed,
        );
        if self.uses_descriptors {
            return semantics;
        }
        semantics.set(
            MemorySemantics::MAKE_AVAILABLE,
            matches!(ordering, Release | AcquireRelease),
        );
        semantics.set(
            MemorySemantics::MAKE_VISIBLE,
            matches!(ordering, Acquire | AcquireRelease),
        );
        semantics
    }

    fn finish(&self, mut w: Writer, kernel: &Kernel, target: &Target) -> dr::Module {
        w.require(Capability::Shader);
        let models = if self.uses_descriptors {
            vec![AddressingModel::Logical.into(), MemoryModel::GLSL450.into()]
        } else {
            w.require(Capability::VulkanMemoryModel);
            w.require(Capability::PhysicalStorageBufferAddresses);
            vec![
                AddressingModel::PhysicalStorageBuffer64.into(),
                MemoryModel::Vulkan.into(),
            ]
        };
        w.module.memory_model = Some(directive(Code::MemoryModel, models));

        let main = w.entry_point(ExecutionModel::GLCompute, ENTRY_POINT);
        w.mode(main, ExecutionMode::LocalSize, &kernel.workgroup);

        // Otherwise a driver may choose which lanes meet at an operation of the subgroup.
        let mut counts_lanes = false;
        walk(&kernel.body, &mut |inst| {
            counts_lanes |= matches!(inst.op, Op::Any(_) | Op::Shuffle { .. })
                || matches!(&inst.op, Op::Intrinsic(call) if matches!(call.intrinsic, Intrinsic::Group(_)));
        });
        if counts_lanes && target.features.maximal_reconvergence {
            w.module.extensions.push(directive(
                Code::Extension,
                vec!["SPV_KHR_maximal_reconvergence".into()],
            ));
            w.mode(main, ExecutionMode::MaximallyReconvergesKHR, &[]);
        }

        float_modes(&mut w, main, target.features, !kernel.fast_math);
        // From 1.6 on, a driver may vary the subgroup size without being asked. Matrices pin it.
        let is_extended = w
            .needs
            .iter()
            .any(|need| need.extension() == Some("SPV_NV_cooperative_matrix2"));
        w.finish(main, (1, 5 + u8::from(is_extended)))
    }
}

/// Left alone, a driver may round either way, flush subnormals, and assume that there is no NaN,
/// infinity or -0.
fn float_modes(w: &mut Writer, main: Id, features: Features, exact: bool) {
    let widths: Vec<_> = [16, 32, 64]
        .into_iter()
        .filter(|&bits| w.has_floats(bits))
        .collect();
    // Some devices have one rounding mode for several widths, so all three are named.
    let all_nearest = exact && features.nearest_rounding && !widths.is_empty();
    // This reaches the extended instructions too, such as `Fma` and `Floor`, which the older mode
    // does not.
    let has_defaults = exact && features.exact_floats;
    let nearest = (ExecutionMode::RoundingModeRTE, Capability::RoundingModeRTE);
    let subnormals = (ExecutionMode::DenormPreserve, Capability::DenormPreserve);
    let special = (
        ExecutionMode::SignedZeroInfNanPreserve,
        Capability::SignedZeroInfNanPreserve,
    );
    for (bits, keeps_subnormals, keeps_special) in [
        (16, features.float16, features.float16),
        (
            32,
            exact && features.subnormals32,
            exact && features.special_values32,
        ),
        (
            64,
            exact && features.subnormals64,
            exact && features.special_values64,
        ),
    ] {
        let is_used = widths.contains(&bits);
        for ((mode, capability), wanted) in [
            (
                nearest,
                all_nearest || is_used && bits == 16 && features.float16,
            ),
            (subnormals, is_used && keeps_subnormals),
            (special, is_used && keeps_special && !has_defaults),
        ] {
            if wanted {
                w.require(capability);
                w.mode(main, mode, &[bits]);
            }
        }
        if is_used && has_defaults {
            w.require(Capability::FloatControls2);
            let mode = ExecutionMode::FPFastMathDefault.into();
            let none = w.int(FPFastMathMode::NONE.bits());
            let operands = vec![IdRef(main), mode, IdRef(w.float_type(bits)), IdRef(none)];
            w.module
                .execution_modes
                .push(directive(Code::ExecutionModeId, operands));
        }
    }
}
