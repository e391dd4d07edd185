//! Conversions of floats, and arithmetic on `bf16`.

use rspirv::spirv::Op;
use spirl_targets::Capability::{BFloat16ConversionINTEL, Float8EXT, TensorFloat32RoundingINTEL};
use spirl_targets::TargetInternals;

use super::{Condition, Draft, Opcode::Core};

const HAS_HALVES: Condition = Condition {
    what: "conversions of `f16`, and 8-bit integers",
    holds: |target| target.features.float16 && target.features.int8,
};

const PREFERS_PAIRS: Condition = Condition {
    what: "NVIDIA's driver",
    holds: |target| target.features.float16 && target.quirks().rounds_halves_in_pairs,
};

rows! {
    ROWS:

    // Without the instructions, these six are a few integer operations, which no kernel marked
    // `native` should refuse.
    TO_BF16 = Draft::new("bf16::from_f32", "The nearest `bf16`, with ties to even")
        .names(&["__spirv_ConvertFToBF16INTEL"])
        .kernel(Core(Op::ConvertFToBF16INTEL).with(&[BFloat16ConversionINTEL]));
    FROM_BF16 = Draft::new("bf16::to_f32", "The same value as an `f32`")
        .names(&["__spirv_ConvertBF16ToFINTEL"])
        .kernel(Core(Op::ConvertBF16ToFINTEL).with(&[BFloat16ConversionINTEL]));
    TO_TF32 = Draft::new("tf32::from_f32", "The nearest `tf32`, with ties to even")
        .names(&["__spirv_RoundFToTF32INTEL"])
        .kernel(Core(Op::RoundFToTF32INTEL).with(&[TensorFloat32RoundingINTEL]));
    TO_HALVES = Draft::new("Vector::<f16, N>::from_array", "Rounds two `f32`s to the `f16`s of a word")
        .vulkan(Core(Op::FConvert).when(&[], PREFERS_PAIRS));
    FROM_E4M3 = Draft::new("E4M3::to_f32", "The same value as an `f32`")
        .vulkan(Core(Op::FConvert).when(&[Float8EXT], HAS_HALVES));
    FROM_E5M2 = Draft::new("E5M2::to_f32", "The same value as an `f32`")
        .vulkan(Core(Op::FConvert).when(&[Float8EXT], HAS_HALVES));

    ABS = Draft::new("bf16::abs", "Clears the sign bit").names(&["__clc_fabs"]);
    MIN = Draft::new("bf16::min", "The lesser. A NaN loses to a number").names(&["__clc_fmin"]);
    MAX = Draft::new("bf16::max", "The greater. A NaN loses to a number").names(&["__clc_fmax"]);
    FMA = Draft::new("bf16::mul_add", "`a * b + c`, rounded once").names(&["__clc_fma"]);

    VECTOR = Draft::new("Vector::{map, zip_with, cast}", "Any of the above, element by element");
}
