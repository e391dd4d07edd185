//! TensorFloat-32, the format that matrix units multiply in place of `f32`.

use std::fmt;

use bytemuck::{Pod, Zeroable};
use spirl_macros::device;
use spirl_trace::{DeviceType, Type};

use crate::sealed::Sealed;

// Parts of the bits of an `f32`.
const MAGNITUDE: u32 = 0x7fff_ffff;
const INFINITY: u32 = 0x7f80_0000;
const QUIET_NAN: u32 = 0x40_0000;

/// The low bits of the fraction, which a `tf32` lacks.
const DROPPED_BITS: u32 = 13;
const DROPPED: u32 = (1 << DROPPED_BITS) - 1;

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
        let is_number = bits & MAGNITUDE <= INFINITY;
        let raised = if is_number {
            // Just under half of the last place, and one more if that place is odd.
            bits + (DROPPED >> 1) + (bits >> DROPPED_BITS & 1)
        } else {
            bits | QUIET_NAN
        };
        Self::rounded(f32::from_bits(raised & !DROPPED))
    }

    /// The same value.
    #[intrinsic(Convert::UnwrapTf32)]
    pub fn to_f32(self) -> f32 {
        self.0
    }

    /// A value whose low bits are zero already.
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
