//! The IR and the SPIR-V of a few kernels on named targets. These show what a change did; other
//! tests show it right.

use spirl::prelude::*;
use spirl_test_support::*;

use crate::examples::tile_gemm;

#[kernel(workgroup = 256)]
fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    let i = global_id().x;
    if i < y.len() {
        y[i] += a * x[i];
    }
}

#[test]
fn saxpy_with_nothing_assumed() {
    let module = saxpy::compile(&plain_vulkan()).unwrap();
    insta::assert_snapshot!("saxpy.vulkan.ir", module.ir());
    insta::assert_snapshot!("saxpy.vulkan.spirv", module.disassemble());
}

/// The module of an aligned launch.
fn launched(target: Target) -> std::sync::Arc<spirl::Module> {
    let device = Device::simulator(target);
    let a = device.zeros::<f16>(256).unwrap();
    let mut c = device.zeros::<f32>(256).unwrap();
    tile_gemm::launch(&device, Grid::groups(1), &a, &a, &mut c, 16, 16).unwrap();
    validate(&device.modules()[0]);
    device.modules()[0].clone()
}

#[test]
fn tile_gemm_on_each_path() {
    let native = launched(Target::h100());
    insta::assert_snapshot!("tile_gemm.h100.ir", native.ir());
    insta::assert_snapshot!("tile_gemm.h100.spirv", native.disassemble());
    insta::assert_snapshot!("tile_gemm.lavapipe.ir", launched(Target::lavapipe()).ir());
    insta::assert_snapshot!("tile_gemm.vulkan.ir", launched(plain_vulkan()).ir());
}
