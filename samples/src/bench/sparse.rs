//! The library's sparse product.

use anyhow::{Result, ensure};
use spirl::Buffer;
use spirl_kernels::SparseMatrix;

use super::contest::{Bench, Rival};
use crate::reference::{Noise, spread};

/// The entries in each row.
const ENTRIES: usize = 64;

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    if !bench.wants("sparse") {
        return Ok(());
    }
    let device = bench.device;
    let side = bench.side(32768);
    let n = bench.side(128);
    let mut rng = fastrand::Rng::with_seed(9);
    let columns: Vec<_> = (0..side * ENTRIES)
        .map(|_| rng.u32(..side as u32))
        .collect();
    let values: Vec<_> = (0..side * ENTRIES).map(|_| rng.f32() - 0.5).collect();
    let offsets: Vec<_> = (0..=side).map(|row| (row * ENTRIES) as u32).collect();
    let a = SparseMatrix::from_csr(device, [side; 2], &offsets, &columns, &values)?;
    let dense = Noise::new(3, side * n, |x| x);
    let is_right = |c: &Buffer<f32>| {
        for row in spread(side, 64, 1) {
            for (column, found) in c
                .slice(row * n..(row + 1) * n)?
                .read()?
                .into_iter()
                .enumerate()
            {
                let term = |entry: usize| {
                    f64::from(values[entry])
                        * f64::from(dense.at(columns[entry] as usize * n + column))
                };
                let expected: f64 = (row * ENTRIES..(row + 1) * ENTRIES).map(term).sum();
                ensure!(
                    (f64::from(found) - expected).abs() < 1e-4,
                    "wrong result: [{row}, {column}] is {found}, not {expected}"
                );
            }
        }
        Ok(())
    };
    let b = dense.upload(device)?;
    let work = (2.0 * (side * ENTRIES * n) as f64, "FLOPS");
    let ours = Rival::new(
        "spirl",
        work,
        device.zeros(side * n)?,
        |c| Ok(a.multiply(device, n, &b, c)?),
        is_right,
    );
    bench.contest(
        "sparse",
        &format!("{side}² with {ENTRIES} entries in a row, times {n} columns of f32"),
        &[ours],
    )
}
