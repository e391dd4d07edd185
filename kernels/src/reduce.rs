//! Combines all the elements of a buffer.

use std::any::TypeId;

use spirl::{
    Number, Result,
    combine::{Combine, Product, Sum},
    prelude::*,
};

use crate::{check, runs};

const THREADS: usize = 256;
const RUN: usize = 4;

/// The runs that an invocation has in flight at once.
const LOADS: usize = 8;

const STEP: usize = THREADS * RUN * LOADS;

#[device]
fn convert<T: Number, U: Number>(value: T) -> U {
    Vector::from_array([value]).cast().to_array()[0]
}

/// Workgroup `i` combines the `share` elements from `i * share` on, as `A`s.
#[kernel(workgroup = THREADS)]
fn combine_shares<T: Number, A: Number, R: Number, O: Combine<A>>(
    #[comptime] op: O,
    x: &[T],
    results: &mut [R],
    steps: u32,
) {
    let share = steps as usize * STEP;
    let x = &x[workgroup_id().x * share..];
    let x = &x[..x.len().min(share)];
    let mut totals = [op.identity(); RUN];
    let mut add =
        |run: [T; RUN]| totals = std::array::from_fn(|i| op.combine(totals[i], convert(run[i])));
    let padding = convert(op.identity());
    for step in x.chunks_exact(STEP) {
        #[unroll]
        for i in 0..LOADS {
            add(runs::load(
                step,
                (i * THREADS + local_id().x) * RUN,
                padding,
                true,
            ));
        }
    }
    for at in (x.len() / STEP * STEP + local_id().x * RUN..x.len()).step_by(THREADS * RUN) {
        add(runs::load(x, at, padding, false));
    }
    let total = workgroup::reduce(
        totals
            .into_iter()
            .fold(op.identity(), |all, one| op.combine(all, one)),
        op,
    );
    if local_id().x == 0 {
        results[workgroup_id().x] = convert(total);
    }
}

/// Combines the elements of `x` into the one element of `result`. With no elements, that is `op`'s
/// identity.
///
/// `op` must be commutative. The order depends only on the length and the device, so a float sum is
/// repeatable. The sum or the product of `f16`s or `bf16`s is taken in `f32`, and rounded once.
///
/// ```
/// use spirl::prelude::*;
///
/// let device = Device::best()?;
/// let mut sum = device.zeros(1)?;
/// spirl_kernels::reduce(&device, combine::Sum, &device.upload(&[1u32, 2, 3])?, &mut sum)?;
/// assert_eq!(sum.read()?, [6]);
/// # Ok::<(), spirl::Error>(())
/// ```
pub fn reduce<T: Number, O: Combine<T> + DeviceType>(
    queue: &impl Queue,
    op: O,
    x: &impl AsSlice<T>,
    result: &mut impl AsSliceMut<T>,
) -> Result<()> {
    if result.len() != 1 {
        return check::invalid(format!(
            "the result of a reduction is 1 element, but its buffer has {}",
            result.len()
        ));
    }
    let is_narrow = [TypeId::of::<f16>(), TypeId::of::<bf16>()].contains(&TypeId::of::<T>());
    if is_narrow && O::BUILTIN == <Sum as Combine<f32>>::BUILTIN {
        launch::<T, f32, _>(queue, Sum, x, result)
    } else if is_narrow && O::BUILTIN == <Product as Combine<f32>>::BUILTIN {
        launch::<T, f32, _>(queue, Product, x, result)
    } else {
        launch::<T, T, _>(queue, op, x, result)
    }
}

/// Reduces `x` in the type `A`.
fn launch<T: Number, A: Number, O: Combine<A> + DeviceType>(
    queue: &impl Queue,
    op: O,
    x: &impl AsSlice<T>,
    result: &mut impl AsSliceMut<T>,
) -> Result<()> {
    // One workgroup then combines all the shares in a single step.
    let steps = x.len().div_ceil(STEP * STEP).max(1);
    let shares = x.len().div_ceil(steps * STEP);
    if shares <= 1 {
        return combine_shares::launch::<T, A, T, O>(queue, Grid::groups(1), op, x, result, 1);
    }
    let mut totals = queue.scratch(shares)?;
    combine_shares::launch::<T, A, A, O>(
        queue,
        Grid::groups(shares),
        op,
        x,
        &mut totals,
        check::small("the steps", steps)?,
    )?;
    combine_shares::launch::<A, A, T, O>(queue, Grid::groups(1), op, &totals, result, 1)
}
