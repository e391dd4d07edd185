//! The library's attention, and the example's.

use anyhow::{Result, ensure};
use spirl::{Buffer, f16};
use spirl_kernels::Attention;
use spirl_measure::noise::{Noise, spread};
use spirl_measure::reference;
use spirl_measure::timing::{Amount, Unit};

use crate::contest::{Bench, Rival};
use crate::examples;

/// The width of a head.
const HEAD: usize = 128;
const TOKENS: usize = 4096;

/// The rows of the output that a check looks at, besides the first and the last.
const CHECKED_ROWS: usize = 6;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Every token sees all the others.
    Full,
    /// A token sees itself and those before it.
    Causal,
    /// One new token sees all the others.
    Decode,
}

#[derive(Clone, Copy)]
enum Author {
    Library,
    Example,
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    for (name, kind) in [
        ("attention-full", Kind::Full),
        ("attention-causal", Kind::Causal),
        ("attention-decode", Kind::Decode),
    ] {
        if bench.wants(name) {
            attend(bench, name, kind, Author::Library)?;
        }
    }
    for (name, kind) in [
        ("example-attention-full", Kind::Full),
        ("example-attention-causal", Kind::Causal),
    ] {
        bench.with_and_without_extension(name, |bench, name| {
            attend(bench, name, kind, Author::Example)
        })?;
    }
    Ok(())
}

fn attend(bench: &mut Bench<'_>, name: &str, kind: Kind, author: Author) -> Result<()> {
    let device = bench.device;
    let batch = bench.side(4);
    let heads = bench.side(32);
    let keys = bench.side(TOKENS);
    let queries = if kind == Kind::Decode { 1 } else { keys };

    let noise = |seed, tokens| Noise::<f16>::new(seed, batch * heads * tokens * HEAD);
    let q_data = noise(1, queries);
    let k_data = noise(2, keys);
    let v_data = noise(3, keys);
    let q = q_data.upload(device)?;
    let k = k_data.upload(device)?;
    let v = v_data.upload(device)?;
    let expected = Expected {
        kind,
        queries,
        keys,
        q: q_data.widened(),
        k: k_data.widened(),
        v: v_data.widened(),
    };

    // For each element of a head, a pair of a query and a key takes two multiply-adds. With one
    // query, the limit is the reading of an `f16` of the key and one of the value.
    let pairs = (batch * heads * queries) as f64 * keys as f64;
    let amount = match kind {
        Kind::Full => Amount::new(4.0 * pairs * HEAD as f64, Unit::FloatOperations),
        Kind::Causal => Amount::new(2.0 * pairs * HEAD as f64, Unit::FloatOperations),
        Kind::Decode => Amount::new(4.0 * pairs * HEAD as f64, Unit::Bytes),
    };
    let is_causal = kind == Kind::Causal;
    let attention = Attention::new(batch, heads, queries, keys, HEAD).causal(is_causal);
    let launch = |output: &mut Buffer<f16>| match author {
        Author::Library => attention.launch(device, &q, &k, &v, output),
        Author::Example => {
            let shape = [batch, heads, keys, HEAD];
            let [q, k, v] = [q.tensor(shape)?, k.tensor(shape)?, v.tensor(shape)?];
            let output = output.tensor_mut(shape)?;
            examples::attention::launch::<HEAD>(device, is_causal, q, k, v, output)
        }
    };
    let ours = Rival::new(
        "spirl",
        amount,
        device.zeros(q.len())?,
        |output| Ok(launch(output)?),
        |output| expected.check(output),
    );
    let title =
        format!("batch {batch}, {heads} heads of {HEAD}, {queries} queries, {keys} keys, f16");
    bench.contest(name, &title, &[ours])
}

/// What the output should be.
struct Expected {
    kind: Kind,
    /// The queries in one head, and the keys.
    queries: usize,
    keys: usize,
    q: Noise<f64>,
    k: Noise<f64>,
    v: Noise<f64>,
}

impl Expected {
    fn check(&self, output: &Buffer<f16>) -> Result<()> {
        for row in spread(output.len() / HEAD, CHECKED_ROWS, 1) {
            let first_key = row / self.queries * self.keys;
            let key_count = match self.kind {
                Kind::Causal => row % self.queries + 1,
                Kind::Full | Kind::Decode => self.keys,
            };
            let seen = first_key..first_key + key_count;
            let expected = reference::attention(&self.q.row(row, HEAD), &self.k, &self.v, seen);
            let found = output.slice(row * HEAD..(row + 1) * HEAD)?.read()?;
            // A mean of n normal values is about 1/√n.
            let typical = (key_count as f64).powf(-0.5);
            for (i, (found, expected)) in found.into_iter().zip(expected).enumerate() {
                ensure!(
                    (found.to_f64() - expected).abs() <= 2e-3 * (expected.abs() + typical),
                    "wrong result: [{row}, {i}] is {found}, not {expected}"
                );
            }
        }
        Ok(())
    }
}
