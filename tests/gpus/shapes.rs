//! The kernels for few rows, long sums, few queries, and short or long rows stay in the registers too.

use spirl::{Recorder, Result, prelude::*};
use spirl_kernels::{Attention, Gemm, Q4_0, Q8_0, layer_norm};
use spirl_test_support::large;

use super::{
    SIDE, record_gemm,
    resources::{Case, check, check_on_vulkan},
};

const CASES: &[Case] = &[
    Case::new("f64", record_doubles),
    Case::new("packed weights", record_packed),
    Case::new("rows", record_rows),
    Case::new("with ample registers", record_ample),
];

/// With fewer registers, these shapes take the kernels that `resources` checks.
fn record_ample(queue: &Recorder) -> Result<()> {
    if queue.device().target().registers.invocation < 256 {
        return Ok(());
    }
    record_gemm::<f16, Q4_0, f16>(queue, [4, 256, 4096])?;
    record_gemm::<f32, Q8_0, f32>(queue, [4, 256, 4096])?;
    record_gemm::<f16, f16, f16>(queue, [256, 256, 32768])?;
    record_grouped(queue, 1)?;
    record_grouped(queue, 4)?;
    record_grouped(queue, 16)
}

fn record_doubles(queue: &Recorder) -> Result<()> {
    if !queue.device().target().features.float64 {
        return Ok(());
    }
    record_gemm::<f64, f64, f64>(queue, [SIDE; 3])
}

/// Nothing executes here, so the packing is only compiled.
fn record_packed(queue: &Recorder) -> Result<()> {
    let device = queue.device();
    let x = device.zeros::<f16>(SIDE * SIDE)?;
    let gemm = Gemm::new(64, SIDE, SIDE);
    let weights = gemm.pack_b(device, &x)?;
    gemm.launch_packed(queue, &x, &weights, &mut device.zeros::<f16>(x.len())?)
}

fn record_grouped(queue: &Recorder, queries: usize) -> Result<()> {
    let device = queue.device();
    let q = device.zeros::<f16>(32 * queries * 128)?;
    let cache = device.zeros::<f16>(8 * SIDE * 128)?;
    let attention = Attention::new(1, 32, queries, SIDE, 128).key_heads(8);
    attention
        .causal(true)
        .launch(queue, &q, &cache, &cache, &mut device.zeros(q.len())?)
}

fn record_rows(queue: &Recorder) -> Result<()> {
    let device = queue.device();
    for columns in [64, 50_000] {
        let x = device.zeros::<f32>(columns)?;
        let mut y = device.zeros::<f32>(columns)?;
        layer_norm(queue, 1e-5, &x, &x, &x, &mut y)?;
    }
    Ok(())
}

#[test]
fn they_compile_and_fit() {
    if large() {
        check(CASES);
    } else {
        check_on_vulkan(CASES);
    }
}
