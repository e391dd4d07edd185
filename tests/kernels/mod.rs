//! The library's kernels against `f64` on the host, at sizes round their tiles.

mod attention;
mod choice;
mod formats;
mod gated;
mod gather;
mod gemm;
mod keys;
mod lists;
mod memory;
mod packing;
mod plans;
mod properties;
mod random;
mod sequences;
mod sort;
mod sparse;
mod tensor;
mod top_k;
mod wide_scans;

use spirl::{Error, prelude::*};
use spirl_kernels::Gemm;
use spirl_test_support::*;

/// Simulators of every subgroup width, and of each absent GPU at its own.
fn widths() -> impl Iterator<Item = Device> {
    let at_width = |lanes| simulator(|target| target.subgroup_size = lanes);
    let plain = [4, 8, 16, 32, 64, 128].map(at_width);
    plain
        .into_iter()
        .chain(absent_gpus().map(Device::simulator))
}

/// Simulators of devices that have less than an H100: its matrices without NVIDIA's second
/// extension, other vendors' matrices and registers, and the least workgroup memory that Vulkan
/// allows.
fn lesser_devices() -> impl Iterator<Item = Device> {
    let with_least_memory = |lanes| {
        simulator(|target| {
            target.limits.shared_bytes = 16 << 10;
            target.subgroup_size = lanes;
        })
    };
    let presets = [
        Target::dg2(),
        Target::bmg(),
        Target::arc_a(),
        Target::arc_b(),
        Target::rdna3(),
    ];
    let only_khr = simulator(|target| target.capabilities = Target::vulkan().capabilities);
    let others = [only_khr, with_least_memory(4), with_least_memory(32)];
    presets.map(Device::simulator).into_iter().chain(others)
}

/// The best plan of each kernel with its sums whole, and the best with them in parts.
fn one_of_each_kind(mut plans: Vec<Gemm>) -> Vec<Gemm> {
    let mut seen = std::collections::HashSet::new();
    plans.retain(|gemm| {
        let (kernel, parts) = gemm.kernel_and_parts().unwrap();
        seen.insert((kernel, parts > 1))
    });
    plans
}

/// Rounds some values to `T`. Gives them on the device, and exactly as `f64` for the reference.
fn upload<T: Float>(device: &Device, values: &[f32]) -> (Buffer<T>, Vec<f64>) {
    let rounded: Vec<_> = values.iter().map(|&value| T::from_f32(value)).collect();
    let exact = rounded.iter().map(|value| value.to_f32().into()).collect();
    (device.upload(&rounded).unwrap(), exact)
}

fn epsilon<T: Float>() -> f64 {
    T::EPSILON.to_f32().into()
}

fn read<T: Float>(buffer: &Buffer<T>) -> Vec<f64> {
    buffer
        .read()
        .unwrap()
        .into_iter()
        .map(|value| value.to_f32().into())
        .collect()
}

#[track_caller]
fn assert_refused<T>(result: spirl::Result<T>, message: &str) {
    match result {
        Err(Error::InvalidArgument(found)) => assert_eq!(found, message),
        other => panic!("expected `{message}`, and got {:?}", other.err()),
    }
}

#[test]
fn scratch_memory_is_used_again_but_never_twice_at_once() {
    #[kernel(workgroup = 1)]
    fn put(value: u32, slot: &mut [u32]) {
        slot[0] = value;
    }

    on_every_device(|device| {
        let held = |scratch: &spirl::Scratch<u32>| scratch.as_slice().read().unwrap()[0];
        let mut first = device.scratch(100).unwrap();
        let mut second = device.scratch(100).unwrap();
        put::launch(device, Grid::groups(1), 1, &mut first).unwrap();
        put::launch(device, Grid::groups(1), 2, &mut second).unwrap();
        assert_eq!((held(&first), held(&second)), (1, 2));
        drop(first);
        let third = device.scratch(90).unwrap();
        assert_eq!((third.len(), held(&third)), (90, 1));
    });
}
