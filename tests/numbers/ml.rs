//! The small floats of machine learning: their conversions, stochastic rounding, and packing.

use spirl::num::*;
use spirl::prelude::*;
use spirl_num::raw::{Format, Op, Operand, apply_float_in_general};

use super::cases::digest;
use spirl_test_support::*;

/// Every code and midpoint of every format, and the neighbours of each.
fn values() -> Vec<f32> {
    (0..1 << 16)
        .flat_map(|top| [0, 1, 0xffff].map(|low| f32::from_bits(top << 16 | low)))
        .collect()
}

macro_rules! each_format {
    ($convert:ident $($name:ident)*) => {
        /// The name and the width of each format.
        const FORMATS: [(&str, u32); 6] = [$((stringify!($name), $name::BITS)),*];

        /// For each format: a code's value, and a value's plain, saturating and stochastic codes.
        #[device]
        fn $convert(code: u32, value: f32) -> [[u32; 4]; 6] {
            [$([
                $name::from_bits(code as u8).to_f32().to_bits(),
                $name::from_f32(value).to_bits().into(),
                $name::from_f32_saturating(value).to_bits().into(),
                $name::from_f32_stochastic(value, code.wrapping_mul(0x9e37_79b9)).to_bits().into(),
            ]),*]
        }
    };
}

each_format!(convert E4M3 E5M2 E2M3 E3M2 E2M1 E8M0);

// The columns of what `convert` gives for a format.
const DECODED: usize = 0;
const PLAIN: usize = 1;
const SATURATED: usize = 2;

/// The bits of an `f32`, with every NaN made the same.
fn canonical(bits: u32) -> u32 {
    if f32::from_bits(bits).is_nan() {
        f32::NAN.to_bits()
    } else {
        bits
    }
}

#[test]
fn they_convert_as_ml_dtypes_does() {
    let all: Vec<_> = (0..)
        .zip(values())
        .map(|(code, value)| convert(code, value))
        .collect();
    let mut lines = Vec::new();
    for (format, (name, bits)) in FORMATS.into_iter().enumerate() {
        let column = |column: usize| all.iter().map(move |row| row[format][column]);
        let every_code = column(DECODED).take(1 << bits);
        let decoded = digest(every_code.map(canonical).map(u64::from));
        let plain = digest(column(PLAIN).map(u64::from));
        let saturated = digest(column(SATURATED).map(u64::from));
        lines.push(format!(
            "{name} {decoded:016x} {plain:016x} {saturated:016x}"
        ));
    }
    let expected: Vec<_> = include_str!("vectors/ml.txt").lines().skip(1).collect();
    assert_eq!(lines, expected);
}

#[test]
fn devices_convert_as_the_host_does() {
    #[kernel(workgroup = 64)]
    fn all(x: &[f32], y: &mut [[[u32; 4]; 6]]) {
        y[global_id().x] = convert(global_id().x as u32, x[global_id().x]);
    }

    let x = values();
    // This preset widens two of the formats natively.
    let with_float8 = Device::simulator(Target::rdna4());
    on(devices().into_iter().chain([with_float8]), |device| {
        let mut y = device.zeros(x.len()).unwrap();
        let input = device.upload(&x).unwrap();
        all::launch(device, Grid::threads(x.len()), &input, &mut y).unwrap();
        for ((code, &value), found) in (0..).zip(&x).zip(y.read().unwrap()) {
            assert_eq!(found, convert(code, value), "{value:e}");
        }
    });
}

/// Faults that other libraries have had.
#[test]
fn ties_limits_and_special_codes() {
    assert_eq!(
        [4.5, 5.5].map(|x| E5M2::from_f32(x).to_bits()),
        [0x44, 0x46]
    );
    let e4m3 = |code| E4M3::from_bits(code).to_f32();
    let e5m2 = |code| E5M2::from_bits(code).to_f32();
    let count = |decode: fn(u8) -> f32, test: fn(f32) -> bool| {
        (0..=u8::MAX).filter(|&code| test(decode(code))).count()
    };
    assert_eq!(count(e4m3, f32::is_nan), 2);
    assert_eq!(count(e4m3, f32::is_infinite), 0);
    assert_eq!(count(e5m2, f32::is_nan), 6);
    assert_eq!(count(e5m2, f32::is_infinite), 2);
    assert_eq!((E4M3::MAX.to_f32(), E4M3::MAX.to_bits()), (448.0, 0x7e));
    assert_eq!((E5M2::MAX.to_f32(), E5M2::MAX.to_bits()), (57344.0, 0x7b));
    assert_eq!(
        [1.0 + 3.0 / 2048.0, 65520.0].map(|x| ApFloat::<5, 10>::from_f32(x).to_bits()),
        [0x3c02, 0x7c00]
    );
    let brain = |bits| ApFloat::<8, 7>::from_f32(f32::from_bits(bits));
    assert_eq!(
        [0x3f80_8000, 0x3f81_8000].map(|bits| brain(bits).to_bits()),
        [0x3f80, 0x3f82]
    );
    assert!(brain(0x7f80_0001).is_nan() && brain(0x7fff_ffff).is_nan());
}

/// Converts a code by the routine that serves any pair of formats.
fn general_cast(code: u32, format: Format, to: Format) -> u32 {
    let x = Operand {
        code: code.into(),
        format,
    };
    apply_float_in_general(Op::Cast, x, x, to, Control::IEEE)[0] as u32
}

fn check_short_conversions(exponent: u32, mantissa: u32, random: &mut fastrand::Rng) {
    let single = Format::float(8, 23);
    let short = Minifloat::ieee(exponent, mantissa).unwrap();
    let format = Format::float(exponent, mantissa);
    for _ in 0..2000 {
        let code = random.u32(..) >> (32 - short.bits()) >> random.u32(..3);
        let value = short.decode(code);
        let expected = general_cast(code, format, single);
        assert!(
            value.to_bits() == expected || value.is_nan(),
            "{short:?} {code:x}"
        );

        // Noise in the low bits gives a value nearby, and clearing the lowest makes ties likely.
        let shift = random.u32(..32);
        let noise = random.u32(..) >> random.u32(4..32) << shift >> shift;
        let kept = u32::MAX << random.u32(..23);
        let near = f32::from_bits((value.to_bits() ^ noise) & kept);
        let expected = general_cast(near.to_bits(), single, format);
        assert!(
            short.encode(near) == expected || near.is_nan(),
            "{short:?} {near:e}"
        );
    }
}

#[test]
fn the_short_conversions_are_the_general_ones() {
    let mut random = fastrand::Rng::with_seed(3);
    for exponent in 2..=8 {
        for mantissa in 1..=22 {
            check_short_conversions(exponent, mantissa, &mut random);
        }
    }
}

/// How many evenly spaced random words [`mean`] tries.
const DRAWS: u32 = 4096;

/// The mean result of a stochastic rounding.
fn mean(round: impl Fn(u32) -> f32) -> f64 {
    let spacing = u32::MAX / DRAWS + 1;
    let results = (0..DRAWS).map(|i| f64::from(round(i * spacing + spacing / 2)));
    results.sum::<f64>() / f64::from(DRAWS)
}

#[test]
fn stochastic_rounding_has_no_bias() {
    for format in [
        Minifloat::E4M3,
        Minifloat::E5M2,
        Minifloat::E2M3,
        Minifloat::E3M2,
        Minifloat::E2M1,
    ] {
        for x in random(4, 50) {
            let x = x.powi(5) * format.max_value();
            let round = |random| format.decode(format.encode_stochastic(x, random));
            let low = round(0).abs();
            let high = round(u32::MAX).abs();
            let steps = format.encode(high) - format.encode(low);
            let are_neighbours = (low..=high).contains(&x.abs()) && steps <= 1;
            assert!(are_neighbours || high == 0.0, "{format:?} {x}");

            let bias = (mean(round) - f64::from(x)).abs();
            let tolerance = f64::from(high - low) / f64::from(DRAWS) + 1e-9;
            assert!(bias <= tolerance, "{format:?} {x}");
        }
    }
    let round = |random| E8M0::from_f32_stochastic(5.0, random).to_f32();
    assert_eq!(mean(round), 5.0);
}

#[test]
fn codes_lie_end_to_end() {
    #[kernel(workgroup = 1)]
    fn there_and_back(codes: &mut [[u32; 16]], words: &mut [u32]) {
        words[..3].copy_from_slice(&pack::<16, 3>(6, codes[0]));
        codes[0] = std::array::from_fn(|i| unpack(6, words, 15 - i));
    }

    let codes: [u32; 16] = std::array::from_fn(|i| i as u32 * 37 + 5);
    let whole = codes
        .iter()
        .rev()
        .fold(0u128, |whole, code| whole << 6 | u128::from(code % 64));
    on_every_device(|device| {
        let mut buffer = device.upload(&[codes]).unwrap();
        let mut words = device.zeros(3).unwrap();
        there_and_back::launch(device, Grid::groups(1), &mut buffer, &mut words).unwrap();
        assert_eq!(
            words.read().unwrap(),
            [0, 32, 64].map(|shift| (whole >> shift) as u32)
        );
        assert_eq!(
            buffer.read().unwrap(),
            [std::array::from_fn(|i| codes[15 - i] % 64)]
        );
    });
}
