//! Keeps the driver from reasoning about the bits of a 64-bit value. Sums, products and most shifts
//! stay in view, since addresses are made of them.
//!
//! | Idiom | What goes wrong | Shown by |
//! |---|---|---|
//! | A saturating subtraction, however it is written | It is wrong in some kernels, and loops on it never end | `nvidia_saturating_subtraction.txt` |
//! | A test of the lowest bit, or a product by it | The bit is compared with a constant whose high word is junk | `nvidia_product_by_a_low_bit.txt`, `nvidia_low_bit_as_an_index.txt` |
//! | A signed word times 2³¹ | The factor is taken for -2³¹ | `nvidia_signed_word_shifted_by_31.txt` |

use super::Idioms;
use crate::build::Val;
use crate::ir::{Binary, Convert, Op, Type};

/// How many offsets [`cut`] looks through.
const OFFSETS_SEARCHED: u32 = 3;

/// The driver builds both idioms from comparisons.
pub fn comparison<'b>(pass: &Idioms<'_, 'b>, op: &Op, _: Type) -> Option<Val<'b>> {
    let Op::Compare(op, x, y) = *op else {
        return None;
    };
    if pass.ty(x) != Type::I64 {
        return None;
    }
    let [x, y] = pass.hide_either(pass.val(x), pass.val(y));
    Some(x.compare(op, y))
}

/// A mask is how the lowest bit is taken. One that is no constant here may become one in the
/// driver, so then the result is hidden.
pub fn mask<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Binary(Binary::And, x, y) = *op else {
        return None;
    };
    if ty != Type::I64 {
        return None;
    }
    Some(if pass.constant(y).is_some() {
        pass.val(x) & pass.hide(pass.val(y))
    } else {
        pass.hide(pass.unchanged(op, ty))
    })
}

/// `max(x, y) - y` and `x - min(x, y)` are saturating subtractions.
pub fn extreme<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    use Binary::*;
    let Op::Binary(UMin | UMax | SMin | SMax, ..) = op else {
        return None;
    };
    if ty != Type::I64 {
        return None;
    }
    Some(pass.hide(pass.unchanged(op, ty)))
}

/// `x - x / 2 * 2` is the lowest bit too.
pub fn halving<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Binary(op @ (Binary::UShr | Binary::SShr), x, amount) = *op else {
        return None;
    };
    if ty != Type::I64 || pass.constant(amount) != Some(1) {
        return None;
    }
    Some(pass.val(x).binary(op, pass.hide(pass.val(amount))))
}

/// A shift of an extended word becomes a wide product, whose constant has only 32 bits.
pub fn scaling<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Binary(op, x, y) = *op else {
        return None;
    };
    let is_by_the_sign_bit = matches!(
        (op, pass.constant(y)),
        (Binary::Shl, Some(31)) | (Binary::Mul, Some(0x8000_0000))
    );
    (ty == Type::I64 && is_by_the_sign_bit).then(|| pass.val(x).binary(op, pass.hide(pass.val(y))))
}

/// The driver traces a bit of a word back to the 64-bit value that the word was cut from, so every
/// such word is hidden.
///
/// It is hidden by a sum. Exclusive ors would cancel where two of these words meet in another.
pub fn low_word<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    match *op {
        Op::Convert(Convert::Unsigned, x) if pass.ty(x) == Type::I64 => {
            Some(cut(pass, pass.val(x), OFFSETS_SEARCHED).resize(ty))
        }
        Op::Extract(words, 0) if is_one_number(pass.val(words)) => {
            Some(pass.unchanged(op, ty) + pass.zero)
        }
        _ => None,
    }
}

/// The hidden low word of a long value. Short offsets from one base share the hiding of that base.
fn cut<'b>(pass: &Idioms<'_, 'b>, long: Val<'b>, offsets: u32) -> Val<'b> {
    let b = long.builder;
    if offsets > 0
        && let Some(Op::Binary(Binary::Add, base, offset)) = long.op()
        && let offset = b.val(offset)
        && (offset.constant().is_some()
            || matches!(offset.op(), Some(Op::Convert(Convert::Unsigned, _))))
    {
        return cut(pass, b.val(base), offsets - 1) + offset.resize(Type::I32);
    }
    long.resize(Type::I32) + pass.zero
}

fn is_one_number(words: Val<'_>) -> bool {
    matches!(words.op(), Some(Op::Convert(Convert::Bits, _)))
}
