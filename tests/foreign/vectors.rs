//! glam's vectors and masks.

use glam::{
    BVec2, BVec3, BVec3A, BVec4, BVec4A, FloatExt, Quat, Vec2, Vec2Swizzles, Vec3, Vec3A,
    Vec3Swizzles, Vec4, Vec4Swizzles, bvec2, bvec3, bvec3a, bvec4, bvec4a, vec2, vec3, vec3a, vec4,
};
use spirl::prelude::*;
use spirl_test_support::on_every_device;

use crate::oracle::{Bound, cases, random, special};

pub const BOUND: Bound = Bound::Mixed(1e-5);

/// Generic code may convert a type to itself.
#[device]
pub fn same<T>(value: impl Into<T>) -> T {
    value.into()
}

macro_rules! of_any_size {
    ($($name:ident: $ty:ty),*) => {$(
        mod $name {
            use super::*;
            type V = $ty;

            cases! {
                is_as_on_the_host(input) {
                    let x = input.map(|it| it as f32);
                    let a = V::from_slice(&x);
                    let b = V::from_slice(&x[4..]);
                    let unit = V::from_slice(&x[8..]).normalize();
                    let s = x[12];
                    let mut written = a;
                    written[(s > 0.0) as usize] = s;
                    written.x += 1.0;
                    written *= b;
                    written -= &s;
                    let mut copy = [0.0; 5];
                    b.write_to_slice(&mut copy);
                } [
                    a.abs(), a.signum(), a.round(), a.floor(), a.ceil(), a.trunc(), a.fract(),
                    a.fract_gl(), a.saturate(), a.recip(), a.exp(), a.exp2(), a.sin(), a.cos(),
                    a.sin_cos(), a.is_nan(), a.is_finite(), a.is_nan_mask(), a.is_finite_mask(),
                    a.is_negative_mask(), a.element_sum(), a.element_product(), a.min_element(),
                    a.max_element(), a.min_position(), a.max_position(), a.to_array(), a.length(),
                    a.length_squared(), a.length_recip(), a.normalize(), a.try_normalize(),
                    a.normalize_or_zero(), a.normalize_and_length(), a.is_normalized(),
                    a.abs().sqrt(), a.abs().ln(), a.abs().log2(), a.abs().powf(s),
                    unit.is_normalized(), a.min(b), a.max(b), a.copysign(b), a.div_euclid(b),
                    a.rem_euclid(b), a.step(b), a.cmpeq(b), a.cmpne(b), a.cmplt(b), a.cmple(b),
                    a.cmpgt(b), a.cmpge(b), a.dot(b), a.dot_into_vec(b), a.distance(b),
                    a.distance_squared(b), a.normalize_or(b), a.midpoint(b), a.project_onto(b),
                    a.reject_from(b), a.reflect(unit), a.project_onto_normalized(unit),
                    a.reject_from_normalized(unit), a.with_x(s), a.with_y(s), V::splat(s),
                    V::select(a.cmplt(b), a, b), a.clamp(-b.abs(), b.abs()),
                    a.smoothstep(V::NEG_ONE, b.abs()), a.mul_add(b, unit), a.abs_diff_eq(b, 2.0),
                    a.clamp_length(1.5, 2.0), a.clamp_length_min(2.0), a.clamp_length_max(2.0),
                    a.normalize().refract(unit, 1.25), a.lerp(b, s), a.lerp_monotonic(b, s),
                    a.move_towards(b, 2.0), V::ZERO.try_normalize(),
                    V::INFINITY.normalize_and_length(), V::from_array(b.into()),
                    V::from(b.to_array()), a[(s > 0.0) as usize], -a, -&a, &a + &b, a == b, a != b,
                    written, copy, a + b, a + s, s + a, a - b, a - s, s - a, a * b, a * s, s * a,
                    a / b, a / s, s / a, a % b, a % s, s % a, a.is_negative_bitmask(),
                    same::<V>(a), V::from(a.cmplt(b)),
                ]
                within BOUND, on random(0.25, 2.0)
            }
        }
    )*};
}

of_any_size!(two: Vec2, three: Vec3, three_aligned: Vec3A, four: Vec4);

macro_rules! in_space {
    ($($name:ident: $ty:ty),*) => {$(
        mod $name {
            use super::*;
            type V = $ty;

            cases! {
                is_as_on_the_host(input) {
                    let x = input.map(|it| it as f32);
                    let a = V::new(x[0], x[1], x[2]);
                    let b = V::from((x[3], x[4], x[5]));
                    let s = x[6];
                    let (p, q, r) = a.into();
                } [
                    [p, q, r], a.extend(s), a.truncate(), a.with_z(s), a.to_homogeneous(),
                    V::from_homogeneous(b.extend(s)), a.cross(b), a.angle_between(b),
                    a.rotate_x(s), a.rotate_y(s), a.rotate_z(s), a.rotate_axis(b.normalize(), s),
                    V::from((b.truncate(), s)), Vec4::from((a, s)), Vec4::from((s, a)), a.xz(),
                    a.zzyx(), a.with_zx(b.xy()), a.angle_to(b, a.cross(b).normalize() * s.signum()),
                    a.rotate_towards(b, s), V::Y.rotate_towards(V::Y, s), a.slerp(b, 0.3),
                    a.slerp(a * 2.0, 0.3), V::X.slerp(V::NEG_X * 2.0, s), a.any_orthogonal_vector(),
                    a.normalize().any_orthonormal_vector(), a.normalize().any_orthonormal_pair(),
                    V::from(bvec3(p < q, q < r, r < p)), V::from(bvec3a(p < q, q < r, r < p)),
                ]
                within BOUND, on random(0.25, 2.0)
            }
        }
    )*};
}

in_space!(space: Vec3, space_aligned: Vec3A);

cases! {
    what_each_size_has_alone(input) {
        let x = input.map(|it| it as f32);
        let a = vec2(x[0], x[1]);
        let b = Vec2::new(x[2], x[3]);
        let v = vec4(x[4], x[5], x[6], x[7]);
        let s = x[8];
        let (p, q, r, w) = v.into();
    } [
        a.extend(s), a.perp(), a.perp_dot(b), Vec2::from_angle(s), a.to_angle(), a.angle_to(b),
        a.rotate(b), a.rotate_angle(s), a.yx(), Vec2::from((s, p)), <(f32, f32)>::from(a),
        vec3(p, q, r).to_vec3a(), vec3a(p, q, r).to_vec3(), Vec3A::from_vec4(v),
        Vec3::from(vec3a(p, q, r)), Vec3A::from(vec3(p, q, r)), Vec4::new(w, r, q, p),
        Vec4::from((w, r, q, p)), Vec4::from((a, b)), Vec4::from(Quat::from_vec4(v)), v.truncate(),
        v.project(), v.with_z(s), v.with_w(s), v.wzzx(), Vec4::from((a, s, p)),
        a.rotate_towards(b, s), Vec4::from(bvec4(p < q, q < r, r < w, w < p)),
        Vec4::from(bvec4a(p < q, q < r, r < w, w < p)), bvec2(p < q, q < r),
        s.fract_gl(), s.saturate(), s.step(p), s.smoothstep(-1.0, p.abs()), s.lerp(p, q),
        s.lerp_monotonic(p, q), f32::inverse_lerp(-1.0, p.abs(), s), s.remap(-1.0, p.abs(), q, r),
        s.move_towards(p, q),
    ]
    within BOUND, on random(0.25, 2.0)
}

macro_rules! masks {
    ($($test:ident: $mask:ident, $len:literal, $($lane:literal)*;)*) => {$(
        cases! {
            $test(input) {
                let t = input.map(|it| it > 0.0);
                let a = $mask::new($(t[$lane]),*);
                let b = $mask::from_array([$(t[4 + $lane]),*]);
                let index = t[8] as usize;
                let mut written = a;
                written.set(index, t[9]);
            } [
                a & b, a | b, a ^ b, !a, a.any(), a.all(), a.test(index), written,
                $mask::splat(t[0]), $mask::from([$(t[$lane]),*]), <[bool; $len]>::from(a),
                <[u32; $len]>::from(a), same::<$mask>(a),
            ]
            within Bound::Relative(0.0), on random(0.25, 2.0)
        }
    )*};
}

masks! {
    masks_of_two: BVec2, 2, 0 1;
    masks_of_three: BVec3, 3, 0 1 2;
    aligned_masks_of_three: BVec3A, 3, 0 1 2;
    masks_of_four: BVec4, 4, 0 1 2 3;
    aligned_masks_of_four: BVec4A, 4, 0 1 2 3;
}

cases! {
    special_numbers(input) {
        let a = vec2(input[0] as f32, input[1] as f32);
        let b = a.yx();
    } [
        a.signum(), a.is_nan(), a.is_finite(), a.is_nan_mask(), a.is_finite_mask(), a.normalize(),
        a.try_normalize(), a.min(b), a.max(b), a.step(b),
        a.cmple(b), a.cmpne(b), a == b,
    ]
    within BOUND, on special()
}

#[derive(DeviceType, Clone, Copy, Debug, PartialEq, Pod, spirl::Zeroable)]
#[repr(C)]
struct Body {
    position: Vec3,
    mass: f32,
    velocity: Vec3A,
    spin: Quat,
}

#[device]
fn advance(view: glam::Mat4, body: &mut Body, flat: &mut glam::Mat2) {
    body.velocity.z -= body.mass;
    body.position += view.transform_vector3(body.velocity.into());
    body.spin = body.spin.conjugate();
    flat.y_axis.x = view.w_axis.y;
}

#[test]
fn buffers_parameters_and_workgroup_memory_hold_them_as_the_host_does() {
    #[kernel(workgroup = 1)]
    fn run(view: glam::Mat4, bodies: &mut [Body], flat: &mut [glam::Mat2]) {
        let staged = shared::<Body>();
        *staged = bodies[1];
        advance(view, staged, &mut flat[1]);
        bodies[1] = *staged;
    }

    let view = glam::Mat4::from_cols_array(&std::array::from_fn(|i| i as f32));
    let body = Body {
        position: vec3(1.0, 2.0, 3.0),
        mass: 4.0,
        velocity: vec3a(5.0, 6.0, 7.0),
        spin: Quat::from_xyzw(8.0, 9.0, 10.0, 11.0),
    };
    let flat = glam::Mat2::from_cols_array(&[1.0, 2.0, 3.0, 4.0]);
    let mut expected = ([body; 2], [flat; 2]);
    advance(view, &mut expected.0[1], &mut expected.1[1]);
    on_every_device(|device| {
        let mut bodies = device.upload(&[body; 2]).unwrap();
        let mut flats = device.upload(&[flat; 2]).unwrap();
        run::launch(device, Grid::groups(1), view, &mut bodies, &mut flats).unwrap();
        assert_eq!(bodies.read().unwrap(), expected.0);
        assert_eq!(flats.read().unwrap(), expected.1);
    });
}

#[test]
fn a_kernel_for_each_element_takes_them() {
    #[kernel]
    fn mirror(normal: Vec3, #[each] v: &mut Vec3) {
        *v = v.reflect(normal) + Vec3::default();
    }

    on_every_device(|device| {
        let mut v = device.upload(&[Vec3::ONE; 3]).unwrap();
        mirror::launch(device, Vec3::Y, &mut v).unwrap();
        assert_eq!(v.read().unwrap(), [Vec3::ONE.reflect(Vec3::Y); 3]);
    });
}
