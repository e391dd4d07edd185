//! Runs lists of expressions on every device and on the host, and compares them.

use glam::{
    BVec2, BVec3, BVec3A, BVec4, BVec4A, Mat2, Mat3, Mat3A, Mat4, Quat, Vec2, Vec3, Vec3A, Vec4,
};
use num_complex::Complex;
use spirl::prelude::*;
use spirl_test_support::on_every_device;

/// The numbers that one run of the cases is made from.
pub type Input = [f64; 16];

/// The numbers in one case's value.
pub type Row = [f64; 16];

/// A value that can be compared as numbers.
#[device]
pub trait Flat {
    /// How many it has.
    const LEN: usize = 1;

    fn write(value: Self, out: &mut [f64]);
}

macro_rules! flat {
    ($([$($generics:tt)*] $ty:ty, $len:expr, |$value:ident, $out:ident| $body:expr;)*) => {$(
        #[device]
        impl<$($generics)*> Flat for $ty {
            const LEN: usize = $len;

            fn write($value: Self, $out: &mut [f64]) {
                $body;
            }
        }
    )*};
}

flat! {
    [] f32, 1, |x, out| out[0] = x as f64;
    [] u8, 1, |x, out| out[0] = x as f64;
    [] i8, 1, |x, out| out[0] = x as f64;
    [] u16, 1, |x, out| out[0] = x as f64;
    [] i16, 1, |x, out| out[0] = x as f64;
    [] isize, 1, |x, out| out[0] = x as f64;
    [] i32, 1, |x, out| out[0] = x as f64;
    [] u32, 1, |x, out| out[0] = x as f64;
    [] i64, 1, |x, out| out[0] = x as f64;
    [] u64, 1, |x, out| out[0] = x as f64;
    [] usize, 1, |x, out| out[0] = x as f64;
    [] f64, 1, |x, out| out[0] = x;
    [] bool, 1, |x, out| out[0] = x as u32 as f64;
    [A: Flat, B: Flat] (A, B), A::LEN + B::LEN, |pair, out| {
        A::write(pair.0, out);
        B::write(pair.1, &mut out[A::LEN..]);
    };
    [A: Flat, B: Flat, C: Flat] (A, B, C), A::LEN + B::LEN + C::LEN, |triple, out| {
        Flat::write((triple.0, (triple.1, triple.2)), out);
    };
    [T: Flat] Option<T>, T::LEN + 1, |option, out| if let Some(value) = option {
        Flat::write((true, value), out);
    };
    [T: Flat + Copy, const N: usize] [T; N], N * T::LEN, |array, out| {
        #[unroll]
        for i in 0..N {
            T::write(array[i], &mut out[i * T::LEN..]);
        }
    };
    [T: Flat + Copy] Complex<T>, 2, |z, out| Flat::write([z.re, z.im], out);
    [] Vec2, 2, |v, out| Flat::write([v.x, v.y], out);
    [] Vec3, 3, |v, out| Flat::write([v.x, v.y, v.z], out);
    [] Vec3A, 3, |v, out| Flat::write([v.x, v.y, v.z], out);
    [] Vec4, 4, |v, out| Flat::write([v.x, v.y, v.z, v.w], out);
    [] Quat, 4, |q, out| Flat::write([q.x, q.y, q.z, q.w], out);
    [] Mat2, 4, |m, out| Flat::write([m.x_axis, m.y_axis], out);
    [] Mat3, 9, |m, out| Flat::write([m.x_axis, m.y_axis, m.z_axis], out);
    [] Mat3A, 9, |m, out| Flat::write([m.x_axis, m.y_axis, m.z_axis], out);
    [] Mat4, 16, |m, out| Flat::write([m.x_axis, m.y_axis, m.z_axis, m.w_axis], out);
    [] BVec2, 1, |mask, out| Flat::write(mask.bitmask(), out);
    [] BVec3, 1, |mask, out| Flat::write(mask.bitmask(), out);
    [] BVec3A, 1, |mask, out| Flat::write(mask.bitmask(), out);
    [] BVec4, 1, |mask, out| Flat::write(mask.bitmask(), out);
    [] BVec4A, 1, |mask, out| Flat::write(mask.bitmask(), out);
}

/// Writes a value to the first row, and gives the rest.
#[device]
pub fn put<T: Flat>(value: T, rows: &mut [Row]) -> &mut [Row] {
    T::write(value, &mut rows[0]);
    &mut rows[1..]
}

/// How far a device's numbers may be from the host's.
#[derive(Clone, Copy)]
pub enum Bound {
    /// This multiple of the largest number in the host's value.
    Relative(f64),
    /// Likewise, or of 1 if that is more.
    Mixed(f64),
}

/// A call of a list of cases that a test compares. Each is registered, for `coverage.rs`.
pub struct Compared(pub fn());

inventory::collect!(Compared);

/// Defines a test from `name(input) { statements } [cases]`, then the bound and the inputs.
macro_rules! cases {
    (
        $name:ident($input:ident) { $($setup:tt)* } [$($case:expr,)*]
        within $bound:expr, on $inputs:expr
    ) => {
        #[test]
        #[allow(clippy::op_ref, clippy::useless_conversion, clippy::eq_op)]
        fn $name() {
            use spirl::prelude::{Grid, device, global_id, kernel};
            use $crate::oracle::{Input, Row, put};
            const CASES: &[&str] = &[$(stringify!($case)),*];
            const COUNT: usize = CASES.len();

            #[device]
            fn evaluate($input: Input, rows: &mut [Row]) {
                $($setup)*
                $(let rows = put($case, rows);)*
                let _ = rows;
            }

            #[kernel(workgroup = 1)]
            fn run(inputs: &[Input], rows: &mut [[Row; COUNT]]) {
                evaluate(inputs[global_id().x], &mut rows[global_id().x]);
            }

            inventory::submit!($crate::oracle::Compared(|| evaluate(Input::default(), &mut [])));

            $crate::oracle::compare(CASES, &$inputs, $bound, evaluate, |device, inputs| {
                let mut rows = device.zeros(inputs.len())?;
                run::launch(device, Grid::threads(inputs.len()), inputs, &mut rows)?;
                Ok(rows.read()?.concat())
            });
        }
    };
}

pub(crate) use cases;

/// Inputs whose numbers are of either sign, from `least` to `most` in size, and exact in an `f32`.
pub fn random(least: f32, most: f32) -> Vec<Input> {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut number = |_| {
        let size = least + (most - least) * rng.f32();
        f64::from(if rng.bool() { size } else { -size })
    };
    (0..64).map(|_| std::array::from_fn(&mut number)).collect()
}

/// Inputs that start with each pair of these numbers, and repeat it.
pub fn pairs(numbers: &[f64]) -> Vec<Input> {
    let with = |&a| {
        numbers
            .iter()
            .map(move |&b| std::array::from_fn(|i| [a, b][i % 2]))
    };
    numbers.iter().flat_map(with).collect()
}

/// The zeros, the infinities, NaN, and some plain numbers.
pub fn special() -> Vec<Input> {
    let infinity = f64::INFINITY;
    pairs(&[
        0.0,
        -0.0,
        1.0,
        -1.0,
        2.0,
        0.5,
        -2.5,
        3.0,
        infinity,
        -infinity,
        f64::NAN,
    ])
}

fn agree(actual: &Row, expected: &Row, bound: Bound) -> bool {
    let finite = expected.iter().filter(|number| number.is_finite());
    let largest = finite.fold(0.0, |most: f64, number| most.max(number.abs()));
    let allowed = match bound {
        Bound::Relative(factor) => factor * largest,
        Bound::Mixed(factor) => factor * largest.max(1.0),
    };
    let mut pairs = actual.iter().zip(expected);
    pairs.all(|(a, e)| a == e || (a.is_nan() && e.is_nan()) || (a - e).abs() <= allowed)
}

/// Checks that `launch` gives on every device what `evaluate` does here.
pub fn compare(
    cases: &[&str],
    inputs: &[Input],
    bound: Bound,
    evaluate: fn(Input, &mut [Row]),
    launch: impl Fn(&Device, &Buffer<Input>) -> spirl::Result<Vec<Row>>,
) {
    on_every_device(|device| {
        let rows = launch(device, &device.upload(inputs).unwrap()).unwrap();
        let mut wrong = std::collections::BTreeMap::new();
        for (input, actual) in inputs.iter().zip(rows.chunks(cases.len())) {
            let mut expected = vec![Row::default(); cases.len()];
            evaluate(*input, &mut expected);
            for ((case, actual), expected) in cases.iter().zip(actual).zip(&expected) {
                if !agree(actual, expected, bound) {
                    let used = expected.iter().rposition(|&it| it != 0.0).unwrap_or(0) + 1;
                    let [actual, expected] = [&actual[..used], &expected[..used]];
                    let start = &input[..4];
                    let report = format!("{case} on {start:?}: {actual:?}, not {expected:?}");
                    wrong.entry(case).or_insert(report);
                }
            }
        }
        let reports = Vec::from_iter(wrong.into_values());
        assert!(reports.is_empty(), "{}", reports.join("\n"));
    });
}
