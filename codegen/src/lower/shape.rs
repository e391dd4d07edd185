//! The size of a kernel's workgroups, and how they are cut into subgroups.
//!
//! The width of the subgroups is chosen before the body is lowered, and is *pinned* only if the
//! body turns out to depend on it.

use spirl_targets::Target;
use spirl_trace::{Entry, WorkgroupSize};

use super::{Flow, Lowerer};
use crate::CompileError;

/// The width that the kernel's subgroups will have if it depends on them.
fn subgroup_width(entry: &Entry, target: &Target) -> Result<u32, CompileError> {
    let offered = &target.subgroup_sizes;
    if let Some(wanted) = entry.subgroup_size {
        let found = offered.iter().find(|&&width| width as usize == wanted);
        return found.copied().ok_or_else(|| {
            CompileError::unsupported(format!(
                "`{}` demands subgroups of {wanted} lanes, and {} offers {offered:?}",
                entry.name, target.name
            ))
        });
    }
    let usual = target.subgroup_size;
    let WorkgroupSize::Size(size) = entry.workgroup else {
        return Ok(usual);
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
    Ok(best.or_else(|| dividing(0)).unwrap_or(usual))
}

/// Whether a workgroup can have this many subgroups of a known width. The limit is on asking for a
/// width, and there is no need to ask a device that has only one.
fn can_pin(target: &Target, subgroups: usize) -> bool {
    subgroups <= target.limits.workgroup_subgroups as usize || target.subgroup_sizes.len() == 1
}

/// The size of a workgroup, and the width that its subgroups will have if that is pinned.
pub fn workgroup(entry: &Entry, target: &Target) -> Result<([u32; 3], u32), CompileError> {
    let name = entry.name;
    let device = &target.name;
    let limits = &target.limits;
    let lanes = subgroup_width(entry, target)?;
    let size = match entry.workgroup {
        WorkgroupSize::Size(size) => size,
        WorkgroupSize::Alone(count) => [count, 1, 1],
        WorkgroupSize::Subgroups(count) => [count.saturating_mul(lanes as usize), 1, 1],
    };
    let total = size.into_iter().fold(1, usize::saturating_mul);
    let mut axes = size.into_iter().zip(limits.workgroup_size);
    let fits_axes = axes.all(|(extent, limit)| extent <= limit as usize);
    if total == 0 || total > limits.workgroup_invocations as usize || !fits_axes {
        return Err(CompileError::limit(format!(
            "`{name}` has workgroups of {size:?}, and {device} allows from 1 to {} invocations, \
             at most {:?} on each axis",
            limits.workgroup_invocations, limits.workgroup_size
        )));
    }
    Ok((size.map(|extent| extent as u32), lanes))
}

impl Lowerer<'_> {
    /// Makes the kernel depend on the width of its subgroups, and returns that. The last subgroup
    /// may be short of lanes.
    pub fn pin_width(&mut self) -> Flow<u32> {
        let lanes = self.lanes;
        self.b.kernel_mut().subgroup_size = Some(lanes);
        let device = &self.target.name;
        let limits = &self.target.limits;
        let count = self.b.kernel().invocations().div_ceil(lanes);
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
                 make its size along x a multiple of {lanes}",
                limits.workgroup_size[0]
            )));
        }
        Ok(lanes)
    }

    /// Like [`Lowerer::pin_width`], for an operation in which every lane has a part.
    pub fn pin_subgroups(&mut self) -> Flow<u32> {
        let invocations = self.b.kernel().invocations();
        let lanes = self.lanes;
        if !invocations.is_multiple_of(lanes) {
            return self.refuse(format!(
                "this needs full subgroups, but the workgroup's {invocations} invocations are not \
                 a multiple of the {lanes} lanes of {}; size the kernel with `subgroups = n`",
                self.target.name
            ));
        }
        self.pin_width()
    }

    /// Whether the target has subgroups, and the workgroup is a whole number of them.
    pub fn has_full_subgroups(&self) -> bool {
        let invocations = self.b.kernel().invocations();
        self.target.features.subgroup_operations
            && invocations.is_multiple_of(self.lanes)
            && can_pin(self.target, (invocations / self.lanes) as usize)
    }
}
