//! Matrices that rotate, scale and translate, and the points that they move.

use glam::{EulerRot, Mat2, Mat3, Mat4, Quat, Vec2, Vec3, Vec4};
use spirl_macros::device;

use super::{
    Lanes,
    elements::{div_number, mul_number},
    euler,
    geometry::{self, from_homogeneous, length, perp, to_homogeneous},
    join2, join3,
    matrix::{Square, determinant, entries, from_diagonal, from_entries, mul_vec, resize},
    quaternion::{self, rotate},
    regroup,
};

#[device]
pub(super) fn from_quat<M: Square<N>, const N: usize>(q: Quat) -> M {
    resize(scaled_rotation(Vec3::ONE, q))
}

/// Each column is where an axis ends up.
#[device]
pub(super) fn scaled_rotation(scale: Vec3, q: Quat) -> Mat3 {
    let x = mul_number(rotate(q, Vec3::X), scale.x);
    let y = mul_number(rotate(q, Vec3::Y), scale.y);
    let z = mul_number(rotate(q, Vec3::Z), scale.z);
    join3(x, y, z)
}

#[device]
pub(super) fn from_axis_angle<M: Square<N>, const N: usize>(axis: Vec3, angle: f32) -> M {
    from_quat(quaternion::about_axis(axis, angle))
}

#[device]
pub(super) fn from_euler<M: Square<N>, const N: usize>(
    order: EulerRot,
    a: f32,
    b: f32,
    c: f32,
) -> M {
    from_quat(euler::to_quat(order, a, b, c))
}

/// The rotation about the axis with this number, which leaves that axis exactly as it is.
#[device]
pub(super) fn about<const AXIS: usize, M: Square<N>, const N: usize>(angle: f32) -> M {
    let turn = geometry::from_angle(angle);
    let from = (AXIS + 1) % 3;
    let to = (AXIS + 2) % 3;
    let mut columns = entries(Mat3::IDENTITY);
    columns[from][from] = turn.x;
    columns[from][to] = turn.y;
    columns[to][from] = -turn.y;
    columns[to][to] = turn.x;
    resize::<Mat3, M, 3, N>(from_entries(columns))
}

#[device]
pub(super) fn from_scale_angle(scale: Vec2, angle: f32) -> Mat2 {
    let x = geometry::from_angle(angle);
    join2(mul_number(x, scale.x), mul_number(perp(x), scale.y))
}

/// An affine map from its linear part, which is one size smaller, and its translation.
#[device]
pub(super) fn affine<L: Square<K>, V: Lanes<K>, M: Square<N>, const K: usize, const N: usize>(
    linear: L,
    translation: V,
) -> M {
    let mut columns = entries::<M, N>(resize(linear));
    columns[K] = join2(translation, 1.0f32);
    from_entries(columns)
}

#[device]
pub(super) fn from_translation_2d<M: Square<3>>(translation: Vec2) -> M {
    affine(Mat2::IDENTITY, translation)
}

#[device]
pub(super) fn from_scale_2d<M: Square<3>>(scale: Vec2) -> M {
    from_diagonal::<M, Vec3, 3>(join2(scale, 1.0f32))
}

#[device]
pub(super) fn from_scale_angle_translation<M: Square<3>>(
    scale: Vec2,
    angle: f32,
    translation: Vec2,
) -> M {
    affine(from_scale_angle(scale, angle), translation)
}

#[device]
pub(super) fn transform_point2<M: Square<3>>(m: &M, point: Vec2) -> Vec2 {
    regroup(mul_vec::<M, Vec3, 3>(m, join2(point, 1.0f32)))
}

#[device]
pub(super) fn transform_vector2<M: Square<3>>(m: &M, v: Vec2) -> Vec2 {
    mul_vec::<Mat2, Vec2, 2>(&resize(*m), v)
}

#[device]
pub(super) fn from_translation(translation: Vec3) -> Mat4 {
    affine(Mat3::IDENTITY, translation)
}

#[device]
pub(super) fn from_scale(scale: Vec3) -> Mat4 {
    from_diagonal(to_homogeneous(scale))
}

#[device]
pub(super) fn from_rotation_translation(q: Quat, translation: Vec3) -> Mat4 {
    from_scale_rotation_translation(Vec3::ONE, q, translation)
}

#[device]
pub(super) fn from_scale_rotation_translation(scale: Vec3, q: Quat, translation: Vec3) -> Mat4 {
    affine(scaled_rotation(scale, q), translation)
}

/// A reflection goes into the scale along x.
#[device]
pub(super) fn to_scale_rotation_translation(m: &Mat4) -> (Vec3, Quat, Vec3) {
    let linear: Mat3 = resize(*m);
    let mut scale = entries(linear).map(length);
    scale[0] *= f32::signum(determinant(m));
    let x = div_number(linear.x_axis, scale[0]);
    let y = div_number(linear.y_axis, scale[1]);
    let z = div_number(linear.z_axis, scale[2]);
    let rotation = quaternion::from_matrix::<Mat3, 3>(&join3(x, y, z));
    (regroup(scale), rotation, regroup(m.w_axis))
}

#[device]
pub(super) fn transform_point3<V: Lanes<3>>(m: &Mat4, point: V) -> V {
    regroup::<Vec4, V>(mul_vec(m, to_homogeneous(point)))
}

#[device]
pub(super) fn project_point3<V: Lanes<3>>(m: &Mat4, point: V) -> V {
    from_homogeneous(mul_vec(m, to_homogeneous(point)))
}

#[device]
pub(super) fn transform_vector3<V: Lanes<3>>(m: &Mat4, v: V) -> V {
    mul_vec::<Mat3, V, 3>(&resize(*m), v)
}
