//! What a back end implements to keep texels in its driver's own images, and the arithmetic that
//! the back ends share for that.

use std::ops::Range;

use spirl_codegen::catalog::image::Backing;
use spirl_targets::image::ImageType;

use super::extent::{Extent, texel_count};
use crate::backend::Handle;
use crate::{Error, Result};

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

/// One level of one of the images of a buffer.
#[derive(Clone, Copy)]
pub(crate) struct Level<'a> {
    pub memory: &'a Handle,
    pub image: usize,
    pub level: usize,
    pub size: [u32; 3],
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
        let row_bytes = width as usize * ty.texel_bytes();
        let most_rows = (most_bytes / row_bytes) as u32;
        // A part is some rows of one slice, or else some whole slices.
        let rows = most_rows.min(height);
        let slices = (most_rows / height).max(1);
        let part = move |y: u32, z: u32| {
            let size = [width, rows.min(height - y), slices.min(depth - z)];
            let first = row_bytes * (z * height + y) as usize;
            Self {
                start: [0, y, z],
                size,
                bytes: first..first + texel_count(size) * ty.texel_bytes(),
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
    let bytes = texel_count(size) * ty.texel_bytes();
    let coordinates = ty.shape.coordinates();
    let size = &size[..coordinates];
    let largest = &largest[..coordinates];
    if size
        .iter()
        .zip(largest)
        .any(|(extent, limit)| extent > limit)
    {
        return Err(Error::Limit(format!(
            "an image of {size:?} is too large: the device's largest is {largest:?}"
        )));
    }
    if bytes as u64 > most_bytes {
        let reason = format!("the device's largest image has {most_bytes}");
        return Err(Error::out_of_memory(bytes, reason));
    }
    Ok(bytes)
}
