//! Finds the loop tests that first hold once a counter has wrapped.
//!
//! Mesa counts a loop's trips by dividing the distance from the counter's start to the limit by its
//! step. If the counter wraps on the way, the test holds sooner than that, and the unrolled loop
//! runs too long (seen in 26.2). A saved module may meet any driver, so such a loop is never
//! offered for unrolling.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Binary, Compare, Kernel, Op, Type, Value, Var, eval, walk};

/// More trips than a driver unrolls.
const TRIPS: usize = 256;

/// The comparisons of a counter with a constant whose answer a wrap changes.
pub(super) fn tests(kernel: &Kernel) -> FxHashSet<Value> {
    // The values that are a variable plus a constant.
    let mut offsets = FxHashMap::<Value, (Var, u64)>::default();
    let mut starts = vec![Vec::new(); kernel.vars.len()];
    let mut steps = vec![Vec::new(); kernel.vars.len()];
    let mut comparisons = Vec::new();
    walk(&kernel.body, &mut |inst| match (&inst.op, inst.result) {
        (&Op::Get { var, .. }, Some(result)) if kernel.ty(result).is_int() => {
            _ = offsets.insert(result, (var, 0))
        }
        (&Op::Binary(op @ (Binary::Add | Binary::Sub), x, y), Some(result)) => {
            if let Some((&(var, offset), term)) = offsets.get(&x).zip(kernel.constant(y)) {
                let term = if op == Binary::Sub {
                    term.wrapping_neg()
                } else {
                    term
                };
                offsets.insert(result, (var, offset.wrapping_add(term)));
            }
        }
        (&Op::Set { var, value, .. }, _) => {
            let step = offsets
                .get(&value)
                .filter(|&&(source, _)| source == var)
                .map(|&(_, step)| step);
            for (known, new) in [(&mut starts, kernel.constant(value)), (&mut steps, step)] {
                // A variable that is set in many ways is no counter.
                let known = &mut known[var.index()];
                known.extend(new.filter(|new| known.len() < 4 && !known.contains(new)));
            }
        }
        (&Op::Compare(op, x, y), Some(result)) if !matches!(op, Compare::Eq | Compare::Ne) => {
            comparisons.push((result, op, [x, y]));
        }
        _ => {}
    });
    let wraps = |op, operands: [Value; 2], side: usize| {
        let ty = kernel.ty(operands[0]);
        let limit = kernel.constant(operands[1 - side]);
        let Some((&(var, offset), limit)) = offsets.get(&operands[side]).zip(limit) else {
            return false;
        };
        let holds = |n| {
            if side == 0 {
                eval::compare(op, ty, n, limit)
            } else {
                eval::compare(op, ty, limit, n)
            }
        };
        let is_signed = matches!(op, Compare::SLt | Compare::SLe);
        starts[var.index()].iter().any(|start| {
            let start = start.wrapping_add(offset) & ty.mask();
            let wrapped = |&step: &u64| after_wrap(ty, is_signed, start, step & ty.mask());
            let mut around = steps[var.index()].iter().filter_map(wrapped);
            around.any(|[before, after]| {
                holds(start) == holds(before) && holds(before) != holds(after)
            })
        })
    };
    let found = comparisons
        .into_iter()
        .filter(|&(_, op, operands)| wraps(op, operands, 0) || wraps(op, operands, 1));
    found.map(|(result, ..)| result).collect()
}

/// A counter's values just before and just after it first wraps. Mesa gives up on an unsigned one
/// that counts down.
fn after_wrap(ty: Type, is_signed: bool, start: u64, step: u64) -> Option<[u64; 2]> {
    let less = if is_signed {
        Compare::SLt
    } else {
        Compare::ULt
    };
    let is_down = step >> (ty.bits() - 1) == 1;
    let trips =
        std::iter::successors(Some(start), |n| Some(n.wrapping_add(step) & ty.mask())).take(TRIPS);
    let mut pairs = trips
        .map(|n| [n, n.wrapping_add(step) & ty.mask()])
        .filter(|_| is_signed || !is_down);
    pairs.find(|&[before, after]| eval::compare(less, ty, after, before) != is_down)
}
