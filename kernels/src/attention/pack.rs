//! Copies the keys and the values that a sequence's queries see into [panels](crate::packing), for
//! [`tiles`](super::tiles). Pages, counts and odd sizes of heads are all dealt with here, once.
//!
//! The copy starts at the first key in [reach](Head::reach). Zeros fill out its last trip, and each
//! head.

use spirl::{Result, Scratch, prelude::*};

use super::{
    MOST_HEAD_SIZE,
    mask::Mask,
    problem::{Form, Head, Inputs, Shape},
};
use crate::{
    Real,
    gemm::{RUN, operand::SIDE},
    packing::{ABREAST, Panels},
};

const THREADS: usize = 128;

/// The most runs that an invocation moves of each tensor.
const MOST_RUNS: usize = SIDE * MOST_HEAD_SIZE / RUN / THREADS;

/// The order of the copies. `K` has a panel for each trip. `V` has one for each *part* of a head,
/// which runs through all the keys.
#[derive(DeviceType, Clone, Copy)]
pub struct Packing {
    pub keys: Panels,
    pub values: Panels,
    pub parts: usize,
}

impl Packing {
    /// For trips of `trip` keys, and the fewest parts of at most `most_width` elements.
    pub fn new(target: &Target, head_size: usize, trip: usize, most_width: usize) -> Self {
        let parts = head_size.div_ceil(most_width);
        // Such a target loads fragments directly only if they lie abreast.
        let unit = if Panels::wants_wide_rows(target) {
            most_width.min(ABREAST * SIDE)
        } else {
            SIDE
        };
        let width = head_size.div_ceil(parts).next_multiple_of(unit);
        Self {
            keys: Panels::in_trips(target, false, trip / SIDE, parts * width / SIDE),
            values: Panels::in_trips(target, false, width / SIDE, trip / SIDE),
            parts,
        }
    }
}

#[device]
impl Packing {
    /// The keys of a trip.
    pub fn trip(self) -> usize {
        self.keys.fragments * SIDE
    }

    /// The elements of a part.
    pub fn width(self) -> usize {
        self.values.fragments * SIDE
    }

    /// The elements of a head that has been filled out.
    pub fn depth(self) -> usize {
        self.parts * self.width()
    }
}

/// A workgroup takes [`SIDE`] keys of one head, and the grid has room for all that may be in reach.
#[kernel(workgroup = THREADS)]
fn pack_keys<T: Real, M: Mask<X>, X: Pod>(
    #[comptime] form: Form,
    #[comptime] packing: Packing,
    keys: &mut [T],
    values: &mut [T],
    inputs: Inputs<'_, T, M, X>,
) {
    let id = workgroup_id();
    let group = inputs.problem.queries.heads / inputs.problem.keys.heads;
    let head = Head::checked(form, inputs, id.y * group as usize);
    let reach = head.reach();
    let trip = id.x / packing.keys.fragments;
    if trip * packing.trip() >= reach.len() as usize {
        return;
    }

    let depth = packing.depth();
    let across = depth / RUN;
    let place = |i: usize| {
        let run = i * THREADS + local_id().x;
        (run / across, run % across * RUN)
    };
    let runs = (SIDE * across).div_ceil(THREADS);
    let mut fetched = [[Vector::<T, RUN>::fill(T::ZERO); 2]; MOST_RUNS];
    #[unroll]
    for i in 0..runs {
        let (row, column) = place(i);
        let key = reach.first + (id.x * SIDE + row) as u32;
        if row < SIDE && key < reach.end && column < form.head_size {
            let at = head.key_start(key) + column;
            fetched[i] = [Vector::load(&inputs.k[at..]), Vector::load(&inputs.v[at..])];
        }
    }
    // The padding spreads the rows over the banks.
    let pitch = depth + RUN;
    let key_block = shared_slice::<T>(SIDE * pitch);
    let value_block = shared_slice::<T>(SIDE * pitch);
    #[unroll]
    for i in 0..runs {
        let (row, column) = place(i);
        if row < SIDE {
            fetched[i][0].store(&mut key_block[row * pitch + column..]);
            fetched[i][1].store(&mut value_block[row * pitch + column..]);
        }
    }
    barrier();

    let room = workgroup_count().x * SIDE;
    let size = [SIDE, SIDE];
    #[unroll]
    for first in (0..depth / SIDE).step_by(THREADS / subgroup::size()) {
        let own = first + subgroup::id();
        if own < depth / SIDE {
            let key =
                Matrix::<T, MatB, SIDE, SIDE>::load(&key_block[own * SIDE..], ColMajor(pitch));
            let panel = (id.y * room + trip * packing.trip()) * depth;
            let at = packing.keys.place(own, id.x % packing.keys.fragments, size);
            packing.keys.store(key, &mut keys[panel + at..]);

            let value =
                Matrix::<T, MatB, SIDE, SIDE>::load(&value_block[own * SIDE..], RowMajor(pitch));
            let fragments = packing.values.fragments;
            let panel = (id.y * packing.parts + own / fragments) * room * packing.width();
            let at = packing.values.place(id.x, own % fragments, size);
            packing.values.store(value, &mut values[panel + at..]);
        }
    }
}

/// The copies of every head of keys, one after another.
pub struct Packed<T: Real> {
    pub keys: Scratch<T>,
    pub values: Scratch<T>,
    /// The keys that each head has room for.
    pub room: usize,
}

/// After each copy comes room for `slack` more keys, for prefetches to run into.
pub fn pack<T: Real, M: Mask<X>, X: Pod + DeviceType>(
    queue: &impl Queue,
    shape: Shape,
    packing: Packing,
    inputs: Host<Inputs<'_, T, M, X>>,
    slack: usize,
) -> Result<Packed<T>> {
    let heads = shape.batch * shape.problem.keys.heads as usize;
    // Even with no keys, a workgroup checks the counts.
    let reach = shape.reach(shape.tokens()).max(1);
    let room = reach.next_multiple_of(packing.trip());
    let len = (heads * room + slack).saturating_mul(packing.depth());
    let mut keys = queue.scratch(len)?;
    let mut values = queue.scratch(len)?;
    let grid = Grid::groups([room / SIDE, heads]);
    let form = shape.form;
    pack_keys::launch::<T, M, X>(queue, grid, form, packing, &mut keys, &mut values, inputs)?;
    Ok(Packed { keys, values, room })
}
