//! `mma`, and the layouts of its fragments.

use std::array::from_fn;

use spirl::{
    Accumulates, DeviceKind, MatrixElement,
    prelude::*,
    ptx::{self, ColumnA, Fragment, Layout, Left, Right, RowB},
};
use spirl_test_support::*;

use super::{TWO_WARPS, WARP, invocation, on_warps};

/// One lane's elements of A, B and C.
type Share = [[i32; 16]; 3];

#[device]
fn fragment<T: MatrixElement, const N: usize>(elements: &[i32; 16]) -> [T; N] {
    Vector::<i32, N>::load(elements).cast::<T>().to_array()
}

/// Writes each position as one number.
#[device]
fn flat<const N: usize>(positions: [(usize, usize); N], to: &mut [i32; 16]) {
    to[..N].copy_from_slice(&positions.map(|(row, column)| (100 * row + column) as i32));
}

#[device]
fn multiply<
    T: MatrixElement,
    U: MatrixElement,
    S: Accumulates<T, U>,
    A: Left,
    B: Right,
    const M: usize,
    const K: usize,
    const N: usize,
    const W: usize,
>(
    a: Fragment<T, A, M, K>,
    b: Fragment<U, B, K, 8>,
    sum: Fragment<S, MatAcc, M, 8>,
    out: &mut [i32; 16],
) where
    Fragment<S, MatAcc, M, 8>: Layout<N, W>,
{
    Vector::from_array(ptx::mma(a, b, sum).to_array())
        .cast::<i32>()
        .store(out);
}

/// One element of one lane, in the letters of PTX's manual.
#[derive(Clone, Copy)]
struct Element {
    /// The lane's group of four.
    g: usize,
    /// The lane's position in that group.
    t: usize,
    /// 4 in the upper half of the warp, and 0 in the lower.
    h: usize,
    /// The element's index among the lane's.
    i: usize,
}

/// The layout of a fragment.
#[derive(Clone, Copy)]
struct Map {
    /// The elements that each lane holds.
    count: usize,
    /// The row and the column of one.
    position: fn(Element) -> (usize, usize),
}

const fn map(count: usize, position: fn(Element) -> (usize, usize)) -> Map {
    Map { count, position }
}

impl Map {
    /// What `value` gives for the row and the column of each of a lane's elements, then zeros.
    fn share(self, lane: usize, value: impl Fn(usize, usize) -> i32) -> [i32; 16] {
        let mut share = [0; 16];
        for (i, element) in share[..self.count].iter_mut().enumerate() {
            let (row, column) = (self.position)(Element {
                g: lane / 4,
                t: lane % 4,
                h: lane / 16 * 4,
                i,
            });
            *element = value(row, column);
        }
        share
    }
}

// A name gives the elements' layout or size, the operand, and k, or for an accumulator its rows.
const ROW_A4: Map = map(4, |e| (e.t + e.h, e.i));
const COLUMN_A4: Map = map(4, |e| (e.i + e.h, e.t));
const ROW_B4: Map = map(4, |e| (e.t, e.i + e.h));
const COLUMN_B4: Map = map(4, |e| (e.i, e.t + e.h));
const WIDE_C4: Map = map(8, |Element { t, h, i, .. }| {
    ((t & 1) + (i & 2) + h, (i & 4) + (t & 2) + (i & 1))
});
const HALF_C4: Map = map(8, ROW_A4.position);
const BYTE_A8: Map = map(4, |e| (e.g, 4 * e.t + e.i));
const BYTE_A16: Map = map(8, |e| (e.g + 8 * (e.i >> 2), 4 * e.t + (e.i & 3)));
const BYTE_A32: Map = map(16, |Element { g, t, i, .. }| {
    (g + 8 * (i >> 2 & 1), 4 * t + (i & 3) + 16 * (i >> 3))
});
const BYTE_B16: Map = map(4, |e| (4 * e.t + e.i, e.g));
const BYTE_B32: Map = map(8, |e| (4 * e.t + (e.i & 3) + 16 * (e.i >> 2), e.g));
const HALF_A16: Map = map(8, |Element { g, t, i, .. }| {
    (g + 8 * (i >> 1 & 1), 2 * t + (i & 1) + 8 * (i >> 2))
});
const HALF_B8: Map = map(2, |e| (2 * e.t + e.i, e.g));
const HALF_B16: Map = map(4, |e| (2 * e.t + (e.i & 1) + 8 * (e.i >> 1), e.g));
const C8: Map = map(2, |e| (e.g, 2 * e.t + e.i));
const C16: Map = map(4, |e| (e.g + 8 * (e.i >> 1), 2 * e.t + (e.i & 1)));

/// One operand of a case.
#[derive(Clone, Copy)]
struct Operand {
    /// The name of its element type.
    ty: &'static str,
    map: Map,
}

/// One shape of `mma`, on some types.
struct Case {
    number: usize,
    k: usize,
    a: Operand,
    b: Operand,
    c: Operand,
}

/// A line gives the case's number, m and k, and then each operand's type, role and layout.
macro_rules! cases {
    ($(
        $case:literal: $m:literal $k:literal,
        $a:ident $left:ident $a_map:ident,
        $b:ident $right:ident $b_map:ident,
        $c:ident $c_map:ident;
    )*) => {
        const CASES: &[Case] = &[$(Case {
            number: $case,
            k: $k,
            a: Operand { ty: stringify!($a), map: $a_map },
            b: Operand { ty: stringify!($b), map: $b_map },
            c: Operand { ty: stringify!($c), map: $c_map },
        }),*];

        #[kernel(workgroup = 64, subgroup_size = WIDTH)]
        fn multiplies<const WIDTH: usize>(
            #[comptime] case: usize,
            shares: &[Share],
            out: &mut [[i32; 16]],
        ) {
            let [a, b, c] = &shares[invocation()];
            let d = &mut out[invocation()];
            $(if case == $case {
                let a = Fragment::<$a, $left, $m, $k>::from_array(fragment(a));
                let b = Fragment::<$b, $right, $k, 8>::from_array(fragment(b));
                multiply(a, b, Fragment::<$c, MatAcc, $m, 8>::from_array(fragment(c)), d);
            })*
        }

        #[kernel(workgroup = 64, subgroup_size = 32)]
        fn positions(out: &mut [Share]) {$(
            let [a, b, c] = &mut out[$case * 64 + invocation()];
            flat(Fragment::<$a, $left, $m, $k>::positions(), a);
            flat(Fragment::<$b, $right, $k, 8>::positions(), b);
            flat(Fragment::<$c, MatAcc, $m, 8>::positions(), c);
        )*}
    };
}

cases! {
    0: 8 4, f16 MatA ROW_A4, f16 MatB COLUMN_B4, f32 WIDE_C4;
    1: 8 4, f16 ColumnA COLUMN_A4, f16 RowB ROW_B4, f32 WIDE_C4;
    2: 8 4, f16 ColumnA COLUMN_A4, f16 MatB COLUMN_B4, f16 HALF_C4;
    3: 8 16, i8 MatA BYTE_A8, i8 MatB BYTE_B16, i32 C8;
    4: 16 8, f16 MatA C16, f16 MatB HALF_B8, f16 C16;
    5: 16 8, bf16 MatA C16, bf16 MatB HALF_B8, f32 C16;
    6: 16 16, f16 MatA HALF_A16, f16 MatB HALF_B16, f32 C16;
    7: 16 16, u8 MatA BYTE_A16, u8 MatB BYTE_B16, i32 C16;
    8: 16 16, i8 MatA BYTE_A16, u8 MatB BYTE_B16, i32 C16;
    9: 16 32, u8 MatA BYTE_A32, i8 MatB BYTE_B32, i32 C16;
}

impl Operand {
    /// An arbitrary element, which depends only on `key`. Integer sums come close enough to the
    /// greatest to wrap, and floats are small enough to be exact.
    fn element(self, key: [usize; 5]) -> i32 {
        let seed = key.iter().fold(0, |seed, &n| seed * 64 + n as u64);
        fastrand::Rng::with_seed(seed).i32(match self.ty {
            "i8" => -128..=127,
            "u8" => 0..=255,
            "i32" => i32::MAX - 50_000..=i32::MAX,
            _ => -9..=9,
        })
    }
}

impl Case {
    /// The operands of invocation `me`, and the result that it should get.
    fn operands_and_result(&self, me: usize) -> (Share, [i32; 16]) {
        // Every warp, and in m8n8k4 every product, has matrices of its own.
        let product = if self.k == 4 {
            me / WARP * 4 + me / 4 % 4
        } else {
            me / WARP
        };
        let a = |row, column| self.a.element([self.number, product, 0, row, column]);
        let b = |row, column| self.b.element([self.number, product, 1, row, column]);
        let c = |row, column| self.c.element([self.number, product, 2, row, column]);
        let result = |row, column| {
            let dot: i32 = (0..self.k).map(|p| a(row, p) * b(p, column)).sum();
            c(row, column).wrapping_add(dot)
        };
        let lane = me % WARP;
        let operands = [
            self.a.map.share(lane, a),
            self.b.map.share(lane, b),
            self.c.map.share(lane, c),
        ];
        (operands, self.c.map.share(lane, result))
    }
}

#[test]
fn fragments_have_the_layouts_of_the_manual() {
    let mut expected = Vec::<Share>::new();
    for case in CASES {
        for me in 0..TWO_WARPS {
            let as_number = |row, column| (100 * row + column) as i32;
            let maps = [case.a.map, case.b.map, case.c.map];
            expected.push(from_fn(|operand| maps[operand].share(me % WARP, as_number)));
        }
    }
    on([simulator(|_| ())], |device| {
        let mut out = device.zeros(expected.len()).unwrap();
        positions::launch(device, Grid::threads(TWO_WARPS), &mut out).unwrap();
        assert_eq!(out.read().unwrap(), expected);
    });
}

fn check_every_case<const WIDTH: usize>(device: &Device) {
    for case in CASES {
        let number = case.number;
        if device.info().kind == DeviceKind::Cpu && ![3, 5, 9].contains(&number) {
            println!(
                "skipped case {number}: a driver for processors takes seconds to compile each"
            );
            continue;
        }
        let (shares, expected): (Vec<_>, Vec<_>) = (0..TWO_WARPS)
            .map(|me| case.operands_and_result(me))
            .unzip();
        let shares = device.upload(&shares).unwrap();
        let mut out = device.zeros(TWO_WARPS).unwrap();
        let grid = Grid::threads(TWO_WARPS);
        multiplies::launch::<WIDTH>(device, grid, number, &shares, &mut out).unwrap();
        assert_eq!(out.read().unwrap(), expected, "case {number}");
    }
}

#[test]
fn mma_in_every_shape() {
    // The simulator has no dot product, so it takes the portable one.
    on([simulator(|_| ())], check_every_case::<TWO_WARPS>);
    on_warps(check_every_case::<WARP>);
}

/// A tile as CUDA multiplies it: row-major factors, loaded straight into registers.
#[kernel(subgroups = 1, subgroup_size = WIDTH)]
pub fn tile<const WIDTH: usize>(a: &[f16], b: &[f16], c: &mut [f32]) {
    let lane = subgroup::lane();
    let a = Fragment::<f16, MatA, 16, 16>::from_registers(ptx::ldmatrix(
        &a[lane % 16 * 16 + lane / 16 * 8..],
    ));
    let b = Fragment::<f16, MatB, 16, 8>::from_registers(ptx::ldmatrix_trans(&b[lane % 16 * 8..]));
    let sum = ptx::mma(a, b, Fragment::<f32, MatAcc, 16, 8>::zero());
    for ((row, column), bits) in Fragment::<f32, MatAcc, 16, 8>::positions()
        .into_iter()
        .zip(sum.to_registers())
    {
        c[row * 8 + column] = f32::from_bits(bits);
    }
}

#[test]
fn ldmatrix_feeds_mma() {
    let halves = |seed, len| Vec::from_iter(random(seed, len).into_iter().map(f16::from_f32));
    let a = halves(1, 16 * 16);
    let b = halves(2, 16 * 8);
    let expected = product(
        [16, 8, 16],
        |i, p| a[i * 16 + p].into(),
        |p, j| b[p * 8 + j].into(),
    );
    on_warps(|device| {
        let a = device.upload(&a).unwrap();
        let b = device.upload(&b).unwrap();
        let mut c = device.zeros(128).unwrap();
        tile::launch::<32>(device, Grid::groups([1, 1, 1]), &a, &b, &mut c).unwrap();
        assert_close(
            c.read().unwrap().into_iter().map(f64::from),
            &expected,
            1e-5,
            "the tile",
        );
    });
}

#[test]
fn narrow_subgroups_are_refused_with_advice() {
    let error = |result: spirl::Result<spirl::Module>| result.unwrap_err().to_string();
    let on_lavapipe = error(tile::compile::<8>(&Target::lavapipe()));
    assert!(
        on_lavapipe.contains("32 lanes or more") && on_lavapipe.contains("offers only [8]"),
        "{on_lavapipe}"
    );
    let on_intel = error(tile::compile::<16>(&Target::bmg()));
    assert!(
        on_intel.contains("#[kernel(subgroup_size = 32)]"),
        "{on_intel}"
    );
}
