//! The product of a packed factor of a few lines, and a large one that is read just once, where it
//! lies.
//!
//! A workgroup takes one fragment's lines of the large factor. Its subgroups split their length
//! between them.

use spirl::prelude::*;

use super::{
    Epilogue, GemmInput, GemmOutput, GemmWeights,
    mend::mend,
    operand::{At, Finish, Form, Forms, SIDE, Stored, Strided, write},
    sealed::Sum,
};
use crate::packing::Panels;

/// The most fragments across the small factor.
const MOST: usize = 4;

pub const SUBGROUPS: usize = 8;

/// The greatest length of the large factor's lines that a workgroup holds at once.
const SLAB: usize = 512;

/// The registers that a subgroup needs for the smallest form of the kernel, and for the largest.
/// With fewer, Mesa's compiler for Intel's GPUs spills.
const LEAST_REGISTERS: usize = 2048;
const MOST_REGISTERS: usize = 4096;

/// The most lines of the small factor, where a subgroup has this many registers.
pub fn most_lines(registers: usize) -> usize {
    match registers {
        ..LEAST_REGISTERS => 0,
        LEAST_REGISTERS..MOST_REGISTERS => SIDE,
        _ => MOST * SIDE,
    }
}

/// The length of a slab of the large factor. Across its lines, the padding takes as much room as
/// the data.
pub fn slab(registers: usize, large: Form) -> usize {
    if large.is_along && registers >= MOST_REGISTERS {
        SLAB
    } else {
        SLAB / 2
    }
}

/// `unpacked` is the small factor as it is stored. It is read only with `mends`. The sums are never
/// in parts.
#[kernel(subgroups = SUBGROUPS)]
pub fn gemm_skinny<
    T: GemmInput,
    V: GemmWeights<T>,
    W: GemmWeights<T>,
    O: GemmOutput<T::Sum>,
    X: Pod,
    E: Epilogue<T::Sum, X>,
    const DEPTH: usize,
>(
    #[comptime] panels: Panels,
    #[comptime] slab: usize,
    #[comptime] forms: Forms,
    #[comptime] mends: bool,
    small: &[T],
    unpacked: &[V],
    large: &[W],
    c: &mut [O],
    list: &[[usize; 3]],
    extra: &[X],
    small_batch_stride: usize,
    factors: [Strided; 2],
    result: Strided,
    finish: Finish<T::Sum, E>,
) {
    let (first, batch) = (workgroup_id().x * SIDE, workgroup_id().z);
    let (factor, view) = (
        factors[1].view(forms.right, list, batch),
        result.view(forms.result, list, batch),
    );
    let small = &small[batch * small_batch_stride..];
    let size = At(SIDE, slab);
    let block = shared::<[[T; SLAB + 16]; SIDE]>().as_flattened_mut();

    let mut sums = [Matrix::<T::Sum, MatAcc, SIDE, SIDE>::zero(); MOST];
    for start in (0..factor.len).step_by(size.1) {
        let runs = factor.fetch::<T, W>(large, At(first, start), size);
        barrier();
        factor.stash(&runs, size, block);
        barrier();
        #[unroll]
        for step in (0..size.1 / DEPTH).step_by(SUBGROUPS) {
            let position = (step + subgroup::id()) * DEPTH;
            if start + position < factor.len {
                let right =
                    factor.fragment::<T, MatB, DEPTH, SIDE>(block, size, At(0, position), false);
                let left = &small[(start + position) * panels.fragments * SIDE..]
                    [..panels.fragments * SIDE * DEPTH];
                #[unroll]
                for i in 0..panels.fragments {
                    let left =
                        Matrix::<T, MatA, SIDE, DEPTH>::load_fragments(&left[i * SIDE * DEPTH..]);
                    sums[i] = left.mul_add(right, sums[i]);
                }
            }
        }
    }

    let parts = shared::<[[T::Sum; SIDE * SIDE]; SUBGROUPS]>();
    #[unroll]
    for i in 0..panels.fragments {
        if i > 0 {
            barrier();
        }
        sums[i].store(&mut parts[subgroup::id()], RowMajor(SIDE));
        barrier();
        for element in (local_id().x..SIDE * SIDE).step_by(workgroup_size().x) {
            let sum = parts
                .iter()
                .fold(T::Sum::default(), |sum, part| sum.plus(part[element]));
            let at = At(i * SIDE + element / SIDE, first + element % SIDE);
            let mut sums = [sum];
            if mends {
                let left = Stored {
                    data: unpacked,
                    view: factors[0].view(forms.left, list, batch),
                };
                sums = mend::<T, V, W, 1>(
                    left,
                    Stored {
                        data: large,
                        view: factor,
                    },
                    at,
                    sums,
                );
            }
            write(c, (view, forms.reads_c), (finish, extra), at, sums);
        }
    }
}
