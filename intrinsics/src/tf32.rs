//! TensorFloat-32, the format that matrix units multiply in place of `f32`.

use std::fmt;

use bytemuck::{Pod, Zeroable};
use spirl_macros::device;
use spirl_trace::{DeviceType, Type};

use crate::sealed::Sealed;

/// An `f32` that has been rounded to 10 bits of fraction. It has `f32`'s range and layout, and
/// `f16`'s precision.
///
/// It is a format for storage and for matrices, and has no arithmetic of its own.
///
/// ```
/// # use spirl_intrinsics::tf32;
/// assert_eq!(tf32::from_f32(2049.0).to_f32(), 2048.0);
/// assert_eq!(tf32::from_f32(2051.0).to_f32(), 2052.0);
/// ```
#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Pod, Zeroable)]
#[repr(transparent)]
#[allow(non_camel_case_types)]
pub struct tf32(f32);

impl Sealed for tf32 {}

// The compiler sees an `f32`, which compares and moves alike. rustc keeps the two apart.
impl DeviceType for tf32 {
    fn describe() -> Type {
        f32::describe()
    }

    fn placeholder() -> Box<Self> {
        Box::default()
    }

    fn encode(&self, words: &mut Vec<u64>) {
        self.0.encode(words);
    }

    fn decode(words: &mut &[u64]) -> Option<Box<Self>> {
        DeviceType::decode(words).map(|inner| Box::new(Self(*inner)))
    }
}

#[device]
impl tf32 {
    /// The nearest value, with ties to even. Subnormals are kept, and a NaN stays one.
    #[doc(alias = "__spirv_RoundFToTF32INTEL")]
    #[portable(Convert::RoundToTf32)]
    pub fn from_f32(value: f32) -> Self {
        let bits = value.to_bits();
        let is_number = bits & 0x7fff_ffff <= 0x7f80_0000;
        let raised = if is_number {
            bits + 0xfff + (bits >> 13 & 1)
        } else {
            bits | 0x40_0000
        };
        Self::rounded(f32::from_bits(raised & !0x1fff))
    }

    /// The same value.
    #[intrinsic(Convert::UnwrapTf32)]
    pub fn to_f32(self) -> f32 {
        self.0
    }

    #[intrinsic(Convert::WrapTf32)]
    fn rounded(value: f32) -> Self {
        Self(value)
    }
}

impl fmt::Debug for tf32 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl fmt::Display for tf32 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}
