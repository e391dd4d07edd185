//! Tests the pass against an interpreter that knows nothing of taint or votes.
//!
//! [`generate`] writes random kernels in which only a fault can split a scope at a collective.
//! [`interpret()`] runs them before and after the pass, and gives random garbage for each load that
//! a guard turns off.

mod generate;
mod interpret;

use std::ops::Range;

use interpret::{Inputs, interpret};

use crate::ir::{
    text::{listing, parse},
    verify,
};

const RANDOM_KERNELS: u64 = 600;
const LAUNCHES_PER_KERNEL: u64 = 8;

/// Asserts, for a launch with each seed, that no scope is split, that a fault is reported exactly
/// when a check fails, and that the pass changes no store otherwise.
fn assert_safe(text: &str, seeds: Range<u64>) {
    let original = parse(text);
    let mut lowered = original.clone();
    super::run(&mut lowered);
    assert_eq!(verify(&lowered), Ok(()), "in:\n{text}");

    for seed in seeds {
        let fail = |what: &str| -> ! {
            let before = listing(&original);
            let after = listing(&lowered);
            panic!("seed {seed}: {what}\n{before}\nbecame:\n{after}")
        };
        let inputs = Inputs {
            seed,
            may_fail: seed % 4 > 0,
        };
        let expected = interpret(&original, inputs)
            .unwrap_or_else(|error| fail(&format!("even before the pass, {error}")));
        let found = interpret(&lowered, inputs).unwrap_or_else(|error| fail(error));
        if found.has_fault != expected.has_fault {
            fail("a fault is lost or made up");
        }
        if !expected.has_fault && found.stores != expected.stores {
            fail("the stores have changed");
        }
    }
}

#[test]
fn no_fault_splits_a_scope_in_a_random_kernel() {
    for kernel in 0..RANDOM_KERNELS {
        let first = kernel * LAUNCHES_PER_KERNEL;
        assert_safe(
            &generate::kernel(kernel),
            first..first + LAUNCHES_PER_KERNEL,
        );
    }
}

/// Shapes that few random kernels have.
mod rare {
    /// `%ok` is false in some invocations. The workgroup agrees on `%clean` and on `%loaded`, and
    /// only garbage makes `%never` true. `CHECK` stands for the check and the load after it.
    fn assert_safe(text: &str) {
        let check = "check %ok else fault 0
                     %bit: i32 = load p0[0] align 4
                     %loaded: bool = eq %bit, 1
                     %never: bool = eq %bit, 2";
        let text = format!(
            "var flag: i32
             %id: i32 = local_id.0
             %fails: i32 = load p2[%id] align 4
             %ok: bool = eq %fails, 0
             %bits: i32 = p4
             %clean: bool = ult %bits, 0x80000000
             {}",
            text.replace("CHECK", check)
        );
        super::assert_safe(&text, 0..64);
    }

    #[test]
    fn a_return_on_the_trip_after_a_check() {
        assert_safe(
            "flag = 0
             loop 'trips {
               %flag: i32 = flag
               %is_second: bool = eq %flag, 1
               if %is_second {
                 return
               }
               flag = 1
               CHECK
             }
             barrier.workgroup",
        );
    }

    #[test]
    fn a_return_from_a_block_that_some_have_left() {
        assert_safe(
            "CHECK
             block 'function {
               barrier.workgroup
               %is_first: bool = eq %id, 0
               if %is_first {
                 break 'function
               }
               if %never {
                 return
               }
             }
             barrier.workgroup",
        );
    }

    #[test]
    fn a_return_of_the_workgroup_beside_a_break_of_a_subgroup() {
        assert_safe(
            "CHECK
             block 'rest {
               barrier.workgroup
               %is_anyone: bool = ult %id, 64
               if %is_anyone {
                 if %clean {
                   return
                 }
                 if %loaded {
                   break 'rest
                 }
               }
               barrier.subgroup
             }
             barrier.workgroup",
        );
    }

    #[test]
    fn a_variable_that_is_set_beside_a_return_of_a_subgroup() {
        assert_safe(
            "CHECK
             flag = %id
             if %clean {
               flag = 0
               if %loaded {
                 return
               }
             } else {
               flag = 1
             }
             %flag: i32 = flag
             %is_zero: bool = eq %flag, 0
             if %is_zero {
               barrier.subgroup
             }",
        );
    }
}
