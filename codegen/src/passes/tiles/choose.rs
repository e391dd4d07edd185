//! The choice between this pass and a driver's own matrices for workgroups, which only NVIDIA has.

use spirl_targets::Target;

use super::{has_tile, tile_type};
use crate::{
    catalog::matrix as rows,
    ir::{Inst, Intrinsic, Kernel, Op, Role, any_inst, intrinsic::Cooperative},
    passes::matrices::alone,
};

/// Whether a kernel that has been lowered for this pass should be lowered again, for the driver.
///
/// The driver is a little faster on tiles that lie wholly inside their matrix, and half as fast on
/// clipped ones. It also decodes blocks by itself.
pub fn suits_the_driver(kernel: &Kernel, target: &Target) -> bool {
    let has_shapes = target
        .workgroup_matrices
        .contains_key(&kernel.invocations());
    if !kernel.deals_tiles || !has_shapes {
        return false;
    }
    let mut emulated = kernel.emulated.iter();
    let decodes = emulated.any(|&(name, _)| name == rows::LOAD_BLOCKS.rust);
    !any_inst(&kernel.body, |inst| {
        let is_slower = is_slower_on_the_driver(kernel, inst) && !decodes;
        has_tile(kernel, inst) && (is_slower || !is_listed(kernel, target, inst))
    })
}

fn is_listed(kernel: &Kernel, target: &Target, inst: &Inst) -> bool {
    let made = inst.result.and_then(|result| tile_type(kernel, result));
    made.is_none_or(|ty| alone(kernel, target, ty).is_some())
}

fn is_slower_on_the_driver(kernel: &Kernel, inst: &Inst) -> bool {
    let Op::Intrinsic(call) = &inst.op else {
        return false;
    };
    let role = |value| tile_type(kernel, value).map(|ty| ty.role);
    match call.intrinsic {
        Intrinsic::Matrix(Cooperative::Window(..)) => true,
        // This is a product of `Tile`s. The driver would load each factor as an accumulator first.
        Intrinsic::Matrix(Cooperative::Recast) => {
            role(call.operands[0]) == Some(Role::Accumulator)
                && inst.result.and_then(role) == Some(Role::B)
        }
        _ => false,
    }
}
