//! Branches and loops, and the rule that keeps collectives out of those that invocations leave
//! apart.

use spirl_codegen::ir::{Binary, Block, Compare, Label, Op, Value};

use super::{Emitter, Known, Result, misused};
use crate::Malformed;
use crate::program::{Counting, Operation, Statement};

/// The most trips that a loop makes. It is a mask too.
const MOST_TRIPS: u64 = 7;

/// The kernel's body, or a branch, a block or a loop that is open.
pub struct Construct {
    /// Present if a `Break` can leave it.
    label: Option<Label>,
    /// Whether all the invocations that reach it take the same way in, as often.
    is_uniform: bool,
    /// Whether it holds an operation that needs every invocation.
    needs_all: bool,
    /// Whether some invocations leave it while others stay.
    is_left_apart: bool,
}

impl Emitter<'_> {
    /// Emits the inside of a construct.
    pub(super) fn construct(
        &mut self,
        label: Option<Label>,
        is_uniform: bool,
        inside: impl FnOnce(&mut Self) -> Result,
    ) -> Result {
        self.constructs.push(Construct {
            label,
            is_uniform,
            needs_all: false,
            is_left_apart: false,
        });
        inside(self)?;
        let construct = self.constructs.pop().expect("it was pushed above");
        if construct.needs_all && (construct.is_left_apart || !construct.is_uniform) {
            return Err(Malformed::new("not every invocation reaches a collective"));
        }
        Ok(())
    }

    pub(super) fn note_collective(&mut self, operation: Operation) {
        let needs_all = operation.needs_workgroup()
            || operation.needs_subgroups() && !self.abilities.reconverges();
        for construct in &mut self.constructs {
            construct.needs_all |= needs_all;
        }
    }

    pub(super) fn control(&mut self, statement: &Statement) -> Result {
        match (statement.operation, &statement.blocks[..]) {
            (Operation::If, [then, otherwise]) => {
                let [condition] = self.operands(statement)?;
                let then = self.nested(None, condition.is_uniform, then)?;
                let otherwise = self.nested(None, condition.is_uniform, otherwise)?;
                self.writer.effect(Op::If {
                    condition: condition.id,
                    then,
                    otherwise,
                });
            }
            (Operation::Block, [body]) => {
                let label = self.writer.kernel.add_label();
                let body = self.nested(Some(label), true, body)?;
                self.writer.effect(Op::Block(label, body));
            }
            (Operation::Loop(counting), [body]) => self.repeat(statement, counting, body)?,
            (Operation::Break, []) => {
                let [depth] = self.operands(statement)?;
                let depth = self.writer.kernel.constant(depth.id);
                let labelled = self.constructs.iter().enumerate().rev();
                let mut labelled =
                    labelled.filter_map(|(position, construct)| Some((position, construct.label?)));
                let left = depth.and_then(|depth| labelled.nth(depth as usize));
                let (position, label) = left.ok_or_else(|| misused(statement))?;
                self.leave(position);
                self.writer.effect(Op::Break(label));
            }
            (Operation::Return, []) => {
                self.leave(0);
                self.store_digests();
                self.writer.effect(Op::Return);
            }
            _ => return Err(misused(statement)),
        }
        Ok(())
    }

    fn nested(
        &mut self,
        label: Option<Label>,
        is_uniform: bool,
        block: &[Statement],
    ) -> Result<Block> {
        self.writer.open();
        self.construct(label, is_uniform, |this| this.block(block))?;
        Ok(self.writer.close())
    }

    /// Notes an exit from the construct at this position, and from those inside it.
    fn leave(&mut self, outermost: usize) {
        let left = &mut self.constructs[outermost..];
        let is_together = left
            .iter()
            .all(|construct| construct.is_uniform && !construct.is_left_apart);
        for construct in left {
            construct.is_left_apart |= !is_together;
        }
    }

    fn repeat(&mut self, statement: &Statement, counting: Counting, body: &[Statement]) -> Result {
        let operands = self.all_operands(&statement.operands)?;
        let Some(&count) = operands.first() else {
            return Err(misused(statement));
        };
        let trips = if count.most <= MOST_TRIPS {
            count.id
        } else {
            self.writer.immediate(Binary::And, count.id, MOST_TRIPS)
        };
        let ty = self.writer.ty(trips);
        let zero = self.writer.constant(ty, 0);
        let counter = match (counting, &operands[1..]) {
            (Counting::Up, []) => {
                let step = self.writer.constant(ty, 1);
                Counter {
                    start: zero,
                    step,
                    end: trips,
                    goes_on: Compare::ULt,
                }
            }
            (Counting::Down, []) => {
                let step = self.writer.constant(ty, u64::MAX);
                Counter {
                    start: trips,
                    step,
                    end: zero,
                    goes_on: Compare::Ne,
                }
            }
            (Counting::Between, [start]) => Counter {
                start: start.id,
                step: self.writer.constant(ty, 1),
                end: self.writer.binary(Binary::Add, start.id, trips),
                goes_on: Compare::ULt,
            },
            (Counting::Until, [start, step]) => {
                let step = self.writer.immediate(Binary::Or, step.id, 1);
                let distance = self.writer.binary(Binary::Mul, trips, step);
                let end = self.writer.binary(Binary::Add, start.id, distance);
                Counter {
                    start: start.id,
                    step,
                    end,
                    goes_on: Compare::Ne,
                }
            }
            _ => return Err(misused(statement)),
        };

        let var = self.writer.local(counter.start);
        let label = self.writer.kernel.add_label();
        self.writer.open();
        let current = self.writer.get(var);
        let goes_on = self.writer.compare(counter.goes_on, current, counter.end);
        let ends = self.writer.unary(spirl_codegen::ir::Unary::Not, goes_on);
        self.writer.break_if(ends, label);
        let next = self.writer.binary(Binary::Add, current, counter.step);
        self.writer.set(var, next);

        let is_uniform = operands.iter().all(|operand| operand.is_uniform);
        let most = match counting {
            Counting::Up | Counting::Down => count.most.min(MOST_TRIPS),
            Counting::Between | Counting::Until => ty.mask(),
        };
        self.define(
            statement,
            Known {
                id: current,
                most,
                is_nonzero: false,
                is_uniform,
            },
        )?;
        self.construct(Some(label), is_uniform, |this| this.block(body))?;
        let body = self.writer.close();
        self.writer.effect(Op::Loop(label, body));
        Ok(())
    }
}

struct Counter {
    start: Value,
    step: Value,
    end: Value,
    /// How the counter compares with `end` while the loop goes on.
    goes_on: Compare,
}
