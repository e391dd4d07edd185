//! [`DeviceType`] for the types of `glam` and `num-complex`. Only this crate may implement it for
//! them. Their functions are in `intrinsics/src/foreign`.

use crate::{Adt, DeviceType, Field, Type, Variant, placeholder};

/// Both crates clone, compare and sum their types field by field, where they do so at all.
const DERIVES: &[&str] = &["Clone", "PartialEq", Adt::SUMS_BY_FIELD];

/// Describes `T` as a struct whose fields are all of type `F`, and lie one after another.
fn describe<T, F: DeviceType>(name: &'static str, fields: &[&'static str]) -> Type {
    let field = |(position, name)| Field::new(name, F::describe(), position * size_of::<F>());
    let fields = fields.iter().copied().enumerate().map(field).collect();
    Adt::of::<T>(name, false, DERIVES, vec![Variant::of_struct(fields)]).into()
}

/// A row is `[generics] name type => the fields' type [their names], how to make one from them,
/// |value| those as an array;`.
///
/// A SIMD type has its fields only through a `Deref`, to a struct that lies where it does and that
/// no other crate can name. So to the compiler they are its own.
macro_rules! structs {
    ($(
        [$($generic:ident)?] $name:literal $ty:ty => $part:ty [$($field:ident)*],
        $new:expr, |$value:ident| $parts:expr;
    )*) => {$(
        impl<$($generic: DeviceType)?> DeviceType for $ty {
            fn describe() -> Type {
                describe::<Self, $part>($name, &[$(stringify!($field)),*])
            }

            fn placeholder() -> Box<Self> {
                $(let $field = placeholder();)*
                Box::new($new($($field),*))
            }

            fn encode(&self, words: &mut Vec<u64>) {
                let $value = self;
                for part in $parts {
                    part.encode(words);
                }
            }

            fn decode(words: &mut &[u64]) -> Option<Box<Self>> {
                $(let $field = *DeviceType::decode(words)?;)*
                Some(Box::new($new($($field),*)))
            }
        }
    )*};
}

#[cfg(feature = "num-complex")]
structs! {
    [T] "Complex" num_complex::Complex<T> => T [re im], Self::new, |z| [&z.re, &z.im];
}

#[cfg(feature = "glam")]
mod of_glam {
    use glam::{
        BVec2, BVec3, BVec3A, BVec4, BVec4A, EulerRot, Mat2, Mat3, Mat3A, Mat4, Quat, Vec2, Vec3,
        Vec3A, Vec4,
    };

    use super::{Adt, DERIVES, DeviceType, Type, Variant, describe, placeholder};

    structs! {
        [] "Vec2" Vec2 => f32 [x y], Self::new, |v| v.to_array();
        [] "Vec3" Vec3 => f32 [x y z], Self::new, |v| v.to_array();
        [] "Vec3A" Vec3A => f32 [x y z], Self::new, |v| v.to_array();
        [] "Vec4" Vec4 => f32 [x y z w], Self::new, |v| v.to_array();
        [] "Quat" Quat => f32 [x y z w], Self::from_xyzw, |q| q.to_array();
        [] "Mat2" Mat2 => Vec2 [x_axis y_axis], Self::from_cols, |m| [0, 1].map(|i| m.col(i));
        [] "Mat3" Mat3 => Vec3 [x_axis y_axis z_axis],
            Self::from_cols, |m| [0, 1, 2].map(|i| m.col(i));
        [] "Mat3A" Mat3A => Vec3A [x_axis y_axis z_axis],
            Self::from_cols, |m| [0, 1, 2].map(|i| m.col(i));
        [] "Mat4" Mat4 => Vec4 [x_axis y_axis z_axis w_axis],
            Self::from_cols, |m| [0, 1, 2, 3].map(|i| m.col(i));

        // No buffer can hold a mask, so it does not matter that the SIMD ones are wider.
        [] "BVec2" BVec2 => bool [x y], Self::new, |b| <[bool; 2]>::from(*b);
        [] "BVec3" BVec3 => bool [x y z], Self::new, |b| <[bool; 3]>::from(*b);
        [] "BVec3A" BVec3A => bool [x y z], Self::new, |b| <[bool; 3]>::from(*b);
        [] "BVec4" BVec4 => bool [x y z w], Self::new, |b| <[bool; 4]>::from(*b);
        [] "BVec4A" BVec4A => bool [x y z w], Self::new, |b| <[bool; 4]>::from(*b);
    }

    macro_rules! orders {
        ($($name:ident)*) => {
            /// Every variant, with its name.
            const ORDERS: &[(EulerRot, &str)] = &[$((EulerRot::$name, stringify!($name))),*];
        };
    }

    orders! {
        ZYX ZXY YXZ YZX XYZ XZY ZYZ ZXZ YXY YZY XYX XZX
        ZYXEx ZXYEx YXZEx YZXEx XYZEx XZYEx ZYZEx ZXZEx YXYEx YZYEx XYXEx XZXEx
    }

    impl DeviceType for EulerRot {
        fn describe() -> Type {
            let variant = |&(order, name)| Variant::unit(name, order as i128);
            let variants = ORDERS.iter().map(variant).collect();
            Adt::of::<Self>("EulerRot", true, DERIVES, variants).into()
        }

        fn placeholder() -> Box<Self> {
            Box::default()
        }

        fn placeholder_variant(index: usize) -> Option<Box<Self>> {
            Some(Box::new(ORDERS.get(index)?.0))
        }

        fn encode(&self, words: &mut Vec<u64>) {
            let index = ORDERS.iter().position(|(order, _)| order == self);
            words.push(index.expect("every variant is listed") as u64);
        }

        fn decode(words: &mut &[u64]) -> Option<Box<Self>> {
            Self::placeholder_variant(crate::print::word(words)? as usize)
        }
    }
}
