//! Softmax and the norms. Each row is of its own kind.

use spirl::prelude::*;
use spirl_kernels::{Real, layer_norm, rms_norm, softmax};
use spirl_test_support::DeviceInternals;

use super::{
    Allowed, EPSILON, TINY, assert_allowed,
    data::{Kind, seeded},
    greatest, is_thorough, on_every_path, run,
};
use crate::kernels::upload;

/// Rows that fill a workgroup's registers exactly, that leave them ragged, and that are too long
/// for them.
const WHOLE: usize = 512;
const RAGGED: usize = 1000;
const LONG: usize = 8195;

/// Rows that are cut into pieces, of which the last is short.
const CUT: usize = 12_295;

/// Rows that share a subgroup.
const SHORT: usize = 22;

/// Rows of every kind, several times over where they are short, and then those of `extra`.
fn rows<T: Real>(len: usize, extra: &[Vec<f32>]) -> Vec<f32> {
    let rng = &mut seeded(len as u64);
    let count = Kind::ALL.len() * if len >= LONG { 1 } else { 4 };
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
    let kernels = run(device, |queue| softmax(queue, len, &x, &mut y));
    assert_eq!(kernels.len(), if len >= CUT { 2 } else { 1 });
    let allowed: Vec<_> = exact.chunks(len).flat_map(allowed_softmax).collect();
    assert_allowed(&y, &allowed, |at| {
        format!("the softmax of row {} of {len}", at / len)
    });
}

#[test]
fn softmaxes() {
    on_every_path(|device| {
        for len in [SHORT, RAGGED] {
            check_softmax::<f32>(device, len);
        }
        if is_thorough(device) {
            check_softmax::<f32>(device, CUT);
            check_softmax::<f32>(device, 1);
            check_softmax::<f32>(device, LONG);
            check_softmax::<f16>(device, WHOLE);
            check_softmax::<bf16>(device, 7);
            check_softmax::<f16>(device, 64);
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
        let kernels = run(device, |queue| match norm {
            Norm::Layer { epsilon } => layer_norm(queue, epsilon, &x, &weight, &bias, &mut y),
            Norm::Rms { epsilon } => rms_norm(queue, epsilon, &x, &weight, &mut y),
        });
        assert_eq!(kernels.len(), if len >= CUT { 2 } else { 1 });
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
            check_norms::<f32, f32>(device, CUT);
            check_norms::<f32, f32>(device, SHORT);
            check_norms::<f32, f32>(device, 3);
            check_norms::<f32, f32>(device, LONG);
            check_norms::<f16, f16>(device, WHOLE);
            check_norms::<bf16, f32>(device, 100);
        }
    });
}

/// On two cores there are eight pieces, so each has two whole segments. Their means differ, and the
/// first has no weight in the softmax.
#[test]
fn pieces_of_several_segments() {
    const LEN: usize = 1 << 16;
    let device = &Device::simulator(Target::h100()).with_cores(2);
    let mut row = Kind::Ordinary.numbers::<f32>(&mut seeded(3), LEN);
    for (i, x) in row.iter_mut().enumerate() {
        *x += (i / 5000) as f32;
    }
    let (x, exact) = upload::<f32>(device, &row);
    let (ones, gains) = upload::<f32>(device, &vec![1.0; LEN]);
    let mut y = device.zeros::<f32>(LEN).unwrap();
    layer_norm(device, 0.0, &x, &ones, &ones, &mut y).unwrap();
    let allowed = Norm::Layer { epsilon: 0.0 }.allowed(&exact, &gains, &gains);
    assert_allowed(&y, &allowed, |_| "the layer norm".into());

    row[..LEN / 4].fill(f32::NEG_INFINITY);
    let (x, exact) = upload::<f32>(device, &row);
    softmax(device, LEN, &x, &mut y).unwrap();
    assert_allowed(&y, &allowed_softmax(&exact), |_| "the softmax".into());
}
