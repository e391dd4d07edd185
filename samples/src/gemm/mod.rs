//! The `gemm` command: the product of a user's matrices.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use spirl::{Buffer, Device, bf16, f16};
use spirl_kernels::Gemm;

use crate::matrix::{Elements, Factor, Matrix};
use crate::{devices, files};

#[derive(clap::Args)]
#[command(after_help = "The factors are rounded to f16, or stay bf16 if both are. The sums are in f32.")]
pub struct Options {
    /// The m x k matrix: FILE.npy or FILE.safetensors:TENSOR (a file's only tensor needs no name)
    a: PathBuf,
    /// The k x n matrix, likewise
    b: PathBuf,
    /// Take B as n x k, as a linear layer stores its weights
    #[arg(long)]
    transpose_b: bool,
    /// Where the m x n product goes, as f32
    #[arg(short, long, value_name = "C.npy")]
    output: PathBuf,
}

pub fn run(options: &Options, device: &Device, out: &mut impl Write) -> Result<()> {
    let (a, b) = (files::read(&options.a)?, files::read(&options.b)?);
    let [m, n, k] = sizes(options, a.shape, b.shape)?;
    let len = m.checked_mul(n).with_context(|| {
        format!("the product of {} and {}, {m} x {n}, is impossibly large", options.a.display(), options.b.display())
    })?;
    devices::announce(device, out)?;

    // The kernel is tuned for B stored as n x k, and a transpose costs little beside the rounding.
    let (gemm, transpose) = (Gemm::new(m, n, k).transpose_b(true), !options.transpose_b);
    let mut c = device.zeros::<f32>(len).with_context(|| format!("the product is {m} x {n}"))?;
    let path = if let (Elements::BF16(_), Elements::BF16(_)) = (&a.elements, &b.elements) {
        let a = upload::<bf16>(device, "A", &options.a, a, false, out)?;
        let b = upload::<bf16>(device, "B", &options.b, b, transpose, out)?;
        gemm.launch(device, &a, &b, &mut c)?;
        devices::path::<bf16>(device)
    } else {
        let a = upload::<f16>(device, "A", &options.a, a, false, out)?;
        let b = upload::<f16>(device, "B", &options.b, b, transpose, out)?;
        gemm.launch(device, &a, &b, &mut c)?;
        devices::path::<f16>(device)
    };
    writeln!(out, "path:   {path}")?;
    files::write(&options.output, [m, n], &c.read()?)?;
    Ok(writeln!(out, "C:      {m} x {n} f32, written to {}", options.output.display())?)
}

/// `[m, n, k]`, if the shapes fit each other.
fn sizes(options: &Options, [m, k]: [usize; 2], [rows, columns]: [usize; 2]) -> Result<[usize; 3]> {
    let (inner, n, axis, remedy) =
        if options.transpose_b { (columns, rows, "columns", "drop") } else { (rows, columns, "rows", "add") };
    if inner != k {
        let (a, b) = (options.a.display(), options.b.display());
        let hint = if n == k { format!("; {remedy} --transpose-b to make them fit") } else { String::new() };
        bail!("{a} is {m} x {k}, so {b} must have {k} {axis}, but it is {rows} x {columns}{hint}");
    }
    Ok([m, n, k])
}

/// Rounds a factor, says what that did, and moves it to the device.
fn upload<T: Factor>(
    device: &Device,
    label: &str,
    source: &Path,
    matrix: Matrix,
    transpose: bool,
    out: &mut impl Write,
) -> Result<Buffer<T>> {
    let name = || source.display().to_string();
    let rounded = matrix.round::<T>(transpose).with_context(name)?;
    let ([rows, columns], from) = (matrix.shape, matrix.elements.type_name());
    write!(out, "{label}:      {rows} x {columns} {from}")?;
    if from != T::NAME {
        write!(out, ", rounded to {}", T::NAME)?;
    }
    if rounded.vanished > 0 {
        write!(out, " ({} too small for it became zero)", rounded.vanished)?;
    }
    writeln!(out)?;
    device.upload(&rounded.elements).with_context(name)
}
