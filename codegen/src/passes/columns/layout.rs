//! Which lane holds which element, as `SPV_INTEL_subgroup_matrix_multiply_accumulate` has it.
//!
//! The lanes take turns through the matrix, row by row. Each turn is one element, unless a row is
//! longer than the subgroup, and then as many neighbours as share it out. So a lane has one column
//! of an accumulator or of a right factor, and up to four of a left factor.

use spirl_targets::{Capability, Dialect, MatrixShape, Target};

use crate::{
    build::{Builder, Val},
    ir::{Builtin, Kernel, MatrixType, Op, Type, intrinsic::Reduction},
    passes::matrices::{Coordinates, combine, emulated::shuffle},
};

/// The most rows that the instruction takes.
const MOST_ROWS: u32 = 8;

/// Whether a kernel's native matrices are held in columns. The instruction has them at only one
/// subgroup width.
pub fn applies(kernel: &Kernel, target: &Target) -> bool {
    let has = |capability| target.capabilities.contains(&capability);
    target.dialect == Dialect::Kernel
        && has(Capability::SubgroupMatrixMultiplyAccumulateINTEL)
        && !has(Capability::JointMatrixINTEL)
        && target.matrices.iter().any(|shape| takes(kernel, shape))
}

/// Whether the instruction does a listed multiply in this kernel.
pub fn takes(kernel: &Kernel, shape: &MatrixShape) -> bool {
    let width = Some(shape.n);
    shape.m <= MOST_ROWS && shape.subgroup_size == width && kernel.subgroup_size == width
}

/// The elements that a lane takes in one turn.
pub fn neighbours(native: MatrixType, lanes: u32) -> u32 {
    u32::from(native.columns).div_ceil(lanes)
}

fn lane(b: &Builder) -> Val<'_> {
    b.op(Type::I32, Op::Builtin(Builtin::Lane))
}

/// Where this lane's first element lies.
pub(in crate::passes) fn first_place(
    b: &Builder,
    native: MatrixType,
    lanes: u32,
) -> Coordinates<'_> {
    let columns = u32::from(native.columns);
    if columns < lanes {
        return Coordinates {
            row: lane(b) / u64::from(columns),
            column: lane(b) % u64::from(columns),
        };
    }
    Coordinates {
        row: b.u32(0),
        column: lane(b) * u64::from(neighbours(native, lanes)),
    }
}

/// How far the element at an index of a lane's share is from its first.
pub(in crate::passes) fn distance(
    b: &Builder,
    native: MatrixType,
    lanes: u32,
    index: u32,
) -> Coordinates<'_> {
    let turn = neighbours(native, lanes);
    let rows_in_turn = lanes * turn / u32::from(native.columns);
    Coordinates::constant(b, index / turn * rows_in_turn, index % turn)
}

/// Where each element of this lane's share lies.
pub(in crate::passes) fn places(
    b: &Builder,
    native: MatrixType,
    lanes: u32,
) -> Vec<Coordinates<'_>> {
    let first = first_place(b, native, lanes);
    (0..native.elements() / lanes)
        .map(|index| first + distance(b, native, lanes, index))
        .collect()
}

/// For a row of 16-bit elements that is twice as long as the subgroup, the word with this lane's two
/// neighbours. It takes the element that the lane has of each half, as a column of two accumulators.
pub fn pair_up(halves: [Val<'_>; 2], lanes: u32) -> Val<'_> {
    let b = halves[0].builder;
    let lanes = u64::from(lanes);
    let column = lane(b) * 2;
    let offered = b.join(&halves);
    let shift = column / lanes * 16;
    let fetch =
        |neighbour: u64| (shuffle(offered, column % lanes + neighbour) >> shift).resize(Type::I16);
    b.join(&[fetch(0), fetch(1)])
}

/// Reduces each of up to `lanes` values over an aligned group of that many lanes. The lane at each
/// position in the group gets the result for the value at that index.
///
/// Two lanes that have two values each finish one of them, so each round has half the shuffles of
/// the one before.
pub fn fold_across<'b>(reduction: Reduction, values: &[Val<'b>], lanes: u32) -> Val<'b> {
    let lane = lane(values[0].builder);
    let mut totals = values.to_vec();
    for bit in (0..lanes.ilog2()).map(|round| 1u64 << round) {
        let is_low = (lane & bit).eq(0);
        let exchange = |pair: &[Val<'b>]| {
            let [low, high] = [pair[0], pair[pair.len() - 1]];
            let received = shuffle(is_low.select(high, low), lane ^ bit);
            combine(reduction, is_low.select(low, high), received)
        };
        totals = totals.chunks(2).map(exchange).collect();
    }
    totals[0]
}
