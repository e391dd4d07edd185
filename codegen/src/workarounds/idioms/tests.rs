//! One test for each rule, under the rule's name, and tests of what the rules spare.

use crate::build::testing::{input, kernel, output};
use crate::build::{Builder, Val};
use crate::ir::Type::{F64, I32};
use crate::ir::intrinsic::{Group, Reduction, Span};
use crate::ir::text::{assert_example, assert_ir, assert_pass};
use crate::ir::{Intrinsic, Kernel, Op, verify};

/// What the pass starts every kernel with.
const UNKNOWN_ZERO: &str = "
    %count: i32 = workgroup_count.2
    %zero: i32 = smin %count, 0
";

/// The kernel that `fill` builds, after the pass.
fn hidden(fill: impl FnOnce(&Builder)) -> Kernel {
    let mut kernel = kernel(fill);
    super::run(&mut kernel);
    kernel
}

/// Whether the pass adds anything to a kernel but the two instructions of the unknown zero.
fn hides_something(fill: impl Fn(&Builder)) -> bool {
    let lines = |kernel: Kernel| kernel.to_string().lines().count();
    lines(hidden(&fill)) > lines(kernel(&fill)) + 2
}

/// What the pass makes of some code.
struct Rewrite {
    /// The variables, and then the loads of the operands. The pass leaves these as they are.
    inputs: &'static str,
    before: &'static str,
    /// It may use `%zero`.
    after: &'static str,
}

impl Rewrite {
    #[track_caller]
    fn check(self) {
        let Self {
            inputs,
            before,
            after,
        } = self;
        let (variables, loads) = inputs.split_at(inputs.find('%').unwrap());
        assert_pass(
            super::run,
            &format!("{inputs}\n{before}"),
            &format!("{variables}\n{UNKNOWN_ZERO}\n{loads}\n{after}"),
        );
    }
}

#[test]
fn the_example() {
    assert_example(include_str!("mod.rs"), super::run);
}

#[test]
fn short_shift_by_a_byte() {
    Rewrite {
        inputs: "%x: i16 = load p0[0] align 16",
        before: "%r: i16 = shl %x, 8_i16",
        after: "
            %word: i32 = convert.unsigned %x
            %amount: i32 = xor %zero, 8
            %shifted: i32 = shl %word, %amount
            %hidden: i32 = xor %shifted, %zero
            %r: i16 = convert.unsigned %hidden
            ",
    }
    .check();
}

#[test]
fn short_binary() {
    Rewrite {
        inputs: "%x: i8 = load p0[0] align 16",
        before: "
            %negated: i8 = sub 0_i8, %x
            %halved: i8 = sshr %x, 1_i8
            ",
        after: "
            %unsigned: i32 = convert.unsigned %x
            %difference: i32 = sub 0, %unsigned
            %hidden_difference: i32 = xor %difference, %zero
            %negated: i8 = convert.unsigned %hidden_difference
            %signed: i32 = convert.signed %x
            %half: i32 = sshr %signed, 1
            %hidden_half: i32 = xor %half, %zero
            %halved: i8 = convert.unsigned %hidden_half
            ",
    }
    .check();
}

#[test]
fn short_unary() {
    Rewrite {
        inputs: "%x: i8 = load p0[0] align 16",
        before: "%r: i8 = not %x",
        after: "
            %word: i32 = convert.unsigned %x
            %inverted: i32 = not %word
            %hidden: i32 = add %inverted, %zero
            %r: i8 = convert.unsigned %hidden
            ",
    }
    .check();
}

#[test]
fn short_comparison() {
    Rewrite {
        inputs: "
            %x: i16 = load p0[0] align 16
            %y: i16 = load p0[0] align 16
            ",
        before: "%r: bool = slt %x, %y",
        after: "
            %left: i32 = convert.signed %x
            %right: i32 = convert.signed %y
            %hidden: i32 = xor %left, %zero
            %r: bool = slt %hidden, %right
            ",
    }
    .check();
}

#[test]
fn short_widened_operands() {
    Rewrite {
        inputs: "
            %x: i16 = load p0[0] align 16
            %word: i32 = convert.signed %x
            ",
        before: "%r: i32 = sub 0, %word",
        after: "
            %hidden: i32 = xor %word, %zero
            %r: i32 = sub 0, %hidden
            ",
    }
    .check();
}

#[test]
fn short_swap_in_a_word() {
    Rewrite {
        inputs: "
            %x: i32 = load p0[0] align 16
            %lowered: i32 = ushr %x, 8
            ",
        before: "%r: i32 = shl %x, 8",
        after: "
            %hidden: i32 = xor %x, %zero
            %r: i32 = shl %hidden, 8
            ",
    }
    .check();
}

#[test]
fn half_of_a_swap_is_spared() {
    assert!(!hides_something(|b| output(input(b, I32) * 256)));
}

#[test]
fn short_bit_count() {
    Rewrite {
        inputs: "%x: i32 = load p0[0] align 16",
        before: "%r: i32 = countones %x",
        after: "
            %hidden: i32 = xor %x, %zero
            %r: i32 = countones %hidden
            ",
    }
    .check();
}

#[test]
fn long_comparison() {
    Rewrite {
        inputs: "
            %x: i64 = load p0[0] align 16
            %y: i64 = load p0[0] align 16
            ",
        before: "
            %with_constant: bool = ult %x, 5_i64
            %with_other: bool = eq %x, %y
            ",
        after: "
            %zero64: i64 = convert.unsigned %zero
            %five: i64 = xor %zero64, 5_i64
            %with_constant: bool = ult %x, %five
            %hidden: i64 = xor %x, %zero64
            %with_other: bool = eq %hidden, %y
            ",
    }
    .check();
}

#[test]
fn long_mask() {
    Rewrite {
        inputs: "
            %x: i64 = load p0[0] align 16
            %y: i64 = load p0[0] align 16
            ",
        before: "%r: i64 = and %x, %y",
        after: "
            %both: i64 = and %x, %y
            %zero64: i64 = convert.unsigned %zero
            %r: i64 = xor %both, %zero64
            ",
    }
    .check();
}

#[test]
fn long_extreme() {
    Rewrite {
        inputs: "%x: i64 = load p0[0] align 16",
        before: "
            %greater: i64 = umax %x, 5_i64
            %r: i64 = sub %greater, 5_i64
            ",
        after: "
            %greater: i64 = umax %x, 5_i64
            %zero64: i64 = convert.unsigned %zero
            %hidden: i64 = xor %greater, %zero64
            %r: i64 = sub %hidden, 5_i64
            ",
    }
    .check();
}

#[test]
fn long_halving() {
    Rewrite {
        inputs: "%x: i64 = load p0[0] align 16",
        before: "%r: i64 = ushr %x, 1_i64",
        after: "
            %zero64: i64 = convert.unsigned %zero
            %one: i64 = xor %zero64, 1_i64
            %r: i64 = ushr %x, %one
            ",
    }
    .check();
}

#[test]
fn long_low_word() {
    Rewrite {
        inputs: "
            %x: i64 = load p0[0] align 16
            %next: i64 = add %x, 1_i64
            ",
        before: "
            %byte: i8 = convert.unsigned %x
            %r: i32 = convert.unsigned %next
            ",
        after: "
            %word: i32 = convert.unsigned %x
            %hidden: i32 = add %word, %zero
            %byte: i8 = convert.unsigned %hidden
            %r: i32 = add %hidden, 1
            ",
    }
    .check();
}

#[test]
fn choices_top_bit() {
    Rewrite {
        inputs: "%x: i32 = load p0[0] align 16",
        before: "%r: i32 = sshr %x, 31",
        after: "
            %amount: i32 = xor %zero, 31
            %r: i32 = sshr %x, %amount
            ",
    }
    .check();
}

#[test]
fn choices_selection() {
    Rewrite {
        inputs: "
            %x: i32 = load p0[0] align 16
            %y: i32 = load p0[0] align 16
            %is_negative: bool = slt %y, 0
            ",
        before: "
            %flag: i32 = select %is_negative, 0, 9
            %sign: i32 = select %is_negative, -1, %x
            %spared: i32 = select %is_negative, 9, %x
            ",
        after: "
            %nine: i32 = xor %zero, 9
            %flag: i32 = select %is_negative, 0, %nine
            %minus_one: i32 = not %zero
            %sign: i32 = select %is_negative, %minus_one, %x
            %spared: i32 = select %is_negative, 9, %x
            ",
    }
    .check();
}

#[test]
fn choices_variable_read() {
    Rewrite {
        inputs: "
            var array: [i32; 4]
            %x: i32 = load p0[0] align 16
            ",
        before: "%r: i32 = array[%x]",
        after: "
            %hidden: i32 = xor %x, %zero
            %r: i32 = array[%hidden]
            ",
    }
    .check();
}

#[test]
fn choices_assigned() {
    Rewrite {
        inputs: "
            var array: [i32; 4]
            %x: i32 = load p0[0] align 16
            ",
        before: "array[%x] = -1",
        after: "
            %hidden: i32 = xor %x, %zero
            %minus_one: i32 = not %zero
            array[%hidden] = %minus_one
            ",
    }
    .check();
}

/// A loop that adds 3 to a counter until that equals `end`.
fn count_until<'b>(start: Val<'b>, end: Val<'b>) {
    let b = start.builder;
    let counter = b.var(I32, 1);
    let first = b.u32(0);
    b.set(counter, first, start);
    let label = b.label();
    b.open_loop(None);
    let current = b.get(counter, first);
    b.when(current.eq(end), || b.effect(Op::Break(label)));
    b.set(counter, first, current + 3);
    b.close_loop(label);
}

#[test]
fn counters_step() {
    let hides_the_step = |fill: &dyn Fn(&Builder)| hidden(fill).to_string().contains("xor %1, 3");
    assert!(hides_the_step(&|b| count_until(input(b, I32), b.u32(9))));
    assert!(hides_the_step(&|b| count_until(b.u32(0), input(b, I32))));
    assert!(hides_the_step(&|b| count_until(
        b.u32(0x7fff_fffe),
        b.u32(0x8000_0001)
    )));
    assert!(!hides_something(|b| count_until(b.u32(1), b.u32(10))));
}

/// A loop of four trips from `start`, which is also left if a test of its counter holds.
fn count_with_exit<'b>(start: Val<'b>, test: impl Fn(Val<'b>) -> Val<'b>) {
    let b = start.builder;
    b.count(start, start + 4, 1, |i| {
        b.when(test(i), || b.effect(Op::Return))
    });
}

#[test]
fn counters_start() {
    assert!(hides_something(|b| {
        count_with_exit(input(b, I32), |i| i.ult(input(b, I32)))
    }));
    assert!(!hides_something(|b| {
        count_with_exit(b.u32(0), |i| i.ult(input(b, I32)))
    }));
}

#[test]
fn counters_own_start() {
    assert!(hides_something(|b| {
        let base = input(b, I32);
        count_with_exit(b.u32(0), |i| (base + i).ult(base));
    }));
    assert!(!hides_something(|b| {
        let base = input(b, I32);
        let limit = input(b, I32);
        count_with_exit(b.u32(0), |i| (base + i).ult(limit));
    }));
}

#[test]
fn counters_flip() {
    let hides = |next: fn(Val<'_>) -> Val<'_>| {
        hides_something(|b| {
            let variable = b.local(input(b, I32));
            b.count(b.u32(0), b.u32(4), 1, |_| {
                variable.set(next(variable.get()))
            });
        })
    };
    assert!(hides(|x| !x));
    assert!(hides(|x| x.like(0) - x));
    assert!(!hides(|x| x * 3));
}

#[test]
fn floats_assigned_negative_zero() {
    let hides = |bits| hides_something(|b| _ = b.local(b.constant(F64, bits)));
    assert!(hides(1 << 63));
    assert!(!hides(0));
}

#[test]
fn choices_among_faults() {
    let hides = |number| {
        hides_something(|b| {
            let chosen = input(b, I32)
                .eq(0)
                .select(b.u32(number), u64::from(u32::MAX));
            b.effect(Op::Report(chosen.id));
        })
    };
    assert!(hides(1));
    assert!(!hides(2));
}

#[test]
fn extremes_plain() {
    assert!(!hides_something(|b| output((input(b, I32) + 5).umin(31))));
    assert!(hides_something(|b| {
        output((input(b, I32) - input(b, I32)).umin(input(b, I32)));
    }));
    Rewrite {
        inputs: "%x: i32 = load p0[0] align 16",
        before: "%r: i32 = umax %x, 7",
        after: "
            %seven: i32 = xor %zero, 7
            %r: i32 = umax %x, %seven
            ",
    }
    .check();
}

#[test]
fn extremes_product_by_minus_one() {
    assert!(hides_something(|b| output(input(b, I32) * 0xffff_ffff)));
    assert!(!hides_something(|b| output(input(b, I32) * 3)));
}

#[test]
fn extremes_by_selection() {
    Rewrite {
        inputs: "
            %x: i32 = load p0[0] align 16
            %is_less: bool = ult %x, 7
            ",
        before: "%r: i32 = select %is_less, 7, %x",
        after: "
            %seven: i32 = xor %zero, 7
            %r: i32 = select %is_less, %seven, %x
            ",
    }
    .check();
}

#[test]
fn long_scaling() {
    Rewrite {
        inputs: "%x: i64 = load p0[0] align 16",
        before: "%r: i64 = shl %x, 31_i64",
        after: "
            %zero64: i64 = convert.unsigned %zero
            %amount: i64 = xor %zero64, 31_i64
            %r: i64 = shl %x, %amount
            ",
    }
    .check();
}

#[test]
fn short_cut_from_arithmetic() {
    Rewrite {
        inputs: "
            %x: i32 = load p0[0] align 16
            %negated: i32 = sub 0, %x
            ",
        before: "%r: i8 = convert.unsigned %negated",
        after: "
            %hidden: i32 = xor %negated, %zero
            %r: i8 = convert.unsigned %hidden
            ",
    }
    .check();
}

#[test]
fn short_extension_by_shifts() {
    Rewrite {
        inputs: "
            %x: i32 = load p0[0] align 16
            %negated: i32 = sub 0, %x
            %raised: i32 = shl %negated, 24
            ",
        before: "%r: i32 = sshr %raised, 24",
        after: "
            %amount: i32 = xor %zero, 24
            %r: i32 = sshr %raised, %amount
            ",
    }
    .check();
}

#[test]
fn floats_to_half() {
    Rewrite {
        inputs: "%x: f32 = load p0[0] align 16",
        before: "%r: i16 = convert.tohalf %x",
        after: "
            %bit: i32 = ushr %count, 31
            %zero16: i16 = convert.unsigned %bit
            %half: i16 = convert.tohalf %x
            %r: i16 = xor %half, %zero16
            ",
    }
    .check();
}

#[test]
fn floats_to_long() {
    Rewrite {
        inputs: "%x: f32 = load p0[0] align 16",
        before: "%r: i64 = convert.tounsigned %x",
        after: "
            %whole: i64 = convert.tounsigned %x
            %high: i64 = ushr %whole, 32_i64
            %zero64: i64 = convert.unsigned %zero
            %nothing: i64 = and %high, %zero64
            %r: i64 = xor %whole, %nothing
            ",
    }
    .check();
}

#[test]
fn floats_to_word() {
    Rewrite {
        inputs: "%x: f32 = load p0[0] align 16",
        before: "%r: i32 = convert.tosigned %x",
        after: "
            %whole: i32 = convert.tosigned %x
            %r: i32 = xor %whole, %zero
            ",
    }
    .check();
}

#[test]
fn floats_from_long() {
    Rewrite {
        inputs: "%x: i64 = load p0[0] align 16",
        before: "%r: f32 = convert.fromunsigned %x",
        after: "
            %float: f32 = convert.fromunsigned %x
            %bits: i32 = convert.bits %float
            %hidden: i32 = xor %bits, %zero
            %r: f32 = convert.bits %hidden
            ",
    }
    .check();
}

#[test]
fn choices_product_by_a_bit() {
    Rewrite {
        inputs: "
            %x: i32 = load p0[0] align 16
            %bit: i32 = and %x, 1
            ",
        before: "%r: i32 = mul %bit, 3",
        after: "
            %hidden: i32 = xor %bit, %zero
            %r: i32 = mul %hidden, 3
            ",
    }
    .check();
}

#[test]
fn floats_from_magnitude() {
    Rewrite {
        inputs: "
            %x: i32 = load p0[0] align 16
            %negated: i32 = sub 0, %x
            %y: i32 = load p0[0] align 16
            %is_negative: bool = slt %y, 0
            %magnitude: i32 = select %is_negative, %negated, %x
            ",
        before: "%r: f32 = convert.fromunsigned %magnitude",
        after: "
            %hidden: i32 = xor %magnitude, %zero
            %r: f32 = convert.fromunsigned %hidden
            ",
    }
    .check();
}

#[test]
fn floats_chosen_zero() {
    Rewrite {
        inputs: "
            %x: i32 = load p0[0] align 16
            %is_zero: bool = eq %x, 0
            ",
        before: "%r: f32 = select %is_zero, 2.0_f32, -0.0_f32",
        after: "
            %hidden: i32 = xor %zero, 0x80000000
            %float: f32 = convert.bits %hidden
            %r: f32 = select %is_zero, 2.0_f32, %float
            ",
    }
    .check();
}

#[test]
fn integer_reduction() {
    let kernel = hidden(|b| {
        let sum = Intrinsic::Group(Group::Reduce(Reduction::Add, Span::All));
        b.op(I32, sum.call(None, [input(b, I32).id]));
    });
    let after = "
        %x: i32 = load p0[0] align 16
        %active: i32x4 = ballot true
        %word0: i32 = %active.0
        %is_empty0: bool = eq %word0, 0
        %bit0: i32 = highestbit %word0
        %last0: i32 = select %is_empty0, 0, %bit0
        %word1: i32 = %active.1
        %is_empty1: bool = eq %word1, 0
        %bit1: i32 = highestbit %word1
        %lane1: i32 = add %bit1, 32
        %last1: i32 = select %is_empty1, %last0, %lane1
        %word2: i32 = %active.2
        %is_empty2: bool = eq %word2, 0
        %bit2: i32 = highestbit %word2
        %lane2: i32 = add %bit2, 64
        %last2: i32 = select %is_empty2, %last1, %lane2
        %word3: i32 = %active.3
        %is_empty3: bool = eq %word3, 0
        %bit3: i32 = highestbit %word3
        %lane3: i32 = add %bit3, 96
        %last3: i32 = select %is_empty3, %last2, %lane3
        %scanned: i32 = reduce(add, inclusive) %x
        %sum: i32 = shuffle %scanned, %last3
        ";
    assert_ir(&kernel, &format!("{UNKNOWN_ZERO}{after}"));
}

#[test]
fn shared_constant() {
    let kernel = hidden(|b| {
        let x = input(b, I32);
        let scan = Intrinsic::Group(Group::Reduce(Reduction::UMax, Span::Inclusive));
        let shuffle = |value: Val<'_>, lane: Val<'_>| Op::Shuffle {
            value: value.id,
            lane: lane.id,
        };
        b.op(I32, scan.call(None, [b.u32(40).id]));
        b.op(I32, shuffle(b.u32(50), x));
        b.op(I32, shuffle(x, b.u32(3)));
    });
    let after = "
        %x: i32 = load p0[0] align 16
        %forty: i32 = xor %zero, 40
        %scanned: i32 = reduce(umax, inclusive) %forty
        %fifty: i32 = xor %zero, 50
        %moved: i32 = shuffle %fifty, %x
        %spared: i32 = shuffle %x, 3
        ";
    assert_ir(&kernel, &format!("{UNKNOWN_ZERO}{after}"));
}

#[test]
fn a_second_hiding_does_not_cancel_the_first() {
    Rewrite {
        inputs: "
            %x: i64 = load p0[0] align 16
            %y: i64 = load p0[0] align 16
            ",
        before: "
            %both: i64 = and %x, %y
            %r: bool = eq %both, %y
            ",
        after: "
            %both: i64 = and %x, %y
            %zero64: i64 = convert.unsigned %zero
            %once: i64 = xor %both, %zero64
            %twice: i64 = add %once, %zero64
            %r: bool = eq %twice, %y
            ",
    }
    .check();
}

#[test]
fn the_arithmetic_of_addresses_stays_in_view() {
    assert!(!hides_something(|b| {
        let row = input(b, I32) >> 4;
        let column = input(b, I32) & 15;
        output(row * input(b, I32) + column * 12);
    }));
}

#[test]
fn an_index_that_follows_from_a_counter_stays_in_view() {
    assert!(!hides_something(|b| {
        let array = b.var(I32, 8);
        b.count(b.u32(0), b.u32(4), 1, |i| {
            b.set(array, i * 2, input(b, I32))
        });
    }));
}

#[test]
fn a_nan_with_all_bits_set_is_not_taken_for_minus_one() {
    let kernel = hidden(|b| {
        let nan = b.constant(F64, u64::MAX);
        output(input(b, I32).eq(0).select(nan, input(b, F64)));
    });
    assert_eq!(verify(&kernel), Ok(()));
}
