//! The product of a few vectors and a factor whose lines are contiguous. With one vector, its speed
//! is that of reading the factor.

use std::hint::select_unpredictable;

use spirl::{prelude::*, shared_slice};

use super::{
    GemmInput, GemmOutput, GemmWeights, RUN,
    choose::Side,
    epilogue::Ending,
    format::Grain,
    mend::mend,
    operand::{At, Finish, Forms, Stored, Strided, View},
    sealed::{Input, Sum},
};
use crate::machine::Machine;

/// The lines that a workgroup takes. Each piece of the vector, once in registers, serves them all.
pub const LINES: usize = 8;

/// The most vectors that a workgroup takes. Each weight, once decoded, serves them all.
pub const ROWS: usize = 5;

/// The elements of each line that an invocation has in flight, if lines are not aligned.
pub const ELEMENTS_AT_ONCE: usize = 4;

/// With no more [`Team::lines_at_once`] than this, the other lines are prefetched.
pub const FEW_AT_ONCE: usize = 2;

/// The most words in a tiny piece, in a small one, and in one that is not huge. `Q4_0` and `Q8_0`
/// have the first two.
const TINY_PIECE: usize = 5;
const SMALL_PIECE: usize = 9;
const LARGE_PIECE: usize = 18;

/// With this many workgroups for each core, small ones are enough to fill it. They suit only short
/// lines, since on long ones the last few would leave it idle for too long.
const PLENTY: usize = 12;

/// An invocation's sums, for each vector and each line. Those that go unused cost nothing.
pub type Sums<S> = [[S; LINES]; ROWS];

/// The shape of a workgroup.
#[derive(DeviceType, Clone, Copy, Debug, PartialEq)]
pub struct Team {
    pub subgroups: usize,
    /// The vectors that it takes.
    pub rows: usize,
    /// The lines whose quantised blocks an invocation may have in registers at once.
    pub lines_at_once: usize,
}

impl Team {
    /// The teams for this many vectors, and a large factor.
    pub fn all(
        machine: Machine,
        vectors: usize,
        large: Side,
        sum_bytes: usize,
    ) -> impl Iterator<Item = Self> {
        let has_room = machine.has_ample_registers() && sum_bytes <= 4;
        let teams = vectors.div_ceil(if has_room { ROWS } else { 1 });
        let rows = vectors.div_ceil(teams);
        // The estimate is too coarse for quantised blocks. Each lane should have one, up to a limit:
        // a subgroup adds up all the sums of its lanes, which takes long if they are many.
        let busy = (large.place.len as usize).div_ceil(large.piece * machine.lanes);
        let has_plenty = busy <= 4 && large.lines() / LINES >= PLENTY * machine.cores;
        let most = if rows > 1 || has_plenty { 2 } else { 4 };
        let for_blocks = busy.next_power_of_two().min(most);
        let suits = move |&subgroups: &usize| {
            if large.format.is_quantised {
                subgroups == for_blocks
            } else {
                subgroups == 1 || subgroups * machine.lanes <= machine.most_threads
            }
        };
        let lines_at_once = match (has_room, large.format.is_quantised && rows == 1) {
            (false, _) if large.format.is_quantised && large.piece_words > TINY_PIECE => 1,
            (false, _) => FEW_AT_ONCE,
            (true, true) if large.piece_words > SMALL_PIECE => FEW_AT_ONCE,
            (true, true) => LINES / 2,
            (true, false) if large.piece_words > LARGE_PIECE => LINES / 2,
            (true, false) => LINES,
        };
        let sizes = [1, 2, 4, 8, 16].into_iter().filter(suits);
        sizes.map(move |subgroups| Self {
            subgroups,
            rows,
            lines_at_once,
        })
    }

    /// How it reads the large factor. A huge piece and its covering words would not fit in few
    /// registers.
    pub fn grain(self, large: Side) -> Grain {
        let is_cramped = self.lines_at_once == 1 && large.piece_words > LARGE_PIECE;
        if is_cramped {
            Grain::Piece
        } else {
            large.grain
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

/// What is known at compile time of the large factor.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct LineForm {
    pub grain: Grain,
    /// Whether it is of quantised blocks, and every workgroup has all its [`LINES`].
    pub fills_workgroups: bool,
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
    pub form: LineForm,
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
    if work.form.grain == Grain::Element {
        return dots_by_elements::<T, V, W>(small, large, work);
    }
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

/// The same, where lines are not aligned. Neighbouring invocations take neighbouring elements, so
/// that their loads coalesce.
#[device]
fn dots_by_elements<T: GemmInput, V: GemmWeights<T>, W: GemmWeights<T>>(
    small: Stored<'_, V>,
    large: Stored<'_, W>,
    work: Work,
) -> Sums<T::Sum> {
    let View {
        start,
        lines,
        len,
        stride,
        ..
    } = large.view;
    let mut sums = [[T::Sum::default(); LINES]; ROWS];
    // Empty lines may start outside their buffers.
    if len == 0 {
        return sums;
    }
    // All are cut to one length, so that the loops need no bounds check.
    let vectors: [_; ROWS] =
        std::array::from_fn(|row| &small.data[work.vector(small.view, row % work.rows)..][..len]);
    let lines: [_; LINES] = std::array::from_fn(|i| {
        &large.data[start + (work.first + i).min(lines - 1) * stride..][..len]
    });
    let threads = workgroup_size().x;
    let mut position = local_id().x as u32;
    #[unroll]
    for at_once in [ELEMENTS_AT_ONCE, 1] {
        let span = (at_once - 1) * threads + 1;
        while let Some(rest) = lines[0].get(position as usize..)
            && span <= rest.len()
        {
            let first = position as usize;
            #[unroll]
            for offset in (0..span).step_by(threads) {
                #[unroll]
                for line in 0..LINES {
                    let weight = W::element(&lines[line][first..][..span], offset).widen();
                    #[unroll]
                    for row in 0..work.rows {
                        let x = V::element(&vectors[row][first..][..span], offset).widen();
                        sums[row][line] = weight.times_plus(x, sums[row][line]);
                    }
                }
            }
            position += (at_once * threads) as u32;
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

/// Adds up each of some sums over a subgroup.
///
/// In each of the first rounds a lane hands half of its lines to its partner, and takes the
/// partner's sums of the others. So 32 lanes need 9 shuffles, and not 40.
#[device]
fn add_lanes<S: Sum>(mut sums: [S; LINES], totals: &mut [S; LINES]) {
    let lane = subgroup::lane();
    let sharers = subgroup::size().min(LINES);
    let mut first = 0;
    #[unroll]
    for round in 0..subgroup::size().ilog2() {
        let partner = 1 << round;
        let half = LINES / 2 / partner;
        let is_upper = lane & partner != 0;
        #[unroll]
        for i in 0..half.max(1) {
            let kept = select_unpredictable(is_upper, sums[half + i], sums[i]);
            let given = select_unpredictable(is_upper, sums[i], sums[half + i]);
            sums[i] = kept.plus(subgroup::shuffle_xor(given, partner));
        }
        first += usize::from(is_upper) * half;
    }
    if lane < sharers {
        #[unroll]
        for i in 0..LINES / sharers {
            totals[first + i] = sums[i];
        }
    }
}

#[kernel(subgroups = team.subgroups)]
pub fn gemm_vector<
    T: GemmInput,
    V: GemmWeights<T>,
    W: GemmWeights<T>,
    O: GemmOutput<T::Sum>,
    X: Pod,
    E: Ending<T::Sum, X>,
>(
    #[comptime] team: Team,
    #[comptime] line_form: LineForm,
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
        form: line_form,
        one,
    };
    let sums = W::dots::<V>(small, large, work);
    let shares = shared_slice::<[T::Sum; LINES]>(team.rows * team.subgroups);
    #[unroll]
    for row in 0..team.rows {
        add_lanes(
            sums[row],
            &mut shares[row * team.subgroups + subgroup::id()],
        );
    }
    barrier();
    let total = |i: usize| {
        let shares = &shares[i / LINES * team.subgroups..][..team.subgroups];
        shares
            .iter()
            .fold(T::Sum::default(), |sum, share| sum.plus(share[i % LINES]))
    };
    let outlet = forms.outlet(result, list, finish, extra);
    let own = local_id().x * E::SUMS;
    for i in (own..team.rows * LINES).step_by(workgroup_size().x * E::SUMS) {
        let at = At(row + i / LINES, first + i % LINES);
        if const { E::SUMS == 1 } {
            outlet.write(c, at, mend::<T, V, W, 1>(small, large, at, [total(i)]));
        } else {
            let sums = [total(i), total(i + 1)];
            outlet.write(c, at, mend::<T, V, W, 2>(small, large, at, sums));
        }
    }
}
