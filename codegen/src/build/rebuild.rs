//! Copies a kernel through a [`Builder`], while a pass replaces the instructions that concern it.
//!
//! Most passes have this form. The function for one instruction passes itself on, for those that
//! are nested in it:
//!
//! ```text
//! pub fn run(kernel: &mut Kernel) {
//!     rebuild(kernel, |copy| copy.block(&copy.old.body, &|inst| rewrite(copy, inst)));
//! }
//!
//! fn rewrite(copy: &Rebuild<'_>, inst: &Inst) {
//!     match inst.op {
//!         Op::Unary(Unary::Not, x) => copy.define(inst, copy.val(x) ^ u64::MAX),
//!         _ => copy.copy_exactly(inst, &|inst| rewrite(copy, inst)),
//!     }
//! }
//! ```

use std::cell::Cell;

use super::{Builder, Val};
use crate::ir::{Access, Block, Inst, Kernel, Op, Value, walk};

/// A copy in progress. Variables and labels keep their numbers; values do not.
pub struct Rebuild<'b> {
    pub builder: &'b Builder,
    pub old: &'b Kernel,
    /// For each old value that has been defined, the new one.
    values: Vec<Cell<Option<Value>>>,
}

/// Rebuilds `kernel`. `run` must write the new body.
pub fn rebuild(kernel: &mut Kernel, run: impl FnOnce(&Rebuild<'_>)) {
    // Both kernels need the small tables. The large ones are taken out first, to spare cloning
    // them.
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
        if let Some(bits) = self.old.constant(old) {
            return self.builder.constant(self.old.ty(old), bits);
        }
        let new = self.values[old.index()].get();
        self.builder
            .val(new.expect("a value is defined before it is used"))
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
        if let Some(old) = inst.result {
            self.values[old.index()].set(Some(new.id));
        }
    }

    /// Adds `op`, which is on new values, in place of `inst`.
    pub fn replace(&self, inst: &Inst, mut op: Op) {
        if let Some(access) = op.access_mut()
            && let Some(guard) = access.guard
            && self.builder.val(guard).is_true()
        {
            access.guard = None;
        }
        match inst.result {
            Some(old) => self.define(inst, self.builder.op(self.old.ty(old), op)),
            None => self.builder.effect(op),
        }
    }

    /// Passes each reachable instruction of `block` to `each`.
    pub fn block(&self, block: &Block, each: &dyn Fn(&Inst)) {
        let outer = self.builder.at.get();
        for inst in block {
            if self.builder.is_unreachable() {
                break;
            }
            self.builder.at.set(inst.at);
            each(inst);
        }
        // The construct that holds the block is added next.
        self.builder.at.set(outer);
    }

    /// Builds an `if` from old arms.
    pub fn branch(&self, condition: Val<'b>, [then, otherwise]: [&Block; 2], each: &dyn Fn(&Inst)) {
        match condition.constant() {
            Some(0) => self.block(otherwise, each),
            Some(_) => self.block(then, each),
            None => {
                let then = self.arm(then, each);
                let otherwise = self.arm(otherwise, each);
                self.builder.branch(condition, then, otherwise);
            }
        }
    }

    fn arm(&self, old: &Block, each: &dyn Fn(&Inst)) -> Block {
        self.builder.open();
        self.block(old, each);
        self.builder.close()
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

    /// Like [`Rebuild::copy`], for a pass that sets no variable that the old code did not. What is
    /// known of the other variables then holds inside a loop too.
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
