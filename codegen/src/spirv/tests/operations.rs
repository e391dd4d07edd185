//! Operations, memory, arguments and capabilities.

use rspirv::spirv::MemorySemantics as Semantics;
use spirl_targets::{Features, Target};

use super::{checked, emit, lines};
use crate::CompileErrorKind;
use crate::ir::draft::Draft;
use crate::ir::intrinsic::Atomic;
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
    if !valid {
        d.0.body.pop();
    }
    valid
}

/// Adds an operation on each of `values`, with each type of result that the verifier takes.
fn on_every_type(d: &mut Draft, values: &[Value], op: impl Fn(Value) -> Op) {
    let mut is_valid_on_any = false;
    for &operand in values {
        for &like_result in values {
            is_valid_on_any |= attempt(d, d.0.ty(like_result), op(operand));
        }
    }
    assert!(is_valid_on_any, "{:?}", op(values[0]));
}

fn add_arithmetic(d: &mut Draft, values: &[Value]) {
    use {Binary::*, Unary::*};
    let unary = [
        Not,
        CountOnes,
        ReverseBits,
        HighestBit,
        FNeg,
        FAbs,
        Floor,
        Ceil,
        Trunc,
        RoundEven,
        Sqrt,
        InverseSqrt,
        Exp2,
        Log2,
        Sin,
        Cos,
    ];
    for op in unary {
        on_every_type(d, values, |x| Op::Unary(op, x));
    }
    let binary = [
        Add, Sub, Mul, UDiv, URem, SDiv, And, Or, Xor, Shl, UShr, SShr, UMin, UMax, SMin, SMax,
        FAdd, FSub, FMul, FDiv, FMin, FMax,
    ];
    for op in binary {
        on_every_type(d, values, |x| Op::Binary(op, x, x));
    }
    on_every_type(d, values, |x| Op::MulAdd([x; 3]));
}

fn add_comparisons_and_conversions(d: &mut Draft, values: &[Value]) {
    use {Compare::*, Convert::*};
    for op in [Eq, Ne, ULt, ULe, SLt, SLe, FEq, FNe, FLt, FLe] {
        on_every_type(d, values, |x| Op::Compare(op, x, x));
    }
    let of_integers = [Unsigned, Signed, Bits, FromUnsigned, FromSigned, FromHalf];
    let of_floats = [Float, ToUnsigned, ToSigned, ToHalf];
    for op in of_integers.into_iter().chain(of_floats) {
        on_every_type(d, values, |x| Op::Convert(op, x));
    }
}

/// Adds a write and a read of a plain variable, of an array, and where it can be of a table.
fn add_variables(d: &mut Draft, value: Value, index: Value) {
    let ty = d.0.ty(value);
    for len in [1, 3] {
        let mut var = d.0.add_var(ty, len);
        d.run(Op::Set { var, index, value });
        if !matches!(ty, I32x2 | I32x4) {
            var = d.table(ty, &vec![ty.mask(); len as usize]);
        }
        d.value(ty, Op::Get { var, index });
    }
}

/// A kernel with every operation that is not on memory or on matrices, on every type that it takes.
fn every_scalar_operation() -> Kernel {
    use Builtin::*;
    let mut draft = Draft::new();
    let d = &mut draft;
    let yes = d.constant(Bool, 1);
    let mut values = IN_MEMORY.map(|ty| load(d, ty)).to_vec();
    values.push(yes);
    let word = d.value(I32, Op::Param(4));

    add_arithmetic(d, &values);
    add_comparisons_and_conversions(d, &values);
    on_every_type(d, &values, |x| Op::Select([yes, x, x]));
    on_every_type(d, &values, |x| Op::Pack(vec![x; 2]));
    on_every_type(d, &values, |x| Op::Pack(vec![x; 4]));
    on_every_type(d, &values, |x| Op::Extract(x, 1));
    on_every_type(d, &values, Op::Any);
    on_every_type(d, &values, |value| Op::Shuffle { value, lane: word });
    for builtin in [
        LocalId(0),
        WorkgroupId(1),
        WorkgroupCount(2),
        SubgroupId,
        Lane,
    ] {
        d.value(I32, Op::Builtin(builtin));
    }
    for value in values {
        add_variables(d, value, word);
    }
    d.run(Op::Barrier(Scope::Subgroup));
    d.run(Op::Report(word));
    draft.0
}

/// The numbers of a module's decorations and modes that make floats exact.
#[derive(Debug, Default, PartialEq)]
struct FloatMarks {
    no_contraction: usize,
    preserve: usize,
    nearest: usize,
    exact_default: usize,
}

impl FloatMarks {
    fn of(kernel: &Kernel, target: &Target) -> Self {
        let text = checked(kernel, target);
        let modes = |name| lines(&text, &["OpExecutionMode", name]);
        Self {
            no_contraction: lines(&text, &["NoContraction"]),
            preserve: modes("Preserve"),
            nearest: modes("RoundingModeRTE"),
            exact_default: modes("FPFastMathDefault"),
        }
    }
}

#[test]
fn every_scalar_operation_validates_on_every_type() {
    let mut kernel = every_scalar_operation();
    let newer = Target::simulator();
    let mut older = Target::simulator();
    older.features.exact_floats = false;

    let on_each_result = FloatMarks {
        no_contraction: 40,
        preserve: 6,
        nearest: 3,
        exact_default: 0,
    };
    assert_eq!(FloatMarks::of(&kernel, &older), on_each_result);
    let on_the_entry_point = FloatMarks {
        no_contraction: 0,
        preserve: 3,
        nearest: 3,
        exact_default: 3,
    };
    assert_eq!(FloatMarks::of(&kernel, &newer), on_the_entry_point);

    kernel.fast_math = true;
    let only_for_f16 = FloatMarks {
        preserve: 2,
        nearest: 1,
        ..FloatMarks::default()
    };
    assert_eq!(FloatMarks::of(&kernel, &older), only_for_f16);
    assert_eq!(FloatMarks::of(&kernel, &newer), only_for_f16);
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
        let [far, near] =
            [(OUTPUT, wide), (d.shared(1024), stride)].map(|(root, offset)| MatrixAccess {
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
        let all_signed = [
            "MulAddKHR",
            "A_SIGNED",
            "B_SIGNED",
            "C_SIGNED",
            "RESULT_SIGNED",
        ];
        let signed = lines(&text, &all_signed);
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
        let tile = MatrixAccess {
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
            MatrixAccess {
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
    let vector = id(&format!("OpTypeVector {word} 4"));
    id(&format!("OpTypeArray {vector} {}", constant(144)));
    let stride_in_vectors = format!("{} NonPrivatePointer", constant(9));
    assert_eq!(lines(&text, &["MatrixLoadKHR", &stride_in_vectors]), 2);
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
        let input = d.start(INPUT, 4);
        let output = d.start(OUTPUT, 4);
        for (position, step) in script.char_indices() {
            match step {
                '(' => {
                    d.labelled(Op::Loop, |d, _| fill(d, &script[position + 1..]));
                    return;
                }
                '|' => d.run(Op::Barrier(Scope::Workgroup)),
                'w' => d.run(Op::Store(output, output.offset)),
                'r' => {
                    d.value(I32, Op::Load(output));
                }
                _ => {
                    d.value(I32, Op::Load(input));
                }
            }
        }
    }
    let has_semantics = |script, semantics: Semantics| {
        let mut d = Draft::new();
        fill(&mut d, script);
        let text = checked(&d.0, &Target::vulkan());
        lines(&text, &["OpConstant", &semantics.bits().to_string()]) == 1
    };
    let without_buffers = Semantics::ACQUIRE_RELEASE
        | Semantics::WORKGROUP_MEMORY
        | Semantics::MAKE_AVAILABLE
        | Semantics::MAKE_VISIBLE;
    let with_buffers = without_buffers | Semantics::UNIFORM_MEMORY;
    for script in ["w|r", "r|w", "w|w", "(w|", "(|w", "w(r|"] {
        assert!(has_semantics(script, with_buffers), "{script}");
    }
    for script in ["i|iww", "rw|", "r|r", "w(i|", "|(w"] {
        assert!(has_semantics(script, without_buffers), "{script}");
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
    assert_eq!(layout.fault_record, Some(16));
    assert_eq!(layout.bytes, 32);

    // With one more address, two words go in a buffer, since its own address needs room too.
    load(&mut d, I32);
    let (_, layout) = emit(&d.0, &target).unwrap();
    assert_eq!(
        layout.params,
        [Some((8, 8)), None, None, None, Some((28, 4))]
    );
    let spill = layout.spill.unwrap();
    assert_eq!(spill.params, [None, None, Some((0, 8)), Some((8, 8)), None]);

    target.limits.argument_bytes = 16;
    let error = emit(&d.0, &target).unwrap_err();
    assert_eq!(error.kind(), CompileErrorKind::Limit);
    assert!(error.to_string().contains("in 40 bytes"), "{error}");
}

#[test]
fn a_kernel_has_no_more_parameters_than_a_function_may() {
    let mut d = Draft::new();
    let mut add = |count| {
        for _ in 0..count {
            d.0.params.push(Param::Scalar(I32));
            d.value(I32, Op::Param(d.0.params.len() as u32 - 1));
        }
        let (_, layout) = emit(&d.0, &Target::bmg()).unwrap();
        let spilled_bytes = layout.spill.map(|spill| spill.bytes);
        (layout.arguments.len(), spilled_bytes)
    };
    assert_eq!(add(255), (255, None));
    assert_eq!(add(1), (255, Some(8)));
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
        assert!(error.to_string().contains(reason), "{error}");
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

#[test]
fn a_float_mode_is_declared_for_tied_widths_and_never_for_a_missing_one() {
    let widths = |target: Target, fast_math, mode| {
        let mut draft = Draft::new();
        let half = load(&mut draft, I16);
        draft.value(F32, Op::Convert(Convert::FromHalf, half));
        draft.0.fast_math = fast_math;
        let text = checked(&draft.0, &target);
        let is_declared = |bits: &u32| text.contains(&format!("{mode} {bits}"));
        let declared = [16, 32, 64].into_iter().filter(is_declared);
        declared.collect::<Vec<_>>()
    };
    assert_eq!(widths(Target::nvk(), true, "RoundingModeRTE"), [16]);
    assert_eq!(widths(Target::rdna3(), true, "RoundingModeRTE"), [16, 64]);
    assert_eq!(widths(Target::rdna3(), true, "DenormPreserve"), [16, 64]);
    assert_eq!(widths(Target::arc_b(), true, "DenormPreserve"), [16]);
    let all = [16, 32, 64];
    assert_eq!(widths(Target::arc_b(), true, "RoundingModeRTE"), all);
    assert_eq!(widths(Target::m1(), false, "RoundingModeRTE"), [16, 32]);
}
