//! The [table](crate::table!) as Rust values: an enum for each family, and a [`Row`] for each
//! function.

/// How a method takes its receiver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    /// `self`
    Value,
    /// `&self`
    Shared,
    /// `&mut self`
    Unique,
}

/// Where std declares a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// In an inherent `impl`, as a method.
    Inherent,
    /// In this trait, as a method.
    Trait(&'static str),
    /// In an `impl` for the types that the text describes, with no receiver.
    Associated(&'static str),
    /// In this module, as a free function.
    Module(&'static str),
}

/// What the table says about one function.
#[derive(Debug)]
pub struct Row {
    /// Its variant.
    pub function: StdFn,
    /// Its name, with no path.
    pub name: &'static str,
    /// Where it is declared.
    pub origin: Origin,
    /// How it takes its receiver, if it has one.
    pub takes: Option<Takes>,
    /// The number of its arguments, apart from the receiver.
    pub arity: usize,
    /// Whether only some of its group's types have it, as only an `Option` of an `Option` has
    /// `flatten`.
    pub is_conditional: bool,
    /// Whether its result holds the closure that it is given, as that of `Iterator::map` does.
    pub holds_closure: bool,
    /// Whether it calls `Default::default`, for the type of its result or for what that refers to.
    pub needs_default: bool,
}

impl Row {
    /// Whether it takes `&self` or `&mut self`.
    pub fn borrows_receiver(&self) -> bool {
        matches!(self.takes, Some(Takes::Shared | Takes::Unique))
    }

    /// Whether it takes `&mut self`.
    pub fn writes_receiver(&self) -> bool {
        self.takes == Some(Takes::Unique)
    }
}

impl Family {
    /// The function of this name in the family.
    pub fn find(self, name: &str) -> Option<&'static Row> {
        self.rows().iter().find(|row| row.name == name)
    }
}

/// Every row, in the table's order.
pub fn rows() -> impl Iterator<Item = &'static Row> {
    Family::ALL.iter().flat_map(|family| family.rows())
}

/// The rows with this name. One who sees only syntax cannot tell which of them a call means.
pub fn rows_named(name: &str) -> impl Iterator<Item = &'static Row> {
    rows().filter(move |row| row.name == name)
}

/// The number of arguments in a row of the table.
#[macro_export]
macro_rules! arity {
    ($($argument:ty),*) => { <[&str]>::len(&[$(stringify!($argument)),*]) };
}

/// Reads one cell of the table.
macro_rules! cell {
    (origin impl $types:tt) => {
        Origin::Inherent
    };
    (origin trait [$name:ident $($generics:tt)*]) => {
        Origin::Trait(stringify!($name))
    };
    (origin type [$types:literal]) => {
        Origin::Associated($types)
    };
    (origin mod [$name:ident]) => {
        Origin::Module(stringify!($name))
    };
    (takes ()) => {
        None
    };
    (takes (self)) => {
        Some(Takes::Value)
    };
    (takes (&self)) => {
        Some(Takes::Shared)
    };
    (takes (&mut self)) => {
        Some(Takes::Unique)
    };
    (is_conditional) => {
        false
    };
    (is_conditional $types:tt) => {
        true
    };
    (holds_closure holds_closure) => {
        true
    };
    (needs_default needs_default) => {
        true
    };
    (holds_closure $(needs_default)?) => {
        false
    };
    (needs_default $(holds_closure)?) => {
        false
    };
}

macro_rules! define_functions {
    ($(
        #[doc = $title:literal]
        $family:ident($functions:ident) {$(
            $kind:ident $subject:tt $takes:tt
            $(mirror $mirror:ident $(<$($parameter:ident),*>)?)? {$(
                $(#[$flag:ident])?
                $variant:ident = $name:ident $([$($generics:tt)*])? ($($arguments:tt)*)
                $(-> $length:ident)? $(for $only:tt)?;
            )*}
        )*}
    )*) => {
        /// A function or a method of std that the compiler implements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum StdFn {
            $(#[doc = $title] $family($functions),)*
        }

        impl StdFn {
            /// What the table says about it.
            pub fn row(self) -> &'static Row {
                match self {
                    $(Self::$family(function) => &$functions::ROWS[function as usize],)*
                }
            }
        }

        /// The functions that the same types have, and that one `match` lowers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Family {
            $(#[doc = $title] $family,)*
        }

        impl Family {
            /// Every family, in the table's order.
            pub const ALL: &[Self] = &[$(Self::$family),*];

            /// The family's functions.
            pub fn rows(self) -> &'static [Row] {
                match self {
                    $(Self::$family => $functions::ROWS,)*
                }
            }

            /// What the family is, in Markdown.
            pub fn title(self) -> &'static str {
                match self {
                    $(Self::$family => $title.trim_start().trim_end_matches('.'),)*
                }
            }
        }

        $(
            #[doc = $title]
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub enum $functions {
                $($(#[doc = concat!("`", stringify!($name), "`")] $variant,)*)*
            }

            impl $functions {
                /// In the order of the variants.
                const ROWS: &[Row] = &[$($(
                    Row {
                        function: StdFn::$family(Self::$variant),
                        name: stringify!($name),
                        origin: cell!(origin $kind $subject),
                        takes: cell!(takes $takes),
                        arity: arity!($($arguments)*),
                        is_conditional: cell!(is_conditional $($only)?),
                        holds_closure: cell!(holds_closure $($flag)?),
                        needs_default: cell!(needs_default $($flag)?),
                    },
                )*)*];

                /// Its name in Rust, for messages.
                pub fn name(self) -> &'static str {
                    Self::ROWS[self as usize].name
                }
            }
        )*
    };
}

crate::table!(define_functions);
