//! What a device reports, as a [`Target`].
//!
//! A driver that is handed an extension of SPIR-V that it lacks ends the process, and Level Zero
//! has no list of them. So a capability is granted only on evidence: a flag or an extension that
//! stands for it, or else a GPU that a preset describes, under a driver as new as the one that the
//! presets were checked against.

use std::collections::BTreeSet;

use spirl_targets::{Capability, Capability::*, Driver, Features, Quirks, Target, TargetInternals};

use super::api::*;

/// Intel's PCI vendor id.
const INTEL: u32 = 0x8086;
/// The width that is preferred where no preset names one.
const USUAL_SUBGROUP_SIZE: u32 = 16;
/// What release 26.27 of Intel's driver reports. Some earlier ones lack cooperative matrices.
const CHECKED_API: u32 = version(1, 15);

/// All that a driver says about one device.
#[derive(Clone, Default)]
pub struct Properties {
    pub api_version: u32,
    pub extensions: BTreeSet<String>,
    pub device: ze_device_properties_t,
    pub compute: ze_device_compute_properties_t,
    pub module: ze_device_module_properties_t,
    pub float_atomics: ze_float_atomic_ext_properties_t,
    pub image: ze_device_image_properties_t,
}

impl Properties {
    pub fn extension(&self, name: &str) -> bool {
        self.extensions.contains(name)
    }

    fn flag(&self, flag: u32) -> bool {
        self.module.flags & flag != 0
    }

    fn is_intel_gpu(&self) -> bool {
        self.device.vendorId == INTEL && self.device.r#type == ZE_DEVICE_TYPE_GPU
    }

    /// The preset that vouches for what the driver cannot report.
    fn preset(&self) -> Option<Target> {
        if !self.is_intel_gpu() || self.api_version < CHECKED_API {
            return None;
        }
        match self.device.deviceId {
            0x4f80..=0x4f88 | 0x5690..=0x5697 | 0x56a0..=0x56c2 => Some(Target::dg2()),
            // 0x0bd4 is the same chip without matrix units.
            0x0bd5..=0x0bdb | 0x0b69 | 0x0b6e => Some(Target::pvc()),
            0xe202..=0xe223 => Some(Target::bmg()),
            // Lunar Lake, Panther Lake and Wildcat Lake take all that the B-series does.
            0x6420 | 0x64a0 | 0x64b0 | 0xb080..=0xb0b0 | 0xfd80 | 0xfd81 => Some(Target::bmg()),
            _ => None,
        }
    }
}

/// The target, or why the device cannot be used.
pub fn read(name: &str, has: &Properties) -> Result<Target, String> {
    let Properties {
        compute, module, ..
    } = has;
    if module.spirvVersionSupported < version(1, 4) {
        return Err(format!(
            "{name} does not take SPIR-V 1.4, which spirl needs; update its driver (Intel's \
             does from mid-2025 on)"
        ));
    }
    let mut sizes: Vec<_> = compute
        .subGroupSizes
        .into_iter()
        .take(compute.numSubGroupSizes as usize)
        .collect();
    sizes.sort_unstable();
    let usual = sizes
        .iter()
        .copied()
        .min_by_key(|size| size.abs_diff(USUAL_SUBGROUP_SIZE));
    let usual = usual.ok_or_else(|| format!("{name} has no subgroups, which spirl needs"))?;

    let mut target = has
        .preset()
        .filter(|preset| sizes.contains(&preset.subgroup_size))
        .unwrap_or_else(|| {
            let mut bare = Target::bmg();
            bare.matrices.clear();
            bare.capabilities.clear();
            bare.subgroup_size = usual;
            bare
        });
    target.name = name.into();
    target.features = features(has);
    *target.quirks_mut() = Quirks::of(if has.device.r#type == ZE_DEVICE_TYPE_CPU {
        Driver::IntelCpu
    } else {
        Driver::Other
    });
    for (capability, granted) in reported(has, &target.capabilities) {
        if granted {
            target.capabilities.insert(capability);
        } else {
            target.capabilities.remove(&capability);
        }
    }

    let limits = &mut target.limits;
    limits.workgroup_invocations = compute.maxTotalGroupSize;
    limits.workgroup_size = [
        compute.maxGroupSizeX,
        compute.maxGroupSizeY,
        compute.maxGroupSizeZ,
    ];
    limits.workgroup_subgroups = compute.maxTotalGroupSize / sizes[0].max(1);
    limits.workgroup_count = [
        compute.maxGroupCountX,
        compute.maxGroupCountY,
        compute.maxGroupCountZ,
    ];
    limits.shared_bytes = compute.maxSharedLocalMemory;
    limits.argument_bytes = module.maxArgumentsSize;
    target.subgroup_sizes = sizes;
    Ok(target)
}

fn features(has: &Properties) -> Features {
    let module = &has.module;
    let atomics = &has.float_atomics;
    let holds = |flags: u32, wanted: u32| flags & wanted == wanted;
    let mut features = Features::default();
    // Every environment of Level Zero has these.
    features.int8 = true;
    features.int16 = true;
    features.nearest_rounding = true;
    features.exact_floats = true;
    let exact =
        ZE_DEVICE_FP_FLAG_DENORM | ZE_DEVICE_FP_FLAG_INF_NAN | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST;
    features.float16 = has.flag(ZE_DEVICE_MODULE_FLAG_FP16) && holds(module.fp16flags, exact);
    features.float64 = has.flag(ZE_DEVICE_MODULE_FLAG_FP64);
    features.special_values32 = holds(module.fp32flags, ZE_DEVICE_FP_FLAG_INF_NAN);
    features.special_values64 =
        features.float64 && holds(module.fp64flags, ZE_DEVICE_FP_FLAG_INF_NAN);
    features.subnormals32 = holds(module.fp32flags, ZE_DEVICE_FP_FLAG_DENORM);
    features.subnormals64 = features.float64 && holds(module.fp64flags, ZE_DEVICE_FP_FLAG_DENORM);
    features.subgroup_operations = subgroup_operations(has);
    features.shared_atomics64 = has.flag(ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS);
    // One flag stands for all float atomics, so workgroup memory needs all that buffers have.
    let is_local = |flags| {
        let keeps_up = |global, local| holds(flags, local) || !holds(flags, global);
        keeps_up(
            ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD,
            ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_ADD,
        ) && keeps_up(
            ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_MIN_MAX,
            ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_MIN_MAX,
        )
    };
    features.shared_float_atomics = is_local(atomics.fp16Flags)
        && is_local(atomics.fp32Flags)
        && (!features.float64 || is_local(atomics.fp64Flags));
    features
}

/// Intel's GPU driver has them on every device, and does not list the extension.
fn subgroup_operations(has: &Properties) -> bool {
    has.extension("ZE_extension_subgroups") || has.is_intel_gpu()
}

/// The capabilities on which the driver has a say, and its verdict. `preset` holds those that a
/// preset vouches for.
fn reported(has: &Properties, preset: &BTreeSet<Capability>) -> Vec<(Capability, bool)> {
    // A driver may list an extension of SPIR-V by its own name.
    let known = |capability: Capability| {
        preset.contains(&capability)
            || capability
                .extension()
                .is_some_and(|name| has.extension(name))
    };
    let subgroups = subgroup_operations(has);
    let dot = has.flag(ZE_DEVICE_MODULE_FLAG_DP4A);
    let mut verdicts = vec![
        // Every environment of Level Zero has these three.
        (GenericPointer, true),
        (SubgroupShuffleINTEL, true),
        (SubgroupBufferBlockIOINTEL, true),
        (Int64Atomics, has.flag(ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS)),
        (GroupNonUniformArithmetic, subgroups),
        (GroupNonUniformBallot, subgroups),
        (GroupNonUniformShuffleRelative, subgroups),
        (GroupNonUniformClustered, subgroups),
        (
            BFloat16ConversionINTEL,
            has.extension("ZE_extension_bfloat16_conversions"),
        ),
        (DotProduct, dot && known(DotProduct)),
        (
            DotProductInput4x8BitPacked,
            dot && known(DotProductInput4x8BitPacked),
        ),
        (ShaderClockKHR, known(ShaderClockKHR)),
        (ImageBasic, has.image.maxImageDims2D > 0),
        // The back end makes no bindless images, so a slice of images stays in a buffer.
        (BindlessImagesINTEL, false),
    ];

    let atomics = &has.float_atomics;
    // dg2 claims atomics on `f64` without having the type.
    let width = |flag, flags| if has.flag(flag) { flags } else { 0 };
    let mut half = width(ZE_DEVICE_MODULE_FLAG_FP16, atomics.fp16Flags);
    let double = width(ZE_DEVICE_MODULE_FLAG_FP64, atomics.fp64Flags);
    if has.device.r#type == ZE_DEVICE_TYPE_CPU {
        // Intel's runtime for CPUs claims it, and fails to link it.
        half &= !ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD;
    }
    let single = atomics.fp32Flags;
    let adds = |flags| flags & ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD != 0;
    let compares = |flags| flags & ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_MIN_MAX != 0;
    verdicts.extend([
        (AtomicFloat16AddEXT, adds(half)),
        (AtomicFloat32AddEXT, adds(single)),
        (AtomicFloat64AddEXT, adds(double)),
        (AtomicFloat16MinMaxEXT, compares(half)),
        (AtomicFloat32MinMaxEXT, compares(single)),
        (AtomicFloat64MinMaxEXT, compares(double)),
    ]);
    verdicts
}

/// The extensions of SPIR-V that the driver of a target that [`read`] gave is known to take.
pub fn spirv_extensions(target: &Target, has: &Properties) -> BTreeSet<String> {
    let granted = target
        .capabilities
        .iter()
        .filter_map(|capability| capability.extension());
    let matrices = ["SPV_KHR_cooperative_matrix", "SPV_INTEL_joint_matrix"];
    let matrices = matrices.into_iter().filter(|_| !target.matrices.is_empty());
    let listed = has
        .extensions
        .iter()
        .map(String::as_str)
        .filter(|name| name.starts_with("SPV_"));
    granted
        .chain(matrices)
        .chain(listed)
        .map(String::from)
        .collect()
}
