//! Atomics and fences. Each width has a row of its own, since it needs other capabilities.

use rspirv::spirv::Op;
use spirl_targets::Capability::{
    AtomicFloat16AddEXT, AtomicFloat16MinMaxEXT, AtomicFloat32AddEXT, AtomicFloat32MinMaxEXT,
    AtomicFloat64AddEXT, AtomicFloat64MinMaxEXT, Int64Atomics,
};

use super::{
    Condition, Draft,
    Opcode::Core,
    Otherwise::{Portable, PortableWith, Refused},
    Row,
};
use crate::ir::{Type, intrinsic::AtomicOp};

/// A row for a method on some types, which is named after its instruction.
macro_rules! atomic {
    ($method:literal on $types:literal, $op:ident $needs:tt, $meaning:expr) => {
        Draft::new(concat!("Atomic<", $types, ">::", $method), $meaning)
            .names(&[concat!("__spirv_", stringify!($op))])
            .both(Core(Op::$op).with(&$needs))
            .otherwise(Refused)
    };
}

const READS: &str = "Reads the value";
const WRITES: &str = "Writes the value";
const SWAPS: &str = "Writes the value, and gives the one before";
const EXCHANGES: &str = "Writes the value if the one before has the expected bits";
const LESSER: &str = "Keeps the lesser";
const GREATER: &str = "Keeps the greater";
const FLOAT_SUM: &str = "Adds. `fetch_sub` adds the negation";
const FLOAT_LESSER: &str = "Keeps the lesser. A NaN loses to a number";
const FLOAT_GREATER: &str = "Keeps the greater. A NaN loses to a number";

const SHARED_ATOMICS_64: Condition = Condition {
    what: "the feature `shared_atomics64`",
    holds: |target| target.features.shared_atomics64,
};
const SHARED_FLOATS: Condition = Condition {
    what: "the feature `shared_float_atomics`",
    holds: |target| target.features.shared_float_atomics,
};
/// The lowering turns the feature off for a kernel that mixes them (`mixes_float_atomics`).
const UNMIXED_SHARED_FLOATS: Condition = Condition {
    what: "the feature `shared_float_atomics`, on an allocation with no compare-exchange or \
           integer atomics",
    ..SHARED_FLOATS
};

rows! {
    ROWS:

    LOAD_32 = atomic!("load" on "u32, i32, f32", AtomicLoad [], READS);
    LOAD_64 = atomic!("load" on "u64, i64, f64", AtomicLoad [Int64Atomics], READS);
    STORE_32 = atomic!("store" on "u32, i32, f32", AtomicStore [], WRITES);
    STORE_64 = atomic!("store" on "u64, i64, f64", AtomicStore [Int64Atomics], WRITES);
    SWAP_32 = atomic!("swap" on "u32, i32, f32", AtomicExchange [], SWAPS);
    SWAP_64 = atomic!("swap" on "u64, i64, f64", AtomicExchange [Int64Atomics], SWAPS);
    COMPARE_32 =
        atomic!("compare_exchange" on "u32, i32, f32", AtomicCompareExchange [], EXCHANGES);
    COMPARE_64 = atomic!(
        "compare_exchange" on "u64, i64, f64", AtomicCompareExchange [Int64Atomics], EXCHANGES
    );

    ADD_32 = atomic!("fetch_add" on "u32, i32", AtomicIAdd [], "Adds, wrapping");
    ADD_64 = atomic!("fetch_add" on "u64, i64", AtomicIAdd [Int64Atomics], ADD_32.meaning);
    SUB_32 = atomic!("fetch_sub" on "u32, i32", AtomicISub [], "Subtracts, wrapping");
    SUB_64 = atomic!("fetch_sub" on "u64, i64", AtomicISub [Int64Atomics], SUB_32.meaning);
    AND_32 = atomic!("fetch_and" on "u32, i32", AtomicAnd [], "Bitwise and");
    AND_64 = atomic!("fetch_and" on "u64, i64", AtomicAnd [Int64Atomics], AND_32.meaning);
    OR_32 = atomic!("fetch_or" on "u32, i32", AtomicOr [], "Bitwise or");
    OR_64 = atomic!("fetch_or" on "u64, i64", AtomicOr [Int64Atomics], OR_32.meaning);
    XOR_32 = atomic!("fetch_xor" on "u32, i32", AtomicXor [], "Bitwise exclusive or");
    XOR_64 = atomic!("fetch_xor" on "u64, i64", AtomicXor [Int64Atomics], XOR_32.meaning);
    UMIN_32 = atomic!("fetch_min" on "u32", AtomicUMin [], LESSER);
    UMIN_64 = atomic!("fetch_min" on "u64", AtomicUMin [Int64Atomics], LESSER);
    UMAX_32 = atomic!("fetch_max" on "u32", AtomicUMax [], GREATER);
    UMAX_64 = atomic!("fetch_max" on "u64", AtomicUMax [Int64Atomics], GREATER);
    SMIN_32 = atomic!("fetch_min" on "i32", AtomicSMin [], LESSER);
    SMIN_64 = atomic!("fetch_min" on "i64", AtomicSMin [Int64Atomics], LESSER);
    SMAX_32 = atomic!("fetch_max" on "i32", AtomicSMax [], GREATER);
    SMAX_64 = atomic!("fetch_max" on "i64", AtomicSMax [Int64Atomics], GREATER);

    NAND = Draft::new(
        "Atomic::{fetch_nand, update, try_update, fetch_update}",
        "A loop of `compare_exchange`",
    );

    HALF = Draft::new(
        "Atomic<f16>::{load, store, swap, compare_exchange}",
        "Works on the word that holds the value, and keeps the other half",
    )
    .both(Core(Op::AtomicCompareExchange).with(&[]))
    .otherwise(Refused);

    // The portable body of float arithmetic is a loop of compare-exchanges, which on an `f64` needs
    // 64-bit atomics.
    FADD_16 = atomic!("fetch_add" on "f16", AtomicFAddEXT [AtomicFloat16AddEXT], FLOAT_SUM)
        .otherwise(Portable);
    FADD_32 = atomic!("fetch_add" on "f32", AtomicFAddEXT [AtomicFloat32AddEXT], FLOAT_SUM)
        .otherwise(Portable);
    FADD_64 = atomic!("fetch_add" on "f64", AtomicFAddEXT [AtomicFloat64AddEXT], FLOAT_SUM)
        .otherwise(PortableWith(&[Int64Atomics]));
    FMIN_16 = atomic!("fetch_min" on "f16", AtomicFMinEXT [AtomicFloat16MinMaxEXT], FLOAT_LESSER)
        .otherwise(Portable);
    FMIN_32 = atomic!("fetch_min" on "f32", AtomicFMinEXT [AtomicFloat32MinMaxEXT], FLOAT_LESSER)
        .otherwise(Portable);
    FMIN_64 = atomic!("fetch_min" on "f64", AtomicFMinEXT [AtomicFloat64MinMaxEXT], FLOAT_LESSER)
        .otherwise(PortableWith(&[Int64Atomics]));
    FMAX_16 = atomic!("fetch_max" on "f16", AtomicFMaxEXT [AtomicFloat16MinMaxEXT], FLOAT_GREATER)
        .otherwise(Portable);
    FMAX_32 = atomic!("fetch_max" on "f32", AtomicFMaxEXT [AtomicFloat32MinMaxEXT], FLOAT_GREATER)
        .otherwise(Portable);
    FMAX_64 = atomic!("fetch_max" on "f64", AtomicFMaxEXT [AtomicFloat64MinMaxEXT], FLOAT_GREATER)
        .otherwise(PortableWith(&[Int64Atomics]));

    // In workgroup memory an access needs one of these rows too.
    SHARED_LONG =
        Draft::new("shared::<Atomic<u64, i64, f64>>", "The 64-bit rows above, in workgroup memory")
            .vulkan(Core(Op::AtomicCompareExchange).when(&[Int64Atomics], SHARED_ATOMICS_64))
            .kernel(Core(Op::AtomicCompareExchange).with(&[Int64Atomics]))
            .otherwise(Refused);

    SHARED_FLOAT = Draft::new(
        "shared::<Atomic<f32, f64>>",
        "The `f32` and `f64` arithmetic above, in workgroup memory",
    )
    .vulkan(Core(Op::AtomicFAddEXT).when(&[], UNMIXED_SHARED_FLOATS))
    .kernel(Core(Op::AtomicFAddEXT).when(&[], SHARED_FLOATS))
    .otherwise(Portable);

    SHARED_HALF =
        Draft::new("shared::<Atomic<f16>>", "The `f16` arithmetic above, in workgroup memory")
            .kernel(Core(Op::AtomicFAddEXT).when(&[], SHARED_FLOATS))
            .otherwise(Portable);

    FENCE = Draft::new(
        "atomic::{fence, fence_within}",
        "Orders an invocation's accesses to memory, and waits for nobody",
    )
    .names(&["__spirv_MemoryBarrier"])
    .both(Core(Op::MemoryBarrier).with(&[]))
    .otherwise(Refused);
}

/// The row of an operation on a type of the IR, in which an `f16` is an `I16`.
pub fn of(op: AtomicOp, ty: Type) -> &'static Row {
    let by_width = |of_16, of_32, of_64| match ty.bytes() {
        2 => of_16,
        8 => of_64,
        _ => of_32,
    };
    match op {
        AtomicOp::Load => by_width(&HALF, &LOAD_32, &LOAD_64),
        AtomicOp::Store => by_width(&HALF, &STORE_32, &STORE_64),
        AtomicOp::Exchange => by_width(&HALF, &SWAP_32, &SWAP_64),
        AtomicOp::CompareExchange(_) => by_width(&HALF, &COMPARE_32, &COMPARE_64),
        AtomicOp::Add => by_width(&HALF, &ADD_32, &ADD_64),
        AtomicOp::Sub => by_width(&HALF, &SUB_32, &SUB_64),
        AtomicOp::And => by_width(&HALF, &AND_32, &AND_64),
        AtomicOp::Or => by_width(&HALF, &OR_32, &OR_64),
        AtomicOp::Xor => by_width(&HALF, &XOR_32, &XOR_64),
        AtomicOp::UMin => by_width(&HALF, &UMIN_32, &UMIN_64),
        AtomicOp::UMax => by_width(&HALF, &UMAX_32, &UMAX_64),
        AtomicOp::SMin => by_width(&HALF, &SMIN_32, &SMIN_64),
        AtomicOp::SMax => by_width(&HALF, &SMAX_32, &SMAX_64),
        AtomicOp::FAdd => by_width(&FADD_16, &FADD_32, &FADD_64),
        AtomicOp::FMin => by_width(&FMIN_16, &FMIN_32, &FMIN_64),
        AtomicOp::FMax => by_width(&FMAX_16, &FMAX_32, &FMAX_64),
    }
}
