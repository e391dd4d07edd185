//! A SPIR-V module under construction: ids, types, constants, capabilities and basic blocks.
//!
//! `rspirv`'s own builder searches the whole module for each type and does not share constants, so
//! this one fills `rspirv`'s data representation directly.

use std::mem::take;

use rspirv::dr::{self, Instruction, Operand, Operand::IdRef};
use rspirv::spirv::{
    Capability, Decoration, ExecutionMode, ExecutionModel, FunctionControl, GlslStd450Op,
    Op as Code, OpenclStd100Op, StorageClass,
};
use rustc_hash::FxHashMap;

use super::dialect::Pointee;
use super::matrix::Flavour;
use super::{table, vendor};
use crate::ir::Type;

pub(super) type Id = u32;

pub(super) fn ids(ids: &[Id]) -> Vec<Operand> {
    ids.iter().copied().map(IdRef).collect()
}

/// An instruction that defines no id.
pub(super) fn directive(code: Code, operands: Vec<Operand>) -> Instruction {
    Instruction::new(code, None, None, operands)
}

#[derive(Default)]
pub(super) struct Writer {
    /// The sections outside the function.
    pub module: dr::Module,
    /// In order of first use.
    pub capabilities: Vec<Capability>,
    /// The capabilities that a target lists, in order of first use.
    pub needs: Vec<spirl_targets::Capability>,
    pub matrices: Flavour,
    pub uses_descriptors: bool,
    /// The variables outside the function.
    pub interface: Vec<Id>,
    last_id: Id,
    interned: FxHashMap<(Code, Option<Id>, Vec<Operand>), Id>,
    types: FxHashMap<Type, Id>,
    /// The widths of the IEEE float types so far.
    float_widths: Vec<u32>,
    builtins: FxHashMap<Operand, Id>,
    parameters: Vec<Instruction>,
    locals: Vec<Instruction>,
    blocks: Vec<dr::Block>,
    /// The block that takes new instructions. There is none after a terminator.
    current: Option<Id>,
}

/// See [`Writer::suspend`].
pub(super) struct Suspended(
    Vec<Instruction>,
    Vec<Instruction>,
    Vec<dr::Block>,
    Option<Id>,
);

impl Writer {
    pub fn id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    pub fn require(&mut self, capability: Capability) {
        if !self.capabilities.contains(&capability) {
            self.capabilities.push(capability);
        }
    }

    /// Declares a capability that a target lists, with its extension.
    pub fn need(&mut self, capability: spirl_targets::Capability) {
        if !self.needs.contains(&capability) {
            self.needs.push(capability);
        }
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration, argument: Option<Operand>) {
        let operands = [IdRef(id), decoration.into()]
            .into_iter()
            .chain(argument)
            .collect();
        self.module
            .annotations
            .push(directive(Code::Decorate, operands));
    }

    pub fn decorate_member(
        &mut self,
        id: Id,
        member: u32,
        decoration: Decoration,
        argument: Option<Operand>,
    ) {
        let operands = [IdRef(id), member.into(), decoration.into()]
            .into_iter()
            .chain(argument)
            .collect();
        self.module
            .annotations
            .push(directive(Code::MemberDecorate, operands));
    }

    /// Declares a type, constant or variable that is distinct from all others, and so can be
    /// decorated.
    pub fn declare(&mut self, code: Code, ty: Option<Id>, operands: Vec<Operand>) -> Id {
        let id = self.id();
        self.module
            .types_global_values
            .push(Instruction::new(code, ty, Some(id), operands));
        id
    }

    /// Declares a type or a constant, unless that has been done.
    pub fn intern(&mut self, code: Code, ty: Option<Id>, operands: Vec<Operand>) -> Id {
        let key = (code, ty, operands);
        self.interned.get(&key).copied().unwrap_or_else(|| {
            let id = self.declare(code, ty, key.2.clone());
            self.interned.insert(key, id);
            id
        })
    }

    pub fn ty(&mut self, ty: Type) -> Id {
        if let Some(&id) = self.types.get(&ty) {
            return id;
        }
        let id = match ty {
            Type::Bool => self.intern(Code::TypeBool, None, Vec::new()),
            Type::I8 | Type::I16 | Type::I32 | Type::I64 => self.int_type(ty.bits(), false),
            Type::F32 | Type::F64 => self.float_type(ty.bits()),
            Type::I32x2 | Type::I32x4 => self.vector_type(Type::I32, ty.bytes() / 4),
            Type::Matrix(matrix) => self.matrix_type(matrix),
        };
        self.types.insert(ty, id);
        id
    }

    pub fn int_type(&mut self, bits: u32, signed: bool) -> Id {
        match bits {
            8 => self.require(Capability::Int8),
            16 => self.require(Capability::Int16),
            64 => self.require(Capability::Int64),
            _ => {}
        }
        self.intern(
            Code::TypeInt,
            None,
            vec![bits.into(), u32::from(signed).into()],
        )
    }

    pub fn float_type(&mut self, bits: u32) -> Id {
        match bits {
            16 => self.require(Capability::Float16),
            64 => self.require(Capability::Float64),
            _ => {}
        }
        if !self.has_floats(bits) {
            self.float_widths.push(bits);
        }
        self.intern(Code::TypeFloat, None, vec![bits.into()])
    }

    pub fn has_floats(&self, bits: u32) -> bool {
        self.float_widths.contains(&bits)
    }

    pub fn vector_type(&mut self, element: Type, len: u32) -> Id {
        let element = self.ty(element);
        self.intern(Code::TypeVector, None, vec![IdRef(element), len.into()])
    }

    pub fn array_type(&mut self, element: Type, len: u32) -> Id {
        let operands = [self.ty(element), self.int(len)];
        self.intern(Code::TypeArray, None, ids(&operands))
    }

    pub fn pointer_type(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.intern(Code::TypePointer, None, vec![class.into(), IdRef(pointee)])
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Id {
        let (code, operands) = match ty.bits() {
            1 => (
                if bits == 0 {
                    Code::ConstantFalse
                } else {
                    Code::ConstantTrue
                },
                Vec::new(),
            ),
            64 => (Code::Constant, vec![bits.into()]),
            _ => (Code::Constant, vec![(bits as u32).into()]),
        };
        let ty = self.ty(ty);
        self.intern(code, Some(ty), operands)
    }

    /// An `I32` constant.
    pub fn int(&mut self, value: u32) -> Id {
        self.constant(Type::I32, value.into())
    }

    pub fn global(&mut self, class: StorageClass, pointee: Id) -> Id {
        let ty = self.pointer_type(class, pointee);
        let id = self.declare(Code::Variable, Some(ty), vec![class.into()]);
        self.interface.push(id);
        id
    }

    /// Adds a parameter to the function.
    pub fn parameter(&mut self, ty: Id) -> Id {
        let id = self.id();
        self.parameters.push(Instruction::new(
            Code::FunctionParameter,
            Some(ty),
            Some(id),
            Vec::new(),
        ));
        id
    }

    /// Loads a built-in variable.
    pub fn builtin(&mut self, name: Operand, ty: Id) -> Id {
        let variable = self.builtins.get(&name).copied().unwrap_or_else(|| {
            let variable = self.global(StorageClass::Input, ty);
            self.decorate(variable, Decoration::BuiltIn, Some(name.clone()));
            self.builtins.insert(name, variable);
            variable
        });
        self.compute(Code::Load, ty, ids(&[variable]))
    }

    pub fn local(&mut self, pointee: Id, initial: Option<Id>) -> Id {
        let ty = self.pointer_type(StorageClass::Function, pointee);
        let id = self.id();
        let operands = [StorageClass::Function.into()]
            .into_iter()
            .chain(initial.map(IdRef))
            .collect();
        self.locals.push(Instruction::new(
            Code::Variable,
            Some(ty),
            Some(id),
            operands,
        ));
        id
    }

    pub fn current(&self) -> Option<Id> {
        self.current
    }

    /// Starts a basic block, and gives its position.
    pub fn begin(&mut self, label: Id) -> usize {
        self.current = Some(label);
        let label = Some(Instruction::new(Code::Label, None, Some(label), Vec::new()));
        self.blocks.push(dr::Block {
            label,
            instructions: Vec::new(),
        });
        self.blocks.len() - 1
    }

    /// Puts an instruction at the head of the basic block at `position`.
    pub fn prepend(&mut self, position: usize, code: Code, operands: Vec<Operand>) {
        self.blocks[position]
            .instructions
            .insert(0, directive(code, operands));
    }

    pub fn terminate(&mut self, code: Code, operands: &[Id]) {
        self.run(code, ids(operands));
        self.current = None;
    }

    /// Adds an instruction that has no result.
    pub fn run(&mut self, code: Code, operands: Vec<Operand>) {
        self.push(directive(code, operands));
    }

    /// Adds an instruction whose result has the SPIR-V type `ty`.
    pub fn compute(&mut self, code: Code, ty: Id, operands: Vec<Operand>) -> Id {
        let id = self.id();
        self.push(Instruction::new(code, Some(ty), Some(id), operands));
        id
    }

    /// Adds an instruction, which has a result if it has a type.
    pub fn emit(&mut self, code: Code, ty: Option<Id>, operands: Vec<Operand>) -> Option<Id> {
        let id = ty.map(|_| self.id());
        self.push(Instruction::new(code, ty, id, operands));
        id
    }

    pub fn glsl(&mut self, op: GlslStd450Op, ty: Option<Id>, operands: Vec<Operand>) -> Id {
        self.extended("GLSL.std.450", op as u32, ty, operands)
    }

    pub fn opencl(&mut self, op: OpenclStd100Op, ty: Option<Id>, operands: Vec<Operand>) -> Id {
        self.extended("OpenCL.std", op as u32, ty, operands)
    }

    /// Adds an instruction of an extended set. One with no type has a void result.
    pub fn extended(&mut self, set: &str, op: u32, ty: Option<Id>, operands: Vec<Operand>) -> Id {
        let is_set = |import: &&Instruction| import.operands[0].unwrap_literal_string() == set;
        let known = self
            .module
            .ext_inst_imports
            .iter()
            .find(is_set)
            .and_then(|import| import.result_id);
        let set = known.unwrap_or_else(|| {
            let id = self.id();
            self.module.ext_inst_imports.push(Instruction::new(
                Code::ExtInstImport,
                None,
                Some(id),
                vec![set.into()],
            ));
            id
        });
        let ty = ty.unwrap_or_else(|| self.intern(Code::TypeVoid, None, Vec::new()));
        self.compute(
            Code::ExtInst,
            ty,
            [
                vec![IdRef(set), Operand::LiteralExtInstInteger(op)],
                operands,
            ]
            .concat(),
        )
    }

    /// Adds an instruction whose operands are all ids, and whose result has a type of the IR.
    pub fn op(&mut self, code: Code, ty: Type, operands: &[Id]) -> Id {
        let ty = self.ty(ty);
        self.compute(code, ty, ids(operands))
    }

    pub fn extract(&mut self, ty: Type, composite: Id, index: u32) -> Id {
        let ty = self.ty(ty);
        self.compute(
            Code::CompositeExtract,
            ty,
            vec![IdRef(composite), index.into()],
        )
    }

    /// A pointer to the part of a variable that `path` names: the variable, then indices.
    pub fn chain(&mut self, class: StorageClass, pointee: impl Into<Pointee>, path: &[Id]) -> Id {
        let pointee = pointee.into().ty(self);
        let ty = self.pointer_type(class, pointee);
        self.compute(Code::AccessChain, ty, ids(path))
    }

    fn push(&mut self, inst: Instruction) {
        debug_assert!(
            self.current.is_some(),
            "{:?} follows a terminator",
            inst.class.opcode
        );
        if let Some(capability) = table::capability(inst.class.opcode) {
            self.require(capability);
        }
        self.blocks
            .last_mut()
            .expect("the function has begun")
            .instructions
            .push(inst);
    }

    /// Declares the entry point, once all its variables are known, and gives the id of its
    /// function.
    pub fn entry_point(&mut self, model: ExecutionModel, name: &str) -> Id {
        let function = self.id();
        let head = vec![model.into(), IdRef(function), name.into()];
        self.module.entry_points.push(directive(
            Code::EntryPoint,
            [head, ids(&self.interface)].concat(),
        ));
        function
    }

    pub fn mode(&mut self, function: Id, mode: ExecutionMode, literals: &[u32]) {
        let operands = [IdRef(function), mode.into()]
            .into_iter()
            .chain(literals.iter().map(|&n| n.into()));
        self.module
            .execution_modes
            .push(directive(Code::ExecutionMode, operands.collect()));
    }

    /// Sets the function aside, so that another can be written.
    pub fn suspend(&mut self) -> Suspended {
        Suspended(
            take(&mut self.parameters),
            take(&mut self.locals),
            take(&mut self.blocks),
            self.current.take(),
        )
    }

    /// Closes that other function, which returns a `result`, and gives its id.
    pub fn resume(&mut self, caller: Suspended, result: Id) -> Id {
        let function = self.id();
        self.close(function, result);
        Suspended(self.parameters, self.locals, self.blocks, self.current) = caller;
        function
    }

    fn close(&mut self, function: Id, result: Id) {
        let types = [result].into_iter().chain(
            self.parameters
                .iter()
                .filter_map(|parameter| parameter.result_type),
        );
        let signature = self.intern(Code::TypeFunction, None, types.map(IdRef).collect());
        let operands = vec![FunctionControl::NONE.into(), IdRef(signature)];
        self.blocks[0]
            .instructions
            .splice(..0, take(&mut self.locals));
        self.module.functions.push(dr::Function {
            def: Some(Instruction::new(
                Code::Function,
                Some(result),
                Some(function),
                operands,
            )),
            end: Some(directive(Code::FunctionEnd, Vec::new())),
            parameters: take(&mut self.parameters),
            blocks: take(&mut self.blocks),
        });
    }

    /// Closes the function, whose id is `function`, and the module.
    pub fn finish(mut self, function: Id, (major, minor): (u8, u8)) -> dr::Module {
        let void = self.intern(Code::TypeVoid, None, Vec::new());
        self.close(function, void);

        let core = self
            .capabilities
            .iter()
            .map(|&it| (it as u32, it.into(), table::extension(it)));
        let listed = self
            .needs
            .iter()
            .map(|&it| (it as u32, vendor::capability(it), it.extension()));
        let mut capabilities: Vec<_> = listed.chain(core).collect();
        capabilities.sort_by_key(|&(number, ..)| number);
        capabilities.dedup_by_key(|&mut (number, ..)| number);
        for (_, capability, extension) in capabilities {
            self.module
                .capabilities
                .push(directive(Code::Capability, vec![capability]));
            let extension = extension.map(|name| directive(Code::Extension, vec![name.into()]));
            if let Some(extension) =
                extension.filter(|extension| !self.module.extensions.contains(extension))
            {
                self.module.extensions.push(extension);
            }
        }
        let mut header = dr::ModuleHeader::new(self.last_id + 1);
        header.set_version(major, minor);
        self.module.header = Some(header);
        self.module
    }
}
