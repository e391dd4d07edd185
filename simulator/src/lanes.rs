//! Loops over the lanes of a subgroup.
//!
//! Each scalar operation gets a loop of its own, in which [`eval`] is inlined with the operation
//! known. The loops ignore the mask: no lane can see a value from a block in which it is inactive.

use std::cell::Cell;

use spirl_codegen::ir::{Binary, Compare, Convert, Type, Unary, eval};

use crate::JUNK;

/// A set of lanes.
pub type Mask = u128;

/// One register.
pub type Lanes = [Cell<u64>];

/// Takes the types of the operand and of the result, the result, and the operand.
pub type Map1 = fn(Type, Type, &Lanes, &Lanes);

/// Takes the type of the operands, the result, and the operands.
pub type Map2 = fn(Type, &Lanes, &Lanes, &Lanes);

/// The first `count` lanes, of which there is at least one.
pub fn first(count: usize) -> Mask {
    Mask::MAX >> (Mask::BITS as usize - count)
}

/// The lanes of a set, in order.
pub fn each(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The lanes in which a `Bool` holds. Inactive ones may hold anything that the register held
/// before.
pub fn ballot(condition: &Lanes) -> Mask {
    let mut mask: Mask = 0;
    // Half a mask at a time, since shifts of 64 bits are the cheaper.
    for half in condition.chunks(64).rev() {
        let mut word = 0;
        for lane in half.iter().rev() {
            word = word << 1 | lane.get() & 1;
        }
        mask = mask << 64 | Mask::from(word);
    }
    mask
}

/// Sets every lane.
pub fn fill(to: &Lanes, bits: u64) {
    for lane in to {
        lane.set(bits);
    }
}

/// Sets each lane from the same lane of one operand.
#[inline(always)]
pub fn map1(to: &Lanes, a: &Lanes, f: impl Fn(u64) -> u64) {
    for (to, a) in to.iter().zip(a) {
        to.set(f(a.get()));
    }
}

/// Sets each lane from the same lane of two operands.
#[inline(always)]
pub fn map2(to: &Lanes, a: &Lanes, b: &Lanes, f: impl Fn(u64, u64) -> u64) {
    for ((to, a), b) in to.iter().zip(a).zip(b) {
        to.set(f(a.get(), b.get()));
    }
}

/// Sets each lane from the same lane of three operands.
#[inline(always)]
pub fn map3(to: &Lanes, [a, b, c]: [&Lanes; 3], f: impl Fn([u64; 3]) -> u64) {
    for (((to, a), b), c) in to.iter().zip(a).zip(b).zip(c) {
        to.set(f([a.get(), b.get(), c.get()]));
    }
}

/// Matches on an operation, with `$known` a constant in each arm.
macro_rules! per_operation {
    ($op:ident: $kind:ident [$($name:ident)*], $known:ident => $map:expr) => {
        match $op {
            $($kind::$name => {
                const $known: $kind = $kind::$name;
                $map
            })*
        }
    };
}

/// A result, or junk where SPIR-V leaves it undefined.
#[inline(always)]
fn or_junk(result: Option<u64>, ty: Type) -> u64 {
    result.unwrap_or(JUNK & ty.mask())
}

/// The loop of a [`Unary`].
pub fn unary(op: Unary) -> Map1 {
    per_operation!(
        op: Unary [
            Not CountOnes ReverseBits HighestBit FNeg FAbs Floor Ceil Trunc RoundEven Sqrt
            InverseSqrt Exp2 Log2 Sin Cos
        ],
        OP => |ty, _, to, a| map1(to, a, move |a| or_junk(eval::unary(OP, ty, a), ty))
    )
}

/// The loop of a [`Convert`] between scalars.
pub fn convert(op: Convert) -> Map1 {
    per_operation!(
        op: Convert [
            Unsigned Signed Bits Float FromUnsigned FromSigned ToUnsigned ToSigned FromHalf ToHalf
        ],
        OP => |from, ty, to, a| map1(to, a, move |a| or_junk(eval::convert(OP, from, ty, a), ty))
    )
}

/// The loop of a [`Binary`].
pub fn binary(op: Binary) -> Map2 {
    per_operation!(
        op: Binary [
            Add Sub Mul UDiv URem SDiv And Or Xor Shl UShr SShr UMin UMax SMin SMax FAdd FSub FMul
            FDiv FMin FMax
        ],
        OP => |ty, to, a, b| map2(to, a, b, move |a, b| or_junk(eval::binary(OP, ty, a, b), ty))
    )
}

/// The loop of a [`Compare`].
pub fn compare(op: Compare) -> Map2 {
    per_operation!(
        op: Compare [Eq Ne ULt ULe SLt SLe FEq FNe FLt FLe],
        OP => |ty, to, a, b| map2(to, a, b, move |a, b| eval::compare(OP, ty, a, b).into())
    )
}
