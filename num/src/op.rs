//! The operations of both families.

pub use spirl_trace::intrinsic::arguments::NumberOp as Op;

/// Gives a type `+`, `-`, `*` and `/` and their assignments, as the methods of a control.
macro_rules! operators {
    ($generics:tt $ty:ty, $control:expr) => {
        crate::op::operators!($generics $ty, $control, Add add AddAssign add_assign);
        crate::op::operators!($generics $ty, $control, Sub sub SubAssign sub_assign);
        crate::op::operators!($generics $ty, $control, Mul mul MulAssign mul_assign);
        crate::op::operators!($generics $ty, $control, Div div DivAssign div_assign);
    };
    (
        [$($generics:tt)*] $ty:ty, $control:expr,
        $trait:ident $method:ident $assign:ident $assign_method:ident
    ) => {
        #[device]
        impl<$($generics)*> std::ops::$trait for $ty {
            type Output = Self;

            fn $method(self, right: Self) -> Self {
                $control.$method(self, right)
            }
        }

        #[device]
        impl<$($generics)*> std::ops::$assign for $ty {
            fn $assign_method(&mut self, right: Self) {
                *self = $control.$method(*self, right);
            }
        }
    };
}

/// Gives a type in two's complement its order, its negation and its default.
macro_rules! ordered {
    ([$($generics:tt)*] $ty:ty) => {
        #[device]
        impl<$($generics)*> PartialEq for $ty {
            fn eq(&self, other: &Self) -> bool {
                self.to_bits() == other.to_bits()
            }
        }

        impl<$($generics)*> Eq for $ty {}

        #[device]
        #[allow(clippy::non_canonical_partial_ord_impl)]
        impl<$($generics)*> PartialOrd for $ty {
            fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
                Some(Ord::cmp(self, other))
            }
        }

        #[device]
        impl<$($generics)*> Ord for $ty {
            fn cmp(&self, other: &Self) -> std::cmp::Ordering {
                // Flipping the sign bit orders two's complement as unsigned numbers are.
                (self.to_bits() ^ Self::MIN.0).cmp(&(other.to_bits() ^ Self::MIN.0))
            }

            fn min(self, other: Self) -> Self {
                if other < self { other } else { self }
            }

            fn max(self, other: Self) -> Self {
                if other < self { self } else { other }
            }
        }

        #[device]
        impl<$($generics)*> std::ops::Neg for $ty {
            type Output = Self;

            fn neg(self) -> Self {
                Self::from_bits(self.0.wrapping_neg())
            }
        }

        impl<$($generics)*> Default for $ty {
            fn default() -> Self {
                Self::ZERO
            }
        }
    };
}

pub(crate) use {operators, ordered};
