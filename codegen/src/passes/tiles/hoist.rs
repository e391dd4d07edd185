//! Moves work earlier in a loop that multiplies tiles, or out of it.
//!
//! Each load of a tile checks its matrix, and those checks are the same on every trip. A driver
//! cannot lift them, since a loop that makes no trip must not fault, and it schedules nothing
//! across their branches. So they move in front of the loop, under a copy of its first test. What
//! is left of a factor's load then moves in front of the trip's first product, which can fetch for
//! it.
//!
//! ```text
//! loop {                             if i < n {
//!   if !(i < n) { break }              check a; check b
//!   check a; load a; product           loop {
//!   check b; load b; product             if !(i < n) { break }
//! }                                      load a; load b; product; product
//!                                      }
//!                                    }
//! ```
//!
//! Nothing moves past an exit, a check or a write to memory, so a kernel faults just as it did.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Budget, is_constant, is_product, rotate::renumbered, survey::unary, tile_type};
use crate::ir::{
    Block, Effect, Inst, Kernel, Label, Op, Value, Var, any_inst, intrinsic::Cooperative, walk,
};

pub fn run(kernel: &mut Kernel, budget: Budget) {
    let mut body = std::mem::take(&mut kernel.body);
    hoist_in(kernel, &mut body, budget);
    kernel.body = body;
}

fn hoist_in(kernel: &mut Kernel, block: &mut Block, budget: Budget) {
    for mut inst in std::mem::take(block) {
        for nested in inst.op.blocks_mut() {
            hoist_in(kernel, nested, budget);
        }
        match &mut inst.op {
            Op::Loop(_, body) if any_inst(body, |inst| is_product(kernel, inst)) => {
                load_factors_first(kernel, body);
                match budget {
                    // Under the copy of the first test, that driver holds the sums twice.
                    Budget::Frugal => block.push(inst),
                    _ => block.extend(without_invariants(kernel, inst)),
                }
            }
            _ => block.push(inst),
        }
    }
}

/// Whether an instruction works on scalars and variables alone. Nested ones do not count.
fn is_scalar(kernel: &Kernel, inst: &Inst) -> bool {
    let is_matrix = |value| kernel.ty(value).matrix().is_some();
    let is_local = inst.op.is_pure()
        || matches!(
            inst.op,
            Op::Get { .. } | Op::Set { .. } | Op::If { .. } | Op::Check(..)
        );
    is_local && !inst.result.is_some_and(is_matrix) && !inst.op.any_operand(is_matrix)
}

/// The code that replaces a loop.
fn without_invariants(kernel: &mut Kernel, mut whole: Inst) -> Block {
    let Op::Loop(label, body) = &mut whole.op else {
        return vec![whole];
    };
    let test = first_test(kernel, *label, body);
    let header = &body[..test.map_or(0, |at| at + 1)];
    let mut code = renumbered(kernel, header, FxHashMap::default());

    let mut sets = FxHashMap::default();
    count_sets(body, &mut sets);
    let mut sieve = Sieve::default();
    for (index, inst) in std::mem::take(body).into_iter().enumerate() {
        if Some(index) == test {
            sieve.stayed.push(inst);
            continue;
        }
        let alone = std::slice::from_ref(&inst);
        let mut own_sets = FxHashMap::default();
        count_sets(alone, &mut own_sets);
        let varies = any_inst(alone, |inst| match inst.op {
            Op::Get { var, .. } => sets.contains_key(&var),
            Op::Set { var, .. } => own_sets.get(&var) != sets.get(&var),
            _ => false,
        });
        let is_movable = !varies && !any_inst(alone, |inst| !is_scalar(kernel, inst));
        if sieve.offer(inst, is_movable) {
            sets.retain(|var, _| !own_sets.contains_key(var));
        }
    }
    *body = sieve.stayed;
    let mut guarded = sieve.moved;
    guarded.push(whole);
    match code.last_mut().map(|inst| &mut inst.op) {
        Some(Op::If {
            then, otherwise, ..
        }) => {
            let [goes_on, leaves] = if then.is_empty() {
                [then, otherwise]
            } else {
                [otherwise, then]
            };
            *goes_on = guarded;
            leaves.clear();
            code
        }
        _ => guarded,
    }
}

/// The position of an `if` that does nothing but leave the loop, and that only arithmetic precedes.
fn first_test(kernel: &Kernel, label: Label, body: &Block) -> Option<usize> {
    let is_arithmetic = |inst: &Inst| is_scalar(kernel, inst) && inst.result.is_some();
    let position = body.iter().position(|inst| !is_arithmetic(inst))?;
    let arms: Vec<_> = body[position].op.blocks().flatten().collect();
    let only_leaves = matches!(arms[..], [only] if only.op == Op::Break(label));
    (only_leaves && matches!(body[position].op, Op::If { .. })).then_some(position)
}

fn count_sets(code: &[Inst], counts: &mut FxHashMap<Var, u32>) {
    walk(code, &mut |inst| {
        if let Op::Set { var, .. } = inst.op {
            *counts.entry(var).or_default() += 1;
        }
    });
}

/// Moves the loads of a trip's factors in front of its first product. They read nothing there.
fn load_factors_first(kernel: &Kernel, body: &mut Block) {
    let Some(first) = body.iter().position(|inst| is_product(kernel, inst)) else {
        return;
    };
    let mut factors = FxHashSet::default();
    for inst in body.iter().rev() {
        let is_factor = inst.result.is_some_and(|it| factors.contains(&it));
        match (&inst.op, unary(&inst.op)) {
            (&Op::MatrixMulAdd([left, right, _]), _) => factors.extend([left, right]),
            (_, Some((Cooperative::Recast | Cooperative::Transpose, from))) if is_factor => {
                factors.insert(from);
            }
            _ => {}
        }
    }
    let is_unread_factor = |inst: &Inst| {
        let is_factor = |it| factors.contains(&it) && tile_type(kernel, it).is_some();
        let costs_nothing = match inst.op.access() {
            Some(access) => is_constant(kernel, access.root),
            None => matches!(
                unary(&inst.op),
                Some((Cooperative::Recast | Cooperative::Transpose, _))
            ),
        };
        inst.result.is_some_and(is_factor) && costs_nothing
    };
    let mut sieve = Sieve::default();
    for inst in body.split_off(first) {
        let alone = std::slice::from_ref(&inst);
        let is_movable = is_unread_factor(&inst) || !any_inst(alone, |it| !is_scalar(kernel, it));
        sieve.offer(inst, is_movable);
    }
    body.extend(sieve.moved);
    body.extend(sieve.stayed);
}

/// Splits some code into what moves to the front and what stays, each in its own order.
#[derive(Default)]
struct Sieve {
    moved: Block,
    stayed: Block,
    /// The results of what has stayed, the variables that it reads, and those that it sets.
    results: FxHashSet<Value>,
    read: FxHashSet<Var>,
    set: FxHashSet<Var>,
    /// Whether it may leave, fault or write to memory.
    has_effect: bool,
}

impl Sieve {
    /// Takes the next instruction, and says whether that has moved.
    fn offer(&mut self, inst: Inst, is_movable: bool) -> bool {
        let alone = std::slice::from_ref(&inst);
        if is_movable && !self.has_effect && !any_inst(alone, |inst| self.holds_back(inst)) {
            self.moved.push(inst);
            return true;
        }
        walk(alone, &mut |inst| {
            self.results.extend(inst.result);
            match inst.op {
                Op::Get { var, .. } => _ = self.read.insert(var),
                Op::Set { var, .. } => _ = self.set.insert(var),
                Op::If { .. } => {}
                ref op => self.has_effect |= op.effect() == Effect::Writes,
            }
        });
        self.stayed.push(inst);
        false
    }

    fn holds_back(&self, inst: &Inst) -> bool {
        let shares_variable = match inst.op {
            Op::Get { var, .. } => self.set.contains(&var),
            Op::Set { var, .. } => self.set.contains(&var) || self.read.contains(&var),
            _ => false,
        };
        shares_variable || inst.op.any_operand(|it| self.results.contains(&it))
    }
}
