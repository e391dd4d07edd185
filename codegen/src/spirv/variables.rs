//! Emits private variables and constant tables, and the values that the IR leaves unspecified.

use std::collections::BTreeSet;

use rspirv::spirv::{Op as Code, StorageClass};

use super::writer::{Id, ids};
use super::{Emitter, kernel};
use crate::error::{CompileError, Result};
use crate::ir::{Op, Type, Value, Var, walk};

/// An instruction has at most 65535 words, and three of a composite constant's are not elements.
const LONGEST_TABLE: u32 = 0xffff - 3;

impl Emitter<'_> {
    /// Some value of a type. Intel's compilers get zero: to them a branch on what follows from an
    /// undefined value is undefined behaviour, and an undefined matrix crashes the one for GPUs.
    pub(super) fn unspecified(&mut self, ty: Type) -> Result<Id> {
        let id = self.w.ty(ty);
        Ok(match ty {
            _ if self.is_vulkan() => self.w.intern(Code::Undef, Some(id), Vec::new()),
            Type::Matrix(matrix) => self.w.zeros(matrix),
            _ => self.w.intern(Code::ConstantNull, Some(id), Vec::new()),
        })
    }

    /// Gives a first value to the variables that become registers, for the reasons of
    /// [`Self::unspecified`].
    pub(super) fn define_variables(&mut self) -> Result<()> {
        let mut read = BTreeSet::new();
        walk(&self.kernel.body, &mut |inst| {
            if let Op::Get { var, .. } = inst.op {
                read.insert(var);
            }
        });
        for var in read {
            let info = &self.kernel.vars[var.index()];
            if info.table.is_none() && (info.len == 1 || matches!(info.ty, Type::Matrix(_))) {
                let value = self.unspecified(info.ty)?;
                for index in 0..info.len {
                    let pointer = self.element_at(var, |emitter| emitter.w.int(index))?;
                    self.w.run(Code::Store, ids(&[pointer, value]));
                }
            }
        }
        Ok(())
    }

    /// A pointer to one element of a variable.
    pub(super) fn element(&mut self, var: Var, index: Value) -> Result<Id> {
        self.element_at(var, |emitter| emitter.value(index))
    }

    fn element_at(&mut self, var: Var, index: impl FnOnce(&mut Self) -> Id) -> Result<Id> {
        let info = &self.kernel.vars[var.index()];
        if info.table.is_some() && info.len > LONGEST_TABLE {
            return Err(CompileError::limit(format!(
                "this constant table has {} entries, and SPIR-V allows {LONGEST_TABLE}: pass it \
                 in a buffer",
                info.len
            )));
        }
        // A `bool` has no size, so it cannot be in memory that the host sees.
        let is_global = info.table.is_some() && !self.is_vulkan() && info.ty != Type::Bool;
        let w = &mut self.w;
        let variable = *self.vars[var.index()].get_or_insert_with(|| {
            let ty = if info.len == 1 {
                w.ty(info.ty)
            } else {
                w.array_type(info.ty, info.len)
            };
            let initial = info.table.as_ref().map(|table| {
                let entries: Vec<_> = table
                    .iter()
                    .map(|&bits| w.constant(info.ty, bits))
                    .collect();
                if info.len == 1 {
                    entries[0]
                } else {
                    w.intern(Code::ConstantComposite, Some(ty), ids(&entries))
                }
            });
            match initial {
                Some(contents) if is_global => kernel::table(w, ty, contents),
                _ => w.local(ty, initial),
            }
        });
        if info.len == 1 {
            return Ok(variable);
        }
        let index = index(self);
        let class = if is_global {
            StorageClass::UniformConstant
        } else {
            StorageClass::Function
        };
        Ok(self.w.chain(class, info.ty, &[variable, index]))
    }
}
