//! Finds the barriers that need order only workgroup memory.
//!
//! A barrier has to order buffers if it can run between two accesses to a buffer that the kernel
//! writes. The others, such as those in the main loop of a GEMM, need not wait for buffer accesses
//! that are in flight.
//!
//! Accesses and barriers get *times*, in program order. Everything in a loop has the same one,
//! since any of it can run before any other. A barrier is between two accesses if its time is.

use std::ptr;

use rustc_hash::FxHashSet;

use crate::ir::intrinsic::{Atomic, Ordering, Reach, Sync};
use crate::ir::{Inst, Intrinsic, Kernel, Op, Root, walk};
use crate::spirv::dialect::Ordered;

pub(in crate::spirv) struct Barriers {
    /// The widest reach of any fence or atomic that acquires or releases.
    pub widest_ordering: Option<Reach>,
    /// The barriers that order buffers. They have no results, so they are known by their addresses,
    /// which hold as long as the kernel is borrowed.
    of_buffers: FxHashSet<*const Inst>,
}

impl Barriers {
    pub(super) fn of(kernel: &Kernel) -> Self {
        let mut widest_ordering = None;
        walk(&kernel.body, &mut |inst| {
            widest_ordering = widest_ordering.max(ordering_reach(kernel, inst));
        });

        let mut events = Vec::new();
        list_events(&kernel.body, None, &mut events);
        let lifetimes = written_buffers(kernel, &events);
        let mut of_buffers = FxHashSet::default();
        for Event { time, inst } in events {
            let is_between = |lifetime: &Lifetime| (lifetime.first..=lifetime.last).contains(&time);
            // A barrier also carries the accesses of its workgroup to and from an invocation that
            // acquires or releases.
            if matches!(inst.op, Op::Barrier(_))
                && (widest_ordering.is_some() || lifetimes.iter().any(is_between))
            {
                of_buffers.insert(ptr::from_ref(inst));
            }
        }
        Self {
            widest_ordering,
            of_buffers,
        }
    }

    /// The memory that one of the kernel's barriers has to order.
    pub fn ordered_by(&self, barrier: &Inst) -> Ordered {
        if self.of_buffers.contains(&ptr::from_ref(barrier)) {
            Ordered::All
        } else {
            Ordered::WorkgroupMemory
        }
    }
}

/// The reach of an instruction that acquires or releases.
fn ordering_reach(kernel: &Kernel, inst: &Inst) -> Option<Reach> {
    if let Op::Intrinsic(call) = &inst.op
        && let Intrinsic::Sync(Sync::Fence(_, reach) | Sync::Sequential(reach)) = call.intrinsic
    {
        return Some(reach);
    }
    let (atomic, _) = Atomic::of(kernel, inst)?;
    (atomic.ordering != Ordering::Relaxed).then_some(atomic.reach)
}

/// An access or a barrier.
struct Event<'a> {
    time: usize,
    inst: &'a Inst,
}

/// `loop_time` is the time of the outermost loop around the block, if there is one.
fn list_events<'a>(block: &'a [Inst], loop_time: Option<usize>, events: &mut Vec<Event<'a>>) {
    for inst in block {
        let time = loop_time.unwrap_or(events.len());
        if inst.op.access().is_some() || matches!(inst.op, Op::Barrier(_)) {
            events.push(Event { time, inst });
        }
        let loop_time = match inst.op {
            Op::Loop(..) => Some(time),
            _ => loop_time,
        };
        for nested in inst.op.blocks() {
            list_events(nested, loop_time, events);
        }
    }
}

/// The times of the first and the last access to a buffer.
#[derive(Clone, Copy)]
struct Lifetime {
    first: usize,
    last: usize,
    is_written: bool,
}

/// The lifetime of each buffer that the kernel writes.
fn written_buffers(kernel: &Kernel, events: &[Event<'_>]) -> Vec<Lifetime> {
    let mut lifetimes = vec![None; kernel.params.len()];
    for &Event { time, inst } in events {
        let Some(Root::Buffer(buffer)) = inst.op.access().map(|access| access.root) else {
            continue;
        };
        let lifetime = lifetimes[buffer as usize].get_or_insert(Lifetime {
            first: time,
            last: time,
            is_written: false,
        });
        lifetime.last = time;
        lifetime.is_written |= inst.result.is_none()
            || matches!(&inst.op, Op::Intrinsic(call) if call.writes_access());
    }
    let accessed = lifetimes.into_iter().flatten();
    accessed.filter(|lifetime| lifetime.is_written).collect()
}
