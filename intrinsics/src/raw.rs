//! Instructions of SPIR-V that have no intrinsic yet.
//!
//! ```
//! # extern crate spirl_intrinsics as spirl;
//! # use spirl_macros::device;
//! use spirl::raw::{self, Instruction};
//!
//! const BIT_FIELD_U_EXTRACT: Instruction = Instruction::core(203);
//!
//! #[device]
//! fn second_byte(x: u32) -> u32 {
//!     // SAFETY: the instruction takes three integers, and the field lies within the first.
//!     unsafe { raw::emit(BIT_FIELD_U_EXTRACT, (x, 8u32, 8u32)) }
//! }
//! ```

#![allow(unsafe_code)]
#![expect(unused_variables, reason = "the body is the compiler's")]

use spirl_macros::{DeviceType, device};
pub use spirl_trace::intrinsic::arguments::Literal;

use crate::device_only;

/// The longest name of an extension or of a set.
const NAME_BYTES: usize = 64;

/// An instruction, and what a module must declare for it. Make it a constant.
// The compiler reads the fields in order.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Instruction {
    opcode: u32,
    capability: Option<u32>,
    /// Each of these ends at its first zero.
    set: [u8; NAME_BYTES],
    extension: [u8; NAME_BYTES],
}

/// The bytes of a name, followed by zeros.
const fn padded(name: &str) -> [u8; NAME_BYTES] {
    assert!(
        name.len() <= NAME_BYTES,
        "the name of an extension or of a set has at most 64 bytes"
    );
    let mut bytes = [0; NAME_BYTES];
    let (text, _) = bytes.split_at_mut(name.len());
    text.copy_from_slice(name.as_bytes());
    bytes
}

impl Instruction {
    /// The instruction with this opcode.
    pub const fn core(opcode: u16) -> Self {
        Self {
            opcode: opcode as u32,
            capability: None,
            set: [0; NAME_BYTES],
            extension: [0; NAME_BYTES],
        }
    }

    /// An instruction of an extended set, such as `GLSL.std.450`.
    pub const fn extended(set: &str, number: u32) -> Self {
        Self {
            opcode: number,
            set: padded(set),
            ..Self::core(0)
        }
    }

    /// Has the module declare the capability with this number.
    #[must_use]
    pub const fn capability(self, number: u32) -> Self {
        Self {
            capability: Some(number),
            ..self
        }
    }

    /// Has the module declare this extension.
    #[must_use]
    pub const fn extension(self, name: &str) -> Self {
        Self {
            extension: padded(name),
            ..self
        }
    }
}

/// Emits an instruction, which the compiler neither moves nor drops.
///
/// `operands` is a tuple of numbers, `bool`s and [`Literal`]s. `R` is a number or `bool`, or `()`
/// for no result. Integers have no sign in the module, and `f16` and `bf16` are 16-bit integers.
/// The simulator refuses such a kernel.
///
/// # Safety
///
/// The instruction must be valid with these types, in the target's dialect and with the features
/// that its device has enabled. It must not branch. After a fault it may run on arbitrary
/// operands, which must do no harm.
#[device]
#[intrinsic(Raw::Emit)]
pub unsafe fn emit<R: Copy>(instruction: Instruction, operands: impl Copy) -> R {
    device_only("raw::emit")
}
