//! A product of random square matrices, with a check that looks at every row and column of it.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use spirl::f16;

use crate::noise::Element;
use crate::reference::Dot;

/// The entries that are checked along each edge of the product, besides its corners.
const ALONG_AN_EDGE: usize = 64;

/// The error that an entry may have, however small its terms.
const LEAST_TOLERANCE: f64 = 1e-7;

/// Random square factors, with no period.
pub struct Factors {
    size: usize,
    /// The left factor.
    pub a: Vec<f16>,
    /// The right factor, stored transposed.
    pub b: Vec<f16>,
}

/// What a check found.
pub struct Checked {
    /// How many entries it looked at.
    pub entries: usize,
    /// The norm of the errors over that of the entries.
    pub relative_error: f64,
}

impl Factors {
    /// The same matrices on every run. `size` is not zero.
    pub fn new(size: usize) -> Self {
        Self {
            size,
            a: f16::draw(1, size * size),
            b: f16::draw(2, size * size),
        }
    }

    /// The floating-point operations in their product.
    pub fn operations(&self) -> f64 {
        2.0 * (self.size as f64).powi(3)
    }

    /// Checks the corners, entries on each edge, and one in every row and column.
    pub fn check(&self, product: &[f32]) -> Result<Checked> {
        let places = self.places_to_check();
        let mut squared_errors = 0.0;
        let mut squared_entries = 0.0;
        for &(row, column) in &places {
            let dot = self.entry(row, column);
            let expected = dot.sum;
            let found = f64::from(product[row * self.size + column]);
            let error = (found - expected).abs();
            ensure!(
                error <= dot.tolerance(f32::EPSILON.into()) + LEAST_TOLERANCE,
                "wrong result: entry [{row}, {column}] is {found}, and should be {expected}"
            );
            squared_errors += error * error;
            squared_entries += expected * expected;
        }
        Ok(Checked {
            entries: places.len(),
            relative_error: (squared_errors / squared_entries).sqrt(),
        })
    }

    fn entry(&self, row: usize, column: usize) -> Dot {
        let a = &self.a[row * self.size..][..self.size];
        let b = &self.b[column * self.size..][..self.size];
        Dot::of_terms(a.iter().zip(b).map(|(a, b)| a.to_f64() * b.to_f64()))
    }

    /// Rows and columns. A random permutation gives each row a column of its own.
    fn places_to_check(&self) -> BTreeSet<(usize, usize)> {
        let last = self.size - 1;
        let mut columns: Vec<_> = (0..self.size).collect();
        fastrand::Rng::with_seed(3).shuffle(&mut columns);
        let along = columns.iter().copied().take(ALONG_AN_EDGE).chain([0, last]);
        let edges = along.flat_map(|i| [(0, i), (last, i), (i, 0), (i, last)]);
        edges.chain(columns.iter().copied().enumerate()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_check_sees_a_wrong_corner_row_or_column() {
        let factors = Factors::new(100);
        let right: Vec<_> = (0..100 * 100)
            .map(|i| factors.entry(i / 100, i % 100).sum as f32)
            .collect();
        let passes = |is_wrong: fn(usize) -> bool, error: f32| {
            let mut product = right.clone();
            for i in (0..product.len()).filter(|&i| is_wrong(i)) {
                product[i] += error;
            }
            factors.check(&product).is_ok()
        };
        assert!(passes(|_| false, 0.0));
        assert!(!passes(|i| i == 9999, f32::NAN));
        assert!(!passes(|i| i / 100 == 37, 0.01));
        assert!(!passes(|i| i % 100 == 53, 0.01));
    }
}
