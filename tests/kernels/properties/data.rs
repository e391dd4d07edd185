//! Seeded numbers of the kinds that break kernels.

use fastrand::Rng;
use spirl::prelude::*;

/// What a run of numbers is like.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// From -1 to 1, with some zeros.
    Ordinary,
    /// Ordinary, but for one that is far larger.
    Outlier,
    /// All near the top of the type's range.
    Huge,
    /// All near its bottom.
    Tiny,
    /// All at one scale, anywhere in the range.
    Scaled,
    /// Each at a scale of its own.
    Scattered,
    /// All within a few last places of one another.
    Offset,
    Constant,
    /// Ordinary, but for one or two infinities of either sign.
    Infinite,
    /// Ordinary, but for one NaN.
    Nan,
}

impl Kind {
    pub const ALL: [Self; 10] = [
        Self::Ordinary,
        Self::Outlier,
        Self::Huge,
        Self::Tiny,
        Self::Scaled,
        Self::Scattered,
        Self::Offset,
        Self::Constant,
        Self::Infinite,
        Self::Nan,
    ];

    /// Goes round all the kinds.
    pub fn nth(index: usize) -> Self {
        Self::ALL[index % Self::ALL.len()]
    }

    /// Numbers that `T` holds exactly. None is a subnormal `f32`, which a device may take for zero.
    pub fn numbers<T: Float>(self, rng: &mut Rng, len: usize) -> Vec<f32> {
        // The exponent of the type's largest number.
        let top = T::MAX.to_f32().log2().ceil().min(128.0) as i32 - 1;
        let power = |exponent: i32| 2f32.powi(exponent);
        let scale = power(rng.i32(8 - top..top));
        let centre = scale * (1.0 + rng.f32()) * sign(rng);
        let mut numbers: Vec<_> = (0..len)
            .map(|_| {
                let ordinary = if rng.u8(..8) == 0 {
                    0.0
                } else {
                    rng.f32() * sign(rng)
                };
                match self {
                    Self::Ordinary | Self::Outlier | Self::Infinite | Self::Nan => ordinary,
                    Self::Huge => ordinary * power(top),
                    Self::Tiny => ordinary * power(8 - top),
                    Self::Scaled => ordinary * scale,
                    Self::Scattered => ordinary * power(rng.i32(-top..top)),
                    Self::Offset => centre * (1.0 + 4.0 * ordinary * T::EPSILON.to_f32()),
                    Self::Constant => centre,
                }
            })
            .collect();
        let specials = match self {
            Self::Outlier => vec![power(rng.i32(8..=top.min(40))) * sign(rng)],
            Self::Infinite => (0..rng.u8(1..=2))
                .map(|_| f32::INFINITY * sign(rng))
                .collect(),
            Self::Nan => vec![f32::NAN],
            _ => Vec::new(),
        };
        // The ends are where padding meets the data.
        for special in specials {
            let positions = [0, len - 1, rng.usize(..len), rng.usize(..len)];
            numbers[positions[rng.usize(..positions.len())]] = special;
        }
        numbers
            .into_iter()
            .map(|x| T::from_f32(x).to_f32())
            .map(|x| if x.is_subnormal() { 0.0 } else { x })
            .collect()
    }
}

pub fn sign(rng: &mut Rng) -> f32 {
    if rng.bool() { 1.0 } else { -1.0 }
}

/// `SPIRL_PROPERTY_SEED` gives every test other numbers.
pub fn seeded(seed: u64) -> Rng {
    let other: u64 = std::env::var("SPIRL_PROPERTY_SEED").map_or(0, |text| text.parse().unwrap());
    Rng::with_seed(seed ^ other << 32)
}
