//! The syntax tree that the macros embed in each device function.
//!
//! It holds no types. Three kinds of number point into the [`Instance`](crate::Instance) that
//! tracing makes of it: a *slot* is a type, a *site* is a callee or a constant, and a *use* is the
//! binding that a name refers to.
#![allow(missing_docs)]

pub use Option::{None, Some};

pub use crate::Source;
use crate::{Location, intrinsic::Intrinsic};

pub type Slot = u32;
pub type Site = u32;
pub type Use = u32;
pub type Binding = u32;
pub type Label = u32;
type Child = &'static Expr;
type Children = &'static [Expr];

/// An index into [`Function::sources`], a line and a column.
#[derive(Clone, Copy, Debug, Default)]
pub struct At(pub u8, pub u32, pub u32);

#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    pub module: &'static str,
    pub sources: &'static [Source],
    /// The name of each binding.
    pub bindings: &'static [&'static str],
    pub params: &'static [Pattern],
    pub body: Expr,
}

impl Function {
    /// Whether it is one of spirl's intrinsics, or part of one's portable body.
    pub fn is_built_in(&self) -> bool {
        matches!(
            self.module.split("::").next(),
            Some("spirl_intrinsics" | "spirl_num")
        )
    }

    /// The intrinsic that it declares, if it is one.
    pub fn intrinsic(&self) -> Option<Intrinsic> {
        match self.body.1 {
            Kind::Intrinsic { intrinsic, .. } => Some(intrinsic),
            _ => None,
        }
    }

    pub fn locate(&'static self, At(source, line, column): At) -> Location {
        Location {
            source: &self.sources[source as usize],
            line,
            column,
        }
    }
}

#[derive(Debug)]
pub struct Expr(pub At, pub Kind);

#[derive(Debug)]
pub enum Kind {
    Local(Use),
    Constant(Site),
    /// A function's name used as a value.
    Function(Site),
    Tuple(Children),
    Array(Children),
    Repeat(Child, Slot),
    /// A struct or a variant: its name, its type, its fields, and what follows `..`.
    Construct(
        &'static str,
        Slot,
        &'static [(&'static str, Expr)],
        Option<Child>,
    ),
    Field(Child, &'static str),
    Index(Child, Child, Site),
    Deref(Child),
    /// `&` or, when true, `&mut`.
    Borrow(Child, bool),
    Cast(Child, Slot),
    /// An arithmetic operator, named as its trait's method.
    Operator(&'static str, Children, Site),
    /// `+=` and its like, named as the plain operator.
    Compound(&'static str, Child, Child, Site),
    /// A comparison, named as its trait's method.
    Compare(&'static str, Child, Child, Site),
    And(Child, Child),
    Or(Child, Child),
    Assign(Pattern, Child),
    /// A call by path, and the type of its result.
    Call(Site, Children, Slot),
    /// A method call, whose first operand is the receiver, and the type of its result.
    Method(Site, Children, Slot),
    /// A call of a closure.
    Invoke(Child, Children),
    Closure(&'static Closure),
    /// The statements, and the tail.
    Block(Option<Label>, Children, Option<Child>),
    /// The pattern, its initialiser, and the `else` block.
    Let(Pattern, Option<Child>, Option<Child>),
    /// A `let` in a condition.
    Test(Pattern, Child),
    If(Child, Child, Option<Child>),
    Match(Child, &'static [Arm]),
    Loop(Label, Child),
    /// True for `#[unroll]`.
    For(Label, bool, Pattern, Child, Child),
    Break(Label, Option<Child>),
    Continue(Label),
    Return(Option<Child>),
    Try(Child),
    /// The condition and the message.
    Assert(Child, &'static str),
    Panic(&'static str),
    /// `print!` or `println!`, and those of its arguments that are not text.
    Print(Site, Children),
    /// The whole body of a function that the compiler implements.
    Intrinsic {
        intrinsic: Intrinsic,
        /// The device code that stands in where the target has no instruction.
        portable: Option<Child>,
    },
}

#[derive(Debug)]
pub struct Closure {
    pub is_move: bool,
    /// Bindings from this one on are the closure's own.
    pub first_binding: Binding,
    /// The uses in its body, from the first to just past the last.
    pub uses: [Use; 2],
    pub params: &'static [Pattern],
    pub body: Expr,
}

/// The pattern, the guard and the body.
#[derive(Debug)]
pub struct Arm(pub Pattern, pub Option<Expr>, pub Expr);

#[derive(Debug)]
pub enum Pattern {
    Wild,
    /// `..`, among the elements of a tuple or a slice.
    Rest,
    /// A closure has no slot. The last part follows `@`.
    Bind(Binding, Option<Slot>, Mode, Option<&'static Pattern>),
    /// The place that an assignment writes.
    Place(Child),
    Deref(&'static Pattern),
    Or(&'static [Pattern]),
    Value(Bound),
    /// True when the end is included.
    Range(Option<Bound>, Option<Bound>, bool),
    /// A tuple, which has no name, a tuple struct, or a variant with no named fields.
    Tuple(&'static str, &'static [Pattern]),
    Struct(&'static str, &'static [(&'static str, Pattern)]),
    Slice(&'static [Pattern]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Value,
    Mutable,
    Ref,
    RefMut,
}

/// A value in a pattern. A literal takes its type from what it is matched with.
#[derive(Debug)]
pub enum Bound {
    Int(i128),
    /// The bits of the literal as an `f32` and as an `f64`.
    Float(u32, u64),
    Constant(Site),
}
