//! Conversions to `bf16` and `tf32`, `bf16`'s own arithmetic, the approximations, and vectors.

use std::{array::from_fn, io::Write};

use spirl::{DeviceKind, native, prelude::*};
use spirl_test_support::*;

/// The nearest value with `f32`'s range and this many bits of fraction, by the host's rounding to
/// integers.
fn nearest(x: f64, fraction: i32) -> f32 {
    let exponent = ((x.to_bits() >> 52 & 0x7ff) as i32 - 1023).clamp(-126, 128);
    let unit = f64::from_bits(((exponent - fraction + 1023) as u64) << 52);
    ((x / unit).round_ties_even() * unit) as f32
}

/// Whether two floats have the same bits, or are both NaN.
fn same(a: f32, b: f32) -> bool {
    a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
}

/// Each element alone, then as part of a vector, and then the first of them as constants.
#[kernel(workgroup = 64)]
fn conversions(x: &[Vector<f32, 4>], out: &mut [[[f32; 4]; 5]]) {
    let i = global_id().x;
    if i < x.len() {
        let tie = f32::from_bits(0x3f81_8000);
        let above = f32::from_bits(0x3f80_3000);
        out[i] = [
            x[i].to_array().map(|x| bf16::from_f32(x).to_f32()),
            x[i].cast::<bf16>().cast::<f32>().to_array(),
            x[i].to_array().map(|x| tf32::from_f32(x).to_f32()),
            x[i].cast::<tf32>().cast::<f32>().to_array(),
            [
                bf16::from_f32(tie).to_f32(),
                tf32::from_f32(above).to_f32(),
                0.0,
                0.0,
            ],
        ];
    }
}

#[test]
fn conversions_round_to_nearest_even() {
    let mut random = fastrand::Rng::with_seed(1);
    // The upper halves cover the special exponents, and the lower ones each side of every tie.
    let highs = [
        0, 1, 0x7f, 0x80, 0x3f80, 0x3f81, 0x7f7f, 0x7f80, 0x7fc0, 0x7fff,
    ]
    .into_iter();
    let highs: Vec<u32> = highs.chain((0..54).map(|_| random.u32(..0x8000))).collect();
    let lows = [
        0, 1, 0xfff, 0x1000, 0x1001, 0x3000, 0x7fff, 0x8000, 0x8001, 0xefff, 0xf000, 0xffff,
    ];
    let bits = highs
        .iter()
        .flat_map(|high| lows.map(|low| high << 16 | low));
    let x: Vec<f32> = bits
        .flat_map(|bits| [bits, bits | 1 << 31])
        .map(f32::from_bits)
        .collect();
    for &x in &x {
        let rounded = tf32::from_f32(x).to_f32();
        assert!(
            same(rounded, nearest(x.into(), 10)) && rounded.to_bits() & 0x1fff == 0,
            "{x:e} on the host"
        );
    }
    native_and_portable(|device| {
        let input = device.upload(bytemuck::cast_slice(&x)).unwrap();
        let mut out = device.zeros(x.len() / 4).unwrap();
        conversions::launch(device, Grid::threads(x.len() / 4), &input, &mut out).unwrap();
        let out = out.read().unwrap();
        assert_eq!(
            out[0][4].map(f32::to_bits),
            [0x3f82_0000, 0x3f80_4000, 0, 0]
        );
        for (i, &x) in x.iter().enumerate() {
            for (form, fraction) in [7, 7, 10, 10].into_iter().enumerate() {
                let actual = out[i / 4][form][i % 4];
                assert!(
                    same(actual, nearest(x.into(), fraction)),
                    "form {form}: {:#x} gave {actual:e}",
                    x.to_bits()
                );
            }
        }
    });
}

/// Stands for every NaN.
const NAN: u32 = 0x7fff;

/// Row `r` has the inputs `(r * len + j) * stride`. Its entry gives the result before some `j`,
/// that `j`, and the result from there on. Counts the inputs that agree, so that the host need not
/// read 8 GiB.
#[kernel(workgroup = 64)]
fn agreements(len: u32, stride: u32, expected: &[[u32; 3]], agreed: &mut [u32]) {
    let row = global_id().x;
    let [before, step, after] = expected[row];
    let mut count = 0;
    for j in 0..len {
        let bits = bf16::from_f32(f32::from_bits((row as u32 * len + j) * stride)).to_bits() as u32;
        let result = if bits & 0x7fff > 0x7f80 { NAN } else { bits };
        count += u32::from(result == if j < step { before } else { after });
    }
    agreed[row] = count;
}

/// Asks `half` about every input of a row. This runs unoptimised 2³² times, so it calls nothing
/// else.
fn entry(row: u32, len: u32, stride: u32) -> [u32; 3] {
    let mut before = u32::MAX;
    let mut step = 0;
    let mut after = u32::MAX;
    let mut j = 0;
    while j < len {
        let bits = bf16::from_f32(f32::from_bits((row * len + j) * stride)).to_bits() as u32;
        let result = if bits & 0x7fff > 0x7f80 { NAN } else { bits };
        if result != after {
            assert!(step == 0, "row {row} has three results");
            before = after;
            step = j;
            after = result;
        }
        j += 1;
    }
    [before, step, after]
}

/// Checks `rows * len` inputs, whose bits are `stride` apart.
fn check_against_half(devices: Vec<Device>, rows: usize, len: u32, stride: u32) {
    let share = rows / std::thread::available_parallelism().map_or(1, usize::from) + 1;
    let mut expected = vec![[0; 3]; rows];
    std::thread::scope(|scope| {
        for (part, first) in expected.chunks_mut(share).zip((0..).step_by(share)) {
            scope.spawn(move || {
                for (to, row) in part.iter_mut().zip(first..) {
                    *to = entry(row, len, stride);
                }
            });
        }
    });
    let check = |device: &Device| {
        let expected = device.upload(&expected).unwrap();
        let mut agreed = device.zeros(rows).unwrap();
        let grid = Grid::threads(rows);
        agreements::launch(device, grid, len, stride, &expected, &mut agreed).unwrap();
        for (row, count) in (0..).zip(agreed.read().unwrap()) {
            let first = row * len * stride;
            assert_eq!(count, len, "among the inputs from {first:#010x} on");
        }
    };
    for device in devices {
        on([device.retarget(Target::portable), device], check);
    }
}

#[test]
fn bf16_conversion_agrees_with_half_on_a_sample() {
    check_against_half(devices(), 1 << 16, 2, 32_749);
}

#[test]
fn bf16_conversion_agrees_with_half_on_every_input() {
    if !large() {
        return;
    }
    let drivers: Vec<_> = devices()
        .into_iter()
        .filter(|device| device.info().kind != DeviceKind::Simulator)
        .collect();
    if drivers.is_empty() {
        return missing("a driver");
    }
    let names: Vec<_> = drivers
        .iter()
        .map(|device| device.info().name.clone())
        .collect();
    check_against_half(drivers, 1 << 16, 1 << 16, 1);
    // Written directly, so that the test harness does not swallow it.
    writeln!(
        std::io::stderr(),
        "f32 to bf16 agrees with `half` on all 2^32 inputs, on {names:?}"
    )
    .unwrap();
}

#[kernel(workgroup = 64)]
fn arithmetic(x: &[[bf16; 3]], out: &mut [[bf16; 4]]) {
    let i = global_id().x;
    let [a, b, c] = x[i];
    out[i] = [
        a.mul_add(b, c),
        Float::abs(a),
        Float::min(a, b),
        Float::max(a, b),
    ];
}

/// The product is exact in `f64`. An inexact sum is rounded to odd, which a second rounding cannot
/// be misled by.
fn fused([a, b, c]: [bf16; 3]) -> f32 {
    let product = f64::from(a.to_f32()) * f64::from(b.to_f32());
    let c = f64::from(c.to_f32());
    let sum = product + c;
    let error = if product.abs() > c.abs() {
        product - sum + c
    } else {
        c - sum + product
    };
    let nudges = error.abs() > 0.0 && sum.to_bits() & 1 == 0;
    let odd = if error > 0.0 {
        sum.next_up()
    } else {
        sum.next_down()
    };
    nearest(if nudges { odd } else { sum }, 7)
}

/// Every triple of special values, and then random ones whose addend is often close to cancelling
/// the product.
fn triples(count: usize) -> Vec<[bf16; 3]> {
    let special = [
        0, 0x8000, 1, 0x807f, 0x80, 0x3f80, 0xc000, 0x7f7f, 0xff7f, 0x7f80, 0xff80, 0x7f81,
    ];
    let mut all: Vec<[u16; 3]> = (0..12 * 12 * 12)
        .map(|i| [i / 144, i / 12, i].map(|i| special[i % 12]))
        .collect();
    // The product is a tie, and the addend too small for `f32` to see.
    all.extend([[0x3fc0, 0x3f83, 0x0080], [0x3fc0, 0x3f81, 0x8080]]);
    let mut random = fastrand::Rng::with_seed(2);
    while all.len() < count {
        let [a, b, any] = from_fn(|_| random.u16(..));
        let product = (bf16::from_bits(a) * bf16::from_bits(b)).to_bits();
        let near = product.wrapping_add_signed(random.i16(-1400..1400)) ^ any & 0x8000;
        all.push([a, b, [any, near, product ^ 0x8000][all.len() % 3]]);
    }
    all.into_iter()
        .map(|bits| bits.map(bf16::from_bits))
        .collect()
}

#[test]
fn bf16_arithmetic_rounds_once() {
    let x = triples(100_000);
    let twice =
        |[a, b, c]: [bf16; 3]| bf16::from_f32(a.to_f32().mul_add(b.to_f32(), c.to_f32())).to_f32();
    assert!(
        x[..4096].iter().any(|&x| !same(twice(x), fused(x))),
        "no case tells one rounding from two"
    );
    for &[a, b, c] in &x {
        let on_host = a.mul_add(b, c).to_f32();
        assert!(same(on_host, fused([a, b, c])), "{a:e} {b:e} {c:e}");
    }
    native_and_portable(|device| {
        let input = device.upload(&x[..4096]).unwrap();
        let mut out = device.zeros(4096).unwrap();
        arithmetic::launch(device, Grid::threads(4096), &input, &mut out).unwrap();
        for (&x, out) in x.iter().zip(out.read().unwrap()) {
            let [a, b, _] = x.map(bf16::to_f32);
            let [sum, _, least, greatest] = out.map(bf16::to_f32);
            assert!(
                same(sum, fused(x)) && out[1].to_bits() == x[0].to_bits() & 0x7fff,
                "{x:?} gave {out:?}"
            );
            // Either zero may win, and so may either subnormal where they count as zero.
            let tie = if device.target().features.subnormals32 {
                f32::from_bits(1)
            } else {
                f32::MIN_POSITIVE
            };
            let are_tied = a.abs() < tie && b.abs() < tie;
            let is_right = |actual: f32, expected| {
                if are_tied {
                    actual.abs() < tie
                } else {
                    same(actual, expected)
                }
            };
            assert!(
                is_right(least, a.min(b)) && is_right(greatest, a.max(b)),
                "{x:?} gave {out:?}"
            );
        }
    });
}

#[kernel(workgroup = 1)]
fn approximations(x: &[f32], out: &mut [[f32; 4]]) {
    let i = global_id().x;
    let single = x[i];
    let half = Vector::<f16, 2>::fill(f16::from_f32(x[i]));
    let of_half = [half.map(native::tanh), half.map(native::exp2)]
        .map(|result| result.to_array()[1].to_f32());
    out[i] = [
        native::tanh(single),
        native::exp2(single),
        of_half[0],
        of_half[1],
    ];
}

#[test]
fn approximations_are_close_and_tanh_ends_at_one() {
    let extremes = [
        50.0,
        200.0,
        -200.0,
        1e30,
        f32::INFINITY,
        f32::NEG_INFINITY,
        f32::NAN,
    ];
    let x: Vec<f32> = (-96..=96).map(|i| i as f32 / 8.0).chain(extremes).collect();
    native_and_portable(|device| {
        let mut out = device.zeros(x.len()).unwrap();
        approximations::launch(
            device,
            Grid::threads(x.len()),
            &device.upload(&x).unwrap(),
            &mut out,
        )
        .unwrap();
        for (&x, out) in x.iter().zip(out.read().unwrap()) {
            let [tanh, exp2, half_tanh, half_exp2] = out;
            let context = format!("{x} gave {out:?}");
            if x.is_nan() || x.abs() > 12.0 {
                assert!(same(tanh, x.signum()), "{context}");
                assert!(same(half_tanh, x.signum()), "{context}");
                continue;
            }
            // A GPU's own `tanh` has about 11 bits.
            assert!((tanh - x.tanh()).abs() < 1e-3, "{context}");
            assert!((half_tanh - x.tanh()).abs() < 2e-3, "{context}");
            assert!((exp2 / x.exp2() - 1.0).abs() < 1e-5, "{context}");
            assert!((half_exp2 / x.exp2() - 1.0).abs() < 1e-3, "{context}");
        }
    });
}

/// Writes six rows of `N` results, 16 apart.
#[device]
fn elementwise<const N: usize>(x: &[f32], out: &mut [f32]) {
    let a = Vector::<f32, N>::load(x);
    let b = Vector::<f32, N>::load(&x[16..]);
    let mut ints = a.cast::<i16>();
    let mut halves = a.cast::<bf16>();
    ints *= ints;
    ints -= b.cast::<u8>().cast::<i16>() / 3 % 7;
    halves += -b.cast::<bf16>();
    ((a + b) * 2.0 - a).store(out);
    ints.cast::<f32>().store(&mut out[16..]);
    halves.cast::<f32>().store(&mut out[32..]);
    a.zip_with(b.cast::<i8>(), |a, b| a.max(b as f32))
        .store(&mut out[48..]);
    a.map(|a| a as i32 * 1001)
        .cast::<tf32>()
        .map(tf32::to_f32)
        .store(&mut out[64..]);
    Vector::<f32, N>::fill(u32::from(a == a + 0.0 && a != b && b != Vector::default()) as f32)
        .store(&mut out[80..]);
}

#[kernel(workgroup = 1)]
fn vectors(x: &[f32], out: &mut [[f32; 96]]) {
    elementwise::<2>(x, &mut out[0]);
    elementwise::<3>(x, &mut out[1]);
    elementwise::<4>(x, &mut out[2]);
    elementwise::<8>(x, &mut out[3]);
    elementwise::<16>(x, &mut out[4]);
}

#[test]
fn vectors_work_element_by_element() {
    let x: Vec<f32> = random(3, 32)
        .iter()
        .zip(0..)
        .map(|(x, i)| (x * if i < 16 { 600.0 } else { 1600.0 }).round() / 4.0)
        .collect();
    let element = |row: usize, a: f32, b: f32| match row {
        0 => (a + b) * 2.0 - a,
        1 => f32::from((a as i16).pow(2) - i16::from(b as u8) / 3 % 7),
        2 => (bf16::from_f32(a) - bf16::from_f32(b)).to_f32(),
        3 => a.max((b as i8).into()),
        4 => nearest((a as i32 * 1001).into(), 10),
        _ => 1.0,
    };
    let expected = [2, 3, 4, 8, 16].map(|len| {
        from_fn(|i| {
            if i % 16 < len {
                element(i / 16, x[i % 16], x[16 + i % 16])
            } else {
                0.0
            }
        })
    });
    let mut on_host = [[0.0; 96]; 5];
    vectors(&x, &mut on_host);
    assert_eq!(on_host, expected);
    on_every_device(|device| {
        let mut out = device.zeros(5).unwrap();
        vectors::launch(
            device,
            Grid::threads(1),
            &device.upload(&x).unwrap(),
            &mut out,
        )
        .unwrap();
        assert_eq!(out.read().unwrap(), expected);
    });
}

#[test]
fn snapshot_of_the_encodings() {
    let mut text = String::new();
    for target in [Target::vulkan(), Target::bmg()] {
        text += &format!("# {}\n", target.name);
        for module in [
            conversions::compile(&target).unwrap(),
            approximations::compile(&target).unwrap(),
        ] {
            validate(&module);
            text += &encodings(&module, &["INTEL", "OpExtInst "]);
        }
    }
    insta::assert_snapshot!(text);
}

#[test]
fn intels_compiler_takes_them() {
    ocloc_on_each(conversions::compile);
    ocloc_on_each(arithmetic::compile);
    ocloc_on_each(approximations::compile);
}
