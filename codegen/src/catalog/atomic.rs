//! Atomics and fences.

use rspirv::spirv::Op as Code;
use spirl_targets::Capability::{self, *};
use spirl_targets::Target;

use super::{Opcode::Core, Otherwise, Row};
use crate::ir::{Type, intrinsic::AtomicOp};

const fn row(
    rust: &'static str,
    names: &'static [&'static str],
    meaning: &'static str,
    code: Code,
    needs: &'static [Capability],
    otherwise: Otherwise,
) -> Row {
    Row {
        rust,
        names,
        meaning,
        vulkan: Core(code).with(needs),
        kernel: Core(code).with(needs),
        otherwise,
    }
}

macro_rules! atomics {
    (
        [$($int:ident $op:pat, $code:ident $short:literal $long:literal $method:literal $meaning:literal;)*]
        [$($float:ident $float_op:pat, $float_code:ident $needs:tt $float_method:literal $float_meaning:literal;)*]
    ) => {
        $(static $int: [Row; 2] = {
            const NAMES: &[&str] = &[concat!("__spirv_", stringify!($code))];
            [
                row(concat!("Atomic<", $short, ">::", $method), NAMES, $meaning, Code::$code, &[], Otherwise::Refused),
                row(concat!("Atomic<", $long, ">::", $method), NAMES, $meaning, Code::$code, &[Int64Atomics], Otherwise::Refused),
            ]
        };)*

        $(static $float: [Row; 3] = {
            const NAMES: &[&str] = &[concat!("__spirv_", stringify!($float_code))];
            const NEEDS: [Capability; 3] = $needs;
            const WIDE: Otherwise = Otherwise::PortableWith(&[Int64Atomics]);
            let (meaning, code) = ($float_meaning, Code::$float_code);
            [
                row(concat!("Atomic<f16>::", $float_method), NAMES, meaning, code, &[NEEDS[0]], Otherwise::Portable),
                row(concat!("Atomic<f32>::", $float_method), NAMES, meaning, code, &[NEEDS[1]], Otherwise::Portable),
                row(concat!("Atomic<f64>::", $float_method), NAMES, meaning, code, &[NEEDS[2]], WIDE),
            ]
        };)*

        /// The row of an operation on a type of the IR.
        pub fn of(op: AtomicOp, ty: Type) -> &'static Row {
            use AtomicOp::*;
            match op {
                $($float_op => &$float[ty.bytes().ilog2() as usize - 1],)*
                _ if ty == Type::I16 => &HALF,
                $($op => &$int[usize::from(ty.bytes() == 8)],)*
            }
        }

        pub static ROWS: &[&Row] = &[
            $(&$int[0], &$int[1],)* &NAND, &HALF, $(&$float[0], &$float[1], &$float[2],)*
            &SHARED_LONG, &SHARED_FLOAT, &SHARED_HALF, &FENCE,
        ];
    };
}

atomics! {
    [
        LOAD Load, AtomicLoad "u32, i32, f32" "u64, i64, f64" "load" "Reads the value";
        STORE Store, AtomicStore "u32, i32, f32" "u64, i64, f64" "store" "Writes the value";
        SWAP Exchange, AtomicExchange "u32, i32, f32" "u64, i64, f64" "swap" "Writes the value, and gives the one before";
        COMPARE CompareExchange(_), AtomicCompareExchange "u32, i32, f32" "u64, i64, f64" "compare_exchange"
            "Writes the value if the one before has the expected bits";
        ADD Add, AtomicIAdd "u32, i32" "u64, i64" "fetch_add" "Adds, wrapping";
        SUB Sub, AtomicISub "u32, i32" "u64, i64" "fetch_sub" "Subtracts, wrapping";
        AND And, AtomicAnd "u32, i32" "u64, i64" "fetch_and" "Bitwise and";
        OR Or, AtomicOr "u32, i32" "u64, i64" "fetch_or" "Bitwise or";
        XOR Xor, AtomicXor "u32, i32" "u64, i64" "fetch_xor" "Bitwise exclusive or";
        UMIN UMin, AtomicUMin "u32" "u64" "fetch_min" "Keeps the lesser";
        UMAX UMax, AtomicUMax "u32" "u64" "fetch_max" "Keeps the greater";
        SMIN SMin, AtomicSMin "i32" "i64" "fetch_min" "Keeps the lesser";
        SMAX SMax, AtomicSMax "i32" "i64" "fetch_max" "Keeps the greater";
    ]
    [
        FADD FAdd, AtomicFAddEXT [AtomicFloat16AddEXT, AtomicFloat32AddEXT, AtomicFloat64AddEXT]
            "fetch_add" "Adds. `fetch_sub` adds the negation";
        FMIN FMin, AtomicFMinEXT [AtomicFloat16MinMaxEXT, AtomicFloat32MinMaxEXT, AtomicFloat64MinMaxEXT]
            "fetch_min" "Keeps the lesser. A NaN loses to a number";
        FMAX FMax, AtomicFMaxEXT [AtomicFloat16MinMaxEXT, AtomicFloat32MinMaxEXT, AtomicFloat64MinMaxEXT]
            "fetch_max" "Keeps the greater. A NaN loses to a number";
    ]
}

static NAND: Row = Row {
    rust: "Atomic::{fetch_nand, update, try_update, fetch_update}",
    names: &[],
    meaning: "A loop of `compare_exchange`",
    vulkan: None,
    kernel: None,
    otherwise: Otherwise::Library,
};

static HALF: Row = row(
    "Atomic<f16>::{load, store, swap, compare_exchange}",
    &[],
    "Works on the word that holds the value, and keeps the other half",
    Code::AtomicCompareExchange,
    &[],
    Otherwise::Refused,
);

pub static SHARED_LONG: Row = Row {
    rust: "shared::<Atomic<u64, i64, f64>>",
    names: &[],
    meaning: "The 64-bit rows above, in workgroup memory",
    vulkan: Core(Code::AtomicCompareExchange).when(
        &[Int64Atomics],
        ("the feature `shared_atomics64`", |target| {
            target.features.shared_atomics64
        }),
    ),
    kernel: Core(Code::AtomicCompareExchange).with(&[Int64Atomics]),
    otherwise: Otherwise::Refused,
};

const IN_SHARED: (&str, fn(&Target) -> bool) = ("the feature `shared_float_atomics`", |target| {
    target.features.shared_float_atomics
});

pub static SHARED_FLOAT: Row = Row {
    rust: "shared::<Atomic<f32, f64>>",
    names: &[],
    meaning: "The `f32` and `f64` arithmetic above, in workgroup memory",
    vulkan: Core(Code::AtomicFAddEXT).when(
        &[],
        (
            "the feature `shared_float_atomics`, on an allocation with no compare-exchange or \
             integer atomics",
            |target| target.features.shared_float_atomics,
        ),
    ),
    kernel: Core(Code::AtomicFAddEXT).when(&[], IN_SHARED),
    otherwise: Otherwise::Portable,
};

pub static SHARED_HALF: Row = Row {
    rust: "shared::<Atomic<f16>>",
    names: &[],
    meaning: "The `f16` arithmetic above, in workgroup memory",
    vulkan: None,
    kernel: Core(Code::AtomicFAddEXT).when(&[], IN_SHARED),
    otherwise: Otherwise::Portable,
};

pub static FENCE: Row = row(
    "atomic::{fence, fence_within}",
    &["__spirv_MemoryBarrier"],
    "Orders an invocation's accesses to memory, and waits for nobody",
    Code::MemoryBarrier,
    &[],
    Otherwise::Refused,
);
