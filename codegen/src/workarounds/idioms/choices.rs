//! Keeps the driver from seeing that a value is one of a few constants.
//!
//! | Idiom | What goes wrong | Shown by |
//! |---|---|---|
//! | Comparisons that choose among -1, 0 and 1, such as a sign | The kernel fails to compile | `nvidia_three_way_comparison.txt`, `nvidia_difference_of_comparisons.txt` |
//! | A product by a value's lowest bit | The other of its two results is taken | `nvidia_product_by_a_bit_of_a_word.txt` |
//! | A write to a local array, at an index that is one of two constants | The other element is written | `a_chosen_part_of_an_array_is_written` in `tests/regressions.rs`, `nvidia_chosen_index.txt` |

use super::Idioms;
use crate::build::Val;
use crate::ir::{Binary, Convert, Op, Type, Value, Var};

/// The driver adds and subtracts constants to reach -1, 0 and 1. Those up to this far from zero are
/// hidden wherever they are chosen, which spares most tags.
const NEAR_ZERO: u64 = 2;

/// A shift that leaves only the top bit is a choice too. After a shift the other way, that bit is a
/// 64-bit value's lowest.
pub fn top_bit<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Binary(op @ (Binary::SShr | Binary::UShr), x, amount) = *op else {
        return None;
    };
    if pass.constant(amount) != Some(u64::from(ty.bits()) - 1) {
        return None;
    }
    Some(pass.val(x).binary(op, pass.hide(pass.val(amount))))
}

/// A product by one bit chooses between zero and the other factor. One by a power of two is only a
/// shift.
pub fn product_by_a_bit<'b>(pass: &Idioms<'_, 'b>, op: &Op, _: Type) -> Option<Val<'b>> {
    let Op::Binary(Binary::Mul, x, y) = *op else {
        return None;
    };
    let factors = [pass.val(x), pass.val(y)];
    if pass.constant(y).is_some_and(u64::is_power_of_two) || !factors.into_iter().any(is_low_bit) {
        return None;
    }
    let [x, y] = factors.map(|it| if is_low_bit(it) { pass.hide(it) } else { it });
    Some(x * y)
}

fn is_low_bit(value: Val<'_>) -> bool {
    let b = value.builder;
    match value.op() {
        Some(Op::Binary(Binary::And, _, mask)) => b.val(mask).constant() == Some(1),
        Some(Op::Convert(Convert::Unsigned | Convert::Signed, x)) => is_low_bit(b.val(x)),
        _ => false,
    }
}

/// Only one arm is hidden. Were both, the driver would move the hiding past the selection.
pub fn selection<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Select([condition, then, otherwise]) = *op else {
        return None;
    };
    let condition = pass.val(condition);
    let then = pass.val(then);
    let otherwise = pass.val(otherwise);
    let both_are_constant = ty.is_int() && then.constant().and(otherwise.constant()).is_some();
    let shows = |arm: Val<'_>| is_near_zero(arm) || both_are_constant && arm.constant() != Some(0);
    if shows(then) {
        Some(condition.select(pass.hide(then), otherwise))
    } else if shows(otherwise) {
        Some(condition.select(then, pass.hide(otherwise)))
    } else {
        None
    }
}

/// No arithmetic is done on the numbers of faults, so it is enough that one of -1, 0 and 1 is
/// missing.
pub fn among_faults<'b>(pass: &Idioms<'_, 'b>, operands: [Value; 3]) -> Val<'b> {
    let [condition, then, otherwise] = operands.map(|old| pass.val(old));
    condition.select(fault_number(pass, then), fault_number(pass, otherwise))
}

fn fault_number<'b>(pass: &Idioms<'_, 'b>, number: Val<'b>) -> Val<'b> {
    if number.constant() == Some(1) {
        pass.hide(number)
    } else {
        number
    }
}

/// The value to set a variable to. The driver makes a [`selection`] of a variable that is set in
/// branches. A counter's start stays in view, so that its loop can be unrolled.
pub fn assigned<'b>(pass: &Idioms<'_, 'b>, var: Var, old: Value) -> Val<'b> {
    let value = pass.val(old);
    if pass.fault_numbers.vars.contains(&var) {
        fault_number(pass, value)
    } else if is_near_zero(value) && !pass.counters.all.contains(&var) {
        pass.hide(value)
    } else {
        value
    }
}

/// Whether a value is an integer constant within [`NEAR_ZERO`] of zero, and is not zero itself.
fn is_near_zero(value: Val<'_>) -> bool {
    let ty = value.ty();
    let Some(bits) = value.constant().filter(|_| ty.is_int()) else {
        return false;
    };
    let magnitude = bits.min(bits.wrapping_neg() & ty.mask());
    (1..=NEAR_ZERO).contains(&magnitude)
}

/// A read hides its [`index`] as a write does, so that the driver sees when both are of one
/// element.
pub fn variable_read<'b>(pass: &Idioms<'_, 'b>, op: &Op, _: Type) -> Option<Val<'b>> {
    let Op::Get { var, index: old } = *op else {
        return None;
    };
    Some(pass.copy.builder.get(var, index(pass, var, old)))
}

/// The index into a variable, hidden unless it is safe.
///
/// A hidden index forces an array out of registers, so one that unrolling can make a constant stays
/// in view. A constant table is never written, and so is safe at any index.
pub fn index<'b>(pass: &Idioms<'_, 'b>, var: Var, old: Value) -> Val<'b> {
    let value = pass.val(old);
    let is_table = pass.copy.old.vars[var.index()].table.is_some();
    if is_table || value.constant().is_some() || pass.counters.arithmetic.contains(&old) {
        value
    } else {
        pass.hide(value)
    }
}
