//! Attention for one query, slowly, on any numbers.
//!
//! The fast kernels are right for ordinary numbers, and can tell when they have met others: a score
//! beyond their range, a sum that overflows, or an infinite value times the zero weight of a hidden
//! key. Such a query is taken again here. One subgroup finds its greatest score, and then weighs
//! the values. It uses no hidden key.

use spirl::prelude::*;

use super::{mask::Mask, problem::Head};
use crate::Real;

const RUN: usize = 8;

/// The most elements of a head that one lane sums.
pub const MOST_HELD: usize = 4;

/// The values that a subgroup has in flight at once. No subgroup has fewer lanes.
const KEYS: usize = 4;

/// 2⁻⁷⁰. With both factors this much smaller, no dot product of two heads can overflow.
const SHRINK: f32 = 1.0 / (1u128 << 70) as f32;

/// 2³³. With weights this much smaller, no sum of values can overflow.
const HEADROOM: f32 = (1u64 << 33) as f32;

/// The exponent of 2 below which a weight is zero in `f64` too.
const LEAST_EXPONENT: f32 = -1075.0;

/// A dot product, which may lie beyond the range of `f32`. At most one field is not zero.
#[derive(DeviceType, Clone, Copy)]
struct Score {
    /// Its value times [`SHRINK`] squared, if it does lie beyond.
    coarse: f32,
    fine: f32,
}

#[device]
impl Score {
    fn new<T: Real>(query: &[T], key: &[T]) -> Self {
        let mut plain = 0.0f32;
        let mut shrunk = 0.0f32;
        for at in (0..query.len()).step_by(RUN) {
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

    /// A score that is no more than an `f32`.
    fn of(value: f32) -> Self {
        let is_finite = value.is_finite();
        Self {
            coarse: if is_finite { 0.0 } else { value },
            fine: if is_finite { value } else { 0.0 },
        }
    }

    /// The score times `scale`, which may be infinite.
    fn scaled(self, scale: f32) -> f32 {
        if self.coarse == 0.0 {
            self.fine * scale
        } else {
            self.coarse / SHRINK * scale / SHRINK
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

/// The greatest of `count` scores, of which the hidden ones are `None`. If there is no softmax, the
/// error is what stands for one: zero where all are hidden, and otherwise NaN.
///
/// Each lane takes a share of the scores, and `score` repeats the last for lanes past the end.
#[device]
fn greatest(count: usize, score: impl Fn(usize) -> Option<Score>) -> Result<Score, f32> {
    let mut own = Score::of(f32::NEG_INFINITY);
    let mut has_seen = false;
    let mut has_nan = false;
    for first in (0..count).step_by(subgroup::size()) {
        if let Some(next) = score(first + subgroup::lane()) {
            has_seen = true;
            has_nan |= next.coarse.is_nan();
            if next.exceeds(own) {
                own = next;
            }
        }
        if subgroup::any(has_nan) {
            return Err(f32::NAN);
        }
    }
    let coarse = subgroup::max(own.coarse);
    let fine = subgroup::max(if own.coarse == coarse {
        own.fine
    } else {
        f32::MIN
    });
    if coarse.is_finite() {
        Ok(Score { coarse, fine })
    } else if subgroup::any(has_seen) {
        Err(f32::NAN)
    } else {
        Err(0.0)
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

/// The part of the output that a subgroup writes: elements of one query from `first` on, as far as
/// the head goes.
#[derive(DeviceType, Clone, Copy)]
pub struct Part {
    pub query: u32,
    pub first: usize,
    /// The elements for each lane, which is known at compile time.
    pub held: usize,
}

/// Writes a part of the output. A whole subgroup calls this.
#[device]
pub fn attend<T: Real, M: Mask<X>, X: Copy>(head: Head<'_, T, M, X>, part: Part, output: &mut [T]) {
    let inputs = head.inputs;
    let size = head.form.head_size;
    let start = head.query_start(part.query);
    let keys = head.needed(part.query);
    let count = keys.len() as usize;
    // A key past the end is read as the last one, and is not added.
    let key_at = |index: usize| keys.first + index.min(count - 1) as u32;
    let score = |index: usize| {
        let key = key_at(index);
        let dot = Score::new(
            &inputs.q[start..][..size],
            &inputs.k[head.key_start(key)..][..size],
        );
        if !head.is_masked() {
            return Some(dot);
        }
        let scaled = dot.scaled(inputs.problem.scale);
        Some(Score::of(head.masked(scaled, part.query, key)?))
    };
    let output = &mut output[start..][..size];
    let lanes = subgroup::size();
    let element = |i: usize| part.first + i * lanes + subgroup::lane();

    let greatest = match greatest(count, score) {
        Ok(greatest) => greatest,
        Err(filler) => {
            for i in 0..part.held {
                if let Some(element) = output.get_mut(element(i)) {
                    *element = T::from_f32(filler);
                }
            }
            return;
        }
    };

    let load = |index: usize| -> [f32; MOST_HELD] {
        let values = &inputs.v[head.key_start(key_at(index))..][..size];
        std::array::from_fn(|i| Float::to_f32(values[element(i % part.held).min(size - 1)]))
    };
    let mut total = 0.0;
    let mut sums = [Sum {
        plain: 0.0,
        shrunk: 0.0,
    }; MOST_HELD];
    for first in (0..count).step_by(lanes) {
        let own_score = score(first + subgroup::lane());
        let own_exponent = own_score
            .unwrap_or(greatest)
            .exponent(greatest, head.exponent_scale());
        let own = (own_score.is_some(), own_exponent.exp2(), own_exponent);
        for index in (first..count.min(first + lanes)).step_by(KEYS) {
            let values: [_; KEYS] = std::array::from_fn(|j| load(index + j));
            #[unroll]
            for j in 0..KEYS {
                let (is_seen, weight, exponent) = subgroup::shuffle(own, index + j - first);
                if index + j < count && (is_seen || !head.is_masked()) {
                    total += weight;
                    sums = std::array::from_fn(|i| sums[i].add(values[j][i], weight, exponent));
                }
            }
        }
    }
    #[unroll]
    for i in 0..part.held {
        if let Some(element) = output.get_mut(element(i)) {
            *element = T::from_f32(sums[i].mean(total));
        }
    }
}
