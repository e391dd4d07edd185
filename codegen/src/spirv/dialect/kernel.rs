//! What is particular to Level Zero: an OpenCL-style kernel, whose arguments are parameters and
//! whose pointers are real.

use rspirv::dr::{self, Operand};
use rspirv::spirv::{
    self, AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, FPFastMathMode,
    FunctionParameterAttribute, MemoryAccess, MemoryModel, MemorySemantics, Op as Code,
    StorageClass,
};
use spirl_targets::Target;

use super::{Dialect, Mutability, Ordered, Pointer};
use crate::Argument;
use crate::ir::intrinsic::{Ordering, Reach};
use crate::ir::{Kernel, Type};
use crate::passes::columns::has_large_register_file;
use crate::spirv::table::Opcode;
use crate::spirv::writer::{Id, Pointee, Writer, ids};
use crate::workarounds::{declarations, loops};

/// The boundary on which the IR promises that an allocation of workgroup memory starts.
const SHARED_ALIGNMENT: u32 = 16;

pub(in crate::spirv) struct OpenCl;

fn aligned(align: u32) -> Vec<Operand> {
    vec![MemoryAccess::ALIGNED.into(), align.into()]
}

/// How many subgroups are to share the registers of a vector engine, if not the usual eight. Zero
/// has Intel's compiler choose, by what the kernel needs.
///
/// This is how SYCL asks for the large register file.
/// Release 26.27 of the compiler refuses `SPV_INTEL_maximum_registers`.
fn threads_per_engine(kernel: &Kernel, target: &Target) -> Option<u32> {
    let lanes = kernel
        .dispatched_subgroup_size()
        .unwrap_or(target.subgroup_size);
    let is_offered = has_large_register_file(target, kernel.invocations().div_ceil(lanes));
    is_offered.then_some(if kernel.wants_large_register_file {
        4
    } else {
        0
    })
}

impl Dialect for OpenCl {
    /// Drivers link a kernel with their own library, so its name must be plain and must be none of
    /// theirs, nor `main`.
    fn entry_point(&self, kernel: &Kernel) -> String {
        let plain = kernel
            .name
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        format!("spirl_{plain}")
    }

    fn arguments(
        &mut self,
        w: &mut Writer,
        arguments: &[Argument],
        is_constant: &dyn Fn(&Argument) -> bool,
    ) -> Vec<Id> {
        use FunctionParameterAttribute::{NoAlias, NoWrite};
        let mut parameters = Vec::new();
        for argument in arguments {
            let ty = if argument.is_pointer {
                self.address_type(w)
            } else {
                w.ty(argument.ty())
            };
            let parameter = w.parameter(ty);
            if is_constant(argument) {
                w.decorate_with(parameter, Decoration::FuncParamAttr, NoAlias);
                w.decorate_with(parameter, Decoration::FuncParamAttr, NoWrite);
            }
            parameters.push(parameter);
        }
        parameters
    }

    fn address_type(&self, w: &mut Writer) -> Id {
        let byte = w.ty(Type::I8);
        w.pointer_type(StorageClass::CrossWorkgroup, byte)
    }

    fn address_from_integer(&self, w: &mut Writer, bits: Id) -> Id {
        let ty = self.address_type(w);
        w.compute(Code::ConvertUToPtr, ty, ids(&[bits]))
    }

    /// This is not the in-bounds form, since the offset of a guarded access may be anything.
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
        _: Mutability,
    ) -> Pointer {
        Pointer {
            id: w.cast_byte_pointer(StorageClass::CrossWorkgroup, address, pointee),
            operands: aligned(align),
        }
    }

    fn casts_shared_pointers(&self) -> bool {
        true
    }

    fn declare_shared(&self, w: &mut Writer, array: Id) -> Id {
        let variable = w.global(StorageClass::Workgroup, array);
        w.decorate_with(variable, Decoration::Alignment, SHARED_ALIGNMENT);
        variable
    }

    fn shared_operands(&self, align: u32) -> Vec<Operand> {
        aligned(align)
    }

    /// A table is outside the function, so that no invocation has to copy it. But a `bool` has no
    /// size, so it cannot be in memory that the host sees.
    fn table_class(&self, element: Type) -> StorageClass {
        if element == Type::Bool {
            StorageClass::Function
        } else {
            StorageClass::UniformConstant
        }
    }

    fn position_type(&self) -> Type {
        Type::I64
    }

    /// OpenCL's floats are exact unless a result says otherwise.
    fn mark_float(&self, w: &mut Writer, opcode: Opcode, result: Id, fast_math: bool) {
        use Code::{FAdd, FDiv, FMul, FSub};
        if fast_math && matches!(opcode, Opcode::Core(FAdd | FSub | FMul | FDiv)) {
            // With the other flags a NaN would be undefined behaviour, which could take a bounds
            // check with it.
            let mode = FPFastMathMode::NSZ | FPFastMathMode::ALLOW_RECIP;
            w.decorate_with(result, Decoration::FPFastMathMode, mode);
        }
    }

    fn scope(&self, reach: Reach) -> spirv::Scope {
        match reach {
            Reach::Subgroup => spirv::Scope::Subgroup,
            Reach::Workgroup => spirv::Scope::Workgroup,
            Reach::Device => spirv::Scope::Device,
        }
    }

    fn semantics(&self, ordering: Ordering, ordered: Ordered) -> MemorySemantics {
        super::semantics(ordering, ordered, MemorySemantics::CROSS_WORKGROUP_MEMORY)
    }

    fn finish(&self, mut w: Writer, kernel: &Kernel, target: &Target) -> dr::Module {
        w.require(Capability::Addresses);
        w.require(Capability::Kernel);
        w.require(Capability::Int64);
        w.memory_model(AddressingModel::Physical64, MemoryModel::OpenCL);

        let main = w.entry_point(ExecutionModel::Kernel, &self.entry_point(kernel));
        w.mode(
            main,
            ExecutionMode::LocalSize,
            &kernel.dispatched_workgroup(),
        );
        if let Some(width) = kernel.dispatched_subgroup_size() {
            w.require(Capability::SubgroupDispatch);
            w.mode(main, ExecutionMode::SubgroupSize, &[width]);
        } else if let Some(hint) = loops::hint_against_vectorising(target) {
            w.mode(main, ExecutionMode::VecTypeHint, &[hint]);
        }
        if !kernel.fast_math {
            w.mode(main, ExecutionMode::ContractionOff, &[]);
        }
        if let Some(threads) = threads_per_engine(kernel, target) {
            let request = format!("num-thread-per-eu {threads}");
            w.decorate_with(main, Decoration::UserSemantic, request);
        }
        w.finish(main, declarations::kernel_version())
    }
}
