//! Writes a syntax tree as text, which `trace/src/decode.rs` reads.
//!
//! As Rust expressions, the tree would take rustc longer to check than all else in a device
//! function. As one string it costs nothing.

use std::fmt::Write;

use spirl_stdlib::{BinaryOp, Comparison, Operator, UnaryOp};

/// The text of a value of any type in `spirl_trace::tree`.
#[derive(Clone, Default)]
pub struct Tree(String);

impl Tree {
    /// The start of a struct or a variant.
    pub fn named(name: &str) -> Self {
        let mut tree = Self(String::with_capacity(128));
        tree.word(name);
        tree
    }

    /// Appends a keyword, or the name of a field.
    pub fn word(&mut self, word: &str) {
        self.0.push_str(word);
        self.0.push(' ');
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    fn number(&mut self, number: u128) {
        write!(self.0, "{number} ").expect("a string takes any text");
    }
}

/// Makes a [`Tree`] of a struct or a variant, which is written as in Rust, without its path. The
/// fields must be in the order in which `decode.rs` lists them.
macro_rules! tree {
    (@value $field:ident) => { $field };
    (@value $field:ident $value:expr) => { $value };
    ($name:ident) => { $crate::body::tree::Tree::named(stringify!($name)) };
    ($name:ident ($($value:expr),*)) => {{
        let mut text = tree!($name);
        $($crate::body::tree::Encode::encode(&$value, &mut text);)*
        text
    }};
    ($name:ident { $($field:ident $(: $value:expr)?),* $(,)? }) => {{
        let mut text = tree!($name);
        $(
            text.word(stringify!($field));
            $crate::body::tree::Encode::encode(&tree!(@value $field $($value)?), &mut text);
        )*
        text
    }};
}

/// The value of an optional field that is absent.
pub const NONE: Option<Tree> = None;

/// A value that a tree can hold.
pub trait Encode {
    fn encode(&self, tree: &mut Tree);
}

impl Encode for Tree {
    fn encode(&self, tree: &mut Tree) {
        tree.0.push_str(&self.0);
    }
}

impl<T: Encode + ?Sized> Encode for &T {
    fn encode(&self, tree: &mut Tree) {
        T::encode(self, tree);
    }
}

macro_rules! numbers {
    ($($ty:ty)*) => {$(
        impl Encode for $ty {
            fn encode(&self, tree: &mut Tree) {
                tree.number(*self as u128);
            }
        }
    )*};
}

numbers!(bool u32 u64 u128 usize);

impl Encode for str {
    fn encode(&self, tree: &mut Tree) {
        self.len().encode(tree);
        tree.word(self);
    }
}

impl Encode for String {
    fn encode(&self, tree: &mut Tree) {
        self.as_str().encode(tree);
    }
}

impl<T: Encode> Encode for Option<T> {
    fn encode(&self, tree: &mut Tree) {
        self.as_slice().encode(tree);
    }
}

impl<T: Encode> Encode for [T] {
    fn encode(&self, tree: &mut Tree) {
        self.len().encode(tree);
        for element in self {
            element.encode(tree);
        }
    }
}

impl<T: Encode> Encode for Vec<T> {
    fn encode(&self, tree: &mut Tree) {
        self.as_slice().encode(tree);
    }
}

impl<A: Encode, B: Encode> Encode for (A, B) {
    fn encode(&self, tree: &mut Tree) {
        self.0.encode(tree);
        self.1.encode(tree);
    }
}

macro_rules! operators {
    ($($ty:ty)*) => {$(
        impl Encode for $ty {
            fn encode(&self, tree: &mut Tree) {
                tree.word(self.name());
            }
        }
    )*};
}

operators!(UnaryOp BinaryOp Comparison);

impl Encode for Operator {
    fn encode(&self, tree: &mut Tree) {
        let variant = match self {
            Self::Unary(op) => tree!(Unary(op)),
            Self::Binary(op) => tree!(Binary(op)),
            Self::Compound(op) => tree!(Compound(op)),
            Self::Compare(comparison) => tree!(Compare(comparison)),
        };
        variant.encode(tree);
    }
}
