//! `bf16`'s multiply-add, in integers.
//!
//! Through `f32` it would round twice, overflow in the product, and lose subnormals on most
//! devices.

use half::bf16;
use spirl_macros::device;

use super::real::is_fast_math;

const INFINITY: u32 = 0x7f80;
const SIGN: u32 = 0x8000;

/// The exponent of a subnormal's last place.
const LEAST: i32 = -133;

/// A finite magnitude as an integer times a power of two.
#[device]
fn split(magnitude: u32) -> (u32, i32) {
    let steps = (magnitude >> 7).max(1) - 1;
    (magnitude - (steps << 7), steps as i32 + LEAST)
}

/// The same value with its top bit at 29, which leaves room for a carry and a sign. Zero gets the
/// least exponent.
#[device]
fn normalise((digits, exponent): (u32, i32)) -> (u32, i32) {
    let shift = digits.leading_zeros() - 2;
    (
        digits << shift,
        if digits == 0 {
            -1000
        } else {
            exponent - shift as i32
        },
    )
}

/// A term in units of `2^to`. Its lowest bit says whether anything was dropped.
#[device]
fn align((digits, exponent): (u32, i32), to: i32, sign: u32) -> i32 {
    let shift = (to - exponent).min(31);
    let aligned = (digits >> shift | u32::from(digits >> shift << shift != digits)) as i32;
    if sign == 0 { aligned } else { -aligned }
}

/// The bits of the magnitude nearest to `digits * 2^exponent`, which has more than 8 digits.
#[device]
fn round(digits: u32, exponent: i32) -> u32 {
    let last = (exponent + 24 - digits.leading_zeros() as i32).max(LEAST);
    let dropped = (last - exponent).clamp(1, 31);
    let kept = (digits + (1 << (dropped - 1)) - 1 + (digits >> dropped & 1)) >> dropped;
    if last - exponent > 31 {
        0
    } else {
        ((((last - LEAST) as u32) << 7) + kept).min(INFINITY)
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
    let product = normalise((left.0 * right.0, left.1 + right.1));
    let addend = normalise(split(c));
    let exponent = product.1.max(addend.1);
    let sum = align(product, exponent, product_sign) + align(addend, exponent, addend_sign);

    let is_infinite = a.max(b) == INFINITY;
    let cancels = c == INFINITY && product_sign != addend_sign;
    let bits = if a.max(b).max(c) > INFINITY || is_infinite && (a.min(b) == 0 || cancels) {
        INFINITY | 0x40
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
