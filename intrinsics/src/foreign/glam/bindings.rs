//! Which body stands for each function of the vectors, the matrices and the quaternion.

use glam::{Mat2, Mat3, Mat3A, Mat4, Quat, Vec2, Vec3, Vec3A, Vec4};
use spirl_macros::foreign;

use super::{
    elements::{self, Fields},
    geometry, join2, join3, join4, matrix, quaternion, regroup, splat, transform,
};
use crate::foreign::Crates;

foreign! {
    #[part_of(Crates)]
    pub struct Vectors;

    fn glam::vec2(x, y) = join2;
    fn glam::vec3(x, y, z) = join3;
    fn glam::vec3a(x, y, z) = join3;
    fn glam::vec4(x, y, z, w) = join4;

    #[each(V = Vec2, Vec3, Vec3A, Vec4)]
    impl V {
        fn splat(value) = splat;
        fn from_array(array) = regroup;
        fn to_array(&self) = regroup;
        fn from_slice(slice) = elements::from_slice;
        fn write_to_slice(self, slice) = elements::write_to_slice;
        fn select(mask, if_true, if_false) = elements::select;
        fn with_x(self, x) = elements::with::<0, _, _>;
        fn with_y(self, y) = elements::with::<1, _, _>;
        fn abs(self) = elements::abs;
        fn signum(self) = elements::signum;
        fn round(self) = elements::round;
        fn floor(self) = elements::floor;
        fn ceil(self) = elements::ceil;
        fn trunc(self) = elements::trunc;
        fn fract(self) = elements::fract;
        fn fract_gl(self) = elements::fract_gl;
        fn saturate(self) = elements::saturate;
        fn recip(self) = elements::recip;
        fn sqrt(self) = elements::sqrt;
        fn exp(self) = elements::exp;
        fn exp2(self) = elements::exp2;
        fn ln(self) = elements::ln;
        fn log2(self) = elements::log2;
        fn sin(self) = elements::sin;
        fn cos(self) = elements::cos;
        fn sin_cos(self) = elements::sin_cos;
        fn is_nan(self) = elements::is_nan;
        fn is_finite(self) = elements::is_finite;
        fn is_nan_mask(self) = elements::is_nan_mask;
        fn is_finite_mask(self) = elements::is_finite_mask;
        fn is_negative_mask(self) = elements::is_negative_mask;
        fn element_sum(self) = elements::element_sum;
        fn element_product(self) = elements::element_product;
        fn min_element(self) = elements::min_element;
        fn max_element(self) = elements::max_element;
        fn min_position(self) = elements::min_position;
        fn max_position(self) = elements::max_position;
        fn min(self, other) = elements::min;
        fn max(self, other) = elements::max;
        fn copysign(self, other) = elements::copysign;
        fn div_euclid(self, other) = elements::div_euclid;
        fn rem_euclid(self, other) = elements::rem_euclid;
        fn step(self, other) = elements::step;
        fn powf(self, other) = elements::powf;
        fn cmpeq(self, other) = elements::cmpeq;
        fn cmpne(self, other) = elements::cmpne;
        fn cmplt(self, other) = elements::cmplt;
        fn cmple(self, other) = elements::cmple;
        fn cmpgt(self, other) = elements::cmpgt;
        fn cmpge(self, other) = elements::cmpge;
        fn clamp(self, min, max) = elements::clamp;
        fn smoothstep(self, from, to) = elements::smoothstep;
        fn mul_add(self, a, b) = elements::mul_add;
        fn abs_diff_eq(self, other, tolerance) = elements::abs_diff_eq;
        fn length(self) = geometry::length;
        fn length_squared(self) = geometry::length_squared;
        fn length_recip(self) = geometry::length_recip;
        fn normalize(self) = geometry::normalize;
        fn try_normalize(self) = geometry::try_normalize;
        fn normalize_or_zero(self) = geometry::normalize_or_zero;
        fn normalize_and_length(self) = geometry::normalize_and_length;
        fn is_normalized(self) = geometry::is_normalized;
        fn dot(self, other) = geometry::dot;
        fn dot_into_vec(self, other) = geometry::dot_into_vec;
        fn distance(self, other) = geometry::distance;
        fn distance_squared(self, other) = geometry::distance_squared;
        fn normalize_or(self, other) = geometry::normalize_or;
        fn midpoint(self, other) = geometry::midpoint;
        fn reflect(self, other) = geometry::reflect;
        fn project_onto(self, other) = geometry::project_onto;
        fn project_onto_normalized(self, other) = geometry::project_onto_normalized;
        fn reject_from(self, other) = geometry::reject_from;
        fn reject_from_normalized(self, other) = geometry::reject_from_normalized;
        fn clamp_length_min(self, other) = geometry::clamp_length_min;
        fn clamp_length_max(self, other) = geometry::clamp_length_max;
        fn clamp_length(self, min, max) = geometry::clamp_length;
        fn refract(self, normal, ratio) = geometry::refract;
        fn lerp(self, to, amount) = geometry::lerp;
        fn lerp_monotonic(self, to, amount) = geometry::lerp_monotonic;
        fn move_towards(self, to, amount) = geometry::move_towards;
    }

    impl Vec2 {
        fn new(x, y) = join2;
        fn extend(self, z) = join2;
        fn from_angle(angle) = geometry::from_angle;
        fn perp(self) = geometry::perp;
        fn to_angle(self) = geometry::to_angle;
        fn perp_dot(self, other) = geometry::perp_dot;
        fn angle_to(self, other) = geometry::angle_to;
        fn rotate(self, other) = geometry::turn;
        fn rotate_angle(self, angle) = geometry::rotate_angle;
    }

    #[each(V = Vec3, Vec3A)]
    impl V {
        fn new(x, y, z) = join3;
        fn extend(self, w) = join2;
        fn truncate(self) = regroup;
        fn with_z(self, z) = elements::with::<2, _, _>;
        fn from_homogeneous(v) = geometry::from_homogeneous;
        fn to_homogeneous(self) = geometry::to_homogeneous;
        fn cross(self, other) = geometry::cross;
        fn angle_between(self, other) = geometry::angle_between;
        fn rotate_x(self, angle) = geometry::rotate_about::<0, _>;
        fn rotate_y(self, angle) = geometry::rotate_about::<1, _>;
        fn rotate_z(self, angle) = geometry::rotate_about::<2, _>;
        fn rotate_axis(self, axis, angle) = geometry::rotate_axis;
    }

    impl Vec3 { fn to_vec3a(self) = regroup; }
    impl Vec3A { fn to_vec3(self) = regroup; fn from_vec4(v) = regroup; }

    impl Vec4 {
        fn new(x, y, z, w) = join4;
        fn truncate(self) = regroup;
        fn project(self) = geometry::from_homogeneous;
        fn with_z(self, z) = elements::with::<2, _, _>;
        fn with_w(self, w) = elements::with::<3, _, _>;
    }

    #[each(V = Vec2, Vec3, Vec3A, Vec4)]
    impl Index<usize> for V { fn index(&self, index) = Fields::field; }
    #[each(V = Vec2, Vec3, Vec3A, Vec4)]
    impl IndexMut<usize> for V { fn index_mut(&mut self, index) = Fields::field_mut; }
    #[each(V = Vec2, Vec3, Vec3A, Vec4)]
    #[every_form]
    impl Neg for V { fn neg(self) = elements::neg; }
    #[each(V = Vec2, Vec3, Vec3A, Vec4)]
    #[every_form]
    impl Add for V { fn add(self, other) = elements::add; }
    #[each(V = Vec2, Vec3, Vec3A, Vec4)]
    #[every_form]
    impl Add<f32> for V { fn add(self, other) = elements::add_number; }
    #[each(V = Vec2, Vec3, Vec3A, Vec4)]
    #[every_form]
    impl Add<V> for f32 { fn add(self, other) = elements::number_add; }
    #[each(V = Vec2, Vec3, Vec3A, Vec4)]
    #[every_form]
    impl Sub for V { fn sub(self, other) = elements::sub; }
    #[each(V = Vec2, Vec3, Vec3A, Vec4)]
    #[every_form]
    impl Sub<f32> for V { fn sub(self, other) = elements::sub_number; }
    #[each(V = Vec2, Vec3, Vec3A, Vec4)]
    #[every_form]
    impl Sub<V> for f32 { fn sub(self, other) = elements::number_sub; }
    #[each(V = Vec2, Vec3, Vec3A, Vec4)]
    #[every_form]
    impl Mul for V { fn mul(self, other) = elements::mul; }
    #[each(V = Vec2, Vec3, Vec3A, Vec4)]
    #[every_form]
    impl Mul<f32> for V { fn mul(self, other) = elements::mul_number; }
    #[each(V = Vec2, Vec3, Vec3A, Vec4)]
    #[every_form]
    impl Mul<V> for f32 { fn mul(self, other) = elements::number_mul; }
    #[each(V = Vec2, Vec3, Vec3A, Vec4)]
    #[every_form]
    impl Div for V { fn div(self, other) = elements::div; }
    #[each(V = Vec2, Vec3, Vec3A, Vec4)]
    #[every_form]
    impl Div<f32> for V { fn div(self, other) = elements::div_number; }
    #[each(V = Vec2, Vec3, Vec3A, Vec4)]
    #[every_form]
    impl Div<V> for f32 { fn div(self, other) = elements::number_div; }
    #[each(V = Vec2, Vec3, Vec3A, Vec4)]
    #[every_form]
    impl Rem for V { fn rem(self, other) = elements::rem; }
    #[each(V = Vec2, Vec3, Vec3A, Vec4)]
    #[every_form]
    impl Rem<f32> for V { fn rem(self, other) = elements::rem_number; }
    #[each(V = Vec2, Vec3, Vec3A, Vec4)]
    #[every_form]
    impl Rem<V> for f32 { fn rem(self, other) = elements::number_rem; }

    #[each(T = [f32; 2], (f32, f32))]
    impl From<T> for Vec2 { fn from(value) = regroup; }
    #[each(T = [f32; 2], (f32, f32))]
    impl From<Vec2> for T { fn from(value) = regroup; }
    #[each(T = [f32; 3], (f32, f32, f32), (Vec2, f32), Vec3A)]
    impl From<T> for Vec3 { fn from(value) = regroup; }
    #[each(T = [f32; 3], (f32, f32, f32))]
    impl From<Vec3> for T { fn from(value) = regroup; }
    #[each(T = [f32; 3], (f32, f32, f32), (Vec2, f32), Vec3)]
    impl From<T> for Vec3A { fn from(value) = regroup; }
    #[each(T = [f32; 3], (f32, f32, f32))]
    impl From<Vec3A> for T { fn from(value) = regroup; }
    #[each(T = [f32; 4], (f32, f32, f32, f32), (Vec3, f32), (Vec3A, f32), (Vec2, Vec2), Quat)]
    impl From<T> for Vec4 { fn from(value) = regroup; }
    #[each(T = [f32; 4], (f32, f32, f32, f32))]
    impl From<Vec4> for T { fn from(value) = regroup; }
}

foreign! {
    #[part_of(Crates)]
    pub struct Matrices;

    fn glam::mat2(x, y) = join2;
    fn glam::mat3(x, y, z) = join3;
    fn glam::mat3a(x, y, z) = join3;
    fn glam::mat4(x, y, z, w) = join4;

    #[each(M = Mat2, Mat3, Mat3A, Mat4)]
    impl M {
        fn from_cols_array(array) = regroup;
        fn from_cols_array_2d(array) = regroup;
        fn to_cols_array(&self) = regroup;
        fn to_cols_array_2d(&self) = regroup;
        fn from_cols_slice(slice) = matrix::from_cols_slice;
        fn write_cols_to_slice(&self, slice) = matrix::write_cols_to_slice;
        fn from_diagonal(diagonal) = matrix::from_diagonal;
        fn col_mut(&mut self, index) = Fields::field_mut;
        fn col(&self, index) = matrix::col;
        fn row(&self, index) = matrix::row;
        fn diagonal(&self) = matrix::diagonal;
        fn transpose(&self) = matrix::transpose;
        fn determinant(&self) = matrix::determinant;
        fn inverse(&self) = matrix::inverse;
        fn try_inverse(&self) = matrix::try_inverse;
        fn inverse_or_zero(&self) = matrix::inverse_or_zero;
        fn abs(&self) = matrix::abs;
        fn is_nan(&self) = matrix::is_nan;
        fn is_finite(&self) = matrix::is_finite;
        fn mul_scalar(&self, by) = matrix::mul_scalar;
        fn div_scalar(&self, by) = matrix::div_scalar;
        fn abs_diff_eq(&self, other, tolerance) = matrix::abs_diff_eq;
    }

    impl Mat2 {
        fn from_cols(x, y) = join2;
        fn from_angle(angle) = transform::about::<2, _, _>;
        fn from_scale_angle(scale, angle) = transform::from_scale_angle;
        fn from_mat3(m) = matrix::resize;
        fn from_mat3a(m) = matrix::resize;
        fn mul_vec2(&self, v) = matrix::mul_vec;
        fn transpose_mul_vec2(&self, v) = matrix::transpose_mul_vec;
        fn add_mat2(&self, other) = matrix::add_mat;
        fn sub_mat2(&self, other) = matrix::sub_mat;
        fn mul_mat2(&self, other) = matrix::mul_mat;
    }

    #[each(M = Mat3, Mat3A, Mat4)]
    impl M {
        fn from_quat(q) = transform::from_quat;
        fn from_axis_angle(axis, angle) = transform::from_axis_angle;
        fn from_euler(order, a, b, c) = transform::from_euler;
        fn from_rotation_x(angle) = transform::about::<0, _, _>;
        fn from_rotation_y(angle) = transform::about::<1, _, _>;
        fn from_rotation_z(angle) = transform::about::<2, _, _>;
    }

    #[each(M = Mat3, Mat3A)]
    impl M {
        fn from_cols(x, y, z) = join3;
        fn from_mat2(m) = matrix::resize;
        fn from_mat4(m) = matrix::resize;
        fn from_angle(angle) = transform::about::<2, _, _>;
        fn from_scale(scale) = transform::from_scale_2d;
        fn from_translation(translation) = transform::from_translation_2d;
        fn from_scale_angle_translation(s, a, t) = transform::from_scale_angle_translation;
        fn transform_point2(&self, v) = transform::transform_point2;
        fn transform_vector2(&self, v) = transform::transform_vector2;
        fn mul_vec3(&self, v) = matrix::mul_vec;
        fn mul_vec3a(&self, v) = matrix::mul_vec;
        fn transpose_mul_vec3(&self, v) = matrix::transpose_mul_vec;
        fn add_mat3(&self, other) = matrix::add_mat;
        fn sub_mat3(&self, other) = matrix::sub_mat;
        fn mul_mat3(&self, other) = matrix::mul_mat;
    }

    impl Mat4 {
        fn from_cols(x, y, z, w) = join4;
        fn from_mat3(m) = matrix::resize;
        fn from_mat3a(m) = matrix::resize;
        fn from_mat3_translation(m, translation) = transform::affine;
        fn from_scale(scale) = transform::from_scale;
        fn from_translation(translation) = transform::from_translation;
        fn from_rotation_translation(r, t) = transform::from_rotation_translation;
        fn from_scale_rotation_translation(s, r, t) = transform::from_scale_rotation_translation;
        fn to_scale_rotation_translation(&self) = transform::to_scale_rotation_translation;
        fn transform_point3(&self, v) = transform::transform_point3;
        fn transform_point3a(&self, v) = transform::transform_point3;
        fn transform_vector3(&self, v) = transform::transform_vector3;
        fn transform_vector3a(&self, v) = transform::transform_vector3;
        fn project_point3(&self, v) = transform::project_point3;
        fn project_point3a(&self, v) = transform::project_point3;
        fn mul_vec4(&self, v) = matrix::mul_vec;
        fn transpose_mul_vec4(&self, v) = matrix::transpose_mul_vec;
        fn add_mat4(&self, other) = matrix::add_mat;
        fn sub_mat4(&self, other) = matrix::sub_mat;
        fn mul_mat4(&self, other) = matrix::mul_mat;
    }

    #[each(M = Mat2, Mat3, Mat3A, Mat4)]
    #[every_form]
    impl Neg for M { fn neg(self) = matrix::neg; }
    #[each(M = Mat2, Mat3, Mat3A, Mat4)]
    #[every_form]
    impl Add for M { fn add(self, other) = matrix::add; }
    #[each(M = Mat2, Mat3, Mat3A, Mat4)]
    #[every_form]
    impl Sub for M { fn sub(self, other) = matrix::sub; }
    #[each(M = Mat2, Mat3, Mat3A, Mat4)]
    #[every_form]
    impl Mul for M { fn mul(self, other) = matrix::mul; }
    #[each(M = Mat2, Mat3, Mat3A, Mat4)]
    #[every_form]
    impl Mul<f32> for M { fn mul(self, by) = matrix::mul_number; }
    #[each(M = Mat2, Mat3, Mat3A, Mat4)]
    #[every_form]
    impl Div<f32> for M { fn div(self, by) = matrix::div_number; }
    #[each(M = Mat2, Mat3, Mat3A, Mat4)]
    #[every_form]
    impl Mul<M> for f32 { fn mul(self, m) = matrix::number_mul; }
    #[every_form]
    impl Mul<Vec2> for Mat2 { fn mul(self, v) = matrix::apply; }
    #[each(M = Mat3, Mat3A)]
    #[each(V = Vec3, Vec3A)]
    #[every_form]
    impl Mul<V> for M { fn mul(self, v) = matrix::apply; }
    #[every_form]
    impl Mul<Vec4> for Mat4 { fn mul(self, v) = matrix::apply; }
    impl From<Mat3> for Mat3A { fn from(value) = regroup; }
    impl From<Mat3A> for Mat3 { fn from(value) = regroup; }
}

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
        fn from_euler(order, a, b, c) = quaternion::from_euler;
        fn from_rotation_arc(from, to) = quaternion::from_rotation_arc;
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
    #[each(T = [f32; 4], (f32, f32, f32, f32))]
    impl From<Quat> for T { fn from(value) = regroup; }
}
