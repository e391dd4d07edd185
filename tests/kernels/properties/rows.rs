//! Softmax and the norms. Each row is of its own kind.

use spirl::prelude::*;
use spirl_kernels::{Real, layer_norm, rms_norm, softmax};

use super::{
    Allowed, EPSILON, TINY, assert_allowed,
    data::{Kind, seeded},
    greatest, is_thorough, on_every_path,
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

fn allowed_softmax(row: &[f64]) -> Vec<Allowed> {
    let greatest = greatest(row.iter().copied());
    let total: f64 = row.iter().map(|x| (x - greatest).exp()).sum();
    // The constant allows for the rounding of an exponent of up to 88.
    let relative_error = (row.len() as f64 + 100.0) * EPSILON;
    let shares = row.iter().map(|x| (x - greatest).exp() / total);
    shares
        .map(|share| Allowed::around(share, relative_error * share))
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
    let allowed: Vec<_> = exact.chunks(len).flat_map(allowed_softmax).collect();
    assert_allowed(&y, &allowed, |at| {
        format!("the softmax of row {} of {len}", at / len)
    });
}

#[test]
fn softmaxes() {
    on_every_path(|device| {
        check_softmax::<f32>(device, RAGGED);
        if is_thorough(device) {
            check_softmax::<f32>(device, 1);
            check_softmax::<f32>(device, LONG);
            check_softmax::<f16>(device, WHOLE);
            check_softmax::<bf16>(device, 7);
        }
    });
}

#[derive(Clone, Copy, Debug)]
enum Norm {
    Layer { epsilon: f32 },
    Rms { epsilon: f32 },
}

impl Norm {
    /// The bound is on the deviations from the mean, and so does not grow with a row's offset.
    fn allowed(self, row: &[f64], gains: &[f64], shifts: &[f64]) -> Vec<Allowed> {
        let (Self::Layer { epsilon } | Self::Rms { epsilon }) = self;
        let is_centred = matches!(self, Self::Layer { .. });
        let len = row.len() as f64;
        let mut centred = row.to_vec();
        if is_centred {
            // Taking the first element away first keeps an offset from cancelling in `f64` too.
            let mean = row.iter().map(|x| x - row[0]).sum::<f64>() / len;
            centred = row.iter().map(|x| x - row[0] - mean).collect();
        }
        let variance = centred.iter().map(|x| x.powi(2)).sum::<f64>() / len;
        let deviation = (variance + f64::from(epsilon)).sqrt();
        // The error of the mean reaches every element in proportion to this.
        let spread = if is_centred {
            variance.sqrt() / deviation
        } else {
            0.0
        };
        let underflow = TINY * (len.sqrt() + 1.0 / deviation);

        let mut allowed = Vec::new();
        for (i, x) in centred.into_iter().enumerate() {
            let normal = x / deviation;
            let shift = if is_centred { shifts[i] } else { 0.0 };
            let error = (len + 16.0) * EPSILON * (normal.abs() + spread) + underflow;
            let slack = error * gains[i].abs() + EPSILON * shift.abs();
            allowed.push(Allowed::around(normal * gains[i] + shift, slack));
        }
        allowed
    }
}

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

    for norm in [
        Norm::Layer { epsilon: 1e-5 },
        Norm::Layer { epsilon: 0.0 },
        Norm::Rms { epsilon: 1e-5 },
        Norm::Rms { epsilon: 1e-36 },
    ] {
        match norm {
            Norm::Layer { epsilon } => {
                layer_norm(device, epsilon, &x, &weight, &bias, &mut y).unwrap()
            }
            Norm::Rms { epsilon } => rms_norm(device, epsilon, &x, &weight, &mut y).unwrap(),
        }
        let allowed: Vec<_> = exact
            .chunks(len)
            .flat_map(|row| norm.allowed(row, &gains, &shifts))
            .collect();
        assert_allowed(&y, &allowed, |at| {
            format!("row {} of {len}, {norm:?}", at / len)
        });
    }
}

#[test]
fn norms() {
    on_every_path(|device| {
        check_norms::<f32, f32>(device, RAGGED);
        if is_thorough(device) {
            check_norms::<f32, f32>(device, 3);
            check_norms::<f32, f32>(device, LONG);
            check_norms::<f16, f16>(device, WHOLE);
            check_norms::<bf16, f32>(device, 100);
        }
    });
}
