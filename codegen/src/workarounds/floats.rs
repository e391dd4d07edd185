//! How the emitter writes float instructions and literals. The passes for floats are
//! [`infinities`](super::infinities) and [`roundings`](super::roundings).

use rspirv::spirv::{Op as Code, OpenclStd100Op};
use spirl_targets::{Target, TargetInternals};

use crate::ir::Type;
use crate::spirv::table;

/// Whether an instruction is a conversion, which must be marked `NoContraction` as arithmetic is.
///
/// - **Driver:** Mesa, seen in 26.2.
/// - **Fault:** it takes a conversion and its inverse to cancel, as in `n as f32 as u32`.
/// - **Tests:** `conversions_are_marked_exact`. On the driver, `a_cast_to_a_float_and_back_rounds`
///   in `tests/regressions.rs`.
pub fn may_cancel(code: Code) -> bool {
    use Code::*;
    matches!(
        code,
        FConvert | ConvertUToF | ConvertSToF | ConvertFToU | ConvertFToS
    )
}

/// The function of `OpenCL.std` to emit for `function`: itself, or the accurate one that it
/// approximates.
///
/// - **Driver:** Intel's runtime for CPUs, seen in 2026.2.
/// - **Fault:** its `native_` functions are far less accurate than a GPU's. Without AVX-512,
///   `native_exp2(-12)` is wrong in its fifth digit.
/// - **Tests:** `coarse_approximations_are_not_used`. On the driver,
///   `approximations_are_close_and_tanh_ends_at_one` in `tests/intrinsics/float.rs`.
pub fn accurate_enough(target: &Target, function: OpenclStd100Op) -> OpenclStd100Op {
    if target.quirks().faults.approximates_coarsely {
        table::accurate(function)
    } else {
        function
    }
}

/// Whether a constant must be written as an integer, and cast to its type at run time.
///
/// - **Driver:** wgpu, which every module with descriptors is made for.
/// - **Fault:** it refuses a literal that is infinite or NaN.
/// - **Test:** `wgpu_gets_only_finite_literals`.
pub fn needs_bitcast(target: &Target, ty: Type, bits: u64) -> bool {
    target.uses_descriptors && ty == Type::F32 && !f32::from_bits(bits as u32).is_finite()
}

#[cfg(test)]
mod tests {
    use spirl_targets::Driver;

    use super::*;
    use crate::build::testing::{input, kernel, output, spirv_text, with_driver};
    use crate::ir::{Convert, Unary};

    #[test]
    fn conversions_are_marked_exact() {
        let kernel = kernel(|b| {
            let float = input(b, Type::I32).convert(Convert::FromUnsigned, Type::F32);
            output(float.convert(Convert::ToUnsigned, Type::I32));
        });
        let text = spirv_text(&kernel, &Target::vulkan());
        assert_eq!(text.matches("NoContraction").count(), 2, "{text}");
    }

    #[test]
    fn coarse_approximations_are_not_used() {
        let mut kernel = kernel(|b| output(input(b, Type::F32).unary(Unary::Exp2)));
        kernel.fast_math = true;
        assert!(spirv_text(&kernel, &Target::bmg()).contains("native_exp2"));
        let text = spirv_text(&kernel, &with_driver(Target::bmg(), Driver::IntelCpu));
        assert!(
            text.contains(" exp2") && !text.contains("native_"),
            "{text}"
        );
    }

    #[test]
    fn wgpu_gets_only_finite_literals() {
        let kernel = kernel(|b| {
            let infinity = b.constant(Type::F32, f32::INFINITY.to_bits().into());
            b.local(infinity);
        });
        assert!(spirv_text(&kernel, &Target::wgpu()).contains("OpBitcast"));
        assert!(!spirv_text(&kernel, &Target::vulkan()).contains("OpBitcast"));
    }
}
