//! Quaternions as rotations. Their scalar part comes last.

use glam::{EulerRot, Quat, Vec3};
use spirl_macros::device;

use super::{
    Lanes,
    elements::{add, div_number, mul_number, neg, sub},
    geometry::{cross, dot, length, lerp, normalize, normalize_and_length},
    join2,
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
    let to = nearer(to, from);
    let angle = arc(from, to);
    // Below this the arc is straight, to the precision of an `f32`.
    if angle < 1e-4 {
        return nlerp(from, to, s);
    }
    let start = mul_number(from, f32::sin((1.0 - s) * angle));
    let end = mul_number(to, f32::sin(s * angle));
    div_number(add(start, end), f32::sin(angle))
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
    let other = if f32::abs(from.x) < 0.5 {
        Vec3::X
    } else {
        Vec3::Y
    };
    join2(normalize(cross(from, other)), 0.0f32)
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

/// An intrinsic order turns about the axes as each rotation has left them, so its first rotation
/// stands leftmost. An extrinsic one turns about fixed axes.
#[device]
pub(super) fn from_euler(order: EulerRot, a: f32, b: f32, c: f32) -> Quat {
    let (axes, is_extrinsic) = ORDERS[order as usize];
    let first = about_axis(axes[0], a);
    let second = about_axis(axes[1], b);
    let third = about_axis(axes[2], c);
    if is_extrinsic {
        compose(compose(third, second), first)
    } else {
        compose(compose(first, second), third)
    }
}

/// For each `EulerRot`, by its discriminant, its axes and whether it is extrinsic.
const ORDERS: [([Vec3; 3], bool); 24] = {
    let mut table = [([Vec3::ZERO; 3], false); 24];
    macro_rules! orders {
        ($($intrinsic:ident $extrinsic:ident: $($axis:ident)*;)*) => {$(
            table[EulerRot::$intrinsic as usize] = ([$(Vec3::$axis),*], false);
            table[EulerRot::$extrinsic as usize] = ([$(Vec3::$axis),*], true);
        )*};
    }
    orders! {
        XYZ XYZEx: X Y Z;
        XZY XZYEx: X Z Y;
        YXZ YXZEx: Y X Z;
        YZX YZXEx: Y Z X;
        ZXY ZXYEx: Z X Y;
        ZYX ZYXEx: Z Y X;
        XYX XYXEx: X Y X;
        XZX XZXEx: X Z X;
        YXY YXYEx: Y X Y;
        YZY YZYEx: Y Z Y;
        ZXZ ZXZEx: Z X Z;
        ZYZ ZYZEx: Z Y Z;
    }
    table
};
