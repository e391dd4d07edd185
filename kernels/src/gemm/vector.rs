//! The product of a few vectors and a factor whose lines are contiguous. With one vector, its speed
//! is that of reading the factor.

use spirl::{prelude::*, shared_slice};

use super::{
    Epilogue, GemmInput, GemmOutput, GemmWeights, RUN, has_ample_registers,
    mend::mend,
    operand::{At, Finish, Form, Forms, Stored, Strided, View, write},
    sealed::{Input, Sum},
};

/// The lines that a workgroup takes. Each piece of the vector, once in registers, serves them all.
pub const LINES: usize = 8;

/// The most vectors that a workgroup takes. Each weight, once decoded, serves them all.
pub const ROWS: usize = 4;

/// An invocation's sums, for each vector and each line. Those that go unused cost nothing.
pub type Sums<S> = [[S; LINES]; ROWS];

/// The shape of a workgroup.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct Team {
    pub subgroups: usize,
    /// The vectors that it takes.
    pub rows: usize,
    /// The lines whose quantised blocks an invocation may have in registers at once.
    pub lines_at_once: usize,
}

impl Team {
    /// The team for this many vectors, each of which is read in this many `pieces`.
    pub fn new<T: GemmInput>(target: &Target, vectors: usize, pieces: usize) -> Self {
        let has_room = has_ample_registers(target) && size_of::<T::Sum>() <= 4;
        let teams = vectors.div_ceil(if has_room { ROWS } else { 1 });
        let rows = vectors.div_ceil(teams);
        // Each subgroup adds up all the sums of its lanes, which takes long if they are many.
        let most = if rows > 1 { 2 } else { 4 };
        let subgroups = pieces.div_ceil(target.subgroup_size as usize);
        Self {
            subgroups: subgroups.next_power_of_two().min(most),
            rows,
            lines_at_once: if has_room { LINES } else { 2 },
        }
    }

    /// With several vectors each, the workgroups that read the same lines are neighbours, and so
    /// find them in the cache.
    pub fn grid(self, vectors: usize, lines: usize) -> [usize; 2] {
        if self.rows > 1 {
            [vectors.div_ceil(self.rows), lines.div_ceil(LINES)]
        } else {
            [lines.div_ceil(LINES), vectors]
        }
    }
}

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
    /// The line of the small factor that is the first vector.
    pub row: usize,
    /// The number of vectors, which is known at compile time.
    pub rows: usize,
    /// The first line of the large factor. A line past the end is read as the last one, and is not
    /// written.
    pub first: usize,
    /// That of the [`Team`].
    pub lines_at_once: usize,
    pub form: BlockForm,
    /// The number 1, which the driver must not know. The decoding of quantised blocks says why.
    pub one: f32,
}

#[device]
impl Work {
    /// Where one of the vectors starts. One past the end is read as the last, and is not written.
    pub fn vector(self, small: View, index: usize) -> usize {
        let row = if index == 0 {
            self.row
        } else {
            (self.row + index).min(small.lines - 1)
        };
        small.start + row * small.stride
    }
}

/// [`dots`](super::sealed::Weights::dots) for weights that are plain numbers.
#[device]
pub fn dots_by_runs<T: GemmInput, V: GemmWeights<T>, W: GemmWeights<T>>(
    small: Stored<'_, V>,
    large: Stored<'_, W>,
    work: Work,
) -> Sums<T::Sum> {
    let View {
        start,
        lines,
        stride,
        ..
    } = large.view;
    let starts: [usize; LINES] =
        std::array::from_fn(|i| start + (work.first + i).min(lines - 1) * stride);
    let mut sums = [[T::Sum::default(); LINES]; ROWS];
    for position in (local_id().x * RUN..large.view.len).step_by(workgroup_size().x * RUN) {
        let available = large.view.available(position);
        let mut xs = [[T::Sum::default(); RUN]; ROWS];
        #[unroll]
        for row in 0..work.rows {
            let at = work.vector(small.view, row) + position;
            xs[row] = V::run(small.data, at, available)
                .to_array()
                .map(Input::widen);
        }
        #[unroll]
        for line in 0..LINES {
            let weights = W::run(large.data, starts[line] + position, available).to_array();
            sums = accumulate(sums, work.rows, line, weights.map(Input::widen), xs);
        }
    }
    sums
}

/// Adds the products of a run of one line with a run of each vector.
#[device]
pub fn accumulate<S: Sum>(
    mut sums: Sums<S>,
    rows: usize,
    line: usize,
    weights: [S; RUN],
    xs: [[S; RUN]; ROWS],
) -> Sums<S> {
    #[unroll]
    for i in 0..RUN {
        #[unroll]
        for row in 0..rows {
            sums[row][line] = weights[i].times_plus(xs[row][i], sums[row][line]);
        }
    }
    sums
}

#[kernel(subgroups = team.subgroups)]
pub fn gemm_vector<
    T: GemmInput,
    V: GemmWeights<T>,
    W: GemmWeights<T>,
    O: GemmOutput<T::Sum>,
    X: Pod,
    E: Epilogue<T::Sum, X>,
>(
    #[comptime] team: Team,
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
    let id = workgroup_id();
    let (row, first) = if team.rows > 1 {
        (id.x * team.rows, id.y * LINES)
    } else {
        (id.y, id.x * LINES)
    };
    let views = forms.factors(factors, list);
    let small = Stored {
        data: small,
        view: views.0,
    };
    let large = Stored {
        data: large,
        view: views.1,
    };
    let work = Work {
        row,
        rows: team.rows,
        first,
        lines_at_once: team.lines_at_once,
        form: block_form,
        one,
    };
    let mut sums = W::dots::<V>(small, large, work);

    // `subgroup::sum` would take the lines one after another. These shuffles overlap.
    #[unroll]
    for round in 0..subgroup::size().ilog2() {
        #[unroll]
        for row in 0..team.rows {
            let other = subgroup::shuffle_xor(sums[row], 1 << round);
            sums[row] = std::array::from_fn(|i| sums[row][i].plus(other[i]));
        }
    }
    let shares = shared_slice::<[T::Sum; LINES]>(team.rows * team.subgroups);
    if subgroup::lane() == 0 {
        #[unroll]
        for row in 0..team.rows {
            shares[row * team.subgroups + subgroup::id()] = sums[row];
        }
    }
    barrier();
    for i in (local_id().x..team.rows * LINES).step_by(workgroup_size().x) {
        let sum = shares[i / LINES * team.subgroups..][..team.subgroups]
            .iter()
            .fold(T::Sum::default(), |sum, share| sum.plus(share[i % LINES]));
        let at = At(row + i / LINES, first + i % LINES);
        let sums = if W::BLOCK > 1 && team.rows == 1 {
            mend::<T, V, W, 1>(small, large, at, [sum])
        } else {
            [sum]
        };
        write(
            c,
            (forms.output(result, list), forms.reads_c),
            (finish, extra),
            at,
            sums,
        );
    }
}
