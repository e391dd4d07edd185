//! Finds where values come from, so that hiding spares those that speed depends on.

use rustc_hash::FxHashSet;

use crate::ir::{Binary, Convert, Kernel, Op, Type, Value, Var, walk};

/// A mask or a divisor up to this may leave just one bit, as in `x & 2` and `x % 2`.
const LARGEST_ONE_BIT_OPERAND: u64 = 2;

/// What is known of the old kernel's values.
pub struct Survey {
    /// Those that no optimiser will take for one bit of another. Addresses are made of these.
    pub many_bits: FxHashSet<Value>,
    /// The `I32`s whose lowest bit may follow from that of a 64-bit value.
    pub low_words: FxHashSet<Value>,
    /// Those that are arithmetic on loops' counters. A driver's unrolling can make constants of
    /// them.
    pub from_counters: FxHashSet<Value>,
    /// Whether any is shifted down by a byte, which is half of a swap of bytes. Most kernels that
    /// multiply by 256 lack that half.
    pub lowers_a_byte: bool,
}

impl Survey {
    pub fn of(kernel: &Kernel) -> Self {
        Self {
            many_bits: many_bits(kernel),
            low_words: low_words(kernel),
            from_counters: from_counters(kernel),
            lowers_a_byte: lowers_a_byte(kernel),
        }
    }
}

/// The variables that are set to the result of one of the operations in `steps`.
fn counters(kernel: &Kernel, steps: &[Binary]) -> FxHashSet<Var> {
    let mut stepped = FxHashSet::default();
    let mut counters = FxHashSet::default();
    walk(&kernel.body, &mut |inst| match inst.op {
        Op::Binary(op, ..) if steps.contains(&op) => stepped.extend(inst.result),
        Op::Set { var, value, .. } if stepped.contains(&value) => {
            counters.insert(var);
        }
        _ => {}
    });
    counters
}

fn many_bits(kernel: &Kernel) -> FxHashSet<Value> {
    let counters = counters(kernel, &[Binary::Add]);
    let mut found = FxHashSet::default();
    walk(&kernel.body, &mut |inst| {
        let has_many_bits = match inst.op {
            Op::Builtin(_) | Op::Param(_) | Op::Load(_) => true,
            Op::Get { var, .. } => counters.contains(&var),
            Op::Binary(Binary::And | Binary::URem, x, y) => {
                let keeps_several = kernel
                    .constant(y)
                    .is_some_and(|y| y > LARGEST_ONE_BIT_OPERAND);
                keeps_several && found.contains(&x)
            }
            Op::Binary(Binary::Add | Binary::Mul, x, y) => found.contains(&x) || found.contains(&y),
            Op::Binary(Binary::UDiv | Binary::UShr, x, _) | Op::Convert(Convert::Unsigned, x) => {
                found.contains(&x)
            }
            _ => false,
        };
        if has_many_bits {
            found.extend(inst.result);
        }
    });
    found
}

fn low_words(kernel: &Kernel) -> FxHashSet<Value> {
    let mut found = FxHashSet::default();
    let mut vars = FxHashSet::default();
    // The second walk sees what has gone round a loop.
    for _ in 0..2 {
        walk(&kernel.body, &mut |inst| {
            if let Op::Set { var, value, .. } = inst.op
                && found.contains(&value)
            {
                vars.insert(var);
            }
            let follows = match inst.op {
                Op::Get { var, .. } => vars.contains(&var),
                Op::Convert(Convert::Unsigned, x) => kernel.ty(x) == Type::I64,
                // The amount of a shift passes on none of its bits.
                Op::Binary(Binary::Shl | Binary::UShr | Binary::SShr, x, _) | Op::Unary(_, x) => {
                    found.contains(&x)
                }
                Op::Binary(_, x, y) | Op::Select([_, x, y]) => {
                    found.contains(&x) || found.contains(&y)
                }
                _ => false,
            };
            if follows
                && let Some(result) = inst.result
                && kernel.ty(result) == Type::I32
            {
                found.insert(result);
            }
        });
    }
    found
}

fn from_counters(kernel: &Kernel) -> FxHashSet<Value> {
    let counters = counters(kernel, &[Binary::Add, Binary::Sub]);
    let mut found = FxHashSet::default();
    walk(&kernel.body, &mut |inst| {
        let is_known = |x| found.contains(&x) || kernel.constant(x).is_some();
        let follows = match inst.op {
            Op::Get { var, .. } => counters.contains(&var) && kernel.vars[var.index()].len == 1,
            Op::Binary(_, x, y) => is_known(x) && is_known(y),
            Op::Convert(_, x) => is_known(x),
            _ => false,
        };
        if follows {
            found.extend(inst.result);
        }
    });
    found
}

fn lowers_a_byte(kernel: &Kernel) -> bool {
    let mut is_found = false;
    walk(&kernel.body, &mut |inst| {
        if let Op::Binary(Binary::UShr | Binary::SShr, _, amount) = inst.op {
            is_found |= kernel.constant(amount) == Some(8);
        }
    });
    is_found
}
