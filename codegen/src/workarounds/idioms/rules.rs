//! What is hidden, and where. Each rule's comment opens with its faults, by their names in the
//! [table](super).

use super::Idioms;
use crate::build::{Builder, Val};
use crate::ir::intrinsic::{Group, Span};
use crate::ir::{Binary, Compare, Convert, Intrinsic, Op, Type, Unary, Value, Var};

/// Takes an old operation and the type of its result. It adds what stands for that result, or else
/// adds nothing and gives `None`.
type Rule = for<'b> fn(&Idioms<'_, 'b>, &Op, Type) -> Option<Val<'b>>;

/// The rules for operations that have a result. Only the first that applies is used, which matters
/// in these places:
///
/// - [`sum_of_choices`] takes short integers too.
/// - [`short_shift_by_a_byte`] is a special case of [`short_binary`].
/// - [`short_binary`] takes the short products that [`product`] would.
/// - [`float_to_64_bits`] is a special case of [`float_conversion`].
const RULES: [Rule; 18] = [
    sum_of_choices,
    short_shift_by_a_byte,
    short_binary,
    short_unary,
    swap_in_a_word,
    bit_count,
    short_comparison,
    long_comparison,
    long_extreme,
    product,
    long_mask,
    few_bits_of_a_low_word,
    short_of_64_bits,
    selection,
    variable_read,
    float_to_64_bits,
    float_conversion,
    integer_reduction,
];

/// A mask with at most this many ones keeps *few bits*: so few that the driver may work on each
/// alone.
const FEW_BITS: u32 = 8;
/// A remainder by at most this keeps few bits too.
const LARGEST_SMALL_DIVISOR: u64 = 1 << FEW_BITS;
/// A shift to the left by at least this keeps no more of a word than its two lowest bits.
const SHORTEST_LONG_SHIFT: u64 = 30;

/// How many selections and conversions [`is_choice`] looks through.
const CHOICES_SEARCHED: u32 = 3;

/// The 32-bit words in a subgroup's ballot.
const BALLOT_WORDS: u32 = 4;

pub fn apply_first<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    RULES.iter().find_map(|rule| rule(pass, op, ty))
}

fn is_short(ty: Type) -> bool {
    matches!(ty, Type::I8 | Type::I16)
}

/// **Byte swap.** `x << 8` on 16 bits is half of a swap, which the driver can find even through
/// hidden results. So the amount is hidden too.
fn short_shift_by_a_byte<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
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

/// **Short negation, byte swap.** Arithmetic on 8 and 16 bits is done in 32, which is the width of
/// a register anyway. The result is hidden, so that the driver cannot make it short again.
fn short_binary<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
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

/// **Short count.** The complement of 8 or 16 bits is taken in 32, as in [`short_binary`].
fn short_unary<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Unary(op, x) = *op else {
        return None;
    };
    if !is_short(ty) {
        return None;
    }
    let word = pass.val(x).resize(Type::I32).unary(op);
    Some(pass.hide(word).resize(ty))
}

/// **Byte swap.** The driver also finds a swap of the two low bytes of a word. Once hidden, the
/// byte that moves up seems to come from another word than the one that moves down.
fn swap_in_a_word<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Binary(op, x, y) = *op else {
        return None;
    };
    let raises_a_byte = matches!(
        (op, pass.constant(y)),
        (Binary::Shl, Some(8)) | (Binary::Mul, Some(256))
    );
    if ty != Type::I32 || !raises_a_byte || !pass.survey.lowers_a_byte {
        return None;
    }
    Some(pass.hide_operand(x).binary(op, pass.val(y)))
}

/// **Short count.** An operation that reads all the bits of a word must not see that the word was
/// extended from fewer.
fn bit_count<'b>(pass: &Idioms<'_, 'b>, op: &Op, _: Type) -> Option<Val<'b>> {
    let Op::Unary(op @ (Unary::CountOnes | Unary::HighestBit | Unary::ReverseBits), x) = *op else {
        return None;
    };
    Some(pass.hide_operand(x).unary(op))
}

/// **Short negation, byte swap.** Short integers are compared in 32 bits. One hidden operand is
/// enough to keep the comparison that wide.
fn short_comparison<'b>(pass: &Idioms<'_, 'b>, op: &Op, _: Type) -> Option<Val<'b>> {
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
    Some(pass.hide(x).compare(op, y))
}

/// **Saturation, low bit.** The driver builds both idioms from comparisons in 64 bits.
fn long_comparison<'b>(pass: &Idioms<'_, 'b>, op: &Op, _: Type) -> Option<Val<'b>> {
    let Op::Compare(op, x, y) = *op else {
        return None;
    };
    if pass.ty(x) != Type::I64 {
        return None;
    }
    let x = pass.hide_operand(x);
    let y = pass.hide_operand(y);
    Some(x.compare(op, y))
}

/// **Saturation.** `max(x, y) - y` and `x - min(x, y)` are saturating subtractions.
fn long_extreme<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Binary(Binary::UMin | Binary::UMax | Binary::SMin | Binary::SMax, ..) = op else {
        return None;
    };
    if ty != Type::I64 {
        return None;
    }
    Some(pass.hide(pass.unchanged(op, ty)))
}

/// **Low bit.** The driver turns a product by one bit into a test of that bit, so a factor that
/// could be one bit is hidden. A product by a power of two is only a shift.
fn product<'b>(pass: &Idioms<'_, 'b>, op: &Op, _: Type) -> Option<Val<'b>> {
    let Op::Binary(Binary::Mul, x, y) = *op else {
        return None;
    };
    if pass.constant(y).is_some_and(u64::is_power_of_two) {
        return None;
    }
    let factor = |old| {
        if pass.survey.many_bits.contains(&old) {
            pass.val(old)
        } else {
            pass.hide_operand(old)
        }
    };
    Some(factor(x) * factor(y))
}

/// **Low bit.** A mask or a remainder is how a 64-bit value's lowest bit is taken.
fn long_mask<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Binary(Binary::And | Binary::URem, ..) = op else {
        return None;
    };
    if ty != Type::I64 {
        return None;
    }
    Some(pass.hide(pass.unchanged(op, ty)))
}

/// **Low bit.** The driver traces a few bits of a word back to the 64-bit value that the word was
/// cut from.
///
/// The word is hidden by an or. Arithmetic on one bit becomes exclusive ors, in which a later
/// hiding would cancel an exclusive or here.
fn few_bits_of_a_low_word<'b>(pass: &Idioms<'_, 'b>, op: &Op, _: Type) -> Option<Val<'b>> {
    let Op::Binary(op, x, y) = *op else {
        return None;
    };
    let keeps_few_bits = match (op, pass.constant(y)) {
        (Binary::And, None) => true,
        (Binary::And, Some(mask)) => mask.count_ones() <= FEW_BITS,
        (Binary::URem, Some(divisor)) => divisor <= LARGEST_SMALL_DIVISOR,
        (Binary::Shl, Some(amount)) => amount >= SHORTEST_LONG_SHIFT,
        _ => false,
    };
    let low_words = &pass.survey.low_words;
    let has_low_word = low_words.contains(&x) || low_words.contains(&y);
    if !keeps_few_bits || !has_low_word {
        return None;
    }
    let operand = |old| {
        if low_words.contains(&old) {
            pass.val(old) | pass.zero
        } else {
            pass.val(old)
        }
    };
    Some(operand(x).binary(op, operand(y)))
}

/// **Low bit.** Cutting a 64-bit value down to 8 or 16 bits keeps few bits too, whether it is done
/// at once or by way of a word.
fn short_of_64_bits<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Convert(Convert::Unsigned, x) = *op else {
        return None;
    };
    let is_of_64_bits = pass.ty(x) == Type::I64 || pass.survey.low_words.contains(&x);
    if !is_short(ty) || !is_of_64_bits {
        return None;
    }
    let word = pass.val(x).resize(Type::I32);
    Some(pass.hide(word).resize(ty))
}

/// **Three-way.** `(x > y) as i32 - (x < y) as i32` and its like have no -1 to hide, so one of the
/// choices is hidden instead.
fn sum_of_choices<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Binary(op @ (Binary::Add | Binary::Sub | Binary::Or), x, y) = *op else {
        return None;
    };
    if !ty.is_int()
        || !is_choice(pass.val(x), CHOICES_SEARCHED)
        || !is_choice(pass.val(y), CHOICES_SEARCHED)
    {
        return None;
    }
    let wide = if is_short(ty) { Type::I32 } else { ty };
    let mut left = pass.val(x).resize(wide);
    let mut right = pass.val(y).resize(wide);
    if right.constant().is_some() {
        left = pass.hide(left);
    } else {
        right = pass.hide(right);
    }
    Some(left.binary(op, right).resize(ty))
}

/// Whether a value is a constant, a sign, or a selection among those, within `depth` operations.
fn is_choice(value: Val<'_>, depth: u32) -> bool {
    let b = value.builder;
    let is_too = |operand| depth > 0 && is_choice(b.val(operand), depth - 1);
    match value.op() {
        Some(Op::Select([_, then, otherwise])) => is_too(then) && is_too(otherwise),
        Some(Op::Convert(Convert::Unsigned | Convert::Signed, x)) => is_too(x),
        Some(Op::Binary(Binary::SShr | Binary::UShr, _, amount)) => {
            b.val(amount).constant() == Some(u64::from(value.ty().bits()) - 1)
        }
        _ => value.constant().is_some(),
    }
}

/// **Three-way.** It selects among -1, 0 and 1, so a selection must not show its -1.
fn selection<'b>(pass: &Idioms<'_, 'b>, op: &Op, _: Type) -> Option<Val<'b>> {
    let Op::Select([condition, then, otherwise]) = *op else {
        return None;
    };
    let then = hide_minus_one(pass, then);
    let otherwise = hide_minus_one(pass, otherwise);
    Some(pass.val(condition).select(then, otherwise))
}

/// **Chosen index.** A read hides its index in the same way as a [write](variable_write), so that
/// the driver sees when both are of one element.
fn variable_read<'b>(pass: &Idioms<'_, 'b>, op: &Op, _: Type) -> Option<Val<'b>> {
    let Op::Get { var, index } = *op else {
        return None;
    };
    Some(pass.copy.builder.get(var, hide_index(pass, var, index)))
}

/// **Chosen index, three-way.** A write hides its index. It also hides a -1, since the driver makes
/// a [`selection`] of a variable that is set in branches.
///
/// This is the one rule for an operation with no result.
pub fn variable_write(pass: &Idioms<'_, '_>, var: Var, index: Value, value: Value) {
    let index = hide_index(pass, var, index);
    let value = hide_minus_one(pass, value);
    pass.copy.builder.set(var, index, value);
}

/// **Low word.** Every bit of the low word must seem to depend on the high word, or the driver
/// converts to 32 bits instead.
fn float_to_64_bits<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Convert(Convert::ToSigned | Convert::ToUnsigned, _) = op else {
        return None;
    };
    if ty != Type::I64 {
        return None;
    }
    let whole = pass.unchanged(op, ty);
    let high_word = whole >> 32;
    // Negation spreads the zero's one unknown bit over a whole word.
    let unknown_mask = (pass.zero.like(0) - pass.zero).resize(ty);
    Some(whole ^ (high_word & unknown_mask))
}

/// **Half.** The result of a conversion from a float is hidden, so that the driver cannot merge it
/// with the next conversion. One to an integer may be on its way to `f16` too.
fn float_conversion<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Convert(Convert::ToHalf | Convert::ToSigned | Convert::ToUnsigned, _) = op else {
        return None;
    };
    Some(pass.hide(pass.unchanged(op, ty)))
}

/// **Reduction.** A reduction of integers becomes a scan, whose result in the last active lane is
/// the same.
fn integer_reduction<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Intrinsic(call) = op else {
        return None;
    };
    let Intrinsic::Group(Group::Reduce(reduction, Span::All)) = call.intrinsic else {
        return None;
    };
    if !matches!(ty, Type::I32 | Type::I64) {
        return None;
    }
    let b = pass.copy.builder;
    let operand = pass.val(call.operands[0]);
    let lane = last_active_lane(b).id;
    let scan = Intrinsic::Group(Group::Reduce(reduction, Span::Inclusive));
    let scanned = b.op(ty, scan.call(None, [operand.id])).to_raw();
    // A shuffle moves one word.
    let mut words = Vec::new();
    for offset in (0..ty.bytes()).step_by(4) {
        let value = scanned.bytes(offset, 4).id;
        words.push(b.op(Type::I32, Op::Shuffle { value, lane }));
    }
    Some(b.join(&words).bits(ty))
}

fn last_active_lane(b: &Builder) -> Val<'_> {
    let ballot = Intrinsic::Group(Group::Ballot).call(None, [b.bool(true).id]);
    let active = b.op(Type::I32x4, ballot);
    let mut last = b.u32(0);
    for index in 0..BALLOT_WORDS {
        let word = active.bytes(4 * index, 4);
        let is_empty = word.eq(0);
        let highest = word.unary(Unary::HighestBit) + u64::from(32 * index);
        last = is_empty.select(last, highest);
    }
    last
}

/// An old operand, hidden if it is the integer constant -1.
fn hide_minus_one<'b>(pass: &Idioms<'_, 'b>, old: Value) -> Val<'b> {
    let value = pass.val(old);
    let ty = pass.ty(old);
    if !ty.is_int() || pass.constant(old) != Some(ty.mask()) {
        value
    } else if is_short(ty) {
        pass.hide(value.resize(Type::I32)).resize(ty)
    } else {
        pass.hide(value)
    }
}

/// The index into a variable, hidden unless it is safe.
///
/// A hidden index forces an array out of registers, so one that unrolling can make a constant stays
/// in view. A constant table is never written, and so is safe at any index.
fn hide_index<'b>(pass: &Idioms<'_, 'b>, var: Var, index: Value) -> Val<'b> {
    let is_table = pass.copy.old.vars[var.index()].table.is_some();
    if is_table || pass.survey.from_counters.contains(&index) {
        pass.val(index)
    } else {
        pass.hide_operand(index)
    }
}
