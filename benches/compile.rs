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

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const SAMPLES: usize = 15;

/// Tells a child process which case to sample.
const CASE_VARIABLE: &str = "SPIRL_BENCH_CASE";

#[derive(Clone, Copy)]
enum Case {
    /// The library's GEMM.
    Gemm,
    /// [`chain`], whose size shows how the costs grow.
    Chain { stages: usize },
}

const CASES: [Case; 3] = [
    Case::Gemm,
    Case::Chain { stages: 8 },
    Case::Chain { stages: 80 },
];

impl Case {
    fn name(self) -> String {
        match self {
            Self::Gemm => "the tuned GEMM".into(),
            Self::Chain { stages } => format!("{stages} stages"),
        }
    }
}

/// What one compile took, and what it made.
#[derive(Clone, Copy)]
struct Sample {
    milliseconds: f64,
    peak_heap_mib: f64,
    words: f64,
}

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

/// Launches twice on a simulator of the H100. Only the first launch compiles, so the difference is
/// the time of that. The operands are ones, so every result must be `k`.
fn sample_here(case: Case) -> Result<Sample> {
    let device = Device::simulator(Target::h100());
    let k = 64;
    let rows = match case {
        Case::Gemm => 128,
        Case::Chain { stages } => stages * 16,
    };
    let columns = match case {
        Case::Gemm => rows,
        Case::Chain { .. } => 16,
    };
    let a = device.upload(&vec![f16::ONE; rows * k])?;
    let mut c = device.zeros::<f32>(rows * columns)?;
    let gemm = Gemm::new(rows, columns, k).transpose_b(true);
    let mut time_launch = || -> Result<f64> {
        let start = Instant::now();
        match case {
            Case::Gemm => gemm.launch(&device, &a, &a, &mut c)?,
            Case::Chain { stages } => {
                chain::launch(&device, Grid::groups(1), stages, &a, &mut c, k)?
            }
        }
        Ok(start.elapsed().as_secs_f64() * 1e3)
    };
    let first = time_launch()?;
    let second = time_launch()?;
    let peak_heap_mib = HEAP.peak_usage_as_mb().into();
    assert!(c.read()?.iter().all(|&sum| sum == k as f32), "wrong result");
    Ok(Sample {
        milliseconds: first - second,
        peak_heap_mib,
        words: device.modules()[0].words().len() as f64,
    })
}

/// Runs this program again, to sample the case with this index.
fn sample_in_child(index: usize) -> Result<Sample> {
    let output = Command::new(std::env::current_exe()?)
        .env(CASE_VARIABLE, index.to_string())
        .output()?;
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let [milliseconds, peak_heap_mib, words] = serde_json::from_slice(&output.stdout)?;
    Ok(Sample {
        milliseconds,
        peak_heap_mib,
        words,
    })
}

fn median(mut samples: Vec<Sample>) -> Sample {
    samples.sort_by(|a, b| a.milliseconds.total_cmp(&b.milliseconds));
    samples[samples.len() / 2]
}

fn main() -> Result<()> {
    if let Ok(index) = std::env::var(CASE_VARIABLE) {
        let sample = sample_here(CASES[index.parse::<usize>()?])?;
        println!(
            "{:?}",
            [sample.milliseconds, sample.peak_heap_mib, sample.words]
        );
        return Ok(());
    }
    // The cases take turns, so that a busy moment of the machine slows them alike.
    let mut samples = CASES.map(|_| Vec::new());
    for _ in 0..SAMPLES {
        for (index, samples) in samples.iter_mut().enumerate() {
            samples.push(sample_in_child(index)?);
        }
    }
    let medians = samples.map(median);

    println!(
        "{:16} {:>10} {:>14} {:>14}",
        "", "median ms", "peak heap MiB", "SPIR-V words"
    );
    for (case, median) in CASES.iter().zip(medians) {
        println!(
            "{:16} {:10.1} {:14.1} {:14}",
            case.name(),
            median.milliseconds,
            median.peak_heap_mib,
            median.words
        );
    }
    let [_, short, long] = medians;
    println!(
        "{:16} {:10.1} {:14.1} {:14.1}",
        "80 / 8",
        long.milliseconds / short.milliseconds,
        long.peak_heap_mib / short.peak_heap_mib,
        long.words / short.words
    );
    Ok(())
}
