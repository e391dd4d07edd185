//! Emits the operations of [`crate::ir::intrinsic`], a file for each family.

mod image;

pub(super) use image::Images;

use super::{Emitter, writer::Id};
use crate::{
    error::{CompileError, Result},
    ir::{Call, Intrinsic, Type},
};

impl Emitter<'_> {
    /// Gives the id of the result, if the call has one. A guard is left to the caller.
    pub(super) fn intrinsic(&mut self, call: &Call, _result: Option<Type>) -> Result<Option<Id>> {
        match call.intrinsic {
            Intrinsic::Image(op) => self.image(op, call),
            _ => Err(CompileError::internal(format_args!("{:?} reached the emitter", call.intrinsic))),
        }
    }
}
