//! The types in `Image<D, F>`, and what device code can hold of an image's layout.
//!
//! The compiler and the runtime both need these, and the derive is in a crate above this one. So
//! the impls of [`DeviceType`] are written out here.

use std::{fmt::Debug, mem::offset_of};

use bytemuck::{Pod, Zeroable};
use half::f16;
use spirl_targets::image::{Address, ChannelOrder, ChannelType, Header, ImageType, Shape};

use crate::{Adt, DeviceType, Field, Type, Variant};

impl DeviceType for Header {
    fn describe() -> Type {
        let fields = vec![
            Field::new("size", <[u32; 3]>::describe(), offset_of!(Self, size)),
            Field::new("levels", u32::describe(), offset_of!(Self, levels)),
            Field::new("texels", u64::describe(), offset_of!(Self, texels)),
            Field::new("handle", u64::describe(), offset_of!(Self, handle)),
        ];
        Adt::of::<Self>("Header", false, &[], vec![Variant::of_struct(fields)]).into()
    }

    fn placeholder() -> Box<Self> {
        Box::new(Self::zeroed())
    }

    fn encode(&self, words: &mut Vec<u64>) {
        (self.size, self.levels, self.texels, self.handle).encode(words);
    }
}

/// Implements [`DeviceType`] for enums with no fields, given their variants in order.
macro_rules! device_enums {
    ($($name:ident: $first:ident $($variant:ident)*;)*) => {$(
        impl DeviceType for $name {
            fn describe() -> Type {
                let variants = vec![
                    Variant::unit(stringify!($first), Self::$first as i128),
                    $(Variant::unit(stringify!($variant), Self::$variant as i128)),*
                ];
                Adt::of::<Self>(stringify!($name), true, &["Clone", "PartialEq"], variants).into()
            }

            fn placeholder() -> Box<Self> {
                Box::new(Self::$first)
            }

            fn encode(&self, words: &mut Vec<u64>) {
                let all = [Self::$first, $(Self::$variant),*];
                let index = all.iter().position(|variant| variant == self);
                words.push(index.expect("every variant is listed") as u64);
            }
        }
    )*};
}

device_enums! {
    ChannelType: Unorm8 Sint32 Uint32 Float16 Float32;
    ChannelOrder: R Rgba;
    Address: ClampToEdge ClampToBorder Repeat MirroredRepeat;
    Shape: Dim1 Dim2 Dim3 Dim1Array Dim2Array Cube;
}

/// The dimension and the format of an `Image<D, F>`, as a value.
pub fn image_type<D: Dimension, F: Format>() -> ImageType {
    ImageType {
        shape: D::SHAPE,
        channel: F::CHANNEL_TYPE,
        order: F::CHANNEL_ORDER,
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
    /// The same as a value.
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

/// Declares a type with no fields, which stands for a dimension or a format.
macro_rules! marker {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name;

        impl sealed::Sealed for $name {}

        impl DeviceType for $name {
            fn describe() -> Type {
                let variants = vec![Variant::of_struct(Vec::new())];
                Adt::of::<Self>(stringify!($name), false, &["Clone"], variants).into()
            }

            fn placeholder() -> Box<Self> {
                Box::new(Self)
            }

            fn encode(&self, _: &mut Vec<u64>) {}
        }
    };
}

/// A row is `name: coordinates of an index, type of a point, axes of a gradient`.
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

/// A row declares the formats of one channel and of four that store a channel in one way.
macro_rules! formats {
    ($(
        $one:ident $four:ident: $channel:ident, $texel:ty, $value:ty, $what:literal;
    )*) => {$(
        format_type!($one, R, $channel, $texel, $value, concat!("One channel, ", $what));
        format_type!(
            $four, Rgba, $channel, [$texel; 4], [$value; 4], concat!("Four channels, each ", $what)
        );
    )*};
}

macro_rules! format_type {
    ($name:ident, $order:ident, $channel:ident, $texel:ty, $value:ty, $doc:expr) => {
        marker!(
            #[doc = $doc]
            $name
        );

        impl Format for $name {
            type Texel = $texel;
            type Value = $value;
            const CHANNEL_TYPE: ChannelType = ChannelType::$channel;
            const CHANNEL_ORDER: ChannelOrder = ChannelOrder::$order;
        }
    };
}

formats! {
    R8Unorm Rgba8Unorm: Unorm8, u8, f32, "a byte that a kernel sees as an `f32` from 0 to 1.";
    R16Float Rgba16Float: Float16, f16, f32, "an `f16` that a kernel sees as an `f32`.";
    R32Float Rgba32Float: Float32, f32, f32, "an `f32`.";
    R32Uint Rgba32Uint: Uint32, u32, u32, "a `u32`.";
    R32Sint Rgba32Sint: Sint32, i32, i32, "an `i32`.";
}

impl FloatFormat for R8Unorm {}
impl FloatFormat for Rgba8Unorm {}
impl FloatFormat for R16Float {}
impl FloatFormat for Rgba16Float {}
impl FloatFormat for R32Float {}
impl FloatFormat for Rgba32Float {}
