//! Single texels, from the driver's image or from the buffer.
//!
//! A level is its [`Header`], and a value is the bits of four 32-bit channels. The compiler knows
//! which parameter a header is in, so the tests of type and storage below fold away.

#![expect(unused_variables, reason = "some bodies are the compiler's")]

use half::f16;
use spirl_macros::device;
use spirl_targets::image::{ChannelOrder, ChannelType, Header, Shape, UNIT_BYTES};
use spirl_trace::intrinsic::arguments::ImageOp;

use crate::device_only;

/// What lies `bytes` after an image or a header.
#[device]
#[intrinsic(Image::Behind)]
pub fn behind<A, B>(from: &A, bytes: usize) -> &B {
    device_only("Image")
}

/// Like [`behind()`], for writing.
#[device]
#[intrinsic(Image::BehindMut)]
pub fn behind_mut<A, B>(from: &mut A, bytes: usize) -> &mut B {
    device_only("Image")
}

/// Fills the scalars of a `B` with the bits of those of `from` that are as wide, in order, and then
/// with zeros.
#[device]
#[intrinsic(Image::Reshape)]
pub fn reshape<A, B>(from: A) -> B {
    device_only("Image")
}

/// A constant that follows from the image's type, like the next three.
#[device]
#[intrinsic(Image::Shape)]
pub fn shape(image: &Header) -> Shape {
    device_only("Image")
}

/// See [`Shape::axes`].
#[device]
#[intrinsic(Image::Axes)]
pub fn axes(image: &Header) -> usize {
    device_only("Image")
}

#[device]
#[intrinsic(Image::ChannelType)]
fn channel_type(image: &Header) -> ChannelType {
    device_only("Image")
}

#[device]
#[intrinsic(Image::ChannelOrder)]
fn channel_order(image: &Header) -> ChannelOrder {
    device_only("Image")
}

/// Whether the driver holds this level, and has the instruction.
#[device]
#[intrinsic(Image::IsNative)]
pub fn is_native(image: &Header, operation: ImageOp) -> bool {
    device_only("Image")
}

/// The instruction, where [`is_native`] holds. `operands` is flattened.
#[device]
#[intrinsic(Image::Native)]
pub fn native<A>(image: &Header, operation: ImageOp, handle: u64, operands: A) -> [u32; 4] {
    device_only("Image")
}

/// Like `assert!`, but the fault is one of bounds.
#[device]
#[intrinsic(Image::CheckIndex)]
pub fn check_index(is_inside: bool) {
    device_only("Image")
}

/// The same for a mip level.
#[device]
#[intrinsic(Image::CheckLevel)]
fn check_level(exists: bool) {
    device_only("Image")
}

#[device]
pub fn size(image: &Header) -> [usize; 3] {
    let size: [u32; 3] = if is_native(image, ImageOp::Size) {
        reshape(native(image, ImageOp::Size, image.handle, ()))
    } else {
        image.size
    };
    size.map(|extent| extent as usize)
}

/// The channel type as the driver reports it, or else as the image's type states it.
#[device]
pub fn query_channel_type(image: &Header) -> ChannelType {
    if !is_native(image, ImageOp::ChannelType) {
        return channel_type(image);
    }
    match native(image, ImageOp::ChannelType, image.handle, ())[0] {
        number if number == ChannelType::Unorm8 as u32 => ChannelType::Unorm8,
        number if number == ChannelType::Sint32 as u32 => ChannelType::Sint32,
        number if number == ChannelType::Uint32 as u32 => ChannelType::Uint32,
        number if number == ChannelType::Float16 as u32 => ChannelType::Float16,
        _ => ChannelType::Float32,
    }
}

/// Like [`query_channel_type()`].
#[device]
pub fn query_channel_order(image: &Header) -> ChannelOrder {
    if !is_native(image, ImageOp::ChannelOrder) {
        channel_order(image)
    } else if native(image, ImageOp::ChannelOrder, image.handle, ())[0] == ChannelOrder::R as u32 {
        ChannelOrder::R
    } else {
        ChannelOrder::Rgba
    }
}

/// The bytes from a header to that of a later level, which is checked to exist.
#[device]
pub fn level_offset(image: &Header, level: usize) -> usize {
    check_level(level < image.levels as usize);
    level * size_of::<Header>()
}

/// An index, checked to be inside the level.
#[device]
fn checked(image: &Header, [x, y, z]: [usize; 3]) -> [u32; 3] {
    let [width, height, depth] = image.size;
    check_index((x < width as usize) & (y < height as usize) & (z < depth as usize));
    [x as u32, y as u32, z as u32]
}

/// The bytes from a header to one of its texels. A level has fewer than 2³² of them.
#[device]
fn offset<T>(image: &Header, [x, y, z]: [u32; 3]) -> usize {
    let [width, height, _] = image.size;
    image.texels as usize * UNIT_BYTES + ((z * height + y) * width + x) as usize * size_of::<T>()
}

/// The channels of a texel in the buffer. A single channel is repeated.
#[device]
fn load<T: Copy>(image: &Header, index: [u32; 3]) -> [T; 4] {
    if channel_order(image) == ChannelOrder::R {
        [*behind::<Header, T>(image, offset::<T>(image, index)); 4]
    } else {
        *behind::<Header, [T; 4]>(image, offset::<[T; 4]>(image, index))
    }
}

#[device]
fn store<T: Copy>(image: &mut Header, index: [u32; 3], channels: [T; 4]) {
    if channel_order(image) == ChannelOrder::R {
        let offset = offset::<T>(image, index);
        *behind_mut::<Header, T>(image, offset) = channels[0];
    } else {
        let offset = offset::<[T; 4]>(image, index);
        *behind_mut::<Header, [T; 4]>(image, offset) = channels;
    }
}

/// A product, since some devices divide too roughly for 255 to give 1.
#[device]
fn from_unorm(code: u8) -> u32 {
    (code as f32 * (1.0 / 255.0)).to_bits()
}

#[device]
fn from_half(half: f16) -> u32 {
    half.to_f32().to_bits()
}

/// A texel that is known to be inside the level.
#[device]
pub fn fetch(image: &Header, index: [u32; 3]) -> [u32; 4] {
    if is_native(image, ImageOp::Read) {
        return native(image, ImageOp::Read, image.handle, index);
    }
    match channel_type(image) {
        ChannelType::Unorm8 => load::<u8>(image, index).map(from_unorm),
        ChannelType::Float16 => load::<f16>(image, index).map(from_half),
        _ => load::<u32>(image, index),
    }
}

#[device]
pub fn read(image: &Header, index: [usize; 3]) -> [u32; 4] {
    fetch(image, checked(image, index))
}

#[device]
fn to_unorm(bits: u32) -> u8 {
    (f32::from_bits(bits) * 255.0).round_ties_even() as u8
}

#[device]
fn to_half(bits: u32) -> f16 {
    f16::from_f32(f32::from_bits(bits))
}

#[device]
pub fn write(image: &mut Header, index: [usize; 3], value: [u32; 4]) {
    let index = checked(image, index);
    if is_native(image, ImageOp::Write) {
        // A driver may round either way, so it is given a value that the format has.
        let value = match channel_type(image) {
            ChannelType::Unorm8 => value.map(to_unorm).map(from_unorm),
            ChannelType::Float16 => value.map(to_half).map(from_half),
            _ => value,
        };
        native(image, ImageOp::Write, image.handle, (index, value));
        return;
    }
    match channel_type(image) {
        ChannelType::Unorm8 => store(image, index, value.map(to_unorm)),
        ChannelType::Float16 => store(image, index, value.map(to_half)),
        _ => store(image, index, value),
    }
}
