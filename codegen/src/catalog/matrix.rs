//! Matrices. A row is native for a matrix only if the target lists its shape and its types, or ones
//! that divide it.

use rspirv::spirv::Op;
use spirl_targets::{
    Capability::{self, *},
    Component, TargetInternals,
};

use super::{
    Condition, Draft, Encoding,
    Opcode::{self, Core, Vendor},
    Otherwise::Portable,
};

const LISTED: Condition = Condition {
    what: "a listed matrix shape",
    holds: |target| !target.matrices.is_empty(),
};
const LISTED_FOR_WORKGROUPS: Condition = Condition {
    what: "a listed shape for workgroups",
    holds: |target| !target.workgroup_matrices.is_empty(),
};
const LISTED_FOR_TF32: Condition = Condition {
    what: "a listed shape of `tf32`",
    holds: |target| {
        target
            .matrices
            .iter()
            .any(|shape| shape.a == Component::TF32)
    },
};
const DEALT_EVENLY: Condition = Condition {
    what: "a driver that is known to deal a matrix's elements evenly",
    holds: |target| !target.matrices.is_empty() && target.quirks().deals_matrices_evenly,
};

const NVIDIA_ELEMENTS: &[Capability] = &[CooperativeMatrixPerElementOperationsNV];
const INTEL_ELEMENTS: &[Capability] = &[CooperativeMatrixInvocationInstructionsINTEL];
const JOINT_ELEMENTS: &[Capability] = &[
    JointMatrixINTEL,
    CooperativeMatrixInvocationInstructionsINTEL,
];
const CONVERSIONS: &[Capability] = &[CooperativeMatrixConversionsNV];
const CHECKED: &[Capability] = &[CooperativeMatrixCheckedInstructionsINTEL];
const TENSORS: &[Capability] = &[TensorAddressingNV, CooperativeMatrixTensorAddressingNV];
const TENSORS_OF_BLOCKS: &[Capability] = &[
    TensorAddressingNV,
    CooperativeMatrixTensorAddressingNV,
    CooperativeMatrixBlockLoadsNV,
];

/// A row that can be emulated, as every operation on a matrix can.
const fn portable(rust: &'static str, meaning: &'static str) -> Draft {
    Draft::new(rust, meaning).otherwise(Portable)
}

/// An instruction that comes with any target that has matrices.
const fn standard(op: Op) -> Option<Encoding> {
    Core(op).when(&[], LISTED)
}

/// An instruction of Intel's older encoding.
const fn joint(opcode: Opcode) -> Option<Encoding> {
    opcode.when(&[JointMatrixINTEL], LISTED)
}

rows! {
    ROWS:

    FILL = portable("Matrix::fill", "One value in every element")
        .names(&["__spirv_CompositeConstruct"])
        .both(standard(Op::CompositeConstruct));

    LOAD = portable("Matrix::load", "Reads a tile")
        .names(&["__spirv_CooperativeMatrixLoadKHR"])
        .both(standard(Op::CooperativeMatrixLoadKHR));

    STORE = portable("Matrix::store", "Writes a tile")
        .names(&["__spirv_CooperativeMatrixStoreKHR"])
        .both(standard(Op::CooperativeMatrixStoreKHR));

    PACKED = portable("Packed", "The layout of a right factor whose rows are interleaved")
        .kernel(Core(Op::CooperativeMatrixLoadKHR).when(&[PackedCooperativeMatrixINTEL], LISTED));

    MUL_ADD = portable("Matrix::mul_add", "`a * b + sum`")
        .names(&["__spirv_CooperativeMatrixMulAddKHR"])
        .both(standard(Op::CooperativeMatrixMulAddKHR));

    TF32 = portable("Matrix::mul_add on tf32", "The same on `tf32` factors").kernel(
        Core(Op::CooperativeMatrixMulAddKHR)
            .when(&[CooperativeMatrixTF32ComponentTypeINTEL], LISTED_FOR_TF32),
    );

    SATURATING =
        Draft::new("Matrix::saturating_mul_add", "A product of bytes, added with saturation");

    WORKGROUP = portable("Matrix<.., Workgroup>", "A matrix that a whole workgroup holds")
        .vulkan(Core(Op::CooperativeMatrixMulAddKHR).when(&[], LISTED_FOR_WORKGROUPS));

    JOINT_LOAD = portable("Matrix::load, as JointMatrixINTEL", "In Intel's older encoding")
        .names(&["__spirv_JointMatrixLoadINTEL"])
        .kernel(joint(Vendor("JointMatrixLoadINTEL", 6120)));

    JOINT_STORE = portable("Matrix::store, as JointMatrixINTEL", "In Intel's older encoding")
        .names(&["__spirv_JointMatrixStoreINTEL"])
        .kernel(joint(Vendor("JointMatrixStoreINTEL", 6121)));

    JOINT_MAD = portable(
        "Matrix::mul_add, as JointMatrixINTEL",
        "In Intel's older encoding, on `f16`. Its compiler misreads bytes there, so they are \
         emulated in every sign",
    )
    .names(&[
        "__spirv_JointMatrixMadINTEL",
        "__spirv_JointMatrixUUMadINTEL",
        "__spirv_JointMatrixUSMadINTEL",
        "__spirv_JointMatrixSUMadINTEL",
    ])
    .kernel(joint(Vendor("JointMatrixMadINTEL", 6122)));

    LENGTH = portable(
        "Matrix::share_len",
        "The elements that an invocation holds. It is a constant, which the module checks against \
         the driver's",
    )
    .names(&["__spirv_CooperativeMatrixLengthKHR"])
    .both(standard(Op::CooperativeMatrixLengthKHR));

    JOINT_LENGTH = portable("Matrix::share_len, as JointMatrixINTEL", "In Intel's older encoding")
        .names(&["__spirv_JointMatrixWorkItemLengthINTEL"])
        .kernel(Vendor("JointMatrixWorkItemLengthINTEL", 6410).when(JOINT_ELEMENTS, LISTED));

    GET = portable(
        "Matrix::get",
        "One of the invocation's elements. Where `coordinates` is emulated, it is native only for \
         an accumulator of 32 bits",
    )
    .names(&["__spirv_AccessChain"])
    .vulkan(standard(Op::CompositeExtract))
    .kernel(Core(Op::AccessChain).when(INTEL_ELEMENTS, LISTED));

    SET = portable("Matrix::set", "Replaces one")
        .vulkan(standard(Op::CompositeInsert))
        .kernel(Core(Op::AccessChain).when(INTEL_ELEMENTS, LISTED));

    JOINT_GET = portable("Matrix::get, as JointMatrixINTEL", "In Intel's older encoding")
        .names(&["__spirv_VectorExtractDynamic"])
        .kernel(joint(Core(Op::VectorExtractDynamic)));

    JOINT_SET = portable("Matrix::set, as JointMatrixINTEL", "In Intel's older encoding")
        .names(&["__spirv_VectorInsertDynamic"])
        .kernel(joint(Core(Op::VectorInsertDynamic)));

    COORDINATES = portable("Matrix::coordinates", "The row and the column of one")
        .names(&["__spirv_JointMatrixGetElementCoordINTEL"])
        .vulkan(Core(Op::CooperativeMatrixPerElementOpNV).when(NVIDIA_ELEMENTS, DEALT_EVENLY))
        .kernel(Vendor("CooperativeMatrixGetElementCoordINTEL", 6440).when(INTEL_ELEMENTS, LISTED));

    MAPS = Draft::new(
        "Matrix::{from_fn, map, map_indexed, zip_with} and the operators",
        "`get`, `set` and `coordinates` on every element",
    );

    BLOCKS = Draft::new(
        "Matrix::{block, from_blocks, repeat, fold_blocks}",
        "Cuts and joins a subgroup's matrices, at no cost where a block is whole native ones",
    );

    CAST = portable(
        "Matrix::cast",
        "Converts each element. It is native among `f16`, `bf16` and `f32`",
    )
    .vulkan(standard(Op::FConvert));

    CONVERT = portable(
        "Matrix::convert",
        "Changes the role too. It is native from an accumulator to a factor",
    )
    .vulkan(Core(Op::CooperativeMatrixConvertNV).when(CONVERSIONS, LISTED));

    TRANSPOSE = portable(
        "Matrix::transpose",
        "The transpose. It is native from an accumulator to a right factor",
    )
    .vulkan(Core(Op::CooperativeMatrixTransposeNV).when(CONVERSIONS, LISTED));

    REDUCE = portable(
        "Matrix::{reduce_rows, reduce_columns}",
        "Native for `Sum`, `Min` and `Max` on 32-bit elements",
    )
    .vulkan(
        Core(Op::CooperativeMatrixReduceNV).when(&[CooperativeMatrixReductionsNV], DEALT_EVENLY),
    );

    FRAGMENTS = Draft::new(
        "Matrix::{load_fragments, store_fragments}",
        "Moves a matrix in the order of its registers",
    );

    PREFETCH = portable("Matrix::prefetch", "Hints that a tile will be read")
        .names(&["__spirv_CooperativeMatrixPrefetchINTEL"])
        .kernel(
            Vendor("CooperativeMatrixPrefetchINTEL", 6449)
                .when(&[CooperativeMatrixPrefetchINTEL], LISTED),
        );

    LOAD_CLIPPED = portable("Matrix::load_clipped", "Reads zeros past a matrix's edge")
        .names(&["__spirv_CooperativeMatrixLoadCheckedINTEL"])
        .vulkan(Core(Op::CooperativeMatrixLoadTensorNV).when(TENSORS, LISTED))
        .kernel(Vendor("CooperativeMatrixLoadCheckedINTEL", 6193).when(CHECKED, LISTED));

    STORE_CLIPPED = portable("Matrix::store_clipped", "Writes nothing past the edge")
        .names(&["__spirv_CooperativeMatrixStoreCheckedINTEL"])
        .vulkan(Core(Op::CooperativeMatrixStoreTensorNV).when(TENSORS, LISTED))
        .kernel(Vendor("CooperativeMatrixStoreCheckedINTEL", 6194).when(CHECKED, LISTED));

    FILL_CLIPPED = portable("Matrix::fill_clipped", "A value, and zeros past the edge")
        .names(&["__spirv_CooperativeMatrixConstructCheckedINTEL"])
        .kernel(Vendor("CooperativeMatrixConstructCheckedINTEL", 6195).when(CHECKED, LISTED));

    LOAD_BLOCKS = portable(
        "Matrix::load_blocks",
        "A clipped read that dequantises blocks through a callback",
    )
    .vulkan(Core(Op::CooperativeMatrixLoadTensorNV).when(TENSORS_OF_BLOCKS, LISTED));
}
