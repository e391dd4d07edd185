//! Reads a [syntax tree](crate::tree) from the text that `macros/src/body/tree.rs` writes.
//!
//! The text is a list of words, each with a space after it:
//!
//! | Value | Words | Example |
//! |---|---|---|
//! | A number or a `bool` | Its digits | `12` |
//! | A string | Its length in bytes, then the string | `5 width` |
//! | A slice or an `Option` | Its length, then each element | `2 7 9` |
//! | A struct or a variant | Its name, then each field, after the field's name if it has one | `Cast operand .. ty 3` |
//!
//! The names are checked, so a macro that disagrees with this file causes an internal error.

use std::{ops::Range, sync::OnceLock};

use spirl_stdlib::{BinaryOp, Comparison, Operator, UnaryOp};

use crate::{
    Source,
    intrinsic::Intrinsic,
    session,
    tree::{
        Arm, Assumed, Assumption, At, Bound, Closure, Expr, For, Function, Kind, Mode, Pattern,
        Settled, SiteSyntax, Written,
    },
};

/// A device function's tree, as the macros embed it.
pub struct Encoded {
    module: &'static str,
    /// The intrinsic that it declares. This is no part of the text, so that rustc checks its name.
    intrinsic: Option<Intrinsic>,
    text: &'static str,
    decoded: OnceLock<Result<&'static Function, String>>,
}

impl Encoded {
    /// `module` is the path of the function's module.
    pub const fn new(
        module: &'static str,
        intrinsic: Option<Intrinsic>,
        text: &'static str,
    ) -> Self {
        Self {
            module,
            intrinsic,
            text,
            decoded: OnceLock::new(),
        }
    }

    /// The tree. The first call decodes it, for the life of the process.
    pub(crate) fn function(&self) -> &'static Function {
        match self.decoded.get_or_init(|| self.decode()) {
            Ok(function) => function,
            Err(message) => {
                session::broken(message.clone());
                session::abandon()
            }
        }
    }

    fn decode(&self) -> Result<&'static Function, String> {
        let mut reader = Reader {
            rest: self.text,
            intrinsic: self.intrinsic,
        };
        match reader.function(self.module) {
            Some(function) if reader.rest.is_empty() => Ok(Box::leak(Box::new(function))),
            _ => Err(format!(
                "a syntax tree in `{}` cannot be read just before `{:.60}`",
                self.module, reader.rest
            )),
        }
    }
}

struct Reader {
    rest: &'static str,
    intrinsic: Option<Intrinsic>,
}

impl Reader {
    fn word(&mut self) -> Option<&'static str> {
        let length = self.rest.bytes().position(|byte| byte == b' ')?;
        self.take(length)
    }

    /// Takes this many bytes, and the space after them.
    fn take(&mut self, length: usize) -> Option<&'static str> {
        let (taken, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest.strip_prefix(' ')?;
        Some(taken)
    }

    fn expect(&mut self, word: &str) -> Option<()> {
        (self.word()? == word).then_some(())
    }

    fn field<T: Decode>(&mut self, name: &str) -> Option<T> {
        self.expect(name)?;
        T::decode(self)
    }

    fn function(&mut self, module: &'static str) -> Option<Function> {
        self.expect("Function")?;
        Some(Function {
            name: self.field("name")?,
            module,
            sources: self.field("sources")?,
            bindings: self.field("bindings")?,
            uses: self.field("uses")?,
            sites: self.field("sites")?,
            assumptions: self.field("assumptions")?,
            marks: self.field("marks")?,
            params: self.field("params")?,
            param_slots: self.field("param_slots")?,
            body: self.field("body")?,
        })
    }
}

trait Decode: Sized {
    fn decode(reader: &mut Reader) -> Option<Self>;
}

macro_rules! numbers {
    ($($ty:ty)*) => {$(
        impl Decode for $ty {
            fn decode(reader: &mut Reader) -> Option<Self> {
                reader.word()?.parse().ok()
            }
        }
    )*};
}

numbers!(u8 u32 u64 u128 usize);

impl Decode for bool {
    fn decode(reader: &mut Reader) -> Option<Self> {
        Some(u8::decode(reader)? != 0)
    }
}

impl Decode for &'static str {
    fn decode(reader: &mut Reader) -> Option<Self> {
        let length = usize::decode(reader)?;
        reader.take(length)
    }
}

impl<T: Decode> Decode for &'static T {
    fn decode(reader: &mut Reader) -> Option<Self> {
        Some(Box::leak(Box::new(T::decode(reader)?)))
    }
}

impl<T: Decode> Decode for &'static [T] {
    fn decode(reader: &mut Reader) -> Option<Self> {
        let length = usize::decode(reader)?;
        let mut elements = Vec::with_capacity(length);
        for _ in 0..length {
            elements.push(T::decode(reader)?);
        }
        Some(elements.leak())
    }
}

impl<T: Decode> Decode for Option<T> {
    fn decode(reader: &mut Reader) -> Option<Self> {
        if bool::decode(reader)? {
            T::decode(reader).map(Some)
        } else {
            Some(None)
        }
    }
}

impl<A: Decode, B: Decode> Decode for (A, B) {
    fn decode(reader: &mut Reader) -> Option<Self> {
        Some((A::decode(reader)?, B::decode(reader)?))
    }
}

impl Decode for Range<u32> {
    fn decode(reader: &mut Reader) -> Option<Self> {
        Some(u32::decode(reader)?..u32::decode(reader)?)
    }
}

impl Decode for Intrinsic {
    fn decode(reader: &mut Reader) -> Option<Self> {
        reader.expect("Declared")?;
        reader.intrinsic
    }
}

macro_rules! operators {
    ($($ty:ty)*) => {$(
        impl Decode for $ty {
            fn decode(reader: &mut Reader) -> Option<Self> {
                Self::named(reader.word()?)
            }
        }
    )*};
}

operators!(UnaryOp BinaryOp Comparison);

macro_rules! structs {
    ($($name:ident { $($field:ident),* })*) => {$(
        impl Decode for $name {
            fn decode(reader: &mut Reader) -> Option<Self> {
                reader.expect(stringify!($name))?;
                Some(Self { $($field: reader.field(stringify!($field))?),* })
            }
        }
    )*};
}

structs! {
    Source { file, first_line, text }
    At { source, line, column }
    Written { at, syntax }
    Assumption { at, slot, assumed }
    Expr { at, kind }
    Closure { is_move, first_binding, uses, params, body }
    For { label, unroll, pattern, source, site, body }
    Arm { pattern, guard, body }
}

macro_rules! enums {
    ($($name:ident {
        $($variant:ident $(($element:ident))? $({ $($field:ident),* })?,)*
    })*) => {$(
        impl Decode for $name {
            fn decode(reader: &mut Reader) -> Option<Self> {
                // This does not compile if a variant is left out.
                let _ = |value: &Self| match value { $(Self::$variant { .. } => {})* };

                // Trees are deep, so a closure keeps each variant's locals out of this frame.
                let decode: fn(&mut Reader) -> Option<Self> = match reader.word()? {
                    $(stringify!($variant) => |_reader| {
                        $(let $element = Decode::decode(_reader)?;)?
                        Some(Self::$variant
                            $(($element))?
                            $({ $($field: _reader.field(stringify!($field))?),* })?)
                    },)*
                    _ => return None,
                };
                decode(reader)
            }
        }
    )*};
}

enums! {
    Kind {
        Local(name),
        Constant(site),
        Function(site),
        Tuple(elements),
        Array(elements),
        Repeat { element, ty },
        Construct { name, ty, fields, rest },
        Field { base, name },
        Index { base, index, site },
        Deref(operand),
        Borrow { operand, is_mutable },
        Cast { operand, ty },
        Unary { op, operand, site },
        Binary { op, left, right, site },
        Compound { op, left, right, site },
        Compare { comparison, left, right, site },
        And { left, right },
        Or { left, right },
        Assign { pattern, value },
        Call { site, arguments },
        Method { site, receiver, arguments },
        Invoke { callee, arguments, output },
        Closure(closure),
        Block { label, statements, tail },
        Let { pattern, value, otherwise },
        Test { pattern, scrutinee },
        If { condition, then, otherwise },
        Match { scrutinee, arms },
        Loop { label, body },
        For(node),
        Break { label, value },
        Continue(label),
        Return(value),
        Try { operand, output, conversion },
        Assert { condition, message },
        Panic(message),
        Print { site, arguments },
        Intrinsic { intrinsic, portable },
    }
    Pattern {
        Wild,
        Rest,
        Bind { binding, ty, mode, inner },
        Place(place),
        Deref(inner),
        Or(cases),
        Value(bound),
        Range { start, end, is_inclusive },
        Tuple { name, elements },
        Struct { name, fields },
        Slice(elements),
    }
    Mode { Value, Mutable, Ref, RefMut, }
    Bound { Int(value), Float { single, double }, Constant(site), }
    Operator { Unary(op), Binary(op), Compound(op), Compare(comparison), }
    SiteSyntax {
        Operator { operator, operands },
        Index { is_written, base, index },
        Call { name, operands, result },
        Method { name, receiver, arguments, result },
        Settled(meaning),
        Other,
    }
    Settled { Builtin, Primitive, Literal { value, ty }, Method { row, result }, Range { ty }, }
    Assumed { Integer, Float, Integers, Floats, Axes, }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "Function name 1 f sources 1 \
        Source file 4 a.rs first_line 7 text 8 { é 1 } \
        bindings 0 uses 0 sites 0 assumptions 0 marks 0 params 1 Wild param_slots 1 0 \
        body Expr at At source 0 line 7 column 3 kind Return 1 \
        Expr at At source 0 line 8 column 5 kind Constant 2 ";

    #[test]
    fn a_tree_is_read_from_its_text() {
        let function = Encoded::new("m", None, TEXT).decode().unwrap();
        assert_eq!(function.sources[0].text, "{ é 1 }");
        assert!(matches!(function.params, [Pattern::Wild]));
        let Kind::Return(Some(value)) = function.body.kind else {
            panic!("{function:?}")
        };
        assert_eq!((value.at.line, value.at.column), (8, 5));
        assert!(matches!(value.kind, Kind::Constant(2)));
    }

    #[test]
    fn text_that_disagrees_with_the_types_is_refused() {
        for (right, wrong) in [("line 8", "row 8"), ("Wild", "Tame"), ("2 ", "2 3 ")] {
            let text = TEXT.replace(right, wrong).leak();
            assert!(Encoded::new("m", None, text).decode().is_err(), "{wrong}");
        }
    }
}
