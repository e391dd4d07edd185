//! The pairs of arguments on which every function is measured.

use std::f64::consts::{FRAC_PI_2, LN_2, SQRT_2};

use super::bounds::Width;

/// Rounds of random pairs, unless `SPIRL_FLOAT_SAMPLES` gives another number.
const DEFAULT_ROUNDS: u32 = 1000;

/// Special values in all pairs, the neighbours of every boundary, and random values of several
/// kinds.
pub fn inputs<T: Width>() -> Vec<[T; 2]> {
    let limits = Limits {
        epsilon: T::EPSILON.into(),
        least_normal: T::LEAST_NORMAL,
        max: T::MAX.into(),
    };
    let mut pairs = Vec::new();

    let special = limits.special_values();
    for &x in &special {
        pairs.extend(special.iter().map(|&y| [x, y]));
    }

    let mut random = Random(fastrand::Rng::with_seed(3));
    for boundary in limits.boundaries() {
        for steps in [-1.0, -0.5, 0.0, 1.0] {
            let near = boundary * (1.0 + steps * limits.epsilon);
            pairs.extend([near, -near].map(|x| [x, random.between(-4.0, 4.0)]));
        }
    }

    let rounds =
        std::env::var("SPIRL_FLOAT_SAMPLES").map_or(DEFAULT_ROUNDS, |text| text.parse().unwrap());
    for _ in 0..rounds {
        pairs.extend(limits.random_pairs(&mut random));
    }
    pairs.into_iter().map(|pair| pair.map(T::nearest)).collect()
}

struct Random(fastrand::Rng);

impl Random {
    fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.0.f64()
    }

    /// A number of either sign, whose binary exponent is between `low` and `high`.
    fn with_exponent(&mut self, low: f64, high: f64) -> f64 {
        let power = self.between(low, high).floor().exp2();
        let magnitude = power * self.between(1.0, 2.0);
        magnitude.copysign(self.between(-1.0, 1.0))
    }
}

/// The precision and the range of a float type.
#[derive(Clone, Copy)]
struct Limits {
    epsilon: f64,
    least_normal: f64,
    max: f64,
}

impl Limits {
    fn least_subnormal(self) -> f64 {
        self.least_normal * self.epsilon
    }

    fn special_values(self) -> Vec<f64> {
        let tiny = [
            0.0,
            self.least_subnormal(),
            self.least_normal / 2.0,
            self.least_normal,
        ];
        let ordinary = [0.1, 0.5, 1.0, 2.0, 2.5, 3.0, 200.0];
        let huge = [self.max, f64::INFINITY];
        // An odd and an even integer that are too large to have a fraction.
        let whole = [1.0 / self.epsilon + 1.0, 2.0 / self.epsilon];
        let magnitudes = [&tiny[..], &ordinary, &huge, &whole].concat();
        let signed = magnitudes.into_iter().flat_map(|x| [x, -x]);
        signed.chain([f64::NAN]).collect()
    }

    /// Positive arguments at which some function leaves the type's range, or changes its method.
    fn boundaries(self) -> Vec<f64> {
        let mut all = Vec::new();
        for x in [
            self.max,
            self.max * 2.0,
            self.least_normal,
            self.least_subnormal(),
        ] {
            all.extend([x.ln(), x.log2(), x.sqrt(), x]);
        }
        // Here one approximation gives way to another.
        all.extend([LN_2 / 2.0, 0.5, 0.55, 1.0, SQRT_2, 1.5, 4.0, 6.0]);
        all.extend([20.0, 40.0, 710.475, 51e3, 1e9, 0.5 / self.epsilon]);
        // The `f32`s that come closest to a multiple of π/2, on each side of where the slow path
        // starts.
        all.extend([252.898_208_618_164_06, 16_367_173.0 * 2f64.powi(72)]);
        let quarter_turns = (1..32).chain((1..64).map(|n| n * 523));
        all.extend(quarter_turns.map(|n| f64::from(n) * FRAC_PI_2));
        all
    }

    /// One random pair of each kind.
    fn random_pairs(self, random: &mut Random) -> Vec<[f64; 2]> {
        let lowest = self.least_subnormal().log2();
        let highest = self.max.log2();
        let any = random.with_exponent(lowest, highest);
        let near_one = 1.0 + random.with_exponent(self.epsilon.log2(), -1.0);
        let mut pairs = vec![
            [any, random.with_exponent(lowest, highest)],
            [any, any * random.with_exponent(-30.0, 3.0)],
            [
                random.with_exponent(-12.0, 18.0),
                random.with_exponent(-4.0, 8.0),
            ],
        ];
        // Powers that are neither zero nor infinite.
        for base in [any.abs(), near_one, random.between(0.6, 1.5)] {
            pairs.push([base, random.between(lowest, highest) / base.log2()]);
        }
        pairs.push([
            random.between(lowest, highest),
            random.between(-9.0, 9.0).round(),
        ]);
        for limit in [1.0, 7.0] {
            pairs.push([random.between(-limit, limit), random.between(-limit, limit)]);
        }
        pairs
    }
}
