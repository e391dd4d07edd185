//! Images, and where each target keeps their texels.

use rspirv::spirv::Op as Code;
use spirl_targets::{
    Capability::{BindlessImagesINTEL, ImageBasic},
    Dialect, Target,
};
use spirl_trace::image::{Address, ImageType, Shape};

use super::{Encoding, Opcode, Otherwise, Row, Support};

/// A shader must not declare `ImageBasic`, which stands there for the features and formats that
/// images need.
const fn shader(code: Code) -> Option<Encoding> {
    Opcode::Core(code).when(
        &[],
        ("indexed image descriptors", |target| {
            target.capabilities.contains(&ImageBasic)
        }),
    )
}

const fn kernel(code: Code) -> Option<Encoding> {
    Opcode::Core(code).with(&[ImageBasic])
}

macro_rules! rows {
    ($($name:ident: $rust:literal, [$($names:literal),*], $meaning:literal, $vulkan:expr, $kernel:expr, $otherwise:ident;)*) => {
        $(
            #[doc = $meaning]
            pub static $name: Row = Row {
                rust: $rust,
                names: &[$($names),*],
                meaning: $meaning,
                vulkan: $vulkan,
                kernel: $kernel,
                otherwise: Otherwise::$otherwise,
            };
        )*

        /// The family.
        pub static ROWS: &[&Row] = &[$(&$name),*];
    };
}

rows! {
    SIZE: "Image::size", ["__spirv_ImageQuerySize"], "The texels on each axis, then the layers.",
        shader(Code::ImageQuerySizeLod), kernel(Code::ImageQuerySizeLod), Portable;
    CHANNEL_TYPE: "Image::channel_type", ["__spirv_ImageQueryFormat"], "How each channel is stored.",
        None, kernel(Code::ImageQueryFormat), Library;
    CHANNEL_ORDER: "Image::channel_order", ["__spirv_ImageQueryOrder"], "Which channels there are.",
        None, kernel(Code::ImageQueryOrder), Library;
    FETCH: "Image::read",
        ["__spirv_ImageFetch", "__spirv_ImageArrayFetch", "__spirv_SampledImageFetch", "__spirv_SampledImageArrayFetch"],
        "One texel of an image that the kernel cannot write.",
        shader(Code::ImageFetch), kernel(Code::ImageRead), Portable;
    READ: "(&mut Image)::read", ["__spirv_ImageRead", "__spirv_ImageArrayRead"],
        "One texel of an image that the kernel can write.",
        shader(Code::ImageRead), kernel(Code::ImageRead), Portable;
    WRITE: "Image::write", ["__spirv_ImageWrite", "__spirv_ImageArrayWrite"], "Stores one texel, rounded to nearest.",
        shader(Code::ImageWrite), kernel(Code::ImageWrite), Portable;
    LEVEL: "Image::level", [], "The image from one mip level on, for any of these operations.",
        shader(Code::Load), None, Portable;
    SAMPLER: "Nearest, Linear", ["__spirv_SampledImage"], "A filter and an address mode, joined to an image to sample it.",
        shader(Code::SampledImage), kernel(Code::SampledImage), Portable;
    CHOSEN_SAMPLER: "Linear(address)", ["__spirv_ConvertHandleToSamplerINTEL"],
        "A sampler chosen at run time. It is a plain value with no handle, and selects among constant samplers.",
        None, None, Library;
    SAMPLE: "Image::sample", [], "Filters the first level at a point.",
        shader(Code::ImageSampleExplicitLod), kernel(Code::ImageSampleExplicitLod), Portable;
    SAMPLE_LEVEL: "Image::sample_level", ["__spirv_ImageSampleExplicitLod"], "Filters at a point and a mip level.",
        shader(Code::ImageSampleExplicitLod), None, Portable;
    SAMPLE_GRAD: "Image::sample_grad", [], "Filters at a point, and the level that two gradients give.",
        shader(Code::ImageSampleExplicitLod), None, Portable;
    SAMPLE_WRITABLE: "(&mut Image)::sample", [],
        "Any sample of an image that the kernel can write. A texture unit would not see the writes.",
        None, None, Portable;
    CUBE: "Image<Cube, F>", ["__spirv_ImageSampleCubemap"], "Six faces, sampled by direction with no seams.",
        shader(Code::ImageSampleExplicitLod), None, Portable;
    BINDLESS: "[Image<D, F>]", ["__spirv_ConvertHandleToImageINTEL"],
        "Images chosen at run time by a handle, which is a checked index.",
        shader(Code::AccessChain),
        Opcode::Core(Code::ConvertHandleToImageINTEL).with(&[ImageBasic, BindlessImagesINTEL]), Portable;
    BINDLESS_SAMPLE: "[Image<D, F>]::sample", ["__spirv_ConvertHandleToSampledImageINTEL"],
        "Joins an image chosen by a handle to a sampler.", shader(Code::SampledImage),
        Opcode::Core(Code::ConvertHandleToSampledImageINTEL).with(&[ImageBasic, BindlessImagesINTEL]), Portable;
}

/// Where the texels of an image are. The host and the compiler both go by this.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Backing {
    /// In the buffer, behind the headers.
    Buffer,
    /// The first level is the driver's, and an argument of the kernel. The others are in the
    /// buffer.
    Argument,
    /// Every level is the driver's, and its handle is its slot in each [`Binding`].
    Descriptors,
    /// Every level is the driver's, and has a handle. In place of its texels, the buffer holds
    /// eight more, which join it to each sampler by [`sampler_index`]. No device of the runtime has
    /// this.
    Handles,
}

impl Backing {
    /// That of one image, or of a slice of them, on a target.
    pub fn of(target: &Target, ty: ImageType, is_set: bool) -> Self {
        let lacks = |row: &Row| row.support(target) != Support::Native;
        if lacks(&FETCH)
            || (ty.shape == Shape::Cube && lacks(&CUBE))
            || (is_set && lacks(&BINDLESS))
        {
            Self::Buffer
        } else if target.dialect == Dialect::Vulkan {
            Self::Descriptors
        } else if is_set {
            Self::Handles
        } else {
            Self::Argument
        }
    }
}

/// The arrays in a shader's descriptor set 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// Each level with those after it. A cube is six layers here.
    Sampled = 0,
    /// Each level alone, for a kernel that can write it.
    Storage = 1,
    /// Like `Sampled`, as a cube.
    Cube = 2,
    /// The samplers, by [`sampler_index`].
    Sampler = 3,
}

/// Each address mode with each filter, and again for integers, whose border differs on Vulkan.
pub const SAMPLERS: u32 = 3 * Address::ALL.len() as u32;

/// The position of a sampler among them.
pub fn sampler_index(address: Address, is_linear: bool, is_integer: bool) -> u32 {
    address as u32 + Address::ALL.len() as u32 * if is_integer { 2 } else { is_linear.into() }
}
