//! Operations among the lanes of a subgroup.

use rspirv::spirv::Op as Code;
use spirl_targets::{
    Capability::{self, *},
    TargetInternals,
};

use super::{Opcode::Core, Otherwise, Otherwise::*, Row};
use crate::ir::{Type, intrinsic::Reduction};

/// A row with one instruction in both dialects.
macro_rules! both {
    ($rust:expr, [$($name:expr),*], $meaning:expr, $code:ident, $needs:expr, $otherwise:expr) => {
        Row {
            rust: $rust,
            names: &[$($name),*],
            meaning: $meaning,
            vulkan: Core(Code::$code).with($needs),
            kernel: Core(Code::$code).with($needs),
            otherwise: $otherwise,
        }
    };
}

const BALLOTS: &[Capability] = &[GroupNonUniformBallot];

pub static ANY: Row = both!(
    "subgroup::any",
    ["__spirv_GroupNonUniformAny"],
    "Whether a condition holds in any active lane",
    GroupNonUniformAny,
    &[],
    Refused
);
pub static ALL: Row = both!(
    "subgroup::all",
    ["__spirv_GroupNonUniformAll"],
    "Whether a condition holds in every active lane",
    GroupNonUniformAll,
    &[],
    Refused
);
pub static BALLOT: Row = both!(
    "subgroup::ballot",
    ["__spirv_GroupNonUniformBallot"],
    "The active lanes in which a condition holds",
    GroupNonUniformBallot,
    BALLOTS,
    Portable
);
pub static COUNT: Row = both!(
    "Ballot::{count, count_before, count_through}",
    ["__spirv_GroupNonUniformBallotBitCount"],
    "The number of a ballot's lanes: all, those before this one, or those up to it",
    GroupNonUniformBallotBitCount,
    BALLOTS,
    Portable
);
pub static FIRST: Row = both!(
    "Ballot::first",
    ["__spirv_GroupNonUniformBallotFindLSB"],
    "A ballot's lowest lane",
    GroupNonUniformBallotFindLSB,
    BALLOTS,
    Portable
);
pub static BROADCAST: Row = both!(
    "subgroup::broadcast",
    ["__spirv_GroupNonUniformBroadcast"],
    "The value of a lane that is known at compile time. With any other it is a shuffle",
    GroupNonUniformBroadcast,
    BALLOTS,
    Portable
);
static SHUFFLE: Row = both!(
    "subgroup::{shuffle, shuffle_xor, shuffle_up, shuffle_down}",
    ["__spirv_GroupNonUniformShuffle"],
    "The value of another lane, a word at a time",
    GroupNonUniformShuffle,
    &[],
    Refused
);
pub static CLUSTERS: Row = both!(
    "subgroup::reduce_clusters",
    [],
    "Any reduction above, within aligned runs of lanes",
    GroupNonUniformIAdd,
    &[GroupNonUniformClustered],
    Portable
);
pub static EXCLUSIVE_SUM: Row = Row {
    rust: "subgroup::exclusive_scan with Sum",
    names: &[],
    meaning: "As above, unless the driver gets it wrong",
    vulkan: Core(Code::GroupNonUniformFAdd).with(&[GroupNonUniformArithmetic]),
    kernel: Core(Code::GroupNonUniformFAdd).when(
        &[GroupNonUniformArithmetic],
        ("a driver that leaves out the inactive lanes", |target| {
            !target.quirks().sums_inactive_lanes
        }),
    ),
    otherwise: Portable,
};
pub static CUSTOM: Row = Row {
    rust: "impl Combine",
    names: &[],
    meaning: "A reduction or a scan with an operation of your own, on ballots and shuffles",
    vulkan: None,
    kernel: None,
    otherwise: Library,
};

const fn intel(
    rust: &'static str,
    names: &'static [&'static str],
    meaning: &'static str,
    (code, needs): (Code, &'static [Capability]),
    otherwise: Otherwise,
) -> Row {
    Row {
        rust,
        names,
        meaning,
        vulkan: None,
        kernel: Core(code).with(needs),
        otherwise,
    }
}

pub static SHUFFLE_INTEL: Row = intel(
    "subgroup::shuffle",
    &["__spirv_SubgroupShuffleINTEL"],
    "Takes the place of the shuffle above",
    (Code::SubgroupShuffleINTEL, &[SubgroupShuffleINTEL]),
    Library,
);
pub static SHUFFLE_XOR: Row = intel(
    "subgroup::shuffle_xor",
    &["__spirv_SubgroupShuffleXorINTEL"],
    "Takes the place of the shuffle above",
    (Code::SubgroupShuffleXorINTEL, &[SubgroupShuffleINTEL]),
    Library,
);
pub static SHUFFLE_UP: Row = intel(
    "subgroup::shuffle_up_across",
    &["__spirv_SubgroupShuffleUpINTEL"],
    "An earlier lane's value, where the lanes before the first hold a second source",
    (Code::SubgroupShuffleUpINTEL, &[SubgroupShuffleINTEL]),
    Portable,
);
pub static SHUFFLE_DOWN: Row = intel(
    "subgroup::shuffle_down_across",
    &["__spirv_SubgroupShuffleDownINTEL"],
    "A later lane's value, where the lanes after the last hold a second source",
    (Code::SubgroupShuffleDownINTEL, &[SubgroupShuffleINTEL]),
    Portable,
);
pub static BLOCK_LOAD: Row = intel(
    "subgroup::block_load",
    &["__spirv_SubgroupBlockReadINTEL"],
    "Deals consecutive elements round the lanes. The instruction takes a buffer that is known to \
     be aligned",
    (Code::SubgroupBlockReadINTEL, &[SubgroupBufferBlockIOINTEL]),
    Portable,
);
pub static BLOCK_STORE: Row = intel(
    "subgroup::block_store",
    &["__spirv_SubgroupBlockWriteINTEL"],
    "Writes what `block_load` reads",
    (Code::SubgroupBlockWriteINTEL, &[SubgroupBufferBlockIOINTEL]),
    Portable,
);

macro_rules! reductions {
    ($($row:ident $pattern:pat, $code:ident, $rust:literal;)*) => {
        $(static $row: Row = both!(
            concat!("combine::", $rust), [concat!("__spirv_", stringify!($code))],
            "`subgroup::reduce`, `inclusive_scan` and `exclusive_scan` with this operation",
            $code, &[GroupNonUniformArithmetic], Portable
        );)*

        /// The row of a reduction on a type of the IR.
        pub fn of(op: Reduction, ty: Type) -> &'static Row {
            use {Reduction::*, Type::Bool};
            match (op, ty) {
                $($pattern => &$row,)*
            }
        }

        pub static ROWS: &[&Row] = &[
            &ANY, &ALL, &BALLOT, &COUNT, &FIRST, &BROADCAST, &SHUFFLE, &SHUFFLE_INTEL, &SHUFFLE_XOR, &SHUFFLE_UP,
            &SHUFFLE_DOWN, &BLOCK_LOAD, &BLOCK_STORE, $(&$row,)* &CLUSTERS, &EXCLUSIVE_SUM, &CUSTOM,
        ];
    };
}

reductions! {
    IADD (Add, _), GroupNonUniformIAdd, "Sum on integers";
    FADD (FAdd, _), GroupNonUniformFAdd, "Sum on floats";
    IMUL (Mul, _), GroupNonUniformIMul, "Product on integers";
    FMUL (FMul, _), GroupNonUniformFMul, "Product on floats";
    UMIN (UMin, _), GroupNonUniformUMin, "Min on unsigned integers";
    SMIN (SMin, _), GroupNonUniformSMin, "Min on signed integers";
    FMIN (FMin, _), GroupNonUniformFMin, "Min on floats";
    UMAX (UMax, _), GroupNonUniformUMax, "Max on unsigned integers";
    SMAX (SMax, _), GroupNonUniformSMax, "Max on signed integers";
    FMAX (FMax, _), GroupNonUniformFMax, "Max on floats";
    LOGICAL_AND (And, Bool), GroupNonUniformLogicalAnd, "And on bool";
    LOGICAL_OR (Or, Bool), GroupNonUniformLogicalOr, "Or on bool";
    AND (And, _), GroupNonUniformBitwiseAnd, "And on integers";
    OR (Or, _), GroupNonUniformBitwiseOr, "Or on integers";
    XOR (Xor, _), GroupNonUniformBitwiseXor, "Xor on integers and bool";
}
