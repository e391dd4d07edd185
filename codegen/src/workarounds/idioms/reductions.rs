//! Keeps the driver from using its one instruction that reduces a subgroup's integers, and
//! from folding what the lanes exchange.
//!
//! | Idiom | What goes wrong | Shown by |
//! |---|---|---|
//! | A reduction in a branch | It may be guarded by an unrelated condition | `nvidia_is_not_left_to_reduce_integers` in `tests/regressions.rs` |
//! | A byte that is widened, and shifted by the scan of a constant above 31 | The result is zero, as if the amount had no mask | `nvidia_shift_by_a_scan.txt` |

use super::Idioms;
use crate::build::{Builder, Val};
use crate::ir::intrinsic::{Group, Span};
use crate::ir::{Intrinsic, Op, Type, Unary};
use crate::workarounds::unknown;

/// The 32-bit words in a subgroup's ballot.
const BALLOT_WORDS: u32 = 4;

/// A reduction becomes a scan, whose result in the last active lane is the same.
pub fn integer_reduction<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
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
    let operand = hidden_constant(pass, operand).unwrap_or(operand);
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

/// The driver seems to fold the scan of a constant late, after it has dropped the mask of a shift's
/// amount. It could fold a shuffle or a broadcast likewise, so their constants are hidden too.
pub fn shared_constant<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    if !matches!(op, Op::Shuffle { .. } | Op::Intrinsic(_)) {
        return None;
    }
    let mut new = pass.copy.op(op);
    let shared = match &mut new {
        Op::Shuffle { value, .. } => value,
        Op::Intrinsic(call)
            if let Intrinsic::Group(Group::Reduce(..) | Group::Broadcast) = call.intrinsic =>
        {
            &mut call.operands[0]
        }
        _ => return None,
    };
    let b = pass.copy.builder;
    *shared = hidden_constant(pass, b.val(*shared))?.id;
    Some(b.op(ty, new))
}

fn hidden_constant<'b>(pass: &Idioms<'_, 'b>, value: Val<'b>) -> Option<Val<'b>> {
    let is_number = value.ty().is_int() || value.ty().is_float();
    (is_number && value.constant().is_some()).then(|| unknown::hide(value, pass.zero))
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
