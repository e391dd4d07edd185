//! Capabilities come from evidence alone.

use spirl_targets::{Capability::*, Target};

use crate::level_zero::api::*;
use crate::level_zero::target::{Properties, read, spirv_extensions};

fn gpu(device: u32, api_version: u32) -> Properties {
    let mut has = Properties {
        api_version,
        ..Properties::default()
    };
    has.device.r#type = ZE_DEVICE_TYPE_GPU;
    has.device.vendorId = 0x8086;
    has.device.deviceId = device;
    has.module.spirvVersionSupported = version(1, 5);
    has.compute.numSubGroupSizes = 2;
    has.compute.subGroupSizes = [32, 16, 0, 0, 0, 0, 0, 0];
    has
}

#[test]
fn a_preset_speaks_only_for_its_own_devices_and_drivers() {
    let known = read("", &gpu(0xe20b, version(1, 15))).unwrap();
    assert!(
        known.capabilities.contains(&TensorFloat32RoundingINTEL)
            && known.matrices == Target::bmg().matrices
    );
    assert!(
        !known.capabilities.contains(&BFloat16ConversionINTEL),
        "the driver does not list it"
    );

    let mut stranger = gpu(0xe20b, version(1, 15));
    stranger.device.vendorId = 0x1002;
    for has in [
        gpu(0xe20b, version(1, 6)),
        gpu(0x0bd4, version(1, 15)),
        stranger,
    ] {
        let target = read("", &has).unwrap();
        assert_eq!(
            Vec::from_iter(spirv_extensions(&target, &has)),
            ["SPV_INTEL_subgroups"]
        );
        assert!(target.matrices.is_empty() && !target.features.float64);
        assert_eq!(
            (target.subgroup_size, target.subgroup_sizes),
            (16, vec![16, 32])
        );
    }
}

#[test]
fn float_atomics_in_workgroup_memory_need_their_own_flags() {
    let shares = |half, single| {
        let mut has = gpu(0, 0);
        has.float_atomics.fp16Flags = half;
        has.float_atomics.fp32Flags = single;
        read("", &has).unwrap().features.shared_float_atomics
    };
    let global = ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD;
    let both = global | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_ADD;
    assert!(shares(0, both));
    assert!(!shares(global, both));
    assert!(!shares(both, global));
}

#[test]
fn a_queue_must_compute_copy_and_fill() {
    let compute = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
    let copy = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
    let suits = |flags, pattern| {
        let group = ze_command_queue_group_properties_t {
            flags,
            maxMemoryFillPatternSize: pattern,
            ..Default::default()
        };
        crate::level_zero::adapter::does_everything(&group)
    };
    assert!(suits(compute | copy, 4));
    assert!(!suits(compute, 4));
    assert!(!suits(copy, 4));
    assert!(!suits(compute | copy, 1));
}

#[test]
fn a_device_that_lacks_an_essential_says_which() {
    let mut old = gpu(0, 0);
    let mut scalar = gpu(0, 0);
    old.module.spirvVersionSupported = version(1, 2);
    scalar.compute.numSubGroupSizes = 0;
    assert!(
        read("Old", &old)
            .unwrap_err()
            .starts_with("Old does not take SPIR-V 1.4")
    );
    assert!(
        read("Scalar", &scalar)
            .unwrap_err()
            .starts_with("Scalar has no subgroups")
    );
}
