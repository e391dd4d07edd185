//! Attention in `f16`, causal or not and of any length, with the running softmax of FlashAttention
//! (Dao and others, 2022).
//!
//! `cargo run --release --example attention [TOKENS]`

use spirl::combine::{Max, Sum};
use spirl::{DeviceKind, Result, native::exp2, prelude::*};

/// The queries of a workgroup, and the keys that it takes in each step.
const QUERIES: usize = 128;
const KEYS: usize = 32;

/// A score whose weight is zero. Unlike an infinity, it can be subtracted from itself.
const HIDDEN: f32 = -1e30;

/// Under a causal mask, a query sees its own token and those before it.
#[kernel(fast_math)]
pub fn attention<const HEAD: usize>(
    #[comptime] is_causal: bool,
    #[shape(batch, heads, queries, HEAD)] q: Tensor<f16, 4>,
    #[shape(batch, heads, keys, HEAD)] k: Tensor<f16, 4>,
    #[shape(batch, heads, keys, HEAD)] v: Tensor<f16, 4>,
    #[shape(batch, heads, queries, HEAD)] output: Part<f16, QUERIES, HEAD, 2>,
) {
    let head = output.batch();
    let [first, _] = output.corner();
    let queries = q.matrix(head).load::<QUERIES, HEAD>([first, 0]);
    let keys = k.matrix(head).transpose();
    let values = v.matrix(head);
    let [len, _] = values.shape();
    let visible = |row: usize| {
        if is_causal {
            len.min(first + row + 1)
        } else {
            len
        }
    };
    let scale = std::f32::consts::LOG2_E / (HEAD as f32).sqrt();

    let mut greatest = Tile::<f32, QUERIES, 1>::fill(HIDDEN);
    let mut total = Tile::<f32, QUERIES, 1>::zero();
    let mut sum = Tile::<f32, QUERIES, HEAD>::zero();
    for start in (0..visible(QUERIES - 1)).step_by(KEYS) {
        let zero = Tile::<f32, QUERIES, KEYS>::zero();
        let mut scores = queries.mul_add(keys.load([0, start]), zero);
        if start + KEYS > visible(0) {
            scores = scores.mask(HIDDEN, |row, column| start + column < visible(row));
        }
        let most = greatest.zip_with(scores.fold_rows(Max) * scale, f32::max);
        let weights = (scores * scale - most.broadcast()).map(exp2);
        let shrink = (greatest - most).map(exp2);
        greatest = most;
        total = total * shrink + weights.fold_rows(Sum);
        sum *= shrink.broadcast();
        sum = weights.cast::<f16>().mul_add(values.load([start, 0]), sum);
    }
    output.store((sum * total.map(f32::recip).broadcast()).cast());
}

/// Checks some queries against the host, and gives the seconds that the kernel takes.
pub fn run<const HEAD: usize>(
    device: &Device,
    [batch, heads, tokens]: [usize; 3],
    is_causal: bool,
    repeats: u32,
) -> Result<f64> {
    let rows = batch * heads * tokens;
    let len = rows * HEAD;
    let numbers: Vec<_> = (0..3 * len).map(noise).collect();
    let input = device.upload(&numbers)?;
    let mut output = device.zeros(len)?;
    let input = input.tensor([3, batch, heads, tokens, HEAD])?;
    let q = input.select(0, 0)?;
    let k = input.select(0, 1)?;
    let v = input.select(0, 2)?;

    attention::launch::<HEAD>(device, is_causal, q, k, v, output.tensor_mut(q.shape())?)?;
    let found = output.read()?;
    let vector = |row: usize| numbers[row * HEAD..][..HEAD].iter().map(|x| x.to_f64());
    for query in (0..rows).rev().step_by((rows / 40) | 1) {
        let first = query / tokens * tokens;
        let end = if is_causal { query + 1 } else { first + tokens };
        let mut sum = [0.0; HEAD];
        let mut total = 0.0;
        for key in first..end {
            let score: f64 = vector(query)
                .zip(vector(rows + key))
                .map(|(q, k)| q * k)
                .sum();
            let weight = (score / (HEAD as f64).sqrt()).exp();
            total += weight;
            for (sum, value) in sum.iter_mut().zip(vector(2 * rows + key)) {
                *sum += weight * value;
            }
        }
        for (sum, found) in sum.iter().zip(&found[query * HEAD..]) {
            let error = found.to_f64() - sum / total;
            assert!(error.abs() < 4e-3, "query {query} is wrong");
        }
    }

    let mut output = output.tensor_mut(q.shape())?;
    let mut launch = || attention::launch::<HEAD>(device, is_causal, q, k, v, output.reborrow());
    let mut batch = || (0..repeats).try_for_each(|_| launch());
    batch()?; // raises the device's clocks
    Ok(device.time(batch)?.as_secs_f64() / f64::from(repeats))
}

/// A number from -2 to 2 that looks random.
fn noise(index: usize) -> f16 {
    let bits = (index as u32).wrapping_mul(0x9e37_79b9);
    let bits = (bits ^ bits >> 15).wrapping_mul(0x85eb_ca6b) >> 8;
    f16::from_f32(bits as f32 / (1 << 22) as f32 - 2.0)
}

fn main() -> Result<()> {
    const HEAD: usize = 128;
    let device = Device::best()?;
    let ([batch, heads, usual], repeats) = match device.info().kind {
        DeviceKind::Cpu | DeviceKind::Simulator => ([1, 2, 150], 1),
        _ => ([4, 32, 4096], 30),
    };
    let argument = std::env::args().nth(1);
    let tokens = argument.map_or(usual, |text| text.parse().expect("the length is a number"));

    let name = &device.info().name;
    println!("{batch} × {heads} heads of {HEAD}, and {tokens} tokens, on {name}");
    for (kind, is_causal) in [("full", false), ("causal", true)] {
        let seconds = run::<HEAD>(&device, [batch, heads, tokens], is_causal, repeats)?;
        let pairs = batch * heads * tokens * tokens / if is_causal { 2 } else { 1 };
        let rate = (4 * pairs * HEAD) as f64 / seconds / 1e9;
        println!("{kind}: {rate:.2} GFLOPS");
    }
    Ok(())
}
