//! Emits accesses to buffers and to workgroup memory.
//!
//! A buffer is reached by adding to its address. Workgroup memory has no addresses: each allocation is one array of
//! raw *units*, whose size [`Usage`](super::Usage) picks. A wider value is split over several, and a narrower one is
//! cut out of one.

use rspirv::dr::{Operand, Operand::IdRef};
use rspirv::spirv::{CooperativeMatrixLayout, MemorySemantics, Op as Code, Scope, StorageClass};

use super::Emitter;
use super::usage::tile_unit;
use super::vulkan::{Pointer, Vulkan};
use super::writer::{Id, ids};
use crate::error::{CompileError, Result};
use crate::ir::{Access, Layout, Param, Root, Tile, Type, Value};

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
            Root::Buffer(index) => {
                let mut address = self.address(index, access.offset);
                // Without a branch around it, the driver is free to issue the load early.
                if let Some(guard) = access.guard {
                    let operands = [self.value(guard), address, self.vulkan.harmless_address(&mut self.w)];
                    address = self.w.op(Code::Select, Type::I64, &operands);
                }
                let pointer = self.buffer_pointer(index, address, ty, access.align);
                Ok(self.read(pointer, ty))
            }
            Root::Shared(index) => {
                let (slot, size) = (self.slot(index, access.offset), ty.bytes());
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
        }
    }

    pub(super) fn store(&mut self, access: &Access, value: Value) -> Result<()> {
        let (ty, value) = (self.kernel.ty(value), self.value(value));
        check_alignment(access, ty.bytes())?;
        match access.root {
            Root::Buffer(index) => {
                let address = self.address(index, access.offset);
                let pointer = self.buffer_pointer(index, address, ty, access.align);
                self.write(pointer, value);
            }
            Root::Shared(index) => {
                let (slot, raw) = (self.slot(index, access.offset), self.bitcast(value, ty, Type::raw(ty.bytes())));
                for (step, unit) in (0..).zip(self.split(raw, ty.bytes(), slot.unit)) {
                    let pointer = self.unit_pointer(slot, step);
                    self.write(pointer, unit);
                }
            }
        }
        Ok(())
    }

    /// The pointer, the scope and the semantics of an atomic.
    pub(super) fn atomic(&mut self, access: &Access) -> [Id; 3] {
        let Root::Shared(index) = access.root else { unreachable!("atomics are in workgroup memory") };
        let slot = self.slot(index, access.offset);
        [
            self.unit_pointer(slot, 0).id,
            self.w.int(Scope::Workgroup as u32),
            self.w.int(MemorySemantics::RELAXED.bits()),
        ]
    }

    /// The operands of a matrix load, or of a store of `stored`.
    pub(super) fn tile(&mut self, tile: &Tile, ty: Type, stored: Option<Value>) -> Result<Vec<Operand>> {
        let Tile { access, layout, stride } = *tile;
        // VUID-RuntimeSpirv-OpCooperativeMatrixLoadKHR-08986
        check_alignment(&access, tile_unit(&Tile { access: Access { align: 16, ..access }, ..*tile }, ty))?;
        if self.kernel.ty(stride) != Type::I32 {
            return Err(CompileError::internal("a 64-bit stride reached the emitter"));
        }
        let (pointer, unit) = match access.root {
            Root::Buffer(index) => {
                // The wider the pointee, the more of the stride's alignment the driver can see.
                let (address, unit) = (self.address(index, access.offset), tile_unit(tile, ty));
                (self.buffer_pointer(index, address, Type::raw(unit), access.align), unit)
            }
            Root::Shared(index) => {
                let slot = self.slot(index, access.offset);
                (self.unit_pointer(slot, 0), slot.unit)
            }
        };
        let layout = match layout {
            Layout::RowMajor => CooperativeMatrixLayout::RowMajorKHR,
            Layout::ColumnMajor => CooperativeMatrixLayout::ColumnMajorKHR,
        };
        let mut operands = vec![IdRef(pointer.id)];
        operands.extend(stored.map(|value| IdRef(self.value(value))));
        operands.extend(ids(&[self.w.int(layout as u32), self.count(stride, unit)]));
        operands.extend(pointer.operands);
        Ok(operands)
    }

    fn address(&mut self, buffer: u32, offset: Value) -> Id {
        let start = self.vulkan.param(buffer);
        let offset = match self.kernel.constant(offset) {
            Some(0) => return start,
            Some(bytes) => self.w.constant(Type::I64, bytes),
            None if self.kernel.ty(offset) == Type::I64 => self.value(offset),
            None => self.w.op(Code::UConvert, Type::I64, &[self.values[offset.index()]]),
        };
        self.w.op(Code::IAdd, Type::I64, &[start, offset])
    }

    fn buffer_pointer(&mut self, buffer: u32, address: Id, ty: Type, align: u32) -> Pointer {
        let writable = matches!(self.kernel.params[buffer as usize], Param::Buffer { writable: true, .. });
        self.vulkan.buffer_pointer(&mut self.w, address, ty, align, writable)
    }

    fn read(&mut self, pointer: Pointer, ty: Type) -> Id {
        let ty = self.w.ty(ty);
        self.w.compute(Code::Load, ty, [ids(&[pointer.id]), pointer.operands].concat())
    }

    fn write(&mut self, pointer: Pointer, value: Id) {
        self.w.run(Code::Store, [ids(&[pointer.id, value]), pointer.operands].concat());
    }

    /// An `I32` operation with a constant on the right.
    fn by(&mut self, code: Code, left: Id, right: u32) -> Id {
        let right = self.w.int(right);
        self.w.op(code, Type::I32, &[left, right])
    }

    /// The number of whole units in `bytes`.
    fn count(&mut self, bytes: Value, unit: u32) -> Id {
        match self.kernel.constant(bytes) {
            Some(bytes) => self.w.int(bytes as u32 / unit),
            None if unit == 1 => self.value(bytes),
            None => self.by(Code::ShiftRightLogical, self.values[bytes.index()], unit.ilog2()),
        }
    }

    fn slot(&mut self, allocation: u32, offset: Value) -> Slot {
        let allocation = allocation as usize;
        let unit = self.usage.units[allocation];
        let array = *self.shared[allocation].get_or_insert_with(|| {
            let ty = self.w.array_type(Type::raw(unit), self.kernel.shared[allocation].bytes / unit);
            self.w.global(StorageClass::Workgroup, ty)
        });
        // A constant term stays outermost, to become the instruction's immediate. What is left may be negative.
        let index = match self.sums.get(&offset).copied().filter(|(_, term)| term % unit == 0) {
            Some((rest, term)) => {
                let rest = self.by(Code::ShiftRightArithmetic, self.values[rest.index()], unit.ilog2());
                self.by(Code::IAdd, rest, term / unit)
            }
            None => self.count(offset, unit),
        };
        Slot { array, index, unit }
    }

    /// Points at the unit that is `step` units past `slot`.
    fn unit_pointer(&mut self, slot: Slot, step: u32) -> Pointer {
        let index = if step == 0 { slot.index } else { self.by(Code::IAdd, slot.index, step) };
        Vulkan::shared_pointer(&mut self.w, Type::raw(slot.unit), &[slot.array, index])
    }

    /// Reads `size` bytes at `offset`, which are less than the unit that they lie in.
    fn read_part(&mut self, slot: Slot, offset: Value, size: u32) -> Id {
        let holder = Type::raw(slot.unit.min(4));
        let mut parts = Vec::new();
        if slot.unit > 4 {
            let word = self.count(offset, 4);
            let first = self.by(Code::BitwiseAnd, word, slot.unit / 4 - 1);
            for step in 0..size.div_ceil(4) {
                let word = if step == 0 { first } else { self.by(Code::IAdd, first, step) };
                let pointer = Vulkan::shared_pointer(&mut self.w, holder, &[slot.array, slot.index, word]);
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
        if from == to { value } else { self.w.op(Code::Bitcast, to, &[value]) }
    }

    /// Makes one raw value from raw parts of `unit` bytes each, lowest first.
    fn join(&mut self, parts: &[Id], unit: u32) -> Id {
        let size = unit * parts.len() as u32;
        if let [whole] = *parts {
            whole
        } else if unit >= 4 {
            self.w.op(Code::CompositeConstruct, Type::raw(size), parts)
        } else if size > 4 {
            let words: Vec<_> = parts.chunks(4 / unit as usize).map(|word| self.join(word, unit)).collect();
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
            return (0..size / unit).map(|part| self.w.extract(Type::raw(unit), vector, part)).collect();
        }
        let words: Vec<_> = (0..size / 4).map(|word| self.w.extract(Type::I32, whole, word)).collect();
        if unit >= 4 {
            words.chunks(unit as usize / 4).map(|part| self.join(part, 4)).collect()
        } else {
            words.into_iter().flat_map(|word| self.split(word, 4, unit)).collect()
        }
    }
}

/// A pass that leaves an access less aligned than this would get wrong results from the driver, and no error.
fn check_alignment(access: &Access, needed: u32) -> Result<()> {
    if access.align < needed {
        return Err(CompileError::internal(format_args!("an access aligned to {} needs {needed}", access.align)));
    }
    Ok(())
}
