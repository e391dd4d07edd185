//! Reads and writes private variables. A read of what is known adds no instruction, and nor does a
//! write of what is there already.

use super::{Builder, Val};
use crate::ir::{Op, Type, Var};

impl Builder {
    /// Declares an array. An empty one gets an element all the same, which is never used.
    pub fn var(&self, ty: Type, len: u32) -> Var {
        self.kernel_mut().add_var(ty, len.max(1))
    }

    /// Declares a plain variable that starts as `value`.
    pub fn local<'b>(&'b self, value: Val<'b>) -> Local<'b> {
        let local = Local {
            builder: self,
            var: self.var(value.ty(), 1),
        };
        local.set(value);
        local
    }

    /// Reads an element.
    pub fn get<'b>(&'b self, var: Var, index: Val<'b>) -> Val<'b> {
        let index = self.in_range(var, index);
        let ty = self.kernel().vars[var.index()].ty;
        let position = index.constant();
        if let Some(position) = position {
            if let Some(bits) = self.table_entry(var, position) {
                return self.constant(ty, bits);
            }
            if let Some(known) = self.known.borrow().element(var, position) {
                return self.val(known);
            }
        }
        let result = self.kernel_mut().add_value(ty, None);
        if let Some(position) = position
            && !self.is_unreachable()
        {
            self.known.borrow_mut().read(var, position, result);
        }
        let index = index.id;
        self.push(Some(result), Op::Get { var, index });
        self.val(result)
    }

    /// Writes an element.
    pub fn set<'b>(&'b self, var: Var, index: Val<'b>, value: Val<'b>) {
        let index = self.in_range(var, index);
        let position = index.constant();
        let held = position.and_then(|position| self.known.borrow().element(var, position));
        if held == Some(value.id) || self.is_unreachable() {
            return;
        }
        self.known.borrow_mut().write(var, position, value.id);
        let op = Op::Set {
            var,
            index: index.id,
            value: value.id,
        };
        self.push(None, op);
    }

    /// The index to use for `index`. A constant past the end can only follow a check that fails, so
    /// any element will do there.
    fn in_range<'b>(&'b self, var: Var, index: Val<'b>) -> Val<'b> {
        let len = self.kernel().vars[var.index()].len;
        let is_past_end = index.constant().is_some_and(|index| index >= len.into());
        if len == 1 || is_past_end {
            self.u32(0)
        } else {
            index
        }
    }

    fn table_entry(&self, var: Var, position: u64) -> Option<u64> {
        let kernel = self.kernel();
        let table = kernel.vars[var.index()].table.as_ref()?;
        Some(table[position as usize])
    }
}

/// A plain variable, which is an array of one element.
#[derive(Clone, Copy)]
pub struct Local<'b> {
    builder: &'b Builder,
    pub var: Var,
}

impl<'b> Local<'b> {
    pub fn get(self) -> Val<'b> {
        self.builder.get(self.var, self.builder.u32(0))
    }

    pub fn set(self, value: Val<'b>) {
        self.builder.set(self.var, self.builder.u32(0), value);
    }
}
