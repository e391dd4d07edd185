//! Barriers, reductions and scans among the lanes of a subgroup.

use spirl_targets::{Target, TargetInternals};

use crate::build::Val;
use crate::ir::intrinsic::Reduction;
use crate::ir::{Compare, Scope};

/// The most lanes that lavapipe has.
const WIDEST_SIMD_REGISTER: u32 = 16;

/// Whether a barrier may wait for its scope. If not, it must only order memory.
///
/// That is enough where the lanes are those of one SIMD register, which never run apart. A saved
/// module with more lanes is not running on lavapipe, and may be on a GPU whose lanes do.
///
/// - **Driver:** lavapipe, seen in 26.2.
/// - **Fault:** it takes a subgroup's barrier for the whole workgroup's, and abandons the subgroups
///   that still wait when one ends.
/// - **Tests:** `a_narrow_subgroups_barrier_only_orders_memory`. On the driver, the tests of
///   matrices under `tests/`, whose staging has such barriers.
pub fn barrier_may_wait(target: &Target, scope: Scope, lanes: u32) -> bool {
    let is_faulty = target.quirks().faults.widens_subgroup_barriers;
    !(is_faulty && scope == Scope::Subgroup && lanes <= WIDEST_SIMD_REGISTER)
}

/// The operand of a reduction or a scan by minimum or maximum, with the operation's identity in
/// place of a NaN.
///
/// - **Driver:** NVIDIA's, seen in 580.
/// - **Fault:** it lets a NaN displace a number.
/// - **Tests:** `a_nan_becomes_the_identity`. On the driver, `arithmetic_reduces_and_scans` in
///   `tests/intrinsics/subgroup.rs`.
pub fn without_nan<'b>(operand: Val<'b>, identity: Val<'b>) -> Val<'b> {
    let is_nan = operand.compare(Compare::FNe, operand);
    is_nan.select(identity, operand)
}

/// Whether a reduction or a scan of `bool`s must be done on 32-bit integers.
///
/// - **Driver:** Intel's runtime for CPUs, seen in 2026.2.
/// - **Fault:** it scans wrongly with `OpGroupNonUniformLogicalXor`.
/// - **Tests:** `only_an_exclusive_or_of_bools_goes_through_words`. On the driver,
///   `bits_truths_and_an_operation_of_ones_own_do_too` in `tests/intrinsics/subgroup.rs`.
pub fn reduces_bools_as_words(reduction: Reduction) -> bool {
    reduction == Reduction::Xor
}

/// Whether the instruction for an exclusive sum may be used. If not, the sum gets its portable
/// body.
///
/// - **Driver:** Intel's runtime for CPUs, seen in 2026.2.
/// - **Fault:** it adds in junk for the inactive lanes.
/// - **Tests:** `an_exclusive_sum_is_not_native_where_it_is_wrong`. On the driver,
///   `arithmetic_reduces_and_scans` in `tests/intrinsics/subgroup.rs`.
pub fn has_exclusive_sum(target: &Target) -> bool {
    !target.quirks().faults.sums_inactive_lanes
}

#[cfg(test)]
mod tests {
    use spirl_targets::Driver;

    use super::*;
    use crate::build::testing::{input, kernel, output, spirv_text, with_driver};
    use crate::ir::text::assert_ir;
    use crate::ir::{Op, Type};

    #[test]
    fn a_narrow_subgroups_barrier_only_orders_memory() {
        let waits = |scope, target: Target| {
            let text = spirv_text(&kernel(|b| b.effect(Op::Barrier(scope))), &target);
            assert_ne!(
                text.contains("OpControlBarrier"),
                text.contains("OpMemoryBarrier")
            );
            text.contains("OpControlBarrier")
        };
        assert!(!waits(Scope::Subgroup, Target::lavapipe()));
        assert!(waits(Scope::Workgroup, Target::lavapipe()));
        assert!(waits(
            Scope::Subgroup,
            with_driver(Target::lavapipe(), Driver::Other)
        ));
        // This has lavapipe's faults, and 32 lanes.
        assert!(waits(Scope::Subgroup, Target::vulkan()));
    }

    #[test]
    fn a_nan_becomes_the_identity() {
        let kernel = kernel(|b| {
            let x = input(b, Type::F32);
            output(without_nan(x, x.like_float(f64::INFINITY)));
        });
        assert_ir(
            &kernel,
            "
            %0: f32 = load p0[0] align 16
            %1: bool = fne %0, %0
            %2: f32 = select %1, inf_f32, %0
            store p2[0] align 16, %2
            ",
        );
    }

    #[test]
    fn only_an_exclusive_or_of_bools_goes_through_words() {
        assert!(reduces_bools_as_words(Reduction::Xor));
        assert!(!reduces_bools_as_words(Reduction::And));
        assert!(!reduces_bools_as_words(Reduction::Or));
    }

    #[test]
    fn an_exclusive_sum_is_not_native_where_it_is_wrong() {
        assert!(has_exclusive_sum(&Target::bmg()));
        assert!(!has_exclusive_sum(&with_driver(
            Target::bmg(),
            Driver::IntelCpu
        )));
    }
}
