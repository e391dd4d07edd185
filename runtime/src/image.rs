//! Images on the host's side. Every size is checked here, so back ends trust theirs.
//!
//! An image, or a set of them, is a buffer of headers (see `spirl_targets::image`). The texels lie
//! behind the headers, or in the driver's own images, which then live and are ordered with that
//! buffer.

mod extent;
mod native;
mod storage;

use std::fmt;
use std::marker::PhantomData;

use spirl_trace::image::{Dimension, Format, image_type};

pub(crate) use self::extent::Extent;
use self::extent::check_texel_count;
pub(crate) use self::native::{Level, NativeImages, Part, check_size};
use self::storage::Grouping;
pub(crate) use self::storage::Images;
use crate::device::IfSpoiled;
use crate::{Device, Result};

/// An image in a device's memory, which feeds a kernel's `&Image<D, F>` or `&mut Image<D, F>`.
///
/// The host sees a level as a slice of texels, in which x changes fastest. It may be dropped while
/// launches use it.
pub struct ImageBuffer<D, F> {
    pub(crate) images: Images,
    ty: PhantomData<(D, F)>,
}

impl<D: Dimension, F: Format> ImageBuffer<D, F> {
    /// Makes an image of zeros. Each mip level after the first is half as long on each axis,
    /// rounded down, or 1.
    pub fn zeros(device: &Device, size: D::Index, levels: usize) -> Result<Self> {
        let extent = Extent::new(D::SHAPE, size.as_ref(), levels)?;
        let ty = image_type::<D, F>();
        Ok(Self {
            images: Images::new(device, ty, Grouping::Single, &[extent])?,
            ty: PhantomData,
        })
    }

    /// Makes an image of one level that holds a copy of `texels`.
    pub fn upload(device: &Device, size: D::Index, texels: &[F::Texel]) -> Result<Self> {
        // A wrong length is refused before anything is allocated.
        let extent = Extent::new(D::SHAPE, size.as_ref(), 1)?;
        check_texel_count(image_type::<D, F>(), extent.size, texels.len())?;
        let mut image = Self::zeros(device, size, 1)?;
        image.write(0, texels)?;
        Ok(image)
    }

    /// The size of a level, if there is one.
    pub fn size(&self, level: usize) -> Option<D::Index> {
        self.images.size::<D>(0, level)
    }

    /// Replaces all the texels of a level. Earlier launches see the old ones.
    pub fn write(&mut self, level: usize, texels: &[F::Texel]) -> Result<()> {
        self.images.write(0, level, bytemuck::cast_slice(texels))
    }

    /// Waits for the device and copies a level out. It returns faults as
    /// [`Buffer::read`](crate::Buffer::read) does.
    pub fn read(&self, level: usize) -> Result<Vec<F::Texel>> {
        self.images.read::<F>(0, level, IfSpoiled::Fail)
    }

    /// Like [`Buffer::read_despite_faults`](crate::Buffer::read_despite_faults), for a level.
    pub fn read_despite_faults(&self, level: usize) -> Result<Vec<F::Texel>> {
        self.images.read::<F>(0, level, IfSpoiled::Copy)
    }
}

/// Images of one type and of any sizes, which feed a kernel's `&[Image<D, F>]` or
/// `&mut [Image<D, F>]`.
///
/// An image's position in the set is its *handle*. Each behaves as an [`ImageBuffer`] does.
pub struct ImageSet<D, F> {
    pub(crate) images: Images,
    ty: PhantomData<(D, F)>,
}

impl<D: Dimension, F: Format> ImageSet<D, F> {
    /// Makes an image of zeros for each size and number of mip levels.
    pub fn zeros(device: &Device, images: &[(D::Index, usize)]) -> Result<Self> {
        let extents = images
            .iter()
            .map(|(size, levels)| Extent::new(D::SHAPE, size.as_ref(), *levels));
        let extents = extents.collect::<Result<Vec<_>>>()?;
        let ty = image_type::<D, F>();
        Ok(Self {
            images: Images::new(device, ty, Grouping::Set, &extents)?,
            ty: PhantomData,
        })
    }

    /// The number of images.
    pub fn len(&self) -> usize {
        self.images.len()
    }

    /// Whether there are no images.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The size of a level of one image, if there is one.
    pub fn size(&self, handle: usize, level: usize) -> Option<D::Index> {
        self.images.size::<D>(handle, level)
    }

    /// Replaces all the texels of a level of one image.
    pub fn write(&mut self, handle: usize, level: usize, texels: &[F::Texel]) -> Result<()> {
        self.images
            .write(handle, level, bytemuck::cast_slice(texels))
    }

    /// Waits for the device and copies out a level of one image.
    pub fn read(&self, handle: usize, level: usize) -> Result<Vec<F::Texel>> {
        self.images.read::<F>(handle, level, IfSpoiled::Fail)
    }

    /// Like [`ImageBuffer::read_despite_faults`], for one image.
    pub fn read_despite_faults(&self, handle: usize, level: usize) -> Result<Vec<F::Texel>> {
        self.images.read::<F>(handle, level, IfSpoiled::Copy)
    }
}

impl<D: Dimension, F: Format> fmt::Debug for ImageBuffer<D, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.size(0).unwrap_or_default();
        f.debug_struct("ImageBuffer")
            .field("size", &size)
            .field("device", self.images.device())
            .finish()
    }
}

impl<D: Dimension, F: Format> fmt::Debug for ImageSet<D, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ImageSet")
            .field("len", &self.len())
            .field("device", self.images.device())
            .finish()
    }
}
