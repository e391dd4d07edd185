//! Inputs that are hard for attention. A *scene* fills one head of keys and its queries.

use fastrand::Rng;
use spirl::prelude::*;
use spirl_kernels::Real;

use super::data::Kind;

#[derive(Clone, Copy, Debug)]
pub enum Scene {
    /// The kinds of the queries, the keys and the values.
    Kinds { q: Kind, k: Kind, v: Kind },
    /// The last key and its value hold this, which a causal mask hides from all queries but the
    /// last.
    Last { key: f32, value: f32 },
    /// Every element of a query is this share of the type's range in exponents. Those of a key are
    /// that times `sign`.
    Tied { share: f32, sign: f32 },
    /// Every value is the type's largest.
    Largest,
    /// The first key takes nearly all the weight, and its value is zero. The others' values are
    /// large.
    Sink,
    /// The first key's dot product overflows downwards at its start, and yet is the greatest.
    Swing,
}

const fn kinds(q: Kind, k: Kind, v: Kind) -> Scene {
    Scene::Kinds { q, k, v }
}

pub const SCENES: [Scene; 20] = {
    use Kind::*;
    [
        kinds(Ordinary, Ordinary, Ordinary),
        kinds(Outlier, Outlier, Outlier),
        kinds(Huge, Huge, Scattered),
        kinds(Huge, Tiny, Huge),
        kinds(Scaled, Ordinary, Tiny),
        kinds(Scattered, Scattered, Offset),
        kinds(Infinite, Ordinary, Ordinary),
        kinds(Nan, Ordinary, Infinite),
        kinds(Ordinary, Infinite, Nan),
        Scene::Last {
            key: 1.0,
            value: f32::INFINITY,
        },
        Scene::Last {
            key: 1.0,
            value: f32::NAN,
        },
        Scene::Last {
            key: f32::NAN,
            value: 1.0,
        },
        Scene::Last {
            key: f32::NEG_INFINITY,
            value: 1.0,
        },
        Scene::Tied {
            share: 0.3,
            sign: -1.0,
        },
        Scene::Tied {
            share: 0.45,
            sign: 1.0,
        },
        Scene::Tied {
            share: 0.83,
            sign: 1.0,
        },
        Scene::Tied {
            share: 0.99,
            sign: -1.0,
        },
        Scene::Largest,
        Scene::Sink,
        Scene::Swing,
    ]
};

/// The tensors of one head of keys. `q` holds all the queries that share it.
pub struct Head {
    pub q: Vec<f32>,
    pub k: Vec<f32>,
    pub v: Vec<f32>,
}

impl Scene {
    pub fn head<T: Real>(self, rng: &mut Rng, queries: usize, keys: usize, size: usize) -> Head {
        let [q_kind, k_kind, v_kind] = match self {
            Self::Kinds { q, k, v } => [q, k, v],
            _ => [Kind::Ordinary; 3],
        };
        let mut q = q_kind.numbers::<T>(rng, queries * size);
        let mut k = k_kind.numbers::<T>(rng, keys * size);
        let mut v = v_kind.numbers::<T>(rng, keys * size);
        let largest = Float::to_f32(T::MAX);
        match self {
            Self::Kinds { .. } => {}
            Self::Last { key, value } => {
                k[(keys - 1) * size + 3] = key;
                v[(keys - 1) * size + 5] = value;
            }
            Self::Tied { share, sign } => {
                q.fill(largest.powf(share));
                k.fill(largest.powf(share) * sign);
            }
            Self::Largest => v.fill(largest),
            Self::Sink => {
                q.fill(1.0);
                k.fill(0.0);
                k[..size].fill(19.0 / (size as f32).sqrt());
                v.fill(60_000.0);
                v[..size].fill(0.0);
            }
            Self::Swing => {
                for query in q.chunks_mut(size) {
                    query.fill(0.0);
                    query[0] = 4.0;
                    query[size - 1] = 16.0;
                }
                k[0] = -largest;
                k[size - 1] = largest;
            }
        }
        Head { q, k, v }
    }
}
