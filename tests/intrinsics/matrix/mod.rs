//! Matrices, against the same arithmetic on the host.

mod blocks;
mod edges;
mod elements;
mod encodings;
mod products;
mod staging;
mod tiles;
mod vectors;

use spirl::{MatrixElement, prelude::*};
use spirl_test_support::*;

/// Small integers, which every element type holds and sums exactly.
trait Exact: MatrixElement {
    fn of(value: i32) -> Self;
    fn value(self) -> f64;
}

macro_rules! exact {
    ($($ty:ty => $convert:expr, $back:expr;)*) => {$(
        impl Exact for $ty {
            fn of(value: i32) -> Self {
                $convert(value)
            }

            fn value(self) -> f64 {
                $back(self).into()
            }
        }
    )*};
}

exact! {
    f16 => |x| f16::from_f32(x as f32), f16::to_f32;
    bf16 => |x| bf16::from_f32(x as f32), bf16::to_f32;
    tf32 => |x| tf32::from_f32(x as f32), tf32::to_f32;
    f32 => |x| x as f32, f32::from;
    f64 => f64::from, f64::from;
    i8 => |x| (x * 31) as i8, i32::from;
    u8 => |x| (x * 31) as u8, i32::from;
    i32 => |x| x, i32::from;
    u32 => |x| x as u32, u32::from;
}

fn small<T: Exact>(seed: u64, len: usize) -> Vec<T> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| T::of(random.i32(-4..=4))).collect()
}

fn values<T: Exact>(buffer: &Buffer<T>) -> Vec<f64> {
    buffer.read().unwrap().into_iter().map(T::value).collect()
}

fn in_every_form(test: impl Fn(&Device)) {
    on(forms(devices()), test);
}

/// The same, for a test that compiles many kernels.
fn in_quick_forms(test: impl Fn(&Device)) {
    on(forms(quick_devices()), test);
}

/// Some devices, each GPU portably too, and simulators of each way to hold a matrix: dealt evenly,
/// in an unknown way, as Intel's, and emulated at the extreme widths.
fn forms(mut devices: Vec<Device>) -> Vec<Device> {
    let is_gpu = |device: &&Device| device.info().kind == spirl::DeviceKind::Gpu;
    let gpus = devices.iter().filter(is_gpu);
    let portable: Vec<_> = gpus.map(|gpu| gpu.retarget(Target::portable)).collect();
    devices.extend(portable);
    devices.extend([
        Device::simulator(Target::lavapipe()),
        Device::simulator(Target::dg2()),
        Device::simulator(Target::bmg()),
        Device::simulator(cooperative(Target::bmg())),
        simulator(|target| target.quirks_mut().deals_matrices_evenly = false),
        simulator(|target| target.subgroup_size = 4).retarget(Target::portable),
        simulator(|target| target.subgroup_size = 128).retarget(Target::portable),
    ]);
    devices
}
