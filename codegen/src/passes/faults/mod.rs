//! Turns each `check` into code that records a fault and keeps the invocation from doing harm.
//!
//! A GPU cannot unwind, so the closest thing to a panic is to report the fault and return. That is
//! all that happens in a kernel with no collectives. Before:
//!
//! ```text
//! %0: i32 = local_id.0
//! %1: i32 = p4
//! %2: bool = ult %0, %1
//! check %2 else fault 0 (OutOfBounds)
//! store p2[%0] align 1, 7_i8
//! ```
//!
//! After:
//!
//! ```text
//! %0: i32 = local_id.0
//! %1: i32 = p4
//! %2: bool = ult %0, %1
//! if %2 {
//! } else {
//!   report 0
//!   return
//! }
//! store p2[%0] align 1, 7_i8
//! ```
//!
//! # Kernels with collectives
//!
//! A *collective* is an instruction that a whole subgroup or workgroup must reach together: a
//! barrier, a shuffle, an operation on a matrix. If one invocation returned early, the others would
//! wait for it at the next barrier, and the GPU could hang. So these kernels need more:
//!
//! 1. An invocation that fails a check becomes *poisoned*, and carries on. Until then it is
//!    *sound*. A poisoned invocation touches no memory, and reports its fault when it returns
//!    ([`poison`]).
//! 2. Its loads give garbage. A value that may follow from garbage is *tainted* ([`taint`]).
//! 3. A branch on a tainted value could take it past a collective that the others reach. Before
//!    such a branch the scope *votes*: every member learns whether any is poisoned, and if one is,
//!    they all stay out of the branch ([`votes`]). Where a `break` or a `return` has no place for a
//!    vote before it, it is put off until there is one ([`exits`]).
//! 4. The bound of a loop may be garbage too, so each loop gets a way to end ([`loops`]).
//!
//! Two steps run before those. [`spins`] ends the loops that wait for another invocation's write,
//! which a fault may prevent. [`uniform`] lets a scope return together from a check that fails for
//! all of it or for none, which needs no poison.
//!
//! # What it needs and leaves
//!
//! It needs every collective to be in the IR already, so it runs after `matrices` and `xmx`, which
//! add barriers and shuffles. It assumes that only garbage can split a scope at a collective: on
//! real values, the scope agrees at each branch that holds one of its collectives, and all or none
//! of it takes an exit that skips one.
//!
//! It leaves no `check`, and lists the ones that it found in [`Kernel::checks`]. Accesses may have
//! guards, and the kernel may have one more allocation of workgroup memory, for the votes.

mod exits;
mod loops;
mod poison;
#[cfg(test)]
mod properties;
mod spins;
mod taint;
#[cfg(test)]
mod tests;
mod uniform;
mod votes;

use spins::Reporting;

use crate::{
    build::{Rebuild, rebuild},
    ir::{Inst, Kernel, Op, Scope, any_inst, walk},
};

/// Runs the pass, and returns whether the kernel now has poisoned invocations to deal with.
pub fn run(kernel: &mut Kernel) -> bool {
    let mut checks = Vec::new();
    walk(&kernel.body, &mut |inst| {
        if let Op::Check(_, fault) = inst.op {
            checks.push((fault, inst.at));
        }
    });
    kernel.checks = checks;
    if kernel.checks.is_empty() {
        return false;
    }

    let Some(scope) = widest_collective(kernel, &kernel.body) else {
        spins::run(kernel, Reporting::AtOnce);
        rebuild(kernel, |copy| {
            copy.block(&copy.old.body, &|inst| return_at_once(copy, inst))
        });
        return false;
    };

    spins::run(kernel, Reporting::OnReturn);
    uniform::run(kernel, scope);
    let needs_poison = has_checks(&kernel.body);
    if needs_poison {
        exits::run(kernel);
        rebuild(kernel, poison::rewrite);
    }
    needs_poison
}

/// Copies an instruction of a kernel in which nothing waits for an invocation that returns.
fn return_at_once(copy: &Rebuild<'_>, inst: &Inst) {
    let b = copy.builder;
    let Op::Check(condition, fault) = inst.op else {
        return copy.copy_exactly(inst, &|inst| return_at_once(copy, inst));
    };
    b.when(!copy.val(condition), || {
        b.effect(Op::Report(b.u32(fault).id));
        b.effect(Op::Return);
    });
}

fn has_checks(block: &[Inst]) -> bool {
    any_inst(block, |inst| matches!(inst.op, Op::Check(..)))
}

/// The scope that must reach this instruction together. Nested instructions do not count.
fn collective(kernel: &Kernel, inst: &Inst) -> Option<Scope> {
    // A scope holds a matrix between its members, so whatever makes or moves one is a collective.
    let holders = |value| kernel.ty(value).matrix().map(|matrix| matrix.scope);
    match inst.op {
        Op::Barrier(scope) => Some(scope),
        Op::Any(_) | Op::Shuffle { .. } => Some(Scope::Subgroup),
        Op::Intrinsic(ref call) => {
            let declared = call.intrinsic.family().collective();
            declared.or(inst.result.and_then(holders))
        }
        Op::Set { value, .. } | Op::MatrixStore(_, value) => holders(value),
        _ => inst.result.and_then(holders),
    }
}

/// The scope of the widest collective in a block, at any depth.
///
/// `Option<Scope>` is ordered by width, `None < Some(Subgroup) < Some(Workgroup)`, and the whole
/// pass combines scopes with `max` and `min`.
fn widest_collective(kernel: &Kernel, block: &[Inst]) -> Option<Scope> {
    let mut widest = None;
    walk(block, &mut |inst| {
        widest = widest.max(collective(kernel, inst));
    });
    widest
}
