//! Turns each prefetch into a load of the slice's first word, which brings its sector into the L1
//! cache.
//!
//! A driver drops a load whose result is not used, and waits for one whose result is. So each
//! result is kept in a variable until its prefetch runs again, and is then used in a way that
//! changes nothing: it adds zero to the next address. A branch that is never taken uses the last.
//!
//! ```text
//!                                   kept = 0
//! loop {                            loop {
//!   prefetch p0[%offset]      =>      kept = load p0[%offset + (kept & %zero)]
//! }                                 }
//!                                   if %never { report kept }
//! ```
//!
//! Summing the results instead made NVIDIA's driver copy one early, and so wait for it on every
//! trip.
//!
//! - **Needs** the `faults` pass to have run, since a load keeps its prefetch's guard.
//! - **Leaves** no prefetch.

use std::cell::RefCell;

use super::unknown;
use crate::build::{Local, Rebuild, rebuild};
use crate::ir::intrinsic::Transfer;
use crate::ir::{Access, Inst, Intrinsic, Kernel, Op, Param, Root, Type, Value, walk};

/// The widest load that stands for a prefetch, in bytes.
const WORD: u32 = 4;

struct Prefetch {
    access: Access,
    /// The length of the slice.
    bytes: Value,
}

impl Prefetch {
    fn of(inst: &Inst) -> Option<Self> {
        match &inst.op {
            Op::Intrinsic(call) if call.intrinsic == Intrinsic::Transfer(Transfer::Prefetch) => {
                Some(Self {
                    access: call.access?,
                    bytes: call.operands[0],
                })
            }
            _ => None,
        }
    }
}

/// Prefetches by loading.
///
/// - **Driver:** NVIDIA's, seen in 580.
/// - **Fault:** none, but Vulkan gives it no instruction to prefetch with.
/// - **Tests:** those below. On the driver, only the benchmarks show a difference.
pub fn run(kernel: &mut Kernel) {
    let mut count = 0;
    walk(&kernel.body, &mut |inst| {
        if Prefetch::of(inst).is_some() {
            count += 1;
        }
    });
    if count == 0 {
        return;
    }
    rebuild(kernel, |copy| {
        let b = copy.builder;
        let results: Vec<_> = (0..count).map(|_| b.local(b.u32(0))).collect();
        let pass = Prefetches {
            copy,
            unused: RefCell::new(results.clone()),
        };
        copy.block(&copy.old.body, &|inst| pass.rewrite(inst));
        b.when(unknown::never(b), || {
            let all = results.iter().fold(b.u32(0), |all, kept| all ^ kept.get());
            b.effect(Op::Report(all.id));
        });
    });
}

struct Prefetches<'a, 'b> {
    copy: &'a Rebuild<'b>,
    /// The variables for results that no prefetch has taken yet.
    unused: RefCell<Vec<Local<'b>>>,
}

impl Prefetches<'_, '_> {
    fn rewrite(&self, inst: &Inst) {
        match Prefetch::of(inst) {
            Some(prefetch) => self.load(&prefetch),
            None => self.copy.copy(inst, &|inst| self.rewrite(inst)),
        }
    }

    fn load(&self, prefetch: &Prefetch) {
        let b = self.copy.builder;
        let access = self.copy.access(prefetch.access);
        let bytes = self.copy.val(prefetch.bytes);
        let Root::Buffer(param) = access.root else {
            return;
        };
        let kept = self
            .unused
            .borrow_mut()
            .pop()
            .expect("each prefetch has a variable");
        // A load of what another invocation may be writing would be a data race.
        if let Param::Buffer { writable: true, .. } = self.copy.old.params[param as usize] {
            return;
        }
        // The load must stay inside the slice, of which only one byte is sure to exist unless its
        // length is a constant.
        let size = match bytes.constant() {
            Some(bytes) => 1 << bytes.trailing_zeros().min(WORD.ilog2()),
            None => 1,
        };
        let ty = Type::raw(access.align.min(size));
        b.when(!bytes.eq(0), || {
            let zero = unknown::zero(b);
            let start = b.val(access.offset);
            let offset = (start + (kept.get() & zero).resize(start.ty())).id;
            let loaded = b.op(ty, Op::Load(Access { offset, ..access }));
            kept.set(loaded.resize(Type::I32));
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::build::testing::{INPUT, OUTPUT, kernel, start};
    use crate::ir::text::assert_ir;

    /// A loop that prefetches from the start of a root, after the pass.
    fn prefetching(root: Root) -> Kernel {
        let mut kernel = kernel(|b| {
            b.count(b.u32(0), b.u32(9), 1, |_| {
                let prefetch = Intrinsic::Transfer(Transfer::Prefetch);
                b.effect(prefetch.call(Some(start(b, root)), [b.u64(64).id]));
            });
        });
        run(&mut kernel);
        kernel
    }

    #[test]
    fn each_load_uses_the_result_of_the_last() {
        assert_ir(
            &prefetching(INPUT),
            "
            var v0: i32
            var v1: i32
            v0 = 0
            v1 = 0
            loop '0 {
              %0: i32 = v1
              %1: bool = ult %0, 9
              %2: bool = not %1
              if %1 {
              } else {
                break '0
              }
              %3: i32 = workgroup_count.2
              %4: i32 = ushr %3, 31
              %5: i32 = v0
              %6: i32 = and %5, %4
              %7: i32 = load p0[%6] align 16
              v0 = %7
              %8: i32 = add %0, 1
              v1 = %8
            }
            %9: i32 = workgroup_count.2
            %10: bool = slt %9, 0
            if %10 {
              %11: i32 = v0
              report %11
            }
            ",
        );
    }

    #[test]
    fn a_buffer_that_may_be_written_is_not_loaded() {
        let text = prefetching(OUTPUT).to_string();
        assert!(!text.contains("p2["), "{text}");
    }
}
