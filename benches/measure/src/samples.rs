//! Checks a large result by samples, so that the host works out and reads only a few of its rows.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use spirl::{Buffer, Pod};

use crate::noise::{Noise, spread};
use crate::reference::{self, Dot};

/// The rows that are sampled besides the first and the last. For a product, also the columns in each.
const PRODUCT_LINES: usize = 12;
const ATTENTION_ROWS: usize = 6;
const OTHER_ROWS: usize = 24;

/// The least normal `f16`. Below it, a rounding error no longer shrinks with the result.
const LEAST_NORMAL: f64 = 1.0 / 16384.0;

/// The sizes of `C = A * transpose(B)`, where A is `m` x `k` and B is `n` x `k`.
#[derive(Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub struct Sizes {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl Sizes {
    /// Three equal sides.
    pub fn cube(side: usize) -> Self {
        Self {
            m: side,
            n: side,
            k: side,
        }
    }

    /// The multiplications and additions in the product.
    pub fn operations(self) -> f64 {
        2.0 * self.m as f64 * self.n as f64 * self.k as f64
    }
}

/// How close a product must be to its reference.
#[derive(Clone, Copy)]
pub enum Accuracy {
    /// A product of integers.
    Exact,
    /// A product of floats, which is rounded to a type with this epsilon.
    Within(f64),
}

/// The sizes of an attention. Under a causal mask, the last query sees every key.
#[derive(Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub struct Heads {
    pub batch: usize,
    pub heads: usize,
    pub key_heads: usize,
    pub queries: usize,
    pub keys: usize,
    pub head_size: usize,
    pub is_causal: bool,
}

/// What some entries of a row-major matrix should be.
pub struct Samples {
    columns: usize,
    rows: Vec<Row>,
}

struct Row {
    index: usize,
    entries: Vec<Entry>,
}

struct Entry {
    column: usize,
    value: f64,
    tolerance: f64,
}

/// Entries that may each be out by `tolerance` times its own size plus `typical`.
fn whole_row(values: Vec<f64>, tolerance: f64, typical: f64) -> Vec<Entry> {
    let entry = |(column, value): (usize, f64)| Entry {
        column,
        value,
        tolerance: tolerance * (value.abs() + typical),
    };
    values.into_iter().enumerate().map(entry).collect()
}

impl Samples {
    fn new(
        [rows, columns]: [usize; 2],
        count: usize,
        entries: &dyn Fn(usize) -> Vec<Entry>,
    ) -> Self {
        let row = |index| Row {
            index,
            entries: entries(index),
        };
        let chosen: BTreeSet<_> = spread(rows, count, 1).collect();
        Self {
            columns,
            rows: chosen.into_iter().map(row).collect(),
        }
    }

    /// Entries at the corners of a product and all over it.
    pub fn product(sizes: Sizes, a: &Noise<f64>, b: &Noise<f64>, accuracy: Accuracy) -> Self {
        let Sizes { m, n, k } = sizes;
        Self::new([m, n], PRODUCT_LINES, &|row| {
            let left = a.row(row, k);
            let entry = |column| {
                let dot = Dot::new(&left, &b.row(column, k));
                let tolerance = match accuracy {
                    Accuracy::Exact => 0.0,
                    Accuracy::Within(epsilon) => dot.tolerance(epsilon) + epsilon * LEAST_NORMAL,
                };
                Entry {
                    column,
                    value: dot.sum,
                    tolerance,
                }
            };
            spread(n, PRODUCT_LINES, row as u64).map(entry).collect()
        })
    }

    /// The `f16` outputs of a few queries.
    pub fn attention(sizes: Heads, [q, k, v]: [&Noise<f64>; 3]) -> Self {
        let Heads {
            queries,
            keys,
            head_size,
            ..
        } = sizes;
        let rows = sizes.batch * sizes.heads * queries;
        let group = sizes.heads / sizes.key_heads;
        Self::new([rows, head_size], ATTENTION_ROWS, &|row| {
            let first = row / (group * queries) * keys;
            let later = queries - 1 - row % queries;
            let count = if sizes.is_causal { keys - later } else { keys };
            let values = reference::attention(&q.row(row, head_size), k, v, first..first + count);
            // A mean of n normal values is about 1/√n.
            whole_row(values, 2e-3, (count as f64).powf(-0.5))
        })
    }

    /// Whole rows, which `expected` gives by their index. An entry may be out by `tolerance` times
    /// its own size, plus a little for those near zero.
    pub fn rows(shape: [usize; 2], tolerance: f64, expected: &dyn Fn(usize) -> Vec<f64>) -> Self {
        Self::new(shape, OTHER_ROWS, &|row| {
            whole_row(expected(row), tolerance, 1.0 / shape[1] as f64)
        })
    }

    /// Reads the sampled rows, and fails at the first entry that is wrong.
    pub fn check<O: Pod + Into<f64>>(&self, result: &Buffer<O>) -> Result<()> {
        for row in &self.rows {
            let start = row.index * self.columns;
            let found = result.slice(start..start + self.columns)?.read()?;
            row.check(&|column| found[column].into())?;
        }
        Ok(())
    }
}

impl Row {
    fn check(&self, found: &dyn Fn(usize) -> f64) -> Result<()> {
        for entry in &self.entries {
            let found = found(entry.column);
            ensure!(
                (found - entry.value).abs() <= entry.tolerance,
                "wrong result: entry [{}, {}] is {found}, and should be {}",
                self.index,
                entry.column,
                entry.value
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use spirl::Device;

    use super::*;

    fn passes(samples: &Samples, result: &[f32]) -> bool {
        let result = Device::open("sim").unwrap().upload(result).unwrap();
        samples.check(&result).is_ok()
    }

    #[test]
    fn a_product_fails_on_a_wrong_corner_or_a_nan() {
        let a = Noise::repeating(vec![1.0, 2.0, 3.0, 4.0], 4);
        let b = Noise::repeating(vec![5.0, 6.0, 7.0, 8.0], 4);
        let samples = Samples::product(Sizes::cube(2), &a, &b, Accuracy::Within(1e-3));
        assert!(passes(&samples, &[17.0, 23.0, 39.0, 53.01]));
        assert!(!passes(&samples, &[17.0, 23.0, 39.0, 53.1]));
        assert!(!passes(&samples, &[f32::NAN, 23.0, 39.0, 53.0]));
    }

    #[test]
    fn a_causal_mask_ends_at_the_last_key() {
        let sizes = Heads {
            batch: 1,
            heads: 1,
            key_heads: 1,
            queries: 2,
            keys: 3,
            head_size: 1,
            is_causal: true,
        };
        // With equal scores, a query gets the mean of the values that it sees.
        let zeros = Noise::repeating(vec![0.0], 3);
        let values = Noise::repeating(vec![1.0, 3.0, 8.0], 3);
        let samples = Samples::attention(sizes, [&zeros, &zeros, &values]);
        assert!(passes(&samples, &[2.0, 4.0]));
        assert!(!passes(&samples, &[4.0, 4.0]));
    }
}
