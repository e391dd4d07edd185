//! Where each target keeps the texels of an image, and how a kernel finds them there.

use spirl_targets::image::{ADDRESSES, Address, ImageType, Shape};
use spirl_targets::{Dialect, Target};

use super::{BINDLESS, CUBE, FETCH};
use crate::catalog::{Row, Support};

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
        let lacks_cubes = ty.shape == Shape::Cube && lacks(&CUBE);
        let lacks_sets = is_set && lacks(&BINDLESS);
        if lacks(&FETCH) || lacks_cubes || lacks_sets {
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
pub const SAMPLERS: u32 = 3 * ADDRESSES.len() as u32;

/// The position of a sampler among them.
pub fn sampler_index(address: Address, is_linear: bool, is_integer: bool) -> u32 {
    // The nearest filter on floats comes first, then the linear one, then the nearest on integers.
    let filter = if is_integer { 2 } else { u32::from(is_linear) };
    filter * ADDRESSES.len() as u32 + address as u32
}
