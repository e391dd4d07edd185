//! Values that the IR leaves unspecified: the result of a load whose guard is false, and a variable
//! that is read before it is set.

use spirl_targets::{Dialect, Target};

/// Whether each unspecified value must be emitted as zero, and not as `OpUndef`.
///
/// - **Driver:** Intel's compilers for CPUs and for GPUs, seen in 2026.2 and 26.27.
/// - **Fault:** to them, a branch on what follows from an undefined value is undefined behaviour.
///   An undefined matrix crashes the one for GPUs.
/// - **Tests:** those below. On the drivers, `tests/faults.rs` and `tests/intel.rs`.
pub fn needs_defined_values(target: &Target) -> bool {
    target.dialect == Dialect::Kernel
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::build::testing::{input, kernel, output, spirv_text, start};
    use crate::ir::{Access, Location, Op, Root, Shared, Type};

    #[test]
    fn a_load_that_does_not_run_gives_zero() {
        let kernel = kernel(|b| {
            b.kernel_mut().shared.push(Shared::new(16, Location::NONE));
            let access = Access {
                guard: Some(input(b, Type::I32).eq(0).id),
                ..start(b, Root::Shared(0))
            };
            output(b.op(Type::I32, Op::Load(access)));
        });
        assert!(spirv_text(&kernel, &Target::vulkan()).contains("OpUndef"));
        let text = spirv_text(&kernel, &Target::bmg());
        assert!(
            text.contains("OpConstantNull") && !text.contains("OpUndef"),
            "{text}"
        );
    }

    #[test]
    fn a_variable_starts_as_zero() {
        let kernel = kernel(|b| output(b.get(b.var(Type::I32, 1), b.u32(0))));
        let stores = |target| spirv_text(&kernel, &target).matches("OpStore").count();
        assert_eq!(stores(Target::vulkan()), 1);
        assert_eq!(stores(Target::bmg()), 2);
    }
}
