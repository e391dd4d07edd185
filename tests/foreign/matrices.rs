//! glam's matrices and its quaternion.

use glam::{
    EulerRot, Mat2, Mat3, Mat3A, Mat4, Quat, Vec3, Vec3A, Vec4, mat2, mat3, mat3a, mat4, quat,
};

use crate::{
    oracle::{Input, cases, random},
    vectors::{BOUND, same},
};

macro_rules! of_any_size {
    ($($name:ident: $ty:ty),*) => {$(
        mod $name {
            use super::*;
            type M = $ty;

            cases! {
                is_as_on_the_host(input) {
                    let x = input.map(|it| it as f32);
                    let b = M::from_cols_slice(&x);
                    // Its diagonal keeps it far from singular.
                    let a = b.transpose() + M::IDENTITY * 9.0;
                    let v = b.col(1);
                    let s = x[15];
                    let i = (s > 0.0) as usize;
                    let mut written = a;
                    *written.col_mut(i) = v;
                    written *= b;
                    written.set_row(1 - i, v);
                    let mut copy = [0.0; 16];
                    a.write_cols_to_slice(&mut copy);
                } [
                    a.to_cols_array(), a.to_cols_array_2d(), a.diagonal(), a.transpose(),
                    a.determinant(), a.inverse(), a.abs(), a.is_nan(), a.is_finite(),
                    a.inverse_or_zero(), a.try_inverse().unwrap_or(b),
                    M::ZERO.try_inverse().is_some(), M::ZERO.inverse_or_zero(), M::NAN.is_nan(),
                    M::from_cols_array(&b.to_cols_array()),
                    M::from_cols_array_2d(&b.to_cols_array_2d()),
                    M::from_diagonal(v.to_array().into()),
                    a.col(i),
                    a.row(i), a.mul_scalar(s), a.div_scalar(s), a.abs_diff_eq(b, 9.0), -a, a + b,
                    a - b, a * b, a * v, a * s, s * a, a / s, a == b,
                    [a, b].iter().sum::<M>(), written, copy, same::<M>(a), b.recip(), s / b,
                    M::from_rows_array(&b.to_cols_array()), b.to_rows_array(),
                    M::from_rows_slice(&x), a.mul_diagonal_scale(v.to_array().into()),
                ]
                within BOUND, on random(0.25, 2.0)
            }
        }
    )*};
}

of_any_size!(two: Mat2, three: Mat3, three_aligned: Mat3A, four: Mat4);

macro_rules! three_by_three {
    ($($name:ident: $ty:ty),*) => {$(
        mod $name {
            use super::*;
            type M = $ty;

            cases! {
                is_as_on_the_host(input) {
                    let x = input.map(|it| it as f32);
                    let v = Vec3::from_slice(&x);
                    let axis = Vec3::from_slice(&x[3..]).normalize();
                    let q = Quat::from_slice(&x[6..]).normalize();
                    let s = x[10];
                    let a = M::from_cols_slice(&x[7..]);
                    let b = M::from_cols(a.z_axis, a.x_axis, a.y_axis);
                    let flat = v.truncate();
                    let affine = M::from_scale_angle_translation(flat, s, axis.truncate());
                } [
                    M::from_quat(q), M::from_axis_angle(axis, s),
                    M::from_euler(EulerRot::YXZ, x[0], x[1], s), M::from_rotation_x(s),
                    M::from_rotation_y(s), M::from_rotation_z(s), affine,
                    M::from_mat2(Mat2::from_cols_slice(&x)),
                    M::from_mat4(Mat4::from_cols_slice(&x)), M::from_angle(s), M::from_scale(flat),
                    M::from_translation(flat), affine.transform_point2(flat),
                    affine.transform_vector2(flat), a.mul_vec3(v), a.mul_vec3a(v.into()),
                    a.transpose_mul_vec3(v), a.add_mat3(&b), a.sub_mat3(&b), a.mul_mat3(&b), a * v,
                    a * Vec3A::from(v), M::from_rows(a.z_axis, a.x_axis, a.y_axis),
                    M::from_mat4_minor(Mat4::from_cols_slice(&x), pick(x[0], 4), pick(s, 4)),
                    M::from_quat(q).to_euler(ORDERS[pick(x[15], 24)]),
                ]
                within BOUND, on random(0.25, 2.0)
            }
        }
    )*};
}

three_by_three!(plane: Mat3, plane_aligned: Mat3A);

cases! {
    what_each_size_has_alone(input) {
        let x = input.map(|it| it as f32);
        let v = Vec3::from_slice(&x);
        let axis = Vec3::from_slice(&x[3..]).normalize();
        let q = Quat::from_slice(&x[6..]).normalize();
        let s = x[10];
        let flat = v.truncate();
        let two = mat2(flat, axis.truncate());
        let three = mat3(v, axis, -v);
        let aligned = mat3a(v.into(), axis.into(), Vec3A::ONE);
        let w = v.extend(s);
        let four = mat4(w, Vec4::from(q), -w, Vec4::W * 30.0);
        let affine = Mat4::from_scale_rotation_translation(v, q, axis);
        let (scale, rotation, translation) = affine.to_scale_rotation_translation();
    } [
        Mat2::from_cols(flat, -flat), Mat2::from_angle(s), Mat2::from_scale_angle(flat, s),
        Mat2::from_mat3(three), Mat2::from_mat3a(aligned), two.mul_vec2(flat),
        two.transpose_mul_vec2(flat), two.add_mat2(&two), two.sub_mat2(&two.abs()),
        two.mul_mat2(&two.abs()), Mat3::from(aligned), Mat3A::from(three), Mat4::from_quat(q),
        Mat4::from_axis_angle(axis, s), Mat4::from_euler(EulerRot::YXZ, x[0], x[1], s),
        Mat4::from_rotation_x(s), Mat4::from_rotation_y(s), Mat4::from_rotation_z(s), affine,
        scale, rotation, translation, Mat4::from_cols(w, -w, w, Vec4::X), Mat4::from_mat3(three),
        Mat4::from_mat3a(aligned), Mat4::from_mat3_translation(three, v), Mat4::from_scale(v),
        Mat4::from_translation(v), Mat4::from_rotation_translation(q, v),
        affine.transform_point3(v), affine.transform_point3a(v.into()),
        affine.transform_vector3(v), affine.transform_vector3a(v.into()), four.project_point3(v),
        four.project_point3a(v.into()), four.mul_vec4(w), four.transpose_mul_vec4(w),
        four.add_mat4(&affine), four.sub_mat4(&affine), four.mul_mat4(&affine),
        Mat2::from_rows(flat, axis.truncate()), Mat4::from_rows(w, -w, w * s, Vec4::X),
        Mat2::from_mat3_minor(three, pick(x[0], 3), pick(s, 3)),
        Mat2::from_mat3a_minor(aligned, pick(x[0], 3), pick(s, 3)),
        aligned.transpose_mul_vec3a(v.into()), Mat4::from_quat(q).to_euler(EulerRot::ZYZ),
    ]
    within BOUND, on random(0.25, 2.0)
}

cases! {
    quaternions(input) {
        let x = input.map(|it| it as f32);
        let v = Vec3::from_slice(&x);
        let axis = Vec3::from_slice(&x[3..]).normalize();
        let q = Quat::from_slice(&x[6..]).normalize();
        let s = x[10];
        let p = quat(x[11], x[12], x[13], x[14]).normalize();
        let order = ORDERS[pick(x[15], 24)];
        let frame = Mat3::from_quat(q);
        let flat = axis.truncate().normalize();
        let mut written = p;
        written *= q;
        let mut copy = [0.0; 4];
        q.write_to_slice(&mut copy);
        let (a, b, c, d) = q.into();
    } [
        written, copy, Quat::from_xyzw(d, c, b, a), Quat::from_array(q.into()),
        Quat::from_vec4(v.extend(s)), Quat::from_axis_angle(axis, s), Quat::from_scaled_axis(v),
        Quat::from_scaled_axis(Vec3::ZERO), Quat::from_rotation_x(s), Quat::from_rotation_y(s),
        Quat::from_rotation_z(s), Quat::from_euler(order, x[0], x[1], s),
        Quat::from_rotation_arc(axis, v.normalize()), Quat::from_rotation_arc(axis, axis),
        Quat::from_rotation_arc(Vec3::X, Vec3::NEG_X), Quat::from_mat3(&Mat3::from_quat(q)),
        Quat::from_mat3a(&Mat3A::from_quat(q)), Quat::from_mat4(&Mat4::from_quat(q)),
        Quat::IDENTITY.to_axis_angle(), q.to_array(), q.xyz(), q.to_axis_angle(),
        q.to_scaled_axis(), q.conjugate(), q.inverse(), q.is_normalized(), q.is_nan(),
        q.is_finite(), (q * s).length(), (q * s).length_squared(), (q * s).length_recip(),
        p.dot(q), p.angle_between(q), p.abs_diff_eq(q, 0.75), p.lerp(q, 0.3), p.slerp(q, 0.3),
        p.slerp(p, 0.3), p.mul_quat(q), q.mul_vec3(v), q.mul_vec3a(v.into()), -q, p + q, p - q,
        p * q, q / s, q * v, q * Vec3A::from(v), p == q, same::<Quat>(q),
        Quat::from_rotation_axes(frame.x_axis, frame.y_axis, frame.z_axis),
        Quat::from_rotation_arc_colinear(axis, v.normalize()),
        Quat::from_rotation_arc_2d(glam::Vec2::Y, glam::Vec2::NEG_Y),
        Quat::from_rotation_arc_2d(flat, (flat + v.truncate() * 0.25).normalize()),
        q.is_near_identity(), Quat::from_rotation_x(s * 1e-4).is_near_identity(),
        p.slerp_long(q, 0.3), p.rotate_towards(q, s),
        Quat::IDENTITY.rotate_towards(Quat::IDENTITY, s),
    ]
    within BOUND, on random(0.25, 2.0)
}

cases! {
    euler_angles_in_every_order(input) {
        let x = input.map(|it| it as f32);
        let q = Quat::from_slice(&x).normalize();
        let order = ORDERS[input[15] as usize];
        // With a whole number of right angles in the middle, the outer axes may coincide.
        let square = Mat3::from_cols(Vec3::Z, Vec3::X, Vec3::Y);
        let locked = Mat3::from_rotation_z(x[4]);
    } [
        Quat::from_euler(order, x[4], x[5], x[6]), q.to_euler(order),
        cosines_and_sines(square.to_euler(order)), cosines_and_sines(locked.to_euler(order)),
        cosines_and_sines((square * locked).to_euler(order)),
    ]
    within BOUND, on in_each_order()
}

/// Angles in a form in which π and -π agree.
#[spirl::device]
fn cosines_and_sines((a, b, c): (f32, f32, f32)) -> [glam::Vec2; 3] {
    [a, b, c].map(glam::Vec2::from_angle)
}

/// Inputs whose last number is an index into [`ORDERS`].
fn in_each_order() -> Vec<Input> {
    let mut inputs = random(0.25, 2.0);
    for (at, input) in inputs.iter_mut().enumerate() {
        input[15] = (at % ORDERS.len()) as f64;
    }
    inputs
}

/// One of `0..count`.
#[spirl::device]
fn pick(x: f32, count: usize) -> usize {
    x.to_bits() as usize % count
}

const ORDERS: [EulerRot; 24] = {
    use EulerRot::*;
    [
        ZYX, ZXY, YXZ, YZX, XYZ, XZY, ZYZ, ZXZ, YXY, YZY, XYX, XZX, ZYXEx, ZXYEx, YXZEx, YZXEx,
        XYZEx, XZYEx, ZYZEx, ZXZEx, YXYEx, YZYEx, XYXEx, XZXEx,
    ]
};
