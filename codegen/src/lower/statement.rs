//! Rust's blocks, `let`s, branches and loops, from the tree.

use spirl_trace::{
    Site,
    tree::{self, Arm, Expr, Kind, Pattern},
};

use super::{
    Flow, Lowerer, Stop, control::Exit, pattern::borrows_mutably, place::Place, value::Value,
};
use crate::ir::Op;

/// A loop or a labelled block of the tree, around the code being lowered.
#[derive(Clone)]
pub struct Breakable<'b> {
    label: tree::Label,
    /// Where `break` goes.
    exit: Exit<'b>,
    /// Where `continue` goes, in a loop.
    next_trip: Option<Exit<'b>>,
}

/// What to lower on one side of a condition.
type Side<'a, 'b> = dyn Fn(&mut Lowerer<'b>) -> Flow<Value<'b>> + 'a;

/// The operands of `a && let P = b && c`. A condition with no `let` stays whole, since `&&` may
/// then need no branch.
fn links(condition: &'static Expr) -> Vec<&'static Expr> {
    let mut links = Vec::new();
    let mut rest = condition;
    while let Kind::And { left, right } = rest.kind {
        links.push(right);
        rest = left;
    }
    links.push(rest);
    links.reverse();
    let has_let = links
        .iter()
        .any(|link| matches!(link.kind, Kind::Test { .. }));
    if has_let { links } else { vec![condition] }
}

impl<'b> Lowerer<'b> {
    /// Runs `body` where `break` and `continue` can name `breakable`.
    fn inside_breakable(
        &mut self,
        breakable: Breakable<'b>,
        body: impl FnOnce(&mut Self) -> Flow<Value<'b>>,
    ) -> Flow<Value<'b>> {
        self.frame().breakables.push(breakable);
        let result = body(self);
        self.frame().breakables.pop();
        result
    }

    fn enclosing(&mut self, label: tree::Label) -> Flow<Breakable<'b>> {
        let mut breakables = self.frame().breakables.iter();
        match breakables.rfind(|it| it.label == label).cloned() {
            Some(breakable) => Ok(breakable),
            None => self.broken("an enclosing loop or block"),
        }
    }

    pub fn block_expr(
        &mut self,
        label: Option<tree::Label>,
        statements: &'static [Expr],
        tail: Option<&'static Expr>,
    ) -> Flow<Value<'b>> {
        let contents = |this: &mut Self| {
            for statement in statements {
                this.expr(statement)?;
            }
            this.expr_or_unit(tail)
        };
        let Some(label) = label else {
            return contents(self);
        };
        self.labelled(|this, exit| {
            let breakable = Breakable {
                label,
                exit: exit.clone(),
                next_trip: None,
            };
            this.inside_breakable(breakable, contents)
        })
    }

    /// `let pattern = value else { otherwise };`
    pub fn let_statement(
        &mut self,
        pattern: &'static Pattern,
        value: Option<&'static Expr>,
        otherwise: Option<&'static Expr>,
    ) -> Flow<()> {
        let Some(value) = value else {
            self.declare_unset(pattern);
            return Ok(());
        };
        let place = self.place(value, borrows_mutably(pattern))?;
        let Some(otherwise) = otherwise else {
            return self.bind(pattern, &place);
        };
        let attempt = self.attempt(pattern, &place, None)?;
        self.when(!attempt.matches, |this| {
            this.expr(otherwise)?;
            Ok(())
        })?;
        self.commit(pattern, &place, &attempt)
    }

    pub fn if_expr(
        &mut self,
        condition: &'static Expr,
        then: &'static Expr,
        otherwise: Option<&'static Expr>,
    ) -> Flow<Value<'b>> {
        let otherwise = |this: &mut Self| this.expr_or_unit(otherwise);
        let links = links(condition);
        if let [link] = links[..] {
            return self.branch_on_link(link, &|this| this.expr(then), &otherwise);
        }
        // Each link of a chain can fail, and all share one `else`, which follows the nest of
        // branches. The `then` block at its centre jumps over that.
        self.labelled(|this, exit| {
            this.nest_links(&links, &|this| {
                let value = this.expr(then)?;
                this.leave(exit, &value)
            })?;
            otherwise(this)
        })
    }

    /// Runs `then` if every link holds.
    fn nest_links(&mut self, links: &[&'static Expr], then: &Side<'_, 'b>) -> Flow<Value<'b>> {
        let [link, rest @ ..] = links else {
            return then(self);
        };
        self.branch_on_link(link, &|this| this.nest_links(rest, then), &|_| {
            Ok(Value::unit())
        })
    }

    /// Branches on a `bool` or a `let`.
    fn branch_on_link(
        &mut self,
        link: &'static Expr,
        then: &Side<'_, 'b>,
        otherwise: &Side<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let Kind::Test {
            ref pattern,
            scrutinee,
        } = link.kind
        else {
            let condition = self.condition(link)?;
            return self.branch(condition, then, otherwise);
        };
        let place = self.place(scrutinee, borrows_mutably(pattern))?;
        let attempt = self.attempt(pattern, &place, None)?;
        let matched = |this: &mut Self| {
            this.commit(pattern, &place, &attempt)?;
            then(this)
        };
        self.branch(attempt.matches, matched, otherwise)
    }

    pub fn match_expr(
        &mut self,
        scrutinee: &'static Expr,
        arms: &'static [Arm],
    ) -> Flow<Value<'b>> {
        let is_written = arms.iter().any(|arm| borrows_mutably(&arm.pattern));
        let place = self.place(scrutinee, is_written)?;
        self.match_arms(&place, arms)
    }

    /// A `match` is a chain of branches, one for each arm. An arm with a `let` in its guard is a
    /// nest of them, as a chain in an `if` is, since its body uses the names that those bind.
    fn match_arms(&mut self, place: &Place<'b>, arms: &'static [Arm]) -> Flow<Value<'b>> {
        let [arm, rest @ ..] = arms else {
            return self.panic("no arm of a `match` matched");
        };
        if let Some(guard) = &arm.guard
            && let links = links(guard)
            && links.iter().any(|it| matches!(it.kind, Kind::Test { .. }))
        {
            return self.labelled(|this, exit| {
                this.each_match(&arm.pattern, place, &|this| {
                    this.nest_links(&links, &|this| {
                        let value = this.expr(&arm.body)?;
                        this.leave(exit, &value)
                    })
                })?;
                this.match_arms(place, rest)
            });
        }
        let attempt = self.attempt(&arm.pattern, place, arm.guard.as_ref())?;
        // rustc has checked that a `match` is exhaustive, so the last arm needs no test.
        let matches = if rest.is_empty() && !attempt.matches.is_false() {
            self.b.bool(true)
        } else {
            attempt.matches
        };
        let matched = |this: &mut Self| {
            this.commit(&arm.pattern, place, &attempt)?;
            this.expr(&arm.body)
        };
        self.branch(matches, matched, |this| this.match_arms(place, rest))
    }

    pub fn loop_expr(&mut self, label: tree::Label, body: &'static Expr) -> Flow<Value<'b>> {
        self.repeat(&mut |this, exit| this.loop_trip(label, exit, body))
    }

    pub fn for_expr(&mut self, node: &'static tree::For) -> Flow<Value<'b>> {
        let source = self.expr(&node.source)?;
        let Site::Source(ty) = self.site(node.site) else {
            return self.broken("the site of a `for`");
        };
        let iterator = self.loop_iterator(source, ty)?;
        let trip = &mut |this: &mut Self, exit: &Exit<'b>, item| {
            this.bind_value(&node.pattern, item)?;
            this.loop_trip(node.label, exit, &node.body)
        };
        if node.unroll {
            self.for_each_unrolled(&iterator, &Value::unit(), trip)
        } else {
            self.for_each(&iterator, &Value::unit(), trip)
        }
    }

    /// One trip of a loop. It is a block of its own, which `continue` leaves.
    fn loop_trip(&mut self, label: tree::Label, exit: &Exit<'b>, body: &'static Expr) -> Flow<()> {
        self.labelled(|this, next_trip| {
            let breakable = Breakable {
                label,
                exit: exit.clone(),
                next_trip: Some(next_trip.clone()),
            };
            this.inside_breakable(breakable, |this| this.expr(body))
        })?;
        Ok(())
    }

    pub fn break_expr(
        &mut self,
        label: tree::Label,
        value: Option<&'static Expr>,
    ) -> Flow<Value<'b>> {
        let value = self.expr_or_unit(value)?;
        let exit = self.enclosing(label)?.exit;
        self.leave(&exit, &value)
    }

    pub fn continue_expr(&mut self, label: tree::Label) -> Flow<Value<'b>> {
        let Some(next_trip) = self.enclosing(label)?.next_trip else {
            return self.broken("`continue` to name a loop");
        };
        self.leave(&next_trip, &Value::unit())
    }

    pub fn return_expr(&mut self, value: Option<&'static Expr>) -> Flow<Value<'b>> {
        let value = self.expr_or_unit(value)?;
        self.return_value(value)
    }

    /// Leaves the current function. In the kernel itself, that ends the invocation.
    pub fn return_value<T>(&mut self, value: Value<'b>) -> Flow<T> {
        let Some(exit) = self.frame().exit.clone() else {
            self.b.effect(Op::Return);
            return Err(Stop::Diverged);
        };
        let value = self.returned(value)?;
        self.leave(&exit, &value)
    }
}
