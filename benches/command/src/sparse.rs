//! The library's sparse product.

use anyhow::{Result, ensure};
use spirl::Buffer;
use spirl_kernels::SparseMatrix;
use spirl_measure::noise::{Noise, RandomRows, spread};
use spirl_measure::reference;
use spirl_measure::timing::{Amount, Unit};

use crate::contest::{Bench, Rival};

/// The entries in each row.
const ENTRIES: usize = 64;

/// The rows of the product that a check looks at, besides the first and the last.
const CHECKED_ROWS: usize = 64;

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    if !bench.wants("sparse") {
        return Ok(());
    }
    let device = bench.device;
    let side = bench.side(32768);
    let n = bench.side(128);
    let rows = RandomRows::new(9, side, ENTRIES);
    let a = SparseMatrix::from_csr(
        device,
        [side; 2],
        &rows.offsets,
        &rows.columns,
        &rows.values,
    )?;
    let dense = Noise::<f32>::new(3, side * n);
    let b = dense.upload(device)?;
    let dense = dense.widened();
    let ours = Rival::new(
        "spirl",
        Amount::new(2.0 * (side * ENTRIES * n) as f64, Unit::FloatOperations),
        device.zeros(side * n)?,
        |c| Ok(a.multiply(device, n, &b, c)?),
        |c| check(c, &rows, &dense, n),
    );
    let title = format!("{side}² with {ENTRIES} entries in a row, times {n} columns of f32");
    bench.contest("sparse", &title, &[ours])
}

fn check(c: &Buffer<f32>, a: &RandomRows, b: &Noise<f64>, n: usize) -> Result<()> {
    for row in spread(c.len() / n, CHECKED_ROWS, 1) {
        let entries = row * ENTRIES..(row + 1) * ENTRIES;
        let expected = reference::sparse_row(&a.columns[entries.clone()], &a.values[entries], b, n);
        let found = c.slice(row * n..(row + 1) * n)?.read()?;
        for (column, (found, expected)) in found.into_iter().zip(expected).enumerate() {
            ensure!(
                (f64::from(found) - expected).abs() < 1e-4,
                "wrong result: [{row}, {column}] is {found}, not {expected}"
            );
        }
    }
    Ok(())
}
