//! Named targets for Level Zero. None was read from real hardware: the figures are those of Intel's
//! driver and compiler.

use super::{Architecture, Capability::*, Component::*, Dialect, MatrixShape, Target};

/// The bytes of each factor that one dot product of a matrix engine takes.
const DOT_PRODUCT_BYTES: u32 = 32;

/// The rows that one multiply of a matrix engine can have.
const ROW_COUNTS: [u32; 4] = [1, 2, 4, 8];

impl Target {
    /// An Intel Arc A-series GPU.
    pub fn dg2() -> Self {
        let mut target = Self::xe("dg2", vec![8, 16, 32], 64 << 10);
        target.remove_f64();
        for m in ROW_COUNTS {
            target.list_dpas(8, m, 8);
        }
        target.capabilities.insert(BindlessImagesINTEL);
        target
    }

    /// An Intel Data Center GPU Max.
    pub fn pvc() -> Self {
        let mut target = Self {
            name: "pvc".into(),
            ..Self::bmg()
        };
        target.capabilities.remove(&ImageBasic);
        target.capabilities.remove(&BindlessImagesINTEL);
        target
    }

    /// An Intel Arc B-series GPU.
    pub fn bmg() -> Self {
        let mut target = Self::xe("bmg", vec![16, 32], 128 << 10);
        for m in ROW_COUNTS {
            target.list_dpas(16, m, 16);
        }
        target.list_dpas(32, 8, 16);
        let further_shapes = [
            MatrixShape::uniform([16, 16, 16], F16, F32),
            MatrixShape::uniform([16, 16, 16], BF16, F32),
            MatrixShape::uniform([8, 16, 8], TF32, F32),
            MatrixShape::uniform([1, 16, 16], F16, F16),
            MatrixShape::uniform([8, 16, 16], F16, F16),
            MatrixShape::uniform([16, 16, 16], F16, F16),
        ];
        for shape in further_shapes {
            target.matrices.push(shape.on_lanes(16));
        }
        target.capabilities.extend([
            CooperativeMatrixCheckedInstructionsINTEL,
            CooperativeMatrixPrefetchINTEL,
            CooperativeMatrixTF32ComponentTypeINTEL,
            Subgroup2DBlockIOINTEL,
            Subgroup2DBlockTransformINTEL,
            Subgroup2DBlockTransposeINTEL,
            AtomicFloat64AddEXT,
            AtomicFloat64MinMaxEXT,
            TensorFloat32RoundingINTEL,
            BindlessImagesINTEL,
        ]);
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

    /// What all of Intel's Xe GPUs have. The first of the widths is the default.
    fn xe(name: &str, subgroup_sizes: Vec<u32>, shared_bytes: u32) -> Self {
        let name = name.into();
        let subgroup_size = subgroup_sizes[0];
        let register_lanes = subgroup_size;
        let mut target = Self {
            name,
            dialect: Dialect::Kernel,
            registers: Architecture::Xe { register_lanes }.registers(),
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
            SubgroupShuffleINTEL,
            SubgroupBufferBlockIOINTEL,
            SplitBarrierINTEL,
            BFloat16ConversionINTEL,
            GenericPointer,
            ShaderClockKHR,
            DotProduct,
            DotProductInput4x8BitPacked,
            PackedCooperativeMatrixINTEL,
            CooperativeMatrixInvocationInstructionsINTEL,
            CooperativeMatrixBFloat16ComponentTypeINTEL,
            SubgroupMatrixMultiplyAccumulateINTEL,
            CacheControlsINTEL,
        ]);
        target
    }

    /// Lists the multiplies that every matrix engine has, for a result of `m` by `n`. Intel calls
    /// the instruction `dpas`.
    fn list_dpas(&mut self, lanes: u32, m: u32, n: u32) {
        let types = [
            (F16, F16, F32),
            (BF16, BF16, F32),
            (I8, I8, I32),
            (I8, U8, I32),
            (U8, I8, I32),
            (U8, U8, I32),
            (U8, U8, U32),
        ];
        for (a, b, accumulator) in types {
            let k = DOT_PRODUCT_BYTES / a.bytes();
            let shape = MatrixShape::new([m, n, k], a, b, accumulator);
            self.matrices.push(shape.on_lanes(lanes));
        }
    }
}
