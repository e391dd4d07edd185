//! Small models of seeded weights.

use std::collections::BTreeMap;

use bytemuck::{cast_slice, pod_collect_to_vec};
use fastrand::Rng;
use gguf_rs_lib::prelude::GGUFTensorType as Kind;
use spirl::{Decode, bf16, f16};
use spirl_kernels::{Q4_0, Q4_K, Q5_0, Q5_K, Q6_K, Q8_0};

pub const ROPE_BASE: f64 = 100.0;
pub const NORM_EPSILON: f64 = 1e-3;

/// A token for each byte, then those that [`MERGES`] make, and then [`SPECIALS`].
pub const VOCABULARY: usize = 256 + MERGES.len() + SPECIALS.len();
pub const MERGES: [&str; 4] = ["h i", "Ġ hi", "1 2", "12 3"];
pub const SPECIALS: [&str; 3] = ["<|begin|>", "<|stop|>", "<|eot_id|>"];
pub const BEGIN: u32 = 260;
pub const STOP: u32 = 261;
pub const END_OF_TURN: u32 = 262;

#[derive(Clone, Copy)]
pub enum Scaling {
    None,
    Linear(f64),
    /// A factor of 8, between 1 and 4 turns in an original context of 32.
    Llama3,
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub layers: usize,
    pub width: usize,
    pub hidden: usize,
    pub heads: usize,
    pub key_heads: usize,
    pub head_size: usize,
    pub context: usize,
    pub window: Option<usize>,
    pub scaling: Scaling,
    pub is_tied: bool,
}

/// For tests of all but the arithmetic.
pub const TINY: Shape = Shape {
    layers: 1,
    width: 32,
    hidden: 32,
    heads: 1,
    key_heads: 1,
    head_size: 8,
    context: 48,
    window: None,
    scaling: Scaling::None,
    is_tied: false,
};

/// The bytes that a file holds, and the numbers that they stand for.
#[derive(Clone)]
pub struct Tensor {
    pub kind: Kind,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
    pub values: Vec<f64>,
}

fn decode<B: Decode<f32>>(bytes: &[u8]) -> Vec<f64> {
    let blocks: Vec<B> = pod_collect_to_vec(bytes);
    let weights = |block: B| (0..B::LEN).map(move |i| f64::from(block.element(i)));
    blocks.into_iter().flat_map(weights).collect()
}

/// Random blocks, with scales that are `scales` times a step, from byte `at` on. The step gives the
/// weights this root mean square.
fn blocks<B: Decode<f32>>(
    random: &mut Rng,
    len: usize,
    rms: f64,
    at: usize,
    scales: &[f64],
) -> (Vec<u8>, Vec<f64>) {
    let mut bytes = vec![0; len / B::LEN * size_of::<B>()];
    random.fill(&mut bytes);
    let mut with_step = |step: f64| {
        let scales = Vec::from_iter(scales.iter().map(|scale| f16::from_f64(scale * step)));
        for block in bytes.chunks_mut(size_of::<B>()) {
            block[at..][..2 * scales.len()].copy_from_slice(cast_slice(&scales));
        }
        decode::<B>(&bytes)
    };
    let squares: f64 = with_step(1.0).iter().map(|weight| weight * weight).sum();
    let values = with_step(rms / (squares / len as f64).sqrt());
    (bytes, values)
}

impl Tensor {
    pub fn floats(kind: Kind, shape: &[usize], values: &[f64]) -> Self {
        let mut bytes = Vec::new();
        let mut round = |&value: &f64| match kind {
            Kind::F16 => {
                bytes.extend(f16::from_f64(value).to_le_bytes());
                f16::from_f64(value).to_f64()
            }
            Kind::BF16 => {
                bytes.extend(bf16::from_f64(value).to_le_bytes());
                bf16::from_f64(value).to_f64()
            }
            _ => {
                bytes.extend((value as f32).to_le_bytes());
                f64::from(value as f32)
            }
        };
        Self {
            kind,
            shape: shape.to_vec(),
            values: values.iter().map(&mut round).collect(),
            bytes,
        }
    }

    /// A matrix that about keeps the magnitude of what it multiplies.
    fn matrix(random: &mut Rng, kind: Kind, shape: [usize; 2]) -> Self {
        let len = shape[0] * shape[1];
        let rms = 1.5 / (shape[1] as f64).sqrt();
        let (bytes, values) = match kind {
            Kind::Q4_0 => blocks::<Q4_0>(random, len, rms, 0, &[1.0]),
            Kind::Q5_0 => blocks::<Q5_0>(random, len, rms, 0, &[1.0]),
            Kind::Q8_0 => blocks::<Q8_0>(random, len, rms, 0, &[1.0]),
            Kind::Q4_K => blocks::<Q4_K>(random, len, rms, 0, &[1.0, 7.5]),
            Kind::Q5_K => blocks::<Q5_K>(random, len, rms, 0, &[1.0, 15.5]),
            Kind::Q6_K => blocks::<Q6_K>(random, len, rms, 208, &[1.0]),
            _ => {
                let values = Vec::from_iter((0..len).map(|_| (random.f64() - 0.5) * 3.5 * rms));
                return Self::floats(kind, &shape, &values);
            }
        };
        Self {
            kind,
            shape: shape.to_vec(),
            bytes,
            values,
        }
    }
}

/// Its tensors have the names and the order of the transformers library.
#[derive(Clone)]
pub struct Seeded {
    pub shape: Shape,
    pub tensors: BTreeMap<String, Tensor>,
}

impl Seeded {
    /// The matrices take `kinds` in turn: the embeddings, each layer's Q, K, V, output, gate, up and
    /// down, and last the model's output.
    pub fn new(shape: Shape, kinds: &[Kind]) -> Self {
        let Shape { width, hidden, .. } = shape;
        let query_width = shape.heads * shape.head_size;
        let key_width = shape.key_heads * shape.head_size;
        let mut matrices = vec![("model.embed_tokens".to_owned(), [VOCABULARY, width])];
        let mut norms = vec!["model.norm".to_owned()];
        for layer in 0..shape.layers {
            let name = |part| format!("model.layers.{layer}.{part}");
            norms.extend(["input_layernorm", "post_attention_layernorm"].map(name));
            matrices.extend([
                (name("self_attn.q_proj"), [query_width, width]),
                (name("self_attn.k_proj"), [key_width, width]),
                (name("self_attn.v_proj"), [key_width, width]),
                (name("self_attn.o_proj"), [width, query_width]),
                (name("mlp.gate_proj"), [hidden, width]),
                (name("mlp.up_proj"), [hidden, width]),
                (name("mlp.down_proj"), [width, hidden]),
            ]);
        }
        if !shape.is_tied {
            matrices.push(("lm_head".into(), [VOCABULARY, width]));
        }

        let mut random = Rng::with_seed(7);
        let mut tensors = BTreeMap::new();
        for ((name, sizes), &kind) in matrices.into_iter().zip(kinds.iter().cycle()) {
            tensors.insert(name + ".weight", Tensor::matrix(&mut random, kind, sizes));
        }
        for name in norms {
            let values = Vec::from_iter((0..width).map(|_| 0.5 + random.f64()));
            tensors.insert(
                name + ".weight",
                Tensor::floats(Kind::F32, &[width], &values),
            );
        }
        Self { shape, tensors }
    }

    /// A model that follows each token of `chain` with the next, whatever came before.
    pub fn scripted(chain: &[u32]) -> Self {
        let mut model = Self::new(TINY, &[Kind::F32]);
        let width = TINY.width;
        let mut embeddings = vec![0.0; VOCABULARY * width];
        let mut output = embeddings.clone();
        for (step, pair) in chain.windows(2).enumerate() {
            embeddings[pair[0] as usize * width + step] = 1e3;
            output[pair[1] as usize * width + step] = 1.0;
        }
        for (name, values) in [("model.embed_tokens", embeddings), ("lm_head", output)] {
            let tensor = Tensor::floats(Kind::F32, &[VOCABULARY, width], &values);
            model.tensors.insert(format!("{name}.weight"), tensor);
        }
        model
    }
}
