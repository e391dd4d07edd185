//! Says where the emitter's refusals are, and what to do about them. Code that the compiler has
//! added has no line, so a line of the user's stands for it.

use rspirv::spirv::Capability;

use crate::ir::{Inst, Kernel, Location, Op, Type, walk};

/// The type that an instruction computes or sets, and so may need a feature for.
pub fn subject(kernel: &Kernel, inst: &Inst) -> Option<Type> {
    match inst.op {
        Op::Set { value, .. } => Some(kernel.ty(value)),
        _ => inst.result.map(|result| kernel.ty(result)),
    }
}

/// The first line that has a value of type `ty`, or failing that the first line of all.
pub fn first_line(kernel: &Kernel, ty: Option<Type>) -> Location {
    let mut first = None;
    let mut first_of_type = None;
    walk(&kernel.body, &mut |inst| {
        if inst.at != Location::NONE {
            first.get_or_insert(inst.at);
            if ty.is_some() && subject(kernel, inst) == ty {
                first_of_type.get_or_insert(inst.at);
            }
        }
    });
    first_of_type.or(first).unwrap_or(Location::NONE)
}

/// What to do on a target that lacks a capability, to follow the message that says so.
pub fn remedy(capability: Capability) -> &'static str {
    match capability {
        Capability::Float64 => {
            ": use `f32`, and note that a literal such as `0.5` is an `f64` unless something \
             makes it an `f32`"
        }
        _ => ": do without it, or choose a device that has it",
    }
}
