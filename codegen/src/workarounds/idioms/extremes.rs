//! Keeps the driver from merging a minimum or a maximum of words with what is next to it.
//!
//! | Idiom | What goes wrong | Shown by |
//! |---|---|---|
//! | A signed minimum of an unsigned maximum, each with a constant | They are taken for a clamp of one signedness | `nvidia_clamp_of_two_signs.txt` |
//! | A minimum of a difference, whose other two operands are the same in every lane | The difference is taken for a sum | `nvidia_minimum_of_a_difference.txt` |

use super::Idioms;
use crate::build::Val;
use crate::ir::{Binary, Compare, Op, Type};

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
fn apart<'b>(pass: &Idioms<'_, 'b>, operands: [Val<'b>; 2]) -> Option<[Val<'b>; 2]> {
    let merges = |operand: Val<'_>| {
        operand.constant().is_some() || matches!(operand.op(), Some(Op::Binary(Binary::Sub, ..)))
    };
    let hidden = |operand| {
        if merges(operand) {
            pass.hide(operand)
        } else {
            operand
        }
    };
    (operands.into_iter().any(merges)).then(|| operands.map(hidden))
}
