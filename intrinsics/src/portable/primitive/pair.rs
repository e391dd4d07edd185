//! Numbers that are held as the sum of two floats, for the steps that need more digits than one
//! has.

use spirl_macros::{DeviceType, device};

use super::{Primitive, Words, either, fuses_mul_add};

/// The number `head + tail`, where `tail` is much the smaller.
#[derive(DeviceType, Clone, Copy)]
pub struct Pair<T> {
    pub head: T,
    pub tail: T,
}

/// A pair with no tail.
#[device]
pub fn exactly<T: Primitive>(head: T) -> Pair<T> {
    Pair {
        head,
        tail: T::ZERO,
    }
}

/// The upper half of the digits, and the rest. The product of two such halves is exact.
#[device]
fn halves<T: Primitive>(x: T) -> Pair<T> {
    // These clear the low 12 bits of an `f32`, and the low 27 of an `f64`.
    const NARROW_HEAD: i32 = -0x1000;
    const WIDE_HEAD: i32 = -0x800_0000;
    let Words { high, low } = x.words();
    let high = if T::IS_WIDE { high } else { high & NARROW_HEAD };
    let head = T::from_words(high, low & WIDE_HEAD);
    Pair {
        head,
        tail: x - head,
    }
}

/// The product, and what rounding took from it, after Dekker (1971).
#[device]
pub fn exact_product<T: Primitive>(x: T, y: T) -> Pair<T> {
    let product = x * y;
    if fuses_mul_add() {
        return Pair {
            head: product,
            tail: x.mul_add(y, -product),
        };
    }
    let a = halves(x);
    let b = halves(y);
    let error = a.head.mul_add(b.head, -product);
    let error = a.head.mul_add(b.tail, error);
    let error = a.tail.mul_add(b.head, error);
    Pair {
        head: product,
        tail: a.tail.mul_add(b.tail, error),
    }
}

/// The product of the tails is too small to count.
#[device]
pub fn pair_product<T: Primitive>(x: Pair<T>, y: Pair<T>) -> Pair<T> {
    let heads = exact_product(x.head, y.head);
    Pair {
        head: heads.head,
        tail: x.head.mul_add(y.tail, x.tail.mul_add(y.head, heads.tail)),
    }
}

/// `x` must be the larger, or zero.
#[device]
pub fn pair_sum<T: Primitive>(x: Pair<T>, y: Pair<T>) -> Pair<T> {
    let sum = x.head + y.head;
    let lost = x.head - sum + y.head;
    Pair {
        head: sum,
        tail: lost + (x.tail + y.tail),
    }
}

/// ln 2, with a head so short that its product with any exponent is exact.
#[device]
pub fn ln_2<T: Primitive>() -> Pair<T> {
    Pair {
        head: either(0.693145751953125, 0.6931471805601177),
        tail: either(1.4286068e-6, -1.7239444525614835e-13),
    }
}
