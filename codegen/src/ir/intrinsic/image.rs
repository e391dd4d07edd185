//! Instructions on images that a driver holds.
//!
//! A call's access is the header of its level. It is never read through: it names the parameter,
//! carries the guard, and orders the call with barriers. The first operand is the level's handle,
//! and a texel is four words of bits.

use spirl_trace::image::{Address, ImageType};

use super::{Effect, Family};
use crate::{catalog::image::Backing, ir::Type};

/// A parameter that is an image, or a slice of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageParam {
    /// The index of its buffer. The buffer's length follows it, and then for a slice the number of
    /// images.
    pub buffer: u32,
    /// The dimension and the format.
    pub ty: ImageType,
    /// Whether it is a slice.
    pub is_set: bool,
    /// Whether the kernel took it as `&mut`.
    pub writable: bool,
    /// Where its texels are.
    pub backing: Backing,
}

/// How a sample chooses its level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lod {
    /// It takes the first.
    First,
    /// By one more `F32`.
    Level,
    /// By two gradients of three `F32`s each.
    Gradients,
}

/// What is done to an image. Each but `Write` gives an `I32x4`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Image {
    Size,
    ChannelType,
    ChannelOrder,
    /// At three `I32`s, which are inside the image.
    Read,
    /// Like `Read`, and then four `I32`s.
    Write,
    /// At three `F32`s, and then a layer as an `F32`.
    Sample {
        is_linear: bool,
        address: Address,
        lod: Lod,
    },
}

impl Family for Image {
    fn effect(&self) -> Effect {
        if *self == Self::Write {
            Effect::Writes
        } else {
            Effect::Reads
        }
    }

    fn accepts(&self, operands: &[Type], result: Option<Type>, has_access: bool) -> bool {
        let (ty, count) = match self {
            Self::Size | Self::ChannelType | Self::ChannelOrder => (Type::I32, 0),
            Self::Read => (Type::I32, 3),
            Self::Write => (Type::I32, 7),
            Self::Sample {
                lod: Lod::First, ..
            } => (Type::F32, 4),
            Self::Sample {
                lod: Lod::Level, ..
            } => (Type::F32, 5),
            Self::Sample {
                lod: Lod::Gradients,
                ..
            } => (Type::F32, 10),
        };
        let expected = [Type::I64]
            .into_iter()
            .chain(std::iter::repeat_n(ty, count));
        has_access
            && expected.eq(operands.iter().copied())
            && result == (*self != Self::Write).then_some(Type::I32x4)
    }
}
