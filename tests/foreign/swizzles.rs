//! Every swizzle of glam's vectors. A call by path builds faster than a method call.

use glam::{Vec2, Vec2Swizzles, Vec3, Vec3A, Vec3Swizzles, Vec4, Vec4Swizzles};

use crate::oracle::{Bound, cases, random};

/// A row is `test: vector [swizzles] [setters of two] [setters of three];`.
macro_rules! tests {
    ($($test:ident: $ty:ident [$($swizzle:tt)*] [$($pair:tt)*] [$($triple:tt)*];)*) => {$(
        cases! {
            $test(input) {
                let x = input.map(|it| it as f32);
                let v = $ty::from_slice(&x);
            } [
                $($ty::$swizzle(v),)*
                $($ty::$pair(v, Vec2::NEG_Y),)*
                $($ty::$triple(v, const { Vec3::new(7.0, 8.0, 9.0) }),)*
            ]
            within Bound::Relative(0.0), on random(0.25, 2.0)[..2]
        }
    )*};
}

macro_rules! swizzles {
    (
        [$($two:tt)*] [$($three:tt)*] [$($four:tt)*]
        [$($pair:tt)*] [$($wider_pair:tt)*] $triples:tt
    ) => {
        tests! {
            two: Vec2 [$($two)*] [] [];
            three: Vec3 [$($two)* $($three)*] [$($pair)*] [];
            three_aligned: Vec3A [$($two)* $($three)*] [$($pair)*] [];
            four: Vec4 [$($two)* $($three)*] [$($pair)* $($wider_pair)*] $triples;
            four_with_w: Vec4 [$($four)*] [] [];
        }
    };
}

swizzles! {
    [
        xx xy yx yy xxx xxy xyx xyy yxx yxy yyx yyy xxxx xxxy xxyx xxyy xyxx xyxy xyyx xyyy yxxx
        yxxy yxyx yxyy yyxx yyxy yyyx yyyy
    ]
    [
        xz yz zx zy zz xxz xyz xzx xzy xzz yxz yyz yzx yzy yzz zxx zxy zxz zyx zyy zyz zzx zzy zzz
        xxxz xxyz xxzx xxzy xxzz xyxz xyyz xyzx xyzy xyzz xzxx xzxy xzxz xzyx xzyy xzyz xzzx xzzy
        xzzz yxxz yxyz yxzx yxzy yxzz yyxz yyyz yyzx yyzy yyzz yzxx yzxy yzxz yzyx yzyy yzyz yzzx
        yzzy yzzz zxxx zxxy zxxz zxyx zxyy zxyz zxzx zxzy zxzz zyxx zyxy zyxz zyyx zyyy zyyz zyzx
        zyzy zyzz zzxx zzxy zzxz zzyx zzyy zzyz zzzx zzzy zzzz
    ]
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
    [
        with_xy with_xz with_yx with_yz with_zx with_zy
    ]
    [
        with_xw with_yw with_zw with_wx with_wy with_wz
    ]
    [
        with_xyz with_xyw with_xzy with_xzw with_xwy with_xwz with_yxz with_yxw with_yzx with_yzw
        with_ywx with_ywz with_zxy with_zxw with_zyx with_zyw with_zwx with_zwy with_wxy with_wxz
        with_wyx with_wyz with_wzx with_wzy
    ]
}
