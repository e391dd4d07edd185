//! The simulator on IR built by hand.

use crate::{Error, JUNK, ReportKind::*};
use half::f16;
use spirl_codegen::ir::{Type::*, *};

mod builder;

use builder::Builder;

const OUT: Root = Root::Buffer(0);
const JUNK32: u32 = JUNK as u32;

fn matrix(component: Component, role: Role, rows: u16, columns: u16) -> Type {
    Matrix(MatrixType {
        component,
        role,
        rows,
        columns,
        scope: spirl_codegen::ir::Scope::Subgroup,
    })
}

/// Asserts why a kernel of 64 invocations, on a slice of 64 words, is stopped.
#[track_caller]
fn assert_stopped(kind: crate::ReportKind, text: &str, build: impl FnOnce(&mut Builder)) {
    let mut b = Builder::new(64, Some(32));
    build(&mut b);
    match b.launch(1, &[0; 64]) {
        Err(Error::Report(report)) => assert!(
            report.kind() == kind && report.to_string().contains(text),
            "{report}"
        ),
        other => panic!("{other:?}"),
    }
}

#[test]
fn lanes_leave_loops_one_by_one_and_meet_again() {
    for width in [None, Some(4), Some(128)] {
        let mut b = Builder::new(if width.is_some() { 128 } else { 45 }, width);
        let id = b.id();
        let index = b.int(0);
        let var = b.kernel.add_var(I32, 1);
        let outer = b.kernel.add_label();
        let inner = b.kernel.add_label();
        b.run(Op::Set {
            var,
            index,
            value: index,
        });
        let add = |b: &mut Builder, amount| {
            let old = b.value(I32, Op::Get { var, index });
            let value = b.with(Binary::Add, old, amount);
            b.run(Op::Set { var, index, value });
            value
        };
        let body = b.block(|b| {
            let limit = b.with(Binary::Mul, id, 2);
            let body = b.block(|b| {
                let sum = add(b, 3);
                let more = b.value(Bool, Op::Compare(Compare::ULt, sum, limit));
                let small = b.below(sum, 200);
                b.branch(
                    small,
                    |b| b.branch(more, |_| {}, |b| b.run(Op::Break(inner))),
                    |b| b.run(Op::Break(outer)),
                );
                add(b, 0);
            });
            b.run(Op::Loop(inner, body));
            add(b, 1000);
        });
        b.run(Op::Block(outer, body));
        b.run(Op::Barrier(Scope::Workgroup));
        b.in_first(1, |b| b.run(Op::Return));
        let sum = add(&mut b, 0);
        b.output(id, sum);

        let len = b.kernel.workgroup[0];
        let expected = (0..len).map(|id| match (2 * id).next_multiple_of(3) {
            0 => 0,
            200.. => 201,
            sum => sum + 1000,
        });
        assert_eq!(b.words(len as usize), expected.collect::<Vec<_>>());
    }
}

#[test]
fn stale_bits_in_inactive_lanes_do_not_steer_a_branch() {
    let mut b = Builder::new(4, None);
    let id = b.id();
    let index = b.int(0);
    let var = b.kernel.add_var(Bool, 1);
    let value = b.below(id, 0);
    let high = b.value(Bool, Op::Compare(Compare::ULt, index, id));
    b.run(Op::Set { var, index, value });
    let then = |b: &mut Builder| {
        b.with(Binary::Or, id, u32::MAX);
        let condition = b.value(Bool, Op::Get { var, index });
        b.branch(condition, |_| {}, |b| b.output(id, id));
    };
    b.branch(high, then, |_| {});
    assert_eq!(b.words(4), [0, 1, 2, 3]);
}

#[test]
fn barriers_order_workgroup_memory_which_starts_as_junk() {
    let mut b = Builder::new(64, None);
    b.kernel.shared.push(Shared::new(256, Location::NONE));
    let id = b.id();
    let group = b.value(I32, Op::Builtin(Builtin::WorkgroupId(0)));
    let mine = b.word(Root::Shared(0), id);
    let first = b.below(group, 1);
    b.run(Op::Store(
        Access {
            guard: Some(first),
            ..mine
        },
        id,
    ));
    b.run(Op::Barrier(Scope::Workgroup));
    let mirror = b.with(Binary::Xor, id, 63);
    let theirs = b.word(Root::Shared(0), mirror);
    let value = b.value(I32, Op::Load(theirs));
    let base = b.with(Binary::Mul, group, 64);
    let index = b.value(I32, Op::Binary(Binary::Add, base, id));
    b.output(index, value);
    assert_eq!(
        b.launch(2, &[0; 128]).unwrap().0,
        (0..64).rev().chain([JUNK32; 64]).collect::<Vec<_>>()
    );
    assert_eq!(b.launch(0, &[]), Ok((vec![], None)));
}

#[test]
fn unspecified_values_are_junk() {
    let mut b = Builder::new(1, None);
    let index = b.int(0);
    let far = b.int(1000);
    let var = b.kernel.add_var(I32, 1);
    let guarded = Access {
        guard: Some(b.below(far, 0)),
        ..b.word(OUT, far)
    };
    let values = [
        b.value(I32, Op::Get { var, index }),
        b.with(Binary::Shl, far, 32),
        b.value(I32, Op::Load(guarded)),
    ];
    for (value, index) in values.into_iter().zip(0..) {
        let index = b.int(index);
        b.output(index, value);
    }
    assert_eq!(b.words(3), [JUNK32; 3]);
}

#[test]
fn vectors_pass_through_arrays_and_memory() {
    let mut b = Builder::new(2, None);
    let id = b.id();
    let var = b.kernel.add_var(I32x4, 2);
    let start = b.with(Binary::Mul, id, 16);
    let access = Access {
        root: OUT,
        offset: b.with(Binary::Add, start, 4),
        align: 16,
        guard: None,
    };
    let value = b.value(I32x4, Op::Load(access));
    b.run(Op::Set {
        var,
        index: id,
        value,
    });
    let vector = b.value(I32x4, Op::Get { var, index: id });
    let mut words: Vec<_> = [3, 2, 1]
        .map(|word| b.value(I32, Op::Extract(vector, word)))
        .into();
    let table = b.kernel.add_var(I32, 2);
    b.kernel.vars[table.index()].table = Some(vec![70, 71]);
    words.push(b.value(
        I32,
        Op::Get {
            var: table,
            index: id,
        },
    ));
    let packed = b.value(I32x4, Op::Pack(words));
    b.run(Op::Store(access, packed));
    assert_eq!(
        b.launch(1, &[0, 1, 2, 3, 4, 5, 6, 7, 8]).unwrap().0,
        [0, 4, 3, 2, 70, 8, 7, 6, 71]
    );
}

#[test]
fn votes_shuffles_and_reports_see_active_lanes_only() {
    let mut b = Builder::new(8, Some(4));
    let id = b.id();
    b.in_first(6, |b| {
        let lane = b.value(I32, Op::Builtin(Builtin::Lane));
        let high = b.with(Binary::And, lane, 2);
        let lane = b.with(Binary::Xor, lane, 1);
        let zero = b.int(0);
        let high = b.value(Bool, Op::Compare(Compare::Ne, high, zero));
        let any = b.value(Bool, Op::Any(high));
        let other = b.value(I32, Op::Shuffle { value: id, lane });
        let value = b.value(I32, Op::Select([any, other, id]));
        b.output(id, value);
        b.branch(high, |b| b.run(Op::Report(id)), |_| {});
    });
    b.run(Op::Barrier(Scope::Workgroup));
    b.run(Op::Report(id));
    assert_eq!(
        b.launch(1, &[9; 8]),
        Ok((vec![1, 0, 3, 2, 4, 5, 9, 9], Some(2)))
    );
}

#[test]
fn matrices_multiply_in_both_layouts() {
    let half = |x| u32::from(f16::from_f32(x).to_bits());
    let halves = |[low, high]: [f32; 2]| half(low) | half(high) << 16;
    let floats = [
        [1., 2.],
        [3., 4.],
        [-1., 0.],
        [0., 2.],
        [1., 1.],
        [1., 1.],
        [0., 1.],
        [0., -1.],
    ]
    .map(halves);
    let bytes = [
        [1, 2, 3, 4],
        [0; 4],
        [-1, 0, 0, 2],
        [0; 4],
        [1, 1, 1, 1],
        [0; 4],
        [0, 1, 0, -1],
        [0; 4],
    ];
    let bytes = bytes.map(|word| u32::from_le_bytes(word.map(|byte: i8| byte as u8)));
    let product = [10, -2, 1, -2];
    for (input, sum, words, one, expected) in [
        (
            Component::F16,
            Component::F32,
            floats,
            1f32.to_bits(),
            product.map(|x| (x as f32 + 1.).to_bits()),
        ),
        (
            Component::I8,
            Component::I32,
            bytes,
            1,
            product.map(|x| (x + 1) as u32),
        ),
    ] {
        let mut b = Builder::new(32, Some(32));
        let left = b.tile(0, Layout::RowMajor, 8);
        let right = b.tile(16, Layout::ColumnMajor, 8);
        let x = b.value(matrix(input, Role::A, 2, 4), Op::MatrixLoad(left));
        let y = b.value(matrix(input, Role::B, 4, 2), Op::MatrixLoad(right));
        let ty = matrix(sum, Role::Accumulator, 2, 2);
        let one = b.kernel.add_value(Type::of(sum), Some(one.into()));
        let value = b.value(ty, Op::MatrixSplat(one));
        let var = b.kernel.add_var(ty, 2);
        let index = b.int(1);
        b.run(Op::Set { var, index, value });
        let z = b.value(ty, Op::Get { var, index });
        let result = b.value(ty, Op::MatrixMulAdd([x, y, z]));
        let out = b.tile(0, Layout::RowMajor, 8);
        b.run(Op::MatrixStore(out, result));
        assert_eq!(b.launch(1, &words).unwrap().0[..4], expected);
    }
}

#[test]
fn matrices_round_when_converted_and_keep_their_bits_when_moved() {
    let mut b = Builder::new(32, Some(32));
    let wide = matrix(Component::F32, Role::A, 1, 2);
    let narrow = matrix(Component::F16, Role::A, 1, 2);
    let first = b.tile(0, Layout::RowMajor, 8);
    let third = b.tile(8, Layout::RowMajor, 8);
    let fourth = b.tile(12, Layout::RowMajor, 8);
    let moved = b.value(narrow, Op::MatrixLoad(third));
    b.run(Op::MatrixStore(fourth, moved));
    let loaded = b.value(wide, Op::MatrixLoad(first));
    let rounded = b.value(narrow, Op::Convert(Convert::Float, loaded));
    b.run(Op::MatrixStore(third, rounded));
    let words = b
        .launch(1, &[2049f32.to_bits(), 2051f32.to_bits(), 0xfc01_0001, 0])
        .unwrap()
        .0;
    assert_eq!(words[2..], [0x6802_6800, 0xfc01_0001]);
}

#[test]
fn arguments_must_fit_the_kernel() {
    assert_stopped(Undefined, "as `&mut`", |b| {
        b.kernel.params[0] = Param::Buffer {
            writable: false,
            element_bytes: 4,
        };
        let id = b.id();
        b.output(id, id);
    });
    let mut b = Builder::new(8, None);
    b.kernel.params[0] = Param::Scalar(I32);
    assert!(matches!(b.launch(1, &[0; 8]), Err(Error::Invalid { .. })));
}

#[test]
fn undefined_scalar_operations_are_errors() {
    for (a, divisor, text) in [(1, 0, "divides by zero"), (1 << 31, u32::MAX, "by -1")] {
        assert_stopped(Undefined, text, |b| {
            let a = b.int(a);
            b.with(Binary::SDiv, a, divisor);
        });
    }
    assert_stopped(OutOfBounds, "of a local array of 40", |b| {
        let index = b.id();
        let var = b.kernel.add_var(I32, 40);
        b.value(I32, Op::Get { var, index });
    });
    assert_stopped(Undefined, "address is not a multiple of 8", |b| {
        let offset = b.int(0);
        b.value(
            I32,
            Op::Load(Access {
                root: OUT,
                offset,
                align: 8,
                guard: None,
            }),
        );
    });
}

#[test]
fn the_halves_of_split_barriers_must_alternate() {
    use intrinsic::Sync::{Arrive, Wait};
    for (halves, text) in [
        ([Arrive, Wait, Wait], "without having arrived"),
        ([Arrive, Arrive, Wait], "arrives again"),
    ] {
        assert_stopped(DivergentBarrier, text, |b| {
            for half in halves {
                b.run(Intrinsic::Sync(half).call(None, []));
            }
        });
    }
}

#[test]
fn bad_tiles_are_errors() {
    let load = |kind, text, lanes, change: fn(&mut Builder, &mut MatrixAccess)| {
        assert_stopped(kind, text, |b| {
            let mut tile = b.tile(0, Layout::RowMajor, 32);
            change(b, &mut tile);
            b.in_first(lanes, |b| {
                _ = b.value(matrix(Component::F32, Role::A, 8, 8), Op::MatrixLoad(tile))
            });
        })
    };
    load(DivergentMatrix, "only lanes 0..31", 31, |_, _| {});
    load(MismatchedOperand, "another stride", 32, |b, tile| {
        tile.stride = b.id()
    });
    load(Undefined, "its stride is 2 bytes", 32, |b, tile| {
        tile.stride = b.int(2)
    });
    load(OutOfBounds, "has 64 elements", 32, |b, tile| {
        tile.access.offset = b.int(4)
    });
}
