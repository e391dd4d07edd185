//! Takes again, from the factors as they are stored, the sums of quantised weights that are not
//! finite.
//!
//! The fast kernels can overflow where the product does not. Matrix units take each weight as an
//! `f16`, whose range ends below that of a block. With one vector, a block's products are summed
//! before its scale is applied. And a format may unpack an infinite weight as NaN. Each leaves an
//! infinity or a NaN in the sum, so one test of each sum finds them all.

use spirl::prelude::*;

use super::{
    GemmInput, GemmWeights,
    operand::{At, Stored},
    sealed::{Input, Sum},
};

/// A weight of a line.
#[device]
fn weight<T: GemmInput, W: GemmWeights<T>>(factor: Stored<'_, W>, at: At) -> T::Sum {
    let Stored { data, view } = factor;
    let At(row, column) = view.orient(at);
    W::exact(data, view.start + row * view.stride + column).widen()
}

/// The sum of one line of each factor, with every weight exact.
#[device]
fn dot<T: GemmInput, V: GemmWeights<T>, W: GemmWeights<T>>(
    left: Stored<'_, V>,
    right: Stored<'_, W>,
    at: At,
) -> T::Sum {
    let mut sum = T::Sum::default();
    // The kernel's own sums are still in registers, so this takes one term at a time.
    for position in 0..left.view.len {
        let x = weight::<T, V>(left, At(at.0, position));
        let y = weight::<T, W>(right, At(at.1, position));
        sum = x.times_plus(y, sum);
        // Otherwise a factor full of NaNs would take the whole product at this pace.
        if !sum.is_number() {
            break;
        }
    }
    sum
}

/// The sums of one row from `at` on: as they are if all are finite, and otherwise taken again.
#[device]
pub fn mend<T: GemmInput, V: GemmWeights<T>, W: GemmWeights<T>, const N: usize>(
    left: Stored<'_, V>,
    right: Stored<'_, W>,
    at: At,
    mut sums: [T::Sum; N],
) -> [T::Sum; N] {
    if const { !W::FORMAT.is_quantised } {
        return sums;
    }
    let mut are_finite = true;
    #[unroll]
    for sum in sums {
        are_finite &= sum.is_in_range();
    }
    if !are_finite && at.0 < left.view.lines {
        for line in at.1..right.view.lines.min(at.1 + N) {
            let sum = dot::<T, V, W>(left, right, At(at.0, line));
            // An index that is not constant would move the sums out of registers.
            sums = std::array::from_fn(|i| if at.1 + i == line { sum } else { sums[i] });
        }
    }
    sums
}
