//! The execution modes that make a Vulkan shader's floats behave as Rust's do.
//!
//! Left alone, a driver may round either way, flush subnormals, and assume that there is no NaN,
//! infinity or -0. Each mode that forbids one of those is for one width of float, and may be
//! declared only where the device has it. Some devices tie widths together, and those must then all
//! have the mode, whether or not the module uses them.

use rspirv::spirv::{Capability, ExecutionMode, FPFastMathMode};
use spirl_targets::{FLOAT_WIDTHS, Features, FloatMode, Target, TargetInternals};

use crate::spirv::writer::{Id, Writer};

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
pub(super) fn declare(w: &mut Writer, main: Id, target: &Target, fast_math: bool) {
    let features = &target.features;
    let modes = |bits| Modes::of(bits, features, fast_math);
    let used = FLOAT_WIDTHS.into_iter().filter(|&bits| w.has_floats(bits));
    let used: Vec<_> = used.collect();
    // A saved module may meet a device that ties the widths, so an exact kernel names them all.
    let all_round_to_nearest = !used.is_empty() && !fast_math && features.nearest_rounding;
    let has_exact_mode = !fast_math && features.exact_floats;

    let rounding = target.quirks().rounding;
    let rounded = if all_round_to_nearest {
        declared(rounding, &FLOAT_WIDTHS, |_| true)
    } else {
        declared(rounding, &used, |bits| modes(bits).rounds_to_nearest)
    };
    let subnormals = target.quirks().subnormals;
    let preserved = declared(subnormals, &used, |bits| modes(bits).keeps_subnormals);

    for bits in FLOAT_WIDTHS {
        if rounded.contains(&bits) {
            w.require(Capability::RoundingModeRTE);
            w.mode(main, ExecutionMode::RoundingModeRTE, &[bits]);
        }
        if preserved.contains(&bits) {
            w.require(Capability::DenormPreserve);
            w.mode(main, ExecutionMode::DenormPreserve, &[bits]);
        }
        if !used.contains(&bits) {
            continue;
        }
        if has_exact_mode {
            // This reaches the extended instructions too, such as `Fma` and `Floor`, which the
            // older mode below does not.
            w.require(Capability::FloatControls2);
            let no_flags = w.int(FPFastMathMode::NONE.bits());
            let ty = w.float_type(bits);
            w.mode_on_ids(main, ExecutionMode::FPFastMathDefault, &[ty, no_flags]);
        } else if modes(bits).keeps_special_values {
            w.require(Capability::SignedZeroInfNanPreserve);
            w.mode(main, ExecutionMode::SignedZeroInfNanPreserve, &[bits]);
        }
    }
}

/// The widths to declare a mode for: those that want it, and those that are tied to them. A width
/// that is tied and not offered is one that the device has no floats of.
fn declared(mode: FloatMode, widths: &[u32], wants: impl Fn(u32) -> bool) -> Vec<u32> {
    let wanting = widths.iter().copied().filter(|&bits| wants(bits));
    let tied = wanting.flat_map(|bits| mode.tied_to(bits));
    tied.filter(|&bits| mode.offers(bits)).collect()
}
