//! Short runs of numbers that move as one.

use bytemuck::{Pod, Zeroable};
use half::{bf16, f16};
use spirl_macros::device;
use spirl_trace::{DeviceType, Type, placeholder};

use crate::sealed::Sealed;

/// The integer and float types.
pub trait Number: Sealed + DeviceType + Pod + Default + PartialOrd {}

macro_rules! numbers {
    ($($ty:ty)*) => { $(impl Number for $ty {})* };
}

numbers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize f16 bf16 f32 f64);

/// `N` numbers, packed in registers as they are in memory.
///
/// A load or a store takes one instruction for each 16 bytes where the address is known to be aligned, and narrower
/// ones elsewhere. An array moves the same way, but holds each element in a register of its own.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct Vector<T, const N: usize>([T; N]);

impl<T: Number, const N: usize> DeviceType for Vector<T, N> {
    fn describe() -> Type {
        let Type::Scalar(scalar) = T::describe() else { unreachable!("every number is a scalar") };
        Type::Vector(scalar, N)
    }

    fn placeholder() -> Box<Self> {
        Box::new(Self(placeholder()))
    }

    fn encode(&self, words: &mut Vec<u64>) {
        self.0.encode(words);
    }
}

#[device]
impl<T: Number, const N: usize> Vector<T, N> {
    /// A vector with `value` in every element.
    pub fn fill(value: T) -> Self {
        Self::from_array([value; N])
    }

    /// Packs the elements.
    #[intrinsic("vector_pack")]
    pub fn from_array(elements: [T; N]) -> Self {
        Self(elements)
    }

    /// Unpacks the elements.
    #[intrinsic("vector_unpack")]
    pub fn to_array(self) -> [T; N] {
        self.0
    }

    /// Reads the first `N` elements of `source`. It is a fault if there are fewer.
    #[intrinsic("vector_load")]
    pub fn load(source: &[T]) -> Self {
        Self(std::array::from_fn(|index| source[index]))
    }

    /// Writes the first `N` elements of `destination`. It is a fault if there are fewer.
    #[intrinsic("vector_store")]
    pub fn store(self, destination: &mut [T]) {
        destination[..N].copy_from_slice(&self.0);
    }
}
