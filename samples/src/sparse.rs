//! The `sparse` command: a sparse matrix times a dense one.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use spirl::{Buffer, Device};
use spirl_kernels::SparseMatrix;
use spirl_sample_host::array::Dimensions;
use spirl_sample_host::files::{self, Output, Sum};
use spirl_sample_host::memory;
use spirl_sample_host::rounding::{Axes, Factor, Rounding};

use crate::devices;

/// The library's indices have 31 bits.
const MOST: usize = i32::MAX as usize;

#[derive(clap::Args)]
#[command(after_help = "Both factors are rounded to f32.")]
pub struct Options {
    /// The m x k matrix: a Matrix Market file, a .npz file from scipy, or any other that `gemm`
    /// reads
    #[arg(value_name = "A.mtx")]
    a: PathBuf,
    /// The k x n matrix, or a vector of k: any file that `gemm` reads
    b: PathBuf,
    /// Where the m x n product goes, as f32
    #[arg(short, long, value_name = "C.npy")]
    output: PathBuf,
}

pub fn run(options: &Options, device: &Device, out: &mut impl Write) -> Result<()> {
    let a = files::read(&options.a)?;
    let b = files::read(&options.b)?;
    let a_name = options.a.display();
    let b_name = options.b.display();
    let [m, k] = a.shape[..] else {
        bail!("{a_name} must have 2 dimensions, and has {}", a.shape.len())
    };
    let (rows, n) = match b.shape[..] {
        [rows] => (rows, 1),
        [rows, n] => (rows, n),
        _ => bail!(
            "{b_name} must have 1 or 2 dimensions, and has {}",
            b.shape.len()
        ),
    };
    ensure!(
        rows == k,
        "{a_name} is {m} x {k}, so {b_name} must have {k} rows, but it is {}",
        Dimensions(&b.shape)
    );
    let count = a.entry_count();
    ensure!(
        m.max(k).max(count) <= MOST,
        "{a_name} is too large: it may have {MOST} rows, columns and entries"
    );
    devices::announce(device, out)?;

    // The product of a vector is a vector.
    let product = [&[m], &b.shape[1..]].concat();
    let dimensions = Dimensions(&product);
    let c = dimensions
        .count()
        .and_then(|len| memory::zeros_on::<f32>(device, len));
    let mut c = c.with_context(|| {
        format!("the product of {a_name} and {b_name}, {dimensions}, is too large")
    })?;
    let mut a_rounding = Rounding::new(&a);
    let mut b_rounding = Rounding::new(&b);
    if !c.is_empty() {
        let dense = upload_dense(device, b.element_count(), &mut b_rounding)
            .with_context(|| b_name.to_string())?;
        let matrix =
            upload_sparse(device, m, k, &mut a_rounding).with_context(|| a_name.to_string())?;
        matrix.multiply(device, n, &dense, &mut c)?;
        device.sync()?;
    }
    writeln!(out, "A:      {a_rounding}, with {count} entries")?;
    writeln!(out, "B:      {b_rounding}")?;
    f32::write_npy(&c, &product, Output::F32, &options.output)?;
    Ok(writeln!(
        out,
        "C:      {dimensions} f32, written to {}",
        options.output.display()
    )?)
}

fn upload_dense(device: &Device, len: usize, rounding: &mut Rounding<'_>) -> Result<Buffer<f32>> {
    let mut buffer = memory::zeros_on(device, len)?;
    buffer.write(&f32::dense(rounding, Axes::Kept)?)?;
    Ok(buffer)
}

fn upload_sparse(
    device: &Device,
    m: usize,
    k: usize,
    rounding: &mut Rounding<'_>,
) -> Result<SparseMatrix> {
    let rows = rounding.compressed_rows(m, k)?;
    let matrix = SparseMatrix::from_csr(device, [m, k], &rows.offsets, &rows.columns, &rows.values);
    Ok(matrix?)
}
