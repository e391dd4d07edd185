//! Folds constants, and puts operations in one canonical form so that equal values meet.
//!
//! Integer comparisons become `Eq`, `ULt` or `SLt`, perhaps under a `Not`. A constant goes on the
//! right, and a small constant term moves to the outside of a sum, where a driver can make it an
//! instruction's immediate offset.

use super::{Builder, Val};
use crate::ir::{Binary, Compare, Convert, Op, Type, Unary, eval};

/// Terms up to this size move. A larger one may stand for a negative number, and moving that would
/// hide ranges.
const SMALL: u64 = 1 << 24;

pub fn fold<'b>(b: &'b Builder, ty: Type, op: &Op) -> Option<Val<'b>> {
    match *op {
        Op::Unary(op, x) => unary(op, b.val(x)),
        Op::Binary(op, x, y) => binary(op, b.val(x), b.val(y)),
        Op::Compare(op, x, y) => compare(op, b.val(x), b.val(y)),
        Op::Convert(op, x) => convert(op, b.val(x), ty),
        Op::Select(operands) => select(operands.map(|operand| b.val(operand))),
        Op::Any(x) => b.val(x).constant().map(|_| b.val(x)),
        Op::Extract(x, index) => match b.val(x).op()? {
            Op::Pack(words) => Some(b.val(words[index as usize])),
            _ => None,
        },
        Op::Pack(ref words) => {
            let Op::Extract(whole, _) = b.val(words[0]).op()? else {
                return None;
            };
            let is_whole = words
                .iter()
                .zip(0..)
                .all(|(&word, index)| b.val(word).op() == Some(Op::Extract(whole, index)));
            Some(b.val(whole)).filter(|whole| is_whole && whole.ty() == ty)
        }
        _ => None,
    }
}

fn unary(op: Unary, x: Val<'_>) -> Option<Val<'_>> {
    match (x.constant(), x.op()) {
        (Some(bits), _) => eval::unary(op, x.ty(), bits).map(|bits| x.like(bits)),
        (_, Some(Op::Unary(Unary::Not, inner))) if op == Unary::Not => Some(x.builder.val(inner)),
        _ => None,
    }
}

/// `x` as a value plus a small constant.
fn split_term(x: Val<'_>) -> Option<(Val<'_>, u64)> {
    let Op::Binary(Binary::Add, rest, term) = x.op()? else {
        return None;
    };
    x.builder
        .val(term)
        .constant()
        .filter(|&term| term < SMALL && x.ty().bits() >= 32)
        .map(|term| (x.builder.val(rest), term))
}

fn binary<'b>(op: Binary, x: Val<'b>, y: Val<'b>) -> Option<Val<'b>> {
    use Binary::*;
    let b = x.builder;
    let ty = x.ty();
    let commutes = matches!(op, Add | Mul | And | Or | Xor | UMin | UMax | SMin | SMax);
    let c = match (x.constant(), y.constant()) {
        (Some(x), Some(y)) => return eval::binary(op, ty, x, y).map(|bits| b.constant(ty, bits)),
        _ if ty.is_float() => return None,
        (Some(_), None) if commutes => return Some(y.binary(op, x)),
        (_, Some(c)) => c,
        (_, None) => return variables(op, x, y),
    };
    Some(match (op, x.op(), split_term(x)) {
        (Add | Sub | Or | Xor | Shl | UShr | SShr | UMax, ..) if c == 0 => x,
        (Mul | And | UMin, ..) if c == 0 => y,
        (Mul | UDiv | SDiv, ..) if c == 1 => x,
        (And | UMin, ..) if c == ty.mask() => x,
        (Or, ..) if c == ty.mask() => y,
        (Xor, ..) if c == ty.mask() => !x,
        (UDiv, ..) if c.is_power_of_two() => x >> u64::from(c.ilog2()),
        (URem, ..) if c.is_power_of_two() => x & (c - 1),
        (Add, _, Some((rest, term))) if c < SMALL => rest + (term + c),
        (Sub, _, Some((rest, term))) if c <= term => rest + (term - c),
        (Mul, _, Some((rest, term))) if c < SMALL && term * c < SMALL => rest * c + term * c,
        (Mul, Some(Op::Binary(Mul, rest, factor)), _) => {
            b.val(rest) * b.val(factor).constant()?.wrapping_mul(c)
        }
        _ => return None,
    })
}

fn variables<'b>(op: Binary, x: Val<'b>, y: Val<'b>) -> Option<Val<'b>> {
    use Binary::*;
    Some(match (op, x.op(), split_term(x), split_term(y)) {
        (Sub | Xor, ..) if x.id == y.id => x.like(0),
        (And | Or | UMin | UMax | SMin | SMax, ..) if x.id == y.id => x,
        (Add, _, Some((rest, term)), _) => rest + y + term,
        (Add, _, _, Some((rest, term))) => x + rest + term,
        (Sub, _, Some((left, a)), Some((right, c))) if left.id == right.id => {
            x.like(a.wrapping_sub(c))
        }
        (Sub, _, Some((left, term)), None) if matches!(left.op(), Some(Op::Binary(Add, first, _)) if first == y.id) => {
            left - y + term
        }
        (Sub, Some(Op::Binary(Add, first, second)), ..) if first == y.id => x.builder.val(second),
        (Sub, Some(Op::Binary(Add, first, second)), ..) if second == y.id => x.builder.val(first),
        _ => return None,
    })
}

fn compare<'b>(op: Compare, x: Val<'b>, y: Val<'b>) -> Option<Val<'b>> {
    let b = x.builder;
    let ty = x.ty();
    Some(match (op, x.constant(), y.constant()) {
        (_, Some(x), Some(y)) => b.bool(eval::compare(op, ty, x, y)),
        (Compare::Ne, ..) => !x.eq(y),
        (Compare::ULe, ..) => !y.ult(x),
        (Compare::SLe, ..) => !y.slt(x),
        (Compare::Eq | Compare::ULt | Compare::SLt, ..) if x.id == y.id => {
            b.bool(op == Compare::Eq)
        }
        (Compare::ULt, _, Some(0)) => b.bool(false),
        (Compare::Eq, Some(_), None) => y.eq(x),
        // LLVM 23, inside lavapipe, finds that any multiple of 64 equals its own negation.
        (Compare::Eq, None, None) if is_negation(x, y) || is_negation(y, x) => {
            (x & ty.mask() >> 1).eq(0)
        }
        // The tag of an enum that was made from a condition gives that condition back.
        (Compare::Eq, None, Some(c)) => {
            let Op::Select([condition, then, otherwise]) = x.op()? else {
                return None;
            };
            let then = b.val(then).constant()?;
            let otherwise = b.val(otherwise).constant()?;
            b.val(condition)
                .select(b.bool(then == c), b.bool(otherwise == c))
        }
        _ => return None,
    })
}

fn is_negation(x: Val<'_>, of: Val<'_>) -> bool {
    matches!(x.op(), Some(Op::Binary(Binary::Sub, zero, y)) if y == of.id && x.builder.val(zero).constant() == Some(0))
}

fn convert(op: Convert, x: Val<'_>, to: Type) -> Option<Val<'_>> {
    let b = x.builder;
    let from = x.ty();
    if from == to {
        return Some(x);
    }
    if let Some(bits) = x.constant().filter(|_| to != Type::I32x2) {
        return eval::convert(op, from, to, bits).map(|bits| b.constant(to, bits));
    }
    let Op::Convert(first, source) = x.op()? else {
        return None;
    };
    let source = b.val(source);
    match (first, op) {
        (Convert::Bits, Convert::Bits) => Some(source.bits(to)),
        (Convert::Unsigned, Convert::Unsigned)
            if source.ty().bits() < from.bits() || to.bits() < from.bits() =>
        {
            Some(source.resize(to))
        }
        (Convert::Signed, Convert::Unsigned) if to.bits() <= source.ty().bits() => {
            Some(source.resize(to))
        }
        _ => None,
    }
}

fn select([condition, then, otherwise]: [Val<'_>; 3]) -> Option<Val<'_>> {
    Some(match (condition.constant(), condition.op()) {
        (Some(0), _) => otherwise,
        (Some(_), _) => then,
        _ if then.id == otherwise.id => then,
        (_, Some(Op::Unary(Unary::Not, opposite))) => {
            condition.builder.val(opposite).select(otherwise, then)
        }
        _ if then.ty() != Type::Bool => return None,
        _ => match (then.constant(), otherwise.constant()) {
            (Some(0), _) => !condition & otherwise,
            (Some(_), _) => condition | otherwise,
            (_, Some(0)) => condition & then,
            (_, Some(_)) => !condition | then,
            _ => return None,
        },
    })
}
