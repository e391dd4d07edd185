//! Radix sorts against std's stable sort.

use std::any::type_name;

use spirl::{DeviceKind, Recorder, prelude::*};
use spirl_kernels::{sort, sort_descending, sort_pairs, sort_pairs_descending, tensor};
use spirl_test_support::*;

use super::keys::{Key, Spread, are_at, sorted_positions};
use super::{assert_refused, lesser_devices, widths};

fn check_keys<K: Key>(device: &Device, len: usize, spread: Spread, is_descending: bool) {
    let keys = spread.draw::<K>(len);
    let mut buffer = device.upload(&keys).unwrap();
    if is_descending {
        sort_descending(device, &mut buffer).unwrap();
    } else {
        sort(device, &mut buffer).unwrap();
    }
    let positions = sorted_positions(&keys, is_descending);
    assert!(
        are_at(&buffer.read().unwrap(), &keys, &positions),
        "{len} of {}, {spread:?}, descending: {is_descending}",
        type_name::<K>()
    );
}

fn check_pairs<K: Key, V: Pod>(device: &Device, len: usize, spread: Spread, is_descending: bool) {
    let keys = spread.draw::<K>(len);
    let mut values = vec![V::zeroed(); len];
    fastrand::Rng::with_seed(1).fill(bytemuck::cast_slice_mut(&mut values));
    let mut key_buffer = device.upload(&keys).unwrap();
    let mut value_buffer = device.upload(&values).unwrap();
    if is_descending {
        sort_pairs_descending(device, &mut key_buffer, &mut value_buffer).unwrap();
    } else {
        sort_pairs(device, &mut key_buffer, &mut value_buffer).unwrap();
    }
    let positions = sorted_positions(&keys, is_descending);
    assert!(
        are_at(&key_buffer.read().unwrap(), &keys, &positions)
            && are_at(&value_buffer.read().unwrap(), &values, &positions),
        "{len} of {}, {spread:?}, descending: {is_descending}",
        type_name::<(K, V)>()
    );
}

#[test]
fn pairs_on_every_device() {
    on_every_device(|device| {
        for spread in Spread::ALL {
            check_pairs::<f32, u32>(device, 9001, spread, false);
        }
    });
    on(quick_devices(), |device| {
        check_pairs::<i64, u64>(device, 300, Spread::Wide, true);
        check_keys::<f16>(device, 300, Spread::Wide, false);
        if device.info().kind == DeviceKind::Gpu {
            check_keys::<u32>(device, (1 << 20) + 1, Spread::Wide, false);
            check_keys::<f64>(device, 100_003, Spread::Wide, true);
            check_pairs::<i32, u64>(device, 1 << 18, Spread::Narrow, true);
            check_pairs::<bf16, [u8; 3]>(device, 100_003, Spread::Wide, false);
        }
    });
}

#[test]
fn every_type_of_key_in_both_directions() {
    fn check<K: Key>(device: &Device) {
        check_keys::<K>(device, 300, Spread::Wide, false);
        check_keys::<K>(device, 300, Spread::Wide, true);
    }

    let device = &Device::open("sim").unwrap();
    check::<u16>(device);
    check::<i16>(device);
    check::<f16>(device);
    check::<bf16>(device);
    check::<u32>(device);
    check::<i32>(device);
    check::<f32>(device);
    check::<u64>(device);
    check::<i64>(device);
    check::<f64>(device);
}

#[test]
fn lengths_round_the_tiles() {
    let device = &Device::open("sim:h100").unwrap();
    for len in [0, 1, 2, 1023, 1024, 1025, 4095, 4096, 4097, 8192] {
        check_pairs::<i16, u32>(device, len, Spread::Wide, true);
    }
}

#[test]
fn values_of_any_size_and_alignment() {
    let device = &Device::open("sim").unwrap();
    check_pairs::<u16, u8>(device, 500, Spread::Narrow, false);
    check_pairs::<u16, [u8; 3]>(device, 500, Spread::Narrow, true);
    check_pairs::<u16, [f32; 2]>(device, 500, Spread::Narrow, false);
    check_pairs::<u16, [u64; 3]>(device, 500, Spread::Narrow, false);
    check_pairs::<u16, [u64; 3]>(device, 0, Spread::Narrow, false);

    let mut keys = device.upload(&[9u16, 3, 2, 1, 0]).unwrap();
    let mut values = device.upload(&[9u32, 3, 2, 1, 0]).unwrap();
    let mut inner_keys = keys.slice_mut(1..4).unwrap();
    let mut inner_values = values.slice_mut(1..4).unwrap();
    sort_pairs(device, &mut inner_keys, &mut inner_values).unwrap();
    assert_eq!(keys.read().unwrap(), [9, 1, 2, 3, 0]);
    assert_eq!(values.read().unwrap(), [9, 1, 2, 3, 0]);
}

#[test]
fn every_subgroup_width_and_lesser_devices() {
    on(widths().chain(lesser_devices()), |device| {
        check_pairs::<u16, u64>(device, 4500, Spread::Wide, false);
    });
}

#[test]
fn a_recording_sorts_new_keys() {
    // A driver for CPUs would take seconds to compile the same kernels again.
    let is_quick = |device: &Device| device.info().kind != DeviceKind::Cpu;
    on(devices().into_iter().filter(is_quick), |device| {
        let mut keys = device.zeros::<f32>(9001).unwrap();
        let mut values = device.zeros::<u32>(9001).unwrap();
        let recorder = Recorder::new(device);
        sort_pairs(&recorder, &mut keys, &mut values).unwrap();
        let recording = recorder.finish().unwrap();
        for spread in [Spread::Edges, Spread::Wide] {
            let drawn = spread.draw(9001);
            keys.write(&drawn).unwrap();
            values.write(&(0..9001).collect::<Vec<_>>()).unwrap();
            recording.replay().unwrap();
            assert!(values.read().unwrap() == sorted_positions(&drawn, false));
        }
    });
}

#[test]
fn the_rows_of_tensors() {
    let device = Device::open("sim").unwrap();
    for shape @ [rows, row_len] in [[5, 70], [2, 4500], [3, 1], [0, 4], [4, 0]] {
        let keys = Spread::Wide.draw::<i16>(rows * row_len);
        let columns: Vec<_> = (0..keys.len()).map(|at| (at % row_len) as u32).collect();
        let mut alone = device.upload(&keys).unwrap();
        let mut paired = device.upload(&keys).unwrap();
        let mut values = device.upload(&columns).unwrap();
        tensor::sort(&device, false, alone.tensor_mut(shape).unwrap()).unwrap();
        let views = (paired.tensor_mut(shape), values.tensor_mut(shape));
        tensor::sort_pairs(&device, true, views.0.unwrap(), views.1.unwrap()).unwrap();

        let alone = alone.read().unwrap();
        let values = values.read().unwrap();
        for row in (0..rows).map(|row| row * row_len..(row + 1) * row_len) {
            let keys = &keys[row.clone()];
            assert!(are_at(
                &alone[row.clone()],
                keys,
                &sorted_positions(keys, false)
            ));
            assert!(values[row] == sorted_positions(keys, true), "{shape:?}");
        }
    }
}

#[test]
fn what_does_not_fit_is_named() {
    let device = Device::open("sim").unwrap();
    let mut keys = device.zeros::<u32>(3).unwrap();
    assert_refused(
        sort_pairs(&device, &mut keys, &mut device.zeros::<f32>(4).unwrap()),
        "there are 3 keys, but 4 values",
    );
}
