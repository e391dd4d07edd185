//! Branches, loops, and the exits from them.

use std::rc::Rc;

use spirl_trace::tree::{Arm, Expr, Kind, Pattern};

use super::{Flow, Lowerer, Stop, pattern, place::Place, reached, storage::Storage, value::Value};
use crate::{
    CompileError,
    build::Val,
    ir::{Label, Op},
};

/// The most trips of one `#[unroll]` loop.
const MAX_UNROLL: usize = 4096;

/// How often a loop is lowered again before its references are taken never to settle.
const MAX_ATTEMPTS: usize = 16;

/// The end of a block, and where its value goes.
#[derive(Clone)]
pub struct Exit<'b> {
    pub label: Label,
    result: Rc<Storage<'b>>,
}

pub struct LoopMark {
    /// The step at which the loop's body began.
    pub start: u32,
    /// Whether the body read a storage whose shape then grew.
    pub is_stale: bool,
}

impl<'b> Lowerer<'b> {
    fn take_result(&mut self, result: &Storage<'b>) -> Flow<Value<'b>> {
        if result.is_empty() {
            Err(Stop::Diverged)
        } else {
            self.load(result, self.b.u32(0))
        }
    }

    pub fn branch(
        &mut self,
        condition: Val<'b>,
        then: impl FnOnce(&mut Self) -> Flow<Value<'b>>,
        otherwise: impl FnOnce(&mut Self) -> Flow<Value<'b>>,
    ) -> Flow<Value<'b>> {
        if let Some(holds) = condition.constant() {
            return if holds == 1 {
                then(self)
            } else {
                otherwise(self)
            };
        }
        let b = self.b;
        let result = self.storage();
        b.open();
        reached(then(self).and_then(|value| self.store(&result, b.u32(0), &value)))?;
        let then = b.close();
        b.open();
        reached(otherwise(self).and_then(|value| self.store(&result, b.u32(0), &value)))?;
        b.branch(condition, then, b.close());
        self.take_result(&result)
    }

    pub fn when(
        &mut self,
        condition: Val<'b>,
        then: impl FnOnce(&mut Self) -> Flow<()>,
    ) -> Flow<()> {
        self.branch(
            condition,
            |this| then(this).map(|()| Value::unit()),
            |_| Ok(Value::unit()),
        )
        .map(drop)
    }

    /// `left && right()`. A right side that is harmless runs either way, which spares a branch.
    pub fn and(
        &mut self,
        left: Val<'b>,
        right: impl FnOnce(&mut Self) -> Flow<Val<'b>>,
    ) -> Flow<Val<'b>> {
        if let Some(holds) = left.constant() {
            return if holds == 1 { right(self) } else { Ok(left) };
        }
        let b = self.b;
        let result = self.b.local(self.b.bool(false));
        b.open();
        match reached(right(self))? {
            Some(right) if b.is_speculable() => {
                b.close_inline();
                return Ok(left & right);
            }
            right => right.into_iter().for_each(|right| result.set(right)),
        }
        b.branch(left, b.close(), Vec::new());
        // Naming `left` again lets the range analysis learn it from the result.
        Ok(left & result.get())
    }

    pub fn or(
        &mut self,
        left: Val<'b>,
        right: impl FnOnce(&mut Self) -> Flow<Val<'b>>,
    ) -> Flow<Val<'b>> {
        Ok(!self.and(!left, |this| Ok(!right(this)?))?)
    }

    /// A block that `body` may leave early.
    pub fn labelled(
        &mut self,
        body: impl FnOnce(&mut Self, &Exit<'b>) -> Flow<Value<'b>>,
    ) -> Flow<Value<'b>> {
        let exit = Exit {
            label: self.b.label(),
            result: self.storage(),
        };
        self.b.open();
        let value = reached(body(self, &exit))?;
        if !self.b.is_targeted(exit.label) {
            self.b.close_inline();
            return value.ok_or(Stop::Diverged);
        }
        value
            .iter()
            .try_for_each(|value| self.store(&exit.result, self.b.u32(0), value))?;
        self.b.close_block(exit.label);
        self.take_result(&exit.result)
    }

    pub fn leave<T>(&mut self, exit: &Exit<'b>, value: &Value<'b>) -> Flow<T> {
        self.store(&exit.result, self.b.u32(0), value)?;
        self.b.effect(Op::Break(exit.label));
        Err(Stop::Diverged)
    }

    /// A run-time loop, which `body` must leave. `body` may be called more than once.
    pub fn repeat(
        &mut self,
        body: &mut dyn FnMut(&mut Self, &Exit<'b>) -> Flow<()>,
    ) -> Flow<Value<'b>> {
        for _ in 0..MAX_ATTEMPTS {
            let exit = Exit {
                label: self.b.label(),
                result: self.storage(),
            };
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

    /// Runs `body` on each item of an iterator. When they run out, the result is `done`.
    pub fn for_each(
        &mut self,
        iterator: &Place<'b>,
        unroll: bool,
        done: &Value<'b>,
        body: &mut dyn FnMut(&mut Self, &Exit<'b>, Value<'b>) -> Flow<()>,
    ) -> Flow<Value<'b>> {
        let mut trip = |this: &mut Self, exit: &Exit<'b>| {
            let mut is_bounded = false;
            let item = this.next(iterator, false, &mut |this, has_more| {
                is_bounded |= has_more.constant().is_some();
                this.when(!has_more, |this| this.leave(exit, done))
            })?;
            if unroll && !is_bounded {
                return this.refuse(
                    "`#[unroll]` needs bounds that are known at compile time: constants, const \
                     generics or `#[comptime]` values",
                );
            }
            body(this, exit, item)
        };
        if !unroll {
            return self.repeat(&mut trip);
        }
        self.labelled(|this, exit| {
            (0..=MAX_UNROLL).try_for_each(|_| trip(this, exit))?;
            this.fail(CompileError::limit(format!(
                "`#[unroll]` allows at most {MAX_UNROLL} trips"
            )))
        })
    }

    /// One trip of a loop of the tree, which `break` and `continue` can name.
    fn trip(&mut self, label: u32, exit: &Exit<'b>, body: &'static Expr) -> Flow<()> {
        let trip = self.labelled(|this, next| {
            this.frame()
                .exits
                .push((label, exit.clone(), Some(next.clone())));
            let value = this.expr(body);
            this.frame().exits.pop();
            value
        });
        trip.map(drop)
    }

    pub fn control(&mut self, kind: &'static Kind) -> Flow<Value<'b>> {
        let optional = |this: &mut Self, value: Option<&'static Expr>| {
            value.map_or(Ok(Value::unit()), |value| this.expr(value))
        };
        match *kind {
            Kind::Block(None, statements, tail) => {
                statements
                    .iter()
                    .try_for_each(|statement| self.statement(statement))?;
                optional(self, tail)
            }
            Kind::Block(Some(label), statements, tail) => self.labelled(|this, exit| {
                this.frame().exits.push((label, exit.clone(), None));
                let value = statements
                    .iter()
                    .try_for_each(|statement| this.statement(statement))
                    .and_then(|()| optional(this, tail));
                this.frame().exits.pop();
                value
            }),
            Kind::If(condition, then, otherwise) => {
                self.conditional(condition, then, &|this| optional(this, otherwise))
            }
            Kind::Match(scrutinee, arms) => {
                let place = self.place(
                    scrutinee,
                    arms.iter().any(|arm| pattern::borrows_mutably(&arm.0)),
                )?;
                self.arms(&place, arms)
            }
            Kind::Loop(label, body) => self.repeat(&mut |this, exit| this.trip(label, exit, body)),
            Kind::For(label, unroll, ref pattern, source, body) => {
                let source = self.expr(source)?;
                let iterator = self.iterator_cell(source)?;
                self.for_each(
                    &iterator,
                    unroll,
                    &Value::unit(),
                    &mut |this, exit, item| {
                        this.bind_value(pattern, item)?;
                        this.trip(label, exit, body)
                    },
                )
            }
            Kind::Break(label, _) | Kind::Continue(label) => {
                let value = if let Kind::Break(_, value) = *kind {
                    optional(self, value)?
                } else {
                    Value::unit()
                };
                let found = self
                    .frame()
                    .exits
                    .iter()
                    .rfind(|exit| exit.0 == label)
                    .cloned();
                let exit = found.and_then(|(_, exit, next)| {
                    if matches!(kind, Kind::Break(..)) {
                        Some(exit)
                    } else {
                        next
                    }
                });
                let Some(exit) = exit else {
                    return self.mismatch("an enclosing loop");
                };
                self.leave(&exit, &value)
            }
            Kind::Return(value) => {
                let value = optional(self, value)?;
                self.return_value(value)
            }
            _ => self.mismatch("an expression"),
        }
    }

    fn statement(&mut self, statement: &'static Expr) -> Flow<()> {
        self.expr(statement).map(drop)
    }

    pub fn return_value<T>(&mut self, value: Value<'b>) -> Flow<T> {
        let Some(exit) = self.frame().exit.clone() else {
            self.b.effect(Op::Return);
            return Err(Stop::Diverged);
        };
        let value = self.returned(value)?;
        self.leave(&exit, &value)
    }

    fn conditional(
        &mut self,
        condition: &'static Expr,
        then: &'static Expr,
        otherwise: &dyn Fn(&mut Self) -> Flow<Value<'b>>,
    ) -> Flow<Value<'b>> {
        let mut links = Vec::new();
        let mut rest = condition;
        while let Kind::And(left, right) = rest.1 {
            links.insert(0, right);
            rest = left;
        }
        links.insert(0, rest);
        if !links.iter().any(|link| matches!(link.1, Kind::Test(..))) {
            links = vec![condition];
        }
        if let [link] = links[..] {
            return self.link(link, &|this| this.expr(then), otherwise);
        }
        // Each link of a chain can fail, and all share one `else`.
        self.labelled(|this, exit| {
            this.chain(&links, &|this| {
                this.expr(then).and_then(|value| this.leave(exit, &value))
            })?;
            otherwise(this)
        })
    }

    fn chain(
        &mut self,
        links: &[&'static Expr],
        then: &dyn Fn(&mut Self) -> Flow<Value<'b>>,
    ) -> Flow<Value<'b>> {
        let [link, rest @ ..] = links else {
            return then(self);
        };
        self.link(link, &|this| this.chain(rest, then), &|_| Ok(Value::unit()))
    }

    /// Branches on a `bool` or a `let`.
    fn link(
        &mut self,
        link: &'static Expr,
        then: &dyn Fn(&mut Self) -> Flow<Value<'b>>,
        otherwise: &dyn Fn(&mut Self) -> Flow<Value<'b>>,
    ) -> Flow<Value<'b>> {
        let Kind::Test(ref pattern, scrutinee) = link.1 else {
            let condition = self.condition(link)?;
            return self.branch(condition, then, otherwise);
        };
        let place = self.place(scrutinee, pattern::borrows_mutably(pattern))?;
        let attempt = self.attempt(pattern, &place, None)?;
        self.branch(
            attempt.matches,
            |this| {
                this.commit(pattern, &place, &attempt)
                    .and_then(|()| then(this))
            },
            otherwise,
        )
    }

    fn arms(&mut self, place: &Place<'b>, arms: &'static [Arm]) -> Flow<Value<'b>> {
        let [Arm(pattern, guard, body), rest @ ..] = arms else {
            return self.panic("no arm of a `match` matched");
        };
        let attempt = self.attempt(pattern, place, guard.as_ref())?;
        // rustc has checked that a `match` is exhaustive, so the last arm needs no test.
        let matches = if rest.is_empty() && !attempt.matches.is_false() {
            self.b.bool(true)
        } else {
            attempt.matches
        };
        self.branch(
            matches,
            |this| {
                this.commit(pattern, place, &attempt)
                    .and_then(|()| this.expr(body))
            },
            |this| this.arms(place, rest),
        )
    }

    pub fn let_statement(
        &mut self,
        pattern: &'static Pattern,
        value: Option<&'static Expr>,
        otherwise: Option<&'static Expr>,
    ) -> Flow<()> {
        let Some(value) = value else {
            return self.declare_unset(pattern);
        };
        let place = self.place(value, pattern::borrows_mutably(pattern))?;
        let Some(otherwise) = otherwise else {
            return self.bind(pattern, &place);
        };
        let attempt = self.attempt(pattern, &place, None)?;
        self.when(!attempt.matches, |this| this.statement(otherwise))?;
        self.commit(pattern, &place, &attempt)
    }
}
