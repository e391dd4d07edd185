//! Emits control flow, in the form that [`exits`] leaves, and the branches around guarded accesses.
//!
//! SPIR-V's control flow is structured too, but is spelt as basic blocks. Each construct names its
//! *merge block*, where the invocations that parted in it meet again.

use std::mem::{replace, take};

use rspirv::dr::Operand::IdRef;
use rspirv::spirv::{LoopControl, Op as Code, SelectionControl};

use super::writer::Id;
use super::{Emitter, exits};
use crate::error::Result;
use crate::ir::{Inst, Intrinsic, Label, Op, Root, Value};
use crate::workarounds::loops;

/// The basic block at the end of a construct.
#[derive(Clone, Copy, Default)]
pub(super) struct Exit {
    id: Id,
    is_reached: bool,
}

/// What a loop holds that is a reason not to unroll it.
#[derive(Clone, Copy, Default)]
pub(super) struct LoopContents {
    /// A multiply of matrices, in it or in a loop inside it. Such a loop is sized to fill the
    /// registers, and unrolling it makes them spill.
    pub has_multiply: bool,
    /// One of the [`wrapping`](crate::workarounds::wrapping) comparisons, directly in it.
    pub has_wrapping_test: bool,
}

impl Emitter<'_> {
    /// Emits as much of a block as can be reached.
    pub(super) fn block(&mut self, mut block: &[Inst]) -> Result<()> {
        while let Some(inst) = block.first()
            && self.w.is_reachable()
        {
            let mut emitted = 1;
            match inst.op {
                Op::If {
                    condition,
                    ref then,
                    ref otherwise,
                } => self.branch(condition, then, otherwise)?,
                Op::Block(label, ref body) => self.labelled_block(label, body)?,
                Op::Loop(label, ref body) => self.repeat(label, body)?,
                Op::Break(label) => {
                    let exit = self.reach(label);
                    self.w.terminate(Code::Branch, &[exit]);
                }
                Op::Return => self.w.terminate(Code::Return, &[]),
                // A load from a buffer heeds its guard with no branch.
                Op::Load(access) if matches!(access.root, Root::Buffer(_)) => self.inst(inst)?,
                _ => match (guard_of(inst), inst.result) {
                    (Some(guard), Some(result)) => self.guarded_load(guard, inst, result)?,
                    (Some(guard), None) => emitted = self.guarded_stores(guard, block)?,
                    (None, _) => self.inst(inst)?,
                },
            }
            block = &block[emitted..];
        }
        Ok(())
    }

    fn new_exit(&mut self) -> Exit {
        Exit {
            id: self.w.id(),
            is_reached: false,
        }
    }

    /// The basic block that a `break` to `label` branches to.
    fn reach(&mut self, label: Label) -> Id {
        let exit = &mut self.exits[label.index()];
        exit.is_reached = true;
        exit.id
    }

    /// Branches to `exit` if control runs off the code so far.
    fn fall_through(&mut self, exit: &mut Exit) {
        if self.w.is_reachable() {
            exit.is_reached = true;
            self.w.terminate(Code::Branch, &[exit.id]);
        }
    }

    /// Begins a selection construct. A conditional branch or a switch must follow.
    fn selection(&mut self, merge: Exit) {
        let operands = vec![IdRef(merge.id), SelectionControl::NONE.into()];
        self.w.run(Code::SelectionMerge, operands);
    }

    /// Ends a construct. Its merge block has to exist even if nothing leads there.
    fn merge(&mut self, mut exit: Exit) {
        self.fall_through(&mut exit);
        self.w.begin(exit.id);
        if !exit.is_reached {
            self.w.terminate(Code::Unreachable, &[]);
        }
    }

    fn branch_on(&mut self, condition: Id, then: Id, otherwise: Id) {
        let operands = [condition, then, otherwise];
        self.w.terminate(Code::BranchConditional, &operands);
    }

    fn branch(&mut self, condition: Value, then: &[Inst], otherwise: &[Inst]) -> Result<()> {
        let condition = self.value(condition);
        if then.is_empty() && otherwise.is_empty() {
            return Ok(());
        }

        // An arm that only breaks needs no construct, and drivers recognise a loop's test in this
        // form.
        if let Some(label) = only_break(then) {
            let rest = self.w.id();
            let exit = self.reach(label);
            self.branch_on(condition, exit, rest);
            self.w.begin(rest);
            return self.block(otherwise);
        }
        if let Some(label) = only_break(otherwise) {
            let rest = self.w.id();
            let exit = self.reach(label);
            self.branch_on(condition, rest, exit);
            self.w.begin(rest);
            return self.block(then);
        }

        // An empty arm has no basic block, and leads straight to the merge block.
        let mut merge = self.new_exit();
        merge.is_reached = then.is_empty() || otherwise.is_empty();
        let mut start_of = |arm: &[Inst]| {
            if arm.is_empty() {
                merge.id
            } else {
                self.w.id()
            }
        };
        let then_start = start_of(then);
        let otherwise_start = start_of(otherwise);
        self.selection(merge);
        self.branch_on(condition, then_start, otherwise_start);
        for (arm, start) in [(then, then_start), (otherwise, otherwise_start)] {
            if !arm.is_empty() {
                self.w.begin(start);
                self.block(arm)?;
                self.fall_through(&mut merge);
            }
        }
        self.merge(merge);
        Ok(())
    }

    /// A block is a `switch` that has only a default.
    fn labelled_block(&mut self, label: Label, body: &[Inst]) -> Result<()> {
        let merge = self.new_exit();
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

    /// A loop is an empty header, the body, and an empty continue block that goes back to the
    /// header.
    fn repeat(&mut self, label: Label, body: &[Inst]) -> Result<()> {
        let parts = exits::LoopParts::of(body);
        let header = self.w.id();
        let start = self.w.id();
        let mut next_trip = self.new_exit();
        let merge = self.new_exit();
        self.exits[label.index()] = merge;
        if let Some(label) = parts.next_trip {
            self.exits[label.index()] = next_trip;
        }
        self.w.terminate(Code::Branch, &[header]);
        let header_position = self.w.begin(header);
        self.w.terminate(Code::Branch, &[start]);

        let outer = take(&mut self.in_loop);
        self.w.begin(start);
        self.block(parts.code)?;
        self.fall_through(&mut next_trip);
        self.w.begin(next_trip.id);
        self.w.terminate(Code::Branch, &[header]);
        let contents = replace(&mut self.in_loop, outer);
        self.in_loop.has_multiply |= contents.has_multiply;

        // The header's hint depends on the body, so it goes in last.
        let control = self.loop_control(contents);
        let operands = vec![IdRef(merge.id), IdRef(next_trip.id), control.into()];
        self.w.prepend(header_position, Code::LoopMerge, operands);
        self.merge(self.exits[label.index()]);
        Ok(())
    }

    fn loop_control(&self, contents: LoopContents) -> LoopControl {
        let may_be_miscounted = contents.has_wrapping_test && self.is_vulkan();
        if contents.has_multiply
            || may_be_miscounted
            || self.kernel.stays_rolled
            || !loops::may_unroll(self.target)
        {
            LoopControl::DONT_UNROLL
        } else {
            LoopControl::NONE
        }
    }

    /// Runs accesses only if `guard` holds, and gives the basic block that they end in.
    fn when(&mut self, guard: Value, accesses: &[&Inst]) -> Result<Id> {
        let guard = self.value(guard);
        let then = self.w.id();
        let merge = self.new_exit();
        self.selection(merge);
        self.branch_on(guard, then, merge.id);
        self.w.begin(then);
        for access in accesses {
            self.inst(access)?;
        }
        let last = self.w.current().unwrap_or(then);
        self.merge(merge);
        Ok(last)
    }

    /// Emits an access that has a result, which is unspecified where the guard is false.
    fn guarded_load(&mut self, guard: Value, load: &Inst, result: Value) -> Result<()> {
        let ty = self.kernel.ty(result);
        let unspecified = self.unspecified(ty);
        let before = self.w.current();
        let before = before.expect("only code that is reached is emitted");
        let then = self.when(guard, &[load])?;
        let sources = [self.value(result), then, unspecified, before];
        self.values[result.index()] = self.w.op(Code::Phi, ty, &sources);
        Ok(())
    }

    /// Emits the run of stores under `guard` that starts `block`, and gives its length. The
    /// instructions among them go ahead of the one branch, where their results stay visible.
    fn guarded_stores(&mut self, guard: Value, block: &[Inst]) -> Result<usize> {
        let is_store = |inst: &Inst| inst.result.is_none() && guard_of(inst) == Some(guard);
        let mut len = 0;
        for (position, inst) in block.iter().enumerate() {
            if is_store(inst) {
                len = position + 1;
            } else if !can_move_ahead(&inst.op) {
                break;
            }
        }
        let mut stores = Vec::new();
        for inst in &block[..len] {
            if is_store(inst) {
                stores.push(inst);
            } else {
                self.inst(inst)?;
            }
        }
        self.when(guard, &stores)?;
        Ok(len)
    }
}

/// The label that an arm breaks to, if it does nothing else.
fn only_break(arm: &[Inst]) -> Option<Label> {
    match arm {
        [inst] if let Op::Break(label) = inst.op => Some(label),
        _ => None,
    }
}

fn guard_of(inst: &Inst) -> Option<Value> {
    inst.op.access()?.guard
}

/// Whether an operation can move ahead of a store: it neither touches memory, nor waits, nor
/// branches.
fn can_move_ahead(op: &Op) -> bool {
    match op {
        Op::Get { .. } | Op::Set { .. } => true,
        Op::Intrinsic(call) => matches!(call.intrinsic, Intrinsic::Matrix(_)) && op.is_pure(),
        _ => op.is_pure(),
    }
}
