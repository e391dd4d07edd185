//! Ends the loops that wait for an invocation which has faulted, and so will never write what they
//! wait for.
//!
//! Any loop that uses the result of an atomic may be such a wait. Now and then it looks at the
//! fault record, and a fault there fails a check of its own.

use crate::{
    build::{Rebuild, rebuild},
    ir::{Block, Inst, Intrinsic, Kernel, Op, Type, intrinsic::Sync, walk},
};

const TRIPS_PER_LOOK: u64 = 256;

/// `reports_late` says that a failed check would otherwise be recorded only when its invocation
/// ends.
pub fn run(kernel: &mut Kernel, reports_late: bool) {
    let mut is_used = vec![false; kernel.values.len()];
    walk(&kernel.body, &mut |inst| {
        inst.op.operands(|operand| is_used[operand.index()] = true)
    });
    let may_wait = |body: &Block| {
        let mut found = false;
        walk(body, &mut |inst| {
            let is_atomic = matches!(&inst.op, Op::Intrinsic(call) if matches!(call.intrinsic, Intrinsic::Atomic(_)));
            found |= is_atomic && inst.result.is_some_and(|result| is_used[result.index()]);
        });
        found
    };
    let mut is_needed = false;
    walk(&kernel.body, &mut |inst| {
        is_needed |= matches!(&inst.op, Op::Loop(_, body) if may_wait(body))
    });
    if is_needed {
        rebuild(kernel, |copy| {
            copy.block(&copy.old.body, &|inst| {
                watch(copy, inst, &may_wait, reports_late)
            })
        });
    }
}

fn watch(copy: &Rebuild<'_>, inst: &Inst, may_wait: &dyn Fn(&Block) -> bool, reports_late: bool) {
    let b = copy.builder;
    let each = |inst: &Inst| watch(copy, inst, may_wait, reports_late);
    match inst.op {
        Op::Check(condition, fault) if reports_late => {
            b.when(!copy.val(condition), || {
                b.effect(Op::Report(b.u32(fault).id))
            });
            copy.copy(inst, &each);
        }
        Op::Loop(label, ref body) if may_wait(body) => {
            let trips = b.local(b.u32(0));
            b.open_loop(None);
            trips.set(trips.get() + 1);
            let has_faulted = b.local(b.bool(false));
            b.when((trips.get() % TRIPS_PER_LOOK).eq(0), || {
                has_faulted.set(b.op(Type::Bool, Intrinsic::Sync(Sync::Faulted).call(None, [])));
            });
            // Which fault this names is of no account, since the first stays on record.
            b.effect(Op::Check((!has_faulted.get()).id, 0));
            copy.block(body, &each);
            b.close_loop(label);
        }
        _ => copy.copy(inst, &each),
    }
}
