//! Moves a tile's keys and values to their places for one digit.
//!
//! They pass through workgroup memory in sorted order, so that neighbouring invocations write
//! neighbouring elements. The values use that memory after the keys, which lets a tile be larger.

use spirl::prelude::*;

use super::{
    rank::{position, rank},
    tiling::{MOST_HELD, Pass, Tiling},
};
use crate::{
    keys::{Bits, DIGITS, Order},
    runs,
};

/// What a pass reads, and where it writes that.
#[derive(DeviceType)]
pub struct Move<'a, T> {
    pub from: &'a [T],
    pub to: &'a mut [T],
}

/// `offsets` says where each tile's first key of each digit goes. Rows of one tile need none.
#[kernel(workgroup = tiling.threads)]
pub fn scatter<K: Bits, V: Bits>(
    #[comptime] tiling: Tiling,
    #[comptime] order: Order,
    pass: Pass,
    offsets: Option<&[u32]>,
    keys: Move<'_, K>,
    values: Option<Move<'_, V>>,
) {
    let place = pass.place(tiling);
    let thread = workgroup::index();
    let digit_of = |key: K| key.ordinal(order).digit(pass.shift);

    // The padding of a row's last tile sorts last, so its places are past the end of the row.
    let held = load(tiling, &keys.from[place.keys.clone()], K::last(order));
    let bases = shared::<[u32; DIGITS]>();
    tiling.share_digits(|digit| {
        bases[digit] = offsets.map_or(0, |offsets| offsets[place.count(digit)]);
    });
    let ranks = rank(tiling, held, |key| digit_of(key), bases);

    let planes = const { size_of::<K>().div_ceil(4) }.max(const { size_of::<V>().div_ceil(4) });
    let stage = shared_slice::<u32>(planes * tiling.keys());
    put(tiling, stage, held, ranks);
    // These loads are in flight while the keys are written.
    let carried = match &values {
        Some(values) => load(tiling, &values.from[place.keys.clone()], V::default()),
        None => [V::default(); MOST_HELD],
    };
    barrier();

    let to = &mut keys.to[..place.row_end];
    let mut targets = [0; MOST_HELD];
    #[unroll]
    for i in 0..tiling.held {
        let slot = i * tiling.threads + thread;
        let key = take(tiling, stage, slot);
        let base = match offsets {
            Some(_) => bases[digit_of(key)],
            None => place.keys.start as u32,
        };
        targets[i] = base.wrapping_add(slot as u32);
        if (targets[i] as usize) < to.len() {
            to[targets[i] as usize] = key;
        }
    }

    if let Some(values) = values {
        barrier();
        put(tiling, stage, carried, ranks);
        barrier();
        let to = &mut values.to[..place.row_end];
        #[unroll]
        for i in 0..tiling.held {
            let value = take(tiling, stage, i * tiling.threads + thread);
            if (targets[i] as usize) < to.len() {
                to[targets[i] as usize] = value;
            }
        }
    }
}

/// An invocation's elements of a tile, with `padding` past its end.
#[device]
fn load<T: Bits>(tiling: Tiling, tile: &[T], padding: T) -> [T; MOST_HELD] {
    let mut held = [padding; MOST_HELD];
    // A test for each element takes so many registers that a sort of pairs slows by half.
    if tile.len() >= tiling.keys() {
        #[unroll]
        for i in 0..tiling.held {
            held[i] = tile[position(tiling, i)];
        }
    } else {
        #[unroll]
        for i in 0..tiling.held {
            held[i] = runs::element(tile, position(tiling, i), padding);
        }
    }
    held
}

/// The stage holds all the low words, and then any high ones.
#[device]
fn put<T: Bits>(tiling: Tiling, stage: &mut [u32], held: [T; MOST_HELD], ranks: [u32; MOST_HELD]) {
    #[unroll]
    for i in 0..tiling.held {
        let words = held[i].to_words();
        #[unroll]
        for plane in 0..const { size_of::<T>().div_ceil(4) } {
            stage[plane * tiling.keys()..][..tiling.keys()][ranks[i] as usize] = words[plane];
        }
    }
}

#[device]
fn take<T: Bits>(tiling: Tiling, stage: &[u32], slot: usize) -> T {
    let mut words = [0; 2];
    #[unroll]
    for plane in 0..const { size_of::<T>().div_ceil(4) } {
        words[plane] = stage[plane * tiling.keys() + slot];
    }
    T::from_words(words)
}
