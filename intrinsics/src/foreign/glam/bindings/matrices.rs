//! Which body stands for each function of the matrices.

use glam::{Mat2, Mat3, Mat3A, Mat4, Vec2, Vec3, Vec3A, Vec4};
use spirl_macros::foreign;

use crate::foreign::{
    Crates,
    glam::{elements::Fields, euler, join2, join3, join4, matrix, regroup, transform},
};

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
        fn from_rows_array(array) = matrix::from_rows;
        fn to_rows_array(&self) = matrix::to_rows;
        fn from_rows_slice(slice) = matrix::from_rows_slice;
        fn from_diagonal(diagonal) = matrix::from_diagonal;
        fn col_mut(&mut self, index) = Fields::field_mut;
        fn col(&self, index) = matrix::col;
        fn row(&self, index) = matrix::row;
        fn set_row(&mut self, index, row) = matrix::set_row;
        fn diagonal(&self) = matrix::diagonal;
        fn transpose(&self) = matrix::transpose;
        fn determinant(&self) = matrix::determinant;
        fn inverse(&self) = matrix::inverse;
        fn try_inverse(&self) = matrix::try_inverse;
        fn inverse_or_zero(&self) = matrix::inverse_or_zero;
        fn abs(&self) = matrix::abs;
        fn recip(&self) = matrix::recip;
        fn mul_diagonal_scale(&self, scale) = matrix::mul_diagonal_scale;
        fn is_nan(&self) = matrix::is_nan;
        fn is_finite(&self) = matrix::is_finite;
        fn mul_scalar(&self, by) = matrix::mul_scalar;
        fn div_scalar(&self, by) = matrix::div_scalar;
        fn abs_diff_eq(&self, other, tolerance) = matrix::abs_diff_eq;
    }

    impl Mat2 {
        fn from_cols(x, y) = join2;
        fn from_rows(x, y) = matrix::from_two_rows;
        fn from_mat3_minor(m, column, row) = matrix::minor;
        fn from_mat3a_minor(m, column, row) = matrix::minor;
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
        fn to_euler(&self, order) = euler::of_matrix;
        fn from_rotation_x(angle) = transform::about::<0, _, _>;
        fn from_rotation_y(angle) = transform::about::<1, _, _>;
        fn from_rotation_z(angle) = transform::about::<2, _, _>;
    }

    #[each(M = Mat3, Mat3A)]
    impl M {
        fn from_cols(x, y, z) = join3;
        fn from_rows(x, y, z) = matrix::from_three_rows;
        fn from_mat4_minor(m, column, row) = matrix::minor;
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

    impl Mat3A { fn transpose_mul_vec3a(&self, v) = matrix::transpose_mul_vec; }

    impl Mat4 {
        fn from_cols(x, y, z, w) = join4;
        fn from_rows(x, y, z, w) = matrix::from_four_rows;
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
    #[each(M = Mat2, Mat3, Mat3A, Mat4)]
    #[every_form]
    impl Div<M> for f32 { fn div(self, m) = matrix::number_div; }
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
    #[each(M = Mat2, Mat3, Mat3A, Mat4)]
    impl From<M> for M { fn from(value) = regroup; }
}
