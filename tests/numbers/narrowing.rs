//! Conversions to `f16`, `bf16` and `tf32` round once, however wide the number that they start
//! from.

use spirl::{Number, prelude::*};
use spirl_test_support::*;

#[kernel(workgroup = 64)]
fn cast<T: Number, U: Number>(x: &[T], y: &mut [U]) {
    if let Some(&x) = x.get(global_id().x) {
        y[global_id().x] = Vector::from_array([x]).cast::<U>().to_array()[0];
    }
}

#[kernel(workgroup = 64)]
fn from_f64(x: &[f64], halves: &mut [f16], brains: &mut [bf16]) {
    let i = global_id().x;
    if i < x.len() {
        halves[i] = f16::from_f64(x[i]);
        brains[i] = bf16::from_f64(x[i]);
    }
}

const F16_INFINITY: u16 = 0x7c00;
const BF16_INFINITY: u16 = 0x7f80;
const SIGN_BIT: u16 = 0x8000;

/// Inputs at and beside the midpoint of two neighbours in a format, and the bits that each must
/// round to.
///
/// `value` reads the format's bits, and `infinity` is its own. Infinity's place is one step past
/// the largest number.
fn around_ties(value: impl Fn(u16) -> f64, infinity: u16) -> (Vec<f64>, Vec<u16>) {
    let mut cases = vec![
        (0.0, 0),
        (5e-324, 0),
        (1e300, infinity),
        (f64::INFINITY, infinity),
    ];
    for below in (0..infinity).step_by(61).chain([1, infinity - 1]) {
        let step = if below + 1 == infinity {
            value(below) - value(below - 1)
        } else {
            value(below + 1) - value(below)
        };
        let tie = value(below) + step / 2.0;
        cases.extend([
            (tie.next_down(), below),
            (tie, below + below % 2),
            (tie.next_up(), below + 1),
        ]);
    }
    cases
        .into_iter()
        .flat_map(|(x, bits)| [(x, bits), (-x, bits | SIGN_BIT)])
        .unzip()
}

/// Casts on the device and on the host, and gives the result that they agree on.
fn cast_both_ways<T: Number, U: Number>(device: &Device, x: &[T]) -> Vec<U> {
    let mut y = device.zeros::<U>(x.len()).unwrap();
    let input = device.upload(x).unwrap();
    cast::launch::<T, U>(device, Grid::threads(x.len()), &input, &mut y).unwrap();
    let on_host: Vec<U> = x
        .iter()
        .map(|&x| Vector::from_array([x]).cast::<U>().to_array()[0])
        .collect();
    assert_eq!(
        bytemuck::cast_slice::<U, u8>(&y.read().unwrap()),
        bytemuck::cast_slice::<U, u8>(&on_host)
    );
    on_host
}

/// What [`from_f64`] makes of some numbers.
struct Narrowed {
    halves: Vec<f16>,
    brains: Vec<bf16>,
}

fn narrow(device: &Device, x: &[f64]) -> Narrowed {
    let mut halves = device.zeros(x.len()).unwrap();
    let mut brains = device.zeros(x.len()).unwrap();
    let x = device.upload(x).unwrap();
    from_f64::launch(device, Grid::threads(x.len()), &x, &mut halves, &mut brains).unwrap();
    Narrowed {
        halves: halves.read().unwrap(),
        brains: brains.read().unwrap(),
    }
}

fn bits<T: Pod>(numbers: &[T]) -> &[u16] {
    bytemuck::cast_slice(numbers)
}

#[test]
fn doubles_round_once() {
    let (near_halves, halves) = around_ties(|bits| f16::from_bits(bits).to_f64(), F16_INFINITY);
    let (near_brains, brains) = around_ties(|bits| bf16::from_bits(bits).to_f64(), BF16_INFINITY);
    on_every_pipeline(|device| {
        assert_eq!(bits(&narrow(device, &near_halves).halves), halves);
        assert_eq!(bits(&narrow(device, &near_brains).brains), brains);
        // Cutting off this NaN's payload would leave an infinity.
        let nan = narrow(device, &[f64::from_bits(0x7ff0_0000_0000_0001)]);
        assert!(nan.halves[0].is_nan() && nan.brains[0].is_nan());

        assert_eq!(bits::<f16>(&cast_both_ways(device, &near_halves)), halves);
        assert_eq!(bits::<bf16>(&cast_both_ways(device, &near_brains)), brains);
        let tie = 2049f64;
        let rounded: Vec<tf32> = cast_both_ways(device, &[tie, tie.next_up()]);
        assert_eq!([rounded[0].to_f32(), rounded[1].to_f32()], [2048.0, 2050.0]);
    });
}

/// Positive integers at and beside the ties of `bf16`, that fit a signed type of `bits` bits. Each
/// comes with what it must round to.
fn around_integer_ties(bits: u32) -> Vec<(i64, i64)> {
    let mut cases = Vec::new();
    for shift in 1..bits - 9 {
        // `bf16` has 8 bits, so 257 times a power of two is a tie between 256 and 258 times it.
        let tie = 257 << shift;
        let below = 256 << shift;
        let above = 258 << shift;
        cases.extend([(tie - 1, below), (tie, below), (tie + 1, above)]);
    }
    cases
}

fn with_negatives(cases: Vec<(i64, i64)>) -> Vec<(i64, i64)> {
    cases
        .into_iter()
        .flat_map(|(x, to)| [(x, to), (-x, -to)])
        .collect()
}

#[track_caller]
fn check_integers<T: Number>(device: &Device, cases: &[(i64, i64)], to_type: fn(i64) -> T) {
    let (x, expected): (Vec<T>, Vec<i64>) = cases.iter().map(|&(x, to)| (to_type(x), to)).unzip();
    let rounded: Vec<bf16> = cast_both_ways(device, &x);
    let found: Vec<_> = rounded.into_iter().map(|y| y.to_f32() as i64).collect();
    assert_eq!(found, expected);
}

#[test]
fn integers_round_once() {
    on_every_pipeline(|device| {
        check_integers(device, &with_negatives(around_integer_ties(64)), |x| x);
        check_integers(device, &with_negatives(around_integer_ties(32)), |x| {
            x as i32
        });
        check_integers(device, &around_integer_ties(64), |x| x as u64);
    });
}
