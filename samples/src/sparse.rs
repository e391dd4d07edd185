//! The `sparse` command: a sparse matrix times a dense one.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use spirl::Device;
use spirl_kernels::SparseMatrix;

use crate::array::{Array, Dimensions};
use crate::rounding::Rounding;
use crate::{devices, files, memory};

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
    let [a_name, b_name] = [&options.a, &options.b].map(|path| path.display());
    let [m, k] = a.shape[..] else {
        bail!("{a_name} must have 2 dimensions, and has {}", a.shape.len())
    };
    let (rows, n, product) = match b.shape[..] {
        [rows] => (rows, 1, vec![m]),
        [rows, n] => (rows, n, vec![m, n]),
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
    let count = a.entries().len();
    ensure!(
        m.max(k).max(count) <= MOST,
        "{a_name} is too large: it may have {MOST} rows, columns and entries"
    );
    devices::announce(device, out)?;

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
        let mut dense =
            memory::zeros_on::<f32>(device, b.len()).with_context(|| b_name.to_string())?;
        dense.write(
            &b_rounding
                .dense(false)
                .with_context(|| b_name.to_string())?,
        )?;
        let matrix =
            upload(device, &a, [m, k], &mut a_rounding).with_context(|| a_name.to_string())?;
        matrix.multiply(device, n, &dense, &mut c)?;
        device.sync()?;
    }
    writeln!(out, "A:      {a_rounding}, with {count} entries")?;
    writeln!(out, "B:      {b_rounding}")?;
    files::write_npy::<f32, f32>(&options.output, &product, &c)?;
    Ok(writeln!(
        out,
        "C:      {dimensions} f32, written to {}",
        options.output.display()
    )?)
}

/// Compresses the rows, whose entries are in order already.
fn upload(
    device: &Device,
    array: &Array,
    [m, k]: [usize; 2],
    rounding: &mut Rounding<'_>,
) -> Result<SparseMatrix> {
    let mut offsets = memory::zeros::<u32>(m + 1)?;
    let mut columns = memory::with_capacity(array.entries().len())?;
    let mut values = memory::with_capacity::<f32>(array.entries().len())?;
    for entry in array.entries() {
        offsets[entry.index / k + 1] += 1;
        columns.push((entry.index % k) as u32);
        values.push(rounding.element(entry)?);
    }
    (0..m).for_each(|row| offsets[row + 1] += offsets[row]);
    Ok(SparseMatrix::from_csr(
        device,
        [m, k],
        &offsets,
        &columns,
        &values,
    )?)
}
