//! The buffer behind an image or a set of images, and transfers to and from its levels.
//!
//! Each image has room for [`MOST_LEVELS`] headers, whether or not it uses them. This is a set of
//! two, of which the first has two levels, when the driver holds no texels:
//!
//! ```text
//! | headers of image 0 | headers of image 1 | image 0, level 0 | 0, level 1 | 1, level 0 |
//! ```

use bytemuck::Zeroable;
use spirl_codegen::catalog::image::Backing;
use spirl_targets::image::{Header, IMAGE_BYTES, ImageType, MOST_LEVELS, UNIT_BYTES};
use spirl_trace::image::{Dimension, Format};

use super::extent::{Extent, check_texel_count, texel_count};
use super::native::{Level, NativeImages};
use crate::backend::{Access, Binding, Handle};
use crate::device::IfSpoiled;
use crate::{AsSlice, Buffer, Device, Error, Result};

/// The element of an image's buffer.
pub(crate) type Unit = [u8; UNIT_BYTES];

/// Whether a kernel takes the images as one `&Image` or as a slice of them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Grouping {
    Single,
    Set,
}

/// Where the texels of one level are.
enum Texels<'a> {
    Native(Level<'a>),
    /// At a byte offset in the buffer of headers.
    InBuffer {
        start: usize,
    },
}

/// Images of one type, which is not a type parameter.
pub(crate) struct Images {
    pub buffer: Buffer<Unit>,
    pub ty: ImageType,
    pub backing: Backing,
    grouping: Grouping,
    /// The host's copy of what the buffer starts with.
    headers: Vec<[Header; MOST_LEVELS]>,
}

impl Images {
    pub(super) fn new(
        device: &Device,
        ty: ImageType,
        grouping: Grouping,
        extents: &[Extent],
    ) -> Result<Self> {
        let backing = Backing::of(device.target(), ty, grouping == Grouping::Set);
        let mut headers = vec![[Header::zeroed(); MOST_LEVELS]; extents.len()];
        // The buffer's length so far. Each level that it holds goes at its end.
        let mut units = extents.len() * IMAGE_BYTES / UNIT_BYTES;
        for (image, extent) in extents.iter().enumerate() {
            for (level, header) in headers[image][..extent.levels].iter_mut().enumerate() {
                header.size = extent.at(ty.shape, level);
                header.levels = (extent.levels - level) as u32;
                header.texels = (units - header_offset(image, level) / UNIT_BYTES) as u64;
                if !is_native(backing, level) {
                    units += (texel_count(header.size) * ty.texel_bytes()).div_ceil(UNIT_BYTES);
                }
            }
        }
        let mut images = Self {
            buffer: device.zeros(units)?,
            ty,
            backing,
            grouping,
            headers,
        };
        if backing != Backing::Buffer {
            let handles = images.native()?.attach(images.memory(), ty, extents)?;
            let headers = images.headers.iter_mut().flatten();
            for (header, handle) in headers.filter(|header| header.levels > 0).zip(handles) {
                header.handle = handle;
            }
        }
        let bytes = bytemuck::cast_slice(&images.headers);
        device.backend().write(images.memory(), 0, bytes)?;
        Ok(images)
    }

    pub fn len(&self) -> usize {
        self.headers.len()
    }

    pub fn is_set(&self) -> bool {
        self.grouping == Grouping::Set
    }

    pub(super) fn device(&self) -> &Device {
        self.buffer.as_slice().device()
    }

    fn memory(&self) -> &Handle {
        &self.buffer.as_slice().allocation().memory
    }

    fn native(&self) -> Result<&dyn NativeImages> {
        let missing = || {
            Error::Driver(format!(
                "the target of `{}` has images that it lacks",
                self.device().info().id
            ))
        };
        self.device()
            .backend()
            .images()
            .filter(|images| images.backing() == self.backing)
            .ok_or_else(missing)
    }

    fn header(&self, image: usize, level: usize) -> Result<&Header> {
        let images = self.len();
        let invalid = Error::InvalidArgument;
        let all = self
            .headers
            .get(image)
            .ok_or_else(|| invalid(format!("a set of {images} has no image {image}")))?;
        let levels = all[0].levels as usize;
        all[..levels].get(level).ok_or_else(|| {
            invalid(format!(
                "an image of {levels} mip levels has no level {level}"
            ))
        })
    }

    pub(super) fn size<D: Dimension>(&self, image: usize, level: usize) -> Option<D::Index> {
        let mut size = D::Index::default();
        let header = self.header(image, level).ok()?;
        for (to, extent) in size.as_mut().iter_mut().zip(header.size) {
            *to = extent as usize;
        }
        Some(size)
    }

    /// The bytes of the buffer that stand for a level when it is spoiled or mended.
    ///
    /// Its texels may not be in the buffer at all, and a launch takes the headers too. So the
    /// levels share out the whole buffer between them: each has its header, and the last of an
    /// image has all up to the next image.
    fn stand_in(&self, image: usize, level: usize) -> Binding<'_> {
        let whole = self.buffer.as_slice().binding(Access::Write);
        let start = header_offset(image, level);
        let is_last_level = self.headers[image][level].levels == 1;
        let end = if !is_last_level {
            header_offset(image, level + 1)
        } else if image + 1 < self.len() {
            header_offset(image + 1, 0)
        } else {
            whole.bytes
        };
        Binding {
            start,
            bytes: end - start,
            ..whole
        }
    }

    /// Finds the texels of a level, whose header is given.
    fn texels(&self, image: usize, level: usize, header: &Header) -> Texels<'_> {
        if is_native(self.backing, level) {
            Texels::Native(Level {
                memory: self.memory(),
                image,
                level,
                size: header.size,
            })
        } else {
            let start = header_offset(image, level) + header.texels as usize * UNIT_BYTES;
            Texels::InBuffer { start }
        }
    }

    pub(super) fn write(&mut self, image: usize, level: usize, data: &[u8]) -> Result<()> {
        let header = self.header(image, level)?;
        check_texel_count(self.ty, header.size, data.len() / self.ty.texel_bytes())?;
        let device = self.device();
        let write = || match self.texels(image, level, header) {
            Texels::Native(level) => self.native()?.write_level(level, data),
            Texels::InBuffer { start } => device.backend().write(self.memory(), start, data),
        };
        device.ledger().mend(&self.stand_in(image, level), write)
    }

    pub(super) fn read<F: Format>(
        &self,
        image: usize,
        level: usize,
        spoiled: IfSpoiled,
    ) -> Result<Vec<F::Texel>> {
        let header = self.header(image, level)?;
        let count = texel_count(header.size);
        let no_room = |()| {
            Error::out_of_memory(
                count * self.ty.texel_bytes(),
                "the host has no room for a copy",
            )
        };
        let mut data = bytemuck::try_zeroed_vec(count).map_err(no_room)?;
        let bytes = bytemuck::cast_slice_mut(&mut data);
        let device = self.device();
        let copy = || match self.texels(image, level, header) {
            Texels::Native(level) => self.native()?.read_level(level, bytes),
            Texels::InBuffer { start } => device.backend().read(self.memory(), start, bytes),
        };
        device.read(&self.stand_in(image, level), spoiled, copy)?;
        Ok(data)
    }
}

/// Whether the driver holds the texels of a level. An image argument has only the first.
fn is_native(backing: Backing, level: usize) -> bool {
    backing != Backing::Buffer && (backing != Backing::Argument || level == 0)
}

fn header_offset(image: usize, level: usize) -> usize {
    image * IMAGE_BYTES + level * size_of::<Header>()
}
