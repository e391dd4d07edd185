//! Weights that are stored in blocks: what a format tells the products, and ggml's formats.

mod nested;
mod simple;

pub use nested::{Q4_K, Q5_K, Q6_K};
pub use simple::{Q4_0, Q5_0, Q8_0};
use spirl::{Decode, prelude::*};

/// The most words that the [spans](Quantised::spans) of a part can fill.
pub(crate) const MOST_WORDS: usize = 24;

/// The bytes of a part's spans, in little-endian words.
pub type Words = [u32; MOST_WORDS];

/// A block format that [`Gemm`](crate::Gemm) takes as `B`. Its [`Decode`] defines the weights, and
/// an empty impl of this trait is all else that it needs.
///
/// ```
/// use spirl::{Decode, Zeroable, prelude::*};
/// use spirl_kernels::{Gemm, Quantised};
///
/// /// 32 weights, each of which is plus or minus `size`.
/// #[derive(DeviceType, Clone, Copy, Pod, Zeroable)]
/// #[repr(C)]
/// struct Signs {
///     size: f32,
///     bits: u32,
/// }
///
/// #[device]
/// impl Decode<f32> for Signs {
///     const LEN: usize = 32;
///
///     fn element(&self, index: usize) -> f32 {
///         if self.bits >> index & 1 == 1 { self.size } else { -self.size }
///     }
/// }
///
/// impl Quantised for Signs {}
///
/// let device = Device::best()?;
/// let a = device.upload(&[f16::ONE; 32])?;
/// let b = device.upload(&[Signs { size: 0.5, bits: 0xff }])?;
/// let mut c = device.zeros::<f32>(1)?;
/// Gemm::new(1, 1, 32).transpose_b(true).launch(&device, &a, &b, &mut c)?;
/// assert_eq!(c.read()?, [-8.0]);
/// # Ok::<(), spirl::Error>(())
/// ```
///
/// An invocation reads a block of 8, 16 or 32 weights whole, with wide loads, and decodes it in
/// registers. From any other it takes eight weights at a time, and `element` loads what each needs.
/// To have wide loads there too, cut the block into *parts*: define [`PART`](Quantised::PART),
/// [`spans`](Quantised::spans) and [`unpack`](Quantised::unpack), as [`Q4_K`] does.
#[device]
pub trait Quantised: Decode<f32> {
    /// The neighbouring weights in a part: 8, 16 or 32, and a divisor of [`Decode::LEN`]. With
    /// `None`, a block has no parts, and the methods of this trait are not called.
    const PART: Option<usize> = match Self::LEN {
        8 | 16 | 32 if size_of::<Self>() <= size_of::<Words>() => Some(Self::LEN),
        _ => None,
    };

    /// The bytes of a block that a part needs. Their lengths must not depend on `part`.
    fn spans(_part: usize) -> [Span; 4] {
        let whole = Span::new(0, size_of::<Self>());
        [whole, Span::NONE, Span::NONE, Span::NONE]
    }

    /// Eight weights of a part, from its weight `first` on. `first` is a multiple of 8, and is known
    /// at compile time.
    ///
    /// `words` has the spans in order, each from a new word on. The rest of a span's last word is
    /// unspecified. Each weight must be what `element` gives, or else infinite or NaN, in which case
    /// its sum is slowly taken again by `element`.
    fn unpack(words: &Words, part: usize, first: usize) -> [f32; 8] {
        let bytes = bytemuck::cast::<Words, [u8; 4 * MOST_WORDS]>(*words);
        let block: Self = bytemuck::pod_read_unaligned(&bytes[..size_of::<Self>()]);
        let start = part * Self::PART.unwrap_or(0) + first;
        std::array::from_fn(|i| block.element(start + i))
    }

    /// Any factor that all the weights of a part share, and [`Quantised::unpack`] over that. `one` is
    /// the number 1, which the driver does not know.
    #[doc(hidden)]
    fn factored(words: &Words, part: usize, first: usize, _one: f32) -> (Option<f32>, [f32; 8]) {
        (None, Self::unpack(words, part, first))
    }
}

/// Some neighbouring bytes of a block.
#[derive(DeviceType, Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub(crate) start: usize,
    pub(crate) len: usize,
}

#[device]
impl Span {
    /// No bytes.
    pub const NONE: Self = Self { start: 0, len: 0 };

    /// `len` bytes from `start` on.
    ///
    /// # Panics
    ///
    /// If `start` is odd.
    pub fn new(start: usize, len: usize) -> Self {
        assert!(start.is_multiple_of(2), "a span starts at an odd byte");
        Self { start, len }
    }
}

/// The reciprocal of the least `f16`.
const UNIT: f32 = 16_777_216.0;

/// The bits of byte `i` of `word` that are in `mask`, as a number over [`UNIT`].
///
/// Converting an integer is slow. Masked, the byte is a subnormal `f16`, which widens quickly. One
/// mask serves both halves of the word.
#[device]
fn byte_over_unit(word: u32, i: usize, mask: u32) -> f32 {
    let halves = word >> (i % 2 * 8) & (mask * 0x1_0001);
    low_half(halves >> (i / 2 * 16))
}

/// The `f16` in the low half of a word.
#[device]
fn low_half(word: u32) -> f32 {
    f16::from_bits(word as u16).to_f32()
}
