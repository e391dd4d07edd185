//! Lengths, angles, projections and interpolation of vectors.

use std::f32::consts::PI;

use glam::{Vec2, Vec4};
use spirl_macros::device;

use super::{
    Lanes,
    elements::{add, div_number, element_sum, mul, mul_number, sub},
    join2, join3, lanes,
    quaternion::{about_axis, rotate},
    regroup, splat,
};

#[device]
pub(super) fn dot<V: Lanes<N>, const N: usize>(v: V, w: V) -> f32 {
    element_sum(mul(v, w))
}

#[device]
pub(super) fn dot_into_vec<V: Lanes<N>, const N: usize>(v: V, w: V) -> V {
    splat(dot(v, w))
}

#[device]
pub(super) fn length_squared<V: Lanes<N>, const N: usize>(v: V) -> f32 {
    dot(v, v)
}

#[device]
pub(super) fn length<V: Lanes<N>, const N: usize>(v: V) -> f32 {
    f32::sqrt(dot(v, v))
}

#[device]
pub(super) fn length_recip<V: Lanes<N>, const N: usize>(v: V) -> f32 {
    1.0 / length(v)
}

#[device]
pub(super) fn distance<V: Lanes<N>, const N: usize>(v: V, w: V) -> f32 {
    length(sub(v, w))
}

#[device]
pub(super) fn distance_squared<V: Lanes<N>, const N: usize>(v: V, w: V) -> f32 {
    length_squared(sub(v, w))
}

#[device]
pub(super) fn normalize<V: Lanes<N>, const N: usize>(v: V) -> V {
    mul_number(v, length_recip(v))
}

#[device]
pub(super) fn try_normalize<V: Lanes<N>, const N: usize>(v: V) -> Option<V> {
    let size = length(v);
    (0.0 < size && size < f32::INFINITY).then_some(normalize(v))
}

#[device]
pub(super) fn normalize_or<V: Lanes<N>, const N: usize>(v: V, fallback: V) -> V {
    try_normalize(v).unwrap_or(fallback)
}

#[device]
pub(super) fn normalize_or_zero<V: Lanes<N>, const N: usize>(v: V) -> V {
    normalize_or(v, splat(0.0f32))
}

/// A vector that has no direction gives the x axis and a length of zero.
#[device]
pub(super) fn normalize_and_length<V: Lanes<N>, const N: usize>(v: V) -> (V, f32) {
    match try_normalize(v) {
        Some(unit) => (unit, length(v)),
        None => (regroup(Vec4::X), 0.0),
    }
}

#[device]
pub(super) fn is_normalized<V: Lanes<N>, const N: usize>(v: V) -> bool {
    // The square is off by twice as much as the length.
    f32::abs(dot(v, v) - 1.0) <= 2e-4
}

#[device]
pub(super) fn clamp_length<V: Lanes<N>, const N: usize>(v: V, least: f32, most: f32) -> V {
    let size = length(v);
    if size < least {
        mul_number(normalize(v), least)
    } else if size > most {
        mul_number(normalize(v), most)
    } else {
        v
    }
}

#[device]
pub(super) fn clamp_length_min<V: Lanes<N>, const N: usize>(v: V, least: f32) -> V {
    clamp_length(v, least, f32::INFINITY)
}

#[device]
pub(super) fn clamp_length_max<V: Lanes<N>, const N: usize>(v: V, most: f32) -> V {
    clamp_length(v, 0.0, most)
}

#[device]
pub(super) fn project_onto<V: Lanes<N>, const N: usize>(v: V, onto: V) -> V {
    mul_number(onto, dot(v, onto) / dot(onto, onto))
}

#[device]
pub(super) fn project_onto_normalized<V: Lanes<N>, const N: usize>(v: V, unit: V) -> V {
    mul_number(unit, dot(v, unit))
}

#[device]
pub(super) fn reject_from<V: Lanes<N>, const N: usize>(v: V, from: V) -> V {
    sub(v, project_onto(v, from))
}

#[device]
pub(super) fn reject_from_normalized<V: Lanes<N>, const N: usize>(v: V, unit: V) -> V {
    sub(v, project_onto_normalized(v, unit))
}

#[device]
pub(super) fn reflect<V: Lanes<N>, const N: usize>(v: V, normal: V) -> V {
    sub(v, mul_number(normal, 2.0 * dot(v, normal)))
}

/// By Snell's law. It is zero where the reflection is total.
#[device]
pub(super) fn refract<V: Lanes<N>, const N: usize>(v: V, normal: V, ratio: f32) -> V {
    let cosine = dot(v, normal);
    let refracted_squared = 1.0 - ratio * ratio * (1.0 - cosine * cosine);
    if refracted_squared >= 0.0 {
        let along_normal = ratio * cosine + f32::sqrt(refracted_squared);
        sub(mul_number(v, ratio), mul_number(normal, along_normal))
    } else {
        splat(0.0f32)
    }
}

#[device]
pub(super) fn lerp<V: Lanes<N>, const N: usize>(from: V, to: V, s: f32) -> V {
    add(mul_number(from, 1.0 - s), mul_number(to, s))
}

#[device]
pub(super) fn lerp_monotonic<V: Lanes<N>, const N: usize>(from: V, to: V, s: f32) -> V {
    add(from, mul_number(sub(to, from), s))
}

#[device]
pub(super) fn midpoint<V: Lanes<N>, const N: usize>(v: V, w: V) -> V {
    mul_number(add(v, w), 0.5)
}

#[device]
pub(super) fn move_towards<V: Lanes<N>, const N: usize>(from: V, to: V, step: f32) -> V {
    let gap = distance(from, to);
    if gap <= step || gap == 0.0 {
        to
    } else {
        lerp_monotonic(from, to, step / gap)
    }
}

#[device]
pub(super) fn cross<V: Lanes<3>>(v: V, w: V) -> V {
    let [a, b, c] = lanes(v);
    let [x, y, z] = lanes(w);
    join3(b * z - c * y, c * x - a * z, a * y - b * x)
}

#[device]
pub(super) fn angle_between<V: Lanes<3>>(v: V, w: V) -> f32 {
    f32::atan2(length(cross(v, w)), dot(v, w))
}

#[device]
pub(super) fn rotate_axis<V: Lanes<3>>(v: V, axis: V, angle: f32) -> V {
    rotate(about_axis(regroup(axis), angle), v)
}

/// The angle from `v` to `w`, which is positive if it turns anticlockwise about `axis`.
#[device]
pub(super) fn angle_about<V: Lanes<3>>(v: V, w: V, axis: V) -> f32 {
    f32::atan2(dot(cross(v, w), axis), dot(v, w))
}

/// It crosses `v` with whichever of the x and y axes is further from it.
#[device]
pub(super) fn any_orthogonal_vector<V: Lanes<3>>(v: V) -> V {
    let [x, y, z] = lanes(v);
    if f32::abs(x) > f32::abs(y) {
        join3(-z, 0.0, x)
    } else {
        join3(0.0, z, -y)
    }
}

/// Where the x and y axes go, up to sign, in the reflection that swaps `unit` with the further pole
/// of the z axis.
#[device]
pub(super) fn any_orthonormal_pair<V: Lanes<3>>(unit: V) -> (V, V) {
    let [x, y, z] = lanes(unit);
    let pole = f32::signum(z);
    let normal = [x, y, z + pole];
    let along = |part: f32| mul_number(normal, part / normal[2]);
    let first = sub([1.0, 0.0, 0.0], along(x * pole));
    let second = sub([0.0, pole, 0.0], along(y));
    (regroup(first), regroup(second))
}

#[device]
pub(super) fn any_orthonormal_vector<V: Lanes<3>>(unit: V) -> V {
    any_orthonormal_pair(unit).1
}

/// How far to turn towards a direction that is `gap` away. A negative limit turns away from it, as
/// far as its opposite.
#[device]
fn limited(gap: f32, limit: f32) -> f32 {
    f32::max(f32::min(limit, gap), gap - PI)
}

#[device]
pub(super) fn rotate_towards<V: Lanes<3>>(v: V, to: V, limit: f32) -> V {
    let axis = normalize_or(cross(v, to), normalize(any_orthogonal_vector(v)));
    rotate_axis(v, axis, limited(angle_between(v, to), limit))
}

/// The direction turns at a steady rate, and the length changes at one.
#[device]
pub(super) fn slerp<V: Lanes<3>>(from: V, to: V, s: f32) -> V {
    /// Past this cosine, glam takes two vectors to lie on one line.
    const PARALLEL: f32 = 1.0 - 3e-7;

    let cosine = dot(from, to) / (length(from) * length(to));
    let (axis, angle) = if f32::abs(cosine) < PARALLEL {
        (cross(from, to), angle_between(from, to))
    } else if cosine < 0.0 {
        (any_orthogonal_vector(from), PI)
    } else {
        return lerp(from, to, s);
    };
    let direction = rotate_axis(normalize(from), normalize(axis), angle * s);
    mul_number(direction, lerp_monotonic(length(from), length(to), s))
}

/// Rotates about the axis with this number.
#[device]
pub(super) fn rotate_about<const AXIS: usize, V: Lanes<3>>(v: V, angle: f32) -> V {
    rotate_axis(v, regroup(Vec4::AXES[AXIS]), angle)
}

#[device]
pub(super) fn to_homogeneous<V: Lanes<3>>(v: V) -> Vec4 {
    join2(v, 1.0f32)
}

#[device]
pub(super) fn from_homogeneous<V: Lanes<3>>(v: Vec4) -> V {
    div_number(regroup(v), v.w)
}

#[device]
pub(super) fn perp(v: Vec2) -> Vec2 {
    join2(-v.y, v.x)
}

#[device]
pub(super) fn perp_dot(v: Vec2, w: Vec2) -> f32 {
    dot(perp(v), w)
}

#[device]
pub(super) fn from_angle(angle: f32) -> Vec2 {
    let (sine, cosine) = f32::sin_cos(angle);
    join2(cosine, sine)
}

#[device]
pub(super) fn to_angle(v: Vec2) -> f32 {
    f32::atan2(v.y, v.x)
}

#[device]
pub(super) fn angle_to(v: Vec2, w: Vec2) -> f32 {
    f32::atan2(perp_dot(v, w), dot(v, w))
}

/// The product of two complex numbers.
#[device]
pub(super) fn turn(by: Vec2, v: Vec2) -> Vec2 {
    add(mul_number(v, by.x), mul_number(perp(v), by.y))
}

#[device]
pub(super) fn rotate_angle(v: Vec2, angle: f32) -> Vec2 {
    turn(from_angle(angle), v)
}

#[device]
pub(super) fn turn_towards(v: Vec2, to: Vec2, limit: f32) -> Vec2 {
    let angle = angle_to(v, to);
    rotate_angle(v, limited(f32::abs(angle), limit) * f32::signum(angle))
}
