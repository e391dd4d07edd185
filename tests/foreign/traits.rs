//! num-traits, from generic code.

use num_complex::{c32, c64};
use num_traits::{Float, FloatConst, FromPrimitive, NumCast, One, ToPrimitive, Zero};
use spirl::device;

use crate::oracle::{Bound, Compared, Flat, Input, Row, cases, compare, put, random, special};

/// Like `cases!`, for one generic function that is run at each width.
macro_rules! generic_cases {
    (|$x:ident, $y:ident, $big:ident, $n:ident| $($case:expr,)*) => {
        const CASES: &[&str] = &[$(stringify!($case)),*];

        #[device]
        #[allow(clippy::needless_borrow, clippy::unnecessary_cast)]
        fn evaluate<T: Float + FloatConst + FromPrimitive + Flat>(input: Input, rows: &mut [Row]) {
            let $x = T::from(input[0]).unwrap();
            let $y = T::from(input[1]).unwrap();
            // It is on, next to and past the ends of each integer type.
            let $big = $x * T::from(POWERS[(input[1].to_bits() >> 40) as usize % 7]).unwrap();
            let $n = (input[0] * 40.0) as i16;
            $(let rows = put($case, rows);)*
            let _ = rows;
        }
    };
}

const POWERS: [f64; 7] = [
    32768.0,
    128.0,
    1.0,
    2147483648.0,
    4294967296.0,
    9223372036854775808.0,
    0.5,
];

#[device]
fn casts<T: Float, U: NumCast + Copy>(n: U) -> [Option<T>; 2] {
    [<T as NumCast>::from(n), num_traits::cast(n)]
}

generic_cases! {
    |x, y, big, n|
    T::nan(), T::infinity(), T::neg_infinity(), T::neg_zero(), T::min_value(),
    T::min_positive_value(), T::epsilon(), T::max_value(), T::zero(), T::one(), T::E(), T::PI(),
    T::TAU(), T::SQRT_2(), T::FRAC_1_SQRT_2(), T::FRAC_1_PI(), T::FRAC_2_PI(), T::FRAC_2_SQRT_PI(),
    T::FRAC_PI_2(), T::FRAC_PI_3(), T::FRAC_PI_4(), T::FRAC_PI_6(), T::FRAC_PI_8(), T::LN_2(),
    T::LN_10(), T::LOG2_E(), T::LOG10_E(), T::LOG2_10(), T::LOG10_2(), x.is_nan(), x.is_infinite(),
    x.is_finite(), x.is_normal(), x.is_subnormal(), x.is_zero(), x.is_one(), x.floor(), x.ceil(),
    x.round(), x.trunc(), x.fract(), x.abs(), x.signum(), x.recip(), x.sqrt(), x.cbrt(), x.exp(),
    x.exp2(), x.exp_m1(), x.ln(), x.ln_1p(), x.log2(), x.log10(), x.to_degrees(), x.to_radians(),
    x.sin(), x.cos(), x.tan(), x.sin_cos(), x.asin(), x.acos(), x.atan(), x.sinh(), x.cosh(),
    x.tanh(), x.asinh(), x.acosh(), x.atanh(), x.to_f32(), x.to_f64(), x.is_sign_positive(),
    x.is_sign_negative(), x.powf(y), x.log(y), x.max(y), x.min(y), x.hypot(y), x.atan2(y),
    x.copysign(y), x.abs_sub(y), x.powi(3), x.mul_add(y, x), x.clamp(-T::one(), T::one()),
    (&&x).abs(), T::exp(x), x.classify() as u8, big.integer_decode().0 % 1_000_003,
    (big.integer_decode().1, big.integer_decode().2), big.to_i8(), big.to_i16(), big.to_i32(),
    big.to_i64(), big.to_isize(), big.to_u8(), big.to_u16(), big.to_u32(), big.to_u64(),
    big.to_usize(), T::from_f32(n as f32), T::from_f64(n as f64), T::from_i8(n as i8),
    T::from_i16(n), T::from_i32(n as i32), T::from_i64(n as i64), T::from_isize(n as isize),
    T::from_u8(n as u8), T::from_u16(n as u16), T::from_u32(n as u32), T::from_u64(n as u64),
    T::from_usize(n as usize), casts::<T, _>(n as f32), casts::<T, _>(n as f64),
    casts::<T, _>(n as i8), casts::<T, _>(n as i16), casts::<T, _>(n as i32),
    casts::<T, _>(n as i64), casts::<T, _>(n as isize), casts::<T, _>(n as u8),
    casts::<T, _>(n as u16), casts::<T, _>(n as u32), casts::<T, _>(n as u64),
    casts::<T, _>(n as usize),
}

#[spirl::kernel(workgroup = 1)]
fn run<T: Float + FloatConst + FromPrimitive + Flat>(inputs: &[Input], rows: &mut [Row]) {
    let i = spirl::global_id().x;
    evaluate::<T>(inputs[i], &mut rows[i * const { CASES.len() }..]);
}

fn check<T: Float + FloatConst + FromPrimitive + Flat>(epsilon: f64) {
    let inputs = [random(0.05, 1.0), random(1.0, 4.0), special()].concat();
    let bound = Bound::Relative(10.0 * epsilon);
    compare(CASES, &inputs, bound, evaluate::<T>, |device, inputs| {
        let mut rows = device.zeros(inputs.len() * CASES.len())?;
        run::launch::<T>(
            device,
            spirl::Grid::threads(inputs.len()),
            inputs,
            &mut rows,
        )?;
        rows.read()
    });
}

#[test]
fn generic_code_runs_in_f32() {
    inventory::submit!(Compared(|| evaluate::<f32>(Input::default(), &mut [])));
    check::<f32>(f32::EPSILON.into());
}

#[test]
fn generic_code_runs_in_f64() {
    inventory::submit!(Compared(|| evaluate::<f64>(Input::default(), &mut [])));
    check::<f64>(f64::EPSILON);
}

#[device]
fn identities<T: Zero + One + PartialEq + Copy>(x: T) -> [bool; 4] {
    [x.is_zero(), x.is_one(), x == T::zero(), x == T::one()]
}

cases! {
    integers_and_named_types(input) {
        let x = input[0];
    } [
        identities(x as i8), identities(x as i16), identities(x as i32), identities(x as i64),
        identities(x as isize), identities(x as u8), identities(x as u16), identities(x as u32),
        identities(x as u64), identities(x as usize), x.is_zero(), x.to_i32(), (x as f32).to_f64(),
        Float::abs(x), identities(c64(x, input[1])), identities(c32(x as f32, input[1] as f32)),
    ]
    within Bound::Relative(0.0), on special()
}
