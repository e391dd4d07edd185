//! Writes IR exactly as it is told to. The compiler's builder folds as it goes, and the oracle must
//! share none of its mistakes.

use spirl_codegen::ir::{
    Binary, Block, Compare, Convert, Inst, Kernel, Label, Location, Op, Type, Unary, Value, Var,
    eval,
};

pub struct Writer {
    pub kernel: Kernel,
    /// The blocks that are open, from the kernel's body inwards.
    blocks: Vec<Block>,
    /// The position that the next instructions get.
    pub at: Location,
}

impl Writer {
    pub fn new(kernel: Kernel, at: Location) -> Self {
        Self {
            kernel,
            blocks: vec![Block::new()],
            at,
        }
    }

    pub fn finish(mut self) -> Kernel {
        self.kernel.body = self.close();
        self.kernel
    }

    pub fn open(&mut self) {
        self.blocks.push(Block::new());
    }

    pub fn close(&mut self) -> Block {
        self.blocks.pop().expect("a block is open")
    }

    /// Whether the current block ends in a `break` or a `return`.
    pub fn has_left(&self) -> bool {
        let last = self.blocks.last().and_then(|block| block.last());
        last.is_some_and(|inst| inst.op.is_terminator())
    }

    fn push(&mut self, result: Option<Value>, op: Op) {
        if !self.has_left() {
            let inst = Inst {
                result,
                op,
                at: self.at,
            };
            self.blocks.last_mut().expect("a block is open").push(inst);
        }
    }

    pub fn effect(&mut self, op: Op) {
        self.push(None, op);
    }

    pub fn op(&mut self, ty: Type, op: Op) -> Value {
        let result = self.kernel.add_value(ty, None);
        self.push(Some(result), op);
        result
    }

    pub fn ty(&self, value: Value) -> Type {
        self.kernel.ty(value)
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.kernel.add_value(ty, Some(bits & ty.mask()))
    }

    pub fn word(&mut self, bits: u64) -> Value {
        self.constant(Type::I32, bits)
    }

    pub fn float(&mut self, ty: Type, number: f64) -> Value {
        self.constant(ty, eval::float_bits(ty, number))
    }

    pub fn unary(&mut self, op: Unary, x: Value) -> Value {
        self.op(self.ty(x), Op::Unary(op, x))
    }

    pub fn binary(&mut self, op: Binary, x: Value, y: Value) -> Value {
        self.op(self.ty(x), Op::Binary(op, x, y))
    }

    /// An operation whose right operand is a constant of the left one's type.
    pub fn immediate(&mut self, op: Binary, x: Value, bits: u64) -> Value {
        let y = self.constant(self.ty(x), bits);
        self.binary(op, x, y)
    }

    pub fn compare(&mut self, op: Compare, x: Value, y: Value) -> Value {
        self.op(Type::Bool, Op::Compare(op, x, y))
    }

    pub fn compare_immediate(&mut self, op: Compare, x: Value, bits: u64) -> Value {
        let y = self.constant(self.ty(x), bits);
        self.compare(op, x, y)
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.op(self.ty(then), Op::Select([condition, then, otherwise]))
    }

    /// Converts a value, unless it has that type already.
    pub fn convert(&mut self, op: Convert, x: Value, ty: Type) -> Value {
        if self.ty(x) == ty {
            x
        } else {
            self.op(ty, Op::Convert(op, x))
        }
    }

    /// Extends an integer with zeros, or drops its high bits.
    pub fn resize(&mut self, x: Value, ty: Type) -> Value {
        self.convert(Convert::Unsigned, x, ty)
    }

    /// Declares a plain variable.
    pub fn local(&mut self, first: Value) -> Var {
        let var = self.kernel.add_var(self.ty(first), 1);
        self.set(var, first);
        var
    }

    pub fn get(&mut self, var: Var) -> Value {
        let index = self.word(0);
        self.op(self.kernel.vars[var.index()].ty, Op::Get { var, index })
    }

    pub fn set(&mut self, var: Var, value: Value) {
        let index = self.word(0);
        self.effect(Op::Set { var, index, value });
    }

    /// Ends the current block as the arm of an `if` that has no other.
    pub fn close_when(&mut self, condition: Value) {
        let then = self.close();
        self.effect(Op::If {
            condition,
            then,
            otherwise: Block::new(),
        });
    }

    pub fn break_if(&mut self, condition: Value, label: Label) {
        self.open();
        self.effect(Op::Break(label));
        self.close_when(condition);
    }
}
