//! Named targets, apart from those for Level Zero and for Mesa's GPUs.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Capability, Capability::*, Component, Component::*, Dialect, Driver, Features, Limits,
    MatrixShape, Quirks, Registers, Settings, Target,
};

/// What NVIDIA's driver and lavapipe both have beyond `VK_KHR_cooperative_matrix`.
const EXTENDED_MATRICES: [Capability; 3] = [
    CooperativeMatrixReductionsNV,
    CooperativeMatrixConversionsNV,
    CooperativeMatrixPerElementOperationsNV,
];

impl Target {
    /// A typical desktop Vulkan 1.3 device: every scalar type, 32 lanes, and no matrix
    /// instructions.
    ///
    /// Its modules may meet any driver, so they avoid the known faults of all of them. A device's
    /// own target costs less.
    pub fn vulkan() -> Self {
        Self {
            quirks: Quirks::of(Driver::AnyVulkan),
            ..Self::typical()
        }
    }

    /// [`Target::vulkan`] with a driver that has no faults.
    pub(super) fn typical() -> Self {
        Self {
            name: "vulkan".into(),
            dialect: Dialect::Vulkan,
            uses_descriptors: false,
            capabilities: BTreeSet::from([
                Int64Atomics,
                GroupNonUniformArithmetic,
                GroupNonUniformBallot,
                GroupNonUniformShuffleRelative,
                GroupNonUniformClustered,
                DotProduct,
                DotProductInput4x8BitPacked,
                ImageBasic,
            ]),
            features: Features {
                int8: true,
                int16: true,
                float16: true,
                float64: true,
                special_values32: true,
                special_values64: true,
                subnormals32: false,
                subnormals64: false,
                nearest_rounding: true,
                exact_floats: false,
                memory_chains: false,
                subgroup_operations: true,
                maximal_reconvergence: false,
                shared_atomics64: true,
                shared_float_atomics: true,
            },
            limits: Limits {
                workgroup_invocations: 1024,
                workgroup_size: [1024, 1024, 64],
                workgroup_subgroups: 32,
                workgroup_count: [65535; 3],
                shared_bytes: 32 << 10,
                argument_bytes: 128,
            },
            registers: Registers::default(),
            subgroup_size: 32,
            subgroup_sizes: vec![32],
            matrices: Vec::new(),
            workgroup_matrices: BTreeMap::new(),
            quirks: Quirks::default(),
            settings: Settings::default(),
        }
    }

    /// What wgpu can load on a device with `SHADER_INT64`: descriptors, numbers of 32 bits and
    /// integers of 64, and no subgroups. The limits are wgpu's defaults.
    pub fn wgpu() -> Self {
        let mut target = Self {
            name: "wgpu".into(),
            uses_descriptors: true,
            features: Features::default(),
            capabilities: BTreeSet::new(),
            ..Self::vulkan()
        };
        target.limits.workgroup_invocations = 256;
        target.limits.workgroup_size = [256, 256, 64];
        target.limits.shared_bytes = 16 << 10;
        target.limits.argument_bytes = 64 << 10;
        target
    }

    /// An NVIDIA H100 on Vulkan, as driver 580 reports it.
    pub fn h100() -> Self {
        let mut target = Self {
            name: "h100".into(),
            ..Self::typical()
        };
        target.quirks = Quirks::of(Driver::Nvidia);
        target.features.exact_floats = true;
        target.features.memory_chains = true;
        target.features.maximal_reconvergence = true;
        target
            .capabilities
            .extend([AtomicFloat32AddEXT, AtomicFloat64AddEXT, ShaderClockKHR]);
        target.limits.workgroup_count[0] = i32::MAX as u32;
        target.limits.shared_bytes = 48 << 10;
        target.limits.argument_bytes = 256;
        for size in [[16, 16, 16], [16, 8, 16], [16, 8, 8]] {
            target.list(size, &[(F16, F16), (F16, F32)]);
        }
        for size in [[16, 16, 32], [16, 8, 32]] {
            target.list(size, &[(U8, U32), (I8, I32)]);
        }
        target.list([16, 16, 16], &[(BF16, F32)]);
        target.capabilities.extend(EXTENDED_MATRICES);
        target.capabilities.extend([
            TensorAddressingNV,
            CooperativeMatrixTensorAddressingNV,
            CooperativeMatrixBlockLoadsNV,
        ]);
        target.quirks.matrix_shared_bytes = 8 << 10;
        target.list_for_workgroups(32, 16, 16);
        target.list_for_workgroups(64, 16, 16);
        target.list_for_workgroups(128, 32, 16);
        target.list_for_workgroups(256, 32, 32);
        target
    }

    /// Mesa's CPU driver, version 26, on a processor with 256-bit vectors.
    pub fn lavapipe() -> Self {
        let mut target = Self {
            name: "lavapipe".into(),
            subgroup_size: 8,
            subgroup_sizes: vec![8],
            ..Self::typical()
        };
        target.features.float16 = false;
        target.features.exact_floats = true;
        target.features.memory_chains = true;
        target.features.maximal_reconvergence = true;
        target
            .capabilities
            .extend([AtomicFloat32AddEXT, AtomicFloat32MinMaxEXT, ShaderClockKHR]);
        target.quirks = Quirks::of(Driver::Lavapipe);
        target.limits.workgroup_size = [1024; 3];
        target.limits.argument_bytes = 256;
        target.list([8, 8, 8], &[(F16, F16), (F16, F32), (U8, U32), (I8, I32)]);
        target.capabilities.extend(EXTENDED_MATRICES);
        target
    }

    /// The built-in simulator: an H100's matrices and limits, with subnormals and every subgroup
    /// width.
    pub fn simulator() -> Self {
        let mut target = Self {
            name: "simulator".into(),
            subgroup_sizes: vec![4, 8, 16, 32, 64, 128],
            ..Self::h100()
        };
        target.quirks = Quirks {
            deals_matrices_evenly: true,
            ..Quirks::default()
        };
        target.features.subnormals32 = true;
        target.features.subnormals64 = true;
        target.limits.workgroup_subgroups = 256;
        target
    }

    /// This target, on which every intrinsic that has a portable body takes it, and matrices are
    /// emulated.
    #[must_use]
    pub fn portable(mut self) -> Self {
        self.settings.prefers_portable = true;
        self.matrices.clear();
        self.workgroup_matrices.clear();
        self
    }

    /// The preset with this name, such as `h100`.
    pub fn named(name: &str) -> Option<Self> {
        Self::presets()
            .into_iter()
            .find(|target| target.name == name)
    }

    /// Every named target.
    pub fn presets() -> Vec<Self> {
        vec![
            Self::vulkan(),
            Self::h100(),
            Self::lavapipe(),
            Self::rdna3(),
            Self::rdna4(),
            Self::arc_a(),
            Self::arc_b(),
            Self::nvk(),
            Self::m1(),
            Self::adreno(),
            Self::dg2(),
            Self::pvc(),
            Self::bmg(),
            Self::fpga(),
            Self::wgpu(),
            Self::simulator(),
        ]
    }

    pub(super) fn remove_f64(&mut self) {
        self.features.float64 = false;
        self.features.special_values64 = false;
        self.features.subnormals64 = false;
    }

    /// Lists a subgroup's multiply of one size, for each pair of the factors' type and the
    /// accumulator's.
    pub(super) fn list(&mut self, size: [u32; 3], types: &[(Component, Component)]) {
        for &(factors, accumulator) in types {
            self.matrices
                .push(MatrixShape::uniform(size, factors, accumulator));
        }
    }

    /// Lists the multiplies of an H100's workgroup, for a result of `m` by `n`.
    fn list_for_workgroups(&mut self, invocations: u32, m: u32, n: u32) {
        /// The bytes of each factor that one dot product takes.
        const DOT_PRODUCT_BYTES: u32 = 32;
        let types = [(F16, F16), (F16, F32), (BF16, F32), (U8, U32), (I8, I32)];
        let shapes = types.map(|(factors, accumulator)| {
            let k = DOT_PRODUCT_BYTES / factors.bytes();
            MatrixShape::uniform([m, n, k], factors, accumulator)
        });
        self.workgroup_matrices.insert(invocations, shapes.into());
    }
}
