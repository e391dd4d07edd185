//! Float maths against std on the host, within the bounds of `spec/floats.md`, and the conversions
//! of `f16` and `bf16`.

mod bounds;
mod conversions;
mod erf;
mod functions;
mod inputs;
mod landmarks;
mod mixture;
mod rounding;

use spirl::prelude::*;
use spirl_test_support::*;

use bounds::{check_bounds, ulps};
use conversions::check_conversions;
use erf::ERF;
use functions::evaluate;
use landmarks::{landmarks, visit_landmarks, wide_landmarks};
use mixture::{Maths, check_mixture};

/// The devices that have `f64`.
fn with_f64() -> Vec<Device> {
    let (with, without): (Vec<_>, Vec<_>) = devices()
        .into_iter()
        .partition(|device| device.target().features.float64);
    if !without.is_empty() {
        missing("float64");
    }
    with
}

#[test]
fn f32_is_within_bounds() {
    // The H100's target has bodies of its own.
    check_bounds::<f32>(pipelines(), |target| target.features.subnormals32);
}

#[test]
fn f64_is_within_bounds() {
    check_bounds::<f64>(with_f64(), |target| target.features.subnormals64);
}

#[test]
fn the_bounds_cover_each_method_at_each_width() {
    use spirl::__private::stdlib::Family;

    let calls: [fn(); 2] = [
        || evaluate::<f32>(&[], &mut []),
        || evaluate::<f64>(&[], &mut []),
    ];
    for call in calls {
        let called = Callees::of([call]).std;
        for row in Family::Maths.rows() {
            assert!(called.contains(&row.function), "{} has no bound", row.name);
        }
    }
}

#[test]
fn f32_needs_no_f64() {
    let mut target = Target::vulkan();
    target.features.float64 = false;
    validate(&evaluate::compile::<f32>(&target).unwrap());
}

#[test]
fn erf_matches_a_table() {
    for (x, expected) in ERF.into_iter().flat_map(|(x, erf)| [(x, erf), (-x, -erf)]) {
        assert!(
            ulps::<f32>(Float::erf(x).into(), expected) <= 2.0,
            "f32 at {x}"
        );
        assert!(
            ulps::<f64>(Float::erf(f64::from(x)), expected) <= 2.0,
            "f64 at {x}"
        );
    }
    let specials = [0.0, -0.0, 200.0, f64::MIN, f64::INFINITY].map(|x| Float::erf(x).to_bits());
    assert_eq!(specials, [0.0, -0.0, 1.0, -1.0, 1.0].map(f64::to_bits));
    assert!(Float::erf(f32::NAN).is_nan() && Float::erf(f64::NAN).is_nan());
}

/// The `f64` nearest to a multiple of π/2, whose cosine is mpmath's, and roundings that a driver
/// would like to skip.
#[test]
fn wide_landmarks_are_exact() {
    on(with_f64(), |device| {
        let angle = 6_381_956_970_095_103.0 * 2f64.powi(797);
        let mut results = device.zeros(1).unwrap();
        wide_landmarks::launch(device, Grid::threads(1), angle, 32_163_097.25, &mut results)
            .unwrap();
        let cosine = -4.687165924254628e-19;
        let expected = [cosine, 32_163_098.0, 32_163_098.0, 31408.0, 31408.0];
        assert_eq!(results.read().unwrap(), [expected]);
    });
}

#[test]
fn landmarks_are_exact() {
    on_every_device(|device| {
        let mut results = device.zeros(2).unwrap();
        visit_landmarks::launch(device, Grid::threads(1), 1.0, &mut results).unwrap();
        assert_eq!(results.read().unwrap(), [landmarks(1.0); 2]);
    });
}

#[test]
fn generic_code_runs_on_halves() {
    on_every_device(|device| {
        check_mixture::<f16>(device, Maths::Precise, f16::EPSILON.into());
        check_mixture::<bf16>(device, Maths::Precise, bf16::EPSILON.into());
    });
}

#[test]
fn fast_maths_is_close() {
    on_every_device(|device| check_mixture::<f32>(device, Maths::Fast, 2f64.powi(-11)));
    on(with_f64(), |device| {
        check_mixture::<f64>(device, Maths::Fast, 1e-12)
    });
}

/// How often a word occurs in a module's IR.
fn count(module: &spirl::Module, word: &str) -> usize {
    let ir = module.ir().to_string();
    ir.split_whitespace().filter(|&other| other == word).count()
}

#[device]
fn common(x: f32) -> f32 {
    x.exp() + x.ln() + x.sqrt().recip() + x.tanh() + Float::erf(x) + x.powi(3)
}

#[kernel(workgroup = 1)]
fn common_exact(x: f32, #[comptime] is_wave: bool, y: &mut [f32]) {
    if let Some(y) = y.first_mut() {
        *y = if is_wave { x.sin() % x } else { common(x) };
    }
}

#[kernel(workgroup = 1, fast_math)]
fn common_fast(x: f32, y: &mut [f32]) {
    y[0] = x.exp2() + x.log2() + x.sqrt() + x.sin() + x.cos();
}

#[test]
fn common_functions_are_cheap() {
    let target = Target::h100();
    let plain = common_exact::compile(&target, false).unwrap();
    // It is the kernel's own.
    assert_eq!(count(&plain, "if"), 1, "{}", plain.ir());
    assert_eq!(count(&plain, "loop"), 0, "{}", plain.ir());

    let wave = common_exact::compile(&target, true).unwrap();
    assert_eq!(count(&wave, "check"), 0, "{}", wave.ir());

    let text = common_fast::compile(&target).unwrap().disassemble();
    let extended = text
        .lines()
        .filter_map(|line| line.split_once("OpExtInst ")?.1.split_whitespace().nth(2));
    // The first makes the zero that hides idioms from this driver.
    assert_eq!(
        extended.collect::<Vec<_>>(),
        ["SMin", "Exp2", "Log2", "Sqrt", "Sin", "Cos"]
    );
}

#[test]
fn halves_convert_as_on_the_host() {
    // Ties go to the even code, and the tie past the largest number goes to infinity.
    let known_f16 = [
        (1.0 + 3.0 / 2048.0, 0x3c02),
        (65519.996, 0x7bff),
        (65520.0, 0x7c00),
    ];
    let known_bf16 = [
        (f32::from_bits(0x3f80_8000), 0x3f80),
        (f32::from_bits(0x3f81_8000), 0x3f82),
        (f32::from_bits(0x7f7f_8000), 0x7f80),
    ];
    let mut devices = devices();
    devices.push(simulator(|target| target.features.float16 = false));
    on(devices, |device| {
        check_conversions::<f16>(device, &known_f16);
        check_conversions::<bf16>(device, &known_bf16);
    });
}
