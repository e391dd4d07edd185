//! The library at the shapes of language, speech and vision models, and a product at every number
//! of rows. Each work is a series, with a row for each shape.

use anyhow::Result;
use spirl::{Buffer, Device, Recorder, f16};
use spirl_kernels::{Gemm, GemmWeights, PackedWeights, Q4_0};
use spirl_measure::noise::{self, BLOCK, Noise};
use spirl_measure::reference;
use spirl_measure::samples::{Accuracy, Sizes};
use spirl_measure::timing::{Amount, Unit};

use crate::attention::{self, Author, Kind, Shape};
use crate::contest::{Bench, Rival};
use crate::memory::{EPSILON, check_rows};
use crate::products::Expected;

/// `m`, `n` and `k`.
const PRODUCTS: [[usize; 3]; 6] = [
    [512, 4096, 4096],
    [128, 4096, 4096],
    [32, 14336, 4096],
    [2, 14336, 4096],
    [197, 3072, 768],
    [256, 256, 65536],
];

/// `n` and `k` of the weights that a sweep multiplies, and its values of `m`.
const LAYER: [usize; 2] = [14336, 4096];
const SWEEP: [usize; 10] = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512];

type Work = fn(&mut Bench<'_>, &str) -> Result<()>;

const WORKS: [(&str, Work); 7] = [
    ("shapes-gemm", products),
    ("shapes-attention", attentions),
    ("shapes-rows", rows),
    ("sweep-f16", |bench, name| {
        let weights = Weights::plain(bench, LAYER)?;
        sweep(bench, name, &weights)
    }),
    ("sweep-q4", |bench, name| {
        let weights = Weights::quantised(bench, LAYER)?;
        sweep(bench, name, &weights)
    }),
    ("sweep-packed", |bench, name| {
        let weights = Weights::packed(bench, LAYER)?;
        sweep(bench, name, &weights)
    }),
    ("packed-4096", |bench, name| {
        let weights = Weights::packed(bench, [4096; 2])?;
        let cube = weights.product(bench.device, weights.n)?;
        bench.series(name, "m x n x k of f16, with B packed once", &[cube])
    }),
];

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    for (name, work) in WORKS {
        if bench.wants(name) {
            work(bench, name)?;
        }
    }
    Ok(())
}

/// The right factor of a product, stored as `n` rows of `k`.
struct Weights<W: GemmWeights<f16>> {
    n: usize,
    k: usize,
    values: Noise<f16>,
    stored: Buffer<W>,
    /// What the products take, if it is there.
    packed: Option<PackedWeights<f16>>,
}

impl Weights<f16> {
    fn plain(bench: &Bench<'_>, full: [usize; 2]) -> Result<Self> {
        let [n, k] = full.map(|side| bench.side(side));
        let values = Noise::new(2, n * k);
        let stored = values.upload(bench.device)?;
        Ok(Self {
            n,
            k,
            values,
            stored,
            packed: None,
        })
    }

    fn packed(bench: &Bench<'_>, full: [usize; 2]) -> Result<Self> {
        let mut weights = Self::plain(bench, full)?;
        let gemm = Gemm::new(0, weights.n, weights.k).transpose_b(true);
        weights.packed = Some(gemm.pack_b(bench.device, &weights.stored)?);
        Ok(weights)
    }
}

impl Weights<Q4_0> {
    fn quantised(bench: &Bench<'_>, [n, k]: [usize; 2]) -> Result<Self> {
        let n = bench.side(n);
        let k = bench.side(k).next_multiple_of(BLOCK);
        let block = |scale, quants| Q4_0 { scale, quants };
        let (blocks, values) = noise::nibbles(2, n * k / BLOCK, block);
        Ok(Self {
            n,
            k,
            values,
            stored: blocks.upload(bench.device)?,
            packed: None,
        })
    }
}

impl<W: GemmWeights<f16>> Weights<W> {
    /// The product of `m` rows with these weights.
    fn product(&self, device: &Device, m: usize) -> Result<Rival<'static>> {
        let Self { n, k, .. } = *self;
        let left = Noise::<f16>::new(1, m * k);
        let a = left.upload(device)?;
        let expected = Expected {
            sizes: Sizes { m, n, k },
            a: left.widened(),
            b: self.values.widened(),
            accuracy: Accuracy::Within(f16::EPSILON.into()),
        };
        let gemm = Gemm::new(m, n, k).transpose_b(true);
        Rival::replayed(
            device,
            &format!("{m} x {n} x {k}"),
            Amount::new(expected.sizes.operations(), Unit::FloatOperations),
            device.zeros::<f16>(m * n)?,
            |queue, c| match &self.packed {
                Some(packed) => gemm.launch_packed(queue, &a, packed, c),
                None => gemm.launch(queue, &a, &self.stored, c),
            },
            move |c| expected.check(c),
        )
    }
}

fn products(bench: &mut Bench<'_>, name: &str) -> Result<()> {
    let mut shapes = Vec::new();
    for [m, n, k] in PRODUCTS {
        let weights = Weights::plain(bench, [n, k])?;
        shapes.push(weights.product(bench.device, bench.side(m))?);
    }
    bench.series(name, "m x n x k of f16, B stored transposed", &shapes)
}

fn sweep<W: GemmWeights<f16>>(
    bench: &mut Bench<'_>,
    name: &str,
    weights: &Weights<W>,
) -> Result<()> {
    let mut shapes = Vec::new();
    for m in SWEEP {
        shapes.push(weights.product(bench.device, m)?);
    }
    bench.series(name, "m x n x k, with the same weights", &shapes)
}

fn attentions(bench: &mut Bench<'_>, name: &str) -> Result<()> {
    const KEY_HEADS: usize = 8;
    const GROUP: usize = 4;
    let mut shapes = Vec::new();
    for (kind, batch, queries, keys) in [
        (Kind::Causal, 1, 2048, 2048),
        (Kind::Full, 1, 16, 8192),
        (Kind::Decode, 32, 1, 2048),
    ] {
        let shape = Shape {
            kind,
            batch: bench.side(batch),
            key_heads: bench.side(KEY_HEADS),
            group: GROUP,
            queries: bench.side(queries),
            keys: bench.side(keys),
        };
        let who = format!("{} x {} x {}", shape.batch, shape.queries, shape.keys);
        shapes.push(attention::rival(
            bench.device,
            &who,
            shape,
            Author::Library,
        )?);
    }
    let title = "batch x queries x keys, four heads of queries to one of keys, the first causal";
    bench.series(name, title, &shapes)
}

#[derive(Clone, Copy, Debug)]
enum OnRows {
    Softmax,
    Rms,
}

fn rows(bench: &mut Bench<'_>, name: &str) -> Result<()> {
    let mut shapes = Vec::new();
    for (operation, rows, columns) in [
        (OnRows::Softmax, 4, bench.side(128_256)),
        (OnRows::Softmax, bench.side(1024).pow(2), 64),
        (OnRows::Rms, bench.side(1024).pow(2), 128),
    ] {
        shapes.push(on_rows(bench.device, operation, rows, columns)?);
    }
    bench.series(name, "rows x columns of f32", &shapes)
}

fn on_rows(device: &Device, operation: OnRows, rows: usize, columns: usize) -> Result<Rival<'_>> {
    let data = Noise::<f32>::new(4, rows * columns);
    let gains = Noise::<f32>::new(7, columns);
    let x = data.upload(device)?;
    let weight = gains.upload(device)?;
    let data = data.widened();
    let gains = gains.widened().row(0, columns);
    let launch = |queue: &Recorder, y: &mut Buffer<f32>| match operation {
        OnRows::Softmax => spirl_kernels::softmax(queue, columns, &x, y),
        OnRows::Rms => spirl_kernels::rms_norm(queue, EPSILON, &x, &weight, y),
    };
    let expected = move |row| match operation {
        OnRows::Softmax => reference::softmax(&data.row(row, columns)),
        OnRows::Rms => reference::rms_norm(&data.row(row, columns), &gains, EPSILON.into()),
    };
    Rival::replayed(
        device,
        &format!("{operation:?} {rows} x {columns}"),
        Amount::new((2 * rows * columns * size_of::<f32>()) as f64, Unit::Bytes),
        device.zeros(rows * columns)?,
        launch,
        move |y| check_rows(y, columns, 1e-5, &expected),
    )
}
