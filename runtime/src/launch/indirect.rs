//! The runtime's half of `spirl::IndirectGrid`. The other half is a kernel.

use spirl_trace::Entry;

use super::{Arguments, launch_on};
use crate::{Error, Grid, Queue, Result, Scratch};

/// For each axis, how large an indirect grid may be. Internal.
#[derive(Clone, Copy)]
pub struct Bounds {
    /// The largest count, of invocations or of workgroups.
    pub counts: [u32; 3],
    /// How many of those make a workgroup.
    pub per_group: [u32; 3],
    /// The most workgroups.
    pub groups: [u32; 3],
}

/// Launches what works out the workgroups on each axis, and gives the three words that will hold
/// them.
pub(crate) type Count<'a> = &'a dyn Fn(Bounds) -> Result<Scratch<u32>>;

/// Like [`launch`](super::launch), on a grid of at most `most` that is read from memory. Internal.
///
/// # Safety
///
/// `count` must launch on `queue`, and leave three words that are within [`Bounds::groups`].
#[allow(unsafe_code)]
pub unsafe fn launch_indirect(
    queue: &impl Queue,
    entry: &Entry,
    most: Grid,
    count: Count<'_>,
    arguments: &mut Arguments<'_>,
) -> Result<()> {
    launch_on(queue.route(), entry, most, Some(count), arguments)
}

impl Bounds {
    /// Fails if one dispatch cannot have so many workgroups. The slabs of a larger grid are each
    /// told its size by the host, which does not know this one's.
    pub(super) fn check(self, kernel: &str, limit: [u32; 3]) -> Result<Self> {
        let groups = self.groups;
        if (0..3).all(|axis| groups[axis] <= limit[axis]) {
            return Ok(self);
        }
        Err(Error::Limit(format!(
            "the `IndirectGrid` of `{kernel}` may have {groups:?} workgroups, and the device \
             dispatches up to {limit:?}; lower its bound, or spread it over more axes"
        )))
    }
}
