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
        .flat_map(|(x, bits)| [(x, bits), (-x, bits | 0x8000)])
        .unzip()
}

/// Casts on the device and on the host, and gives the result that they agree on.
fn cast_both_ways<T: Number, U: Number>(device: &Device, x: &[T]) -> Vec<U> {
    let mut y = device.zeros::<U>(x.len()).unwrap();
    cast::launch::<T, U>(
        device,
        Grid::threads(x.len()),
        &device.upload(x).unwrap(),
        &mut y,
    )
    .unwrap();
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

#[test]
fn doubles_round_once() {
    let (near_halves, halves) = around_ties(|bits| f16::from_bits(bits).to_f64(), 0x7c00);
    let (near_brains, brains) = around_ties(|bits| bf16::from_bits(bits).to_f64(), 0x7f80);
    on_every_pipeline(|device| {
        let convert = |x: &[f64]| {
            let mut halves = device.zeros(x.len()).unwrap();
            let mut brains = device.zeros(x.len()).unwrap();
            from_f64::launch(
                device,
                Grid::threads(x.len()),
                &device.upload(x).unwrap(),
                &mut halves,
                &mut brains,
            )
            .unwrap();
            (halves.read().unwrap(), brains.read().unwrap())
        };
        assert_eq!(
            bytemuck::cast_slice::<_, u16>(&convert(&near_halves).0),
            halves
        );
        assert_eq!(
            bytemuck::cast_slice::<_, u16>(&convert(&near_brains).1),
            brains
        );
        let (half, brain) = convert(&[f64::from_bits(0x7ff0_0000_0000_0001)]);
        assert!(half[0].is_nan() && brain[0].is_nan());

        assert_eq!(
            bytemuck::cast_slice::<f16, u16>(&cast_both_ways(device, &near_halves)),
            halves
        );
        assert_eq!(
            bytemuck::cast_slice::<bf16, u16>(&cast_both_ways(device, &near_brains)),
            brains
        );
        let tie = 2049f64;
        let rounded: Vec<tf32> = cast_both_ways(device, &[tie, tie.next_up()]);
        assert_eq!([rounded[0].to_f32(), rounded[1].to_f32()], [2048.0, 2050.0]);
    });
}

#[test]
fn integers_round_once() {
    // `bf16` has 8 bits, so 257 times a power of two is a tie between 256 and 258 times it.
    let cases = |bits: u32| {
        (1..bits - 9).flat_map(|shift| {
            [(-1, 256), (0, 256), (1, 258)]
                .map(|(nudge, to)| ((257i64 << shift) + nudge, to << shift))
        })
    };
    let signed = |bits| -> (Vec<i64>, Vec<i64>) {
        cases(bits).flat_map(|(x, to)| [(x, to), (-x, -to)]).unzip()
    };
    let whole = |rounded: Vec<bf16>| {
        rounded
            .into_iter()
            .map(|y| y.to_f32() as i64)
            .collect::<Vec<_>>()
    };
    on_every_pipeline(|device| {
        let (x, expected) = signed(64);
        assert_eq!(whole(cast_both_ways(device, &x)), expected);
        let (x, expected) = signed(32);
        assert_eq!(
            whole(cast_both_ways(
                device,
                &x.iter().map(|&x| x as i32).collect::<Vec<_>>()
            )),
            expected
        );
        let (x, expected): (Vec<u64>, Vec<i64>) = cases(64).map(|(x, to)| (x as u64, to)).unzip();
        assert_eq!(whole(cast_both_ways(device, &x)), expected);
    });
}
