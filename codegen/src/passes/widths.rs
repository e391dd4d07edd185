//! Splits each load and store that is wider than its proven alignment.

use crate::{
    build::{Rebuild, rebuild},
    ir::{Access, Inst, Kernel, Op, Type, walk},
};

/// The access and the size of a load or a store that must be split.
fn too_wide(kernel: &Kernel, inst: &Inst) -> Option<(Access, u32)> {
    let (access, value) = match inst.op {
        Op::Load(access) => (access, inst.result?),
        Op::Store(access, value) => (access, value),
        _ => return None,
    };
    Some((access, kernel.ty(value).bytes())).filter(|&(access, bytes)| bytes > access.align)
}

pub fn run(kernel: &mut Kernel) {
    let mut is_needed = false;
    walk(&kernel.body, &mut |inst| {
        is_needed |= too_wide(kernel, inst).is_some()
    });
    if is_needed {
        rebuild(kernel, |copy| {
            copy.block(&copy.old.body, &|inst| split(copy, inst))
        });
    }
}

fn split(copy: &Rebuild<'_>, inst: &Inst) {
    let Some((access, bytes)) = too_wide(copy.old, inst) else {
        return copy.copy(inst, &|inst| split(copy, inst));
    };
    let b = copy.builder;
    let access = copy.access(access);
    let starts = (0..bytes).step_by(access.align as usize);
    let part = |start: u32| Access {
        offset: (b.val(access.offset) + u64::from(start)).id,
        ..access
    };
    if let Op::Store(_, value) = inst.op {
        let raw = copy.val(value).to_raw();
        starts
            .for_each(|start| b.effect(Op::Store(part(start), raw.bytes(start, access.align).id)));
    } else if let Some(result) = inst.result {
        let parts: Vec<_> = starts
            .map(|start| b.op(Type::raw(access.align), Op::Load(part(start))))
            .collect();
        copy.define(inst, b.join(&parts).bits(copy.old.ty(result)));
    }
}
