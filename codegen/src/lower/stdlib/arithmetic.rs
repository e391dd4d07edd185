//! Integer arithmetic that can overflow.
//!
//! std has each such operation in several forms: `add`, `wrapping_add`, `checked_add`,
//! `overflowing_add`, `saturating_add` and `strict_add`. Here an operation is computed once, as its
//! wrapped result and whether it overflowed, and [`OnOverflow`] says what to make of those two.

use spirl_trace::stdlib::BinaryOp;

use crate::{
    FaultKind,
    build::Val,
    ir::{self, Binary, Convert},
    lower::{
        Flow, Lowerer,
        value::{Num, Value},
    },
};

/// An operation on an integer, with its other operand.
#[derive(Clone, Copy)]
pub enum Arithmetic<'b> {
    Add(Val<'b>),
    /// Adds a signed integer to an unsigned one.
    AddSigned(Val<'b>),
    /// Adds an unsigned integer to a signed one.
    AddUnsigned(Val<'b>),
    Sub(Val<'b>),
    SubSigned(Val<'b>),
    SubUnsigned(Val<'b>),
    Mul(Val<'b>),
    Div(Val<'b>),
    Rem(Val<'b>),
    DivEuclid(Val<'b>),
    RemEuclid(Val<'b>),
    Pow(Val<'b>),
    Shl(Val<'b>),
    Shr(Val<'b>),
    Neg,
    Abs,
    NextPowerOfTwo,
}

/// The form of a method.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnOverflow {
    /// As in a release build: a division faults, and anything else wraps.
    Plain,
    Wrapping,
    /// Gives `None`, for a divisor of zero too.
    Checked,
    /// Gives the wrapped result and a `bool`.
    Overflowing,
    Saturating,
    /// Faults.
    Strict,
}

/// The result of an [`Arithmetic`].
pub struct Outcome<'b> {
    pub wrapped: Val<'b>,
    pub overflows: Val<'b>,
}

/// Which way a quotient is rounded.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rounding {
    TowardsZero,
    /// So that the remainder is never negative.
    Euclidean,
}

/// One of the two results of a division.
#[derive(Clone, Copy)]
enum Part {
    Quotient,
    Remainder,
}

fn add<'b>(x: Num<'b>, y: Val<'b>) -> Outcome<'b> {
    let sum = x.val + y;
    let overflows = if x.ty.is_signed() {
        // The sum has another sign than both operands.
        ((sum ^ x.val) & (sum ^ y)).slt(0)
    } else {
        sum.ult(x.val)
    };
    Outcome {
        wrapped: sum,
        overflows,
    }
}

fn subtract<'b>(x: Num<'b>, y: Val<'b>) -> Outcome<'b> {
    let difference = x.val - y;
    let overflows = if x.ty.is_signed() {
        // The operands differ in sign, and the difference has that of the second.
        ((x.val ^ y) & (difference ^ x.val)).slt(0)
    } else {
        x.val.ult(y)
    };
    Outcome {
        wrapped: difference,
        overflows,
    }
}

fn multiply<'b>(x: Num<'b>, y: Val<'b>) -> Outcome<'b> {
    let product = x.val * y;
    let fits = if x.bits() < 64 {
        let convert = if x.ty.is_signed() {
            Convert::Signed
        } else {
            Convert::Unsigned
        };
        let wide_x = x.val.convert(convert, ir::Type::I64);
        let wide_y = y.convert(convert, ir::Type::I64);
        let wide_product = product.convert(convert, ir::Type::I64);
        (wide_x * wide_y).eq(wide_product)
    } else if x.ty.is_signed() {
        // Taken as unsigned, a negative factor adds the other one to the high half.
        let sign_mask = |value: Val<'b>| value.binary(Binary::SShr, x.bits() - 1);
        let unsigned_high = x.val.high_product(y);
        let high = unsigned_high - (sign_mask(x.val) & y) - (sign_mask(y) & x.val);
        high.eq(sign_mask(product))
    } else {
        x.val.high_product(y).eq(0)
    };
    Outcome {
        wrapped: product,
        overflows: !fits,
    }
}

/// `x + y + carry` or `x - y - carry` on unsigned integers, and the carry that comes out.
pub fn with_carry<'b>(x: Num<'b>, operation: BinaryOp, y: Val<'b>, carry: Val<'b>) -> Value<'b> {
    let step = if operation == BinaryOp::Add {
        add
    } else {
        subtract
    };
    let first = step(x, y);
    let second = step(x.holding(first.wrapped), carry.select(y.like(1), 0));
    let carries = first.overflows | second.overflows;
    Value::tuple([x.with(second.wrapped), Value::bool(carries)])
}

/// The low and the high half of `x * y` and some addends, on unsigned integers.
pub fn wide_product<'b>(x: Num<'b>, y: Val<'b>, addends: &[Num<'b>]) -> Value<'b> {
    let mut low = x.val * y;
    let mut high = if x.bits() >= 64 {
        x.val.high_product(y)
    } else {
        let wide = x.val.resize(ir::Type::I64) * y.resize(ir::Type::I64);
        (wide >> x.bits()).resize(x.val.ty())
    };
    for addend in addends {
        let sum = add(x.holding(low), addend.val);
        low = sum.wrapped;
        high = high + sum.overflows.select(high.like(1), 0);
    }
    Value::tuple([x.with(low), x.with(high)])
}

fn next_power_of_two(x: Num<'_>) -> Outcome<'_> {
    let b = x.val.builder;
    let exponent = x.val.eq(0).select(b.u32(0), (x.val - 1).bit_length());
    let overflows = exponent.eq(x.bits());
    let power = x.holding(x.val.like(1)).shift_left(exponent);
    Outcome {
        wrapped: overflows.select(x.val.like(0), power),
        overflows,
    }
}

/// Whether an overflow of this operation is past the least value, as opposed to the greatest.
fn overflows_downwards<'b>(x: Num<'b>, operation: Arithmetic<'b>) -> Val<'b> {
    match operation {
        Arithmetic::Add(y) if x.ty.is_signed() => y.slt(0),
        Arithmetic::AddSigned(y) => y.slt(0),
        Arithmetic::Sub(y) => !x.holding(y).is_negative(),
        Arithmetic::SubSigned(y) => !y.slt(0),
        Arithmetic::SubUnsigned(_) => x.val.builder.bool(true),
        Arithmetic::Mul(y) => x.holding(x.val ^ y).is_negative(),
        Arithmetic::Pow(y) => x.is_negative() & !(y & 1).eq(0),
        Arithmetic::Add(_)
        | Arithmetic::AddUnsigned(_)
        | Arithmetic::Div(_)
        | Arithmetic::Rem(_)
        | Arithmetic::DivEuclid(_)
        | Arithmetic::RemEuclid(_)
        | Arithmetic::Shl(_)
        | Arithmetic::Shr(_)
        | Arithmetic::Neg
        | Arithmetic::Abs
        | Arithmetic::NextPowerOfTwo => x.val.builder.bool(false),
    }
}

impl<'b> Lowerer<'b> {
    /// One form of an operation on `x`.
    pub(super) fn arithmetic_method(
        &mut self,
        form: OnOverflow,
        x: Num<'b>,
        operation: Arithmetic<'b>,
    ) -> Flow<Value<'b>> {
        if form == OnOverflow::Plain {
            self.check_overflow(x, operation)?;
        }
        let Outcome { wrapped, overflows } = self.overflowing(form, x, operation)?;
        Ok(match form {
            OnOverflow::Plain => {
                if matches!(
                    operation,
                    Arithmetic::DivEuclid(_) | Arithmetic::RemEuclid(_)
                ) {
                    self.check(!overflows, FaultKind::Overflow, "division overflow")?;
                }
                x.with(wrapped)
            }
            OnOverflow::Strict => {
                self.check(
                    !overflows,
                    FaultKind::Overflow,
                    "a `strict_` method overflowed",
                )?;
                x.with(wrapped)
            }
            OnOverflow::Wrapping => x.with(wrapped),
            OnOverflow::Checked => Value::option(!overflows, Some(x.with(wrapped))),
            OnOverflow::Overflowing => Value::tuple([x.with(wrapped), Value::bool(overflows)]),
            OnOverflow::Saturating => {
                let limit = overflows_downwards(x, operation).select(x.least(), x.greatest());
                x.with(overflows.select(limit, wrapped))
            }
        })
    }

    /// The wrapped result of an operation, and whether it overflowed. Only a division depends on
    /// the `form`.
    pub(in crate::lower) fn overflowing(
        &mut self,
        form: OnOverflow,
        x: Num<'b>,
        operation: Arithmetic<'b>,
    ) -> Flow<Outcome<'b>> {
        use {Part::*, Rounding::*};

        let zero = x.val.like(0);
        // Read with the sign of `x`, an operand whose top bit is set is out by the whole range of
        // the type. So the true result overflows just when that one does not.
        let mixed = |alike: Outcome<'b>, y: Val<'b>| Outcome {
            overflows: alike.overflows ^ y.slt(0),
            ..alike
        };
        Ok(match operation {
            Arithmetic::Add(y) => add(x, y),
            Arithmetic::AddSigned(y) | Arithmetic::AddUnsigned(y) => mixed(add(x, y), y),
            Arithmetic::SubSigned(y) | Arithmetic::SubUnsigned(y) => mixed(subtract(x, y), y),
            Arithmetic::Sub(y) => subtract(x, y),
            Arithmetic::Mul(y) => multiply(x, y),
            Arithmetic::Div(y) => self.division(form, x, y, TowardsZero, Quotient)?,
            Arithmetic::Rem(y) => self.division(form, x, y, TowardsZero, Remainder)?,
            Arithmetic::DivEuclid(y) => self.division(form, x, y, Euclidean, Quotient)?,
            Arithmetic::RemEuclid(y) => self.division(form, x, y, Euclidean, Remainder)?,
            Arithmetic::Pow(y) => self.power(x, y)?,
            Arithmetic::Shl(y) => Outcome {
                wrapped: x.shift_left(y),
                overflows: !y.ult(x.bits()),
            },
            Arithmetic::Shr(y) => Outcome {
                wrapped: x.shift_right(y),
                overflows: !y.ult(x.bits()),
            },
            Arithmetic::Neg => Outcome {
                wrapped: zero - x.val,
                overflows: if x.ty.is_signed() {
                    x.val.eq(x.least())
                } else {
                    !x.val.eq(0)
                },
            },
            Arithmetic::Abs => Outcome {
                wrapped: x.is_negative().select(zero - x.val, x.val),
                overflows: x.val.eq(x.least()),
            },
            Arithmetic::NextPowerOfTwo => next_power_of_two(x),
        })
    }

    fn division(
        &mut self,
        form: OnOverflow,
        x: Num<'b>,
        divisor: Val<'b>,
        rounding: Rounding,
        part: Part,
    ) -> Flow<Outcome<'b>> {
        let b = self.b;
        let is_checked = form == OnOverflow::Checked;
        if !is_checked {
            self.check_divisor(divisor)?;
        }
        let overflows = x.quotient_overflows(divisor) | (b.bool(is_checked) & divisor.eq(0));
        // Dividing by 1 instead gives the wrapped quotient and remainder.
        let divisor = x.holding(overflows.select(x.val.like(1), divisor));
        let division = x.divide(divisor.val);

        // Where the remainder is negative, Euclid's quotient is one step further from zero.
        let is_euclidean = b.bool(rounding == Rounding::Euclidean);
        let needs_step = is_euclidean & x.holding(division.remainder).is_negative();
        let divisor_sign = divisor.is_negative().select(x.val.all_ones(), 1);
        let step = needs_step.select(divisor_sign, 0);
        let wrapped = match part {
            Part::Quotient => division.quotient - step,
            Part::Remainder => division.remainder + step * divisor.val,
        };
        Ok(Outcome { wrapped, overflows })
    }

    /// Square and multiply. The base is not squared after its last use, where that alone could
    /// overflow.
    fn power(&mut self, x: Num<'b>, exponent: Val<'b>) -> Flow<Outcome<'b>> {
        let b = self.b;
        let result = b.local(x.val.like(1));
        let base = b.local(x.val);
        let overflows = b.local(b.bool(false));
        let bit_count = match exponent.constant() {
            Some(known) => b.u32(u64::BITS - known.leading_zeros()),
            None => exponent.bit_length(),
        };
        let trips = bit_count.resize(ir::Type::I64);
        self.for_indices(trips, &Value::unit(), &mut |_, _, bit| {
            let rest = exponent >> bit.resize(ir::Type::I32);
            let bit_is_set = !(rest & 1).eq(0);
            let has_more_bits = !rest.ult(2);
            for (is_wanted, factor) in [(bit_is_set, result), (has_more_bits, base)] {
                let product = multiply(x.holding(factor.get()), base.get());
                factor.set(is_wanted.select(product.wrapped, factor.get()));
                overflows.set(overflows.get() | (is_wanted & product.overflows));
            }
            Ok(())
        })?;
        Ok(Outcome {
            wrapped: result.get(),
            overflows: overflows.get(),
        })
    }
}
