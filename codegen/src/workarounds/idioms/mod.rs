//! Hides from a driver the integer idioms that it recognises and then gets wrong.
//!
//! To *hide* a value is to combine it with a zero that the driver cannot know to be zero. The value
//! stays the same, but the driver's optimiser no longer sees where it came from, and so cannot
//! match a pattern that spans it. Here a saturating subtraction, `max(x, 5) - 5`, is broken up:
//!
//! ```text
//! %1: i64 = umax %0, 5_i64          %1: i64 = umax %0, 5_i64
//! %2: i64 = sub %1, 5_i64     =>    %2: i64 = xor %1, %zero
//!                                   %3: i64 = sub %2, 5_i64
//! ```
//!
//! - **Needs** final code. A later pass that rewrites arithmetic could make a new idiom.
//! - **Leaves** no arithmetic on 8 or 16 bits, and perhaps an unused zero, which `dead` removes.
//!
//! # The faults
//!
//! All were seen on NVIDIA's driver 580, each in a module that is valid and that other drivers run
//! rightly. Each of the [`rules`] names the fault that it avoids, and has a test of the same name.
//! The last column is the test that shows the fault on that driver, in `tests/regressions.rs`
//! unless a file is named.
//!
//! | Fault | Idiom | What goes wrong | Shown by |
//! |---|---|---|---|
//! | Short negation | Negating an `i8` or an `i16`, then widening it | `MIN` comes out positive | `tests/language/integers.rs` |
//! | Short count | Inverting 8 or 16 bits, then counting the ones | All 32 bits of the register are counted | `the_zeros_of_a_byte_or_a_short_in_an_array_are_counted` |
//! | Byte swap | Swapping the bytes of 16 bits by shifts, in a word too | The result is wrong | `a_short_compares_with_its_swapped_bytes` |
//! | Saturation | A saturating subtraction in 64 bits, however it is written | It is wrong in some kernels, and loops on it never end | `a_64_bit_counter_stops_at_zero` |
//! | Low bit | A test of the lowest bit of a 64-bit value, or a product by it | The bit is compared with a constant whose high word is junk | `a_product_by_a_low_bit_goes_into_an_array` |
//! | Chosen index | Writing to a local array at an index that is one of two constants | The other element is written | `a_chosen_part_of_an_array_is_written` |
//! | Three-way | Comparisons that choose among -1, 0 and 1, such as a sign | Some kernels fail to compile | `fuzzer/tests/found/nvidia_three_way_comparison.txt` |
//! | Half | `f32` to `f16` and back | The rounding is skipped | `a_negated_half_has_been_rounded` |
//! | Low word | The low word of a float converted to 64 bits | It saturates at 32 bits | `the_low_word_of_a_large_float` |
//! | Reduction | A subgroup's reduction of integers, in a branch | Its one instruction may be guarded by an unrelated condition | `nvidia_is_not_left_to_reduce_integers` |
//!
//! The rules are wider than the idioms, since the driver's optimiser makes those out of other code.
//! But each hiding costs an instruction and blinds the optimiser, so a [`survey`] first finds the
//! values that can be spared, such as the arithmetic of addresses.
//!
//! A change to a rule can uncover a fault that it hid by chance. Follow one with the suite and the
//! fuzzer on that driver.

mod rules;
mod survey;
#[cfg(test)]
mod tests;

use self::survey::Survey;
use super::unknown;
use crate::build::{Rebuild, Val, rebuild};
use crate::ir::{Binary, Convert, Inst, Kernel, Op, Type, Unary, Value};

/// How many masks [`may_be_hidden`] looks through.
const MASKS_SEARCHED: u32 = 2;

pub fn run(kernel: &mut Kernel) {
    rebuild(kernel, |copy| {
        let pass = Idioms {
            copy,
            zero: unknown::zero(copy.builder),
            survey: Survey::of(copy.old),
        };
        copy.block(&copy.old.body, &|inst| pass.rewrite(inst));
    });
}

/// The pass, as the rules see it. A [`Value`] is of the old kernel, and a [`Val`] of the new one.
struct Idioms<'a, 'b> {
    copy: &'a Rebuild<'b>,
    /// The `I32` zero that hides values. It is made once, at the start of the kernel.
    zero: Val<'b>,
    survey: Survey,
}

impl<'b> Idioms<'_, 'b> {
    fn rewrite(&self, inst: &Inst) {
        if let Op::Set { var, index, value } = inst.op {
            rules::variable_write(self, var, index, value);
        } else if let Some(result) = inst.result
            && let Some(new) = rules::apply_first(self, &inst.op, self.ty(result))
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

    /// The unknown zero as an integer of any width. The driver holds an `I64` as two words, so each
    /// of those has an unknown bit.
    fn zero(&self, ty: Type) -> Val<'b> {
        let zero = self.zero.resize(ty);
        if ty == Type::I64 {
            zero << 32 | zero
        } else {
            zero
        }
    }

    /// Hides an integer, by an exclusive or.
    ///
    /// Two of those would cancel, so a value that may be hidden already gets an or. That is no good
    /// for all values: the driver gathers the ors of a swap of bytes, and finds the swap again.
    fn hide(&self, value: Val<'b>) -> Val<'b> {
        let zero = self.zero(value.ty());
        if may_be_hidden(value, MASKS_SEARCHED) {
            value | zero
        } else {
            value ^ zero
        }
    }

    /// An old operand, hidden unless it is a constant.
    fn hide_operand(&self, old: Value) -> Val<'b> {
        let value = self.val(old);
        if self.constant(old).is_some() {
            value
        } else {
            self.hide(value)
        }
    }
}

/// Whether a value ends in an exclusive or, beneath changes of width and at most `masks` masks.
fn may_be_hidden(value: Val<'_>, masks: u32) -> bool {
    let b = value.builder;
    match value.op() {
        Some(Op::Binary(Binary::Xor, ..) | Op::Unary(Unary::Not, _)) => true,
        Some(Op::Convert(Convert::Unsigned | Convert::Signed, x)) => may_be_hidden(b.val(x), masks),
        Some(Op::Binary(Binary::And, x, y)) if masks > 0 => {
            may_be_hidden(b.val(x), masks - 1) || may_be_hidden(b.val(y), masks - 1)
        }
        _ => false,
    }
}
