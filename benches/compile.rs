//! The time and the memory that tracing and compiling to SPIR-V take:
//! `cargo bench -p spirl --bench compile`.
//!
//! A process traces each function once, so every sample is a process of its own.

use std::{process::Command, time::Instant};

use peak_alloc::PeakAlloc;
use spirl::prelude::*;
use spirl_kernels::Gemm;
use spirl_runtime::DeviceInternals;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const SAMPLES: usize = 15;

/// `stages` products, one after another, each with its own loop, barriers and bounds checks.
#[kernel(subgroups = 1)]
fn chain(#[comptime] stages: usize, a: &[f16], c: &mut [f32], k: usize) {
    let slab = shared::<[f16; 16 * 64]>();
    #[unroll]
    for stage in 0..stages {
        let mut sum = Matrix::<f32, MatAcc, 16, 16>::zero();
        for start in (0..k).step_by(64) {
            barrier();
            #[unroll]
            for i in 0..4 {
                let run = i * 32 + subgroup::lane();
                Vector::<f16, 8>::load(&a[(stage * 16 + run / 8) * k + start + run % 8 * 8..])
                    .store(&mut slab[run * 8..]);
            }
            barrier();
            #[unroll]
            for p in (0..64).step_by(16) {
                let left = Matrix::<f16, MatA, 16, 16>::load(&slab[p..], RowMajor(64));
                sum = left.mul_add(
                    Matrix::<f16, MatB, 16, 16>::load(&slab[p..], ColMajor(64)),
                    sum,
                );
            }
        }
        sum.store(&mut c[stage * 256..], RowMajor(16));
    }
}

/// Launches twice on a simulator of the H100, and prints how much longer the first took, the peak
/// of the heap, and the size of the module. The operands are ones, so every result must be `k`.
fn sample(case: &str) -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::simulator(Target::h100());
    let stages = case.parse::<usize>().ok();
    let k = 64;
    let (rows, results) = stages.map_or((128, 128 * 128), |stages| (stages * 16, stages * 256));
    let a = device.upload(&vec![f16::ONE; rows * k])?;
    let mut c = device.zeros::<f32>(results)?;
    let mut seconds = [0.0; 2];
    for elapsed in &mut seconds {
        let start = Instant::now();
        match stages {
            Some(stages) => chain::launch(&device, Grid::groups(1), stages, &a, &mut c, k)?,
            None => Gemm::new(rows, rows, k)
                .transpose_b(true)
                .launch(&device, &a, &a, &mut c)?,
        }
        *elapsed = start.elapsed().as_secs_f64();
    }
    let peak = HEAP.peak_usage_as_mb();
    assert!(c.read()?.iter().all(|&sum| sum == k as f32), "wrong result");
    println!(
        "{} {peak} {}",
        (seconds[0] - seconds[1]) * 1e3,
        device.modules()[0].words().len()
    );
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    if let Ok(case) = std::env::var("SPIRL_BENCH_CASE") {
        return sample(&case);
    }
    let cases = [
        ("the tuned GEMM", "gemm"),
        ("8 stages", "8"),
        ("80 stages", "80"),
    ];
    let mut samples = cases.map(|_| Vec::new());
    for _ in 0..SAMPLES {
        for ((_, case), samples) in cases.iter().zip(&mut samples) {
            let output = Command::new(std::env::current_exe()?)
                .env("SPIRL_BENCH_CASE", case)
                .output()?;
            assert!(
                output.status.success(),
                "{}",
                String::from_utf8_lossy(&output.stderr)
            );
            samples.push(
                String::from_utf8(output.stdout)?
                    .split_whitespace()
                    .map(str::parse)
                    .collect::<Result<Vec<f64>, _>>()?,
            );
        }
    }
    println!(
        "{:16} {:>10} {:>14} {:>14}",
        "", "median ms", "peak heap MiB", "SPIR-V words"
    );
    let medians = samples.map(|mut samples| {
        samples.sort_by(|a, b| a[0].total_cmp(&b[0]));
        samples.swap_remove(SAMPLES / 2)
    });
    for ((name, _), median) in cases.iter().zip(&medians) {
        println!(
            "{name:16} {:10.1} {:14.1} {:14}",
            median[0], median[1], median[2]
        );
    }
    let [time, heap, words] = [0, 1, 2].map(|column| medians[2][column] / medians[1][column]);
    println!("{:16} {time:10.1} {heap:14.1} {words:14.1}", "80 / 8");
    Ok(())
}
