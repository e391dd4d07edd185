//! Hides from a driver the integer idioms that it recognises and then gets wrong.
//!
//! To *hide* a value is to combine it with a zero that the driver cannot know to be zero. The value
//! stays the same, but the driver's optimiser no longer sees where it came from, and so cannot
//! match a pattern that spans it. Here a test of the lowest bit is broken up:
//!
//! ```text
//! %0: i64 = p1
//! %1: i64 = and %0, 1_i64
//! store p2[0] align 8, %1
//! ```
//!
//! ```text
//! %0: i32 = workgroup_count.2
//! %1: i32 = smin %0, 0
//! %2: i64 = p1
//! %3: i64 = convert.unsigned %1
//! %4: i64 = xor %3, 1_i64
//! %5: i64 = and %2, %4
//! store p2[0] align 8, %5
//! ```
//!
//! - **Needs** final code, with no 64-bit division. A later pass that rewrites arithmetic could make
//!   a new idiom.
//! - **Leaves** no arithmetic on 8 or 16 bits, and perhaps an unused zero, which `dead` removes.
//!
//! # The faults
//!
//! All were seen on NVIDIA's driver 580, each in a module that is valid and that other drivers run
//! rightly. Many show only in a kernel that calls one of the driver's subroutines.
//! [`subroutines`](super::subroutines) takes most such calls away, but some conversions of floats
//! have the same effect. The optimiser makes its idioms out of other code, so each module here takes
//! away what a whole kind of them needs:
//!
//! | Module | What the driver no longer sees |
//! |---|---|
//! | [`short`] | Arithmetic on 8 or 16 bits |
//! | [`long`] | A constant in the logic on 64 bits, or where a word was cut from |
//! | [`choices`] | A choice among constants |
//! | [`extremes`] | A constant or a difference in a minimum or a maximum |
//! | [`counters`] | The step of a loop that may wrap, or the start of one that has several tests |
//! | [`floats`] | Two conversions in a row, or a sign that it can move |
//! | [`reductions`] | A subgroup's reduction of integers, or a constant that its lanes exchange |
//!
//! Where it can, a rule hides a constant. That costs no instruction in a loop, since the hidden
//! constant is the same in every lane and is computed once. Hiding any other value costs one.
//!
//! Each module lists its faults, with the test or the file in `fuzzer/tests/found` that shows each
//! on that driver. Each rule has a unit test that is named for it. A change to a rule can uncover a
//! fault that it hid by chance, so follow one with the suite and the fuzzer on that driver.

mod choices;
mod counters;
mod extremes;
mod fault_numbers;
mod floats;
mod long;
mod reductions;
mod short;
#[cfg(test)]
mod tests;

use self::counters::Counters;
use self::fault_numbers::FaultNumbers;
use super::unknown;
use crate::build::{Rebuild, Val, rebuild};
use crate::ir::{Binary, Convert, Inst, Kernel, Op, Type, Unary, Value};

/// How many masks and selections [`may_be_hidden`] looks through.
const DEPTH_SEARCHED: u32 = 2;

/// Takes an old operation and the type of its result. It adds what stands for that result, or else
/// adds nothing and gives `None`.
type Rule = for<'b> fn(&Idioms<'_, 'b>, &Op, Type) -> Option<Val<'b>>;

/// The rules for operations that have a result. Only the first that applies is used, so a special
/// case comes before the general one.
const RULES: [Rule; 31] = [
    short::shift_by_a_byte,
    short::binary,
    short::unary,
    short::comparison,
    short::widened_operands,
    short::swap_in_a_word,
    short::bit_count,
    long::comparison,
    long::mask,
    long::extreme,
    long::halving,
    long::low_word,
    long::scaling,
    counters::own_start,
    choices::top_bit,
    choices::product_by_a_bit,
    choices::selection,
    choices::variable_read,
    floats::to_half,
    floats::to_long,
    floats::to_word,
    floats::from_long,
    floats::from_magnitude,
    floats::chosen_zero,
    reductions::integer_reduction,
    reductions::shared_constant,
    short::cut_from_arithmetic,
    short::extension_by_shifts,
    extremes::plain,
    extremes::by_selection,
    extremes::product_by_minus_one,
];

pub fn run(kernel: &mut Kernel) {
    rebuild(kernel, |copy| {
        let pass = Idioms {
            copy,
            zero: unknown::wide_zero(copy.builder),
            counters: Counters::of(copy.old),
            fault_numbers: FaultNumbers::of(copy.old),
            lowers_a_byte: short::lowers_a_byte(copy.old),
        };
        copy.block(&copy.old.body, &|inst| pass.rewrite(inst));
    });
}

/// The pass, as the rules see it. A [`Value`] is of the old kernel, and a [`Val`] of the new one.
struct Idioms<'a, 'b> {
    copy: &'a Rebuild<'b>,
    /// The `I32` zero that hides values. It is made once, at the start of the kernel.
    zero: Val<'b>,
    counters: Counters,
    fault_numbers: FaultNumbers,
    /// Whether any value is shifted down by a byte, which is half of a swap of bytes. Most kernels
    /// that multiply by 256 lack that half.
    lowers_a_byte: bool,
}

impl<'b> Idioms<'_, 'b> {
    fn rewrite(&self, inst: &Inst) {
        if let Op::Set { var, index, value } = inst.op {
            let index = choices::index(self, var, index);
            let value = counters::step(self, var, value)
                .or_else(|| counters::start(self, var, value))
                .or_else(|| counters::flip(self, value))
                .or_else(|| floats::assigned_negative_zero(self, value))
                .unwrap_or_else(|| choices::assigned(self, var, value));
            self.copy.builder.set(var, index, value);
        } else if let Some(result) = inst.result
            && self.fault_numbers.values.contains(&result)
            && let Op::Select(operands) = inst.op
        {
            self.copy
                .define(inst, choices::among_faults(self, operands));
        } else if let Some(result) = inst.result
            && let Some(new) = RULES
                .iter()
                .find_map(|rule| rule(self, &inst.op, self.ty(result)))
        {
            self.copy.define(inst, new);
        } else {
            self.copy.copy_exactly(inst, &|inst| self.rewrite(inst));
        }
    }

    fn ty(&self, old: Value) -> Type {
        self.copy.old.ty(old)
    }

    fn constant(&self, old: Value) -> Option<u64> {
        self.copy.old.constant(old)
    }

    fn val(&self, old: Value) -> Val<'b> {
        self.copy.val(old)
    }

    /// Adds an old operation as it is.
    fn unchanged(&self, op: &Op, ty: Type) -> Val<'b> {
        self.copy.builder.op(ty, self.copy.op(op))
    }

    /// Hides an integer, by an exclusive or. Of a long one, that hides the low word.
    ///
    /// Two of those would cancel, so a value that may be hidden already gets a sum.
    fn hide(&self, value: Val<'b>) -> Val<'b> {
        let ty = value.ty();
        if short::is_short(ty) {
            return self.hide(value.resize(Type::I32)).resize(ty);
        }
        let zero = self.zero.resize(ty);
        if may_be_hidden(value, DEPTH_SEARCHED) {
            value + zero
        } else {
            value ^ zero
        }
    }

    /// Two operands, of which one is hidden: a constant, if there is one.
    fn hide_either(&self, left: Val<'b>, right: Val<'b>) -> [Val<'b>; 2] {
        if right.constant().is_some() {
            [left, self.hide(right)]
        } else {
            [self.hide(left), right]
        }
    }
}

/// Whether a value ends in an exclusive or, beneath changes of width and at most `depth` masks and
/// selections. The driver moves another exclusive or through those.
fn may_be_hidden(value: Val<'_>, depth: u32) -> bool {
    let b = value.builder;
    match value.op() {
        Some(Op::Binary(Binary::Xor, ..) | Op::Unary(Unary::Not, _)) => true,
        Some(Op::Convert(Convert::Unsigned | Convert::Signed, x)) => may_be_hidden(b.val(x), depth),
        Some(Op::Binary(Binary::And, x, y) | Op::Select([_, x, y])) if depth > 0 => {
            may_be_hidden(b.val(x), depth - 1) || may_be_hidden(b.val(y), depth - 1)
        }
        _ => false,
    }
}
