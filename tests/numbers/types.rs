//! The public types: each method is the operation that it says, on the host and on devices.

use spirl::num::*;
use spirl::prelude::*;
use spirl_test_support::*;

/// Pairs of codes. The first often has leading zeros, and the second is often close to the first.
fn pairs(count: usize) -> impl Iterator<Item = [u64; 2]> {
    let mut random = fastrand::Rng::with_seed(8);
    (0..count).map(move |_| {
        let x = random.u64(..) >> random.choice([0, 0, 9, 12]).unwrap();
        let y = if random.bool() {
            random.u64(..)
        } else {
            x ^ random.u64(..) >> random.u32(6..64)
        };
        [x, y]
    })
}

/// Defines a test that the `ApFloat` type `$ty` gives the very bits that the host's `$float` does.
macro_rules! same_as {
    ($test:ident $float:ident $bits:ident $ty:ty) => {
        #[test]
        fn $test() {
            let same = |found: $ty, expected: $float| {
                found.to_bits() == u64::from(expected.to_bits())
                    || found.is_nan() && expected.is_nan()
            };
            for pair in pairs(100_000) {
                let [x, y] =
                    pair.map(|bits| $float::from_bits((bits >> (64 - $bits::BITS)) as $bits));
                let [a, b] = [x, y].map(|x| <$ty>::from_bits(x.to_bits().into()));
                let whole = pair[1] as i64 >> (pair[0] % 64);
                let results = [
                    (a + b, x + y),
                    (a - b, x - y),
                    (a * b, x * y),
                    (a / b, x / y),
                    (a.sqrt(), x.sqrt()),
                    (-a.abs(), -x.abs()),
                    (<$ty>::from_int(whole), whole as $float),
                ];
                for (found, expected) in results {
                    assert!(same(found, expected), "{x:e} {y:e}");
                }
                assert_eq!(a.partial_cmp(&b), x.partial_cmp(&y));
                assert_eq!([a < b, a >= b, a == b], [x < y, x >= y, x == y]);
                assert_eq!(a.to_int::<i32>(), x as i32);
                assert_eq!(a.to_int::<u64>(), x as u64);
                let double = f64::from_bits(pair[0]);
                assert!(same(<$ty>::from_f64(double), double as $float));
            }
            assert!(same(<$ty>::MAX, $float::MAX));
            assert!(same(<$ty>::MIN_POSITIVE, $float::MIN_POSITIVE));
            assert!(same(<$ty>::ONE, 1.0));
        }
    };
}

same_as!(single_precision_is_f32 f32 u32 ApFloat<8, 23>);
same_as!(double_precision_is_f64 f64 u64 ApFloat<11, 52>);

#[test]
fn each_method_is_its_function() {
    use std::f64::consts::PI;
    let x = 0.3125f64;
    let y = 1.75f64;
    let [a, b] = [x, y].map(ApFloat::<11, 52>::from_f64);
    let floats = [
        (a.recip(), 1.0 / x),
        (a.rsqrt(), x.powf(-0.5)),
        (a.cbrt(), x.cbrt()),
        (a.ln(), x.ln()),
        (a.log2(), x.log2()),
        (a.log10(), x.log10()),
        (a.ln_1p(), x.ln_1p()),
        (a.exp(), x.exp()),
        (a.exp2(), x.exp2()),
        (a.exp10(), 10f64.powf(x)),
        (a.exp_m1(), x.exp_m1()),
        (a.sin(), x.sin()),
        (a.cos(), x.cos()),
        (a.sin_cos().1, x.cos()),
        (a.sin_pi(), (PI * x).sin()),
        (a.cos_pi(), (PI * x).cos()),
        (a.sin_cos_pi().0, (PI * x).sin()),
        (a.asin(), x.asin()),
        (a.asin_pi(), x.asin() / PI),
        (a.acos(), x.acos()),
        (a.acos_pi(), x.acos() / PI),
        (a.atan(), x.atan()),
        (a.atan_pi(), x.atan() / PI),
        (a.atan2(b), x.atan2(y)),
        (a.hypot(b), x.hypot(y)),
        (a.powf(b), x.powf(y)),
        (a.powr(b), x.powf(y)),
        (a.powi(-3), x.powi(-3)),
        (a.min(b), x),
        (a.max(b), y),
        (a.copysign(-b), -x),
    ];
    assert_close(
        floats.map(|(found, _)| found.to_f64()),
        &floats.map(|(_, expected)| expected),
        1e-14,
        "ApFloat",
    );
    let [a, b] = [x, y].map(Fixed::<60, 8>::from_f64);
    let fixed = [
        (a + b, x + y),
        (a - b, x - y),
        (a * b, x * y),
        (a / b, x / y),
        (a.recip(), 1.0 / x),
        (a.sqrt(), x.sqrt()),
        (a.rsqrt(), x.powf(-0.5)),
        (a.ln(), x.ln()),
        (a.exp(), x.exp()),
        (a.sin(), x.sin()),
        (a.cos(), x.cos()),
        (a.sin_cos().1, x.cos()),
        (a.sin_pi(), (PI * x).sin()),
        (a.cos_pi(), (PI * x).cos()),
        (a.sin_cos_pi().0, (PI * x).sin()),
        ((-b).abs(), y),
        (a.min(-b), -y),
    ];
    assert_close(
        fixed.map(|(found, _)| found.to_f64()),
        &fixed.map(|(_, expected)| expected),
        1e-14,
        "Fixed",
    );
}

#[device]
fn integers<const W: u32, const SIGNED: bool>([x, y]: [u64; 2]) -> [u64; 10] {
    let a = ApInt::<W, SIGNED>::from_bits(x);
    let b = ApInt::<W, SIGNED>::from_bits(y | 1);
    let shift = (y % 80) as u32;
    [
        a + b,
        a - b,
        a * b,
        a / b,
        a % b,
        a << shift,
        a >> shift,
        a.max(b),
        !a & b,
        -a,
    ]
    .map(|it| it.to_bits())
}

/// Compares [`integers`] with the same arithmetic in `i128`, cut down to `W` bits.
fn check_integers<const W: u32, const SIGNED: bool>() {
    for [x, y] in pairs(2000) {
        let [a, b] = [x, y | 1].map(|bits| {
            if SIGNED {
                (bits as i128) << (128 - W) >> (128 - W)
            } else {
                bits as i128 % (1 << W)
            }
        });
        let expected = [
            a + b,
            a - b,
            a.wrapping_mul(b),
            a / b,
            a % b,
            a << (y % 80),
            a >> (y % 80),
            a.max(b),
            !a & b,
            -a,
        ];
        assert_eq!(
            integers::<W, SIGNED>([x, y]),
            expected.map(|it| it as u64 & u64::MAX >> (64 - W)),
            "{a} {b}"
        );
    }
}

#[test]
fn integers_are_wide_ones_wrapped() {
    check_integers::<1, true>();
    check_integers::<5, false>();
    check_integers::<37, true>();
    check_integers::<64, true>();
    check_integers::<64, false>();
}

/// A sample of the operations of every public type.
#[device]
fn typed([x, y]: [u64; 2]) -> [[u64; 10]; 2] {
    let a = ApFloat::<4, 3>::from_bits(x);
    let b = ApFloat::<6, 9>::from_bits(y);
    let fixed = Fixed::<12, 4>::from_bits(x);
    let up = Control {
        rounding: Rounding::Up,
        ..Control::IEEE
    };
    let mut sum = b;
    sum += a.cast();
    let saturating = FixedControl {
        quantisation: Quantisation::NearestAway,
        overflow: Overflow::Saturate,
    };
    let results = [
        up.mul::<ApFloat<5, 2>>(a, b).to_bits(),
        sum.to_bits(),
        b.exp().to_bits(),
        u64::from(a < b),
        b.to_int::<ApInt<7>>().to_bits(),
        a.to_f32().to_bits().into(),
        ApFloat::<3, 4>::from_f32(f32::from_bits(y as u32)).to_bits(),
        (fixed * fixed).to_bits(),
        saturating.cast::<UFixed<9, 3>>(b).to_bits(),
        fixed.abs().min(Fixed::MAX).to_f32().to_bits().into(),
    ];
    [results, integers::<37, true>([x, y])]
}

#[test]
fn devices_take_the_types() {
    #[kernel(workgroup = 64)]
    fn all(x: &[[u64; 2]], y: &mut [[[u64; 10]; 2]]) {
        y[global_id().x] = typed(x[global_id().x]);
    }

    let x: Vec<_> = pairs(1024).collect();
    on_every_device(|device| {
        let mut y = device.zeros(x.len()).unwrap();
        let input = device.upload(&x).unwrap();
        all::launch(device, Grid::threads(x.len()), &input, &mut y).unwrap();
        for (found, &pair) in y.read().unwrap().into_iter().zip(&x) {
            assert_eq!(found, typed(pair), "{pair:x?}");
        }
    });
}

#[test]
fn fixed_point_faults_outside_its_domain() {
    #[kernel(workgroup = 1)]
    fn root(x: &mut [Fixed<8, 4>]) {
        x[0] = x[0].sqrt();
    }

    on_every_device(|device| {
        let mut negative = device.upload(&[Fixed::MIN]).unwrap();
        root::launch(device, Grid::groups(1), &mut negative).unwrap();
        let fault = device.sync().unwrap_err().to_string();
        assert!(
            fault.contains("not negative") && fault.contains("x[0].sqrt()"),
            "{fault}"
        );
    });
}
