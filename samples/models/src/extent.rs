//! The bytes of one tensor in a file. They go to a device in pieces, so the host never holds a
//! whole model.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use bytemuck::{cast_slice, pod_collect_to_vec};
use half::{bf16, f16, slice::HalfFloatSliceExt, vec::HalfFloatVecExt};
use spirl::SliceMut;

/// A piece this small is still in the processor's cache when it is copied on.
const PIECE_BYTES: usize = 4 << 20;

const UNREADABLE: &str = "cannot read it";

/// The floats that a file may hold.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum FloatType {
    F32,
    F16,
    Bf16,
}

impl FloatType {
    fn widen(self, bytes: &[u8]) -> Vec<f32> {
        match self {
            Self::F32 => pod_collect_to_vec(bytes),
            Self::F16 => pod_collect_to_vec::<_, f16>(bytes).to_f32_vec(),
            Self::Bf16 => pod_collect_to_vec::<_, bf16>(bytes).to_f32_vec(),
        }
    }

    fn round(self, bytes: &[u8]) -> Result<Vec<f16>> {
        let halves = Vec::<f16>::from_f32_slice(&self.widen(bytes));
        ensure!(
            halves.iter().all(|half| half.is_finite()),
            "it has an element that f16 cannot hold"
        );
        Ok(halves)
    }
}

/// A range of a file.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Extent {
    pub path: PathBuf,
    pub start: u64,
    pub len: usize,
}

impl Extent {
    fn open(&self) -> Result<File> {
        let mut file = File::open(&self.path).context(UNREADABLE)?;
        file.seek(SeekFrom::Start(self.start))?;
        Ok(file)
    }

    /// Its bytes.
    pub fn read(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.len];
        self.open()?.read_exact(&mut bytes).context(UNREADABLE)?;
        Ok(bytes)
    }

    /// The floats that it holds.
    pub fn floats(&self, stored: FloatType) -> Result<Vec<f32>> {
        Ok(stored.widen(&self.read()?))
    }
}

/// Copies matrices of one size to a device, a row of each in turn. Each has so many `rows`. If they
/// are `rounded_from` a type, the device gets `f16`s.
pub fn upload_rows(
    matrices: &[&Extent],
    rows: usize,
    rounded_from: Option<FloatType>,
    mut to: SliceMut<'_, u8>,
) -> Result<()> {
    let open = |matrix: &&Extent| Ok(BufReader::with_capacity(1 << 17, matrix.open()?));
    let mut files = matrices.iter().map(open).collect::<Result<Vec<_>>>()?;
    let row_len = matrices[0].len / rows;
    let turn_len = row_len * matrices.len();
    let turns = PIECE_BYTES.div_ceil(turn_len).min(rows);
    let mut piece = vec![0; turns * turn_len];
    let mut done = 0;
    for first in (0..rows).step_by(turns) {
        piece.truncate((rows - first) * turn_len);
        for turn in piece.chunks_mut(turn_len) {
            for (row, file) in turn.chunks_mut(row_len).zip(&mut files) {
                file.read_exact(row).context(UNREADABLE)?;
            }
        }
        let halves = rounded_from
            .map(|stored| stored.round(&piece))
            .transpose()?;
        let bytes = halves.as_deref().map_or(&*piece, cast_slice);
        to.slice_mut(done..done + bytes.len())?.write(bytes)?;
        done += bytes.len();
    }
    Ok(())
}
