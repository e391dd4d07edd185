//! What the emitter must know of the whole kernel before it writes the first instruction.

use std::ptr;

use rustc_hash::FxHashSet;
use spirl_targets::{Dialect, Target};

use crate::error::{CompileError, Result};
use crate::ir::intrinsic::{Atomic, Ordering, Reach, Sync};
use crate::ir::{Access, Inst, Intrinsic, Kernel, Op, Root, Tile, Type, Value, walk};

pub(super) struct Usage {
    /// Whether each parameter is read.
    pub params: Vec<bool>,
    pub fault_record: bool,
    /// For each allocation of workgroup memory, the size of an element of its array.
    pub units: Vec<u32>,
    /// For each allocation with atomics, the type that they all take.
    pub atomics: Vec<Option<Type>>,
    /// The widest reach of anything that acquires or releases.
    pub publishes: Option<Reach>,
    /// See [`wrapping`](super::wrapping).
    pub wrapping: FxHashSet<Value>,
    buffer_barriers: FxHashSet<*const Inst>,
}

impl Usage {
    pub fn of(kernel: &Kernel, target: &Target) -> Result<Self> {
        let publishes = publishes(kernel);
        let mut usage = Self {
            params: vec![false; kernel.params.len()],
            fault_record: false,
            units: vec![16; kernel.shared.len()],
            atomics: vec![None; kernel.shared.len()],
            publishes,
            wrapping: super::wrapping::tests(kernel),
            buffer_barriers: buffer_barriers(kernel, publishes.is_some()),
        };
        let mut atomics = Vec::new();
        let mut is_plain = vec![false; kernel.shared.len()];
        walk(&kernel.body, &mut |inst| {
            match (&inst.op, inst.op.access().map(|access| access.root)) {
                (&Op::Param(index), _) | (_, Some(Root::Buffer(index))) => {
                    usage.params[index as usize] = true
                }
                (Op::Intrinsic(call), _) if let Intrinsic::Address(of) = call.intrinsic => {
                    usage.params[of.0 as usize] = true
                }
                (_, Some(Root::Shared(index))) => {
                    let unit = &mut usage.units[index as usize];
                    *unit = largest_unit(kernel, inst).min(*unit);
                    match Atomic::of(kernel, inst) {
                        Some((_, Type::I16)) => atomics.push((index as usize, Type::I32, inst.at)),
                        Some((_, ty)) => atomics.push((index as usize, ty, inst.at)),
                        None => is_plain[index as usize] = true,
                    }
                }
                _ => {}
            }
            usage.fault_record |= matches!(sync(inst), Some(Sync::Faulted | Sync::Sequential(_)));
            let is_guarded = matches!(
                inst.op,
                Op::Load(Access {
                    root: Root::Buffer(_),
                    guard: Some(_),
                    ..
                })
            );
            usage.fault_record |=
                matches!(inst.op, Op::Report(_)) || is_guarded && !target.uses_descriptors;
        });
        for (index, ty, at) in atomics
            .into_iter()
            .filter(|_| target.dialect == Dialect::Vulkan)
        {
            let element = usage.atomics[index].get_or_insert(ty);
            if element.bytes() != ty.bytes()
                || usage.units[index] < 4
                || is_plain[index] && ty != Type::I32
            {
                let message = "this atomic shares its workgroup memory with values of another \
                               width or type: give it an allocation of its own";
                return Err(CompileError::unsupported(message).at(kernel.name, at));
            }
            if ty.is_float() {
                *element = ty;
            }
        }
        Ok(usage)
    }

    /// Whether a barrier of the kernel has to order buffers as well as workgroup memory.
    pub fn orders_buffers(&self, barrier: &Inst) -> bool {
        self.buffer_barriers.contains(&ptr::from_ref(barrier))
    }
}

fn sync(inst: &Inst) -> Option<Sync> {
    let Op::Intrinsic(call) = &inst.op else {
        return None;
    };
    if let Intrinsic::Sync(sync) = call.intrinsic {
        Some(sync)
    } else {
        None
    }
}

fn publishes(kernel: &Kernel) -> Option<Reach> {
    let mut widest = None;
    walk(&kernel.body, &mut |inst| {
        widest = widest.max(match (sync(inst), Atomic::of(kernel, inst)) {
            (Some(Sync::Fence(_, reach) | Sync::Sequential(reach)), _) => Some(reach),
            (_, Some((atomic, _))) if atomic.ordering != Ordering::Relaxed => Some(atomic.reach),
            _ => None,
        });
    });
    widest
}

/// The largest size that a tile's start, its stride and its lines are all multiples of.
pub(super) fn tile_unit(tile: &Tile, ty: Type) -> u32 {
    let Type::Matrix(matrix) = ty else {
        return tile.access.align;
    };
    1 << (tile.access.align | (matrix.lines(tile.layout).1 * matrix.component.bytes()))
        .trailing_zeros()
}

/// The largest array element that an access to workgroup memory can work with. A store must cover
/// whole elements, since rewriting the rest of one would race with the invocation that owns it. A
/// load can take part of one.
fn largest_unit(kernel: &Kernel, inst: &Inst) -> u32 {
    match (&inst.op, inst.result) {
        (Op::Store(_, value), _) => kernel.ty(*value).bytes(),
        _ if Atomic::of(kernel, inst).is_some() => 4,
        (&Op::MatrixLoad(tile), Some(value)) | (&Op::MatrixStore(tile, value), _) => {
            tile_unit(&tile, kernel.ty(value))
        }
        _ => 16,
    }
}

/// The barriers that can run between two accesses to a buffer that the kernel writes. The others,
/// such as those in the main loop of a GEMM, need not wait for buffer accesses that are in flight.
fn buffer_barriers(kernel: &Kernel, publishes: bool) -> FxHashSet<*const Inst> {
    /// Lists accesses and barriers, each with the earliest time at which it can run. All of a loop
    /// is one time.
    fn timeline<'a>(
        block: &'a [Inst],
        looping: Option<usize>,
        events: &mut Vec<(usize, &'a Inst)>,
    ) {
        for inst in block {
            let time = looping.unwrap_or(events.len());
            if inst.op.access().is_some() || matches!(inst.op, Op::Barrier(_)) {
                events.push((time, inst));
            }
            let looping = if matches!(inst.op, Op::Loop(..)) {
                Some(time)
            } else {
                looping
            };
            inst.op
                .blocks()
                .for_each(|block| timeline(block, looping, events));
        }
    }
    let mut events = Vec::new();
    timeline(&kernel.body, None, &mut events);

    let mut spans = vec![(usize::MAX, 0, false); kernel.params.len()];
    for &(time, inst) in &events {
        if let Some(&Access {
            root: Root::Buffer(index),
            ..
        }) = inst.op.access()
        {
            let (first, last, written) = &mut spans[index as usize];
            (*first, *last) = (time.min(*first), time);
            *written |= inst.result.is_none()
                || matches!(&inst.op, Op::Intrinsic(call) if call.writes_access());
        }
    }
    spans.retain(|&(.., written)| written);
    // A barrier also carries the accesses of its workgroup to and from an invocation that acquires
    // or releases.
    let spanned = |time| {
        publishes
            || spans
                .iter()
                .any(|&(first, last, _)| (first..=last).contains(&time))
    };
    events.retain(|&(time, inst)| matches!(inst.op, Op::Barrier(_)) && spanned(time));
    events
        .into_iter()
        .map(|(_, inst)| ptr::from_ref(inst))
        .collect()
}
