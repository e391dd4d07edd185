//! The facts about SPIR-V: the instruction behind each operation, and what each capability takes.

use rspirv::spirv::{Capability, GlslStd450Op as Glsl, Op as Code, OpenclStd100Op as OpenCl};
use spirl_targets::Target;

use crate::ir::{Binary, Compare, Convert, Type, Unary};

/// An instruction whose operands are the operation's, in order.
#[derive(Clone, Copy)]
pub(super) enum Opcode {
    Core(Code),
    /// One from the dialect's extended set.
    Extended(Glsl, OpenCl),
}
use Opcode::{Core, Extended};

pub(super) const MUL_ADD: Opcode = Extended(Glsl::Fma, OpenCl::fma);

impl Opcode {
    /// Whether a driver may fuse or reorder it, unless it is marked `NoContraction`.
    pub(super) fn contracts(self) -> bool {
        use Code::*;
        // Mesa takes a conversion and its inverse to cancel, as in `n as f32 as u32`.
        matches!(
            self,
            Core(FConvert | ConvertUToF | ConvertSToF | ConvertFToU | ConvertFToS)
        ) || matches!(
            self,
            Core(FAdd | FSub | FMul | FDiv | FNegate) | Extended(Glsl::Fma, OpenCl::fma)
        )
    }
}

pub(super) fn unary(op: Unary, ty: Type) -> Opcode {
    match op {
        Unary::Not if ty == Type::Bool => Core(Code::LogicalNot),
        Unary::Not => Core(Code::Not),
        Unary::CountOnes => Core(Code::BitCount),
        Unary::ReverseBits => Core(Code::BitReverse),
        // OpenCL's counts from the other end, which the emitter undoes.
        Unary::HighestBit => Extended(Glsl::FindUMsb, OpenCl::clz),
        Unary::FNeg => Core(Code::FNegate),
        Unary::FAbs => Extended(Glsl::FAbs, OpenCl::fabs),
        Unary::Floor => Extended(Glsl::Floor, OpenCl::floor),
        Unary::Ceil => Extended(Glsl::Ceil, OpenCl::ceil),
        Unary::Trunc => Extended(Glsl::Trunc, OpenCl::trunc),
        Unary::RoundEven => Extended(Glsl::RoundEven, OpenCl::rint),
        Unary::Sqrt => Extended(Glsl::Sqrt, OpenCl::sqrt),
        Unary::Exp2 => Extended(Glsl::Exp2, OpenCl::exp2),
        Unary::Log2 => Extended(Glsl::Log2, OpenCl::log2),
        Unary::Sin => Extended(Glsl::Sin, OpenCl::sin),
        Unary::Cos => Extended(Glsl::Cos, OpenCl::cos),
    }
}

/// Each function, and the hardware's own approximation of it, whose accuracy OpenCL does not bound.
const APPROXIMATIONS: [(OpenCl, OpenCl); 4] = [
    (OpenCl::exp2, OpenCl::native_exp2),
    (OpenCl::log2, OpenCl::native_log2),
    (OpenCl::sin, OpenCl::native_sin),
    (OpenCl::cos, OpenCl::native_cos),
];

/// A function's approximation, if it has one. Those exist for `F32` only.
pub(super) fn fast(op: OpenCl) -> OpenCl {
    APPROXIMATIONS
        .iter()
        .find(|&&(accurate, _)| accurate == op)
        .map_or(op, |&(_, native)| native)
}

/// The inverse of [`fast`].
pub(super) fn accurate(op: OpenCl) -> OpenCl {
    APPROXIMATIONS
        .iter()
        .find(|&&(_, native)| native == op)
        .map_or(op, |&(accurate, _)| accurate)
}

pub(super) fn binary(op: Binary, ty: Type) -> Opcode {
    match op {
        Binary::Add => Core(Code::IAdd),
        Binary::Sub => Core(Code::ISub),
        Binary::Mul => Core(Code::IMul),
        Binary::UDiv => Core(Code::UDiv),
        Binary::URem => Core(Code::UMod),
        Binary::SDiv => Core(Code::SDiv),
        Binary::And if ty == Type::Bool => Core(Code::LogicalAnd),
        Binary::Or if ty == Type::Bool => Core(Code::LogicalOr),
        Binary::Xor if ty == Type::Bool => Core(Code::LogicalNotEqual),
        Binary::And => Core(Code::BitwiseAnd),
        Binary::Or => Core(Code::BitwiseOr),
        Binary::Xor => Core(Code::BitwiseXor),
        Binary::Shl => Core(Code::ShiftLeftLogical),
        Binary::UShr => Core(Code::ShiftRightLogical),
        Binary::SShr => Core(Code::ShiftRightArithmetic),
        Binary::UMin => Extended(Glsl::UMin, OpenCl::u_min),
        Binary::UMax => Extended(Glsl::UMax, OpenCl::u_max),
        Binary::SMin => Extended(Glsl::SMin, OpenCl::s_min),
        Binary::SMax => Extended(Glsl::SMax, OpenCl::s_max),
        Binary::FAdd => Core(Code::FAdd),
        Binary::FSub => Core(Code::FSub),
        Binary::FMul => Core(Code::FMul),
        Binary::FDiv => Core(Code::FDiv),
        Binary::FMin => Extended(Glsl::NMin, OpenCl::fmin),
        Binary::FMax => Extended(Glsl::NMax, OpenCl::fmax),
    }
}

pub(super) fn compare(op: Compare) -> Opcode {
    Core(match op {
        Compare::Eq => Code::IEqual,
        Compare::Ne => Code::INotEqual,
        Compare::ULt => Code::ULessThan,
        Compare::ULe => Code::ULessThanEqual,
        Compare::SLt => Code::SLessThan,
        Compare::SLe => Code::SLessThanEqual,
        Compare::FEq => Code::FOrdEqual,
        Compare::FNe => Code::FUnordNotEqual,
        Compare::FLt => Code::FOrdLessThan,
        Compare::FLe => Code::FOrdLessThanEqual,
    })
}

/// The conversions of `f16` take a bitcast as well.
pub(super) fn convert(op: Convert) -> Code {
    match op {
        Convert::Unsigned => Code::UConvert,
        Convert::Signed => Code::SConvert,
        Convert::Bits => Code::Bitcast,
        Convert::Float | Convert::FromHalf | Convert::ToHalf => Code::FConvert,
        Convert::FromUnsigned => Code::ConvertUToF,
        Convert::FromSigned => Code::ConvertSToF,
        Convert::ToUnsigned => Code::ConvertFToU,
        Convert::ToSigned => Code::ConvertFToS,
    }
}

/// The capability that an instruction needs, beyond those of its types.
pub(super) fn capability(code: Code) -> Option<Capability> {
    match code {
        Code::GroupNonUniformAny | Code::GroupNonUniformAll => {
            Some(Capability::GroupNonUniformVote)
        }
        Code::GroupNonUniformShuffle => Some(Capability::GroupNonUniformShuffle),
        _ => None,
    }
}

/// The extension that brings a capability to SPIR-V 1.5.
pub(super) fn extension(capability: Capability) -> Option<&'static str> {
    match capability {
        Capability::FloatControls2 => Some("SPV_KHR_float_controls2"),
        Capability::CooperativeMatrixKHR => Some("SPV_KHR_cooperative_matrix"),
        Capability::BFloat16TypeKHR | Capability::BFloat16CooperativeMatrixKHR => {
            Some("SPV_KHR_bfloat16")
        }
        _ => None,
    }
}

/// If a target does not cover a capability: what a kernel needs it for, and the name of the
/// feature.
///
/// `Float16` comes with what uses it: a matrix shape, an atomic's capability, or the feature
/// `float16`.
pub(super) fn missing(
    capability: Capability,
    target: &Target,
) -> Option<(&'static str, &'static str)> {
    use Capability::*;
    let features = target.features;
    let (present, purpose, feature) = match capability {
        Int8 | StorageBuffer8BitAccess => (features.int8, "8-bit integers", "int8"),
        Int16 | StorageBuffer16BitAccess => (features.int16, "16-bit numbers", "int16"),
        Float64 => (features.float64, "`f64`", "float64"),
        RoundingModeRTE => (features.float16, "conversions of `f16`", "float16"),
        GroupNonUniform if target.uses_descriptors => (
            features.subgroup_operations,
            "subgroups",
            "subgroup_operations",
        ),
        GroupNonUniformVote | GroupNonUniformShuffle => (
            features.subgroup_operations,
            "subgroup votes and shuffles",
            "subgroup_operations",
        ),
        _ => return None,
    };
    (!present).then_some((purpose, feature))
}
