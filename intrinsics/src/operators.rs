//! The operators of a type that holds many numbers.

/// Implements `+`, `-`, `*`, `/` and their assignments element by element, with the same type or
/// one number on the right, and negation. The type has `map` and `zip_with`, and holds `T`s.
#[doc(hidden)]
#[macro_export]
macro_rules! elementwise_operators {
    (impl[$($generics:tt)*] $ty:ty) => {
        #[device]
        impl<$($generics)*> std::ops::Neg for $ty
        where
            T: std::ops::Neg<Output = T>,
        {
            type Output = Self;

            fn neg(self) -> Self {
                self.map(|element| -element)
            }
        }

        $crate::elementwise_operators!([$($generics)*] $ty: Add add AddAssign add_assign +);
        $crate::elementwise_operators!([$($generics)*] $ty: Sub sub SubAssign sub_assign -);
        $crate::elementwise_operators!([$($generics)*] $ty: Mul mul MulAssign mul_assign *);
        $crate::elementwise_operators!([$($generics)*] $ty: Div div DivAssign div_assign /);
    };
    (
        [$($generics:tt)*] $ty:ty:
        $trait:ident $method:ident $assigning:ident $assign:ident $op:tt
    ) => {
        #[device]
        impl<$($generics)*> std::ops::$trait for $ty
        where
            T: std::ops::$trait<Output = T>,
        {
            type Output = Self;

            fn $method(self, right: Self) -> Self {
                self.zip_with(right, |left, right| left $op right)
            }
        }

        #[device]
        impl<$($generics)*> std::ops::$trait<T> for $ty
        where
            T: std::ops::$trait<Output = T>,
        {
            type Output = Self;

            fn $method(self, right: T) -> Self {
                self.map(|left| left $op right)
            }
        }

        #[device]
        impl<$($generics)*, Right> std::ops::$assigning<Right> for $ty
        where
            Self: std::ops::$trait<Right, Output = Self>,
        {
            fn $assign(&mut self, right: Right) {
                *self = *self $op right;
            }
        }
    };
}
