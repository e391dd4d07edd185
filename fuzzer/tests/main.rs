//! The fuzzer as CI runs it: on the simulator, on what it has found before, and on planted faults.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use spirl_fuzzer::{Program, Setup, judge};
use spirl_test_support::{missing, pipelines};

/// Runs a campaign, and gives what it printed and whether every program agreed.
fn campaign(reports: &Path, arguments: &str) -> (String, bool) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fuzzer"));
    command
        .args(arguments.split(' '))
        .arg("--reports")
        .arg(reports);
    let output = command.output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(
        matches!(output.status.code(), Some(0 | 1)),
        "{text}{errors}"
    );
    (text, output.status.success())
}

/// These targets take every pass and every workaround between them, and both dialects' rules.
#[test]
fn the_passes_keep_the_meaning_of_random_programs() {
    let reports = tempfile::tempdir().unwrap();
    for (device, seeds) in [
        ("sim:h100", 0..100),
        ("sim:h100 --focus arithmetic", 0..10),
        ("sim:h100 --focus loops", 0..10),
        ("sim:vulkan", 100..150),
        ("sim:bmg", 150..180),
    ] {
        let count = seeds.end - seeds.start;
        let arguments = format!("--device {device} --first {} --count {count}", seeds.start);
        let (text, all_agree) = campaign(reports.path(), &arguments);
        assert!(
            all_agree && text.contains(&format!("{count} programs")),
            "{device}: {text}"
        );
    }
}

/// Only the driver that a file is named for can fail it for its own reason.
#[test]
fn what_was_found_stays_mended() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/found");
    let paths: Vec<PathBuf> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(!paths.is_empty());
    for device in pipelines() {
        for path in &paths {
            let program: Program = fs::read_to_string(path).unwrap().parse().unwrap();
            if !program.suits(device.target()) {
                missing("a device with everything that the stored programs use");
            } else if let Err(failure) = judge(&program, &device, &Setup::default(), &|_| ()) {
                panic!("{} on {}: {failure}", path.display(), device.info().name);
            }
        }
    }
}

/// Asserts that the fuzzer finds a planted fault, takes it for a failure of this kind, and reduces
/// it to a few statements, one of which is the culprit.
#[track_caller]
fn assert_found(arguments: &str, kind: &str, culprit: &str) {
    let reports = tempfile::tempdir().unwrap();
    let arguments = format!("--device sim --count 2000 --findings 1 --jobs 1 {arguments}");
    let (text, all_agree) = campaign(reports.path(), &arguments);
    assert!(
        !all_agree && text.contains(&format!(", {kind}: ")),
        "{text}"
    );

    let report = fs::read_dir(reports.path())
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let reduced = fs::read_to_string(report.join("program.txt")).unwrap();
    assert!(reduced.contains(culprit), "{reduced}");
    assert!(
        reduced.parse::<Program>().unwrap().size() <= 10,
        "{reduced}"
    );
    let module = fs::read(report.join("kernel.spv")).unwrap();
    assert_eq!(module[..4], 0x0723_0203u32.to_le_bytes());
    for file in [
        "kernel.json",
        "kernel.ir",
        "input.bin",
        "expected.bin",
        "README.txt",
    ] {
        assert!(report.join(file).is_file(), "{file}");
    }
}

#[test]
fn a_comparison_that_is_off_by_one_is_found() {
    assert_found("--plant comparison", "difference", "compare.sle");
}

#[test]
fn a_wrong_extension_is_found() {
    assert_found("--plant extension", "difference", "convert.signed");
}

#[test]
fn a_dropped_barrier_is_found() {
    assert_found("--plant barriers", "difference", "exchange");
}

#[test]
fn a_dropped_check_is_found() {
    assert_found("--plant checks", "difference", "though check");
}

#[test]
fn a_crash_is_reduced() {
    assert_found("--plant crash", "crash", "binary.sdiv");
}

#[test]
fn a_hang_is_reduced() {
    assert_found("--plant hang --patience 4", "hang", "binary.sdiv");
}
