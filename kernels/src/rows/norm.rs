//! The layer norm and the RMS norm of whole rows, and of rows in pieces. Without `is_centred` it is
//! the RMS norm, and the bias is not read.

use spirl::{Result, Slice, prelude::*};

use super::deal::{Deal, Pieces, Plan, RUN, Segment, Span};
use crate::runs;

/// What normalises a row: an element `x` becomes `(x * unit - pivot - mean) * scale`.
#[derive(DeviceType, Clone, Copy, Default)]
struct Norm {
    /// A power of two, in whose multiples the other fields are.
    unit: f32,
    /// The mean as nearly as one `f32` holds it, where the rest of it matters.
    pivot: f32,
    mean: f32,
    scale: f32,
}

/// The plain formula is trusted while the mean is within this many standard deviations of zero.
/// Beyond that, its rounding error is no longer small beside them.
const MOST_OFFSET: f32 = 8.0;

/// Below this variance, the squares that have underflowed may matter.
const LEAST_VARIANCE: f32 = 1e-27;

/// Those of a row or of a piece. The mean is zero unless the norm is centred.
#[derive(DeviceType, Clone, Copy)]
struct Moments {
    mean: f32,
    variance: f32,
}

#[device]
impl Moments {
    fn of<T: Float>(deal: Deal, is_centred: bool, row: &[T], first: &Segment) -> Self {
        let mean = if is_centred {
            deal.mean(row, first, |sum, x| sum + x)
        } else {
            0.0
        };
        let variance = deal.mean(row, first, |sum, x| (x - mean).mul_add(x - mean, sum));
        Self { mean, variance }
    }

    /// The plain formula, if it suits the row.
    fn norm(self, is_centred: bool, epsilon: f32) -> Option<Norm> {
        let padded = self.variance + epsilon;
        let is_offset = is_centred && self.mean.abs() > MOST_OFFSET * self.variance.sqrt();
        if is_offset || !padded.is_finite() || padded < LEAST_VARIANCE {
            return None;
        }
        Some(Norm {
            unit: 1.0,
            pivot: 0.0,
            mean: self.mean,
            scale: padded.sqrt().recip(),
        })
    }
}

#[device]
impl Norm {
    /// The norm of any row, in twice the passes. It scales the row so that no square overflows or
    /// is lost, and finds the mean in two steps.
    fn careful<T: Float>(
        deal: Deal,
        is_centred: bool,
        row: &[T],
        first: &Segment,
        epsilon: f32,
    ) -> Self {
        let magnitude = deal.greatest(row, first, epsilon.abs().sqrt(), f32::abs);
        let exponent = (magnitude.to_bits() >> 23).clamp(1, 253);
        let unit = f32::from_bits((254 - exponent) << 23);

        let mut pivot = 0.0;
        let mut mean = 0.0;
        if is_centred {
            // Measured from one of its elements, a constant row is exactly zero.
            let origin = row[0].to_f32() * unit;
            pivot = origin + deal.mean(row, first, |sum, x| sum + (x * unit - origin));
            mean = deal.mean(row, first, |sum, x| sum + (x * unit - pivot));
        }
        let mut norm = Self {
            unit,
            pivot,
            mean,
            scale: 1.0,
        };
        let variance = deal.mean(row, first, |sum, x| {
            norm.apply(x).mul_add(norm.apply(x), sum)
        });
        // An epsilon that shrank to zero would turn a constant row into NaNs.
        let padding = epsilon * unit * unit;
        let padding = if epsilon > 0.0 {
            padding.max(f32::MIN_POSITIVE)
        } else {
            padding
        };
        norm.scale = (variance + padding).sqrt().recip();
        norm
    }

    fn apply(self, x: f32) -> f32 {
        (x * self.unit - self.pivot - self.mean) * self.scale
    }
}

/// The weights and the biases of some columns.
#[derive(DeviceType, Clone, Copy)]
struct Affine<'a, W: 'a> {
    is_centred: bool,
    weight: &'a [W],
    bias: &'a [W],
}

#[device]
impl<'a, W: Float> Affine<'a, W> {
    fn new(is_centred: bool, weight: &'a [W], bias: &'a [W], columns: Span) -> Self {
        let bias = if is_centred { columns.of(bias) } else { bias };
        Self {
            is_centred,
            weight: columns.of(weight),
            bias,
        }
    }

    fn write<T: Float, O: Float>(
        self,
        deal: Deal,
        norm: Norm,
        x: &[T],
        first: &Segment,
        y: &mut [O],
    ) {
        deal.visit(x, first, |at, run| {
            let load = |vector: &[W]| {
                runs::load::<W, RUN>(vector, at, W::ZERO, deal.is_whole).map(W::to_f32)
            };
            let weight = load(self.weight);
            let bias = if self.is_centred {
                load(self.bias)
            } else {
                [0.0; RUN]
            };
            let run: [O; RUN] = std::array::from_fn(|i| {
                O::from_f32(norm.apply(run[i]).mul_add(weight[i], bias[i]))
            });
            runs::store(y, at, run, deal.is_whole);
        });
    }
}

#[kernel(workgroup = deal.workgroup())]
fn normalise_rows<T: Float, O: Float, W: Float>(
    #[comptime] deal: Deal,
    #[comptime] is_centred: bool,
    x: &[T],
    weight: &[W],
    bias: &[W],
    y: &mut [O],
    epsilon: f32,
) {
    let (row, is_own) = deal.row(weight.len() as u32, x.len());
    let x = row.of(x);
    let y = row.of_mut(y);
    let affine = Affine::new(
        is_centred,
        weight,
        bias,
        Span {
            start: 0,
            len: row.len,
        },
    );
    let first = deal.load(x, 0);
    let plain = Moments::of(deal, is_centred, x, &first).norm(is_centred, epsilon);
    let norm = if deal.any(plain.is_none()) {
        // A row's result must not depend on its neighbours.
        plain.unwrap_or(Norm::careful(deal, is_centred, x, &first, epsilon))
    } else {
        plain.unwrap_or_default()
    };
    if is_own {
        affine.write(deal, norm, x, &first, y);
    }
}

#[kernel(workgroup = deal.workgroup())]
fn measure_pieces<T: Float>(
    #[comptime] deal: Deal,
    #[comptime] is_centred: bool,
    x: &[T],
    summaries: &mut [[f32; 2]],
    pieces: Pieces,
    columns: u32,
) {
    let (row, _) = deal.row(columns, x.len());
    let x = deal.piece(pieces, workgroup_id().y, row.len).of(row.of(x));
    let moments = Moments::of(deal, is_centred, x, &deal.load(x, 0));
    pieces.put(summaries, [moments.mean, moments.variance]);
}

/// If the plain formula does not suit a row, each of its workgroups measures all of it again.
#[kernel(workgroup = deal.workgroup())]
fn normalise_pieces<T: Float, O: Float, W: Float>(
    #[comptime] deal: Deal,
    #[comptime] is_centred: bool,
    x: &[T],
    summaries: &[[f32; 2]],
    weight: &[W],
    bias: &[W],
    y: &mut [O],
    pieces: Pieces,
    epsilon: f32,
) {
    let (row, _) = deal.row(weight.len() as u32, x.len());
    let x = row.of(x);
    let mut share = 0.0;
    let mut own = Moments {
        mean: 0.0,
        variance: 0.0,
    };
    if let Some([mean, variance]) = pieces.get(summaries) {
        share = deal.piece(pieces, local_id().x, row.len).len as f32 / row.len as f32;
        own = Moments { mean, variance };
    }
    let mean = if is_centred {
        workgroup::sum(share * own.mean)
    } else {
        0.0
    };
    let offset = own.mean - mean;
    let variance = workgroup::sum(share * offset.mul_add(offset, own.variance));
    let plain = Moments { mean, variance }.norm(is_centred, epsilon);
    let norm =
        plain.unwrap_or_else(|| Norm::careful(deal, is_centred, x, &deal.load(x, 0), epsilon));

    let piece = deal.piece(pieces, workgroup_id().y, row.len);
    let x = piece.of(x);
    let y = piece.of_mut(row.of_mut(y));
    Affine::new(is_centred, weight, bias, piece).write(deal, norm, x, &deal.load(x, 0), y);
}

/// With a `bias` this is the layer norm.
pub fn launch<T: Float, O: Float, W: Float>(
    queue: &impl Queue,
    Plan { grid, deal, pieces }: Plan,
    epsilon: f32,
    x: &impl AsSlice<T>,
    weight: Slice<'_, W>,
    bias: Option<Slice<'_, W>>,
    y: &mut impl AsSliceMut<O>,
) -> Result<()> {
    let is_centred = bias.is_some();
    let bias = bias.unwrap_or(weight);
    let Some(pieces) = pieces else {
        return normalise_rows::launch(
            queue, grid, deal, is_centred, x, &weight, &bias, y, epsilon,
        );
    };
    let columns = weight.len();
    let mut summaries = queue.scratch(x.len() / columns * pieces.count as usize)?;
    measure_pieces::launch(
        queue,
        grid,
        deal,
        is_centred,
        x,
        &mut summaries,
        pieces,
        columns as u32,
    )?;
    normalise_pieces::launch(
        queue, grid, deal, is_centred, x, &summaries, &weight, &bias, y, pieces, epsilon,
    )
}
