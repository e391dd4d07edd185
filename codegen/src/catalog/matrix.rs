//! Matrices. A row is native for a matrix only if the target lists its shape and its types, or ones
//! that divide it.

#![allow(missing_docs)]

use rspirv::spirv::Op as Code;
use spirl_targets::{Capability::*, Component, TargetInternals};

use super::{
    Condition,
    Opcode::{Core, Vendor},
    Otherwise::Portable,
    Row,
};

#[rustfmt::skip]
pub static ROWS: &[&Row] = &[
    &FILL, &LOAD, &STORE, &PACKED, &MUL_ADD, &TF32, &SATURATING, &WORKGROUP, &JOINT_LOAD, &JOINT_STORE, &JOINT_MAD,
    &LENGTH, &JOINT_LENGTH, &GET, &SET, &JOINT_GET, &JOINT_SET, &COORDINATES, &MAPS, &CAST, &CONVERT, &TRANSPOSE, &REDUCE,
    &FRAGMENTS, &PREFETCH, &LOAD_CLIPPED, &STORE_CLIPPED, &FILL_CLIPPED, &LOAD_BLOCKS,
];

const LISTED: Condition = ("a listed matrix shape", |target| {
    !target.matrices.is_empty()
});
const EVEN: Condition = (
    "a driver that is known to deal a matrix's elements evenly",
    |target| !target.matrices.is_empty() && target.quirks().deals_matrices_evenly,
);

const fn row(rust: &'static str, names: &'static [&'static str], meaning: &'static str) -> Row {
    Row {
        otherwise: Portable,
        ..Row::library(rust, names, meaning)
    }
}

const fn both(code: Code, row: Row) -> Row {
    Row {
        vulkan: Core(code).when(&[], LISTED),
        kernel: Core(code).when(&[], LISTED),
        ..row
    }
}

const fn joint(opcode: super::Opcode, row: Row) -> Row {
    Row {
        kernel: opcode.when(&[JointMatrixINTEL], LISTED),
        ..row
    }
}

static FILL: Row = both(
    Code::CompositeConstruct,
    row(
        "Matrix::fill",
        &["__spirv_CompositeConstruct"],
        "One value in every element",
    ),
);
pub static LOAD: Row = both(
    Code::CooperativeMatrixLoadKHR,
    row(
        "Matrix::load",
        &["__spirv_CooperativeMatrixLoadKHR"],
        "Reads a tile",
    ),
);
pub static STORE: Row = both(
    Code::CooperativeMatrixStoreKHR,
    row(
        "Matrix::store",
        &["__spirv_CooperativeMatrixStoreKHR"],
        "Writes a tile",
    ),
);
pub static PACKED: Row = Row {
    kernel: Core(Code::CooperativeMatrixLoadKHR).when(&[PackedCooperativeMatrixINTEL], LISTED),
    ..row(
        "Packed",
        &[],
        "The layout of a right factor whose rows are interleaved",
    )
};
pub static MUL_ADD: Row = both(
    Code::CooperativeMatrixMulAddKHR,
    row(
        "Matrix::mul_add",
        &["__spirv_CooperativeMatrixMulAddKHR"],
        "`a * b + sum`",
    ),
);
static TF32: Row = Row {
    kernel: Core(Code::CooperativeMatrixMulAddKHR).when(
        &[CooperativeMatrixTF32ComponentTypeINTEL],
        ("a listed shape of `tf32`", |target| {
            target
                .matrices
                .iter()
                .any(|shape| shape.a == Component::TF32)
        }),
    ),
    ..row("Matrix::mul_add on tf32", &[], "The same on `tf32` factors")
};
static SATURATING: Row = Row::library(
    "Matrix::saturating_mul_add",
    &[],
    "A product of bytes, added with saturation",
);
static WORKGROUP: Row = Row {
    vulkan: Core(Code::CooperativeMatrixMulAddKHR).when(
        &[],
        ("a listed shape for workgroups", |target| {
            !target.workgroup_matrices.is_empty()
        }),
    ),
    ..row(
        "Matrix<.., Workgroup>",
        &[],
        "A matrix that a whole workgroup holds",
    )
};

pub static JOINT_LOAD: Row = joint(
    Vendor("JointMatrixLoadINTEL", 6120),
    row(
        "Matrix::load, as JointMatrixINTEL",
        &["__spirv_JointMatrixLoadINTEL"],
        "In Intel's older encoding",
    ),
);
pub static JOINT_STORE: Row = joint(
    Vendor("JointMatrixStoreINTEL", 6121),
    row(
        "Matrix::store, as JointMatrixINTEL",
        &["__spirv_JointMatrixStoreINTEL"],
        "In Intel's older encoding",
    ),
);
pub static JOINT_MAD: Row = joint(
    Vendor("JointMatrixMadINTEL", 6122),
    row(
        "Matrix::mul_add, as JointMatrixINTEL",
        &[
            "__spirv_JointMatrixMadINTEL",
            "__spirv_JointMatrixUUMadINTEL",
            "__spirv_JointMatrixUSMadINTEL",
            "__spirv_JointMatrixSUMadINTEL",
        ],
        "In Intel's older encoding, on `f16`. Its compiler misreads bytes there, so they are \
         emulated in every sign",
    ),
);

pub static LENGTH: Row = both(
    Code::CooperativeMatrixLengthKHR,
    row(
        "Matrix::share_len",
        &["__spirv_CooperativeMatrixLengthKHR"],
        "The elements that an invocation holds. It is a constant, which the module checks against \
         the driver's",
    ),
);
pub static JOINT_LENGTH: Row = Row {
    kernel: Vendor("JointMatrixWorkItemLengthINTEL", 6410).when(
        &[
            JointMatrixINTEL,
            CooperativeMatrixInvocationInstructionsINTEL,
        ],
        LISTED,
    ),
    ..row(
        "Matrix::share_len, as JointMatrixINTEL",
        &["__spirv_JointMatrixWorkItemLengthINTEL"],
        "In Intel's older encoding",
    )
};
pub static GET: Row = Row {
    vulkan: Core(Code::CompositeExtract).when(&[CooperativeMatrixPerElementOperationsNV], EVEN),
    kernel: Core(Code::AccessChain).when(&[CooperativeMatrixInvocationInstructionsINTEL], LISTED),
    ..row(
        "Matrix::get",
        &["__spirv_AccessChain"],
        "One of the invocation's elements",
    )
};
static SET: Row = Row {
    vulkan: Core(Code::CompositeInsert).when(&[CooperativeMatrixPerElementOperationsNV], EVEN),
    kernel: GET.kernel,
    ..row("Matrix::set", &[], "Replaces one")
};
pub static JOINT_GET: Row = joint(
    Core(Code::VectorExtractDynamic),
    row(
        "Matrix::get, as JointMatrixINTEL",
        &["__spirv_VectorExtractDynamic"],
        "In Intel's older encoding",
    ),
);
pub static JOINT_SET: Row = joint(
    Core(Code::VectorInsertDynamic),
    row(
        "Matrix::set, as JointMatrixINTEL",
        &["__spirv_VectorInsertDynamic"],
        "In Intel's older encoding",
    ),
);
pub static COORDINATES: Row = Row {
    vulkan: Core(Code::CooperativeMatrixPerElementOpNV)
        .when(&[CooperativeMatrixPerElementOperationsNV], EVEN),
    kernel: Vendor("CooperativeMatrixGetElementCoordINTEL", 6440)
        .when(&[CooperativeMatrixInvocationInstructionsINTEL], LISTED),
    ..row(
        "Matrix::coordinates",
        &["__spirv_JointMatrixGetElementCoordINTEL"],
        "The row and the column of one",
    )
};
static MAPS: Row = Row::library(
    "Matrix::{from_fn, map, map_indexed, zip_with} and the operators",
    &[],
    "`get`, `set` and `coordinates` on every element",
);

pub static CAST: Row = Row {
    vulkan: Core(Code::FConvert).when(&[], LISTED),
    ..row(
        "Matrix::cast",
        &[],
        "Converts each element. It is native among `f16`, `bf16` and `f32`",
    )
};
pub static CONVERT: Row = Row {
    vulkan: Core(Code::CooperativeMatrixConvertNV).when(&[CooperativeMatrixConversionsNV], LISTED),
    ..row(
        "Matrix::convert",
        &[],
        "Changes the role too. It is native from an accumulator to a factor",
    )
};
pub static TRANSPOSE: Row = Row {
    vulkan: Core(Code::CooperativeMatrixTransposeNV)
        .when(&[CooperativeMatrixConversionsNV], LISTED),
    ..row(
        "Matrix::transpose",
        &[],
        "The transpose. It is native from an accumulator to a right factor",
    )
};
pub static REDUCE: Row = Row {
    vulkan: Core(Code::CooperativeMatrixReduceNV).when(&[CooperativeMatrixReductionsNV], EVEN),
    ..row(
        "Matrix::{reduce_rows, reduce_columns}",
        &[],
        "Native for `Sum`, `Min` and `Max` on 32-bit elements",
    )
};
static FRAGMENTS: Row = Row::library(
    "Matrix::{load_fragments, store_fragments}",
    &[],
    "Moves a matrix in the order of its registers",
);

pub static PREFETCH: Row = Row {
    kernel: Vendor("CooperativeMatrixPrefetchINTEL", 6449)
        .when(&[CooperativeMatrixPrefetchINTEL], LISTED),
    ..row(
        "Matrix::prefetch",
        &["__spirv_CooperativeMatrixPrefetchINTEL"],
        "Hints that a tile will be read",
    )
};

const TENSORS: &[spirl_targets::Capability] =
    &[TensorAddressingNV, CooperativeMatrixTensorAddressingNV];
const CHECKED: &[spirl_targets::Capability] = &[CooperativeMatrixCheckedInstructionsINTEL];

pub static LOAD_CLIPPED: Row = Row {
    vulkan: Core(Code::CooperativeMatrixLoadTensorNV).when(TENSORS, LISTED),
    kernel: Vendor("CooperativeMatrixLoadCheckedINTEL", 6193).when(CHECKED, LISTED),
    ..row(
        "Matrix::load_clipped",
        &["__spirv_CooperativeMatrixLoadCheckedINTEL"],
        "Reads zeros past a matrix's edge",
    )
};
pub static STORE_CLIPPED: Row = Row {
    vulkan: Core(Code::CooperativeMatrixStoreTensorNV).when(TENSORS, LISTED),
    kernel: Vendor("CooperativeMatrixStoreCheckedINTEL", 6194).when(CHECKED, LISTED),
    ..row(
        "Matrix::store_clipped",
        &["__spirv_CooperativeMatrixStoreCheckedINTEL"],
        "Writes nothing past the edge",
    )
};
pub static FILL_CLIPPED: Row = Row {
    kernel: Vendor("CooperativeMatrixConstructCheckedINTEL", 6195).when(CHECKED, LISTED),
    ..row(
        "Matrix::fill_clipped",
        &["__spirv_CooperativeMatrixConstructCheckedINTEL"],
        "A value, and zeros past the edge",
    )
};
pub static LOAD_BLOCKS: Row = Row {
    vulkan: Core(Code::CooperativeMatrixLoadTensorNV).when(
        &[
            TensorAddressingNV,
            CooperativeMatrixTensorAddressingNV,
            CooperativeMatrixBlockLoadsNV,
        ],
        LISTED,
    ),
    ..row(
        "Matrix::load_blocks",
        &[],
        "A clipped read that dequantises blocks through a callback",
    )
};
