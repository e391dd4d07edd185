//! The elements of a `Vector`, and conversions in code that is generic over `Float`.

use spirl::{Error, prelude::*};
use spirl_test_support::*;

/// Reads and writes elements of vectors in memory, in a local, in a local array and in a value.
#[device]
fn stir<T: spirl::Number + std::ops::AddAssign, const N: usize>(i: usize, x: &mut [Vector<T, N>]) {
    let mut local = x[0];
    let mut pair = [x[1], x[2]];
    let fixed = x[2];
    for step in 0..i + 2 {
        local[step % N] += fixed[(step + i) % N];
        let chosen = if step % 2 == 0 {
            &mut pair[i % 2][step % N]
        } else {
            &mut x[3][i]
        };
        *chosen += local[N - 1];
    }
    for element in local.as_mut_array() {
        *element += fixed[0];
    }
    (x[0], x[1], x[2]) = (local, pair[0], pair[1]);
}

#[kernel(workgroup = 1)]
fn stirred(i: usize, bytes: &mut [Vector<u8, 6>], doubles: &mut [Vector<f64, 3>]) {
    stir(i, bytes);
    stir(i, doubles);
}

#[test]
fn elements_are_read_and_written_as_on_the_host() {
    let bytes = [0, 1, 2, 3].map(|n| Vector::from_array([0, 1, 2, 3, 4, 5].map(|it| it + n)));
    let doubles = [1.0, 2.0, 3.0, 4.0].map(|n| Vector::from_array([n, 0.5 - n, n * n]));
    on_every_pipeline(|device| {
        for i in 0..4 {
            let mut x = device.upload(&bytes).unwrap();
            let mut y = device.upload(&doubles).unwrap();
            stirred::launch(device, Grid::groups(1), i, &mut x, &mut y).unwrap();
            if i == 3 {
                assert!(matches!(device.sync(), Err(Error::Fault(_))));
                continue;
            }
            let (mut bytes, mut doubles) = (bytes, doubles);
            stir(i, &mut bytes);
            stir(i, &mut doubles);
            assert_eq!(x.read().unwrap(), bytes);
            assert_eq!(y.read().unwrap(), doubles);
        }
    });
}

#[test]
fn a_number_can_stand_on_the_left() {
    #[kernel(workgroup = 1)]
    fn left(x: &mut [Vector<i32, 2>], y: &mut [Vector<f32, 2>]) {
        x[0] = 1 + 3 * (100 - x[0]) + 50 / x[0] + 1000 * (20 % x[0]);
        y[0] = 1.0 / y[0];
    }

    on_every_device(|device| {
        let mut x = device.upload(&[Vector::from_array([7, -3])]).unwrap();
        let mut y = device.upload(&[Vector::from_array([2.0, -4.0])]).unwrap();
        left::launch(device, Grid::groups(1), &mut x, &mut y).unwrap();
        let expected = [7, -3].map(|x| 1 + 3 * (100 - x) + 50 / x + 1000 * (20 % x));
        assert_eq!(x.read().unwrap()[0].to_array(), expected);
        assert_eq!(y.read().unwrap()[0].to_array(), [0.5, -0.25]);
    });
}

#[kernel(workgroup = 1)]
fn pi<T: Float>(x: &mut [T]) {
    x[0] = T::from_f64(std::f64::consts::PI);
}

#[kernel(workgroup = 1)]
fn there_and_back<T: Float>(x: &mut [f64], y: &mut [T]) {
    y[0] = T::from_f64(x[0]);
    x[0] = y[0].to_f64();
}

#[test]
fn generic_code_converts_from_f64_with_one_rounding() {
    fn check<T: Float + std::fmt::Debug>(device: &Device, nearest_pi: T, given: f64, rounded: f64) {
        let mut x = device.upload(&[given]).unwrap();
        let mut y = device.zeros::<T>(1).unwrap();
        there_and_back::launch(device, Grid::groups(1), &mut x, &mut y).unwrap();
        assert_eq!(x.read().unwrap(), [rounded]);
        assert_eq!(T::from_f64(given).to_f64(), rounded);
        pi::launch(device, Grid::groups(1), &mut y).unwrap();
        assert_eq!(y.read().unwrap(), [nearest_pi]);
    }

    // Just above a tie of `f16`, and on it once rounded to `f32`.
    let given = 1.0 + 2f64.powi(-11) + 2f64.powi(-40);
    on_every_device(|device| {
        check(device, std::f64::consts::PI, given, given);
        check(device, std::f32::consts::PI, given, 1.0 + 2f64.powi(-11));
        check(device, f16::PI, given, 1.0 + 2f64.powi(-10));
    });
    let mut without_doubles = Target::vulkan();
    without_doubles.features.float64 = false;
    validate(&pi::compile::<f32>(&without_doubles).unwrap());
    validate(&pi::compile::<f16>(&without_doubles).unwrap());
    validate(&pi::compile::<bf16>(&without_doubles).unwrap());
}

/// NVIDIA's target rounds two at a time. Its driver must not skip the rounding where the `f16`s are
/// widened again.
#[test]
fn a_vector_is_rounded_to_halves_as_each_element_would_be() {
    #[kernel]
    fn round(#[each] x: &[f32; 4], #[each] halves: &mut [f16; 4], #[each] back: &mut [f32; 4]) {
        let rounded = Vector::from_array(*x).cast::<f16>();
        rounded.store(halves);
        *back = rounded.cast::<f32>().to_array();
    }

    // Each finite `f16`, the tie above it, and the floats on either side of that.
    let around = |bits: u16| {
        let [low, high] = [bits, bits + 1].map(|bits| f16::from_bits(bits).to_f32());
        let tie = (low + high.min(65536.0)) / 2.0;
        [-low, tie, tie.next_up(), -tie.next_down()]
    };
    let mut inputs: Vec<_> = (0..f16::INFINITY.to_bits())
        .step_by(3)
        .map(around)
        .collect();
    inputs.push([f32::INFINITY, f32::MIN, 65520.0, 65519.996]);
    let expected: Vec<_> = inputs.iter().map(|x| x.map(f16::from_f32)).collect();
    on_every_pipeline(|device| {
        let x = device.upload(&inputs).unwrap();
        let mut halves = device.zeros(inputs.len()).unwrap();
        let mut back = device.zeros(inputs.len()).unwrap();
        round::launch(device, &x, &mut halves, &mut back).unwrap();
        let found = halves.read().unwrap().into_iter().zip(back.read().unwrap());
        for ((halves, back), expected) in found.zip(&expected) {
            assert_eq!(halves.map(f16::to_bits), expected.map(f16::to_bits));
            assert_eq!(back, expected.map(f16::to_f32));
        }
    });
    let module = round::compile(&Target::h100()).unwrap();
    assert!(module.ir().to_string().contains("from_array`"));
}
