//! The execution modes that make a Vulkan shader's floats behave as Rust's do.
//!
//! Left alone, a driver may round either way, flush subnormals, and assume that there is no NaN,
//! infinity or -0. Each mode that forbids one of those is for one width of float, and may be
//! declared only where the device has it.

use rspirv::spirv::{Capability, ExecutionMode, FPFastMathMode};
use spirl_targets::Features;

use crate::spirv::writer::{Id, Writer};

const WIDTHS: [u32; 3] = [16, 32, 64];

/// The modes that one width gets, if the module has such floats.
struct Modes {
    rounds_to_nearest: bool,
    keeps_subnormals: bool,
    /// NaN, infinity and the sign of zero.
    keeps_special_values: bool,
}

impl Modes {
    fn of(bits: u32, features: &Features, fast_math: bool) -> Self {
        match bits {
            // The only arithmetic on these is conversion, which is exact under fast maths too.
            16 => Self {
                rounds_to_nearest: features.float16,
                keeps_subnormals: features.float16,
                keeps_special_values: features.float16,
            },
            32 => Self {
                rounds_to_nearest: false,
                keeps_subnormals: !fast_math && features.subnormals32,
                keeps_special_values: !fast_math && features.special_values32,
            },
            _ => Self {
                rounds_to_nearest: false,
                keeps_subnormals: !fast_math && features.subnormals64,
                keeps_special_values: !fast_math && features.special_values64,
            },
        }
    }
}

/// Adds the modes to the entry point `main`, once all the module's types have been declared.
pub(super) fn declare(w: &mut Writer, main: Id, features: &Features, fast_math: bool) {
    // Some devices have one rounding mode for several widths, so all three are named.
    let has_floats = WIDTHS.into_iter().any(|bits| w.has_floats(bits));
    let all_round_to_nearest = has_floats && !fast_math && features.nearest_rounding;
    let has_exact_mode = !fast_math && features.exact_floats;

    for bits in WIDTHS {
        let is_used = w.has_floats(bits);
        let modes = Modes::of(bits, features, fast_math);
        if all_round_to_nearest || (is_used && modes.rounds_to_nearest) {
            w.require(Capability::RoundingModeRTE);
            w.mode(main, ExecutionMode::RoundingModeRTE, &[bits]);
        }
        if !is_used {
            continue;
        }
        if modes.keeps_subnormals {
            w.require(Capability::DenormPreserve);
            w.mode(main, ExecutionMode::DenormPreserve, &[bits]);
        }
        if has_exact_mode {
            // This reaches the extended instructions too, such as `Fma` and `Floor`, which the
            // older mode below does not.
            w.require(Capability::FloatControls2);
            let no_flags = w.int(FPFastMathMode::NONE.bits());
            let ty = w.float_type(bits);
            w.mode_on_ids(main, ExecutionMode::FPFastMathDefault, &[ty, no_flags]);
        } else if modes.keeps_special_values {
            w.require(Capability::SignedZeroInfNanPreserve);
            w.mode(main, ExecutionMode::SignedZeroInfNanPreserve, &[bits]);
        }
    }
}
