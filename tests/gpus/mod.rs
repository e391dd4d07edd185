//! What the real compilers of AMD, Intel, Apple and Qualcomm make of spirl's modules. Nothing here
//! is executed: `kernels/` and `tensors/` run the same IR on the simulator.

mod instructions;
mod loops;
mod presets;
mod resources;
mod shapes;

use spirl::{Recorder, Result, prelude::*};
use spirl_kernels::{Attention, Gemm, GemmInput, GemmOutput, GemmWeights};

use crate::tensors::samples::{attention, matmul};

/// The tokens of attention, and the side of a matrix, wherever they make no difference.
const SIDE: usize = 1024;

fn record_gemm<T, W, O>(queue: &Recorder, [m, n, k]: [usize; 3]) -> Result<()>
where
    T: GemmInput,
    W: GemmWeights<T>,
    O: GemmOutput<T::Sum>,
{
    let device = queue.device();
    let a = device.zeros::<T>(m * k)?;
    // No block takes more than 8 bytes for each weight.
    let b = device.zeros::<W>(n * k / (size_of::<W>() / 8).max(1))?;
    let mut c = device.zeros::<O>(m * n)?;
    let gemm = Gemm::new(m, n, k).transpose_b(true);
    gemm.launch(queue, &a, &b, &mut c)
}

fn record_attention(queue: &Recorder, queries: usize, head_size: usize) -> Result<()> {
    const HEADS: usize = 32;
    let device = queue.device();
    let q = device.zeros::<f16>(HEADS * queries * head_size)?;
    let cache = device.zeros::<f16>(HEADS * SIDE * head_size)?;
    let mut output = device.zeros(q.len())?;
    let attention = Attention::new(1, HEADS, queries, SIDE, head_size).causal(true);
    attention.launch(queue, &q, &cache, &cache, &mut output)
}

fn record_example_matmul(queue: &Recorder) -> Result<()> {
    record_example_matmul_of(queue, SIDE)
}

/// With its factors as the example's `main` has them.
fn record_example_matmul_of(queue: &Recorder, side: usize) -> Result<()> {
    let factor = queue.device().zeros(side * side)?;
    let mut c = queue.device().zeros(side * side)?;
    let a = factor.tensor([side, side])?;
    matmul::matmul::launch(queue, a, a.transpose(), c.tensor_mut([side, side])?)
}

fn record_example_attention<const HEAD: usize>(queue: &Recorder) -> Result<()> {
    let shape = [1, 1, SIDE, HEAD];
    let input = queue.device().zeros(SIDE * HEAD)?;
    let mut output = queue.device().zeros(SIDE * HEAD)?;
    let x = input.tensor(shape)?;
    attention::attention::launch::<HEAD>(queue, true, x, x, x, output.tensor_mut(shape)?)
}
