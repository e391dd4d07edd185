//! Float maths against std on the host, within the bounds of `spec/floats.md`, and the conversions
//! of `f16` and `bf16`.

use std::{
    f64::consts::{FRAC_PI_2, LN_2, SQRT_2},
    fmt::Write,
};

use spirl::prelude::*;
use spirl_test_support::*;

/// `erf` by mpmath, at 50 digits.
#[rustfmt::skip]
const ERF: [(f32, f64); 34] = [
    (7.888609e-31, 8.901342111874974e-31), (9.536743e-07, 1.0761062308265404e-06), (0.01, 0.011283415303662439),
    (0.1, 0.11246291768297051), (0.2, 0.2227025924414519), (0.3, 0.32862677175271543),
    (0.4, 0.4283923607779012), (0.5, 0.5204998778130465), (0.6, 0.6038561096172717),
    (0.7, 0.6778011855967799), (0.8, 0.7421009718004437), (0.9, 0.7969082004549685),
    (0.99999994, 0.8427007682073785), (1.0, 0.8427007929497149), (1.0000001, 0.8427008424343788),
    (1.1, 0.8802050775963802), (1.2, 0.9103139909776066), (1.35, 0.9437622004707632),
    (1.5, 0.9661051464753108), (1.75, 0.9866716712191824), (2.0, 0.9953222650189527),
    (2.25, 0.9985372834133188), (2.5, 0.999593047982555), (2.75, 0.9998993780778803),
    (3.0, 0.9999779095030014), (3.3, 0.9999969422892004), (3.6, 0.9999996441367538),
    (3.9, 0.9999999652077781), (4.0, 0.9999999845827421), (4.5, 0.9999999998033839),
    (5.0, 0.9999999999984626), (5.5, 0.9999999999999927), (5.9, 0.9999999999999999),
    (6.0, 1.0),
];

/// A float type, as the checks see it.
trait Width: Float + Into<f64> {
    const LEAST_NORMAL: f64;

    fn nearest(value: f64) -> Self;
}

macro_rules! widths {
    ($($ty:ident $nearest:expr;)*) => {$(
        impl Width for $ty {
            const LEAST_NORMAL: f64 = $ty::MIN_POSITIVE as f64;

            fn nearest(value: f64) -> Self {
                $nearest(value)
            }
        }
    )*};
}

widths! { f32 |value| value as f32; f64 |value| value; }

struct Function<T> {
    name: &'static str,
    /// The bound in ULP.
    bound: f64,
    oracle: fn(T, T) -> f64,
}

fn widened<T: Width>(x: T, y: T, oracle: fn(f64, f64) -> f64) -> f64 {
    oracle(x.into(), y.into())
}

/// Defines the kernel that computes every function, and the table that judges it.
///
/// The oracle is the same expression on the host: in the kernel's own width for `same`, and in
/// `f64` for `wide`. The `other` functions bring their own.
macro_rules! functions {
    (
        |$x:ident, $y:ident|
        same { $($same_bound:literal: $($same:expr),*;)* }
        wide { $($wide_bound:literal: $($wide:expr),*;)* }
        other { $($other_bound:literal: $other:expr => $oracle:expr;)* }
    ) => {
        const COUNT: usize = [$($(stringify!($same),)*)* $($(stringify!($wide),)*)* $(stringify!($other),)*].len();

        #[kernel(workgroup = 64)]
        fn evaluate<T: Float>(pairs: &[[T; 2]], results: &mut [[T; COUNT]]) {
            let i = global_id().x;
            if i < pairs.len() {
                let [$x, $y] = pairs[i];
                results[i] = [$($($same,)*)* $($($wide,)*)* $($other,)*];
            }
        }

        #[allow(unused_variables)]
        fn functions<T: Width>() -> [Function<T>; COUNT] {
            let function = |name, bound: u8, oracle| Function::<T> { name, bound: bound.into(), oracle };
            [
                $($(function(stringify!($same), $same_bound, |$x, $y| $same.into()),)*)*
                $($(function(stringify!($wide), $wide_bound, |x, y| widened(x, y, |$x, $y| $wide)),)*)*
                $(function(stringify!($other), $other_bound, |x, y| widened(x, y, |$x, $y| $oracle)),)*
            ]
        }
    };
}

functions! {
    |x, y|
    same {
        0: x.abs(), x.signum(), x.copysign(y), x.floor(), x.ceil(), x.trunc(), x.round(), x.round_ties_even(),
           x.fract(), x % y, x.rem_euclid(y), x.midpoint(y), x.to_degrees(), x.to_radians(), x.powi(2), x.powi(0),
           x.powi(exponent(y).abs()), classes(x), x.min(y).abs(), x.max(y).abs(), x.clamp(-T::ONE, T::ONE);
        1: x.abs().mul_add(T::from_f32(3.0), y.abs());
        3: moderate(x).recip(), moderate(x).powi(exponent(y) % 3), x.div_euclid(y);
    }
    wide {
        2: x.log10(), x.exp(), x.exp2(), x.powf(y), x.cbrt();
        3: x.sqrt(), x.exp_m1(), x.ln(), x.log2(), x.ln_1p(), x.cosh(), x.atan(), x.atan2(y);
        4: x.sin(), x.cos(), x.sin_cos().0, x.sin_cos().1, x.sinh(), x.hypot(y), x.acos();
        5: x.tanh(), x.asin();
        7: x.tan(), x.log(y);
    }
    other {
        // std's formulas for these three lose digits, or overflow, at the ends of their domains.
        5: x.asinh() => if x.abs() > 1e10 { (x.abs().ln() + LN_2).copysign(x) } else { x.asinh() };
        5: x.acosh() => if x > 1e10 { x.ln() + LN_2 } else { ((x - 1.0).sqrt() * (x + 1.0).sqrt()).asinh() };
        5: x.atanh() => x.abs().atanh().copysign(x);
        // `erf_matches_a_table` vouches for the host.
        3: x.erf() => Float::erf(x);
    }
}

#[device]
fn exponent<T: Float>(y: T) -> i32 {
    y.to_f32() as i32 % 1000
}

/// Keeps a divisor, and its square, within the range where Vulkan bounds the error of a division.
#[device]
fn moderate<T: Float>(x: T) -> T {
    if x.is_finite() && x.abs() > T::from_f32(1e18) || x.abs() < T::from_f32(1e-18) {
        T::ZERO.copysign(x)
    } else {
        x
    }
}

#[device]
fn classes<T: Float>(x: T) -> T {
    let tests = [
        x.is_nan(),
        x.is_infinite(),
        x.is_finite(),
        x.is_sign_positive(),
        x.is_sign_negative(),
    ];
    T::from_f32(tests.iter().fold(0, |bits, &test| bits * 2 + test as u32) as f32)
}

/// Special values in all pairs, the neighbours of every boundary, and random values of several
/// kinds.
fn inputs<T: Width>() -> Vec<[T; 2]> {
    let epsilon: f64 = T::EPSILON.into();
    let max: f64 = T::MAX.into();
    let least: f64 = T::LEAST_NORMAL;
    let special = [
        0.0,
        least * epsilon,
        least / 2.0,
        least,
        0.1,
        0.5,
        1.0,
        2.0,
        2.5,
        3.0,
        200.0,
        max,
        f64::INFINITY,
    ];
    let special = special
        .into_iter()
        .chain([1.0 / epsilon + 1.0, 2.0 / epsilon])
        .flat_map(|x| [x, -x]);
    let special: Vec<f64> = special.chain([f64::NAN]).collect();
    let mut pairs: Vec<[f64; 2]> = special
        .iter()
        .flat_map(|&x| special.iter().map(move |&y| [x, y]))
        .collect();

    let mut random = fastrand::Rng::with_seed(3);
    let mut between = |low: f64, high: f64| low + (high - low) * random.f64();
    let limits = [max, max * 2.0, least, least * epsilon]
        .into_iter()
        .flat_map(|x| [x.ln(), x.log2(), x.sqrt(), x]);
    let seams = [
        LN_2 / 2.0,
        0.5,
        0.55,
        1.0,
        SQRT_2,
        1.5,
        4.0,
        6.0,
        20.0,
        40.0,
        710.475,
        51e3,
        1e9,
        0.5 / epsilon,
    ];
    // The `f32`s that come closest to a multiple of π/2, on each side of where the slow path
    // starts.
    let closest = [252.898_208_618_164_06, 16_367_173.0 * 2f64.powi(72)];
    let turns = (1..32)
        .chain((1..64).map(|n| n * 523))
        .map(|n| f64::from(n) * FRAC_PI_2);
    for x in limits.chain(seams).chain(closest).chain(turns) {
        let near = [-1.0, -0.5, 0.0, 1.0].map(|steps| x * (1.0 + steps * epsilon));
        pairs.extend(
            near.into_iter()
                .flat_map(|x| [x, -x])
                .map(|x| [x, between(-4.0, 4.0)]),
        );
    }

    let lowest = (least * epsilon).log2();
    let highest = max.log2();
    let count = std::env::var("SPIRL_FLOAT_SAMPLES").map_or(1000, |count| count.parse().unwrap());
    for _ in 0..count {
        let mut size = |low, high| {
            (between(low, high).floor().exp2() * between(1.0, 2.0)).copysign(between(-1.0, 1.0))
        };
        let any = size(lowest, highest);
        let near_one = 1.0 + size(epsilon.log2(), -1.0);
        pairs.extend([
            [any, size(lowest, highest)],
            [any, any * size(-30.0, 3.0)],
            [size(-12.0, 18.0), size(-4.0, 8.0)],
        ]);
        // Powers that are neither zero nor infinite.
        pairs.extend(
            [any.abs(), near_one, between(0.6, 1.5)]
                .map(|x| [x, between(lowest, highest) / x.log2()]),
        );
        pairs.push([between(lowest, highest), between(-9.0, 9.0).round()]);
        pairs.extend([1.0, 7.0].map(|limit| [between(-limit, limit), between(-limit, limit)]));
    }
    pairs.into_iter().map(|pair| pair.map(T::nearest)).collect()
}

/// The error in ULP. It is infinite for a wrong special value or a wrong sign.
fn ulps<T: Width>(actual: f64, expected: f64) -> f64 {
    let rounded: f64 = T::nearest(expected).into();
    let epsilon: f64 = T::EPSILON.into();
    if actual.is_nan() && expected.is_nan() || actual.to_bits() == rounded.to_bits() {
        return 0.0;
    }
    let is_special = !actual.is_finite() || !rounded.is_finite();
    if is_special || actual.is_sign_negative() != expected.is_sign_negative() {
        return f64::INFINITY;
    }
    let binade = f64::from_bits(expected.to_bits() & f64::INFINITY.to_bits()).max(T::LEAST_NORMAL);
    (actual - expected).abs() / binade / epsilon
}

/// Like [`ulps`]. A device that `flushes` may take a subnormal argument for zero, and lose a
/// subnormal from a result.
fn error<T: Width>(function: &Function<T>, pair: [T; 2], actual: f64, flushes: bool) -> f64 {
    let is_subnormal = |x: f64| x != 0.0 && x.abs() < T::LEAST_NORMAL;
    let readings = |x: T| {
        [
            x,
            if flushes && is_subnormal(x.into()) {
                T::ZERO.copysign(x)
            } else {
                x
            },
        ]
    };
    let judge = |expected: f64| {
        let is_flushed = flushes && is_subnormal(actual - expected);
        if is_flushed {
            0.0
        } else {
            ulps::<T>(actual, expected)
        }
    };
    let errors = readings(pair[0])
        .into_iter()
        .flat_map(|x| readings(pair[1]).map(|y| judge((function.oracle)(x, y))));
    errors.fold(f64::INFINITY, f64::min)
}

/// Prints the worst error of every function on every device, and only then fails.
fn check_bounds<T: Width>(devices: Vec<Device>, keeps_subnormals: fn(&Target) -> bool) {
    let pairs = inputs::<T>();
    let failures = std::cell::RefCell::new(String::new());
    on(devices, |device| {
        let mut results = device.zeros(pairs.len()).unwrap();
        evaluate::launch::<T>(
            device,
            Grid::threads(pairs.len()),
            &device.upload(&pairs).unwrap(),
            &mut results,
        )
        .unwrap();
        let results = results.read().unwrap();
        let flushes = !keeps_subnormals(device.target());
        for (column, function) in functions::<T>().iter().enumerate() {
            let cases = pairs
                .iter()
                .zip(&results)
                .map(|(&pair, row)| (pair, row[column].into()));
            let errors =
                cases.map(|(pair, actual)| (error(function, pair, actual, flushes), pair, actual));
            let (worst, [x, y], actual) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
            let Function {
                name,
                bound,
                oracle,
            } = function;
            let [a, b] = [x, y].map(Into::<f64>::into);
            let line = format!(
                "{name:24} {worst:5.2} of {bound} ULP: {actual:e} for {:e} at {a:e}, {b:e}",
                oracle(x, y)
            );
            println!("{line}");
            if worst > *bound {
                writeln!(failures.borrow_mut(), "{}: {line}", device.info().name).unwrap();
            }
        }
    });
    assert!(
        failures.borrow().is_empty(),
        "out of bounds:\n{}",
        failures.borrow()
    );
}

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
    check_bounds::<f32>(devices(), |target| target.features.subnormals32);
}

#[test]
fn f64_is_within_bounds() {
    check_bounds::<f64>(with_f64(), |target| target.features.subnormals64);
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

/// Answers that a bound in ULP would let be wrong, by std's own methods, on values and on
/// references.
#[device]
#[allow(clippy::needless_borrow)]
fn landmarks(one: f32) -> [f32; 16] {
    let half = f16::from_f32(one * -4.0);
    let large = &(one * 200.0);
    [
        large.tanh(),
        (-large).tanh(),
        (one * f32::NEG_INFINITY).exp(),
        (one - 1.0).exp(),
        (one * 100.0).exp2(),
        (one * 0.125).log2(),
        (one * 1000.0).log10(),
        one.ln(),
        (one * -3.0).powf(3.0),
        (one * 21.0).div_euclid(one * 7.0),
        (one * 49.0).powi(-1),
        (one - 1.0).cos(),
        Float::erf(*large),
        (&half).abs().sqrt().to_f32(),
        (&half).signum().max(half).to_f32(),
        large.max(one).to_f32(),
    ]
}

#[kernel(workgroup = 1)]
fn visit_landmarks(one: f32, results: &mut [[f32; 16]]) {
    results[0] = landmarks(one);
    results[1] = landmarks(1.0);
}

#[kernel(workgroup = 1)]
fn wide_landmarks(angle: f64, odd: f64, results: &mut [[f64; 5]]) {
    let narrow = odd as f32;
    let half = f16::from_f32(narrow / 1024.0);
    let whole = narrow as i32;
    results[0] = [
        angle.cos(),
        whole as f64,
        narrow as f64,
        half.to_f32() as f64,
        half.to_f32() as i32 as f64,
    ];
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
        assert_eq!(
            results.read().unwrap(),
            [[
                -4.687165924254628e-19,
                32_163_098.0,
                32_163_098.0,
                31408.0,
                31408.0
            ]]
        );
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

#[device]
fn mixture<T: Float>(x: T) -> [T; 14] {
    let mut y = -x;
    y += T::ONE;
    y *= x;
    y -= T::EPSILON;
    y /= T::from_f32(4.0);
    y %= T::from_f32(0.25);
    let root = x.sqrt();
    let logarithm = x.ln();
    let power = x.powf(x);
    let limits = T::MAX.min(T::INFINITY) + T::MIN.max(T::NEG_INFINITY);
    [
        y,
        limits,
        root,
        logarithm,
        power,
        x.exp(),
        x.exp2(),
        x.log2(),
        x.log10(),
        x.sin(),
        x.cos(),
        x.tanh(),
        x.erf(),
        x.atan(),
    ]
}

#[kernel(workgroup = 64)]
fn mix<T: Float>(x: &[T], results: &mut [[T; 14]]) {
    results[global_id().x] = mixture(x[global_id().x]);
}

#[kernel(workgroup = 64, fast_math)]
fn mix_fast<T: Float>(x: &[T], results: &mut [[T; 14]]) {
    results[global_id().x] = mixture(x[global_id().x]);
}

/// Checks to a tolerance that is relative above 1, and absolute below.
fn check_mixture<T: Float + Into<f64>>(device: &Device, is_fast: bool, tolerance: f64) {
    let x: Vec<T> = (1..=192u8)
        .map(|n| T::from_f32(f32::from(n) / 64.0))
        .collect();
    let input = device.upload(&x).unwrap();
    let mut results = device.zeros(192).unwrap();
    let grid = Grid::threads(192);
    match is_fast {
        true => mix_fast::launch::<T>(device, grid, &input, &mut results).unwrap(),
        false => mix::launch::<T>(device, grid, &input, &mut results).unwrap(),
    }
    for (&x, row) in x.iter().zip(results.read().unwrap()) {
        for (column, (actual, expected)) in row
            .map(Into::<f64>::into)
            .into_iter()
            .zip(mixture(x))
            .enumerate()
        {
            let x: f64 = x.into();
            let expected: f64 = expected.into();
            let is_close = (actual - expected).abs() <= tolerance * expected.abs().max(1.0);
            assert!(
                is_close,
                "function {column} of {x} is {actual}, not {expected}"
            );
        }
    }
}

#[test]
fn generic_code_runs_on_halves() {
    on_every_device(|device| {
        check_mixture::<f16>(device, false, f16::EPSILON.into());
        check_mixture::<bf16>(device, false, bf16::EPSILON.into());
    });
}

#[test]
fn fast_maths_is_close() {
    on_every_device(|device| check_mixture::<f32>(device, true, 2f64.powi(-11)));
    on(with_f64(), |device| {
        check_mixture::<f64>(device, true, 1e-12)
    });
}

#[device]
fn common(x: f32) -> f32 {
    x.exp() + x.ln() + x.sqrt() + x.tanh() + Float::erf(x) + x.powi(3)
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
    let count = |module: &spirl::Module, word| {
        module
            .ir()
            .to_string()
            .split_whitespace()
            .filter(|&w| w == word)
            .count()
    };
    let [plain, wave] =
        [false, true].map(|is_wave| common_exact::compile(&target, is_wave).unwrap());
    assert_eq!(
        (count(&plain, "if"), count(&plain, "loop")),
        (1, 0),
        "{}",
        plain.ir()
    );
    assert_eq!(count(&wave, "check"), 0, "{}", wave.ir());
    let text = common_fast::compile(&target).unwrap().disassemble();
    let extended = text
        .lines()
        .filter_map(|line| line.split_once("OpExtInst ")?.1.split_whitespace().nth(2));
    assert_eq!(
        extended.collect::<Vec<_>>(),
        ["Exp2", "Log2", "Sqrt", "Sin", "Cos"]
    );
}

#[kernel(workgroup = 64)]
fn convert<T: Float>(codes: &[T], widened: &mut [f32], values: &[f32], narrowed: &mut [T]) {
    let i = global_id().x;
    if i < codes.len() {
        widened[i] = codes[i].to_f32();
    }
    if i < values.len() {
        narrowed[i] = T::from_f32(values[i]);
    }
}

/// Widens every code. Narrows every value that a code has, every tie between two, and the
/// neighbours of both.
fn check_conversions<T: Float>(device: &Device, scenarios: &[(u32, u16)]) {
    let codes: Vec<T> = (0..=u16::MAX).map(bytemuck::cast).collect();
    let bits = |code: &T| code.to_f32().to_bits();
    let ties = codes
        .windows(2)
        .map(|pair| pair[0].to_f32().midpoint(pair[1].to_f32()).to_bits());
    let edges = codes
        .iter()
        .map(bits)
        .chain(ties)
        .flat_map(|x| [x.wrapping_sub(1), x, x.wrapping_add(1)]);
    let values = scenarios
        .iter()
        .map(|scenario| scenario.0)
        .chain([0x7f80_0001, 0x7fff_ffff, 0x7f7f_ffff])
        .chain(edges);
    let values: Vec<f32> = values.map(f32::from_bits).collect();

    let mut widened = device.zeros(codes.len()).unwrap();
    let mut narrowed = device.zeros(values.len()).unwrap();
    let from_codes = device.upload(&codes).unwrap();
    let from_values = device.upload(&values).unwrap();
    convert::launch::<T>(
        device,
        Grid::threads(values.len()),
        &from_codes,
        &mut widened,
        &from_values,
        &mut narrowed,
    )
    .unwrap();
    let same = |a: f32, b: f32| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan();
    for (index, (code, actual)) in codes.iter().zip(widened.read().unwrap()).enumerate() {
        assert!(
            same(actual, code.to_f32()),
            "{index:#06x} widens to {actual:e}"
        );
    }
    let narrowed = narrowed.read().unwrap();
    for (&value, actual) in values.iter().zip(&narrowed) {
        assert!(
            same(actual.to_f32(), T::from_f32(value).to_f32()),
            "{value:e} narrows to {:e}",
            actual.to_f32()
        );
    }
    for (&(value, code), &actual) in scenarios.iter().zip(&narrowed) {
        assert_eq!(bytemuck::cast::<T, u16>(actual), code, "{value:#010x}");
    }
}

#[test]
fn halves_convert_as_on_the_host() {
    on(
        devices()
            .into_iter()
            .chain([simulator(|target| target.features.float16 = false)]),
        |device| {
            let f16_scenarios = [
                (1.0 + 3.0 / 2048.0, 0x3c02),
                (65519.996, 0x7bff),
                (65520.0, 0x7c00),
            ];
            check_conversions::<f16>(
                device,
                &f16_scenarios.map(|(value, code)| (f32::to_bits(value), code)),
            );
            check_conversions::<bf16>(
                device,
                &[
                    (0x3f80_8000, 0x3f80),
                    (0x3f81_8000, 0x3f82),
                    (0x7f7f_8000, 0x7f80),
                ],
            );
        },
    );
}
