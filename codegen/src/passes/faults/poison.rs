//! Rewrites a kernel so that an invocation can carry on, harmlessly, after it has failed a check.
//!
//! A check no longer stops anything. It updates two variables: whether the invocation is sound, and
//! which fault to report. Whatever relied on a check is then made safe without it:
//!
//! | Instruction | In a poisoned invocation |
//! |---|---|
//! | An access to memory | A guard turns it off |
//! | An element of a private array | The index is clamped |
//! | A division | A divisor that would trap becomes 1 |
//! | A shuffle from a tainted lane | Every lane reads itself |
//! | An access that a subgroup makes together | A guard turns it off for the whole subgroup |
//! | One that a workgroup makes together | The workgroup votes first |
//! | A `return`, and the end of the kernel | The fault is reported |
//!
//! The builder forwards what a variable was last set to. So before the first check, and after a
//! vote that only the sound get past, it knows the invocation to be sound, and nothing is added.
//!
//! Before:
//!
//! ```text
//! %0: i32 = local_id.0
//! %1: bool = ult %0, 10
//! check %1 else fault 3 (OutOfBounds)
//! store p2[%0] align 1, 7_i8
//! barrier.workgroup
//! ```
//!
//! After, once `simplify` and `dead` have run:
//!
//! ```text
//! %0: i32 = local_id.0
//! %1: bool = ult %0, 10
//! store p2[%0] align 1, 7_i8 if %1
//! barrier.workgroup
//! if %1 {
//! } else {
//!   report 3
//! }
//! ```

use std::cell::OnceCell;

use super::{
    collective,
    loops::{Strategy, TRIPS_PER_VOTE},
    taint::Taint,
    votes::{self, Planned},
};
use crate::{
    build::{Local, Rebuild, Val},
    ir::{
        Access, Binary, Builtin, Inst, Label, Location, Op, Scope, Shared, Type, Value, Var,
        intrinsic::Atomic, walk,
    },
};

/// The fault of a lane that is poisoned only because another in its subgroup is. It is not
/// reported.
const NO_FAULT: u64 = u32::MAX as u64;

/// A workgroup's vote needs one word, and this is the smallest allocation.
const BALLOT_BYTES: u32 = 16;

/// Writes the new body.
pub fn rewrite(copy: &Rebuild<'_>) {
    let b = copy.builder;
    zero_variables(copy);
    let poison = Poison {
        copy,
        taint: Taint::of(copy.old),
        is_sound: b.local(b.bool(true)),
        fault: b.local(b.u32(0)),
        trips: b.local(b.u32(0)),
        ballot: OnceCell::new(),
    };

    // Whether there is a ballot to clear first is known only once the body is written.
    b.open();
    poison.block(&votes::plan(copy.old, &poison.taint));
    poison.report();
    let body = b.close();
    poison.clear_ballot();
    b.effect(Op::Block(b.label(), body));
}

/// Gives a first value to each plain variable that could decide a branch or an address. An
/// invocation that carries on past a panic may read one that nothing has set.
fn zero_variables(copy: &Rebuild<'_>) {
    let b = copy.builder;
    let mut is_read = vec![false; copy.old.vars.len()];
    walk(&copy.old.body, &mut |inst| {
        if let Op::Get { var, .. } = inst.op {
            is_read[var.index()] = true;
        }
    });
    for (var, info) in copy.old.variables() {
        let is_integral = info.ty.is_int() || info.ty == Type::Bool;
        if is_read[var.index()] && info.is_plain() && is_integral {
            b.set(var, b.u32(0), b.constant(info.ty, 0));
        }
    }
}

struct Poison<'a, 'b> {
    copy: &'a Rebuild<'b>,
    taint: Taint,
    /// False once the invocation is poisoned.
    is_sound: Local<'b>,
    /// The latest check that the invocation met while sound. In a poisoned invocation, that is the
    /// one that failed.
    fault: Local<'b>,
    /// The trips made so far in all the loops of [`Strategy::WorkgroupVotesPeriodically`].
    trips: Local<'b>,
    /// The word of workgroup memory that a poisoned invocation sets in a workgroup's vote. The
    /// first such vote allocates it.
    ballot: OnceCell<Access>,
}

/// Control flow.
impl<'b> Poison<'_, 'b> {
    fn block(&self, block: &[Planned<'_>]) {
        let b = self.copy.builder;
        let outer = b.at.get();
        for planned in block {
            if b.is_unreachable() {
                break;
            }
            b.at.set(planned.inst.at);
            self.inst(planned);
        }
        // The construct that holds the block is added next.
        b.at.set(outer);
    }

    fn inst(&self, planned: &Planned<'_>) {
        let copy = self.copy;
        let b = copy.builder;
        let inst = planned.inst;
        let is_sound = self.is_sound.get();
        match inst.op {
            Op::Check(condition, fault) => {
                let first_failure = is_sound.select(b.u32(fault), self.fault.get());
                self.fault.set(first_failure);
                self.is_sound.set(is_sound & copy.val(condition));
            }
            Op::Return => self.report_and_return(),
            Op::If { condition, .. } => self.after_vote(planned.vote, || {
                self.branch(copy.val(condition), &planned.blocks[0], &planned.blocks[1]);
            }),
            Op::Block(label, _) => self.after_vote(planned.vote, || {
                b.open();
                self.block(&planned.blocks[0]);
                b.close_block(label);
            }),
            Op::Loop(label, ref body) => self.after_vote(planned.vote, || {
                self.repeat(label, body, &planned.blocks[0]);
            }),
            _ if is_sound.is_true() => copy.replace(inst, copy.op(&inst.op)),
            _ => copy.replace(inst, self.make_harmless(inst, is_sound)),
        }
    }

    /// Takes a planned vote, and has `construct` run only if the scope is sound.
    fn after_vote(&self, vote: Option<Scope>, construct: impl FnOnce()) {
        match vote {
            None => construct(),
            // No check has run since the last vote, so nobody can be poisoned.
            Some(_) if self.is_sound.get().is_true() => construct(),
            Some(Scope::Subgroup) => self.copy.builder.when(self.subgroup_vote(), construct),
            Some(Scope::Workgroup) => {
                self.workgroup_vote();
                construct();
            }
        }
    }

    fn branch(&self, condition: Val<'b>, then: &[Planned<'_>], otherwise: &[Planned<'_>]) {
        let b = self.copy.builder;
        if condition.is_true() {
            return self.block(then);
        }
        if condition.is_false() {
            return self.block(otherwise);
        }
        b.open();
        self.block(then);
        let then = b.close();
        b.open();
        self.block(otherwise);
        let otherwise = b.close();
        b.branch(condition, then, otherwise);
    }

    /// Writes a loop, with what its [`Strategy`] adds.
    fn repeat(&self, label: Label, body: &[Inst], plan: &[Planned<'_>]) {
        let b = self.copy.builder;
        let was_sound = self.is_sound.get();
        let loop_starting_with = |start_of_trip: &dyn Fn()| {
            b.open_loop(None);
            start_of_trip();
            self.block(plan);
            b.close_loop(label);
        };
        let unguarded_loop = || loop_starting_with(&|| self.assume_sound());

        match Strategy::choose(self.copy.old, body, was_sound.is_true()) {
            Strategy::Unchanged => {
                unguarded_loop();
                self.assume_sound();
            }
            Strategy::SkipIfPoisoned => b.when(was_sound, unguarded_loop),
            Strategy::BreakIfPoisoned => {
                loop_starting_with(&|| b.break_if(!self.is_sound.get(), label));
            }
            Strategy::SubgroupVotesFirst => b.when(self.subgroup_vote(), unguarded_loop),
            Strategy::SubgroupVotesEachTrip => {
                loop_starting_with(&|| b.break_if(!self.subgroup_vote(), label));
            }
            Strategy::WorkgroupVotesFirst => {
                self.workgroup_vote();
                unguarded_loop();
                self.assume_sound();
            }
            Strategy::WorkgroupVotesPeriodically => loop_starting_with(&|| {
                self.trips.set(self.trips.get() + 1);
                let is_due = (self.trips.get() % TRIPS_PER_VOTE).eq(0);
                b.when(is_due, || self.workgroup_vote());
            }),
        }
    }

    /// Tells the builder that only sound invocations get here, so that what follows has no guards.
    /// At run time the variable is true already.
    fn assume_sound(&self) {
        self.is_sound.set(self.copy.builder.bool(true));
    }

    /// Records the invocation's fault, if it has one of its own.
    fn report(&self) {
        let b = self.copy.builder;
        let fault = self.fault.get();
        let has_own_fault = !self.is_sound.get() & !fault.eq(NO_FAULT);
        b.when(has_own_fault, || b.effect(Op::Report(fault.id)));
    }

    fn report_and_return(&self) {
        self.report();
        self.copy.builder.effect(Op::Return);
    }
}

/// Votes.
impl<'b> Poison<'_, 'b> {
    fn is_any_lane_poisoned(&self, is_sound: Val<'b>) -> Val<'b> {
        self.copy.builder.op(Type::Bool, Op::Any((!is_sound).id))
    }

    /// Returns whether the whole subgroup is sound. If it is not, all its lanes are poisoned from
    /// here on, since they are about to skip code together. They cannot return, as the rest of the
    /// workgroup may be waiting for them.
    fn subgroup_vote(&self) -> Val<'b> {
        let is_sound = self.is_sound.get();
        let are_all_sound = !self.is_any_lane_poisoned(is_sound);
        let fault = self.fault.get();
        self.fault.set(is_sound.select(fault.like(NO_FAULT), fault));
        self.is_sound.set(are_all_sound);
        are_all_sound
    }

    /// Has the whole workgroup return if any of it is poisoned.
    fn workgroup_vote(&self) {
        let b = self.copy.builder;
        let is_sound = self.is_sound.get();
        let ballot = *self.ballot.get_or_init(|| self.allocate_ballot());

        // These barriers come and go with the checks. They get no location, which tells the
        // simulator not to let them excuse a race in the user's code.
        let at = b.at.replace(Location::NONE);
        b.when(!is_sound, || {
            b.effect(Atomic::relaxed(ballot, Some(b.u32(1).id)));
        });
        b.effect(Op::Barrier(Scope::Workgroup));
        let outcome = b.op(Type::I32, Atomic::relaxed(ballot, None));
        // Without a second barrier an invocation could run ahead, fault, and cast its next vote
        // while others still read this one.
        b.effect(Op::Barrier(Scope::Workgroup));
        b.at.set(at);

        // The ballot never needs clearing again: once it is set, the workgroup ends.
        b.when(!outcome.eq(0), || self.report_and_return());
    }

    fn allocate_ballot(&self) -> Access {
        let b = self.copy.builder;
        let allocation = Shared::new(BALLOT_BYTES, Location::NONE);
        let root = b.kernel_mut().add_shared(allocation);
        Access {
            root,
            offset: b.u32(0).id,
            align: Access::MAX_ALIGN,
            guard: None,
        }
    }

    /// Has the first invocation clear the ballot, if there is one.
    fn clear_ballot(&self) {
        let b = self.copy.builder;
        let Some(&ballot) = self.ballot.get() else {
            return;
        };
        b.at.set(Location::NONE);
        let mut is_first = b.bool(true);
        for axis in 0..3 {
            is_first = is_first & b.op(Type::I32, Op::Builtin(Builtin::LocalId(axis))).eq(0);
        }
        b.when(is_first, || {
            b.effect(Atomic::relaxed(ballot, Some(b.u32(0).id)));
        });
        b.effect(Op::Barrier(Scope::Workgroup));
    }
}

/// Single operations.
impl<'b> Poison<'_, 'b> {
    /// The operation of `inst`, on new values, in a form that a poisoned invocation may run.
    fn make_harmless(&self, inst: &Inst, is_sound: Val<'b>) -> Op {
        let b = self.copy.builder;
        let mut op = self.copy.op(&inst.op);
        match &mut op {
            Op::Get { var, index } | Op::Set { var, index, .. } => {
                *index = self.clamp_index(*var, b.val(*index));
            }
            Op::Binary(kind @ (Binary::UDiv | Binary::URem | Binary::SDiv), dividend, divisor) => {
                *divisor = safe_divisor(*kind, b.val(*dividend), b.val(*divisor));
            }
            Op::Load(access) | Op::Store(access, _) => access.guard = Some(is_sound.id),
            Op::Shuffle { lane, .. } if self.shuffles_from_tainted_lane(inst) => {
                // Garbage may name an inactive lane. An earlier shuffle may have passed it on to a
                // lane that is sound, so the whole subgroup is asked.
                let has_garbage = self.is_any_lane_poisoned(is_sound);
                let own_lane = b.op(Type::I32, Op::Builtin(Builtin::Lane));
                *lane = has_garbage.select(own_lane, b.val(*lane)).id;
            }
            Op::Intrinsic(call) if call.access.is_none() => {}
            Op::Intrinsic(call) if call.intrinsic.family().collective().is_none() => {
                op.set_guard(is_sound.id);
            }
            // Every member of the scope must give these the same operands, the guard included.
            Op::MatrixLoad(_) | Op::MatrixStore(..) | Op::MatrixSplat(_) | Op::Intrinsic(_) => {
                if collective(self.copy.old, inst) == Some(Scope::Workgroup) {
                    self.workgroup_vote();
                    self.assume_sound();
                } else {
                    self.guard_for_subgroup(inst, &mut op, is_sound);
                }
            }
            _ => {}
        }
        op
    }

    fn clamp_index(&self, var: Var, index: Val<'b>) -> Value {
        let last = self.copy.old.vars[var.index()].len - 1;
        index.umin(u64::from(last)).id
    }

    fn shuffles_from_tainted_lane(&self, inst: &Inst) -> bool {
        matches!(inst.op, Op::Shuffle { lane, .. } if self.taint.is_tainted(lane))
    }

    /// Changes `op`, the copy of `inst`, so that a subgroup with a poisoned lane skips its access
    /// and takes zero for each tainted scalar.
    fn guard_for_subgroup(&self, inst: &Inst, op: &mut Op, is_sound: Val<'b>) {
        let b = self.copy.builder;
        let are_all_sound = !self.is_any_lane_poisoned(is_sound);
        let mut needs_zero = Vec::new();
        inst.op.operands(|old| {
            let is_scalar = self.copy.old.ty(old).matrix().is_none();
            needs_zero.push(is_scalar && self.taint.is_tainted(old));
        });
        let mut needs_zero = needs_zero.into_iter();
        op.operands_mut(|operand| {
            if needs_zero.next() == Some(true) {
                *operand = are_all_sound.select(b.val(*operand), 0).id;
            }
        });
        op.set_guard(are_all_sound.id);
    }
}

/// The divisor, or 1 where the division would be by zero or would overflow.
fn safe_divisor<'b>(kind: Binary, dividend: Val<'b>, divisor: Val<'b>) -> Value {
    let is_signed = divisor.builder.bool(kind == Binary::SDiv);
    let minus_one = u64::MAX;
    let most_negative = 1 << (divisor.ty().bits() - 1);
    let overflows = is_signed & divisor.eq(minus_one) & dividend.eq(most_negative);
    let traps = divisor.eq(0) | overflows;
    traps.select(divisor.like(1), divisor).id
}
