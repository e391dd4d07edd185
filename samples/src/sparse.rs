//! The `sparse` command: a Matrix Market file times a dense matrix.

use std::io::{Cursor, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use spirl::Device;
use spirl_kernels::SparseMatrix;
use sprs::io::{IoError, read_matrix_market_from_bufread as parse};
use sprs::num_kinds::{NumKind, Pattern};
use sprs::{TriMat, TriMatI};

use crate::{devices, files};

#[derive(clap::Args)]
pub struct Options {
    /// The m x k matrix, in Matrix Market's coordinate format
    #[arg(value_name = "A.mtx")]
    a: PathBuf,
    /// The k x n matrix: FILE.npy or FILE.safetensors:TENSOR
    b: PathBuf,
    /// Where the m x n product goes, as f32
    #[arg(short, long, value_name = "C.npy")]
    output: PathBuf,
}

pub fn run(options: &Options, device: &Device, out: &mut impl Write) -> Result<()> {
    let (a_name, b_name) = (options.a.display(), options.b.display());
    let text = std::fs::read(&options.a).context("cannot read it");
    let a = text.and_then(|text| read(&String::from_utf8_lossy(&text))).with_context(|| a_name.to_string())?;
    let b = files::read(&options.b)?;
    let ((m, k), [rows, n]) = (a.shape(), b.shape);
    ensure!(rows == k, "{a_name} is {m} x {k}, so {b_name} must have {k} rows, but it is {rows} x {n}");
    let b = b.round::<f32>(false).with_context(|| b_name.to_string())?;
    devices::announce(device, out)?;

    let indices = |all: &[usize]| all.iter().map(|&index| index as u32).collect::<Vec<_>>();
    let matrix = SparseMatrix::from_coo(device, [m, k], &indices(a.row_inds()), &indices(a.col_inds()), a.data())?;
    let mut c = device.zeros::<f32>(m.saturating_mul(n)).with_context(|| format!("the product is {m} x {n}"))?;
    matrix.multiply(device, n, &device.upload(&b.elements)?, &mut c)?;
    files::write(&options.output, [m, n], &c.read()?)?;
    writeln!(out, "A:      {m} x {k} with {} entries", a.nnz())?;
    Ok(writeln!(out, "C:      {m} x {n} f32, written to {}", options.output.display())?)
}

fn read(text: &str) -> Result<TriMat<f32>> {
    let text = text.trim_start_matches('\u{feff}');
    let lines = || (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty() && !line.starts_with('%'));
    let numbers = |line: &str| line.split_whitespace().map_while(|word| word.parse().ok()).collect::<Vec<usize>>();
    // `sprs` trusts the sizes: it hangs without them, and panics on an entry outside them.
    let Some([m, k, count]) = lines().next().and_then(|(_, line)| <[usize; 3]>::try_from(numbers(line)).ok()) else {
        bail!("it does not start with rows, columns and entries, as Matrix Market's coordinate format does");
    };
    let found = lines().count() - 1;
    ensure!(found == count, "it announces {count} entries, and has {found}");
    for (number, line) in lines().skip(1) {
        if let [row, column, ..] = numbers(line)[..] {
            let is_inside = (1..=m).contains(&row) && (1..=k).contains(&column);
            ensure!(is_inside, "line {number}: ({row}, {column}) is outside its {m} x {k}, which count from 1");
        }
    }

    let mut cursor = Cursor::new(text);
    let reader = &mut cursor;
    let mut attempt = |kind| {
        reader.set_position(0);
        match kind {
            NumKind::Integer => parse(reader).map(|matrix| convert(&matrix, |value: i64| value as f32)),
            NumKind::Pattern => parse(reader).map(|matrix| convert(&matrix, |_: Pattern| 1.0)),
            _ => parse(reader),
        }
    };
    let parsed = files::without_overflow(|| match attempt(NumKind::Float) {
        Err(IoError::MismatchedMatrixMarketRead(_, kind)) => attempt(kind),
        parsed => parsed,
    });
    let parsed = parsed.map_err(|_| anyhow!("it is symmetric, but {m} x {k} is not square"))?;
    let (number, line) = (1..).zip(text[..cursor.position() as usize].lines()).last().unwrap_or_default();
    let matrix = parsed.map_err(|error| match error {
        IoError::MismatchedMatrixMarketRead(..) => anyhow!("its values are complex, and must be real"),
        _ => anyhow!("line {number} is not valid Matrix Market: `{line:.80}`"),
    })?;
    match matrix.triplet_iter().find(|(value, _)| value.is_infinite()) {
        Some((_, (row, column))) => bail!("the entry at ({}, {}) is too large for f32", row + 1, column + 1),
        None => Ok(matrix),
    }
}

fn convert<T: Copy>(matrix: &TriMatI<T, usize>, to_f32: impl Fn(T) -> f32) -> TriMat<f32> {
    let values = matrix.data().iter().copied().map(to_f32).collect();
    TriMat::from_triplets(matrix.shape(), matrix.row_inds().into(), matrix.col_inds().into(), values)
}
