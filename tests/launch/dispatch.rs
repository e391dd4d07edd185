//! The dispatcher, against offsets that are worked out by hand.

use spirl::{
    dispatch::{Dimensions, Dispatch, Layout},
    prelude::*,
};
use spirl_test_support::*;

#[device]
fn add_bias(
    work: Dispatch<3>,
    [from, by]: [Layout<3>; 2],
    to: Layout<3, 1>,
    [x, bias]: [&[u32]; 2],
    y: &mut [u32],
) {
    let Some(block) = work.block() else { return };
    let [n, c, first] = block.start;
    for w in first..first + block.len[2] {
        y[to.offset([n, c, w])] += x[from.offset([n, c, w])] + bias[by.offset([n, c, w])];
    }
}

#[kernel(workgroup = 32)]
fn at_run_time(
    work: Dispatch<3>,
    from: Layout<3>,
    #[comptime] by: Layout<3>,
    to: Layout<3, 1>,
    x: &[u32],
    y: &mut [u32],
) {
    add_bias(work, [from, by], to, [x, x], y);
}

#[kernel(workgroup = 32)]
fn folded(#[comptime] plan: (Dispatch<3>, [Layout<3>; 2], Layout<3, 1>), x: &[u32], y: &mut [u32]) {
    let (work, sources, to) = plan;
    add_bias(work, sources, to, [x, x], y);
}

#[test]
fn every_index_is_visited_once_with_sizes_fixed_early_or_late() {
    on_every_device(|device| {
        for ([n, c, w], block, is_folded) in [
            ([2, 7, 10], 4, false),
            ([1, 3, 33], 1, false),
            ([3, 5, 9], 2, true),
        ] {
            let dimensions = Dimensions::new([("n", n), ("c", c), ("w", w)])
                .unwrap()
                .block("w", block)
                .unwrap();
            let from = dimensions
                .strided([("n", 500), ("w", 11), ("c", 1)])
                .unwrap();
            let by = dimensions.strided([("c", 2)]).unwrap();
            let to = dimensions.layout(["n", "c", "w"], [("c", 4)]).unwrap();
            assert_eq!(from.elements(), (n - 1) * 500 + (w - 1) * 11 + c);

            let mut expected = vec![0; n * c.div_ceil(4) * w * 4];
            for (i, j, k) in (0..n * c * w).map(|at| (at / (c * w), at / w % c, at % w)) {
                expected[((i * c.div_ceil(4) + j / 4) * w + k) * 4 + j % 4] =
                    (i * 500 + k * 11 + 3 * j + 2) as u32;
            }
            let x = device
                .upload(&(1..=from.elements() as u32).collect::<Vec<_>>())
                .unwrap();
            let mut y = device.zeros(to.elements()).unwrap();
            let grid = dimensions.grid();
            let work = dimensions.dispatch();
            if is_folded {
                folded::launch(device, grid, (work, [from, by], to), &x, &mut y).unwrap();
            } else {
                at_run_time::launch(device, grid, work, from, by, to, &x, &mut y).unwrap();
            }
            assert_eq!(y.read().unwrap(), expected);
        }
    });
}

#[test]
fn inner_blocks_nest() {
    let dimensions = Dimensions::new([("o", 17), ("i", 32)]).unwrap();
    let layout = dimensions
        .layout(["o", "i"], [("i", 4), ("o", 16), ("i", 4)])
        .unwrap();
    assert_eq!(layout.elements(), 32 * 32);
    for (o, i) in (0..17 * 32).map(|at| (at / 32, at % 32)) {
        assert_eq!(
            layout.offset([o, i]),
            o / 16 * 512 + i / 16 * 256 + i / 4 % 4 * 64 + o % 16 * 4 + i % 4
        );
    }
}

#[test]
fn the_guard_holds_when_empty_and_past_32_bits() {
    let empty = Dimensions::new([("a", 3), ("b", 0)]).unwrap();
    assert_eq!((empty.blocks(), empty.dispatch().nth_block(0)), (0, None));
    assert_eq!(empty.strided([("a", 1), ("b", 9)]).unwrap().elements(), 0);
    let large = Dimensions::new([("a", 1 << 20), ("b", 1 << 20)]).unwrap();
    let last = large.dispatch().nth_block((1 << 40) - 1).unwrap();
    assert_eq!(
        large.layout(["a", "b"], []).unwrap().offset(last.start),
        (1 << 40) - 1
    );
    assert_eq!(large.dispatch().nth_block(1 << 40), None);
}

#[test]
fn mistakes_name_the_dimension() {
    let good = Dimensions::new([("a", 1 << 20), ("b", 1 << 20), ("c", 1 << 20)]).unwrap();
    for (error, expected) in [
        (
            Dimensions::new([("a", 1), ("a", 2)]).unwrap_err(),
            "`a` is named twice",
        ),
        (
            Dimensions::new([("a", 1 << 32)]).unwrap_err(),
            "size of dimension `a` is 4294967296",
        ),
        (
            Dimensions::new([("a", 1 << 30), ("b", 1 << 30), ("c", 16)]).unwrap_err(),
            "more indices",
        ),
        (good.block("d", 2).unwrap_err(), "no dimension is named `d`"),
        (
            good.block("b", 0).unwrap_err(),
            "block of dimension `b` is 0",
        ),
        (
            good.layout(["a"], [("b", 4)]).unwrap_err(),
            "`b` has an inner block",
        ),
        (
            good.layout(["a", "b", "c"], []).unwrap_err(),
            "stride of dimension `a` is 1099511627776",
        ),
    ] {
        assert!(error.to_string().contains(expected), "{error}");
    }
}
