//! Attention. Each head of keys holds one scene, so one launch meets them all, and none may disturb
//! its neighbours.

use spirl::prelude::*;
use spirl_kernels::{Attention, Gemm, Real};
use spirl_test_support::*;

use super::{
    Allowed, EPSILON, TINY, Terms, assert_allowed, data::seeded, greatest, is_thorough, least,
    on_every_path, run, scene::SCENES,
};
use crate::kernels::{epsilon, upload};

/// The scenes are shared between this many items of a batch.
const BATCH: usize = 2;

/// A key whose score is this far below the greatest has no weight in `f32`.
const NEGLIGIBLE: f64 = 200.0;

/// The score of one key for one query.
struct Score {
    value: f64,
    /// How far off a device's may be.
    error: f64,
}

impl Score {
    fn of(query: &[f64], key: &[f64]) -> Self {
        let root = (query.len() as f64).sqrt();
        let terms = Terms::of(query.iter().zip(key).map(|(x, y)| x * y / root));
        Self {
            value: terms.sum,
            error: (terms.count + 4.0) * EPSILON * terms.magnitude,
        }
    }
}

/// The softmax of one query's scores, and how far a device may stray from it.
struct Weights {
    /// The weight of each key, before they are divided by their sum.
    weights: Vec<f64>,
    /// The keys that could have some weight, given the errors of the scores.
    contenders: Vec<usize>,
    /// The relative error of a weight that comes from the errors of the scores.
    drift: f64,
    /// The relative error that comes from all later arithmetic.
    rounding: f64,
    /// A device may take any smaller weight for zero.
    least_weight: f64,
}

impl Weights {
    fn new<T: Real>(scores: &[Score], is_on_tiles: bool) -> Self {
        let top = greatest(scores.iter().map(|score| score.value));
        let weights = scores
            .iter()
            .map(|score| (score.value - top).exp())
            .collect();

        let least_top = greatest(scores.iter().map(|score| score.value - score.error));
        let mut contenders = Vec::new();
        let mut drift: f64 = 0.0;
        for (key, score) in scores.iter().enumerate() {
            if score.value + score.error >= least_top - NEGLIGIBLE {
                contenders.push(key);
                drift = drift.max((2.0 * score.error).exp_m1());
            }
        }

        // The constant allows for the device's exponential.
        let mut rounding = (scores.len() as f64 + 300.0) * EPSILON;
        let mut least_weight = TINY;
        // Matrix units take the weights rounded to `T`.
        if is_on_tiles {
            rounding += epsilon::<T>() / 2.0;
            if Float::to_f32(T::MAX) == f16::MAX.to_f32() {
                least_weight = 2f64.powi(-39);
            }
        }
        Self {
            weights,
            contenders,
            drift,
            rounding,
            least_weight,
        }
    }

    fn mean(&self, values: impl Iterator<Item = f64>) -> f64 {
        let weighted = values
            .zip(&self.weights)
            .map(|(value, weight)| weight * value);
        weighted.sum::<f64>() / self.weights.iter().sum::<f64>()
    }

    /// What one element of the output may be, given that element of each key's value.
    fn allowed<T: Real>(&self, values: &[f64]) -> Allowed {
        let mean = self.mean(values.iter().copied());
        if !mean.is_finite() {
            return Allowed::around(mean, 0.0);
        }
        let magnitudes = || values.iter().map(|value| value.abs());
        let underflow: f64 = magnitudes().map(|x| self.least_weight * x + TINY).sum();
        let slack = if self.drift < 1.0 {
            (self.drift + self.rounding) * self.mean(magnitudes()) + underflow
        } else {
            f64::INFINITY
        };

        let lowest = least(self.contenders.iter().map(|&key| values[key]));
        let highest = greatest(self.contenders.iter().map(|&key| values[key]));
        let margin = self.rounding * lowest.abs().max(highest.abs()) + underflow;
        let largest = f64::from(Float::to_f32(T::MAX));
        Allowed::Between {
            least: (mean - slack).max(lowest - margin).max(-largest),
            most: (mean + slack).min(highest + margin).min(largest),
        }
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
    if keys.is_empty() {
        return vec![Allowed::exactly(0.0); size];
    }
    let scores: Vec<_> = keys.chunks(size).map(|key| Score::of(query, key)).collect();
    let weights = Weights::new::<T>(&scores, is_on_tiles);
    let mut allowed = Vec::new();
    for i in 0..size {
        let elements: Vec<_> = values.chunks(size).map(|value| value[i]).collect();
        allowed.push(weights.allowed::<T>(&elements));
    }
    allowed
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Path {
    /// On matrix units, where the device has them.
    Tiles,
    Queries,
    /// By queries, with the keys split between workgroups.
    Split,
    /// The same in one launch, whose last workgroup merges the splits.
    Brief,
    /// On matrix units, with a group's queries in one tile and the keys split.
    Together,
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

/// A causal case, with one head of queries for each head of keys and no cache.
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
    fn unmasked(self) -> Self {
        Self {
            is_causal: false,
            ..self
        }
    }

    fn grouped(self, group: usize) -> Self {
        Self { group, ..self }
    }

    fn cached(self, absent: usize) -> Self {
        Self {
            absent: Some(absent),
            ..self
        }
    }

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
        let mut q = Vec::new();
        let mut k = Vec::new();
        let mut v = Vec::new();
        // Reading a key that is not there yet would spoil the output.
        let absent = vec![f32::NAN; (room - keys) * size];
        for head in &heads {
            q.extend(&head.q);
            k.extend(head.k.iter().chain(&absent));
            v.extend(head.v.iter().chain(&absent));
        }
        let (q, all_queries) = upload::<T>(device, &q);
        let (k, all_keys) = upload::<T>(device, &k);
        let (v, all_values) = upload::<T>(device, &v);

        let key_heads = SCENES.len() / BATCH;
        let attention = Attention::new(BATCH, key_heads * group, queries, room, size)
            .key_heads(key_heads)
            .causal(self.is_causal);
        let counts = device.upload(&[keys as u32; BATCH]).unwrap();
        let mut output = device.upload(&vec![T::ONE; q.len()]).unwrap();
        let kernels = run(device, |queue| match self.absent {
            Some(_) => attention.launch_cached(queue, &q, &k, &v, &counts, &mut output),
            None => attention.launch(queue, &q, &k, &v, &mut output),
        });
        let has = |name: &str| kernels.iter().any(|kernel| kernel == name);
        let target = device.target();
        let is_cpu = device.info().kind == spirl::DeviceKind::Cpu;
        let has_tiles = Gemm::uses_matrix_units::<T>(target)
            && target.subgroup_size >= if is_cpu { 16 } else { 8 }
            && target.limits.shared_bytes >= 48 << 10;
        let is_on_tiles = has("attend");
        assert_eq!(
            is_on_tiles,
            self.path == Path::Tiles && has_tiles,
            "{self:?}"
        );
        let is_together = self.path == Path::Together;
        assert_eq!(has("attend_together"), is_together, "{self:?}");
        assert_eq!(
            has("merge_splits"),
            is_together || self.path == Path::Split,
            "{self:?}"
        );
        assert_eq!(has("clear_tickets"), self.path == Path::Brief, "{self:?}");
        let is_on_tiles = is_on_tiles || is_together;

        let mut bounds = Vec::new();
        for (row, query) in all_queries.chunks(size).enumerate() {
            let hidden = if self.is_causal {
                queries - 1 - row % queries
            } else {
                0
            };
            let start = row / (group * queries) * room * size;
            let len = keys.saturating_sub(hidden) * size;
            let seen_keys = &all_keys[start..][..len];
            let seen_values = &all_values[start..][..len];
            bounds.extend(allowed::<T>(query, seen_keys, seen_values, is_on_tiles));
        }
        assert_allowed(&output, &bounds, |at| {
            let scene = SCENES[at / (group * queries * size)];
            format!("{self:?}, {scene:?}, query {}", at / size % queries)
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
            case(Path::Tiles, 7, 5, 128)
                .grouped(2)
                .check::<bf16>(device);
            case(Path::Tiles, 5, 9, 64).unmasked().check::<bf16>(device);
            case(Path::Tiles, 5, 9, 136).cached(4).check::<f16>(device);
        }
    });
}

#[test]
fn by_queries() {
    on_every_path(|device| {
        case(Path::Queries, 6, 5, 64)
            .grouped(2)
            .check::<f32>(device);
        if is_thorough(device) {
            case(Path::Queries, 3, 37, 128).check::<f16>(device);
            case(Path::Queries, 2, 5, 200).check::<bf16>(device);
            case(Path::Queries, 1, 9, 64)
                .unmasked()
                .cached(3)
                .check::<bf16>(device);
        }
    });
}

#[test]
fn with_split_keys() {
    on_every_path(|device| {
        case(Path::Split, 2, 50, 64)
            .cached(470)
            .check::<f32>(device);
        if is_thorough(device) {
            case(Path::Split, 2, 513, 64)
                .unmasked()
                .check::<f16>(device);
        }
    });
}

#[test]
fn briefly() {
    on_every_path(|device| {
        if is_thorough(device) && super::has_tiles(device) {
            case(Path::Brief, 1, 195, 136)
                .cached(400)
                .check::<bf16>(device);
        }
    });
}

#[test]
fn few_queries_together() {
    on_every_path(|device| {
        if !super::has_tiles(device) {
            return;
        }
        // Most of the splits have no key yet.
        case(Path::Together, 4, 37, 64)
            .grouped(2)
            .cached(350)
            .check::<f16>(device);
        if is_thorough(device) {
            case(Path::Together, 2, 259, 128)
                .grouped(2)
                .unmasked()
                .check::<bf16>(device);
            // Some of these queries see no key.
            case(Path::Together, 35, 33, 64)
                .grouped(2)
                .cached(230)
                .check::<f16>(device);
        }
    });
}

/// `Target::vulkan()` has the least room for arguments.
#[test]
fn at_the_limits_of_targets() {
    let narrow = simulator(|target| target.subgroup_size = 4);
    let wide = simulator(|target| target.subgroup_size = 128);
    let plain = Device::simulator(Target::vulkan());
    on([narrow, wide, plain], |device| {
        case(Path::Split, 2, 7, 64).cached(510).check::<f32>(device);
    });
}
