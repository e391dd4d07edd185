//! A stable radix sort, which takes a byte at a time from the least significant.
//!
//! Each pass has three steps:
//!
//! 1. `count_digits` finds how many keys of each tile have each digit.
//! 2. A prefix sum turns those counts into the places where each tile's keys of each digit go. The
//!    counts are laid out by row, then digit, then tile, so one sum serves any number of rows.
//! 3. `scatter` sorts each tile by the digit in workgroup memory, and writes it out in runs.
//!
//! Only the prefix sum waits for other workgroups, and it needs no forward progress. Rows of one
//! tile need only the last step.

pub mod passes;
mod rank;
mod scatter;
mod tiling;

use spirl::{Result, SliceMut, prelude::*};

use crate::{
    SortKey, check, gather,
    keys::{Direction, Order},
};

/// Sorts `keys` in ascending [order](SortKey). It takes scratch memory of about their size.
///
/// ```
/// use spirl::prelude::*;
///
/// let device = Device::best()?;
/// let mut keys = device.upload(&[2.5, -1.0, 0.5f32])?;
/// spirl_kernels::sort(&device, &mut keys)?;
/// assert_eq!(keys.read()?, [-1.0, 0.5, 2.5]);
/// # Ok::<(), spirl::Error>(())
/// ```
pub fn sort<K: SortKey>(queue: &impl Queue, keys: &mut impl AsSliceMut<K>) -> Result<()> {
    rows(queue, Direction::Ascending, keys.len(), keys.as_slice_mut())
}

/// Like [`sort`], with the greatest key first.
pub fn sort_descending<K: SortKey>(
    queue: &impl Queue,
    keys: &mut impl AsSliceMut<K>,
) -> Result<()> {
    rows(
        queue,
        Direction::Descending,
        keys.len(),
        keys.as_slice_mut(),
    )
}

/// Sorts `keys` in ascending [order](SortKey), and moves each of `values` with its key. Equal keys
/// keep their order.
///
/// Values of 4 or 8 bytes move in each pass. Any others are gathered once, at the end.
///
/// ```
/// use spirl::prelude::*;
///
/// let device = Device::best()?;
/// let mut keys = device.upload(&[7, -3, 7, 0])?;
/// let mut values = device.upload(&[0u32, 1, 2, 3])?;
/// spirl_kernels::sort_pairs(&device, &mut keys, &mut values)?;
/// assert_eq!(keys.read()?, [-3, 0, 7, 7]);
/// assert_eq!(values.read()?, [1, 3, 0, 2]);
/// # Ok::<(), spirl::Error>(())
/// ```
pub fn sort_pairs<K: SortKey, V: Pod>(
    queue: &impl Queue,
    keys: &mut impl AsSliceMut<K>,
    values: &mut impl AsSliceMut<V>,
) -> Result<()> {
    let keys = keys.as_slice_mut();
    let values = values.as_slice_mut();
    rows_of_pairs(queue, Direction::Ascending, keys.len(), keys, values)
}

/// Like [`sort_pairs`], with the greatest key first. Equal keys still keep their order.
pub fn sort_pairs_descending<K: SortKey, V: Pod>(
    queue: &impl Queue,
    keys: &mut impl AsSliceMut<K>,
    values: &mut impl AsSliceMut<V>,
) -> Result<()> {
    let keys = keys.as_slice_mut();
    let values = values.as_slice_mut();
    rows_of_pairs(queue, Direction::Descending, keys.len(), keys, values)
}

/// Sorts each row of `keys`, which holds whole rows.
pub fn rows<K: SortKey>(
    queue: &impl Queue,
    direction: Direction,
    row_len: usize,
    keys: SliceMut<'_, K>,
) -> Result<()> {
    check::small("the number of keys", keys.len())?;
    let order = Order::of::<K>(direction);
    passes::run::<K::Bits, u32>(queue, order, row_len, keys.cast()?, None)
}

/// Like [`rows`], with a value for each key.
pub fn rows_of_pairs<K: SortKey, V: Pod>(
    queue: &impl Queue,
    direction: Direction,
    row_len: usize,
    keys: SliceMut<'_, K>,
    mut values: SliceMut<'_, V>,
) -> Result<()> {
    let len = keys.len();
    check::small("the number of keys", len)?;
    if values.len() != len {
        return check::invalid(format!("there are {len} keys, but {} values", values.len()));
    }
    let order = Order::of::<K>(direction);
    let keys = keys.cast::<K::Bits>()?;

    // The conditions are constants, so that rustc compiles only the kernels of one arm.
    if const { size_of::<V>() == 4 } {
        passes::run(queue, order, row_len, keys, Some(values.cast::<u32>()?))
    } else if const { size_of::<V>() == 8 } {
        passes::run(queue, order, row_len, keys, Some(values.cast::<u64>()?))
    } else {
        let mut sources = queue.scratch::<u32>(len)?;
        let mut unsorted = queue.scratch::<V>(len)?;
        number::launch(queue, Grid::threads(len), &mut sources)?;
        passes::run(queue, order, row_len, keys, Some(sources.as_slice_mut()))?;
        queue.copy(&values, &mut unsorted)?;
        gather(queue, 1, &unsorted, &sources, &mut values)
    }
}

/// Sets each element to its own position.
#[kernel(workgroup = 256)]
pub fn number(positions: &mut [u32]) {
    let at = global_id().x;
    if at < positions.len() {
        positions[at] = at as u32;
    }
}
