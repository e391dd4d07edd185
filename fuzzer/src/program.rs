//! The fuzzer's programs.
//!
//! They are a small language of their own, and not the IR, because the reducer must be free to cut
//! them anywhere. Every [`Operation`] has one meaning on all operands: an index wraps, a loop ends,
//! and an invocation shares memory only between barriers. So whatever `emit` accepts is free of
//! races and of undefined behaviour, and a difference is always a bug.

use spirl_codegen::ir::intrinsic::{AtomicOp, Reduction, Span};
use spirl_codegen::ir::{Binary, Compare, Component, Convert, Type, Unary};

/// One kernel, and the data that it runs on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Program {
    /// Decides the inputs and the parameters.
    pub(crate) data_seed: u64,
    pub(crate) body: Vec<Statement>,
}

/// Names a value or an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Name(pub u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Statement {
    pub result: Option<Definition>,
    pub operation: Operation,
    /// Whether a bad index or divisor is a fault, as in Rust. Otherwise a good one takes its place.
    pub is_checked: bool,
    pub operands: Vec<Operand>,
    /// The two arms of an `If`, or the body of a `Block` or a `Loop`.
    pub blocks: Vec<Vec<Statement>>,
}

/// What a statement defines. For an array, the type is that of an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Definition {
    pub name: Name,
    pub ty: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operand {
    Named(Definition),
    Constant { ty: Type, bits: u64 },
}

/// What a statement does. Its operands are listed in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operation {
    /// The low bytes of the invocation's input word at an index.
    Input,
    /// The invocation's number in the grid.
    Position,
    /// The launch's `I32` or `I64` argument.
    Parameter,
    /// Mixes a scalar into the invocation's output.
    Observe,
    /// Faults unless a condition holds.
    Assert,

    Unary(Unary),
    /// `FDiv` takes only constant divisors by which every quotient is exact.
    Binary(Binary),
    Compare(Compare),
    /// A float that becomes an integer saturates, as with `as`.
    Convert(Convert),
    Select,
    /// `a * b + c` in floats, on the low bytes of three `I32`s, so that fusing changes nothing.
    MulAdd,
    /// Writes a quotient of floats to the output, where it need only be close.
    Quotient,
    /// Writes the square root of a float's magnitude likewise.
    Root,
    /// Makes a vector from its words.
    Pack,
    /// A vector, and the constant index of a word.
    Extract,

    /// Makes a private array from its elements.
    Declare,
    /// Makes an array that is never set, from constants.
    Table,
    /// An array, and an index.
    Get,
    /// An array, an index, and a value.
    Set,
    /// Reads the invocation's own memory at an index.
    Load(Space),
    /// An index into the invocation's own memory, and a value.
    Store(Space),
    /// An atomic on a cell of the invocation's own, which gives the old value.
    Atomic(Space, AtomicOp),
    /// An atomic whose order does not matter, on a cell that the whole grid shares.
    Tally(AtomicOp),

    If,
    Block,
    /// Takes a count of trips, and then the start and the step if its [`Counting`] has those. It
    /// defines the counter, which only the body sees.
    Loop(Counting),
    /// Leaves a `Block` or a `Loop`. The constant operand is 0 for the innermost.
    Break,
    Return,

    /// The whole workgroup must reach this and the next three.
    Barrier,
    /// A value and an invocation's number. Gives that invocation's value, through workgroup memory.
    Exchange,
    /// A condition and a value. Combines the values for which it holds, by atomics in workgroup
    /// memory.
    WorkgroupTally(AtomicOp),
    /// Multiplies two matrices of small integers that the workgroup makes from two `I32`s each. It
    /// takes those, the index of the element to give, and a constant that chooses the layouts.
    Product(Component),

    Any,
    All,
    /// Gives the number of active lanes up to this one in which a condition holds.
    Rank,
    /// Gives the vector of the active lanes in which a condition holds.
    Ballot,
    /// An `I32` and a lane. If that lane is not active, the invocation keeps its own.
    Shuffle,
    /// One on floats takes the low byte of an `I32`, so that its order changes nothing.
    Reduce(Reduction, Span),
}

/// Where an invocation's own memory is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Space {
    Buffer,
    Workgroup,
}

/// How a loop counts its trips. Drivers recognise each form in their own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Counting {
    /// From zero to the count.
    Up,
    /// From the count to zero.
    Down,
    /// From any start, while it is less than the start plus the count, as `for i in a..b` does.
    Between,
    /// From any start, by an odd step, until it equals its last value. It may wrap.
    Until,
}

impl Operation {
    /// Whether it is dead once nothing uses its result.
    pub fn is_pure(self) -> bool {
        !matches!(self, Self::Atomic(..) | Self::Loop(_))
    }

    /// Whether it is among the lanes of a subgroup.
    pub fn needs_subgroups(self) -> bool {
        matches!(
            self,
            Self::Any
                | Self::All
                | Self::Rank
                | Self::Ballot
                | Self::Shuffle
                | Self::Reduce(..)
                | Self::Product(_)
        )
    }

    /// Whether it holds a barrier.
    pub fn needs_workgroup(self) -> bool {
        matches!(
            self,
            Self::Barrier | Self::Exchange | Self::WorkgroupTally(_) | Self::Product(_)
        )
    }
}

impl Operand {
    pub fn constant(ty: Type, bits: u64) -> Self {
        Self::Constant {
            ty,
            bits: bits & ty.mask(),
        }
    }

    pub fn ty(self) -> Type {
        match self {
            Self::Named(Definition { ty, .. }) | Self::Constant { ty, .. } => ty,
        }
    }
}

impl Program {
    /// Every statement, each before those nested in it.
    pub(crate) fn statements(&self) -> Vec<&Statement> {
        fn gather<'p>(block: &'p [Statement], all: &mut Vec<&'p Statement>) {
            for statement in block {
                all.push(statement);
                for nested in &statement.blocks {
                    gather(nested, all);
                }
            }
        }
        let mut all = Vec::new();
        gather(&self.body, &mut all);
        all
    }

    /// The number of statements, at any depth.
    pub fn size(&self) -> usize {
        self.statements().len()
    }

    pub(crate) fn has(&self, is_sought: impl Fn(Operation) -> bool) -> bool {
        self.statements()
            .iter()
            .any(|statement| is_sought(statement.operation))
    }

    /// Whether invocations wait for each other. After a fault, none of their results is specified.
    pub(crate) fn has_collectives(&self) -> bool {
        self.has(|operation| operation.needs_subgroups() || operation.needs_workgroup())
    }
}

/// The members of each family that programs use.
pub(crate) mod members {
    use spirl_codegen::ir::intrinsic::{AtomicOp, Ordering, Reduction, Span};
    use spirl_codegen::ir::{Binary, Compare, Component, Convert, Type, Unary};

    pub const INTEGERS: &[Type] = &[Type::I8, Type::I16, Type::I32, Type::I64];
    pub const VECTORS: &[Type] = &[Type::I32x2, Type::I32x4];

    pub const INTEGER_UNARIES: &[Unary] = &[
        Unary::Not,
        Unary::CountOnes,
        Unary::ReverseBits,
        Unary::HighestBit,
    ];
    pub const FLOAT_UNARIES: &[Unary] = &[
        Unary::FNeg,
        Unary::FAbs,
        Unary::Floor,
        Unary::Ceil,
        Unary::Trunc,
        Unary::RoundEven,
    ];

    pub const ARITHMETIC: &[Binary] = &[Binary::Add, Binary::Sub, Binary::Mul];
    pub const LOGIC: &[Binary] = &[Binary::And, Binary::Or, Binary::Xor];
    pub const SHIFTS: &[Binary] = &[Binary::Shl, Binary::UShr, Binary::SShr];
    pub const EXTREMES: &[Binary] = &[Binary::UMin, Binary::UMax, Binary::SMin, Binary::SMax];
    pub const DIVISIONS: &[Binary] = &[Binary::UDiv, Binary::URem, Binary::SDiv];
    pub const FLOAT_ARITHMETIC: &[Binary] = &[Binary::FAdd, Binary::FSub, Binary::FMul];

    pub const INTEGER_COMPARISONS: &[Compare] = &[
        Compare::Eq,
        Compare::Ne,
        Compare::ULt,
        Compare::ULe,
        Compare::SLt,
        Compare::SLe,
    ];
    pub const FLOAT_COMPARISONS: &[Compare] =
        &[Compare::FEq, Compare::FNe, Compare::FLt, Compare::FLe];

    pub const CONVERSIONS: &[Convert] = &[
        Convert::Unsigned,
        Convert::Signed,
        Convert::Bits,
        Convert::Float,
        Convert::FromUnsigned,
        Convert::FromSigned,
        Convert::ToUnsigned,
        Convert::ToSigned,
        Convert::FromHalf,
        Convert::ToHalf,
    ];

    /// The atomics whose order does not change the final value.
    pub const TALLIES: &[AtomicOp] = &[
        AtomicOp::Add,
        AtomicOp::Sub,
        AtomicOp::And,
        AtomicOp::Or,
        AtomicOp::Xor,
        AtomicOp::UMin,
        AtomicOp::UMax,
        AtomicOp::SMin,
        AtomicOp::SMax,
    ];
    pub const EXCHANGES: &[AtomicOp] = &[
        AtomicOp::Exchange,
        AtomicOp::CompareExchange(Ordering::Relaxed),
    ];

    pub const INTEGER_REDUCTIONS: &[Reduction] = &[
        Reduction::Add,
        Reduction::Mul,
        Reduction::UMin,
        Reduction::UMax,
        Reduction::SMin,
        Reduction::SMax,
        Reduction::And,
        Reduction::Or,
        Reduction::Xor,
    ];
    pub const FLOAT_REDUCTIONS: &[Reduction] = &[Reduction::FAdd, Reduction::FMin, Reduction::FMax];
    pub const SPANS: &[Span] = &[
        Span::All,
        Span::Inclusive,
        Span::Exclusive,
        Span::Cluster(2),
        Span::Cluster(4),
    ];

    pub const FACTORS: &[Component] = &[Component::F16, Component::BF16, Component::I8];
}
