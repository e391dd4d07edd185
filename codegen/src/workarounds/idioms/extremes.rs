//! Keeps the driver from merging a minimum or a maximum of words with what is next to it.
//!
//! | Idiom | What goes wrong | Shown by |
//! |---|---|---|
//! | A signed minimum of an unsigned maximum, each with a constant | They are taken for a clamp of one signedness | `nvidia_clamp_of_two_signs.txt` |
//! | A minimum or a maximum of a difference, or of a negation | The subtraction is lost | `nvidia_minimum_of_a_difference.txt`, `nvidia_maximum_of_a_negation.txt` |

use super::Idioms;
use crate::build::Val;
use crate::ir::{Binary, Compare, Op, Type, Unary};

/// How many sums [`subtracts`] looks through.
const SUMS_SEARCHED: u32 = 2;

pub fn plain<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    use Binary::*;
    let Op::Binary(op @ (UMin | UMax | SMin | SMax), x, y) = *op else {
        return None;
    };
    if ty != Type::I32 {
        return None;
    }
    let [x, y] = apart(pass, [pass.val(x), pass.val(y)])?;
    Some(x.binary(op, y))
}

/// The driver makes one of a choice between what was compared, or between that and a constant.
pub fn by_selection<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Select(operands) = *op else {
        return None;
    };
    let [condition, then, otherwise] = operands.map(|old| pass.val(old));
    let Some(Op::Compare(Compare::ULt | Compare::SLt, x, y)) = condition.op() else {
        return None;
    };
    let is_compared = |arm: &Val<'_>| [x, y].contains(&arm.id);
    let arms = [then, otherwise];
    let is_extreme = arms.iter().any(is_compared)
        && (arms.iter()).all(|arm| is_compared(arm) || arm.constant().is_some());
    if ty != Type::I32 || !is_extreme {
        return None;
    }
    let [then, otherwise] = apart(pass, arms)?;
    Some(condition.select(then, otherwise))
}

/// The operands with each constant and each difference hidden, if there is one.
///
/// A single bound that is a constant is spared, since that is how most indices are clamped.
fn apart<'b>(pass: &Idioms<'_, 'b>, operands: [Val<'b>; 2]) -> Option<[Val<'b>; 2]> {
    let is_constant = |operand: Val<'_>| operand.constant().is_some();
    let merges = |operand| is_constant(operand) || subtracts(operand, SUMS_SEARCHED);
    let hidden = |operand| {
        if merges(operand) {
            pass.hide(operand)
        } else {
            operand
        }
    };
    let is_suspect = if operands.into_iter().any(is_constant) {
        operands.into_iter().any(may_be_extreme)
    } else {
        operands.into_iter().any(merges)
    };
    is_suspect.then(|| operands.map(hidden))
}

fn may_be_extreme(word: Val<'_>) -> bool {
    use Binary::*;
    match word.op() {
        Some(Op::Binary(UMin | UMax | SMin | SMax, ..) | Op::Select(_)) => true,
        Some(_) => false,
        // It may have come through a variable.
        None => word.constant().is_none(),
    }
}

/// Whether a word has a term that is negated, however that is written.
fn subtracts(word: Val<'_>, sums: u32) -> bool {
    let b = word.builder;
    match word.op() {
        Some(Op::Binary(Binary::Sub, ..) | Op::Unary(Unary::Not, _)) => true,
        Some(Op::Binary(Binary::Mul | Binary::SDiv, _, by)) => {
            b.val(by).constant().is_some_and(|bits| bits >> 31 == 1)
        }
        Some(Op::Binary(Binary::Add | Binary::Shl, x, y)) if sums > 0 => {
            subtracts(b.val(x), sums - 1) || subtracts(b.val(y), sums - 1)
        }
        _ => false,
    }
}

/// A negation can also reach a maximum through a variable. As a product, it costs nothing to hide.
pub fn product_by_minus_one<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Binary(Binary::Mul, x, y) = *op else {
        return None;
    };
    let negates = ty == Type::I32 && pass.constant(y) == Some(ty.mask());
    negates.then(|| pass.val(x) * pass.hide(pass.val(y)))
}
