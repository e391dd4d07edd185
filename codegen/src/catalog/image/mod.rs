//! Images. Where a row is emulated, the texels are in a buffer, and device code reads and filters
//! them.

mod backing;

pub use backing::{Backing, Binding, SAMPLERS, sampler_index};
use rspirv::spirv::Op;
use spirl_targets::Capability::{BindlessImagesINTEL, ImageBasic};

use super::{Condition, Draft, Encoding, Opcode::Core, Otherwise::Portable};

/// A shader must not declare `ImageBasic`, which stands there for the features and formats that
/// images need. So on Vulkan it is a condition, and not a capability of the instruction.
const DESCRIPTORS: Condition = Condition {
    what: "indexed image descriptors",
    holds: |target| target.capabilities.contains(&ImageBasic),
};

const fn in_shader(op: Op) -> Option<Encoding> {
    Core(op).when(&[], DESCRIPTORS)
}

const fn in_kernel(op: Op) -> Option<Encoding> {
    Core(op).with(&[ImageBasic])
}

rows! {
    ROWS:

    SIZE = Draft::new("Image::size", "The texels on each axis, then the layers.")
        .names(&["__spirv_ImageQuerySize"])
        .vulkan(in_shader(Op::ImageQuerySizeLod))
        .kernel(in_kernel(Op::ImageQuerySizeLod))
        .otherwise(Portable);

    CHANNEL_TYPE = Draft::new("Image::channel_type", "How each channel is stored.")
        .names(&["__spirv_ImageQueryFormat"])
        .kernel(in_kernel(Op::ImageQueryFormat));

    CHANNEL_ORDER = Draft::new("Image::channel_order", "Which channels there are.")
        .names(&["__spirv_ImageQueryOrder"])
        .kernel(in_kernel(Op::ImageQueryOrder));

    FETCH = Draft::new("Image::read", "One texel of an image that the kernel cannot write.")
        .names(&[
            "__spirv_ImageFetch",
            "__spirv_ImageArrayFetch",
            "__spirv_SampledImageFetch",
            "__spirv_SampledImageArrayFetch",
        ])
        .vulkan(in_shader(Op::ImageFetch))
        .kernel(in_kernel(Op::ImageRead))
        .otherwise(Portable);

    READ = Draft::new("(&mut Image)::read", "One texel of an image that the kernel can write.")
        .names(&["__spirv_ImageRead", "__spirv_ImageArrayRead"])
        .vulkan(in_shader(Op::ImageRead))
        .kernel(in_kernel(Op::ImageRead))
        .otherwise(Portable);

    WRITE = Draft::new("Image::write", "Stores one texel, rounded to nearest.")
        .names(&["__spirv_ImageWrite", "__spirv_ImageArrayWrite"])
        .vulkan(in_shader(Op::ImageWrite))
        .kernel(in_kernel(Op::ImageWrite))
        .otherwise(Portable);

    LEVEL =
        Draft::new("Image::level", "The image from one mip level on, for any of these operations.")
            .vulkan(in_shader(Op::Load))
            .otherwise(Portable);

    SAMPLER = Draft::new(
        "Nearest, Linear",
        "A filter and an address mode, joined to an image to sample it.",
    )
    .names(&["__spirv_SampledImage"])
    .vulkan(in_shader(Op::SampledImage))
    .kernel(in_kernel(Op::SampledImage))
    .otherwise(Portable);

    CHOSEN_SAMPLER = Draft::new(
        "Linear(address)",
        "A sampler chosen at run time. It is a plain value with no handle, and selects among \
         constant samplers.",
    )
    .names(&["__spirv_ConvertHandleToSamplerINTEL"]);

    SAMPLE = Draft::new("Image::sample", "Filters the first level at a point.")
        .vulkan(in_shader(Op::ImageSampleExplicitLod))
        .kernel(in_kernel(Op::ImageSampleExplicitLod))
        .otherwise(Portable);

    SAMPLE_LEVEL = Draft::new("Image::sample_level", "Filters at a point and a mip level.")
        .names(&["__spirv_ImageSampleExplicitLod"])
        .vulkan(in_shader(Op::ImageSampleExplicitLod))
        .otherwise(Portable);

    SAMPLE_GRAD = Draft::new(
        "Image::sample_grad",
        "Filters at a point, and the level that two gradients give.",
    )
    .vulkan(in_shader(Op::ImageSampleExplicitLod))
    .otherwise(Portable);

    SAMPLE_WRITABLE = Draft::new(
        "(&mut Image)::sample",
        "Any sample of an image that the kernel can write. A texture unit would not see the \
         writes.",
    )
    .otherwise(Portable);

    CUBE = Draft::new("Image<Cube, F>", "Six faces, sampled by direction with no seams.")
        .names(&["__spirv_ImageSampleCubemap"])
        .vulkan(in_shader(Op::ImageSampleExplicitLod))
        .otherwise(Portable);

    BINDLESS = Draft::new(
        "[Image<D, F>]",
        "Images chosen at run time by a handle, which is a checked index.",
    )
    .names(&["__spirv_ConvertHandleToImageINTEL"])
    .vulkan(in_shader(Op::AccessChain))
    .kernel(Core(Op::ConvertHandleToImageINTEL).with(&[ImageBasic, BindlessImagesINTEL]))
    .otherwise(Portable);

    BINDLESS_SAMPLE = Draft::new(
        "[Image<D, F>]::sample",
        "Joins an image chosen by a handle to a sampler.",
    )
    .names(&["__spirv_ConvertHandleToSampledImageINTEL"])
    .vulkan(in_shader(Op::SampledImage))
    .kernel(Core(Op::ConvertHandleToSampledImageINTEL).with(&[ImageBasic, BindlessImagesINTEL]))
    .otherwise(Portable);
}
