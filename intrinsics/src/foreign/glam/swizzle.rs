//! The swizzles that repeat no element, such as `xy` and `zyx`.

use std::array::from_fn;

use glam::{Vec2, Vec2Swizzles, Vec3, Vec3A, Vec3Swizzles, Vec4, Vec4Swizzles};
use spirl_macros::{device, foreign};

use super::{Lanes, lanes, regroup};
use crate::foreign::Crates;

/// Each hexadecimal digit of `ORDER` is the number of an element of `v`.
#[device]
fn pick<const ORDER: usize, V: Lanes<N>, Out: Lanes<K>, const N: usize, const K: usize>(
    v: V,
) -> Out {
    let v = lanes(v);
    regroup(from_fn::<_, K, _>(|lane| {
        v[ORDER >> (4 * (K - 1 - lane)) & 0xf]
    }))
}

foreign! {
    #[part_of(Crates)]
    pub struct Swizzles;

    impl Vec2Swizzles for Vec2 {
        fn yx(self) = pick::<0x10, _, _, _, _>;
    }

    #[each(V = Vec3, Vec3A)]
    impl Vec3Swizzles for V {
        fn xy(self) = pick::<0x01, _, _, _, _>;
        fn xz(self) = pick::<0x02, _, _, _, _>;
        fn yx(self) = pick::<0x10, _, _, _, _>;
        fn yz(self) = pick::<0x12, _, _, _, _>;
        fn zx(self) = pick::<0x20, _, _, _, _>;
        fn zy(self) = pick::<0x21, _, _, _, _>;
        fn xzy(self) = pick::<0x021, _, _, _, _>;
        fn yxz(self) = pick::<0x102, _, _, _, _>;
        fn yzx(self) = pick::<0x120, _, _, _, _>;
        fn zxy(self) = pick::<0x201, _, _, _, _>;
        fn zyx(self) = pick::<0x210, _, _, _, _>;
    }

    impl Vec4Swizzles for Vec4 {
        fn xy(self) = pick::<0x01, _, _, _, _>;
        fn xz(self) = pick::<0x02, _, _, _, _>;
        fn xw(self) = pick::<0x03, _, _, _, _>;
        fn yx(self) = pick::<0x10, _, _, _, _>;
        fn yz(self) = pick::<0x12, _, _, _, _>;
        fn yw(self) = pick::<0x13, _, _, _, _>;
        fn zx(self) = pick::<0x20, _, _, _, _>;
        fn zy(self) = pick::<0x21, _, _, _, _>;
        fn zw(self) = pick::<0x23, _, _, _, _>;
        fn wx(self) = pick::<0x30, _, _, _, _>;
        fn wy(self) = pick::<0x31, _, _, _, _>;
        fn wz(self) = pick::<0x32, _, _, _, _>;
        fn xyz(self) = pick::<0x012, _, _, _, _>;
        fn xyw(self) = pick::<0x013, _, _, _, _>;
        fn xzy(self) = pick::<0x021, _, _, _, _>;
        fn xzw(self) = pick::<0x023, _, _, _, _>;
        fn xwy(self) = pick::<0x031, _, _, _, _>;
        fn xwz(self) = pick::<0x032, _, _, _, _>;
        fn yxz(self) = pick::<0x102, _, _, _, _>;
        fn yxw(self) = pick::<0x103, _, _, _, _>;
        fn yzx(self) = pick::<0x120, _, _, _, _>;
        fn yzw(self) = pick::<0x123, _, _, _, _>;
        fn ywx(self) = pick::<0x130, _, _, _, _>;
        fn ywz(self) = pick::<0x132, _, _, _, _>;
        fn zxy(self) = pick::<0x201, _, _, _, _>;
        fn zxw(self) = pick::<0x203, _, _, _, _>;
        fn zyx(self) = pick::<0x210, _, _, _, _>;
        fn zyw(self) = pick::<0x213, _, _, _, _>;
        fn zwx(self) = pick::<0x230, _, _, _, _>;
        fn zwy(self) = pick::<0x231, _, _, _, _>;
        fn wxy(self) = pick::<0x301, _, _, _, _>;
        fn wxz(self) = pick::<0x302, _, _, _, _>;
        fn wyx(self) = pick::<0x310, _, _, _, _>;
        fn wyz(self) = pick::<0x312, _, _, _, _>;
        fn wzx(self) = pick::<0x320, _, _, _, _>;
        fn wzy(self) = pick::<0x321, _, _, _, _>;
        fn xywz(self) = pick::<0x0132, _, _, _, _>;
        fn xzyw(self) = pick::<0x0213, _, _, _, _>;
        fn xzwy(self) = pick::<0x0231, _, _, _, _>;
        fn xwyz(self) = pick::<0x0312, _, _, _, _>;
        fn xwzy(self) = pick::<0x0321, _, _, _, _>;
        fn yxzw(self) = pick::<0x1023, _, _, _, _>;
        fn yxwz(self) = pick::<0x1032, _, _, _, _>;
        fn yzxw(self) = pick::<0x1203, _, _, _, _>;
        fn yzwx(self) = pick::<0x1230, _, _, _, _>;
        fn ywxz(self) = pick::<0x1302, _, _, _, _>;
        fn ywzx(self) = pick::<0x1320, _, _, _, _>;
        fn zxyw(self) = pick::<0x2013, _, _, _, _>;
        fn zxwy(self) = pick::<0x2031, _, _, _, _>;
        fn zyxw(self) = pick::<0x2103, _, _, _, _>;
        fn zywx(self) = pick::<0x2130, _, _, _, _>;
        fn zwxy(self) = pick::<0x2301, _, _, _, _>;
        fn zwyx(self) = pick::<0x2310, _, _, _, _>;
        fn wxyz(self) = pick::<0x3012, _, _, _, _>;
        fn wxzy(self) = pick::<0x3021, _, _, _, _>;
        fn wyxz(self) = pick::<0x3102, _, _, _, _>;
        fn wyzx(self) = pick::<0x3120, _, _, _, _>;
        fn wzxy(self) = pick::<0x3201, _, _, _, _>;
        fn wzyx(self) = pick::<0x3210, _, _, _, _>;
    }
}
