//! What a vector does element by element, and its reductions.

use std::array::from_fn;

use glam::{Vec2, Vec3, Vec3A, Vec4};
use spirl_macros::{DeviceType, device};

use super::{Lanes, lanes, mask::bitmask, regroup, splat};

/// Defines `fn name(V) -> V` from what it does to an element.
macro_rules! unary {
    ($($name:ident = $each:expr;)*) => {$(
        #[device]
        pub(super) fn $name<V: Lanes<N>, Out, const N: usize>(v: V) -> Out {
            regroup(lanes(v).map($each))
        }
    )*};
}

unary! {
    abs = f32::abs;
    signum = f32::signum;
    round = f32::round;
    floor = f32::floor;
    ceil = f32::ceil;
    trunc = f32::trunc;
    fract = f32::fract;
    exp = f32::exp;
    exp2 = f32::exp2;
    ln = f32::ln;
    log2 = f32::log2;
    sqrt = f32::sqrt;
    sin = f32::sin;
    cos = f32::cos;
    recip = f32::recip;
    neg = |x| -x;
    fract_gl = |x| x - f32::floor(x);
    is_nan_mask = f32::is_nan;
    is_finite_mask = f32::is_finite;
    is_negative_mask = f32::is_sign_negative;
}

/// What glam's SIMD types do on this host. A `default()` runs there, when a kernel is compiled.
#[derive(DeviceType)]
struct Simd {
    /// Whether `%` takes the sign of its divisor, as with SSE2, and not that of its dividend.
    floors: bool,
}

impl Default for Simd {
    fn default() -> Self {
        let floors = (Vec4::NEG_ONE % 2.0).x > 0.0;
        Self { floors }
    }
}

/// Defines `fn name(V, V)` from what it does to two elements.
macro_rules! binary {
    ($($name:ident($x:ident, $y:ident) = $each:expr;)*) => {$(
        #[device]
        pub(super) fn $name<V: Lanes<N>, Out, const N: usize>(left: V, right: V) -> Out {
            let left = lanes(left);
            let right = lanes(right);
            regroup(from_fn::<_, N, _>(|lane| {
                let $x = left[lane];
                let $y = right[lane];
                $each
            }))
        }
    )*};
}

binary! {
    sum(x, y) = x + y;
    difference(x, y) = x - y;
    product(x, y) = x * y;
    quotient(x, y) = x / y;
    remainder(x, y) = if V::IS_SIMD && Simd::default().floors {
        x - y * f32::floor(x / y)
    } else {
        x % y
    };
    min(x, y) = if x < y { x } else { y };
    max(x, y) = if x > y { x } else { y };
    copysign(x, y) = f32::copysign(x, y);
    div_euclid(x, y) = f32::div_euclid(x, y);
    rem_euclid(x, y) = f32::rem_euclid(x, y);
    step(edge, x) = if x < edge { 0.0f32 } else { 1.0 };
    cmpeq(x, y) = x == y;
    cmpne(x, y) = x != y;
    cmplt(x, y) = x < y;
    cmple(x, y) = x <= y;
    cmpgt(x, y) = x > y;
    cmpge(x, y) = x >= y;
}

/// Gives an operator its forms with two vectors, and with a number on the right and on the left.
macro_rules! operators {
    ($($each:ident: $both:ident $on_right:ident $on_left:ident;)*) => {$(
        #[device]
        pub(super) fn $both<V: Lanes<N>, const N: usize>(left: V, right: V) -> V {
            $each(left, right)
        }

        #[device]
        pub(super) fn $on_right<V: Lanes<N>, const N: usize>(left: V, right: f32) -> V {
            $each(left, splat(right))
        }

        #[device]
        pub(super) fn $on_left<V: Lanes<N>, const N: usize>(left: f32, right: V) -> V {
            $each(splat(left), right)
        }
    )*};
}

operators! {
    sum: add add_number number_add;
    difference: sub sub_number number_sub;
    product: mul mul_number number_mul;
    quotient: div div_number number_div;
    remainder: rem rem_number number_rem;
}

/// Defines `fn name(V) -> f32`, which combines the elements from the first to the last.
macro_rules! reductions {
    ($($name:ident($x:ident, $y:ident) = $each:expr;)*) => {$(
        #[device]
        #[allow(clippy::assign_op_pattern, reason = "only some of the rows are operators")]
        pub(super) fn $name<V: Lanes<N>, const N: usize>(v: V) -> f32 {
            let v = lanes(v);
            let mut $x = v[0];
            #[unroll]
            for lane in 1..N {
                let $y = v[lane];
                $x = $each;
            }
            $x
        }
    )*};
}

reductions! {
    element_sum(total, x) = x + total;
    element_product(total, x) = x * total;
    min_element(least, x) = if least < x { least } else { x };
    max_element(most, x) = if most > x { most } else { x };
}

#[device]
pub(super) fn min_position<V: Lanes<N>, const N: usize>(v: V) -> usize {
    let v = lanes(v);
    let mut least = v[0];
    let mut position = 0;
    #[unroll]
    for lane in 1..N {
        if v[lane] < least {
            least = v[lane];
            position = lane;
        }
    }
    position
}

#[device]
pub(super) fn max_position<V: Lanes<N>, const N: usize>(v: V) -> usize {
    min_position::<V, N>(neg(v))
}

#[device]
pub(super) fn clamp<V: Lanes<N>, const N: usize>(v: V, least: V, most: V) -> V {
    min::<V, V, N>(max(v, least), most)
}

#[device]
pub(super) fn saturate<V: Lanes<N>, const N: usize>(v: V) -> V {
    clamp(v, splat(0.0f32), splat(1.0f32))
}

#[device]
pub(super) fn smoothstep<V: Lanes<N>, const N: usize>(v: V, from: V, to: V) -> V {
    let t = saturate(div(sub(v, from), sub(to, from)));
    mul(mul(t, t), number_sub(3.0, mul_number(t, 2.0)))
}

#[device]
pub(super) fn powf<V: Lanes<N>, const N: usize>(v: V, n: f32) -> V {
    regroup(lanes(v).map(|x| f32::powf(x, n)))
}

#[device]
pub(super) fn sin_cos<V: Lanes<N>, const N: usize>(v: V) -> (V, V) {
    (sin(v), cos(v))
}

#[device]
pub(super) fn mul_add<V: Lanes<N>, const N: usize>(v: V, a: V, b: V) -> V {
    let [v, a, b] = [v, a, b].map(lanes);
    regroup(from_fn::<_, N, _>(|lane| {
        f32::mul_add(v[lane], a[lane], b[lane])
    }))
}

#[device]
pub(super) fn select<V: Lanes<N>, Mask, const N: usize>(mask: Mask, if_true: V, if_false: V) -> V {
    let mask: [bool; N] = regroup(mask);
    let [yes, no] = [if_true, if_false].map(lanes);
    regroup(from_fn::<_, N, _>(|lane| {
        if mask[lane] { yes[lane] } else { no[lane] }
    }))
}

#[device]
pub(super) fn is_nan<V: Lanes<N>, const N: usize>(v: V) -> bool {
    is_nan_mask::<V, [bool; N], N>(v) != [false; N]
}

#[device]
pub(super) fn is_finite<V: Lanes<N>, const N: usize>(v: V) -> bool {
    is_finite_mask::<V, [bool; N], N>(v) == [true; N]
}

#[device]
pub(super) fn is_negative_bitmask<V: Lanes<N>, const N: usize>(v: V) -> u32 {
    bitmask(is_negative_mask::<V, [bool; N], N>(v))
}

#[device]
pub(super) fn abs_diff_eq<V: Lanes<N>, const N: usize>(v: V, w: V, tolerance: f32) -> bool {
    cmple::<V, [bool; N], N>(abs(sub(v, w)), splat(tolerance)) == [true; N]
}

#[device]
pub(super) fn from_slice<V: Lanes<N>, const N: usize>(slice: &[f32]) -> V {
    regroup(from_fn::<_, N, _>(|lane| slice[lane]))
}

#[device]
pub(super) fn write_to_slice<V: Lanes<N>, const N: usize>(v: V, slice: &mut [f32]) {
    slice[..N].copy_from_slice(&lanes(v));
}

#[device]
pub(super) fn with<const LANE: usize, V: Lanes<N>, const N: usize>(v: V, value: f32) -> V {
    let mut v = lanes(v);
    v[LANE] = value;
    regroup(v)
}

/// The fields of a struct by their positions, as a vector's elements and a matrix's columns are.
#[device]
pub(super) trait Fields<T> {
    fn field(whole: &Self, position: usize) -> &T;
    fn field_mut(whole: &mut Self, position: usize) -> &mut T;
}

/// A row is `type => the type of each field { position field .. }`.
macro_rules! fields {
    ($($ty:ty => $field_type:ty { $($position:literal $field:ident)* })*) => {$(
        #[device]
        impl Fields<$field_type> for $ty {
            fn field(whole: &Self, position: usize) -> &$field_type {
                match position {
                    $($position => &whole.$field,)*
                    _ => panic!("index out of bounds"),
                }
            }

            fn field_mut(whole: &mut Self, position: usize) -> &mut $field_type {
                match position {
                    $($position => &mut whole.$field,)*
                    _ => panic!("index out of bounds"),
                }
            }
        }
    )*};
}

fields! {
    Vec2 => f32 { 0 x 1 y }
    Vec3 => f32 { 0 x 1 y 2 z }
    Vec3A => f32 { 0 x 1 y 2 z }
    Vec4 => f32 { 0 x 1 y 2 z 3 w }
    glam::Mat2 => Vec2 { 0 x_axis 1 y_axis }
    glam::Mat3 => Vec3 { 0 x_axis 1 y_axis 2 z_axis }
    glam::Mat3A => Vec3A { 0 x_axis 1 y_axis 2 z_axis }
    glam::Mat4 => Vec4 { 0 x_axis 1 y_axis 2 z_axis 3 w_axis }
}
