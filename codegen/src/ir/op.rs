//! The operations of the IR.

use super::{Block, Call, Effect, Label, Value, Var};

/// An operation whose operand and result have one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Unary {
    /// On integers and `Bool`.
    Not,
    /// On `I32` only, like the next two.
    CountOnes,
    ReverseBits,
    /// The position of the highest set bit, or all ones for zero.
    HighestBit,
    FNeg,
    FAbs,
    Floor,
    Ceil,
    Trunc,
    RoundEven,
    /// Undefined below zero.
    Sqrt,
    /// The device's approximation, on `F32` only, like the next three.
    Exp2,
    /// Undefined at zero and below.
    Log2,
    Sin,
    Cos,
}

/// An operation whose operands and result have one type. Integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// Must not run with a divisor of zero, like the next two.
    UDiv,
    URem,
    /// Must not run on `MIN / -1`. There is no signed remainder: NVIDIA's is wrong on negative
    /// operands.
    SDiv,
    /// On integers and `Bool`, like the next two.
    And,
    Or,
    Xor,
    /// Undefined when the amount reaches the width, like the next two.
    Shl,
    UShr,
    SShr,
    UMin,
    UMax,
    SMin,
    SMax,
    FAdd,
    FSub,
    FMul,
    FDiv,
    /// For fast maths only, like the next: Vulkan lets a driver assume that these never meet a NaN.
    FMin,
    FMax,
}

/// A comparison of two values of one type, which gives a `Bool`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Compare {
    /// On integers, like the next five.
    Eq,
    Ne,
    ULt,
    ULe,
    SLt,
    SLe,
    FEq,
    /// True when either operand is NaN. The other float comparisons are false then.
    FNe,
    FLt,
    FLe,
}

/// A conversion to the instruction's result type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Convert {
    /// Between integer widths: extends with zeros, or drops high bits.
    Unsigned,
    /// To a wider integer, extending the sign.
    Signed,
    /// Between `F32` and `I32`, or among `F64`, `I64` and `I32x2` (low word first).
    Bits,
    /// Between `F32` and `F64`, or between float matrices of one shape and role.
    Float,
    /// From an unsigned integer to a float.
    FromUnsigned,
    /// From a signed integer to a float.
    FromSigned,
    /// From a float, towards zero, to `I32` or `I64`. Must not run on NaN, or out of range.
    ToUnsigned,
    /// Like `ToUnsigned`, to a signed integer.
    ToSigned,
    /// From the bits of an `f16`, in an `I16`, to `F32`.
    FromHalf,
    /// From `F32` to the bits of the nearest `f16`, ties to even.
    ToHalf,
}

/// An `I32` that tells an invocation where it is. The number is the axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Builtin {
    LocalId(u8),
    WorkgroupId(u8),
    WorkgroupCount(u8),
    SubgroupId,
    Lane,
}

/// The invocations that take part in a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Scope {
    Subgroup,
    Workgroup,
}

/// A region of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    /// The slice at this index of [`Kernel::params`](super::Kernel::params).
    Buffer(u32),
    /// The allocation at this index of [`Kernel::shared`](super::Kernel::shared).
    Shared(u32),
}

/// Where a memory operation happens. Leaving the root is undefined behaviour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// The region.
    pub root: Root,
    /// Bytes from its start, unsigned: an `I32`, or for a buffer also an `I64`.
    pub offset: Value,
    /// A power of two, at most 16, that divides the address, and for a tile the stride too. Once
    /// the passes have run, it is at least the size of the value moved, and for a tile at least the
    /// lesser of 16 and one line.
    pub align: u32,
    /// When this `Bool` is false nothing is touched, the offset may be anything, and a load's
    /// result is unspecified.
    pub guard: Option<Value>,
}

/// Which elements of a tile are adjacent in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Layout {
    RowMajor,
    ColumnMajor,
    /// Each line holds the rows that fill 4 bytes of a column, interleaved.
    Packed,
}

/// A matrix in memory. Every operand, the guard included, is the same throughout its scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    /// Its first element.
    pub access: Access,
    /// Whether its lines are rows or columns.
    pub layout: Layout,
    /// Bytes from one line to the next, as an unsigned `I32`.
    pub stride: Value,
}

/// What an instruction does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Op {
    Unary(Unary, Value),
    Binary(Binary, Value, Value),
    Compare(Compare, Value, Value),
    Convert(Convert, Value),
    /// `a * b + c` on floats, in one rounding or in two.
    MulAdd([Value; 3]),
    /// A condition, the result when it holds, and the result otherwise. Scalars only.
    Select([Value; 3]),
    /// Makes an `I32x2` or an `I32x4` from its words.
    Pack(Vec<Value>),
    /// One word of an `I32x2` or an `I32x4`.
    Extract(Value, u32),
    Builtin(Builtin),
    /// The scalar at this index of [`Kernel::params`](super::Kernel::params).
    Param(u32),

    /// Reads a variable at an `I32` index, which must be in range.
    Get {
        var: Var,
        index: Value,
    },
    Set {
        var: Var,
        index: Value,
        value: Value,
    },

    /// Reads a number or a vector of words.
    Load(Access),
    Store(Access, Value),
    /// Waits for the whole scope, and orders its accesses to buffers and to workgroup memory.
    Barrier(Scope),

    /// Whether a `Bool` holds in any active lane of the subgroup.
    Any(Value),
    /// The `I32` or `F32` value of the lane with this `I32` index, which must be active.
    Shuffle {
        value: Value,
        lane: Value,
    },

    /// A matrix with one scalar, of type [`Type::of`](super::Type::of), in every element.
    MatrixSplat(Value),
    MatrixLoad(Tile),
    MatrixStore(Tile, Value),
    /// `a * b + c`. Integer elements are extended according to their
    /// [`Component`](super::Component).
    MatrixMulAdd([Value; 3]),

    /// An operation of one of the families in [`intrinsic`](super::intrinsic).
    Intrinsic(Box<Call>),

    /// Raises this entry of [`Kernel::faults`](super::Kernel::faults) unless the `Bool` holds. The
    /// code after it may rely on the condition. The `faults` pass removes these, so no back end
    /// sees one.
    Check(Value, u32),
    /// Records the fault with this `I32` index, unless one is on record already. Execution goes on.
    Report(Value),

    If {
        condition: Value,
        then: Block,
        otherwise: Block,
    },
    /// Runs once. A `break` to the label goes to its end.
    Block(Label, Block),
    /// Runs again and again until a `break` to its label, or to one further out.
    Loop(Label, Block),
    Break(Label),
    /// Ends the invocation.
    Return,
}

/// The one list of every operation's operands, for both kinds of borrow.
macro_rules! operands {
    ($op:expr, $visit:ident $(, $mutable:tt)?) => {{
        let mut access = |access: &$($mutable)? Access| {
            let Access { offset, guard, .. } = access;
            $visit(offset);
            if let Some(guard) = guard {
                $visit(guard);
            }
        };
        match $op {
            Op::Unary(_, a) | Op::Convert(_, a) | Op::Extract(a, _) | Op::Get { index: a, .. } | Op::Any(a)
            | Op::MatrixSplat(a) | Op::Check(a, _) | Op::Report(a) | Op::If { condition: a, .. } => $visit(a),
            Op::Binary(_, a, b) | Op::Compare(_, a, b) | Op::Set { index: a, value: b, .. }
            | Op::Shuffle { value: a, lane: b } => [a, b].into_iter().for_each($visit),
            Op::MulAdd(all) | Op::Select(all) | Op::MatrixMulAdd(all) => all.into_iter().for_each($visit),
            Op::Pack(all) => all.into_iter().for_each($visit),
            Op::Load(place) => access(place),
            Op::Store(place, a) | Op::MatrixLoad(Tile { access: place, stride: a, .. }) => {
                access(place);
                $visit(a);
            }
            Op::MatrixStore(Tile { access: place, stride, .. }, value) => {
                access(place);
                [stride, value].into_iter().for_each($visit);
            }
            Op::Intrinsic(call) => {
                let Call { access: place, operands, .. } = &$($mutable)? **call;
                place.into_iter().for_each(access);
                operands.into_iter().for_each($visit);
            }
            Op::Builtin(_) | Op::Param(_) | Op::Barrier(_) | Op::Block(..) | Op::Loop(..) | Op::Break(_)
            | Op::Return => {}
        }
    }};
}

impl Op {
    /// Visits the values that this operation reads. Nested blocks are not entered.
    pub fn operands(&self, mut visit: impl FnMut(Value)) {
        let mut visit = |value: &Value| visit(*value);
        operands!(self, visit)
    }

    /// Like [`Op::operands`], with the right to replace each.
    pub fn operands_mut(&mut self, mut visit: impl FnMut(&mut Value)) {
        operands!(self, visit, mut)
    }

    /// The blocks nested directly in this operation.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = &Block> {
        match self {
            Op::If {
                then, otherwise, ..
            } => [Some(then), Some(otherwise)],
            Op::Block(_, body) | Op::Loop(_, body) => [Some(body), None],
            _ => [None, None],
        }
        .into_iter()
        .flatten()
    }

    /// Like [`Op::blocks`], with the right to change them.
    pub fn blocks_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut Block> {
        match self {
            Op::If {
                then, otherwise, ..
            } => [Some(then), Some(otherwise)],
            Op::Block(_, body) | Op::Loop(_, body) => [Some(body), None],
            _ => [None, None],
        }
        .into_iter()
        .flatten()
    }

    /// Whether the result follows from the operands alone, and nothing else happens.
    pub fn is_pure(&self) -> bool {
        use Op::*;
        if let Intrinsic(call) = self {
            return call.effect() == Effect::Pure;
        }
        matches!(
            self,
            Unary(..)
                | Binary(..)
                | Compare(..)
                | Convert(..)
                | MulAdd(_)
                | Select(_)
                | Pack(_)
                | Extract(..)
                | Builtin(_)
                | Param(_)
                | MatrixSplat(_)
                | MatrixMulAdd(_)
        )
    }

    /// Whether this is a division, which must not run on every operand.
    pub fn divides(&self) -> bool {
        matches!(
            self,
            Op::Binary(Binary::UDiv | Binary::URem | Binary::SDiv, ..)
        )
    }

    /// Whether control never passes to the next instruction.
    pub fn is_terminator(&self) -> bool {
        matches!(self, Op::Break(_) | Op::Return)
    }

    /// The memory that this operation touches.
    pub fn access(&self) -> Option<&Access> {
        match self {
            Op::Load(access) | Op::Store(access, _) => Some(access),
            Op::MatrixLoad(tile) | Op::MatrixStore(tile, _) => Some(&tile.access),
            Op::Intrinsic(call) => call.access.as_ref(),
            _ => None,
        }
    }

    /// Like [`Op::access`], with the right to change it.
    pub fn access_mut(&mut self) -> Option<&mut Access> {
        match self {
            Op::Load(access) | Op::Store(access, _) => Some(access),
            Op::MatrixLoad(tile) | Op::MatrixStore(tile, _) => Some(&mut tile.access),
            Op::Intrinsic(call) => call.access.as_mut(),
            _ => None,
        }
    }
}
