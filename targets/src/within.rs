//! Cuts a target down to what a device has.

use crate::{Features, Limits, Registers, Target};

/// `wanted`, without whatever `device` lacks. What follows from the driver is the device's.
pub fn within(wanted: Target, device: &Target) -> Target {
    let mut target = Target {
        dialect: device.dialect,
        uses_descriptors: device.uses_descriptors,
        features: common_features(wanted.features, device.features),
        limits: lesser_limits(wanted.limits, device.limits),
        registers: fewer_registers(wanted.registers, device.registers),
        quirks: device.quirks,
        ..wanted
    };
    target
        .capabilities
        .retain(|capability| device.capabilities.contains(capability));
    target
        .matrices
        .retain(|shape| device.matrices.contains(shape));
    target.workgroup_matrices.retain(|invocations, shapes| {
        let offered = device.workgroup_matrices.get(invocations);
        shapes.retain(|shape| offered.is_some_and(|offered| offered.contains(shape)));
        !shapes.is_empty()
    });
    target
        .subgroup_sizes
        .retain(|size| device.subgroup_sizes.contains(size));
    if !device.subgroup_sizes.contains(&target.subgroup_size) {
        target.subgroup_size = device.subgroup_size;
    }
    target
}

fn common_features(wanted: Features, device: Features) -> Features {
    macro_rules! both {
        ($($field:ident)*) => {
            Features { $($field: wanted.$field && device.$field,)* }
        };
    }
    both! {
        int8 int16 float16 float64 special_values32 special_values64 subnormals32 subnormals64
        nearest_rounding exact_floats memory_chains subgroup_operations maximal_reconvergence
        shared_atomics64 shared_float_atomics
    }
}

fn lesser_limits(wanted: Limits, device: Limits) -> Limits {
    let on_each_axis = |a: [u32; 3], b: [u32; 3]| [0, 1, 2].map(|axis| a[axis].min(b[axis]));
    Limits {
        workgroup_invocations: wanted
            .workgroup_invocations
            .min(device.workgroup_invocations),
        workgroup_size: on_each_axis(wanted.workgroup_size, device.workgroup_size),
        workgroup_subgroups: wanted.workgroup_subgroups.min(device.workgroup_subgroups),
        workgroup_count: on_each_axis(wanted.workgroup_count, device.workgroup_count),
        shared_bytes: wanted.shared_bytes.min(device.shared_bytes),
        argument_bytes: wanted.argument_bytes.min(device.argument_bytes),
    }
}

fn fewer_registers(wanted: Registers, device: Registers) -> Registers {
    Registers {
        invocation: wanted.invocation.min(device.invocation),
        subgroup: wanted.subgroup.min(device.subgroup),
        workgroup: wanted.workgroup.min(device.workgroup),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_can_give_things_up() {
        let device = Target::h100();
        let mut less = device.clone().portable();
        less.features.float64 = false;
        less.limits.shared_bytes = 1024;
        assert_eq!(within(less.clone(), &device), less);
    }

    #[test]
    fn a_target_gains_nothing_and_keeps_the_workarounds_of_the_device() {
        let device = Target::lavapipe();
        let target = within(Target::h100(), &device);
        assert_eq!(target.quirks, device.quirks);
        assert_eq!(target.subgroup_size, device.subgroup_size);
        assert!(target.capabilities.is_subset(&device.capabilities));
        assert!(target.workgroup_matrices.is_empty());
        assert!(target.limits.shared_bytes <= device.limits.shared_bytes);
    }
}
