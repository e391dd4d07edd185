//! PTX's instructions.

use rspirv::spirv::Op;
use spirl_targets::Capability::{DotProduct, DotProductInput4x8BitPacked};

use super::{Condition, Draft, Opcode::Core, Otherwise};

/// The lanes in one of PTX's warps.
pub const WARP_LANES: u32 = 32;

const WARPS: Condition = Condition {
    what: "subgroups of 32 lanes or more",
    holds: |target| {
        target
            .subgroup_sizes
            .iter()
            .any(|&width| width >= WARP_LANES)
    },
};

const fn dot(op: Op, rust: &'static str, meaning: &'static str) -> Draft {
    Draft::new(rust, meaning)
        .names(&["dp4a"])
        .both(Core(op).with(&[DotProduct, DotProductInput4x8BitPacked]))
        .otherwise(Otherwise::Portable)
}

rows! {
    ROWS:

    UNSIGNED_DOT = dot(
        Op::UDot,
        "ptx::dp4a(u32, u32)",
        "A wrapping sum, plus the dot product of unsigned bytes",
    );
    SIGNED_DOT = dot(Op::SDot, "ptx::dp4a(i32, i32)", "The same on signed bytes");
    MIXED_DOT =
        dot(Op::SUDot, "ptx::dp4a(i32, u32)", "The same on one word of each, in either order");

    BYTE_PERM = Draft::new("ptx::byte_perm", "Four of the bytes of two words")
        .names(&["byte_level_permute"]);
    PRMT = Draft::new("ptx::prmt", "The same, where a selector may ask for a byte's sign");
    PRMT_MODE = Draft::new("ptx::prmt_mode", "The same, in one of six patterns")
        .names(&["byte_level_permute_custom"]);

    SHFL = Draft::new(
        "ptx::shfl",
        "`subgroup::shuffle` within an aligned run of lanes. Subgroups must be as wide",
    )
    .names(&["select_from_sub_group"]);

    LDMATRIX = Draft::new(
        "ptx::{ldmatrix, ldmatrix_trans}",
        "Loads 1, 2 or 4 matrices of 8×8 as fragments",
    )
    .names(&["ldmatrix"])
    .otherwise(Otherwise::PortableWhere(WARPS));

    MMA = Draft::new("ptx::mma", "`a * b + sum` on fragments in PTX's layouts")
        .names(&["mma"])
        .otherwise(Otherwise::PortableWhere(WARPS));
}
