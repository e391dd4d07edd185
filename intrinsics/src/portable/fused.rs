//! `bf16`'s multiply-add, in integers.
//!
//! Through `f32` it would round twice, overflow in the product, and lose subnormals on most
//! devices.

use half::bf16;
use spirl_macros::{DeviceType, device};

use super::primitive::is_fast_math;

// Parts of the bits of a `bf16`.
const SIGN: u32 = 0x8000;
const INFINITY: u32 = 0x7f80;
const QUIET_NAN: u32 = 0x40;
const FRACTION_BITS: u32 = 7;

/// The exponent of a subnormal's last place.
const LEAST: i32 = -133;

/// Far below the exponent of any product, so that a zero never decides how terms are aligned.
const EXPONENT_OF_ZERO: i32 = -1000;

/// The magnitude `digits * 2^exponent`.
#[derive(DeviceType, Clone, Copy)]
struct Term {
    digits: u32,
    exponent: i32,
}

/// The bits of a finite magnitude as a term.
#[device]
fn split(magnitude: u32) -> Term {
    let steps = (magnitude >> FRACTION_BITS).max(1) - 1;
    Term {
        digits: magnitude - (steps << FRACTION_BITS),
        exponent: steps as i32 + LEAST,
    }
}

/// The same value with its top bit at 29, which leaves room for a carry and a sign.
#[device]
fn normalise(Term { digits, exponent }: Term) -> Term {
    let shift = digits.leading_zeros() - 2;
    Term {
        digits: digits << shift,
        exponent: if digits == 0 {
            EXPONENT_OF_ZERO
        } else {
            exponent - shift as i32
        },
    }
}

/// A term in units of `2^to`. Its lowest bit says whether anything was dropped.
#[device]
fn align(Term { digits, exponent }: Term, to: i32, sign: u32) -> i32 {
    let shift = (to - exponent).min(31);
    let kept = digits >> shift;
    let aligned = (kept | u32::from(kept << shift != digits)) as i32;
    if sign == 0 { aligned } else { -aligned }
}

/// The bits of the magnitude nearest to `digits * 2^exponent`, which has more than 8 digits.
#[device]
fn round(digits: u32, exponent: i32) -> u32 {
    // The exponent of the result's last place: 8 of the 32 bits are kept, or fewer in a subnormal.
    let last = (exponent + 24 - digits.leading_zeros() as i32).max(LEAST);
    let dropped = (last - exponent).clamp(1, 31);
    // Adding just under half of that place, and one more if it is odd, rounds ties to even.
    let kept = (digits + (1 << (dropped - 1)) - 1 + (digits >> dropped & 1)) >> dropped;
    if last - exponent > 31 {
        0
    } else {
        ((((last - LEAST) as u32) << FRACTION_BITS) + kept).min(INFINITY)
    }
}

/// `a * b + c`, rounded once, to nearest-even.
#[device]
pub fn bf16_mul_add(a: bf16, b: bf16, c: bf16) -> bf16 {
    if is_fast_math() {
        return bf16::from_f32(a.to_f32().mul_add(b.to_f32(), c.to_f32()));
    }
    let a = a.to_bits() as u32;
    let b = b.to_bits() as u32;
    let c = c.to_bits() as u32;
    let product_sign = (a ^ b) & SIGN;
    let addend_sign = c & SIGN;
    let a = a & !SIGN;
    let b = b & !SIGN;
    let c = c & !SIGN;
    let left = split(a);
    let right = split(b);
    let product = normalise(Term {
        digits: left.digits * right.digits,
        exponent: left.exponent + right.exponent,
    });
    let addend = normalise(split(c));
    let exponent = product.exponent.max(addend.exponent);
    let sum = align(product, exponent, product_sign) + align(addend, exponent, addend_sign);

    let is_infinite = a.max(b) == INFINITY;
    let cancels = c == INFINITY && product_sign != addend_sign;
    let bits = if a.max(b).max(c) > INFINITY || is_infinite && (a.min(b) == 0 || cancels) {
        INFINITY | QUIET_NAN
    } else if is_infinite {
        INFINITY | product_sign
    } else if c == INFINITY {
        INFINITY | addend_sign
    } else if sum == 0 {
        product_sign & addend_sign
    } else {
        round(sum.unsigned_abs(), exponent) | (sum >> 16) as u32 & SIGN
    };
    bf16::from_bits(bits as u16)
}
