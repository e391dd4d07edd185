//! Values that build IR by being used in Rust expressions. Integer operators are the unsigned ones.

use std::ops;

use super::{Builder, WIDE};
use crate::ir::{Binary, Compare, Convert, Op, Type, Unary, Value, eval};

/// A value of the kernel that a [`Builder`] is making.
#[derive(Clone, Copy)]
pub struct Val<'b> {
    pub builder: &'b Builder,
    pub id: Value,
}

/// A right operand: a value, or the bits of a constant of the left operand's type.
pub trait Operand<'b> {
    /// The operand as a value, given the one on its left.
    fn beside(self, left: Val<'b>) -> Val<'b>;
}

impl<'b> Operand<'b> for Val<'b> {
    fn beside(self, _: Val<'b>) -> Val<'b> {
        self
    }
}

impl<'b> Operand<'b> for u64 {
    fn beside(self, left: Val<'b>) -> Val<'b> {
        left.like(self)
    }
}

/// Implements each of std's operators as an operation of the IR.
macro_rules! operators {
    ($($trait:ident::$method:ident => $op:ident,)*) => {$(
        impl<'b, R: Operand<'b>> ops::$trait<R> for Val<'b> {
            type Output = Self;

            fn $method(self, right: R) -> Self {
                self.binary(Binary::$op, right)
            }
        }
    )*};
}

operators! {
    Add::add => Add,
    Sub::sub => Sub,
    Mul::mul => Mul,
    Div::div => UDiv,
    Rem::rem => URem,
    BitAnd::bitand => And,
    BitOr::bitor => Or,
    BitXor::bitxor => Xor,
    Shl::shl => Shl,
    Shr::shr => UShr,
}

impl ops::Not for Val<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Unary::Not)
    }
}

impl<'b> Val<'b> {
    pub fn ty(self) -> Type {
        self.builder.kernel().ty(self.id)
    }

    /// Its bits, if it is a constant.
    pub fn constant(self) -> Option<u64> {
        self.builder.kernel().constant(self.id)
    }

    /// Whether this `Bool` is the constant `true`.
    pub fn is_true(self) -> bool {
        self.constant() == Some(1)
    }

    /// Whether this `Bool` is the constant `false`.
    pub fn is_false(self) -> bool {
        self.constant() == Some(0)
    }

    /// The operation that defines it, if that is pure.
    pub fn op(self) -> Option<Op> {
        self.builder.known.borrow().op(self.id)
    }

    /// A constant of its type.
    pub fn like(self, bits: u64) -> Self {
        self.builder.constant(self.ty(), bits)
    }

    /// A float constant of its type.
    pub fn like_float(self, value: f64) -> Self {
        self.like(eval::float_bits(self.ty(), value))
    }

    pub fn unary(self, op: Unary) -> Self {
        if self.is_wide() && op == Unary::Not {
            return self.wide_not();
        }
        self.builder.op(self.ty(), Op::Unary(op, self.id))
    }

    pub fn binary(self, op: Binary, right: impl Operand<'b>) -> Self {
        let right = right.beside(self);
        if self.is_wide() {
            return self.wide_binary(op, right);
        }
        self.builder
            .op(self.ty(), Op::Binary(op, self.id, right.id))
    }

    pub fn compare(self, op: Compare, right: impl Operand<'b>) -> Self {
        let right = right.beside(self);
        if self.is_wide() {
            return self.wide_compare(op, right);
        }
        self.builder
            .op(Type::Bool, Op::Compare(op, self.id, right.id))
    }

    pub fn convert(self, op: Convert, ty: Type) -> Self {
        if self.is_wide() != (ty == WIDE) {
            return self.wide_convert(op, ty);
        }
        self.builder.op(ty, Op::Convert(op, self.id))
    }

    /// Extends with zeros, or drops high bits.
    pub fn resize(self, ty: Type) -> Self {
        self.convert(Convert::Unsigned, ty)
    }

    /// The same bits as another type.
    pub fn bits(self, ty: Type) -> Self {
        self.convert(Convert::Bits, ty)
    }

    /// Equality of integers or of `Bool`s.
    pub fn eq(self, right: impl Operand<'b>) -> Self {
        if self.ty() == Type::Bool {
            !(self ^ right)
        } else {
            self.compare(Compare::Eq, right)
        }
    }

    /// Less than, unsigned.
    pub fn ult(self, right: impl Operand<'b>) -> Self {
        self.compare(Compare::ULt, right)
    }

    /// Less than or equal, unsigned.
    pub fn ule(self, right: impl Operand<'b>) -> Self {
        !right.beside(self).ult(self)
    }

    /// Less than, signed.
    pub fn slt(self, right: impl Operand<'b>) -> Self {
        self.compare(Compare::SLt, right)
    }

    /// The lesser, unsigned.
    pub fn umin(self, right: impl Operand<'b>) -> Self {
        self.binary(Binary::UMin, right)
    }

    /// The number of an integer's bits up to the highest that is set, as an `I32`.
    pub fn bit_length(self) -> Self {
        let shifts = (0..u64::from(self.ty().bits())).step_by(32);
        let words: Vec<_> = shifts
            .map(|shift| (self >> shift).resize(Type::I32))
            .collect();
        let mut length = self.builder.u32(0);
        for (word, position) in words.into_iter().zip(0..) {
            let is_empty = word.eq(0);
            let through_word = word.unary(Unary::HighestBit) + (position * 32 + 1);
            length = is_empty.select(length, through_word);
        }
        length
    }

    /// The lesser or the greater float. A NaN loses.
    pub fn float_extreme(self, is_min: bool, other: Self) -> Self {
        if self.builder.kernel().fast_math {
            return self.binary(if is_min { Binary::FMin } else { Binary::FMax }, other);
        }
        let other_wins = if is_min {
            other.compare(Compare::FLt, self)
        } else {
            self.compare(Compare::FLt, other)
        };
        let is_nan = self.compare(Compare::FNe, self);
        (other_wins | is_nan).select(other, self)
    }

    /// `then` where this `Bool` holds, and `otherwise` elsewhere.
    pub fn select(self, then: Self, otherwise: impl Operand<'b>) -> Self {
        let otherwise = otherwise.beside(then);
        if then.is_wide() {
            return self.wide_select(then, otherwise);
        }
        let operands = [self.id, then.id, otherwise.id];
        self.builder.op(then.ty(), Op::Select(operands))
    }
}

/// A *raw* value is bytes with no meaning, in the type that [`Type::raw`] gives for their number:
/// an integer of up to 4 bytes, or a vector of words.
impl Val<'_> {
    /// The `len` bytes that start at byte `offset` of a raw value, as [`Type::raw`]. `len` divides
    /// `offset`.
    pub fn bytes(self, offset: u32, len: u32) -> Self {
        let word = |index| self.builder.op(Type::I32, Op::Extract(self.id, index));
        match self.ty() {
            ty if ty.bytes() == len => self,
            Type::I32x4 if len == 8 => self.builder.join(&[word(offset / 4), word(offset / 4 + 1)]),
            Type::I32x2 | Type::I32x4 => word(offset / 4).bytes(offset % 4, len),
            _ => (self >> u64::from(offset * 8)).resize(Type::raw(len)),
        }
    }

    /// A number's bits as [`Type::raw`].
    pub fn to_raw(self) -> Self {
        self.bits(Type::raw(self.ty().bytes()))
    }
}

impl Builder {
    /// Puts raw values of one type end to end. Together they are 1, 2, 4, 8 or 16 bytes long.
    pub fn join<'b>(&'b self, parts: &[Val<'b>]) -> Val<'b> {
        if let [whole] = *parts {
            return whole;
        }
        let size = parts[0].ty().bytes();
        let ty = Type::raw(size * parts.len() as u32);
        if ty.is_int() {
            let mut whole = self.constant(ty, 0);
            for (index, part) in (0..).zip(parts) {
                whole = whole | (part.resize(ty) << u64::from(8 * size * index));
            }
            return whole;
        }
        let mut words = Vec::new();
        if size > 4 {
            for part in parts {
                words.extend([part.bytes(0, 4).id, part.bytes(4, 4).id]);
            }
        } else {
            for word in parts.chunks(4 / size as usize) {
                words.push(self.join(word).id);
            }
        }
        self.op(ty, Op::Pack(words))
    }
}
