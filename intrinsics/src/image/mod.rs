//! Images as a kernel sees them. This file holds the types; the code under them is the same for
//! every type.

mod cube;
mod sample;
mod texel;

use std::marker::PhantomData;

use spirl_macros::{DeviceType, device};
use spirl_targets::image::{Address, ChannelOrder, ChannelType, Header, IMAGE_BYTES};
use spirl_trace::{
    DeviceType, Type,
    image::{Dimension, FloatFormat, Format, image_type},
};

use self::{
    sample::Lod,
    texel::{behind, behind_mut, reshape},
};
use crate::sealed::Sealed;

/// An image inside a kernel, with its mip levels.
///
/// A parameter `&Image<D, F>` or `&mut Image<D, F>` is fed from an `ImageBuffer`. A parameter
/// `&[Image<D, F>]` or `&mut [Image<D, F>]` is fed from an `ImageSet`: it is *bindless*, and a
/// handle is an index into it.
#[doc(
    alias = "__spirv_ConvertHandleToImageINTEL",
    alias = "__spirv_ConvertHandleToSampledImageINTEL"
)]
#[derive(Debug)]
pub struct Image<D, F>(
    #[expect(dead_code, reason = "it gives the size")] [u8; IMAGE_BYTES],
    PhantomData<(D, F)>,
);

impl<D: Dimension, F: Format> DeviceType for Image<D, F> {
    fn describe() -> Type {
        Type::Image(image_type::<D, F>())
    }

    fn placeholder() -> Box<Self> {
        Box::new(Self([0; IMAGE_BYTES], PhantomData))
    }

    fn encode(&self, _: &mut Vec<u64>) {}
}

/// [`Nearest`], or for a [`FloatFormat`] also [`Linear`]. A sampler is a plain value, and can be an
/// argument.
#[doc(
    alias = "__spirv_SampledImage",
    alias = "__spirv_ConvertHandleToSamplerINTEL"
)]
pub trait Sampler<F: Format>: Sealed + DeviceType + Copy {
    #[doc(hidden)]
    const IS_LINEAR: bool;
}

/// Takes the texel that the point is in, from the nearest level.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct Nearest(pub Address);

/// Interpolates among the texels round the point, and between the two levels round the one asked
/// for.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct Linear(pub Address);

impl Sealed for Nearest {}
impl Sealed for Linear {}

impl<F: Format> Sampler<F> for Nearest {
    const IS_LINEAR: bool = false;
}

impl<F: FloatFormat> Sampler<F> for Linear {
    const IS_LINEAR: bool = true;
}

#[device]
impl<D: Dimension, F: Format> Image<D, F> {
    /// The number of texels on each axis, and then of layers or faces.
    #[doc(alias = "__spirv_ImageQuerySize")]
    pub fn size(&self) -> D::Index {
        reshape(texel::size(behind(self, 0)))
    }

    /// The number of mip levels, this one included.
    pub fn levels(&self) -> usize {
        behind::<Self, Header>(self, 0).levels as usize
    }

    /// How each channel is stored.
    #[doc(alias = "__spirv_ImageQueryFormat")]
    pub fn channel_type(&self) -> ChannelType {
        texel::query_channel_type(behind(self, 0))
    }

    /// Which channels there are.
    #[doc(alias = "__spirv_ImageQueryOrder")]
    pub fn channel_order(&self) -> ChannelOrder {
        texel::query_channel_order(behind(self, 0))
    }

    /// The image that starts `level` mip levels further on. It is a fault if there is none.
    pub fn level(&self, level: usize) -> &Self {
        behind(self, texel::level_offset(behind(self, 0), level))
    }

    /// Like [`Image::level`], for writing.
    pub fn level_mut(&mut self, level: usize) -> &mut Self {
        let offset = texel::level_offset(behind::<Self, Header>(self, 0), level);
        behind_mut(self, offset)
    }

    /// One texel of the first level. It is a fault if `index` is outside the image.
    #[doc(
        alias = "__spirv_ImageRead",
        alias = "__spirv_ImageArrayRead",
        alias = "fetch"
    )]
    #[doc(alias = "__spirv_ImageFetch", alias = "__spirv_ImageArrayFetch")]
    #[doc(
        alias = "__spirv_SampledImageFetch",
        alias = "__spirv_SampledImageArrayFetch"
    )]
    pub fn read(&self, index: D::Index) -> F::Value {
        reshape(texel::read(behind(self, 0), reshape(index)))
    }

    /// Stores the nearest value that the format has, in the first level. It is a fault if `index`
    /// is outside the image.
    #[doc(alias = "__spirv_ImageWrite", alias = "__spirv_ImageArrayWrite")]
    pub fn write(&mut self, index: D::Index, value: F::Value) {
        texel::write(behind_mut(self, 0), reshape(index), reshape(value));
    }

    /// Samples the first level.
    ///
    /// It is a fault if the point is not finite, if its layer is missing, or if a cube's direction
    /// is zero.
    #[doc(alias = "__spirv_ImageSampleCubemap")]
    pub fn sample<S: Sampler<F>>(&self, sampler: S, point: D::Point) -> F::Value {
        self.sample_at(sampler, point, Lod::First)
    }

    /// Like [`Image::sample`], at a level that is clamped to those that the image has. A NaN is a
    /// fault.
    #[doc(alias = "__spirv_ImageSampleExplicitLod")]
    pub fn sample_level<S: Sampler<F>>(&self, sampler: S, point: D::Point, level: f32) -> F::Value {
        self.sample_at(sampler, point, Lod::Level(level))
    }

    /// Like [`Image::sample`], at the level where the longer gradient spans one texel. They must be
    /// finite.
    pub fn sample_grad<S: Sampler<F>>(
        &self,
        sampler: S,
        point: D::Point,
        dx: D::Gradient,
        dy: D::Gradient,
    ) -> F::Value {
        self.sample_at(sampler, point, Lod::Gradients(reshape(dx), reshape(dy)))
    }

    fn sample_at<S: Sampler<F>>(&self, sampler: S, point: D::Point, lod: Lod) -> F::Value {
        reshape(sample::sample(
            behind(self, 0),
            S::IS_LINEAR,
            reshape(sampler),
            reshape(point),
            lod,
        ))
    }
}
