//! Decides where a scope must vote, so that garbage cannot split it at a collective.
//!
//! # Which branches need a vote
//!
//! An `if` needs one when its condition is tainted and it *decides about* a collective. It can do
//! that in two ways: an arm holds the collective, or an arm leaves by a `break` or a `return` that
//! skips it. Leaving a loop skips every collective in the loop, since later trips would reach them.
//! The vote is among the scope of the widest such collective.
//!
//! ```text
//! %0: i32 = load p0[0] align 4
//! %1: bool = eq %0, 0
//! if %1 {               // no vote: nobody waits for what this decides
//!   store p2[0] align 4, 1
//! }
//! if %1 {               // the subgroup votes: an arm holds its barrier
//!   barrier.subgroup
//! }
//! if %1 {               // the workgroup votes: the `return` skips its barrier
//!   return
//! }
//! barrier.workgroup
//! ```
//!
//! # Where the vote goes
//!
//! A vote is itself a collective, so it may only go where its whole scope is known to be together.
//! The workgroup is together in the kernel's body. Inside an `if`, a block or a loop, a scope is
//! known to be together only if it was outside and the construct holds a collective of that width,
//! since the kernel would otherwise be wrong with no fault at all.
//!
//! So the vote goes right before the `if` where it can. Otherwise it moves outwards, to before the
//! innermost enclosing construct that the scope reaches together. A vote that has moved covers only
//! the faults from before that construct. An invocation that fails a check inside it can still be
//! led by garbage to an exit that skips a collective, and the pass does not prevent that.
//!
//! Each block is walked backwards, so that what an exit would skip is known when the walk meets it.

use super::{taint::Taint, widest_collective};
use crate::ir::{Inst, Kernel, Label, Op, Scope};

/// An instruction, and the votes that go before it and inside it.
pub struct Planned<'k> {
    pub inst: &'k Inst,
    /// The scope that votes first. Only an `if`, a block or a loop has one.
    pub vote: Option<Scope>,
    /// The plan for each of [`Op::blocks`].
    pub blocks: Vec<Vec<Planned<'k>>>,
}

/// Plans the votes of a kernel's body.
pub fn plan<'k>(kernel: &'k Kernel, taint: &Taint) -> Vec<Planned<'k>> {
    let planner = Planner { kernel, taint };
    let (body, _) = planner.block(&kernel.body, Exits::default(), Some(Scope::Workgroup));
    body
}

/// What the code around some instructions must know of them.
#[derive(Clone, Copy, Default)]
struct Hazards {
    /// The widest vote that they need and that has found no place yet.
    pending_vote: Option<Scope>,
    /// The widest collective that a `break` or a `return` among them skips.
    skipped: Option<Scope>,
}

impl Hazards {
    fn merge(&mut self, other: Self) {
        self.pending_vote = self.pending_vote.max(other.pending_vote);
        self.skipped = self.skipped.max(other.skipped);
    }
}

/// For each way of leaving from one point, the widest collective that it would skip.
#[derive(Clone, Default)]
struct Exits {
    skipped_by_return: Option<Scope>,
    /// One for each enclosing label.
    breaks: Vec<Break>,
}

#[derive(Clone)]
struct Break {
    label: Label,
    skipped: Option<Scope>,
}

impl Exits {
    /// Moves the point to the end of the body of `label`, from where a `break` to it skips nothing.
    fn enter(&mut self, label: Label) {
        self.breaks.push(Break {
            label,
            skipped: None,
        });
    }

    /// Notes a collective that lies between the point and the end of every enclosing label.
    fn note_ahead(&mut self, collective: Option<Scope>) {
        self.skipped_by_return = self.skipped_by_return.max(collective);
        for exit in &mut self.breaks {
            exit.skipped = exit.skipped.max(collective);
        }
    }

    fn skipped_by(&self, op: &Op) -> Option<Scope> {
        match *op {
            Op::Return => self.skipped_by_return,
            Op::Break(label) => {
                self.breaks
                    .iter()
                    .rfind(|exit| exit.label == label)?
                    .skipped
            }
            _ => None,
        }
    }
}

struct Planner<'k, 't> {
    kernel: &'k Kernel,
    taint: &'t Taint,
}

impl<'k> Planner<'k, '_> {
    /// Plans a block. `exits` describes its end, and `together` is the widest scope that is known
    /// to run it as one.
    fn block(
        &self,
        block: &'k [Inst],
        mut exits: Exits,
        together: Option<Scope>,
    ) -> (Vec<Planned<'k>>, Hazards) {
        let mut plan = Vec::with_capacity(block.len());
        let mut hazards = Hazards::default();
        for inst in block.iter().rev() {
            let held = widest_collective(self.kernel, std::slice::from_ref(inst));
            let (planned, own_hazards) = self.inst(inst, held, &exits, together);
            plan.push(planned);
            hazards.merge(own_hazards);
            exits.note_ahead(held);
        }
        plan.reverse();
        (plan, hazards)
    }

    /// Plans an instruction. `held` is the widest collective that it is or holds, and `exits`
    /// describes the point after it.
    fn inst(
        &self,
        inst: &'k Inst,
        held: Option<Scope>,
        exits: &Exits,
        together: Option<Scope>,
    ) -> (Planned<'k>, Hazards) {
        let mut hazards = Hazards {
            pending_vote: None,
            skipped: exits.skipped_by(&inst.op),
        };

        let mut blocks = Vec::new();
        for block in inst.op.blocks() {
            let mut inner_exits = exits.clone();
            if let Op::Block(label, _) | Op::Loop(label, _) = inst.op {
                inner_exits.enter(label);
            }
            if matches!(inst.op, Op::Loop(..)) {
                // After the end of a loop's body comes the whole body again.
                inner_exits.note_ahead(held);
            }
            let (plan, inner_hazards) = self.block(block, inner_exits, together.min(held));
            blocks.push(plan);
            hazards.merge(inner_hazards);
        }

        if let Op::If { condition, .. } = inst.op
            && self.taint.is_tainted(condition)
        {
            let decided = held.max(hazards.skipped);
            hazards.pending_vote = hazards.pending_vote.max(decided);
        }

        let can_vote_here = hazards.pending_vote <= together;
        let vote = if can_vote_here {
            hazards.pending_vote.take()
        } else {
            None
        };
        (Planned { inst, vote, blocks }, hazards)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::text::parse;

    /// Asserts that the votes are those that the text marks. A construct whose line ends in
    /// `// subgroup votes` or `// workgroup votes` has that vote before it, and no other has any.
    /// `%tainted` and `%clean` are conditions.
    #[track_caller]
    fn assert_votes(text: &str) {
        let kernel = parse(&format!(
            "%loaded: i32 = load p0[0] align 4
             %tainted: bool = eq %loaded, 0
             %id: i32 = local_id.0
             %clean: bool = eq %id, 0
             {text}"
        ));
        let mut found = Vec::new();
        list_votes(&plan(&kernel, &Taint::of(&kernel)), &mut found);

        let constructs = text
            .lines()
            .filter(|line| line.contains('{') && !line.contains("else"));
        let marked = constructs.map(|line| {
            if line.ends_with("// subgroup votes") {
                Some(Scope::Subgroup)
            } else if line.ends_with("// workgroup votes") {
                Some(Scope::Workgroup)
            } else {
                None
            }
        });
        assert_eq!(found, marked.collect::<Vec<_>>());
    }

    fn list_votes(plan: &[Planned<'_>], votes: &mut Vec<Option<Scope>>) {
        for planned in plan {
            if planned.blocks.is_empty() {
                assert_eq!(planned.vote, None);
            } else {
                votes.push(planned.vote);
            }
            for block in &planned.blocks {
                list_votes(block, votes);
            }
        }
    }

    #[test]
    fn a_tainted_branch_votes_among_the_widest_scope_that_its_arms_hold() {
        assert_votes(
            "if %tainted { // subgroup votes
               barrier.subgroup
             }
             if %tainted { // workgroup votes
               barrier.subgroup
             } else {
               barrier.workgroup
             }",
        );
    }

    #[test]
    fn a_clean_branch_needs_no_vote() {
        assert_votes(
            "if %clean {
               barrier.workgroup
             }
             if %clean {
               return
             }
             barrier.workgroup",
        );
    }

    #[test]
    fn a_tainted_branch_that_decides_about_no_collective_needs_no_vote() {
        assert_votes(
            "if %tainted {
               store p2[0] align 4, 1
             }
             barrier.workgroup",
        );
    }

    #[test]
    fn a_return_votes_only_for_the_collectives_after_it() {
        assert_votes(
            "if %tainted { // workgroup votes
               return
             }
             barrier.workgroup
             if %tainted { // subgroup votes
               return
             }
             barrier.subgroup
             if %tainted {
               return
             }",
        );
    }

    #[test]
    fn a_break_votes_only_for_the_collectives_before_the_end_of_its_label() {
        assert_votes(
            "block 'outer {
               block 'inner {
                 barrier.workgroup
                 if %tainted {
                   break 'inner
                 }
                 if %tainted { // subgroup votes
                   break 'outer
                 }
               }
               barrier.subgroup
             }
             barrier.workgroup",
        );
    }

    #[test]
    fn leaving_a_loop_skips_the_collectives_of_its_later_trips() {
        assert_votes(
            "loop 'trips {
               barrier.workgroup
               if %tainted { // workgroup votes
                 break 'trips
               }
               if %tainted { // workgroup votes
                 return
               }
             }",
        );
    }

    #[test]
    fn a_tainted_branch_votes_for_a_clean_exit_inside_it() {
        assert_votes(
            "if %tainted { // workgroup votes
               if %clean {
                 return
               }
             }
             barrier.workgroup",
        );
    }

    #[test]
    fn a_vote_stays_inside_a_branch_that_holds_a_collective_of_its_scope() {
        assert_votes(
            "if %clean {
               if %tainted { // workgroup votes
                 barrier.workgroup
               }
             }",
        );
    }

    #[test]
    fn a_vote_moves_out_of_constructs_that_only_some_may_run() {
        assert_votes(
            "if %clean { // workgroup votes
               loop 'trips {
                 if %tainted {
                   return
                 }
               }
             }
             barrier.workgroup",
        );
    }

    #[test]
    fn a_workgroup_vote_moves_out_of_a_branch_that_only_a_subgroup_runs_together() {
        assert_votes(
            "if %clean { // workgroup votes
               if %tainted { // subgroup votes
                 barrier.subgroup
               }
               if %tainted {
                 return
               }
             }
             barrier.workgroup",
        );
    }
}
