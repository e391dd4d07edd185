//! The vectors of `bool` that comparisons give.

use std::array::from_fn;

use glam::{BVec2, BVec3, BVec3A, BVec4, BVec4A};
use spirl_macros::{device, foreign};

use super::{join2, join3, join4, regroup, splat};
use crate::foreign::Crates;

foreign! {
    #[part_of(Crates)]
    pub struct Masks;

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
}

/// A type that is `N` truths.
trait Mask<const N: usize> {}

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
fn bitmask<B: Mask<N>, const N: usize>(mask: B) -> u32 {
    let truths = truths(mask);
    let mut bits = 0;
    #[unroll]
    for lane in 0..N {
        bits |= (truths[lane] as u32) << lane;
    }
    bits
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
