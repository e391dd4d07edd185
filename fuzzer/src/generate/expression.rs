//! Random expressions with no effect but their checks.

use spirl_codegen::ir::{Binary, Compare, Convert, Type, Unary, eval};

use super::draft::Term;
use super::{Generator, idioms, weight};
use crate::data::INPUT_WORDS;
use crate::program::{Operation, Space, members};

/// Makes a term of a type, with operands that nest up to a depth.
type Form<'d> = fn(&Generator<'d>, Type, u32) -> Term<'d>;

const FLOATS: &[f64] = &[
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    2.0,
    3.0,
    0.1,
    -2.5,
    255.0,
    65504.0,
    16777216.0,
    2147483648.0,
    4294967296.0,
    1e19,
    f32::MAX as f64,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
];

/// Those by which a quotient is exact.
const EXACT_DIVISORS: &[f64] = &[0.0, -0.0, 2.0, -0.25, 1024.0, f64::INFINITY];

impl<'d> Generator<'d> {
    pub(super) fn integer_type(&self) -> Type {
        self.pick(&self.palette.integers)
    }

    pub(super) fn scalar_type(&self) -> Type {
        if self.chance(10) {
            Type::Bool
        } else if !self.palette.floats.is_empty() && self.chance(35) {
            self.pick(&self.palette.floats)
        } else {
            self.integer_type()
        }
    }

    /// A scalar whose operands nest at most `depth` deep.
    pub(super) fn term(&self, ty: Type, depth: u32) -> Term<'d> {
        if depth == 0 || self.chance(20) {
            return self.leaf(ty);
        }
        let palette = &self.palette;
        let has_floats = !palette.floats.is_empty();
        let has_halves = has_floats && self.abilities.has_halves();
        let form: Form<'d> = match ty {
            Type::Bool => self.weighted(&[
                (10, Self::comparison as Form<'d>),
                (weight(palette.has_idioms, 5), Self::integer_test),
                (weight(has_floats, 4), Self::float_comparison),
                (4, Self::logic),
            ]),
            Type::F32 | Type::F64 => self.weighted(&[
                (10, Self::float_arithmetic as Form<'d>),
                (5, Self::float_function),
                (6, Self::float_conversion),
                (weight(has_halves, 2), Self::through_half),
                (2, Self::float_extreme),
                (2, Self::choice),
            ]),
            _ => self.weighted(&[
                (20, Self::arithmetic as Form<'d>),
                (6, Self::shift),
                (4, Self::division),
                (weight(palette.has_idioms, 20), Self::idiom),
                (10, Self::cast),
                (weight(has_floats, 6), Self::of_float),
                (5, Self::choice),
                (3, Self::of_condition),
                (weight(palette.has_memory, 3), Self::load),
            ]),
        };
        form(self, ty, depth - 1)
    }

    fn leaf(&self, ty: Type) -> Term<'d> {
        let existing = match self.below(10) {
            0..5 => self.variable(ty),
            5..8 => self.element(ty),
            _ => None,
        };
        if let Some(term) = existing {
            return term;
        }
        match ty {
            Type::Bool => self.comparison(ty, 0),
            Type::F32 | Type::F64 => self.float_conversion_of_integer(ty, 0),
            _ => match self.below(12) {
                0 => self
                    .draft
                    .value(Type::I32, Operation::Position, &[])
                    .resize(ty),
                1 => self.parameter().resize(ty),
                // An input is mostly loaded at its own width, and otherwise cut from a long one.
                2..5 => self.input(Type::I64).resize(ty),
                _ => self.input(ty),
            },
        }
    }

    pub(super) fn parameter(&self) -> Term<'d> {
        self.draft.value(
            self.pick(&[Type::I32, Type::I64]),
            Operation::Parameter,
            &[],
        )
    }

    fn input(&self, ty: Type) -> Term<'d> {
        self.draft.value(
            ty,
            Operation::Input,
            &[self.draft.word(self.below(INPUT_WORDS))],
        )
    }

    fn variable(&self, ty: Type) -> Option<Term<'d>> {
        let mut values = self.values.borrow_mut();
        let mut fitting: Vec<_> = values
            .iter_mut()
            .filter(|value| value.operand.ty() == ty)
            .collect();
        let len = fitting.len() as u64;
        if len == 0 {
            return None;
        }
        // The greater of two draws favours recent values, which makes long chains.
        let chosen = &mut fitting[self.below(len).max(self.below(len)) as usize];
        chosen.is_used = true;
        Some(self.draft.term(chosen.operand))
    }

    fn element(&self, ty: Type) -> Option<Term<'d>> {
        let mut fitting = self.arrays.borrow().clone();
        fitting.retain(|array| array.operand.ty() == ty);
        if fitting.is_empty() {
            return None;
        }
        let array = self.pick(&fitting);
        let index = self.index(array.len);
        let element =
            self.draft
                .value(ty, Operation::Get, &[self.draft.term(array.operand), index]);
        self.check_sometimes();
        Some(element)
    }

    /// Makes the last statement a checked one, if the palette has those.
    pub(super) fn check_sometimes(&self) {
        if self.palette.has_checks && self.chance(60) {
            self.draft.check_last();
        }
    }

    /// An `I32` or an `I64` that is below `len`, unless it is meant to fault.
    pub(super) fn index(&self, len: u64) -> Term<'d> {
        let ty = self.pick(&[Type::I32, Type::I64, Type::I64]);
        let constant = || self.draft.constant(ty, self.below(len));
        if len == 1 || self.chance(45) {
            return constant();
        }
        let source_type = self.integer_type();
        let depth = u32::from(self.chance(40));
        let source = || self.term(source_type, depth).resize(ty);
        if self.palette.has_faults && self.chance(20) {
            return source() % (len + 1);
        }
        match self.below(6) {
            0 => self.term(Type::Bool, depth).select(constant(), constant()),
            1 => source().binary(Binary::UMin, len - 1),
            2 => (source() & 1) * (len - 1),
            3 => self.draft.constant(ty, len - 1) - source() % len,
            _ => source() % len,
        }
    }

    pub(super) fn constant(&self, ty: Type) -> Term<'d> {
        let bits = u64::from(ty.bits());
        let bits = match ty {
            Type::F32 | Type::F64 => eval::float_bits(ty, self.pick(FLOATS)),
            _ => match self.below(10) {
                0..4 => self.below(9),
                4 => self.below(4).wrapping_neg(),
                5 => 1 << self.below(bits),
                6 => ty.mask() >> self.below(bits),
                7 => (1u64 << (bits - 1))
                    .wrapping_add(self.below(3))
                    .wrapping_sub(1),
                8 => self.below(256),
                _ => self.below(u64::MAX),
            },
        };
        self.draft.constant(ty, bits)
    }

    /// A right operand, which is often a constant.
    pub(super) fn operand(&self, ty: Type, depth: u32) -> Term<'d> {
        if self.chance(40) {
            self.constant(ty)
        } else {
            self.term(ty, depth)
        }
    }

    fn choice(&self, ty: Type, depth: u32) -> Term<'d> {
        self.term(Type::Bool, depth)
            .select(self.operand(ty, depth), self.operand(ty, depth))
    }

    fn comparison(&self, _: Type, depth: u32) -> Term<'d> {
        let ty = self.integer_type();
        let op = self.pick(members::INTEGER_COMPARISONS);
        self.term(ty, depth).compare(op, self.operand(ty, depth))
    }

    fn integer_test(&self, _: Type, depth: u32) -> Term<'d> {
        let ty = self.integer_type();
        self.pick(idioms::TESTS)(self.term(ty, depth), self.operand(ty, 0))
    }

    fn float_comparison(&self, _: Type, depth: u32) -> Term<'d> {
        let ty = self.pick(&self.palette.floats);
        let op = self.pick(members::FLOAT_COMPARISONS);
        self.term(ty, depth).compare(op, self.operand(ty, depth))
    }

    fn logic(&self, ty: Type, depth: u32) -> Term<'d> {
        let left = self.term(ty, depth);
        if self.chance(25) {
            !left
        } else {
            left.binary(self.pick(members::LOGIC), self.term(ty, depth))
        }
    }

    pub(super) fn combine(&self, left: Term<'d>, depth: u32) -> Term<'d> {
        let family = match left.ty() {
            Type::Bool => members::LOGIC,
            Type::F32 | Type::F64 => members::FLOAT_ARITHMETIC,
            _ => self.weighted(&[
                (5, members::ARITHMETIC),
                (4, members::LOGIC),
                (2, members::EXTREMES),
            ]),
        };
        left.binary(self.pick(family), self.operand(left.ty(), depth))
    }

    fn arithmetic(&self, ty: Type, depth: u32) -> Term<'d> {
        if self.chance(10) {
            return self.constant(ty) - self.term(ty, depth);
        }
        self.combine(self.term(ty, depth), depth)
    }

    fn shift(&self, ty: Type, depth: u32) -> Term<'d> {
        let shifted = if self.chance(10) {
            self.constant(ty)
        } else {
            self.term(ty, depth)
        };
        let amount = if self.chance(60) {
            shifted.like(self.below(shifted.bits()))
        } else {
            self.term(self.integer_type(), depth).resize(ty)
        };
        shifted.binary(self.pick(members::SHIFTS), amount)
    }

    fn division(&self, ty: Type, depth: u32) -> Term<'d> {
        let dividend = self.term(ty, depth);
        let op = self.pick(members::DIVISIONS);
        let divisor = match self.below(4) {
            0 => self.term(ty, depth) | 1,
            1 => (self.term(ty, depth) & 7) + 1,
            _ => self.operand(ty, depth),
        };
        let result = dividend.binary(op, divisor);
        if self.palette.has_faults {
            self.check_sometimes();
        }
        result
    }

    fn idiom(&self, ty: Type, depth: u32) -> Term<'d> {
        let x = self.term(ty, depth);
        if self.chance(50) {
            self.pick(idioms::OF_ONE)(x)
        } else {
            self.pick(idioms::OF_TWO)(x, self.operand(ty, depth))
        }
    }

    fn cast(&self, ty: Type, depth: u32) -> Term<'d> {
        let source = self.term(self.integer_type(), depth);
        if self.chance(50) {
            source.resize(ty)
        } else {
            source.resize_signed(ty)
        }
    }

    fn of_condition(&self, ty: Type, depth: u32) -> Term<'d> {
        self.term(Type::Bool, depth)
            .select(self.draft.word(1), 0)
            .resize(ty)
    }

    fn of_float(&self, ty: Type, depth: u32) -> Term<'d> {
        let float = self.term(self.pick(&self.palette.floats), depth);
        match self.below(3) {
            0 => float.convert(Convert::ToSigned, ty),
            1 => float.convert(Convert::ToUnsigned, ty),
            _ => float
                .convert(Convert::Bits, bits_type(float.ty()))
                .resize(ty),
        }
    }

    pub(super) fn space(&self) -> Space {
        self.weighted(&[(3, Space::Buffer), (2, Space::Workgroup)])
    }

    /// An index into an invocation's own memory, which is in range for any type.
    pub(super) fn memory_index(&self) -> Term<'d> {
        self.index(4)
    }

    fn load(&self, ty: Type, _: u32) -> Term<'d> {
        let index = self.memory_index();
        let operation = if self.chance(30) {
            Operation::Input
        } else {
            Operation::Load(self.space())
        };
        let loaded = self.draft.value(ty, operation, &[index]);
        self.check_sometimes();
        loaded
    }

    fn float_arithmetic(&self, ty: Type, depth: u32) -> Term<'d> {
        match self.below(10) {
            0 => {
                let divisor = eval::float_bits(ty, self.pick(EXACT_DIVISORS));
                self.term(ty, depth).binary(Binary::FDiv, divisor)
            }
            1 => {
                let terms = [(); 3].map(|()| self.term(Type::I32, 0));
                self.draft.value(ty, Operation::MulAdd, &terms)
            }
            _ => self.combine(self.term(ty, depth), depth),
        }
    }

    fn float_function(&self, ty: Type, depth: u32) -> Term<'d> {
        self.term(ty, depth)
            .unary(self.pick(members::FLOAT_UNARIES))
    }

    /// `min` or `max`, in which a NaN loses.
    fn float_extreme(&self, ty: Type, depth: u32) -> Term<'d> {
        let x = self.term(ty, depth);
        let y = self.operand(ty, depth);
        let wins = if self.chance(50) {
            y.compare(Compare::FLt, x)
        } else {
            x.compare(Compare::FLt, y)
        };
        (wins | x.compare(Compare::FNe, x)).select(y, x)
    }

    fn float_conversion(&self, ty: Type, depth: u32) -> Term<'d> {
        let other = self.pick(&self.palette.floats);
        if other != ty {
            self.term(other, depth).convert(Convert::Float, ty)
        } else if self.chance(20) {
            self.term(bits_type(ty), depth).convert(Convert::Bits, ty)
        } else {
            self.float_conversion_of_integer(ty, depth)
        }
    }

    fn float_conversion_of_integer(&self, ty: Type, depth: u32) -> Term<'d> {
        let integer = self.term(self.integer_type(), depth);
        let wide = if integer.ty() == Type::I64 {
            Type::I64
        } else {
            Type::I32
        };
        if self.chance(50) {
            integer.resize(wide).convert(Convert::FromUnsigned, ty)
        } else {
            integer.resize_signed(wide).convert(Convert::FromSigned, ty)
        }
    }

    /// Arithmetic on `f16`, which holds its values in integers between the steps.
    fn through_half(&self, ty: Type, depth: u32) -> Term<'d> {
        let round = |single: Term<'d>| single.convert(Convert::ToHalf, Type::I16);
        let half = match self.below(4) {
            0 => self.term(Type::I16, depth),
            1 => round(self.term(Type::F32, depth)) ^ 0x8000,
            2 => round(self.term(Type::F32, depth).unary(Unary::FNeg)),
            _ => round(self.term(Type::F32, depth)),
        };
        half.convert(Convert::FromHalf, Type::F32)
            .convert(Convert::Float, ty)
    }
}

/// The integer that holds a float's bits.
fn bits_type(float: Type) -> Type {
    if float == Type::F64 {
        Type::I64
    } else {
        Type::I32
    }
}
