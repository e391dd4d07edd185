//! The generator and the text, with no device.

use std::collections::HashSet;

use spirl_targets::Target;

use crate::Focus;
use crate::abilities::Abilities;
use crate::emit::{Reader, emit};
use crate::program::{Operation, Program};
use crate::text::OPERATIONS;

fn emitted(target: &Target, statements: &str) -> Result<(), String> {
    let program: Program = format!("version 1\ndata 0\n{statements}").parse().unwrap();
    let kernel = emit(&program, Abilities(target), Reader::Compiler);
    kernel.map(drop).map_err(|error| error.to_string())
}

#[test]
fn a_program_survives_being_written_and_read() {
    for seed in 0..50 {
        let program = Program::generate(seed, &Target::h100(), Focus::Everything);
        assert_eq!(program.to_string().parse::<Program>().unwrap(), program);
    }
}

#[test]
fn every_operation_is_generated() {
    let target = Target::h100();
    let mut missing: HashSet<Operation> = OPERATIONS.values().copied().collect();
    for seed in 0..5000 {
        for statement in Program::generate(seed, &target, Focus::Everything).statements() {
            missing.remove(&statement.operation);
        }
        if missing.is_empty() {
            return;
        }
    }
    panic!("{missing:?} are never generated");
}

#[test]
fn a_barrier_that_only_some_reach_is_malformed() {
    let target = Target::h100();
    for (source, is_uniform) in [("parameter", true), ("position", false)] {
        let condition = format!("%0: i32 = {source}\n%1: bool = compare.eq %0 1_i32");
        for code in [
            "if %1 {\nbarrier\n} else {\n}",
            "if %1 {\nreturn\n} else {\n}\nbarrier",
            "%2: i32 = loop.up 3_i32 {\nbarrier\nif %1 {\nbreak 0_i32\n} else {\n}\n}",
        ] {
            let result = emitted(&target, &format!("{condition}\n{code}"));
            assert_eq!(result.is_ok(), is_uniform, "{source}: {code}");
        }
    }
}

#[test]
fn lanes_that_have_parted_may_meet_only_where_that_is_specified() {
    let code = "%0: i32 = position\n%1: bool = compare.eq %0 1_i32\n\
                if %1 {\n%2: bool = any %1\n} else {\n}";
    let mut target = Target::h100();
    assert_eq!(emitted(&target, code), Ok(()));
    target.features.maximal_reconvergence = false;
    assert!(
        emitted(&target, code)
            .unwrap_err()
            .contains("not every invocation")
    );
}

#[test]
fn text_that_is_no_program_says_why() {
    for (text, reason) in [
        ("version 2\ndata 0", "version 1"),
        ("version 1\nobserve 1_i32", "data N"),
        (
            "version 1\ndata 0\nobserve %3",
            "`observe %3` is not a statement",
        ),
        ("version 1\ndata 0\nblock {", "not closed"),
        ("version 1\ndata 0\n}", "closes nothing"),
    ] {
        let error = text.parse::<Program>().unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}
