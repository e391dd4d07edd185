//! The ways to build control flow: branches, blocks, loops, and the exits from them.
//!
//! The IR has no phis, so a value that leaves a branch or a block goes through a [`Storage`]. A
//! condition that is constant makes no branch at all, and only the side that is taken is lowered.
//! `statement.rs` lowers Rust's own control flow with these, and `stdlib` the loops that std hides.

use std::rc::Rc;

use super::{
    Flow, Lowerer, Stop,
    place::Place,
    reached,
    stdlib::{Adapter, End},
    storage::Storage,
    value::Value,
};
use crate::{
    CompileError,
    build::Val,
    ir::{Label, Op},
};

/// The most trips of one `#[unroll]` loop.
const MAX_UNROLL: usize = 4096;

/// A loop that the compiler writes is unrolled up to this many trips.
const SHORT_LOOP: u64 = 16;

/// How often a loop is lowered again before its references are taken never to settle.
const MAX_ATTEMPTS: usize = 16;

/// The end of a block, and where its value goes.
#[derive(Clone)]
pub struct Exit<'b> {
    pub label: Label,
    result: Rc<Storage<'b>>,
}

/// A run-time loop that is being lowered.
pub struct LoopMark {
    /// The step at which the loop's body began.
    pub start: u32,
    /// Whether the body read a storage whose shape then grew, and so must be lowered again.
    pub is_stale: bool,
}

/// The body of a loop over items of type `T`. It is given the exit from the whole loop.
pub type LoopBody<'a, 'b, T> = dyn FnMut(&mut Lowerer<'b>, &Exit<'b>, T) -> Flow<()> + 'a;

impl<'b> Lowerer<'b> {
    fn new_exit(&self) -> Exit<'b> {
        Exit {
            label: self.b.label(),
            result: self.storage(),
        }
    }

    fn put_result(&mut self, result: &Storage<'b>, value: &Value<'b>) -> Flow<()> {
        self.store(result, self.b.u32(0), value)
    }

    /// If no path has stored a result, none gets here.
    fn take_result(&mut self, result: &Storage<'b>) -> Flow<Value<'b>> {
        if result.is_empty() {
            return Err(Stop::Diverged);
        }
        self.load(result, self.b.u32(0))
    }

    /// `if condition { then } else { otherwise }`
    pub fn branch(
        &mut self,
        condition: Val<'b>,
        then: impl FnOnce(&mut Self) -> Flow<Value<'b>>,
        otherwise: impl FnOnce(&mut Self) -> Flow<Value<'b>>,
    ) -> Flow<Value<'b>> {
        match condition.constant() {
            Some(0) => return otherwise(self),
            Some(_) => return then(self),
            None => {}
        }
        let b = self.b;
        let result = self.storage();
        b.open();
        reached(then(self).and_then(|value| self.put_result(&result, &value)))?;
        let then = b.close();
        b.open();
        reached(otherwise(self).and_then(|value| self.put_result(&result, &value)))?;
        b.branch(condition, then, b.close());
        self.take_result(&result)
    }

    /// `if condition { then }`
    pub fn when(
        &mut self,
        condition: Val<'b>,
        then: impl FnOnce(&mut Self) -> Flow<()>,
    ) -> Flow<()> {
        let then = |this: &mut Self| then(this).map(|()| Value::unit());
        self.branch(condition, then, |_| Ok(Value::unit()))?;
        Ok(())
    }

    /// `left && right()`. A right side that is harmless runs either way, which spares a branch.
    pub fn and(
        &mut self,
        left: Val<'b>,
        right: impl FnOnce(&mut Self) -> Flow<Val<'b>>,
    ) -> Flow<Val<'b>> {
        match left.constant() {
            Some(0) => return Ok(left),
            Some(_) => return right(self),
            None => {}
        }
        let b = self.b;
        let result = b.local(b.bool(false));
        b.open();
        if let Some(right) = reached(right(self))? {
            if b.is_speculable() {
                b.close_inline();
                return Ok(left & right);
            }
            result.set(right);
        }
        b.branch(left, b.close(), Vec::new());
        // Naming `left` again lets the range analysis learn it from the result.
        Ok(left & result.get())
    }

    /// `left || right()`
    pub fn or(
        &mut self,
        left: Val<'b>,
        right: impl FnOnce(&mut Self) -> Flow<Val<'b>>,
    ) -> Flow<Val<'b>> {
        let neither = self.and(!left, |this| Ok(!right(this)?))?;
        Ok(!neither)
    }

    /// A block that `body` may leave early. If it never does, there is no block in the IR.
    pub fn labelled(
        &mut self,
        body: impl FnOnce(&mut Self, &Exit<'b>) -> Flow<Value<'b>>,
    ) -> Flow<Value<'b>> {
        let exit = self.new_exit();
        self.b.open();
        let value = reached(body(self, &exit))?;
        if !self.b.is_targeted(exit.label) {
            self.b.close_inline();
            return value.ok_or(Stop::Diverged);
        }
        if let Some(value) = value {
            self.put_result(&exit.result, &value)?;
        }
        self.b.close_block(exit.label);
        self.take_result(&exit.result)
    }

    /// `break exit value`
    pub fn leave<T>(&mut self, exit: &Exit<'b>, value: &Value<'b>) -> Flow<T> {
        self.put_result(&exit.result, value)?;
        self.b.effect(Op::Break(exit.label));
        Err(Stop::Diverged)
    }

    /// A run-time loop, which `body` must leave. `body` is called again, and its code thrown away,
    /// for as long as it changes a shape that it has read: see `storage.rs`.
    pub fn repeat(
        &mut self,
        body: &mut dyn FnMut(&mut Self, &Exit<'b>) -> Flow<()>,
    ) -> Flow<Value<'b>> {
        for _ in 0..MAX_ATTEMPTS {
            let exit = self.new_exit();
            self.step(1)?;
            self.loops.push(LoopMark {
                start: self.steps,
                is_stale: false,
            });
            self.b.open_loop(None);
            reached(body(self, &exit))?;
            if self.loops.pop().is_some_and(|mark| !mark.is_stale) {
                self.b.close_loop(exit.label);
                return self.take_result(&exit.result);
            }
            self.b.close();
        }
        self.refuse(
            "a reference in this loop keeps finding new things to refer to; hold an index instead",
        )
    }

    /// A loop in which an iterator looks for its next item, as `filter` does. For `#[unroll]`, its
    /// trips are written out for as long as each is known to go on.
    pub fn seek(
        &mut self,
        trip: &mut dyn FnMut(&mut Self, &Exit<'b>) -> Flow<()>,
    ) -> Flow<Value<'b>> {
        if !self.is_unrolling {
            return self.repeat(trip);
        }
        self.labelled(|this, exit| {
            for _ in 0..MAX_UNROLL {
                trip(this, exit)?;
                if this.b.is_targeted(exit.label) {
                    break;
                }
            }
            this.repeat(trip)
        })
    }

    /// Runs `body` on each item of an iterator. When they run out, the result is `done`.
    pub fn for_each(
        &mut self,
        iterator: &Place<'b>,
        done: &Value<'b>,
        body: &mut LoopBody<'_, 'b, Value<'b>>,
    ) -> Flow<Value<'b>> {
        self.repeat(&mut |this, exit| {
            let item = this.next_item(iterator, End::Front, &mut |this, has_more| {
                this.when(!has_more, |this| this.leave(exit, done))
            })?;
            body(this, exit, item)
        })
    }

    /// Like [`Lowerer::for_each`], with a copy of the body for each item.
    pub fn for_each_unrolled(
        &mut self,
        iterator: &Place<'b>,
        done: &Value<'b>,
        body: &mut LoopBody<'_, 'b, Value<'b>>,
    ) -> Flow<Value<'b>> {
        self.labelled(|this, exit| {
            // When the items run out, the exit is certain, and this diverges.
            for _ in 0..=MAX_UNROLL {
                let mut is_bounded = false;
                let was_unrolling = std::mem::replace(&mut this.is_unrolling, true);
                let item = this.next_item(iterator, End::Front, &mut |this, has_more| {
                    is_bounded |= has_more.is_true();
                    this.when(!has_more, |this| this.leave(exit, done))
                });
                this.is_unrolling = was_unrolling;
                let item = item?;
                if !is_bounded {
                    return this.refuse(
                        "`#[unroll]` needs bounds that are known at compile time: constants, \
                         const generics or `#[comptime]` values",
                    );
                }
                body(this, exit, item)?;
            }
            let message = format!(
                "`#[unroll]` allows at most {MAX_UNROLL} trips: unroll an inner loop of fewer"
            );
            this.fail(CompileError::limit(message))
        })
    }

    /// Runs `body` on each of `0..count`. When they run out, the result is `done`.
    pub fn for_indices(
        &mut self,
        count: Val<'b>,
        done: &Value<'b>,
        body: &mut LoopBody<'_, 'b, Val<'b>>,
    ) -> Flow<Value<'b>> {
        let start = Value::usize(count.like(0));
        let counter = Value::iterator(Adapter::Counter, [start, Value::usize(count)]);
        let counter = self.cell(&counter)?;
        let trip = &mut |this: &mut Self, exit: &Exit<'b>, index: Value<'b>| {
            let index = this.val(&index)?;
            body(this, exit, index)
        };
        if count.constant().is_some_and(|count| count <= SHORT_LOOP) {
            self.for_each_unrolled(&counter, done, trip)
        } else {
            self.for_each(&counter, done, trip)
        }
    }
}
