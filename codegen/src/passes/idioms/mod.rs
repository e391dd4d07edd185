//! Hides from a driver the integer idioms that it recognises and then gets wrong.
//!
//! A value is hidden by an exclusive or with a zero that the driver cannot know to be zero. These
//! were seen on NVIDIA's driver 580, each in a module that is valid and that other drivers run
//! rightly:
//!
//! | Idiom | Fault |
//! |---|---|
//! | Negating an `i8` or an `i16`, then widening it | `MIN` comes out positive |
//! | Inverting 8 or 16 bits, then counting the ones | All 32 bits of the register are counted |
//! | Swapping the bytes of 16 bits by shifts | The result is wrong |
//! | A saturating subtraction in 64 bits, however it is written | It is wrong in some kernels, and loops on it never end |
//! | A test of the lowest bit of a 64-bit value, or a product by it | The bit is compared with a constant whose high word is junk |
//! | Writing to a local array at an index that is one of two constants | The other element is written |
//! | The sign of an `i64`, written as selects | Some kernels fail to compile |
//! | `f32` to `f16` and back | The rounding is skipped |
//! | The low word of a float converted to 64 bits | It saturates at 32 bits |
//! | A subgroup's reduction of integers, in a branch | Its one instruction may be guarded by an unrelated condition |
//!
//! Arithmetic on 8 and 16 bits is done in 32, which is the width of a register anyway. Comparisons,
//! minima, maxima and masks in 64 bits are all hidden, since the driver builds its idioms from
//! those. A reduction of integers becomes the last lane's result of a scan.

mod survey;

use self::survey::Survey;
use crate::{
    build::{Builder, Rebuild, Val, rebuild},
    ir::intrinsic::{Group, Reduction, Span},
    ir::{Binary, Builtin, Compare, Convert, Inst, Intrinsic, Kernel, Op, Type, Unary, Var},
};

pub fn run(kernel: &mut Kernel) {
    rebuild(kernel, |copy| {
        let zero = unknown_zero(copy.builder);
        let survey = Survey::of(copy.old);
        copy.block(&copy.old.body, &|inst| rewrite(copy, zero, &survey, inst));
    });
}

/// No driver that needs this allows 2³¹ workgroups along z. The built-in counts one dispatch, not
/// the grid. Only the lowest bit of the result is unknown. A zero with more costs attention 2% of
/// its speed.
pub fn unknown_zero(b: &Builder) -> Val<'_> {
    b.op(Type::I32, Op::Builtin(Builtin::WorkgroupCount(2))) >> 31
}

/// Whether a value may be hidden already, so that a second exclusive or would cancel the first. It
/// gets an or. That is no good for all values: the driver gathers the ors of a swap of bytes, and
/// finds the swap again. The search looks through at most `masks` masks.
fn may_cancel(value: Val<'_>, masks: u32) -> bool {
    let below = |x, masks| may_cancel(value.builder.val(x), masks);
    match value.op() {
        Some(Op::Binary(Binary::Xor, ..) | Op::Unary(Unary::Not, _)) => true,
        Some(Op::Convert(Convert::Unsigned | Convert::Signed, x)) => below(x, masks),
        Some(Op::Binary(Binary::And, x, y)) if masks > 0 => {
            below(x, masks - 1) || below(y, masks - 1)
        }
        _ => false,
    }
}

fn reduce_by_scanning(op: Reduction, x: Val<'_>) -> Val<'_> {
    let b = x.builder;
    let group = |ty, op, operand: Val<'_>| b.op(ty, Intrinsic::Group(op).call(None, [operand.id]));
    let active = group(Type::I32x4, Group::Ballot, b.constant(Type::Bool, 1));
    let last = (0..4).fold(b.u32(0), |lower, i| {
        let word = active.bytes(4 * i, 4);
        word.eq(0)
            .select(lower, word.unary(Unary::HighestBit) + u64::from(32 * i))
    });
    let scanned = group(x.ty(), Group::Reduce(op, Span::Inclusive), x).to_raw();
    let word = |start| {
        b.op(
            Type::I32,
            Op::Shuffle {
                value: scanned.bytes(start, 4).id,
                lane: last.id,
            },
        )
    };
    b.join(&(0..x.ty().bytes()).step_by(4).map(word).collect::<Vec<_>>())
        .bits(x.ty())
}

fn rewrite<'b>(copy: &Rebuild<'b>, zero: Val<'b>, survey: &Survey, inst: &Inst) {
    let Survey { wide, cut, counted } = survey;
    let zero_like = |value: Val<'b>| match value.ty() {
        Type::I64 => zero.resize(Type::I64) << 32 | zero.resize(Type::I64),
        ty => zero.resize(ty),
    };
    let hide = |value: Val<'b>| {
        if may_cancel(value, 2) {
            value | zero_like(value)
        } else {
            value ^ zero_like(value)
        }
    };
    let hide_minus_one = |value| match copy.old.constant(value) {
        Some(u64::MAX) => copy.val(value) ^ zero_like(copy.val(value)),
        _ => copy.val(value),
    };
    let hide_unless = |is_safe: bool, value| {
        if is_safe || copy.old.constant(value).is_some() {
            copy.val(value)
        } else {
            hide(copy.val(value))
        }
    };
    let place = |var: Var, index| {
        hide_unless(
            counted.contains(&index) || copy.old.vars[var.index()].table.is_some(),
            index,
        )
    };
    let keeps_few_bits = |op, y| match (op, copy.old.constant(y)) {
        (Binary::And, mask) => mask.is_none_or(|mask| mask.count_ones() <= 8),
        (Binary::URem, Some(divisor)) => divisor <= 256,
        (Binary::Shl, Some(amount)) => amount >= 30,
        _ => false,
    };
    let is_short = |value| matches!(copy.old.ty(value), Type::I8 | Type::I16);
    let extend = |value, is_signed| {
        copy.val(value).convert(
            if is_signed {
                Convert::Signed
            } else {
                Convert::Unsigned
            },
            Type::I32,
        )
    };
    let result = match (&inst.op, inst.result.map(|result| copy.old.ty(result))) {
        // Half of a swap of bytes, which the driver can find through hidden results.
        (&Op::Binary(Binary::Shl, x, y), Some(ty @ Type::I16))
            if copy.old.constant(y) == Some(8) =>
        {
            hide(extend(x, false).binary(Binary::Shl, hide(extend(y, false)))).resize(ty)
        }
        (&Op::Binary(op, x, y), Some(ty)) if is_short(x) => {
            let is_signed = matches!(
                op,
                Binary::SDiv | Binary::SShr | Binary::SMin | Binary::SMax
            );
            hide(extend(x, is_signed).binary(op, extend(y, is_signed))).resize(ty)
        }
        (&Op::Unary(op, x), Some(ty)) if is_short(x) => hide(extend(x, false).unary(op)).resize(ty),
        (&Op::Unary(op @ (Unary::CountOnes | Unary::HighestBit | Unary::ReverseBits), x), _) => {
            hide_unless(false, x).unary(op)
        }
        (&Op::Compare(op, x, y), _) if is_short(x) => {
            let [x, y] =
                [x, y].map(|value| extend(value, matches!(op, Compare::SLt | Compare::SLe)));
            hide(x).compare(op, y)
        }
        (&Op::Compare(op, x, y), _) if copy.old.ty(x) == Type::I64 => {
            hide_unless(false, x).compare(op, hide_unless(false, y))
        }
        (
            Op::Binary(Binary::UMin | Binary::UMax | Binary::SMin | Binary::SMax, ..),
            Some(ty @ Type::I64),
        ) => hide(copy.builder.op(ty, copy.op(&inst.op))),
        (&Op::Binary(Binary::Mul, x, y), _)
            if !copy.old.constant(y).is_some_and(u64::is_power_of_two) =>
        {
            hide_unless(wide.contains(&x), x) * hide_unless(wide.contains(&y), y)
        }
        (&Op::Binary(Binary::And | Binary::URem, ..), Some(ty @ Type::I64)) => {
            hide(copy.builder.op(ty, copy.op(&inst.op)))
        }
        (&Op::Binary(op, x, y), _)
            if keeps_few_bits(op, y) && (cut.contains(&x) || cut.contains(&y)) =>
        {
            // Arithmetic on one bit becomes exclusive ors, in which a later hiding would cancel
            // this one.
            let [x, y] = [x, y].map(|it| {
                if cut.contains(&it) {
                    copy.val(it) | zero
                } else {
                    copy.val(it)
                }
            });
            x.binary(op, y)
        }
        (&Op::Convert(Convert::Unsigned, x), Some(ty @ (Type::I8 | Type::I16)))
            if copy.old.ty(x) == Type::I64 || cut.contains(&x) =>
        {
            hide(copy.val(x).resize(Type::I32)).resize(ty)
        }
        (&Op::Select([condition, x, y]), _) => copy
            .val(condition)
            .select(hide_minus_one(x), hide_minus_one(y)),
        (&Op::Get { var, index }, _) => copy.builder.get(var, place(var, index)),
        (&Op::Set { var, index, value }, _) => {
            return copy
                .builder
                .set(var, place(var, index), hide_minus_one(value));
        }
        (Op::Convert(Convert::ToSigned | Convert::ToUnsigned, _), Some(ty @ Type::I64)) => {
            // Every bit of the low word must seem to depend on the high one.
            let whole = copy.builder.op(ty, copy.op(&inst.op));
            whole ^ whole >> 32 & (zero.like(0) - zero).resize(ty)
        }
        (Op::Convert(Convert::ToHalf | Convert::ToSigned | Convert::ToUnsigned, _), Some(ty)) => {
            hide(copy.builder.op(ty, copy.op(&inst.op)))
        }
        (Op::Intrinsic(call), Some(Type::I32 | Type::I64))
            if let Intrinsic::Group(Group::Reduce(op, Span::All)) = call.intrinsic =>
        {
            reduce_by_scanning(op, copy.val(call.operands[0]))
        }
        _ => return copy.copy_exactly(inst, &|inst| rewrite(copy, zero, survey, inst)),
    };
    copy.define(inst, result);
}
