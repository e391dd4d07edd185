//! The types of images and of their texels.

use rspirv::dr::Operand::{self, IdRef};
use rspirv::spirv::{AccessQualifier, Capability, Dim, ImageFormat, Op as Code};
use spirl_targets::image::{ChannelOrder, ChannelType, ImageType, Shape, holds_integers};

use crate::catalog::image::Binding;
use crate::ir::intrinsic::ImageParam;
use crate::spirv::writer::{Id, Sign, Writer};
use crate::workarounds::declarations;

/// The operands of `OpTypeImage` that vary.
struct Description {
    channel: Id,
    dim: Dim,
    is_arrayed: bool,
    usage: Usage,
    format: ImageFormat,
}

/// The operand that SPIR-V calls `Sampled`.
#[derive(Clone, Copy)]
enum Usage {
    Unknown = 0,
    Sampled = 1,
    Storage = 2,
}

impl Description {
    fn operands(&self) -> Vec<Operand> {
        const NOT_DEPTH: u32 = 0;
        const NOT_MULTISAMPLED: u32 = 0;
        vec![
            IdRef(self.channel),
            self.dim.into(),
            NOT_DEPTH.into(),
            u32::from(self.is_arrayed).into(),
            NOT_MULTISAMPLED.into(),
            (self.usage as u32).into(),
            self.format.into(),
        ]
    }
}

fn dim(shape: Shape) -> Dim {
    match shape.axes() {
        1 => Dim::Dim1D,
        2 => Dim::Dim2D,
        _ => Dim::Dim3D,
    }
}

/// The type of an image on Level Zero, which says nothing of its texels.
pub(super) fn kernel_type(w: &mut Writer, image: &ImageParam) -> Id {
    let shape = image.ty.shape;
    w.need(spirl_targets::Capability::ImageBasic);
    if shape.axes() == 1 {
        w.require(declarations::image_1d_capability());
    }
    let qualifier = if image.writable {
        w.require(Capability::ImageReadWrite);
        AccessQualifier::ReadWrite
    } else {
        AccessQualifier::ReadOnly
    };
    let description = Description {
        channel: w.void_type(),
        dim: dim(shape),
        is_arrayed: shape.is_layered(),
        usage: Usage::Unknown,
        format: ImageFormat::Unknown,
    };
    let mut operands = description.operands();
    operands.push(qualifier.into());
    w.intern(Code::TypeImage, None, operands)
}

/// The type of an image on Vulkan, as it is seen through one binding.
pub(super) fn shader_type(w: &mut Writer, ty: ImageType, binding: Binding) -> Id {
    let mut description = Description {
        channel: channel_type(w, ty, Sign::Signed),
        dim: dim(ty.shape),
        is_arrayed: ty.shape.is_layered(),
        usage: Usage::Sampled,
        format: ImageFormat::Unknown,
    };
    let mut capability_1d = Capability::Sampled1D;
    if binding == Binding::Storage {
        description.usage = Usage::Storage;
        description.format = storage_format(ty);
        capability_1d = Capability::Image1D;
    } else if binding == Binding::Cube {
        description.dim = Dim::DimCube;
        description.is_arrayed = false;
    }
    if matches!(description.format, ImageFormat::R8 | ImageFormat::R16f) {
        w.require(Capability::StorageImageExtendedFormats);
    }
    if ty.shape.axes() == 1 {
        w.require(capability_1d);
    }
    w.intern(Code::TypeImage, None, description.operands())
}

fn storage_format(ty: ImageType) -> ImageFormat {
    use ImageFormat::*;
    let (one_channel, four_channels) = match ty.channel {
        ChannelType::Unorm8 => (R8, Rgba8),
        ChannelType::Float16 => (R16f, Rgba16f),
        ChannelType::Sint32 => (R32i, Rgba32i),
        ChannelType::Uint32 => (R32ui, Rgba32ui),
        _ => (R32f, Rgba32f),
    };
    if ty.order == ChannelOrder::Rgba {
        four_channels
    } else {
        one_channel
    }
}

/// The scalar that an instruction gives or takes a channel as. `signed` is the sign that the
/// dialect gives the type of a signed channel.
pub(super) fn channel_type(w: &mut Writer, ty: ImageType, signed: Sign) -> Id {
    match ty.channel {
        ChannelType::Sint32 => w.int_type(32, signed),
        channel if holds_integers(channel) => w.int_type(32, Sign::Unsigned),
        _ => w.float_type(32),
    }
}
