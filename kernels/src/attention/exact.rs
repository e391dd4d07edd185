//! Attention for one query, slowly, on any numbers.
//!
//! The fast kernels are right for ordinary numbers, and can tell when they have met others: a score
//! beyond their range, a sum that overflows, or an infinite value times the zero weight of a hidden
//! key. Such a query is taken again here. One subgroup finds its greatest score, and then weighs
//! the values. It reads no hidden key.

use spirl::prelude::*;

use super::Problem;
use crate::Real;

const RUN: usize = 8;

/// The most elements of a head that one lane sums.
const MOST: usize = 8;

/// The values that a subgroup has in flight at once. No subgroup has fewer lanes.
const KEYS: usize = 4;

/// 2⁻⁷⁰. With both factors this much smaller, no dot product of two heads can overflow.
const SHRINK: f32 = 1.0 / (1u128 << 70) as f32;

/// 2³³. With weights this much smaller, no sum of values can overflow.
const HEADROOM: f32 = (1u64 << 33) as f32;

/// The exponent of 2 below which a weight is zero in `f64` too.
const LEAST_EXPONENT: f32 = -1075.0;

/// The three inputs.
#[derive(DeviceType, Clone, Copy)]
pub struct Inputs<'a, T: 'a> {
    pub q: &'a [T],
    pub k: &'a [T],
    pub v: &'a [T],
}

/// A dot product, which may lie beyond the range of `f32`. At most one field is not zero.
#[derive(DeviceType, Clone, Copy)]
struct Score {
    /// Its value times [`SHRINK`] squared, if it does lie beyond.
    coarse: f32,
    fine: f32,
}

#[device]
impl Score {
    fn new<T: Real, const HEAD: usize>(query: &[T], key: &[T]) -> Self {
        let mut plain = 0.0f32;
        let mut shrunk = 0.0f32;
        for at in (0..HEAD).step_by(RUN) {
            let xs = Vector::<T, RUN>::load(&query[at..])
                .to_array()
                .map(Float::to_f32);
            let ys = Vector::<T, RUN>::load(&key[at..])
                .to_array()
                .map(Float::to_f32);
            #[unroll]
            for i in 0..RUN {
                plain = xs[i].mul_add(ys[i], plain);
                // What multiplies an infinity must not shrink to zero.
                let shrink = if xs[i].is_finite() && ys[i].is_finite() {
                    SHRINK
                } else {
                    1.0
                };
                shrunk = (xs[i] * shrink).mul_add(ys[i] * shrink, shrunk);
            }
        }
        // Terms that overflow may still cancel.
        let fine = if plain.is_finite() {
            plain
        } else {
            shrunk / SHRINK / SHRINK
        };
        if fine.is_finite() {
            Self { coarse: 0.0, fine }
        } else {
            Self {
                coarse: shrunk,
                fine: 0.0,
            }
        }
    }

    fn exceeds(self, other: Self) -> bool {
        self.coarse > other.coarse || self.coarse == other.coarse && self.fine > other.fine
    }

    /// The exponent of 2 in this score's weight. Beyond the range of `f32`, the least difference
    /// leaves no weight.
    fn exponent(self, greatest: Self, scale: f32) -> f32 {
        if self.coarse == greatest.coarse {
            (self.fine - greatest.fine) * scale
        } else {
            f32::MIN
        }
    }
}

/// The greatest of `count` scores, or `None` if their softmax is NaN. Each lane takes a share of
/// them, and `score` repeats the last for lanes past the end.
#[device]
fn greatest(count: usize, score: impl Fn(usize) -> Score) -> Option<Score> {
    let mut own = Score {
        coarse: f32::NEG_INFINITY,
        fine: 0.0,
    };
    for first in (0..count).step_by(subgroup::size()) {
        let next = score(first + subgroup::lane());
        if subgroup::any(next.coarse.is_nan()) {
            return None;
        }
        if next.exceeds(own) {
            own = next;
        }
    }
    let coarse = subgroup::max(own.coarse);
    let fine = subgroup::max(if own.coarse == coarse {
        own.fine
    } else {
        f32::MIN
    });
    if coarse.is_finite() {
        Some(Score { coarse, fine })
    } else {
        None
    }
}

/// A weighted sum of one element of the values.
#[derive(DeviceType, Clone, Copy)]
struct Sum {
    plain: f32,
    /// The same over [`HEADROOM`], for when that overflows.
    shrunk: f32,
}

#[device]
impl Sum {
    /// `weight` is 2 to the power `exponent`.
    fn add(self, value: f32, weight: f32, exponent: f32) -> Self {
        // An infinite value outweighs a weight that is merely too small for `f32`.
        let weight = if !value.is_finite() && exponent > LEAST_EXPONENT {
            1.0
        } else {
            weight
        };
        Self {
            plain: weight.mul_add(value, self.plain),
            shrunk: weight.mul_add(value / HEADROOM, self.shrunk),
        }
    }

    fn mean(self, total: f32) -> f32 {
        if self.plain.is_finite() {
            self.plain / total
        } else if self.shrunk.is_finite() {
            // A mean of finite values is finite, however it rounds.
            (self.shrunk / total * HEADROOM).clamp(f32::MIN, f32::MAX)
        } else {
            self.shrunk
        }
    }
}

/// The part of the output that a subgroup writes: `len` elements of one query, from `first` on.
#[derive(DeviceType, Clone, Copy)]
pub struct Part {
    pub head: u32,
    pub token: u32,
    pub first: usize,
    /// Known at compile time.
    pub len: usize,
}

/// Writes a part of the output. A whole subgroup calls this.
#[device]
pub fn attend<T: Real, const HEAD: usize>(
    inputs: Inputs<'_, T>,
    output: &mut [T],
    problem: Problem,
    is_causal: bool,
    part: Part,
) {
    let start = problem.queries.start(part.head)
        + part.token as usize * problem.queries.token_stride as usize;
    let first_key = problem.keys.start(problem.key_head(part.head));
    let count = problem.visible(part.token, is_causal) as usize;
    // A key past the end is read as the last one, and is not added.
    let key_start =
        |key: usize| first_key + key.min(count - 1) * problem.keys.token_stride as usize;
    let score = |key: usize| {
        Score::new::<T, HEAD>(
            &inputs.q[start..][..HEAD],
            &inputs.k[key_start(key)..][..HEAD],
        )
    };
    let output = &mut output[start + part.first..][..part.len];
    let lanes = subgroup::size();
    let held = part.len.div_ceil(lanes);

    let Some(greatest) = greatest(count, score) else {
        for element in (subgroup::lane()..part.len).step_by(lanes) {
            output[element] = if count == 0 { T::ZERO } else { T::NAN };
        }
        return;
    };

    let load = |key: usize| -> [f32; MOST] {
        let values = &inputs.v[key_start(key) + part.first..][..part.len];
        std::array::from_fn(|i| {
            Float::to_f32(values[(i % held * lanes + subgroup::lane()) % part.len])
        })
    };
    let mut total = 0.0;
    let mut sums = [Sum {
        plain: 0.0,
        shrunk: 0.0,
    }; MOST];
    for first in (0..count).step_by(lanes) {
        let own_exponent = score(first + subgroup::lane()).exponent(greatest, problem.scale);
        let own_weight = own_exponent.exp2();
        for key in (first..count.min(first + lanes)).step_by(KEYS) {
            let values: [_; KEYS] = std::array::from_fn(|j| load(key + j));
            #[unroll]
            for j in 0..KEYS {
                let (weight, exponent) =
                    subgroup::shuffle((own_weight, own_exponent), key + j - first);
                if key + j < count {
                    total += weight;
                    sums = std::array::from_fn(|i| sums[i].add(values[j][i], weight, exponent));
                }
            }
        }
    }
    #[unroll]
    for i in 0..held {
        if let Some(element) = output.get_mut(i * lanes + subgroup::lane()) {
            *element = T::from_f32(sums[i].mean(total));
        }
    }
}
