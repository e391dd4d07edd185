//! Softmax and the norms, which reduce each row and then rescale it. All arithmetic is in `f32`.

mod deal;
mod norm;
mod softmax;

use deal::Plan;
use spirl::{Result, prelude::*};

use crate::{Real, check};

/// Checks that the buffers hold whole rows, and deals them out.
fn plan(queue: &impl Queue, columns: usize, [input, output]: [usize; 2]) -> Result<Plan> {
    check::small("the length of a row", columns)?;
    if input != output || !input.is_multiple_of(columns) {
        return check::invalid(format!(
            "the input has {input} elements and the output {output}, but both must be the same \
             rows of {columns}"
        ));
    }
    Ok(Plan::new(queue.device(), input / columns.max(1), columns))
}

/// The softmax of each row of `x`, whose rows have `columns` elements.
///
/// An element of negative infinity gives zero. A row of nothing else, or one that holds a NaN or
/// positive infinity, gives NaNs.
///
/// ```
/// use spirl::prelude::*;
///
/// let device = Device::best()?;
/// let mut y = device.zeros(3)?;
/// spirl_kernels::softmax(&device, 3, &device.upload(&[7.0, f32::NEG_INFINITY, 7.0])?, &mut y)?;
/// assert_eq!(y.read()?, [0.5, 0.0, 0.5]);
/// # Ok::<(), spirl::Error>(())
/// ```
pub fn softmax<T: Real>(
    queue: &impl Queue,
    columns: usize,
    x: &impl AsSlice<T>,
    y: &mut impl AsSliceMut<T>,
) -> Result<()> {
    let plan = plan(queue, columns, [x.len(), y.len()])?;
    softmax::launch(queue, plan, columns, x, y)
}

/// `(x - mean) / sqrt(variance + epsilon) * weight +
/// bias` over each row of `x`. A row is as long as `weight`.
///
/// Finite elements may have any magnitude and any offset. A row that holds a NaN or an infinity
/// gives NaNs.
pub fn layer_norm<T: Real, O: Real, W: Real>(
    queue: &impl Queue,
    epsilon: f32,
    x: &impl AsSlice<T>,
    weight: &impl AsSlice<W>,
    bias: &impl AsSlice<W>,
    y: &mut impl AsSliceMut<O>,
) -> Result<()> {
    if weight.len() != bias.len() {
        return check::invalid(format!(
            "the weight has {} elements, but the bias has {}",
            weight.len(),
            bias.len()
        ));
    }
    let plan = plan(queue, weight.len(), [x.len(), y.len()])?;
    norm::launch(
        queue,
        plan,
        epsilon,
        x,
        weight.as_slice(),
        Some(bias.as_slice()),
        y,
    )
}

/// `x / sqrt(mean(x²) + epsilon) * weight` over each row of `x`. A row is as long as `weight`.
///
/// Finite elements may have any magnitude.
pub fn rms_norm<T: Real, O: Real, W: Real>(
    queue: &impl Queue,
    epsilon: f32,
    x: &impl AsSlice<T>,
    weight: &impl AsSlice<W>,
    y: &mut impl AsSliceMut<O>,
) -> Result<()> {
    let plan = plan(queue, weight.len(), [x.len(), y.len()])?;
    norm::launch(queue, plan, epsilon, x, weight.as_slice(), None, y)
}
