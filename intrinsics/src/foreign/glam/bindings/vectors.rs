//! Which body stands for each function of the vectors, and of `FloatExt`.

use glam::{FloatExt, Quat, Vec2, Vec3, Vec3A, Vec4};
use spirl_macros::foreign;

use crate::foreign::{
    Crates,
    glam::{
        elements::{self, Fields},
        geometry, join2, join3, join4, regroup, scalar, splat,
    },
};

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
        fn is_negative_bitmask(self) = elements::is_negative_bitmask;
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
        fn rotate_towards(self, to, limit) = geometry::turn_towards;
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
        fn angle_to(self, other, axis) = geometry::angle_about;
        fn rotate_towards(self, to, limit) = geometry::rotate_towards;
        fn slerp(self, to, amount) = geometry::slerp;
        fn any_orthogonal_vector(self) = geometry::any_orthogonal_vector;
        fn any_orthonormal_vector(self) = geometry::any_orthonormal_vector;
        fn any_orthonormal_pair(self) = geometry::any_orthonormal_pair;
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

    impl FloatExt for f32 {
        fn fract_gl(self) = elements::fract_gl;
        fn saturate(self) = scalar::saturate;
        fn step(self, x) = elements::step;
        fn smoothstep(self, from, to) = scalar::smoothstep;
        fn lerp(self, to, amount) = geometry::lerp;
        fn lerp_monotonic(self, to, amount) = geometry::lerp_monotonic;
        fn inverse_lerp(from, to, x) = scalar::inverse_lerp;
        fn remap(self, from, to, new_from, new_to) = scalar::remap;
        fn move_towards(self, to, amount) = scalar::move_towards;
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
    #[each(T = (f32, Vec3), (f32, Vec3A), (Vec2, f32, f32))]
    impl From<T> for Vec4 { fn from(value) = regroup; }
    #[each(T = [f32; 4], (f32, f32, f32, f32))]
    impl From<Vec4> for T { fn from(value) = regroup; }
    #[each(V = Vec2, Vec3, Vec3A, Vec4)]
    impl From<V> for V { fn from(value) = regroup; }
}
