//! Rust's overloadable operators. Each is named as the method of its trait, which is how a device
//! function that implements one is recognised, and how messages refer to it.

/// Defines an enum of operators, each with the name of its method.
macro_rules! operators {
    ($(#[$doc:meta])* $operators:ident { $($variant:ident = $symbol:literal $name:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $operators {
            $(#[doc = concat!("`", $symbol, "`")] $variant,)*
        }

        impl $operators {
            /// Every one of them.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name of its trait's method.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($name),)*
                }
            }

            /// The operator whose method has this name.
            pub fn named(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|operator| operator.name() == name)
            }
        }
    };
}

operators! {
    /// An operator with one operand.
    UnaryOp {
        Neg = "-" neg,
        Not = "!" not,
    }
}

operators! {
    /// An arithmetic or bitwise operator with two operands.
    BinaryOp {
        Add = "+" add,
        Sub = "-" sub,
        Mul = "*" mul,
        Div = "/" div,
        Rem = "%" rem,
        BitAnd = "&" bitand,
        BitOr = "|" bitor,
        BitXor = "^" bitxor,
        Shl = "<<" shl,
        Shr = ">>" shr,
    }
}

operators! {
    /// An operator of `PartialEq` or `PartialOrd`.
    Comparison {
        Eq = "==" eq,
        Ne = "!=" ne,
        Lt = "<" lt,
        Le = "<=" le,
        Gt = ">" gt,
        Ge = ">=" ge,
    }
}

impl BinaryOp {
    /// The name of the method behind its compound assignment.
    fn compound_name(self) -> &'static str {
        match self {
            Self::Add => "add_assign",
            Self::Sub => "sub_assign",
            Self::Mul => "mul_assign",
            Self::Div => "div_assign",
            Self::Rem => "rem_assign",
            Self::BitAnd => "bitand_assign",
            Self::BitOr => "bitor_assign",
            Self::BitXor => "bitxor_assign",
            Self::Shl => "shl_assign",
            Self::Shr => "shr_assign",
        }
    }
}

impl Comparison {
    /// The trait that it belongs to.
    pub fn derive(self) -> crate::Derive {
        match self {
            Self::Eq | Self::Ne => crate::Derive::PartialEq,
            Self::Lt | Self::Le | Self::Gt | Self::Ge => crate::Derive::PartialOrd,
        }
    }
}

/// Any operator that takes its operands as they are written. Indexing is apart, since it goes
/// through references.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// `-a` or `!a`.
    Unary(UnaryOp),
    /// `a + b` and its like.
    Binary(BinaryOp),
    /// `a += b` and its like.
    Compound(BinaryOp),
    /// `a < b` and its like.
    Compare(Comparison),
}

impl Operator {
    /// The name of its trait's method.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unary(op) => op.name(),
            Self::Binary(op) => op.name(),
            Self::Compound(op) => op.compound_name(),
            Self::Compare(comparison) => comparison.name(),
        }
    }
}
