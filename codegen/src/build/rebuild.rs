//! Copies a kernel through a [`Builder`], while a pass replaces the instructions that concern it.

use std::cell::Cell;

use super::{Builder, Val};
use crate::ir::{Access, Block, Inst, Kernel, Op, Value, walk};

/// A copy in progress. Variables and labels keep their numbers; values do not.
pub struct Rebuild<'b> {
    pub builder: &'b Builder,
    pub old: &'b Kernel,
    values: Vec<Cell<Option<Value>>>,
}

/// Rebuilds `kernel`. `run` must write the new body.
pub fn rebuild(kernel: &mut Kernel, run: impl FnOnce(&Rebuild<'_>)) {
    let body = std::mem::take(&mut kernel.body);
    let values = std::mem::take(&mut kernel.values);
    let faults = std::mem::take(&mut kernel.faults);
    let builder = Builder::new(kernel.clone());
    let old = Kernel {
        body,
        values,
        ..std::mem::take(kernel)
    };
    run(&Rebuild {
        builder: &builder,
        old: &old,
        values: vec![Cell::new(None); old.values.len()],
    });
    *kernel = Kernel {
        faults,
        ..builder.finish()
    };
}

impl<'b> Rebuild<'b> {
    /// The new value for an old one.
    pub fn val(&self, old: Value) -> Val<'b> {
        match (self.old.constant(old), self.values[old.index()].get()) {
            (Some(bits), _) => self.builder.constant(self.old.ty(old), bits),
            (None, new) => self
                .builder
                .val(new.expect("a value is defined before it is used")),
        }
    }

    /// An old access, on new values.
    pub fn access(&self, old: Access) -> Access {
        Access {
            offset: self.val(old.offset).id,
            guard: old.guard.map(|guard| self.val(guard).id),
            ..old
        }
    }

    /// An old operation with no nested blocks, on new values.
    pub fn op(&self, old: &Op) -> Op {
        let mut op = old.clone();
        op.operands_mut(|operand| *operand = self.val(*operand).id);
        op
    }

    /// Says what stands for the result of `inst`.
    pub fn define(&self, inst: &Inst, new: Val<'b>) {
        inst.result
            .into_iter()
            .for_each(|old| self.values[old.index()].set(Some(new.id)));
    }

    /// Adds `op`, which is on new values, in place of `inst`.
    pub fn replace(&self, inst: &Inst, mut op: Op) {
        if let Some(access) = op.access_mut() {
            access.guard = access
                .guard
                .filter(|&guard| !self.builder.val(guard).is_true());
        }
        match inst.result {
            Some(old) => self.define(inst, self.builder.op(self.old.ty(old), op)),
            None => self.builder.effect(op),
        }
    }

    /// Passes each reachable instruction of `block` to `each`.
    pub fn block(&self, block: &Block, each: &dyn Fn(&Inst)) {
        let outer = self.builder.at.get();
        for inst in block.iter().take_while(|_| !self.builder.is_unreachable()) {
            self.builder.at.set(inst.at);
            each(inst);
        }
        // The construct that holds the block is added next.
        self.builder.at.set(outer);
    }

    /// Builds an `if` from old arms.
    pub fn branch(&self, condition: Val<'b>, arms: [&Block; 2], each: &dyn Fn(&Inst)) {
        let b = self.builder;
        if let Some(holds) = condition.constant() {
            return self.block(arms[usize::from(holds == 0)], each);
        }
        let [then, otherwise] = arms.map(|arm| {
            b.open();
            self.block(arm, each);
            b.close()
        });
        b.branch(condition, then, otherwise);
    }

    /// Copies one instruction, and passes those nested in it to `each`.
    pub fn copy(&self, inst: &Inst, each: &dyn Fn(&Inst)) {
        let b = self.builder;
        match &inst.op {
            Op::If {
                condition,
                then,
                otherwise,
            } => self.branch(self.val(*condition), [then, otherwise], each),
            Op::Block(label, body) => {
                b.open();
                self.block(body, each);
                b.close_block(*label);
            }
            Op::Loop(label, body) => {
                // The pass may set variables of its own in the loop.
                b.open_loop(None);
                self.block(body, each);
                b.close_loop(*label);
            }
            op => self.replace(inst, self.op(op)),
        }
    }

    /// Like [`Rebuild::copy`], for a pass that sets no variable that the old code did not.
    pub fn copy_exactly(&self, inst: &Inst, each: &dyn Fn(&Inst)) {
        let Op::Loop(label, body) = &inst.op else {
            return self.copy(inst, each);
        };
        let mut assigned = Vec::new();
        walk(body, &mut |inst| {
            if let Op::Set { var, .. } = inst.op {
                assigned.push(var);
            }
        });
        self.builder.open_loop(Some(&assigned));
        self.block(body, each);
        self.builder.close_loop(*label);
    }
}
