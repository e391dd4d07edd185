//! The syntax tree that the macros embed in each device function. They write it as text, which
//! `decode.rs` reads.
//!
//! It follows Rust's own syntax, with `while` written as `loop` and `matches!` as `match`. A macro
//! sees no types, so wherever the meaning depends on them the tree holds a number: a [`Slot`], a
//! [`Site`] or a [`Use`]. Each is an index into the [`Instance`](crate::Instance) that tracing
//! makes, so one tree serves every generic instance of its function.
#![allow(missing_docs)]

use std::ops::Range;

pub use spirl_stdlib::{BinaryOp, Comparison, Operator, UnaryOp};

pub use crate::Source;
use crate::{Location, intrinsic::Intrinsic};

/// The type of a binding or of an expression: an index into `Instance::types`.
pub type Slot = u32;
/// A call, an operator or a constant: an index into `Instance::sites`.
pub type Site = u32;
/// A mention of a local's name: an index into `Instance::uses`, which gives its [`Binding`].
pub type Use = u32;
/// A local variable: an index into [`Function::bindings`].
pub type Binding = u32;
/// A position that a probe reports: an index into [`Function::marks`].
pub type Mark = u32;
/// A loop or a labelled block, numbered within its function.
pub type Label = u32;

type Child = &'static Expr;
type Children = &'static [Expr];

/// A position in the source.
#[derive(Clone, Copy, Debug, Default)]
pub struct At {
    /// An index into [`Function::sources`].
    pub source: u8,
    pub line: u32,
    pub column: u32,
}

/// How a site is written.
#[derive(Debug)]
pub struct Written {
    pub at: At,
    pub syntax: SiteSyntax,
}

/// What the tracer needs to know of a site, apart from what its probe finds out.
#[derive(Clone, Copy, Debug)]
pub enum SiteSyntax {
    Operator {
        operator: Operator,
        operands: &'static [Slot],
    },
    Index {
        is_written: bool,
        base: Slot,
        index: Slot,
    },
    /// A call by path.
    Call {
        name: &'static str,
        /// Its arguments, closures aside.
        operands: &'static [Slot],
        result: Slot,
    },
    Method {
        name: &'static str,
        receiver: Slot,
        /// The number of arguments after the receiver.
        arguments: usize,
        result: Slot,
    },
    /// It has no probe.
    Settled(Settled),
    /// The probe says all.
    Other,
}

/// A site whose meaning follows from its syntax.
#[derive(Clone, Copy, Debug)]
pub enum Settled {
    /// An operator on numbers, or std's indexing.
    Builtin,
    /// A compound assignment on numbers.
    Primitive,
    Literal {
        value: Bound,
        ty: Slot,
    },
    /// A method of std, by its position among all the rows of the table.
    Method {
        row: usize,
        result: Slot,
    },
    /// The source of a `for`.
    Range {
        ty: Slot,
    },
}

/// What the macro has taken a type to be, from its spelling.
#[derive(Debug)]
pub struct Assumption {
    pub at: At,
    pub slot: Slot,
    pub assumed: Assumed,
}

#[derive(Clone, Copy, Debug)]
pub enum Assumed {
    Integer,
    /// `f32` or `f64`.
    Float,
    /// An array or a slice of integers, behind any references.
    Integers,
    /// The same, of floats.
    Floats,
    /// A struct whose `x`, `y` and `z` are integers.
    Axes,
}

/// A device function, as it is written.
#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    /// The path of its module.
    pub module: &'static str,
    /// The files that its tokens come from. A `macro_rules!` can make that more than one.
    pub sources: &'static [Source],
    /// The name of each binding.
    pub bindings: &'static [&'static str],
    /// The binding that each use is spelled as. A probe may find that it means another.
    pub uses: &'static [Binding],
    pub sites: &'static [Written],
    pub assumptions: &'static [Assumption],
    pub marks: &'static [At],
    pub params: &'static [Pattern],
    /// The type of each parameter.
    pub param_slots: &'static [Slot],
    pub body: Expr,
}

impl Function {
    /// Whether it is one of spirl's intrinsics, or part of one's portable body.
    pub fn is_built_in(&self) -> bool {
        let krate = self.module.split("::").next();
        matches!(krate, Some("spirl_intrinsics" | "spirl_num"))
            || self.module.starts_with("spirl::tensor::")
    }

    /// The intrinsic that it declares, if it is one.
    pub fn intrinsic(&self) -> Option<Intrinsic> {
        match self.body.kind {
            Kind::Intrinsic { intrinsic, .. } => Some(intrinsic),
            _ => None,
        }
    }

    /// A position in it, with its file.
    pub fn locate(&'static self, at: At) -> Location {
        Location {
            source: &self.sources[at.source as usize],
            line: at.line,
            column: at.column,
        }
    }
}

/// An expression or a statement.
#[derive(Debug)]
pub struct Expr {
    pub at: At,
    pub kind: Kind,
}

#[derive(Debug)]
pub enum Kind {
    Local(Use),
    /// A literal, a `const`, a `static`, or anything else that the host evaluates.
    Constant(Site),
    /// A function's name used as a value.
    Function(Site),
    Tuple(Children),
    Array(Children),
    /// `[element; N]`, whose type gives `N`.
    Repeat {
        element: Child,
        ty: Slot,
    },
    /// A struct, a variant of an enum, or a range.
    Construct {
        /// The last segment of its path, which tells the variant.
        name: &'static str,
        ty: Slot,
        /// In the order in which they are written. A tuple's are named by their positions.
        fields: &'static [(&'static str, Expr)],
        /// What follows `..`.
        rest: Option<Child>,
    },
    Field {
        base: Child,
        name: &'static str,
    },
    Index {
        base: Child,
        index: Child,
        site: Site,
    },
    Deref(Child),
    Borrow {
        operand: Child,
        is_mutable: bool,
    },
    Cast {
        operand: Child,
        ty: Slot,
    },
    Unary {
        op: UnaryOp,
        operand: Child,
        site: Site,
    },
    Binary {
        op: BinaryOp,
        left: Child,
        right: Child,
        site: Site,
    },
    /// `left += right` and its like.
    Compound {
        op: BinaryOp,
        left: Child,
        right: Child,
        site: Site,
    },
    Compare {
        comparison: Comparison,
        left: Child,
        right: Child,
        site: Site,
    },
    And {
        left: Child,
        right: Child,
    },
    Or {
        left: Child,
        right: Child,
    },
    /// `pattern = value`. A plain assignment has a [`Pattern::Place`].
    Assign {
        pattern: Pattern,
        value: Child,
    },
    /// A call by path.
    Call {
        site: Site,
        arguments: Children,
    },
    Method {
        site: Site,
        receiver: Child,
        arguments: Children,
    },
    /// A call of a closure, or of a function that a variable holds.
    Invoke {
        callee: Child,
        arguments: Children,
        output: Slot,
    },
    Closure(&'static Closure),
    Block {
        label: Option<Label>,
        statements: Children,
        tail: Option<Child>,
    },
    /// `let pattern = value else { otherwise };`
    Let {
        pattern: Pattern,
        value: Option<Child>,
        otherwise: Option<Child>,
    },
    /// A `let` in a condition.
    Test {
        pattern: Pattern,
        scrutinee: Child,
    },
    If {
        condition: Child,
        then: Child,
        otherwise: Option<Child>,
    },
    Match {
        scrutinee: Child,
        arms: &'static [Arm],
    },
    Loop {
        label: Label,
        body: Child,
    },
    For(&'static For),
    Break {
        label: Label,
        value: Option<Child>,
    },
    Continue(Label),
    Return(Option<Child>),
    /// `operand?`
    Try {
        operand: Child,
        /// What the function or the closure around it returns.
        output: Slot,
        /// The `From::from` that an error goes through.
        conversion: Site,
    },
    Assert {
        condition: Child,
        message: &'static str,
    },
    /// `panic!` and its like, with the message.
    Panic(&'static str),
    /// `print!` or `println!`, with those of its arguments that are not text.
    Print {
        site: Site,
        arguments: Children,
    },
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
    /// The uses in its body. Those of earlier bindings are its captures.
    pub uses: Range<Use>,
    pub params: &'static [Pattern],
    pub body: Expr,
}

/// `for pattern in source { body }`
#[derive(Debug)]
pub struct For {
    pub label: Label,
    /// Whether it is marked `#[unroll]`.
    pub unroll: bool,
    pub pattern: Pattern,
    pub source: Expr,
    /// Gives the type of the source.
    pub site: Site,
    pub body: Expr,
}

/// `pattern if guard => body`
#[derive(Debug)]
pub struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

#[derive(Debug)]
pub enum Pattern {
    Wild,
    /// `..`, among the elements of a tuple or a slice.
    Rest,
    Bind {
        binding: Binding,
        /// A closure has no device type, and so no slot.
        ty: Option<Slot>,
        mode: Mode,
        /// What follows `@`.
        inner: Option<&'static Pattern>,
    },
    /// The place that an assignment writes.
    Place(Child),
    Deref(&'static Pattern),
    Or(&'static [Pattern]),
    Value(Bound),
    Range {
        start: Option<Bound>,
        end: Option<Bound>,
        is_inclusive: bool,
    },
    /// A tuple, whose name is empty, a tuple struct, or a variant with no named fields.
    Tuple {
        name: &'static str,
        elements: &'static [Pattern],
    },
    Struct {
        name: &'static str,
        fields: &'static [(&'static str, Pattern)],
    },
    Slice(&'static [Pattern]),
}

/// How a name in a pattern is written: `x`, `mut x`, `ref x` or `ref mut x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Value,
    Mutable,
    Ref,
    RefMut,
}

/// A value in a pattern. A literal takes its type from what it is matched with.
#[derive(Clone, Copy, Debug)]
pub enum Bound {
    /// In two's complement.
    Int(u128),
    /// The bits of the literal in each type that it may have, so that it is rounded only once.
    Float {
        single: u32,
        double: u64,
    },
    Constant(Site),
}
