//! The swizzles, such as `xy`, `zzyx` and `with_xz`.

use std::array::from_fn;

use glam::{Vec2, Vec2Swizzles, Vec3, Vec3A, Vec3Swizzles, Vec4, Vec4Swizzles};
use spirl_macros::{device, foreign};

use super::{Lanes, lanes, regroup};
use crate::foreign::Crates;

/// The elements that a swizzle's name ends with, in two bits each. The last is lowest.
const fn order(name: &str) -> usize {
    let mut order = 0;
    let mut at = 0;
    while at < name.len() {
        order = match name.as_bytes()[at] {
            b'x' => order << 2,
            b'y' => order << 2 | 1,
            b'z' => order << 2 | 2,
            b'w' => order << 2 | 3,
            _ => 0,
        };
        at += 1;
    }
    order
}

/// The element that an [`order`] of `K` has at one position.
#[device]
fn element<const K: usize>(order: usize, position: usize) -> usize {
    order >> (2 * (K - 1 - position)) & 3
}

#[device]
fn gather<V: Lanes<N>, Out: Lanes<K>, const N: usize, const K: usize>(v: V, order: usize) -> Out {
    let v = lanes(v);
    regroup(from_fn::<_, K, _>(|at| v[element::<K>(order, at)]))
}

/// There are hundreds of instances of this, so it leaves the work to one that they share.
#[device]
fn pick<const ORDER: usize, V: Lanes<N>, Out: Lanes<K>, const N: usize, const K: usize>(
    v: V,
) -> Out {
    gather(v, ORDER)
}

#[device]
fn with<const ORDER: usize, V: Lanes<N>, Part: Lanes<K>, const N: usize, const K: usize>(
    v: V,
    part: Part,
) -> V {
    let mut v = lanes(v);
    let part = lanes(part);
    #[unroll]
    for at in 0..K {
        v[element::<K>(ORDER, at)] = part[at];
    }
    regroup(v)
}

/// Binds the swizzles and the setters of each trait.
macro_rules! bind {
    ($($bound:ident for $($vector:ty),*: [$($swizzle:ident)*] [$($setter:ident)*];)*) => {
        foreign! {
            #[part_of(Crates)]
            pub struct Swizzles;

            $(
                #[each(V = $($vector),*)]
                impl $bound for V {
                    $(fn $swizzle(self) = pick::<{ order(stringify!($swizzle)) }, _, _, _, _>;)*
                    $(fn $setter(self, part) = with::<{ order(stringify!($setter)) }, _, _, _, _>;)*
                }
            )*
        }
    };
}

/// Gives each size the names of the smaller ones too.
macro_rules! swizzles {
    ([$($two:tt)*] [$($three:tt)*] [$($four:tt)*] [$($set_three:tt)*] [$($set_four:tt)*]) => {
        bind! {
            Vec2Swizzles for Vec2: [$($two)*] [];
            Vec3Swizzles for Vec3, Vec3A: [$($two)* $($three)*] [$($set_three)*];
            Vec4Swizzles for Vec4: [$($two)* $($three)* $($four)*] [$($set_three)* $($set_four)*];
        }
    };
}

swizzles! {
    // Those of every vector.
    [
        xx xy yx yy xxx xxy xyx xyy yxx yxy yyx yyy xxxx xxxy xxyx xxyy xyxx xyxy xyyx xyyy yxxx
        yxxy yxyx yxyy yyxx yyxy yyyx yyyy
    ]
    // Those that need a third element.
    [
        xz yz zx zy zz xxz xyz xzx xzy xzz yxz yyz yzx yzy yzz zxx zxy zxz zyx zyy zyz zzx zzy zzz
        xxxz xxyz xxzx xxzy xxzz xyxz xyyz xyzx xyzy xyzz xzxx xzxy xzxz xzyx xzyy xzyz xzzx xzzy
        xzzz yxxz yxyz yxzx yxzy yxzz yyxz yyyz yyzx yyzy yyzz yzxx yzxy yzxz yzyx yzyy yzyz yzzx
        yzzy yzzz zxxx zxxy zxxz zxyx zxyy zxyz zxzx zxzy zxzz zyxx zyxy zyxz zyyx zyyy zyyz zyzx
        zyzy zyzz zzxx zzxy zzxz zzyx zzyy zzyz zzzx zzzy zzzz
    ]
    // Those that need a fourth.
    [
        xw yw zw wx wy wz ww xxw xyw xzw xwx xwy xwz xww yxw yyw yzw ywx ywy ywz yww zxw zyw zzw zwx
        zwy zwz zww wxx wxy wxz wxw wyx wyy wyz wyw wzx wzy wzz wzw wwx wwy wwz www xxxw xxyw xxzw
        xxwx xxwy xxwz xxww xyxw xyyw xyzw xywx xywy xywz xyww xzxw xzyw xzzw xzwx xzwy xzwz xzww
        xwxx xwxy xwxz xwxw xwyx xwyy xwyz xwyw xwzx xwzy xwzz xwzw xwwx xwwy xwwz xwww yxxw yxyw
        yxzw yxwx yxwy yxwz yxww yyxw yyyw yyzw yywx yywy yywz yyww yzxw yzyw yzzw yzwx yzwy yzwz
        yzww ywxx ywxy ywxz ywxw ywyx ywyy ywyz ywyw ywzx ywzy ywzz ywzw ywwx ywwy ywwz ywww zxxw
        zxyw zxzw zxwx zxwy zxwz zxww zyxw zyyw zyzw zywx zywy zywz zyww zzxw zzyw zzzw zzwx zzwy
        zzwz zzww zwxx zwxy zwxz zwxw zwyx zwyy zwyz zwyw zwzx zwzy zwzz zwzw zwwx zwwy zwwz zwww
        wxxx wxxy wxxz wxxw wxyx wxyy wxyz wxyw wxzx wxzy wxzz wxzw wxwx wxwy wxwz wxww wyxx wyxy
        wyxz wyxw wyyx wyyy wyyz wyyw wyzx wyzy wyzz wyzw wywx wywy wywz wyww wzxx wzxy wzxz wzxw
        wzyx wzyy wzyz wzyw wzzx wzzy wzzz wzzw wzwx wzwy wzwz wzww wwxx wwxy wwxz wwxw wwyx wwyy
        wwyz wwyw wwzx wwzy wwzz wwzw wwwx wwwy wwwz wwww
    ]
    // The setters of vectors of three or more elements.
    [
        with_xy with_xz with_yx with_yz with_zx with_zy
    ]
    // Those of `Vec4` alone.
    [
        with_xw with_yw with_zw with_wx with_wy with_wz with_xyz with_xyw with_xzy with_xzw with_xwy
        with_xwz with_yxz with_yxw with_yzx with_yzw with_ywx with_ywz with_zxy with_zxw with_zyx
        with_zyw with_zwx with_zwy with_wxy with_wxz with_wyx with_wyz with_wzx with_wzy
    ]
}
