//! The library and the examples compile for every GPU, and stay in its registers.
//!
//! Run with `--nocapture` to see every kernel's figures.

mod level_zero;

use spirl::{Recorder, Result, Statistics, combine::Sum, prelude::*};
use spirl_kernels::{
    Attention, Q4_0, Q4_K, Q6_K, Q8_0, Sequences, SparseMatrix, Transpose, inclusive_sum,
    layer_norm, reduce, rms_norm, softmax, sort_pairs, top_k,
};
use spirl_test_support::*;

use super::{
    SIDE, record_attention, record_example_attention, record_example_matmul,
    record_example_matmul_of, record_gemm,
};
use crate::tensors::samples;

/// Some launches.
pub struct Case {
    name: &'static str,
    record: fn(&Recorder) -> Result<()>,
}

impl Case {
    pub const fn new(name: &'static str, record: fn(&Recorder) -> Result<()>) -> Self {
        Self { name, record }
    }
}

/// What a GPU's compiler has made of one kernel.
struct Fit {
    /// The kernel's name, its registers and its spills.
    figures: String,
    has_spilled: bool,
}

/// A size at which a product takes its largest tile.
const LARGE: usize = 2048;

/// A `k` that is too short for a product to be split.
const SHORT: usize = 192;

/// The elements of a row, and of a whole buffer.
const ROW: usize = 4096;
const LEN: usize = 64 * ROW;

const PRODUCTS: &[Case] = &[
    Case::new("f16", |it| record_gemm::<f16, f16, f16>(it, [LARGE; 3])),
    Case::new("bf16", |it| record_gemm::<bf16, bf16, f32>(it, [256; 3])),
    Case::new("i8", |it| record_gemm::<i8, i8, i32>(it, [LARGE; 3])),
    Case::new("f32", |it| record_gemm::<f32, f32, f32>(it, [LARGE; 3])),
    Case::new("few rows", |it| {
        record_gemm::<f16, f16, f16>(it, [16, SIDE, SHORT])
    }),
    Case::new("split", |it| {
        record_gemm::<f16, f16, f16>(it, [128, 128, 4 * ROW])
    }),
    Case::new("vector", |it| {
        record_gemm::<f16, f16, f16>(it, [1, SIDE, ROW])
    }),
    Case::new("Q8_0 vector", |it| {
        record_gemm::<f16, Q8_0, f16>(it, [1, 256, ROW])
    }),
    Case::new("ragged Q8_0 vector", |it| {
        record_gemm::<f16, Q8_0, f16>(it, [1, 255, ROW - 32])
    }),
    Case::new("K formats", |it| {
        record_gemm::<f16, Q4_K, f16>(it, [1, 256, ROW])?;
        record_gemm::<f16, Q6_K, f16>(it, [1, 256, ROW])?;
        record_gemm::<f16, Q6_K, f16>(it, [16, 256, 512])
    }),
    Case::new("few rows of Q4_0", |it| {
        record_gemm::<f16, Q4_0, f16>(it, [16, 256, SHORT])
    }),
];

const ATTENTION: &[Case] = &[
    Case::new("heads of 64", |it| record_attention(it, SIDE, 64)),
    Case::new("heads of 128", |it| record_attention(it, SIDE, 128)),
    Case::new("bf16", record_attention_in_bf16),
    Case::new("decoding", |it| record_attention(it, 1, 128)),
    Case::new("wide heads", record_wide_attention),
    Case::new("a chunk in pages", |it| record_paged_attention(it, 256)),
    Case::new("decoding in pages", |it| record_paged_attention(it, 1)),
];

const OTHERS: &[Case] = &[
    Case::new("rows", record_rows),
    Case::new("memory", record_memory),
    Case::new("sparse", record_sparse),
    Case::new("ordering", record_ordering),
];

const EXAMPLES: &[Case] = &[
    Case::new("elementwise and softmax", record_small_examples),
    Case::new("matmul", record_example_matmul),
    Case::new("attention", record_example_attention::<64>),
    Case::new("wide attention", record_example_attention::<128>),
];

/// This also watches for scores that overflow.
fn record_attention_in_bf16(queue: &Recorder) -> Result<()> {
    let x = queue.device().zeros::<bf16>(SIDE * 128)?;
    let mut output = queue.device().zeros(x.len())?;
    Attention::new(1, 1, SIDE, SIDE, 128).launch(queue, &x, &x, &x, &mut output)
}

/// Some of attention's sizes and options spill a few registers there, as the manual says.
fn is_arc_a(queue: &Recorder) -> bool {
    queue.device().target().registers == Target::arc_a().registers
}

fn record_wide_attention(queue: &Recorder) -> Result<()> {
    record_attention(queue, SIDE, if is_arc_a(queue) { 256 } else { 160 })
}

/// With counts and a window too, and heads that do not fill their lanes or their parts.
fn record_paged_attention(queue: &Recorder, queries: usize) -> Result<()> {
    const HEADS: usize = 32;
    const PAGE: usize = 16;
    let device = queue.device();
    if queries > 1 && is_arc_a(queue) {
        return Ok(());
    }
    let x = device.zeros::<f16>(HEADS * SIDE * 80)?;
    let mut output = device.zeros(x.len())?;
    let table = device.zeros(SIDE / PAGE)?;
    let counts = device.zeros(1)?;
    let sequences = Sequences::new()
        .pages(PAGE, &table)
        .key_counts(&counts)
        .query_counts(&counts);
    let attention = Attention::new(1, HEADS, queries, SIDE, 80).window(600);
    attention.launch_with(queue, &x, &x, &x, sequences, &mut output)
}

fn record_rows(queue: &Recorder) -> Result<()> {
    let device = queue.device();
    let x = device.zeros::<f16>(LEN)?;
    let weight = device.zeros::<f16>(ROW)?;
    let mut y = device.zeros::<f16>(LEN)?;
    softmax(queue, ROW, &x, &mut y)?;
    layer_norm(queue, 1e-5, &x, &weight, &weight, &mut y)?;
    rms_norm(queue, 1e-5, &x, &weight, &mut y)
}

fn record_memory(queue: &Recorder) -> Result<()> {
    let device = queue.device();
    let x = device.zeros::<f32>(LEN)?;
    let mut y = device.zeros::<f32>(LEN)?;
    reduce(queue, Sum, &x, &mut device.zeros(1)?)?;
    inclusive_sum(queue, &x, &mut y)?;
    Transpose::new(LEN / ROW, ROW).launch(queue, &x, &mut y)
}

fn record_ordering(queue: &Recorder) -> Result<()> {
    let device = queue.device();
    let mut keys = device.zeros::<f32>(LEN)?;
    sort_pairs(queue, &mut keys, &mut device.zeros::<u32>(LEN)?)?;
    top_k(
        queue,
        LEN,
        50,
        &keys,
        &mut device.zeros(50)?,
        &mut device.zeros(50)?,
    )
}

fn record_sparse(queue: &Recorder) -> Result<()> {
    let device = queue.device();
    let matrix = SparseMatrix::from_coo(device, [SIDE, SIDE], &[0], &[0], &[1.0f32])?;
    for columns in [1, 64] {
        let b = device.zeros::<f32>(SIDE * columns)?;
        matrix.multiply(queue, columns, &b, &mut device.zeros(SIDE * columns)?)?;
    }
    Ok(())
}

fn record_small_examples(queue: &Recorder) -> Result<()> {
    let device = queue.device();
    let halves = device.zeros(LEN)?;
    let mut sums = device.zeros(LEN)?;
    samples::elementwise::axpy::launch(queue, f16::ONE, &halves, &mut sums)?;
    let shape = [LEN / ROW, ROW];
    let x = device.zeros(LEN)?;
    let mut y = device.zeros(LEN)?;
    samples::softmax::softmax::launch(queue, x.tensor(shape)?, y.tensor_mut(shape)?)
}

/// Records the cases on a device, and fails if any kernel spills. `judge` takes the number of the
/// first module that a case has added, and judges those from there on.
fn check_on(device: &Device, cases: &[Case], judge: impl Fn(usize) -> Vec<Fit>) {
    let mut failures = Vec::new();
    for Case { name, record } in cases {
        let first = device.modules().len();
        if let Err(error) = record(&Recorder::new(device)) {
            failures.push(format!("{name}: {error}"));
        }
        for fit in judge(first) {
            let line = format!("{name}: {}", fit.figures);
            println!("{line}");
            if fit.has_spilled {
                failures.push(line);
            }
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

fn check_on_rig(rig: &Rig, cases: &[Case]) {
    let fit = |statistics: &Statistics| Fit {
        figures: statistics.to_string(),
        has_spilled: has_spilled(statistics) && rig.is_known_release(),
    };
    check_on(&rig.device, cases, |first| {
        let all = rig.device.statistics().unwrap();
        all[first..].iter().map(fit).collect()
    });
}

pub fn check_on_vulkan(cases: &[Case]) {
    on_every_rig(|rig| check_on_rig(rig, cases));
}

/// Checks the cases with Mesa's drivers, and with Intel's compiler for Level Zero.
pub fn check(cases: &[Case]) {
    check_on_vulkan(cases);
    if role().is_none() {
        level_zero::check(cases);
    }
}

#[test]
fn products_compile_and_fit() {
    check(PRODUCTS);
}

#[test]
fn attention_compiles_and_fits() {
    check(ATTENTION);
}

#[test]
fn the_rest_of_the_library_compiles_and_fits() {
    check(OTHERS);
}

#[test]
fn the_examples_compile_and_fit() {
    check(EXAMPLES);
}

/// Its edges are copied an element at a time, and Arc A has the fewest registers for that.
#[test]
fn the_unaligned_matmul_fits_arc_a() {
    let case = [Case::new("matmul", |it| {
        record_example_matmul_of(it, SIDE - 1)
    })];
    on_every_rig(|rig| {
        if rig.name == "arc-a" {
            check_on_rig(rig, &case);
        }
    });
}

/// Holds more values than any GPU has registers, across a barrier.
#[kernel(workgroup = 64)]
fn hoard(x: &mut [f32]) {
    let held: [f32; 300] = std::array::from_fn(|i| x[64 * i + local_id().x]);
    barrier();
    #[unroll]
    for i in 0..300 {
        x[64 * i + (local_id().x ^ 1)] = held[i];
    }
}

#[test]
fn every_driver_tells_of_a_spill() {
    on_every_rig(|rig| {
        let statistics = rig.compile(hoard::compile);
        assert!(has_spilled(&statistics), "{:?}", statistics.all);
    });
}
