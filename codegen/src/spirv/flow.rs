//! Emits control flow, in the form that [`exits`](super::exits) leaves, and the branches around
//! guarded accesses.

use rspirv::dr::Operand::IdRef;
use rspirv::spirv::{LoopControl, Op as Code, SelectionControl};
use spirl_targets::TargetInternals;

use super::writer::Id;
use super::{Emitter, exits};
use crate::error::Result;
use crate::ir::{Access, Inst, Label, Op, Root, Value};

/// The basic block at the end of a construct.
#[derive(Clone, Copy, Default)]
pub(super) struct Exit {
    id: Id,
    reached: bool,
}

impl Emitter<'_> {
    /// Emits as much of a block as can be reached.
    pub(super) fn block(&mut self, mut block: &[Inst]) -> Result<()> {
        while let Some(inst) = block.first().filter(|_| self.w.current().is_some()) {
            let mut count = 1;
            match inst.op {
                Op::If {
                    condition,
                    ref then,
                    ref otherwise,
                } => self.branch(condition, then, otherwise)?,
                Op::Block(label, ref body) => self.once(label, body)?,
                Op::Loop(label, ref body) => self.repeat(label, body)?,
                Op::Break(label) => {
                    let exit = self.reach(label);
                    self.w.terminate(Code::Branch, &[exit]);
                }
                Op::Return => self.w.terminate(Code::Return, &[]),
                Op::Load(Access {
                    root: Root::Buffer(_),
                    ..
                }) => self.inst(inst)?,
                _ => match (guard(inst), inst.result) {
                    (Some(guard), Some(result)) => self.guarded_load(guard, inst, result)?,
                    (Some(guard), None) => count = self.guarded_stores(guard, block)?,
                    (None, _) => self.inst(inst)?,
                },
            }
            block = &block[count..];
        }
        Ok(())
    }

    fn exit(&mut self) -> Exit {
        Exit {
            id: self.w.id(),
            reached: false,
        }
    }

    fn reach(&mut self, label: Label) -> Id {
        let exit = &mut self.exits[label.index()];
        exit.reached = true;
        exit.id
    }

    /// Branches to `exit` if control runs off the code so far.
    fn fall(&mut self, exit: &mut Exit) {
        if self.w.current().is_some() {
            exit.reached = true;
            self.w.terminate(Code::Branch, &[exit.id]);
        }
    }

    /// Ends a construct. Its merge block has to exist even if nothing leads there.
    fn merge(&mut self, mut exit: Exit) {
        self.fall(&mut exit);
        self.w.begin(exit.id);
        if !exit.reached {
            self.w.terminate(Code::Unreachable, &[]);
        }
    }

    fn selection(&mut self, merge: Exit) {
        self.w.run(
            Code::SelectionMerge,
            vec![IdRef(merge.id), SelectionControl::NONE.into()],
        );
    }

    fn branch(&mut self, condition: Value, then: &[Inst], otherwise: &[Inst]) -> Result<()> {
        let condition = self.value(condition);
        let arms = [then, otherwise];
        if then.is_empty() && otherwise.is_empty() {
            return Ok(());
        }
        // An arm that only breaks needs no construct, and drivers recognise a loop's test in this
        // form.
        for side in 0..2 {
            if let [
                Inst {
                    op: Op::Break(label),
                    ..
                },
            ] = *arms[side]
            {
                let rest = self.w.id();
                let mut targets = [rest; 2];
                targets[side] = self.reach(label);
                self.w.terminate(
                    Code::BranchConditional,
                    &[condition, targets[0], targets[1]],
                );
                self.w.begin(rest);
                return self.block(arms[1 - side]);
            }
        }
        let mut merge = Exit {
            id: self.w.id(),
            reached: then.is_empty() || otherwise.is_empty(),
        };
        let targets = arms.map(|arm| {
            if arm.is_empty() {
                merge.id
            } else {
                self.w.id()
            }
        });
        self.selection(merge);
        self.w.terminate(
            Code::BranchConditional,
            &[condition, targets[0], targets[1]],
        );
        for (arm, target) in arms
            .into_iter()
            .zip(targets)
            .filter(|(arm, _)| !arm.is_empty())
        {
            self.w.begin(target);
            self.block(arm)?;
            self.fall(&mut merge);
        }
        self.merge(merge);
        Ok(())
    }

    /// A block is a `switch` that has only a default.
    fn once(&mut self, label: Label, body: &[Inst]) -> Result<()> {
        let merge = self.exit();
        let start = self.w.id();
        let selector = self.w.int(0);
        self.exits[label.index()] = merge;
        self.selection(merge);
        self.w.terminate(Code::Switch, &[selector, start]);
        self.w.begin(start);
        self.block(body)?;
        self.merge(self.exits[label.index()]);
        Ok(())
    }

    fn repeat(&mut self, label: Label, body: &[Inst]) -> Result<()> {
        let (next_label, body) = exits::loop_parts(body);
        let header = self.w.id();
        let start = self.w.id();
        let mut next = self.exit();
        let merge = self.exit();
        self.exits[label.index()] = merge;
        if let Some(label) = next_label {
            self.exits[label.index()] = next;
        }
        self.w.terminate(Code::Branch, &[header]);
        let position = self.w.begin(header);
        self.w.terminate(Code::Branch, &[start]);

        let multiplies = self.multiplies;
        let outer_wraps = std::mem::take(&mut self.wraps);
        self.w.begin(start);
        self.block(body)?;
        self.fall(&mut next);
        self.w.begin(next.id);
        self.w.terminate(Code::Branch, &[header]);

        // A loop around matrices is sized to fill the registers, and unrolling it makes them spill.
        let stays_rolled = self.multiplies > multiplies
            || self.kernel.stays_rolled
            || self.target.quirks().faulty_unroller;
        let is_miscounted = std::mem::replace(&mut self.wraps, outer_wraps) > 0 && self.is_vulkan();
        let control = if stays_rolled || is_miscounted {
            LoopControl::DONT_UNROLL
        } else {
            LoopControl::NONE
        };
        self.w.prepend(
            position,
            Code::LoopMerge,
            vec![IdRef(merge.id), IdRef(next.id), control.into()],
        );
        self.merge(self.exits[label.index()]);
        Ok(())
    }

    /// Runs accesses only if `guard` holds, and gives the basic block that they end in.
    fn when<'i>(
        &mut self,
        guard: Value,
        accesses: impl IntoIterator<Item = &'i Inst>,
    ) -> Result<Id> {
        let guard = self.value(guard);
        let then = self.w.id();
        let merge = self.exit();
        self.selection(merge);
        self.w
            .terminate(Code::BranchConditional, &[guard, then, merge.id]);
        self.w.begin(then);
        accesses.into_iter().try_for_each(|inst| self.inst(inst))?;
        let last = self.w.current().unwrap_or(then);
        self.merge(merge);
        Ok(last)
    }

    fn guarded_load(&mut self, guard: Value, load: &Inst, result: Value) -> Result<()> {
        let ty = self.kernel.ty(result);
        let undefined = self.unspecified(ty)?;
        let before = self
            .w
            .current()
            .expect("only code that is reached is emitted");
        let then = self.when(guard, [load])?;
        let loaded = self.values[result.index()];
        self.values[result.index()] = self.w.op(Code::Phi, ty, &[loaded, then, undefined, before]);
        Ok(())
    }

    /// Emits the run of stores under `shared_guard` that starts `block`, and gives its length. The
    /// instructions among them go ahead of the one branch, where their results stay visible.
    fn guarded_stores(&mut self, shared_guard: Value, block: &[Inst]) -> Result<usize> {
        let joins = |inst: &Inst| inst.result.is_none() && guard(inst) == Some(shared_guard);
        let run = block
            .iter()
            .enumerate()
            .take_while(|(_, inst)| joins(inst) || is_private(&inst.op));
        let count = run
            .filter(|(_, inst)| joins(inst))
            .last()
            .map_or(1, |(position, _)| position + 1);
        block[..count]
            .iter()
            .filter(|inst| !joins(inst))
            .try_for_each(|inst| self.inst(inst))?;
        self.when(
            shared_guard,
            block[..count].iter().filter(|inst| joins(inst)),
        )?;
        Ok(count)
    }
}

fn guard(inst: &Inst) -> Option<Value> {
    inst.op.access()?.guard
}

/// Whether an operation can move ahead of a store: it neither touches memory, nor waits, nor
/// branches.
fn is_private(op: &Op) -> bool {
    use Op::*;
    matches!(
        op,
        Unary(..)
            | Binary(..)
            | Compare(..)
            | Convert(..)
            | MulAdd(_)
            | Select(_)
            | Pack(_)
            | Extract(..)
    ) || matches!(
        op,
        Builtin(_) | Param(_) | Get { .. } | Set { .. } | MatrixSplat(_) | MatrixMulAdd(_)
    ) || matches!(op, Intrinsic(call) if matches!(call.intrinsic, crate::ir::Intrinsic::Matrix(_)) && op.is_pure())
}
