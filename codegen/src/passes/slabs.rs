//! Lets a kernel run a grid that is past the device's limit, as several dispatches of one *slab*
//! each.
//!
//! For each axis that is cut, the kernel takes two more parameters: the slab's first workgroup, and
//! the number of workgroups in the whole grid. Earlier passes have taken the built-ins for those of
//! the whole grid already.

use crate::{
    build::{Rebuild, rebuild},
    ir::{Builtin, Inst, Kernel, Op, Param, Type},
};

pub fn run(kernel: &mut Kernel, is_cut: [bool; 3]) {
    let params = is_cut.map(|is_cut| {
        is_cut.then(|| {
            kernel.params.extend([Param::Scalar(Type::I32); 2]);
            kernel.params.len() as u32 - 2
        })
    });
    rebuild(kernel, |copy| {
        copy.block(&copy.old.body, &|inst| rewrite(copy, params, inst))
    });
}

fn rewrite(copy: &Rebuild<'_>, params: [Option<u32>; 3], inst: &Inst) {
    let word = |op| copy.builder.op(Type::I32, op);
    match inst.op {
        Op::Builtin(id @ Builtin::WorkgroupId(axis))
            if let Some(first) = params[usize::from(axis)] =>
        {
            copy.define(inst, word(Op::Builtin(id)) + word(Op::Param(first)));
        }
        Op::Builtin(Builtin::WorkgroupCount(axis))
            if let Some(first) = params[usize::from(axis)] =>
        {
            copy.define(inst, word(Op::Param(first + 1)));
        }
        _ => copy.copy_exactly(inst, &|inst| rewrite(copy, params, inst)),
    }
}
