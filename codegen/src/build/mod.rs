//! Makes IR, and simplifies it on the way in.
//!
//! The lowering and the passes all write through a [`Builder`], so each of them folds constants
//! (`fold`), reuses equal values (`values`) and reads back what it has just set, at no cost in code
//! of its own.

mod branches;
mod fold;
mod half;
mod rebuild;
mod val;
mod values;

use std::cell::{Cell, Ref, RefCell, RefMut};

pub use rebuild::{Rebuild, rebuild};
pub use val::Val;
use values::Known;

use crate::ir::{Block, Inst, Kernel, Label, Location, Op, Type, Unary, Value, Var};

/// A kernel under construction. Its methods take `&self`, so that expressions of [`Val`]s can nest.
pub struct Builder {
    kernel: RefCell<Kernel>,
    /// The blocks that are open, from the kernel's body inwards.
    blocks: RefCell<Vec<Block>>,
    known: RefCell<Known>,
    /// How many `break`s name each label.
    breaks: RefCell<Vec<u32>>,
    /// The source position of the instructions that come next.
    pub at: Cell<Location>,
    /// While that is inside spirl's own code, the user's line that leads there.
    pub user: Cell<Option<Location>>,
}

impl Builder {
    /// Starts a new body, and a new table of values, for `kernel`.
    pub fn new(kernel: Kernel) -> Self {
        Self {
            breaks: RefCell::new(vec![0; kernel.labels as usize]),
            kernel: RefCell::new(Kernel {
                values: Vec::new(),
                body: Vec::new(),
                ..kernel
            }),
            blocks: RefCell::new(vec![Vec::new()]),
            known: RefCell::default(),
            at: Cell::new(Location::NONE),
            user: Cell::new(None),
        }
    }

    pub fn finish(self) -> Kernel {
        Kernel {
            body: self.blocks.into_inner().swap_remove(0),
            ..self.kernel.into_inner()
        }
    }

    /// The line of the user's that the next instructions belong to.
    pub fn here(&self) -> Location {
        self.user.get().unwrap_or(self.at.get())
    }

    /// The kernel's tables.
    pub fn kernel(&self) -> Ref<'_, Kernel> {
        self.kernel.borrow()
    }

    pub fn kernel_mut(&self) -> RefMut<'_, Kernel> {
        self.kernel.borrow_mut()
    }

    pub fn val(&self, id: Value) -> Val<'_> {
        Val { builder: self, id }
    }

    pub fn constant(&self, ty: Type, bits: u64) -> Val<'_> {
        let bits = bits & ty.mask();
        self.val(
            self.known
                .borrow_mut()
                .constant(ty, bits, || self.kernel_mut().add_value(ty, Some(bits))),
        )
    }

    pub fn bool(&self, value: bool) -> Val<'_> {
        self.constant(Type::Bool, value.into())
    }

    pub fn u32(&self, value: u32) -> Val<'_> {
        self.constant(Type::I32, value.into())
    }

    pub fn u64(&self, value: u64) -> Val<'_> {
        self.constant(Type::I64, value)
    }

    /// Whether the current block has ended. What is added after that is dropped.
    pub fn is_unreachable(&self) -> bool {
        self.blocks
            .borrow()
            .last()
            .and_then(|block| block.last())
            .is_some_and(|inst| inst.op.is_terminator())
    }

    fn push(&self, result: Option<Value>, op: Op) {
        if !self.is_unreachable() {
            let inst = Inst {
                result,
                op,
                at: self.here(),
            };
            self.blocks
                .borrow_mut()
                .last_mut()
                .expect("the body is always open")
                .push(inst);
        }
    }

    /// Adds an operation that has no result.
    pub fn effect(&self, op: Op) {
        match op {
            Op::Check(condition, _) if self.val(condition).is_true() => {}
            Op::Set { var, index, value } => self.set(var, self.val(index), self.val(value)),
            Op::Break(label) => {
                self.breaks.borrow_mut()[label.index()] += u32::from(!self.is_unreachable());
                self.push(None, op);
            }
            op => self.push(None, op),
        }
    }

    /// Adds an operation whose result has type `ty`, unless that result is at hand already.
    pub fn op(&self, ty: Type, op: Op) -> Val<'_> {
        if let Op::Get { var, index } = op {
            return self.get(var, self.val(index));
        }
        if let Some(folded) = fold::fold(self, ty, &op) {
            return folded;
        }
        let is_reusable = op.is_pure() && !self.is_unreachable();
        if is_reusable && let Some(known) = self.known.borrow().result(ty, &op) {
            return self.val(known);
        }
        let result = self.kernel_mut().add_value(ty, None);
        if is_reusable {
            self.known.borrow_mut().define(result, ty, op.clone());
        }
        self.push(Some(result), op);
        self.val(result)
    }

    pub fn var(&self, ty: Type, len: u32) -> Var {
        self.kernel_mut().add_var(ty, len.max(1))
    }

    /// A constant index past the end can only follow a check that fails. Any element will do there.
    fn in_range<'b>(&'b self, var: Var, index: Val<'b>) -> Val<'b> {
        let len = self.kernel().vars[var.index()].len;
        if len == 1 || index.constant().is_some_and(|index| index >= len.into()) {
            self.u32(0)
        } else {
            index
        }
    }

    pub fn get<'b>(&'b self, var: Var, index: Val<'b>) -> Val<'b> {
        let index = self.in_range(var, index);
        let ty = self.kernel().vars[var.index()].ty;
        let position = index.constant();
        if let Some(position) = position {
            let listed = self.kernel().vars[var.index()]
                .table
                .as_ref()
                .map(|table| table[position as usize]);
            if let Some(bits) = listed {
                return self.constant(ty, bits);
            }
            if let Some(known) = self.known.borrow().element(var, position) {
                return self.val(known);
            }
        }
        let result = self.kernel_mut().add_value(ty, None);
        if let Some(position) = position.filter(|_| !self.is_unreachable()) {
            self.known.borrow_mut().read(var, position, result);
        }
        self.push(
            Some(result),
            Op::Get {
                var,
                index: index.id,
            },
        );
        self.val(result)
    }

    pub fn set<'b>(&'b self, var: Var, index: Val<'b>, value: Val<'b>) {
        let index = self.in_range(var, index);
        let is_held = index
            .constant()
            .and_then(|position| self.known.borrow().element(var, position))
            == Some(value.id);
        if !is_held && !self.is_unreachable() {
            self.known
                .borrow_mut()
                .write(var, index.constant(), value.id);
            self.push(
                None,
                Op::Set {
                    var,
                    index: index.id,
                    value: value.id,
                },
            );
        }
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

    pub fn label(&self) -> Label {
        self.breaks.borrow_mut().push(0);
        self.kernel_mut().add_label()
    }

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
        self.known.borrow_mut().close(false);
        self.blocks.borrow_mut().pop().expect("a block is open")
    }

    /// Ends the current block by making it part of the one around it.
    pub fn close_inline(&self) {
        self.known.borrow_mut().close(true);
        let block = self.blocks.borrow_mut().pop().expect("a block is open");
        if !self.is_unreachable() {
            self.blocks
                .borrow_mut()
                .last_mut()
                .expect("the body is always open")
                .extend(block);
        }
    }

    /// Whether the current block could run when it was not meant to, with no effect and at little
    /// cost.
    pub fn is_speculable(&self) -> bool {
        let is_harmless = |inst: &Inst| match inst.op {
            Op::Get { index, .. } => self.val(index).constant().is_some(),
            ref op => op.is_pure() && !op.divides(),
        } && inst.result.is_some_and(|result| !matches!(self.val(result).ty(), Type::Matrix(_)));
        self.blocks
            .borrow()
            .last()
            .is_some_and(|block| block.len() <= 32 && block.iter().all(is_harmless))
    }

    /// Ends the current block as the body of `label`.
    pub fn close_block(&self, label: Label) {
        let ends_anyway = self
            .blocks
            .borrow_mut()
            .last_mut()
            .and_then(|block| block.pop_if(|inst| inst.op == Op::Break(label)));
        self.breaks.borrow_mut()[label.index()] -= u32::from(ends_anyway.is_some());
        if !self.is_targeted(label) {
            return self.close_inline();
        }
        let mut body = self.close();
        let removed = branches::remove_breaks(&mut body, label);
        self.breaks.borrow_mut()[label.index()] -= removed;
        self.push(None, Op::Block(label, body));
    }

    pub fn close_loop(&self, label: Label) {
        let body = self.close();
        self.push(None, Op::Loop(label, body));
    }

    /// Adds an `if` on two closed blocks.
    pub fn branch(&self, condition: Val<'_>, then: Block, otherwise: Block) {
        match condition.op() {
            _ if then.is_empty() && otherwise.is_empty() => {}
            Some(Op::Unary(Unary::Not, opposite)) => {
                self.branch(self.val(opposite), otherwise, then)
            }
            _ => self.push(
                None,
                Op::If {
                    condition: condition.id,
                    then,
                    otherwise,
                },
            ),
        }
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

/// A plain variable.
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
