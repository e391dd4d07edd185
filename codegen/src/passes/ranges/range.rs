//! What is known of one integer, and how each operation carries that along.
//!
//! Every function here may err only on the wide side: its result holds every value that the
//! operation can give on members of the operands' ranges.

use crate::ir::{Binary, Compare, Convert, Type, Unary};

/// An unsigned interval, and a power of two that divides every member. A `Bool` is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: u64,
    /// The greatest member.
    pub high: u64,
    /// The number of low bits that are zero, 64 for zero itself.
    pub zeros: u32,
}

/// What the outcome of a comparison says about its operands.
pub struct Bounds {
    pub left: Range,
    pub right: Range,
}

impl Bounds {
    fn none(ty: Type) -> Self {
        Self {
            left: Range::any(ty),
            right: Range::any(ty),
        }
    }

    fn swapped(self) -> Self {
        Self {
            left: self.right,
            right: self.left,
        }
    }
}

/// The greatest value of a type that is not negative when it is read as signed.
fn signed_max(ty: Type) -> u64 {
    ty.mask() >> 1
}

/// Ranges as sets.
impl Range {
    pub fn new(low: u64, high: u64) -> Self {
        let zeros = if low == high { low.trailing_zeros() } else { 0 };
        Self { low, high, zeros }
    }

    pub fn exactly(value: u64) -> Self {
        Self::new(value, value)
    }

    pub fn truth(holds: bool) -> Self {
        Self::exactly(holds.into())
    }

    /// The indices of `count` things.
    pub fn below(count: u32) -> Self {
        Self::new(0, count.saturating_sub(1).into())
    }

    pub fn any(ty: Type) -> Self {
        Self::new(0, ty.mask())
    }

    /// The only member, if there is just one.
    pub fn value(self) -> Option<u64> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn fits_32(self) -> bool {
        self.high <= u32::MAX.into()
    }

    /// Whether every member reads the same as a signed integer of type `ty`.
    fn is_nonnegative(self, ty: Type) -> bool {
        self.high <= signed_max(ty)
    }

    /// Adds the knowledge that `zeros` low bits are zero, and rounds the ends inwards to match.
    pub fn aligned(self, zeros: u32) -> Self {
        let zeros = zeros.max(self.zeros).min(u64::BITS);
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

    /// Like [`Range::union`], but an end that moves does so by a leap, so that a loop's variable
    /// settles in a few rounds. The top leaps to the next limit that matters: that of a signed or
    /// an unsigned integer, of 32 bits or of the whole type.
    pub fn widen(self, other: Self, ty: Type) -> Self {
        let low = if other.low < self.low { 0 } else { self.low };
        let high = if other.high > self.high {
            let limits = [signed_max(Type::I32), Type::I32.mask(), signed_max(ty)];
            let above = limits.into_iter().filter(|&limit| limit >= other.high);
            above.fold(ty.mask(), u64::min)
        } else {
            self.high
        };
        let zeros = self.zeros.min(other.zeros);
        Self { low, high, zeros }
    }
}

/// The results of operations.
impl Range {
    pub fn unary(op: Unary, ty: Type, x: Self) -> Self {
        match op {
            Unary::Not => Self::new(ty.mask() - x.high, ty.mask() - x.low),
            Unary::CountOnes => Self::new(0, u32::BITS.into()),
            _ => Self::any(ty),
        }
    }

    pub fn binary(op: Binary, ty: Type, x: Self, y: Self) -> Self {
        let is_shift = matches!(op, Binary::Shl | Binary::UShr | Binary::SShr);
        if is_shift && y.high >= ty.bits().into() {
            return Self::any(ty);
        }
        let op = if x.is_nonnegative(ty) && y.is_nonnegative(ty) {
            as_unsigned(op)
        } else {
            op
        };
        Self::binary_interval(op, ty, x, y).aligned(Self::binary_zeros(op, x, y))
    }

    fn binary_interval(op: Binary, ty: Type, x: Self, y: Self) -> Self {
        let unless_wrapped = |low: Option<u64>, high: Option<u64>| match (low, high) {
            (Some(low), Some(high)) if high <= ty.mask() => Self::new(low, high),
            _ => Self::any(ty),
        };
        // This has every bit that a member of either operand may have.
        let all_bits = u64::MAX
            .checked_shr((x.high | y.high).leading_zeros())
            .unwrap_or(0);
        match op {
            Binary::Add => unless_wrapped(x.low.checked_add(y.low), x.high.checked_add(y.high)),
            Binary::Sub => unless_wrapped(x.low.checked_sub(y.high), x.high.checked_sub(y.low)),
            Binary::Mul => unless_wrapped(x.low.checked_mul(y.low), x.high.checked_mul(y.high)),
            Binary::UDiv => Self::new(x.low / y.high.max(1), x.high / y.low.max(1)),
            Binary::URem => Self::new(0, x.high.min(y.high.saturating_sub(1))),
            Binary::And if ty == Type::Bool => Self::new(x.low & y.low, x.high & y.high),
            Binary::And => Self::new(0, x.high.min(y.high)),
            Binary::Or => {
                let sum = x.high.saturating_add(y.high);
                Self::new(x.low.max(y.low), all_bits.min(sum))
            }
            Binary::Xor => Self::new(0, all_bits),
            Binary::Shl => {
                let low = x.low.checked_mul(1 << y.low);
                let high = x.high.checked_mul(1 << y.high);
                unless_wrapped(low, high)
            }
            Binary::UShr => Self::new(x.low >> y.high, x.high >> y.low),
            Binary::UMin => Self::new(x.low.min(y.low), x.high.min(y.high)),
            Binary::UMax => Self::new(x.low.max(y.low), x.high.max(y.high)),
            _ => Self::any(ty),
        }
    }

    /// The low zero bits of a result. They hold even if the operation wraps.
    fn binary_zeros(op: Binary, x: Self, y: Self) -> u32 {
        use Binary::*;
        let common = x.zeros.min(y.zeros);
        match op {
            Add | Sub | Or | Xor | UMin | UMax => common,
            URem => common.min(u64::BITS - 1),
            Mul => x.zeros + y.zeros,
            And => x.zeros.max(y.zeros),
            Shl => x.zeros + y.low as u32,
            UShr => x.zeros.saturating_sub(y.high as u32),
            _ => 0,
        }
    }

    /// `x - y`, given that it does not wrap.
    pub fn difference(x: Self, y: Self) -> Self {
        let interval = Self::new(x.low.saturating_sub(y.high), x.high.saturating_sub(y.low));
        interval.aligned(x.zeros.min(y.zeros))
    }

    /// The `Bool` that a comparison of operands of type `ty` gives.
    pub fn compare(op: Compare, ty: Type, x: Self, y: Self) -> Self {
        let is_unsigned_less = match op {
            Compare::ULt => true,
            Compare::SLt => x.is_nonnegative(ty) && y.is_nonnegative(ty),
            _ => false,
        };
        match op {
            Compare::Eq if x.high < y.low || y.high < x.low => Self::truth(false),
            Compare::Eq if x.value().is_some() && y.value().is_some() => Self::truth(true),
            _ if is_unsigned_less && x.high < y.low => Self::truth(true),
            _ if is_unsigned_less && x.low >= y.high => Self::truth(false),
            _ => Self::any(Type::Bool),
        }
    }

    pub fn convert(op: Convert, from: Type, to: Type, x: Self) -> Self {
        match op {
            Convert::Unsigned if x.high <= to.mask() => x,
            Convert::Signed if x.is_nonnegative(from) => x,
            Convert::Unsigned | Convert::Signed => Self::any(to).aligned(x.zeros),
            _ => Self::any(to),
        }
    }
}

/// The operation that a signed one equals on operands that are not negative.
fn as_unsigned(op: Binary) -> Binary {
    match op {
        Binary::SDiv => Binary::UDiv,
        Binary::SShr => Binary::UShr,
        Binary::SMin => Binary::UMin,
        Binary::SMax => Binary::UMax,
        op => op,
    }
}

/// What comparisons say about their operands.
impl Range {
    /// What follows from `x op y` coming out as `holds`.
    pub fn assume(op: Compare, holds: bool, ty: Type, x: Self, y: Self) -> Bounds {
        let max = match op {
            Compare::SLt => signed_max(ty),
            _ => ty.mask(),
        };
        match (op, holds) {
            (Compare::Eq, true) => Bounds { left: y, right: x },
            (Compare::Eq, false) => Bounds {
                left: x.without(y, ty),
                right: y.without(x, ty),
            },
            (Compare::ULt | Compare::SLt, true) => Self::assume_gap(x, 1, y, max, ty),
            (Compare::ULt | Compare::SLt, false) => Self::assume_gap(y, 0, x, max, ty).swapped(),
            _ => Bounds::none(ty),
        }
    }

    /// What follows from `lesser + gap <= greater`, in a comparison whose greatest value is `max`.
    fn assume_gap(lesser: Self, gap: u64, greater: Self, max: u64, ty: Type) -> Bounds {
        let may_be_negative = lesser.high > max;
        if may_be_negative {
            return Bounds::none(ty);
        }
        Bounds {
            left: Self::new(0, greater.high.min(max).saturating_sub(gap)),
            right: Self::new(lesser.low.saturating_add(gap).min(max), max),
        }
    }

    /// A bound on a member that differs from one of `other`. An interval can lose only an end.
    fn without(self, other: Self, ty: Type) -> Self {
        match other.value() {
            Some(value) if value == self.low && value < self.high => {
                Self::new(value + 1, self.high)
            }
            Some(value) if value == self.high && value > self.low => Self::new(self.low, value - 1),
            _ => Self::any(ty),
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::ir::eval;

    const TYPES: [Type; 4] = [Type::I8, Type::I16, Type::I32, Type::I64];

    fn contains(range: Range, value: u64) -> bool {
        (range.low..=range.high).contains(&value) && value.trailing_zeros() >= range.zeros
    }

    /// A value, and a range that holds it.
    #[derive(Clone, Copy, Debug)]
    struct Sample {
        value: u64,
        range: Range,
    }

    /// A value of any magnitude, often aligned, and often near where a type wraps.
    fn random_value(rng: &mut Rng, ty: Type) -> u64 {
        let any_size = rng.u64(..) >> rng.u32(..64) << rng.u32(..5);
        let value = match rng.u32(..5) {
            0 => !any_size,
            1 => signed_max(ty).wrapping_add(any_size & 3),
            _ => any_size,
        };
        value & ty.mask()
    }

    fn random_sample(rng: &mut Rng, ty: Type) -> Sample {
        let value = random_value(rng, ty);
        let is_exact = rng.u32(..3) == 0;
        let other_end = if is_exact {
            value
        } else {
            random_value(rng, ty)
        };
        let range = Range::exactly(value).union(Range::exactly(other_end));
        Sample { value, range }
    }

    fn for_random_pairs(test: impl Fn(Type, Sample, Sample)) {
        let mut rng = Rng::with_seed(1);
        for ty in TYPES {
            for _ in 0..10_000 {
                test(ty, random_sample(&mut rng, ty), random_sample(&mut rng, ty));
            }
        }
    }

    #[test]
    fn the_result_of_arithmetic_lies_in_its_range() {
        use Binary::*;
        let ops = [
            Add, Sub, Mul, UDiv, URem, SDiv, And, Or, Xor, Shl, UShr, SShr, UMin, UMax, SMin, SMax,
        ];
        for_random_pairs(|ty, x, y| {
            for op in ops {
                if let Some(result) = eval::binary(op, ty, x.value, y.value) {
                    let range = Range::binary(op, ty, x.range, y.range);
                    assert!(contains(range, result), "{op:?} {x:?} {y:?}");
                }
            }
            if let Some(difference) = x.value.checked_sub(y.value) {
                assert!(contains(Range::difference(x.range, y.range), difference));
            }
            let flipped = !x.value & ty.mask();
            assert!(contains(Range::unary(Unary::Not, ty, x.range), flipped));
        });
    }

    #[test]
    fn a_comparison_rules_out_neither_its_outcome_nor_its_operands() {
        for_random_pairs(|ty, x, y| {
            for op in [Compare::Eq, Compare::ULt, Compare::SLt] {
                let holds = eval::compare(op, ty, x.value, y.value);
                let outcome = Range::compare(op, ty, x.range, y.range);
                let bounds = Range::assume(op, holds, ty, x.range, y.range);
                let is_sound = contains(outcome, holds.into())
                    && contains(x.range.intersect(bounds.left), x.value)
                    && contains(y.range.intersect(bounds.right), y.value);
                assert!(is_sound, "{op:?} {x:?} {y:?}");
            }
        });
    }

    #[test]
    fn the_result_of_a_conversion_lies_in_its_range() {
        for_random_pairs(|from, x, _| {
            for to in TYPES {
                let is_sound = |op| {
                    let result = eval::convert(op, from, to, x.value).unwrap();
                    contains(Range::convert(op, from, to, x.range), result)
                };
                assert!(is_sound(Convert::Unsigned), "{x:?} to {to}");
                if to.bits() > from.bits() {
                    assert!(is_sound(Convert::Signed), "{x:?} to {to}");
                }
            }
        });
    }

    #[test]
    fn widening_keeps_both_ranges() {
        for_random_pairs(|ty, x, y| {
            let widened = x.range.widen(y.range, ty);
            assert!(contains(widened, x.value) && contains(widened, y.value));
        });
    }
}
