//! Folds constants, and puts operations in one canonical form so that equal values meet.
//!
//! Integer comparisons become `Eq`, `ULt` or `SLt`, perhaps under a `Not`. A constant goes on the
//! right, and a small constant term moves to the outside of a sum, where a driver can make it an
//! instruction's immediate offset: `(i + 1) * 4 + j` becomes `(i * 4 + j) + 4`.
//!
//! Each function gives the value that stands for an operation, or `None` to have that added as it
//! is. What a function builds is folded in turn, so each rule must move towards the canonical form.

use super::{Builder, Val};
use crate::ir::{Binary, Compare, Convert, Op, Type, Unary, Value, eval};
use crate::workarounds::integers;

/// Terms up to this size move. A larger one may stand for a negative number, and moving that would
/// hide ranges.
const SMALL: u64 = 1 << 24;

/// Folds an operation whose result has type `ty`.
pub fn fold<'b>(b: &'b Builder, ty: Type, op: &Op) -> Option<Val<'b>> {
    match *op {
        Op::Unary(op, x) => unary(op, b.val(x)),
        Op::Binary(op, x, y) => binary(op, b.val(x), b.val(y)),
        Op::Compare(op, x, y) => compare(op, b.val(x), b.val(y)),
        Op::Convert(op, x) => convert(op, b.val(x), ty),
        Op::Select([condition, then, otherwise]) => {
            select(b.val(condition), b.val(then), b.val(otherwise))
        }
        // A constant is the same in every lane.
        Op::Any(x) if b.val(x).constant().is_some() => Some(b.val(x)),
        Op::Extract(x, index) => match b.val(x).op()? {
            Op::Pack(words) => Some(b.val(words[index as usize])),
            _ => None,
        },
        Op::Pack(ref words) => repack(b, ty, words),
        _ => None,
    }
}

/// The vector whose words these are, all of them and in order.
fn repack<'b>(b: &'b Builder, ty: Type, words: &[Value]) -> Option<Val<'b>> {
    let Op::Extract(whole, _) = b.val(words[0]).op()? else {
        return None;
    };
    for (index, &word) in (0..).zip(words) {
        if b.val(word).op()? != Op::Extract(whole, index) {
            return None;
        }
    }
    let whole = b.val(whole);
    (whole.ty() == ty).then_some(whole)
}

fn unary(op: Unary, x: Val<'_>) -> Option<Val<'_>> {
    if let Some(bits) = x.constant() {
        return Some(x.like(eval::unary(op, x.ty(), bits)?));
    }
    match (op, x.op()?) {
        (Unary::Not, Op::Unary(Unary::Not, inner)) => Some(x.builder.val(inner)),
        _ => None,
    }
}

/// A value that is another plus a small constant.
#[derive(Clone, Copy)]
struct Sum<'b> {
    rest: Val<'b>,
    term: u64,
}

impl<'b> Sum<'b> {
    fn of(x: Val<'b>) -> Option<Self> {
        let [rest, term] = operands_of(Binary::Add, x)?;
        let term = term.constant()?;
        // In a short integer, even a small term may stand for a negative number.
        (term < SMALL && x.ty().bits() >= 32).then_some(Self { rest, term })
    }
}

/// The operands of `x`, if it is the result of `op`.
fn operands_of(op: Binary, x: Val<'_>) -> Option<[Val<'_>; 2]> {
    match x.op()? {
        Op::Binary(found, left, right) if found == op => {
            Some([left, right].map(|id| x.builder.val(id)))
        }
        _ => None,
    }
}

fn binary<'b>(op: Binary, x: Val<'b>, y: Val<'b>) -> Option<Val<'b>> {
    use Binary::*;
    let commutes = matches!(op, Add | Mul | And | Or | Xor | UMin | UMax | SMin | SMax);
    match (x.constant(), y.constant()) {
        (Some(left), Some(right)) => Some(x.like(eval::binary(op, x.ty(), left, right)?)),
        // Hardly any identity holds for NaN and for both zeros.
        _ if x.ty().is_float() => None,
        (Some(_), None) if commutes => Some(y.binary(op, x)),
        (_, Some(constant)) => {
            identity(op, x, constant).or_else(|| merge_constants(op, x, constant))
        }
        (_, None) => match op {
            Sub | Xor if x.id == y.id => Some(x.like(0)),
            And | Or | UMin | UMax | SMin | SMax if x.id == y.id => Some(x),
            Add => move_term_outwards(x, y),
            Sub => cancel(x, y),
            _ => None,
        },
    }
}

/// An operation whose constant makes it trivial, or a cheaper one.
fn identity(op: Binary, x: Val<'_>, constant: u64) -> Option<Val<'_>> {
    use Binary::*;
    let all_ones = x.ty().mask();
    Some(match op {
        Add | Sub | Or | Xor | Shl | UShr | SShr | UMax if constant == 0 => x,
        Mul | And | UMin if constant == 0 => x.like(0),
        Mul | UDiv | SDiv if constant == 1 => x,
        And | UMin if constant == all_ones => x,
        Or if constant == all_ones => x.like(all_ones),
        Xor if constant == all_ones => !x,
        UDiv if constant.is_power_of_two() => x >> u64::from(constant.ilog2()),
        URem if constant.is_power_of_two() => x & (constant - 1),
        _ => return None,
    })
}

/// Combines an operation's constant with one that `x` was made with.
fn merge_constants(op: Binary, x: Val<'_>, constant: u64) -> Option<Val<'_>> {
    if op == Binary::Mul
        && let Some([rest, factor]) = operands_of(Binary::Mul, x)
    {
        return Some(rest * factor.constant()?.wrapping_mul(constant));
    }
    let Sum { rest, term } = Sum::of(x)?;
    match op {
        Binary::Add if constant < SMALL => Some(rest + (term + constant)),
        Binary::Sub if constant <= term => Some(rest + (term - constant)),
        Binary::Mul if constant < SMALL && term * constant < SMALL => {
            Some(rest * constant + term * constant)
        }
        _ => None,
    }
}

/// `x + y`, where either has a small term.
fn move_term_outwards<'b>(x: Val<'b>, y: Val<'b>) -> Option<Val<'b>> {
    if let Some(Sum { rest, term }) = Sum::of(x) {
        return Some(rest + y + term);
    }
    let Sum { rest, term } = Sum::of(y)?;
    Some(x + rest + term)
}

/// `x - y`, where `x` is a sum that holds `y`. The length of a sub-slice has this form.
fn cancel<'b>(x: Val<'b>, y: Val<'b>) -> Option<Val<'b>> {
    let starts_with_y =
        |sum| operands_of(Binary::Add, sum).is_some_and(|[first, _]| first.id == y.id);
    match (Sum::of(x), Sum::of(y)) {
        // (a + 5) - (a + 2)
        (Some(left), Some(right)) if left.rest.id == right.rest.id => {
            return Some(x.like(left.term.wrapping_sub(right.term)));
        }
        // ((y + a) + 5) - y
        (Some(Sum { rest, term }), None) if starts_with_y(rest) => return Some(rest - y + term),
        _ => {}
    }
    let [first, second] = operands_of(Binary::Add, x)?;
    if first.id == y.id {
        Some(second)
    } else if second.id == y.id {
        Some(first)
    } else {
        None
    }
}

fn compare<'b>(op: Compare, x: Val<'b>, y: Val<'b>) -> Option<Val<'b>> {
    let b = x.builder;
    if let (Some(left), Some(right)) = (x.constant(), y.constant()) {
        return Some(b.bool(eval::compare(op, x.ty(), left, right)));
    }
    match op {
        Compare::Ne => Some(!x.eq(y)),
        Compare::ULe => Some(!y.ult(x)),
        Compare::SLe => Some(!y.slt(x)),
        Compare::Eq => equal(x, y),
        Compare::ULt | Compare::SLt if x.id == y.id => Some(b.bool(false)),
        Compare::ULt if y.constant() == Some(0) => Some(b.bool(false)),
        _ => None,
    }
}

/// `x == y`, where they are not both constants.
fn equal<'b>(x: Val<'b>, y: Val<'b>) -> Option<Val<'b>> {
    let b = x.builder;
    if x.id == y.id {
        return Some(b.bool(true));
    }
    if x.constant().is_some() {
        return Some(y.eq(x));
    }
    let Some(constant) = y.constant() else {
        return integers::equals_own_negation(x, y);
    };
    // The tag of an enum that was made from a condition gives that condition back.
    let Op::Select([condition, then, otherwise]) = x.op()? else {
        return None;
    };
    let then = b.val(then).constant()? == constant;
    let otherwise = b.val(otherwise).constant()? == constant;
    Some(b.val(condition).select(b.bool(then), b.bool(otherwise)))
}

fn convert(op: Convert, x: Val<'_>, to: Type) -> Option<Val<'_>> {
    let b = x.builder;
    let from = x.ty();
    if from == to {
        return Some(x);
    }
    // A vector cannot be a constant.
    if let Some(bits) = x.constant()
        && to != Type::I32x2
    {
        return Some(b.constant(to, eval::convert(op, from, to, bits)?));
    }
    // Two conversions in a row are one, unless the first drops bits that the second would keep.
    let Op::Convert(first, source) = x.op()? else {
        return None;
    };
    let source = b.val(source);
    let first_widens = source.ty().bits() < from.bits();
    let second_narrows = to.bits() < from.bits();
    match (first, op) {
        (Convert::Bits, Convert::Bits) => Some(source.bits(to)),
        (Convert::Unsigned, Convert::Unsigned) if first_widens || second_narrows => {
            Some(source.resize(to))
        }
        (Convert::Signed, Convert::Unsigned) if to.bits() <= source.ty().bits() => {
            Some(source.resize(to))
        }
        _ => None,
    }
}

fn select<'b>(condition: Val<'b>, then: Val<'b>, otherwise: Val<'b>) -> Option<Val<'b>> {
    if condition.is_false() {
        return Some(otherwise);
    }
    if condition.is_true() || then.id == otherwise.id {
        return Some(then);
    }
    if let Some(Op::Unary(Unary::Not, opposite)) = condition.op() {
        return Some(condition.builder.val(opposite).select(otherwise, then));
    }
    if then.ty() != Type::Bool {
        return None;
    }
    match (then.constant(), otherwise.constant()) {
        (Some(0), _) => Some(!condition & otherwise),
        (Some(_), _) => Some(condition | otherwise),
        (_, Some(0)) => Some(condition & then),
        (_, Some(_)) => Some(!condition | then),
        (None, None) => None,
    }
}
