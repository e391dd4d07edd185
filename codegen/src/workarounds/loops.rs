//! Keeps a driver from unrolling or vectorising. [`wrapping`](super::wrapping) finds the single
//! loops that another driver must not unroll.

use spirl_targets::{Target, TargetInternals};

/// Whether the driver may unroll any loop at all.
///
/// - **Driver:** Intel's runtime for CPUs, seen in 2026.2.
/// - **Fault:** its compiler crashes after it has unrolled some nested loops that carry values from
///   trip to trip.
/// - **Tests:** `a_faulty_unroller_gets_no_loop`. On the driver, the suite on Level Zero.
pub fn may_unroll(target: &Target) -> bool {
    !target.quirks().faults.faulty_unroller
}

/// The operand of a `VecTypeHint` that turns the driver's vectoriser off, if that is needed.
///
/// The hint says that the code is in `float4`s already. A kernel that depends on its subgroups
/// cannot have it, since the vectoriser is what makes their lanes.
///
/// - **Driver:** Intel's runtime for CPUs, seen in 2026.2.
/// - **Fault:** its vectoriser miscompiles private arrays, and crashes on some loops.
/// - **Tests:** `a_faulty_vectoriser_is_off_unless_subgroups_need_it`. On the driver, the suite on
///   Level Zero.
pub fn hint_against_vectorising(target: &Target) -> Option<u32> {
    // The high half of the operand is the number of components, and the low half is their type.
    const COMPONENTS: u32 = 4;
    const FLOAT32: u32 = 5;
    let is_faulty = target.quirks().faults.faulty_vectoriser;
    is_faulty.then_some(COMPONENTS << 16 | FLOAT32)
}

#[cfg(test)]
mod tests {
    use spirl_targets::Driver;

    use super::*;
    use crate::build::testing::{kernel, output, spirv_text, with_driver};

    #[test]
    fn a_faulty_unroller_gets_no_loop() {
        let kernel = kernel(|b| b.count(b.u32(0), b.u32(4), 1, output));
        let faulty = with_driver(Target::bmg(), Driver::IntelCpu);
        assert!(spirv_text(&kernel, &faulty).contains("DontUnroll"));
        assert!(!spirv_text(&kernel, &Target::bmg()).contains("DontUnroll"));
    }

    #[test]
    fn a_faulty_vectoriser_is_off_unless_subgroups_need_it() {
        let mut kernel = kernel(|_| {});
        let faulty = with_driver(Target::bmg(), Driver::IntelCpu);
        assert!(spirv_text(&kernel, &faulty).contains("VecTypeHint 262149"));
        assert!(!spirv_text(&kernel, &Target::bmg()).contains("VecTypeHint"));
        kernel.subgroup_size = Some(16);
        assert!(!spirv_text(&kernel, &faulty).contains("VecTypeHint"));
    }
}
