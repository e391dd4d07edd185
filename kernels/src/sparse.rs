//! The product of a sparse matrix and a dense one.

use spirl::{Result, prelude::*};

use crate::{Real, check, runs};

const THREADS: usize = 128;

/// The columns of the result that an invocation sums.
const RUN: usize = 4;

/// The entries of a row that an invocation has in flight at once.
const ENTRIES: usize = 4;

/// One stored element of a row.
#[derive(DeviceType, Clone, Copy, Pod, spirl::Zeroable)]
#[repr(C)]
struct Entry {
    column: u32,
    value: f32,
}

/// A sparse matrix on a device. It is checked once, on the host, and held row by row whichever form
/// it came in.
///
/// ```
/// use spirl::prelude::*;
/// use spirl_kernels::SparseMatrix;
///
/// let device = Device::best()?;
/// let a = SparseMatrix::from_coo(&device, [2, 2], &[1, 0], &[0, 1], &[3.0f32, 2.0])?;
/// let mut c = device.zeros(2)?;
/// a.multiply(&device, 1, &device.upload(&[10.0f32, 100.0])?, &mut c)?;
/// assert_eq!(c.read()?, [200.0, 30.0]);
/// # Ok::<(), spirl::Error>(())
/// ```
#[derive(Debug)]
#[doc(alias = "sparse_matmul")]
pub struct SparseMatrix {
    shape: [usize; 2],
    offsets: Buffer<u32>,
    entries: Buffer<Entry>,
}

/// A *team* of invocations takes a row: `across` side by side over the columns, times `split` over
/// the entries.
#[kernel(workgroup = THREADS)]
fn multiply<T: Real>(
    #[comptime] across: usize,
    #[comptime] split: usize,
    #[comptime] is_whole: bool,
    offsets: &[u32],
    entries: &[Entry],
    b: &[T],
    c: &mut [T],
    n: u32,
) {
    let (own, n) = (workgroup::index(), n as usize);
    let (row, turn) = (
        (workgroup_id().x * THREADS + own) / (across * split),
        own / across % split,
    );
    let column = (workgroup_id().y * across + own % across) * RUN;
    let is_inside = row + 1 < offsets.len() && column < n;

    let mut sums = [0.0f32; RUN];
    if is_inside {
        let entries = &entries[offsets[row] as usize..offsets[row + 1] as usize];
        let mut add = |entry: Entry| {
            let run: [T; RUN] = runs::load(
                &b[entry.column as usize * n..][..n],
                column,
                T::ZERO,
                is_whole,
            );
            sums = std::array::from_fn(|i| entry.value.mul_add(Float::to_f32(run[i]), sums[i]));
        };
        for some in entries.chunks_exact(ENTRIES * split) {
            #[unroll]
            for i in 0..ENTRIES {
                add(some[i * split + turn]);
            }
        }
        for at in (entries.len() / (ENTRIES * split) * (ENTRIES * split) + turn..entries.len())
            .step_by(split)
        {
            add(entries[at]);
        }
    }
    #[unroll]
    for round in 0..split.ilog2() {
        let other = subgroup::shuffle_xor(sums, across << round);
        sums = std::array::from_fn(|i| sums[i] + other[i]);
    }
    if is_inside && turn == 0 {
        runs::store(
            &mut c[row * n..][..n],
            column,
            sums.map(T::from_f32),
            is_whole,
        );
    }
}

/// A few entries can claim billions of rows, so running out of the host's memory must be an error
/// and not an abort.
fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut all = Vec::new();
    let bytes = items.len() * size_of::<T>();
    let no_room = |_| {
        spirl::Error::Limit(format!(
            "out of memory: the host has no {bytes} bytes for a sparse matrix"
        ))
    };
    all.try_reserve_exact(items.len()).map_err(no_room)?;
    all.extend(items);
    Ok(all)
}

#[inline]
fn check_indices(what: &str, indices: &[u32], limit: usize) -> Result<()> {
    match indices.iter().position(|&index| index as usize >= limit) {
        Some(entry) => check::invalid(format!(
            "entry {entry} is in {what} {}, but the matrix has {limit} {what}s",
            indices[entry]
        )),
        None => Ok(()),
    }
}

impl SparseMatrix {
    /// From coordinates: entry `i` is `values[i]`, in `rows[i]` and `columns[i]`. They may come in
    /// any order, and those in one place add up. The sides and the number of entries must each be
    /// less than 2³¹.
    pub fn from_coo<T: Real>(
        device: &Device,
        shape: [usize; 2],
        rows: &[u32],
        columns: &[u32],
        values: &[T],
    ) -> Result<Self> {
        check_entries(shape, columns, values.len())?;
        if rows.len() != values.len() {
            return check::invalid(format!(
                "there are {} values, but {} row indices",
                values.len(),
                rows.len()
            ));
        }
        check_indices("row", rows, shape[0])?;
        let mut offsets = collect(std::iter::repeat_n(0, shape[0] + 1))?;
        rows.iter().for_each(|&row| offsets[row as usize + 1] += 1);
        (0..shape[0]).for_each(|row| offsets[row + 1] += offsets[row]);
        let mut order = collect(0..values.len())?;
        order.sort_unstable_by_key(|&entry| (rows[entry], entry));
        Self::upload(
            device,
            shape,
            &offsets,
            order
                .into_iter()
                .map(|entry| (columns[entry], values[entry])),
        )
    }

    /// From compressed rows: the entries of row `r` are those from `offsets[r]` up to
    /// `offsets[r + 1]`.
    pub fn from_csr<T: Real>(
        device: &Device,
        shape: [usize; 2],
        offsets: &[u32],
        columns: &[u32],
        values: &[T],
    ) -> Result<Self> {
        check_entries(shape, columns, values.len())?;
        if offsets.len() != shape[0] + 1 {
            return check::invalid(format!(
                "{} rows take one more offset than that, not {}",
                shape[0],
                offsets.len()
            ));
        }
        if let Some(row) = offsets.windows(2).position(|pair| pair[0] > pair[1]) {
            return check::invalid(format!(
                "row {row} starts at {}, after its end at {}",
                offsets[row],
                offsets[row + 1]
            ));
        }
        let (first, last) = (offsets[0], offsets[shape[0]]);
        if (first, last as usize) != (0, values.len()) {
            return check::invalid(format!(
                "the offsets run from {first} to {last}, but there are {} entries",
                values.len()
            ));
        }
        Self::upload(
            device,
            shape,
            offsets,
            columns.iter().copied().zip(values.iter().copied()),
        )
    }

    fn upload<T: Real>(
        device: &Device,
        shape: [usize; 2],
        offsets: &[u32],
        entries: impl ExactSizeIterator<Item = (u32, T)>,
    ) -> Result<Self> {
        let entries = collect(entries.map(|(column, value)| Entry {
            column,
            value: Float::to_f32(value),
        }))?;
        Ok(Self {
            shape,
            offsets: device.upload(offsets)?,
            entries: device.upload(&entries)?,
        })
    }

    /// Its rows and its columns.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// Starts `C = self * B`, summed in `f32`. `B` and `C` are row-major, with `n` columns.
    pub fn multiply<T: Real>(
        &self,
        queue: &impl Queue,
        n: usize,
        b: &impl AsSlice<T>,
        c: &mut impl AsSliceMut<T>,
    ) -> Result<()> {
        let ([rows, columns], lanes) = (self.shape, queue.device().target().subgroup_size as usize);
        check::input("B", &[(columns, n), (n, 1)], b.len())?;
        check::output("C", &[(rows, n), (n, 1)], c.len())?;
        // Lanes that the columns leave idle share the entries of a row, as far as an average row
        // has enough.
        let across = n.div_ceil(RUN).next_power_of_two().min(lanes);
        let split = (self.entries.len() / rows.max(1) / ENTRIES)
            .next_power_of_two()
            .min(lanes / across);
        let grid = Grid::groups([
            (rows * across * split).div_ceil(THREADS),
            n.div_ceil(across * RUN),
        ]);
        let (is_whole, n) = (n.is_multiple_of(RUN), check::small("n", n)?);
        multiply::launch(
            queue,
            grid,
            across,
            split,
            is_whole,
            &self.offsets,
            &self.entries,
            b,
            c,
            n,
        )
    }
}

fn check_entries(shape: [usize; 2], columns: &[u32], count: usize) -> Result<()> {
    check::small("the number of rows", shape[0])?;
    check::small("the number of columns", shape[1])?;
    check::small("the number of entries", count)?;
    if columns.len() != count {
        return check::invalid(format!(
            "there are {count} values, but {} column indices",
            columns.len()
        ));
    }
    check_indices("column", columns, shape[1])
}
