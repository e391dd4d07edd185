//! One test for each rule, under the rule's name, and tests of what the rules spare.

use crate::build::Builder;
use crate::build::testing::{assert_ir, input, kernel, output};
use crate::ir::Type::{F32, F64, I8, I16, I32, I64};
use crate::ir::intrinsic::{Group, Reduction, Span};
use crate::ir::{Binary, Convert, Intrinsic, Kernel, Unary, verify};

/// The kernel after the pass. Its `%0` and `%1` make the unknown zero.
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

#[test]
fn short_shift_by_a_byte() {
    let kernel = hidden(|b| output(input(b, I16) << 8));
    assert_ir(
        &kernel,
        "
        %0: i32 = workgroup_count.2
        %1: i32 = ushr %0, 31
        %2: i16 = input
        %3: i32 = convert.unsigned %2
        %4: i32 = xor %1, 8
        %5: i32 = shl %3, %4
        %6: i32 = xor %5, %1
        %7: i16 = convert.unsigned %6
        output %7
        ",
    );
}

#[test]
fn short_binary() {
    let kernel = hidden(|b| {
        let x = input(b, I8);
        output(x.like(0) - x);
        output(x.binary(Binary::SShr, 1));
    });
    assert_ir(
        &kernel,
        "
        %0: i32 = workgroup_count.2
        %1: i32 = ushr %0, 31
        %2: i8 = input
        %3: i32 = convert.unsigned %2
        %4: i32 = sub 0, %3
        %5: i32 = xor %4, %1
        %6: i8 = convert.unsigned %5
        output %6
        %7: i32 = convert.signed %2
        %8: i32 = sshr %7, 1
        %9: i32 = xor %8, %1
        %10: i8 = convert.unsigned %9
        output %10
        ",
    );
}

#[test]
fn short_unary() {
    let kernel = hidden(|b| output(!input(b, I8)));
    assert_ir(
        &kernel,
        "
        %0: i32 = workgroup_count.2
        %1: i32 = ushr %0, 31
        %2: i8 = input
        %3: i32 = convert.unsigned %2
        %4: i32 = not %3
        %5: i32 = or %4, %1
        %6: i8 = convert.unsigned %5
        output %6
        ",
    );
}

#[test]
fn bit_count() {
    let kernel = hidden(|b| output(input(b, I32).unary(Unary::CountOnes)));
    assert_ir(
        &kernel,
        "
        %0: i32 = workgroup_count.2
        %1: i32 = ushr %0, 31
        %2: i32 = input
        %3: i32 = xor %2, %1
        %4: i32 = countones %3
        output %4
        ",
    );
}

#[test]
fn short_comparison() {
    let kernel = hidden(|b| output(input(b, I16).slt(input(b, I16))));
    assert_ir(
        &kernel,
        "
        %0: i32 = workgroup_count.2
        %1: i32 = ushr %0, 31
        %2: i16 = input
        %3: i16 = input
        %4: i32 = convert.signed %2
        %5: i32 = convert.signed %3
        %6: i32 = xor %4, %1
        %7: bool = slt %6, %5
        output 1 if %7
        ",
    );
}

#[test]
fn long_comparison() {
    let kernel = hidden(|b| output(input(b, I64).ult(5)));
    assert_ir(
        &kernel,
        "
        %0: i32 = workgroup_count.2
        %1: i32 = ushr %0, 31
        %2: i64 = input
        %3: i64 = convert.unsigned %1
        %4: i64 = shl %3, 32_i64
        %5: i64 = or %4, %3
        %6: i64 = xor %2, %5
        %7: bool = ult %6, 5_i64
        output 1 if %7
        ",
    );
}

#[test]
fn long_extreme() {
    let kernel = hidden(|b| output(input(b, I64).binary(Binary::UMax, 5) - 5));
    assert_ir(
        &kernel,
        "
        %0: i32 = workgroup_count.2
        %1: i32 = ushr %0, 31
        %2: i64 = input
        %3: i64 = umax %2, 5_i64
        %4: i64 = convert.unsigned %1
        %5: i64 = shl %4, 32_i64
        %6: i64 = or %5, %4
        %7: i64 = xor %3, %6
        %8: i64 = sub %7, 5_i64
        output %8
        ",
    );
}

#[test]
fn product() {
    let kernel = hidden(|b| output(input(b, I32) * (input(b, I32) & 1)));
    assert_ir(
        &kernel,
        "
        %0: i32 = workgroup_count.2
        %1: i32 = ushr %0, 31
        %2: i32 = input
        %3: i32 = input
        %4: i32 = and %3, 1
        %5: i32 = xor %4, %1
        %6: i32 = mul %2, %5
        output %6
        ",
    );
}

#[test]
fn long_mask() {
    let kernel = hidden(|b| output(input(b, I64) & 1));
    assert_ir(
        &kernel,
        "
        %0: i32 = workgroup_count.2
        %1: i32 = ushr %0, 31
        %2: i64 = input
        %3: i64 = and %2, 1_i64
        %4: i64 = convert.unsigned %1
        %5: i64 = shl %4, 32_i64
        %6: i64 = or %5, %4
        %7: i64 = xor %3, %6
        output %7
        ",
    );
}

#[test]
fn few_bits_of_a_low_word() {
    let kernel = hidden(|b| output(input(b, I64).resize(I32) & 1));
    assert_ir(
        &kernel,
        "
        %0: i32 = workgroup_count.2
        %1: i32 = ushr %0, 31
        %2: i64 = input
        %3: i32 = convert.unsigned %2
        %4: i32 = or %3, %1
        %5: i32 = and %4, 1
        output %5
        ",
    );
}

#[test]
fn short_of_64_bits() {
    let kernel = hidden(|b| output(input(b, I64).resize(I8)));
    assert_ir(
        &kernel,
        "
        %0: i32 = workgroup_count.2
        %1: i32 = ushr %0, 31
        %2: i64 = input
        %3: i32 = convert.unsigned %2
        %4: i32 = xor %3, %1
        %5: i8 = convert.unsigned %4
        output %5
        ",
    );
}

#[test]
fn selection() {
    let kernel = hidden(|b| output(input(b, I32).eq(0).select(b.u64(u64::MAX), 1)));
    assert_ir(
        &kernel,
        "
        %0: i32 = workgroup_count.2
        %1: i32 = ushr %0, 31
        %2: i32 = input
        %3: bool = eq %2, 0
        %4: i64 = convert.unsigned %1
        %5: i64 = shl %4, 32_i64
        %6: i64 = or %5, %4
        %7: i64 = not %6
        %8: i64 = select %3, %7, 1_i64
        output %8
        ",
    );
}

#[test]
fn variable_read() {
    let kernel = hidden(|b| output(b.get(b.var(I32, 4), input(b, I32))));
    assert_ir(
        &kernel,
        "
        var v0: [i32; 4]
        %0: i32 = workgroup_count.2
        %1: i32 = ushr %0, 31
        %2: i32 = input
        %3: i32 = xor %2, %1
        %4: i32 = v0[%3]
        output %4
        ",
    );
}

#[test]
fn variable_write() {
    let kernel = hidden(|b| b.set(b.var(I64, 4), input(b, I32), b.u64(u64::MAX)));
    assert_ir(
        &kernel,
        "
        var v0: [i64; 4]
        %0: i32 = workgroup_count.2
        %1: i32 = ushr %0, 31
        %2: i32 = input
        %3: i32 = xor %2, %1
        %4: i64 = convert.unsigned %1
        %5: i64 = shl %4, 32_i64
        %6: i64 = or %5, %4
        %7: i64 = not %6
        v0[%3] = %7
        ",
    );
}

#[test]
fn float_to_64_bits() {
    let kernel = hidden(|b| output(input(b, F32).convert(Convert::ToUnsigned, I64)));
    assert_ir(
        &kernel,
        "
        %0: i32 = workgroup_count.2
        %1: i32 = ushr %0, 31
        %2: f32 = input
        %3: i64 = convert.tounsigned %2
        %4: i64 = ushr %3, 32_i64
        %5: i32 = sub 0, %1
        %6: i64 = convert.unsigned %5
        %7: i64 = and %4, %6
        %8: i64 = xor %3, %7
        output %8
        ",
    );
}

#[test]
fn float_conversion() {
    let kernel = hidden(|b| output(input(b, F32).convert(Convert::ToHalf, I16)));
    assert_ir(
        &kernel,
        "
        %0: i32 = workgroup_count.2
        %1: i32 = ushr %0, 31
        %2: f32 = input
        %3: i16 = convert.tohalf %2
        %4: i16 = convert.unsigned %1
        %5: i16 = xor %3, %4
        output %5
        ",
    );
}

#[test]
fn integer_reduction() {
    let kernel = hidden(|b| {
        let sum = Intrinsic::Group(Group::Reduce(Reduction::Add, Span::All));
        output(b.op(I32, sum.call(None, [input(b, I32).id])));
    });
    assert_ir(
        &kernel,
        "
        %0: i32 = workgroup_count.2
        %1: i32 = ushr %0, 31
        %2: i32 = input
        %3: i32x4 = ballot true
        %4: i32 = %3.0
        %5: bool = eq %4, 0
        %6: i32 = highestbit %4
        %7: i32 = select %5, 0, %6
        %8: i32 = %3.1
        %9: bool = eq %8, 0
        %10: i32 = highestbit %8
        %11: i32 = add %10, 32
        %12: i32 = select %9, %7, %11
        %13: i32 = %3.2
        %14: bool = eq %13, 0
        %15: i32 = highestbit %13
        %16: i32 = add %15, 64
        %17: i32 = select %14, %12, %16
        %18: i32 = %3.3
        %19: bool = eq %18, 0
        %20: i32 = highestbit %18
        %21: i32 = add %20, 96
        %22: i32 = select %19, %17, %21
        %23: i32 = reduce(add, inclusive) %2
        %24: i32 = shuffle %23, %22
        output %24
        ",
    );
}

#[test]
fn a_second_hiding_does_not_cancel_the_first() {
    let kernel = hidden(|b| output((input(b, I64) & 1).eq(0)));
    assert_ir(
        &kernel,
        "
        %0: i32 = workgroup_count.2
        %1: i32 = ushr %0, 31
        %2: i64 = input
        %3: i64 = and %2, 1_i64
        %4: i64 = convert.unsigned %1
        %5: i64 = shl %4, 32_i64
        %6: i64 = or %5, %4
        %7: i64 = xor %3, %6
        %8: i64 = or %7, %6
        %9: bool = eq %8, 0_i64
        output 1 if %9
        ",
    );
}

#[test]
fn only_few_bits_of_a_low_word_are_hidden() {
    let hides = |op, operand: u64| {
        hides_something(|b| output(input(b, I64).resize(I32).binary(op, operand)))
    };
    assert!(hides(Binary::And, 0xff) && !hides(Binary::And, 0x1ff));
    assert!(hides(Binary::URem, 255) && !hides(Binary::URem, 257));
    assert!(hides(Binary::Shl, 30) && !hides(Binary::Shl, 29));
    assert!(!hides_something(|b| output(input(b, I32) & 1)));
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
