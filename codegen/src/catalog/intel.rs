//! The fast path of Intel's GPUs. Where a target has these, a [`Matrix`](super::matrix) is made of
//! them too, at the subgroup width that its engines have.

use rspirv::spirv::Op;
use spirl_targets::Capability::*;

use super::{Condition, Draft, Opcode::Core, Otherwise::Portable};

const ENGINES: Condition = Condition {
    what: "a listed matrix shape",
    holds: |target| !target.matrices.is_empty(),
};

rows! {
    ROWS:

    MULTIPLY = Draft::new(
        "intel::multiply_accumulate",
        "`a * b + sums`, where each lane has a column. `Matrix::mul_add` takes it in place of the \
         cooperative instruction",
    )
    .names(&["__spirv_SubgroupMatrixMultiplyAccumulateINTEL"])
    .otherwise(Portable)
    .kernel(
        Core(Op::SubgroupMatrixMultiplyAccumulateINTEL)
            .when(&[SubgroupMatrixMultiplyAccumulateINTEL], ENGINES),
    );

    LOAD = Draft::new(
        "intel::load_2d",
        "Reads a block of a matrix, with zeros past its edge. The loads of a `Matrix` and of a \
         `Tile`'s factors take this and the next two",
    )
    .names(&["__spirv_Subgroup2DBlockLoadINTEL"])
    .otherwise(Portable)
    .kernel(Core(Op::Subgroup2DBlockLoadINTEL).when(&[Subgroup2DBlockIOINTEL], ENGINES));

    LOAD_PACKED = Draft::new("intel::load_2d_packed", "The same, for a right factor")
        .names(&["__spirv_Subgroup2DBlockLoadTransformINTEL"])
        .otherwise(Portable)
        .kernel(
            Core(Op::Subgroup2DBlockLoadTransformINTEL)
                .when(&[Subgroup2DBlockIOINTEL, Subgroup2DBlockTransformINTEL], ENGINES),
        );

    LOAD_TRANSPOSED = Draft::new("intel::load_2d_transposed", "The same, with a row for each lane")
        .names(&["__spirv_Subgroup2DBlockLoadTransposeINTEL"])
        .otherwise(Portable)
        .kernel(
            Core(Op::Subgroup2DBlockLoadTransposeINTEL)
                .when(&[Subgroup2DBlockIOINTEL, Subgroup2DBlockTransposeINTEL], ENGINES),
        );

    STORE = Draft::new("intel::store_2d", "Writes a block, and nothing past the edge")
        .names(&["__spirv_Subgroup2DBlockStoreINTEL"])
        .otherwise(Portable)
        .kernel(Core(Op::Subgroup2DBlockStoreINTEL).when(&[Subgroup2DBlockIOINTEL], ENGINES));

    PREFETCH = Draft::new("Matrix::prefetch, as a 2D block", "Hints that a block will be read")
        .names(&["__spirv_Subgroup2DBlockPrefetchINTEL"])
        .otherwise(Portable)
        .kernel(Core(Op::Subgroup2DBlockPrefetchINTEL).when(&[Subgroup2DBlockIOINTEL], ENGINES));

    LOAD_CACHED = Draft::new("intel::load", "Reads a number, and says which caches should keep it")
        .otherwise(Portable)
        .kernel(Core(Op::Load).with(&[CacheControlsINTEL]));

    STORE_CACHED = Draft::new("intel::store", "Writes one in the same way")
        .otherwise(Portable)
        .kernel(Core(Op::Store).with(&[CacheControlsINTEL]));

    LARGE_REGISTER_FILE = Draft::new(
        "intel::use_large_register_file",
        "Asks for twice the registers, at half the subgroups in flight",
    );
}
