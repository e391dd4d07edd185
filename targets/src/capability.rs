//! The capabilities of SPIR-V that some devices have and others lack.

macro_rules! capabilities {
    ($($name:ident = $number:literal $(in $extension:literal)?,)*) => {
        /// A capability of SPIR-V that makes some intrinsics native. `spec/operations.md` says
        /// which.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        #[allow(missing_docs)]
        pub enum Capability {
            $($name = $number,)*
        }

        impl Capability {
            /// The extension of SPIR-V that defines it, unless it is in the core.
            pub fn extension(self) -> Option<&'static str> {
                match self {
                    $(Self::$name => None $(.or(Some($extension)))?,)*
                }
            }
        }
    };
}

capabilities! {
    Int64Atomics = 12,
    AtomicFloat16AddEXT = 6095 in "SPV_EXT_shader_atomic_float16_add",
    AtomicFloat32AddEXT = 6033 in "SPV_EXT_shader_atomic_float_add",
    AtomicFloat64AddEXT = 6034 in "SPV_EXT_shader_atomic_float_add",
    AtomicFloat16MinMaxEXT = 5616 in "SPV_EXT_shader_atomic_float_min_max",
    AtomicFloat32MinMaxEXT = 5612 in "SPV_EXT_shader_atomic_float_min_max",
    AtomicFloat64MinMaxEXT = 5613 in "SPV_EXT_shader_atomic_float_min_max",

    GroupNonUniformArithmetic = 63,
    GroupNonUniformBallot = 64,
    GroupNonUniformShuffleRelative = 66,
    GroupNonUniformClustered = 67,
    SubgroupShuffleINTEL = 5568 in "SPV_INTEL_subgroups",
    SubgroupBufferBlockIOINTEL = 5569 in "SPV_INTEL_subgroups",
    SplitBarrierINTEL = 6141 in "SPV_INTEL_split_barrier",

    BFloat16ConversionINTEL = 6115 in "SPV_INTEL_bfloat16_conversion",
    TensorFloat32RoundingINTEL = 6425 in "SPV_INTEL_tensor_float32_conversion",
    Float8EXT = 4212 in "SPV_EXT_float8",
    DotProduct = 6019 in "SPV_KHR_integer_dot_product",
    DotProductInput4x8BitPacked = 6018 in "SPV_KHR_integer_dot_product",

    GenericPointer = 38,
    ShaderClockKHR = 5055 in "SPV_KHR_shader_clock",
    HWThreadQueryINTEL = 6134 in "SPV_INTEL_hw_thread_queries",

    ImageBasic = 13,
    BindlessImagesINTEL = 6528 in "SPV_INTEL_bindless_images",

    CooperativeMatrixReductionsNV = 5430 in "SPV_NV_cooperative_matrix2",
    CooperativeMatrixConversionsNV = 5431 in "SPV_NV_cooperative_matrix2",
    CooperativeMatrixPerElementOperationsNV = 5432 in "SPV_NV_cooperative_matrix2",
    CooperativeMatrixTensorAddressingNV = 5433 in "SPV_NV_cooperative_matrix2",
    CooperativeMatrixBlockLoadsNV = 5434 in "SPV_NV_cooperative_matrix2",
    TensorAddressingNV = 5439 in "SPV_NV_tensor_addressing",
    JointMatrixINTEL = 6118 in "SPV_INTEL_joint_matrix",
    CooperativeMatrixCheckedInstructionsINTEL = 6192 in "SPV_INTEL_joint_matrix",
    CooperativeMatrixPrefetchINTEL = 6411 in "SPV_INTEL_joint_matrix",
    PackedCooperativeMatrixINTEL = 6434 in "SPV_INTEL_joint_matrix",
    CooperativeMatrixInvocationInstructionsINTEL = 6435 in "SPV_INTEL_joint_matrix",
    CooperativeMatrixTF32ComponentTypeINTEL = 6436 in "SPV_INTEL_joint_matrix",
    CooperativeMatrixBFloat16ComponentTypeINTEL = 6437 in "SPV_INTEL_joint_matrix",

    SubgroupMatrixMultiplyAccumulateINTEL = 6236 in "SPV_INTEL_subgroup_matrix_multiply_accumulate",
    Subgroup2DBlockIOINTEL = 6228 in "SPV_INTEL_2d_block_io",
    Subgroup2DBlockTransformINTEL = 6229 in "SPV_INTEL_2d_block_io",
    Subgroup2DBlockTransposeINTEL = 6230 in "SPV_INTEL_2d_block_io",
    CacheControlsINTEL = 6441 in "SPV_INTEL_cache_controls",

    Pipes = 17,
    BlockingPipesINTEL = 5945 in "SPV_INTEL_blocking_pipes",
    TaskSequenceINTEL = 6162 in "SPV_INTEL_task_sequence",
    ArbitraryPrecisionIntegersINTEL = 5844 in "SPV_INTEL_arbitrary_precision_integers",
    ArbitraryPrecisionFloatingPointINTEL = 5845 in "SPV_INTEL_arbitrary_precision_floating_point",
    ArbitraryPrecisionFixedPointINTEL = 5922 in "SPV_INTEL_arbitrary_precision_fixed_point",
}
