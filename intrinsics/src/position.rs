//! Where an invocation is in its launch.

use spirl_macros::{DeviceType, device};

use crate::device_only;

/// A position or a size on the three axes of a grid.
#[derive(DeviceType, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Axes {
    /// The axis on which neighbouring invocations lie.
    pub x: usize,
    /// The second axis.
    pub y: usize,
    /// The third axis.
    pub z: usize,
}

/// This invocation's position in the whole grid.
#[device]
pub fn global_id() -> Axes {
    let group = workgroup_id();
    let size = workgroup_size();
    let local = local_id();
    Axes {
        x: group.x * size.x + local.x,
        y: group.y * size.y + local.y,
        z: group.z * size.z + local.z,
    }
}

/// This invocation's position in its workgroup.
#[device]
#[intrinsic(Position::LocalId)]
pub fn local_id() -> Axes {
    device_only("local_id")
}

/// The workgroup's position in the grid.
#[device]
#[intrinsic(Position::WorkgroupId)]
pub fn workgroup_id() -> Axes {
    device_only("workgroup_id")
}

/// The invocations in a workgroup. It is known at compile time, so it can bound an `#[unroll]`
/// loop.
#[device]
#[intrinsic(Position::WorkgroupSize)]
pub fn workgroup_size() -> Axes {
    device_only("workgroup_size")
}

/// The workgroups in the grid.
#[device]
#[intrinsic(Position::WorkgroupCount)]
pub fn workgroup_count() -> Axes {
    device_only("workgroup_count")
}
