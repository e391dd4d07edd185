//! The loop of [`gemm_vector`](super::vector) over quantised weights, a piece at a time.
//!
//! Each quant gets its true value before it meets a vector. With an offset left in and taken off the
//! sum, a large element of the vector would drown the others even where its own weight is zero.
//!
//! To save registers, NVIDIA's driver puts each line's loads just before their use, and so each line
//! of a single vector's product would wait for the memory in turn. Small pieces are therefore
//! [tied](tied) to each other, and large ones are prefetched.

use spirl::{prelude::*, workgroup};

use super::{
    GemmInput, GemmWeights, RUN,
    blocks::{factored, fetch},
    fetch::Piece,
    format::Format,
    operand::Stored,
    sealed::Input,
    vector::{FEW_AT_ONCE, LINES, ROWS, Sums, Work, accumulate},
};
use crate::quantised::Quantised;

/// The most runs in a piece.
const MOST_RUNS: usize = 4;

/// The sum of the products of a piece and as many elements of a vector, added to `sum`.
#[device]
fn dot<B: Quantised>(
    piece: &Piece<f32>,
    work: Work,
    xs: &[[f32; RUN]; MOST_RUNS],
    sum: f32,
) -> f32 {
    let mut total = 0.0;
    #[unroll]
    for run in 0..B::PART.unwrap_or(RUN) / RUN {
        let (_, weights) = factored::<B>(piece, work, run * RUN);
        #[unroll]
        for i in 0..RUN {
            total = weights[i].mul_add(xs[run][i], total);
        }
    }
    let (factor, _) = factored::<B>(piece, work, 0);
    factor.unwrap_or(1.0).mul_add(total, sum)
}

/// `x`, which a driver cannot find until the first `count` pieces have arrived. `one` is 1.
#[device]
fn tied(x: f32, pieces: &[Piece<f32>; LINES], count: usize, one: f32) -> f32 {
    let mut bits = 0;
    #[unroll]
    for i in 0..count {
        bits ^= pieces[i].words[0] ^ pieces[i].words[4];
    }
    let none = one.to_bits() >> 31;
    f32::from_bits(x.to_bits() | bits & none)
}

/// The stored elements of each of a workgroup's lines. All are cut to one length, so that a loop
/// over them needs one bounds check.
#[device]
fn lines_of<'a, B: Copy>(large: Stored<'a, B>, format: Format, work: Work) -> [&'a [B]; LINES] {
    let stored = |weights: usize| format.stored(work.form.grain, weights);
    let step = stored(large.view.stride);
    let len = stored(large.view.len);
    let steps: [usize; LINES] = std::array::from_fn(|i| {
        let is_inside = work.form.fills_workgroups || work.first + i < large.view.lines;
        if i > 0 && is_inside { step } else { 0 }
    });
    let mut rest = &large.data[stored(large.view.start) + work.first * step..];

    // One check stands for all those below, each of which would be a branch.
    let mut left = rest.len();
    let mut all_fit = true;
    #[unroll]
    for step in steps {
        all_fit &= step <= left;
        left = left.wrapping_sub(step);
        all_fit &= len <= left;
    }
    assert!(all_fit);
    steps.map(|step| {
        rest = &rest[step..];
        &rest[..len]
    })
}

/// [`dots`](super::sealed::Weights::dots) for quantised weights. `small` holds plain numbers.
#[device]
pub fn dots_by_pieces<T: GemmInput<Sum = f32>, V: GemmWeights<T>, B: Quantised>(
    small: Stored<'_, V>,
    large: Stored<'_, B>,
    work: Work,
) -> Sums<f32> {
    let format = const { Format::of_blocks::<B>() };
    let grain = work.form.grain;
    let group = format.group(grain);
    let members = group / format.len;
    let piece = format.piece(grain);
    let at_once = work.lines_at_once;
    let len = large.view.len;
    let mut sums = [[0.0; LINES]; ROWS];
    // Empty lines may start outside their buffers.
    if len == 0 {
        return sums;
    }
    let vectors: [_; ROWS] =
        std::array::from_fn(|row| &small.data[work.vector(small.view, row % work.rows)..][..len]);
    let lines = lines_of(large, format, work);

    let own = local_id().x * piece;
    let trip = workgroup_size().x * piece;
    let mut next = own as u32;
    while let position = next as usize
        && let stored = format.stored(grain, position)
        && let Some(elements) = vectors[0].get(position..)
        && piece <= elements.len()
        && let Some(blocks) = lines[0].get(stored..)
        && members <= blocks.len()
    {
        next += trip as u32;
        // In the usual case an invocation keeps its place in the group, and its offsets with that.
        let at = if trip.is_multiple_of(group) {
            own % group
        } else {
            position % group
        };
        let group_of = |line: usize| &lines[line][stored..][..members];
        let run = |row: usize, first: usize| {
            let elements = &vectors[row % work.rows][position..][..piece];
            V::run(elements, first % piece, RUN)
                .to_array()
                .map(Input::widen)
        };
        if work.rows == 1 && at_once <= FEW_AT_ONCE {
            // Between them, the invocations touch the whole of each group.
            let byte = at * format.size / format.len;
            #[unroll]
            for line in 0..LINES {
                workgroup::prefetch(&cast_slice::<B, u8>(group_of(line))[byte..][..1]);
            }
        }

        // One vector's piece stays in registers. Several pass the lines' pieces a run at a time.
        let kept: [_; MOST_RUNS] = std::array::from_fn(|i| run(0, i * RUN));
        #[unroll]
        for first in (0..LINES).step_by(at_once) {
            // The test always holds. But a driver moves no load into or out of a branch, and would
            // otherwise start those of all the lines together. Equal tests would be merged.
            if first == 0 || work.one > -(first as f32) {
                let pieces: [_; LINES] =
                    std::array::from_fn(|i| fetch(group_of(first + i % at_once), grain, at));
                if work.rows == 1 {
                    let mut xs = kept;
                    if at_once > FEW_AT_ONCE {
                        xs[0][0] = tied(xs[0][0], &pieces, at_once, work.one);
                    }
                    #[unroll]
                    for i in 0..at_once {
                        sums[0][first + i] = dot::<B>(&pieces[i], work, &xs, sums[0][first + i]);
                    }
                } else {
                    #[unroll]
                    for start in (0..piece).step_by(RUN) {
                        let xs = std::array::from_fn(|row| run(row, start));
                        #[unroll]
                        for i in 0..at_once {
                            let weights = match factored::<B>(&pieces[i], work, start) {
                                (Some(factor), rest) => rest.map(|rest| rest * factor),
                                (None, weights) => weights,
                            };
                            sums = accumulate(sums, work.rows, first + i, weights, xs);
                        }
                    }
                }
            }
        }
    }
    sums
}
