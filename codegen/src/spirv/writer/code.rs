//! Writes functions, their basic blocks, and the instructions in those.

use std::mem::{replace, take};

use rspirv::dr::{self, Instruction, Operand, Operand::IdRef};
use rspirv::spirv::{
    Decoration, FunctionControl, GlslStd450Op, Op as Code, OpenclStd100Op, StorageClass,
};

use super::{Id, Pointee, Writer, directive, ids};
use crate::ir::Type;
use crate::spirv::{table, vendor};

/// A function that is being written.
#[derive(Default)]
pub(crate) struct Function {
    parameters: Vec<Instruction>,
    /// Its variables, which SPIR-V wants at the start of the first block.
    locals: Vec<Instruction>,
    blocks: Vec<dr::Block>,
    /// The label of the block that takes new instructions. There is none after a terminator.
    current: Option<Id>,
}

/// Functions and basic blocks.
impl Writer {
    /// Sets the function aside, so that another can be written.
    pub fn suspend(&mut self) -> Function {
        take(&mut self.function)
    }

    /// Closes that other function, which returns a `result`, and gives its id.
    pub fn resume(&mut self, caller: Function, result: Id) -> Id {
        let id = self.id();
        let callee = replace(&mut self.function, caller);
        self.add_function(callee, id, result);
        id
    }

    /// Closes the last function.
    pub(super) fn close(&mut self, id: Id, result: Id) {
        let function = self.suspend();
        self.add_function(function, id, result);
    }

    fn add_function(&mut self, mut function: Function, id: Id, result: Id) {
        let mut types = vec![result];
        for parameter in &function.parameters {
            types.extend(parameter.result_type);
        }
        let signature = self.intern(Code::TypeFunction, None, ids(&types));
        let operands = vec![FunctionControl::NONE.into(), IdRef(signature)];
        let head = Instruction::new(Code::Function, Some(result), Some(id), operands);
        function.blocks[0].instructions.splice(..0, function.locals);
        self.module.functions.push(dr::Function {
            def: Some(head),
            end: Some(directive(Code::FunctionEnd, Vec::new())),
            parameters: function.parameters,
            blocks: function.blocks,
        });
    }

    /// Adds a parameter to the function.
    pub fn parameter(&mut self, ty: Id) -> Id {
        let id = self.id();
        let parameter = Instruction::new(Code::FunctionParameter, Some(ty), Some(id), Vec::new());
        self.function.parameters.push(parameter);
        id
    }

    /// Adds a variable to the function. It may have a constant to start as.
    pub fn local(&mut self, pointee: Id, initial: Option<Id>) -> Id {
        let ty = self.pointer_type(StorageClass::Function, pointee);
        let id = self.id();
        let mut operands = vec![StorageClass::Function.into()];
        operands.extend(initial.map(IdRef));
        let variable = Instruction::new(Code::Variable, Some(ty), Some(id), operands);
        self.function.locals.push(variable);
        id
    }

    /// The label of the basic block that takes new instructions, unless that has ended.
    pub fn current(&self) -> Option<Id> {
        self.function.current
    }

    pub fn is_reachable(&self) -> bool {
        self.current().is_some()
    }

    /// Starts a basic block, and gives its position.
    pub fn begin(&mut self, label: Id) -> usize {
        let function = &mut self.function;
        function.current = Some(label);
        function.blocks.push(dr::Block {
            label: Some(Instruction::new(Code::Label, None, Some(label), Vec::new())),
            instructions: Vec::new(),
        });
        function.blocks.len() - 1
    }

    /// Puts an instruction at the head of the basic block at `position`.
    pub fn prepend(&mut self, position: usize, code: Code, operands: Vec<Operand>) {
        let block = &mut self.function.blocks[position];
        block.instructions.insert(0, directive(code, operands));
    }

    /// Ends the current basic block.
    pub fn terminate(&mut self, code: Code, operands: &[Id]) {
        self.run(code, ids(operands));
        self.function.current = None;
    }

    fn push(&mut self, inst: Instruction) {
        let code = inst.class.opcode;
        debug_assert!(self.is_reachable(), "{code:?} follows a terminator");
        if let Some(capability) = table::capability(code) {
            self.require(capability);
        }
        let block = self.function.blocks.last_mut();
        let block = block.expect("the function has begun");
        block.instructions.push(inst);
    }
}

/// Instructions, from the most general to the most particular.
impl Writer {
    /// Adds an instruction, which has a result if it has a type.
    pub fn emit(&mut self, code: Code, ty: Option<Id>, operands: Vec<Operand>) -> Option<Id> {
        let id = ty.map(|_| self.id());
        self.push(Instruction::new(code, ty, id, operands));
        id
    }

    /// Like [`Writer::emit`], for an opcode that `rspirv` lacks.
    pub fn vendor(
        &mut self,
        opcode: vendor::Opcode<'_>,
        ty: Option<Id>,
        operands: Vec<Operand>,
    ) -> Option<Id> {
        self.emit(vendor::CARRIER, ty, opcode.before(operands))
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

    /// Adds an instruction whose operands are all ids, and whose result has a type of the IR.
    pub fn op(&mut self, code: Code, ty: Type, operands: &[Id]) -> Id {
        let ty = self.ty(ty);
        self.compute(code, ty, ids(operands))
    }

    /// An `I32` operation with a constant on the right.
    pub fn op_by(&mut self, code: Code, left: Id, right: u32) -> Id {
        let right = self.int(right);
        self.op(code, Type::I32, &[left, right])
    }

    /// Adds an instruction of an extended set. One with no type has a void result.
    pub fn extended(&mut self, set: &str, op: u32, ty: Option<Id>, arguments: Vec<Operand>) -> Id {
        let mut operands = vec![IdRef(self.import(set)), Operand::LiteralExtInstInteger(op)];
        operands.extend(arguments);
        let ty = ty.unwrap_or_else(|| self.void_type());
        self.compute(Code::ExtInst, ty, operands)
    }

    pub fn glsl(&mut self, op: GlslStd450Op, ty: Option<Id>, operands: Vec<Operand>) -> Id {
        self.extended("GLSL.std.450", op as u32, ty, operands)
    }

    pub fn opencl(&mut self, op: OpenclStd100Op, ty: Option<Id>, operands: Vec<Operand>) -> Id {
        self.extended("OpenCL.std", op as u32, ty, operands)
    }

    /// Loads a built-in variable.
    pub fn builtin(&mut self, name: Operand, ty: Id) -> Id {
        let variable = match self.builtins.get(&name) {
            Some(&variable) => variable,
            None => {
                let variable = self.global(StorageClass::Input, ty);
                self.decorate_with(variable, Decoration::BuiltIn, name.clone());
                self.builtins.insert(name, variable);
                variable
            }
        };
        self.compute(Code::Load, ty, ids(&[variable]))
    }

    /// One part of a vector, a structure or a matrix.
    pub fn extract(&mut self, ty: Type, composite: Id, index: u32) -> Id {
        let ty = self.ty(ty);
        self.extract_as(ty, composite, index)
    }

    /// Like [`Writer::extract`], for a part of any type of SPIR-V.
    pub fn extract_as(&mut self, ty: Id, composite: Id, index: u32) -> Id {
        let operands = vec![IdRef(composite), index.into()];
        self.compute(Code::CompositeExtract, ty, operands)
    }

    /// The same bits in another type of SPIR-V, which may be the one that they have.
    pub fn bitcast(&mut self, value: Id, from: Id, to: Id) -> Id {
        if from == to {
            value
        } else {
            self.compute(Code::Bitcast, to, ids(&[value]))
        }
    }

    /// Like [`Writer::bitcast`], from a type of the IR.
    pub fn recast(&mut self, value: Id, from: Type, to: Id) -> Id {
        let from = self.ty(from);
        self.bitcast(value, from, to)
    }

    /// A pointer to the part of a variable that `path` names: the variable, then indices.
    pub fn chain(&mut self, class: StorageClass, pointee: impl Into<Pointee>, path: &[Id]) -> Id {
        let pointee = pointee.into().ty(self);
        let ty = self.pointer_type(class, pointee);
        self.compute(Code::AccessChain, ty, ids(path))
    }

    /// Views a pointer to bytes as a pointer to `pointee`. Vulkan does not allow this.
    pub fn cast_byte_pointer(&mut self, class: StorageClass, pointer: Id, pointee: Pointee) -> Id {
        let element = pointee.ty(self);
        let ty = self.pointer_type(class, element);
        if pointee == Type::I8.into() {
            pointer
        } else {
            self.compute(Code::Bitcast, ty, ids(&[pointer]))
        }
    }
}
