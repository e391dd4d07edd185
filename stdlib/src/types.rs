//! The types and the derives of std that the compiler treats specially.

/// A struct or an enum of std that has methods in the [table](crate::table!), or that can be an
/// index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StdType {
    /// `Option<T>`
    Option,
    /// `Result<T, E>`
    Result,
    /// `cmp::Ordering`
    Ordering,
    /// `cmp::Reverse<T>`
    Reverse,
    /// `num::Wrapping<T>`
    Wrapping,
    /// `num::Saturating<T>`
    Saturating,
    /// `num::NonZero<T>`, whose one field is the number.
    NonZero,
    /// `ops::ControlFlow<B, C>`
    ControlFlow,
    /// `slice::ArrayWindows<T, N>`, which is described by its item, so that `N` is known.
    ArrayWindows,
    /// `start..end`
    Range,
    /// `start..=end`, whose third field says that iteration has exhausted it.
    RangeInclusive,
    /// `start..`
    RangeFrom,
    /// `..end`
    RangeTo,
    /// `..=end`
    RangeToInclusive,
    /// `..`
    RangeFull,
}

impl StdType {
    /// The type of std that has this name.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "Option" => Self::Option,
            "Result" => Self::Result,
            "Ordering" => Self::Ordering,
            "Reverse" => Self::Reverse,
            "Wrapping" => Self::Wrapping,
            "Saturating" => Self::Saturating,
            "NonZero" => Self::NonZero,
            "ControlFlow" => Self::ControlFlow,
            "ArrayWindows" => Self::ArrayWindows,
            "Range" => Self::Range,
            "RangeInclusive" => Self::RangeInclusive,
            "RangeFrom" => Self::RangeFrom,
            "RangeTo" => Self::RangeTo,
            "RangeToInclusive" => Self::RangeToInclusive,
            "RangeFull" => Self::RangeFull,
            _ => return None,
        })
    }

    /// Whether it holds one number, and has operators like that number's.
    pub fn wraps_number(self) -> bool {
        matches!(self, Self::Wrapping | Self::Saturating | Self::NonZero)
    }
}

/// A trait whose derived impl the compiler carries out itself, field by field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Derive {
    /// `Clone`
    Clone,
    /// `PartialEq`
    PartialEq,
    /// `PartialOrd`
    PartialOrd,
    /// `Ord`
    Ord,
}

impl Derive {
    /// The trait's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Clone => "Clone",
            Self::PartialEq => "PartialEq",
            Self::PartialOrd => "PartialOrd",
            Self::Ord => "Ord",
        }
    }
}
