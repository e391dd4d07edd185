//! Ends the loops that wait for an invocation which has faulted, and so will never write what they
//! wait for.
//!
//! Any loop that uses the result of an atomic may be such a wait. Every [`TRIPS_PER_LOOK`] trips it
//! looks at the launch's fault record, and a fault there fails a new check at the top of the loop.
//! The rest of the pass treats that check like any other. Before:
//!
//! ```text
//! check false else fault 0 (OutOfBounds)
//! loop '0 {
//!   %0: i32 = atomic { op: load, ordering: relaxed, reach: device } p2[0] align 4
//!   %1: bool = eq %0, 1
//!   if %1 {
//!     break '0
//!   }
//! }
//! ```
//!
//! After:
//!
//! ```text
//! var v0: i32
//! var v1: bool
//! check false else fault 0 (OutOfBounds)
//! v0 = 0
//! loop '0 {
//!   %0: i32 = v0
//!   %1: i32 = add %0, 1
//!   v0 = %1
//!   v1 = false
//!   %2: i32 = and %1, 255
//!   %3: bool = eq %2, 0
//!   if %3 {
//!     %4: bool = faulted
//!     v1 = %4
//!   }
//!   %5: bool = v1
//!   %6: bool = not %5
//!   check %6 else fault 0 (OutOfBounds)
//!   %7: i32 = atomic { op: load, ordering: relaxed, reach: device } p2[0] align 4
//!   %8: bool = eq %7, 1
//!   if %8 {
//!     break '0
//!   }
//! }
//! ```

use crate::{
    build::{Rebuild, rebuild},
    ir::{Block, Inst, Intrinsic, Kernel, Label, Op, Type, any_inst, intrinsic::Sync, walk},
};

const TRIPS_PER_LOOK: u64 = 256;

/// The fault that the new check names. Any will do: the check fails only when a fault is on record
/// already, and the first one stays.
const ANY_FAULT: u32 = 0;

/// When the rest of the pass will have a failed check recorded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reporting {
    AtOnce,
    /// When the poisoned invocation returns. That is too late here, since it may first wait at a
    /// barrier for the invocation that is waiting for the record. So each check also gets a report
    /// of its own.
    OnReturn,
}

pub fn run(kernel: &mut Kernel, reporting: Reporting) {
    let mut is_used = vec![false; kernel.values.len()];
    walk(&kernel.body, &mut |inst| {
        inst.op.operands(|operand| is_used[operand.index()] = true);
    });
    let pass = Spins { is_used, reporting };
    let has_waits = any_inst(&kernel.body, |inst| match &inst.op {
        Op::Loop(_, body) => pass.may_wait(body),
        _ => false,
    });
    if has_waits {
        rebuild(kernel, |copy| {
            copy.block(&copy.old.body, &|inst| pass.inst(copy, inst))
        });
    }
}

struct Spins {
    /// For each value, whether it is an operand of anything.
    is_used: Vec<bool>,
    reporting: Reporting,
}

impl Spins {
    /// Whether a loop with this body uses the result of an atomic.
    fn may_wait(&self, body: &Block) -> bool {
        any_inst(body, |inst| match (&inst.op, inst.result) {
            (Op::Intrinsic(call), Some(result)) => {
                matches!(call.intrinsic, Intrinsic::Atomic(_)) && self.is_used[result.index()]
            }
            _ => false,
        })
    }

    fn inst(&self, copy: &Rebuild<'_>, inst: &Inst) {
        let b = copy.builder;
        match inst.op {
            Op::Check(condition, fault) if self.reporting == Reporting::OnReturn => {
                b.when(!copy.val(condition), || {
                    b.effect(Op::Report(b.u32(fault).id));
                });
                copy.replace(inst, copy.op(&inst.op));
            }
            Op::Loop(label, ref body) if self.may_wait(body) => self.watch(copy, label, body),
            _ => copy.copy(inst, &|inst| self.inst(copy, inst)),
        }
    }

    /// Copies a loop, and has it look at the fault record.
    fn watch(&self, copy: &Rebuild<'_>, label: Label, body: &Block) {
        let b = copy.builder;
        let trips = b.local(b.u32(0));
        b.open_loop(None);
        trips.set(trips.get() + 1);
        let has_faulted = b.local(b.bool(false));
        let is_due = (trips.get() % TRIPS_PER_LOOK).eq(0);
        b.when(is_due, || {
            let look = Intrinsic::Sync(Sync::Faulted).call(None, []);
            has_faulted.set(b.op(Type::Bool, look));
        });
        b.effect(Op::Check((!has_faulted.get()).id, ANY_FAULT));
        copy.block(body, &|inst| self.inst(copy, inst));
        b.close_loop(label);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::text::{assert_example, assert_unchanged, listing, parse};

    #[test]
    fn a_wait_looks_at_the_fault_record() {
        assert_example(include_str!("spins.rs"), |kernel| {
            run(kernel, Reporting::AtOnce)
        });
    }

    #[test]
    fn a_loop_that_ignores_the_result_of_its_atomic_is_no_wait() {
        assert_unchanged(
            |kernel| run(kernel, Reporting::OnReturn),
            "check false else fault 0
             loop 'count {
               %old: i32 = atomic { op: add, ordering: relaxed, reach: device } p2[0] align 4, 1
             }",
        );
    }

    #[test]
    fn an_atomic_outside_a_loop_is_no_wait() {
        assert_unchanged(
            |kernel| run(kernel, Reporting::OnReturn),
            "check false else fault 0
             %flag: i32 = atomic { op: load, ordering: relaxed, reach: device } p2[0] align 4
             store p2[4] align 4, %flag",
        );
    }

    #[test]
    fn beside_a_wait_a_check_that_would_report_late_reports_at_once() {
        let first_line = |reporting| {
            let mut kernel = parse(
                "check false else fault 2
                 loop 'wait {
                   %flag: i32 = atomic { op: load, ordering: relaxed, reach: device } p2[0] align 4
                   store p2[4] align 4, %flag
                 }",
            );
            run(&mut kernel, reporting);
            let listing = listing(&kernel);
            let first = listing.lines().find(|line| !line.starts_with("var "));
            first.unwrap().to_owned()
        };
        assert_eq!(first_line(Reporting::OnReturn), "report 2");
        assert_eq!(first_line(Reporting::AtOnce), "check false else fault 2");
    }
}
