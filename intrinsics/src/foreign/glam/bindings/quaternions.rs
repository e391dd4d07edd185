//! Which body stands for each function of the quaternion.

use glam::{Quat, Vec3, Vec3A};
use spirl_macros::foreign;

use crate::foreign::{
    Crates,
    glam::{elements, euler, geometry, join4, quaternion, regroup},
};

foreign! {
    #[part_of(Crates)]
    pub struct Quaternions;

    fn glam::quat(x, y, z, w) = join4;

    impl Quat {
        fn from_xyzw(x, y, z, w) = join4;
        fn from_array(array) = regroup;
        fn from_vec4(v) = regroup;
        fn to_array(&self) = regroup;
        fn xyz(self) = regroup;
        fn from_slice(slice) = elements::from_slice;
        fn write_to_slice(self, slice) = elements::write_to_slice;
        fn from_axis_angle(axis, angle) = quaternion::about_axis;
        fn from_scaled_axis(v) = quaternion::from_scaled_axis;
        fn from_rotation_x(angle) = quaternion::about::<0>;
        fn from_rotation_y(angle) = quaternion::about::<1>;
        fn from_rotation_z(angle) = quaternion::about::<2>;
        fn from_euler(order, a, b, c) = euler::to_quat;
        fn to_euler(self, order) = euler::of_quat;
        fn from_rotation_axes(x, y, z) = quaternion::from_axes;
        fn from_rotation_arc(from, to) = quaternion::from_rotation_arc;
        fn from_rotation_arc_colinear(from, to) = quaternion::from_rotation_arc_colinear;
        fn from_rotation_arc_2d(from, to) = quaternion::from_rotation_arc_2d;
        fn from_mat3(m) = quaternion::from_matrix;
        fn from_mat3a(m) = quaternion::from_matrix;
        fn from_mat4(m) = quaternion::from_matrix;
        fn to_axis_angle(self) = quaternion::to_axis_angle;
        fn to_scaled_axis(self) = quaternion::to_scaled_axis;
        fn conjugate(self) = quaternion::conjugate;
        fn inverse(self) = quaternion::conjugate;
        fn length(self) = geometry::length;
        fn length_squared(self) = geometry::length_squared;
        fn length_recip(self) = geometry::length_recip;
        fn normalize(self) = geometry::normalize;
        fn is_normalized(self) = geometry::is_normalized;
        fn is_nan(self) = elements::is_nan;
        fn is_finite(self) = elements::is_finite;
        fn abs_diff_eq(self, other, tolerance) = elements::abs_diff_eq;
        fn dot(self, other) = geometry::dot;
        fn angle_between(self, other) = quaternion::angle_between;
        fn lerp(self, to, s) = quaternion::nlerp;
        fn slerp(self, to, s) = quaternion::slerp;
        fn slerp_long(self, to, s) = quaternion::along_arc;
        fn rotate_towards(self, to, limit) = quaternion::rotate_towards;
        fn is_near_identity(self) = quaternion::is_near_identity;
        fn mul_quat(self, other) = quaternion::compose;
        fn mul_vec3(self, v) = quaternion::rotate;
        fn mul_vec3a(self, v) = quaternion::rotate;
    }

    #[every_form]
    impl Neg for Quat { fn neg(self) = elements::neg; }
    #[every_form]
    impl Add for Quat { fn add(self, other) = elements::add; }
    #[every_form]
    impl Sub for Quat { fn sub(self, other) = elements::sub; }
    #[every_form]
    impl Mul for Quat { fn mul(self, other) = quaternion::compose; }
    #[every_form]
    impl Mul<f32> for Quat { fn mul(self, by) = elements::mul_number; }
    #[every_form]
    impl Div<f32> for Quat { fn div(self, by) = elements::div_number; }
    #[each(V = Vec3, Vec3A)]
    #[every_form]
    impl Mul<V> for Quat { fn mul(self, v) = quaternion::rotate; }
    #[each(T = [f32; 4], (f32, f32, f32, f32), Quat)]
    impl From<Quat> for T { fn from(value) = regroup; }
}
