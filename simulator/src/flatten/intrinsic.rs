//! The step for each intrinsic that the simulator executes itself.
//!
//! Most intrinsics never get here. The runtime takes their capabilities out of a simulator's
//! target, so the compiler uses their portable bodies.

use half::f16;
use spirl_codegen::catalog::float;
use spirl_codegen::catalog::plain::{self, Plain};
use spirl_codegen::ir::intrinsic::{Call, Cooperative, Instruction, Ordering, Sync, Transfer};
use spirl_codegen::ir::{Intrinsic, Root};

use super::Flattener;
use super::operation::Output;
use crate::Argument;
use crate::bytecode::{AtomicStep, Register, Step};
use crate::program::{Manner, Site};

/// The distance between the addresses of a launch's allocations, which none is as long as.
const ALLOCATION_SPACING: u64 = 1 << 40;

impl<'k> Flattener<'k> {
    /// `None` for an intrinsic that has no effect here.
    pub(super) fn intrinsic(
        &mut self,
        call: &Call,
        output: Output,
    ) -> Result<Option<Step<'k>>, String> {
        let Output { to, at, .. } = output;
        // A step does not look at an operand that its intrinsic lacks.
        let first = call.operands.first().map_or(0, |&value| self.read(value));
        let second = call.operands.get(1).map_or(0, |&value| self.read(value));
        let ty = call
            .operands
            .first()
            .map_or(output.ty, |&value| self.ty(value));
        let step = match call.intrinsic {
            Intrinsic::Atomic(atomic) if let Some(access) = call.access => {
                let site = Site {
                    at,
                    manner: Manner::Atomic(atomic),
                };
                Step::Atomic(AtomicStep {
                    atomic,
                    ty,
                    to: output.value.map(|_| to),
                    pointer: self.pointer(access, ty.bytes(), site)?,
                    value: first,
                    expected: second,
                })
            }
            Intrinsic::Transfer(Transfer::Prefetch)
            | Intrinsic::Matrix(Cooperative::Prefetch(..)) => return Ok(None),
            Intrinsic::Transfer(op @ (Transfer::Load(_) | Transfer::Store(_)))
                if let Some(access) = call.access =>
            {
                let manner = Manner::Plain;
                let pointer = self.pointer(access, ty.bytes(), Site { at, manner })?;
                match op {
                    Transfer::Load(_) => Step::Load { to, ty, pointer },
                    _ => Step::Store {
                        pointer,
                        ty,
                        from: first,
                    },
                }
            }
            Intrinsic::Surface(op)
                if let Some(start) = call.access
                    && let Root::Buffer(slice) = start.root =>
            {
                let slice_address = address(self.program.arguments[slice as usize]);
                Step::Matrix(self.surface(op, start, slice_address, &call.operands, output)?)
            }
            Intrinsic::Matrix(op) if call.access.is_none() => {
                self.cooperative(op, &call.operands, output)?
            }
            Intrinsic::Sync(Sync::Faulted) => Step::Faulted { to },
            // One step runs at a time, so every fence is in a total order.
            Intrinsic::Sync(Sync::Sequential(reach)) => {
                Step::Sync(Sync::Fence(Ordering::AcquireRelease, reach))
            }
            Intrinsic::Sync(sync) => Step::Sync(sync),
            Intrinsic::Instruction(ref row) if row.is(&float::TO_HALVES) => Step::Combine {
                function: |low, high| to_half(low) | to_half(high) << 16,
                to,
                from: [first, second],
            },
            Intrinsic::Instruction(ref row) if let Some(step) = instruction(row, to, first) => step,
            Intrinsic::Address(of) => Step::Fill {
                to,
                bits: address(self.program.arguments[of.0 as usize]),
            },
            Intrinsic::Group(op) => Step::Group {
                op,
                ty,
                to,
                from: first,
                lane: second,
            },
            _ => return Err(format!("{:?} at {at} cannot be simulated", call.intrinsic)),
        };
        Ok(Some(step))
    }
}

/// The step for a row of the catalog, whose first operand is in `from`. These are the clocks, the
/// 8-bit floats, and the rows that need no capability, so that no target can be stripped of them.
fn instruction<'k>(instruction: &Instruction, to: Register, from: Register) -> Option<Step<'k>> {
    let apply = |function| Step::Apply { function, to, from };
    if instruction.is(plain::row(Plain::SubgroupClock))
        || instruction.is(plain::row(Plain::DeviceClock))
    {
        Some(Step::Clock { to })
    } else if instruction.is(plain::row(Plain::Tanh)) {
        Some(apply(|bits| on_float(f32::tanh, bits)))
    } else if instruction.is(plain::row(Plain::Exp2)) {
        Some(apply(|bits| on_float(f32::exp2, bits)))
    } else if instruction.is(&float::FROM_E4M3) {
        Some(apply(|code| widen_e4m3(code as u8).to_bits().into()))
    } else if instruction.is(&float::FROM_E5M2) {
        // Its code is the high byte of an `f16`.
        Some(apply(|code| code << 8))
    } else {
        None
    }
}

fn to_half(bits: u64) -> u64 {
    f16::from_f32(f32::from_bits(bits as u32)).to_bits().into()
}

fn on_float(function: fn(f32) -> f32, bits: u64) -> u64 {
    function(f32::from_bits(bits as u32)).to_bits().into()
}

/// With its exponent and mantissa in the fields of an `f16`, a code is 2⁸ times too small.
fn widen_e4m3(code: u8) -> f16 {
    let sign = u16::from(code & 0x80) << 8;
    match code & 0x7f {
        0x7f => f16::NAN,
        magnitude => f16::from_bits(sign | u16::from(magnitude) << 7) * f16::from_f32(256.0),
    }
}

/// The address that a kernel sees for a slice. Allocations never overlap, and none is at zero.
fn address(slice: Argument) -> u64 {
    match slice {
        Argument::Slice { memory, start, .. } => {
            (memory as u64 + 1) * ALLOCATION_SPACING + start as u64
        }
        Argument::Scalar(bits) => bits,
    }
}
