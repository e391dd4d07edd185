//! Turns checks into code that records a fault and keeps the invocation from doing harm.
//!
//! In a kernel with no collectives, an invocation that faults reports and returns.
//!
//! Elsewhere the others would wait for it, so it is *poisoned* and carries on: its accesses to
//! memory are guarded, its indices and divisors made safe, and its loops end. It reports when it
//! returns. Its values are junk from then on, so wherever junk could steer it past a collective,
//! the scope first votes, and leaves together (`steering`). A check that is the same for the whole
//! scope needs none of that (`uniform`).

mod spins;
mod steering;
mod uniform;

use std::cell::OnceCell;

use steering::Steering;

use crate::{
    build::{Local, Rebuild, Val, rebuild},
    ir::{
        Access, Binary, Block, Builtin, Inst, Kernel, Label, Location, Op, Root, Scope, Shared,
        Type, Var, intrinsic::Atomic, walk,
    },
};

/// A loop that holds a barrier asks this often whether the workgroup has faulted.
const TRIPS_PER_VOTE: u64 = 256;

/// The fault of a lane that was poisoned only because another in its subgroup was.
const NO_FAULT: u64 = u32::MAX as u64;

/// Returns whether invocations are poisoned.
pub fn run(kernel: &mut Kernel) -> bool {
    let mut checks = Vec::new();
    let mut widest = None;
    walk(&kernel.body, &mut |inst| {
        if let Op::Check(_, fault) = inst.op {
            checks.push((fault, inst.at));
        }
        widest = widest.max(steering::collective(kernel, inst));
    });
    let mut has_checks = !checks.is_empty();
    let has_collectives = widest.is_some();
    kernel.checks = checks;
    if has_checks {
        spins::run(kernel, has_collectives);
    }
    if let Some(scope) = widest.filter(|_| has_checks) {
        uniform::run(kernel, scope);
        has_checks = false;
        walk(&kernel.body, &mut |inst| {
            has_checks |= matches!(inst.op, Op::Check(..))
        });
    }
    if has_checks && has_collectives {
        rebuild(kernel, poison);
    } else if has_checks {
        rebuild(kernel, |copy| {
            copy.block(&copy.old.body, &|inst| return_at_once(copy, inst))
        });
    }
    has_checks && has_collectives
}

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

struct Poison<'a, 'b> {
    copy: &'a Rebuild<'b>,
    steering: Steering,
    is_sound: Local<'b>,
    /// The latest check that the invocation met while sound, which is the one that failed if it no
    /// longer is.
    fault: Local<'b>,
    trips: Local<'b>,
    /// The word of workgroup memory that votes go through.
    ballot: OnceCell<Access>,
}

fn poison(copy: &Rebuild<'_>) {
    let b = copy.builder;
    // An invocation that falls out of a panic may read variables that nothing has set.
    let mut is_read = vec![false; copy.old.vars.len()];
    walk(&copy.old.body, &mut |inst| {
        if let Op::Get { var, .. } = inst.op {
            is_read[var.index()] = true;
        }
    });
    for (var, index) in copy.old.vars.iter().zip(0..) {
        if is_read[index as usize]
            && var.len == 1
            && var.table.is_none()
            && (var.ty.is_int() || var.ty == Type::Bool)
        {
            b.set(Var(index), b.u32(0), b.constant(var.ty, 0));
        }
    }
    let is_sound = b.local(b.bool(true));
    let fault = b.local(b.u32(0));
    let trips = b.local(b.u32(0));
    let poison = Poison {
        copy,
        steering: Steering::new(copy.old),
        is_sound,
        fault,
        trips,
        ballot: OnceCell::new(),
    };
    b.open();
    poison.block(&copy.old.body);
    poison.report();
    let body = b.close();
    if let Some(&ballot) = poison.ballot.get() {
        b.at.set(Location::NONE);
        let is_first = (0..3).fold(b.bool(true), |so_far, axis| {
            so_far & b.op(Type::I32, Op::Builtin(Builtin::LocalId(axis))).eq(0)
        });
        b.when(is_first, || {
            b.effect(Atomic::relaxed(ballot, Some(b.u32(0).id)))
        });
        b.effect(Op::Barrier(Scope::Workgroup));
    }
    b.effect(Op::Block(b.label(), body));
}

impl<'b> Poison<'_, 'b> {
    fn block(&self, block: &Block) {
        self.copy.block(block, &|inst| self.inst(inst));
    }

    fn report(&self) {
        let b = self.copy.builder;
        let fault = self.fault.get();
        b.when(!self.is_sound.get() & !fault.eq(NO_FAULT), || {
            b.effect(Op::Report(fault.id))
        });
    }

    /// Whether no lane of the subgroup is poisoned. If one is, all are from here on.
    fn subgroup_vote(&self) -> Val<'b> {
        let is_sound = self.is_sound.get();
        let all_sound = !self.copy.builder.op(Type::Bool, Op::Any((!is_sound).id));
        self.fault
            .set(is_sound.select(self.fault.get().like(NO_FAULT), self.fault.get()));
        self.is_sound.set(all_sound);
        all_sound
    }

    /// Ends the whole workgroup if any of it is poisoned.
    fn workgroup_vote(&self) {
        let b = self.copy.builder;
        let is_sound = self.is_sound.get();
        let ballot = *self.ballot.get_or_init(|| {
            b.kernel_mut().shared.push(Shared::new(16, Location::NONE));
            let root = Root::Shared(b.kernel().shared.len() as u32 - 1);
            Access {
                root,
                offset: b.u32(0).id,
                align: 16,
                guard: None,
            }
        });
        // The simulator lets no barrier from nowhere excuse a race in the user's code.
        let at = b.at.replace(Location::NONE);
        b.when(!is_sound, || {
            b.effect(Atomic::relaxed(ballot, Some(b.u32(1).id)))
        });
        b.effect(Op::Barrier(Scope::Workgroup));
        let votes = b.op(Type::I32, Atomic::relaxed(ballot, None));
        // Otherwise an invocation could run ahead, fault, and cast its next vote while others still
        // read this one.
        b.effect(Op::Barrier(Scope::Workgroup));
        b.at.set(at);
        b.when(!votes.eq(0), || {
            self.report();
            b.effect(Op::Return);
        });
    }

    fn repeat(&self, label: Label, body: &Block) {
        let b = self.copy.builder;
        let mut has_checks = false;
        walk(body, &mut |inst| {
            has_checks |= matches!(inst.op, Op::Check(..))
        });
        let scope = self.steering.loop_scope(label);
        let was_sound = self.is_sound.get();
        let run = |at_each_trip: &dyn Fn()| {
            b.open_loop(None);
            at_each_trip();
            self.block(body);
            b.close_loop(label);
        };
        match scope {
            _ if !has_checks && was_sound.is_true() => {
                run(&|| self.is_sound.set(was_sound));
                self.is_sound.set(was_sound);
            }
            Some(Scope::Workgroup) if !has_checks => {
                self.workgroup_vote();
                run(&|| self.is_sound.set(b.bool(true)));
                self.is_sound.set(b.bool(true));
            }
            Some(Scope::Workgroup) => run(&|| {
                self.trips.set(self.trips.get() + 1);
                b.when((self.trips.get() % TRIPS_PER_VOTE).eq(0), || {
                    self.workgroup_vote()
                });
            }),
            Some(Scope::Subgroup) if has_checks => {
                run(&|| b.break_if(!self.subgroup_vote(), label))
            }
            Some(Scope::Subgroup) => b.when(self.subgroup_vote(), || {
                run(&|| self.is_sound.set(b.bool(true)))
            }),
            None if has_checks => run(&|| b.break_if(!self.is_sound.get(), label)),
            None => b.when(was_sound, || run(&|| self.is_sound.set(b.bool(true)))),
        }
    }

    fn inst(&self, inst: &Inst) {
        let copy = self.copy;
        let b = self.copy.builder;
        let is_sound = self.is_sound.get();
        let mut op = match &inst.op {
            Op::Check(condition, fault) => {
                self.fault
                    .set(is_sound.select(b.u32(*fault), self.fault.get()));
                return self.is_sound.set(is_sound & copy.val(*condition));
            }
            Op::Return => {
                self.report();
                Op::Return
            }
            Op::Loop(..) | Op::Block(..) | Op::If { .. } => return self.construct(inst),
            _ if is_sound.is_true() => return copy.copy(inst, &|_| ()),
            op => copy.op(op),
        };
        match &mut op {
            Op::Get { var, index } | Op::Set { var, index, .. } => {
                *index = b
                    .val(*index)
                    .umin(u64::from(copy.old.vars[var.index()].len - 1))
                    .id;
            }
            Op::Binary(kind @ (Binary::UDiv | Binary::URem | Binary::SDiv), x, y) => {
                let dividend = b.val(*x);
                let divisor = b.val(*y);
                let overflows = b.bool(*kind == Binary::SDiv)
                    & divisor.eq(u64::MAX)
                    & dividend.eq(1 << (divisor.ty().bits() - 1));
                *y = (divisor.eq(0) | overflows)
                    .select(divisor.like(1), divisor)
                    .id;
            }
            Op::Load(access) | Op::Store(access, _) => {
                access.guard = Some(is_sound.id);
            }
            Op::Intrinsic(call) if call.intrinsic.family().collective().is_none() => {
                call.access
                    .iter_mut()
                    .for_each(|access| access.guard = Some(is_sound.id));
            }
            Op::Shuffle { lane, .. } if matches!(inst.op, Op::Shuffle { lane, .. } if self.steering.may_be_junk(lane)) =>
            {
                // Junk may name an inactive lane, and may have come from another lane than this
                // one.
                let has_junk = b.op(Type::Bool, Op::Any((!is_sound).id));
                *lane = has_junk
                    .select(b.op(Type::I32, Op::Builtin(Builtin::Lane)), b.val(*lane))
                    .id;
            }
            Op::Intrinsic(call) if call.access.is_none() => {}
            Op::MatrixLoad(_) | Op::MatrixStore(..) | Op::MatrixSplat(_) | Op::Intrinsic(_)
                if steering::collective(copy.old, inst) == Some(Scope::Workgroup) =>
            {
                self.workgroup_vote();
                self.is_sound.set(b.bool(true));
            }
            Op::MatrixLoad(_) | Op::MatrixStore(..) | Op::MatrixSplat(_) | Op::Intrinsic(_) => {
                // The operands of these must be the same in every lane.
                let all_sound = !b.op(Type::Bool, Op::Any((!is_sound).id));
                let mut is_junk = Vec::new();
                inst.op
                    .operands(|old| is_junk.push(self.steering.may_be_junk(old)));
                let mut is_junk = is_junk.into_iter();
                op.operands_mut(|operand| {
                    let value = b.val(*operand);
                    if is_junk.next() == Some(true) && !matches!(value.ty(), Type::Matrix(_)) {
                        *operand = all_sound.select(value, 0).id;
                    }
                });
                op.access_mut()
                    .into_iter()
                    .for_each(|access| access.guard = Some(all_sound.id));
            }
            _ => {}
        }
        copy.replace(inst, op);
    }

    fn construct(&self, inst: &Inst) {
        let vote = self
            .steering
            .vote_before(inst)
            .filter(|_| !self.is_sound.get().is_true());
        let all_sound = vote.and_then(|scope| match scope {
            Scope::Subgroup => Some(self.subgroup_vote()),
            Scope::Workgroup => {
                self.workgroup_vote();
                None
            }
        });
        self.copy.builder.when(
            all_sound.unwrap_or(self.copy.builder.bool(true)),
            || match &inst.op {
                Op::Loop(label, body) => self.repeat(*label, body),
                _ => self.copy.copy(inst, &|inst| self.inst(inst)),
            },
        );
    }
}
