//! The library's attention.

use anyhow::{Result, ensure};
use spirl::{Buffer, f16};
use spirl_kernels::Attention;

use super::contest::{Bench, Rival};
use crate::reference::{Noise, spread};

const HEAD: usize = 128;

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    for (name, queries, is_causal) in [
        ("attention-full", 4096, false),
        ("attention-causal", 4096, true),
        ("attention-decode", 1, false),
    ] {
        if !bench.wants(name) {
            continue;
        }
        let device = bench.device;
        let [batch, heads, queries, keys] = [4, 32, queries, 4096].map(|size| bench.side(size));
        let noise = |seed, tokens| Noise::new(seed, batch * heads * tokens * HEAD, f16::from_f32);
        let data = [noise(1, queries), noise(2, keys), noise(3, keys)];
        let q = data[0].upload(device)?;
        let k = data[1].upload(device)?;
        let v = data[2].upload(device)?;
        let is_right = |output: &Buffer<f16>| {
            for row in spread(batch * heads * queries, 6, 1) {
                let at = |tensor: usize, token: usize, i: usize| {
                    data[tensor].at(token * HEAD + i).to_f64()
                };
                let seen = (0..if is_causal { row % queries + 1 } else { keys })
                    .map(|key| row / queries * keys + key);
                let score = |key| {
                    (0..HEAD)
                        .map(|i| at(0, row, i) * at(1, key, i))
                        .sum::<f64>()
                        / (HEAD as f64).sqrt()
                };
                let weights: Vec<_> = seen.map(|key| (key, score(key).exp())).collect();
                let total: f64 = weights.iter().map(|(_, weight)| weight).sum();
                for (i, found) in output
                    .slice(row * HEAD..(row + 1) * HEAD)?
                    .read()?
                    .into_iter()
                    .enumerate()
                {
                    let expected = weights
                        .iter()
                        .map(|&(key, weight)| weight * at(2, key, i))
                        .sum::<f64>()
                        / total;
                    let slack = 2e-3 * (expected.abs() + (weights.len() as f64).powf(-0.5));
                    ensure!(
                        (found.to_f64() - expected).abs() <= slack,
                        "wrong result: [{row}, {i}] is {found}, not {expected}"
                    );
                }
            }
            Ok(())
        };
        let pairs =
            (batch * heads * queries) as f64 * keys as f64 * if is_causal { 0.5 } else { 1.0 };
        let work = (
            4.0 * pairs * HEAD as f64,
            if name == "attention-decode" {
                "B/s"
            } else {
                "FLOPS"
            },
        );
        let attention = Attention::new(batch, heads, queries, keys, HEAD).causal(is_causal);
        let launch = |output: &mut _| Ok(attention.launch(device, &q, &k, &v, output)?);
        let title =
            format!("batch {batch}, {heads} heads of {HEAD}, {queries} queries, {keys} keys, f16");
        bench.contest(
            name,
            &title,
            &[Rival::new(
                "spirl",
                work,
                device.zeros(q.len())?,
                launch,
                is_right,
            )],
        )?;
    }
    Ok(())
}
