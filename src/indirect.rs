//! Launches whose size is in a buffer.
//!
//! A driver trusts the counts of workgroups that it reads, and a kernel is compiled for the size of
//! its grid. So the user's counts go through a small kernel first, which checks them against a
//! bound that the host knows.

use spirl_runtime::{Bounds, launch_indirect};
use spirl_trace::Entry;

use crate::param::Arguments;
use crate::{AsGrid, AsSlice, Error, Grid, Queue, Result, Slice, kernel};

/// A grid whose size is read from a buffer as the launch starts, so that an earlier launch can
/// choose it and the host need not wait.
///
/// ```
/// use spirl::{IndirectGrid, prelude::*};
///
/// #[kernel(workgroup = 1)]
/// fn mark(marks: &mut [u32]) {
///     marks[global_id().x] = 1;
/// }
///
/// let device = Device::best()?;
/// let count = device.upload(&[3])?;
/// let mut marks = device.zeros(5)?;
/// mark::launch(&device, IndirectGrid::new(&count, Grid::threads(5)), &mut marks)?;
/// assert_eq!(marks.read()?, [1, 1, 1, 0, 0]);
/// # Ok::<(), spirl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct IndirectGrid<'a> {
    counts: Slice<'a, u32>,
    most: Grid,
}

impl<'a> IndirectGrid<'a> {
    /// The grid `most`, with its first one, two or three axes replaced by the elements of `counts`.
    /// Those count what `most` does: invocations or workgroups.
    ///
    /// A count that is above `most` is a fault, and then nothing runs. `most` must be within the
    /// device's [limits](crate::Limits) on one dispatch.
    pub fn new(counts: &'a impl AsSlice<u32>, most: Grid) -> Self {
        Self {
            counts: counts.as_slice(),
            most,
        }
    }
}

impl AsGrid for IndirectGrid<'_> {
    #[allow(unsafe_code)]
    fn start(self, queue: &impl Queue, entry: &Entry, arguments: &mut Arguments<'_>) -> Result<()> {
        let axes = self.counts.len();
        if !(1..=3).contains(&axes) {
            return Err(Error::InvalidArgument(format!(
                "the grid of `{}` takes 1, 2 or 3 counts, and was given {axes}; `slice` selects \
                 some",
                entry.name
            )));
        }
        let count = |bounds: Bounds| {
            let mut groups = queue.scratch(3)?;
            indirect_grid::launch(
                queue,
                Grid::groups(1),
                &self.counts,
                bounds.counts,
                bounds.per_group,
                bounds.groups,
                &mut groups,
            )?;
            Ok(groups)
        };
        // SAFETY: the kernel writes all three counts, and none is above its bound.
        unsafe { launch_indirect(queue, entry, self.most, &count, arguments) }
    }
}

/// Turns counts into workgroups. An axis that has no count keeps its `most_groups`.
#[kernel(workgroup = 1)]
fn indirect_grid(
    counts: &[u32],
    most_counts: [u32; 3],
    per_group: [u32; 3],
    most_groups: [u32; 3],
    groups: &mut [u32],
) {
    let mut fits = true;
    #[unroll]
    for axis in 0..3 {
        groups[axis] = if axis >= counts.len() {
            most_groups[axis]
        } else if counts[axis] <= most_counts[axis] {
            counts[axis].div_ceil(per_group[axis])
        } else {
            fits = false;
            0
        };
    }
    // A fault ends the kernel, so this comes after the writes.
    assert!(fits, "a count of an `IndirectGrid` is above its bound");
}
