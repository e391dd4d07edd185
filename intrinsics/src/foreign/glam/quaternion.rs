//! Quaternions as rotations. Their scalar part comes last.

use std::f32::consts::PI;

use glam::{Mat3, Quat, Vec2, Vec3};
use spirl_macros::device;

use super::{
    Lanes,
    elements::{add, div_number, mul_number, neg, sub},
    geometry::{
        any_orthonormal_vector, cross, dot, length, lerp, normalize, normalize_and_length,
        perp_dot, reject_from_normalized,
    },
    join2, join3,
    matrix::{Square, entries},
    regroup,
};

#[device]
pub(super) fn about_axis(axis: Vec3, angle: f32) -> Quat {
    let (sine, cosine) = f32::sin_cos(0.5 * angle);
    join2(mul_number(axis, sine), cosine)
}

/// The rotation about the axis with this number.
#[device]
pub(super) fn about<const AXIS: usize>(angle: f32) -> Quat {
    about_axis(Vec3::AXES[AXIS], angle)
}

#[device]
pub(super) fn from_scaled_axis(v: Vec3) -> Quat {
    let (axis, angle) = normalize_and_length(v);
    about_axis(axis, angle)
}

/// A rotation too small to have an axis gives the x axis and no angle.
#[device]
pub(super) fn to_axis_angle(q: Quat) -> (Vec3, f32) {
    let (axis, sine) = normalize_and_length::<Vec3, 3>(regroup(q));
    if sine == 0.0 {
        (axis, 0.0)
    } else {
        (axis, 2.0 * f32::atan2(sine, q.w))
    }
}

#[device]
pub(super) fn to_scaled_axis(q: Quat) -> Vec3 {
    let (axis, angle) = to_axis_angle(q);
    mul_number(axis, angle)
}

#[device]
pub(super) fn conjugate(q: Quat) -> Quat {
    join2::<Vec3, _, _>(neg::<Vec3, _, 3>(regroup(q)), q.w)
}

/// Hamilton's product.
#[device]
pub(super) fn compose(p: Quat, q: Quat) -> Quat {
    let u: Vec3 = regroup(p);
    let v: Vec3 = regroup(q);
    let scaled = add(mul_number(v, p.w), mul_number(u, q.w));
    join2(add(scaled, cross(u, v)), p.w * q.w - dot(u, v))
}

/// `q v q*`, multiplied out.
#[device]
pub(super) fn rotate<V: Lanes<3>>(q: Quat, v: V) -> V {
    let u: V = regroup(q);
    let along = mul_number(u, 2.0 * dot(u, v));
    let across = mul_number(cross(u, v), 2.0 * q.w);
    add(add(mul_number(v, q.w * q.w - dot(u, u)), along), across)
}

/// Of `q` and its negation, which are one rotation, the nearer to `to`.
#[device]
pub(super) fn nearer(q: Quat, to: Quat) -> Quat {
    if dot(q, to) < 0.0 { neg(q) } else { q }
}

/// The angle between two unit quaternions as vectors. Unlike an arc cosine, it is accurate when
/// they are close.
#[device]
pub(super) fn arc(p: Quat, q: Quat) -> f32 {
    2.0 * f32::atan2(length(sub(p, q)), length(add(p, q)))
}

#[device]
pub(super) fn angle_between(p: Quat, q: Quat) -> f32 {
    2.0 * arc(p, nearer(q, p))
}

#[device]
pub(super) fn nlerp(from: Quat, to: Quat, s: f32) -> Quat {
    normalize(lerp(from, nearer(to, from), s))
}

#[device]
pub(super) fn slerp(from: Quat, to: Quat, s: f32) -> Quat {
    along_arc(from, nearer(to, from), s)
}

/// A point on the arc between two unit quaternions as vectors, which may be the long way round.
#[device]
pub(super) fn along_arc(from: Quat, to: Quat, s: f32) -> Quat {
    let angle = arc(from, to);
    // A shorter arc is straight, to the precision of an `f32`. Opposite ends have no one arc.
    if angle < 1e-4 || angle > PI - 1e-4 {
        return normalize(lerp(from, to, s));
    }
    let start = mul_number(from, f32::sin((1.0 - s) * angle));
    let end = mul_number(to, f32::sin(s * angle));
    div_number(add(start, end), f32::sin(angle))
}

/// A negative limit turns away from `to`, as far as half a turn from it.
#[device]
pub(super) fn rotate_towards(from: Quat, to: Quat, limit: f32) -> Quat {
    /// The angle at which glam takes a rotation to have arrived.
    const ARRIVED: f32 = 1e-4;

    let turns_away = limit < 0.0 && angle_between(from, to) > ARRIVED;
    let goal = if turns_away {
        normalize(reject_from_normalized(from, to))
    } else {
        to
    };
    let gap = angle_between(from, goal);
    if gap <= ARRIVED {
        goal
    } else {
        slerp(from, goal, f32::min(f32::abs(limit) / gap, 1.0))
    }
}

#[device]
pub(super) fn is_near_identity(q: Quat) -> bool {
    f32::abs(q.w) > const { 1.0 - 1e-6 }
}

/// The shortest rotation from one unit vector to another: twice that from the first to their
/// bisector.
#[device]
pub(super) fn from_rotation_arc(from: Vec3, to: Vec3) -> Quat {
    let (bisector, size) = normalize_and_length(add(from, to));
    if size > 1e-3 {
        return join2(cross(from, bisector), dot(from, bisector));
    }
    // They are opposite, so half a turn about any perpendicular will do.
    join2(any_orthonormal_vector(from), 0.0f32)
}

#[device]
pub(super) fn from_rotation_arc_colinear(from: Vec3, to: Vec3) -> Quat {
    from_rotation_arc(from, if dot(from, to) < 0.0 { neg(to) } else { to })
}

#[device]
pub(super) fn from_rotation_arc_2d(from: Vec2, to: Vec2) -> Quat {
    let (bisector, size) = normalize_and_length(add(from, to));
    let half_turn = if size > 1e-3 {
        [perp_dot(from, bisector), dot(from, bisector)]
    } else {
        [1.0, 0.0]
    };
    join2([0.0f32; 2], half_turn)
}

#[device]
pub(super) fn from_axes(x: Vec3, y: Vec3, z: Vec3) -> Quat {
    from_matrix::<Mat3, 3>(&join3(x, y, z))
}

/// The rotation in a matrix's top left corner.
///
/// Its entries give 4qqᵀ, each of whose rows is a multiple of `q`. The row with the largest entry
/// on the diagonal is the most accurate.
#[device]
pub(super) fn from_matrix<M: Square<N>, const N: usize>(m: &M) -> Quat {
    let m = entries(*m);
    let [xx, yy, zz] = [m[0][0], m[1][1], m[2][2]];
    let [xy, xz, yz] = [m[0][1] + m[1][0], m[0][2] + m[2][0], m[1][2] + m[2][1]];
    let [xw, yw, zw] = [m[1][2] - m[2][1], m[2][0] - m[0][2], m[0][1] - m[1][0]];
    // x² + y² is the larger half of the norm just when `zz` is not positive.
    let row = if zz <= 0.0 && yy <= xx {
        [1.0 + xx - yy - zz, xy, xz, xw]
    } else if zz <= 0.0 {
        [xy, 1.0 - xx + yy - zz, yz, yw]
    } else if xx + yy <= 0.0 {
        [xz, yz, 1.0 - xx - yy + zz, zw]
    } else {
        [xw, yw, zw, 1.0 + xx + yy + zz]
    };
    regroup(normalize(row))
}
