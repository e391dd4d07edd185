//! Random inputs, and the check of a product against the host's `f64` arithmetic.

use anyhow::{Result, ensure};
use spirl::{Buffer, Device, Pod, f16};

/// Samples of the standard normal distribution, by the method of Box and Muller.
fn samples(seed: u64) -> impl Iterator<Item = f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let pair = move || {
        let radius = (-2.0 * (1.0 - rng.f32()).ln()).sqrt();
        let (sin, cos) = (std::f32::consts::TAU * rng.f32()).sin_cos();
        [radius * sin, radius * cos]
    };
    std::iter::repeat_with(pair).flatten()
}

fn normal(seed: u64, len: usize) -> Vec<f16> {
    samples(seed).take(len).map(f16::from_f32).collect()
}

/// A long array of random data. It repeats with a prime period, so an element from the wrong place
/// still shows.
pub struct Noise<T> {
    period: Vec<T>,
    len: usize,
}

impl<T: Pod> Noise<T> {
    /// Normal numbers, each passed through `round`.
    pub fn new(seed: u64, len: usize, round: impl Fn(f32) -> T) -> Self {
        Self {
            period: samples(seed).take(len.min(1_000_003)).map(round).collect(),
            len,
        }
    }

    pub fn of(len: usize, period: usize, make: impl Fn(usize) -> T) -> Self {
        Self {
            period: (0..len.min(period)).map(make).collect(),
            len,
        }
    }

    pub fn at(&self, index: usize) -> T {
        self.period[index % self.period.len()]
    }

    pub fn upload(&self, device: &Device) -> Result<Buffer<T>> {
        Ok(device.upload(&self.period.repeat(self.len.div_ceil(self.period.len()))[..self.len])?)
    }
}

impl Noise<f32> {
    pub fn sum_before(&self, end: usize) -> f64 {
        let sum = |len: usize| {
            self.period[..len]
                .iter()
                .copied()
                .map(f64::from)
                .sum::<f64>()
        };
        (end / self.period.len()) as f64 * sum(self.period.len()) + sum(end % self.period.len())
    }
}

/// The first and the last of `len` positions, and `count` more at random.
pub fn spread(len: usize, count: usize, seed: u64) -> impl Iterator<Item = usize> {
    let mut rng = fastrand::Rng::with_seed(seed);
    [0, len - 1]
        .into_iter()
        .chain(std::iter::repeat_with(move || rng.usize(..len)).take(count))
}

/// The dot product, and the sum of the magnitudes of its terms.
fn dot(a: &[f16], b: &[f16]) -> (f64, f64) {
    let terms = a.iter().zip(b).map(|(a, b)| a.to_f64() * b.to_f64());
    terms.fold((0.0, 0.0), |(sum, magnitude), term| {
        (sum + term, magnitude + term.abs())
    })
}

/// Random square factors. `b` is stored transposed.
pub struct Factors {
    pub size: usize,
    pub a: Vec<f16>,
    pub b: Vec<f16>,
}

/// What a check found.
pub struct Checked {
    pub entries: usize,
    /// The norm of the errors over that of the entries.
    pub relative_error: f64,
}

impl Factors {
    /// The same matrices on every run. `size` is not zero.
    pub fn new(size: usize) -> Self {
        Self {
            size,
            a: normal(1, size * size),
            b: normal(2, size * size),
        }
    }

    /// The floating-point operations in their product.
    pub fn operations(&self) -> f64 {
        2.0 * (self.size as f64).powi(3)
    }

    /// Checks the corners, entries on each edge, and one in every row and column. `epsilon` is that
    /// of `T`.
    pub fn check<T: Copy + Into<f64>>(&self, product: &[T], epsilon: f64) -> Result<Checked> {
        let size = self.size;
        let last = self.size - 1;
        let mut columns: Vec<_> = (0..size).collect();
        fastrand::Rng::with_seed(3).shuffle(&mut columns);
        let along = columns.iter().copied().take(64).chain([0, last]);
        let edges = along.flat_map(|i| [(0, i), (last, i), (i, 0), (i, last)]);
        let entries: std::collections::BTreeSet<_> =
            edges.chain(columns.iter().copied().enumerate()).collect();

        let mut errors = 0.0;
        let mut squares = 0.0;
        for &(row, column) in &entries {
            let (expected, magnitude) = dot(
                &self.a[row * size..][..size],
                &self.b[column * size..][..size],
            );
            let found = product[row * size + column].into();
            let error = (found - expected).abs();
            // The first term allows for `f32` sums that truncate, as matrix units' do.
            let tolerance = 1e-5 * magnitude + epsilon * expected.abs() + 1e-7;
            ensure!(
                error <= tolerance,
                "wrong result: entry [{row}, {column}] is {found}, and should be {expected}"
            );
            errors += error * error;
            squares += expected * expected;
        }
        Ok(Checked {
            entries: entries.len(),
            relative_error: (errors / squares).sqrt(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_check_sees_a_wrong_corner_row_or_column() {
        let Factors { a, b, .. } = &Factors::new(100);
        let right: Vec<_> = a
            .chunks(100)
            .flat_map(|a| b.chunks(100).map(|b| dot(a, b).0 as f32))
            .collect();
        let passes = |wrong: fn(usize) -> bool, error: f32| {
            let product: Vec<_> = (0..)
                .zip(&right)
                .map(|(i, &x)| if wrong(i) { x + error } else { x })
                .collect();
            Factors::new(100)
                .check(&product, f32::EPSILON.into())
                .is_ok()
        };
        assert!(passes(|_| false, 0.0));
        assert!(!passes(|i| i == 9999, f32::NAN));
        assert!(!passes(|i| i / 100 == 37, 0.01));
        assert!(!passes(|i| i % 100 == 53, 0.01));
    }
}
