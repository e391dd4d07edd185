//! Arithmetic on integers and on floats.
//!
//! Floats must come out the same on every device. So there is no division, a product or a narrowed
//! value goes through `flush`, which keeps all later results clear of the subnormals, and nothing
//! sees a NaN's bits or the sign that `min` and `max` give to zero.

use super::{
    Access, Generator, Scope, choose,
    types::{INTEGERS, Ty, U16, U32, USIZE},
};

// The methods of integers, by what they take and give.
const UNARY: &str = "reverse_bits swap_bytes wrapping_neg to_be to_le";
const SIGNED_UNARY: &str = "abs wrapping_abs saturating_abs saturating_neg signum";
const BINARY: &str = "min max min max wrapping_add wrapping_sub wrapping_mul \
                      saturating_add saturating_sub saturating_mul midpoint";
const DIVIDING: &str = "div_euclid rem_euclid wrapping_div wrapping_rem saturating_div \
     wrapping_div_euclid wrapping_rem_euclid strict_div strict_rem \
     strict_div_euclid strict_rem_euclid";
const UNSIGNED_DIVIDING: &str = "div_ceil next_multiple_of";
const COUNTING: &str =
    "count_ones count_zeros leading_zeros trailing_zeros leading_ones trailing_ones";
const SHIFTING: &str =
    "rotate_left rotate_right wrapping_shl wrapping_shr unbounded_shl unbounded_shr";
const POWERS: &str = "pow wrapping_pow saturating_pow";
const ASCII_CLASSES: &str = "ascii ascii_alphabetic ascii_uppercase ascii_lowercase ascii_digit \
                             ascii_alphanumeric ascii_hexdigit ascii_punctuation ascii_graphic \
                             ascii_whitespace ascii_control";

/// The unary methods of floats whose results are exact.
const EXACT: &str = "floor ceil trunc round round_ties_even fract abs signum";

impl Generator {
    /// A divisor, usually not zero.
    pub fn divisor(&self, scope: &Scope, ty: &Ty) -> String {
        choose!(self, {
            self.may_panic() => self.expr(scope, ty),
            1u8 => format!("({} | {})", self.expr(scope, ty), self.word("1 2 4")),
            1u8 => format!("({} & 7 | 2)", self.expr(scope, ty)),
            1u8 => format!("{}{ty}", self.word("1 2 3 4 7 8 10 16 100")),
            ty.is_signed() => format!("(-{}{ty})", self.word("2 3 8")),
        })
    }

    pub fn shift_amount(&self, scope: &Scope, ty: &Ty) -> String {
        if self.one_in(2) {
            self.below(ty.bits() as usize).to_string()
        } else {
            self.expr(scope, &self.integer())
        }
    }

    /// A value of which the compiler can tell that it lies between 0 and 8.
    pub fn small(&self, scope: &Scope, ty: &Ty) -> String {
        let value = self.limited(2, || self.expr(scope, ty));
        choose!(self, {
            2u8 => format!("({value} & {})", self.word("3 7 6")),
            !ty.is_signed() => format!("({value} % {})", 2 + self.below(6)),
            !ty.is_signed() => format!("({value} >> {})", ty.bits() - 3),
            !ty.is_signed() => format!("{value}.min({})", 1 + self.below(7)),
            ty.is_signed() => format!("{value}.clamp(0, {})", 1 + self.below(7)),
        })
    }

    pub fn integer_expr(&self, scope: &Scope, ty: &Ty) -> String {
        let value = || self.expr(scope, ty);
        choose!(self, {
            10u8 => format!("({} {} {})", value(), self.word("+ + - - * & | ^"), value()),
            5u8 => format!("({} {} {})", value(), self.word("+ - * & | ^"), self.literal(ty)),
            3u8 => {
                let factor = self.small(scope, ty);
                format!("({factor} * {} + {})", self.literal(ty), self.literal(ty))
            },
            3u8 => format!("({} {} {})", value(), self.word("/ %"), self.divisor(scope, ty)),
            3u8 => format!("({} {} {})", value(), self.word("<< >>"), self.shift_amount(scope, ty)),
            1u8 => {
                let operator = if ty.is_signed() { self.word("- !") } else { "!" };
                format!("({operator}{})", value())
            },
            4u8 => format!("({} as {ty})", self.expr(scope, &self.pick(&INTEGERS))),
            1u8 => format!("({} as {ty})", self.expr(scope, &Ty::Bool)),
            2u8 => format!("({} as {ty})", self.expr(scope, &self.float())),
            10u8 => self.integer_method(scope, ty),
            3u8 => self.rarer_method(scope, ty),
            3u8 => self.wrapped_operation(scope, ty),
            1u8 => {
                let wide = self.wide(scope, self.word("u128 i128"));
                format!("(({wide} >> {}) as {ty})", self.word("0 32 61 64 100"))
            },
            3u8 => self.reduction(&scope.pure(), ty),
            1u8 => match self.lvalue(scope, Access::Write, |other| other == ty) {
                Some(lvalue) => {
                    let new = self.expr(&scope.without(&lvalue.root), ty);
                    format!("std::mem::replace(&mut {}, {new})", lvalue.text)
                }
                None => value(),
            },
        })
    }

    fn integer_method(&self, scope: &Scope, ty: &Ty) -> String {
        let x = self.expr(scope, ty);
        let value = || self.expr(scope, ty);
        choose!(self, {
            6u8 => format!("{x}.{}({})", self.word(BINARY), value()),
            2u8 => format!("{x}.{}({})", self.word(DIVIDING), self.divisor(scope, ty)),
            2u8 => format!("({x}.{}() as {ty})", self.word(COUNTING)),
            2u8 => format!("{x}.{}({})", self.word(SHIFTING), self.expr(scope, &U32)),
            1u8 => format!("{x}.{}()", self.word(UNARY)),
            1u8 => format!("{x}.{}({})", self.word(POWERS), self.small(scope, &U32)),
            1u8 => format!("({x}.abs_diff({}) as {ty})", value()),
            1u8 => format!("({x}.overflowing_{}({}).1 as {ty})", self.word("add sub mul"), value()),
            1u8 => format!("{ty}::from_{}_bytes({x}.to_be_bytes())", self.word("le be")),
            1u8 => format!("{}::try_from({x}).map_or({}, |v| v as {ty})", self.integer(), value()),
            1u8 => format!("({x}.checked_ilog10().unwrap_or(40) as {ty})"),
            1u8 => format!("([1, 3, 8, 90].binary_search(&{x}).unwrap_or_else(|i| i + 9) as {ty})"),
            self.may_panic() => format!("{x}.strict_{}({})", self.word("add sub mul"), value()),
            self.may_panic() => format!("{x}.clamp({}, {})", value(), value()),
            ty.is_signed() => format!("{x}.{}()", self.word(SIGNED_UNARY)),
            !ty.is_signed() => {
                let method = self.word(UNSIGNED_DIVIDING);
                format!("{x}.{method}({})", self.divisor(scope, ty))
            },
            !ty.is_signed() => choose!(self, {
                1u8 => format!("{x}.{}()", self.word("isqrt next_power_of_two")),
                1u8 => format!("({x}.is_power_of_two() as {ty})"),
                1u8 => format!("(({x} | 1).ilog2() as {ty})"),
            }),
        })
    }

    /// The methods with mixed signs or carries, the rest of those that report an overflow, and the
    /// classes of bytes and of floats.
    fn rarer_method(&self, scope: &Scope, ty: &Ty) -> String {
        if self.one_in(8) {
            let class = self.word("nan infinite finite normal");
            return format!("({}.is_{class}() as {ty})", self.expr(scope, &self.float()));
        }
        let x = self.expr(scope, ty);
        let value = || self.expr(scope, ty);
        let flag = || self.expr(scope, &Ty::Bool);
        let other_sign = if ty.is_signed() { "unsigned" } else { "signed" };
        let mixed = || {
            format!(
                "{}_{other_sign}({}.cast_{other_sign}())",
                self.word("add sub"),
                value()
            )
        };
        let either = |pair: String| format!("({pair}.{} as {ty})", self.word("0 1"));
        choose!(self, {
            2u8 => format!("{x}.{}_{}", self.word("wrapping saturating"), mixed()),
            1u8 => format!("{x}.checked_{}.unwrap_or({})", mixed(), value()),
            1u8 => either(format!("{x}.overflowing_{}", mixed())),
            self.may_panic() => format!("{x}.strict_{}", mixed()),
            1u8 => {
                let operation = self.word("div rem div_euclid rem_euclid");
                either(format!("{x}.overflowing_{operation}({})", self.divisor(scope, ty)))
            },
            1u8 => {
                let operation = self.word("shl shr pow");
                either(format!("{x}.overflowing_{operation}({} % 70)", self.expr(scope, &U32)))
            },
            1u8 => format!("({x}.checked_ilog({}).unwrap_or(70) as {ty})", value()),
            1u8 => format!("(({x} as u8).is_{}() as {ty})", self.word(ASCII_CLASSES)),
            1u8 => format!("(({x} as u8).to_ascii_{}case() as {ty})", self.word("upper lower")),
            2 * u8::from(ty.is_signed()) => choose!(self, {
                1u8 => format!("{x}.checked_{}().unwrap_or(3)", self.word("abs isqrt")),
                1u8 => either(format!("{x}.overflowing_{}()", self.word("abs neg"))),
                1u8 => {
                    let method = self.word("unsigned_abs is_negative is_positive");
                    format!("({x}.{method}() as {ty})")
                },
            }),
            3 * u8::from(!ty.is_signed()) => choose!(self, {
                1u8 => {
                    let method = self.word("carrying_add borrowing_sub");
                    either(format!("{x}.{method}({}, {})", value(), flag()))
                },
                1u8 => either(format!("{x}.carrying_mul({}, {})", value(), value())),
                1u8 => {
                    let operands = [value(), value(), value()].join(", ");
                    either(format!("{x}.carrying_mul_add({operands})"))
                },
                1u8 => format!("({x}.checked_signed_diff({}).unwrap_or(3) as {ty})", value()),
                1u8 => format!("{x}.checked_next_multiple_of({}).unwrap_or(3)", value()),
                1u8 => format!("({x}.is_multiple_of({}) as {ty})", value()),
            }),
        })
    }

    /// A `Wrapping`, a `Saturating` or a `NonZero` is made, worked on, and taken apart.
    fn wrapped_operation(&self, scope: &Scope, ty: &Ty) -> String {
        let wrapper = self.word("Wrapping Saturating");
        let wrapped = || format!("std::num::{wrapper}({})", self.expr(scope, ty));
        let non_zero = || {
            let fallback = format!("std::num::NonZero::<{ty}>::{}", self.word("MIN MAX"));
            format!(
                "std::num::NonZero::new({}).unwrap_or({fallback})",
                self.expr(scope, ty)
            )
        };
        let unary = if ty.is_signed() {
            "wrapping_abs saturating_abs wrapping_neg saturating_neg unsigned_abs count_ones"
        } else {
            "isqrt cast_signed count_ones"
        };
        choose!(self, {
            4u8 => format!("({} {} {}).0", wrapped(), self.word("+ + - - * & | ^"), wrapped()),
            1u8 => {
                let dividend = wrapped();
                let divisor = self.divisor(scope, ty);
                format!("({dividend} {} std::num::{wrapper}({divisor})).0", self.word("/ %"))
            },
            1u8 => {
                let negates = ty.is_signed() || wrapper == "Wrapping";
                format!("({}{}).0", if negates { "-" } else { "!" }, wrapped())
            },
            wrapper == "Wrapping" => {
                format!("({} {} {}).0", wrapped(), self.word("<< >>"), self.expr(scope, &USIZE))
            },
            wrapper == "Saturating" => format!("{}.pow({}).0", wrapped(), self.small(scope, &U32)),
            1u8 => format!("({}.{}().get() as {ty})", non_zero(), self.word(unary)),
            1u8 => {
                format!("{}.{}({}).get()", non_zero(), self.word("saturating_mul min"), non_zero())
            },
            !ty.is_signed() => {
                format!("({} {} {})", self.expr(scope, ty), self.word("/ %"), non_zero())
            },
        })
    }

    /// A `u128` or an `i128`.
    fn wide(&self, scope: &Scope, ty: &str) -> String {
        let value = || self.wide(scope, ty);
        let narrow = || format!("({} as {ty})", self.expr(scope, &self.integer()));
        let more = self.spend();
        choose!(self, {
            2u8 => narrow(),
            2u8 => format!("({} * {})", narrow(), narrow()),
            1u8 => format!("({} as {ty})", self.expr(scope, &self.float())),
            2 * u8::from(more) => format!("({} {} {})", value(), self.word("+ - * ^"), value()),
            more => format!("({} {} ({} | 1))", value(), self.word("/ %"), value()),
            more => format!("{}.{}({})", value(), self.word(BINARY), value()),
            more => format!("{}.{}({})", value(), self.word(SHIFTING), self.expr(scope, &U32)),
        })
    }

    pub fn float_expr(&self, scope: &Scope, ty: &Ty) -> String {
        let value = || self.expr(scope, ty);
        let bits = Ty::Int(if ty.bits() == 32 { "u32" } else { "u64" });
        choose!(self, {
            4u8 => format!("({} {} {})", value(), self.word("+ -"), value()),
            2u8 => format!("flush_{ty}({} * {})", value(), value()),
            // A device that fused these would round once.
            1u8 => format!("flush_{ty}({} * {} + {})", value(), value(), value()),
            2u8 => format!("({}.{}({}) + 0.0)", value(), self.word("min max"), value()),
            3u8 => format!("{}.{}()", value(), self.word(EXACT)),
            1u8 => format!("(-{})", value()),
            3u8 => format!("({} as {ty})", self.expr(scope, &self.integer())),
            1u8 => format!("flush_{ty}({} as {ty})", self.expr(scope, &self.float())),
            2u8 => format!("flush_{ty}({ty}::from_bits({}))", self.expr(scope, &bits)),
            4 * u8::from(ty.bits() == 32) => {
                let half = self.half(scope, self.word("f16 bf16"));
                format!("flush_f32({half}.to_f32())")
            },
        })
    }

    /// An `f16` or a `bf16`.
    fn half(&self, scope: &Scope, ty: &str) -> String {
        let value = || self.half(scope, ty);
        let more = self.spend();
        choose!(self, {
            3u8 => format!("{ty}::from_f32({})", self.expr(scope, &Ty::Float(32))),
            ty == "f16" => format!("f16::from_bits({})", self.expr(scope, &U16)),
            2 * u8::from(more) => format!("({} {} {})", value(), self.word("+ -"), value()),
            more => format!("{ty}::from_f32(flush_f32(({} * {}).to_f32()))", value(), value()),
            more => format!("(-{})", value()),
            more => {
                let condition = format!("{} {} {}", value(), self.word("< <= =="), value());
                format!("(if {condition} {{ {ty}::ONE }} else {{ {} }})", value())
            },
        })
    }
}
