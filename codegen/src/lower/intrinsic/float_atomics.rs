//! Finds workgroup memory on which Vulkan's float atomics cannot be used after all.
//!
//! On Vulkan an allocation is an array of one type. Float arithmetic needs an array of floats, and
//! the only other accesses that such an array takes are atomic loads, stores and swaps of that
//! size.

use crate::ir::{
    self, Access, Root,
    intrinsic::{Atomic, AtomicOp},
};

/// How a kernel accesses one allocation.
#[derive(Clone, Default)]
struct Accesses {
    has_float_arithmetic: bool,
    /// The size of the first access that an array of floats can take.
    bytes: Option<u32>,
    /// Whether an access has another size, or is of a kind that needs integers.
    needs_integers: bool,
}

impl Accesses {
    fn add(&mut self, op: AtomicOp, bytes: u32) {
        let only_moves = matches!(op, AtomicOp::Load | AtomicOp::Store | AtomicOp::Exchange);
        self.has_float_arithmetic |= op.is_on_floats();
        if op.is_on_floats() || only_moves {
            self.needs_integers |= *self.bytes.get_or_insert(bytes) != bytes;
        } else {
            self.needs_integers = true;
        }
    }
}

/// Whether an allocation of workgroup memory has float arithmetic beside an access that an array of
/// floats cannot take.
pub fn mixes_float_atomics(kernel: &ir::Kernel) -> bool {
    let mut allocations = vec![Accesses::default(); kernel.shared.len()];
    ir::walk(&kernel.body, &mut |inst| {
        let Some(&Access {
            root: Root::Shared(index),
            ..
        }) = inst.op.access()
        else {
            return;
        };
        let accesses = &mut allocations[index as usize];
        match Atomic::of(kernel, inst) {
            Some((atomic, ty)) => accesses.add(atomic.op, ty.bytes()),
            None => accesses.needs_integers = true,
        }
    });
    allocations
        .iter()
        .any(|accesses| accesses.has_float_arithmetic && accesses.needs_integers)
}
