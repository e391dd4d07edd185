//! Chooses the element type of each allocation of workgroup memory, for Vulkan, where it can have
//! only one. The widest that all its accesses allow takes the fewest instructions.

use spirl_targets::{Dialect, Target};

use crate::error::{CompileError, Result};
use crate::ir::intrinsic::Atomic;
use crate::ir::{Inst, Kernel, Layout, Location, MatrixType, Op, Root, Type, walk};

/// The size of the widest raw type.
pub(in crate::spirv) const WIDEST_UNIT: u32 = 16;

#[derive(Clone)]
pub(in crate::spirv) struct Allocation {
    /// The size of an element of its array.
    pub unit: u32,
    /// If it has atomics, the type that they all take. Unless that is `I32`, the array is of that
    /// type and has no other accesses.
    pub atomic_type: Option<Type>,
    has_plain_accesses: bool,
}

struct AtomicUse {
    allocation: usize,
    ty: Type,
    at: Location,
}

pub(super) fn survey(kernel: &Kernel, target: &Target) -> Result<Vec<Allocation>> {
    let unused = Allocation {
        unit: WIDEST_UNIT,
        atomic_type: None,
        has_plain_accesses: false,
    };
    let mut allocations = vec![unused; kernel.shared.len()];
    let mut atomics = Vec::new();
    walk(&kernel.body, &mut |inst| {
        let Some(Root::Shared(index)) = inst.op.access().map(|access| access.root) else {
            return;
        };
        let allocation = &mut allocations[index as usize];
        allocation.unit = allocation.unit.min(widest_unit(kernel, inst));
        match Atomic::of(kernel, inst) {
            Some((_, ty)) => atomics.push(AtomicUse {
                allocation: index as usize,
                // A 16-bit atomic works on the word that holds it.
                ty: if ty == Type::I16 { Type::I32 } else { ty },
                at: inst.at,
            }),
            None => allocation.has_plain_accesses = true,
        }
    });
    if target.dialect == Dialect::Vulkan {
        for atomic in atomics {
            allocations[atomic.allocation]
                .admit(atomic.ty)
                .map_err(|error| error.at(kernel.name, atomic.at))?;
        }
    }
    Ok(allocations)
}

impl Allocation {
    /// Lets the array serve an atomic of this type too, if it can.
    fn admit(&mut self, ty: Type) -> Result<()> {
        let held = self.atomic_type.get_or_insert(ty);
        let has_other_width = held.bytes() != ty.bytes() || self.unit < Type::I32.bytes();
        let has_other_type = self.has_plain_accesses && ty != Type::I32;
        if has_other_width || has_other_type {
            return Err(CompileError::unsupported(
                "this atomic shares its workgroup memory with values of another width or type: \
                 give it an allocation of its own",
            ));
        }
        // Arithmetic on floats needs a float to point at. The other atomics only move bits.
        if ty.is_float() {
            *held = ty;
        }
        Ok(())
    }
}

/// The widest unit that an access can work with. A store must cover whole units, since rewriting
/// the rest of one would race with the invocation that owns it. A load can take part of one.
fn widest_unit(kernel: &Kernel, inst: &Inst) -> u32 {
    match (&inst.op, inst.result) {
        (Op::Store(_, value), _) => kernel.ty(*value).bytes(),
        (&Op::MatrixLoad(tile), Some(value)) | (&Op::MatrixStore(tile, value), _)
            if let Type::Matrix(matrix) = kernel.ty(value) =>
        {
            tile_unit(matrix, tile.layout, tile.access.align)
        }
        _ if Atomic::of(kernel, inst).is_some() => Type::I32.bytes(),
        _ => WIDEST_UNIT,
    }
}

/// The largest power of two that divides the size of a matrix's lines in memory, and `align`, which
/// divides its start and its stride.
pub(in crate::spirv) fn tile_unit(matrix: MatrixType, layout: Layout, align: u32) -> u32 {
    1 << (align | matrix.line_bytes(layout)).trailing_zeros()
}
