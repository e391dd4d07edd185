//! Builds control flow.
//!
//! New instructions go into the innermost open block. [`Builder::open`] starts another, and one of
//! the `close` methods ends it as an arm, a labelled block or a loop. [`Builder::when`] and
//! [`Builder::count`] do both around a closure.

use super::{Builder, Val, branches};
use crate::ir::{Block, Inst, Label, Op, Type, Unary, Var};

/// The most instructions that are worth running in vain to save a branch.
const MOST_SPECULATED: usize = 32;

impl Builder {
    /// Makes a label for a block or a loop.
    pub fn label(&self) -> Label {
        self.breaks.borrow_mut().push(0);
        self.kernel_mut().add_label()
    }

    /// Whether any `break` that can be reached names a label.
    pub fn is_targeted(&self, label: Label) -> bool {
        self.breaks.borrow()[label.index()] > 0
    }

    /// Opens a nested block, which one of the `close` methods must end.
    pub fn open(&self) {
        self.blocks.borrow_mut().push(Vec::new());
        self.known.borrow_mut().open();
    }

    /// Opens the body of a loop that sets the variables `assigned`, or, if that is not known yet,
    /// any of them.
    pub fn open_loop(&self, assigned: Option<&[Var]>) {
        self.open();
        self.known.borrow_mut().repeat(assigned);
    }

    /// Ends the current block and hands it over.
    pub fn close(&self) -> Block {
        self.known.borrow_mut().close();
        self.blocks.borrow_mut().pop().expect("a block is open")
    }

    /// Ends the current block by making it part of the one around it. Its values stay visible.
    pub fn close_inline(&self) {
        self.known.borrow_mut().merge();
        let block = self.blocks.borrow_mut().pop().expect("a block is open");
        if !self.is_unreachable() {
            self.current_mut().extend(block);
        }
    }

    /// Ends the current block as the body of `label`. If nothing breaks to that, the block needs no
    /// construct of its own.
    pub fn close_block(&self, label: Label) {
        let last_break = self
            .current_mut()
            .pop_if(|inst| inst.op == Op::Break(label));
        if last_break.is_some() {
            self.breaks.borrow_mut()[label.index()] -= 1;
        }
        if !self.is_targeted(label) {
            return self.close_inline();
        }
        let mut body = self.close();
        let removed = branches::remove_breaks(&mut body, label);
        self.breaks.borrow_mut()[label.index()] -= removed;
        self.push(None, Op::Block(label, body));
    }

    /// Ends the current block as the body of a loop, which a `break` to `label` leaves.
    pub fn close_loop(&self, label: Label) {
        let body = self.close();
        self.push(None, Op::Loop(label, body));
    }

    /// Whether the current block could run when it was not meant to, with no effect and at little
    /// cost.
    pub fn is_speculable(&self) -> bool {
        let block = self.current();
        block.len() <= MOST_SPECULATED && block.iter().all(|inst| self.is_harmless(inst))
    }

    fn is_harmless(&self, inst: &Inst) -> bool {
        let Some(result) = inst.result else {
            return false;
        };
        // An operation on matrices is a collective, and is far from cheap.
        if matches!(self.val(result).ty(), Type::Matrix(_)) {
            return false;
        }
        match inst.op {
            // Any other index may be in range only where the block was meant to run.
            Op::Get { index, .. } => self.val(index).constant().is_some(),
            ref op => op.is_pure() && !op.divides(),
        }
    }

    /// Adds an `if` on two closed blocks.
    pub fn branch(&self, condition: Val<'_>, then: Block, otherwise: Block) {
        if then.is_empty() && otherwise.is_empty() {
            return;
        }
        if let Some(Op::Unary(Unary::Not, opposite)) = condition.op() {
            return self.branch(self.val(opposite), otherwise, then);
        }
        let op = Op::If {
            condition: condition.id,
            then,
            otherwise,
        };
        self.push(None, op);
    }

    /// Runs `then` where `condition` holds.
    pub fn when(&self, condition: Val<'_>, then: impl FnOnce()) {
        match condition.constant() {
            Some(0) => {}
            Some(_) => then(),
            None => {
                self.open();
                then();
                self.branch(condition, self.close(), Vec::new());
            }
        }
    }

    /// Writes an `if`, or just the arm that runs.
    pub fn either(&self, condition: Val<'_>, then: impl FnOnce(), otherwise: impl FnOnce()) {
        match condition.constant() {
            Some(0) => otherwise(),
            Some(_) => then(),
            None => {
                self.open();
                then();
                let then = self.close();
                self.open();
                otherwise();
                self.branch(condition, then, self.close());
            }
        }
    }

    pub fn break_if(&self, condition: Val<'_>, label: Label) {
        self.when(condition, || self.effect(Op::Break(label)));
    }

    /// A loop over `(start..end).step_by(step)`, which must not wrap.
    pub fn count<'b>(
        &'b self,
        start: Val<'b>,
        end: Val<'b>,
        step: u64,
        body: impl FnOnce(Val<'b>),
    ) {
        let counter = self.local(start);
        let label = self.label();
        self.open_loop(None);
        let index = counter.get();
        self.break_if(!index.ult(end), label);
        body(index);
        counter.set(index + step);
        self.close_loop(label);
    }
}
