//! Tests that the compilers of absent GPUs take every kernel of the samples.

use spirl::{Module, Result, Target, num::Minifloat};
use spirl_test_support::{has_spilled, ocloc_on_each, on_every_rig};

use crate::{embed, filter, gemm, histogram, quantise};

const KERNELS: [fn(&Target) -> Result<Module>; 6] = [
    filter::convolve::compile,
    histogram::count::compile,
    embed::square::compile,
    embed::overrun::compile,
    gemm::wide::multiply::compile::<i64>,
    |target| quantise::measure::compile(target, quantise::Scheme::Blocks(Minifloat::E4M3)),
];

#[test]
fn every_kernel_compiles_for_level_zero() {
    for compile in KERNELS {
        ocloc_on_each(compile);
    }
}

#[test]
fn every_kernel_compiles_for_vulkan_and_fits() {
    on_every_rig(|rig| {
        for compile in KERNELS {
            let statistics = rig.compile(compile);
            let is_fault = has_spilled(&statistics) && rig.is_known_release();
            assert!(!is_fault, "{statistics}");
        }
    });
}
