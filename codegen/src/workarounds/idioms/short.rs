//! Does the arithmetic on 8 and 16 bits in words, which is the width of a register anyway, and
//! keeps the driver from making it short again.
//!
//! | Idiom | What goes wrong | Shown by |
//! |---|---|---|
//! | A negation that is then widened | `MIN` comes out positive | `tests/language/integers.rs`, `nvidia_negation_cut_to_a_byte.txt` |
//! | A count of ones | All 32 bits of the register are counted | `nvidia_count_of_a_short.txt` |
//! | A swap of two bytes, in a word too | The result is wrong | `nvidia_swap_of_two_bytes.txt` |
//! | A saturating sum | The result is wrong | `nvidia_saturating_sum_of_shorts.txt` |

use super::Idioms;
use crate::build::Val;
use crate::ir::{Binary, Compare, Convert, Kernel, Op, Type, Unary, walk};

pub fn is_short(ty: Type) -> bool {
    matches!(ty, Type::I8 | Type::I16)
}

/// `x << 8` on 16 bits is half of a swap, which the driver can find even through hidden results. So
/// the amount is hidden too.
pub fn shift_by_a_byte<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Binary(Binary::Shl, x, amount) = *op else {
        return None;
    };
    if ty != Type::I16 || pass.constant(amount) != Some(8) {
        return None;
    }
    let x = pass.val(x).resize(Type::I32);
    let amount = pass.hide(pass.val(amount).resize(Type::I32));
    Some(pass.hide(x << amount).resize(ty))
}

pub fn binary<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Binary(op, x, y) = *op else {
        return None;
    };
    if !is_short(ty) {
        return None;
    }
    let extension = match op {
        Binary::SDiv | Binary::SShr | Binary::SMin | Binary::SMax => Convert::Signed,
        _ => Convert::Unsigned,
    };
    let x = pass.val(x).convert(extension, Type::I32);
    let y = pass.val(y).convert(extension, Type::I32);
    Some(pass.hide(x.binary(op, y)).resize(ty))
}

pub fn unary<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Unary(op, x) = *op else {
        return None;
    };
    if !is_short(ty) {
        return None;
    }
    let word = pass.val(x).resize(Type::I32).unary(op);
    Some(pass.hide(word).resize(ty))
}

/// One hidden operand is enough to keep a comparison 32 bits wide.
pub fn comparison<'b>(pass: &Idioms<'_, 'b>, op: &Op, _: Type) -> Option<Val<'b>> {
    let Op::Compare(op, x, y) = *op else {
        return None;
    };
    if !is_short(pass.ty(x)) {
        return None;
    }
    let extension = match op {
        Compare::SLt | Compare::SLe => Convert::Signed,
        _ => Convert::Unsigned,
    };
    let x = pass.val(x).convert(extension, Type::I32);
    let y = pass.val(y).convert(extension, Type::I32);
    let [x, y] = pass.hide_either(x, y);
    Some(x.compare(op, y))
}

/// The driver makes an operation on words short if it sees that both operands were. Products,
/// shifts and ors are spared, since they are how short values are packed and scaled.
pub fn widened_operands<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    use Binary::*;
    let Op::Binary(op, x, y) = *op else {
        return None;
    };
    let left = pass.val(x);
    let right = pass.val(y);
    let is_spared = matches!(op, Mul | Shl | UShr | SShr | And | Or);
    let fits = |value: Val<'_>| is_widened(value) || value.constant().is_some();
    if ty != Type::I32 || is_spared || !fits(left) || !fits(right) {
        return None;
    }
    // A hidden constant would make a division slow.
    Some(if is_widened(left) {
        pass.hide(left).binary(op, right)
    } else {
        left.binary(op, pass.hide(right))
    })
}

/// The driver makes a word's arithmetic short if only its low bits are used. Bits that were only
/// loaded or moved are spared, since that is how packed values are taken apart.
pub fn cut_from_arithmetic<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Convert(Convert::Unsigned, word) = *op else {
        return None;
    };
    let word = pass.val(word);
    let is_cut = is_short(ty) && word.ty() == Type::I32;
    (is_cut && may_be_a_negation(word)).then(|| pass.hide(word).resize(ty))
}

/// A shift up and a signed shift down cut a word too.
pub fn extension_by_shifts<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Binary(Binary::SShr, raised, amount) = *op else {
        return None;
    };
    let raised = pass.val(raised);
    let Some(Op::Binary(Binary::Shl, word, _)) = raised.op() else {
        return None;
    };
    let is_cut = ty == Type::I32 && matches!(pass.constant(amount), Some(16 | 24));
    (is_cut && may_be_a_negation(raised.builder.val(word)))
        .then(|| raised.binary(Binary::SShr, pass.hide(pass.val(amount))))
}

/// Whether the driver could find that a word is a negation or a magnitude.
fn may_be_a_negation(word: Val<'_>) -> bool {
    use Binary::*;
    matches!(
        word.op(),
        Some(Op::Binary(Add | Sub | Mul | SDiv | SMin | SMax | UMin | UMax, ..) | Op::Select(_))
    )
}

fn is_widened(value: Val<'_>) -> bool {
    let Some(Op::Convert(Convert::Signed | Convert::Unsigned, x)) = value.op() else {
        return false;
    };
    is_short(value.builder.val(x).ty())
}

/// The driver also finds a swap of the two low bytes of a word. Once hidden, the byte that moves up
/// seems to come from another word than the one that moves down.
pub fn swap_in_a_word<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Binary(op, x, y) = *op else {
        return None;
    };
    let raises_a_byte = matches!(
        (op, pass.constant(y)),
        (Binary::Shl, Some(8)) | (Binary::Mul, Some(256))
    );
    if ty != Type::I32 || !raises_a_byte || !pass.lowers_a_byte {
        return None;
    }
    Some(pass.hide(pass.val(x)).binary(op, pass.val(y)))
}

/// Whether a kernel moves the bytes of any value down one place.
pub fn lowers_a_byte(kernel: &Kernel) -> bool {
    let mut is_found = false;
    walk(&kernel.body, &mut |inst| {
        if let Op::Binary(Binary::UShr | Binary::SShr, _, amount) = inst.op {
            is_found |= kernel.constant(amount) == Some(8);
        }
    });
    is_found
}

/// An operation that reads all the bits of a word must not see that the word was extended from
/// fewer.
pub fn bit_count<'b>(pass: &Idioms<'_, 'b>, op: &Op, _: Type) -> Option<Val<'b>> {
    let Op::Unary(op @ (Unary::CountOnes | Unary::HighestBit | Unary::ReverseBits), x) = *op else {
        return None;
    };
    Some(pass.hide(pass.val(x)).unary(op))
}
