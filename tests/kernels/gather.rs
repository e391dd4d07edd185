//! Gathers of rows, at each alignment.

use spirl::{Error, prelude::*};
use spirl_kernels::{Q8_0, gather, tensor};
use spirl_test_support::*;

use super::assert_refused;

/// The source starts `skipped` elements into its buffer.
fn check<T: Pod>(device: &Device, row_len: usize, skipped: usize) {
    const ROWS: usize = 19;

    let mut random = fastrand::Rng::with_seed(row_len as u64);
    let mut source = vec![T::zeroed(); skipped + ROWS * row_len];
    random.fill(bytemuck::cast_slice_mut(&mut source));
    let mut indices: Vec<_> = (0..40).map(|_| random.u32(..ROWS as u32)).collect();
    indices.extend([0, ROWS as u32 - 1]);
    let row = |&index: &u32| &source[skipped + index as usize * row_len..][..row_len];
    let expected: Vec<T> = indices.iter().flat_map(row).copied().collect();

    let source = device.upload(&source).unwrap();
    let source = source.slice(skipped..).unwrap();
    let indices = device.upload(&indices).unwrap();
    let mut output = device.zeros::<T>(expected.len()).unwrap();
    gather(device, row_len, &source, &indices, &mut output).unwrap();
    let found = output.read().unwrap();
    assert!(
        bytemuck::cast_slice::<T, u8>(&found) == bytemuck::cast_slice::<T, u8>(&expected),
        "rows of {row_len} of {}, from {skipped}",
        std::any::type_name::<T>()
    );
}

#[test]
fn rows_of_any_type_and_alignment() {
    on_every_device(|device| {
        check::<f32>(device, 0, 0);
        check::<f32>(device, 1, 0);
        check::<f32>(device, 36, 0);
        check::<f32>(device, 36, 1);
        check::<f16>(device, 8, 3);
        check::<Q8_0>(device, 3, 0);
        check::<Q8_0>(device, 8, 0);
        check::<[u8; 3]>(device, 5, 1);
    });
}

#[test]
fn an_index_past_the_last_row_is_a_fault() {
    on_every_device(|device| {
        let source = device.zeros::<f32>(3 * 4).unwrap();
        for index in [3, u32::MAX] {
            let indices = device.upload(&[0, index]).unwrap();
            let mut output = device.zeros(2 * 4).unwrap();
            gather(device, 4, &source, &indices, &mut output).unwrap();
            let error = output.read().unwrap_err();
            assert!(matches!(error, Error::Fault(_)), "{error}");
            assert!(error.to_string().contains("past the last row"), "{error}");
        }
    });
}

#[test]
fn what_does_not_fit_is_named() {
    let device = Device::open("sim").unwrap();
    let source = device.zeros::<f32>(6).unwrap();
    let indices = device.zeros(2).unwrap();
    let mut output = device.zeros(5).unwrap();
    assert_refused(
        gather(&device, 4, &source, &indices, &mut output),
        "the source has 6 elements, which are not whole rows of 4",
    );
    assert_refused(
        gather(&device, 3, &source, &indices, &mut output),
        "the output must be 2 x 3, but its buffer has 5 elements",
    );
}

#[test]
fn on_tensors() {
    let device = Device::open("sim").unwrap();
    let source = device.upload(&[0, 1, 10, 11, 20, 21]).unwrap();
    let source = source.tensor([3, 2]).unwrap();
    let indices = device.upload(&[2, 0, 1, 2]).unwrap();
    let indices = indices.tensor([2, 2]).unwrap();
    let mut output = device.zeros(8).unwrap();
    let fitting = output.tensor_mut([2, 2, 2]).unwrap();
    tensor::gather(&device, source, indices, fitting).unwrap();
    assert_eq!(output.read().unwrap(), [20, 21, 0, 1, 10, 11, 20, 21]);
    assert_refused(
        tensor::gather(&device, source, indices, output.tensor_mut([4, 2]).unwrap()),
        "the output has shape [4, 2] with strides [2, 1], and must have shape [2, 2, 2], contiguous",
    );
}
