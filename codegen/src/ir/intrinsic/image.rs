//! Instructions on images that a driver holds.
//!
//! A call's access is the header of its level. It is never read through: it names the parameter,
//! carries the guard, and orders the call with barriers. The first operand is the level's handle,
//! and a texel is four words of bits.

use spirl_targets::image::{Address, ImageType};

use super::{Effect, Family};
use crate::{catalog::image::Backing, ir::Type};

const HANDLE: Type = Type::I64;

/// Every call takes this many coordinates, whatever the image's dimension.
const AXES: usize = 3;

/// Every texel has this many words, whatever the image's format.
const CHANNELS: usize = 4;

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
    /// It takes the first level.
    First,
    /// It takes the level as one more `F32`.
    Level,
    /// It takes two gradients, of three `F32`s each.
    Gradients,
}

impl Lod {
    /// The operands that it adds to a sample.
    fn operands(self) -> usize {
        match self {
            Self::First => 0,
            Self::Level => 1,
            Self::Gradients => 2 * AXES,
        }
    }
}

/// What is done to an image. Each but `Write` gives an `I32x4`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Image {
    /// Gives the size of the level.
    Size,
    /// Gives the driver's code for the type of a channel.
    ChannelType,
    /// Gives the driver's code for the order of the channels.
    ChannelOrder,
    /// Reads the texel at three `I32` coordinates, which are inside the image.
    Read,
    /// Takes the coordinates as `Read` does, and then the four `I32`s of the texel to write.
    Write,
    /// Samples at three `F32` coordinates, which a layer follows as an `F32`.
    Sample {
        /// Whether it blends the nearest texels.
        is_linear: bool,
        /// What it finds past the edges.
        address: Address,
        /// How it chooses the level.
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
        let mut expected = vec![HANDLE];
        match self {
            Self::Size | Self::ChannelType | Self::ChannelOrder => {}
            Self::Read => expected.extend([Type::I32; AXES]),
            Self::Write => expected.extend([Type::I32; AXES + CHANNELS]),
            Self::Sample { lod, .. } => {
                let layer = 1;
                expected.extend(vec![Type::F32; AXES + layer + lod.operands()]);
            }
        }
        let expected_result = (*self != Self::Write).then_some(Type::I32x4);
        has_access && operands == expected && result == expected_result
    }
}
