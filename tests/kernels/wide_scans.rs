//! Prefix sums of 64 bits.

use spirl::{Capability, DeviceKind, prelude::*};
use spirl_kernels::{ScanElement, exclusive_sum, inclusive_sum};
use spirl_test_support::*;

use super::widths;

fn check<T: ScanElement>(device: &Device, x: &[T], add: fn(T, T) -> T, is_inclusive: bool) {
    let mut sums = vec![T::default()];
    for &term in x {
        sums.push(add(sums[sums.len() - 1], term));
    }
    let input = device.upload(x).unwrap();
    let mut y = device.zeros(x.len()).unwrap();
    if is_inclusive {
        inclusive_sum(device, &input, &mut y).unwrap();
    } else {
        exclusive_sum(device, &input, &mut y).unwrap();
    }
    let expected = &sums[usize::from(is_inclusive)..][..x.len()];
    assert!(y.read().unwrap() == expected, "{} elements", x.len());
}

fn words(len: usize) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| random.u64(..)).collect()
}

#[test]
fn integers_wrap_and_floats_keep_all_their_bits() {
    on_every_device(|device| {
        for len in [0, 1, 2049, 2048 * 40 + 1] {
            check(device, &words(len), u64::wrapping_add, false);
        }
    });
    on(quick_devices(), |device| {
        let is_gpu = device.info().kind == DeviceKind::Gpu;
        let len = if is_gpu { (1 << 22) + 1 } else { 9001 };
        let signed: Vec<_> = words(len).into_iter().map(u64::cast_signed).collect();
        check(device, &signed, i64::wrapping_add, true);
        if !device.target().features.float64 {
            return missing("f64");
        }
        // Every sum of these is exact in an `f64`, in any order, and hardly any is in an `f32`.
        let floats: Vec<_> = signed.iter().map(|x| (x >> 34) as f64 / 8.0).collect();
        check(device, &floats, |a, b| a + b, true);
    });
}

#[test]
fn every_subgroup_width_and_no_wide_atomics() {
    let lacking = simulator(|target| {
        target.capabilities.remove(&Capability::Int64Atomics);
    });
    on(widths().chain([lacking]), |device| {
        check(device, &words(2048 * 6 + 5), u64::wrapping_add, true);
    });
}
