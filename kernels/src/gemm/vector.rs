//! The product of a vector and a factor whose lines are contiguous. Its speed is that of reading
//! the factor.

use spirl::prelude::*;

use super::{
    Epilogue, GemmInput, GemmOutput, GemmWeights, RUN,
    mend::mend,
    operand::{At, Finish, Form, Forms, Stored, Strided, View, write},
    sealed::{Input, Sum, Weights},
};

/// The lines that a workgroup takes. Each piece of the vector, once in registers, serves them all.
pub const LINES: usize = 8;

const MOST_SUBGROUPS: usize = 8;

/// What is known at compile time of a large factor of quantised blocks.
#[derive(DeviceType, Clone, Copy, Debug, Default)]
pub struct BlockForm {
    /// Whether each line is a whole number of aligned pairs of blocks.
    pub in_pairs: bool,
    /// Whether every workgroup has all its [`LINES`].
    pub fills_workgroups: bool,
}

impl BlockForm {
    /// `block` is the number of weights in one.
    pub fn new(block: usize, form: Form, factor: Strided) -> Self {
        if block == 1 {
            return Self::default();
        }
        let starts = form
            .listed
            .map_or(factor.batch_stride, |(_, divisor)| divisor);
        let in_pairs = [starts, factor.len as usize, factor.stride as usize]
            .iter()
            .all(|n| n.is_multiple_of(2 * block));
        Self {
            in_pairs,
            fills_workgroups: (factor.lines as usize).is_multiple_of(LINES),
        }
    }
}

/// What a workgroup multiplies.
#[derive(DeviceType, Clone, Copy)]
pub struct Work {
    /// The line of the small factor that is the vector.
    pub row: usize,
    /// The first line of the large factor. A line past the end is read as the last one, and is not
    /// written.
    pub first: usize,
    pub form: BlockForm,
    /// The number 1, which the driver must not know. The decoding of quantised blocks says why.
    pub one: f32,
}

/// [`Weights::dots`] for weights that are plain numbers.
#[device]
pub fn dots_by_runs<T: GemmInput, V: GemmWeights<T>>(
    small: Stored<'_, V>,
    large: Stored<'_, T>,
    work: Work,
) -> [T::Sum; LINES] {
    let View {
        start,
        lines,
        stride,
        ..
    } = large.view;
    let starts: [usize; LINES] =
        std::array::from_fn(|i| start + (work.first + i).min(lines - 1) * stride);
    let mut sums = [T::Sum::default(); LINES];
    for position in (local_id().x * RUN..large.view.len).step_by(workgroup_size().x * RUN) {
        let available = large.view.available(position);
        let x = V::run(
            small.data,
            small.view.start + work.row * small.view.stride + position,
            available,
        )
        .to_array();
        let x = x.map(Input::widen);
        #[unroll]
        for i in 0..LINES {
            let weights =
                <T as Weights<T>>::run(large.data, starts[i] + position, available).to_array();
            #[unroll]
            for j in 0..RUN {
                sums[i] = weights[j].widen().times_plus(x[j], sums[i]);
            }
        }
    }
    sums
}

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
    #[comptime] block_form: BlockForm,
    #[comptime] forms: Forms,
    small: &[V],
    large: &[W],
    c: &mut [O],
    list: &[[usize; 3]],
    extra: &[X],
    factors: [Strided; 2],
    result: Strided,
    finish: Finish<T::Sum, E>,
    one: f32,
) {
    let (first, row, batch) = (workgroup_id().x * LINES, workgroup_id().y, workgroup_id().z);
    let small = Stored {
        data: small,
        view: factors[0].view(forms.0[0], list, batch),
    };
    let large = Stored {
        data: large,
        view: factors[1].view(forms.0[1], list, batch),
    };
    let mut sums = W::dots::<V>(
        small,
        large,
        Work {
            row,
            first,
            form: block_form,
            one,
        },
    );

    // `subgroup::sum` would take the lines one after another. These shuffles overlap.
    #[unroll]
    for round in 0..subgroup::size().ilog2() {
        let other = subgroup::shuffle_xor(sums, 1 << round);
        sums = std::array::from_fn(|i| sums[i].plus(other[i]));
    }
    let parts = shared::<[[T::Sum; LINES]; MOST_SUBGROUPS]>();
    if subgroup::lane() == 0 {
        parts[subgroup::id()] = sums;
    }
    barrier();
    for i in (local_id().x..LINES).step_by(workgroup_size().x) {
        let sum = parts[..subgroups]
            .iter()
            .fold(T::Sum::default(), |sum, part| sum.plus(part[i]));
        let at = At(row, first + i);
        let sums = if W::BLOCK > 1 {
            mend::<T, V, W, 1>(small, large, at, [sum])
        } else {
            [sum]
        };
        write(
            c,
            (result.view(forms.0[2], list, batch), forms.1),
            (finish, extra),
            at,
            sums,
        );
    }
}
