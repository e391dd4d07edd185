//! Short runs of numbers that move as one.

use std::ops;

use bytemuck::{Pod, Zeroable};
use half::{bf16, f16};
use spirl_macros::device;
use spirl_trace::{DeviceType, Type, placeholder};

use crate::{Number, number::convert};

/// `N` numbers, packed in registers as they are in memory.
///
/// A load or a store takes one instruction for each 16 bytes where the address is known to be
/// aligned, and narrower ones elsewhere. An array moves the same way, but holds each element in a
/// register of its own. There is no padding: three `f32`s take 12 bytes.
///
/// Arithmetic is element by element, with another vector or with one number on either side.
///
/// ```
/// # use {half::bf16, spirl_intrinsics::Vector};
/// let v = Vector::from_array([1.0f32, 2.0, 3.0]);
/// assert_eq!((v * v + 0.5).map(f32::floor).cast::<u8>().to_array(), [1, 4, 9]);
/// assert_eq!((2.0 * v)[1], 4.0);
/// assert_eq!(v.cast::<bf16>().cast::<f32>(), v);
/// ```
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct Vector<T, const N: usize>([T; N]);

impl<T: Number, const N: usize> DeviceType for Vector<T, N> {
    fn describe() -> Type {
        let Type::Scalar(scalar) = T::describe() else {
            unreachable!("every number is a scalar")
        };
        Type::Vector(scalar, N)
    }

    fn placeholder() -> Box<Self> {
        Box::new(Self(placeholder()))
    }

    fn encode(&self, words: &mut Vec<u64>) {
        self.0.encode(words);
    }

    fn decode(words: &mut &[u64]) -> Option<Box<Self>> {
        DeviceType::decode(words).map(|inner| Box::new(Self(*inner)))
    }
}

#[device]
impl<T: Number, const N: usize> Vector<T, N> {
    /// A vector with `value` in every element.
    pub fn fill(value: T) -> Self {
        Self::from_array([value; N])
    }

    /// Packs the elements.
    #[intrinsic(Vector::Pack)]
    pub fn from_array(elements: [T; N]) -> Self {
        Self(elements)
    }

    /// Unpacks the elements.
    #[intrinsic(Vector::Unpack)]
    pub fn to_array(self) -> [T; N] {
        self.0
    }

    /// Borrows the elements.
    #[intrinsic(Vector::Elements)]
    pub fn as_array(&self) -> &[T; N] {
        &self.0
    }

    /// Borrows the elements, to write them.
    #[intrinsic(Vector::ElementsMut)]
    pub fn as_mut_array(&mut self) -> &mut [T; N] {
        &mut self.0
    }

    /// Reads the first `N` elements of `source`. It is a fault if there are fewer.
    #[intrinsic(Vector::Load)]
    pub fn load(source: &[T]) -> Self {
        Self(std::array::from_fn(|index| source[index]))
    }

    /// Writes the first `N` elements of `destination`. It is a fault if there are fewer.
    #[intrinsic(Vector::Store)]
    pub fn store(self, destination: &mut [T]) {
        destination[..N].copy_from_slice(&self.0);
    }

    /// Applies `f` to each element, in order.
    pub fn map<U: Number>(self, f: impl FnMut(T) -> U) -> Vector<U, N> {
        Vector::from_array(self.to_array().map(f))
    }

    /// Applies `f` to each element and its like in `other`, in order.
    pub fn zip_with<U: Number, R: Number>(
        self,
        other: Vector<U, N>,
        mut f: impl FnMut(T, U) -> R,
    ) -> Vector<R, N> {
        let left = self.to_array();
        let right = other.to_array();
        Vector::from_array(std::array::from_fn(|index| f(left[index], right[index])))
    }

    /// Converts each element as `as` would. `f16`, `bf16` and `tf32` go through `f32`, and round to
    /// nearest-even.
    #[doc(
        alias = "__spirv_ConvertFToBF16INTEL",
        alias = "__spirv_ConvertBF16ToFINTEL"
    )]
    pub fn cast<U: Number>(self) -> Vector<U, N> {
        self.map(|element| convert(element))
    }
}

impl<T: Number, const N: usize> Default for Vector<T, N> {
    fn default() -> Self {
        Self::zeroed()
    }
}

#[device]
impl<T: Number, const N: usize> PartialEq for Vector<T, N> {
    fn eq(&self, other: &Self) -> bool {
        self.to_array() == other.to_array()
    }
}

#[device]
impl<T: Number + ops::Neg<Output = T>, const N: usize> ops::Neg for Vector<T, N> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(|element| -element)
    }
}

#[device]
impl<T: Number, const N: usize> ops::Index<usize> for Vector<T, N> {
    type Output = T;

    fn index(&self, index: usize) -> &T {
        &self.as_array()[index]
    }
}

#[device]
impl<T: Number, const N: usize> ops::IndexMut<usize> for Vector<T, N> {
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.as_mut_array()[index]
    }
}

/// Rust allows no impl for every `T` on the left, so each type has its own.
macro_rules! number_on_the_left {
    ($trait:ident $method:ident: $($ty:ty)*) => {$(
        #[device]
        impl<const N: usize> ops::$trait<Vector<$ty, N>> for $ty {
            type Output = Vector<$ty, N>;

            fn $method(self, right: Self::Output) -> Self::Output {
                ops::$trait::$method(Vector::fill(self), right)
            }
        }
    )*};
}

macro_rules! operators {
    ($($trait:ident $method:ident $assign:ident $assign_method:ident $op:tt;)*) => {$(
        #[device]
        impl<T: Number + ops::$trait<Output = T>, const N: usize> ops::$trait for Vector<T, N> {
            type Output = Self;

            fn $method(self, right: Self) -> Self {
                self.zip_with(right, |left, right| left $op right)
            }
        }

        #[device]
        impl<T: Number + ops::$trait<Output = T>, const N: usize> ops::$trait<T> for Vector<T, N> {
            type Output = Self;

            fn $method(self, right: T) -> Self {
                self.map(|left| left $op right)
            }
        }

        #[device]
        impl<T: Number, R, const N: usize> ops::$assign<R> for Vector<T, N>
        where
            Self: ops::$trait<R, Output = Self>,
        {
            fn $assign_method(&mut self, right: R) {
                *self = *self $op right;
            }
        }

        number_on_the_left! {
            $trait $method: u8 u16 u32 u64 usize i8 i16 i32 i64 isize f16 bf16 f32 f64
        }
    )*};
}

operators! {
    Add add AddAssign add_assign +;
    Sub sub SubAssign sub_assign -;
    Mul mul MulAssign mul_assign *;
    Div div DivAssign div_assign /;
    Rem rem RemAssign rem_assign %;
}
