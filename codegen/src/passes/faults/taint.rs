//! Finds the values that may be garbage in a poisoned invocation.
//!
//! A value is *tainted* if a poisoned invocation may compute another one than it would have while
//! sound. Arguments, ids and arithmetic on them are never tainted. That covers the counter of a
//! loop over tiles, so a GEMM pays next to nothing for its checks.
//!
//! Taint starts at whatever reads memory, since a poisoned invocation's reads are skipped. It
//! spreads in two ways:
//!
//! - By data: from operands to results, and through variables.
//! - By control: to every variable that is set in a *tainted block*, which is one that a poisoned
//!   invocation may run a different number of times. Such a block is an arm of an `if` on a tainted
//!   condition, the body of a label that a tainted block breaks to, or the body of a loop that
//!   poison cuts short.
//!
//! A variable is tainted everywhere or nowhere. Marks are only ever added, so repeating the walk
//! until it marks no more variables or labels reaches a fixed point.

use super::widest_collective;
use crate::ir::{Effect, Inst, Intrinsic, Kernel, Label, Op, Scope, Value, Var};

/// The result of the analysis.
pub struct Taint {
    values: Vec<bool>,
    vars: Vec<bool>,
}

impl Taint {
    pub fn of(kernel: &Kernel) -> Self {
        let mut analysis = Analysis {
            kernel,
            values: vec![false; kernel.values.len()],
            vars: vec![false; kernel.vars.len()],
            exits: vec![false; kernel.labels as usize],
            has_changed: true,
        };
        while analysis.has_changed {
            analysis.has_changed = false;
            analysis.block(&kernel.body, false);
        }
        Self {
            values: analysis.values,
            vars: analysis.vars,
        }
    }

    pub fn is_tainted(&self, value: Value) -> bool {
        self.values[value.index()]
    }

    pub fn is_variable_tainted(&self, var: Var) -> bool {
        self.vars[var.index()]
    }
}

struct Analysis<'k> {
    kernel: &'k Kernel,
    values: Vec<bool>,
    vars: Vec<bool>,
    /// For each label, whether a tainted block breaks to it.
    exits: Vec<bool>,
    /// Whether this walk has marked a variable or a label, which earlier instructions may use.
    has_changed: bool,
}

impl Analysis<'_> {
    fn block(&mut self, block: &[Inst], in_tainted_block: bool) {
        for inst in block {
            self.inst(inst, in_tainted_block);
        }
    }

    fn inst(&mut self, inst: &Inst, in_tainted_block: bool) {
        let has_tainted_operand = inst.op.any_operand(|operand| self.values[operand.index()]);
        if let Some(result) = inst.result {
            self.values[result.index()] = has_tainted_operand || self.reads_garbage(&inst.op);
        }
        match &inst.op {
            Op::Set { var, .. } if has_tainted_operand || in_tainted_block => {
                self.has_changed |= !self.vars[var.index()];
                self.vars[var.index()] = true;
            }
            Op::Break(label) if in_tainted_block => {
                self.has_changed |= !self.exits[label.index()];
                self.exits[label.index()] = true;
            }
            Op::If {
                then, otherwise, ..
            } => {
                // A poisoned invocation falls out of an arm that panics, with the variables that
                // the other arm sets still unset.
                let may_fall_out = ends_in_check(then) || ends_in_check(otherwise);
                let are_arms_tainted = in_tainted_block || has_tainted_operand || may_fall_out;
                self.block(then, are_arms_tainted);
                self.block(otherwise, are_arms_tainted);
            }
            Op::Block(label, body) => {
                self.block(body, in_tainted_block || self.has_tainted_exit(*label));
            }
            Op::Loop(label, body) => {
                // A poisoned invocation keeps going round a loop only if its workgroup needs it
                // there. It leaves any other early: see `loops`.
                let is_cut_short = widest_collective(self.kernel, body) != Some(Scope::Workgroup);
                let is_body_tainted =
                    in_tainted_block || is_cut_short || self.has_tainted_exit(*label);
                self.block(body, is_body_tainted);
            }
            _ => {}
        }
    }

    fn has_tainted_exit(&self, label: Label) -> bool {
        self.exits[label.index()]
    }

    /// Whether an operation may give garbage even though its operands are not tainted.
    fn reads_garbage(&self, op: &Op) -> bool {
        match op {
            Op::Get { var, .. } => self.vars[var.index()],
            // A poisoned lane still takes part in these, so the set of active lanes is unchanged.
            Op::Intrinsic(call) if matches!(call.intrinsic, Intrinsic::Group(_)) => false,
            Op::Intrinsic(call) => call.effect() != Effect::Pure,
            op => op.access().is_some(),
        }
    }
}

fn ends_in_check(arm: &[Inst]) -> bool {
    arm.last()
        .is_some_and(|inst| matches!(inst.op, Op::Check(..)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{text::parse, walk};

    /// Whether the kernel's last result is tainted.
    fn ends_tainted(text: &str) -> bool {
        let kernel = parse(text);
        let mut last = None;
        walk(&kernel.body, &mut |inst| last = inst.result.or(last));
        Taint::of(&kernel).is_tainted(last.unwrap())
    }

    #[test]
    fn arguments_and_ids_are_not_tainted() {
        assert!(!ends_tainted(
            "%id: i32 = local_id.0
             %n: i32 = p4
             %sum: i32 = add %id, %n"
        ));
    }

    #[test]
    fn what_follows_from_a_load_is_tainted() {
        assert!(ends_tainted(
            "%x: i32 = load p0[0] align 4
             %sum: i32 = add %x, 1"
        ));
    }

    #[test]
    fn the_result_of_an_atomic_is_tainted() {
        assert!(ends_tainted(
            "%old: i32 = atomic { op: add, ordering: relaxed, reach: device } p2[0] align 4, 1"
        ));
    }

    #[test]
    fn a_ballot_is_as_tainted_as_its_operand() {
        let ballot_of = |source: &str| {
            ends_tainted(&format!(
                "%x: i32 = {source}
                 %is_zero: bool = eq %x, 0
                 %lanes: i32x4 = ballot %is_zero"
            ))
        };
        assert!(!ballot_of("lane"));
        assert!(ballot_of("load p0[0] align 4"));
    }

    #[test]
    fn a_variable_is_as_tainted_as_the_branch_that_sets_it() {
        let set_under = |source: &str| {
            ends_tainted(&format!(
                "var flag: i32
                 flag = 0
                 %x: i32 = {source}
                 %is_zero: bool = eq %x, 0
                 if %is_zero {{
                   flag = 1
                 }}
                 %flag: i32 = flag"
            ))
        };
        assert!(!set_under("p4"));
        assert!(set_under("load p0[0] align 4"));
    }

    #[test]
    fn a_variable_that_a_panicking_arm_leaves_unset_is_tainted() {
        assert!(ends_tainted(
            "var result: i32
             %n: i32 = p4
             %is_zero: bool = eq %n, 0
             if %is_zero {
               result = 1
             } else {
               check false else fault 0
             }
             %result: i32 = result"
        ));
    }

    #[test]
    fn a_variable_set_after_a_tainted_break_is_tainted() {
        assert!(ends_tainted(
            "var flag: i32
             flag = 0
             block 'early {
               %x: i32 = load p0[0] align 4
               %is_zero: bool = eq %x, 0
               if %is_zero {
                 break 'early
               }
               flag = 1
             }
             %flag: i32 = flag"
        ));
    }

    #[test]
    fn a_counter_is_tainted_unless_its_loop_holds_a_workgroup_collective() {
        let counter_around = |body: &str| {
            ends_tainted(&format!(
                "var i: i32
                 i = 0
                 loop 'count {{
                   %i: i32 = i
                   %is_done: bool = eq %i, 8
                   if %is_done {{
                     break 'count
                   }}
                   {body}
                   %next: i32 = add %i, 1
                   i = %next
                 }}"
            ))
        };
        assert!(counter_around(""));
        assert!(counter_around("barrier.subgroup"));
        assert!(!counter_around("barrier.workgroup"));
    }

    #[test]
    fn taint_reaches_an_earlier_read_round_a_loop() {
        assert!(ends_tainted(
            "var current: i32
             var previous: i32
             loop 'again {
               %current: i32 = current
               previous = %current
               barrier.workgroup
               %x: i32 = load p0[0] align 4
               current = %x
             }
             %previous: i32 = previous"
        ));
    }
}
