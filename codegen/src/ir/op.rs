//! The operations of the IR.

use super::{Block, Call, Effect, Label, Value, Var};

/// An operation whose operand and result have one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// Flips every bit of an integer or a `Bool`.
    Not,
    /// The number of set bits of an `I32`.
    CountOnes,
    /// The bits of an `I32` in the opposite order.
    ReverseBits,
    /// The position of the highest set bit of an `I32`, or all ones for zero.
    HighestBit,
    /// Flips the sign of a float.
    FNeg,
    /// Clears the sign of a float.
    FAbs,
    /// Rounds a float down to a whole number.
    Floor,
    /// Rounds a float up to a whole number.
    Ceil,
    /// Rounds a float towards zero.
    Trunc,
    /// Rounds a float to the nearest whole number, ties to even.
    RoundEven,
    /// The square root. Undefined below zero.
    Sqrt,
    /// The device's approximation of `1 / √x`, on `F32`. Undefined below zero. It is only for a
    /// driver that approximates closely, since Vulkan leaves zero undefined too.
    InverseSqrt,
    /// The device's approximation of a power of two, on `F32`.
    Exp2,
    /// The device's approximation of the logarithm, on `F32`. Undefined at zero and below.
    Log2,
    /// The device's approximation of the sine, on `F32`.
    Sin,
    /// The device's approximation of the cosine, on `F32`.
    Cos,
}

/// An operation whose operands and result have one type.
///
/// A name that starts with `U` reads integers as unsigned, one with `S` as signed, and one with `F`
/// is on floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// The wrapping sum.
    Add,
    /// The wrapping difference.
    Sub,
    /// The wrapping product.
    Mul,
    /// The quotient. It must not run with a divisor of zero.
    UDiv,
    /// The remainder. It must not run with a divisor of zero. There is no signed remainder, since
    /// NVIDIA's is wrong on negative operands.
    URem,
    /// The quotient, rounded towards zero. It must not run with a divisor of zero, or on
    /// `MIN / -1`.
    SDiv,
    /// The bits that are set in both, of integers or `Bool`s.
    And,
    /// The bits that are set in either, of integers or `Bool`s.
    Or,
    /// The bits that differ, of integers or `Bool`s.
    Xor,
    /// A shift to the left. Every shift is undefined once its amount reaches the width.
    Shl,
    /// A shift to the right that brings in zeros.
    UShr,
    /// A shift to the right that repeats the sign.
    SShr,
    /// The lesser.
    UMin,
    /// The greater.
    UMax,
    /// The lesser.
    SMin,
    /// The greater.
    SMax,
    /// The sum.
    FAdd,
    /// The difference.
    FSub,
    /// The product.
    FMul,
    /// The quotient.
    FDiv,
    /// The lesser. It is for fast maths only, since Vulkan lets a driver assume that it never meets
    /// a NaN.
    FMin,
    /// The greater. Like `FMin`, it is for fast maths only.
    FMax,
}

/// A comparison of two values of one type, which gives a `Bool`. To test for greater, swap the
/// operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compare {
    /// `==` on integers.
    Eq,
    /// `!=` on integers.
    Ne,
    /// `<` on unsigned integers.
    ULt,
    /// `<=` on unsigned integers.
    ULe,
    /// `<` on signed integers.
    SLt,
    /// `<=` on signed integers.
    SLe,
    /// `==` on floats.
    FEq,
    /// `!=` on floats. It is the only comparison that holds when an operand is NaN.
    FNe,
    /// `<` on floats.
    FLt,
    /// `<=` on floats.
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

/// An `I32` that tells an invocation where it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    /// Its position in its workgroup, on this axis.
    LocalId(u8),
    /// Its workgroup's position in the grid, on this axis.
    WorkgroupId(u8),
    /// The number of workgroups in the grid, on this axis.
    WorkgroupCount(u8),
    /// Its subgroup's number in the workgroup.
    SubgroupId,
    /// Its number in its subgroup.
    Lane,
}

/// The invocations that take part in a collective. The wider scope compares as greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scope {
    /// The lanes of one subgroup.
    Subgroup,
    /// The invocations of one workgroup.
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
    /// A power of two, up to [`Access::MAX_ALIGN`], that divides the address, and a matrix's stride
    /// too. Once the passes have run, it is at least the size of the value that is moved. For a
    /// matrix it is then at least the size of a line, or else the maximum.
    pub align: u32,
    /// When this `Bool` is false nothing is touched, the offset may be anything, and a load's
    /// result is unspecified.
    pub guard: Option<Value>,
}

impl Access {
    /// The size of the widest access. Every allocation is aligned to it, and no pass tracks more.
    pub const MAX_ALIGN: u32 = 16;
}

/// Which elements of a matrix are adjacent in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// Each line is a row.
    RowMajor,
    /// Each line is a column.
    ColumnMajor,
    /// Each line holds the rows that fill 4 bytes of a column, interleaved.
    Packed,
}

/// A matrix in memory. Every operand, the guard included, is the same throughout its scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatrixAccess {
    /// Its first element.
    pub access: Access,
    /// What its lines are.
    pub layout: Layout,
    /// Bytes from one line to the next, as an unsigned `I32`.
    pub stride: Value,
}

/// What an instruction does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Arithmetic on one operand.
    Unary(Unary, Value),
    /// Arithmetic on a left and a right operand.
    Binary(Binary, Value, Value),
    /// Compares a left and a right operand.
    Compare(Compare, Value, Value),
    /// Converts to the type of the result.
    Convert(Convert, Value),
    /// `a * b + c` on floats, in one rounding or in two.
    MulAdd([Value; 3]),
    /// A condition, the result when it holds, and the result otherwise. Scalars only.
    Select([Value; 3]),
    /// Makes an `I32x2` or an `I32x4` from its words.
    Pack(Vec<Value>),
    /// The word at this index of an `I32x2` or an `I32x4`.
    Extract(Value, u32),
    /// Reads an id.
    Builtin(Builtin),
    /// The scalar at this index of [`Kernel::params`](super::Kernel::params).
    Param(u32),

    /// Reads an element of a variable.
    Get {
        /// The variable.
        var: Var,
        /// An `I32`, which must be in range.
        index: Value,
    },
    /// Writes an element of a variable.
    Set {
        /// The variable, which is not a table.
        var: Var,
        /// An `I32`, which must be in range.
        index: Value,
        /// The new element.
        value: Value,
    },

    /// Reads a number or a vector of words.
    Load(Access),
    /// Writes a number or a vector of words.
    Store(Access, Value),
    /// Waits for the whole scope, and orders its accesses to buffers and to workgroup memory.
    Barrier(Scope),

    /// Whether a `Bool` holds in any active lane of the subgroup.
    Any(Value),
    /// Reads a value from another lane of the subgroup.
    Shuffle {
        /// The `I32` or `F32` that each lane offers.
        value: Value,
        /// The `I32` index of the lane to read, which must be active.
        lane: Value,
    },

    /// A matrix with one scalar, of type [`Type::of`](super::Type::of), in every element.
    MatrixSplat(Value),
    /// Reads a matrix.
    MatrixLoad(MatrixAccess),
    /// Writes a matrix.
    MatrixStore(MatrixAccess, Value),
    /// `a * b + c` on matrices. Integer elements are extended according to their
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

    /// Runs one of two blocks.
    If {
        /// A `Bool`.
        condition: Value,
        /// What runs if it holds.
        then: Block,
        /// What runs if it does not.
        otherwise: Block,
    },
    /// Runs once. A `break` to the label goes to its end.
    Block(Label, Block),
    /// Runs again and again until a `break` to its label, or to one further out.
    Loop(Label, Block),
    /// Goes to the end of the enclosing block or loop that has this label.
    Break(Label),
    /// Ends the invocation.
    Return,
}

/// Calls `$visit` on a reference to each operand of `$op`. It is a macro so that the list is
/// written once for both kinds of borrow: with `mut` as a third argument, the references are
/// mutable.
macro_rules! operands {
    ($op:expr, $visit:ident $(, $mutable:tt)?) => {{
        let mut visit_access = |access: &$($mutable)? Access| {
            let Access { offset, guard, .. } = access;
            $visit(offset);
            if let Some(guard) = guard {
                $visit(guard);
            }
        };
        match $op {
            Op::Unary(_, only)
            | Op::Convert(_, only)
            | Op::Extract(only, _)
            | Op::Get { index: only, .. }
            | Op::Any(only)
            | Op::MatrixSplat(only)
            | Op::Check(only, _)
            | Op::Report(only)
            | Op::If { condition: only, .. } => $visit(only),
            Op::Binary(_, first, second)
            | Op::Compare(_, first, second)
            | Op::Set { index: first, value: second, .. }
            | Op::Shuffle { value: first, lane: second } => {
                $visit(first);
                $visit(second);
            }
            Op::MulAdd(all) | Op::Select(all) | Op::MatrixMulAdd(all) => {
                for operand in all {
                    $visit(operand);
                }
            }
            Op::Pack(words) => {
                for word in words {
                    $visit(word);
                }
            }
            Op::Load(access) => visit_access(access),
            Op::Store(access, value) => {
                visit_access(access);
                $visit(value);
            }
            Op::MatrixLoad(MatrixAccess { access, stride, .. }) => {
                visit_access(access);
                $visit(stride);
            }
            Op::MatrixStore(MatrixAccess { access, stride, .. }, value) => {
                visit_access(access);
                $visit(stride);
                $visit(value);
            }
            Op::Intrinsic(call) => {
                let Call { access, operands, .. } = &$($mutable)? **call;
                if let Some(access) = access {
                    visit_access(access);
                }
                for operand in operands {
                    $visit(operand);
                }
            }
            Op::Builtin(_)
            | Op::Param(_)
            | Op::Barrier(_)
            | Op::Block(..)
            | Op::Loop(..)
            | Op::Break(_)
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

    /// Whether any operand passes a test.
    pub fn any_operand(&self, test: impl Fn(Value) -> bool) -> bool {
        let mut is_found = false;
        self.operands(|operand| is_found = is_found || test(operand));
        is_found
    }

    /// The blocks nested directly in this operation.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = &Block> {
        let blocks = match self {
            Op::If {
                then, otherwise, ..
            } => [Some(then), Some(otherwise)],
            Op::Block(_, body) | Op::Loop(_, body) => [Some(body), None],
            _ => [None, None],
        };
        blocks.into_iter().flatten()
    }

    /// Like [`Op::blocks`], with the right to change them.
    pub fn blocks_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut Block> {
        let blocks = match self {
            Op::If {
                then, otherwise, ..
            } => [Some(then), Some(otherwise)],
            Op::Block(_, body) | Op::Loop(_, body) => [Some(body), None],
            _ => [None, None],
        };
        blocks.into_iter().flatten()
    }

    /// What a pass may do with the operation.
    pub fn effect(&self) -> Effect {
        match self {
            Op::Unary(..)
            | Op::Binary(..)
            | Op::Compare(..)
            | Op::Convert(..)
            | Op::MulAdd(_)
            | Op::Select(_)
            | Op::Pack(_)
            | Op::Extract(..)
            | Op::Builtin(_)
            | Op::Param(_)
            | Op::MatrixSplat(_)
            | Op::MatrixMulAdd(_) => Effect::Pure,
            Op::Get { .. } | Op::Load(_) | Op::MatrixLoad(_) | Op::Any(_) | Op::Shuffle { .. } => {
                Effect::Reads
            }
            Op::Set { .. }
            | Op::Store(..)
            | Op::MatrixStore(..)
            | Op::Barrier(_)
            | Op::Check(..)
            | Op::Report(_)
            | Op::If { .. }
            | Op::Block(..)
            | Op::Loop(..)
            | Op::Break(_)
            | Op::Return => Effect::Writes,
            Op::Intrinsic(call) => call.effect(),
        }
    }

    /// Whether the result follows from the operands alone, and nothing else happens.
    pub fn is_pure(&self) -> bool {
        self.effect() == Effect::Pure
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
            Op::MatrixLoad(memory) | Op::MatrixStore(memory, _) => Some(&memory.access),
            Op::Intrinsic(call) => call.access.as_ref(),
            _ => None,
        }
    }

    /// Like [`Op::access`], with the right to change it.
    pub fn access_mut(&mut self) -> Option<&mut Access> {
        match self {
            Op::Load(access) | Op::Store(access, _) => Some(access),
            Op::MatrixLoad(memory) | Op::MatrixStore(memory, _) => Some(&mut memory.access),
            Op::Intrinsic(call) => call.access.as_mut(),
            _ => None,
        }
    }

    /// Puts a guard on the operation's access, if it has one.
    pub fn set_guard(&mut self, guard: Value) {
        if let Some(access) = self.access_mut() {
            access.guard = Some(guard);
        }
    }
}
