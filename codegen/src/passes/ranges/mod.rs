//! Finds the range and the alignment of every integer, and uses them.
//!
//! Its main job is to remove bounds checks. It also proves accesses aligned, so that they can stay
//! wide, and tells `narrow` what fits in 32 bits. Before, in a workgroup of 64:
//!
//! ```text
//! shared s0: 1024 bytes
//! %0: i32 = local_id.0
//! %1: bool = ult %0, 64
//! check %1 else fault 0 (OutOfBounds)
//! %2: i32 = mul %0, 16
//! store s0[%2] align 4, 7
//! ```
//!
//! After:
//!
//! ```text
//! shared s0: 1024 bytes
//! %0: i32 = local_id.0
//! %1: bool = ult %0, 64
//! check true else fault 0 (OutOfBounds)
//! %2: i32 = mul %0, 16
//! store s0[%2] align 16, 7
//! ```
//!
//! # How it works
//!
//! It is an abstract interpretation (Cousot and Cousot, POPL 1977) on an unsigned interval and a
//! number of low zero bits ([`range`]). One *round* walks the kernel in order ([`analysis`]):
//!
//! - A value's range follows from those of its operands. After a check or inside a branch, the
//!   condition narrows the values that it compares, until the end of that block.
//! - A variable has one range for the whole kernel, which covers all that it is set to.
//!
//! A loop feeds a variable back into itself, so rounds repeat. At first a variable that grows is
//! *widened* by a leap, until none grows. Then each is *narrowed* again to what was really stored
//! in it. So a counter that runs below 100 first leaps to 2³¹ - 1, and then comes back to 100. A
//! last round changes the code ([`apply`]).
//!
//! # What it needs and leaves
//!
//! It needs the builder's canonical comparisons, `eq`, `ult` and `slt`, and learns nothing from the
//! others. It relies on checks, so what it proves before `faults` need not hold in a poisoned
//! invocation. It runs again afterwards, and only then are there guards for it to drop.
//!
//! It changes instructions in place and removes none, so `simplify` and `dead` should follow it.

mod analysis;
mod apply;
mod range;
#[cfg(test)]
mod tests;

use analysis::{Analysis, Phase};

use crate::{
    Facts,
    ir::{Kernel, Value, Var},
};

/// The rounds of widening after which every variable is taken to hold anything.
const MAX_ROUNDS: usize = 16;

/// What can be done in 32 bits, though it is written in 64.
pub struct Fits {
    values: Vec<bool>,
    vars: Vec<bool>,
}

impl Fits {
    /// Whether the operation that defines a value gives the same on the low halves of its operands.
    pub fn value(&self, value: Value) -> bool {
        self.values[value.index()]
    }

    /// Whether a variable is a plain one whose values all fit.
    pub fn var(&self, var: Var) -> bool {
        self.vars[var.index()]
    }
}

pub fn run(kernel: &mut Kernel, facts: &Facts) -> Fits {
    let mut body = std::mem::take(&mut kernel.body);
    let mut analysis = Analysis::new(kernel, &body, facts);

    let mut is_settled = false;
    for _ in 0..MAX_ROUNDS {
        let has_grown = analysis.round(&mut body, Phase::Widen);
        if !has_grown {
            is_settled = true;
            break;
        }
    }
    if is_settled {
        analysis.narrow_variables();
    } else {
        analysis.give_up_on_variables();
    }
    analysis.round(&mut body, Phase::Narrow);
    analysis.narrow_variables();
    analysis.round(&mut body, Phase::Apply);

    let fits = analysis.into_fits();
    kernel.body = body;
    fits
}
