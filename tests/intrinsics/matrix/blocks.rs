//! Cutting a subgroup's matrix into blocks, and joining one from them.

use spirl::{combine::Sum, prelude::*};
use spirl_test_support::*;

use super::{Exact, in_every_form, small, values};

/// Reverses the order of the blocks, and adds the sum of them all to each.
#[kernel(subgroups = 1)]
fn reverse<const R: usize, const C: usize, const ROWS: usize, const COLUMNS: usize>(
    x: &[f32],
    y: &mut [f32],
) {
    let whole = Matrix::<f32, MatAcc, R, C>::load(x, RowMajor(C));
    let reversed = Matrix::<f32, MatAcc, R, C>::from_blocks(|down, across| {
        whole.block::<ROWS, COLUMNS>(R / ROWS - 1 - down, C / COLUMNS - 1 - across)
    });
    let total = whole.fold_blocks::<ROWS, COLUMNS>(Sum);
    (reversed + total.repeat::<R, C>()).store(y, RowMajor(C));
}

fn check<const R: usize, const C: usize, const ROWS: usize, const COLUMNS: usize>(device: &Device) {
    let x = small::<f32>(1, R * C);
    let like = |at: usize| (at / C % ROWS, at % C % COLUMNS);
    let element = |at: usize| {
        let (row, column) = like(at);
        let top = R - ROWS - (at / C - row);
        let left = C - COLUMNS - (at % C - column);
        let likes = (0..R * C).filter(|&other| like(other) == (row, column));
        x[(top + row) * C + left + column].value() + likes.map(|it| x[it].value()).sum::<f64>()
    };
    let expected: Vec<_> = (0..R * C).map(element).collect();

    let x = device.upload(&x).unwrap();
    let mut y = device.zeros(R * C).unwrap();
    reverse::launch::<R, C, ROWS, COLUMNS>(device, Grid::groups(1), &x, &mut y).unwrap();
    assert_close(
        values(&y),
        &expected,
        0.0,
        &format!("{R}x{C} in {ROWS}x{COLUMNS}"),
    );
}

#[test]
fn blocks_keep_their_elements() {
    in_every_form(|device| {
        check::<16, 16, 8, 8>(device);
        if device.info().kind != spirl::DeviceKind::Cpu {
            check::<32, 64, 16, 32>(device);
            check::<6, 15, 3, 5>(device);
        }
    });
}

#[test]
fn whole_native_blocks_take_no_memory() {
    let device = Device::simulator(Target::rdna3());
    check::<32, 64, 16, 32>(&device);
    assert!(device.modules()[0].ir().shared.is_empty());
}

#[test]
fn a_block_must_be_a_known_part_of_the_whole() {
    #[kernel(subgroups = 1)]
    fn take<const COLUMNS: usize>(#[comptime] known: Option<usize>, at: usize, y: &mut [f32]) {
        let whole = Matrix::<f32, MatAcc, 16, 32>::fill(1.0);
        let block = whole.block::<16, COLUMNS>(0, known.unwrap_or(at));
        block.store(y, RowMajor(COLUMNS));
    }

    let target = &Target::h100();
    for (result, phrase) in [
        (
            take::compile::<12>(target, Some(0)),
            "into blocks of 16 by 12",
        ),
        (take::compile::<16>(target, Some(2)), "no block (0, 2)"),
        (take::compile::<16>(target, None), "known at compile time"),
    ] {
        let error = result.expect_err(phrase).to_string();
        assert!(error.contains(phrase), "{error}");
    }
}
