//! Keeps the driver from merging minima and maxima of words.
//!
//! | Idiom | What goes wrong | Shown by |
//! |---|---|---|
//! | A signed minimum of an unsigned maximum, each with a constant | They are taken for a clamp of one signedness | `nvidia_clamp_of_two_signs.txt` |

use super::Idioms;
use crate::build::Val;
use crate::ir::{Binary, Compare, Op, Type};

pub fn with_a_constant<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    use Binary::*;
    let Op::Binary(op @ (UMin | UMax | SMin | SMax), x, y) = *op else {
        return None;
    };
    if ty != Type::I32 || pass.constant(y).is_none() {
        return None;
    }
    Some(pass.val(x).binary(op, pass.hide(pass.val(y))))
}

/// The driver makes one of a choice between a constant and the value that was compared.
pub fn by_selection<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Select(operands) = *op else {
        return None;
    };
    let [condition, then, otherwise] = operands.map(|old| pass.val(old));
    let Some(Op::Compare(Compare::ULt | Compare::SLt, x, y)) = condition.op() else {
        return None;
    };
    let is_compared = |arm: Val<'_>| ty == Type::I32 && [x, y].contains(&arm.id);
    if is_compared(then) && otherwise.constant().is_some() {
        Some(condition.select(then, pass.hide(otherwise)))
    } else if is_compared(otherwise) && then.constant().is_some() {
        Some(condition.select(pass.hide(then), otherwise))
    } else {
        None
    }
}
