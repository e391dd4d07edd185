//! The factors of a matrix product, made of numbers or of quantised blocks.
//!
//! A *line* is what one dot product reads of a factor: a row of `A`, or a column of `B`.

use fastrand::Rng;
use spirl::prelude::*;
use spirl_kernels::{Q4_0, Q8_0};

use super::data::Kind;

/// What a factor can hold.
pub trait Element: Pod {
    /// The weights in one.
    const LEN: usize;

    /// What lies between the lines. It spoils any sum that reads it.
    fn filler() -> Self;

    /// A random line of `len` weights.
    fn line(rng: &mut Rng, kind: Kind, len: usize) -> Vec<Self>;

    fn weights(self) -> Vec<f64>;
}

macro_rules! numbers {
    ($($ty:ident)*) => {$(
        impl Element for $ty {
            const LEN: usize = 1;

            fn filler() -> Self {
                Self::NAN
            }

            fn line(rng: &mut Rng, kind: Kind, len: usize) -> Vec<Self> {
                kind.numbers::<Self>(rng, len).into_iter().map(Float::from_f32).collect()
            }

            fn weights(self) -> Vec<f64> {
                vec![self.into()]
            }
        }
    )*};
}

numbers!(f16 bf16 f32);

/// The kind is that of the scales. Many quants are zero, and must leave no trace of the outlier
/// that they meet. Where a scale is infinite all quants are 1, so that the sum need not be NaN.
macro_rules! blocks {
    ($($ty:ident: zero = $zero:expr, one = $one:expr;)*) => {$(
        impl Element for $ty {
            const LEN: usize = 32;

            fn filler() -> Self {
                Self { scale: f16::NAN, ..spirl::Zeroable::zeroed() }
            }

            fn line(rng: &mut Rng, kind: Kind, len: usize) -> Vec<Self> {
                let scales = f16::line(rng, kind, len / Self::LEN);
                let block = |scale: f16| {
                    let quant = |_| match rng.u8(..3) {
                        _ if scale.is_infinite() => $one,
                        0 => $zero,
                        _ => rng.u8(..) as _,
                    };
                    Self { scale, quants: std::array::from_fn(quant) }
                };
                scales.into_iter().map(block).collect()
            }

            fn weights(self) -> Vec<f64> {
                self.dequantise().map(f64::from).into()
            }
        }
    )*};
}

blocks! {
    Q8_0: zero = 0, one = 1;
    Q4_0: zero = 0x88, one = 0x99;
}

/// A batch of factors, as stored and as numbers.
pub struct Factor<W> {
    pub stored: Vec<W>,
    /// The leading dimension. It counts weights, and so does `batch_stride`.
    pub leading: usize,
    pub batch_stride: usize,
    /// The lines of the whole batch.
    pub lines: Vec<Vec<f64>>,
}

impl<W: Element> Factor<W> {
    /// Lays out `batches` matrices. Lines are contiguous if `is_along`, and `padding` elements
    /// follow each stored row.
    pub fn new(lines: Vec<Vec<W>>, batches: usize, is_along: bool, padding: usize) -> Self {
        let count = lines.len() / batches;
        let len = lines[0].len();
        let (rows, leading) = if is_along {
            (count, len + padding)
        } else {
            (len, count + padding)
        };
        let mut stored = vec![W::filler(); batches * rows * leading];
        for (index, line) in lines.iter().enumerate() {
            for (position, &element) in line.iter().enumerate() {
                let (row, column) = if is_along {
                    (index % count, position)
                } else {
                    (position, index % count)
                };
                stored[(index / count * rows + row) * leading + column] = element;
            }
        }
        let lines = lines.iter().map(|line| weights(line)).collect();
        Self {
            stored,
            leading: leading * W::LEN,
            batch_stride: rows * leading * W::LEN,
            lines,
        }
    }

    /// One matrix, whose lines are windows of `signal`.
    pub fn sliding(signal: Vec<W>, len: usize, step: usize) -> Self {
        let lines = signal.windows(len).step_by(step).map(weights).collect();
        Self {
            stored: signal,
            leading: len,
            batch_stride: 0,
            lines,
        }
    }
}

fn weights<W: Element>(line: &[W]) -> Vec<f64> {
    line.iter().flat_map(|element| element.weights()).collect()
}
