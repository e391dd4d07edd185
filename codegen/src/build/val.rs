//! Values that build IR by being used in Rust expressions. Integer operators are the unsigned ones.

use std::ops;

use super::Builder;
use crate::ir::{Binary, Compare, Convert, Op, Type, Unary, Value, eval};

#[derive(Clone, Copy)]
pub struct Val<'b> {
    pub builder: &'b Builder,
    pub id: Value,
}

/// A right operand: a value, or the bits of a constant of the left operand's type.
pub trait Operand<'b> {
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

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident,)*) => {$(
        impl<'b, R: Operand<'b>> ops::$trait<R> for Val<'b> {
            type Output = Self;

            fn $method(self, right: R) -> Self {
                self.binary(Binary::$op, right)
            }
        }
    )*};
}

operators! {
    Add add Add, Sub sub Sub, Mul mul Mul, Div div UDiv, Rem rem URem,
    BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl Shl, Shr shr UShr,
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

    pub fn constant(self) -> Option<u64> {
        self.builder.kernel().constant(self.id)
    }

    pub fn is_true(self) -> bool {
        self.constant() == Some(1)
    }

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
        self.builder.op(self.ty(), Op::Unary(op, self.id))
    }

    pub fn binary(self, op: Binary, right: impl Operand<'b>) -> Self {
        self.builder
            .op(self.ty(), Op::Binary(op, self.id, right.beside(self).id))
    }

    pub fn compare(self, op: Compare, right: impl Operand<'b>) -> Self {
        self.builder
            .op(Type::Bool, Op::Compare(op, self.id, right.beside(self).id))
    }

    pub fn convert(self, op: Convert, ty: Type) -> Self {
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

    pub fn ult(self, right: impl Operand<'b>) -> Self {
        self.compare(Compare::ULt, right)
    }

    pub fn ule(self, right: impl Operand<'b>) -> Self {
        !right.beside(self).ult(self)
    }

    pub fn slt(self, right: impl Operand<'b>) -> Self {
        self.compare(Compare::SLt, right)
    }

    pub fn umin(self, right: impl Operand<'b>) -> Self {
        self.binary(Binary::UMin, right)
    }

    /// The lesser or the greater float. A NaN loses.
    pub fn float_extreme(self, is_min: bool, other: Self) -> Self {
        if self.builder.kernel().fast_math {
            return self.binary(if is_min { Binary::FMin } else { Binary::FMax }, other);
        }
        let wins = if is_min {
            other.compare(Compare::FLt, self)
        } else {
            self.compare(Compare::FLt, other)
        };
        (wins | self.compare(Compare::FNe, self)).select(other, self)
    }

    /// `then` where this `Bool` holds, and `otherwise` elsewhere.
    pub fn select(self, then: Self, otherwise: impl Operand<'b>) -> Self {
        self.builder.op(
            then.ty(),
            Op::Select([self.id, then.id, otherwise.beside(then).id]),
        )
    }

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
        let size = parts[0].ty().bytes();
        let ty = Type::raw(size * parts.len() as u32);
        let words: Vec<_> = match size {
            _ if parts.len() == 1 => return parts[0],
            _ if ty.is_int() => {
                let placed = parts
                    .iter()
                    .zip(0..)
                    .map(|(part, i)| part.resize(ty) << (i * u64::from(size) * 8));
                return placed.fold(self.constant(ty, 0), |whole, part| whole | part);
            }
            8 => parts
                .iter()
                .flat_map(|part| [part.bytes(0, 4), part.bytes(4, 4)])
                .collect(),
            _ => parts
                .chunks(4 / size as usize)
                .map(|parts| self.join(parts))
                .collect(),
        };
        self.op(ty, Op::Pack(words.iter().map(|word| word.id).collect()))
    }
}
