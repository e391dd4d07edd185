//! Rounds a native matrix of `f32` ahead of its conversion to `bf16`.
//!
//! No execution mode governs that conversion, so a driver may give either neighbour. It is exact,
//! though, once every element has a value that `bf16` can hold:
//!
//! ```text
//! for i in 0..length { matrix[i] = the nearest bf16, as an f32 }
//! ```

use rspirv::dr::Operand::IdRef;
use rspirv::spirv::{LoopControl, Op as Code, StorageClass};

use super::writer::{Id, Writer, ids};
use crate::ir::{Component, Type};

/// The bits of an `f32` that a `bf16` lacks.
const DROPPED_BITS: u32 = 16;

const MAGNITUDE: u32 = u32::MAX >> 1;
const QUIET: u32 = 1 << 22;

/// The operand that converts exactly to the type `to`, given a `value` of the type `from`.
pub(super) fn round_for(w: &mut Writer, value: Id, from: Type, to: Type) -> Id {
    let component = |ty: Type| ty.matrix().map(|matrix| matrix.component);
    if component(from) != Some(Component::F32) || component(to) != Some(Component::BF16) {
        return value;
    }
    let matrix_type = w.ty(from);
    let word_type = w.ty(Type::I32);
    let float_type = w.ty(Type::F32);
    let matrix = w.local(matrix_type, None);
    let counter = w.local(word_type, None);
    let zero = w.int(0);
    w.run(Code::Store, ids(&[matrix, value]));
    w.run(Code::Store, ids(&[counter, zero]));
    let length = w.op(Code::CooperativeMatrixLengthKHR, Type::I32, &[matrix_type]);

    let [header, body, next_trip, merge] = std::array::from_fn(|_| w.id());
    w.terminate(Code::Branch, &[header]);
    w.begin(header);
    let index = w.op(Code::Load, Type::I32, &[counter]);
    let is_inside = w.op(Code::ULessThan, Type::Bool, &[index, length]);
    let targets = vec![IdRef(merge), IdRef(next_trip), LoopControl::UNROLL.into()];
    w.run(Code::LoopMerge, targets);
    w.terminate(Code::BranchConditional, &[is_inside, body, merge]);

    w.begin(body);
    let pointer = w.chain(StorageClass::Function, Type::F32, &[matrix, index]);
    let element = w.compute(Code::Load, float_type, ids(&[pointer]));
    let rounded = round(w, element);
    w.run(Code::Store, ids(&[pointer, rounded]));
    w.terminate(Code::Branch, &[next_trip]);

    w.begin(next_trip);
    let next = w.op_by(Code::IAdd, index, 1);
    w.run(Code::Store, ids(&[counter, next]));
    w.terminate(Code::Branch, &[header]);

    w.begin(merge);
    w.op(Code::Load, from, &[matrix])
}

/// The nearest `f32` that a `bf16` can hold, with ties to even. A NaN stays one.
fn round(w: &mut Writer, float: Id) -> Id {
    let dropped = (1 << DROPPED_BITS) - 1;
    let bits = w.op(Code::Bitcast, Type::I32, &[float]);
    let kept = w.op_by(Code::ShiftRightLogical, bits, DROPPED_BITS);
    let is_odd = w.op_by(Code::BitwiseAnd, kept, 1);
    let nearly_raised = w.op_by(Code::IAdd, bits, dropped / 2);
    let number = w.op(Code::IAdd, Type::I32, &[nearly_raised, is_odd]);
    let nan = w.op_by(Code::BitwiseOr, bits, QUIET);

    let magnitude = w.op_by(Code::BitwiseAnd, bits, MAGNITUDE);
    let infinity = w.int(f32::INFINITY.to_bits());
    let is_nan = w.op(Code::UGreaterThan, Type::Bool, &[magnitude, infinity]);
    let chosen = w.op(Code::Select, Type::I32, &[is_nan, nan, number]);
    let cut = w.op_by(Code::BitwiseAnd, chosen, !dropped);
    w.op(Code::Bitcast, Type::F32, &[cut])
}
