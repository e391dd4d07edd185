//! The facts about SPIR-V: the instruction behind each operation, and what each capability takes.

use rspirv::spirv::{Capability, GlslStd450Op as Glsl, Op as Code, OpenclStd100Op as OpenCl};
use spirl_targets::Target;

use crate::ir::{Binary, Compare, Convert, Type, Unary};
use crate::workarounds::floats;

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
        match self {
            Core(FAdd | FSub | FMul | FDiv | FNegate) | Extended(Glsl::Fma, _) => true,
            Core(code) => floats::may_cancel(code),
            Extended(..) => false,
        }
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
        Unary::InverseSqrt => Extended(Glsl::InverseSqrt, OpenCl::rsqrt),
        Unary::Exp2 => Extended(Glsl::Exp2, OpenCl::exp2),
        Unary::Log2 => Extended(Glsl::Log2, OpenCl::log2),
        Unary::Sin => Extended(Glsl::Sin, OpenCl::sin),
        Unary::Cos => Extended(Glsl::Cos, OpenCl::cos),
    }
}

/// A function of `OpenCL.std`, and the hardware's own approximation of it. OpenCL does not bound
/// the accuracy of that, and has it for `F32` only.
struct Approximation {
    accurate: OpenCl,
    native: OpenCl,
}

const APPROXIMATIONS: [Approximation; 4] = [
    Approximation {
        accurate: OpenCl::exp2,
        native: OpenCl::native_exp2,
    },
    Approximation {
        accurate: OpenCl::log2,
        native: OpenCl::native_log2,
    },
    Approximation {
        accurate: OpenCl::sin,
        native: OpenCl::native_sin,
    },
    Approximation {
        accurate: OpenCl::cos,
        native: OpenCl::native_cos,
    },
];

/// A function's approximation if it has one, and otherwise itself.
pub(super) fn fast(function: OpenCl) -> OpenCl {
    match APPROXIMATIONS.iter().find(|it| it.accurate == function) {
        Some(approximation) => approximation.native,
        None => function,
    }
}

/// The inverse of [`fast`].
pub(crate) fn accurate(function: OpenCl) -> OpenCl {
    match APPROXIMATIONS.iter().find(|it| it.native == function) {
        Some(approximation) => approximation.accurate,
        None => function,
    }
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

/// One of a target's [`Features`](spirl_targets::Features), as an error message needs it.
pub(super) struct Feature {
    pub is_present: bool,
    /// What a kernel needs it for.
    pub purpose: &'static str,
    pub name: &'static str,
}

/// The feature that a target must have for a module to declare a capability.
///
/// `Float16` comes with what uses it: a matrix shape, an atomic's capability, or the feature
/// `float16`.
pub(super) fn feature(capability: Capability, target: &Target) -> Option<Feature> {
    use Capability::*;
    let has = &target.features;
    Some(match capability {
        Int8 | StorageBuffer8BitAccess => Feature {
            is_present: has.int8,
            purpose: "8-bit integers",
            name: "int8",
        },
        Int16 | StorageBuffer16BitAccess => Feature {
            is_present: has.int16,
            purpose: "16-bit numbers",
            name: "int16",
        },
        Float64 => Feature {
            is_present: has.float64,
            purpose: "`f64`",
            name: "float64",
        },
        RoundingModeRTE => Feature {
            is_present: has.float16,
            purpose: "conversions of `f16`",
            name: "float16",
        },
        // Every Vulkan device has this much, but wgpu does not.
        GroupNonUniform if target.uses_descriptors => Feature {
            is_present: has.subgroup_operations,
            purpose: "subgroups",
            name: "subgroup_operations",
        },
        GroupNonUniformVote | GroupNonUniformShuffle => Feature {
            is_present: has.subgroup_operations,
            purpose: "subgroup votes and shuffles",
            name: "subgroup_operations",
        },
        _ => return None,
    })
}
