//! PTX's instructions.

#![allow(missing_docs)]

use rspirv::spirv::Op as Code;
use spirl_targets::Capability::{DotProduct, DotProductInput4x8BitPacked};

use super::{Opcode, Otherwise, Row};

pub static ROWS: [&Row; 9] = [
    &UNSIGNED_DOT,
    &SIGNED_DOT,
    &MIXED_DOT,
    &BYTE_PERM,
    &PRMT,
    &MODE,
    &SHFL,
    &LDMATRIX,
    &MMA,
];

const fn dot(rust: &'static str, meaning: &'static str, code: Code) -> Row {
    let encoding = Opcode::Core(code).with(&[DotProduct, DotProductInput4x8BitPacked]);
    Row {
        rust,
        names: &["dp4a"],
        meaning,
        vulkan: encoding,
        kernel: encoding,
        otherwise: Otherwise::Portable,
    }
}

pub static UNSIGNED_DOT: Row = dot(
    "ptx::dp4a(u32, u32)",
    "A wrapping sum, plus the dot product of unsigned bytes",
    Code::UDot,
);
pub static SIGNED_DOT: Row = dot(
    "ptx::dp4a(i32, i32)",
    "The same on signed bytes",
    Code::SDot,
);
pub static MIXED_DOT: Row = dot(
    "ptx::dp4a(i32, u32)",
    "The same on one word of each, in either order",
    Code::SUDot,
);

static BYTE_PERM: Row = Row::library(
    "ptx::byte_perm",
    &["byte_level_permute"],
    "Four of the bytes of two words",
);
static PRMT: Row = Row::library(
    "ptx::prmt",
    &[],
    "The same, where a selector may ask for a byte's sign",
);
static MODE: Row = Row::library(
    "ptx::prmt_mode",
    &["byte_level_permute_custom"],
    "The same, in one of six patterns",
);

static SHFL: Row = Row::library(
    "ptx::shfl",
    &["select_from_sub_group"],
    "`subgroup::shuffle` within an aligned run of lanes. Subgroups must be as wide",
);

pub static LDMATRIX: Row = Row {
    otherwise: Otherwise::PortableWhere(WARPS),
    ..Row::library(
        "ptx::{ldmatrix, ldmatrix_trans}",
        &["ldmatrix"],
        "Loads 1, 2 or 4 matrices of 8×8 as fragments",
    )
};

pub static MMA: Row = Row {
    otherwise: Otherwise::PortableWhere(WARPS),
    ..Row::library(
        "ptx::mma",
        &["mma"],
        "`a * b + sum` on fragments in PTX's layouts",
    )
};

const WARPS: super::Condition = ("subgroups of 32 lanes or more", |target| {
    target.subgroup_sizes.iter().any(|&width| width >= 32)
});
