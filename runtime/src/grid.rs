//! The size of a launch.

use spirl_trace::Entry;

use crate::launch::{Bounds, launch_on};
use crate::{Arguments, Error, Queue, Result};

/// How many invocations a launch has, on up to three axes. A grid that is zero on any axis runs
/// nothing.
///
/// An axis may have up to `u32::MAX` workgroups, whatever the device's own limit is.
#[doc(alias = "dim3")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    extent: [usize; 3],
    unit: Unit,
}

/// What a launch takes for its size: a [`Grid`], or an `IndirectGrid`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the size of a launch",
    note = "pass `Grid::threads(n)` or `Grid::groups(n)`"
)]
pub trait AsGrid: Copy {
    /// Starts a kernel on it.
    #[doc(hidden)]
    fn start(self, queue: &impl Queue, entry: &Entry, arguments: &mut Arguments<'_>) -> Result<()>;
}

impl AsGrid for Grid {
    fn start(self, queue: &impl Queue, entry: &Entry, arguments: &mut Arguments<'_>) -> Result<()> {
        launch_on(queue.route(), entry, self, None, arguments)
    }
}

/// What the extent of a [`Grid`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Unit {
    Threads,
    Groups,
}

/// `usize`, `[usize; 2]` or `[usize; 3]`. With no other integer among them, bare literals infer.
pub trait Extent {
    /// The size on each axis.
    fn axes(self) -> [usize; 3];
}

impl Extent for usize {
    fn axes(self) -> [usize; 3] {
        [self, 1, 1]
    }
}

impl Extent for [usize; 2] {
    fn axes(self) -> [usize; 3] {
        [self[0], self[1], 1]
    }
}

impl Extent for [usize; 3] {
    fn axes(self) -> [usize; 3] {
        self
    }
}

impl Grid {
    /// At least `n`, `[x, y]` or `[x, y, z]` invocations: each axis is rounded up to whole
    /// workgroups.
    pub fn threads(extent: impl Extent) -> Self {
        Self {
            extent: extent.axes(),
            unit: Unit::Threads,
        }
    }

    /// Exactly `n`, `[x, y]` or `[x, y, z]` workgroups.
    pub fn groups(extent: impl Extent) -> Self {
        Self {
            extent: extent.axes(),
            unit: Unit::Groups,
        }
    }

    /// This grid, which has so many `groups`, as the bound of an indirect one.
    pub(crate) fn bounds(self, groups: [u32; 3], workgroup: [u32; 3]) -> Bounds {
        Bounds {
            counts: self.extent.map(|size| size.try_into().unwrap_or(u32::MAX)),
            per_group: match self.unit {
                Unit::Threads => workgroup,
                Unit::Groups => [1; 3],
            },
            groups,
        }
    }

    /// The workgroups on each axis, or `None` if there are none.
    pub(crate) fn resolve(self, kernel: &str, workgroup: [u32; 3]) -> Result<Option<[u32; 3]>> {
        if self.extent.contains(&0) {
            return Ok(None);
        }
        let mut groups = [0; 3];
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            let count = match self.unit {
                Unit::Threads => self.extent[axis].div_ceil(workgroup[axis] as usize),
                Unit::Groups => self.extent[axis],
            };
            groups[axis] = count.try_into().map_err(|_| {
                Error::Limit(format!(
                    "the grid of `{kernel}` has {count} workgroups along {name}, and an axis \
                     holds {}; spread it over more axes, or give each invocation more work",
                    u32::MAX
                ))
            })?;
        }
        Ok(Some(groups))
    }
}

/// A part of a grid that one dispatch can take.
#[derive(Clone, Copy)]
pub(crate) struct Slab {
    /// Its first workgroup.
    pub first: [u32; 3],
    pub groups: [u32; 3],
}

/// Cuts a grid that is not empty into slabs that are within `limit`. x varies fastest.
pub(crate) fn slabs(groups: [u32; 3], limit: [u32; 3]) -> impl Iterator<Item = Slab> {
    let starting_at = move |first: [u32; 3]| {
        let size = [0, 1, 2].map(|axis| limit[axis].max(1).min(groups[axis] - first[axis]));
        Slab {
            first,
            groups: size,
        }
    };
    // The slabs advance as an odometer does: the first axis that has more moves on, and those
    // before it start again.
    std::iter::successors(Some(starting_at([0; 3])), move |slab| {
        let axis = (0..3).find(|&axis| slab.first[axis] + slab.groups[axis] < groups[axis])?;
        let mut first = slab.first;
        first[..axis].fill(0);
        first[axis] += slab.groups[axis];
        Some(starting_at(first))
    })
}
