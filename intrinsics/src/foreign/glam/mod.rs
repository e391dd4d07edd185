//! `glam`: its vectors, matrices and quaternions of `f32`, and the masks that comparisons give.
//!
//! To the compiler each of these is a plain struct, whether or not the host keeps it in a SIMD
//! register. A body turns its arguments into arrays with [`regroup`], so one serves every size.

mod bindings;
mod elements;
mod euler;
mod geometry;
mod mask;
mod matrix;
mod quaternion;
mod scalar;
mod swizzle;
mod transform;

pub use bindings::{Matrices, Quaternions, Vectors};
use glam::{Quat, Vec2, Vec3, Vec3A, Vec4};
pub use mask::Masks;
use spirl_macros::device;
pub use swizzle::Swizzles;

use crate::number::regroup;

/// A type that is `N` floats.
trait Lanes<const N: usize>: Copy {
    /// Whether glam keeps it in a SIMD register, on a host that has those.
    const IS_SIMD: bool = false;
}

impl<const N: usize> Lanes<N> for [f32; N] {}
impl Lanes<1> for f32 {}
impl Lanes<2> for Vec2 {}
impl Lanes<3> for Vec3 {}
impl Lanes<3> for Vec3A {
    const IS_SIMD: bool = true;
}
impl Lanes<4> for Vec4 {
    const IS_SIMD: bool = true;
}
impl Lanes<4> for Quat {}

#[device]
fn lanes<V: Lanes<N>, const N: usize>(vector: V) -> [f32; N] {
    regroup(vector)
}

#[device]
fn join2<A, B, Whole>(a: A, b: B) -> Whole {
    regroup((a, b))
}

#[device]
fn join3<A, Whole>(a: A, b: A, c: A) -> Whole {
    regroup([a, b, c])
}

#[device]
fn join4<A, Whole>(a: A, b: A, c: A, d: A) -> Whole {
    regroup([a, b, c, d])
}

/// Every scalar of the result is `value`.
#[device]
fn splat<A: Copy, Whole>(value: A) -> Whole {
    regroup([value; 4])
}
