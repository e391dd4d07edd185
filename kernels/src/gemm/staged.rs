//! The product of two factors where they lie, in one launch.
//!
//! While a workgroup multiplies one [slab](super::fetch) of each factor out of workgroup memory, the
//! next is on its way into registers. A small tile has too few fragments to go round, so its
//! subgroups also form *layers*, which share out the terms of each slab.

use spirl::{prelude::*, shared_slice};

use super::{
    GemmInput, GemmOutput, GemmWeights,
    choose::Side,
    drain::{MOST, PATCH, Plot, Sources, drain, own_tile},
    epilogue::Ending,
    fetch::{MOST_PIECES, Reader, Share},
    format::Grain,
    operand::{At, Finish, Forms, SIDE, Stored, Strided},
};
use crate::machine::{Machine, step_len};

/// A factor's stride is less than this, which keeps every offset in a slab within 32 bits.
const MOST_STRIDE: usize = 1 << 21;

/// How a workgroup's tile is cut, down and across.
#[derive(DeviceType, Clone, Copy, Debug, PartialEq)]
pub struct Tile {
    pub subgroups: [usize; 2],
    pub fragments: [usize; 2],
    pub layers: usize,
    /// The steps that a subgroup takes in one trip.
    pub steps: usize,
}

/// None of these is wider than it is high, and each also serves on its side.
const TILES: [Tile; 13] = [
    Tile::new([2, 2], [4, 4], 1, 4),
    Tile::new([2, 2], [4, 4], 2, 2),
    Tile::new([4, 1], [2, 4], 1, 4),
    Tile::new([2, 2], [2, 2], 1, 4),
    Tile::new([2, 2], [2, 2], 2, 4),
    Tile::new([2, 1], [2, 2], 2, 4),
    Tile::new([2, 1], [2, 1], 2, 4),
    Tile::new([2, 1], [2, 1], 4, 4),
    Tile::new([2, 2], [1, 1], 1, 4),
    Tile::new([1, 1], [2, 2], 4, 2),
    Tile::new([1, 1], [2, 1], 4, 4),
    Tile::new([1, 1], [1, 1], 4, 4),
    Tile::new([1, 1], [1, 1], 4, 1),
];

/// With more than one step in a trip, Intel's GPUs spill, and a CPU's driver takes seconds to compile.
const FRUGAL_TILES: [Tile; 2] = [
    Tile::new([2, 1], [1, 1], 4, 1),
    Tile::new([1, 1], [1, 1], 4, 1),
];

/// The registers that a subgroup needs for those.
const FEWEST_REGISTERS: usize = 2048;

/// The workgroup memory that is left for what a compiler adds.
const SPARE_BYTES: usize = 1024;

impl Tile {
    const fn new(
        subgroups: [usize; 2],
        fragments: [usize; 2],
        layers: usize,
        steps: usize,
    ) -> Self {
        Self {
            subgroups,
            fragments,
            layers,
            steps,
        }
    }

    /// The tiles that can take two factors on a device. `bytes` is the size of an element of `A`.
    pub fn all(machine: Machine, sides: [Side; 2], bytes: usize) -> impl Iterator<Item = Self> {
        let is_frugal = machine.is_cpu || !machine.has_ample_registers();
        let upright: &[Self] = if is_frugal { &FRUGAL_TILES } else { &TILES };
        let narrow = upright.iter().filter(|tile| tile.lines(0) > tile.lines(1));
        let all = upright
            .iter()
            .copied()
            .chain(narrow.map(|tile| tile.turned()));
        all.filter(move |tile| tile.fits(machine, sides, bytes))
    }

    fn turned(mut self) -> Self {
        self.subgroups.reverse();
        self.fragments.reverse();
        self
    }

    fn fits(self, machine: Machine, sides: [Side; 2], bytes: usize) -> bool {
        let threads = self.team() * machine.lanes;
        let depth = self.depth(bytes);
        let mut slab_bytes = 0;
        for (index, side) in sides.into_iter().enumerate() {
            let lines = self.lines(index);
            let [rows, columns] = if side.form.is_along {
                [lines, depth]
            } else {
                [depth, lines]
            };
            let across = columns / side.piece;
            let has_stride = (1..MOST_STRIDE).contains(&(side.place.stride as usize));
            // Otherwise a piece's place in its slab would change from trip to trip.
            let group = side.format.group(side.grain);
            let suits_groups = depth.is_multiple_of(group) || group.is_multiple_of(depth);
            if !suits_groups
                || !has_stride
                || across > threads
                || rows * across > MOST_PIECES * threads
            {
                return false;
            }
            slab_bytes += rows * (columns * bytes + 16);
        }

        let patch_bytes = self.team() * PATCH * 4;
        let is_narrow = sides.iter().any(|side| side.grain == Grain::Element);
        let shared_bytes = if is_narrow {
            slab_bytes + patch_bytes
        } else {
            slab_bytes.max(patch_bytes)
        };
        // A quarter of the registers is left for fragments and addresses.
        let registers = machine.subgroup_registers();
        let has_room = registers >= FEWEST_REGISTERS
            && self.words(sides, bytes) <= self.team() * registers / 4 * 3;
        has_room
            && threads <= machine.most_threads
            && shared_bytes + SPARE_BYTES <= machine.shared_bytes
    }

    /// The terms of a slab of elements of this size.
    pub fn depth(self, bytes: usize) -> usize {
        self.layers * self.steps * step_len(bytes)
    }

    /// The words in a workgroup's sums, and in the slabs that it has in flight.
    pub fn words(self, sides: [Side; 2], bytes: usize) -> usize {
        let fetched = |index: usize| {
            let weights = self.lines(index) * self.depth(bytes);
            match sides[index].grain {
                Grain::Element => weights,
                Grain::Piece | Grain::Words => {
                    weights / sides[index].piece * sides[index].piece_words
                }
            }
        };
        self.lines(0) * self.lines(1) * self.layers + fetched(0) + fetched(1)
    }
}

#[device]
impl Tile {
    /// The rows of `C` that a workgroup takes, or with `side` 1 the columns.
    pub fn lines(self, side: usize) -> usize {
        self.subgroups[side] * self.fragments[side] * SIDE
    }

    pub fn team(self) -> usize {
        self.subgroups[0] * self.subgroups[1] * self.layers
    }
}

#[kernel(subgroups = tile.subgroups[0] * tile.subgroups[1] * tile.layers)]
pub fn gemm_staged<
    T: GemmInput,
    W: GemmWeights<T>,
    O: GemmOutput<T::Sum>,
    X: Pod,
    E: Ending<T::Sum, X>,
    const DEPTH: usize,
>(
    #[comptime] tile: Tile,
    #[comptime] forms: Forms,
    #[comptime] grains: [Grain; 2],
    #[comptime] mends: bool,
    a: &[T],
    b: &[W],
    c: &mut [O],
    list: &[[usize; 3]],
    extra: &[X],
    factors: [Strided; 2],
    result: Strided,
    finish: Finish<T::Sum, E>,
) {
    let [down, across] = tile.fragments;
    let depth = tile.layers * tile.steps * DEPTH;
    let bounded = |factor: Strided| Strided {
        stride: factor.stride % MOST_STRIDE as u32,
        ..factor
    };
    let (left, right) = forms.factors([bounded(factors[0]), bounded(factors[1])], list);
    let left_size = At(tile.lines(0), depth);
    let right_size = At(tile.lines(1), depth);
    let place = own_tile(right.lines.div_ceil(right_size.0));
    let corner = At(place.0 * left_size.0, place.1 * right_size.0);
    if corner.0 >= left.lines {
        return;
    }
    let layer = subgroup::id() % tile.layers;
    let own = At(
        subgroup::id() / tile.layers / tile.subgroups[1] * down * SIDE,
        subgroup::id() / tile.layers % tile.subgroups[1] * across * SIDE,
    );

    // The sums leave through the memory that the slabs have had. But on Vulkan, one narrow store
    // to an allocation makes all its accesses narrow.
    let left_len = left.block_len::<T>(left_size);
    let right_len = right.block_len::<T>(right_size);
    let patches_len = tile.team() * PATCH * size_of::<T::Sum>() / size_of::<T>();
    let is_narrow = grains[0] == Grain::Element || grains[1] == Grain::Element;
    let slabs_len = left_len + right_len;
    let room = shared_slice::<T>(if is_narrow {
        slabs_len
    } else {
        slabs_len.max(patches_len)
    });

    let a = Stored {
        data: a,
        view: left,
    };
    let b = Stored {
        data: b,
        view: right,
    };
    let a_reader = Reader::new::<T>(a, grains[0], left_size);
    let b_reader = Reader::new::<T>(b, grains[1], right_size);
    let stash = |room: &mut [T], xs: &Share<T, T>, ys: &Share<T, W::Exact>| {
        let (a_slab, b_slab) = room.split_at_mut(left_len);
        a_reader.stash(xs, true, a_slab);
        b_reader.stash(ys, true, b_slab);
    };
    let mut sums = [[Matrix::<T::Sum, MatAcc, SIDE, SIDE>::zero(); MOST]; MOST];
    let mut multiply = |room: &[T]| {
        let (a_slab, b_slab) = cast_slice::<T, T::Unit>(room).split_at(left_len);
        #[unroll]
        for step in 0..tile.steps {
            let position = (step * tile.layers + layer) * DEPTH;
            let xs: [Matrix<T::Unit, MatA, SIDE, DEPTH>; MOST] = std::array::from_fn(|i| {
                left.fragment(
                    a_slab,
                    left_size,
                    At(own.0 + i % down * SIDE, position),
                    true,
                )
            });
            #[unroll]
            for j in 0..across {
                let at = At(own.1 + j * SIDE, position);
                let y = right.fragment::<T::Unit, MatB, DEPTH, SIDE>(b_slab, right_size, at, false);
                #[unroll]
                for i in 0..down {
                    sums[i][j] = xs[i].mul_add(y, sums[i][j]);
                }
            }
        }
    };

    // The last slab goes first, so that the loop reads only whole ones. Its loads have no branch
    // around them, and reach no further than their trip: either would make a driver wait for them.
    let whole = (left.len.max(1) - 1) / depth;
    let xs = a_reader.fetch::<T>(At(corner.0, whole * depth));
    let ys = b_reader.fetch::<T>(At(corner.1, whole * depth));
    stash(room, &xs, &ys);
    let mut trip = |position: usize, a_slab: &[T], b_slab: &[W]| {
        // After the barrier, a driver would put these off until the slab is nearly spent.
        let xs = a_reader.fetch_whole::<T>(At(corner.0, position), a_slab);
        let ys = b_reader.fetch_whole::<T>(At(corner.1, position), b_slab);
        barrier();
        multiply(room);
        barrier();
        stash(room, &xs, &ys);
    };
    if whole > 0 {
        let a_slabs = a_reader.whole_slabs(corner.0, whole);
        if b_reader.splits_groups() {
            let span = b_reader.whole_span(corner.1);
            for (index, a_slab) in a_slabs.enumerate() {
                let position = index as u32 as usize * depth;
                // It is always there. Unlike a check, this leaves the loads with no guard.
                let Some(b_slab) = b_reader.whole_slab(At(corner.1, position), span) else {
                    break;
                };
                trip(position, a_slab, b_slab);
            }
        } else {
            for (a_slab, b_slab) in a_slabs.zip(b_reader.whole_slabs(corner.1, whole)) {
                trip(0, a_slab, b_slab);
            }
        }
    }
    barrier();
    multiply(room);

    let patches = if is_narrow {
        shared_slice::<T::Sum>(tile.team() * PATCH)
    } else {
        barrier();
        spirl::cast_slice_mut::<T, T::Sum>(room)
    };
    let sources = Sources {
        mends,
        left: a,
        right: b,
    };
    let plot = Plot {
        corner: At(corner.0 + own.0, corner.1 + own.1),
        fragments: At(down, across),
        layers: tile.layers,
    };
    drain(
        plot,
        &sums,
        patches,
        sources,
        forms.outlet(result, list, finish, extra),
        c,
    );
}
