//! Operations, memory, arguments and capabilities.

use spirl_targets::{Features, Target};

use super::{checked, emit, lines};
use crate::CompileErrorKind;
use crate::ir::intrinsic::Atomic;
use crate::ir::tests::Draft;
use crate::ir::{Type::*, *};

const INPUT: Root = Root::Buffer(0);
const OUTPUT: Root = Root::Buffer(2);
const IN_MEMORY: [Type; 8] = [I8, I16, I32, I64, F32, F64, I32x2, I32x4];

fn load(d: &mut Draft, ty: Type) -> Value {
    let access = d.start(INPUT, 16);
    d.value(ty, Op::Load(access))
}

fn store(d: &mut Draft, root: Root, value: Value) {
    let access = d.start(root, 16);
    d.run(Op::Store(access, value));
}

fn matrix(component: Component, role: Role) -> Type {
    Matrix(MatrixType {
        component,
        role,
        rows: 16,
        columns: 16,
        scope: Scope::Subgroup,
    })
}

/// Adds the operation if the verifier takes it, so that all that it lets through gets emitted.
fn attempt(d: &mut Draft, ty: Type, op: Op) -> bool {
    d.value(ty, op);
    let valid = verify(&d.0).is_ok();
    d.0.body.truncate(d.0.body.len() - usize::from(!valid));
    valid
}

#[test]
fn every_scalar_operation_validates_on_every_type() {
    let mut d = Draft::new();
    let yes = d.constant(Bool, 1);
    let mut values = IN_MEMORY.map(|ty| (ty, load(&mut d, ty))).to_vec();
    values.push((Bool, yes));
    let x = d.value(I32, Op::Param(4));
    let all = values.clone();
    let mut each = |op: &dyn Fn(Value) -> Op| {
        let pairs = all
            .iter()
            .flat_map(|&(_, a)| all.iter().map(move |&(ty, _)| (ty, a)));
        assert!(
            pairs.filter(|&(ty, a)| attempt(&mut d, ty, op(a))).count() > 0,
            "{:?}",
            op(yes)
        );
    };
    {
        use Unary::*;
        let on_floats = [
            FNeg, FAbs, Floor, Ceil, Trunc, RoundEven, Sqrt, Exp2, Log2, Sin, Cos,
        ];
        [Not, CountOnes, ReverseBits, HighestBit]
            .iter()
            .chain(&on_floats)
            .for_each(|&op| each(&|a| Op::Unary(op, a)));
    }
    {
        use Binary::*;
        let on_ints = [
            Add, Sub, Mul, UDiv, URem, SDiv, And, Or, Xor, Shl, UShr, SShr, UMin, UMax, SMin, SMax,
        ];
        on_ints
            .iter()
            .chain(&[FAdd, FSub, FMul, FDiv, FMin, FMax])
            .for_each(|&op| each(&|a| Op::Binary(op, a, a)));
    }
    {
        use Compare::*;
        [Eq, Ne, ULt, ULe, SLt, SLe, FEq, FNe, FLt, FLe]
            .iter()
            .for_each(|&op| each(&|a| Op::Compare(op, a, a)));
    }
    {
        use Convert::*;
        for op in [
            Unsigned,
            Signed,
            Bits,
            Float,
            FromUnsigned,
            FromSigned,
            ToUnsigned,
            ToSigned,
            FromHalf,
            ToHalf,
        ] {
            each(&|a| Op::Convert(op, a));
        }
    }
    each(&|a| Op::MulAdd([a; 3]));
    each(&|a| Op::Select([yes, a, a]));
    each(&|a| Op::Pack(vec![a; 2]));
    each(&|a| Op::Pack(vec![a; 4]));
    each(&|a| Op::Extract(a, 1));
    each(&Op::Any);
    each(&|value| Op::Shuffle { value, lane: x });
    for builtin in [
        Builtin::LocalId(0),
        Builtin::WorkgroupId(1),
        Builtin::WorkgroupCount(2),
        Builtin::SubgroupId,
    ] {
        d.value(I32, Op::Builtin(builtin));
    }
    d.value(I32, Op::Builtin(Builtin::Lane));
    for (ty, value) in values {
        for len in [1, 3] {
            let var = d.0.add_var(ty, len);
            d.run(Op::Set {
                var,
                index: x,
                value,
            });
            let var = if matches!(ty, I32x2 | I32x4) {
                var
            } else {
                d.table(ty, &vec![ty.mask(); len as usize])
            };
            d.value(ty, Op::Get { var, index: x });
        }
    }
    d.run(Op::Barrier(Scope::Subgroup));
    d.run(Op::Report(x));

    let marks = |kernel: &Kernel, has_defaults| {
        let mut target = Target::simulator();
        target.features.exact_floats = has_defaults;
        let text = checked(kernel, &target);
        let modes = ["Preserve", "RoundingModeRTE", "FPFastMathDefault"]
            .map(|it| lines(&text, &["OpExecutionMode", it]));
        (lines(&text, &["NoContraction"]), modes)
    };
    assert_eq!(
        [marks(&d.0, false), marks(&d.0, true)],
        [(40, [6, 3, 0]), (0, [3, 3, 3])]
    );
    d.0.fast_math = true;
    assert_eq!([marks(&d.0, false), marks(&d.0, true)], [(0, [2, 1, 0]); 2]);
}

#[test]
fn every_type_moves_through_every_memory() {
    let mut d = Draft::new();
    let offset = d.value(I32, Op::Param(4));
    let condition = d.value(Bool, Op::Compare(Compare::Eq, offset, offset));
    for guard in [None, Some(condition)] {
        for narrowest in [1, 2, 4, 8, 16] {
            for root in [d.shared(64), OUTPUT] {
                for ty in IN_MEMORY {
                    let access = Access {
                        root,
                        offset,
                        align: ty.bytes(),
                        guard,
                    };
                    let value = d.value(ty, Op::Load(access));
                    if ty.bytes() >= narrowest {
                        d.run(Op::Store(access, value));
                    }
                }
            }
        }
        let access = Access {
            root: d.shared(16),
            offset,
            align: 4,
            guard,
        };
        let value = d.value(I32, Atomic::relaxed(access, None));
        d.run(Atomic::relaxed(access, Some(value)));
    }
    checked(&d.0, &Target::vulkan());
}

#[test]
fn every_matrix_operation_validates() {
    use Component as C;
    for (input, sum) in [
        (C::F16, C::F16),
        (C::F16, C::F32),
        (C::BF16, C::F32),
        (C::I8, C::I32),
        (C::U8, C::U32),
    ] {
        let mut d = Draft::new();
        let stride = d.value(I32, Op::Param(4));
        let wide = d.value(I64, Op::Param(1));
        let guard = Some(d.value(Bool, Op::Compare(Compare::Eq, wide, wide)));
        let [far, near] = [(OUTPUT, wide), (d.shared(1024), stride)].map(|(root, offset)| Tile {
            access: Access {
                root,
                offset,
                align: 16,
                guard,
            },
            layout: Layout::ColumnMajor,
            stride,
        });
        let types = [
            matrix(input, Role::A),
            matrix(input, Role::B),
            matrix(sum, Role::Accumulator),
        ];
        let all = types.map(|ty| {
            let Matrix(MatrixType { component, .. }) = ty else {
                unreachable!()
            };
            let element = Type::of(component);
            for scalar in [d.constant(element, element.mask()), load(&mut d, element)] {
                let splat = d.value(ty, Op::MatrixSplat(scalar));
                d.run(Op::MatrixStore(near, splat));
            }
            d.value(ty, Op::MatrixLoad(near));
            d.value(ty, Op::MatrixLoad(far))
        });
        let product = d.value(types[2], Op::MatrixMulAdd(all));
        for component in [C::F16, C::BF16, C::F32] {
            attempt(
                &mut d,
                matrix(component, Role::Accumulator),
                Op::Convert(Convert::Float, product),
            );
        }
        d.run(Op::MatrixStore(far, product));
        let text = checked(&d.0, &Target::h100());
        let signed = lines(
            &text,
            &[
                "MulAddKHR",
                "A_SIGNED",
                "B_SIGNED",
                "C_SIGNED",
                "RESULT_SIGNED",
            ],
        );
        assert_eq!(signed, usize::from(input == C::I8));
    }
}

#[test]
fn a_gemm_has_the_form_of_a_hand_written_shader() {
    let mut d = Draft::new();
    let shared = d.shared(16 * 144);
    let _unused = d.shared(16);
    let zero = d.constant(F32, 0);
    let index = d.int(0);
    let stride = d.int(144);
    let n = d.value(I32, Op::Param(4));
    let sum = matrix(Component::F32, Role::Accumulator);
    let var = d.0.add_var(sum, 1);
    let value = d.value(sum, Op::MatrixSplat(zero));
    d.run(Op::Set { var, index, value });
    let done = d.value(Bool, Op::Compare(Compare::Eq, n, index));
    d.labelled(Op::Loop, |d, end| {
        d.when(done, |d| d.run(Op::Break(end)));
        let fetched = load(d, I32x4);
        store(d, shared, fetched);
        d.run(Op::Barrier(Scope::Workgroup));
        let tile = Tile {
            access: d.start(shared, 16),
            layout: Layout::RowMajor,
            stride,
        };
        let [a, b] = [Role::A, Role::B]
            .map(|role| d.value(matrix(Component::F16, role), Op::MatrixLoad(tile)));
        let c = d.value(sum, Op::Get { var, index });
        let value = d.value(sum, Op::MatrixMulAdd([a, b, c]));
        d.run(Op::Set { var, index, value });
    });
    for _ in 0..2 {
        let access = Access {
            guard: Some(done),
            ..d.start(OUTPUT, 16)
        };
        let value = d.value(sum, Op::Get { var, index });
        d.run(Op::MatrixStore(
            Tile {
                access,
                layout: Layout::RowMajor,
                stride: n,
            },
            value,
        ));
    }

    let text = checked(&d.0, &Target::h100());
    let id = |definition: &str| {
        let line = text.lines().find(|line| line.ends_with(definition));
        line.unwrap_or_else(|| panic!("no `{definition}` in\n{text}"))
            .split(' ')
            .next()
            .unwrap()
    };
    let word = id("OpTypeInt 32 0");
    let constant = |value: u32| id(&format!("OpConstant  {word}  {value}"));
    id(&format!(
        "OpTypeArray {} {}",
        id(&format!("OpTypeVector {word} 4")),
        constant(144)
    ));
    assert_eq!(
        lines(
            &text,
            &[
                "MatrixLoadKHR",
                &format!("{} NonPrivatePointer", constant(9))
            ]
        ),
        2
    );
    for once in [
        ["OpVariable", "Workgroup"],
        ["OpLoopMerge", "DontUnroll"],
        ["NonWritable", ""],
        ["SelectionMerge", ""],
    ] {
        assert_eq!(lines(&text, &once), 1, "{once:?} in\n{text}");
    }
    let capabilities: Vec<_> = text
        .lines()
        .filter_map(|line| line.strip_prefix("OpCapability "))
        .collect();
    let expected = "Shader Float16 Int64 DenormPreserve RoundingModeRTE VulkanMemoryModel \
                    PhysicalStorageBufferAddresses CooperativeMatrixKHR FloatControls2";
    assert_eq!(capabilities.join(" "), expected);
}

#[test]
fn a_barrier_orders_buffers_only_between_accesses_to_one_that_is_written() {
    /// `r` and `w` read and write the output, `i` reads the input, `|` is a barrier, and `(` loops
    /// over the rest.
    fn fill(d: &mut Draft, script: &str) {
        let (Some(step), input, output) =
            (script.chars().next(), d.start(INPUT, 4), d.start(OUTPUT, 4))
        else {
            return;
        };
        match step {
            '(' => {
                d.labelled(Op::Loop, |d, _| fill(d, &script[1..]));
                return;
            }
            '|' => d.run(Op::Barrier(Scope::Workgroup)),
            'w' => d.run(Op::Store(output, output.offset)),
            _ => _ = d.value(I32, Op::Load(if step == 'r' { output } else { input })),
        }
        fill(d, &script[1..]);
    }
    let yes = ["w|r", "r|w", "w|w", "(w|", "(|w", "w(r|"].map(|script| (script, true));
    let no = ["i|iww", "rw|", "r|r", "w(i|", "|(w"].map(|script| (script, false));
    for (script, ordered) in yes.into_iter().chain(no) {
        let mut d = Draft::new();
        fill(&mut d, script);
        let semantics = if ordered { 0x6148 } else { 0x6108 };
        assert_eq!(
            lines(
                &checked(&d.0, &Target::vulkan()),
                &["OpConstant", &semantics.to_string()]
            ),
            1,
            "{script}"
        );
    }
}

#[test]
fn arguments_are_packed_and_limited() {
    let mut d = Draft::new();
    checked(&d.0, &Target::vulkan());
    let index = d.value(I32, Op::Param(4));
    let _ = d.value(I64, Op::Param(3));
    store(&mut d, OUTPUT, index);
    d.run(Op::Report(index));
    let mut target = Target::vulkan();
    target.limits.argument_bytes = 32;
    let (_, layout) = emit(&d.0, &target).unwrap();
    assert_eq!(
        layout.params,
        [None, None, Some((0, 8)), Some((8, 8)), Some((28, 4))]
    );
    assert_eq!((layout.fault_record, layout.bytes), (Some(16), 32));

    load(&mut d, I32);
    let error = emit(&d.0, &target).unwrap_err();
    assert_eq!(error.kind(), CompileErrorKind::Limit);
    assert!(error.to_string().contains("take 40 bytes"), "{error}");
}

#[test]
fn a_kernel_has_no_more_parameters_than_a_function_may() {
    let mut d = Draft::new();
    let mut add = |count| {
        for _ in 0..count {
            d.0.params.push(Param::Scalar(I32));
            d.value(I32, Op::Param(d.0.params.len() as u32 - 1));
        }
        emit(&d.0, &Target::bmg())
            .map(drop)
            .map_err(|error| error.to_string())
    };
    assert_eq!(add(255), Ok(()));
    assert!(
        add(1)
            .unwrap_err()
            .contains("are 256 numbers, and SPIR-V allows 255")
    );
}

#[test]
fn what_cannot_be_emitted_is_refused() {
    #[track_caller]
    fn refuses<T>(kind: CompileErrorKind, reason: &str, fill: impl FnOnce(&mut Draft, Value) -> T) {
        let mut d = Draft::new();
        let mut target = Target::vulkan();
        target.features = Features::default();
        target.features.int16 = reason != "`int16`";
        let x = load(&mut d, F32);
        fill(&mut d, x);
        let error = emit(&d.0, &target).unwrap_err();
        assert_eq!(error.kind(), kind);
        assert!(
            error.to_string().contains(reason) && error.to_string().contains("in `test`"),
            "{error}"
        );
    }
    use CompileErrorKind::*;
    refuses(Unsupported, "`int8`", |d, _| load(d, I8));
    refuses(Unsupported, "`int16`", |d, _| load(d, I16));
    refuses(Unsupported, "`float16`", |d, x| {
        d.value(I16, Op::Convert(Convert::ToHalf, x))
    });
    refuses(Unsupported, "`float64`", |d, x| {
        d.value(F64, Op::Convert(Convert::Float, x))
    });
    refuses(Unsupported, "`subgroup_operations`", |d, value| {
        let lane = d.int(0);
        d.value(F32, Op::Shuffle { value, lane })
    });
    refuses(Unsupported, "allocation of its own", |d, _| {
        let root = d.shared(16);
        let narrow = d.constant(I16, 0);
        store(d, root, narrow);
        let access = d.start(root, 4);
        d.value(I32, Atomic::relaxed(access, None))
    });
    refuses(Limit, "65536 entries", |d, _| {
        let var = d.table(I32, &vec![0; 1 << 16]);
        let index = d.int(0);
        d.value(I32, Op::Get { var, index })
    });
    refuses(Internal, "aligned to 2 needs 4", |d, x| {
        let access = d.start(OUTPUT, 2);
        d.run(Op::Store(access, x))
    });
}
