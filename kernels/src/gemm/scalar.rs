//! The product without matrix units. Each invocation sums a small square of `C` in its own
//! registers.
//!
//! While one slab of the factors is multiplied out of workgroup memory, the next is on its way into
//! registers.

use spirl::{prelude::*, shared_slice};

use super::{
    GemmInput, GemmOutput, GemmWeights, RUN,
    epilogue::Ending,
    operand::{At, Finish, Forms, Strided, View, runs_each},
    sealed::Sum,
};
use crate::machine::Machine;

/// A workgroup is a square of this many invocations on a side.
pub const THREADS: usize = 16;

/// The lines of a *square*, in which each invocation has four rows and four columns.
pub const SQUARE: usize = 4 * THREADS;

/// The most squares on a side of a workgroup's tile.
const MOST: usize = 2;

/// The length of the lines in a slab of sums of this size.
#[device]
pub fn depth(sum_bytes: usize) -> usize {
    64 / sum_bytes
}

/// The elements from one position of a slab to the next, if there is room for this many squares.
/// The padding spreads a line over the banks.
pub const fn pitch_for(squares: usize) -> usize {
    squares * SQUARE + 4
}

/// The most squares for which a device has workgroup memory. Wide sums would not fit in registers.
pub fn most_squares(machine: Machine, sum_bytes: usize) -> usize {
    let bytes = 2 * depth(sum_bytes) * pitch_for(MOST) * sum_bytes;
    if sum_bytes <= 4 && machine.shared_bytes >= bytes {
        MOST
    } else {
        1
    }
}

/// The registers that a subgroup needs for the largest tile, at the widths that drivers choose.
pub const MOST_REGISTERS: usize = 4096;

/// Widens an invocation's runs, and writes them so that lines are adjacent.
#[device]
fn stash<T: GemmInput>(view: View, runs: &[Vector<T, RUN>], size: At, slab: &mut [T::Sum]) {
    let pitch = slab.len() / depth(size_of::<T::Sum>());
    #[unroll]
    for i in 0..runs_each(size) {
        if let Some(At(down, across)) = view.share(size, i) {
            #[unroll]
            for (j, element) in runs[i].to_array().into_iter().enumerate() {
                let (position, line) = if view.form.is_along {
                    (across + j, down)
                } else {
                    (down, across + j)
                };
                slab[position * pitch..][line] = element.widen();
            }
        }
    }
}

#[kernel(workgroup = THREADS * THREADS)]
pub fn gemm_scalar<
    T: GemmInput,
    W: GemmWeights<T>,
    O: GemmOutput<T::Sum>,
    X: Pod,
    E: Ending<T::Sum, X>,
>(
    #[comptime] squares: usize,
    #[comptime] pitch: usize,
    #[comptime] forms: Forms,
    a: &[T],
    b: &[W],
    c: &mut [O],
    list: &[[usize; 3]],
    extra: &[X],
    factors: [Strided; 2],
    result: Strided,
    finish: Finish<T::Sum, E>,
) {
    let depth = depth(size_of::<T::Sum>());
    let (id, size) = (workgroup_id(), At(squares * SQUARE, depth));
    let (left, right) = forms.factors(factors, list);
    let (corner, own) = (
        At(id.y * size.0, id.x * size.0),
        At(local_id().x / THREADS * 4, local_id().x % THREADS * 4),
    );
    let fetch = |start: usize| {
        let xs = left.fetch::<T>(a, At(corner.0, start), size);
        let ys = right.fetch_with(At(corner.1, start), size, |at, available| {
            W::run(b, at, available)
        });
        (xs, ys)
    };
    let a_slab = shared_slice::<T::Sum>(depth * pitch);
    let b_slab = shared_slice::<T::Sum>(depth * pitch);

    let mut sums = [[[T::Sum::default(); 4]; MOST]; 4 * MOST];
    // A slab of `f64`s would not fit in a small GPU's registers beside the sums.
    let fetches_ahead = size_of::<T::Sum>() <= 4;
    let mut next = fetch(0);
    for start in (0..left.len).step_by(depth) {
        let slab = if fetches_ahead { next } else { fetch(start) };
        barrier();
        stash(left, &slab.0, size, a_slab);
        stash(right, &slab.1, size, b_slab);
        barrier();
        if fetches_ahead {
            next = fetch(start + depth);
        }
        for position in 0..depth {
            let four = |slab: &[T::Sum], square: usize, first: usize| {
                let line = square % squares * SQUARE + first;
                Vector::<T::Sum, 4>::load(&slab[position * pitch..][line..]).to_array()
            };
            let xs: [_; MOST] = std::array::from_fn(|i| four(a_slab, i, own.0));
            let ys: [_; MOST] = std::array::from_fn(|j| four(b_slab, j, own.1));
            #[unroll]
            for i in 0..4 * squares {
                #[unroll]
                for j in 0..4 * squares {
                    sums[i][j / 4][j % 4] =
                        xs[i / 4][i % 4].times_plus(ys[j / 4][j % 4], sums[i][j / 4][j % 4]);
                }
            }
        }
    }

    let outlet = forms.outlet(result, list, finish, extra);
    #[unroll]
    for i in 0..4 * squares {
        #[unroll]
        for j in 0..squares {
            let at = At(
                corner.0 + i / 4 * SQUARE + own.0 + i % 4,
                corner.1 + j * SQUARE + own.1,
            );
            outlet.write(c, at, sums[i][j]);
        }
    }
}
