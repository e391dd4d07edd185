//! Splits each array that is only ever indexed by constants into plain variables, which can live in
//! registers.

use rustc_hash::FxHashMap;

use crate::ir::{Kernel, Op, Type, walk, walk_mut};

pub fn run(kernel: &mut Kernel) {
    let mut splits: Vec<bool> = kernel
        .vars
        .iter()
        .map(|var| var.len > 1 && var.table.is_none())
        .collect();
    walk(&kernel.body, &mut |inst| {
        if let Op::Get { var, index } | Op::Set { var, index, .. } = inst.op {
            splits[var.index()] &= kernel.constant(index).is_some();
        }
    });
    let mut body = std::mem::take(&mut kernel.body);
    let zero = kernel.add_value(Type::I32, Some(0));
    let mut parts = FxHashMap::default();
    walk_mut(&mut body, &mut |inst| {
        if let Op::Get { var, index } | Op::Set { var, index, .. } = &mut inst.op
            && splits[var.index()]
        {
            let ty = kernel.vars[var.index()].ty;
            *var = *parts
                .entry((*var, kernel.constant(*index)))
                .or_insert_with(|| kernel.add_var(ty, 1));
            *index = zero;
        }
    });
    kernel.body = body;
}
