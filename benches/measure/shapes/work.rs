//! The operands of the shapes, their launches, and the timing of those.

use std::time::Duration;

use anyhow::Result;
use spirl::{Buffer, Device, Pod, Recorder, f16};
use spirl_kernels::{Attention, Gemm, Q4_0};
use spirl_measure::noise::{self, BLOCK, Element, Noise};
use spirl_measure::reference;
use spirl_measure::samples::{Accuracy, Heads, Samples, Sizes};
use spirl_measure::timing::Pace;

use crate::shape::{OnRows, Shape, Weights};

const EPSILON: f32 = 1e-5;

/// The most launches in a recording. Longer batches replay it several times.
const MOST_RECORDED: u32 = 100;

/// Random data, of which each shape takes as much as it needs from the front.
struct Pool<T> {
    stored: Buffer<T>,
    values: Noise<f64>,
}

impl<T: Element> Pool<T> {
    fn normal(device: &Device, seed: u64, len: usize) -> Result<Self> {
        let noise = Noise::<T>::new(seed, len);
        Ok(Self {
            stored: noise.upload(device)?,
            values: noise.widened(),
        })
    }
}

/// The elements that a shape takes from each pool.
#[derive(Default)]
struct Lengths {
    left: usize,
    right: usize,
    third: usize,
    quantised: usize,
    rows: usize,
    gains: usize,
}

impl Lengths {
    fn of(shape: Shape) -> Self {
        let mut lengths = Self::default();
        match shape {
            Shape::Product(weights, Sizes { m, n, k }) => {
                lengths.left = m * k;
                match weights {
                    Weights::Half => lengths.right = n * k,
                    Weights::Quantised => lengths.quantised = n * k / BLOCK,
                }
            }
            Shape::Attention(sizes) => {
                lengths.left = sizes.batch * sizes.heads * sizes.queries * sizes.head_size;
                lengths.right = sizes.batch * sizes.key_heads * sizes.keys * sizes.head_size;
                lengths.third = lengths.right;
            }
            Shape::Rows { rows, columns, .. } => {
                lengths.rows = rows * columns;
                lengths.gains = columns;
            }
        }
        lengths
    }
}

/// The inputs of some shapes, uploaded once for them all.
pub struct Operands {
    device: Device,
    /// A, or the queries.
    left: Pool<f16>,
    /// B, or the keys.
    right: Pool<f16>,
    /// Attention's values.
    third: Pool<f16>,
    quantised: Pool<Q4_0>,
    rows: Pool<f32>,
    gains: Pool<f32>,
}

/// Records one launch, given its output.
type Launch<'a, O> = &'a dyn Fn(&Recorder, &mut Buffer<O>) -> spirl::Result<()>;

/// What is done with a shape's launch.
enum Job<'a> {
    Compile,
    Measure(&'a Samples, Pace),
}

impl Operands {
    pub fn new(device: &Device, shapes: &[Shape]) -> Result<Self> {
        let most = |pool: fn(Lengths) -> usize| {
            let lengths = shapes.iter().map(|&shape| pool(Lengths::of(shape)));
            lengths.fold(1, usize::max)
        };
        let block = |scale, quants| Q4_0 { scale, quants };
        let (blocks, weights) = noise::nibbles(4, most(|it| it.quantised), block);
        Ok(Self {
            device: device.clone(),
            left: Pool::normal(device, 1, most(|it| it.left))?,
            right: Pool::normal(device, 2, most(|it| it.right))?,
            third: Pool::normal(device, 3, most(|it| it.third))?,
            quantised: Pool {
                stored: blocks.upload(device)?,
                values: weights.widened(),
            },
            rows: Pool::normal(device, 5, most(|it| it.rows))?,
            gains: Pool::normal(device, 6, most(|it| it.gains))?,
        })
    }

    /// What a shape's result should be.
    pub fn samples(&self, shape: Shape) -> Samples {
        let left = &self.left.values;
        match shape {
            Shape::Product(weights, sizes) => {
                let right = match weights {
                    Weights::Half => &self.right.values,
                    Weights::Quantised => &self.quantised.values,
                };
                Samples::product(sizes, left, right, Accuracy::Within(f16::EPSILON.into()))
            }
            Shape::Attention(sizes) => {
                Samples::attention(sizes, [left, &self.right.values, &self.third.values])
            }
            Shape::Rows {
                operation,
                rows,
                columns,
            } => {
                let gains = self.gains.values.row(0, columns);
                Samples::rows([rows, columns], 1e-5, &|row| {
                    let row = self.rows.values.row(row, columns);
                    match operation {
                        OnRows::Softmax => reference::softmax(&row),
                        OnRows::Rms => reference::rms_norm(&row, &gains, EPSILON.into()),
                    }
                })
            }
        }
    }

    /// Compiles a shape's kernels, and runs none.
    pub fn compile(&self, shape: Shape) -> Result<()> {
        self.run(shape, Job::Compile).map(drop)
    }

    /// The median time of a launch, if the result is right after them all.
    pub fn measure(&self, shape: Shape, samples: &Samples, pace: Pace) -> Result<Duration> {
        self.run(shape, Job::Measure(samples, pace))
    }

    fn run(&self, shape: Shape, job: Job<'_>) -> Result<Duration> {
        let device = &self.device;
        let lengths = Lengths::of(shape);
        let left = self.left.stored.slice(..lengths.left)?;
        let right = self.right.stored.slice(..lengths.right)?;
        match shape {
            Shape::Product(weights, Sizes { m, n, k }) => {
                let gemm = Gemm::new(m, n, k).transpose_b(true);
                let blocks = self.quantised.stored.slice(..lengths.quantised)?;
                job.run(device, m * n, f16::NAN, &|queue, c| match weights {
                    Weights::Half => gemm.launch(queue, &left, &right, c),
                    Weights::Quantised => gemm.launch(queue, &left, &blocks, c),
                })
            }
            Shape::Attention(sizes) => {
                let values = self.third.stored.slice(..lengths.third)?;
                job.run(device, lengths.left, f16::NAN, &|queue, output| {
                    attention(sizes).launch(queue, &left, &right, &values, output)
                })
            }
            Shape::Rows {
                operation, columns, ..
            } => {
                let x = self.rows.stored.slice(..lengths.rows)?;
                let gains = self.gains.stored.slice(..lengths.gains)?;
                let launch = |queue: &Recorder, y: &mut Buffer<f32>| match operation {
                    OnRows::Softmax => spirl_kernels::softmax(queue, columns, &x, y),
                    OnRows::Rms => spirl_kernels::rms_norm(queue, EPSILON, &x, &gains, y),
                };
                job.run(device, lengths.rows, f32::NAN, &launch)
            }
        }
    }
}

fn attention(sizes: Heads) -> Attention {
    let Heads { queries, keys, .. } = sizes;
    Attention::new(sizes.batch, sizes.heads, queries, keys, sizes.head_size)
        .key_heads(sizes.key_heads)
        .causal(sizes.is_causal)
}

impl Job<'_> {
    /// Gives the time of a launch that writes `len` elements, or zero if it is only compiled.
    fn run<O: Pod + Into<f64>>(
        self,
        device: &Device,
        len: usize,
        nan: O,
        launch: Launch<'_, O>,
    ) -> Result<Duration> {
        let mut output = device.uninit(len)?;
        let Self::Measure(samples, pace) = self else {
            launch(&Recorder::new(device), &mut output)?;
            return Ok(Duration::ZERO);
        };
        // The memory may hold another shape's result, from the same operands.
        output.fill(nan)?;

        // Replays leave the host's speed out.
        let mut record = |launches| {
            let recorder = Recorder::new(device);
            (0..launches).try_for_each(|_| launch(&recorder, &mut output))?;
            recorder.finish()
        };
        let one = record(1)?;
        one.replay()?;
        let estimate = device.time(|| one.replay())?;
        let launches = (pace.batch.div_duration_f64(estimate) as u32).clamp(1, MOST_RECORDED);
        let many = record(launches)?;
        let times = pace.medians(device, 1, &mut |_| Ok(many.replay()?))?;
        samples.check(&output)?;
        Ok(times[0] / launches)
    }
}
