//! The vectors of `bool` that comparisons give.

use std::array::from_fn;

use glam::{BVec2, BVec3, BVec3A, BVec4, BVec4A, Vec2, Vec3, Vec3A, Vec4};
use spirl_macros::{device, foreign};

use super::{join2, join3, join4, regroup, splat};
use crate::foreign::Crates;

foreign! {
    #[part_of(Crates)]
    pub struct Masks;

    fn glam::bvec2(x, y) = join2;
    fn glam::bvec3(x, y, z) = join3;
    fn glam::bvec3a(x, y, z) = join3;
    fn glam::bvec4(x, y, z, w) = join4;
    fn glam::bvec4a(x, y, z, w) = join4;

    impl BVec2 { fn new(x, y) = join2; }
    #[each(B = BVec3, BVec3A)]
    impl B { fn new(x, y, z) = join3; }
    #[each(B = BVec4, BVec4A)]
    impl B { fn new(x, y, z, w) = join4; }

    #[each(B = BVec2, BVec3, BVec3A, BVec4, BVec4A)]
    impl B {
        fn splat(value) = splat;
        fn from_array(array) = regroup;
        fn bitmask(self) = bitmask;
        fn any(self) = any;
        fn all(self) = all;
        fn test(self, index) = test;
        fn set(&mut self, index, truth) = set;
    }

    #[each(B = BVec2, BVec3, BVec3A, BVec4, BVec4A)]
    #[every_form]
    impl Not for B { fn not(self) = not; }
    #[each(B = BVec2, BVec3, BVec3A, BVec4, BVec4A)]
    #[every_form]
    impl BitAnd for B { fn bitand(self, other) = and; }
    #[each(B = BVec2, BVec3, BVec3A, BVec4, BVec4A)]
    #[every_form]
    impl BitOr for B { fn bitor(self, other) = or; }
    #[each(B = BVec2, BVec3, BVec3A, BVec4, BVec4A)]
    #[every_form]
    impl BitXor for B { fn bitxor(self, other) = xor; }

    #[each(B = BVec2)]
    #[each(T = [bool; 2], B)]
    impl From<T> for B { fn from(value) = regroup; }
    #[each(B = BVec2)]
    impl From<B> for [bool; 2] { fn from(mask) = regroup; }
    #[each(B = BVec2)]
    impl From<B> for [u32; 2] { fn from(mask) = words; }
    #[each(B = BVec2)]
    #[each(V = Vec2)]
    impl From<B> for V { fn from(mask) = numbers; }
    #[each(B = BVec3, BVec3A)]
    #[each(T = [bool; 3], B)]
    impl From<T> for B { fn from(value) = regroup; }
    #[each(B = BVec3, BVec3A)]
    impl From<B> for [bool; 3] { fn from(mask) = regroup; }
    #[each(B = BVec3, BVec3A)]
    impl From<B> for [u32; 3] { fn from(mask) = words; }
    #[each(B = BVec3, BVec3A)]
    #[each(V = Vec3, Vec3A)]
    impl From<B> for V { fn from(mask) = numbers; }
    #[each(B = BVec4, BVec4A)]
    #[each(T = [bool; 4], B)]
    impl From<T> for B { fn from(value) = regroup; }
    #[each(B = BVec4, BVec4A)]
    impl From<B> for [bool; 4] { fn from(mask) = regroup; }
    #[each(B = BVec4, BVec4A)]
    impl From<B> for [u32; 4] { fn from(mask) = words; }
    #[each(B = BVec4, BVec4A)]
    #[each(V = Vec4)]
    impl From<B> for V { fn from(mask) = numbers; }
}

/// A type that is `N` truths.
pub(super) trait Mask<const N: usize>: Copy {}

impl<const N: usize> Mask<N> for [bool; N] {}
impl Mask<2> for BVec2 {}
impl Mask<3> for BVec3 {}
impl Mask<3> for BVec3A {}
impl Mask<4> for BVec4 {}
impl Mask<4> for BVec4A {}

#[device]
fn truths<B: Mask<N>, const N: usize>(mask: B) -> [bool; N] {
    regroup(mask)
}

#[device]
fn any<B: Mask<N>, const N: usize>(mask: B) -> bool {
    truths(mask) != [false; N]
}

#[device]
fn all<B: Mask<N>, const N: usize>(mask: B) -> bool {
    truths(mask) == [true; N]
}

#[device]
pub(super) fn bitmask<B: Mask<N>, const N: usize>(mask: B) -> u32 {
    let truths = truths(mask);
    let mut bits = 0;
    #[unroll]
    for lane in 0..N {
        bits |= (truths[lane] as u32) << lane;
    }
    bits
}

#[device]
fn test<B: Mask<N>, const N: usize>(mask: B, index: usize) -> bool {
    truths(mask)[index]
}

#[device]
fn set<B: Mask<N>, const N: usize>(mask: &mut B, index: usize, truth: bool) {
    let mut truths = truths(*mask);
    truths[index] = truth;
    *mask = regroup(truths);
}

#[device]
fn words<B: Mask<N>, const N: usize>(mask: B) -> [u32; N] {
    truths(mask).map(|truth| if truth { u32::MAX } else { 0 })
}

#[device]
fn numbers<B: Mask<N>, V, const N: usize>(mask: B) -> V {
    regroup(truths(mask).map(f32::from))
}

#[device]
fn not<B: Mask<N>, const N: usize>(mask: B) -> B {
    regroup(truths(mask).map(|truth| !truth))
}

macro_rules! connectives {
    ($($name:ident $op:tt)*) => {$(
        #[device]
        fn $name<B: Mask<N>, const N: usize>(left: B, right: B) -> B {
            let left = truths(left);
            let right = truths(right);
            regroup(from_fn::<_, N, _>(|lane| left[lane] $op right[lane]))
        }
    )*};
}

connectives!(and & or | xor ^);
