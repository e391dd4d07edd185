//! What the library's kernels should give, worked out plainly in `f64`.

use std::ops::Range;

use crate::noise::Noise;

/// A dot product.
#[derive(Clone, Copy)]
pub struct Dot {
    /// The sum of its terms.
    pub sum: f64,
    /// The sum of their magnitudes, which bounds the rounding errors.
    pub magnitude: f64,
}

impl Dot {
    /// The dot product of two vectors of one length.
    pub fn new(a: &[f64], b: &[f64]) -> Self {
        Self::of_terms(a.iter().zip(b).map(|(a, b)| a * b))
    }

    pub(crate) fn of_terms(terms: impl Iterator<Item = f64>) -> Self {
        let mut dot = Self {
            sum: 0.0,
            magnitude: 0.0,
        };
        for term in terms {
            dot.sum += term;
            dot.magnitude += term.abs();
        }
        dot
    }

    /// How far a result may be from the sum, if it is rounded to a float with this `epsilon`.
    pub fn tolerance(self, epsilon: f64) -> f64 {
        // The first term allows for `f32` sums that truncate, as matrix units' do.
        1e-5 * self.magnitude + epsilon * self.sum.abs()
    }
}

/// The softmax of values that are too small to overflow.
pub fn softmax(row: &[f64]) -> Vec<f64> {
    let total: f64 = row.iter().map(|x| x.exp()).sum();
    row.iter().map(|x| x.exp() / total).collect()
}

/// A row divided by its root mean square, and multiplied by the weights.
pub fn rms_norm(row: &[f64], weights: &[f64], epsilon: f64) -> Vec<f64> {
    let mean_square = Dot::new(row, row).sum / row.len() as f64;
    let deviation = (mean_square + epsilon).sqrt();
    row.iter()
        .zip(weights)
        .map(|(x, weight)| x / deviation * weight)
        .collect()
}

/// [`rms_norm`] of a row less its mean, plus the biases.
pub fn layer_norm(row: &[f64], weights: &[f64], biases: &[f64], epsilon: f64) -> Vec<f64> {
    let mean = row.iter().sum::<f64>() / row.len() as f64;
    let centred: Vec<_> = row.iter().map(|x| x - mean).collect();
    let scaled = rms_norm(&centred, weights, epsilon);
    scaled
        .iter()
        .zip(biases)
        .map(|(x, bias)| x + bias)
        .collect()
}

/// What one query makes of the rows `seen` of the keys and the values.
pub fn attention(
    query: &[f64],
    keys: &Noise<f64>,
    values: &Noise<f64>,
    seen: Range<usize>,
) -> Vec<f64> {
    let head = query.len();
    let score = |key| Dot::new(query, &keys.row(key, head)).sum / (head as f64).sqrt();
    let scores: Vec<_> = seen.clone().map(score).collect();
    weighted_rows(values, head, seen.zip(softmax(&scores)))
}

/// One row of a sparse matrix, given by its entries, times a dense matrix of `n` columns.
pub fn sparse_row(columns: &[u32], values: &[f32], dense: &Noise<f64>, n: usize) -> Vec<f64> {
    let entries = columns.iter().zip(values);
    weighted_rows(
        dense,
        n,
        entries.map(|(&column, &value)| (column as usize, value.into())),
    )
}

/// The sum of some rows of a matrix, each of which comes with its weight.
fn weighted_rows(
    matrix: &Noise<f64>,
    columns: usize,
    rows: impl Iterator<Item = (usize, f64)>,
) -> Vec<f64> {
    let mut sums = vec![0.0; columns];
    for (row, weight) in rows {
        for (column, sum) in sums.iter_mut().enumerate() {
            *sum += weight * matrix.at(row * columns + column);
        }
    }
    sums
}
