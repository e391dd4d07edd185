//! Softmax and the norms. Each row is of its own kind.

use spirl::prelude::*;
use spirl_kernels::{Real, layer_norm, rms_norm, softmax};

use super::{
    Allowed, EPSILON, TINY, assert_allowed,
    data::{Kind, seeded},
    is_thorough, on_every_path,
};
use crate::kernels::upload;

/// Rows that fill a workgroup's registers exactly, that leave them ragged, and that are too long
/// for them.
const WHOLE: usize = 512;
const RAGGED: usize = 1000;
const LONG: usize = 8195;

/// Rows of every kind, several times over where they are short, and then those of `extra`.
fn rows<T: Real>(len: usize, extra: &[Vec<f32>]) -> Vec<f32> {
    let rng = &mut seeded(len as u64);
    let count = Kind::ALL.len() * if len == LONG { 1 } else { 4 };
    (0..count)
        .flat_map(|row| Kind::nth(row).numbers::<T>(rng, len))
        .chain(extra.concat())
        .collect()
}

/// A row of `most`, whose first element is `first`.
fn all_but_one(len: usize, first: f32, most: f32) -> Vec<f32> {
    (0..len)
        .map(|i| if i == 0 { first } else { most })
        .collect()
}

fn check_softmax<T: Real>(device: &Device, len: usize) {
    let largest = Float::to_f32(T::MAX);
    let extra = [
        all_but_one(len, -largest, f32::NEG_INFINITY),
        all_but_one(len, f32::NEG_INFINITY, f32::NEG_INFINITY),
        all_but_one(len, -largest, largest),
        all_but_one(len, 80.0, 0.0),
    ];
    let (x, exact) = upload::<T>(device, &rows::<T>(len, &extra));
    let mut y = device.zeros::<T>(x.len()).unwrap();
    softmax(device, len, &x, &mut y).unwrap();
    let row = |row: &[f64]| {
        let greatest = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let total: f64 = row.iter().map(|x| (x - greatest).exp()).sum();
        // The constant allows for the rounding of an exponent of up to 88.
        let allowed = |share: f64| Allowed::around(share, (len as f64 + 100.0) * EPSILON * share);
        row.iter()
            .map(|x| allowed((x - greatest).exp() / total))
            .collect::<Vec<_>>()
    };
    let allowed: Vec<_> = exact.chunks(len).flat_map(row).collect();
    assert_allowed(&y, &allowed, |at| {
        format!("the softmax of row {} of {len}", at / len)
    });
}

#[test]
fn softmaxes() {
    on_every_path(|device| {
        check_softmax::<f32>(device, RAGGED);
        if is_thorough(device) {
            [1, LONG]
                .into_iter()
                .for_each(|len| check_softmax::<f32>(device, len));
            check_softmax::<f16>(device, WHOLE);
            check_softmax::<bf16>(device, 7);
        }
    });
}

/// The bound is on the deviations from the mean, and so does not grow with a row's offset.
fn check_norms<T: Real, O: Real>(device: &Device, len: usize) {
    let largest = Float::to_f32(T::MAX);
    let extra = [
        all_but_one(len, 0.0, 0.0),
        all_but_one(len, largest, largest),
        all_but_one(len, -largest, largest),
        all_but_one(len, 1234.567f32.next_up(), 1234.567),
    ];
    let (x, exact) = upload::<T>(device, &rows::<T>(len, &extra));
    let rng = &mut seeded(1);
    let (weight, gains) = upload::<T>(device, &Kind::Outlier.numbers::<T>(rng, len));
    let (bias, shifts) = upload::<T>(device, &Kind::Ordinary.numbers::<T>(rng, len));
    let mut y = device.zeros::<O>(x.len()).unwrap();

    for (is_centred, epsilon) in [(true, 1e-5), (true, 0.0), (false, 1e-5), (false, 1e-36)] {
        if is_centred {
            layer_norm(device, epsilon, &x, &weight, &bias, &mut y).unwrap();
        } else {
            rms_norm(device, epsilon, &x, &weight, &mut y).unwrap();
        }
        let row = |row: &[f64]| {
            let origin = if is_centred { row[0] } else { 0.0 };
            let mean = if is_centred {
                row.iter().map(|x| x - origin).sum::<f64>() / len as f64
            } else {
                0.0
            };
            let variance =
                row.iter().map(|x| (x - origin - mean).powi(2)).sum::<f64>() / len as f64;
            let deviation = (variance + f64::from(epsilon)).sqrt();
            let spread = if is_centred {
                variance.sqrt() / deviation
            } else {
                0.0
            };
            let element = |i: usize| {
                let normal = (row[i] - origin - mean) / deviation;
                let shift = if is_centred { shifts[i] } else { 0.0 };
                let underflow = TINY * ((len as f64).sqrt() + 1.0 / deviation);
                let error = (len as f64 + 16.0) * EPSILON * (normal.abs() + spread) + underflow;
                Allowed::around(
                    normal * gains[i] + shift,
                    error * gains[i].abs() + EPSILON * shift.abs(),
                )
            };
            (0..len).map(element).collect::<Vec<_>>()
        };
        let allowed: Vec<_> = exact.chunks(len).flat_map(row).collect();
        assert_allowed(&y, &allowed, |at| {
            format!(
                "row {} of {len}, centred {is_centred}, epsilon {epsilon}",
                at / len
            )
        });
    }
}

#[test]
fn norms() {
    on_every_path(|device| {
        check_norms::<f32, f32>(device, RAGGED);
        if is_thorough(device) {
            [3, LONG]
                .into_iter()
                .for_each(|len| check_norms::<f32, f32>(device, len));
            check_norms::<f16, f16>(device, WHOLE);
            check_norms::<bf16, f32>(device, 100);
        }
    });
}
