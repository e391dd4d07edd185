//! What a module may declare: its version of SPIR-V, and its capabilities.

use rspirv::spirv;
use spirl_targets::{Capability, Target};

use crate::error::{CompileError, Result};
use crate::spirv::writer::Version;

/// The version of SPIR-V that a module for Level Zero has.
///
/// - **Driver:** Intel's runtime for CPUs, seen in 2026.2.
/// - **Fault:** it takes nothing later than 1.4.
/// - **Tests:** `a_kernel_is_spirv_1_4`. On the driver, any launch.
pub fn kernel_version() -> Version {
    Version { major: 1, minor: 4 }
}

/// The capability that a module for Level Zero declares for an image with one axis, even if it
/// writes to that.
///
/// - **Driver:** Intel's runtime for CPUs, seen in 2026.2.
/// - **Fault:** it refuses `Image1D`.
/// - **Tests:** `a_written_image_with_one_axis_is_declared_as_sampled`. On the driver,
///   `tests/intrinsics/image`.
pub fn image_1d_capability() -> spirv::Capability {
    spirv::Capability::Sampled1D
}

/// Refuses a module that needs a capability which its target lacks, so that no driver has to.
///
/// - **Driver:** Intel's for CPUs and for GPUs, seen in 2026.2 and 26.27.
/// - **Fault:** they end the process when they meet an extension that they lack.
/// - **Test:** `a_missing_capability_is_a_compile_error`.
pub fn check_capabilities(needs: &[Capability], target: &Target) -> Result<()> {
    match needs
        .iter()
        .find(|need| !target.capabilities.contains(need))
    {
        Some(capability) => Err(CompileError::unsupported(format!(
            "this needs the capability `{capability:?}`, which target `{}` lacks",
            target.name
        ))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use spirl_targets::image::{ChannelOrder, ChannelType, ImageType, Shape};

    use super::*;
    use crate::build::testing::{kernel, output, spirv_text};
    use crate::catalog::image::Backing;
    use crate::ir::intrinsic::{Group, ImageParam};
    use crate::ir::{Intrinsic, Type};

    #[test]
    fn a_kernel_is_spirv_1_4() {
        let text = spirv_text(&kernel(|_| {}), &Target::bmg());
        assert!(text.contains("Version: 1.4"), "{text}");
    }

    #[test]
    fn a_written_image_with_one_axis_is_declared_as_sampled() {
        let mut kernel = kernel(|_| {});
        kernel.images.push(ImageParam {
            buffer: 2,
            ty: ImageType {
                shape: Shape::Dim1,
                channel: ChannelType::Uint32,
                order: ChannelOrder::Rgba,
            },
            is_set: false,
            writable: true,
            backing: Backing::Argument,
        });
        let text = spirv_text(&kernel, &Target::bmg());
        assert!(
            text.contains("Sampled1D") && !text.contains("Image1D"),
            "{text}"
        );
    }

    #[test]
    fn a_missing_capability_is_a_compile_error() {
        let kernel = kernel(|b| {
            let ballot = Intrinsic::Group(Group::Ballot).call(None, [b.bool(true).id]);
            output(b.op(Type::I32x4, ballot));
        });
        let mut target = Target::bmg();
        target
            .capabilities
            .remove(&Capability::GroupNonUniformBallot);
        let error = crate::spirv::disassemble(&kernel, &target)
            .unwrap_err()
            .to_string();
        assert!(
            error.contains("`GroupNonUniformBallot`, which target `bmg` lacks"),
            "{error}"
        );
    }
}
