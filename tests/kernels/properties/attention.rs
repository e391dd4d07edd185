//! Each head of keys holds one scene, so one launch meets them all, and none may disturb its
//! neighbours.

use fastrand::Rng;
use spirl::prelude::*;
use spirl_kernels::{Attention, Gemm, Real};

use super::{
    Allowed, EPSILON, TINY, Terms, assert_allowed,
    data::{Kind, seeded},
    is_thorough, on_every_path, run,
};
use spirl_test_support::*;

use crate::kernels::upload;

#[derive(Clone, Copy, Debug)]
enum Scene {
    /// The kinds of the queries, the keys and the values.
    Kinds(Kind, Kind, Kind),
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

const SCENES: [Scene; 20] = {
    use Kind::*;
    [
        Scene::Kinds(Ordinary, Ordinary, Ordinary),
        Scene::Kinds(Outlier, Outlier, Outlier),
        Scene::Kinds(Huge, Huge, Scattered),
        Scene::Kinds(Huge, Tiny, Huge),
        Scene::Kinds(Scaled, Ordinary, Tiny),
        Scene::Kinds(Scattered, Scattered, Offset),
        Scene::Kinds(Infinite, Ordinary, Ordinary),
        Scene::Kinds(Nan, Ordinary, Infinite),
        Scene::Kinds(Ordinary, Infinite, Nan),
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
struct Head {
    q: Vec<f32>,
    k: Vec<f32>,
    v: Vec<f32>,
}

impl Scene {
    fn head<T: Real>(self, rng: &mut Rng, queries: usize, keys: usize, size: usize) -> Head {
        let kinds = if let Self::Kinds(q, k, v) = self {
            [q, k, v]
        } else {
            [Kind::Ordinary; 3]
        };
        let mut q = kinds[0].numbers::<T>(rng, queries * size);
        let mut k = kinds[1].numbers::<T>(rng, keys * size);
        let mut v = kinds[2].numbers::<T>(rng, keys * size);
        let largest = Float::to_f32(T::MAX);
        match self {
            Self::Kinds(..) => {}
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

/// What the output of one query may be. `keys` and `values` are those that it sees.
///
/// The error of a score is the usual one of its dot product, and changes its weight by that factor.
/// However large that is, the output lies among the values whose keys could have had any weight.
fn allowed<T: Real>(
    query: &[f64],
    keys: &[f64],
    values: &[f64],
    is_on_tiles: bool,
) -> Vec<Allowed> {
    let size = query.len();
    let count = keys.len() / size;
    if count == 0 {
        return vec![Allowed::Between(0.0, 0.0); size];
    }
    let terms = |key: &[f64]| {
        Terms::of(
            query
                .iter()
                .zip(key)
                .map(|(x, y)| x * y / (size as f64).sqrt()),
        )
    };
    let (scores, errors): (Vec<_>, Vec<_>) = keys
        .chunks(size)
        .map(terms)
        .map(|score| (score.sum, (score.count + 4.0) * EPSILON * score.magnitude))
        .unzip();
    let greatest = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let weights: Vec<_> = scores
        .iter()
        .map(|score| (score - greatest).exp())
        .collect();
    let total: f64 = weights.iter().sum();

    let threshold = (0..count)
        .map(|key| scores[key] - errors[key])
        .fold(f64::NEG_INFINITY, f64::max)
        - 200.0;
    let contenders: Vec<_> = (0..count)
        .filter(|&key| scores[key] + errors[key] >= threshold)
        .collect();
    let drift = contenders
        .iter()
        .map(|&key| (2.0 * errors[key]).exp_m1())
        .fold(0.0, f64::max);
    // Matrix units take the weights rounded to `T`. The constant allows for the device's
    // exponential.
    let epsilon = f64::from(Float::to_f32(T::EPSILON));
    let rounding = (count as f64 + 300.0) * EPSILON + if is_on_tiles { epsilon / 2.0 } else { 0.0 };
    let least_weight = if is_on_tiles && Float::to_f32(T::MAX) == f16::MAX.to_f32() {
        2f64.powi(-39)
    } else {
        TINY
    };

    let element = |i: usize| {
        let value = |key: usize| values[key * size + i];
        let mean = (0..count).map(|key| weights[key] * value(key)).sum::<f64>() / total;
        if !mean.is_finite() {
            return Allowed::around(mean, 0.0);
        }
        let magnitude = (0..count)
            .map(|key| weights[key] * value(key).abs())
            .sum::<f64>()
            / total;
        let underflow = (0..count)
            .map(|key| least_weight * value(key).abs() + TINY)
            .sum::<f64>();
        let least = contenders
            .iter()
            .map(|&key| value(key))
            .fold(f64::INFINITY, f64::min);
        let most = contenders
            .iter()
            .map(|&key| value(key))
            .fold(f64::NEG_INFINITY, f64::max);
        let margin = rounding * least.abs().max(most.abs()) + underflow;
        let slack = if drift < 1.0 {
            (drift + rounding) * magnitude + underflow
        } else {
            f64::INFINITY
        };
        let largest = f64::from(Float::to_f32(T::MAX));
        Allowed::Between(
            (mean - slack).max(least - margin).max(-largest),
            (mean + slack).min(most + margin).min(largest),
        )
    };
    (0..size).map(element).collect()
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Path {
    /// On matrix units, where the device has them.
    Tiles,
    Queries,
    /// By queries, with the keys split between workgroups.
    Split,
}

#[derive(Clone, Copy, Debug)]
struct Case {
    path: Path,
    queries: usize,
    keys: usize,
    size: usize,
    is_causal: bool,
    /// The heads of queries for each head of keys.
    group: usize,
    /// The keys at the end of a cache that are not there yet.
    absent: Option<usize>,
}

fn case(path: Path, queries: usize, keys: usize, size: usize) -> Case {
    Case {
        path,
        queries,
        keys,
        size,
        is_causal: true,
        group: 1,
        absent: None,
    }
}

impl Case {
    fn check<T: Real>(self, device: &Device) {
        let Self {
            queries,
            keys,
            size,
            group,
            ..
        } = self;
        let rng = &mut seeded((queries * keys) as u64);
        let heads = SCENES.map(|scene| scene.head::<T>(rng, group * queries, keys, size));
        let room = keys + self.absent.unwrap_or(0);
        let cache = |tensor: fn(&Head) -> &[f32]| {
            let padded = |head| {
                tensor(head)
                    .iter()
                    .copied()
                    .chain(std::iter::repeat(f32::NAN))
                    .take(room * size)
            };
            upload::<T>(device, &heads.iter().flat_map(padded).collect::<Vec<_>>())
        };
        let (q, all_queries) = upload::<T>(
            device,
            &heads
                .iter()
                .flat_map(|head| head.q.clone())
                .collect::<Vec<_>>(),
        );
        let (k, all_keys) = cache(|head| &head.k);
        let (v, all_values) = cache(|head| &head.v);

        let attention = Attention::new(2, SCENES.len() / 2 * group, queries, room, size);
        let attention = attention.key_heads(SCENES.len() / 2).causal(self.is_causal);
        let counts = device.upload(&[keys as u32; 2]).unwrap();
        let mut output = device.upload(&vec![T::ONE; q.len()]).unwrap();
        let kernels = run(device, |queue| match self.absent {
            Some(_) => attention.launch_cached(queue, &q, &k, &v, &counts, &mut output),
            None => attention.launch(queue, &q, &k, &v, &mut output),
        });
        let has = |name: &str| kernels.iter().any(|kernel| kernel == name);
        let target = device.target();
        let has_tiles = Gemm::uses_matrix_units::<T>(target)
            && target.subgroup_size >= 16
            && target.limits.shared_bytes >= 48 << 10;
        assert_eq!(
            has("attend"),
            self.path == Path::Tiles && has_tiles,
            "{self:?}"
        );
        assert_eq!(has("merge_splits"), self.path == Path::Split, "{self:?}");

        let row = |(row, query): (usize, &[f64])| {
            let hidden = if self.is_causal {
                queries - 1 - row % queries
            } else {
                0
            };
            let start = row / (group * queries) * room * size;
            let seen = start..start + keys.saturating_sub(hidden) * size;
            allowed::<T>(
                query,
                &all_keys[seen.clone()],
                &all_values[seen],
                has("attend"),
            )
        };
        let allowed: Vec<_> = all_queries.chunks(size).enumerate().flat_map(row).collect();
        assert_allowed(&output, &allowed, |at| {
            format!(
                "{self:?}, {:?}, query {}",
                SCENES[at / (group * queries * size)],
                at / size % queries
            )
        });
    }
}

#[test]
fn on_tiles() {
    let has_tiles = |device: &Device| {
        device.target().subgroup_size >= 16 && Gemm::uses_matrix_units::<f16>(device.target())
    };
    on_every_path(|device| {
        if has_tiles(device) {
            case(Path::Tiles, 18, 67, 64).check::<f16>(device);
        }
        if has_tiles(device) && is_thorough(device) {
            Case {
                group: 2,
                ..case(Path::Tiles, 7, 5, 128)
            }
            .check::<bf16>(device);
            Case {
                is_causal: false,
                ..case(Path::Tiles, 5, 9, 64)
            }
            .check::<bf16>(device);
        }
    });
}

#[test]
fn by_queries() {
    on_every_path(|device| {
        Case {
            group: 2,
            ..case(Path::Queries, 6, 5, 64)
        }
        .check::<f32>(device);
        if is_thorough(device) {
            case(Path::Queries, 3, 37, 128).check::<f16>(device);
            Case {
                is_causal: false,
                absent: Some(3),
                ..case(Path::Queries, 1, 9, 64)
            }
            .check::<bf16>(device);
        }
    });
}

#[test]
fn with_split_keys() {
    on_every_path(|device| {
        Case {
            absent: Some(470),
            ..case(Path::Split, 2, 50, 64)
        }
        .check::<f32>(device);
        if is_thorough(device) {
            Case {
                is_causal: false,
                ..case(Path::Split, 1, 513, 64)
            }
            .check::<f16>(device);
        }
    });
}

/// `Target::vulkan()` has the least room for arguments.
#[test]
fn at_the_limits_of_targets() {
    let narrow = simulator(|target| target.subgroup_size = 4);
    let wide = simulator(|target| target.subgroup_size = 128);
    on(
        [narrow, wide, Device::simulator(Target::vulkan())],
        |device| {
            Case {
                absent: Some(510),
                ..case(Path::Split, 2, 7, 64)
            }
            .check::<f32>(device);
        },
    );
}
