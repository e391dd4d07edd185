//! The choice between this pass and a driver's own matrices for workgroups, which only NVIDIA has.

use spirl_targets::Target;

use super::{has_tile, is_product, tile_type};
use crate::{
    catalog::matrix as rows,
    ir::{Inst, Intrinsic, Kernel, Op, Role, any_inst, intrinsic::Cooperative},
    passes::matrices::alone,
};

/// Whether a kernel that has been lowered for this pass should be lowered again, for the driver.
///
/// The driver is half as fast on clipped tiles. In a loop of products it is as fast only where the
/// source is unrolled to suit it, so it gets such a loop only from a kernel that is marked
/// `native`. But it decodes blocks by itself.
pub fn suits_the_driver(kernel: &Kernel, target: &Target) -> bool {
    let has_shapes = target
        .workgroup_matrices
        .contains_key(&kernel.invocations());
    if !kernel.deals_tiles || !has_shapes {
        return false;
    }
    let mut emulated = kernel.emulated.iter();
    let decodes = emulated.any(|&(name, _)| name == rows::LOAD_BLOCKS.rust);
    if !decodes && !kernel.native && multiplies_in_a_loop(kernel) {
        return false;
    }
    !any_inst(&kernel.body, |inst| {
        let is_slower = is_slower_on_the_driver(kernel, inst) && !decodes;
        has_tile(kernel, inst) && (is_slower || !is_listed(kernel, target, inst))
    })
}

fn multiplies_in_a_loop(kernel: &Kernel) -> bool {
    any_inst(&kernel.body, |inst| match &inst.op {
        Op::Loop(_, body) => any_inst(body, |inst| is_product(kernel, inst)),
        _ => false,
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
