//! Decides where a scope must vote, so that garbage cannot split it at a collective.
//!
//! # Which branches need a vote
//!
//! An `if` needs one when its condition is tainted and it *decides about* a collective. The vote is
//! among the scope of the widest such collective. There are three ways to decide about one:
//!
//! - An arm holds the collective.
//! - An arm has an *exit*, which is a `break` or a `return`, that skips it. Leaving a loop skips
//!   every collective in the loop, since later trips would reach them.
//! - An arm has an exit that skips another exit, which goes further and decides about it.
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
//! Poison also makes an invocation skip code with no branch of the kernel's: it cuts a loop short,
//! and a subgroup that loses a vote stays out of a whole construct. Either decides about all that
//! the exits in the skipped code do.
//!
//! # Where the vote goes
//!
//! A vote is itself a collective, so it may only go where its whole scope is known to be together.
//! The workgroup is together at the start of the kernel. A scope stays together on entering a
//! construct that holds a collective of its width, and on passing an exit that skips one, since a
//! kernel may not split a scope in either way. At any other construct or exit it may part.
//!
//! So the vote goes right before the `if` where it can. Otherwise it moves outwards, to before the
//! innermost enclosing construct that the scope reaches together. There it may be *too early*: most
//! often, it has moved past a check, whose failure it cannot see. [`exits`](super::exits) rewrites
//! such a construct so that the vote can follow it.

use super::{exits::Exit, has_checks, taint::Taint, widest_collective};
use crate::ir::{Inst, Kernel, Op, Scope, any_inst};

/// An instruction, and the votes that go before it and inside it.
pub struct Planned<'k> {
    pub inst: &'k Inst,
    /// The scope that votes first. Only an `if`, a block or a loop has one.
    pub vote: Option<Scope>,
    /// Whether that vote fails to make the construct's exits safe. None does once
    /// [`exits`](super::exits) has run.
    pub is_too_early: bool,
    /// The plan for each of [`Op::blocks`].
    pub blocks: Vec<Vec<Planned<'k>>>,
}

/// Plans the votes of a kernel's body.
pub fn plan<'k>(kernel: &'k Kernel, taint: &Taint) -> Vec<Planned<'k>> {
    let planner = Planner { kernel, taint };
    let mut ahead = Ahead::default();
    ahead.enter(Exit::Return);
    let (body, _) = planner.block(&kernel.body, ahead, Some(Scope::Workgroup));
    body
}

/// What the code around some instructions must know of them.
#[derive(Clone, Copy, Default)]
struct Hazards {
    /// The widest vote that they need and that has found no place yet.
    pending_vote: Option<Scope>,
    /// Whether a check among them may run before something that needs that vote.
    has_passed_check: bool,
    /// The widest collective that an exit among them decides about.
    decided: Option<Scope>,
}

impl Hazards {
    fn merge(&mut self, other: Self) {
        self.pending_vote = self.pending_vote.max(other.pending_vote);
        self.has_passed_check |= other.has_passed_check;
        self.decided = self.decided.max(other.decided);
    }

    fn need_vote(&mut self, scope: Option<Scope>) {
        self.pending_vote = self.pending_vote.max(scope);
    }
}

/// What each exit would miss if it were taken from one point.
#[derive(Clone, Default)]
struct Ahead {
    /// One for `return`, and then one for each enclosing label, from the outermost.
    routes: Vec<Route>,
}

#[derive(Clone, Copy)]
struct Route {
    exit: Exit,
    /// The widest collective that it skips.
    skipped: Option<Scope>,
    /// The widest collective that it decides about, which is at least that.
    decided: Option<Scope>,
}

impl Ahead {
    /// Moves the point to the end of the body that `exit` leaves, from where that skips nothing.
    fn enter(&mut self, exit: Exit) {
        self.routes.push(Route {
            exit,
            skipped: None,
            decided: None,
        });
    }

    fn depth_of(&self, exit: Exit) -> usize {
        let depth = self.routes.iter().rposition(|route| route.exit == exit);
        depth.expect("a `break` is inside its label")
    }

    fn route(&self, exit: Exit) -> Route {
        self.routes[self.depth_of(exit)]
    }

    /// Moves the point back over an instruction.
    fn step_back(&mut self, step: &Step<'_>) {
        for route in &mut self.routes {
            route.skipped = route.skipped.max(step.held);
            route.decided = route.decided.max(step.held);
        }
        for &exit in &step.exits {
            let depth = self.depth_of(exit);
            let decided = self.routes[depth].decided;
            for shorter in &mut self.routes[depth + 1..] {
                shorter.decided = shorter.decided.max(decided);
            }
        }
    }
}

/// An instruction, as the block around it sees it.
struct Step<'k> {
    inst: &'k Inst,
    /// The widest collective that it is or holds.
    held: Option<Scope>,
    /// The exits that leave it.
    exits: Vec<Exit>,
    has_checks: bool,
}

struct Planner<'k, 't> {
    kernel: &'k Kernel,
    taint: &'t Taint,
}

impl<'k> Planner<'k, '_> {
    /// Plans a block. `ahead` describes its end, and `together` is the widest scope that is known
    /// to start it as one.
    fn block(
        &self,
        block: &'k [Inst],
        mut ahead: Ahead,
        mut together: Option<Scope>,
    ) -> (Vec<Planned<'k>>, Hazards) {
        // What an exit misses depends on the code after it, so that is found backwards. Who is
        // together depends on the code before.
        let mut steps = Vec::with_capacity(block.len());
        for inst in block.iter().rev() {
            let alone = std::slice::from_ref(inst);
            let step = Step {
                inst,
                held: widest_collective(self.kernel, alone),
                exits: Exit::all_out_of(inst),
                has_checks: has_checks(alone),
            };
            let after = ahead.clone();
            ahead.step_back(&step);
            steps.push((step, after));
        }

        let mut plan = Vec::with_capacity(block.len());
        let mut hazards = Hazards::default();
        let mut follows_check = false;
        for (step, after) in steps.iter().rev() {
            let (planned, mut own_hazards) = self.inst(step, after, together);
            own_hazards.has_passed_check |= follows_check && own_hazards.pending_vote.is_some();
            plan.push(planned);
            hazards.merge(own_hazards);
            follows_check |= step.has_checks;
            for &exit in &step.exits {
                together = together.min(after.route(exit).skipped);
            }
        }
        (plan, hazards)
    }

    /// Plans an instruction. `after` describes the point after it.
    fn inst(
        &self,
        step: &Step<'k>,
        after: &Ahead,
        together: Option<Scope>,
    ) -> (Planned<'k>, Hazards) {
        let inst = step.inst;
        let mut hazards = Hazards {
            decided: Exit::of(&inst.op).and_then(|exit| after.route(exit).decided),
            ..Hazards::default()
        };

        let mut blocks = Vec::new();
        for block in inst.op.blocks() {
            let mut ahead = after.clone();
            if let Op::Block(label, _) | Op::Loop(label, _) = inst.op {
                ahead.enter(Exit::Break(label));
            }
            if matches!(inst.op, Op::Loop(..)) {
                // After the end of a loop's body comes the whole body again.
                ahead.step_back(step);
            }
            let (plan, inner_hazards) = self.block(block, ahead, together.min(step.held));
            blocks.push(plan);
            hazards.merge(inner_hazards);
        }

        match inst.op {
            Op::If { condition, .. } if self.taint.is_tainted(condition) => {
                hazards.need_vote(step.held.max(hazards.decided));
            }
            Op::Loop(..) => {
                // Poison cuts a loop short for the scope of its widest collective: see `loops`.
                if hazards.decided > step.held {
                    hazards.need_vote(hazards.decided);
                }
                // Each check in a loop comes before all of the next trip.
                hazards.has_passed_check |= step.has_checks && hazards.pending_vote.is_some();
            }
            _ => {}
        }

        // A subgroup that lost a vote here would miss exits that the rest of its workgroup takes.
        if hazards.pending_vote.is_some() && hazards.pending_vote <= together {
            hazards.need_vote(hazards.decided);
        }

        let mut planned = Planned {
            inst,
            vote: None,
            is_too_early: false,
            blocks,
        };
        if hazards.pending_vote <= together {
            planned.vote = hazards.pending_vote.take();
            // A subgroup that stays out would go on with wrong values that count as untainted.
            let hides_garbage =
                planned.vote == Some(Scope::Subgroup) && self.sets_untainted_variable(inst);
            planned.is_too_early = hazards.has_passed_check || hides_garbage;
            hazards.has_passed_check = false;
        }
        (planned, hazards)
    }

    fn sets_untainted_variable(&self, construct: &Inst) -> bool {
        any_inst(std::slice::from_ref(construct), |inst| match inst.op {
            Op::Set { var, .. } => !self.taint.is_variable_tainted(var),
            _ => false,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::text::parse;

    /// Asserts that the votes are those that the text marks. A construct whose line ends in
    /// `// subgroup votes` or `// workgroup votes` has that vote before it, and no other has any.
    /// `, too early` follows where the vote is that. `%tainted` and `%clean` are conditions.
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
            let vote = if line.contains("// subgroup votes") {
                Some(Scope::Subgroup)
            } else if line.contains("// workgroup votes") {
                Some(Scope::Workgroup)
            } else {
                None
            };
            (vote, line.ends_with(", too early"))
        });
        assert_eq!(found, marked.collect::<Vec<_>>());
    }

    fn list_votes(plan: &[Planned<'_>], votes: &mut Vec<(Option<Scope>, bool)>) {
        for planned in plan {
            if planned.blocks.is_empty() {
                assert_eq!(planned.vote, None);
            } else {
                votes.push((planned.vote, planned.is_too_early));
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
                 if %tainted { // subgroup votes
                   break 'outer
                 }
                 if %tainted {
                   break 'inner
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

    #[test]
    fn a_vote_that_moves_past_a_check_is_too_early() {
        assert_votes(
            "if %clean { // workgroup votes, too early
               check %clean else fault 0
               if %tainted {
                 return
               }
             }
             block 'rest {
               if %clean { // subgroup votes, too early
                 check %clean else fault 0
                 if %tainted {
                   break 'rest
                 }
               }
               barrier.subgroup
             }
             barrier.workgroup",
        );
    }

    #[test]
    fn a_check_in_the_other_arm_does_not_make_a_vote_too_early() {
        assert_votes(
            "if %clean { // workgroup votes
               check %clean else fault 0
             } else {
               if %tainted {
                 return
               }
             }
             barrier.workgroup",
        );
    }

    #[test]
    fn a_check_late_in_a_loop_comes_before_the_exit_of_the_next_trip() {
        assert_votes(
            "loop 'trips { // workgroup votes, too early
               if %tainted {
                 return
               }
               check %clean else fault 0
             }
             barrier.workgroup",
        );
    }

    #[test]
    fn a_loop_that_poison_cuts_short_votes_for_its_clean_exits() {
        assert_votes(
            "loop 'alone { // workgroup votes
               if %clean {
                 return
               }
             }
             loop 'as_subgroups { // workgroup votes
               barrier.subgroup
               if %clean {
                 return
               }
             }
             barrier.workgroup
             loop 'as_one_subgroup {
               barrier.subgroup
               if %clean {
                 return
               }
             }",
        );
    }

    #[test]
    fn a_break_votes_for_the_exit_that_it_skips() {
        assert_votes(
            "block 'stay { // workgroup votes
               if %tainted {
                 break 'stay
               }
               return
             }
             barrier.workgroup",
        );
    }

    #[test]
    fn a_vote_moves_out_of_a_block_that_some_may_have_left() {
        assert_votes(
            "block 'function { // workgroup votes
               barrier.workgroup
               if %clean {
                 break 'function
               }
               if %tainted {
                 return
               }
             }
             barrier.workgroup",
        );
    }

    #[test]
    fn a_subgroup_does_not_stay_out_of_a_branch_by_which_the_workgroup_may_leave() {
        assert_votes(
            "block 'rest {
               barrier.workgroup
               if %clean { // workgroup votes
                 if %clean {
                   return
                 }
                 if %tainted {
                   break 'rest
                 }
               }
               barrier.subgroup
             }
             barrier.workgroup",
        );
    }

    #[test]
    fn a_subgroup_does_not_stay_out_of_a_branch_that_sets_an_untainted_variable() {
        assert_votes(
            "var flag: i32
             if %clean { // subgroup votes, too early
               flag = 1
               if %tainted {
                 return
               }
             }
             barrier.subgroup",
        );
    }
}
