//! The size of a kernel's workgroups, and how they are cut into subgroups.
//!
//! The width of the subgroups is chosen before the body is lowered, and is *pinned* only if the
//! body turns out to depend on it.
//!
//! A kernel may need a width that the device lacks: because it demands one, or because it needs full
//! subgroups and no width of the device divides its workgroup. Its subgroups are then *sections* of
//! the device's. No instruction works on those, so they get the portable bodies, which are made of
//! shuffles and votes. The emitter confines those two to a section.

use std::borrow::Cow;

use spirl_targets::{Capability, Target};
use spirl_trace::{Entry, WorkgroupSize};

use super::{Flow, Lowerer, Stop};
use crate::{CompileError, ir::Dispatch};

/// The fewest lanes in a section, as in a subgroup of the simulator.
const NARROWEST_SECTION: u32 = 4;

/// What lets an instruction take in a whole subgroup of the device, without a native matrix.
const ACROSS_SECTIONS: [Capability; 7] = [
    Capability::GroupNonUniformArithmetic,
    Capability::GroupNonUniformBallot,
    Capability::GroupNonUniformShuffleRelative,
    Capability::GroupNonUniformClustered,
    Capability::SubgroupShuffleINTEL,
    Capability::SubgroupBufferBlockIOINTEL,
    Capability::CooperativeMatrixPrefetchINTEL,
];

/// A kernel's workgroup, and its subgroups.
#[derive(Clone, Copy)]
pub struct Shape {
    pub workgroup: [u32; 3],
    /// The width that subgroups will have if the kernel depends on it.
    pub lanes: u32,
    pub dispatch: Dispatch,
}

impl Shape {
    pub fn new(entry: &Entry, target: &Target) -> Result<Self, CompileError> {
        let limits = &target.limits;
        let lanes = match entry.subgroup_size {
            Some(wanted) => u32::try_from(wanted).unwrap_or(u32::MAX),
            None => chosen_width(entry, target),
        };
        let size = match entry.workgroup {
            WorkgroupSize::Size(size) => size,
            WorkgroupSize::Alone(count) => [count, 1, 1],
            WorkgroupSize::Subgroups(count) | WorkgroupSize::ForTiles(count) => {
                [count.saturating_mul(lanes as usize), 1, 1]
            }
        };
        let total = size.into_iter().fold(1, usize::saturating_mul);
        let wider_subgroups = match entry.subgroup_size {
            Some(_) => wider_than_demanded(entry, target, lanes, total)?,
            None => None,
        };

        let mut axes = size.into_iter().zip(limits.workgroup_size);
        let exceeds_an_axis = axes.any(|(extent, limit)| extent > limit as usize);
        let mut most = limits.workgroup_invocations;
        if exceeds_an_axis {
            most = most.min(limits.workgroup_size[0]);
        }
        if total == 0 || total > most as usize {
            return Err(CompileError::limit(format!(
                "`{}` has workgroups of {size:?}, and {} allows from 1 to {most} invocations",
                entry.name, target.name
            )));
        }
        Ok(Self {
            workgroup: size.map(|extent| extent as u32),
            lanes,
            dispatch: Dispatch {
                exceeds_an_axis,
                wider_subgroups,
            },
        })
    }

    fn device_lanes(self) -> u32 {
        self.dispatch.wider_subgroups.unwrap_or(self.lanes)
    }

    /// This shape, with each of the device's subgroups cut into sections.
    fn in_sections(mut self, lanes: u32) -> Self {
        self.dispatch.wider_subgroups = Some(self.device_lanes());
        self.lanes = lanes;
        self
    }
}

/// What a kernel can use of a target. That is all of it, unless its subgroups are sections.
pub fn usable_part(target: &Target, dispatch: Dispatch) -> Cow<'_, Target> {
    if dispatch.wider_subgroups.is_none() {
        return Cow::Borrowed(target);
    }
    let mut target = target.clone();
    target.matrices.clear();
    target.workgroup_matrices.clear();
    target
        .capabilities
        .retain(|capability| !ACROSS_SECTIONS.contains(capability));
    Cow::Owned(target)
}

/// The width to ask the device for, if it cannot give a workgroup the one that the kernel demands.
fn wider_than_demanded(
    entry: &Entry,
    target: &Target,
    wanted: u32,
    invocations: usize,
) -> Result<Option<u32>, CompileError> {
    let offered = &target.subgroup_sizes;
    let can_be_cut = wanted.is_power_of_two() && wanted >= NARROWEST_SECTION;
    let holds = |&width: &u32| width == wanted || (can_be_cut && width > wanted);
    let candidates = || offered.iter().copied().filter(holds);
    let pinned =
        candidates().filter(|&width| can_pin(target, invocations.div_ceil(width as usize)));
    match pinned.min().or_else(|| candidates().min()) {
        Some(width) => Ok((width != wanted).then_some(width)),
        None => Err(CompileError::unsupported(format!(
            "`{}` demands subgroups of {wanted} lanes, and {} offers {offered:?}",
            entry.name, target.name
        ))),
    }
}

/// The width for a kernel that demands none.
fn chosen_width(entry: &Entry, target: &Target) -> u32 {
    let offered = &target.subgroup_sizes;
    let usual = target.subgroup_size;
    let WorkgroupSize::Size(size) = entry.workgroup else {
        return usual;
    };
    let total = size.into_iter().fold(1, usize::saturating_mul);
    // The best width fills whole rows, the next best fills the workgroup, and any other leaves the
    // last subgroup short. Among equals the usual width comes first, and then the widest.
    let dividing = |count: usize| {
        let suits = |&width: &u32| {
            count.is_multiple_of(width as usize) && can_pin(target, total.div_ceil(width as usize))
        };
        let widest = || offered.iter().copied().filter(suits).max();
        Some(usual).filter(suits).or_else(widest)
    };
    let best = dividing(size[0]).or_else(|| dividing(total));
    // Every width divides zero.
    best.or_else(|| dividing(0)).unwrap_or(usual)
}

/// Whether a workgroup can have this many subgroups of a known width. The limit is on asking for a
/// width, and there is no need to ask a device that has only one.
fn can_pin(target: &Target, subgroups: usize) -> bool {
    subgroups <= target.limits.workgroup_subgroups as usize || target.subgroup_sizes.len() == 1
}

impl Lowerer<'_> {
    /// Makes the kernel depend on the width of its subgroups, and returns that. The last subgroup
    /// may be short of lanes.
    pub fn pin_width(&mut self) -> Flow<u32> {
        let lanes = self.shape.lanes;
        let device_lanes = self.shape.device_lanes();
        self.b.kernel_mut().subgroup_size = Some(lanes);
        let device = &self.target.name;
        let limits = &self.target.limits;
        let count = self.b.kernel().invocations().div_ceil(device_lanes);
        if !can_pin(self.target, count as usize) {
            let limit = limits.workgroup_subgroups;
            return self.fail(CompileError::limit(format!(
                "the workgroup has {count} subgroups, and {device} allows {limit}"
            )));
        }
        let [row, ..] = self.b.kernel().dispatched_workgroup();
        if row > limits.workgroup_size[0] {
            return self.fail(CompileError::limit(format!(
                "this needs the workgroup's {row} invocations in one row, and {device} allows {}; \
                 make its size along x a multiple of {device_lanes}",
                limits.workgroup_size[0]
            )));
        }
        Ok(lanes)
    }

    /// Like [`Lowerer::pin_width`], for an operation in which every lane has a part.
    pub fn pin_subgroups(&mut self) -> Flow<u32> {
        let invocations = self.b.kernel().invocations();
        let lanes = self.shape.lanes;
        if invocations.is_multiple_of(lanes) {
            return self.pin_width();
        }
        if self.entry.subgroup_size.is_some() {
            return self.refuse(format!(
                "the workgroup's {invocations} invocations are not a multiple of the {lanes} lanes \
                 that it demands; size the kernel with `subgroups = n`"
            ));
        }
        let widest_divisor = 1 << invocations.trailing_zeros();
        if widest_divisor < NARROWEST_SECTION {
            return self.refuse(format!(
                "this needs full subgroups, which have {NARROWEST_SECTION} lanes or more, but the \
                 workgroup's {invocations} invocations are not a multiple of {NARROWEST_SECTION}; \
                 size the kernel with `subgroups = n`"
            ));
        }
        Err(Stop::Reshape(self.shape.in_sections(widest_divisor)))
    }

    /// Whether the target has subgroups, and the workgroup is a whole number of them.
    pub fn has_full_subgroups(&self) -> bool {
        let invocations = self.b.kernel().invocations();
        let on_device = invocations.div_ceil(self.shape.device_lanes());
        self.target.features.subgroup_operations
            && invocations.is_multiple_of(self.shape.lanes)
            && can_pin(self.target, on_device as usize)
    }
}
