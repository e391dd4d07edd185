//! Every kernel of the library against `f64`, on outliers, extreme scales and values that are not
//! finite.
//!
//! A sum of `n` terms may be off by `n` times the epsilon of `f32` times the sum of their
//! magnitudes. An infinity or a NaN must be what `f64` gives, and so may reach only the outputs
//! that depend on it.

mod attention;
mod data;
mod factor;
mod gemm;
mod memory;
mod product;
mod quantisers;
mod rows;
mod scene;

use spirl::{DeviceKind, Recorder, prelude::*};
use spirl_kernels::Gemm;
use spirl_test_support::*;

const EPSILON: f64 = f32::EPSILON as f64;

/// A device may take any smaller `f32` for zero.
const TINY: f64 = f32::MIN_POSITIVE as f64;

/// Every device, and the simulator as an H100, which takes the paths that a GPU takes.
fn on_every_path(test: impl Fn(&Device)) {
    let mut devices = devices();
    if std::env::var_os("SPIRL_DEVICE").is_none() {
        devices.push(Device::simulator(Target::h100()));
    }
    on(devices, test);
}

/// Whether a device takes every case. Drivers for processors need seconds to compile each, so they
/// take one for each kernel, and so does the plain simulator.
fn is_thorough(device: &Device) -> bool {
    device.info().kind == DeviceKind::Gpu || device.target().name == Target::h100().name
}

/// Whether a device has what the kernels that are written in tiles need: matrix units, and 256
/// registers for each of 128 invocations.
fn has_tiles(device: &Device) -> bool {
    let target = device.target();
    let lanes = target.subgroup_size;
    Gemm::uses_matrix_units::<f16>(target) && target.registers.each(lanes, 128 / lanes) >= 256
}

/// Runs what `launch` records, and gives the names of its kernels.
fn run(device: &Device, launch: impl FnOnce(&Recorder) -> spirl::Result<()>) -> Vec<String> {
    let recorder = Recorder::new(device);
    launch(&recorder).unwrap();
    let recording = recorder.finish().unwrap();
    let times = recording.time_each().unwrap();
    times.iter().map(|(name, _)| name.to_string()).collect()
}

/// The greatest of some numbers, ignoring NaN.
fn greatest(numbers: impl IntoIterator<Item = f64>) -> f64 {
    numbers.into_iter().fold(f64::NEG_INFINITY, f64::max)
}

/// The least of some numbers, ignoring NaN.
fn least(numbers: impl IntoIterator<Item = f64>) -> f64 {
    numbers.into_iter().fold(f64::INFINITY, f64::min)
}

/// What a result may be before it is rounded to its type.
#[derive(Clone, Copy, Debug)]
enum Allowed {
    Between {
        least: f64,
        most: f64,
    },
    Nan,
    /// No bound holds for a sum whose terms overflow.
    Anything,
}

impl Allowed {
    fn around(value: f64, slack: f64) -> Self {
        if value.is_nan() {
            Self::Nan
        } else if value.is_infinite() {
            Self::exactly(value)
        } else {
            Self::Between {
                least: value - slack - TINY,
                most: value + slack + TINY,
            }
        }
    }

    fn exactly(value: f64) -> Self {
        Self::Between {
            least: value,
            most: value,
        }
    }

    fn admits<O: Float>(self, found: f64) -> bool {
        let round = |limit: f64| f64::from(O::from_f32(limit as f32).to_f32());
        match self {
            Self::Between { least, most } => (round(least)..=round(most)).contains(&found),
            Self::Nan => found.is_nan(),
            Self::Anything => true,
        }
    }
}

/// A sum in `f64`, with what its error bound needs.
#[derive(Clone, Copy, Default)]
struct Terms {
    sum: f64,
    /// The sum of the magnitudes of the finite terms.
    magnitude: f64,
    count: f64,
}

impl Terms {
    fn of(terms: impl IntoIterator<Item = f64>) -> Self {
        terms.into_iter().fold(Self::default(), Self::plus)
    }

    fn plus(self, term: f64) -> Self {
        let magnitude = self.magnitude + if term.is_finite() { term.abs() } else { 0.0 };
        Self {
            sum: self.sum + term,
            magnitude,
            count: self.count + 1.0,
        }
    }

    /// The usual bound, and `extra` more.
    fn allowed(self, extra: f64) -> Allowed {
        let may_overflow = self.magnitude > 0.49 * f64::from(f32::MAX);
        if may_overflow && !self.sum.is_nan() {
            return Allowed::Anything;
        }
        let usual = self.count * (EPSILON * self.magnitude + TINY);
        Allowed::around(self.sum, usual + extra)
    }
}

/// `what` describes the element at an index.
#[track_caller]
fn assert_allowed<O: Float>(
    found: &Buffer<O>,
    allowed: &[Allowed],
    what: impl Fn(usize) -> String,
) {
    let found = super::read(found);
    assert_eq!(found.len(), allowed.len());
    for (index, (found, allowed)) in found.into_iter().zip(allowed).enumerate() {
        let ty = std::any::type_name::<O>();
        assert!(
            allowed.admits::<O>(found),
            "{}: the {ty} at {index} is {found:e}, not {allowed:?}",
            what(index)
        );
    }
}
