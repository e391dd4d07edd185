//! The types that programs use, and their literals.

use std::{fmt, rc::Rc};

use super::{Generator, choose};

#[derive(Clone, PartialEq)]
pub enum Ty {
    /// By its name.
    Int(&'static str),
    /// By its width.
    Float(u32),
    Bool,
    Tuple(Rc<Ty>, Rc<Ty>),
    Array(Rc<Ty>, usize),
    /// Only ever behind a reference.
    Slice(Rc<Ty>),
    Option(Rc<Ty>),
    /// The struct of that name in `library`.
    Record,
    /// The enum of that name in `library`.
    Shape,
}

pub const U8: Ty = Ty::Int("u8");
pub const U16: Ty = Ty::Int("u16");
pub const U32: Ty = Ty::Int("u32");
pub const U64: Ty = Ty::Int("u64");
pub const USIZE: Ty = Ty::Int("usize");
pub const I32: Ty = Ty::Int("i32");
pub const I64: Ty = Ty::Int("i64");
pub const INTEGERS: [Ty; 10] = [
    U8,
    U16,
    U32,
    U64,
    USIZE,
    Ty::Int("i8"),
    Ty::Int("i16"),
    I32,
    I64,
    Ty::Int("isize"),
];

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(name) => f.write_str(name),
            Self::Float(bits) => write!(f, "f{bits}"),
            Self::Bool => f.write_str("bool"),
            Self::Tuple(first, second) => write!(f, "({first}, {second})"),
            Self::Array(element, len) => write!(f, "[{element}; {len}]"),
            Self::Slice(element) => write!(f, "[{element}]"),
            Self::Option(inner) => write!(f, "Option<{inner}>"),
            Self::Record => f.write_str("Record"),
            Self::Shape => f.write_str("Shape"),
        }
    }
}

impl Ty {
    pub fn is_int(&self) -> bool {
        matches!(self, Self::Int(_))
    }

    pub fn is_signed(&self) -> bool {
        matches!(self, Self::Int(name) if name.starts_with('i'))
    }

    /// The width of an integer or a float. `usize` and `isize` have 64 bits.
    pub fn bits(&self) -> u32 {
        self.to_string()[1..].parse().unwrap_or(64)
    }

    pub fn element(&self) -> Option<&Ty> {
        match self {
            Self::Array(element, _) | Self::Slice(element) => Some(element),
            _ => None,
        }
    }

    pub fn fields(&self) -> Vec<(&'static str, Ty)> {
        match self {
            Self::Tuple(first, second) => vec![("0", (**first).clone()), ("1", (**second).clone())],
            Self::Record => vec![
                ("id", U16),
                ("weight", I64),
                ("bytes", Self::Array(U8.into(), 3)),
            ],
            _ => Vec::new(),
        }
    }
}

/// An integer of type `to` that depends on `value`.
pub fn digest(value: &str, ty: &Ty, to: &Ty) -> String {
    match ty {
        _ if ty == to => value.into(),
        Ty::Int(_) | Ty::Bool => format!("{value} as {to}"),
        _ => digest(&format!("{value}.digest()"), &U64, to),
    }
}

impl Generator {
    /// An integer type, most often one of the palette.
    pub fn integer(&self) -> Ty {
        self.pick(if self.one_in(8) {
            &INTEGERS
        } else {
            &self.palette
        })
    }

    pub fn float(&self) -> Ty {
        Ty::Float(self.pick(&[32, 32, 64]))
    }

    pub fn ty(&self) -> Ty {
        let part = || {
            Rc::new(if self.one_in(6) {
                self.ty()
            } else {
                self.integer()
            })
        };
        choose!(self, {
            10u8 => self.integer(),
            1u8 => Ty::Bool,
            2u8 => self.float(),
            1u8 => Ty::Tuple(part(), part()),
            2u8 => Ty::Array(part(), 2 + self.below(3)),
            2u8 => Ty::Option(part()),
            1u8 => Ty::Record,
            2u8 => Ty::Shape,
        })
    }

    /// A value of an integer type, most often a small one or one next to a power of two.
    pub fn number(&self, ty: &Ty) -> i128 {
        let near = |exponent: u32| {
            (1u64 << exponent)
                .wrapping_add(self.below(3) as u64)
                .wrapping_sub(1)
        };
        let bits = choose!(self, {
            6u8 => self.below(9) as u64,
            2u8 => !(self.below(4) as u64),
            2u8 => near(self.below(ty.bits() as usize) as u32),
            2u8 => near(self.pick(&[ty.bits() - 1, 31, 32])),
            1u8 => self.bits(),
        });
        let spare = 64 - ty.bits();
        if ty.is_signed() {
            ((bits << spare) as i64 >> spare).into()
        } else {
            (bits << spare >> spare).into()
        }
    }

    pub fn literal(&self, ty: &Ty) -> String {
        let text = match ty {
            Ty::Float(_) if self.one_in(6) => {
                return format!("{ty}::{}", self.word("NAN INFINITY NEG_INFINITY MAX"));
            }
            Ty::Float(_) => self
                .word("0.0 -0.0 1.0 -1.0 0.5 -2.5 0.1 255.5 16777216.0 2147483648.0 -1e19")
                .into(),
            _ => self.number(ty).to_string(),
        };
        if text.starts_with('-') {
            format!("({text}{ty})")
        } else {
            format!("{text}{ty}")
        }
    }
}
