//! Writes results. A file appears whole or not at all.

use std::fs;
use std::io::BufWriter;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use npyz::{AutoSerialize, WriterBuilder};
use spirl::Buffer;

use crate::rounding::Factor;

/// The elements that are fetched at a time, so that the host needs no room for a whole result.
const PIECE: usize = 1 << 22;

/// The type of a result in its file.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "each variant is the name of its type")]
pub enum Output {
    F32,
    F64,
    I64,
}

impl Output {
    /// Its name in Rust.
    pub fn name(self) -> &'static str {
        match self {
            Self::F32 => f32::NAME,
            Self::F64 => f64::NAME,
            Self::I64 => i64::NAME,
        }
    }
}

/// A type in which a device works out a result.
pub trait Sum: Factor {
    /// Writes a row-major array from the device to a .npy file.
    fn write_npy(array: &Buffer<Self>, shape: &[usize], output: Output, path: &Path) -> Result<()>;
}

macro_rules! sum {
    ($($ty:ty),*) => {$(
        impl Sum for $ty {
            fn write_npy(
                array: &Buffer<Self>,
                shape: &[usize],
                output: Output,
                path: &Path,
            ) -> Result<()> {
                match output {
                    Output::F32 => write_as::<Self, f32>(path, shape, array),
                    Output::F64 => write_as::<Self, f64>(path, shape, array),
                    Output::I64 => write_as::<Self, i64>(path, shape, array),
                }
            }
        }
    )*};
}

sum!(f32, f64, i64);

fn write_as<T: Factor, O: Factor + AutoSerialize>(
    path: &Path,
    shape: &[usize],
    array: &Buffer<T>,
) -> Result<()> {
    replace(path, |file| {
        let shape: Vec<_> = shape.iter().map(|&extent| extent as u64).collect();
        let options = npyz::WriteOptions::new().default_dtype().shape(&shape);
        let mut writer = options.writer(BufWriter::new(file)).begin_nd()?;
        for start in (0..array.len()).step_by(PIECE) {
            let piece = array.slice(start..array.len().min(start + PIECE))?.read()?;
            for element in piece {
                writer.push(&O::nearest(element.to_number()))?;
            }
        }
        Ok(writer.finish()?)
    })
}

/// Has `fill` write a file.
pub fn replace(path: &Path, fill: impl FnOnce(&mut fs::File) -> Result<()>) -> Result<()> {
    let write = || {
        // The rename would replace a link or a special file, where the user means to write through
        // it.
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        ensure!(path.is_file() || !path.exists(), "it is not a regular file");
        let folder = path
            .parent()
            .filter(|folder| folder.is_dir())
            .context("its folder does not exist")?;

        // `tempfile`'s own files are private to their owner.
        let mut file =
            tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
        fill(file.as_file_mut())?;
        file.as_file().sync_all()?;
        file.persist(&path).map_err(|error| error.error)?;
        Ok(())
    };
    write().with_context(|| format!("{}: cannot write it", path.display()))
}
