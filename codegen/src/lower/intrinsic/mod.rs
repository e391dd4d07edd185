//! The functions of `spirl-intrinsics` whose bodies are the compiler's, a file for each family.

mod atomic;
mod basic;
mod float;
mod fpga;
mod hardware;
mod image;
mod matrix;
mod number;
mod pointer;
mod ptx;
mod raw;
mod subgroup;
mod workgroup;

pub use atomic::mixes_float_atomics;
use spirl_trace::Instance;

use super::{Flow, Lowerer, value::Value};
use crate::catalog::{Row, Support};

impl<'b> Lowerer<'b> {
    /// Lowers a call, unless its portable body is to run instead.
    pub fn intrinsic(
        &mut self,
        name: &str,
        instance: &'static Instance,
        arguments: &[Value<'b>],
    ) -> Flow<Option<Value<'b>>> {
        #[rustfmt::skip]
        let families = [
            Self::workgroup, // It vets a barrier before `basic` lowers it.
            Self::atomic,
            Self::basic,
            Self::float,
            Self::image,
            Self::hardware,
            Self::number,
            Self::pipe,
            Self::pointer,
            Self::ptx,
            Self::raw,
            Self::task,
            Self::matrix,
            Self::matrix_elements,
            Self::matrix_edges,
            Self::subgroup,
        ];
        families
            .iter()
            .find_map(|family| family(self, name, instance, arguments).transpose())
            .transpose()
    }

    /// Whether the target has the instruction. It is an error if it does not, and the row has no
    /// portable body or the kernel allows none.
    pub fn is_native(&mut self, row: &'static Row) -> Flow<bool> {
        match row.support(self.target) {
            Support::Native => Ok(true),
            Support::Emulated if !self.entry.native => {
                self.b.kernel_mut().note_emulated(row.rust, self.b.here());
                Ok(false)
            }
            _ => self.refuse(row.refusal(self.target)),
        }
    }

    /// Like [`Lowerer::is_native`], for an instruction that takes only the operands that it
    /// `suits`.
    pub fn is_native_if(&mut self, row: &'static Row, suits: bool) -> Flow<bool> {
        if !self.is_native(row)? {
            return Ok(false);
        }
        if !suits {
            // The passes refuse this in a kernel that is marked `native`.
            self.b.kernel_mut().note_emulated(row.rust, self.b.here());
        }
        Ok(suits)
    }
}
