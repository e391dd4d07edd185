//! Images on the host's side. Every size is checked here, so back ends trust theirs.
//!
//! An image, or a set of them, is a buffer of headers (see `spirl_trace::image`). The texels lie
//! behind the headers, or in the driver's own images, which then live and are ordered with that
//! buffer.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Zeroable;
use spirl_codegen::catalog::image::Backing;
use spirl_trace::image::{
    Dimension, Format, Header, IMAGE_BYTES, ImageType, MOST_LEVELS, Shape, UNIT_BYTES,
};

use crate::backend::{Binding, Handle};
use crate::device::IfSpoiled;
use crate::{AsSlice, Buffer, Device, Error, Result};

/// The longest axis. A driver's own images may have a lower limit.
const LONGEST: usize = 1 << (MOST_LEVELS - 1);

/// The element of an image's buffer.
pub(crate) type Unit = [u8; UNIT_BYTES];

/// The size of an image's first level, as in its header, and its number of levels.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub size: [u32; 3],
    pub levels: usize,
}

/// One level of one of the images of a buffer.
#[derive(Clone, Copy)]
pub(crate) struct Level<'a> {
    pub memory: &'a Handle,
    pub image: usize,
    pub level: usize,
    pub size: [u32; 3],
}

/// What a back end adds to have images of its own. The operations are ordered with those of its
/// `Backend`.
pub(crate) trait NativeImages {
    /// The one way in which it holds texels.
    fn backing(&self) -> Backing;

    /// Makes images full of zeros that belong to a new allocation, and returns the handle of each
    /// level in turn, if levels have handles.
    fn attach(&self, memory: &Handle, ty: ImageType, extents: &[Extent]) -> Result<Vec<u64>>;

    /// Replaces all the texels of a level.
    fn write_level(&self, level: Level<'_>, data: &[u8]) -> Result<()>;

    /// Does as `sync`, and copies out all the texels of a level.
    fn read_level(&self, level: Level<'_>, data: &mut [u8]) -> Result<()>;
}

impl Extent {
    fn new(shape: Shape, given: &[usize], levels: usize) -> Result<Self> {
        let invalid = |why: &str| {
            Error::InvalidArgument(format!("an image cannot have the size {given:?}: {why}"))
        };
        if given.contains(&0) {
            return Err(invalid("each extent must be at least 1"));
        } else if shape == Shape::Cube && (given[0] != given[1] || given[2] != 6) {
            return Err(invalid("a cube's size is `[n, n, 6]`"));
        } else if given.iter().any(|&extent| extent > LONGEST)
            || given.iter().product::<usize>() > u32::MAX as usize
        {
            return Err(Error::Limit(format!(
                "an image of {given:?} is too large: it can have {LONGEST} texels on an axis, and \
                 fewer than 2^32 in all"
            )));
        }
        let most = given[..shape.axes()]
            .iter()
            .max()
            .map_or(0, |longest| longest.ilog2() as usize)
            + 1;
        if !(1..=most).contains(&levels) {
            let message = format!(
                "an image of {given:?} can have from 1 to {most} mip levels, and not {levels}"
            );
            return Err(Error::InvalidArgument(message));
        }
        Ok(Self {
            size: std::array::from_fn(|axis| given.get(axis).map_or(1, |&extent| extent as u32)),
            levels,
        })
    }

    /// The size of one of its levels.
    fn at(mut self, shape: Shape, level: usize) -> [u32; 3] {
        self.size[..shape.axes()]
            .iter_mut()
            .for_each(|extent| *extent = (*extent >> level).max(1));
        self.size
    }
}

/// A box of whole rows in a level, and where its texels are among the host's bytes.
pub(crate) struct Part {
    pub start: [u32; 3],
    pub size: [u32; 3],
    pub bytes: Range<usize>,
}

impl Part {
    /// Cuts a level into parts of at most `most_bytes`, which must hold the longest row.
    pub fn all(
        ty: ImageType,
        [width, height, depth]: [u32; 3],
        most_bytes: usize,
    ) -> impl Iterator<Item = Self> {
        let row = width as usize * ty.texel_bytes();
        let rows = (most_bytes / row) as u32;
        let (rows, slices) = (rows.min(height), (rows / height).max(1));
        let part = move |y: u32, z: u32| {
            let size = [width, rows.min(height - y), slices.min(depth - z)];
            let first = row * (z * height + y) as usize;
            Self {
                start: [0, y, z],
                size,
                bytes: first..first + count(size) * ty.texel_bytes(),
            }
        };
        (0..depth)
            .step_by(slices as usize)
            .flat_map(move |z| (0..height).step_by(rows as usize).map(move |y| part(y, z)))
    }
}

/// Holds a level to a driver's limits, and returns its bytes.
pub(crate) fn check_size(
    ty: ImageType,
    size: [u32; 3],
    largest: [u32; 3],
    most_bytes: u64,
) -> Result<usize> {
    let bytes = count(size) * ty.texel_bytes();
    let [size, largest] = [&size, &largest].map(|extents| &extents[..ty.shape.coordinates()]);
    if size
        .iter()
        .zip(largest)
        .any(|(extent, limit)| extent > limit)
    {
        Err(Error::Limit(format!(
            "an image of {size:?} is too large: the device's largest is {largest:?}"
        )))
    } else if bytes as u64 > most_bytes {
        Err(Error::out_of_memory(
            bytes,
            format!("the device's largest image has {most_bytes}"),
        ))
    } else {
        Ok(bytes)
    }
}

fn count(size: [u32; 3]) -> usize {
    size.iter().map(|&extent| extent as usize).product()
}

/// Images of one type, which is not a type parameter.
pub(crate) struct Images {
    pub buffer: Buffer<Unit>,
    pub ty: ImageType,
    pub backing: Backing,
    headers: Vec<[Header; MOST_LEVELS]>,
}

impl Images {
    fn new(device: &Device, ty: ImageType, is_set: bool, extents: &[Extent]) -> Result<Self> {
        let backing = Backing::of(device.target(), ty, is_set);
        let mut headers = vec![[Header::zeroed(); MOST_LEVELS]; extents.len()];
        let mut units = extents.len() * IMAGE_BYTES / UNIT_BYTES;
        for (image, extent) in extents.iter().enumerate() {
            for (level, header) in headers[image][..extent.levels].iter_mut().enumerate() {
                (header.size, header.levels) =
                    (extent.at(ty.shape, level), (extent.levels - level) as u32);
                header.texels = (units - header_offset(image, level) / UNIT_BYTES) as u64;
                if !is_native(backing, level) {
                    units += (count(header.size) * ty.texel_bytes()).div_ceil(UNIT_BYTES);
                }
            }
        }
        let mut images = Self {
            buffer: device.zeros(units)?,
            ty,
            backing,
            headers,
        };
        if backing != Backing::Buffer {
            let handles = images.native()?.attach(images.memory(), ty, extents)?;
            let used = images
                .headers
                .iter_mut()
                .flatten()
                .filter(|header| header.levels > 0);
            used.zip(handles)
                .for_each(|(header, handle)| header.handle = handle);
        }
        device
            .backend()
            .write(images.memory(), 0, bytemuck::cast_slice(&images.headers))?;
        Ok(images)
    }

    pub fn len(&self) -> usize {
        self.headers.len()
    }

    fn device(&self) -> &Device {
        self.buffer.as_slice().device()
    }

    fn memory(&self) -> &Handle {
        self.buffer.as_slice().binding(false).memory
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

    fn size<D: Dimension>(&self, image: usize, level: usize) -> Option<D::Index> {
        let mut size = D::Index::default();
        let header = self.header(image, level).ok()?;
        size.as_mut()
            .iter_mut()
            .zip(header.size)
            .for_each(|(to, extent)| *to = extent as usize);
        Some(size)
    }

    /// The bytes of the buffer that stand for a level when it is spoiled or mended.
    ///
    /// Its texels may not be in the buffer at all, and a launch takes the headers too. So the
    /// levels share out the whole buffer between them: each has its header, and the last of an
    /// image has all up to the next image.
    fn stand_in(&self, image: usize, level: usize) -> Binding<'_> {
        let whole = self.buffer.as_slice().binding(true);
        let start = header_offset(image, level);
        let end = match (self.headers[image][level].levels, self.len() - image) {
            (1, 1) => whole.bytes,
            (1, _) => header_offset(image + 1, 0),
            _ => header_offset(image, level + 1),
        };
        Binding {
            start,
            bytes: end - start,
            ..whole
        }
    }

    fn write(&mut self, image: usize, level: usize, data: &[u8]) -> Result<()> {
        let &Header { size, texels, .. } = self.header(image, level)?;
        fills(self.ty, size, data.len() / self.ty.texel_bytes())?;
        self.device()
            .ledger()
            .mend(&self.stand_in(image, level), || {
                if is_native(self.backing, level) {
                    return self.native()?.write_level(
                        Level {
                            memory: self.memory(),
                            image,
                            level,
                            size,
                        },
                        data,
                    );
                }
                let start = header_offset(image, level) + texels as usize * UNIT_BYTES;
                self.device().backend().write(self.memory(), start, data)
            })
    }

    fn read<F: Format>(
        &self,
        image: usize,
        level: usize,
        spoiled: IfSpoiled,
    ) -> Result<Vec<F::Texel>> {
        let &Header { size, texels, .. } = self.header(image, level)?;
        let full = |()| {
            Error::out_of_memory(
                count(size) * self.ty.texel_bytes(),
                "the host has no room for a copy",
            )
        };
        let mut data = bytemuck::try_zeroed_vec(count(size)).map_err(full)?;
        let bytes = bytemuck::cast_slice_mut(&mut data);
        self.device()
            .read(&self.stand_in(image, level), spoiled, || {
                if is_native(self.backing, level) {
                    return self.native()?.read_level(
                        Level {
                            memory: self.memory(),
                            image,
                            level,
                            size,
                        },
                        bytes,
                    );
                }
                let start = header_offset(image, level) + texels as usize * UNIT_BYTES;
                self.device().backend().read(self.memory(), start, bytes)
            })?;
        Ok(data)
    }
}

fn is_native(backing: Backing, level: usize) -> bool {
    backing != Backing::Buffer && (backing != Backing::Argument || level == 0)
}

fn header_offset(image: usize, level: usize) -> usize {
    image * IMAGE_BYTES + level * size_of::<Header>()
}

fn fills(ty: ImageType, size: [u32; 3], given: usize) -> Result<()> {
    let needed = count(size);
    let size = &size[..ty.shape.coordinates()];
    if given == needed {
        return Ok(());
    }
    Err(Error::InvalidArgument(format!(
        "a level of {size:?} has {needed} texels, and {given} were given"
    )))
}

/// An image in a device's memory, which feeds a kernel's `&Image<D, F>` or `&mut Image<D, F>`.
///
/// The host sees a level as a slice of texels, in which x changes fastest. It may be dropped while
/// launches use it.
pub struct ImageBuffer<D, F>(pub(crate) Images, PhantomData<(D, F)>);

impl<D: Dimension, F: Format> ImageBuffer<D, F> {
    /// Makes an image of zeros. Each mip level after the first is half as long on each axis,
    /// rounded down, or 1.
    pub fn zeros(device: &Device, size: D::Index, levels: usize) -> Result<Self> {
        let extent = Extent::new(D::SHAPE, size.as_ref(), levels)?;
        Ok(Self(
            Images::new(device, ImageType::of::<D, F>(), false, &[extent])?,
            PhantomData,
        ))
    }

    /// Makes an image of one level that holds a copy of `texels`.
    pub fn upload(device: &Device, size: D::Index, texels: &[F::Texel]) -> Result<Self> {
        fills(
            ImageType::of::<D, F>(),
            Extent::new(D::SHAPE, size.as_ref(), 1)?.size,
            texels.len(),
        )?;
        let mut image = Self::zeros(device, size, 1)?;
        image.write(0, texels)?;
        Ok(image)
    }

    /// The size of a level, if there is one.
    pub fn size(&self, level: usize) -> Option<D::Index> {
        self.0.size::<D>(0, level)
    }

    /// Replaces all the texels of a level. Earlier launches see the old ones.
    pub fn write(&mut self, level: usize, texels: &[F::Texel]) -> Result<()> {
        self.0.write(0, level, bytemuck::cast_slice(texels))
    }

    /// Waits for the device and copies a level out. It returns faults as [`Buffer::read`] does.
    pub fn read(&self, level: usize) -> Result<Vec<F::Texel>> {
        self.0.read::<F>(0, level, IfSpoiled::Fail)
    }

    /// Like [`Buffer::read_despite_faults`], for a level.
    pub fn read_despite_faults(&self, level: usize) -> Result<Vec<F::Texel>> {
        self.0.read::<F>(0, level, IfSpoiled::Copy)
    }
}

/// Images of one type and of any sizes, which feed a kernel's `&[Image<D, F>]` or
/// `&mut [Image<D, F>]`.
///
/// An image's position in the set is its *handle*. Each behaves as an [`ImageBuffer`] does.
pub struct ImageSet<D, F>(pub(crate) Images, PhantomData<(D, F)>);

impl<D: Dimension, F: Format> ImageSet<D, F> {
    /// Makes an image of zeros for each size and number of mip levels.
    pub fn zeros(device: &Device, images: &[(D::Index, usize)]) -> Result<Self> {
        let extents = images
            .iter()
            .map(|(size, levels)| Extent::new(D::SHAPE, size.as_ref(), *levels));
        let extents = extents.collect::<Result<Vec<_>>>()?;
        Ok(Self(
            Images::new(device, ImageType::of::<D, F>(), true, &extents)?,
            PhantomData,
        ))
    }

    /// The number of images.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no images.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The size of a level of one image, if there is one.
    pub fn size(&self, handle: usize, level: usize) -> Option<D::Index> {
        self.0.size::<D>(handle, level)
    }

    /// Replaces all the texels of a level of one image.
    pub fn write(&mut self, handle: usize, level: usize, texels: &[F::Texel]) -> Result<()> {
        self.0.write(handle, level, bytemuck::cast_slice(texels))
    }

    /// Waits for the device and copies out a level of one image.
    pub fn read(&self, handle: usize, level: usize) -> Result<Vec<F::Texel>> {
        self.0.read::<F>(handle, level, IfSpoiled::Fail)
    }

    /// Like [`Buffer::read_despite_faults`], for a level of one image.
    pub fn read_despite_faults(&self, handle: usize, level: usize) -> Result<Vec<F::Texel>> {
        self.0.read::<F>(handle, level, IfSpoiled::Copy)
    }
}

impl<D: Dimension, F: Format> fmt::Debug for ImageBuffer<D, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.size(0).unwrap_or_default();
        f.debug_struct("ImageBuffer")
            .field("size", &size)
            .field("device", self.0.device())
            .finish()
    }
}

impl<D: Dimension, F: Format> fmt::Debug for ImageSet<D, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ImageSet")
            .field("len", &self.len())
            .field("device", self.0.device())
            .finish()
    }
}
