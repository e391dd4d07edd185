//! Named targets for Level Zero. None was read from real hardware: the figures are those of Intel's
//! driver and compiler.

use super::{Capability::*, Component::*, Dialect, MatrixShape, Target};

impl Target {
    /// An Intel Arc A-series GPU.
    pub fn dg2() -> Self {
        let mut target = Self::xe("dg2", vec![8, 16, 32], 64 << 10);
        let has = &mut target.features;
        (has.float64, has.special_values64, has.subnormals64) = (false, false, false);
        [1, 2, 4, 8]
            .into_iter()
            .for_each(|m| target.list_dpas(8, m, 8));
        target.capabilities.insert(BindlessImagesINTEL);
        target
    }

    /// An Intel Data Center GPU Max.
    pub fn pvc() -> Self {
        let mut target = Self {
            name: "pvc".into(),
            ..Self::bmg()
        };
        target
            .capabilities
            .retain(|capability| ![ImageBasic, BindlessImagesINTEL].contains(capability));
        target
    }

    /// An Intel Arc B-series GPU.
    pub fn bmg() -> Self {
        let mut target = Self::xe("bmg", vec![16, 32], 128 << 10);
        [1, 2, 4, 8]
            .into_iter()
            .for_each(|m| target.list_dpas(16, m, 16));
        target.list_dpas(32, 8, 16);
        for (lanes, size, input, sum) in [
            (16, [16, 16, 16], F16, F32),
            (16, [16, 16, 16], BF16, F32),
            (16, [8, 16, 8], TF32, F32),
            (16, [1, 16, 16], F16, F16),
            (16, [8, 16, 16], F16, F16),
            (16, [16, 16, 16], F16, F16),
        ] {
            target.matrices.push(MatrixShape {
                subgroup_size: Some(lanes),
                ..MatrixShape::new(size, input, input, sum)
            });
        }
        target.capabilities.extend([
            CooperativeMatrixCheckedInstructionsINTEL,
            CooperativeMatrixPrefetchINTEL,
        ]);
        target
            .capabilities
            .insert(CooperativeMatrixTF32ComponentTypeINTEL);
        target.capabilities.extend([
            AtomicFloat64AddEXT,
            AtomicFloat64MinMaxEXT,
            TensorFloat32RoundingINTEL,
        ]);
        target.capabilities.insert(BindlessImagesINTEL);
        target
    }

    /// An FPGA tool chain. Its modules are for that compiler: no device of the runtime takes them.
    pub fn fpga() -> Self {
        let capabilities = [
            GenericPointer,
            HWThreadQueryINTEL,
            Pipes,
            BlockingPipesINTEL,
            TaskSequenceINTEL,
            ArbitraryPrecisionIntegersINTEL,
            ArbitraryPrecisionFloatingPointINTEL,
            ArbitraryPrecisionFixedPointINTEL,
        ]
        .into();
        Self {
            name: "fpga".into(),
            dialect: Dialect::Kernel,
            capabilities,
            ..Self::typical()
        }
    }

    fn xe(name: &str, subgroup_sizes: Vec<u32>, shared_bytes: u32) -> Self {
        let name = name.into();
        let subgroup_size = subgroup_sizes[0];
        let mut target = Self {
            name,
            dialect: Dialect::Kernel,
            subgroup_size,
            subgroup_sizes,
            ..Self::typical()
        };
        target.features.subnormals32 = true;
        target.features.subnormals64 = true;
        target.features.exact_floats = true;
        target.limits.workgroup_size = [1024; 3];
        target.limits.workgroup_subgroups = 1024 / subgroup_size;
        target.limits.workgroup_count = [u32::MAX; 3];
        target.limits.shared_bytes = shared_bytes;
        target.limits.argument_bytes = 2048;
        target.capabilities.extend([
            AtomicFloat32AddEXT,
            AtomicFloat32MinMaxEXT,
            AtomicFloat16MinMaxEXT,
        ]);
        target.capabilities.extend([
            SubgroupShuffleINTEL,
            SubgroupBufferBlockIOINTEL,
            SplitBarrierINTEL,
        ]);
        target
            .capabilities
            .extend([BFloat16ConversionINTEL, GenericPointer, ShaderClockKHR]);
        target
            .capabilities
            .extend([DotProduct, DotProductInput4x8BitPacked]);
        target.capabilities.extend([
            PackedCooperativeMatrixINTEL,
            CooperativeMatrixInvocationInstructionsINTEL,
        ]);
        target
            .capabilities
            .insert(CooperativeMatrixBFloat16ComponentTypeINTEL);
        target
    }

    /// Lists the multiplies that every matrix engine has. A dot product takes 32 bytes of each
    /// factor.
    fn list_dpas(&mut self, lanes: u32, m: u32, n: u32) {
        let integers = [
            (I8, I8, I32),
            (I8, U8, I32),
            (U8, I8, I32),
            (U8, U8, I32),
            (U8, U8, U32),
        ];
        for (a, b, sum) in [(F16, F16, F32), (BF16, BF16, F32)]
            .into_iter()
            .chain(integers)
        {
            let shape = MatrixShape::new([m, n, 32 / a.bytes()], a, b, sum);
            self.matrices.push(MatrixShape {
                subgroup_size: Some(lanes),
                ..shape
            });
        }
    }
}
