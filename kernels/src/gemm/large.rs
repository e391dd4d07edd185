//! The product of two packed factors.
//!
//! Each subgroup multiplies one panel of `A` by one of `B`, straight from the cache into registers.
//! There is no barrier. Subgroups that share a panel share the work of prefetching it, which is all
//! that ties them together.

use spirl::prelude::*;

use super::{
    Epilogue, GemmInput, GemmOutput, GemmWeights, RUN,
    choose::subgroup_registers,
    mend::mend,
    operand::{At, Finish, Forms, SIDE, Stored, Strided, write},
    pack::BLOCK,
};
use crate::{
    cost::Cores,
    packing::{Panels, prefetch},
};

/// The most fragments on each side of a subgroup's tile.
const MOST: usize = 4;

/// Workgroups walk down this many rows of tiles before they move right, so that they share what is
/// in the L2 cache.
const BAND: u32 = 8;

/// How a workgroup's tile is cut, down and across.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct Tile {
    pub subgroups: [usize; 2],
    pub fragments: [usize; 2],
    /// The steps in one trip of the loop.
    pub steps: usize,
    /// The trips between a prefetch and its use.
    pub ahead: usize,
}

/// From the fastest, where there is work enough, to the finest. Then come those for few registers.
const TILES: [Tile; 6] = [
    Tile {
        subgroups: [4, 2],
        fragments: [4, 4],
        steps: 2,
        ahead: 2,
    },
    Tile {
        subgroups: [2, 2],
        fragments: [4, 4],
        steps: 2,
        ahead: 2,
    },
    Tile {
        subgroups: [4, 2],
        fragments: [2, 2],
        steps: 2,
        ahead: 4,
    },
    Tile {
        subgroups: [2, 2],
        fragments: [2, 2],
        steps: 2,
        ahead: 4,
    },
    Tile {
        subgroups: [4, 2],
        fragments: [1, 2],
        steps: 2,
        ahead: 4,
    },
    Tile {
        subgroups: [2, 4],
        fragments: [1, 1],
        steps: 2,
        ahead: 4,
    },
];

/// The tile for a small product, unless the device lacks the registers for it.
const FINEST_TILE: usize = 3;

/// The subgroups side by side in a tile for few rows and packed weights.
const ABREAST: usize = 4;

impl Tile {
    /// The most terms that any tile prefetches beyond its last.
    pub const MOST_AHEAD: usize = 4 * BLOCK;

    /// The tiles that a target has the registers for, by their places in [`TILES`].
    fn fitting(target: &Target) -> impl Iterator<Item = (usize, Self)> {
        // A quarter of the registers is left for addresses, and for the driver.
        let room = subgroup_registers(target) / 4 * 3;
        let all = TILES.into_iter().enumerate();
        all.filter(move |(index, tile)| tile.words() <= room || *index == TILES.len() - 1)
    }

    fn adapted<T: GemmInput>(mut self, target: &Target) -> Self {
        // A panel of one fragment has wide rows only if a trip takes four.
        if Panels::wants_wide_rows(target) && self.fragments.contains(&1) {
            self.steps = BLOCK / (32 / size_of::<T>()).max(SIDE);
        }
        self
    }

    fn fills(self, cores: Cores, [m, n]: [usize; 2], copies: usize) -> bool {
        cores.are_filled_by(self.count(0, m) * self.count(1, n) * copies)
    }

    /// The fastest tile that keeps the device busy with `copies` results of this many `lines`.
    pub fn choose<T: GemmInput>(
        target: &Target,
        cores: Cores,
        lines: [usize; 2],
        copies: usize,
    ) -> Self {
        let suits = |&(index, tile): &(usize, Self)| {
            index >= FINEST_TILE || tile.fills(cores, lines, copies)
        };
        let (_, tile) = Self::fitting(target)
            .find(suits)
            .expect("the last tile always suits");
        tile.adapted::<T>(target)
    }

    /// The tile in whose panels weights are kept.
    pub fn widest<T: GemmInput>(target: &Target) -> Self {
        let (_, tile) = Self::fitting(target)
            .next()
            .expect("the last tile always fits");
        tile.adapted::<T>(target)
    }

    /// Like [`Tile::choose`], among the tiles that read the same right panels as the widest.
    pub fn for_packed<T: GemmInput>(
        target: &Target,
        cores: Cores,
        lines: [usize; 2],
        copies: usize,
    ) -> Self {
        let mut tile = Self::widest::<T>(target);
        let down = lines[0].div_ceil(SIDE).next_power_of_two();
        if down <= tile.fragments[0] {
            tile.subgroups = [1, ABREAST];
            tile.fragments[0] = down;
        } else if lines[0] <= tile.size()[0] / 2 || !tile.fills(cores, lines, copies) {
            tile.subgroups = [2, 2];
        }
        tile.adapted::<T>(target)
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
    E: Epilogue<T::Sum, X>,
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
    let view = forms.output(result, list);
    let (id, band_len) = (
        workgroup_id().x as u32,
        BAND * tile.count(1, view.len) as u32,
    );
    let top = id / band_len * BAND;
    let height = (tile.count(0, view.lines) as u32 - top).min(BAND);
    let own = At(
        subgroup::id() / tile.subgroups[1],
        subgroup::id() % tile.subgroups[1],
    );
    let panel = At(
        (top + id % band_len % height) as usize * tile.subgroups[0] + own.0,
        (id % band_len / height) as usize * tile.subgroups[1] + own.1,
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

    // Which lane holds which sum is the device's secret. Through workgroup memory, each gets whole
    // runs of a row.
    const PITCH: usize = 2 * SIDE + 8;
    let scratch = &mut shared::<[[T::Sum; SIDE * PITCH]; 8]>()[subgroup::id()];
    let width = across.min(2) * SIDE;
    #[unroll]
    for i in 0..down {
        #[unroll]
        for j in (0..across).step_by(2) {
            subgroup::barrier();
            sums[i][j].store(scratch, RowMajor(PITCH));
            if across > 1 {
                sums[i][j + 1].store(&mut scratch[SIDE..], RowMajor(PITCH));
            }
            subgroup::barrier();
            for run in (subgroup::lane()..width * SIDE / RUN).step_by(subgroup::size()) {
                let (row, column) = (run * RUN / width, run * RUN % width);
                let mut sums =
                    Vector::<T::Sum, RUN>::load(&scratch[row * PITCH + column..]).to_array();
                let at = At(corner.0 + i * SIDE + row, corner.1 + j * SIDE + column);
                if mends {
                    let views = forms.factors(unpacked, list);
                    let left = Stored {
                        data: unpacked_a,
                        view: views.0,
                    };
                    let right = Stored {
                        data: unpacked_b,
                        view: views.1,
                    };
                    sums = mend::<T, T, W, RUN>(left, right, at, sums);
                }
                write(c, (view, forms.reads_c), (finish, extra), at, sums);
            }
        }
    }
}
