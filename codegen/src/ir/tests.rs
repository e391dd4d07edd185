//! Tests of the printer and the verifier.

use super::{
    draft::Draft,
    text::{assert_ir, examples, listing, parse},
    *,
};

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
fn every_form_of_instruction_prints_as_it_was_parsed() {
    let text = "\
shared s0: 32 bytes
var v0: [f64; 3]
table v1: [i8; 2] = [7_i8, 200_i8]
%0: i32 = workgroup_count.2
v0[%0] = -1.5_f64
%1: i8 = v1[%0]
%2: i64 = convert.signed %1
%3: i64 = and %2, 0x8000000000000000_i64
%4: i32x2 = pack %0, -4
%5: i32 = %4.1
%6: bool = slt %5, 0x80000000
%7: i32 = select %6, %5, 1
%8: i32 = shuffle %7, 0
%9: f32 = load s0[%8] align 4 if %6
%10: f32 = mul_add %9, %9, inf_f32
%11: a<f16, 8x16, workgroup> = matrix.load p0[%3] align 16 columnmajor(%0)
block '0 {
  %12: bool = any %6
  if %12 {
    break '0
  } else {
    matrix.store p2[0] align 2 packed(64), %11 if %6
  }
  check %6 else fault 1
  barrier.subgroup
}
atomic { op: store, ordering: relaxed, reach: device } p2[8] align 4, %0 if %6
report 1
return
";
    assert_eq!(listing(&parse(text)), text);
}

#[test]
fn the_example_of_the_ir_is_valid() {
    let example = &examples(include_str!("mod.rs"))[0];
    let (_parameters, rest) = example.split_once("param p3: i64").unwrap();
    let body = rest.trim_end().strip_suffix('}').unwrap();
    assert_ir(&parse(body), body);
}

#[test]
#[should_panic(expected = "found:")]
fn text_with_its_names_swapped_does_not_match() {
    let kernel = parse("%x: i32 = lane\n %y: i32 = p4\n %z: i32 = sub %x, %y");
    assert_ir(
        &kernel,
        "%x: i32 = lane\n %y: i32 = p4\n %z: i32 = sub %y, %x",
    );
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
    rejects("not last", |d, _| {
        d.run(Op::Return);
        d.run(Op::Return);
    });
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
