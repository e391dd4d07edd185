//! A launch's arguments: where each lies among the packed bytes, and its value in the entry point.

use spirl_targets::Target;

use super::dialect::{self, Dialect};
use super::usage::Usage;
use super::writer::{Id, Writer};
use crate::error::{CompileError, Result};
use crate::ir::{Kernel, Param};
use crate::{Argument, ArgumentLayout};

/// SPIR-V's universal limit for a function.
const MOST_PARAMETERS: usize = 255;

/// The two sizes of an argument. An address is a wide one.
const WIDE: u32 = 8;
const NARROW: u32 = 4;

pub(super) struct Arguments {
    pub layout: ArgumentLayout,
    /// One for each of the layout's arguments.
    values: Vec<Id>,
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
        let layout = lay_out(kernel, target, usage);
        check_limits(&layout, kernel, target)?;
        let is_constant = |argument: &Argument| {
            let param = param_of(&layout, argument).map(|index| kernel.params[index]);
            matches!(param, Some(Param::Buffer { writable, .. }) if !writable)
        };
        let entry = w.id();
        w.begin(entry);
        let values = dialect.arguments(w, &layout.arguments, &is_constant);
        Ok(Self { layout, values })
    }

    /// The arguments of a function that cannot fault, from the value of each parameter.
    pub fn given(kernel: &Kernel, target: &Target, usage: &Usage, params: &[Id]) -> Self {
        let layout = lay_out(kernel, target, usage);
        let value = |argument| Some(params[param_of(&layout, argument)?]);
        let values = layout.arguments.iter().filter_map(value).collect();
        Self { layout, values }
    }

    /// The value of a scalar parameter, or the address of a buffer.
    pub fn param(&self, index: u32) -> Id {
        let place = self.layout.params[index as usize];
        let (offset, _) = place.expect("a parameter that is read has a place");
        self.at(offset)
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

/// The index of the IR's parameter that an argument is. Those of the fault record are none.
fn param_of(layout: &ArgumentLayout, argument: &Argument) -> Option<usize> {
    let place = Some((argument.offset, argument.size));
    layout.params.iter().position(|&param| param == place)
}

fn check_limits(layout: &ArgumentLayout, kernel: &Kernel, target: &Target) -> Result<()> {
    if layout.bytes > target.limits.argument_bytes {
        return Err(CompileError::limit(format!(
            "the arguments of `{}` take {} bytes, and target `{}` allows {}: pass some of them in \
             a buffer",
            kernel.name, layout.bytes, target.name, target.limits.argument_bytes
        )));
    }
    let parameters = layout.arguments.len() + kernel.images.len();
    if target.dialect != spirl_targets::Dialect::Vulkan && parameters > MOST_PARAMETERS {
        return Err(CompileError::limit(format!(
            "the arguments of `{}` are {parameters} numbers, and SPIR-V allows {MOST_PARAMETERS}: \
             pass some of them in a buffer",
            kernel.name
        )));
    }
    Ok(())
}

/// Packs the words that are read. The wide ones go first, so none is padded.
fn lay_out(kernel: &Kernel, target: &Target, usage: &Usage) -> ArgumentLayout {
    let mut layout = ArgumentLayout {
        params: vec![None; kernel.params.len()],
        bindings: bindings(kernel, target, usage),
        can_fault: usage.has_fault_record,
        ..ArgumentLayout::default()
    };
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

/// Packs the parameters of one size that are read, and are not behind descriptors.
fn push_params(layout: &mut ArgumentLayout, kernel: &Kernel, usage: &Usage, wanted_size: u32) {
    for (index, param) in kernel.params.iter().enumerate() {
        let (size, kind) = match param {
            Param::Scalar(ty) => (ty.bytes(), Kind::Number),
            Param::Buffer { .. } => (WIDE, Kind::Pointer),
        };
        if size == wanted_size && usage.is_param_read[index] && layout.bindings[index].is_none() {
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
