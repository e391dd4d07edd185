//! A program under construction, and terms that add to it by being used in Rust expressions.

use std::cell::{Cell, RefCell};
use std::ops;

use spirl_codegen::ir::{Binary, Compare, Convert, Type, Unary};

use crate::program::{Definition, Name, Operand, Operation, Statement};

/// Its methods take `&self`, so that expressions of [`Term`]s can nest.
pub struct Draft {
    /// The blocks that are open, from the program's body inwards.
    blocks: RefCell<Vec<Vec<Statement>>>,
    names: Cell<u32>,
}

impl Draft {
    pub fn new() -> Self {
        Self {
            blocks: RefCell::new(Vec::new()),
            names: Cell::new(0),
        }
    }

    pub fn open(&self) {
        self.blocks.borrow_mut().push(Vec::new());
    }

    pub fn close(&self) -> Vec<Statement> {
        self.blocks.borrow_mut().pop().expect("a block is open")
    }

    pub fn push(&self, statement: Statement) {
        self.blocks
            .borrow_mut()
            .last_mut()
            .expect("a block is open")
            .push(statement);
    }

    /// Makes the statement that was added last a checked one.
    pub fn check_last(&self) {
        let mut blocks = self.blocks.borrow_mut();
        let last = blocks.last_mut().and_then(|block| block.last_mut());
        last.expect("a statement was added").is_checked = true;
    }

    /// A name that nothing defines yet.
    pub fn name(&self, ty: Type) -> Definition {
        let name = Name(self.names.replace(self.names.get() + 1));
        Definition { name, ty }
    }

    pub fn term(&self, operand: Operand) -> Term<'_> {
        Term {
            draft: self,
            operand,
        }
    }

    pub fn constant(&self, ty: Type, bits: u64) -> Term<'_> {
        self.term(Operand::constant(ty, bits))
    }

    pub fn word(&self, bits: u64) -> Term<'_> {
        self.constant(Type::I32, bits)
    }

    pub fn effect(&self, operation: Operation, operands: &[Term<'_>]) {
        self.push(statement(None, operation, operands));
    }

    pub fn value(&self, ty: Type, operation: Operation, operands: &[Term<'_>]) -> Term<'_> {
        let result = self.name(ty);
        self.push(statement(Some(result), operation, operands));
        self.term(Operand::Named(result))
    }
}

pub fn statement(
    result: Option<Definition>,
    operation: Operation,
    operands: &[Term<'_>],
) -> Statement {
    Statement {
        result,
        operation,
        is_checked: false,
        operands: operands.iter().map(|term| term.operand).collect(),
        blocks: Vec::new(),
    }
}

/// An operand. Its integer operators are the unsigned ones.
#[derive(Clone, Copy)]
pub struct Term<'d> {
    draft: &'d Draft,
    pub operand: Operand,
}

/// A right operand: a term, or the bits of a constant of the left operand's type.
pub trait Right<'d> {
    fn beside(self, left: Term<'d>) -> Term<'d>;
}

impl<'d> Right<'d> for Term<'d> {
    fn beside(self, _: Term<'d>) -> Term<'d> {
        self
    }
}

impl<'d> Right<'d> for u64 {
    fn beside(self, left: Term<'d>) -> Term<'d> {
        left.like(self)
    }
}

impl<'d> Term<'d> {
    pub fn ty(self) -> Type {
        self.operand.ty()
    }

    pub fn bits(self) -> u64 {
        self.ty().bits().into()
    }

    /// A constant of its type.
    pub fn like(self, bits: u64) -> Self {
        self.draft.constant(self.ty(), bits)
    }

    pub fn unary(self, op: Unary) -> Self {
        self.draft.value(self.ty(), Operation::Unary(op), &[self])
    }

    pub fn binary(self, op: Binary, right: impl Right<'d>) -> Self {
        self.draft.value(
            self.ty(),
            Operation::Binary(op),
            &[self, right.beside(self)],
        )
    }

    pub fn compare(self, op: Compare, right: impl Right<'d>) -> Self {
        self.draft.value(
            Type::Bool,
            Operation::Compare(op),
            &[self, right.beside(self)],
        )
    }

    pub fn equals(self, right: impl Right<'d>) -> Self {
        self.compare(Compare::Eq, right)
    }

    pub fn is_below(self, right: impl Right<'d>) -> Self {
        self.compare(Compare::ULt, right)
    }

    pub fn is_negative(self) -> Self {
        self.compare(Compare::SLt, 0)
    }

    /// `then` where this condition holds, and `otherwise` elsewhere.
    pub fn select(self, then: Self, otherwise: impl Right<'d>) -> Self {
        self.draft.value(
            then.ty(),
            Operation::Select,
            &[self, then, otherwise.beside(then)],
        )
    }

    pub fn convert(self, op: Convert, ty: Type) -> Self {
        if self.ty() == ty {
            self
        } else {
            self.draft.value(ty, Operation::Convert(op), &[self])
        }
    }

    /// Extends an integer with zeros, or drops its high bits.
    pub fn resize(self, ty: Type) -> Self {
        self.convert(Convert::Unsigned, ty)
    }

    /// Extends an integer's sign, or drops its high bits.
    pub fn resize_signed(self, ty: Type) -> Self {
        if ty.bits() > self.ty().bits() {
            self.convert(Convert::Signed, ty)
        } else {
            self.resize(ty)
        }
    }
}

macro_rules! operators {
    ($($trait:ident::$method:ident is $op:ident,)*) => {$(
        impl<'d, R: Right<'d>> ops::$trait<R> for Term<'d> {
            type Output = Self;

            fn $method(self, right: R) -> Self {
                self.binary(Binary::$op, right)
            }
        }
    )*};
}

operators! {
    Add::add is Add,
    Sub::sub is Sub,
    Mul::mul is Mul,
    Div::div is UDiv,
    Rem::rem is URem,
    BitAnd::bitand is And,
    BitOr::bitor is Or,
    BitXor::bitxor is Xor,
    Shl::shl is Shl,
    Shr::shr is UShr,
}

impl ops::Not for Term<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Unary::Not)
    }
}

impl ops::Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.like(0) - self
    }
}
