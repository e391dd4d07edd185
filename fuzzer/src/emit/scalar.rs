//! Arithmetic, with what SPIR-V leaves undefined or inexact guarded off.
//!
//! Floats are exact on every device as long as none is subnormal and no NaN's bits are seen. So
//! whatever could make a tiny number flushes it to zero, and whatever shows a float's bits replaces
//! a NaN first.

use spirl_codegen::ir::{Binary, Compare, Convert, Op, Type, Unary, Value, eval};

use super::{Emitter, Known, Result, misused, result_type};
use crate::data::part;
use crate::program::{Operation, Statement};

/// Smaller magnitudes are flushed. Sums of the others are multiples of 2⁻⁵⁷, so the product of two
/// is still a normal `f32`.
const TINY: f64 = 1e-10;

/// Vulkan promises nothing of a division by a huge number, or of one that overflows.
const HUGE: f64 = 1e18;

/// The bits that a constant stands for.
pub fn flushed_constant(ty: Type, bits: u64) -> u64 {
    let is_tiny = ty.is_float() && {
        let magnitude = eval::float(ty, bits).abs();
        magnitude < TINY && magnitude != 0.0
    };
    if is_tiny { 0 } else { bits }
}

/// Whether a constant is zero, infinite, or a modest power of two.
fn divides_exactly(ty: Type, bits: u64) -> bool {
    let magnitude = eval::float(ty, bits).abs();
    let is_power_of_two = (-30..=30).any(|exponent| magnitude == 2f64.powi(exponent));
    is_power_of_two || magnitude == 0.0 || magnitude.is_infinite()
}

impl Emitter<'_> {
    pub(super) fn scalar(&mut self, statement: &Statement) -> Result<Option<Known>> {
        let operands = self.all_operands(&statement.operands)?;
        let ids: Vec<Value> = operands.iter().map(|operand| operand.id).collect();
        let id = match (statement.operation, &operands[..]) {
            (Operation::Unary(op), [x]) => self.writer.unary(op, x.id),
            (Operation::Binary(op), &[x, y]) => self.binary(statement, op, x, y)?,
            (Operation::Compare(op), [x, y]) => self.writer.compare(op, x.id, y.id),
            (Operation::Convert(op), [x]) => self.convert(op, x.id, result_type(statement)?),
            (Operation::Select, [condition, x, y]) => self.writer.select(condition.id, x.id, y.id),
            (Operation::MulAdd, &[a, b, c]) => {
                let ty = result_type(statement)?;
                let terms = [a, b, c].map(|term| self.small_float(term.id, ty));
                self.writer.op(ty, Op::MulAdd(terms))
            }
            (Operation::Pack, _) => self.writer.op(result_type(statement)?, Op::Pack(ids)),
            (Operation::Extract, [vector, word]) => {
                let word = self
                    .writer
                    .kernel
                    .constant(word.id)
                    .ok_or_else(|| misused(statement))?;
                self.writer
                    .op(Type::I32, Op::Extract(vector.id, word as u32))
            }
            (Operation::Quotient, &[x, y]) => {
                let x = self.moderate(x.id);
                let y = self.moderate(y.id);
                let quotient = self.writer.binary(Binary::FDiv, x, y);
                self.store_approximation(part::QUOTIENT, quotient);
                return Ok(None);
            }
            (Operation::Root, [x]) => {
                let x = self.without_nan(x.id);
                let x = self.moderate(x);
                let magnitude = self.writer.unary(Unary::FAbs, x);
                let root = self.writer.unary(Unary::Sqrt, magnitude);
                self.store_approximation(part::ROOT, root);
                return Ok(None);
            }
            _ => return Err(misused(statement)),
        };
        Ok(Some(self.known_result(statement.operation, &operands, id)))
    }

    fn known_result(&self, operation: Operation, operands: &[Known], id: Value) -> Known {
        let unknown = self.varying(id);
        let most = match (operation, operands) {
            (Operation::Binary(Binary::And | Binary::UMin), [x, y]) => x.most.min(y.most),
            (Operation::Binary(Binary::URem), [_, y]) => y.most.saturating_sub(1),
            (Operation::Convert(Convert::Unsigned), [x]) => x.most.min(unknown.most),
            (Operation::Select, [_, x, y]) => x.most.max(y.most),
            _ => unknown.most,
        };
        let keeps_a_one = matches!(operation, Operation::Binary(Binary::Or | Binary::UMax));
        Known {
            id,
            most,
            is_nonzero: keeps_a_one && operands.iter().any(|operand| operand.is_nonzero),
            is_uniform: operands.iter().all(|operand| operand.is_uniform),
        }
    }

    fn binary(&mut self, statement: &Statement, op: Binary, x: Known, y: Known) -> Result<Value> {
        let ty = self.writer.ty(x.id);
        let bits = u64::from(ty.bits());
        let constant = self.writer.kernel.constant(y.id);
        let right = match op {
            Binary::Shl | Binary::UShr | Binary::SShr if y.most >= bits => {
                self.writer.immediate(Binary::And, y.id, bits - 1)
            }
            Binary::UDiv | Binary::URem => self.nonzero(statement, y),
            Binary::SDiv if y.most < ty.mask() => self.nonzero(statement, y),
            Binary::SDiv => {
                let divisor = self.nonzero(statement, y);
                let is_not_least =
                    self.writer
                        .compare_immediate(Compare::Ne, x.id, 1 << (bits - 1));
                let is_not_minus_one =
                    self.writer
                        .compare_immediate(Compare::Ne, divisor, u64::MAX);
                let fits = self
                    .writer
                    .binary(Binary::Or, is_not_least, is_not_minus_one);
                self.guard(statement, fits, divisor, 1)
            }
            Binary::FDiv if !constant.is_some_and(|bits| divides_exactly(ty, bits)) => {
                return Err(misused(statement));
            }
            _ => y.id,
        };
        let result = self.writer.binary(op, x.id, right);
        Ok(if matches!(op, Binary::FMul | Binary::FDiv) {
            self.flush(result)
        } else {
            result
        })
    }

    fn nonzero(&mut self, statement: &Statement, divisor: Known) -> Value {
        if divisor.is_nonzero {
            return divisor.id;
        }
        let is_nonzero = self.writer.compare_immediate(Compare::Ne, divisor.id, 0);
        self.guard(statement, is_nonzero, divisor.id, 1)
    }

    fn convert(&mut self, op: Convert, x: Value, to: Type) -> Value {
        match op {
            Convert::ToUnsigned | Convert::ToSigned => self.saturate(op, x, to),
            Convert::Bits | Convert::Float if to.is_float() => {
                let converted = self.writer.convert(op, x, to);
                self.flush(converted)
            }
            Convert::Bits | Convert::ToHalf if self.writer.ty(x).is_float() => {
                let number = self.without_nan(x);
                self.writer.convert(op, number, to)
            }
            _ => self.writer.convert(op, x, to),
        }
    }

    /// A float as an integer, in the steps that the lowering takes for `as`.
    fn saturate(&mut self, op: Convert, x: Value, to: Type) -> Value {
        let writer = &mut self.writer;
        let from = writer.ty(x);
        let is_signed = op == Convert::ToSigned;
        let limit = 2f64.powi(to.bits() as i32 - i32::from(is_signed));
        let least = writer.float(from, if is_signed { -limit } else { 0.0 });
        let limit = writer.float(from, limit);
        let zero = writer.float(from, 0.0);

        let is_below = writer.compare(Compare::FLt, x, limit);
        let below = writer.select(is_below, x, zero);
        let is_least = writer.compare(Compare::FLe, x, least);
        let safe = writer.select(is_least, least, below);
        let wide = if to == Type::I64 { to } else { Type::I32 };
        let whole = writer.convert(op, safe, wide);
        let whole = writer.resize(whole, to);

        let is_above = writer.compare(Compare::FLe, limit, x);
        let greatest = writer.constant(to, to.mask() >> u32::from(is_signed));
        writer.select(is_above, greatest, whole)
    }

    fn flush(&mut self, x: Value) -> Value {
        let ty = self.writer.ty(x);
        let magnitude = self.writer.unary(Unary::FAbs, x);
        let tiny = self.writer.float(ty, TINY);
        let is_tiny = self.writer.compare(Compare::FLt, magnitude, tiny);
        let zero = self.writer.float(ty, 0.0);
        self.writer.select(is_tiny, zero, x)
    }

    pub(super) fn without_nan(&mut self, x: Value) -> Value {
        let is_nan = self.writer.compare(Compare::FNe, x, x);
        let substitute = self.writer.float(self.writer.ty(x), 0.375);
        self.writer.select(is_nan, substitute, x)
    }

    /// A float, unless it is finite and [`HUGE`], or so small that a quotient could be.
    fn moderate(&mut self, x: Value) -> Value {
        let x = self.flush(x);
        let writer = &mut self.writer;
        let ty = writer.ty(x);
        let magnitude = writer.unary(Unary::FAbs, x);
        let huge = writer.float(ty, HUGE);
        let infinity = writer.float(ty, f64::INFINITY);
        let is_huge = writer.compare(Compare::FLt, huge, magnitude);
        let is_finite = writer.compare(Compare::FLt, magnitude, infinity);
        let is_refused = writer.binary(Binary::And, is_huge, is_finite);
        let substitute = writer.float(ty, 3.0);
        writer.select(is_refused, substitute, x)
    }

    /// A float from -128 to 127, whose sums and products are exact.
    pub(super) fn small_float(&mut self, word: Value, ty: Type) -> Value {
        let byte = self.writer.immediate(Binary::And, word, 0xff);
        let centred = self.writer.immediate(Binary::Sub, byte, 0x80);
        self.writer.convert(Convert::FromSigned, centred, ty)
    }

    fn store_approximation(&mut self, offset: u64, number: Value) {
        let single = self.writer.convert(Convert::Float, number, Type::F32);
        self.store_in_part(offset, single);
    }
}
