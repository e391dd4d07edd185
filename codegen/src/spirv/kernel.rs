//! What is particular to Level Zero: an OpenCL-style kernel, whose arguments are parameters and
//! whose pointers are real.

use rspirv::dr::{self, Operand::IdRef};
use rspirv::spirv::{
    self, AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel,
    FunctionParameterAttribute, MemoryAccess, MemoryModel, MemorySemantics, Op as Code,
    StorageClass,
};
use spirl_targets::{Target, TargetInternals};

use super::dialect::{self, Dialect, Pointee, Pointer};
use super::writer::{Id, Writer, directive, ids};
use crate::Argument;
use crate::ir::intrinsic::{Ordering, Reach};
use crate::ir::{Kernel, Type};

pub(super) struct OpenCl;

/// Drivers link a kernel with their own library, so its name must be plain and must be none of
/// theirs, nor `main`.
pub(super) fn entry_point(kernel: &Kernel) -> String {
    format!(
        "spirl_{}",
        kernel
            .name
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_")
    )
}

/// Views a pointer to bytes as a pointer to `pointee`.
pub(super) fn typed(
    w: &mut Writer,
    class: StorageClass,
    address: Id,
    pointee: Pointee,
    align: u32,
) -> Pointer {
    let ty = pointee.ty(w);
    let ty = w.pointer_type(class, ty);
    let id = if pointee == Type::I8.into() {
        address
    } else {
        w.compute(Code::Bitcast, ty, ids(&[address]))
    };
    Pointer {
        id,
        operands: vec![MemoryAccess::ALIGNED.into(), align.into()],
    }
}

/// Declares an allocation of workgroup memory. It is plain bytes, since any pointer may be made
/// from one to them.
pub(super) fn workgroup_bytes(w: &mut Writer, bytes: u32) -> Id {
    let ty = w.array_type(Type::I8, bytes);
    let variable = w.global(StorageClass::Workgroup, ty);
    w.decorate(variable, Decoration::Alignment, Some(16u32.into()));
    variable
}

/// Declares a constant table outside the function, so that no invocation has to copy it.
pub(super) fn table(w: &mut Writer, ty: Id, contents: Id) -> Id {
    const CLASS: StorageClass = StorageClass::UniformConstant;
    let ty = w.pointer_type(CLASS, ty);
    let variable = w.declare(
        Code::Variable,
        Some(ty),
        vec![CLASS.into(), IdRef(contents)],
    );
    w.decorate(variable, Decoration::Constant, None);
    w.interface.push(variable);
    variable
}

/// `OpBitReverse` takes an extension here. Compilers know this idiom for it.
pub(super) fn reverse_bits(w: &mut Writer, value: Id) -> Id {
    let steps = [
        (1, 0x5555_5555),
        (2, 0x3333_3333),
        (4, 0x0f0f_0f0f),
        (8, 0x00ff_00ff),
        (16, 0x0000_ffff),
    ];
    steps.into_iter().fold(value, |value, (shift, mask)| {
        let shift = w.int(shift);
        let mask = w.int(mask);
        let mut op = |code, a, b| w.op(code, Type::I32, &[a, b]);
        let high = op(Code::ShiftRightLogical, value, shift);
        let low = op(Code::BitwiseAnd, value, mask);
        let high = op(Code::BitwiseAnd, high, mask);
        let low = op(Code::ShiftLeftLogical, low, shift);
        op(Code::BitwiseOr, high, low)
    })
}

impl Dialect for OpenCl {
    fn arguments(
        &mut self,
        w: &mut Writer,
        arguments: &[Argument],
        constant: &dyn Fn(&Argument) -> bool,
    ) -> Vec<Id> {
        let parameter = |argument: &Argument| {
            let ty = if argument.is_pointer {
                self.address_type(w)
            } else {
                w.ty(argument.ty())
            };
            let id = w.parameter(ty);
            if constant(argument) {
                for attribute in [
                    FunctionParameterAttribute::NoAlias,
                    FunctionParameterAttribute::NoWrite,
                ] {
                    w.decorate(id, Decoration::FuncParamAttr, Some(attribute.into()));
                }
            }
            id
        };
        arguments.iter().map(parameter).collect()
    }

    fn address_type(&self, w: &mut Writer) -> Id {
        let byte = w.ty(Type::I8);
        w.pointer_type(StorageClass::CrossWorkgroup, byte)
    }

    // Not the in-bounds form: the offset of a guarded access may be anything.
    fn advance(&self, w: &mut Writer, address: Id, bytes: Id) -> Id {
        let ty = self.address_type(w);
        w.compute(Code::PtrAccessChain, ty, ids(&[address, bytes]))
    }

    fn buffer_pointer(
        &mut self,
        w: &mut Writer,
        address: Id,
        pointee: Pointee,
        align: u32,
        _: bool,
    ) -> Pointer {
        typed(w, StorageClass::CrossWorkgroup, address, pointee, align)
    }

    fn position_type(&self) -> Type {
        Type::I64
    }

    fn scope(&self, reach: Reach) -> spirv::Scope {
        match reach {
            Reach::Subgroup => spirv::Scope::Subgroup,
            Reach::Workgroup => spirv::Scope::Workgroup,
            Reach::Device => spirv::Scope::Device,
        }
    }

    fn semantics(&self, ordering: Ordering, buffers: bool) -> MemorySemantics {
        let mut semantics = dialect::order(ordering);
        semantics.set(
            MemorySemantics::CROSS_WORKGROUP_MEMORY,
            buffers && ordering != Ordering::Relaxed,
        );
        semantics
    }

    fn finish(&self, mut w: Writer, kernel: &Kernel, target: &Target) -> dr::Module {
        for capability in [Capability::Addresses, Capability::Kernel, Capability::Int64] {
            w.require(capability);
        }
        let models = vec![
            AddressingModel::Physical64.into(),
            MemoryModel::OpenCL.into(),
        ];
        w.module.memory_model = Some(directive(Code::MemoryModel, models));

        let main = w.entry_point(ExecutionModel::Kernel, &entry_point(kernel));
        w.mode(main, ExecutionMode::LocalSize, &kernel.workgroup);
        if let Some(width) = kernel.subgroup_size {
            w.require(Capability::SubgroupDispatch);
            w.mode(main, ExecutionMode::SubgroupSize, &[width]);
        } else if target.quirks().faulty_vectoriser {
            // Saying that the code is in `float4`s already turns it off. Subgroups cannot do
            // without it.
            w.mode(main, ExecutionMode::VecTypeHint, &[4 << 16 | 5]);
        }
        if !kernel.fast_math {
            w.mode(main, ExecutionMode::ContractionOff, &[]);
        }
        // Intel's runtime for processors takes nothing later.
        w.finish(main, (1, 4))
    }
}
