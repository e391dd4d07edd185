//! The methods of the integer types.
//!
//! Most come in families. Each family has one routine here, which gives the wrapped result and
//! whether it overflowed.

use spirl_trace::{Scalar, Type};

use crate::{
    FaultKind,
    build::Val,
    ir::{self, Binary, Unary},
    lower::{
        Flow, Lowerer,
        value::{Num, Value},
    },
};

type Outcome<'b> = (Val<'b>, Val<'b>);

/// The value as 32-bit words, low first. Vulkan counts and reverses bits at no other width.
fn words(x: Val<'_>) -> Vec<Val<'_>> {
    (0..x.ty().bits().into())
        .step_by(32)
        .map(|shift: u64| (x >> shift).resize(ir::Type::I32))
        .collect()
}

fn count_ones(x: Val<'_>) -> Val<'_> {
    words(x).into_iter().fold(x.builder.u32(0), |count, word| {
        count + word.unary(Unary::CountOnes)
    })
}

/// The number of bits up to the highest that is set.
fn bit_length(x: Val<'_>) -> Val<'_> {
    let words = words(x).into_iter().zip([1u64, 33]);
    words.fold(x.builder.u32(0), |lower, (word, first)| {
        word.eq(0)
            .select(lower, word.unary(Unary::HighestBit) + first)
    })
}

fn trailing_zeros(x: Val<'_>) -> Val<'_> {
    count_ones(!x & (x - 1))
}

fn reverse_bits(x: Val<'_>) -> Val<'_> {
    let spare = 32u64.saturating_sub(x.ty().bits().into());
    let reversed = words(x)
        .into_iter()
        .map(|word| (word.unary(Unary::ReverseBits) >> spare).resize(x.ty()));
    reversed.reduce(|high, low| high << 32 | low).unwrap_or(x)
}

fn swap_bytes(x: Val<'_>) -> Val<'_> {
    let last = u64::from(x.ty().bits()) - 8;
    (0..=last).step_by(8).fold(x.like(0), |swapped, shift| {
        swapped | (x >> shift & 0xff) << (last - shift)
    })
}

fn multiply<'b>(x: Num<'b>, y: Val<'b>) -> Outcome<'b> {
    let product = x.val * y;
    let ty = x.val.ty();
    if ty != ir::Type::I64 {
        let convert = if x.ty.is_signed() {
            ir::Convert::Signed
        } else {
            ir::Convert::Unsigned
        };
        let [a, b, wrapped] =
            [x.val, y, product].map(|value| value.convert(convert, ir::Type::I64));
        return (product, !(a * b).eq(wrapped));
    }
    let [a, b] = [x.val >> 32, x.val & 0xffff_ffff];
    let [c, d] = [y >> 32, y & 0xffff_ffff];
    let middle = a * d + ((b * d) >> 32);
    let high = a * c + (middle >> 32) + ((b * c + (middle & 0xffff_ffff)) >> 32);
    if !x.ty.is_signed() {
        return (product, !high.eq(0));
    }
    let sign = |value: Val<'b>| value.binary(Binary::SShr, 63);
    (
        product,
        !(high - (sign(x.val) & y) - (sign(y) & x.val)).eq(sign(product)),
    )
}

impl<'b> Lowerer<'b> {
    /// Square and multiply. The base is not squared after its last use, where that alone could
    /// overflow.
    fn power(&mut self, x: Num<'b>, exponent: Val<'b>) -> Flow<Outcome<'b>> {
        let b = self.b;
        let result = b.local(x.val.like(1));
        let base = b.local(x.val);
        let overflows = b.local(b.bool(false));
        let count = exponent.constant().map_or_else(
            || bit_length(exponent),
            |known| b.u32(64 - known.leading_zeros()),
        );
        self.for_indices(
            count.resize(ir::Type::I64),
            &Value::unit(),
            &mut |_, _, bit| {
                let rest = exponent >> bit.resize(ir::Type::I32);
                for (is_wanted, factor) in [(!(rest & 1).eq(0), result), (!rest.ult(2), base)] {
                    let (product, overflow) = multiply(
                        Num {
                            val: factor.get(),
                            ..x
                        },
                        base.get(),
                    );
                    factor.set(is_wanted.select(product, factor.get()));
                    overflows.set(overflows.get() | is_wanted & overflow);
                }
                Ok(())
            },
        )?;
        Ok((result.get(), overflows.get()))
    }

    /// `is_checked` makes a divisor of zero count as overflow, and not as a fault.
    pub fn overflowing(
        &mut self,
        name: &str,
        x: Num<'b>,
        y: Option<Val<'b>>,
        is_checked: bool,
    ) -> Flow<Option<Outcome<'b>>> {
        let a = x.val;
        let zero = x.val.like(0);
        let is_signed = x.ty.is_signed();
        Ok(Some(match (name, y) {
            ("add", Some(y)) if is_signed => (a + y, (((a + y) ^ a) & ((a + y) ^ y)).slt(0)),
            ("add", Some(y)) => (a + y, (a + y).ult(a)),
            ("add_signed", Some(y)) => (a + y, (a + y).ult(a) ^ y.slt(0)),
            ("sub", Some(y)) if is_signed => (a - y, ((a ^ y) & ((a - y) ^ a)).slt(0)),
            ("sub", Some(y)) => (a - y, a.ult(y)),
            ("mul", Some(y)) => multiply(x, y),
            ("pow", Some(y)) => self.power(x, y)?,
            ("shl" | "shr", Some(y)) => (x.shift(name == "shl", y), !y.ult(x.bits())),
            ("neg", None) => (zero - a, if is_signed { a.eq(x.least()) } else { !a.eq(0) }),
            ("abs", None) => (x.is_negative().select(zero - a, a), a.eq(x.least())),
            ("next_power_of_two", None) => {
                let length = a.eq(0).select(self.b.u32(0), bit_length(a - 1));
                (
                    length.eq(x.bits()).select(
                        zero,
                        Num {
                            val: a.like(1),
                            ..x
                        }
                        .shift(true, length),
                    ),
                    length.eq(x.bits()),
                )
            }
            ("div" | "rem" | "div_euclid" | "rem_euclid", Some(y)) => {
                if !is_checked {
                    self.check_divisor(y)?;
                }
                // Dividing by 1 instead gives the wrapped quotient and remainder.
                let overflows = x.quotient_overflows(y) | self.b.bool(is_checked) & y.eq(0);
                let y = Num {
                    val: overflows.select(a.like(1), y),
                    ..x
                };
                let (quotient, remainder) = x.divide(y.val);
                let is_low = self.b.bool(name.ends_with("euclid"))
                    & Num {
                        val: remainder,
                        ..x
                    }
                    .is_negative();
                let step = is_low.select(y.is_negative().select(a.like(u64::MAX), 1), 0);
                (
                    if name.starts_with("div") {
                        quotient - step
                    } else {
                        remainder + step * y.val
                    },
                    overflows,
                )
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn integer_method(
        &mut self,
        name: &str,
        x: Num<'b>,
        others: &[Num<'b>],
        output: &Type,
    ) -> Flow<Value<'b>> {
        let a = x.val;
        let y = others.first().map(|y| y.val);
        let bits = x.bits();
        let (family, operation) = match name.split_once('_') {
            Some((
                family @ ("wrapping" | "checked" | "overflowing" | "saturating" | "unsigned"),
                operation,
            )) => (family, operation),
            _ => ("", name),
        };
        self.check_overflow(name, x, y)?;
        let to = if let Type::Scalar(to) = *output {
            to
        } else {
            x.ty
        };
        if let Some((result, overflows)) = self.overflowing(operation, x, y, family == "checked")? {
            return Ok(match family {
                "checked" => Value::option(!overflows, Some(x.with(result))),
                "overflowing" => Value::tuple([x.with(result), Value::bool(overflows)]),
                "saturating" => {
                    let is_low = match (operation, y) {
                        ("add" | "add_signed", Some(y))
                            if x.ty.is_signed() || operation != "add" =>
                        {
                            y.slt(0)
                        }
                        ("sub", Some(y)) => !Num { val: y, ..x }.is_negative(),
                        ("mul", Some(y)) => Num { val: a ^ y, ..x }.is_negative(),
                        ("pow", Some(y)) => x.is_negative() & !(y & 1).eq(0),
                        _ => self.b.bool(false),
                    };
                    x.with(overflows.select(is_low.select(x.least(), x.greatest()), result))
                }
                "" if name.ends_with("euclid") => self
                    .check(!overflows, FaultKind::Overflow, "division overflow")
                    .map(|()| x.with(result))?,
                _ => Value::scalar(to, result),
            });
        }
        let count = |count| Value::scalar(Scalar::U32, count);
        let is_positive = Num {
            val: a.like(0),
            ..x
        }
        .below(a);
        Ok(match (name, y) {
            ("count_ones", None) => count(count_ones(a)),
            ("count_zeros", None) => count(count_ones(!a)),
            ("leading_zeros", None) => count(self.b.u32(bits as u32) - bit_length(a)),
            ("leading_ones", None) => count(self.b.u32(bits as u32) - bit_length(!a)),
            ("trailing_zeros", None) => count(trailing_zeros(a)),
            ("trailing_ones", None) => count(trailing_zeros(!a)),
            ("checked_ilog2", None) => Value::option(is_positive, Some(count(bit_length(a) - 1))),
            ("ilog2", None) => self
                .check(
                    is_positive,
                    FaultKind::Panic,
                    "`ilog2` needs a positive number",
                )
                .map(|()| count(bit_length(a) - 1))?,
            ("isqrt", None) => {
                self.check(
                    !x.is_negative(),
                    FaultKind::Panic,
                    "`isqrt` needs a number that is not negative",
                )?;
                x.with((0..bits / 2).rev().fold(a.like(0), |root, bit| {
                    let larger = root | 1u64 << bit;
                    (larger * larger).ule(a).select(larger, root)
                }))
            }
            ("reverse_bits", None) => x.with(reverse_bits(a)),
            ("swap_bytes" | "to_be" | "from_be", None) => x.with(swap_bytes(a)),
            ("to_le" | "from_le", None) => x.into(),
            ("rotate_left" | "rotate_right", Some(y)) => {
                let unsigned = Num {
                    ty: Scalar::U64,
                    val: a,
                };
                let is_left = name == "rotate_left";
                x.with(unsigned.shift(is_left, y) | unsigned.shift(!is_left, y.like(0) - y))
            }
            ("signum", None) => x.with(
                x.is_negative()
                    .select(a.like(u64::MAX), is_positive.select(a.like(1), 0)),
            ),
            ("is_negative", None) => Value::bool(x.is_negative()),
            ("is_positive", None) => Value::bool(is_positive),
            ("is_power_of_two", None) => Value::bool(is_positive & (a & (a - 1)).eq(0)),
            ("abs_diff", Some(y)) => Value::scalar(to, x.below(y).select(y - a, a - y)),
            ("midpoint", Some(y)) => {
                // A signed midpoint rounds towards zero.
                let floor = Num {
                    val: Num { val: a ^ y, ..x }.shift(false, a.like(1)) + (a & y),
                    ..x
                };
                x.with(floor.val + floor.is_negative().select((a ^ y) & 1, 0))
            }
            ("div_ceil" | "next_multiple_of", Some(y)) => {
                let (quotient, remainder) = self.divide(x, y)?;
                let ceiling = quotient + remainder.eq(0).select(a.like(0), 1);
                x.with(if name == "div_ceil" {
                    ceiling
                } else {
                    ceiling * y
                })
            }
            ("is_multiple_of", Some(y)) => Value::bool(
                y.eq(0)
                    .select(a.eq(0), (a % y.eq(0).select(a.like(1), y)).eq(0)),
            ),
            _ => return self.unsupported_method(x.ty.name(), name),
        })
    }
}
