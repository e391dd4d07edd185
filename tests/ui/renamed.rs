//! A crate that has renamed spirl and forbids `unsafe`. Only its last function is wrong.
#![forbid(unsafe_code)]
#![allow(dead_code)]

extern crate core as spirl;
extern crate spirl as gpu;

#[derive(gpu::DeviceType, Clone, Copy)]
#[spirl(crate = gpu)]
struct Gain(f32);

#[gpu::device(crate = gpu)]
impl Gain {
    fn apply(self, x: f32) -> f32 {
        self.0 * x.abs()
    }
}

#[gpu::kernel(workgroup = 64, crate = gpu)]
fn amplify(gain: Gain, #[comptime] bias: f32, x: &mut [f32]) {
    let i = gpu::global_id().x;
    x[i] = gain.apply(x[i]) + bias;
}

#[gpu::device(crate = gpu)]
fn wrong(x: f32) -> u32 {
    x // error
}

fn main() {}
