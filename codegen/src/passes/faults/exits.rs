//! Defers the exits of a construct to its end, where a vote can see every check inside it.
//!
//! An *exit* is a `break` or a `return`. One that garbage may decide needs a vote between it and
//! the checks before it, but inside a construct that only some may run there is no place for one.
//! Nor is it enough to keep a poisoned invocation from the exit: all the others may take it.
//!
//! So nobody leaves such a construct directly. An invocation notes which exit it wants and goes to
//! the end, where its scope is together again. A branch there takes the exits, and gets a vote as
//! any other tainted branch does. Before:
//!
//! ```text
//! %0: i32 = local_id.0
//! %1: bool = ult %0, 5
//! if %1 {
//!   %2: bool = ult %0, 3
//!   check %2 else fault 0 (OutOfBounds)
//!   %3: i32 = load p0[0] align 4
//!   %4: bool = eq %3, 0
//!   if %4 {
//!     return
//!   }
//! }
//! barrier.workgroup
//! ```
//!
//! After:
//!
//! ```text
//! var v0: i32
//! %0: i32 = local_id.0
//! %1: bool = ult %0, 5
//! v0 = 0
//! block '0 {
//!   if %1 {
//!     %2: bool = ult %0, 3
//!     check %2 else fault 0 (OutOfBounds)
//!     %3: i32 = load p0[0] align 4
//!     %4: bool = eq %3, 0
//!     if %4 {
//!       v0 = 1
//!       break '0
//!     }
//!   }
//! }
//! %5: i32 = v0
//! %6: bool = ne %5, 0
//! if %6 {
//!   return
//! }
//! barrier.workgroup
//! ```
//!
//! Only a construct whose vote [`votes`] finds too early is rewritten.

use super::{
    taint::Taint,
    votes::{self, Planned},
};
use crate::ir::{Block, Compare, Inst, Kernel, Label, Location, Op, Type, Value, Var, walk};

/// The number that stands for running to the end of a construct. Its exits count from the next.
const NO_EXIT: u64 = 0;

/// A way to leave a block early.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Return,
    Break(Label),
}

impl Exit {
    pub fn of(op: &Op) -> Option<Self> {
        match *op {
            Op::Return => Some(Self::Return),
            Op::Break(label) => Some(Self::Break(label)),
            _ => None,
        }
    }

    /// The distinct exits that go past the end of an instruction, in program order.
    pub fn all_out_of(outer: &Inst) -> Vec<Self> {
        let mut inner_labels = Vec::new();
        let mut exits = Vec::new();
        walk(std::slice::from_ref(outer), &mut |inst| {
            if let Op::Block(label, _) | Op::Loop(label, _) = inst.op {
                inner_labels.push(label);
            }
            if let Some(exit) = Self::of(&inst.op)
                && !exits.contains(&exit)
            {
                exits.push(exit);
            }
        });
        exits.retain(|exit| !matches!(exit, Self::Break(label) if inner_labels.contains(label)));
        exits
    }

    fn op(self) -> Op {
        match self {
            Self::Return => Op::Return,
            Self::Break(label) => Op::Break(label),
        }
    }
}

/// Rewrites constructs until no vote is too early.
///
/// Deferring taints more variables and changes what the exits skip, so the votes are planned again
/// after it. This ends, since the exits of a rewritten construct decide about nothing outside it,
/// and the branch that takes them holds no check.
pub fn run(kernel: &mut Kernel) {
    loop {
        let mut verdicts = Vec::new();
        list_verdicts(&votes::plan(kernel, &Taint::of(kernel)), &mut verdicts);
        if !verdicts.contains(&true) {
            return;
        }
        let body = std::mem::take(&mut kernel.body);
        kernel.body = rewrite(kernel, body, &mut verdicts.into_iter());
    }
}

/// Lists whether each instruction's vote is too early. Nested instructions come first.
fn list_verdicts(plan: &[Planned<'_>], verdicts: &mut Vec<bool>) {
    for planned in plan {
        for block in &planned.blocks {
            list_verdicts(block, verdicts);
        }
        verdicts.push(planned.is_too_early);
    }
}

fn rewrite(kernel: &mut Kernel, old: Block, verdicts: &mut impl Iterator<Item = bool>) -> Block {
    let mut new = Vec::with_capacity(old.len());
    for mut inst in old {
        for block in inst.op.blocks_mut() {
            *block = rewrite(kernel, std::mem::take(block), verdicts);
        }
        if verdicts.next() == Some(true) {
            Deferral::new(kernel, &inst).write(inst, &mut new);
        } else {
            new.push(inst);
        }
    }
    new
}

/// The rewriting of one construct.
struct Deferral<'k> {
    kernel: &'k mut Kernel,
    /// Each exit out of the construct, and its number.
    exits: Vec<(Exit, u64)>,
    /// The number of the exit that the invocation wants.
    wanted: Var,
    /// The label of the new block around the construct.
    end: Label,
    at: Location,
}

impl<'k> Deferral<'k> {
    fn new(kernel: &'k mut Kernel, construct: &Inst) -> Self {
        let exits = Exit::all_out_of(construct);
        Self {
            exits: exits.into_iter().zip(NO_EXIT + 1..).collect(),
            wanted: kernel.add_var(Type::I32, 1),
            end: kernel.add_label(),
            at: construct.at,
            kernel,
        }
    }

    /// Adds the construct to `block`, and then the branch that takes its exits.
    fn write(mut self, construct: Inst, block: &mut Block) {
        let mut body = vec![construct];
        self.redirect(&mut body);
        block.push(self.want(NO_EXIT));
        block.push(self.effect(Op::Block(self.end, body)));

        let read = Op::Get {
            var: self.wanted,
            index: self.constant(0),
        };
        let wanted = self.define(block, Type::I32, read);
        let mut exits = std::mem::take(&mut self.exits);
        let (last, _) = exits.pop().expect("a vote moves only for an exit");
        let mut choice = Vec::new();
        for (exit, number) in exits {
            let is_wanted = Op::Compare(Compare::Eq, wanted, self.constant(number));
            self.when(&mut choice, is_wanted, vec![self.effect(exit.op())]);
        }
        choice.push(self.effect(last.op()));
        let wants_any = Op::Compare(Compare::Ne, wanted, self.constant(NO_EXIT));
        self.when(block, wants_any, choice);
    }

    /// Has each exit out of the construct note its number and go to the construct's end.
    fn redirect(&mut self, block: &mut Block) {
        for inst in block.iter_mut() {
            for inner in inst.op.blocks_mut() {
                self.redirect(inner);
            }
        }
        let taken = block.last().and_then(|last| Exit::of(&last.op));
        if let Some(&(_, number)) = self.exits.iter().find(|(exit, _)| Some(*exit) == taken) {
            block.pop();
            block.push(self.want(number));
            block.push(self.effect(Op::Break(self.end)));
        }
    }

    fn want(&mut self, number: u64) -> Inst {
        let write = Op::Set {
            var: self.wanted,
            index: self.constant(0),
            value: self.constant(number),
        };
        self.effect(write)
    }

    fn when(&mut self, block: &mut Block, comparison: Op, then: Block) {
        let condition = self.define(block, Type::Bool, comparison);
        block.push(self.effect(Op::If {
            condition,
            then,
            otherwise: Vec::new(),
        }));
    }

    fn define(&mut self, block: &mut Block, ty: Type, op: Op) -> Value {
        let result = self.kernel.add_value(ty, None);
        block.push(Inst {
            result: Some(result),
            op,
            at: self.at,
        });
        result
    }

    fn constant(&mut self, number: u64) -> Value {
        self.kernel.add_value(Type::I32, Some(number))
    }

    fn effect(&self, op: Op) -> Inst {
        Inst::effect(op, self.at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::text::{assert_example, assert_pass, assert_unchanged};

    const CONDITIONS: &str = "%loaded: i32 = load p0[0] align 4
                              %tainted: bool = eq %loaded, 0
                              %id: i32 = local_id.0
                              %clean: bool = eq %id, 0";

    #[test]
    fn a_return_after_a_check_waits_for_the_end_of_its_branch() {
        assert_example(include_str!("exits.rs"), run);
    }

    #[test]
    fn an_exit_that_a_vote_before_its_branch_makes_safe_stays() {
        assert_unchanged(
            run,
            &format!(
                "{CONDITIONS}
                 check %clean else fault 0
                 if %clean {{
                   if %tainted {{
                     return
                   }}
                   check %tainted else fault 1
                 }}
                 barrier.workgroup"
            ),
        );
    }

    #[test]
    fn every_exit_out_of_a_loop_is_deferred_and_its_own_break_is_not() {
        assert_pass(
            run,
            &format!(
                "{CONDITIONS}
                 block 'outer {{
                   barrier.workgroup
                   loop 'search {{
                     check %clean else fault 0
                     if %clean {{
                       break 'outer
                     }}
                     if %tainted {{
                       return
                     }}
                     break 'search
                   }}
                 }}
                 barrier.workgroup"
            ),
            &format!(
                "var wanted: i32
                 {CONDITIONS}
                 block 'outer {{
                   barrier.workgroup
                   wanted = 0
                   block 'end {{
                     loop 'search {{
                       check %clean else fault 0
                       if %clean {{
                         wanted = 1
                         break 'end
                       }}
                       if %tainted {{
                         wanted = 2
                         break 'end
                       }}
                       break 'search
                     }}
                   }}
                   %wanted: i32 = wanted
                   %wants_any: bool = ne %wanted, 0
                   if %wants_any {{
                     %wants_first: bool = eq %wanted, 1
                     if %wants_first {{
                       break 'outer
                     }}
                     return
                   }}
                 }}
                 barrier.workgroup"
            ),
        );
    }
}
