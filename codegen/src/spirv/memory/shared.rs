//! Workgroup memory.
//!
//! Level Zero casts a pointer into it to each access's type. Vulkan cannot, so there an allocation
//! is one array of [raw] *units*, whose size [`usage`](crate::spirv::usage) picks. A wider value is
//! spread over several units, and a load cuts a narrower one out of its unit.

use rspirv::spirv::{Op as Code, StorageClass};

use super::Sum;
use super::raw::{self, WORD};
use crate::error::{CompileError, Result};
use crate::ir::{Access, Root, Type, Value};
use crate::spirv::Emitter;
use crate::spirv::dialect::Pointer;
use crate::spirv::writer::{Id, Pointee};

/// The unit in which an access starts.
#[derive(Clone, Copy)]
struct Unit {
    array: Id,
    index: Id,
    size: u32,
}

impl Emitter<'_> {
    /// Whether allocations are arrays of units.
    pub(in crate::spirv) fn has_units(&self) -> bool {
        !self.dialect.casts_shared_pointers()
    }

    /// The size of the units that a root is made of, if it has any.
    pub(in crate::spirv) fn unit(&self, root: Root) -> Option<u32> {
        match root {
            Root::Shared(index) if self.has_units() => {
                Some(self.usage.allocations[index as usize].unit)
            }
            _ => None,
        }
    }

    /// The variable of an allocation. Its first use declares it, as an array of `element`.
    pub(in crate::spirv) fn shared_array(&mut self, allocation: u32, element: Type) -> Id {
        let allocation = allocation as usize;
        *self.shared[allocation].get_or_insert_with(|| {
            let len = self.kernel.shared[allocation].bytes / element.bytes();
            let array = self.w.array_type(element, len);
            self.dialect.declare_shared(&mut self.w, array)
        })
    }

    /// Points at the part of an allocation that `path` names: its variable, then indices.
    pub(in crate::spirv) fn shared_part(&mut self, ty: Type, path: &[Id]) -> Pointer {
        Pointer {
            id: self.w.chain(StorageClass::Workgroup, ty, path),
            operands: self.dialect.shared_operands(ty.bytes()),
        }
    }

    /// Points at any type in an allocation of plain bytes.
    pub(super) fn cast_shared(
        &mut self,
        allocation: u32,
        access: &Access,
        pointee: Pointee,
    ) -> Pointer {
        let path = [
            self.shared_array(allocation, Type::I8),
            self.value(access.offset),
        ];
        let byte = self.shared_part(Type::I8, &path).id;
        Pointer {
            id: self
                .w
                .cast_byte_pointer(StorageClass::Workgroup, byte, pointee),
            operands: self.dialect.shared_operands(access.align),
        }
    }

    pub(super) fn load_units(&mut self, allocation: u32, offset: Value, ty: Type) -> Id {
        let first = self.unit_at(allocation, offset);
        let whole = if ty.bytes() < first.size {
            self.load_part(first, offset, ty.bytes())
        } else {
            let mut units = Vec::new();
            for step in 0..ty.bytes() / first.size {
                let pointer = self.unit_pointer(first, step);
                units.push(self.read(pointer, Type::raw(first.size)));
            }
            raw::join(&mut self.w, &units, first.size)
        };
        raw::to_type(&mut self.w, whole, ty)
    }

    /// No store is narrower than a unit.
    pub(super) fn store_units(&mut self, allocation: u32, offset: Value, value: Id, ty: Type) {
        let first = self.unit_at(allocation, offset);
        let whole = raw::from_type(&mut self.w, value, ty);
        let units = raw::split(&mut self.w, whole, ty.bytes(), first.size);
        for (step, unit) in (0..).zip(units) {
            let pointer = self.unit_pointer(first, step);
            self.write(pointer, unit);
        }
    }

    pub(super) fn first_unit(
        &mut self,
        allocation: u32,
        offset: Value,
        pointee: Pointee,
    ) -> Result<Pointer> {
        let first = self.unit_at(allocation, offset);
        if pointee != Type::raw(first.size).into() {
            let message = format!("{pointee:?} is not a unit of workgroup memory");
            return Err(CompileError::internal(message));
        }
        Ok(self.unit_pointer(first, 0))
    }

    fn unit_at(&mut self, allocation: u32, offset: Value) -> Unit {
        let size = self.usage.allocations[allocation as usize].unit;
        let array = self.shared_array(allocation, Type::raw(size));
        let index = match self.sums.get(&offset) {
            // A constant term stays outermost, to become the instruction's immediate. What is left
            // may be negative.
            Some(&Sum { rest, term }) if term % size == 0 => {
                let bytes = self.value(rest);
                let units = self
                    .w
                    .op_by(Code::ShiftRightArithmetic, bytes, size.ilog2());
                self.w.op_by(Code::IAdd, units, term / size)
            }
            _ => self.in_elements(offset, size),
        };
        Unit { array, index, size }
    }

    /// Points at the unit that is `step` units past `first`.
    fn unit_pointer(&mut self, first: Unit, step: u32) -> Pointer {
        let index = self.step_index(first.index, step);
        self.shared_part(Type::raw(first.size), &[first.array, index])
    }

    fn step_index(&mut self, index: Id, step: u32) -> Id {
        if step == 0 {
            index
        } else {
            self.w.op_by(Code::IAdd, index, step)
        }
    }

    /// Loads `size` bytes at `offset`, which are less than the unit that they lie in.
    fn load_part(&mut self, unit: Unit, offset: Value, size: u32) -> Id {
        // First come the integers that hold those bytes: the unit itself, or words of its vector.
        let integer = Type::raw(unit.size.min(WORD));
        let mut integers = Vec::new();
        if unit.size <= WORD {
            let pointer = self.unit_pointer(unit, 0);
            integers.push(self.read(pointer, integer));
        } else {
            let words = self.in_elements(offset, WORD);
            let first = self.w.op_by(Code::BitwiseAnd, words, unit.size / WORD - 1);
            for step in 0..size.div_ceil(WORD) {
                let word = self.step_index(first, step);
                let pointer = self.shared_part(integer, &[unit.array, unit.index, word]);
                integers.push(self.read(pointer, integer));
            }
        }
        if size >= WORD {
            return raw::join(&mut self.w, &integers, WORD);
        }

        let offset = self.value(offset);
        let w = &mut self.w;
        let byte = w.op_by(Code::BitwiseAnd, offset, integer.bytes() - 1);
        let bit = w.op_by(Code::ShiftLeftLogical, byte, u8::BITS.ilog2());
        let shifted = w.op(Code::ShiftRightLogical, integer, &[integers[0], bit]);
        w.op(Code::UConvert, Type::raw(size), &[shifted])
    }
}
