//! The product of a vector and a factor whose lines are contiguous. Its speed is that of reading the factor.

use spirl::prelude::*;

use super::{
    Epilogue, GemmInput, GemmOutput, GemmWeights, RUN,
    operand::{At, Finish, Forms, Strided, write},
    sealed::Sum,
};

/// The lines that a workgroup takes. Each piece of the vector, once in registers, serves them all.
pub const LINES: usize = 8;

const MOST_SUBGROUPS: usize = 8;

#[kernel(subgroups = subgroups)]
pub fn gemm_vector<
    T: GemmInput,
    V: GemmWeights<T>,
    W: GemmWeights<T>,
    O: GemmOutput<T::Sum>,
    X: Pod,
    E: Epilogue<T::Sum, X>,
>(
    #[comptime] subgroups: usize,
    #[comptime] in_pairs: bool,
    #[comptime] forms: Forms,
    small: &[V],
    large: &[W],
    c: &mut [O],
    list: &[[usize; 3]],
    extra: &[X],
    factors: [Strided; 2],
    result: Strided,
    finish: Finish<T::Sum, E>,
) {
    let (first, row, batch) = (workgroup_id().x * LINES, workgroup_id().y, workgroup_id().z);
    let (vector, factor) = (factors[0].view(forms.0[0], list, batch), factors[1].view(forms.0[1], list, batch));
    // A line past the end is read as the last one, and is not written.
    let starts: [usize; LINES] =
        std::array::from_fn(|i| factor.start + (first + i).min(factor.lines - 1) * factor.stride);

    let mut sums = [T::Sum::default(); LINES];
    for position in (local_id().x * W::DOT..factor.len).step_by(workgroup_size().x * W::DOT) {
        let (mut x, available) = ([T::Sum::default(); 32], factor.available(position));
        #[unroll]
        for run in (0..W::DOT).step_by(RUN) {
            let elements = V::run(small, vector.start + row * vector.stride + position + run, available).to_array();
            x[run..][..RUN].copy_from_slice(&elements.map(|element| element.widen()));
        }
        #[unroll]
        for i in 0..LINES {
            sums[i] = W::dot(large, starts[i] + position, available, in_pairs, &x, sums[i]);
        }
    }

    let (parts, sums) = (shared::<[[T::Sum; LINES]; MOST_SUBGROUPS]>(), sums.map(subgroup::sum));
    if subgroup::lane() == 0 {
        parts[subgroup::id()] = sums;
    }
    barrier();
    for i in (local_id().x..LINES).step_by(workgroup_size().x) {
        let sum = parts[..subgroups].iter().fold(T::Sum::default(), |sum, part| sum.plus(part[i]));
        write(c, (result.view(forms.0[2], list, batch), forms.1), (finish, extra), At(row, first + i), [sum]);
    }
}
