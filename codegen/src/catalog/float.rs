//! Conversions of floats, the device's approximations, and vectors.

#![allow(missing_docs)]

use rspirv::spirv::{GlslStd450Op, Op as Code, OpenclStd100Op};
use spirl_targets::Capability::{BFloat16ConversionINTEL, TensorFloat32RoundingINTEL};

use super::{Opcode, Otherwise, Row};

pub static ROWS: [&Row; 10] = [
    &TO_BF16, &FROM_BF16, &TO_TF32, &ABS, &MIN, &MAX, &FMA, &TANH, &EXP2, &VECTOR,
];

// Without the instruction, these two are a few integer operations, which no kernel marked `native`
// should refuse.
pub static TO_BF16: Row = Row {
    kernel: Opcode::Core(Code::ConvertFToBF16INTEL).with(&[BFloat16ConversionINTEL]),
    ..Row::library(
        "bf16::from_f32",
        &["__spirv_ConvertFToBF16INTEL"],
        "The nearest `bf16`, with ties to even",
    )
};

pub static FROM_BF16: Row = Row {
    kernel: Opcode::Core(Code::ConvertBF16ToFINTEL).with(&[BFloat16ConversionINTEL]),
    ..Row::library(
        "bf16::to_f32",
        &["__spirv_ConvertBF16ToFINTEL"],
        "The same value as an `f32`",
    )
};

pub static TO_TF32: Row = Row {
    kernel: Opcode::Core(Code::RoundFToTF32INTEL).with(&[TensorFloat32RoundingINTEL]),
    ..Row::library(
        "tf32::from_f32",
        &["__spirv_RoundFToTF32INTEL"],
        "The nearest `tf32`, with ties to even",
    )
};

static ABS: Row = Row::library("bf16::abs", &["__clc_fabs"], "Clears the sign bit");
static MIN: Row = Row::library(
    "bf16::min",
    &["__clc_fmin"],
    "The lesser. A NaN loses to a number",
);
static MAX: Row = Row::library(
    "bf16::max",
    &["__clc_fmax"],
    "The greater. A NaN loses to a number",
);
static FMA: Row = Row::library("bf16::mul_add", &["__clc_fma"], "`a * b + c`, rounded once");

pub static TANH: Row = Row {
    rust: "native::tanh",
    names: &["__clc_native_tanh"],
    meaning: "The device's hyperbolic tangent, made to end at ±1",
    vulkan: Opcode::Glsl(GlslStd450Op::Tanh).with(&[]),
    kernel: Opcode::OpenCl(OpenclStd100Op::tanh).with(&[]),
    otherwise: Otherwise::Portable,
};

pub static EXP2: Row = Row {
    rust: "native::exp2",
    names: &["__clc_native_exp2"],
    meaning: "The device's power of two",
    vulkan: Opcode::Glsl(GlslStd450Op::Exp2).with(&[]),
    kernel: Opcode::OpenCl(OpenclStd100Op::native_exp2).with(&[]),
    otherwise: Otherwise::Portable,
};

static VECTOR: Row = Row::library(
    "Vector::{map, zip_with, cast}",
    &[],
    "Any of the above, element by element",
);
