//! Guesses, part of the way through a trip of a loop, what its integers will be on the next trip.
//!
//! It writes their arithmetic again, on what the loop's variables are about to hold. The guess is
//! right for counters and for what follows from them. It takes no notice of exits, so it can be
//! wrong, but working it out is always harmless.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::{
    build::{Rebuild, Val},
    ir::{Binary, Block, Intrinsic, Op, Type, Value, Var},
};

pub struct Guesser<'a, 'b> {
    copy: &'a Rebuild<'b>,
    /// The operation behind each value that the loop defines, and its *time*: its number among the
    /// loop's instructions.
    definitions: FxHashMap<Value, (&'b Op, u32)>,
    /// In the order of their times.
    assignments: FxHashMap<Var, Vec<Assignment>>,
    /// The time at which the guess is made.
    now: u32,
    guessed: RefCell<FxHashMap<(Value, Trip), Option<Val<'b>>>>,
}

struct Assignment {
    time: u32,
    value: Value,
    /// The `if`s around it: each one's condition, and whether that holds there.
    conditions: Vec<(Value, bool)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Trip {
    This,
    Next,
}

impl<'a, 'b> Guesser<'a, 'b> {
    /// The guess is made where `body` defines `here`.
    pub fn new(copy: &'a Rebuild<'b>, body: &'b Block, here: Value) -> Self {
        let mut guesser = Self {
            copy,
            definitions: FxHashMap::default(),
            assignments: FxHashMap::default(),
            now: 0,
            guessed: RefCell::default(),
        };
        guesser.note(body, &mut 0, &[]);
        guesser.now = guesser.definitions[&here].1;
        guesser
    }

    fn note(&mut self, block: &'b Block, time: &mut u32, conditions: &[(Value, bool)]) {
        for inst in block {
            *time += 1;
            if let Some(result) = inst.result {
                self.definitions.insert(result, (&inst.op, *time));
            }
            if let Op::Set { var, value, .. } = inst.op {
                self.assignments.entry(var).or_default().push(Assignment {
                    time: *time,
                    value,
                    conditions: conditions.to_vec(),
                });
            }
            for (nested, index) in inst.op.blocks().zip(0..) {
                let mut conditions = conditions.to_vec();
                if let Op::If { condition, .. } = inst.op {
                    conditions.push((condition, index == 0));
                }
                self.note(nested, time, &conditions);
            }
        }
    }

    /// Whether a value is the same on every trip. This is certain, and no guess.
    pub fn is_fixed(&self, old: Value) -> bool {
        let mut pending = vec![old];
        let mut seen = Vec::new();
        while let Some(value) = pending.pop() {
            match self.definitions.get(&value) {
                Some(_) if seen.contains(&value) => {}
                Some((Op::Get { var, .. }, _)) if self.assignments.contains_key(var) => {
                    return false;
                }
                Some((op, _)) if op.is_pure() || matches!(op, Op::Get { .. }) => {
                    seen.push(value);
                    op.operands(|operand| pending.push(operand));
                }
                Some(_) => return false,
                None => {}
            }
        }
        true
    }

    /// `old` is visible where the guess is made. `None` if it depends on memory, or on other lanes.
    pub fn on_next_trip(&self, old: Value) -> Option<Val<'b>> {
        if self.is_fixed(old) {
            return Some(self.copy.val(old));
        }
        self.value(old, Trip::Next)
    }

    fn value(&self, old: Value, trip: Trip) -> Option<Val<'b>> {
        if let Some(&known) = self.guessed.borrow().get(&(old, trip)) {
            return known;
        }
        let value = self.work_out(old, trip);
        self.guessed.borrow_mut().insert((old, trip), value);
        value
    }

    fn work_out(&self, old: Value, trip: Trip) -> Option<Val<'b>> {
        let copy = self.copy;
        let Some(&(op, time)) = self.definitions.get(&old) else {
            return Some(copy.val(old));
        };
        if let Op::Get { var, .. } = *op {
            let is_plain = copy.old.vars[var.index()].is_plain();
            return (is_plain && self.is_integral(old)).then(|| self.variable(var, time, trip))?;
        }
        if !self.may_run_early(old, op) {
            return None;
        }
        let mut op = op.clone();
        let mut is_known = true;
        op.operands_mut(|operand| match self.value(*operand, trip) {
            Some(new) => *operand = new.id,
            None => is_known = false,
        });
        is_known.then(|| copy.builder.op(copy.old.ty(old), op))
    }

    /// What a variable holds at some time of a trip.
    fn variable(&self, var: Var, time: u32, trip: Trip) -> Option<Val<'b>> {
        let b = self.copy.builder;
        let all = self.assignments.get(&var).map_or(&[][..], Vec::as_slice);
        let before = |time: u32| all.partition_point(|it| it.time < time);
        let present = || b.get(var, b.u32(0));
        match (&all[..before(time)], trip) {
            // It comes from the trip before, and so is still there unless it has been set since.
            ([], Trip::This) => (before(self.now) == 0).then(present),
            ([], Trip::Next) => self.after(present(), &all[before(self.now)..], Trip::This),
            // The trip sets it first, as the arms of an `if` do to give a result.
            ([first, later @ ..], _) => self.after(self.value(first.value, trip)?, later, trip),
        }
    }

    fn after(&self, start: Val<'b>, assignments: &[Assignment], trip: Trip) -> Option<Val<'b>> {
        assignments.iter().try_fold(start, |earlier, assignment| {
            let mut is_made = self.copy.builder.bool(true);
            for &(condition, holds) in &assignment.conditions {
                let condition = self.value(condition, trip)?;
                is_made = is_made & if holds { condition } else { !condition };
            }
            Some(is_made.select(self.value(assignment.value, trip)?, earlier))
        })
    }

    fn is_integral(&self, value: Value) -> bool {
        let ty = self.copy.old.ty(value);
        ty.is_int() || ty == Type::Bool
    }

    /// Whether an operation is on integers, and has a meaning whatever they are.
    fn may_run_early(&self, result: Value, op: &Op) -> bool {
        use Binary::{SDiv, SShr, Shl, UDiv, URem, UShr};
        let old = self.copy.old;
        let is_total = match *op {
            Op::Binary(Shl | UShr | SShr, _, amount) => old.constant(amount).is_some(),
            Op::Binary(UDiv | URem | SDiv, _, divisor) => {
                let most_positive = old.ty(divisor).mask() / 2;
                old.constant(divisor)
                    .is_some_and(|it| (1..=most_positive).contains(&it))
            }
            Op::Intrinsic(ref call) => matches!(call.intrinsic, Intrinsic::Address(_)),
            _ => op.is_pure(),
        };
        is_total && self.is_integral(result) && !op.any_operand(|it| !self.is_integral(it))
    }
}
