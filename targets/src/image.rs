//! What the host, the kernel and the compiler agree on about images, as plain data: formats, shapes
//! and the header of a mip level.
//!
//! An image argument is a buffer that starts with [`MOST_LEVELS`] headers for each image. The
//! texels of a level follow in the same buffer, unless the driver holds them.

use bytemuck::{Pod, Zeroable};

/// The levels of the largest image.
pub const MOST_LEVELS: usize = 16;

/// From the first header of one image to that of the next.
pub const IMAGE_BYTES: usize = MOST_LEVELS * size_of::<Header>();

/// The element of the buffer, on which every level starts.
pub const UNIT_BYTES: usize = 16;

/// One mip level.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    /// The extent of each coordinate of an index, and 1 for the rest.
    pub size: [u32; 3],
    /// This level and the smaller ones.
    pub levels: u32,
    /// Units from this header to its texels, if the buffer holds them.
    pub texels: u64,
    /// What the driver calls the level, if it holds it.
    pub handle: u64,
}

/// How each channel of a texel is stored. The discriminants are SPIR-V's.
#[non_exhaustive]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ChannelType {
    /// A byte that stands for a number from 0 to 1.
    Unorm8 = 2,
    /// An `i32`.
    Sint32 = 9,
    /// A `u32`.
    Uint32 = 12,
    /// An `f16`.
    Float16 = 13,
    /// An `f32`.
    Float32 = 14,
}

/// The channels of a texel. The discriminants are SPIR-V's.
#[non_exhaustive]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ChannelOrder {
    /// One channel.
    R = 0,
    /// Red, green, blue and alpha.
    Rgba = 5,
}

/// What a sample finds beyond the edge of an image.
#[non_exhaustive]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    /// The texel at the edge.
    ClampToEdge = 0,
    /// Zero, in every channel.
    ClampToBorder = 1,
    /// The image again.
    Repeat = 2,
    /// The image again, mirrored each time.
    MirroredRepeat = 3,
}

/// The dimension of an image, as a value.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Dim1 = 0,
    Dim2 = 1,
    Dim3 = 2,
    Dim1Array = 3,
    Dim2Array = 4,
    Cube = 5,
}

/// Every [`ChannelType`], in order.
pub const CHANNEL_TYPES: &[ChannelType] = &[
    ChannelType::Unorm8,
    ChannelType::Sint32,
    ChannelType::Uint32,
    ChannelType::Float16,
    ChannelType::Float32,
];

/// Every [`ChannelOrder`], in order.
pub const CHANNEL_ORDERS: &[ChannelOrder] = &[ChannelOrder::R, ChannelOrder::Rgba];

/// Every [`Address`], in order.
pub const ADDRESSES: &[Address] = &[
    Address::ClampToEdge,
    Address::ClampToBorder,
    Address::Repeat,
    Address::MirroredRepeat,
];

impl Shape {
    /// The coordinates of an index that shrink from one level to the next. A layer or a face may
    /// follow them.
    pub fn axes(self) -> usize {
        match self {
            Self::Dim1 | Self::Dim1Array => 1,
            Self::Dim2 | Self::Dim2Array | Self::Cube => 2,
            Self::Dim3 => 3,
        }
    }

    /// Whether an index ends with a layer or a face.
    pub fn is_layered(self) -> bool {
        matches!(self, Self::Dim1Array | Self::Dim2Array | Self::Cube)
    }

    /// All the coordinates of an index.
    pub fn coordinates(self) -> usize {
        self.axes() + usize::from(self.is_layered())
    }
}

/// Whether a kernel sees such a channel as an integer.
pub fn holds_integers(channel: ChannelType) -> bool {
    matches!(channel, ChannelType::Sint32 | ChannelType::Uint32)
}

/// The dimension and the format of an image, as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageType {
    /// Its geometry.
    pub shape: Shape,
    /// How each channel is stored.
    pub channel: ChannelType,
    /// Which channels there are.
    pub order: ChannelOrder,
}

impl ImageType {
    /// The size of a texel.
    pub fn texel_bytes(self) -> usize {
        let channel_bytes = match self.channel {
            ChannelType::Unorm8 => 1,
            ChannelType::Float16 => 2,
            ChannelType::Sint32 | ChannelType::Uint32 | ChannelType::Float32 => 4,
        };
        let channels = match self.order {
            ChannelOrder::R => 1,
            ChannelOrder::Rgba => 4,
        };
        channels * channel_bytes
    }
}
