//! Lowers calls of intrinsics: the functions that the table in `trace/src/intrinsic` lists.
//!
//! Each family of that table has a file here, with one exhaustive `match` on its variants. An arm
//! reads the call's arguments (`arguments`), asks the catalog whether the target has the
//! instruction (`support`), and then either emits IR or answers [`Lowered::Portable`].
//!
//! rustc has checked the arguments against the declaration. So if they do not fit an arm, the
//! declaration and the arm disagree, and that is reported as a bug in spirl.

mod alone;
mod annex;
mod arguments;
mod atomic;
mod barrier;
mod convert;
mod float8;
mod float_atomics;
mod image;
mod intel;
mod math;
mod matrix;
mod memory;
mod number;
mod pipe;
mod plain;
mod pointer;
mod position;
mod ptx;
mod raw;
mod reduce;
mod scalars;
mod scratch;
mod shuffle;
mod support;
mod task;
mod transfer;
mod vector;
mod vote;
mod words;

pub use annex::Annex;
pub use float_atomics::mixes_float_atomics;
use spirl_trace::{Instance, Type, intrinsic::Intrinsic};

use super::{Flow, Lowerer, value::Value};

/// What becomes of a call of an intrinsic.
pub enum Lowered<'b> {
    /// The call has been lowered, and has this result.
    Value(Value<'b>),
    /// The function's portable body is to be inlined.
    Portable,
}

impl<'b> From<Value<'b>> for Lowered<'b> {
    fn from(value: Value<'b>) -> Self {
        Self::Value(value)
    }
}

/// One call of an intrinsic.
#[derive(Clone, Copy)]
struct Call<'a, 'b> {
    intrinsic: Intrinsic,
    arguments: &'a [Value<'b>],
    /// The types of the arguments.
    params: &'static [Type],
    /// The type of the result.
    output: &'static Type,
}

impl<'b> Lowerer<'b> {
    /// Lowers a call, or decides that its portable body is to run instead.
    pub fn intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        instance: &'static Instance,
        arguments: &[Value<'b>],
    ) -> Flow<Lowered<'b>> {
        self.check_alone(intrinsic)?;
        let call = Call {
            intrinsic,
            arguments,
            params: &instance.params,
            output: &instance.output,
        };
        // A family that has no portable bodies gives a plain value.
        Ok(match intrinsic {
            Intrinsic::Plain(which) => self.plain_intrinsic(which, call)?,
            Intrinsic::Position(which) => self.position_intrinsic(which, call)?.into(),
            Intrinsic::Memory(which) => self.memory_intrinsic(which, call)?.into(),
            Intrinsic::Pointer(which) => self.pointer_intrinsic(which, call)?.into(),
            Intrinsic::Vector(which) => self.vector_intrinsic(which, call)?.into(),
            Intrinsic::Convert(which) => self.convert_intrinsic(which, call)?,
            Intrinsic::Math(which) => self.math_intrinsic(which, call)?.into(),
            Intrinsic::Atomic(which) => self.atomic_intrinsic(which, call)?,
            Intrinsic::Barrier(which) => self.barrier_intrinsic(which)?,
            Intrinsic::Vote(which) => self.vote_intrinsic(which, call)?,
            Intrinsic::Shuffle(which) => self.shuffle_intrinsic(which, call)?,
            Intrinsic::Reduce(which) => self.reduce_intrinsic(which, call)?,
            Intrinsic::Scratch(which) => self.scratch_intrinsic(which, call)?.into(),
            Intrinsic::Transfer(which) => self.transfer_intrinsic(which, call)?,
            Intrinsic::Matrix(which) => self.matrix_intrinsic(which, call)?,
            Intrinsic::MatrixElements(which) => self.matrix_elements_intrinsic(which, call)?,
            Intrinsic::MatrixBlocks(which) => self.matrix_blocks_intrinsic(which, call)?,
            Intrinsic::MatrixEdges(which) => self.matrix_edges_intrinsic(which, call)?,
            Intrinsic::Image(which) => self.image_intrinsic(which, call)?.into(),
            Intrinsic::Ptx(which) => self.ptx_intrinsic(which, call)?,
            Intrinsic::Intel(which) => self.intel_intrinsic(which, call)?,
            Intrinsic::Pipe(which) => self.pipe_intrinsic(which, call)?,
            Intrinsic::Task(which) => self.task_intrinsic(which, call)?,
            Intrinsic::Raw(which) => self.raw_intrinsic(which, call)?.into(),
            Intrinsic::Number(which) => self.number_intrinsic(which, call)?,
            Intrinsic::Float8(which) => self.float8_intrinsic(which, call)?,
        })
    }
}
