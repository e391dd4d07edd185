//! What the syntax alone tells of a type, so that plain arithmetic needs no probes.
//!
//! No crate but std can give `f32 * f32` a meaning, or index a slice by an integer, or put a method
//! before `f32::sqrt`. So where the operands are known to be such, the site is *settled*: the tree
//! says what it is, and rustc has nothing more to check than the body.
//!
//! Knowledge starts from literals, from written types, and from `global_id().x` and its like. The
//! last two go by spelling, so each is an *assumption*, which the tracer checks against the true
//! type (`trace/src/settled.rs`). The rest follows by the rules of the language.

mod aliases;

use proc_macro2::{Ident, Span};
use spirl_stdlib::{Family, MathsFn, Row, StdFn, Takes};
use syn::{Expr, ExprField, ExprMethodCall, ExprPath, Lit, Member, Pat, Type, UnOp};

use super::{
    Body, Tree,
    operator::is_operation,
    syntax::{bare, last_name, plain_name, untyped},
};

/// The functions whose result has an integer for each axis.
const AXES: [&str; 5] = [
    "global_id",
    "local_id",
    "workgroup_id",
    "workgroup_size",
    "workgroup_count",
];

/// Methods of numbers that give a number of the same kind, besides those of [`Family::Maths`]. To
/// leave one out only costs time.
#[rustfmt::skip]
const KEEP_KIND: [&str; 19] = [
    "abs", "ceil", "clamp", "copysign", "floor", "max", "min", "mul_add", "pow", "recip",
    "rotate_left", "rotate_right", "saturating_add", "saturating_sub", "signum", "trunc",
    "wrapping_add", "wrapping_mul", "wrapping_sub",
];

/// The inherent constants of numbers that have the number's own type.
#[rustfmt::skip]
const LIMITS: [&str; 7] =
    ["EPSILON", "INFINITY", "MAX", "MIN", "MIN_POSITIVE", "NAN", "NEG_INFINITY"];

/// A kind of primitive number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Number {
    Integer,
    /// `f32` or `f64`.
    Float,
}

impl Number {
    /// The kind that a type of this name is spelled as.
    fn named(name: &Ident) -> Option<Self> {
        Self::primitive(&name.to_string()).or_else(|| aliases::find(name))
    }

    fn primitive(name: &str) -> Option<Self> {
        match name {
            "f32" | "f64" => Some(Self::Float),
            "u8" | "u16" | "u32" | "u64" | "u128" | "usize" | "i8" | "i16" | "i32" | "i64"
            | "i128" | "isize" => Some(Self::Integer),
            _ => None,
        }
    }
}

/// What is known of a type.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Known {
    #[default]
    Nothing,
    Number(Number),
    /// An array or a slice, or a reference to one.
    Elements {
        element: Option<Number>,
        form: Form,
    },
}

/// How elements are held.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// `[T]`
    Slice,
    /// `&[T]` or `&mut [T]`
    Borrowed(Takes),
    /// Any other way.
    Other,
}

impl Known {
    /// What a type is spelled as.
    pub fn of_type(ty: &Type) -> Self {
        let elements = |element, form| Self::of_type(element).many(form);
        match ty {
            Type::Group(inner) => Self::of_type(&inner.elem),
            Type::Paren(inner) => Self::of_type(&inner.elem),
            Type::Slice(slice) => elements(&slice.elem, Form::Slice),
            Type::Array(array) => elements(&array.elem, Form::Other),
            Type::Reference(it) => Self::of_type(&it.elem).borrowed(it.mutability.is_some()),
            Type::Path(path) if let (None, Some(name)) = (&path.qself, path.path.get_ident()) => {
                Number::named(name).map_or(Self::Nothing, Self::Number)
            }
            _ => Self::Nothing,
        }
    }

    /// What is known of the items of a `for`'s source. Only integers can step through a range.
    pub fn of_items(source: &Expr) -> Self {
        match bare(source) {
            Expr::Range(_) => Self::Number(Number::Integer),
            Expr::MethodCall(call) if call.method == "step_by" || call.method == "rev" => {
                Self::of_items(&call.receiver)
            }
            _ => Self::Nothing,
        }
    }

    pub fn number(self) -> Option<Number> {
        match self {
            Self::Number(number) => Some(number),
            _ => None,
        }
    }

    /// Elements of this type.
    fn many(self, form: Form) -> Self {
        let element = self.number();
        Self::Elements { element, form }
    }

    /// A reference to this type.
    fn borrowed(self, is_mutable: bool) -> Self {
        let Self::Elements { element, form } = self else {
            return Self::Nothing;
        };
        let form = match form {
            Form::Slice if is_mutable => Form::Borrowed(Takes::Unique),
            Form::Slice => Form::Borrowed(Takes::Shared),
            Form::Borrowed(_) | Form::Other => Form::Other,
        };
        Self::Elements { element, form }
    }

    /// What the tracer must check, as an `Assumed`. Brackets mean the same in any scope.
    fn assumed(self) -> Option<Tree> {
        Some(match self {
            Self::Number(Number::Integer) => tree!(Integer),
            Self::Number(Number::Float) => tree!(Float),
            Self::Elements { element, .. } => match element? {
                Number::Integer => tree!(Integers),
                Number::Float => tree!(Floats),
            },
            Self::Nothing => return None,
        })
    }

    /// The method of std that a call on this type must be, since it is first in rustc's search.
    pub fn std_method(self, call: &ExprMethodCall) -> Option<&'static Row> {
        let (families, takes): (&[_], _) = match self {
            Self::Number(Number::Integer) => (&[Family::Integer, Family::Order], Takes::Value),
            Self::Number(Number::Float) => {
                let families = &[Family::AnyFloat, Family::Float, Family::Maths];
                (families, Takes::Value)
            }
            // The arguments of a slice's method may need probes of their own.
            Self::Elements {
                form: Form::Borrowed(takes),
                ..
            } if call.args.is_empty() => (&[Family::Slice], takes),
            _ => return None,
        };
        plain_row(families, call).filter(|row| row.takes == Some(takes))
    }

    /// Whether this is a `&mut [T]`, and the call one that std's slices take by `&self`.
    pub fn is_read_through_unique(self, call: &ExprMethodCall) -> bool {
        let is_unique =
            matches!(self, Self::Elements { form, .. } if form == Form::Borrowed(Takes::Unique));
        is_unique
            && plain_row(&[Family::Slice], call).is_some_and(|row| row.takes == Some(Takes::Shared))
    }
}

/// The row for a call in one of the families, if every type of that family has it.
fn plain_row(families: &[Family], call: &ExprMethodCall) -> Option<&'static Row> {
    let name = call.method.to_string();
    let row = families.iter().find_map(|family| family.find(&name))?;
    (row.arity == call.args.len() && !row.is_conditional && !row.needs_default).then_some(row)
}

/// The kind of number that a path is, if it is `f32::INFINITY` or the like.
fn limit(path: &ExprPath) -> Option<Number> {
    let [owner, name] = path.path.segments.iter().collect::<Vec<_>>()[..] else {
        return None;
    };
    let number = Number::named(&owner.ident).filter(|_| path.qself.is_none())?;
    let has_it = match number {
        Number::Integer => name.ident == "MIN" || name.ident == "MAX",
        Number::Float => LIMITS.iter().any(|it| name.ident == it),
    };
    has_it.then_some(number)
}

/// Whether this is `global_id().x`, or the like.
pub fn is_axis(field: &ExprField) -> bool {
    if let Member::Named(axis) = &field.member
        && let Expr::Call(call) = bare(&field.base)
        && let Expr::Path(function) = &*call.func
    {
        let name = last_name(&function.path);
        ["x", "y", "z"].iter().any(|it| axis == it) && AXES.iter().any(|it| name == it)
    } else {
        false
    }
}

impl Body {
    /// What is known of an expression that has yet to be walked.
    pub fn known(&self, expr: &Expr) -> Known {
        const INTEGER: Known = Known::Number(Number::Integer);

        if self.probes_everything {
            return Known::Nothing;
        }
        let number = |expr| self.known(expr).number();
        let found = match bare(expr) {
            Expr::Lit(literal) => match &literal.lit {
                Lit::Int(int) if !int.suffix().starts_with('f') => Some(Number::Integer),
                Lit::Int(_) | Lit::Float(_) => Some(Number::Float),
                _ => None,
            },
            Expr::Path(path) if path.path.segments.len() > 1 => limit(path),
            Expr::Path(_) => return self.local(expr).map_or(Known::Nothing, |local| local.known),
            Expr::Cast(cast) => Known::of_type(&cast.ty).number(),
            Expr::Field(field) if is_axis(field) && self.local_callee(field).is_none() => {
                return INTEGER;
            }
            Expr::Unary(unary) if !matches!(unary.op, UnOp::Deref(_)) => number(&unary.expr),
            Expr::Binary(binary) if is_operation(expr) => {
                number(&binary.right).and_then(|_| number(&binary.left))
            }
            Expr::Index(index) => {
                return self.indexed(&index.expr, &index.index).unwrap_or_default();
            }
            Expr::Reference(it) => return self.known(&it.expr).borrowed(it.mutability.is_some()),
            Expr::Repeat(repeat) => return self.known(&repeat.expr).many(Form::Other),
            Expr::MethodCall(call) => {
                let receiver = self.known(&call.receiver);
                match receiver.std_method(call) {
                    Some(row) if row.name == "len" => return INTEGER,
                    Some(row) if keeps_kind(row) => receiver.number(),
                    _ => None,
                }
            }
            _ => None,
        };
        found.map_or(Known::Nothing, Known::Number)
    }

    /// The local that the base of a field calls, if it calls one.
    fn local_callee(&self, field: &ExprField) -> Option<u32> {
        let Expr::Call(call) = bare(&field.base) else {
            return None;
        };
        self.local(&call.func).map(|local| local.binding)
    }

    /// What is known of `base[index]`, if that is sure to be std's indexing.
    fn indexed(&self, base: &Expr, index: &Expr) -> Option<Known> {
        let Known::Elements { element, .. } = self.known(base) else {
            return None;
        };
        if matches!(bare(index), Expr::Range(_)) {
            let form = Form::Slice;
            return Some(Known::Elements { element, form });
        }
        let is_integer = self.known(index) == Known::Number(Number::Integer);
        is_integer.then(|| element.map_or(Known::Nothing, Known::Number))
    }

    /// Whether both are known to be numbers.
    pub fn are_numbers(&self, left: &Expr, right: &Expr) -> bool {
        self.known(right).number().is_some() && self.known(left).number().is_some()
    }

    /// Whether `expr` is an [operation](is_operation) that is not settled.
    pub fn is_probed_operation(&self, expr: &Expr) -> bool {
        match bare(expr) {
            Expr::Index(index) => self.indexed(&index.expr, &index.index).is_none(),
            _ => is_operation(expr) && self.known(expr).number().is_none(),
        }
    }

    /// Has the tracer check what is known of a slot's type.
    pub fn assume(&mut self, span: Span, slot: u32, known: Known) {
        if let Some(assumed) = known.assumed() {
            self.add_assumption(span, slot, assumed);
        }
    }

    /// `assumed` is an `Assumed`.
    pub fn add_assumption(&mut self, span: Span, slot: u32, assumed: Tree) {
        let at = self.at(span);
        self.assumptions
            .push(tree!(Assumption { at, slot, assumed }));
    }

    /// Notes what is known of the value that a pattern has just bound, if that is a lone name.
    pub fn learn(&mut self, pattern: &Pat, known: Known) {
        // Where names are in doubt, a use may not mean the local that it is spelled as.
        if let Some(name) = plain_name(untyped(pattern))
            && !self.locals.asks_rustc
            && let Some(local) = self.locals.list.last_mut()
            && local.name == *name
            && let Some(slot) = local.slot
        {
            local.known = known;
            self.assume(name.span(), slot, known);
        }
    }
}

fn keeps_kind(row: &Row) -> bool {
    let is_maths = matches!(row.function, StdFn::Maths(it) if it != MathsFn::SinCos);
    is_maths || KEEP_KIND.contains(&row.name)
}
