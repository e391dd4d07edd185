//! What the products on matrix units share: where a workgroup's tile is, and how its sums leave.

use spirl::{prelude::*, workgroup};

use super::{
    GemmInput, GemmOutput, GemmWeights, RUN,
    epilogue::Ending,
    mend::mend,
    operand::{At, Outlet, SIDE, Stored, remaining},
    sealed::Sum,
};

/// The most runs that an invocation takes out of a patch at once.
const MOST_AT_ONCE: usize = 8;

/// The most fragments on each side of a subgroup's tile.
pub const MOST: usize = 4;

/// A subgroup's sums. Those that go unused cost nothing.
pub type Fragments<S> = [[Matrix<S, MatAcc, SIDE, SIDE>; MOST]; MOST];

/// Workgroups walk down this many rows of tiles before they move right, so that they share what is
/// in the L2 cache.
const BAND: usize = 8;

/// A *patch* of workgroup memory holds two fragments side by side.
const PITCH: usize = 2 * SIDE + 8;
pub const PATCH: usize = SIDE * PITCH;

/// The grid for this many tiles, down and across. Its second axis has one band after another.
pub fn banded([down, across]: [usize; 2]) -> [usize; 2] {
    let bands = down.div_ceil(BAND);
    [down.div_ceil(bands), bands * across]
}

/// This workgroup's row and column in a [`banded`] grid. The row may be past the last.
#[device]
pub fn own_tile(across: usize) -> At {
    let id = workgroup_id();
    // A small product would notice the time of a division.
    if id.y < across {
        return At(id.x, id.y);
    }
    let across = (across as u32).max(1);
    let band = (id.y as u32 / across) as usize;
    At(
        band * workgroup_count().x + id.x,
        (id.y as u32 % across) as usize,
    )
}

/// A subgroup's part of a workgroup's tile.
#[derive(DeviceType, Clone, Copy)]
pub struct Plot {
    /// Its first row and column in `C`.
    pub corner: At,
    /// The fragments down and across.
    pub fragments: At,
    /// This many neighbouring subgroups have parts of the same sums. They add those up in order,
    /// and share the work of writing them.
    pub layers: usize,
}

/// The factors as they are stored, for [mending](super::mend) sums if `mends`.
#[derive(DeviceType, Clone, Copy)]
pub struct Sources<'a, T: 'a, W: 'a> {
    pub mends: bool,
    pub left: Stored<'a, T>,
    pub right: Stored<'a, W>,
}

/// Writes a subgroup's sums. Which lane holds which is the device's secret, so they go through
/// `patches`, which has one for each subgroup.
#[device]
pub fn drain<
    T: GemmInput,
    W: GemmWeights<T>,
    O: GemmOutput<T::Sum>,
    X: Copy,
    E: Ending<T::Sum, X>,
>(
    plot: Plot,
    sums: &Fragments<T::Sum>,
    patches: &mut [T::Sum],
    sources: Sources<'_, T, W>,
    outlet: Outlet<'_, T::Sum, X, E>,
    c: &mut [O],
) {
    // Narrow subgroups are a CPU's, which gains nothing from a longer kernel.
    let at_once = if subgroup::size() < 16 {
        1
    } else {
        MOST_AT_ONCE
    };
    if sources.mends && plot.are_any_beyond_range::<T>(sums) {
        let Sources { left, right, .. } = sources;
        if const { E::SUMS == 1 } {
            let mended = |at, sums| mend::<T, T, W, 1>(left, right, at, sums);
            plot.write::<T, O, X, E, 1>(sums, patches, 1, outlet, c, mended);
        } else {
            let mended = |at, sums| mend::<T, T, W, 2>(left, right, at, sums);
            plot.write::<T, O, X, E, 2>(sums, patches, 1, outlet, c, mended);
        }
    } else if !outlet.view.form.has_whole_runs {
        // Wider accesses would be split, into ones that do not coalesce.
        if const { E::SUMS == 1 } {
            plot.write::<T, O, X, E, 1>(sums, patches, at_once, outlet, c, |_, sums| sums);
        } else {
            plot.write::<T, O, X, E, 2>(sums, patches, at_once, outlet, c, |_, sums| sums);
        }
    } else if size_of::<O>() == 2 {
        plot.write::<T, O, X, E, RUN>(sums, patches, at_once, outlet, c, |_, sums| sums);
    } else {
        plot.write::<T, O, X, E, 4>(sums, patches, at_once, outlet, c, |_, sums| sums);
    }
}

#[device]
impl Plot {
    /// Whether a sum may be infinite or NaN, here or in a subgroup that must go the same way.
    fn are_any_beyond_range<T: GemmInput>(self, sums: &Fragments<T::Sum>) -> bool {
        let mut total = T::Sum::default();
        #[unroll]
        for index in 0..self.fragments.0 * self.fragments.1 {
            let fragment = sums[index / self.fragments.1][index % self.fragments.1];
            #[unroll]
            for i in 0..Matrix::<T::Sum, MatAcc, SIDE, SIDE>::share_len() {
                total = total.plus(fragment.get(i));
            }
        }
        if self.layers > 1 {
            workgroup::any(!total.is_in_range())
        } else {
            subgroup::any(!total.is_in_range())
        }
    }

    fn wait(self) {
        if self.layers > 1 {
            barrier();
        } else {
            subgroup::barrier();
        }
    }

    /// The `N` sums at a place in the patches of this subgroup's layers.
    fn totals<S: Sum, const N: usize>(self, patches: &[S], At(row, column): At) -> [S; N] {
        let start = subgroup::id() / self.layers * self.layers * PATCH + row * PITCH + column;
        let part = |layer: usize| Vector::<S, N>::load(&patches[start + layer * PATCH..]);
        let mut totals = part(0);
        #[unroll]
        for layer in 1..self.layers {
            totals = totals.zip_with(part(layer), Sum::plus);
        }
        totals.to_array()
    }

    /// Writes the sums in runs of `N`, as `amended` gives them. An invocation loads `at_once` runs
    /// before it writes the first.
    fn write<T: GemmInput, O: GemmOutput<T::Sum>, X: Copy, E: Ending<T::Sum, X>, const N: usize>(
        self,
        sums: &Fragments<T::Sum>,
        patches: &mut [T::Sum],
        at_once: usize,
        outlet: Outlet<'_, T::Sum, X, E>,
        c: &mut [O],
        amended: impl Fn(At, [T::Sum; N]) -> [T::Sum; N],
    ) {
        let view = outlet.view;
        let start = view.start + self.corner.0 * view.stride + self.corner.1 / E::SUMS;
        // A plot that is wholly outside has nothing to write, but its subgroup has barriers to meet.
        let start = if start < c.len() { start } else { 0 };
        let c = &mut c[start..];
        let rows = remaining(view.lines, self.corner.0);
        let columns = remaining(view.len, self.corner.1);
        // With no check that could fault, a driver makes each write one predicated instruction.
        let mut put = |At(row, column): At, is_own: bool, sums: [T::Sum; N]| {
            let first = row * view.stride + column / E::SUMS;
            let is_inside = is_own & (row < rows) & (column < columns);
            if let Some(run) = c.get_mut(first..first + N / E::SUMS)
                && is_inside
            {
                let at = At(self.corner.0 + row, self.corner.1 + column);
                outlet.fill(run, at, amended(at, sums));
            }
        };

        let At(down, across) = self.fragments;
        let own_patch = subgroup::id() * PATCH;
        let takers = self.layers * subgroup::size();
        let own = subgroup::id() % self.layers * subgroup::size() + subgroup::lane();
        let width = across.min(2) * SIDE;
        let runs = SIDE * width / N;
        let at_once = at_once.min(runs.div_ceil(takers));
        // The two parts do not carry into each other, and the first is known at compile time.
        let place = |first: usize| {
            let [first, own] = [first * N, own % runs * N];
            At(first / width + own / width, first % width + own % width)
        };
        #[unroll]
        for i in 0..down {
            #[unroll]
            for j in (0..across).step_by(2) {
                self.wait();
                sums[i][j].store(&mut patches[own_patch..], RowMajor(PITCH));
                if across > 1 {
                    sums[i][j + 1].store(&mut patches[own_patch + SIDE..], RowMajor(PITCH));
                }
                self.wait();
                let mut take = |first: usize| {
                    let place = |index: usize| place(first + index % at_once * takers);
                    let totals: [_; MOST_AT_ONCE] =
                        std::array::from_fn(|index| self.totals(patches, place(index)));
                    #[unroll]
                    for index in 0..at_once {
                        let At(row, column) = place(index);
                        put(
                            At(i * SIDE + row, j * SIDE + column),
                            own < runs,
                            totals[index],
                        );
                    }
                };
                if at_once * takers >= runs {
                    take(0);
                } else {
                    (0..runs).step_by(at_once * takers).for_each(take);
                }
            }
        }
    }
}
