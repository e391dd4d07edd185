//! Seeded random inputs, which are the same on every run.

use anyhow::Result;
use spirl::{Buffer, Device, Pod, bf16, f16};

/// A prime, so that no stride of a kernel is a multiple of it.
const PERIOD: usize = 1_000_003;

/// Samples of the standard normal distribution, by the method of Box and Muller.
pub(crate) fn normal(seed: u64, len: usize) -> impl Iterator<Item = f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let pair = move || {
        let radius = (-2.0 * (1.0 - rng.f32()).ln()).sqrt();
        let (sin, cos) = (std::f32::consts::TAU * rng.f32()).sin_cos();
        [radius * sin, radius * cos]
    };
    std::iter::repeat_with(pair).flatten().take(len)
}

/// The first and the last of `len` positions, and `count` more at random.
pub fn spread(len: usize, count: usize, seed: u64) -> impl Iterator<Item = usize> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let random = std::iter::repeat_with(move || rng.usize(..len)).take(count);
    [0, len - 1].into_iter().chain(random)
}

/// A type of which [`Noise`] can be drawn.
pub trait Element: Pod {
    /// Normal numbers, rounded to this type.
    fn draw(seed: u64, len: usize) -> Vec<Self>;

    /// The same values as `f64`s.
    fn widen(values: &[Self]) -> Vec<f64>;
}

macro_rules! element {
    ($ty:ty, $round:expr) => {
        impl Element for $ty {
            fn draw(seed: u64, len: usize) -> Vec<Self> {
                normal(seed, len).map($round).collect()
            }

            fn widen(values: &[Self]) -> Vec<f64> {
                values.iter().copied().map(f64::from).collect()
            }
        }
    };
}

element!(f16, f16::from_f32);
element!(bf16, bf16::from_f32);
element!(f32, |x| x);
// About three standard deviations fill the range.
element!(i8, |x| (x * 40.0) as i8);

/// A long array of random data, of which the host keeps one period. The period is prime, so an
/// element from the wrong place still shows.
pub struct Noise<T> {
    period: Vec<T>,
    len: usize,
}

impl<T: Element> Noise<T> {
    /// `len` normal numbers.
    pub fn new(seed: u64, len: usize) -> Self {
        Self::repeating(T::draw(seed, len.min(PERIOD)), len)
    }

    /// The same array in the type that the references take.
    pub fn widened(&self) -> Noise<f64> {
        Noise::repeating(T::widen(&self.period), self.len)
    }
}

impl<T: Pod> Noise<T> {
    /// `len` elements that go through `period` again and again.
    pub fn repeating(period: Vec<T>, len: usize) -> Self {
        Self { period, len }
    }

    /// One element.
    pub fn at(&self, index: usize) -> T {
        self.period[index % self.period.len()]
    }

    /// The whole array, on a device.
    pub fn upload(&self, device: &Device) -> Result<Buffer<T>> {
        let periods = self.period.repeat(self.len.div_ceil(self.period.len()));
        Ok(device.upload(&periods[..self.len])?)
    }
}

impl Noise<f32> {
    /// The first `len` elements.
    pub fn prefix(&self, len: usize) -> Vec<f32> {
        self.period.iter().copied().cycle().take(len).collect()
    }
}

impl Noise<f64> {
    /// `len` elements, `stride` apart.
    pub fn gather(&self, start: usize, stride: usize, len: usize) -> Vec<f64> {
        (0..len).map(|i| self.at(start + i * stride)).collect()
    }

    /// One row of a row-major matrix.
    pub fn row(&self, row: usize, columns: usize) -> Vec<f64> {
        self.gather(row * columns, 1, columns)
    }

    /// The sum of the first `end` elements.
    pub fn sum_before(&self, end: usize) -> f64 {
        let sum = |len: usize| self.period[..len].iter().sum::<f64>();
        let period = self.period.len();
        (end / period) as f64 * sum(period) + sum(end % period)
    }
}

/// The weights in a quantised block.
pub const BLOCK: usize = 32;

/// `len` random blocks in ggml's `Q4_0` format, which `block` makes of a scale and 16 bytes, and the
/// weights that they hold.
pub fn nibbles<B: Pod>(
    seed: u64,
    len: usize,
    block: fn(f16, [u8; BLOCK / 2]) -> B,
) -> (Noise<B>, Noise<f16>) {
    /// A prime.
    const BLOCKS: usize = 16_381;
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut weights = Vec::new();
    let draw = |_| {
        // With a scale of 8 bits, every weight is an `f16`. So one reference serves all kernels.
        let scale = f32::from(rng.u8(128..)) / 512.0;
        let quants = rng.u128(..).to_le_bytes();
        for shift in [0, 4] {
            let weight = |byte: u8| f16::from_f32((f32::from(byte >> shift & 15) - 8.0) * scale);
            weights.extend(quants.map(weight));
        }
        block(f16::from_f32(scale), quants)
    };
    let blocks = (0..BLOCKS.min(len)).map(draw).collect();
    (
        Noise::repeating(blocks, len),
        Noise::repeating(weights, len * BLOCK),
    )
}

/// A square sparse matrix in compressed rows, whose entries are in random columns.
pub struct RandomRows {
    /// Where each row's entries start, and where the last row's end.
    pub offsets: Vec<u32>,
    /// The column of each entry.
    pub columns: Vec<u32>,
    /// The value of each entry, from -0.5 to 0.5.
    pub values: Vec<f32>,
}

impl RandomRows {
    /// `side` rows, of `entries` entries each.
    pub fn new(seed: u64, side: usize, entries: usize) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        Self {
            offsets: (0..=side).map(|row| (row * entries) as u32).collect(),
            columns: (0..side * entries)
                .map(|_| rng.u32(..side as u32))
                .collect(),
            values: (0..side * entries).map(|_| rng.f32() - 0.5).collect(),
        }
    }
}
