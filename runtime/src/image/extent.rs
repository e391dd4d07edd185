//! The sizes that an image and its mip levels may have on any device.

use spirl_targets::image::{ImageType, MOST_LEVELS, Shape};

use crate::{Error, Result};

/// The longest axis. A driver's own images may have a lower limit.
const LONGEST: usize = 1 << (MOST_LEVELS - 1);

/// The size of an image's first level, as in its header, and its number of levels.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub size: [u32; 3],
    pub levels: usize,
}

impl Extent {
    /// Checks the size and the number of levels that a user has asked for.
    pub(super) fn new(shape: Shape, given: &[usize], levels: usize) -> Result<Self> {
        let invalid = |why: &str| {
            Error::InvalidArgument(format!("an image cannot have the size {given:?}: {why}"))
        };
        if given.contains(&0) {
            return Err(invalid("each extent must be at least 1"));
        }
        if shape == Shape::Cube && (given[0] != given[1] || given[2] != 6) {
            return Err(invalid("a cube's size is `[n, n, 6]`"));
        }
        if given.iter().any(|&extent| extent > LONGEST)
            || given.iter().product::<usize>() > u32::MAX as usize
        {
            return Err(Error::Limit(format!(
                "an image of {given:?} is too large: it can have {LONGEST} texels on an axis, and \
                 fewer than 2^32 in all"
            )));
        }
        // The last level that there can be has one texel on its longest axis.
        let longest = given[..shape.axes()].iter().max();
        let most = longest.map_or(0, |longest| longest.ilog2() as usize) + 1;
        if !(1..=most).contains(&levels) {
            return Err(Error::InvalidArgument(format!(
                "an image of {given:?} can have from 1 to {most} mip levels, and not {levels}"
            )));
        }
        let mut size = [1; 3];
        for (to, &extent) in size.iter_mut().zip(given) {
            *to = extent as u32;
        }
        Ok(Self { size, levels })
    }

    /// The size of one of its levels.
    pub(super) fn at(self, shape: Shape, level: usize) -> [u32; 3] {
        let mut size = self.size;
        for extent in &mut size[..shape.axes()] {
            *extent = (*extent >> level).max(1);
        }
        size
    }
}

pub(super) fn texel_count(size: [u32; 3]) -> usize {
    size.iter().map(|&extent| extent as usize).product()
}

/// Checks that `given` texels are exactly those of a level.
pub(super) fn check_texel_count(ty: ImageType, size: [u32; 3], given: usize) -> Result<()> {
    let needed = texel_count(size);
    let size = &size[..ty.shape.coordinates()];
    if given == needed {
        return Ok(());
    }
    Err(Error::InvalidArgument(format!(
        "a level of {size:?} has {needed} texels, and {given} were given"
    )))
}
