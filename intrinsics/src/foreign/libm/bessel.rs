//! Bessel's functions of whole order, J and Y, by the textbook series and recurrences.
//!
//! Both kinds satisfy `f(n - 1) + f(n + 1) = (2n / x) f(n)`. That recurrence is stable upwards for
//! Y, and for J while the order is below `x`. For J it is always stable downwards.
//!
//! | | Orders 0 and 1 | Higher orders |
//! |---|---|---|
//! | `x` up to [`FAR`] | [`descend`] | J by [`descend`], Y upwards |
//! | `x` beyond it | [`hankel`] | J upwards below `x` and by [`descend`] above, Y upwards |

use std::f64::consts::{FRAC_1_PI, FRAC_2_PI, LN_2};

use spirl_macros::{DeviceType, device};

use crate::{Float, number::convert};

/// From here on, [`HANKEL_TERMS`] are enough for an `f64`.
const FAR: f32 = 25.0;

const HANKEL_TERMS: u32 = 22;

/// Euler's constant.
const GAMMA: f64 = 0.577_215_664_901_532_9;

/// Both kinds, at one order.
#[derive(DeviceType)]
struct Kinds<T> {
    first: T,
    second: T,
}

/// Hankel's expansion, for the order 0 or 1.
#[device]
fn hankel<T: Float>(order: u32, x: T) -> Kinds<T> {
    // The sum is P + iQ, in which each term has one more factor of i than the last.
    let mut term = [T::ONE, T::ZERO];
    let mut sum = term;
    for k in 1..HANKEL_TERMS {
        let odd = 2 * k as i32 - 1;
        let ratio = convert::<i32, T>(4 * order as i32 - odd * odd) / convert(8 * k) / x;
        term = [-term[1] * ratio, term[0] * ratio];
        sum = [sum[0] + term[0], sum[1] + term[1]];
    }
    // The phase is x less an odd multiple of π/4. To subtract that would round, so this is √2 times
    // its cosine and its sine by the addition formulas.
    let (sine, cosine) = T::sin_cos(x);
    let phase = if order == 0 {
        [cosine + sine, sine - cosine]
    } else {
        [sine - cosine, -sine - cosine]
    };
    let size = T::sqrt(T::from_f64(FRAC_1_PI)) / T::sqrt(x);
    Kinds {
        first: size * (sum[0] * phase[0] - sum[1] * phase[1]),
        second: size * (sum[0] * phase[1] + sum[1] * phase[0]),
    }
}

/// What one run of the recurrence downwards gives.
#[derive(DeviceType)]
struct Descent<T> {
    /// J, at the order that was asked for.
    first: T,
    /// Y at the orders 0 and 1.
    second: [T; 2],
}

/// Miller's method, on the ratios J(k) / J(k - 1), which cannot overflow. It starts at an order so
/// high that J is negligible there.
///
/// Three series in J are summed on the way, by Horner's rule. `J0 + 2 J2 + 2 J4 + .. = 1` fixes the
/// scale. Neumann's gives Y0, and its derivative gives Y1.
#[device]
fn descend<T: Float>(order: u32, x: T) -> Descent<T> {
    let margin = 14.0 + 12.0 * f32::cbrt(T::to_f32(x));
    let top = u32::max(order, convert(x)) + margin as u32;
    let mut ratio = T::ZERO;
    let mut wanted = T::ONE;
    let mut scale = T::ZERO;
    let mut neumann = [T::ZERO; 2];
    for k in (1..top).rev() {
        let divisor = convert::<u32, T>(k) * T::from_f32(2.0) - x * ratio;
        // At a zero of J, the next ratio undoes whatever large number this one is.
        ratio = x / if divisor == T::ZERO {
            T::EPSILON
        } else {
            divisor
        };
        if k <= order {
            wanted *= ratio;
        }
        // J(2m) has the weight ±1/m in Y0, and J(2m + 1) has ±(1/m + 1/(m + 1)) in Y1.
        let m = k / 2;
        let sign = if m % 2 == 0 { T::ONE } else { -T::ONE };
        let near = if m == 0 { T::ZERO } else { sign / convert(m) };
        if k % 2 == 0 {
            scale += T::from_f32(2.0);
            neumann[0] += near;
        } else {
            neumann[1] += near + sign / convert(m + 1);
        }
        scale *= ratio;
        neumann = [neumann[0] * ratio, neumann[1] * ratio];
    }
    let zeroth = T::ONE / (T::ONE + scale);
    let logarithm = T::ln(x) + T::from_f64(const { GAMMA - LN_2 });
    let factor = T::from_f64(FRAC_2_PI) * zeroth;
    Descent {
        first: wanted * zeroth,
        second: [
            factor * (logarithm - T::from_f32(2.0) * neumann[0]),
            factor * (logarithm * ratio - neumann[1]) - factor / x,
        ],
    }
}

/// The value at `order`, from those at the orders 0 and 1.
#[device]
fn ascend<T: Float>(order: u32, x: T, lowest: [T; 2]) -> T {
    let [mut value, mut next] = lowest;
    for k in 0..order {
        // Y has overflowed, and another step would make a NaN of that.
        if T::is_infinite(next) {
            return next;
        }
        let factor = convert::<u32, T>(k + 1) * T::from_f32(2.0) / x;
        (value, next) = (next, factor * next - value);
    }
    value
}

#[device]
pub(super) fn first_kind<T: Float>(n: i32, x: T) -> T {
    let order = i32::unsigned_abs(n);
    let size = T::abs(x);
    let value = if T::is_nan(x) {
        x
    } else if T::is_infinite(x) {
        T::ZERO
    } else if size > T::from_f32(FAR) && size > convert(order) {
        ascend(order, size, [hankel(0, size).first, hankel(1, size).first])
    } else {
        descend(order, size).first
    };
    let is_reflected = order % 2 == 1 && (n < 0) != T::is_sign_negative(x);
    if is_reflected { -value } else { value }
}

#[device]
pub(super) fn second_kind<T: Float>(n: i32, x: T) -> T {
    let order = i32::unsigned_abs(n);
    let value = if T::is_nan(x) || x < T::ZERO {
        T::NAN
    } else if x == T::ZERO {
        T::NEG_INFINITY
    } else if T::is_infinite(x) {
        T::ZERO
    } else if x > T::from_f32(FAR) {
        ascend(order, x, [hankel(0, x).second, hankel(1, x).second])
    } else {
        ascend(order, x, descend(0, x).second)
    };
    if order % 2 == 1 && n < 0 {
        -value
    } else {
        value
    }
}

#[device]
pub(super) fn first_kind_of<const ORDER: i32, T: Float>(x: T) -> T {
    first_kind(ORDER, x)
}

#[device]
pub(super) fn second_kind_of<const ORDER: i32, T: Float>(x: T) -> T {
    second_kind(ORDER, x)
}
