//! Operations among the lanes of a subgroup.

use rspirv::spirv::Op;
use spirl_targets::Capability::{
    GroupNonUniformArithmetic, GroupNonUniformBallot, GroupNonUniformClustered,
    SubgroupBufferBlockIOINTEL, SubgroupShuffleINTEL,
};

use super::{
    Condition, Draft,
    Opcode::Core,
    Otherwise::{Portable, Refused},
    Row,
};
use crate::ir::{Type, intrinsic::Reduction};
use crate::workarounds::subgroups;

const SKIPS_INACTIVE_LANES: Condition = Condition {
    what: "a driver that leaves out the inactive lanes",
    holds: subgroups::has_exclusive_sum,
};

/// The row of one combining operation, which is named after its instruction.
macro_rules! reduction {
    ($op:ident, $rust:literal) => {
        Draft::new(
            concat!("combine::", $rust),
            "`subgroup::reduce`, `inclusive_scan` and `exclusive_scan` with this operation",
        )
        .names(&[concat!("__spirv_", stringify!($op))])
        .both(Core(Op::$op).with(&[GroupNonUniformArithmetic]))
        .otherwise(Portable)
    };
}

rows! {
    ROWS:

    ANY = Draft::new("subgroup::any", "Whether a condition holds in any active lane")
        .names(&["__spirv_GroupNonUniformAny"])
        .both(Core(Op::GroupNonUniformAny).with(&[]))
        .otherwise(Refused);

    ALL = Draft::new("subgroup::all", "Whether a condition holds in every active lane")
        .names(&["__spirv_GroupNonUniformAll"])
        .both(Core(Op::GroupNonUniformAll).with(&[]))
        .otherwise(Refused);

    BALLOT = Draft::new("subgroup::ballot", "The active lanes in which a condition holds")
        .names(&["__spirv_GroupNonUniformBallot"])
        .both(Core(Op::GroupNonUniformBallot).with(&[GroupNonUniformBallot]))
        .otherwise(Portable);

    MATCH = Draft::new("subgroup::match_any", "The active lanes that hold the same value as this");

    COUNT = Draft::new(
        "Ballot::{count, count_before, count_through}",
        "The number of a ballot's lanes: all, those before this one, or those up to it",
    )
    .names(&["__spirv_GroupNonUniformBallotBitCount"])
    .both(Core(Op::GroupNonUniformBallotBitCount).with(&[GroupNonUniformBallot]))
    .otherwise(Portable);

    FIRST = Draft::new("Ballot::first", "A ballot's lowest lane")
        .names(&["__spirv_GroupNonUniformBallotFindLSB"])
        .both(Core(Op::GroupNonUniformBallotFindLSB).with(&[GroupNonUniformBallot]))
        .otherwise(Portable);

    BROADCAST = Draft::new(
        "subgroup::broadcast",
        "The value of a lane that is known at compile time. With any other it is a shuffle",
    )
    .names(&["__spirv_GroupNonUniformBroadcast"])
    .both(Core(Op::GroupNonUniformBroadcast).with(&[GroupNonUniformBallot]))
    .otherwise(Portable);

    SHUFFLE = Draft::new(
        "subgroup::{shuffle, shuffle_xor, shuffle_up, shuffle_down}",
        "The value of another lane, a word at a time",
    )
    .names(&["__spirv_GroupNonUniformShuffle"])
    .both(Core(Op::GroupNonUniformShuffle).with(&[]))
    .otherwise(Refused);

    SHUFFLE_INTEL = Draft::new("subgroup::shuffle", "Takes the place of the shuffle above")
        .names(&["__spirv_SubgroupShuffleINTEL"])
        .kernel(Core(Op::SubgroupShuffleINTEL).with(&[SubgroupShuffleINTEL]));

    SHUFFLE_XOR = Draft::new("subgroup::shuffle_xor", "Takes the place of the shuffle above")
        .names(&["__spirv_SubgroupShuffleXorINTEL"])
        .kernel(Core(Op::SubgroupShuffleXorINTEL).with(&[SubgroupShuffleINTEL]));

    SHUFFLE_UP = Draft::new(
        "subgroup::shuffle_up_across",
        "An earlier lane's value, where the lanes before the first hold a second source",
    )
    .names(&["__spirv_SubgroupShuffleUpINTEL"])
    .kernel(Core(Op::SubgroupShuffleUpINTEL).with(&[SubgroupShuffleINTEL]))
    .otherwise(Portable);

    SHUFFLE_DOWN = Draft::new(
        "subgroup::shuffle_down_across",
        "A later lane's value, where the lanes after the last hold a second source",
    )
    .names(&["__spirv_SubgroupShuffleDownINTEL"])
    .kernel(Core(Op::SubgroupShuffleDownINTEL).with(&[SubgroupShuffleINTEL]))
    .otherwise(Portable);

    BLOCK_LOAD = Draft::new(
        "subgroup::block_load",
        "Deals consecutive elements round the lanes. The instruction takes a buffer that is known \
         to be aligned",
    )
    .names(&["__spirv_SubgroupBlockReadINTEL"])
    .kernel(Core(Op::SubgroupBlockReadINTEL).with(&[SubgroupBufferBlockIOINTEL]))
    .otherwise(Portable);

    BLOCK_STORE = Draft::new("subgroup::block_store", "Writes what `block_load` reads")
        .names(&["__spirv_SubgroupBlockWriteINTEL"])
        .kernel(Core(Op::SubgroupBlockWriteINTEL).with(&[SubgroupBufferBlockIOINTEL]))
        .otherwise(Portable);

    IADD = reduction!(GroupNonUniformIAdd, "Sum on integers");
    FADD = reduction!(GroupNonUniformFAdd, "Sum on floats");
    IMUL = reduction!(GroupNonUniformIMul, "Product on integers");
    FMUL = reduction!(GroupNonUniformFMul, "Product on floats");
    UMIN = reduction!(GroupNonUniformUMin, "Min on unsigned integers");
    SMIN = reduction!(GroupNonUniformSMin, "Min on signed integers");
    FMIN = reduction!(GroupNonUniformFMin, "Min on floats");
    UMAX = reduction!(GroupNonUniformUMax, "Max on unsigned integers");
    SMAX = reduction!(GroupNonUniformSMax, "Max on signed integers");
    FMAX = reduction!(GroupNonUniformFMax, "Max on floats");
    LOGICAL_AND = reduction!(GroupNonUniformLogicalAnd, "And on bool");
    LOGICAL_OR = reduction!(GroupNonUniformLogicalOr, "Or on bool");
    AND = reduction!(GroupNonUniformBitwiseAnd, "And on integers");
    OR = reduction!(GroupNonUniformBitwiseOr, "Or on integers");
    XOR = reduction!(GroupNonUniformBitwiseXor, "Xor on integers and bool");

    CLUSTERS =
        Draft::new("subgroup::reduce_clusters", "Any reduction above, within aligned runs of lanes")
            .both(Core(Op::GroupNonUniformIAdd).with(&[GroupNonUniformClustered]))
            .otherwise(Portable);

    EXCLUSIVE_SUM = Draft::new(
        "subgroup::exclusive_scan with Sum",
        "As above, unless the driver gets it wrong",
    )
    .vulkan(Core(Op::GroupNonUniformFAdd).with(&[GroupNonUniformArithmetic]))
    .kernel(Core(Op::GroupNonUniformFAdd).when(&[GroupNonUniformArithmetic], SKIPS_INACTIVE_LANES))
    .otherwise(Portable);

    CUSTOM = Draft::new(
        "impl Combine",
        "A reduction or a scan with an operation of your own, on ballots and shuffles",
    );
}

/// The row of a reduction on a type of the IR.
pub fn of(op: Reduction, ty: Type) -> &'static Row {
    match op {
        Reduction::Add => &IADD,
        Reduction::FAdd => &FADD,
        Reduction::Mul => &IMUL,
        Reduction::FMul => &FMUL,
        Reduction::UMin => &UMIN,
        Reduction::SMin => &SMIN,
        Reduction::FMin => &FMIN,
        Reduction::UMax => &UMAX,
        Reduction::SMax => &SMAX,
        Reduction::FMax => &FMAX,
        Reduction::And if ty == Type::Bool => &LOGICAL_AND,
        Reduction::Or if ty == Type::Bool => &LOGICAL_OR,
        Reduction::And => &AND,
        Reduction::Or => &OR,
        Reduction::Xor => &XOR,
    }
}
