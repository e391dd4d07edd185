//! Softmax and the norms: a workgroup reduces one row, and then rescales it. All arithmetic is in
//! `f32`.
//!
//! A row of up to 8192 elements is read once and stays in registers. The rest of a longer one is
//! read in each pass.

use spirl::{Result, combine::Max, prelude::*};

use crate::{Real, check, runs};

const RUN: usize = 4;

/// The most runs that an invocation holds.
const MOST: usize = 8;

/// How a row is dealt out. A *segment* is what the workgroup holds at once.
#[derive(DeviceType, Clone, Copy)]
struct Deal {
    threads: usize,
    held: usize,
    /// Whether a row is a whole number of segments.
    is_whole: bool,
    is_long: bool,
}

type Segment = [[f32; RUN]; MOST];

#[device]
impl Deal {
    fn at(self, start: usize, i: usize) -> usize {
        start + (i * self.threads + local_id().x) * RUN
    }

    fn load<T: Float>(self, row: &[T], start: usize) -> Segment {
        let mut segment = [[0.0; RUN]; MOST];
        #[unroll]
        for i in 0..self.held {
            segment[i] = runs::load(row, self.at(start, i), T::ZERO, self.is_whole).map(T::to_f32);
        }
        segment
    }

    /// Visits this invocation's runs, with their positions.
    fn visit<T: Float>(self, row: &[T], first: &Segment, mut each: impl FnMut(usize, [f32; RUN])) {
        let len = self.threads * self.held * RUN;
        let mut visit = |start: usize, segment: &Segment| {
            #[unroll]
            for i in 0..self.held {
                each(self.at(start, i), segment[i]);
            }
        };
        visit(0, first);
        if self.is_long {
            for start in (len..row.len()).step_by(len) {
                visit(start, &self.load(row, start));
            }
        }
    }

    fn fold<T: Float>(
        self,
        row: &[T],
        first: &Segment,
        mut total: f32,
        step: impl Fn(f32, f32) -> f32,
    ) -> f32 {
        self.visit(row, first, |at, run| {
            #[unroll]
            for i in 0..RUN {
                if self.is_whole || at + i < row.len() {
                    total = step(total, run[i]);
                }
            }
        });
        total
    }

    /// The greatest of `least` and of what `measure` gives for each element of the row. A NaN
    /// loses.
    fn greatest<T: Float>(
        self,
        row: &[T],
        first: &Segment,
        least: f32,
        measure: impl Fn(f32) -> f32,
    ) -> f32 {
        workgroup::reduce(
            self.fold(row, first, least, |most, x| most.max(measure(x))),
            Max,
        )
    }

    /// The mean of the terms that `add` adds to a sum, one for each element of the row.
    fn mean<T: Float>(self, row: &[T], first: &Segment, add: impl Fn(f32, f32) -> f32) -> f32 {
        workgroup::sum(self.fold(row, first, 0.0, add)) / row.len() as f32
    }

    /// This workgroup's row of a matrix. Its length is a constant where that is possible.
    fn row(self, columns: u32) -> (usize, usize) {
        let len = if self.is_whole && !self.is_long {
            self.threads * self.held * RUN
        } else {
            columns as usize
        };
        (workgroup_id().x * len, len)
    }
}

#[kernel(workgroup = deal.threads)]
fn softmax_rows<T: Float>(#[comptime] deal: Deal, x: &[T], y: &mut [T], columns: u32) {
    let (start, len) = deal.row(columns);
    let (x, y) = (&x[start..][..len], &mut y[start..][..len]);
    let first = deal.load(x, 0);
    let greatest = deal.greatest(x, &first, f32::NEG_INFINITY, |x| x);
    let scale =
        workgroup::sum(deal.fold(x, &first, 0.0, |sum, x| sum + (x - greatest).exp())).recip();
    deal.visit(x, &first, |at, run| {
        runs::store(
            y,
            at,
            run.map(|x| T::from_f32((x - greatest).exp() * scale)),
            deal.is_whole,
        );
    });
}

/// What normalises a row: an element `x` becomes `(x * unit - pivot - mean) * scale`.
#[derive(DeviceType, Clone, Copy)]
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

#[device]
impl Norm {
    /// The plain formula, if it suits the row.
    fn plain<T: Float>(
        deal: Deal,
        is_centred: bool,
        row: &[T],
        first: &Segment,
        epsilon: f32,
    ) -> Option<Self> {
        let mean = if is_centred {
            deal.mean(row, first, |sum, x| sum + x)
        } else {
            0.0
        };
        let variance = deal.mean(row, first, |sum, x| (x - mean).mul_add(x - mean, sum));
        let padded = variance + epsilon;
        let is_offset = is_centred && mean.abs() > MOST_OFFSET * variance.sqrt();
        if is_offset || !padded.is_finite() || padded < LEAST_VARIANCE {
            return None;
        }
        Some(Self {
            unit: 1.0,
            pivot: 0.0,
            mean,
            scale: padded.sqrt().recip(),
        })
    }

    /// The same for any row, in twice the passes. It scales the row so that no square overflows or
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

/// Without `is_centred` this is the RMS norm, and `bias` is not read.
#[kernel(workgroup = deal.threads)]
fn normalise_rows<T: Float, O: Float, W: Float>(
    #[comptime] deal: Deal,
    #[comptime] is_centred: bool,
    x: &[T],
    weight: &[W],
    bias: &[W],
    y: &mut [O],
    epsilon: f32,
) {
    let (start, len) = deal.row(weight.len() as u32);
    let (x, y, weight) = (&x[start..][..len], &mut y[start..][..len], &weight[..len]);
    let first = deal.load(x, 0);
    let plain = Norm::plain(deal, is_centred, x, &first, epsilon);
    let norm = plain.unwrap_or_else(|| Norm::careful(deal, is_centred, x, &first, epsilon));
    deal.visit(x, &first, |at, run| {
        let load =
            |vector: &[W]| runs::load::<W, RUN>(vector, at, W::ZERO, deal.is_whole).map(W::to_f32);
        let (weight, bias) = (
            load(weight),
            if is_centred {
                load(&bias[..len])
            } else {
                [0.0; RUN]
            },
        );
        let run: [O; RUN] =
            std::array::from_fn(|i| O::from_f32(norm.apply(run[i]).mul_add(weight[i], bias[i])));
        runs::store(y, at, run, deal.is_whole);
    });
}

/// Checks that the buffers hold whole rows, and deals them out.
fn plan(queue: &impl Queue, columns: usize, [input, output]: [usize; 2]) -> Result<(Grid, Deal)> {
    check::small("the length of a row", columns)?;
    if input != output || !input.is_multiple_of(columns) {
        return check::invalid(format!(
            "the input has {input} elements and the output {output}, but both must be the same \
             rows of {columns}"
        ));
    }
    let (runs, lanes) = (
        columns.div_ceil(RUN).max(1),
        queue.device().target().subgroup_size as usize,
    );
    let threads = runs.div_ceil(4).next_power_of_two().clamp(lanes, 256);
    let held = runs.div_ceil(threads).min(MOST);
    let len = threads * held * RUN;
    let deal = Deal {
        threads,
        held,
        is_whole: columns.is_multiple_of(len),
        is_long: columns > len,
    };
    Ok((Grid::groups(input / columns.max(1)), deal))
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
    let (grid, deal) = plan(queue, columns, [x.len(), y.len()])?;
    softmax_rows::launch(queue, grid, deal, x, y, columns as u32)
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
    let (grid, deal) = plan(queue, weight.len(), [x.len(), y.len()])?;
    normalise_rows::launch(queue, grid, deal, true, x, weight, bias, y, epsilon)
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
    let (grid, deal) = plan(queue, weight.len(), [x.len(), y.len()])?;
    normalise_rows::launch(queue, grid, deal, false, x, weight, weight, y, epsilon)
}
