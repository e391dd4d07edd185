//! The greatest of each row, against std's stable sort.

use spirl::{DeviceKind, Recorder, prelude::*};
use spirl_kernels::{tensor, top_k};
use spirl_test_support::*;

use super::keys::{Key, Spread, are_at, sorted_positions};
use super::{assert_refused, lesser_devices, widths};

fn check<K: Key>(device: &Device, [rows, row_len]: [usize; 2], k: usize, spread: Spread) {
    let keys = spread.draw::<K>(rows * row_len);
    let input = device.upload(&keys).unwrap();
    let mut values = device.zeros::<K>(rows * k).unwrap();
    let mut indices = device.zeros::<u32>(rows * k).unwrap();
    top_k(device, row_len, k, &input, &mut values, &mut indices).unwrap();
    let values = values.read().unwrap();
    let indices = indices.read().unwrap();
    for row in 0..rows {
        let keys = &keys[row * row_len..][..row_len];
        let expected = &sorted_positions(keys, true)[..k];
        assert!(
            indices[row * k..][..k] == *expected && are_at(&values[row * k..][..k], keys, expected),
            "the best {k} of row {row} of {rows} x {row_len} of {}, {spread:?}",
            std::any::type_name::<K>()
        );
    }
}

#[test]
fn on_every_device_with_ties_and_nans() {
    on_every_device(|device| {
        for spread in Spread::ALL {
            check::<f32>(device, [2, 9001], 1, spread);
            check::<f32>(device, [2, 9001], 50, spread);
            check::<f32>(device, [37, 60], 4, spread);
            if device.info().kind == DeviceKind::Gpu {
                for k in [1, 40, 512, 513] {
                    check::<f32>(device, [1, 128_256], k, spread);
                    check::<bf16>(device, [3, 20_000], k, spread);
                    check::<i64>(device, [3, 20_000], k, spread);
                }
            }
        }
    });
}

#[test]
fn shapes_round_each_method() {
    let device = &Device::open("sim:h100").unwrap();
    let shapes = [
        ([0, 0], 0),
        ([0, 5], 2),
        ([3, 5], 0),
        ([200, 1], 1),
        ([50, 7], 7),
        ([3, 64], 64),
        ([3, 65], 65),
        ([2, 1024], 1),
        ([2, 1025], 1),
        ([2, 1025], 9),
        ([1, 4096], 3),
        // The last piece has fewer than `k` keys.
        ([2, 4099], 5),
        // It takes three rounds.
        ([1, 33_000], 512),
        ([2, 513], 513),
        ([2, 4500], 600),
    ];
    for (shape, k) in shapes {
        check::<i32>(device, shape, k, Spread::Wide);
        check::<i32>(device, shape, k, Spread::Edges);
    }
}

#[test]
fn keys_of_other_widths() {
    on(quick_devices(), |device| {
        for k in [1, 20] {
            check::<f16>(device, [2, 1000], k, Spread::Wide);
            check::<f64>(device, [2, 1000], k, Spread::Narrow);
        }
    });
}

#[test]
fn every_subgroup_width_and_lesser_devices() {
    on(widths().chain(lesser_devices()), |device| {
        check::<u64>(device, [3, 1000], 2, Spread::Wide);
        check::<u64>(device, [1, 1000], 20, Spread::Edges);
    });
}

#[test]
fn a_vocabulary_takes_two_launches_and_replays() {
    const WORDS: usize = 128_256;

    let device = Device::open("sim:h100").unwrap();
    let mut scores = device.zeros::<f32>(WORDS).unwrap();
    for k in [1, 50] {
        let mut values = device.zeros(k).unwrap();
        let mut indices = device.zeros(k).unwrap();
        let recorder = Recorder::new(&device);
        top_k(&recorder, WORDS, k, &scores, &mut values, &mut indices).unwrap();
        let recording = recorder.finish().unwrap();
        assert_eq!(recording.barriers(), 1);
        let drawn = random(k as u64, WORDS);
        scores.write(&drawn).unwrap();
        recording.replay().unwrap();
        assert_eq!(indices.read().unwrap(), sorted_positions(&drawn, true)[..k]);
    }
}

#[test]
fn on_tensors() {
    let device = Device::open("sim").unwrap();
    let input = device.upload(&[1, 5, 3, 8, 8, 9]).unwrap();
    let input = input.tensor([2, 3]).unwrap();
    let mut values = device.zeros(4).unwrap();
    let mut indices = device.zeros(4).unwrap();
    let mut launch = |shape: [usize; 2]| {
        let values = values.tensor_mut(shape)?;
        tensor::top_k(&device, input, values, indices.tensor_mut(shape)?)
    };
    launch([2, 2]).unwrap();
    assert_refused(
        launch([4, 1]),
        "the output of values has shape [4, 1] with strides [1, 1], and must have shape [2, 1], \
         contiguous",
    );
    assert_eq!(values.read().unwrap(), [5, 3, 9, 8]);
    assert_eq!(indices.read().unwrap(), [1, 2, 2, 0]);
}

#[test]
fn what_does_not_fit_is_named() {
    let device = Device::open("sim").unwrap();
    let input = device.zeros::<f32>(6).unwrap();
    let mut values = device.zeros(2).unwrap();
    let mut indices = device.zeros(3).unwrap();
    let mut launch = |row_len, k| top_k(&device, row_len, k, &input, &mut values, &mut indices);
    assert_refused(
        launch(4, 1),
        "the input has 6 elements, which are not whole rows of 4",
    );
    assert_refused(launch(3, 4), "k is 4, but a row has only 3 elements");
    assert_refused(
        launch(3, 2),
        "the output of values must be 2 x 2, but its buffer has 2 elements",
    );
    assert_refused(
        launch(3, 1),
        "the output of indices must be 2 x 1, but its buffer has 3 elements",
    );
}
