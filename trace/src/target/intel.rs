//! Named targets for Level Zero. None was read from real hardware: the figures are those of Intel's driver and compiler.

use super::{Capability::*, Dialect, Target};

impl Target {
    /// An Intel Arc A-series GPU.
    pub fn dg2() -> Self {
        let mut target = Self::xe("dg2", vec![8, 16, 32], 64 << 10);
        target.features.float64 = false;
        target.capabilities.insert(BindlessImagesINTEL);
        target
    }

    /// An Intel Data Center GPU Max.
    pub fn pvc() -> Self {
        let mut target = Self { name: "pvc".into(), ..Self::bmg() };
        target.capabilities.retain(|capability| ![ImageBasic, BindlessImagesINTEL].contains(capability));
        target
    }

    /// An Intel Arc B-series GPU.
    pub fn bmg() -> Self {
        let mut target = Self::xe("bmg", vec![16, 32], 128 << 10);
        target.capabilities.extend([AtomicFloat64AddEXT, AtomicFloat64MinMaxEXT, TensorFloat32RoundingINTEL]);
        target.capabilities.insert(BindlessImagesINTEL);
        target
    }

    /// An FPGA tool chain. Its modules are for that compiler: no device of the runtime takes them.
    pub fn fpga() -> Self {
        let capabilities = [GenericPointer, HWThreadQueryINTEL, Pipes, BlockingPipesINTEL, TaskSequenceINTEL].into();
        Self { name: "fpga".into(), dialect: Dialect::Kernel, capabilities, ..Self::vulkan() }
    }

    fn xe(name: &str, subgroup_sizes: Vec<u32>, shared_bytes: u32) -> Self {
        let (name, subgroup_size) = (name.into(), subgroup_sizes[0]);
        let mut target = Self { name, dialect: Dialect::Kernel, subgroup_size, subgroup_sizes, ..Self::vulkan() };
        target.limits.shared_bytes = shared_bytes;
        target.capabilities.extend([AtomicFloat32AddEXT, AtomicFloat32MinMaxEXT, AtomicFloat16MinMaxEXT]);
        target.capabilities.extend([SubgroupShuffleINTEL, SubgroupBufferBlockIOINTEL, SplitBarrierINTEL]);
        target.capabilities.extend([BFloat16ConversionINTEL, GenericPointer, ShaderClockKHR]);
        target
    }
}
