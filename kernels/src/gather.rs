//! Copies rows by their indices, in the widest units that their alignment allows.

use spirl::{Result, Slice, SliceMut, prelude::*};

use crate::check;

/// Each invocation copies one unit. A row has `row_len` of them, and `source` has `rows` rows.
#[kernel(workgroup = 256)]
fn gather_rows<U: Pod>(
    source: &[U],
    indices: &[u32],
    output: &mut [U],
    row_len: usize,
    rows: usize,
) {
    let at = global_id().x;
    if at < output.len() {
        let index = indices[at / row_len] as usize;
        assert!(index < rows, "`gather`: an index is past the last row");
        output[at] = source[index * row_len + at % row_len];
    }
}

/// Sets row `i` of `output` to row `indices[i]` of `source`. Rows have `row_len` elements, which may
/// be of any type, such as blocks of quantised weights.
///
/// An index past the last row is a [fault](spirl::Fault), unless the rows are empty.
///
/// ```
/// use spirl::prelude::*;
///
/// let device = Device::best()?;
/// let table = device.upload(&[0, 1, 10, 11, 20, 21])?;
/// let mut rows = device.zeros(4)?;
/// spirl_kernels::gather(&device, 2, &table, &device.upload(&[2, 0])?, &mut rows)?;
/// assert_eq!(rows.read()?, [20, 21, 0, 1]);
/// # Ok::<(), spirl::Error>(())
/// ```
pub fn gather<T: Pod>(
    queue: &impl Queue,
    row_len: usize,
    source: &impl AsSlice<T>,
    indices: &impl AsSlice<u32>,
    output: &mut impl AsSliceMut<T>,
) -> Result<()> {
    check::whole_rows("the source", source.len(), row_len)?;
    check::rows("the output", output.len(), indices.len(), row_len)?;
    if output.is_empty() || size_of::<T>() == 0 {
        return Ok(());
    }
    let mut job = Job {
        source: source.as_slice().cast()?,
        indices: indices.as_slice(),
        output: output.as_slice_mut().cast()?,
        row_bytes: row_len * size_of::<T>(),
    };
    if job.is_made_of::<Vector<u32, 4>>() {
        job.launch::<Vector<u32, 4>>(queue)
    } else if job.is_made_of::<u32>() {
        job.launch::<u32>(queue)
    } else if job.is_made_of::<u16>() {
        job.launch::<u16>(queue)
    } else {
        job.launch::<u8>(queue)
    }
}

/// A gather of rows of bytes.
struct Job<'a> {
    source: Slice<'a, u8>,
    indices: Slice<'a, u32>,
    output: SliceMut<'a, u8>,
    row_bytes: usize,
}

impl Job<'_> {
    /// Whether every row starts and ends at a whole number of `U`s.
    fn is_made_of<U: Pod>(&self) -> bool {
        self.row_bytes.is_multiple_of(size_of::<U>())
            && self.source.cast::<U>().is_ok()
            && self.output.as_slice().cast::<U>().is_ok()
    }

    fn launch<U: Pod + DeviceType>(&mut self, queue: &impl Queue) -> Result<()> {
        let mut output = self.output.as_slice_mut().cast::<U>()?;
        gather_rows::launch::<U>(
            queue,
            Grid::threads(output.len()),
            &self.source.cast::<U>()?,
            &self.indices,
            &mut output,
            self.row_bytes / size_of::<U>(),
            self.source.len() / self.row_bytes,
        )
    }
}
