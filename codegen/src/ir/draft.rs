//! Builds IR one instruction at a time, for tests that generate it. Nothing is folded or checked.
//!
//! A test with a fixed input reads better as [text](super::text).

use super::{
    Access, Block, Inst, Kernel, Label, Location, Op, Param, Root, Shared, Type, Value, Var,
};

/// A kernel under construction. Parameter 0 is a read-only buffer, 2 a writable one, and 4 an
/// `I32`.
pub(crate) struct Draft(pub Kernel);

impl Draft {
    pub(crate) fn new() -> Self {
        let buffer = |writable| Param::Buffer {
            writable,
            element_bytes: 4,
        };
        let length = Param::Scalar(Type::I64);
        let params = vec![
            buffer(false),
            length,
            buffer(true),
            length,
            Param::Scalar(Type::I32),
        ];
        Self(Kernel {
            name: "test",
            workgroup: [32, 1, 1],
            params,
            ..Kernel::default()
        })
    }

    pub(crate) fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.0.add_value(ty, Some(bits))
    }

    pub(crate) fn int(&mut self, bits: u32) -> Value {
        self.constant(Type::I32, bits.into())
    }

    /// Adds an instruction that has a result.
    pub(crate) fn value(&mut self, ty: Type, op: Op) -> Value {
        let result = self.0.add_value(ty, None);
        self.0.body.push(Inst::defining(result, op, Location::NONE));
        result
    }

    /// Adds an instruction that has none.
    pub(crate) fn run(&mut self, op: Op) {
        self.0.body.push(Inst::effect(op, Location::NONE));
    }

    pub(crate) fn shared(&mut self, bytes: u32) -> Root {
        self.0.add_shared(Shared::new(bytes, Location::NONE))
    }

    pub(crate) fn table(&mut self, ty: Type, entries: &[u64]) -> Var {
        let var = self.0.add_var(ty, entries.len() as u32);
        self.0.vars[var.index()].table = Some(entries.to_vec());
        var
    }

    /// An unguarded access to the start of `root`.
    pub(crate) fn start(&mut self, root: Root, align: u32) -> Access {
        Access {
            root,
            offset: self.int(0),
            align,
            guard: None,
        }
    }

    /// The instructions that `fill` adds, as a block of their own.
    pub(crate) fn nested(&mut self, fill: impl FnOnce(&mut Self)) -> Block {
        let outer = std::mem::take(&mut self.0.body);
        fill(self);
        std::mem::replace(&mut self.0.body, outer)
    }

    pub(crate) fn when(&mut self, condition: Value, fill: impl FnOnce(&mut Self)) {
        let then = self.nested(fill);
        self.run(Op::If {
            condition,
            then,
            otherwise: Vec::new(),
        });
    }

    /// Adds an `Op::Block` or an `Op::Loop`.
    pub(crate) fn labelled(
        &mut self,
        op: fn(Label, Block) -> Op,
        fill: impl FnOnce(&mut Self, Label),
    ) -> Label {
        let label = self.0.add_label();
        let body = self.nested(|draft| fill(draft, label));
        self.run(op(label, body));
        label
    }
}
