//! The product of two packed factors.
//!
//! Each subgroup multiplies one panel of `A` by one of `B`, straight from the cache into registers.
//! There is no barrier. Subgroups that share a panel share the work of prefetching it, which is all
//! that ties them together.

use spirl::{prelude::*, shared_slice};

use super::{
    GemmInput, GemmOutput, GemmWeights,
    drain::{MOST, PATCH, Plot, Sources, drain, own_tile},
    epilogue::Ending,
    operand::{At, Finish, Forms, SIDE, Stored, Strided},
    pack::BLOCK,
};
use crate::{
    machine::{Machine, step_len},
    packing::{Panels, prefetch},
};

/// How a workgroup's tile is cut, down and across.
#[derive(DeviceType, Clone, Copy, Debug, PartialEq)]
pub struct Tile {
    pub subgroups: [usize; 2],
    pub fragments: [usize; 2],
    /// The steps in one trip of the loop.
    pub steps: usize,
    /// The trips between a prefetch and its use.
    pub ahead: usize,
}

/// From the largest to the finest. Then come those for few registers.
const TILES: [Tile; 5] = [
    Tile::new([4, 2], [4, 4]),
    Tile::new([4, 2], [2, 2]),
    Tile::new([2, 2], [2, 2]),
    Tile::new([4, 2], [1, 2]),
    Tile::new([2, 4], [1, 1]),
];

/// The number of those that a device with ample registers chooses among.
const USUAL_TILES: usize = 3;

impl Tile {
    /// The most terms that any tile prefetches beyond its last.
    pub const MOST_AHEAD: usize = 4 * BLOCK;

    const fn new(subgroups: [usize; 2], fragments: [usize; 2]) -> Self {
        Self {
            subgroups,
            fragments,
            steps: 2,
            ahead: if fragments[1] == MOST { 2 } else { 4 },
        }
    }

    /// The tiles that a device has the registers for, the largest first. `bytes` is the size of an
    /// element.
    pub fn all(machine: Machine, bytes: usize) -> impl Iterator<Item = Self> {
        // A quarter of the registers is left for addresses, and for the driver.
        let room = machine.subgroup_registers() / 4 * 3;
        let largest = TILES.iter().position(|tile| tile.words() <= room);
        let largest = largest.unwrap_or(TILES.len() - 1);
        let fitting = &TILES[largest..USUAL_TILES.max(largest + 1)];
        fitting.iter().map(move |tile| tile.adapted(machine, bytes))
    }

    fn adapted(mut self, machine: Machine, bytes: usize) -> Self {
        // A panel of one fragment has wide rows only if a trip takes four.
        if machine.wants_wide_rows && self.fragments.contains(&1) {
            self.steps = BLOCK / step_len(bytes);
        }
        self
    }

    /// The tile in whose panels weights are kept.
    pub fn widest(machine: Machine, bytes: usize) -> Self {
        let widest = Self::all(machine, bytes).next();
        widest.expect("the last tile always fits")
    }

    /// The tiles that read the same right panels as the widest. One of two subgroups by two is left
    /// out: the estimate prefers it, but on an H200 it takes a third longer.
    pub fn for_packed(machine: Machine, bytes: usize) -> impl Iterator<Item = Self> {
        let widest = Self::widest(machine, bytes);
        let [down, across] = widest.fragments;
        let flat = (0..=down.ilog2()).map(move |power| Self {
            subgroups: [1, 4],
            fragments: [1 << power, across],
            ..widest
        });
        let all = std::iter::once(widest).chain(flat);
        all.map(move |tile| tile.adapted(machine, bytes))
    }

    /// The rows and the columns of `C` that a workgroup takes.
    pub fn size(self) -> [usize; 2] {
        [0, 1].map(|side| self.subgroups[side] * self.fragments[side] * SIDE)
    }

    /// The panels of the left factor, and of the right one.
    pub fn panels(self, target: &Target) -> [Panels; 2] {
        [0, 1].map(|side| Panels::in_trips(target, side == 0, self.fragments[side], self.steps))
    }
}

#[device]
impl Tile {
    /// The words in a subgroup's sums, and in the factors of one trip.
    pub fn words(self) -> usize {
        let [down, across] = self.fragments;
        (down * across + self.steps * (down + across) / 2) * SIDE * SIDE
    }

    /// The number of tiles that cover `lines` along one side.
    pub fn count(self, side: usize, lines: usize) -> usize {
        lines.div_ceil(self.subgroups[side] * self.fragments[side] * SIDE)
    }
}

/// The unpacked factors are read only with `mends`.
#[kernel(subgroups = tile.subgroups[0] * tile.subgroups[1])]
pub fn gemm_large<
    T: GemmInput,
    W: GemmWeights<T>,
    O: GemmOutput<T::Sum>,
    X: Pod,
    E: Ending<T::Sum, X>,
    const DEPTH: usize,
>(
    #[comptime] tile: Tile,
    #[comptime] panels: [Panels; 2],
    #[comptime] forms: Forms,
    #[comptime] mends: bool,
    a: &[T],
    b: &[T],
    unpacked_a: &[T],
    unpacked_b: &[W],
    c: &mut [O],
    list: &[[usize; 3]],
    extra: &[X],
    k: u32,
    batch_strides: [usize; 2],
    unpacked: [Strided; 2],
    result: Strided,
    finish: Finish<T::Sum, E>,
) {
    let (k, batch, [down, across]) = (k as usize, forms.batch(), tile.fragments);
    let outlet = forms.outlet(result, list, finish, extra);
    let view = outlet.view;
    let place = own_tile(tile.count(1, view.len));
    let own = At(
        subgroup::id() / tile.subgroups[1],
        subgroup::id() % tile.subgroups[1],
    );
    let panel = At(
        place.0 * tile.subgroups[0] + own.0,
        place.1 * tile.subgroups[1] + own.1,
    );
    let corner = At(panel.0 * down * SIDE, panel.1 * across * SIDE);
    if corner.0 >= view.lines || corner.1 >= view.len {
        return;
    }

    // Each window is what one trip multiplies, and what follows as far as its prefetch.
    let [a_trip, b_trip] = tile
        .fragments
        .map(|fragments| tile.steps * fragments * SIDE * DEPTH);
    let (first, terms) = forms.terms(k);
    let start = |side: usize, panel: usize| {
        batch * batch_strides[side] + panel * panels[side].each(k) + panels[side].each(first)
    };
    let a = &a[start(0, panel.0)..][..panels[0].each(terms) + tile.ahead * a_trip];
    let b = &b[start(1, panel.1)..][..panels[1].each(terms) + tile.ahead * b_trip];
    let windows = a.windows((tile.ahead + 1) * a_trip).step_by(a_trip);
    let mut sums = [[Matrix::<T::Sum, MatAcc, SIDE, SIDE>::zero(); MOST]; MOST];
    for (a, b) in windows.zip(b.windows((tile.ahead + 1) * b_trip).step_by(b_trip)) {
        prefetch(&a[tile.ahead * a_trip..], own.1, tile.subgroups[1]);
        prefetch(&b[tile.ahead * b_trip..], own.0, tile.subgroups[0]);
        #[unroll]
        for step in 0..tile.steps {
            let left: [Matrix<T, MatA, SIDE, DEPTH>; MOST] =
                std::array::from_fn(|i| panels[0].fragment(a, step, i % down));
            let right: [Matrix<T, MatB, DEPTH, SIDE>; MOST] =
                std::array::from_fn(|j| panels[1].fragment(b, step, j % across));
            #[unroll]
            for j in 0..across {
                #[unroll]
                for i in 0..down {
                    sums[i][j] = left[i].mul_add(right[j], sums[i][j]);
                }
            }
        }
    }

    let patches = shared_slice::<T::Sum>(tile.subgroups[0] * tile.subgroups[1] * PATCH);
    let views = forms.factors(unpacked, list);
    let sources = Sources {
        mends,
        left: Stored {
            data: unpacked_a,
            view: views.0,
        },
        right: Stored {
            data: unpacked_b,
            view: views.1,
        },
    };
    let plot = Plot {
        corner,
        fragments: At(down, across),
        layers: 1,
    };
    drain(plot, &sums, patches, sources, outlet, c);
}
