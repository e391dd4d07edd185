//! Emits accesses to buffers and to workgroup memory.
//!
//! A buffer is reached by adding to its address, and on Level Zero so is workgroup memory. On
//! Vulkan that has no addresses: each allocation is one array of raw *units*, whose size
//! [`Usage`](super::Usage) picks. A wider value is split over several, and a narrower one is cut
//! out of one.

use rspirv::spirv::{Op as Code, StorageClass};

use super::dialect::{Pointee, Pointer};
use super::writer::{Id, ids};
use super::{Emitter, kernel, vulkan};
use crate::HARMLESS_BYTES;
use crate::error::{CompileError, Result};
use crate::ir::intrinsic::{Ordering, Reach};
use crate::ir::{Access, Param, Root, Type, Value};

/// The unit of workgroup memory at which an access starts.
#[derive(Clone, Copy)]
struct Slot {
    array: Id,
    index: Id,
    /// The size of a unit.
    unit: u32,
}

impl Emitter<'_> {
    pub(super) fn load(&mut self, access: &Access, ty: Type) -> Result<Id> {
        check_alignment(access, ty.bytes())?;
        match access.root {
            Root::Buffer(index) if self.target.uses_descriptors => {
                let mut words = Vec::new();
                for step in 0..whole_words(ty)? {
                    let pointer = self.word_pointer(index, access, step);
                    words.push(self.read(pointer, Type::I32));
                }
                let raw = self.join(&words, 4);
                Ok(self.bitcast(raw, Type::raw(ty.bytes()), ty))
            }
            // Without a branch around it, the driver is free to issue the load early.
            Root::Buffer(index) if let Some(guard) = access.guard => {
                // Loads that differ by a small constant share one select.
                let is_near = |&(_, term): &(Value, u32)| {
                    term % access.align == 0
                        && term + ty.bytes() <= HARMLESS_BYTES
                        && self.kernel.ty(access.offset) == Type::I64
                };
                let (offset, term) = self
                    .sums
                    .get(&access.offset)
                    .copied()
                    .filter(is_near)
                    .unwrap_or((access.offset, 0));
                let address = self.address(index, offset);
                let operands = ids(&[self.value(guard), address, self.harmless_address()]);
                let address_type = self.dialect.address_type(&mut self.w);
                let mut address = self.w.compute(Code::Select, address_type, operands);
                if term != 0 {
                    let term = self.w.constant(Type::I64, term.into());
                    address = self.dialect.advance(&mut self.w, address, term);
                }
                let pointer = self.buffer_pointer(index, address, ty.into(), access.align);
                Ok(self.read(pointer, ty))
            }
            Root::Shared(index) if self.is_vulkan() => {
                let slot = self.slot(index, access.offset);
                let size = ty.bytes();
                let raw = if size < slot.unit {
                    self.read_part(slot, access.offset, size)
                } else {
                    let mut units = Vec::new();
                    for step in 0..size / slot.unit {
                        let pointer = self.unit_pointer(slot, step);
                        units.push(self.read(pointer, Type::raw(slot.unit)));
                    }
                    self.join(&units, slot.unit)
                };
                Ok(self.bitcast(raw, Type::raw(size), ty))
            }
            _ => self
                .pointer(access, ty)
                .map(|pointer| self.read(pointer, ty)),
        }
    }

    pub(super) fn store(&mut self, access: &Access, value: Value) -> Result<()> {
        let ty = self.kernel.ty(value);
        let value = self.value(value);
        check_alignment(access, ty.bytes())?;
        match access.root {
            Root::Buffer(index) if self.target.uses_descriptors => {
                let size = 4 * whole_words(ty)?;
                let raw = self.bitcast(value, ty, Type::raw(ty.bytes()));
                for (step, word) in (0..).zip(self.split(raw, size, 4)) {
                    let pointer = self.word_pointer(index, access, step);
                    self.write(pointer, word);
                }
            }
            Root::Shared(index) if self.is_vulkan() => {
                let slot = self.slot(index, access.offset);
                let raw = self.bitcast(value, ty, Type::raw(ty.bytes()));
                for (step, unit) in (0..).zip(self.split(raw, ty.bytes(), slot.unit)) {
                    let pointer = self.unit_pointer(slot, step);
                    self.write(pointer, unit);
                }
            }
            _ => self
                .pointer(access, ty)
                .map(|pointer| self.write(pointer, value))?,
        }
        Ok(())
    }

    /// Points at where an access starts, whatever its guard. Where there is a [unit](Self::unit),
    /// `pointee` is that.
    pub(super) fn pointer(
        &mut self,
        access: &Access,
        pointee: impl Into<Pointee>,
    ) -> Result<Pointer> {
        let pointee = pointee.into();
        match access.root {
            Root::Buffer(index) if self.target.uses_descriptors => match pointee {
                Pointee::Value(Type::I32) => Ok(self.word_pointer(index, access, 0)),
                _ => Err(needs_addresses(
                    "an atomic that is not a 32-bit integer, or a native matrix",
                )),
            },
            Root::Buffer(index) => {
                let address = self.address(index, access.offset);
                Ok(self.buffer_pointer(index, address, pointee, access.align))
            }
            Root::Shared(index) if self.is_vulkan() => {
                let slot = self.slot(index, access.offset);
                if pointee != Type::raw(slot.unit).into() {
                    return Err(CompileError::internal(format_args!(
                        "{pointee:?} is not a unit of workgroup memory"
                    )));
                }
                Ok(self.unit_pointer(slot, 0))
            }
            Root::Shared(index) => {
                let bytes = self.kernel.shared[index as usize].bytes;
                let array = *self.shared[index as usize]
                    .get_or_insert_with(|| kernel::workgroup_bytes(&mut self.w, bytes));
                let offset = self.value(access.offset);
                let address = self
                    .w
                    .chain(StorageClass::Workgroup, Type::I8, &[array, offset]);
                Ok(kernel::typed(
                    &mut self.w,
                    StorageClass::Workgroup,
                    address,
                    pointee,
                    access.align,
                ))
            }
        }
    }

    /// Points `step` words past the start of an access to a buffer behind a descriptor, or at its
    /// first if a guard fails.
    fn word_pointer(&mut self, buffer: u32, access: &Access, step: u32) -> Pointer {
        let mut bytes = self.value(access.offset);
        if self.kernel.ty(access.offset) == Type::I64 {
            // A binding has less than 4 GiB.
            bytes = self.w.op(Code::UConvert, Type::I32, &[bytes]);
        }
        let first = self.by(Code::ShiftRightLogical, bytes, 2);
        let mut index = self.by(Code::IAdd, first, step);
        if let Some(guard) = access.guard {
            let operands = [self.value(guard), index, self.w.int(0)];
            index = self.w.op(Code::Select, Type::I32, &operands);
        }
        Pointer {
            id: self.bound_word(Some(buffer), index),
            operands: Vec::new(),
        }
    }

    /// The size of the units that a root is made of, if it has no addresses.
    pub(super) fn unit(&self, root: Root) -> Option<u32> {
        let Root::Shared(index) = root else {
            return None;
        };
        self.is_vulkan().then(|| self.usage.units[index as usize])
    }

    /// Records the fault with this index, unless one is on record.
    pub(super) fn report(&mut self, index: Id) {
        let pointer = self.fault_word();
        let base = if self.target.uses_descriptors {
            self.w.int(0)
        } else {
            self.arguments.fault_record()[1]
        };
        let scope = self.scope(Reach::Device);
        let relaxed = self.semantics(Ordering::Relaxed, true);
        let [zero, one] = [0, 1].map(|n| self.w.int(n));
        let code = self.w.op(Code::IAdd, Type::I32, &[base, index]);
        let code = self.w.op(Code::IAdd, Type::I32, &[code, one]);
        self.w.op(
            Code::AtomicCompareExchange,
            Type::I32,
            &[pointer, scope, relaxed, relaxed, code, zero],
        );
    }

    /// The address of [`HARMLESS_BYTES`] that can always be read.
    fn harmless_address(&mut self) -> Id {
        let [record, _] = self.arguments.fault_record();
        let half = self.w.constant(Type::I64, 16);
        self.dialect.advance(&mut self.w, record, half)
    }

    pub(super) fn address(&mut self, buffer: u32, offset: Value) -> Id {
        let start = self.arguments.param(buffer);
        let offset = match self.kernel.constant(offset) {
            Some(0) => return start,
            Some(bytes) => self.w.constant(Type::I64, bytes),
            None if self.kernel.ty(offset) == Type::I64 => self.value(offset),
            None => self
                .w
                .op(Code::UConvert, Type::I64, &[self.values[offset.index()]]),
        };
        self.dialect.advance(&mut self.w, start, offset)
    }

    fn buffer_pointer(
        &mut self,
        buffer: u32,
        address: Id,
        pointee: Pointee,
        align: u32,
    ) -> Pointer {
        let writable = matches!(
            self.kernel.params[buffer as usize],
            Param::Buffer { writable: true, .. }
        );
        self.dialect
            .buffer_pointer(&mut self.w, address, pointee, align, writable)
    }

    fn read(&mut self, pointer: Pointer, ty: Type) -> Id {
        let ty = self.w.ty(ty);
        self.w.compute(
            Code::Load,
            ty,
            [ids(&[pointer.id]), pointer.operands].concat(),
        )
    }

    fn write(&mut self, pointer: Pointer, value: Id) {
        self.w.run(
            Code::Store,
            [ids(&[pointer.id, value]), pointer.operands].concat(),
        );
    }

    /// An `I32` operation with a constant on the right.
    fn by(&mut self, code: Code, left: Id, right: u32) -> Id {
        let right = self.w.int(right);
        self.w.op(code, Type::I32, &[left, right])
    }

    /// The number of whole units in `bytes`.
    pub(super) fn count(&mut self, bytes: Value, unit: u32) -> Id {
        match self.kernel.constant(bytes) {
            Some(bytes) => self.w.int(bytes as u32 / unit),
            None if unit == 1 => self.value(bytes),
            None => self.by(
                Code::ShiftRightLogical,
                self.values[bytes.index()],
                unit.ilog2(),
            ),
        }
    }

    fn slot(&mut self, allocation: u32, offset: Value) -> Slot {
        let allocation = allocation as usize;
        let unit = self.usage.units[allocation];
        let array = *self.shared[allocation].get_or_insert_with(|| {
            let ty = self
                .w
                .array_type(Type::raw(unit), self.kernel.shared[allocation].bytes / unit);
            self.w.global(StorageClass::Workgroup, ty)
        });
        // A constant term stays outermost, to become the instruction's immediate. What is left may
        // be negative.
        let index = match self
            .sums
            .get(&offset)
            .copied()
            .filter(|(_, term)| term % unit == 0)
        {
            Some((rest, term)) => {
                let rest = self.by(
                    Code::ShiftRightArithmetic,
                    self.values[rest.index()],
                    unit.ilog2(),
                );
                self.by(Code::IAdd, rest, term / unit)
            }
            None => self.count(offset, unit),
        };
        Slot { array, index, unit }
    }

    /// Points at the unit that is `step` units past `slot`.
    fn unit_pointer(&mut self, slot: Slot, step: u32) -> Pointer {
        let index = if step == 0 {
            slot.index
        } else {
            self.by(Code::IAdd, slot.index, step)
        };
        vulkan::shared_pointer(&mut self.w, Type::raw(slot.unit), &[slot.array, index])
    }

    /// Reads `size` bytes at `offset`, which are less than the unit that they lie in.
    fn read_part(&mut self, slot: Slot, offset: Value, size: u32) -> Id {
        let holder = Type::raw(slot.unit.min(4));
        let mut parts = Vec::new();
        if slot.unit > 4 {
            let word = self.count(offset, 4);
            let first = self.by(Code::BitwiseAnd, word, slot.unit / 4 - 1);
            for step in 0..size.div_ceil(4) {
                let word = if step == 0 {
                    first
                } else {
                    self.by(Code::IAdd, first, step)
                };
                let pointer =
                    vulkan::shared_pointer(&mut self.w, holder, &[slot.array, slot.index, word]);
                parts.push(self.read(pointer, holder));
            }
        } else {
            let pointer = self.unit_pointer(slot, 0);
            parts.push(self.read(pointer, holder));
        }
        if size >= 4 {
            return self.join(&parts, 4);
        }
        let offset = self.value(offset);
        let byte = self.by(Code::BitwiseAnd, offset, holder.bytes() - 1);
        let bit = self.by(Code::ShiftLeftLogical, byte, 3);
        let shifted = self.w.op(Code::ShiftRightLogical, holder, &[parts[0], bit]);
        self.w.op(Code::UConvert, Type::raw(size), &[shifted])
    }

    fn bitcast(&mut self, value: Id, from: Type, to: Type) -> Id {
        if from == to {
            value
        } else {
            self.w.op(Code::Bitcast, to, &[value])
        }
    }

    /// Makes one raw value from raw parts of `unit` bytes each, lowest first.
    fn join(&mut self, parts: &[Id], unit: u32) -> Id {
        let size = unit * parts.len() as u32;
        if let [whole] = *parts {
            whole
        } else if unit >= 4 {
            self.w.op(Code::CompositeConstruct, Type::raw(size), parts)
        } else if size > 4 {
            let words: Vec<_> = parts
                .chunks(4 / unit as usize)
                .map(|word| self.join(word, unit))
                .collect();
            self.join(&words, 4)
        } else {
            let vector = self.w.vector_type(Type::raw(unit), size / unit);
            let vector = self.w.compute(Code::CompositeConstruct, vector, ids(parts));
            self.w.op(Code::Bitcast, Type::raw(size), &[vector])
        }
    }

    /// Cuts a raw value of `size` bytes into raw parts of `unit` bytes each, lowest first.
    fn split(&mut self, whole: Id, size: u32, unit: u32) -> Vec<Id> {
        if size == unit {
            return vec![whole];
        }
        if size <= 4 {
            let vector = self.w.vector_type(Type::raw(unit), size / unit);
            let vector = self.w.compute(Code::Bitcast, vector, ids(&[whole]));
            return (0..size / unit)
                .map(|part| self.w.extract(Type::raw(unit), vector, part))
                .collect();
        }
        let words: Vec<_> = (0..size / 4)
            .map(|word| self.w.extract(Type::I32, whole, word))
            .collect();
        if unit >= 4 {
            words
                .chunks(unit as usize / 4)
                .map(|part| self.join(part, 4))
                .collect()
        } else {
            words
                .into_iter()
                .flat_map(|word| self.split(word, 4, unit))
                .collect()
        }
    }
}

pub(super) fn needs_addresses(what: &str) -> CompileError {
    CompileError::unsupported(format!(
        "this target's buffers are words behind descriptors, so it cannot have {what}"
    ))
}

fn whole_words(ty: Type) -> Result<u32> {
    Some(ty.bytes() / 4)
        .filter(|&words| words > 0)
        .ok_or_else(|| needs_addresses("an access of 8 or 16 bits"))
}

/// A pass that leaves an access less aligned than this would get wrong results from the driver, and
/// no error.
pub(super) fn check_alignment(access: &Access, needed: u32) -> Result<()> {
    if access.align < needed {
        return Err(CompileError::internal(format_args!(
            "an access aligned to {} needs {needed}",
            access.align
        )));
    }
    Ok(())
}
