//! What the host, the kernel and the compiler agree on about images: dimensions, formats, and the
//! header of a level.
//!
//! An image argument is a buffer that starts with [`MOST_LEVELS`] headers for each image. The
//! texels of a level follow in the same buffer, unless the driver holds them.

use std::{fmt::Debug, mem::offset_of};

use bytemuck::{Pod, Zeroable};
use half::f16;

use crate::{Adt, DeviceType, Field, Type, Variant};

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

impl DeviceType for Header {
    fn describe() -> Type {
        let fields = vec![
            Field {
                name: "size",
                ty: <[u32; 3]>::describe(),
                offset: offset_of!(Self, size),
            },
            Field {
                name: "levels",
                ty: u32::describe(),
                offset: offset_of!(Self, levels),
            },
            Field {
                name: "texels",
                ty: u64::describe(),
                offset: offset_of!(Self, texels),
            },
            Field {
                name: "handle",
                ty: u64::describe(),
                offset: offset_of!(Self, handle),
            },
        ];
        Adt::of::<Self>(
            "Header",
            false,
            &[],
            vec![Variant {
                name: "",
                discriminant: 0,
                fields,
            }],
        )
        .into()
    }

    fn placeholder() -> Box<Self> {
        Box::new(Self::zeroed())
    }

    fn encode(&self, words: &mut Vec<u64>) {
        (self.size, self.levels, self.texels, self.handle).encode(words);
    }
}

/// Declares enums with no fields that device code can hold. The derive is in a crate that depends
/// on this one.
macro_rules! enums {
    ($($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $number:literal,)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $($(#[$doc])* $variant = $number,)*
        }

        impl $name {
            #[doc(hidden)]
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }

        impl DeviceType for $name {
            fn describe() -> Type {
                let variants = vec![$(Variant { name: stringify!($variant), discriminant: $number, fields: vec![] }),*];
                Adt::of::<Self>(stringify!($name), true, &["Clone", "PartialEq"], variants).into()
            }

            fn placeholder() -> Box<Self> {
                Box::new(Self::ALL[0])
            }

            fn encode(&self, words: &mut Vec<u64>) {
                words.push(Self::ALL.iter().take_while(|&other| other != self).count() as u64);
            }
        }
    )*};
}

enums! {
    /// How each channel of a texel is stored. The discriminants are SPIR-V's.
    #[non_exhaustive]
    ChannelType {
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
    ChannelOrder {
        /// One channel.
        R = 0,
        /// Red, green, blue and alpha.
        Rgba = 5,
    }

    /// What a sample finds beyond the edge of an image.
    #[non_exhaustive]
    Address {
        /// The texel at the edge.
        ClampToEdge = 0,
        /// Zero, in every channel.
        ClampToBorder = 1,
        /// The image again.
        Repeat = 2,
        /// The image again, mirrored each time.
        MirroredRepeat = 3,
    }

    /// A [`Dimension`] as a value.
    #[allow(missing_docs)]
    Shape {
        Dim1 = 0,
        Dim2 = 1,
        Dim3 = 2,
        Dim1Array = 3,
        Dim2Array = 4,
        Cube = 5,
    }
}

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

impl ChannelType {
    #[doc(hidden)]
    pub fn is_integer(self) -> bool {
        matches!(self, Self::Sint32 | Self::Uint32)
    }
}

/// A [`Dimension`] and a [`Format`] as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct ImageType {
    pub shape: Shape,
    pub channel: ChannelType,
    pub order: ChannelOrder,
}

impl ImageType {
    /// That of an `Image<D, F>`.
    pub fn of<D: Dimension, F: Format>() -> Self {
        Self {
            shape: D::SHAPE,
            channel: F::CHANNEL_TYPE,
            order: F::CHANNEL_ORDER,
        }
    }

    /// The size of a texel.
    pub fn texel_bytes(self) -> usize {
        let channel = match self.channel {
            ChannelType::Unorm8 => 1,
            ChannelType::Float16 => 2,
            _ => 4,
        };
        if self.order == ChannelOrder::R {
            channel
        } else {
            4 * channel
        }
    }
}

mod sealed {
    pub trait Sealed {}
}

/// The geometry of an image: [`Dim1`], [`Dim2`], [`Dim3`], [`Dim1Array`], [`Dim2Array`] or
/// [`Cube`].
pub trait Dimension: sealed::Sealed + DeviceType + Copy + 'static {
    /// Names a texel, or gives a size: x, then y and z where the image has them, then the layer or
    /// the face.
    type Index: DeviceType + Copy + Debug + Default + AsRef<[usize]> + AsMut<[usize]>;
    /// Where to sample. The image runs from 0 to 1 on each axis.
    type Point: DeviceType + Copy;
    /// How far a point moves from one sample to the next.
    type Gradient: DeviceType + Copy;
    #[doc(hidden)]
    const SHAPE: Shape;
}

/// What the texels of an image hold.
pub trait Format: sealed::Sealed + DeviceType + Copy + 'static {
    /// A texel as it is stored, and as the host sees it.
    type Texel: Pod;
    /// A texel as a kernel sees it.
    type Value: DeviceType + Copy;
    /// How each channel is stored.
    const CHANNEL_TYPE: ChannelType;
    /// Which channels there are.
    const CHANNEL_ORDER: ChannelOrder;
}

/// The formats that a kernel sees as `f32`, which can be interpolated.
#[diagnostic::on_unimplemented(
    message = "`{Self}` holds integers, which cannot be interpolated; use `Nearest`"
)]
pub trait FloatFormat: Format {}

macro_rules! marker {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name;

        impl sealed::Sealed for $name {}

        impl DeviceType for $name {
            fn describe() -> Type {
                let variants = vec![Variant { name: "", discriminant: 0, fields: Vec::new() }];
                Adt::of::<Self>(stringify!($name), false, &["Clone"], variants).into()
            }

            fn placeholder() -> Box<Self> {
                Box::new(Self)
            }

            fn encode(&self, _: &mut Vec<u64>) {}
        }
    };
}

macro_rules! dimensions {
    ($($(#[$doc:meta])* $name:ident: $coordinates:literal, $point:ty, $axes:literal;)*) => {$(
        marker!($(#[$doc])* $name);

        impl Dimension for $name {
            type Index = [usize; $coordinates];
            type Point = $point;
            type Gradient = [f32; $axes];
            const SHAPE: Shape = Shape::$name;
        }
    )*};
}

dimensions! {
    /// A line of texels.
    Dim1: 1, [f32; 1], 1;
    /// A rectangle of texels.
    Dim2: 2, [f32; 2], 2;
    /// A box of texels.
    Dim3: 3, [f32; 3], 3;
    /// Layers of lines. A sample stays in one layer.
    Dim1Array: 2, ([f32; 1], usize), 1;
    /// Layers of rectangles. A sample stays in one layer.
    Dim2Array: 3, ([f32; 2], usize), 2;
    /// Six square faces, in the order +x, −x, +y, −y, +z, −z. Its size is `[n, n, 6]`, and a point
    /// is a direction.
    Cube: 3, [f32; 3], 3;
}

macro_rules! formats {
    ($($one:ident $four:ident: $channel:ident, $texel:ty, $value:ty, $what:literal $(, $float:ident)?;)*) => {$(
        formats!(@ $one, R, $channel, $texel, $value, concat!("One channel, ", $what));
        formats!(@ $four, Rgba, $channel, [$texel; 4], [$value; 4], concat!("Four channels, each ", $what));
        $(impl $float for $one {} impl $float for $four {})?
    )*};
    (@ $name:ident, $order:ident, $channel:ident, $texel:ty, $value:ty, $doc:expr) => {
        marker!(#[doc = $doc] $name);

        impl Format for $name {
            type Texel = $texel;
            type Value = $value;
            const CHANNEL_TYPE: ChannelType = ChannelType::$channel;
            const CHANNEL_ORDER: ChannelOrder = ChannelOrder::$order;
        }
    };
}

formats! {
    R8Unorm Rgba8Unorm: Unorm8, u8, f32, "a byte that a kernel sees as an `f32` from 0 to 1.", FloatFormat;
    R16Float Rgba16Float: Float16, f16, f32, "an `f16` that a kernel sees as an `f32`.", FloatFormat;
    R32Float Rgba32Float: Float32, f32, f32, "an `f32`.", FloatFormat;
    R32Uint Rgba32Uint: Uint32, u32, u32, "a `u32`.";
    R32Sint Rgba32Sint: Sint32, i32, i32, "an `i32`.";
}
