//! The programs in `samples/examples`, each of which checks itself, at small and ragged sizes.

#![expect(dead_code, reason = "their `main`s are not run")]

#[path = "../../samples/examples/elementwise.rs"]
mod elementwise;
#[path = "../../samples/examples/softmax.rs"]
mod softmax;

use spirl::Device;
use spirl_test_support::*;

use super::every_width;

/// With no repeats, a sample checks itself and times nothing.
const REPEATS: u32 = 0;

fn everywhere(run: impl Fn(&Device) -> spirl::Result<f64>) {
    let all = pipelines().into_iter().chain(every_width());
    on(all, |device| _ = run(device).unwrap());
}

#[test]
fn elementwise_is_right() {
    everywhere(|device| elementwise::run(device, 5003, REPEATS));
}

#[test]
fn softmax_is_right() {
    everywhere(|device| softmax::run(device, [2, 4096], REPEATS));
    on_every_device(|device| _ = softmax::run(device, [3, 781], REPEATS).unwrap());
}
