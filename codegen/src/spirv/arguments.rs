//! A launch's arguments: where each lies among the packed bytes, and its value in the entry point.
//!
//! Only the words that the kernel reads are packed. Those that the target has no room for are
//! *spilled*: the launch puts them in a buffer, and passes its address as one more word. Slices'
//! addresses are the last to go, since a driver knows more about a pointer that it is handed.

use rspirv::spirv::Op as Code;
use rustc_hash::FxHashMap;
use spirl_targets::Target;

use super::dialect::{self, Dialect, Mutability};
use super::usage::Usage;
use super::writer::{Id, Writer, ids};
use crate::error::{CompileError, Result};
use crate::ir::{Kernel, Param, Type};
use crate::{Argument, ArgumentLayout, Spill};

/// SPIR-V's universal limit for a function.
const MOST_PARAMETERS: usize = 255;

/// The same for a structure.
const MOST_MEMBERS: usize = 16_383;

/// The two sizes of an argument. An address is a wide one.
const WIDE: u32 = 8;
const NARROW: u32 = 4;

pub(super) struct Arguments {
    pub layout: ArgumentLayout,
    /// One for each of the layout's arguments.
    values: Vec<Id>,
    /// The value of each parameter that is spilled.
    spilled: FxHashMap<u32, Id>,
}

impl Arguments {
    /// Begins the entry point by reading its arguments.
    pub fn read(
        w: &mut Writer,
        dialect: &mut dyn Dialect,
        kernel: &Kernel,
        target: &Target,
        usage: &Usage,
    ) -> Result<Self> {
        let layout = fit(kernel, target, usage)?;
        let is_constant = |argument: &Argument| {
            let param = param_of(&layout, argument).map(|index| kernel.params[index]);
            matches!(param, Some(Param::Buffer { writable, .. }) if !writable)
        };
        let entry = w.id();
        w.begin(entry);
        let values = dialect.arguments(w, &layout.arguments, &is_constant);
        let mut arguments = Self {
            layout,
            values,
            spilled: FxHashMap::default(),
        };
        arguments.load_spilled(w, dialect, kernel);
        Ok(arguments)
    }

    fn load_spilled(&mut self, w: &mut Writer, dialect: &mut dyn Dialect, kernel: &Kernel) {
        let Some(spill) = &self.layout.spill else {
            return;
        };
        let start = self.at(spill.address);
        for (index, &place) in spill.params.iter().enumerate() {
            let Some((offset, size)) = place else {
                continue;
            };
            let ty = if size == WIDE { Type::I64 } else { Type::I32 };
            let offset = w.constant(Type::I64, offset.into());
            let address = dialect.advance(w, start, offset);
            let pointer = dialect.buffer_pointer(w, address, ty.into(), size, Mutability::ReadOnly);
            let mut operands = ids(&[pointer.id]);
            operands.extend(pointer.operands);
            let ty = w.ty(ty);
            let mut value = w.compute(Code::Load, ty, operands);
            if let Param::Buffer { .. } = kernel.params[index] {
                value = dialect.address_from_integer(w, value);
            }
            self.spilled.insert(index as u32, value);
        }
    }

    /// The arguments of a function that cannot fault, from the value of each parameter.
    pub fn given(kernel: &Kernel, target: &Target, usage: &Usage, params: &[Id]) -> Self {
        let layout = lay_out(kernel, target, usage, &[]);
        let value = |argument| Some(params[param_of(&layout, argument)?]);
        let values = layout.arguments.iter().filter_map(value).collect();
        Self {
            layout,
            values,
            spilled: FxHashMap::default(),
        }
    }

    /// The value of a scalar parameter, or the address of a buffer.
    pub fn param(&self, index: u32) -> Id {
        match self.layout.params[index as usize] {
            Some((offset, _)) => self.at(offset),
            None => self.spilled[&index],
        }
    }

    /// The address of the fault record.
    pub fn fault_record(&self) -> Id {
        self.at(self.fault_record_offset())
    }

    /// What this kernel adds to the index of a fault, to tell it from other kernels'.
    pub fn fault_base(&self) -> Id {
        self.at(self.fault_record_offset() + WIDE)
    }

    fn fault_record_offset(&self) -> u32 {
        let offset = self.layout.fault_record;
        offset.expect("a kernel that can fault has a record")
    }

    fn at(&self, offset: u32) -> Id {
        let arguments = &self.layout.arguments;
        self.values[arguments.partition_point(|argument| argument.offset < offset)]
    }
}

/// The index of the IR's parameter that an argument is. The compiler's own words are none.
fn param_of(layout: &ArgumentLayout, argument: &Argument) -> Option<usize> {
    let place = Some((argument.offset, argument.size));
    layout.params.iter().position(|&param| param == place)
}

/// How much may be passed directly.
#[derive(Clone, Copy)]
struct Room {
    bytes: u32,
    words: usize,
}

impl Room {
    fn of(kernel: &Kernel, target: &Target) -> Self {
        let bytes = target.limits.argument_bytes;
        if target.uses_descriptors {
            // The arguments are in a buffer as it is.
            return Self {
                bytes: u32::MAX,
                words: MOST_MEMBERS,
            };
        }
        let words = match target.dialect {
            spirl_targets::Dialect::Vulkan => MOST_MEMBERS,
            _ => MOST_PARAMETERS.saturating_sub(kernel.images.len()),
        };
        Self { bytes, words }
    }

    fn holds(self, layout: &ArgumentLayout) -> bool {
        layout.bytes <= self.bytes && layout.arguments.len() <= self.words
    }
}

/// A layout that the target has room for.
fn fit(kernel: &Kernel, target: &Target, usage: &Usage) -> Result<ArgumentLayout> {
    let room = Room::of(kernel, target);
    let whole = lay_out(kernel, target, usage, &[]);
    if room.holds(&whole) {
        return Ok(whole);
    }
    let mut spilled: Vec<_> = (0..kernel.params.len())
        .filter(|&index| whole.params[index].is_some())
        .collect();
    let least = lay_out(kernel, target, usage, &spilled);
    if target.uses_descriptors || !room.holds(&least) {
        return Err(CompileError::limit(format!(
            "the arguments of `{}` are {} numbers in {} bytes, which target `{}` has no way to \
             pass: put some of them in a buffer",
            kernel.name,
            whole.arguments.len(),
            whole.bytes,
            target.name
        )));
    }

    // Level Zero's limit counts an image's handle too.
    let handles = kernel.images.len() as u32 * WIDE;
    let mut bytes = (room.bytes - least.bytes).saturating_sub(handles);
    let mut words = room.words - least.arguments.len();
    spilled.sort_by_key(|&index| word_of(kernel.params[index]).1 != Kind::Pointer);
    spilled.retain(|&index| {
        let (size, _) = word_of(kernel.params[index]);
        let is_direct = size <= bytes && words > 0;
        if is_direct {
            bytes -= size;
            words -= 1;
        }
        !is_direct
    });
    Ok(lay_out(kernel, target, usage, &spilled))
}

/// Packs the words that are read, and puts those of the parameters `spilled` in a buffer. The wide
/// ones go first, so none is padded.
fn lay_out(kernel: &Kernel, target: &Target, usage: &Usage, spilled: &[usize]) -> ArgumentLayout {
    let mut layout = ArgumentLayout {
        params: vec![None; kernel.params.len()],
        bindings: bindings(kernel, target, usage),
        can_fault: usage.has_fault_record,
        ..ArgumentLayout::default()
    };
    if !spilled.is_empty() {
        layout.spill = Some(lay_out_spill(kernel, spilled, layout.bytes));
        push(&mut layout, WIDE, Kind::Pointer);
    }
    push_params(&mut layout, kernel, usage, WIDE);
    if usage.has_fault_record && !target.uses_descriptors {
        // Its address is the last wide word, and the base of its codes is the first narrow one.
        layout.fault_record = Some(layout.bytes);
        push(&mut layout, WIDE, Kind::Pointer);
        push(&mut layout, NARROW, Kind::Number);
    }
    push_params(&mut layout, kernel, usage, NARROW);
    layout
}

fn lay_out_spill(kernel: &Kernel, spilled: &[usize], address: u32) -> Spill {
    let mut spill = Spill {
        address,
        params: vec![None; kernel.params.len()],
        bytes: 0,
    };
    for size in [WIDE, NARROW] {
        for &index in spilled {
            if word_of(kernel.params[index]).0 == size {
                spill.params[index] = Some((spill.bytes, size));
                spill.bytes += size;
            }
        }
    }
    spill
}

/// The binding of each slice that is behind a descriptor and is used. One that is unused still
/// takes its number, so that the numbers follow from the kernel's signature alone.
fn bindings(kernel: &Kernel, target: &Target, usage: &Usage) -> Vec<Option<u32>> {
    let mut bindings = vec![None; kernel.params.len()];
    let mut next = dialect::FIRST_SLICE_BINDING;
    for (index, param) in kernel.params.iter().enumerate() {
        if let Param::Buffer { .. } = param {
            if target.uses_descriptors && usage.is_param_read[index] {
                bindings[index] = Some(next);
            }
            next += 1;
        }
    }
    bindings
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Number,
    Pointer,
}

/// The size and the kind of a parameter's word.
fn word_of(param: Param) -> (u32, Kind) {
    match param {
        Param::Scalar(ty) => (ty.bytes(), Kind::Number),
        Param::Buffer { .. } => (WIDE, Kind::Pointer),
    }
}

/// Packs the parameters of one size that are read, and are neither behind descriptors nor spilled.
fn push_params(layout: &mut ArgumentLayout, kernel: &Kernel, usage: &Usage, wanted_size: u32) {
    for (index, &param) in kernel.params.iter().enumerate() {
        let (size, kind) = word_of(param);
        let is_spilled = |spill: &Spill| spill.params[index].is_some();
        let is_elsewhere =
            layout.bindings[index].is_some() || layout.spill.as_ref().is_some_and(is_spilled);
        if size == wanted_size && usage.is_param_read[index] && !is_elsewhere {
            layout.params[index] = Some((layout.bytes, size));
            push(layout, size, kind);
        }
    }
}

fn push(layout: &mut ArgumentLayout, size: u32, kind: Kind) {
    layout.arguments.push(Argument {
        offset: layout.bytes,
        size,
        is_pointer: kind == Kind::Pointer,
    });
    layout.bytes += size;
}
