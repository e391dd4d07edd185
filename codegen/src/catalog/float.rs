//! Conversions of floats, and arithmetic on `bf16`.

use rspirv::spirv::Op;
use spirl_targets::Capability::{BFloat16ConversionINTEL, TensorFloat32RoundingINTEL};

use super::{Draft, Opcode::Core};

rows! {
    ROWS:

    // Without the instructions, these three are a few integer operations, which no kernel marked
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

    ABS = Draft::new("bf16::abs", "Clears the sign bit").names(&["__clc_fabs"]);
    MIN = Draft::new("bf16::min", "The lesser. A NaN loses to a number").names(&["__clc_fmin"]);
    MAX = Draft::new("bf16::max", "The greater. A NaN loses to a number").names(&["__clc_fmax"]);
    FMA = Draft::new("bf16::mul_add", "`a * b + c`, rounded once").names(&["__clc_fma"]);

    VECTOR = Draft::new("Vector::{map, zip_with, cast}", "Any of the above, element by element");
}
