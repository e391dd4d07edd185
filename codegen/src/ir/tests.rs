//! Tests of the printer and the verifier, and a way to write IR by hand.

use super::*;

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

    pub(crate) fn value(&mut self, ty: Type, op: Op) -> Value {
        let result = self.0.add_value(ty, None);
        self.0.body.push(Inst {
            result: Some(result),
            op,
            at: Location::NONE,
        });
        result
    }

    pub(crate) fn run(&mut self, op: Op) {
        self.0.body.push(Inst {
            result: None,
            op,
            at: Location::NONE,
        });
    }

    pub(crate) fn shared(&mut self, bytes: u32) -> Root {
        self.0.shared.push(Shared::new(bytes, Location::NONE));
        Root::Shared(self.0.shared.len() as u32 - 1)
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

#[test]
fn text_is_numbered_in_order_of_appearance() {
    let mut d = Draft::new();
    let _unused = d.0.add_var(Type::F64, 9);
    let counter = d.0.add_var(Type::I32, 1);
    d.0.add_label();
    let index = d.int(0);
    let step = d.int(-4i32 as u32);
    let half = d.constant(Type::F32, 0.5f32.to_bits().into());
    d.labelled(Op::Loop, |d, label| {
        let offset = d.value(
            Type::I32,
            Op::Get {
                var: counter,
                index,
            },
        );
        let done = d.value(Type::Bool, Op::Compare(Compare::Eq, offset, index));
        d.run(Op::Store(
            Access {
                root: Root::Buffer(2),
                offset,
                align: 4,
                guard: Some(done),
            },
            half,
        ));
        d.when(done, |d| d.run(Op::Break(label)));
        let value = d.value(Type::I32, Op::Binary(Binary::Add, offset, step));
        d.run(Op::Set {
            var: counter,
            index,
            value,
        });
    });
    assert_eq!(verify(&d.0), Ok(()));
    let expected = "\
kernel test, workgroup [32, 1, 1] {
  param p0: &[4 bytes]
  param p1: i64
  param p2: &mut [4 bytes]
  param p3: i64
  param p4: i32
  var v0: i32
  loop '0 {
    %0: i32 = v0
    %1: bool = eq %0, 0
    store p2[%0] align 4, 0.5_f32 if %1
    if %1 {
      break '0
    }
    %2: i32 = add %0, -4
    v0 = %2
  }
}
";
    assert_eq!(d.0.to_string(), expected);
}

#[test]
fn verifier_rejects_each_broken_invariant() {
    #[track_caller]
    fn rejects<T>(reason: &str, fill: impl FnOnce(&mut Draft, Value) -> T) {
        let mut d = Draft::new();
        let x = d.value(Type::I32, Op::Param(4));
        fill(&mut d, x);
        let error = verify(&d.0).expect_err(reason);
        assert!(error.contains(reason), "{error}\n{}", d.0);
    }
    rejects("not visible", |d, _| d.run(Op::Report(Value(99))));
    rejects("not visible", |d, x| {
        let mut inner = x;
        d.labelled(Op::Block, |d, _| inner = d.value(Type::I32, Op::Param(4)));
        d.run(Op::Report(inner));
    });
    rejects("defined twice", |d, _| d.0.body.push(d.0.body[0].clone()));
    rejects("does not fit i8", |d, _| d.constant(Type::I8, 256));
    rejects("(i32, i32) -> i32", |d, x| {
        d.value(Type::I32, Op::Binary(Binary::FAdd, x, x))
    });
    rejects("(i32) -> nothing", |d, x| d.run(Op::Unary(Unary::Not, x)));
    rejects("(i32) -> i16", |d, x| {
        d.value(Type::I16, Op::Convert(Convert::Signed, x))
    });
    rejects("wrong types", |d, x| d.when(x, |_| {}));
    rejects("not in scope", |d, _| {
        let label = d.labelled(Op::Block, |_, _| {});
        d.run(Op::Break(label));
    });
    rejects("two constructs", |d, _| {
        d.labelled(Op::Block, |d, label| d.run(Op::Loop(label, Vec::new())))
    });
    rejects("not last", |d, _| (d.run(Op::Return), d.run(Op::Return)));
    rejects("out of range", |d, _| {
        let var = d.0.add_var(Type::I32, 2);
        let index = d.int(2);
        d.value(Type::I32, Op::Get { var, index })
    });
    rejects("a table is set", |d, x| {
        let var = d.table(Type::I32, &[1, 2]);
        d.run(Op::Set {
            var,
            index: x,
            value: x,
        });
    });
    let at = |root, offset, align| Access {
        root,
        offset,
        align,
        guard: None,
    };
    rejects("read-only", |d, x| {
        d.run(Op::Store(at(Root::Buffer(0), x, 4), x))
    });
    rejects("not a buffer", |d, x| {
        d.run(Op::Store(at(Root::Buffer(1), x, 4), x))
    });
    rejects("not an alignment", |d, x| {
        d.run(Op::Store(at(Root::Buffer(2), x, 12), x))
    });
    rejects("not a scalar", |d, _| d.value(Type::I64, Op::Param(0)));
    rejects("fault 0", |d, x| d.run(Op::Check(x, 0)));
    rejects("multiple of 16", |d, _| d.shared(20));
}
