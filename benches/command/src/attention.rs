//! The library's attention, and the example's.

use anyhow::Result;
use spirl::{Buffer, Device, f16};
use spirl_kernels::Attention;
use spirl_measure::noise::Noise;
use spirl_measure::samples::{Heads, Samples};
use spirl_measure::timing::{Amount, Unit};

use crate::contest::{Bench, Rival};
use crate::examples;

/// The width of a head.
const HEAD: usize = 128;
const TOKENS: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Every token sees all the others.
    Full,
    /// A token sees itself and those before it.
    Causal,
    /// One new token sees all the others.
    Decode,
}

#[derive(Clone, Copy)]
pub enum Author {
    Library,
    Example,
}

/// One problem. A causal one has as many queries as keys.
#[derive(Clone, Copy)]
pub struct Shape {
    pub kind: Kind,
    pub batch: usize,
    pub key_heads: usize,
    /// The heads of queries for each head of keys.
    pub group: usize,
    pub queries: usize,
    pub keys: usize,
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
    let batch = bench.side(4);
    let heads = bench.side(32);
    let keys = bench.side(TOKENS);
    let queries = if kind == Kind::Decode { 1 } else { keys };
    let shape = Shape {
        kind,
        batch,
        key_heads: heads,
        group: 1,
        queries,
        keys,
    };
    let ours = rival(bench.device, "spirl", shape, author)?;
    let title =
        format!("batch {batch}, {heads} heads of {HEAD}, {queries} queries, {keys} keys, f16");
    bench.contest(name, &title, &[ours])
}

pub fn rival<'a>(device: &'a Device, who: &str, shape: Shape, author: Author) -> Result<Rival<'a>> {
    let Shape {
        kind,
        batch,
        key_heads,
        group,
        queries,
        keys,
    } = shape;
    let heads = group * key_heads;
    let noise = |seed, rows| Noise::<f16>::new(seed, batch * rows * HEAD);
    let q_data = noise(1, heads * queries);
    let k_data = noise(2, key_heads * keys);
    let v_data = noise(3, key_heads * keys);
    let q = q_data.upload(device)?;
    let k = k_data.upload(device)?;
    let v = v_data.upload(device)?;
    let is_causal = kind == Kind::Causal;
    let sizes = Heads {
        batch,
        heads,
        key_heads,
        queries,
        keys,
        head_size: HEAD,
        is_causal,
    };
    let inputs = [q_data.widened(), k_data.widened(), v_data.widened()];
    let expected = Samples::attention(sizes, inputs.each_ref());

    // For each element of a head, a pair of a query and a key takes two multiply-adds. With one
    // query, the limit is the reading of the keys and the values.
    let pairs = (batch * heads * queries) as f64 * keys as f64;
    let amount = match kind {
        Kind::Full => Amount::new(4.0 * pairs * HEAD as f64, Unit::FloatOperations),
        Kind::Causal => Amount::new(2.0 * pairs * HEAD as f64, Unit::FloatOperations),
        Kind::Decode => Amount::new((2 * k.len() * size_of::<f16>()) as f64, Unit::Bytes),
    };
    let attention = Attention::new(batch, heads, queries, keys, HEAD)
        .key_heads(key_heads)
        .causal(is_causal);
    let output = device.zeros(q.len())?;
    let launch = move |output: &mut Buffer<f16>| match author {
        Author::Library => attention.launch(device, &q, &k, &v, output),
        Author::Example => {
            let shape = [batch, heads, keys, HEAD];
            let [q, k, v] = [q.tensor(shape)?, k.tensor(shape)?, v.tensor(shape)?];
            let output = output.tensor_mut(shape)?;
            examples::attention::launch::<HEAD>(device, is_causal, q, k, v, output)
        }
    };
    Ok(Rival::new(
        who,
        amount,
        output,
        move |output| Ok(launch(output)?),
        move |output| expected.check(output),
    ))
}
