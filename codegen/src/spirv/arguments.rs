//! A launch's arguments: where each lies among the packed bytes, and its value in the entry point.

use spirl_targets::Target;

use super::dialect::Dialect;
use super::usage::Usage;
use super::writer::{Id, Writer};
use crate::error::{CompileError, Result};
use crate::ir::{Kernel, Param, Type};
use crate::{Argument, ArgumentLayout};

/// SPIR-V's universal limit for a function.
const MOST_PARAMETERS: usize = 255;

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
        if layout.bytes > target.limits.argument_bytes {
            return Err(CompileError::limit(format!(
                "the arguments of `{}` take {} bytes, and target `{}` allows {}: pass some of \
                 them in a buffer",
                kernel.name, layout.bytes, target.name, target.limits.argument_bytes
            )));
        }
        let parameters = layout.arguments.len() + kernel.images.len();
        if target.dialect != spirl_targets::Dialect::Vulkan && parameters > MOST_PARAMETERS {
            return Err(CompileError::limit(format!(
                "the arguments of `{}` are {parameters} numbers, and SPIR-V allows \
                 {MOST_PARAMETERS}: pass some of them in a buffer",
                kernel.name
            )));
        }
        let constant = |argument: &Argument| {
            let index = layout
                .params
                .iter()
                .position(|&place| place == Some((argument.offset, argument.size)));
            index.is_some_and(|index| {
                matches!(
                    kernel.params[index],
                    Param::Buffer {
                        writable: false,
                        ..
                    }
                )
            })
        };
        let entry = w.id();
        w.begin(entry);
        let values = dialect.arguments(w, &layout.arguments, &constant);
        Ok(Self { layout, values })
    }

    /// The arguments of a function that cannot fault, from the value of each parameter.
    pub fn given(kernel: &Kernel, target: &Target, usage: &Usage, params: &[Id]) -> Self {
        let layout = lay_out(kernel, target, usage);
        let param = |argument: &Argument| {
            layout
                .params
                .iter()
                .position(|&place| place == Some((argument.offset, argument.size)))
        };
        Self {
            values: layout
                .arguments
                .iter()
                .filter_map(param)
                .map(|index| params[index])
                .collect(),
            layout,
        }
    }

    fn at(&self, offset: u32) -> Id {
        self.values[self
            .layout
            .arguments
            .partition_point(|argument| argument.offset < offset)]
    }

    /// The value of a scalar parameter, or the address of a buffer.
    pub fn param(&self, index: u32) -> Id {
        self.at(self.layout.params[index as usize]
            .expect("a parameter that is read has a place")
            .0)
    }

    /// The fault record's address, and the base of this kernel's codes.
    pub fn fault_record(&self) -> [Id; 2] {
        let offset = self
            .layout
            .fault_record
            .expect("a kernel that can fault has a record");
        [offset, offset + 8].map(|offset| self.at(offset))
    }
}

/// Packs the words that are read. The wide ones go first, so none is padded.
fn lay_out(kernel: &Kernel, target: &Target, usage: &Usage) -> ArgumentLayout {
    fn push(layout: &mut ArgumentLayout, size: u32, is_pointer: bool) -> u32 {
        layout.arguments.push(Argument {
            offset: layout.bytes,
            size,
            is_pointer,
        });
        layout.bytes += size;
        layout.bytes - size
    }
    let mut free = super::bindings::FIRST_SLICE..;
    let bind = |(param, &is_used): (&Param, &bool)| {
        let binding = matches!(param, Param::Buffer { .. })
            .then(|| free.next())
            .flatten();
        binding.filter(|_| is_used && target.uses_descriptors)
    };
    let params = vec![None; kernel.params.len()];
    let bindings = kernel.params.iter().zip(&usage.params).map(bind).collect();
    let mut layout = ArgumentLayout {
        params,
        bindings,
        can_fault: usage.fault_record,
        ..ArgumentLayout::default()
    };
    for size in [8, 4] {
        for (index, param) in kernel.params.iter().enumerate() {
            let ty = if let Param::Scalar(ty) = *param {
                ty
            } else {
                Type::I64
            };
            if usage.params[index] && ty.bytes() == size && layout.bindings[index].is_none() {
                layout.params[index] = Some((
                    push(&mut layout, size, matches!(param, Param::Buffer { .. })),
                    size,
                ));
            }
        }
        if size == 8 && usage.fault_record && !target.uses_descriptors {
            layout.fault_record = Some(push(&mut layout, 8, true));
            push(&mut layout, 4, false);
        }
    }
    layout
}
