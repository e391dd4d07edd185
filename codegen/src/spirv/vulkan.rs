//! What is particular to Vulkan: the entry point, arguments, buffer pointers, the memory model and `GLSL.std.450`.

use rspirv::dr::{Instruction, Operand, Operand::IdRef};
use rspirv::spirv::{
    self, AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, GlslStd450Op, MemoryAccess,
    MemoryModel, MemorySemantics, Op as Code, StorageClass,
};
use rustc_hash::FxHashMap;
use spirl_trace::Target;

use super::usage::Usage;
use super::writer::{Id, Writer, directive, ids};
use crate::ArgumentLayout;
use crate::error::{CompileError, Result};
use crate::ir::{Builtin, Kernel, Param, Scope, Type};

/// A pointer, and the memory operands that an access through it takes.
pub(super) struct Pointer {
    pub id: Id,
    pub operands: Vec<Operand>,
}

#[derive(Default)]
pub(super) struct Vulkan {
    layout: ArgumentLayout,
    /// The values of the push constants, by offset.
    arguments: FxHashMap<u32, Id>,
    builtins: FxHashMap<BuiltIn, Id>,
    /// Pointer types of buffers, by element type and by whether they are writable.
    references: FxHashMap<(Type, bool), Id>,
    glsl: Option<Id>,
}

impl Vulkan {
    /// Begins the entry point by reading its arguments.
    pub fn begin(w: &mut Writer, kernel: &Kernel, target: &Target, usage: &Usage) -> Result<Self> {
        let (layout, members) = lay_out(kernel, usage);
        if layout.bytes > target.limits.argument_bytes {
            return Err(CompileError::limit(format!(
                "the arguments of `{}` take {} bytes, and target `{}` allows {}: pass some of them in a buffer",
                kernel.name, layout.bytes, target.name, target.limits.argument_bytes
            )));
        }
        let mut vulkan = Self { layout, ..Self::default() };
        let entry = w.id();
        w.begin(entry);
        if members.is_empty() {
            return Ok(vulkan);
        }
        let types = members.iter().map(|&(_, ty)| IdRef(w.ty(ty))).collect();
        let block = w.declare(Code::TypeStruct, None, types);
        w.decorate(block, Decoration::Block, None);
        let variable = w.global(StorageClass::PushConstant, block);
        for (member, (offset, ty)) in (0..).zip(members) {
            w.decorate_member(block, member, Decoration::Offset, Some(offset.into()));
            let member = w.int(member);
            let pointer = w.chain(StorageClass::PushConstant, ty, &[variable, member]);
            vulkan.arguments.insert(offset, w.op(Code::Load, ty, &[pointer]));
        }
        Ok(vulkan)
    }

    /// The value of a scalar parameter, or the address of a buffer.
    pub fn param(&self, index: u32) -> Id {
        let (offset, _) = self.layout.params[index as usize].expect("a parameter that is read has a place");
        self.arguments[&offset]
    }

    /// The fault record's address, and the base of this kernel's codes.
    fn fault_record(&self) -> [Id; 2] {
        let offset = self.layout.fault_record.expect("a kernel that can fault has a record");
        [offset, offset + 8].map(|offset| self.arguments[&offset])
    }

    /// The address of 16 aligned bytes that can always be read.
    pub fn harmless_address(&self, w: &mut Writer) -> Id {
        let ([record, _], half) = (self.fault_record(), w.constant(Type::I64, 16));
        w.op(Code::IAdd, Type::I64, &[record, half])
    }

    pub fn report(&mut self, w: &mut Writer, index: Id) {
        let [record, base] = self.fault_record();
        let pointer = self.buffer_pointer(w, record, Type::I32, 4, true).id;
        // `Device` scope would need a feature of its own.
        let [scope, relaxed, zero, one] =
            [spirv::Scope::QueueFamily as u32, MemorySemantics::RELAXED.bits(), 0, 1].map(|n| w.int(n));
        let code = w.op(Code::IAdd, Type::I32, &[base, index]);
        let code = w.op(Code::IAdd, Type::I32, &[code, one]);
        w.op(Code::AtomicCompareExchange, Type::I32, &[pointer, scope, relaxed, relaxed, code, zero]);
    }

    pub fn builtin(&mut self, w: &mut Writer, builtin: Builtin) -> Id {
        let (name, axis) = match builtin {
            Builtin::LocalId(axis) => (BuiltIn::LocalInvocationId, Some(axis)),
            Builtin::WorkgroupId(axis) => (BuiltIn::WorkgroupId, Some(axis)),
            Builtin::WorkgroupCount(axis) => (BuiltIn::NumWorkgroups, Some(axis)),
            Builtin::SubgroupId => (BuiltIn::SubgroupId, None),
            Builtin::Lane => (BuiltIn::SubgroupLocalInvocationId, None),
        };
        let ty = if axis.is_some() {
            w.vector_type(Type::I32, 3)
        } else {
            w.require(Capability::GroupNonUniform);
            w.ty(Type::I32)
        };
        let variable = *self.builtins.entry(name).or_insert_with(|| {
            let variable = w.global(StorageClass::Input, ty);
            w.decorate(variable, Decoration::BuiltIn, Some(name.into()));
            variable
        });
        let value = w.compute(Code::Load, ty, ids(&[variable]));
        axis.map_or(value, |axis| w.extract(Type::I32, value, axis.into()))
    }

    pub fn extended(&mut self, w: &mut Writer, op: GlslStd450Op, ty: Type, operands: &[Id]) -> Id {
        let set = *self.glsl.get_or_insert_with(|| {
            let set = w.id();
            let import = Instruction::new(Code::ExtInstImport, None, Some(set), vec!["GLSL.std.450".into()]);
            w.module.ext_inst_imports.push(import);
            set
        });
        let ty = w.ty(ty);
        let head = vec![IdRef(set), Operand::LiteralExtInstInteger(op as u32)];
        w.compute(Code::ExtInst, ty, [head, ids(operands)].concat())
    }

    /// Points at the first element of an array at `address`, as GLSL's `buffer_reference` does. The array is what
    /// tiles must point into, and its decorations are what lets a driver treat a slice as constant.
    pub fn buffer_pointer(&mut self, w: &mut Writer, address: Id, ty: Type, align: u32, writable: bool) -> Pointer {
        const CLASS: StorageClass = StorageClass::PhysicalStorageBuffer;
        let reference = *self.references.entry((ty, writable)).or_insert_with(|| {
            let element = w.ty(ty);
            match ty {
                Type::I8 => w.require(Capability::StorageBuffer8BitAccess),
                Type::I16 => w.require(Capability::StorageBuffer16BitAccess),
                _ => {}
            }
            let array = w.declare(Code::TypeRuntimeArray, None, ids(&[element]));
            w.decorate(array, Decoration::ArrayStride, Some(ty.bytes().into()));
            let block = w.declare(Code::TypeStruct, None, ids(&[array]));
            w.decorate(block, Decoration::Block, None);
            w.decorate_member(block, 0, Decoration::Offset, Some(0u32.into()));
            if !writable {
                w.decorate_member(block, 0, Decoration::Restrict, None);
                w.decorate_member(block, 0, Decoration::NonWritable, None);
            }
            w.pointer_type(CLASS, block)
        });
        let (block, zero) = (w.compute(Code::ConvertUToPtr, reference, ids(&[address])), w.int(0));
        let mut access = MemoryAccess::ALIGNED;
        access.set(MemoryAccess::NON_PRIVATE_POINTER, writable);
        Pointer { id: w.chain(CLASS, ty, &[block, zero, zero]), operands: vec![access.into(), align.into()] }
    }

    /// Points into a workgroup variable. Barriers order only the accesses that are marked as not private.
    pub fn shared_pointer(w: &mut Writer, ty: Type, path: &[Id]) -> Pointer {
        let operands = vec![MemoryAccess::NON_PRIVATE_POINTER.into()];
        Pointer { id: w.chain(StorageClass::Workgroup, ty, path), operands }
    }

    pub fn barrier(w: &mut Writer, scope: Scope, buffers: bool, target: &Target) {
        let waits = scope == Scope::Workgroup || !target.quirks.lockstep_subgroups;
        let scope = if scope == Scope::Subgroup { spirv::Scope::Subgroup } else { spirv::Scope::Workgroup };
        let mut semantics = MemorySemantics::ACQUIRE_RELEASE
            | MemorySemantics::MAKE_AVAILABLE
            | MemorySemantics::MAKE_VISIBLE
            | MemorySemantics::WORKGROUP_MEMORY;
        semantics.set(MemorySemantics::UNIFORM_MEMORY, buffers);
        let operands = [scope as u32, scope as u32, semantics.bits()].map(|n| w.int(n));
        if waits {
            w.run(Code::ControlBarrier, ids(&operands));
        } else {
            w.run(Code::MemoryBarrier, ids(&operands[1..]));
        }
    }

    /// Declares the entry point and its modes, and assembles the module.
    pub fn finish(self, mut w: Writer, kernel: &Kernel, target: &Target) -> (Vec<u32>, ArgumentLayout) {
        for capability in
            [Capability::Shader, Capability::VulkanMemoryModel, Capability::PhysicalStorageBufferAddresses]
        {
            w.require(capability);
        }
        let models = vec![AddressingModel::PhysicalStorageBuffer64.into(), MemoryModel::Vulkan.into()];
        w.module.memory_model = Some(directive(Code::MemoryModel, models));

        let main = w.id();
        let head = vec![ExecutionModel::GLCompute.into(), IdRef(main), "main".into()];
        w.module.entry_points.push(directive(Code::EntryPoint, [head, ids(&w.interface)].concat()));
        let set_mode = |w: &mut Writer, mode: ExecutionMode, literals: &[u32]| {
            let operands = [IdRef(main), mode.into()].into_iter().chain(literals.iter().map(|&n| n.into()));
            w.module.execution_modes.push(directive(Code::ExecutionMode, operands.collect()));
        };
        set_mode(&mut w, ExecutionMode::LocalSize, &kernel.workgroup);

        let (features, exact) = (target.features, !kernel.fast_math);
        let nearest = (ExecutionMode::RoundingModeRTE, Capability::RoundingModeRTE);
        let subnormals = (ExecutionMode::DenormPreserve, Capability::DenormPreserve);
        let special = (ExecutionMode::SignedZeroInfNanPreserve, Capability::SignedZeroInfNanPreserve);
        for ((mode, capability), bits, wanted) in [
            (nearest, 16, features.float16),
            (subnormals, 16, features.float16),
            (special, 16, features.float16),
            (subnormals, 32, exact && features.subnormals32),
            (special, 32, exact && features.special_values32),
            (subnormals, 64, exact && features.subnormals64),
            (special, 64, exact && features.special_values64),
        ] {
            if wanted && w.has_floats(bits) {
                w.require(capability);
                set_mode(&mut w, mode, &[bits]);
            }
        }
        // From 1.6 on, a driver may vary the subgroup size without being asked.
        (w.finish(main, (1, 5)), self.layout)
    }
}

/// Packs the words that are read, and lists the offset and type of each. The wide ones go first, so none is padded.
fn lay_out(kernel: &Kernel, usage: &Usage) -> (ArgumentLayout, Vec<(u32, Type)>) {
    let mut layout = ArgumentLayout { params: vec![None; kernel.params.len()], ..ArgumentLayout::default() };
    let mut members = Vec::new();
    for size in [Type::I64, Type::I32] {
        for (index, param) in kernel.params.iter().enumerate() {
            let ty = if let Param::Scalar(ty) = *param { ty } else { Type::I64 };
            if usage.params[index] && ty == size {
                layout.params[index] = Some((layout.bytes, ty.bytes()));
                members.push((layout.bytes, ty));
                layout.bytes += ty.bytes();
            }
        }
        if size == Type::I64 && usage.fault_record {
            layout.fault_record = Some(layout.bytes);
            members.extend([(layout.bytes, Type::I64), (layout.bytes + 8, Type::I32)]);
            layout.bytes += 12;
        }
    }
    (layout, members)
}
