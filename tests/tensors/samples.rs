//! The programs in `samples/examples`, each of which checks itself, at small and ragged sizes.

#![expect(dead_code, reason = "their `main`s are not run")]

#[path = "../../samples/examples/attention.rs"]
pub mod attention;
#[path = "../../samples/examples/elementwise.rs"]
pub mod elementwise;
#[path = "../../samples/examples/matmul.rs"]
pub mod matmul;
#[path = "../../samples/examples/softmax.rs"]
pub mod softmax;

use spirl::{Device, MatrixPath, Target};
use spirl_test_support::*;

use super::at_width;

/// With no repeats, a sample checks itself and times nothing.
const REPEATS: u32 = 0;

fn everywhere(run: impl Fn(&Device) -> spirl::Result<f64>) {
    let all = devices()
        .into_iter()
        .chain([4, 8, 16, 64, 128].map(at_width));
    on(all, |device| _ = run(device).unwrap());
}

#[test]
fn elementwise_is_right() {
    everywhere(|device| elementwise::run(device, 5003, REPEATS));
}

#[test]
fn softmax_is_right() {
    everywhere(|device| softmax::run(device, [2, 4096], REPEATS));
    softmax::run(&at_width(16), [3, 781], REPEATS).unwrap();
}

#[test]
fn matmul_is_right() {
    everywhere(|device| matmul::run(device, [130, 21, 70], REPEATS));
}

#[test]
fn attention_is_right() {
    everywhere(|device| attention::run::<32>(device, [1, 1, 133], true, REPEATS));
    attention::run::<64>(&at_width(16), [2, 2, 70], false, REPEATS).unwrap();
}

/// The H100 without its workgroup matrices has what AMD's and Intel's Vulkan drivers have.
#[test]
fn products_run_on_a_subgroups_matrices() {
    let mut target = Target::h100();
    target.workgroup_matrices.clear();
    on([Device::simulator(target)], |device| {
        matmul::run(device, [16, 32, 48], REPEATS).unwrap();
        attention::run::<128>(device, [1, 1, 16], true, REPEATS).unwrap();
        let modules = device.modules();
        let paths: Vec<_> = modules.iter().map(|module| module.matrix_path()).collect();
        assert_eq!(paths, [Some(MatrixPath::Tiled); 2]);
    });
}
