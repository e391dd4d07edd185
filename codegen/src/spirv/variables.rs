//! Emits private variables and constant tables, and the values that the IR leaves unspecified.

use std::collections::BTreeSet;

use rspirv::spirv::{Op as Code, StorageClass};

use super::Emitter;
use super::writer::{Id, ids};
use crate::error::{CompileError, Result};
use crate::ir::{Op, Type, Value, Var, VarInfo, walk};
use crate::workarounds::undefined;

/// An instruction has at most 65535 words, and three of a composite constant's are not elements.
const LONGEST_TABLE: u32 = 0xffff - 3;

/// A variable that has been declared. One of length 1 is a scalar, and any other is an array.
#[derive(Clone, Copy)]
pub(super) struct Variable {
    id: Id,
    class: StorageClass,
}

impl Emitter<'_> {
    /// Some value of a type.
    pub(super) fn unspecified(&mut self, ty: Type) -> Id {
        let id = self.w.ty(ty);
        if !undefined::needs_defined_values(self.target) {
            return self.w.intern(Code::Undef, Some(id), Vec::new());
        }
        match ty {
            Type::Matrix(matrix) if self.w.column_lanes.is_none() => self.constant_splat(matrix, 0),
            _ => self.w.null(id),
        }
    }

    /// Gives a first value to the variables that a driver turns into registers, where reading one
    /// before it is set would give an undefined value.
    pub(super) fn define_variables(&mut self) -> Result<()> {
        let mut read = BTreeSet::new();
        walk(&self.kernel.body, &mut |inst| {
            if let Op::Get { var, .. } = inst.op {
                read.insert(var);
            }
        });
        for var in read {
            let info = &self.kernel.vars[var.index()];
            let is_in_registers = info.len == 1 || matches!(info.ty, Type::Matrix(_));
            if is_in_registers && info.table.is_none() {
                let value = self.unspecified(info.ty);
                for index in 0..info.len {
                    let pointer = self.element_at(var, |emitter| emitter.w.int(index))?;
                    self.w.run(Code::Store, ids(&[pointer, value]));
                }
                self.check_prologue(Some(info.ty))?;
            }
        }
        Ok(())
    }

    /// A pointer to one element of a variable.
    pub(super) fn element(&mut self, var: Var, index: Value) -> Result<Id> {
        self.element_at(var, |emitter| emitter.value(index))
    }

    /// `index` is asked only if the variable is an array.
    fn element_at(&mut self, var: Var, index: impl FnOnce(&mut Self) -> Id) -> Result<Id> {
        let info = &self.kernel.vars[var.index()];
        let variable = match self.vars[var.index()] {
            Some(variable) => variable,
            None => self.declare_variable(info)?,
        };
        self.vars[var.index()] = Some(variable);
        if info.len == 1 {
            return Ok(variable.id);
        }
        let path = [variable.id, index(self)];
        Ok(self.w.chain(variable.class, info.ty, &path))
    }

    fn declare_variable(&mut self, info: &VarInfo) -> Result<Variable> {
        let w = &mut self.w;
        let ty = if info.len == 1 {
            w.ty(info.ty)
        } else {
            w.array_type(info.ty, info.len)
        };
        let Some(table) = &info.table else {
            return Ok(Variable {
                id: w.local(ty, None),
                class: StorageClass::Function,
            });
        };
        if info.len > LONGEST_TABLE {
            return Err(CompileError::limit(format!(
                "this constant table has {} entries, and SPIR-V allows {LONGEST_TABLE}: pass it \
                 in a buffer",
                info.len
            )));
        }
        let entries: Vec<_> = table
            .iter()
            .map(|&bits| w.constant(info.ty, bits))
            .collect();
        let contents = if info.len == 1 {
            entries[0]
        } else {
            w.composite(ty, &entries)
        };
        let class = self.dialect.table_class(info.ty);
        let id = match class {
            StorageClass::Function => w.local(ty, Some(contents)),
            _ => w.constant_global(class, ty, contents),
        };
        Ok(Variable { id, class })
    }
}
