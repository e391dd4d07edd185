//! The passes of a sort, and the counts from which each finds where its keys go.

use std::mem::swap;

use spirl::{Result, SliceMut, prelude::*};

use super::{
    scatter::{Move, scatter},
    tiling::{MOST_HELD, Pass, Tiling},
};
use crate::{
    exclusive_sum,
    keys::{Bits, DIGIT_BITS, DIGITS, Order},
    machine::Machine,
    runs,
};

/// Counts the keys of each tile that have each digit.
#[kernel(workgroup = tiling.threads)]
fn count_digits<K: Bits>(
    #[comptime] tiling: Tiling,
    #[comptime] order: Order,
    pass: Pass,
    keys: &[K],
    counts: &mut [u32],
) {
    let place = pass.place(tiling);
    let tile = &keys[place.keys.clone()];
    let thread = local_id().x;

    // All the loads start before anything waits for one.
    let mut held = [K::default(); MOST_HELD];
    #[unroll]
    for i in 0..tiling.held {
        held[i] = runs::element(tile, i * tiling.threads + thread, K::default());
    }
    let histogram = shared::<[Atomic<u32>; DIGITS]>();
    tiling.share_digits(|digit| histogram[digit].store(0, Ordering::Relaxed));
    barrier();
    #[unroll]
    for i in 0..tiling.held {
        if i * tiling.threads + thread < tile.len() {
            let digit = held[i].ordinal(order).digit(pass.shift);
            histogram[digit].fetch_add(1, Ordering::Relaxed);
        }
    }
    barrier();
    tiling.share_digits(|digit| {
        counts[place.count(digit)] = histogram[digit].load(Ordering::Relaxed);
    });
}

/// Sorts each row. There are fewer than 2³¹ keys, in whole rows, and as many values if any.
pub fn run<K: Bits, V: Bits>(
    queue: &impl Queue,
    order: Order,
    row_len: usize,
    mut keys: SliceMut<'_, K>,
    mut values: Option<SliceMut<'_, V>>,
) -> Result<()> {
    if keys.is_empty() || row_len == 1 {
        return Ok(());
    }
    let widest = size_of::<K>().max(size_of::<V>());
    let tiling = Tiling::new(Machine::of(queue.device()), row_len, widest);
    let tiles_in_row = row_len.div_ceil(tiling.keys());
    let tiles = keys.len() / row_len * tiles_in_row;
    let grid = Grid::groups(tiles);

    let is_counted = tiles_in_row > 1;
    let table = || is_counted.then(|| queue.scratch::<u32>(tiles * DIGITS));
    let mut counts = table().transpose()?;
    let mut offsets = table().transpose()?;
    let mut spare_keys = queue.scratch::<K>(keys.len())?;
    let spare_values = values.as_ref().map(|_| queue.scratch::<V>(keys.len()));
    let mut spare_values = spare_values.transpose()?;

    // The passes are even in number, so the last one writes to the caller's buffers.
    let mut from_keys = keys.as_slice_mut();
    let mut to_keys = spare_keys.as_slice_mut();
    let mut from_values = values.as_mut().map(AsSliceMut::as_slice_mut);
    let mut to_values = spare_values.as_mut().map(AsSliceMut::as_slice_mut);
    for byte in 0..size_of::<K>() as u32 {
        let pass = Pass {
            row_len: row_len as u32,
            tiles_in_row: tiles_in_row as u32,
            shift: byte * DIGIT_BITS,
        };
        if let (Some(counts), Some(offsets)) = (&mut counts, &mut offsets) {
            count_digits::launch::<K>(queue, grid, tiling, order, pass, &from_keys, counts)?;
            exclusive_sum(queue, counts, offsets)?;
        }
        let offsets = offsets.as_ref().map(|offsets| offsets as _);
        let keys = Host::<Move<K>> {
            from: &from_keys,
            to: &mut to_keys,
        };
        let values = from_values.as_ref().zip(to_values.as_mut());
        let values = values.map(|(from, to)| Host::<Move<V>> { from, to });
        scatter::launch::<K, V>(queue, grid, tiling, order, pass, offsets, keys, values)?;
        swap(&mut from_keys, &mut to_keys);
        swap(&mut from_values, &mut to_values);
    }
    Ok(())
}
