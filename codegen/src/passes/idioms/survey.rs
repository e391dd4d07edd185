//! Where values come from, so that hiding spares those that speed depends on.

use rustc_hash::FxHashSet;

use crate::ir::{Binary, Convert, Kernel, Op, Type, Value, Var, walk};

pub struct Survey {
    /// See [`plainly_wide`].
    pub wide: FxHashSet<Value>,
    /// See [`cut_from_64_bits`].
    pub cut: FxHashSet<Value>,
    /// See [`counted`].
    pub counted: FxHashSet<Value>,
}

impl Survey {
    pub fn of(kernel: &Kernel) -> Self {
        Self {
            wide: plainly_wide(kernel),
            cut: cut_from_64_bits(kernel),
            counted: counted(kernel),
        }
    }
}

/// The variables that are set to the result of one of these operations.
fn counters(kernel: &Kernel, steps: &[Binary]) -> FxHashSet<Var> {
    let mut sums = FxHashSet::default();
    let mut counters = FxHashSet::default();
    walk(&kernel.body, &mut |inst| match inst.op {
        Op::Binary(op, ..) if steps.contains(&op) => sums.extend(inst.result),
        Op::Set { var, value, .. } if sums.contains(&value) => _ = counters.insert(var),
        _ => {}
    });
    counters
}

/// The values that no optimiser will take for one bit of another. Addresses are made of these, and
/// stay in view.
fn plainly_wide(kernel: &Kernel) -> FxHashSet<Value> {
    let mut values = FxHashSet::default();
    let counters = counters(kernel, &[Binary::Add]);
    walk(&kernel.body, &mut |inst| {
        let is_wide = match inst.op {
            Op::Builtin(_) | Op::Param(_) | Op::Load(_) => true,
            Op::Get { var, .. } => counters.contains(&var),
            Op::Binary(Binary::And | Binary::URem, x, y) => {
                values.contains(&x) && kernel.constant(y) > Some(2)
            }
            Op::Binary(Binary::Add | Binary::Mul, x, y) => {
                values.contains(&x) || values.contains(&y)
            }
            Op::Binary(Binary::UDiv | Binary::UShr, x, _) | Op::Convert(Convert::Unsigned, x) => {
                values.contains(&x)
            }
            _ => false,
        };
        values.extend(inst.result.filter(|_| is_wide));
    });
    values
}

/// The words whose lowest bit may follow from that of a 64-bit value.
fn cut_from_64_bits(kernel: &Kernel) -> FxHashSet<Value> {
    let mut values = FxHashSet::default();
    let mut vars = FxHashSet::default();
    // The second walk sees what has gone round a loop.
    for _ in 0..2 {
        walk(&kernel.body, &mut |inst| {
            let mut is_cut = false;
            match inst.op {
                Op::Set { var, value, .. } if values.contains(&value) => _ = vars.insert(var),
                Op::Get { var, .. } => is_cut = vars.contains(&var),
                Op::Convert(Convert::Unsigned, x) => is_cut = kernel.ty(x) == Type::I64,
                Op::Binary(Binary::Shl | Binary::UShr | Binary::SShr, x, _) => {
                    is_cut = values.contains(&x)
                }
                Op::Unary(..) | Op::Binary(..) | Op::Select(_) => {
                    inst.op.operands(|x| is_cut |= values.contains(&x))
                }
                _ => {}
            }
            values.extend(
                inst.result
                    .filter(|&result| is_cut && kernel.ty(result) == Type::I32),
            );
        });
    }
    values
}

/// The values that are arithmetic on loops' counters. A driver's unrolling can make constants of
/// them.
fn counted(kernel: &Kernel) -> FxHashSet<Value> {
    let mut values = FxHashSet::default();
    let counters = counters(kernel, &[Binary::Add, Binary::Sub]);
    walk(&kernel.body, &mut |inst| {
        let is_known = |x| values.contains(&x) || kernel.constant(x).is_some();
        let is_counted = match inst.op {
            Op::Get { var, .. } => counters.contains(&var) && kernel.vars[var.index()].len == 1,
            Op::Binary(_, x, y) => is_known(x) && is_known(y),
            Op::Convert(_, x) => is_known(x),
            _ => false,
        };
        values.extend(inst.result.filter(|_| is_counted));
    });
    values
}
