//! Copies a kernel through the builder, which folds and numbers it again with whole loops in view.

use crate::{
    build::{Rebuild, rebuild},
    ir::{Block, Inst, Kernel, Op},
};

pub fn run(kernel: &mut Kernel) {
    rebuild(kernel, |copy| {
        copy.block(&copy.old.body, &|inst| simplify(copy, inst))
    });
}

fn simplify(copy: &Rebuild<'_>, inst: &Inst) {
    let each = |inst: &Inst| simplify(copy, inst);
    let panic = |arm: &Block| match arm.as_slice() {
        [
            Inst {
                op: Op::Check(condition, fault),
                ..
            },
        ] if copy.old.constant(*condition) == Some(0) => Some(*fault),
        _ => None,
    };
    // An arm that only panics is a check on the way to the other arm.
    if let Op::If {
        condition,
        then,
        otherwise,
    } = &inst.op
    {
        let condition = copy.val(*condition);
        let check = panic(otherwise).map(|fault| (condition, fault, then));
        if let Some((holds, fault, rest)) =
            check.or_else(|| panic(then).map(|fault| (!condition, fault, otherwise)))
        {
            copy.builder.effect(Op::Check(holds.id, fault));
            return copy.block(rest, &each);
        }
    }
    copy.copy_exactly(inst, &each);
}
