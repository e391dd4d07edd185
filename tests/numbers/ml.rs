//! The formats of machine learning.

use spirl::num::*;
use spirl::prelude::*;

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

#[test]
fn they_convert_as_ml_dtypes_does() {
    let all: Vec<_> = (0..)
        .zip(values())
        .map(|(code, value)| convert(code, value))
        .collect();
    let lines = FORMATS
        .into_iter()
        .enumerate()
        .map(|(format, (name, bits))| {
            let canonical = |bits: u32| {
                if f32::from_bits(bits).is_nan() {
                    f32::NAN.to_bits()
                } else {
                    bits
                }
            };
            let decoded = digest(
                all[..1 << bits]
                    .iter()
                    .map(|it| canonical(it[format][0]).into()),
            );
            let [plain, saturated] =
                [1, 2].map(|column| digest(all.iter().map(|it| it[format][column].into())));
            format!("{name} {decoded:016x} {plain:016x} {saturated:016x}")
        });
    assert_eq!(
        lines.collect::<Vec<_>>(),
        include_str!("vectors/ml.txt")
            .lines()
            .skip(1)
            .collect::<Vec<_>>()
    );
}

#[test]
fn devices_convert_as_the_host_does() {
    #[kernel(workgroup = 64)]
    fn all(x: &[f32], y: &mut [[[u32; 4]; 6]]) {
        y[global_id().x] = convert(global_id().x as u32, x[global_id().x]);
    }

    let x = values();
    on_every_device(|device| {
        let mut y = device.zeros(x.len()).unwrap();
        all::launch(
            device,
            Grid::threads(x.len()),
            &device.upload(&x).unwrap(),
            &mut y,
        )
        .unwrap();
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
    let count = |test: fn(f32) -> bool, decode: fn(u8) -> f32| {
        (0..=255).filter(|&code| test(decode(code))).count()
    };
    let specials = |decode| [f32::is_nan, f32::is_infinite].map(|test| count(test, decode));
    assert_eq!(specials(|code| E4M3::from_bits(code).to_f32()), [2, 0]);
    assert_eq!(specials(|code| E5M2::from_bits(code).to_f32()), [6, 2]);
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

#[test]
fn the_short_conversions_are_the_general_ones() {
    use spirl_num::raw::{Format, Op, Operand, apply_float_in_general};
    let cast = |code: u32, format, to| {
        let x = Operand {
            code: code.into(),
            format,
        };
        apply_float_in_general(Op::Cast, x, x, to, Control::IEEE)[0] as u32
    };
    let single = Format::float(8, 23);
    let mut random = fastrand::Rng::with_seed(3);
    for (exponent, mantissa) in
        (2..=8).flat_map(|exponent| (1..=22).map(move |mantissa| (exponent, mantissa)))
    {
        let short = Minifloat::ieee(exponent, mantissa).unwrap();
        let format = Format::float(exponent, mantissa);
        for _ in 0..2000 {
            let code = random.u32(..) >> (32 - short.bits()) >> random.u32(..3);
            let shift = random.u32(..32);
            let value = short.decode(code);
            let near = (value.to_bits() ^ random.u32(..) >> random.u32(4..32) << shift >> shift)
                & !0 << random.u32(..23);
            assert!(
                value.to_bits() == cast(code, format, single) || value.is_nan(),
                "{short:?} {code:x}"
            );
            let near = f32::from_bits(near);
            assert!(
                short.encode(near) == cast(near.to_bits(), single, format) || near.is_nan(),
                "{short:?} {near:e}"
            );
        }
    }
}

#[test]
fn stochastic_rounding_has_no_bias() {
    let mean = |round: &dyn Fn(u32) -> f32| {
        (0..4096)
            .map(|i| f64::from(round(i << 20 | 1 << 19)))
            .sum::<f64>()
            / 4096.0
    };
    for format in [
        Minifloat::E4M3,
        Minifloat::E5M2,
        Minifloat::E2M3,
        Minifloat::E3M2,
        Minifloat::E2M1,
    ] {
        for x in random(4, 50)
            .into_iter()
            .map(|x| x.powi(5) * format.max_value())
        {
            let round = |random| format.decode(format.encode_stochastic(x, random));
            let low = round(0).abs();
            let high = round(u32::MAX).abs();
            let steps = format.encode(high) - format.encode(low);
            assert!(
                (low..=high).contains(&x.abs()) && steps <= 1 || high == 0.0,
                "{format:?} {x}"
            );
            assert!(
                (mean(&round) - f64::from(x)).abs() <= f64::from(high - low) / 4096.0 + 1e-9,
                "{format:?} {x}"
            );
        }
    }
    assert_eq!(
        mean(&|random| E8M0::from_f32_stochastic(5.0, random).to_f32()),
        5.0
    );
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
