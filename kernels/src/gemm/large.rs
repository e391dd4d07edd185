//! The product of two packed factors.
//!
//! Each subgroup multiplies one panel of `A` by one of `B`, straight from the cache into registers.
//! There is no barrier. Subgroups that share a panel share the work of prefetching it, which is all
//! that ties them together.

use spirl::prelude::*;

use super::{
    Epilogue, GemmInput, GemmOutput, GemmWeights, RUN,
    mend::mend,
    operand::{At, Finish, Forms, SIDE, Stored, Strided, write},
};
use crate::packing::{Panels, prefetch};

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
    let (k, batch, [down, across]) = (k as usize, workgroup_id().z, tile.fragments);
    let view = result.view(forms.0[2], list, batch);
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
    let (a_len, b_len) = (panels[0].each(k), panels[1].each(k));
    let a = &a[batch * batch_strides[0] + panel.0 * a_len..][..a_len + tile.ahead * a_trip];
    let b = &b[batch * batch_strides[1] + panel.1 * b_len..][..b_len + tile.ahead * b_trip];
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
                    let left = Stored {
                        data: unpacked_a,
                        view: unpacked[0].view(forms.0[0], list, batch),
                    };
                    let right = Stored {
                        data: unpacked_b,
                        view: unpacked[1].view(forms.0[1], list, batch),
                    };
                    sums = mend::<T, T, W, RUN>(left, right, at, sums);
                }
                write(c, (view, forms.1), (finish, extra), at, sums);
            }
        }
    }
}
