//! The `check` command.

use std::fs;
use std::process::Command;

use crate::{Folder, Outcome};

fn check(folder: &Folder, arguments: &[&str]) -> Outcome {
    let mut command = Command::new(env!("CARGO_BIN_EXE_spirl-samples"));
    command
        .args(["--device", "sim", "check", "--seed", "0"])
        .args(arguments);
    Outcome::of(command.current_dir(folder.path("")))
}

#[test]
fn a_sound_device_passes() {
    let folder = Folder::new();
    let outcome = check(&folder, &["--seconds", "1", "--only", "transpose"]);
    assert_eq!(outcome.code, Some(0), "{outcome:?}");
    assert!(
        outcome
            .stdout
            .contains("and 0 failed\nlibrary kernels: all are right\nPASS")
    );
    let report = fs::read_to_string(folder.path("spirl-check/report.txt")).unwrap();
    assert!(report.contains("transpose: right"), "{report}");
}

#[test]
fn a_crash_is_in_the_report() {
    let folder = Folder::new();
    let outcome = check(
        &folder,
        &["--only", "copy", "--plant", "crash", "-o", "out"],
    );
    assert_eq!(outcome.code, Some(1), "{outcome:?}");
    assert!(
        outcome
            .stdout
            .contains("FAIL\nPlease attach the folder out"),
        "{outcome:?}"
    );
    let report = fs::read_to_string(folder.path("out/report.txt")).unwrap();
    assert!(
        report.contains("crash: ") && report.contains("binary.sdiv"),
        "{report}"
    );
}

#[test]
fn an_error_in_the_library_s_part_is_a_failure() {
    let outcome = check(&Folder::new(), &["--seconds", "1", "--only", "nonesuch"]);
    assert_eq!(outcome.code, Some(1), "{outcome:?}");
    assert!(
        outcome.stdout.contains("no work is named `nonesuch`"),
        "{outcome:?}"
    );
}
