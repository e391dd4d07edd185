//! The shape in which a device is asked to run a workgroup.
//!
//! The IR, its passes and the simulator see the workgroup and the subgroups that the source sees.
//! Where the device cannot have those, it gets others, and the emitter makes up the difference.

use super::Kernel;

/// How the device's workgroup differs from the kernel's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dispatch {
    /// Whether an axis of the workgroup is longer than the device allows.
    pub exceeds_an_axis: bool,
    /// The width of the device's subgroups, if the kernel's are narrower. Each of the kernel's is
    /// then a *section*: an aligned run of the lanes in one of the device's.
    pub wider_subgroups: Option<u32>,
}

impl Kernel {
    /// The size of a workgroup as the device sees it.
    ///
    /// Drivers promise full subgroups only along x. So where the width of a subgroup matters and
    /// does not divide that axis, the device gets one row of all the invocations, and the emitter
    /// works `LocalId` out from the position in it. That also gets round a limit on y or z.
    pub fn dispatched_workgroup(&self) -> [u32; 3] {
        let splits_a_subgroup = self
            .dispatched_subgroup_size()
            .is_some_and(|lanes| !self.workgroup[0].is_multiple_of(lanes));
        if splits_a_subgroup || self.dispatch.exceeds_an_axis {
            [self.invocations(), 1, 1]
        } else {
            self.workgroup
        }
    }

    /// The width that the device's subgroups must have, if that matters.
    pub fn dispatched_subgroup_size(&self) -> Option<u32> {
        let lanes = self.subgroup_size?;
        Some(self.dispatch.wider_subgroups.unwrap_or(lanes))
    }

    /// Whether it depends on its subgroups, and the last of those has all its lanes too.
    pub fn has_full_subgroups(&self) -> bool {
        self.is_filled_by(self.subgroup_size)
    }

    /// Like [`Kernel::has_full_subgroups`], for the device's subgroups.
    pub fn dispatches_full_subgroups(&self) -> bool {
        self.is_filled_by(self.dispatched_subgroup_size())
    }

    fn is_filled_by(&self, width: Option<u32>) -> bool {
        width.is_some_and(|lanes| self.invocations().is_multiple_of(lanes))
    }
}
