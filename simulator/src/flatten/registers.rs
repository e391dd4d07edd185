//! Gives values and variables their registers.
//!
//! A register is reused as soon as its value dies, so that the state of an unrolled kernel stays in
//! the cache. Constants and private arrays keep theirs throughout.

use std::collections::BTreeMap;

use spirl_codegen::ir::{Inst, Type, Value, Var, VarInfo, walk};

use super::Flattener;
use crate::bytecode::{Array, Register, span};
use crate::program::Constant;

/// The registers whose values have died.
#[derive(Default)]
pub struct FreeRegisters {
    single: Vec<Register>,
    /// The first of each two adjacent ones.
    pairs: Vec<Register>,
    matrices: Vec<Register>,
}

impl FreeRegisters {
    /// Those that can hold a value of this type.
    fn of(&mut self, ty: Type) -> &mut Vec<Register> {
        match ty {
            Type::Matrix(_) => &mut self.matrices,
            _ if span(ty) == 1 => &mut self.single,
            _ => &mut self.pairs,
        }
    }
}

/// For each instruction of a block, the block's own values that nothing after it reads.
///
/// A read in a nested block counts as one by the instruction that holds it, so a value outlives any
/// loop that reads it.
pub fn deaths(block: &[Inst]) -> Vec<Vec<Value>> {
    let mut last_use = BTreeMap::new();
    for (position, inst) in block.iter().enumerate() {
        walk(std::slice::from_ref(inst), &mut |inner| {
            inner.op.operands(|value| {
                if let Some(last) = last_use.get_mut(&value) {
                    *last = position;
                }
            });
        });
        if let Some(result) = inst.result {
            last_use.insert(result, position);
        }
    }
    let mut deaths = vec![Vec::new(); block.len()];
    for (value, position) in last_use {
        deaths[position].push(value);
    }
    deaths
}

impl Flattener<'_> {
    /// Takes registers that nothing has used, for `len` values.
    fn reserve(&mut self, ty: Type, len: u32) -> Register {
        let used = match ty {
            Type::Matrix(_) => &mut self.program.matrices,
            _ => &mut self.program.registers,
        };
        let first = *used;
        *used += len * span(ty);
        first
    }

    /// Chooses the register of an instruction's result.
    pub(super) fn define(&mut self, value: Value) -> Register {
        let ty = self.ty(value);
        let register = self
            .free
            .of(ty)
            .pop()
            .unwrap_or_else(|| self.reserve(ty, 1));
        self.values[value.index()] = Some(register);
        register
    }

    /// Frees the register of a value that has died.
    pub(super) fn release(&mut self, value: Value) {
        if let Some(register) = self.values[value.index()] {
            let ty = self.ty(value);
            self.free.of(ty).push(register);
        }
    }

    /// The register of an operand. A constant gets one when it is first read.
    pub(super) fn read(&mut self, value: Value) -> Register {
        if let Some(register) = self.values[value.index()] {
            return register;
        }
        let bits = self.program.kernel.constant(value);
        let bits = bits.expect("the verifier puts definitions before uses");
        let register = self.reserve(self.ty(value), 1);
        self.program.constants.push(Constant { register, bits });
        self.values[value.index()] = Some(register);
        register
    }

    /// The registers of a variable, which it gets when it is first used.
    pub(super) fn array(&mut self, var: Var) -> Array {
        if let Some(array) = self.vars[var.index()] {
            return array;
        }
        let VarInfo { ty, len, .. } = self.program.kernel.vars[var.index()];
        let array = Array {
            first: self.reserve(ty, len),
            len,
            ty,
        };
        self.program.arrays.push(array);
        self.vars[var.index()] = Some(array);
        array
    }

    /// The one register that holds an element, if that is known before the kernel runs.
    pub(super) fn element(&mut self, var: Var, index: Value) -> Option<Register> {
        let array = self.array(var);
        let index = self.program.kernel.constant(index)?;
        (index < array.len.into() && span(array.ty) == 1).then(|| array.first + index as u32)
    }
}
