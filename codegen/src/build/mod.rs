//! Makes IR, and simplifies it on the way in.
//!
//! The lowering and the passes all write through a [`Builder`], so each of them folds constants
//! ([`fold`]), reuses equal values ([`known`]) and reads back what it has just set ([`variables`]),
//! at no cost in code of its own. A [`Val`] builds an instruction by being used in an expression:
//!
//! ```text
//! let offset = (row * 64 + column) * 4;       // Three instructions, or fewer if any is at hand
//! b.when(offset.ult(end), || total.set(total.get() + offset));
//! ```
//!
//! Instructions are added in the order of the calls, so reordering such expressions changes the
//! module. A pass copies a kernel through a builder with [`rebuild()`].

mod branches;
mod control;
mod fold;
mod half;
mod known;
mod rebuild;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod val;
mod variables;
mod wide;

use std::cell::{Cell, Ref, RefCell, RefMut};

use known::Known;
pub use rebuild::{Rebuild, rebuild};
pub use val::Val;
pub use variables::Local;
pub use wide::{Halves, WIDE};

use crate::ir::{Block, Inst, Kernel, Location, Op, Type, Value};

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

    /// Gives the kernel. Every block that was opened must have been closed.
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

    /// The kernel's tables, to change.
    pub fn kernel_mut(&self) -> RefMut<'_, Kernel> {
        self.kernel.borrow_mut()
    }

    /// Lets a value of this kernel be used in expressions.
    pub fn val(&self, id: Value) -> Val<'_> {
        Val { builder: self, id }
    }

    /// A scalar constant. The bits that its type has no room for are dropped.
    pub fn constant(&self, ty: Type, bits: u64) -> Val<'_> {
        if ty == WIDE {
            let low = self.u64(bits);
            let high = self.u64(0);
            return Halves { low, high }.whole();
        }
        let bits = bits & ty.mask();
        let add = || self.kernel_mut().add_value(ty, Some(bits));
        self.val(self.known.borrow_mut().constant(ty, bits, add))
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
        branches::is_terminated(&self.current())
    }

    /// The innermost open block.
    fn current(&self) -> Ref<'_, Block> {
        Ref::map(self.blocks.borrow(), |open| {
            open.last().expect("the body is always open")
        })
    }

    fn current_mut(&self) -> RefMut<'_, Block> {
        RefMut::map(self.blocks.borrow_mut(), |open| {
            open.last_mut().expect("the body is always open")
        })
    }

    /// Adds an instruction as it is.
    fn push(&self, result: Option<Value>, op: Op) {
        if !self.is_unreachable() {
            let at = self.here();
            self.current_mut().push(Inst { result, op, at });
        }
    }

    /// Adds an operation that has no result.
    pub fn effect(&self, op: Op) {
        match op {
            Op::Check(condition, _) if self.val(condition).is_true() => {}
            Op::Set { var, index, value } => self.set(var, self.val(index), self.val(value)),
            Op::Break(label) if !self.is_unreachable() => {
                self.breaks.borrow_mut()[label.index()] += 1;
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
}
