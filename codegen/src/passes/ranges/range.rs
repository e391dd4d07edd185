//! What is known of one integer, and how each operation carries that along.

use crate::ir::{Binary, Compare, Convert, Type, Unary};

/// An unsigned interval, and a power of two that divides every member. A `Bool` is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: u64,
    pub high: u64,
    /// The number of low bits that are zero, 64 for zero itself.
    pub zeros: u32,
}

impl Range {
    pub fn new(low: u64, high: u64) -> Self {
        Self {
            low,
            high,
            zeros: if low == high { low.trailing_zeros() } else { 0 },
        }
    }

    pub fn exactly(value: u64) -> Self {
        Self::new(value, value)
    }

    pub fn any(ty: Type) -> Self {
        Self::new(0, ty.mask())
    }

    pub fn value(self) -> Option<u64> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn fits_32(self) -> bool {
        self.high <= u32::MAX.into()
    }

    /// Whether it reads the same as a signed integer of type `ty`.
    fn is_natural(self, ty: Type) -> bool {
        self.high <= ty.mask() >> 1
    }

    /// Adds that `zeros` low bits are zero.
    pub fn aligned(self, zeros: u32) -> Self {
        let zeros = zeros.max(self.zeros).min(64);
        let step = 1u128 << zeros;
        let high = (u128::from(self.high) / step * step) as u64;
        let low = u128::from(self.low).next_multiple_of(step).min(high.into()) as u64;
        Self {
            low,
            high,
            zeros: zeros.max(Self::new(low, high).zeros),
        }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            zeros: self.zeros.min(other.zeros),
        }
    }

    /// Where the two cannot meet, the code is unreachable and any answer will do.
    pub fn intersect(self, other: Self) -> Self {
        let low = self.low.max(other.low);
        let high = self.high.min(other.high);
        if low > high {
            self
        } else {
            Self::new(low, high).aligned(self.zeros.max(other.zeros))
        }
    }

    /// Grows by a leap, so that a loop's variable settles in a few rounds.
    pub fn widen(self, other: Self, ty: Type) -> Self {
        let stops = [
            u64::from(u32::MAX >> 1),
            u32::MAX.into(),
            ty.mask() >> 1,
            ty.mask(),
        ];
        let stop = stops
            .into_iter()
            .filter(|&stop| stop >= other.high)
            .min()
            .unwrap_or(u64::MAX)
            .min(ty.mask());
        let low = if other.low < self.low { 0 } else { self.low };
        let high = if other.high > self.high {
            stop
        } else {
            self.high
        };
        Self {
            low,
            high,
            zeros: self.zeros.min(other.zeros),
        }
    }

    pub fn unary(op: Unary, ty: Type, x: Self) -> Self {
        match op {
            Unary::Not => Self::new(ty.mask() - x.high, ty.mask() - x.low),
            Unary::CountOnes => Self::new(0, 32),
            _ => Self::any(ty),
        }
    }

    pub fn binary(op: Binary, ty: Type, x: Self, y: Self) -> Self {
        let any = Self::any(ty);
        let unless_wrapped = |low: Option<u64>, high: Option<u64>| match low.zip(high) {
            Some((low, high)) if high <= ty.mask() => Self::new(low, high),
            _ => any,
        };
        let common = x.zeros.min(y.zeros);
        let natural = x.is_natural(ty) && y.is_natural(ty);
        let ones = u64::MAX
            .checked_shr((x.high | y.high).leading_zeros())
            .unwrap_or(0);
        let (range, zeros) = match op {
            Binary::Add => (
                unless_wrapped(x.low.checked_add(y.low), x.high.checked_add(y.high)),
                common,
            ),
            Binary::Sub => (
                unless_wrapped(x.low.checked_sub(y.high), x.high.checked_sub(y.low)),
                common,
            ),
            Binary::Mul => (
                unless_wrapped(x.low.checked_mul(y.low), x.high.checked_mul(y.high)),
                x.zeros + y.zeros,
            ),
            Binary::UDiv => (Self::new(x.low / y.high.max(1), x.high / y.low.max(1)), 0),
            Binary::URem => (
                Self::new(0, x.high.min(y.high.saturating_sub(1))),
                common.min(63),
            ),
            Binary::And => (
                Self::new(
                    if ty == Type::Bool { x.low & y.low } else { 0 },
                    x.high.min(y.high),
                ),
                x.zeros.max(y.zeros),
            ),
            Binary::Or => (
                Self::new(x.low.max(y.low), ones.min(x.high.saturating_add(y.high))),
                common,
            ),
            Binary::Xor => (Self::new(0, ones), common),
            Binary::Shl | Binary::UShr | Binary::SShr if y.high >= ty.bits().into() => (any, 0),
            Binary::Shl => {
                let range = unless_wrapped(
                    x.low.checked_mul(1 << y.low),
                    x.high.checked_mul(1 << y.high),
                );
                (range, x.zeros + y.low as u32)
            }
            Binary::UShr => (
                Self::new(x.low >> y.high, x.high >> y.low),
                x.zeros.saturating_sub(y.high as u32),
            ),
            Binary::UMin => (Self::new(x.low.min(y.low), x.high.min(y.high)), common),
            Binary::UMax => (Self::new(x.low.max(y.low), x.high.max(y.high)), common),
            _ => {
                return Self::unsigned(op)
                    .filter(|_| natural)
                    .map_or(any, |op| Self::binary(op, ty, x, y));
            }
        };
        range.aligned(zeros)
    }

    /// `x - y`, given that it does not wrap.
    pub fn difference(x: Self, y: Self) -> Self {
        Self::new(x.low.saturating_sub(y.high), x.high.saturating_sub(y.low))
            .aligned(x.zeros.min(y.zeros))
    }

    /// The operation that a signed one equals on operands that are not negative.
    fn unsigned(op: Binary) -> Option<Binary> {
        match op {
            Binary::SDiv => Some(Binary::UDiv),
            Binary::SShr => Some(Binary::UShr),
            Binary::SMin => Some(Binary::UMin),
            Binary::SMax => Some(Binary::UMax),
            _ => None,
        }
    }

    pub fn compare(op: Compare, ty: Type, x: Self, y: Self) -> Self {
        let known = match op {
            Compare::Eq if x.high < y.low || y.high < x.low => Some(false),
            Compare::Eq => x.value().zip(y.value()).map(|_| true),
            Compare::SLt if !(x.is_natural(ty) && y.is_natural(ty)) => None,
            Compare::ULt | Compare::SLt => {
                (x.high < y.low || x.low >= y.high).then_some(x.high < y.low)
            }
            _ => None,
        };
        known.map_or(Self::any(Type::Bool), |holds| Self::exactly(holds.into()))
    }

    /// What the outcome of `x op y` tells of `x` and of `y`.
    pub fn assume(op: Compare, holds: bool, ty: Type, x: Self, y: Self) -> [Self; 2] {
        let any = Self::any(ty);
        let most = if op == Compare::SLt {
            ty.mask() >> 1
        } else {
            ty.mask()
        };
        // `small + gap <= large`. A signed one that may be negative bounds nothing.
        let ordered = |small: Self, large: Self, gap: u64| {
            if small.high > most {
                return [any; 2];
            }
            [
                Self::new(0, large.high.min(most).saturating_sub(gap)),
                Self::new(small.low.saturating_add(gap).min(most), most),
            ]
        };
        let apart = |x: Self, y: Self| match y.value() {
            Some(value) if value == x.low && value < x.high => Self::new(value + 1, x.high),
            Some(value) if value == x.high && value > x.low => Self::new(x.low, value - 1),
            _ => any,
        };
        match (op, holds) {
            (Compare::Eq, true) => [y, x],
            (Compare::Eq, false) => [apart(x, y), apart(y, x)],
            (Compare::ULt | Compare::SLt, true) => ordered(x, y, 1),
            (Compare::ULt | Compare::SLt, false) => {
                let [y, x] = ordered(y, x, 0);
                [x, y]
            }
            _ => [any; 2],
        }
    }

    pub fn convert(op: Convert, from: Type, to: Type, x: Self) -> Self {
        match op {
            Convert::Unsigned if x.high <= to.mask() => x,
            Convert::Signed if x.is_natural(from) => x,
            Convert::Unsigned | Convert::Signed => Self::any(to).aligned(x.zeros),
            _ => Self::any(to),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::eval;

    fn holds(range: Range, value: u64) -> bool {
        (range.low..=range.high).contains(&value) && value.trailing_zeros() >= range.zeros
    }

    /// A random value, and a random range that holds it.
    fn sample(random: &mut fastrand::Rng, ty: Type) -> (u64, Range) {
        let mut pick = || {
            let near = random.u64(..) >> random.u32(..64) << random.u32(..5);
            [near, !near, (ty.mask() >> 1).wrapping_add(near & 3)]
                [random.usize(..5).saturating_sub(2)]
                & ty.mask()
        };
        let value = pick();
        let other = pick();
        (
            value,
            Range::exactly(value).union(Range::exactly(if other % 3 == 0 { value } else { other })),
        )
    }

    #[test]
    fn every_result_lies_in_its_range() {
        use Binary::*;
        let mut random = fastrand::Rng::with_seed(1);
        let types = [Type::I8, Type::I16, Type::I32, Type::I64];
        for round in 0..40_000 {
            let ty = types[round % 4];
            let (a, x) = sample(&mut random, ty);
            let (b, y) = sample(&mut random, ty);
            for op in [
                Add, Sub, Mul, UDiv, URem, SDiv, And, Or, Xor, Shl, UShr, SShr, UMin, UMax, SMin,
                SMax,
            ] {
                let range = Range::binary(op, ty, x, y);
                assert!(
                    eval::binary(op, ty, a, b).is_none_or(|result| holds(range, result)),
                    "{op:?} {a} {x:?} {b} {y:?}"
                );
            }
            for op in [Compare::Eq, Compare::ULt, Compare::SLt] {
                let outcome = eval::compare(op, ty, a, b);
                let [left, right] = Range::assume(op, outcome, ty, x, y);
                assert!(
                    holds(Range::compare(op, ty, x, y), outcome.into()),
                    "{op:?} {a} {x:?} {b} {y:?}"
                );
                assert!(
                    holds(x.intersect(left), a) && holds(y.intersect(right), b),
                    "{op:?} {a} {x:?} {b} {y:?}"
                );
            }
            let to = types[random.usize(..4)];
            for op in [Convert::Unsigned, Convert::Signed]
                .into_iter()
                .take(if to.bits() > ty.bits() { 2 } else { 1 })
            {
                assert!(
                    eval::convert(op, ty, to, a)
                        .is_some_and(|result| holds(Range::convert(op, ty, to, x), result))
                );
            }
            assert!(a < b || holds(Range::difference(x, y), a - b));
            assert!(holds(x.widen(y, ty), a) && holds(x.widen(y, ty), b));
        }
    }
}
