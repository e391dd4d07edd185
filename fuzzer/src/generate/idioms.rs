//! The sequences that the lowering makes of the integers' methods. Drivers look for just these, to
//! turn them into single instructions, and most of their faults are there.

use spirl_codegen::ir::{Binary, Compare, Convert, Type, Unary};

use super::draft::Term;

/// Gives an integer of its operand's type.
pub const OF_ONE: &[fn(Term<'_>) -> Term<'_>] = &[
    |x| -x,
    |x| !x,
    |x| x & 1,
    |x| x * x,
    |x| x & (x - 1),
    |x| x & -x,
    |x| x.is_negative().select(-x, x),
    |x| x.binary(Binary::SShr, x.bits() - 1),
    |x| x.equals(0).select(x, x - 1),
    |x| count_ones(x).resize(x.ty()),
    |x| count_ones(!x).resize(x.ty()),
    |x| count_ones(!x & (x - 1)).resize(x.ty()),
    |x| x.like(x.bits()) - bit_length(x).resize(x.ty()),
    |x| x.like(x.bits()) - bit_length(!x).resize(x.ty()),
    |x| rotate_left(x, x.like(8 % x.bits())),
    |x| x.binary(Binary::SShr, x.bits() - 1) | flag(x.like(0).compare(Compare::SLt, x), x),
    |x| (x << (x.bits() - 1)).binary(Binary::SShr, x.bits() - 1),
    |x| (x << (x.bits() / 2)).binary(Binary::SShr, x.bits() / 2),
    |x| x.binary(Binary::SMin, 0x7f).binary(Binary::SMax, !0x7f),
    |x| ((x & 0xff) << (8 % x.bits())) | ((x >> (8 % x.bits())) & 0xff),
    signum,
    swap_bytes,
    reverse_bits,
    next_power_of_two,
];

/// Gives an integer of its operands' type.
pub const OF_TWO: &[for<'d> fn(Term<'d>, Term<'d>) -> Term<'d>] = &[
    |x, y| x * (y & 1),
    |x, y| x & !y,
    |x, y| (x + y).is_below(x).select(x.like(u64::MAX), x + y),
    |x, y| x.is_below(y).select(x.like(0), x - y),
    |x, y| x.binary(Binary::UMax, y) - y,
    |x, y| x.is_below(y).select(y - x, x - y),
    |x, y| x.compare(Compare::SLt, y).select(y - x, x - y),
    |x, y| ((x ^ y) >> 1) + (x & y),
    |x, y| x - x.binary(Binary::SDiv, y) * y,
    |x, y| x / y + (x % y).equals(0).select(x.like(0), 1),
    |x, y| sum_overflows(x, y).select(limit_by_sign(y), x + y),
    |x, y| difference_overflows(x, y).select(limit_by_sign(!y), x - y),
    |x, y| product_overflows(x, y).select(x.like(u64::MAX), x * y),
    |x, y| {
        x.is_below(y)
            .select(x.like(u64::MAX), x.equals(y).select(x.like(0), 1))
    },
    |x, y| (x << (x.bits() / 2)) | (y & (x.ty().mask() >> (x.bits() / 2))),
    |x, y| flag(y.is_below(x), x) - flag(x.is_below(y), x),
    |x, y| {
        x.equals(y)
            .select(x.like(1), x.compare(Compare::SLt, y).select(x.like(0), 2))
            - 1
    },
    |x, y| (x << 3) | (y >> (x.bits() - 3)),
    rotate_left,
    high_product,
    euclidean_remainder,
];

/// Gives a condition.
pub const TESTS: &[for<'d> fn(Term<'d>, Term<'d>) -> Term<'d>] = &[
    |x, _| (x & 1).equals(0),
    |x, _| (x & 1).equals(1),
    |x, _| (-x).equals(x),
    |x, _| !x.equals(0) & (x & (x - 1)).equals(0),
    |x, y| (x & y).equals(0),
    |x, y| (x + y).is_below(x),
    |x, y| (x - y).is_below(10),
    sum_overflows,
    difference_overflows,
    product_overflows,
    signed_product_overflows,
];

/// A condition as 0 or 1, in the type of `like`.
fn flag<'d>(condition: Term<'d>, like: Term<'d>) -> Term<'d> {
    condition.select(like.like(1), 0)
}

/// The 32-bit words of an integer, from the lowest.
fn words(x: Term<'_>) -> Vec<Term<'_>> {
    let mut words = vec![x.resize(Type::I32)];
    if x.ty() == Type::I64 {
        words.push((x >> 32).resize(Type::I32));
    }
    words
}

fn count_ones(x: Term<'_>) -> Term<'_> {
    let counts = words(x)
        .into_iter()
        .map(|word| word.unary(Unary::CountOnes));
    counts
        .reduce(|sum, count| sum + count)
        .expect("there is a word")
}

fn bit_length(x: Term<'_>) -> Term<'_> {
    let words = words(x);
    let mut length = words[0].like(0);
    for (word, first) in words.into_iter().zip([1, 33]) {
        length = word
            .equals(0)
            .select(length, word.unary(Unary::HighestBit) + first);
    }
    length
}

fn reverse_bits(x: Term<'_>) -> Term<'_> {
    let spare = 32u64.saturating_sub(x.bits());
    let reversed = words(x)
        .into_iter()
        .map(|word| word.unary(Unary::ReverseBits) >> spare);
    let reversed = reversed.map(|word| word.resize(x.ty()));
    reversed
        .reduce(|high, low| (high << 32) | low)
        .expect("there is a word")
}

fn swap_bytes(x: Term<'_>) -> Term<'_> {
    let last = x.bits() - 8;
    let bytes = (0..=last)
        .step_by(8)
        .map(|shift| ((x >> shift) & 0xff) << (last - shift));
    bytes
        .reduce(|swapped, byte| swapped | byte)
        .expect("there is a byte")
}

fn signum(x: Term<'_>) -> Term<'_> {
    let is_positive = x.like(0).compare(Compare::SLt, x);
    x.is_negative()
        .select(x.like(u64::MAX), is_positive.select(x.like(1), 0))
}

fn next_power_of_two(x: Term<'_>) -> Term<'_> {
    let length = bit_length(x - 1).resize(x.ty());
    length
        .equals(x.bits())
        .select(x.like(0), x.like(1) << length)
}

fn rotate_left<'d>(x: Term<'d>, amount: Term<'d>) -> Term<'d> {
    (x << amount) | (x >> -amount)
}

/// The least signed integer if `sign` is negative, and otherwise the greatest.
fn limit_by_sign(sign: Term<'_>) -> Term<'_> {
    let greatest = sign.ty().mask() >> 1;
    sign.is_negative().select(sign.like(!greatest), greatest)
}

fn sum_overflows<'d>(x: Term<'d>, y: Term<'d>) -> Term<'d> {
    let sum = x + y;
    ((sum ^ x) & (sum ^ y)).is_negative()
}

fn difference_overflows<'d>(x: Term<'d>, y: Term<'d>) -> Term<'d> {
    ((x ^ y) & ((x - y) ^ x)).is_negative()
}

/// The upper half of an unsigned product.
fn high_product<'d>(x: Term<'d>, y: Term<'d>) -> Term<'d> {
    if x.ty() != Type::I64 {
        return ((x.resize(Type::I64) * y.resize(Type::I64)) >> x.bits()).resize(x.ty());
    }
    const LOW: u64 = 0xffff_ffff;
    let x_high = x >> 32;
    let x_low = x & LOW;
    let y_high = y >> 32;
    let y_low = y & LOW;
    let middle = x_high * y_low + ((x_low * y_low) >> 32);
    x_high * y_high + (middle >> 32) + ((x_low * y_high + (middle & LOW)) >> 32)
}

fn product_overflows<'d>(x: Term<'d>, y: Term<'d>) -> Term<'d> {
    if x.ty() == Type::I64 {
        return !high_product(x, y).equals(0);
    }
    !(x.resize(Type::I64) * y.resize(Type::I64)).equals((x * y).resize(Type::I64))
}

fn signed_product_overflows<'d>(x: Term<'d>, y: Term<'d>) -> Term<'d> {
    if x.ty() == Type::I64 {
        let sign = |term: Term<'d>| term.binary(Binary::SShr, 63);
        let high = high_product(x, y) - (sign(x) & y) - (sign(y) & x);
        return !high.equals(sign(x * y));
    }
    let widen = |term: Term<'d>| term.convert(Convert::Signed, Type::I64);
    !(widen(x) * widen(y)).equals(widen(x * y))
}

fn euclidean_remainder<'d>(x: Term<'d>, y: Term<'d>) -> Term<'d> {
    let remainder = x - x.binary(Binary::SDiv, y) * y;
    let step = y.is_negative().select(x.like(u64::MAX), 1);
    remainder + remainder.is_negative().select(step, 0) * y
}
