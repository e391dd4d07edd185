//! Does in 32 bits the 64-bit arithmetic that `ranges` has shown to fit.
//!
//! `usize` is 64 bits wide, and a GPU is not: each operation on one takes several instructions and
//! twice the registers. An operation that fits gets its operands cut to 32 bits and its result
//! extended again. The builder cancels an extension that is cut right away, so whole chains end up
//! narrow, and only their ends convert. Before:
//!
//! ```text
//! %0: i32 = local_id.0
//! %1: i64 = convert.unsigned %0
//! %2: i64 = mul %1, 12_i64
//! %3: i64 = xor %2, 4_i64
//! store p2[%3] align 4, 7
//! ```
//!
//! After, once `dead` has run:
//!
//! ```text
//! %0: i32 = local_id.0
//! %1: i32 = mul %0, 12
//! %2: i32 = xor %1, 4
//! %3: i64 = convert.unsigned %2
//! store p2[%3] align 4, 7
//! ```
//!
//! It needs the [`Fits`] of a run of `ranges` on the very same IR, since those go by the numbers of
//! values. It narrows variables and parameters too, and leaves unused conversions for `dead`.

use rustc_hash::{FxHashMap, FxHashSet};

use super::ranges::Fits;
use crate::{
    build::{Rebuild, Val, rebuild},
    ir::{Binary, Compare, Inst, Kernel, Op, Param, Root, Type, Value, Var, walk},
};

pub fn run(kernel: &mut Kernel, fits: &Fits) {
    rebuild(kernel, |copy| {
        let mut narrow_vars = FxHashMap::default();
        for (var, _) in copy.old.variables() {
            if fits.var(var) {
                narrow_vars.insert(var, copy.builder.var(Type::I32, 1));
            }
        }
        let pass = Narrow {
            copy,
            fits,
            narrow_vars,
            narrow_params: narrow_params(copy.old, fits),
            sums: sums(copy.old),
        };
        copy.block(&copy.old.body, &|inst| pass.inst(inst));
    });
}

/// `ranges` says nothing of code that it finds unreachable, but every read of a parameter must have
/// the same type.
fn narrow_params(kernel: &Kernel, fits: &Fits) -> FxHashSet<u32> {
    let mut params = FxHashSet::default();
    walk(&kernel.body, &mut |inst| {
        if let Op::Param(index) = inst.op
            && inst.result.is_some_and(|result| fits.value(result))
        {
            params.insert(index);
        }
    });
    params
}

/// A value that is another plus a constant.
#[derive(Clone, Copy)]
struct Sum {
    base: Value,
    constant: u64,
}

fn sums(kernel: &Kernel) -> FxHashMap<Value, Sum> {
    let mut sums = FxHashMap::default();
    walk(&kernel.body, &mut |inst| {
        if let Op::Binary(Binary::Add, base, term) = inst.op
            && let Some(constant) = kernel.constant(term)
            && let Some(result) = inst.result
        {
            sums.insert(result, Sum { base, constant });
        }
    });
    sums
}

struct Narrow<'a, 'b> {
    copy: &'a Rebuild<'b>,
    fits: &'a Fits,
    /// The 32-bit variable that replaces each one that fits.
    narrow_vars: FxHashMap<Var, Var>,
    narrow_params: FxHashSet<u32>,
    sums: FxHashMap<Value, Sum>,
}

impl<'b> Narrow<'_, 'b> {
    fn inst(&self, inst: &Inst) {
        let copy = self.copy;
        let b = copy.builder;
        let fits = inst.result.is_some_and(|result| self.fits.value(result));
        let define = |narrow: Val<'b>| copy.define(inst, narrow.resize(Type::I64));
        match inst.op {
            Op::Get { var, .. } if let Some(&narrow) = self.narrow_vars.get(&var) => {
                define(b.get(narrow, b.u32(0)));
            }
            Op::Set { var, value, .. } if let Some(&narrow) = self.narrow_vars.get(&var) => {
                b.set(narrow, b.u32(0), self.low(value));
            }
            Op::Compare(op, x, y) if fits => {
                // The operands are not negative, though their low halves may look so.
                let op = if op == Compare::SLt { Compare::ULt } else { op };
                copy.define(inst, self.low(x).compare(op, self.low(y)));
            }
            Op::Binary(op, x, y) if fits => define(self.low(x).binary(op, self.low(y))),
            Op::Select([condition, x, y]) if fits => {
                define(copy.val(condition).select(self.low(x), self.low(y)));
            }
            Op::Param(index) if self.narrow_params.contains(&index) => {
                // The argument itself shrinks, since some devices allow only 128 bytes of them.
                b.kernel_mut().params[index as usize] = Param::Scalar(Type::I32);
                define(b.op(Type::I32, Op::Param(index)));
            }
            Op::Load(access) | Op::Store(access, _)
                if matches!(access.root, Root::Buffer(_))
                    && let Some(&sum) = self.sums.get(&access.offset) =>
            {
                self.access_with_wide_sum(inst, sum);
            }
            _ => copy.copy(inst, &|inst| self.inst(inst)),
        }
    }

    /// The low 32 bits of an old value.
    fn low(&self, value: Value) -> Val<'b> {
        self.copy.val(value).resize(Type::I32)
    }

    /// Copies an access whose offset is `sum`, and adds the constant at full width. A driver can
    /// then make it the instruction's immediate offset. It cannot with a 32-bit sum, which might
    /// wrap for all that it knows.
    fn access_with_wide_sum(&self, inst: &Inst, sum: Sum) {
        let mut op = self.copy.op(&inst.op);
        if let Some(access) = op.access_mut() {
            access.offset = (self.copy.val(sum.base) + sum.constant).id;
        }
        self.copy.replace(inst, op);
    }
}

#[cfg(test)]
mod tests {
    use crate::{
        Facts,
        facts::Relevance,
        ir::{
            Kernel,
            text::{assert_example, assert_pass, assert_unchanged},
        },
        passes::{dead, ranges},
    };

    fn narrow_given(kernel: &mut Kernel, facts: &Facts) {
        let fits = ranges::run(kernel, facts);
        super::run(kernel, &fits);
        dead::run(kernel);
    }

    fn narrow(kernel: &mut Kernel) {
        narrow_given(kernel, &Facts::default());
    }

    #[test]
    fn a_chain_converts_only_at_its_end() {
        assert_example(include_str!("narrow.rs"), narrow);
    }

    #[test]
    fn arithmetic_that_may_pass_32_bits_stays_wide() {
        assert_unchanged(
            narrow,
            "%n: i32 = p4
             %wide: i64 = convert.unsigned %n
             %offset: i64 = mul %wide, 4_i64
             store p2[%offset] align 4, 7",
        );
    }

    #[test]
    fn a_small_result_of_a_wide_operand_is_narrowed_only_if_low_bits_decide_it() {
        assert_pass(
            narrow,
            "%len: i64 = p1
             %masked: i64 = and %len, 255_i64
             %remainder: i64 = urem %len, 7_i64
             %top: i64 = ushr %len, 40_i64
             store p2[0] align 4, %masked
             store p2[8] align 4, %remainder
             store p2[16] align 4, %top",
            "%len: i64 = p1
             %low: i32 = convert.unsigned %len
             %low_masked: i32 = and %low, 255
             %masked: i64 = convert.unsigned %low_masked
             %remainder: i64 = urem %len, 7_i64
             %top: i64 = ushr %len, 40_i64
             store p2[0] align 4, %masked
             store p2[8] align 4, %remainder
             store p2[16] align 4, %top",
        );
    }

    #[test]
    fn a_signed_comparison_becomes_unsigned_and_a_select_follows() {
        assert_pass(
            narrow,
            "%n: i32 = p4
             %wide: i64 = convert.unsigned %n
             %is_small: bool = slt %wide, 100_i64
             %chosen: i64 = select %is_small, %wide, 5_i64
             store p2[0] align 4, %chosen",
            "%n: i32 = p4
             %is_small: bool = ult %n, 100
             %narrow: i32 = select %is_small, %n, 5
             %chosen: i64 = convert.unsigned %narrow
             store p2[0] align 4, %chosen",
        );
    }

    #[test]
    fn a_bounded_counter_becomes_a_narrow_variable() {
        assert_pass(
            narrow,
            "var i: i64
             i = 0_i64
             loop 'count {
               %i: i64 = i
               %is_inside: bool = ult %i, 100_i64
               if %is_inside {
               } else {
                 break 'count
               }
               %next: i64 = add %i, 1_i64
               i = %next
             }",
            "var i: i32
             i = 0
             loop 'count {
               %i: i32 = i
               %is_inside: bool = ult %i, 100
               if %is_inside {
               } else {
                 break 'count
               }
               %next: i32 = add %i, 1
               i = %next
             }",
        );
    }

    #[test]
    fn an_argument_shrinks_only_if_the_launch_has_a_small_one() {
        let before = "%len: i64 = p1
                      store p2[0] align 4, %len";
        let launch_with = |len| {
            move |kernel: &mut Kernel| {
                let facts =
                    Relevance::new(kernel).facts(&[4, len, 4, 0, 0], [64, 1, 1], [false; 3]);
                narrow_given(kernel, &facts);
            }
        };
        assert_unchanged(launch_with(1 << 31), before);
        assert_pass(
            launch_with(1000),
            before,
            "param p1: i32
             %narrow: i32 = p1
             %len: i64 = convert.unsigned %narrow
             store p2[0] align 4, %len",
        );
    }

    #[test]
    fn a_constant_in_an_offset_is_still_added_at_full_width() {
        assert_pass(
            narrow,
            "%id: i32 = local_id.0
             %wide: i64 = convert.unsigned %id
             %scaled: i64 = mul %wide, 4_i64
             %offset: i64 = add %scaled, 256_i64
             store p2[%offset] align 4, 7",
            "%id: i32 = local_id.0
             %narrow: i32 = mul %id, 4
             %scaled: i64 = convert.unsigned %narrow
             %offset: i64 = add %scaled, 256_i64
             store p2[%offset] align 4, 7",
        );
    }
}
