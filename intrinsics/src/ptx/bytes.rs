//! Dot products and permutations of the bytes of words.

use spirl_macros::{DeviceType, device};

use crate::{Number, number::convert};

/// The operands of [`dp4a()`]: a `u32` holds four `u8`s, and an `i32` four `i8`s.
pub trait DotBytes<B: Number>: Number {
    /// `u32` if both are unsigned, and `i32` otherwise.
    type Sum: Number;

    /// Whether `Self` is signed, and whether `B` is.
    #[doc(hidden)]
    const SIGNED: [bool; 2];
}

macro_rules! mixes {
    ($($a:ident * $b:ident => $sum:ident;)*) => {$(
        impl DotBytes<$b> for $a {
            type Sum = $sum;

            const SIGNED: [bool; 2] = [$a::MIN != 0, $b::MIN != 0];
        }
    )*};
}

mixes! {
    u32 * u32 => u32;
    u32 * i32 => i32;
    i32 * u32 => i32;
    i32 * i32 => i32;
}

/// `sum` plus the dot product of the bytes of `a` and `b`, wrapping. Each byte has the sign of its
/// word's type.
///
/// ```compile_fail,E0308
/// let sum: u32 = spirl_intrinsics::ptx::dp4a(1u32, 1i32, 0u32);
/// ```
#[doc(alias = "__dp4a")]
#[device]
pub fn dp4a<A: DotBytes<B>, B: Number>(a: A, b: B, sum: A::Sum) -> A::Sum {
    convert(dot(convert(a), convert(b), A::SIGNED).wrapping_add(convert(sum)))
}

/// The dot product of the bytes of two words. `signed`, a constant, says for each of them whether
/// its bytes have a sign.
#[device]
#[portable(Ptx::DotBytes)]
pub(super) fn dot(a: u32, b: u32, signed: [bool; 2]) -> i32 {
    let byte = |word: u32, index: u32, is_signed: bool| {
        let top = word << (24 - 8 * index);
        if is_signed {
            top as i32 >> 24
        } else {
            (top >> 24) as i32
        }
    };
    let term = |index| byte(a, index, signed[0]) * byte(b, index, signed[1]);
    term(0) + term(1) + term(2) + term(3)
}

/// Byte `i` of the result is the byte of `high:low` that the low three bits of nibble `i` of
/// `selector` name.
#[doc(alias = "byte_level_permute", alias = "__byte_perm")]
#[device]
pub fn byte_perm(low: u32, high: u32, selector: u32) -> u32 {
    prmt(low, high, selector & 0x7777)
}

/// Like [`byte_perm()`], but a nibble's top bit asks for the sign of the byte, in all eight bits.
#[device]
pub fn prmt(low: u32, high: u32, selector: u32) -> u32 {
    let byte = |index: u32| {
        let nibble = selector >> (4 * index);
        let word = if nibble & 4 == 0 { low } else { high };
        // The chosen byte moves to the top, where its sign is the word's.
        let top = word << (8 * (!nibble & 3));
        let chosen = if nibble & 8 == 0 {
            top
        } else {
            (top as i32 >> 31) as u32
        };
        chosen >> 24 << (8 * index)
    };
    byte(0) | byte(1) | byte(2) | byte(3)
}

/// A mode of [`prmt_mode()`]. Each says which byte of `high:low` becomes byte `i`, given
/// `s = selector & 3`.
#[derive(DeviceType, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permute {
    /// Forward extract: `s + i`.
    F4e,
    /// Backward extract: `(s - i) mod 8`.
    B4e,
    /// Replicate a byte: `s`.
    Rc8,
    /// Clamp the left edge: `max(i, s)`.
    Ecl,
    /// Clamp the right edge: `min(i, s)`.
    Ecr,
    /// Replicate a half: `2 * (s & 1) + (i & 1)`.
    Rc16,
}

/// Four bytes of `high:low`, in one of PTX's six patterns.
#[doc(alias = "byte_level_permute_custom")]
#[device]
pub fn prmt_mode(low: u32, high: u32, selector: u32, mode: Permute) -> u32 {
    // Four selectors of 16 bits each, that of `s = 0` lowest.
    let selectors: u64 = match mode {
        Permute::F4e => 0x6543_5432_4321_3210,
        Permute::B4e => 0x0123_7012_6701_5670,
        Permute::Rc8 => 0x3333_2222_1111_0000,
        Permute::Ecl => 0x3333_3222_3211_3210,
        Permute::Ecr => 0x3210_2210_1110_0000,
        Permute::Rc16 => 0x3232_1010_3232_1010,
    };
    byte_perm(low, high, (selectors >> (16 * (selector & 3))) as u32)
}
