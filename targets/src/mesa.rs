//! Named targets for GPUs under Mesa's Vulkan drivers. Each is what version 26.2 of its driver
//! reports, which `tests/gpus` checks. None has executed a kernel.

use super::{
    Architecture, Capability::*, Component::*, Driver, FloatMode, MatrixShape, Quirks, Target, Ties,
};

impl Target {
    /// An AMD Radeon RX 7900, under RADV.
    pub fn rdna3() -> Self {
        let mut target = Self::radv("rdna3");
        target.list([16, 16, 16], &[(F16, F16), (F16, F32)]);
        target
    }

    /// An AMD Radeon RX 9070, under RADV.
    pub fn rdna4() -> Self {
        let mut target = Self::radv("rdna4");
        target.capabilities.insert(Float8EXT);
        let floats = [(F16, F16), (BF16, BF16), (F16, F32), (BF16, F32)];
        target.list([16, 16, 16], &floats);
        target
    }

    /// An Intel Arc A770, under ANV. [`Target::dg2`] is the same GPU under Level Zero.
    pub fn arc_a() -> Self {
        let mut target = Self::anv("arc-a", vec![8, 16, 32]);
        target.remove_f64();
        target.list([8, 8, 16], &[(F16, F32), (BF16, F32)]);
        target.list([8, 8, 32], &[(I8, I32), (U8, U32)]);
        target
    }

    /// An Intel Arc B580, under ANV. [`Target::bmg`] is the same GPU under Level Zero.
    pub fn arc_b() -> Self {
        let mut target = Self::anv("arc-b", vec![16, 32]);
        target.capabilities.insert(AtomicFloat64AddEXT);
        let floats = [(F16, F16), (F16, F32), (BF16, BF16), (BF16, F32)];
        target.list([8, 16, 16], &floats);
        target.list([8, 16, 32], &[(I8, I32), (U8, U32)]);
        target
    }

    /// An NVIDIA GPU of the Ada generation, under NVK.
    pub fn nvk() -> Self {
        let mut target = Self::mesa("nvk", Architecture::Typical, vec![32]);
        target
            .capabilities
            .extend([AtomicFloat32AddEXT, AtomicFloat64AddEXT, ShaderClockKHR]);
        target.limits.shared_bytes = 48 << 10;
        for sums in [F16, F32] {
            for size in [[16, 16, 16], [16, 8, 16], [16, 8, 8]] {
                target.list(size, &[(F16, sums)]);
            }
        }
        for types in [(U8, U32), (I8, I32)] {
            for size in [[16, 16, 32], [16, 8, 32], [16, 8, 16], [8, 8, 16]] {
                target.list(size, &[types]);
            }
        }
        target
    }

    /// An Apple M1, under Honeykrisp.
    pub fn m1() -> Self {
        let mut target = Self::mesa("m1", Architecture::Apple, vec![32]);
        target.remove_f64();
        target.capabilities.remove(&Int64Atomics);
        target.features.subnormals32 = false;
        target.features.memory_chains = false;
        target.features.shared_atomics64 = false;
        target.features.shared_float_atomics = false;
        target.quirks.rounding.is_offered = [true, true, false];
        target.quirks.subnormals.is_offered = [true, false, false];
        target
    }

    /// A Qualcomm Adreno 750, under Turnip.
    pub fn adreno() -> Self {
        let mut target = Self::mesa("adreno", Architecture::Adreno, vec![64, 128]);
        target.remove_f64();
        target.capabilities.insert(ShaderClockKHR);
        target.features.float16 = false;
        target.features.subnormals32 = false;
        target.features.maximal_reconvergence = false;
        target.features.shared_atomics64 = false;
        target.limits.workgroup_invocations = 2048;
        target.limits.workgroup_size = [1024; 3];
        target.limits.workgroup_subgroups = 16;
        target.limits.workgroup_count = [65535; 3];
        target.quirks.rounding.is_offered = [true, true, false];
        target.quirks.subnormals.is_offered = [false; 3];
        target
    }

    /// What most of Mesa's drivers have. Each reports the last of its widths as its own.
    fn mesa(name: &str, architecture: Architecture, subgroup_sizes: Vec<u32>) -> Self {
        let reported = subgroup_sizes[subgroup_sizes.len() - 1];
        let mut target = Self {
            name: name.into(),
            registers: architecture.registers(),
            subgroup_size: architecture.usual_width(reported, &subgroup_sizes),
            subgroup_sizes,
            quirks: Quirks::of(Driver::Mesa),
            ..Self::typical()
        };
        target.features.subnormals32 = true;
        target.features.subnormals64 = true;
        target.features.exact_floats = true;
        target.features.memory_chains = true;
        target.features.maximal_reconvergence = true;
        target.limits.workgroup_count[0] = i32::MAX as u32;
        target.limits.argument_bytes = 256;
        target
    }

    /// An AMD GPU with its multiplies of integers, and none yet of floats.
    fn radv(name: &str) -> Self {
        let mut target = Self::mesa(name, Architecture::Typical, vec![32, 64]);
        target
            .capabilities
            .extend([AtomicFloat32AddEXT, AtomicFloat32MinMaxEXT, ShaderClockKHR]);
        target.features.memory_chains = false;
        target.limits.workgroup_size = [1024; 3];
        target.limits.workgroup_subgroups = u32::MAX;
        target.limits.workgroup_count[0] = u32::MAX;
        target.limits.shared_bytes = 64 << 10;
        target.quirks.rounding = FloatMode::tied(Ties::AllBut32);
        target.quirks.subnormals = FloatMode::tied(Ties::AllBut32);
        for (a, b) in [(U8, U8), (U8, I8), (I8, U8), (I8, I8)] {
            let shapes = [U32, I32].map(|sums| MatrixShape::new([16, 16, 16], a, b, sums));
            target.matrices.extend(shapes);
        }
        target
    }

    fn anv(name: &str, subgroup_sizes: Vec<u32>) -> Self {
        let register_lanes = subgroup_sizes[0];
        let mut target = Self::mesa(name, Architecture::Xe { register_lanes }, subgroup_sizes);
        target.capabilities.extend([
            AtomicFloat32AddEXT,
            AtomicFloat32MinMaxEXT,
            AtomicFloat16MinMaxEXT,
            CooperativeMatrixPerElementOperationsNV,
        ]);
        target.features.shared_atomics64 = false;
        target.features.shared_float_atomics = false;
        target.limits.workgroup_size = [1024; 3];
        target.limits.workgroup_subgroups = 128;
        target.limits.shared_bytes = 48 << 10;
        target.quirks.rounding = FloatMode::tied(Ties::All);
        target
    }
}
