//! PTX's instructions, against the formulas of its manual.

use std::array::from_fn;

use spirl::{
    Accumulates, DeviceKind, MatrixElement,
    prelude::*,
    ptx::{self, ColumnA, Fragment, Layout, Left, Permute, Right, RowB},
};
use spirl_test_support::*;

#[kernel(workgroup = 1)]
fn on_bytes(x: &[[u32; 3]], out: &mut [[u32; 12]]) {
    let i = global_id().x;
    let [a, b, c] = x[i];
    let mode = |mode| ptx::prmt_mode(a, b, c, mode);
    out[i] = [
        ptx::dp4a(a, b, c),
        ptx::dp4a(a, b as i32, c as i32) as u32,
        ptx::dp4a(a as i32, b, c as i32) as u32,
        ptx::dp4a(a as i32, b as i32, c as i32) as u32,
        ptx::prmt(a, b, c),
        ptx::byte_perm(a, b, c),
        mode(Permute::F4e),
        mode(Permute::B4e),
        mode(Permute::Rc8),
        mode(Permute::Ecl),
        mode(Permute::Ecr),
        mode(Permute::Rc16),
    ];
}

fn bytes_by_the_manual([a, b, c]: [u32; 3]) -> [u32; 12] {
    let source = (u64::from(b) << 32 | u64::from(a)).to_le_bytes();
    let extend = |byte: u8, signed| {
        if signed {
            i64::from(byte as i8)
        } else {
            byte.into()
        }
    };
    let dot = |left, right| {
        (0..4)
            .map(|k| extend(source[k], left) * extend(source[4 + k], right))
            .sum::<i64>()
    };
    let word = |byte: &dyn Fn(usize) -> u8| u32::from_le_bytes(from_fn(byte));
    let nibble = |i: usize| c as usize >> (4 * i) & 15;
    let s = c as usize & 3;
    from_fn(|case| match case {
        0..4 => (dot(case >= 2, case % 2 == 1) + i64::from(c)) as u32,
        4 => word(&|i| {
            if nibble(i) < 8 {
                source[nibble(i)]
            } else {
                source[nibble(i) - 8] / 128 * 255
            }
        }),
        5 => word(&|i| source[nibble(i) % 8]),
        _ => word(&|i| {
            source[[
                s + i,
                (8 + s - i) % 8,
                s,
                i.max(s),
                i.min(s),
                2 * (s % 2) + i % 2,
            ][case - 6]]
        }),
    })
}

#[test]
fn dot_products_and_permutes() {
    let mut x = vec![[0x80ff_017f, 0x03fe_03ff, 0], [0x017f_ff80, 0, 0xba98]];
    x.extend([
        [u32::MAX; 3],
        [0x7f7f_7f7f, 0x7f7f_7f7f, 0x7fff_ffff],
        [0x8080_8080, 0x7f7f_7f7f, 0x8000_0000],
    ]);
    let mut random = fastrand::Rng::with_seed(1);
    x.extend((0..200).map(|_| from_fn(|_| random.u32(..))));
    let expected: Vec<_> = x.iter().copied().map(bytes_by_the_manual).collect();
    assert_eq!(
        expected[0][..4],
        [97542, -250, 31750, -506].map(i32::cast_unsigned)
    );
    assert_eq!(expected[1][4..6], [0x0000_ffff, 0x017f_ff80]);
    native_and_portable(|device| {
        let mut out = device.zeros(x.len()).unwrap();
        on_bytes::launch(
            device,
            Grid::threads(x.len()),
            &device.upload(&x).unwrap(),
            &mut out,
        )
        .unwrap();
        assert_eq!(out.read().unwrap(), expected);
    });
}

/// Runs `test` wherever subgroups can be 32 lanes wide, and says which devices are left out.
fn on_warps(test: impl Fn(&Device)) {
    let has_warps = |device: &Device| device.target().subgroup_sizes.contains(&32);
    let (wide, narrow): (Vec<_>, Vec<_>) = devices().into_iter().partition(has_warps);
    narrow.iter().for_each(|device| {
        println!(
            "skipped {}, whose subgroups are not 32 wide",
            device.info().name
        )
    });
    on(wide, test);
}

#[device]
fn invocation() -> usize {
    subgroup::id() * subgroup::size() + subgroup::lane()
}

#[kernel(subgroups = 2)]
fn select(out: &mut [[u64; 2]]) {
    let me = invocation();
    out[me] = [
        ptx::shfl::<4, u64>((me as u64) << 32, 7 * me + 1) >> 32,
        ptx::shfl::<1, u8>(me as u8, 5).into(),
    ];
}

#[test]
fn a_select_stays_in_its_logical_subgroup() {
    on_every_device(|device| {
        let count = 2 * device.target().subgroup_size as u64;
        let mut out = device.zeros(count as usize).unwrap();
        select::launch(device, Grid::groups([1, 1, 1]), &mut out).unwrap();
        assert_eq!(
            out.read().unwrap(),
            Vec::from_iter((0..count).map(|me| [me / 4 * 4 + (7 * me + 1) % 4, me]))
        );
    });
}

/// Two warps each load rows that start where their lanes say. The lanes that PTX ignores name empty
/// rows.
#[kernel(workgroup = 64, subgroup_size = WIDTH)]
fn loads<const WIDTH: usize>(data: &[u16], starts: &[u32], out: &mut [[u32; 14]]) {
    let me = invocation();
    let tile = shared::<[u16; 512]>();
    tile[me * 8..][..8].copy_from_slice(&data[me * 8..][..8]);
    barrier();
    let row = |count: usize| {
        &tile[if me % 32 < 8 * count {
            starts[me] as usize
        } else {
            512
        }..]
    };
    let out = &mut out[me];
    out[0..1].copy_from_slice(&ptx::ldmatrix::<1, _>(row(1)));
    out[1..3].copy_from_slice(&ptx::ldmatrix::<2, _>(row(2)));
    out[3..7].copy_from_slice(&ptx::ldmatrix::<4, _>(row(4)));
    out[7..8].copy_from_slice(&ptx::ldmatrix_trans::<1, _>(row(1)));
    out[8..10].copy_from_slice(&ptx::ldmatrix_trans::<2, _>(row(2)));
    out[10..].copy_from_slice(&ptx::ldmatrix_trans::<4, _>(&data[starts[me] as usize..]));
}

#[test]
fn ldmatrix_gives_each_lane_its_elements() {
    let data: Vec<u16> = (0..512).map(|i| i * 127 + 5).collect();
    let mut starts: Vec<u32> = (0..64).map(|lane| lane * 37 % 64 * 8).collect();
    starts[3] = 13;
    let register = |me: usize, case: usize| {
        let g = me % 32 / 4;
        let t = me % 4;
        let m = [0, 0, 1, 0, 1, 2, 3][case % 7];
        let element = |row: usize, column| {
            u32::from(data[starts[me / 32 * 32 + 8 * m + row] as usize + column])
        };
        let half = |e| {
            if case < 7 {
                element(g, 2 * t + e)
            } else {
                element(2 * t + e, g)
            }
        };
        half(0) | half(1) << 16
    };
    let expected: Vec<[u32; 14]> = (0..64)
        .map(|me| from_fn(|case| register(me, case)))
        .collect();
    let run = |device: &Device, starts: &[u32], is_wide: bool| {
        let data = device.upload(&data)?;
        let starts = device.upload(starts)?;
        let mut out = device.zeros(64)?;
        let launch = if is_wide {
            loads::launch::<64>
        } else {
            loads::launch::<32>
        };
        launch(device, Grid::threads(64), &data, &starts, &mut out).and_then(|()| out.read())
    };
    on([simulator(|_| ())], |device| {
        assert_eq!(run(device, &starts, true).unwrap(), expected)
    });
    on_warps(|device| {
        assert_eq!(run(device, &starts, false).unwrap(), expected);
        let error = run(device, &[505; 64], false).unwrap_err().to_string();
        assert!(error.contains("out of bounds"), "{error}");
    });
}

/// One lane's elements of A, B and C.
type Share = [[i32; 16]; 3];

#[device]
fn fragment<T: MatrixElement, const N: usize>(elements: &[i32; 16]) -> [T; N] {
    Vector::<i32, N>::load(elements).cast::<T>().to_array()
}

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

/// A fragment's row and column for a lane and an element, and its number of elements.
type Map = (fn([usize; 5]) -> (usize, usize), usize);

const ROW_A4: Map = (|[_, _, t, h, i]| (t + h, i), 4);
const COLUMN_A4: Map = (|[_, _, t, h, i]| (i + h, t), 4);
const ROW_B4: Map = (|[_, _, t, h, i]| (t, i + h), 4);
const COLUMN_B4: Map = (|[_, _, t, h, i]| (i, t + h), 4);
const WIDE_C4: Map = (
    |[l, _, _, h, i]| ((l & 1) + (i & 2) + h, (i & 4) + (l & 2) + (i & 1)),
    8,
);
const HALF_C4: Map = (ROW_A4.0, 8);
const BYTE_A8: Map = (|[_, g, t, _, i]| (g, 4 * t + i), 4);
const BYTE_A16: Map = (|[_, g, t, _, i]| (g + 8 * (i >> 2), 4 * t + (i & 3)), 8);
const BYTE_A32: Map = (
    |[_, g, t, _, i]| (g + 8 * (i >> 2 & 1), 4 * t + (i & 3) + 16 * (i >> 3)),
    16,
);
const BYTE_B16: Map = (|[_, g, t, _, i]| (4 * t + i, g), 4);
const BYTE_B32: Map = (|[_, g, t, _, i]| (4 * t + (i & 3) + 16 * (i >> 2), g), 8);
const HALF_A16: Map = (
    |[_, g, t, _, i]| (g + 8 * (i >> 1 & 1), 2 * t + (i & 1) + 8 * (i >> 2)),
    8,
);
const HALF_B8: Map = (|[_, g, t, _, i]| (2 * t + i, g), 2);
const HALF_B16: Map = (|[_, g, t, _, i]| (2 * t + (i & 1) + 8 * (i >> 1), g), 4);
const C8: Map = (|[_, g, t, _, i]| (g, 2 * t + i), 2);
const C16: Map = (|[_, g, t, _, i]| (g + 8 * (i >> 1), 2 * t + (i & 1)), 4);

macro_rules! cases {
    ($($case:literal: $m:literal $k:literal $a:ident $left:ident $b:ident $right:ident $c:ident $maps:expr;)*) => {
        /// For each case, k, the types and the layouts.
        const CASES: &[(usize, [&str; 3], [Map; 3])] = &[$(($k, [stringify!($a), stringify!($b), stringify!($c)], $maps)),*];

        #[kernel(workgroup = 64, subgroup_size = WIDTH)]
        fn multiplies<const WIDTH: usize>(#[comptime] case: usize, shares: &[Share], out: &mut [[i32; 16]]) {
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
    0: 8 4 f16 MatA f16 MatB f32 [ROW_A4, COLUMN_B4, WIDE_C4];
    1: 8 4 f16 ColumnA f16 RowB f32 [COLUMN_A4, ROW_B4, WIDE_C4];
    2: 8 4 f16 ColumnA f16 MatB f16 [COLUMN_A4, COLUMN_B4, HALF_C4];
    3: 8 16 i8 MatA i8 MatB i32 [BYTE_A8, BYTE_B16, C8];
    4: 16 8 f16 MatA f16 MatB f16 [C16, HALF_B8, C16];
    5: 16 8 bf16 MatA bf16 MatB f32 [C16, HALF_B8, C16];
    6: 16 16 f16 MatA f16 MatB f32 [HALF_A16, HALF_B16, C16];
    7: 16 16 u8 MatA u8 MatB i32 [BYTE_A16, BYTE_B16, C16];
    8: 16 16 i8 MatA u8 MatB i32 [BYTE_A16, BYTE_B16, C16];
    9: 16 32 u8 MatA i8 MatB i32 [BYTE_A32, BYTE_B32, C16];
}

#[test]
fn mma_in_every_shape() {
    let mut shares = Vec::<Share>::new();
    let mut places = Vec::<Share>::new();
    let mut expected = Vec::new();
    for (case, &(k, types, maps)) in CASES.iter().enumerate() {
        for me in 0..64 {
            // Every warp, and in m8n8k4 every product, has matrices of its own.
            let lane = me % 32;
            let product = if k == 4 {
                me / 32 * 4 + me / 4 % 4
            } else {
                me / 32
            };
            let element = |matrix: usize, (row, column): (usize, usize)| {
                let seed = [case, product, matrix, row, column]
                    .iter()
                    .fold(0, |seed, &n| seed * 64 + n as u64);
                fastrand::Rng::with_seed(seed).i32(match types[matrix] {
                    "i8" => -128..=127,
                    "u8" => 0..=255,
                    "i32" => i32::MAX - 50_000..=i32::MAX,
                    _ => -9..=9,
                })
            };
            let each = |matrix: usize, value: &dyn Fn((usize, usize)) -> i32| {
                let (position, count) = maps[matrix];
                from_fn(|i| {
                    if i < count {
                        value(position([lane, lane / 4, lane % 4, lane / 16 * 4, i]))
                    } else {
                        0
                    }
                })
            };
            shares.push(from_fn(|matrix| each(matrix, &|at| element(matrix, at))));
            places.push(from_fn(|matrix| {
                each(matrix, &|(row, column)| (100 * row + column) as i32)
            }));
            let dot = |row, column| {
                (0..k)
                    .map(|p| element(0, (row, p)) * element(1, (p, column)))
                    .sum::<i32>()
            };
            expected.push(each(2, &|(row, column)| {
                element(2, (row, column)).wrapping_add(dot(row, column))
            }));
        }
    }
    on([simulator(|_| ())], |device| {
        let mut out = device.zeros(places.len()).unwrap();
        positions::launch(device, Grid::threads(64), &mut out).unwrap();
        assert_eq!(out.read().unwrap(), places);
    });
    let check = |device: &Device, is_wide: bool| {
        for (case, (shares, expected)) in shares.chunks(64).zip(expected.chunks(64)).enumerate() {
            if device.info().kind == DeviceKind::Cpu && ![3, 5, 9].contains(&case) {
                println!(
                    "skipped case {case}: a driver for processors takes seconds to compile each"
                );
                continue;
            }
            let input = device.upload(shares).unwrap();
            let mut out = device.zeros(64).unwrap();
            let launch = if is_wide {
                multiplies::launch::<64>
            } else {
                multiplies::launch::<32>
            };
            launch(device, Grid::threads(64), case, &input, &mut out).unwrap();
            assert_eq!(out.read().unwrap(), expected, "case {case}");
        }
    };
    // The simulator has no dot product, so it takes the portable one.
    on([simulator(|_| ())], |device| check(device, true));
    on_warps(|device| check(device, false));
}

/// A tile as CUDA multiplies it: row-major factors, loaded straight into registers.
#[kernel(subgroups = 1, subgroup_size = WIDTH)]
fn tile<const WIDTH: usize>(a: &[f16], b: &[f16], c: &mut [f32]) {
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
    let [a, b] = [(1, 256), (2, 128)]
        .map(|(seed, len)| Vec::from_iter(random(seed, len).into_iter().map(f16::from_f32)));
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
    let error =
        |result: spirl::Result<_>| result.map(drop::<spirl::Module>).unwrap_err().to_string();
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

#[test]
fn snapshot_of_the_encodings() {
    let text = [Target::vulkan(), Target::bmg()].map(|target| {
        let module = on_bytes::compile(&target).unwrap();
        validate(&module);
        format!("# {}\n{}", target.name, encodings(&module, &["Dot", "dot"]))
    });
    insta::assert_snapshot!(text.concat());
}

#[test]
fn intels_compiler_takes_them() {
    for target in [Target::dg2(), Target::pvc(), Target::bmg()] {
        let code = ocloc(&on_bytes::compile(&target).unwrap(), &target.name);
        assert!(code.is_none_or(|code| code.contains("dp4a")));
    }
    ocloc_on_each(tile::compile::<32>);
}
