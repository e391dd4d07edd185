//! Tests of the whole pass. Each expectation is what is left once `simplify` and `dead` have run.

use super::run;
use crate::{
    ir::{
        Kernel,
        text::{assert_example, assert_pass, assert_unchanged, parse},
    },
    passes::{dead, simplify},
};

fn run_and_tidy(kernel: &mut Kernel) {
    run(kernel);
    simplify::run(kernel);
    dead::run(kernel);
}

/// A check that fails in some invocations only.
const CHECK: &str = "%id: i32 = local_id.0
                     %ok: bool = ult %id, 10
                     check %ok else fault 1";

/// What is left of [`CHECK`]: `%ok` says whether the invocation is sound.
const CHECKED: &str = "%id: i32 = local_id.0
                       %ok: bool = ult %id, 10";

/// How a kernel with a workgroup's vote starts. It defines `%id` too.
const CLEAR_BALLOT: &str = "
    %id: i32 = local_id.0
    %x_is_0: bool = eq %id, 0
    %y: i32 = local_id.1
    %y_is_0: bool = eq %y, 0
    %in_first_column: bool = and %x_is_0, %y_is_0
    %z: i32 = local_id.2
    %z_is_0: bool = eq %z, 0
    %is_first: bool = and %in_first_column, %z_is_0
    if %is_first {
      atomic { op: store, ordering: relaxed, reach: workgroup } s0[0] align 16, 0
    }
    barrier.workgroup";

/// A workgroup's vote on `is_sound`. It leaves its outcome in `%are_all_sound`.
fn workgroup_vote(is_sound: &str) -> String {
    format!(
        "if {is_sound} {{
         }} else {{
           atomic {{ op: store, ordering: relaxed, reach: workgroup }} s0[0] align 16, 1
         }}
         barrier.workgroup
         %ballot: i32 = atomic {{ op: load, ordering: relaxed, reach: workgroup }} s0[0] align 16
         barrier.workgroup
         %are_all_sound: bool = eq %ballot, 0"
    )
}

/// What is left of [`CHECK`] when a workgroup's vote follows it.
fn checked_and_voted() -> String {
    format!(
        "{CLEAR_BALLOT}
         %ok: bool = ult %id, 10
         {}
         if %are_all_sound {{
         }} else {{
           {REPORT}
           return
         }}",
        workgroup_vote("%ok")
    )
}

/// The report of the fault of [`CHECK`].
const REPORT: &str = "if %ok {
                      } else {
                        report 1
                      }";

mod checks {
    use super::*;

    #[test]
    fn without_collectives_an_invocation_returns() {
        assert_example(include_str!("mod.rs"), run_and_tidy);
    }

    #[test]
    fn with_collectives_an_invocation_carries_on_under_guards() {
        assert_example(include_str!("poison.rs"), run_and_tidy);
    }

    #[test]
    fn a_kernel_without_checks_gets_no_votes() {
        assert_unchanged(
            run_and_tidy,
            "%x: i32 = load p0[0] align 4
             %is_zero: bool = eq %x, 0
             if %is_zero {
               barrier.workgroup
             }",
        );
    }

    #[test]
    fn only_a_check_that_varies_beside_a_collective_needs_poison() {
        let poisons = |id: &str, collective: &str| {
            let mut kernel = parse(&format!(
                "%id: i32 = {id}
                 %ok: bool = ult %id, 10
                 check %ok else fault 2
                 {collective}"
            ));
            let poisons = run(&mut kernel);
            assert!(matches!(kernel.checks[..], [(2, _)]));
            poisons
        };
        assert!(poisons("local_id.0", "barrier.workgroup"));
        assert!(!poisons("local_id.0", ""));
        assert!(!poisons("workgroup_id.0", "barrier.workgroup"));
    }

    #[test]
    fn the_first_check_to_fail_is_reported_at_every_return() {
        assert_pass(
            run_and_tidy,
            &format!(
                "{CHECK}
                 %also_ok: bool = ult %id, 5
                 check %also_ok else fault 2
                 barrier.workgroup
                 return"
            ),
            &format!(
                "{CHECKED}
                 %also_ok: bool = ult %id, 5
                 %fault: i32 = select %ok, 2, 1
                 %is_sound: bool = and %ok, %also_ok
                 barrier.workgroup
                 if %is_sound {{
                 }} else {{
                   report %fault
                 }}
                 return"
            ),
        );
    }
}

mod operations {
    use super::*;

    /// Asserts what becomes of code between [`CHECK`] and a barrier.
    #[track_caller]
    fn assert_after_check(before: &str, after: &str) {
        assert_pass(
            run_and_tidy,
            &format!("{CHECK}\n {before}\n barrier.workgroup"),
            &format!("{CHECKED}\n {after}\n barrier.workgroup\n {REPORT}"),
        );
    }

    #[test]
    fn an_access_before_the_first_check_has_no_guard() {
        assert_pass(
            run_and_tidy,
            &format!("store p2[0] align 4, 7\n {CHECK}\n barrier.workgroup"),
            &format!("store p2[0] align 4, 7\n {CHECKED}\n barrier.workgroup\n {REPORT}"),
        );
    }

    #[test]
    fn loads_and_atomics_are_guarded() {
        assert_after_check(
            "%x: i32 = load p0[0] align 4
             atomic { op: store, ordering: relaxed, reach: device } p2[0] align 4, %x",
            "%x: i32 = load p0[0] align 4 if %ok
             atomic { op: store, ordering: relaxed, reach: device } p2[0] align 4, %x if %ok",
        );
    }

    #[test]
    fn an_index_is_clamped() {
        assert_pass(
            run_and_tidy,
            &format!(
                "var array: [i32; 10]
                 {CHECK}
                 %x: i32 = array[%id]
                 store p2[0] align 4, %x
                 barrier.workgroup"
            ),
            &format!(
                "var array: [i32; 10]
                 {CHECKED}
                 %clamped: i32 = umin %id, 9
                 %x: i32 = array[%clamped]
                 store p2[0] align 4, %x if %ok
                 barrier.workgroup
                 {REPORT}"
            ),
        );
    }

    #[test]
    fn a_divisor_of_zero_becomes_one() {
        assert_after_check(
            "%quotient: i32 = udiv 100, %id
             store p2[0] align 4, %quotient",
            "%is_zero: bool = eq %id, 0
             %divisor: i32 = select %is_zero, 1, %id
             %quotient: i32 = udiv 100, %divisor
             store p2[0] align 4, %quotient if %ok",
        );
    }

    #[test]
    fn a_divisor_that_overflows_becomes_one() {
        assert_after_check(
            "%n: i32 = p4
             %quotient: i32 = sdiv %n, %id
             store p2[0] align 4, %quotient",
            "%n: i32 = p4
             %is_minus_one: bool = eq %id, -1
             %is_least: bool = eq %n, 0x80000000
             %overflows: bool = and %is_minus_one, %is_least
             %is_zero: bool = eq %id, 0
             %traps: bool = or %is_zero, %overflows
             %divisor: i32 = select %traps, 1, %id
             %quotient: i32 = sdiv %n, %divisor
             store p2[0] align 4, %quotient if %ok",
        );
    }

    #[test]
    fn a_shuffle_is_changed_only_if_its_lane_is_tainted() {
        assert_after_check(
            "%source: i32 = load p0[0] align 4
             %clean: i32 = shuffle %source, 3
             %tainted: i32 = shuffle %clean, %source
             store p2[0] align 4, %tainted",
            "%source: i32 = load p0[0] align 4 if %ok
             %clean: i32 = shuffle %source, 3
             %is_poisoned: bool = not %ok
             %is_any_poisoned: bool = any %is_poisoned
             %own: i32 = lane
             %lane: i32 = select %is_any_poisoned, %own, %source
             %tainted: i32 = shuffle %clean, %lane
             store p2[0] align 4, %tainted if %ok",
        );
    }

    #[test]
    fn a_subgroup_guards_its_matrix_as_one_and_zeroes_a_tainted_operand() {
        assert_after_check(
            "%offset: i32 = load p0[0] align 4
             %zeros: accumulator<f32, 16x16> = matrix.splat 0.0_f32
             matrix.store p2[%offset] align 16 rowmajor(64), %zeros",
            "%offset: i32 = load p0[0] align 4 if %ok
             %is_poisoned: bool = not %ok
             %zeros: accumulator<f32, 16x16> = matrix.splat 0.0_f32
             %is_any_poisoned: bool = any %is_poisoned
             %are_all_sound: bool = not %is_any_poisoned
             %agreed: i32 = select %is_any_poisoned, 0, %offset
             matrix.store p2[%agreed] align 16 rowmajor(64), %zeros if %are_all_sound",
        );
    }

    #[test]
    fn a_workgroup_votes_once_before_its_matrices() {
        let copy = "%m: a<f16, 32x32, workgroup> = matrix.load p0[0] align 16 rowmajor(64)
                    matrix.store p2[0] align 16 rowmajor(64), %m";
        assert_pass(
            run_and_tidy,
            &format!("{CHECK}\n {copy}"),
            &format!("shared s0: 16 bytes\n {}\n {copy}", checked_and_voted()),
        );
    }

    #[test]
    fn a_variable_that_a_panic_may_leave_unset_starts_as_zero() {
        assert_pass(
            run_and_tidy,
            &format!(
                "var unset: i32
                 {CHECK}
                 %x: i32 = unset
                 store p2[0] align 4, %x
                 barrier.workgroup"
            ),
            &format!(
                "{CHECKED}
                 store p2[0] align 4, 0 if %ok
                 barrier.workgroup
                 {REPORT}"
            ),
        );
    }
}

mod branches {
    use super::*;

    #[test]
    fn before_the_first_check_a_planned_vote_is_left_out() {
        let branch = "%x: i32 = load p0[0] align 4
                      %is_zero: bool = eq %x, 0
                      if %is_zero {
                        barrier.workgroup
                      }";
        assert_pass(
            run_and_tidy,
            &format!("{branch}\n {CHECK}"),
            &format!("{branch}\n {CHECKED}\n {REPORT}"),
        );
    }

    #[test]
    fn a_workgroup_returns_together_before_a_tainted_branch() {
        assert_pass(
            run_and_tidy,
            &format!(
                "{CHECK}
                 %x: i32 = load p0[0] align 4
                 %is_zero: bool = eq %x, 0
                 if %is_zero {{
                   barrier.workgroup
                 }}"
            ),
            &format!(
                "shared s0: 16 bytes
                 {CLEAR_BALLOT}
                 %ok: bool = ult %id, 10
                 %x: i32 = load p0[0] align 4 if %ok
                 %is_zero: bool = eq %x, 0
                 {vote}
                 if %are_all_sound {{
                 }} else {{
                   {REPORT}
                   return
                 }}
                 if %is_zero {{
                   barrier.workgroup
                 }}
                 {REPORT}",
                vote = workgroup_vote("%ok")
            ),
        );
    }

    #[test]
    fn a_subgroup_skips_a_tainted_branch_together_and_still_reaches_the_next_barrier() {
        assert_pass(
            run_and_tidy,
            &format!(
                "{CHECK}
                 %x: i32 = load p0[0] align 4
                 %is_zero: bool = eq %x, 0
                 if %is_zero {{
                   barrier.subgroup
                 }}
                 barrier.workgroup"
            ),
            &format!(
                "{CHECKED}
                 %x: i32 = load p0[0] align 4 if %ok
                 %is_zero: bool = eq %x, 0
                 %is_poisoned: bool = not %ok
                 %is_any_poisoned: bool = any %is_poisoned
                 %fault: i32 = select %ok, -1, 1 // a sound lane has no fault of its own
                 if %is_any_poisoned {{
                 }} else {{
                   if %is_zero {{
                     barrier.subgroup
                   }}
                 }}
                 barrier.workgroup
                 %must_report: bool = and %is_any_poisoned, %is_poisoned
                 if %must_report {{
                   report %fault
                 }}"
            ),
        );
    }
}

/// One test for each of the ways to end a loop. The loops have no exit of their own, so every exit
/// in an expectation is the pass's.
mod strategies {
    use super::*;

    /// How a kernel ends when only its variables can tell whether there is a fault, and which.
    const REPORT_FROM_VARIABLES: &str = "%last_fault: i32 = fault
                                         %ends_sound: bool = sound
                                         %ends_poisoned: bool = not %ends_sound
                                         %has_no_fault: bool = eq %last_fault, -1
                                         %is_own: bool = not %has_no_fault
                                         %must_report: bool = and %ends_poisoned, %is_own
                                         if %must_report {
                                           report %last_fault
                                         }";

    #[test]
    fn unchanged() {
        let the_loop = "loop 'trips {
                          store p2[0] align 4, 7
                          barrier.workgroup
                        }";
        assert_pass(
            run_and_tidy,
            &format!("{the_loop}\n {CHECK}"),
            &format!("{the_loop}\n {CHECKED}\n {REPORT}"),
        );
    }

    #[test]
    fn skip_if_poisoned() {
        assert_pass(
            run_and_tidy,
            &format!(
                "{CHECK}
                 barrier.workgroup
                 loop 'trips {{
                   store p2[0] align 4, 7
                 }}"
            ),
            &format!(
                "var sound: bool
                 sound = true
                 {CHECKED}
                 sound = %ok
                 barrier.workgroup
                 if %ok {{
                   loop 'trips {{
                     sound = true
                     store p2[0] align 4, 7 // no guard
                   }}
                 }}
                 %ends_sound: bool = sound
                 if %ends_sound {{
                 }} else {{
                   report 1
                 }}"
            ),
        );
    }

    #[test]
    fn break_if_poisoned() {
        assert_pass(
            run_and_tidy,
            &format!(
                "loop 'trips {{
                   {CHECK}
                   store p2[0] align 4, 7
                 }}
                 barrier.workgroup"
            ),
            &format!(
                "var sound: bool
                 var fault: i32
                 sound = true
                 fault = 0
                 loop 'trips {{
                   %was_sound: bool = sound
                   if %was_sound {{
                   }} else {{
                     break 'trips
                   }}
                   {CHECKED}
                   %old_fault: i32 = fault
                   %new_fault: i32 = select %was_sound, 1, %old_fault
                   fault = %new_fault
                   %is_sound: bool = and %was_sound, %ok
                   sound = %is_sound
                   store p2[0] align 4, 7 if %is_sound
                 }}
                 %ends_sound: bool = sound
                 barrier.workgroup
                 %last_fault: i32 = fault
                 %ends_poisoned: bool = not %ends_sound
                 %has_no_fault: bool = eq %last_fault, -1
                 %is_own: bool = not %has_no_fault
                 %must_report: bool = and %ends_poisoned, %is_own
                 if %must_report {{
                   report %last_fault
                 }}"
            ),
        );
    }

    #[test]
    fn subgroup_votes_first() {
        assert_pass(
            run_and_tidy,
            &format!(
                "{CHECK}
                 loop 'trips {{
                   store p2[0] align 4, 7
                   barrier.subgroup
                 }}"
            ),
            &format!(
                "var sound: bool
                 sound = true
                 {CHECKED}
                 sound = %ok
                 %has_failed: bool = not %ok
                 %has_any_failed: bool = any %has_failed
                 %are_all_sound: bool = not %has_any_failed
                 %fault: i32 = select %ok, -1, 1
                 sound = %are_all_sound
                 if %has_any_failed {{
                 }} else {{
                   loop 'trips {{
                     sound = true
                     store p2[0] align 4, 7 // no guard
                     barrier.subgroup
                   }}
                 }}
                 %ends_sound: bool = sound
                 %ends_poisoned: bool = not %ends_sound
                 %must_report: bool = and %ends_poisoned, %has_failed
                 if %must_report {{
                   report %fault
                 }}"
            ),
        );
    }

    #[test]
    fn subgroup_votes_each_trip() {
        assert_pass(
            run_and_tidy,
            &format!(
                "loop 'trips {{
                   {CHECK}
                   barrier.subgroup
                 }}"
            ),
            &format!(
                "var sound: bool
                 var fault: i32
                 sound = true
                 fault = 0
                 loop 'trips {{
                   %was_sound: bool = sound
                   %was_poisoned: bool = not %was_sound
                   %is_any_poisoned: bool = any %was_poisoned
                   %are_all_sound: bool = not %is_any_poisoned
                   %old_fault: i32 = fault
                   %own_fault: i32 = select %was_sound, -1, %old_fault
                   fault = %own_fault
                   sound = %are_all_sound
                   if %is_any_poisoned {{
                     break 'trips
                   }}
                   {CHECKED}
                   %new_fault: i32 = select %is_any_poisoned, %own_fault, 1
                   fault = %new_fault
                   %is_sound: bool = and %are_all_sound, %ok
                   sound = %is_sound
                   barrier.subgroup
                 }}
                 {REPORT_FROM_VARIABLES}"
            ),
        );
    }

    #[test]
    fn workgroup_votes_first() {
        let the_loop = "loop 'trips {
                          store p2[0] align 4, 7 // no guard
                          barrier.workgroup
                        }";
        assert_pass(
            run_and_tidy,
            &format!("{CHECK}\n {the_loop}"),
            &format!("shared s0: 16 bytes\n {}\n {the_loop}", checked_and_voted()),
        );
    }

    #[test]
    fn workgroup_votes_periodically() {
        let vote = workgroup_vote("%votes_sound");
        assert_pass(
            run_and_tidy,
            &format!(
                "loop 'trips {{
                   {CHECK}
                   barrier.workgroup
                 }}"
            ),
            &format!(
                "shared s0: 16 bytes
                 var sound: bool
                 var fault: i32
                 var trips: i32
                 sound = true
                 fault = 0
                 trips = 0
                 {CLEAR_BALLOT}
                 loop 'trips {{
                   %before: i32 = trips
                   %trip: i32 = add %before, 1
                   trips = %trip
                   %since_vote: i32 = and %trip, 255
                   %is_due: bool = eq %since_vote, 0
                   if %is_due {{
                     %votes_sound: bool = sound
                     %votes_poisoned: bool = not %votes_sound
                     {vote}
                     if %are_all_sound {{
                     }} else {{
                       %fault: i32 = fault
                       %has_none: bool = eq %fault, -1
                       %has_one: bool = not %has_none
                       %reports: bool = and %votes_poisoned, %has_one
                       if %reports {{
                         report %fault
                       }}
                       return
                     }}
                   }}
                   %was_sound: bool = sound
                   %ok: bool = ult %id, 10
                   %old_fault: i32 = fault
                   %new_fault: i32 = select %was_sound, 1, %old_fault
                   fault = %new_fault
                   %is_sound: bool = and %was_sound, %ok
                   sound = %is_sound
                   barrier.workgroup
                 }}
                 {REPORT_FROM_VARIABLES}"
            ),
        );
    }
}
