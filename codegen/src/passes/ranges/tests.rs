//! Tests of the whole pass. A workgroup has 64 invocations, in subgroups of 32.

use super::{MAX_ROUNDS, run};
use crate::{
    Facts,
    facts::Relevance,
    ir::{
        Kernel, Op,
        text::{assert_example, assert_pass, assert_unchanged, parse},
        walk,
    },
};

fn run_without_facts(kernel: &mut Kernel) {
    run(kernel, &Facts::default());
}

/// Asserts that the pass proves just the checks whose lines end in `// proven`.
#[track_caller]
fn assert_proofs(text: &str) {
    let mut kernel = parse(text);
    run_without_facts(&mut kernel);
    let mut proven = Vec::new();
    walk(&kernel.body, &mut |inst| {
        if let Op::Check(condition, _) = inst.op {
            proven.push(kernel.constant(condition) == Some(1));
        }
    });
    let checks = text.lines().filter(|line| line.trim().starts_with("check"));
    let marked: Vec<_> = checks.map(|line| line.ends_with("// proven")).collect();
    assert_eq!(proven, marked, "{kernel}");
}

#[test]
fn an_id_proves_a_check_and_an_alignment() {
    assert_example(include_str!("mod.rs"), run_without_facts);
}

#[test]
fn ids_are_bounded_by_the_workgroup_and_no_more_tightly() {
    for (id, count) in [("local_id.0", 64), ("lane", 32), ("subgroup_id", 2)] {
        let one_fewer = count - 1;
        assert_proofs(&format!(
            "%id: i32 = {id}
             %in_all: bool = ult %id, {count}
             check %in_all else fault 0 // proven
             %in_fewer: bool = ult %id, {one_fewer}
             check %in_fewer else fault 0"
        ));
    }
}

#[test]
fn a_check_proves_a_weaker_one_after_it() {
    assert_proofs(
        "%n: i32 = p4
         %wide: i64 = convert.unsigned %n
         %below_10: bool = ult %wide, 10_i64
         check %below_10 else fault 0
         %below_20: bool = ult %n, 20
         check %below_20 else fault 0 // proven
         %below_5: bool = ult %n, 5
         check %below_5 else fault 0",
    );
}

#[test]
fn a_bound_on_the_low_half_says_nothing_of_the_whole() {
    assert_proofs(
        "%len: i64 = p1
         %low: i32 = convert.unsigned %len
         %low_is_small: bool = ult %low, 10
         check %low_is_small else fault 0
         %is_small: bool = ult %len, 10_i64
         check %is_small else fault 0",
    );
}

#[test]
fn a_condition_holds_only_in_its_arm() {
    assert_proofs(
        "%n: i32 = p4
         %below_10: bool = ult %n, 10
         if %below_10 {
           %in_arm: bool = ult %n, 20
           check %in_arm else fault 0 // proven
         } else {
           %above_5: bool = ult 5, %n
           check %above_5 else fault 0 // proven
         }
         %after: bool = ult %n, 20
         check %after else fault 0",
    );
}

#[test]
fn an_exit_leaves_the_opposite_condition_up_to_its_label() {
    assert_proofs(
        "%n: i32 = p4
         block 'early {
           %is_large: bool = ult 9, %n
           if %is_large {
             break 'early
           }
           %inside: bool = ult %n, 10
           check %inside else fault 0 // proven
         }
         %after: bool = ult %n, 10
         check %after else fault 0",
    );
}

#[test]
fn both_sides_of_a_conjunction_hold_and_neither_side_of_a_disjunction() {
    let joined_by = |op: &str, mark: &str| {
        assert_proofs(&format!(
            "%n: i32 = p4
             %id: i32 = local_id.0
             %is_large: bool = ult 9, %n
             %is_small: bool = not %is_large
             %is_first: bool = eq %id, 0
             %joined: bool = {op} %is_small, %is_first
             check %joined else fault 0
             %below_10: bool = ult %n, 10
             check %below_10 else fault 0 {mark}"
        ));
    };
    joined_by("and", "// proven");
    joined_by("or", "");
}

#[test]
fn a_signed_bound_does_not_rule_out_a_negative_value() {
    assert_proofs(
        "%n: i32 = p4
         %signed: bool = slt %n, 10
         check %signed else fault 0
         %unsigned: bool = ult %n, 10
         check %unsigned else fault 0",
    );
}

#[test]
fn a_difference_is_bounded_only_if_its_operands_are_known_to_be_in_order() {
    assert_proofs(
        "%len: i32 = local_id.0
         %start: i32 = lane
         %may_wrap: i32 = sub %len, %start
         %unordered: bool = ult %may_wrap, 64
         check %unordered else fault 0
         %least: i32 = umin %len, %start
         %saturated: i32 = sub %len, %least
         %saturates: bool = ult %saturated, 64
         check %saturates else fault 0 // proven
         %is_past: bool = ult %len, %start
         %is_inside: bool = not %is_past
         check %is_inside else fault 0
         %rest: i32 = sub %len, %start
         %ordered: bool = ult %rest, 64
         check %ordered else fault 0 // proven",
    );
}

#[test]
fn a_counter_is_narrowed_back_to_the_bound_of_its_loop() {
    assert_proofs(
        "var i: i32
         i = 0
         loop 'count {
           %i: i32 = i
           %is_inside: bool = ult %i, 100
           if %is_inside {
           } else {
             break 'count
           }
           %next: i32 = add %i, 1
           i = %next
         }
         %last: i32 = i
         %at_most_100: bool = ult %last, 101
         check %at_most_100 else fault 0 // proven
         %below_100: bool = ult %last, 100
         check %below_100 else fault 0",
    );
}

#[test]
fn a_chain_of_variables_too_long_to_settle_may_hold_anything() {
    // The 100 moves one variable along in each round, and in the end does reach the first.
    let last = 2 * MAX_ROUNDS;
    let mut text = String::new();
    for i in 0..=last {
        text += &format!("var x{i}: i32\n x{i} = 0\n");
    }
    text += "loop 'forever {
               %first: i32 = x0
               %is_small: bool = ult %first, 10
               check %is_small else fault 0\n";
    for i in 1..=last {
        text += &format!("%x{i}: i32 = x{i}\n x{} = %x{i}\n", i - 1);
    }
    text += &format!("x{last} = 100\n }}");
    assert_proofs(&text);
}

#[test]
fn a_table_is_bounded_by_its_entries_and_an_array_is_not() {
    assert_proofs(
        "table primes: [i32; 2] = [2, 3]
         var array: [i32; 2]
         array[0] = 2
         array[1] = 3
         %i: i32 = subgroup_id
         %listed: i32 = primes[%i]
         %listed_is_small: bool = ult %listed, 4
         check %listed_is_small else fault 0 // proven
         %stored: i32 = array[%i]
         %stored_is_small: bool = ult %stored, 4
         check %stored_is_small else fault 0",
    );
}

#[test]
fn a_limit_goes_only_if_it_is_never_reached() {
    assert_pass(
        run_without_facts,
        "%id: i32 = local_id.0
         %idle_minimum: i32 = umin %id, 63
         %minimum: i32 = umin %id, 62
         %idle_mask: i32 = and %id, 63
         %mask_with_a_gap: i32 = and %id, 126",
        "%id: i32 = local_id.0
         %idle_minimum: i32 = or %id, %id
         %minimum: i32 = umin %id, 62
         %idle_mask: i32 = or %id, %id
         %mask_with_a_gap: i32 = and %id, 126",
    );
}

#[test]
fn an_index_that_turns_out_to_be_past_the_end_becomes_valid() {
    assert_pass(
        run_without_facts,
        "var array: [i32; 2]
         %y: i32 = local_id.1
         %index: i32 = add %y, 5
         array[%index] = 1",
        "var array: [i32; 2]
         %y: i32 = local_id.1
         %index: i32 = add 0, 5
         array[0] = 1",
    );
}

#[test]
fn an_access_to_a_buffer_is_no_more_aligned_than_the_buffer() {
    let load = |align: u32| format!("%x: i32x4 = load p0[32] align {align}");
    let launch_at = |address| {
        move |kernel: &mut Kernel| {
            let facts = Relevance::new(kernel).facts(&[address], [64, 1, 1], [false; 3]);
            run(kernel, &facts);
        }
    };
    assert_pass(run_without_facts, &load(1), &load(4));
    assert_pass(launch_at(0x1008), &load(1), &load(8));
    assert_pass(launch_at(0x1000), &load(1), &load(16));
}

#[test]
fn a_test_of_low_bits_proves_an_alignment() {
    let with_alignment = |align: u32| {
        format!(
            "shared s0: 64 bytes
             %offset: i32 = p4
             %low: i32 = and %offset, 7
             %is_aligned: bool = eq %low, 0
             if %is_aligned {{
               store s0[%offset] align {align}, 1
             }} else {{
               store s0[%offset] align 1, 2
             }}"
        )
    };
    assert_pass(run_without_facts, &with_alignment(1), &with_alignment(8));
}

#[test]
fn a_matrix_is_no_more_aligned_than_its_stride() {
    assert_pass(
        run_without_facts,
        "shared s0: 1024 bytes
         %m: a<f16, 16x16> = matrix.load s0[0] align 2 rowmajor(40)",
        "shared s0: 1024 bytes
         %m: a<f16, 16x16> = matrix.load s0[0] align 8 rowmajor(40)",
    );
}

#[test]
fn an_access_that_stays_in_workgroup_memory_loses_its_guard() {
    assert_pass(
        run_without_facts,
        "shared s0: 512 bytes
         %sound: bool = any true
         store s0[508] align 4, 1 if %sound
         %m: a<f16, 16x16> = matrix.load s0[0] align 16 rowmajor(32) if %sound",
        "shared s0: 512 bytes
         %sound: bool = any true
         store s0[508] align 4, 1
         %m: a<f16, 16x16> = matrix.load s0[0] align 16 rowmajor(32)",
    );
}

#[test]
fn a_guard_stays_on_an_access_that_may_stray_or_be_unaligned_or_touch_a_buffer() {
    assert_unchanged(
        run_without_facts,
        "shared s0: 512 bytes
         %sound: bool = any true
         store s0[508] align 4, 1_i64 if %sound
         %m: a<f16, 16x16> = matrix.load s0[16] align 16 rowmajor(32) if %sound
         %any_byte: i32 = local_id.0
         store s0[%any_byte] align 4, 1 if %sound
         store p2[0] align 4, 1 if %sound",
    );
}
