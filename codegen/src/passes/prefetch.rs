//! Turns each prefetch into a load of the slice's first word, which brings its sector into the L1
//! cache.
//!
//! A driver drops a load whose result is not used, and waits for one whose result is. So each
//! result is kept until its prefetch runs again, and then adds nothing to that one's address. A
//! branch that is never taken uses the last. Summing the results instead made NVIDIA's driver copy
//! one early, and so wait for it on every trip.

use std::cell::RefCell;

use crate::{
    build::{Builder, Local, Rebuild, Val, rebuild},
    ir::{
        Access, Builtin, Inst, Intrinsic, Kernel, Op, Param, Root, Type, Value,
        intrinsic::Transfer, walk,
    },
};

fn prefetched(inst: &Inst) -> Option<(Access, Value)> {
    let Op::Intrinsic(call) = &inst.op else {
        return None;
    };
    (call.intrinsic == Intrinsic::Transfer(Transfer::Prefetch))
        .then(|| Some((call.access?, call.operands[0])))?
}

pub fn run(kernel: &mut Kernel) {
    let mut count = 0;
    walk(&kernel.body, &mut |inst| {
        count += usize::from(prefetched(inst).is_some())
    });
    if count == 0 {
        return;
    }
    rebuild(kernel, |copy| {
        let b = copy.builder;
        let kept: Vec<_> = (0..count).map(|_| b.local(b.u32(0))).collect();
        let unused = RefCell::new(kept.clone());
        copy.block(&copy.old.body, &|inst| rewrite(copy, &unused, inst));
        let all = || kept.iter().fold(b.u32(0), |all, kept| all ^ kept.get());
        b.when(depth(b).slt(0), || b.effect(Op::Report(all().id)));
    });
}

/// The workgroups along z. No driver that needs this pass allows 2³¹ of them.
fn depth(b: &Builder) -> Val<'_> {
    b.op(Type::I32, Op::Builtin(Builtin::WorkgroupCount(2)))
}

fn rewrite<'b>(copy: &Rebuild<'b>, unused: &RefCell<Vec<Local<'b>>>, inst: &Inst) {
    let Some((access, bytes)) = prefetched(inst) else {
        return copy.copy(inst, &|inst| rewrite(copy, unused, inst));
    };
    let b = copy.builder;
    let access = copy.access(access);
    let bytes = copy.val(bytes);
    // A load of what another invocation may be writing would be a data race.
    let Root::Buffer(param) = access.root else {
        return;
    };
    let Some(kept) = unused.borrow_mut().pop() else {
        return;
    };
    if let Param::Buffer {
        writable: false, ..
    } = copy.old.params[param as usize]
    {
        let size = bytes
            .constant()
            .map_or(1, |bytes| 1 << bytes.trailing_zeros().min(2))
            .min(access.align);
        b.when(!bytes.eq(0), || {
            let zero = depth(b) >> 31;
            let offset = b.val(access.offset);
            let offset = (offset + (kept.get() & zero).resize(offset.ty())).id;
            kept.set(
                b.op(Type::raw(size), Op::Load(Access { offset, ..access }))
                    .resize(Type::I32),
            );
        });
    }
}
