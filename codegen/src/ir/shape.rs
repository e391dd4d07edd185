//! The shape in which a device is asked to run a workgroup.

use super::Kernel;

impl Kernel {
    /// The size of a workgroup as the device sees it.
    ///
    /// Drivers promise full subgroups only along x. So where the width of a subgroup matters and
    /// does not divide that axis, the device gets one row of all the invocations, and the emitter
    /// works `LocalId` out from the position in it.
    pub fn dispatched_workgroup(&self) -> [u32; 3] {
        match self.subgroup_size {
            Some(lanes) if !self.workgroup[0].is_multiple_of(lanes) => [self.invocations(), 1, 1],
            _ => self.workgroup,
        }
    }

    /// Whether it depends on its subgroups, and the last of those has all its lanes too.
    pub fn has_full_subgroups(&self) -> bool {
        self.subgroup_size
            .is_some_and(|lanes| self.invocations().is_multiple_of(lanes))
    }
}
