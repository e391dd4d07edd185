//! The autotuner, and its file.

use std::{cell::Cell, fs, path::Path, process::Command};

use spirl::{Error, prelude::*};
use spirl_kernels::tune::{Tuner, shape_class};
use spirl_test_support::*;

#[kernel(workgroup = threads)]
fn spin(#[comptime] threads: usize, trips: u32, x: &mut [u32]) {
    let mut state = x[global_id().x];
    for _ in 0..trips {
        state = (state ^ state >> 7).wrapping_mul(0x9e37_79b9) + 1;
    }
    x[global_id().x] = state;
}

const REFUSED: (usize, u32) = (1 << 20, 1);

/// Tunes `spin`, and says whether that launched anything.
fn tune(
    tuner: &Tuner,
    device: &Device,
    shape: &str,
    variants: &[(usize, u32)],
) -> spirl::Result<((usize, u32), bool)> {
    let mut x = device.zeros(1)?;
    let launched = Cell::new(false);
    let winner = tuner.tune(device, "spin", shape, variants, |&(threads, trips)| {
        launched.set(true);
        spin::launch(device, Grid::groups(1), threads, trips, &mut x)
    })?;
    Ok((*winner, launched.get()))
}

fn is_stored(path: &Path, shape: &str) -> bool {
    Tuner::with_file(path)
        .winner(&simulator(|_| ()), "spin", shape, &[(1usize, 1u32)])
        .is_some()
}

#[test]
fn the_fastest_variant_that_runs_wins_and_is_remembered() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/tuning.json");
    on_every_device(|device| {
        let variants = [(1, 60_000), REFUSED, (1, 1)];
        let tuner = Tuner::with_file(&path);
        let ((_, trips), launched) = tune(&tuner, device, "1", &variants).unwrap();
        // A busy machine delays a CPU driver by more than the slow variant takes.
        assert!(
            launched && (trips == 1 || device.info().kind == spirl::DeviceKind::Cpu),
            "{trips}"
        );
        assert_eq!(
            tune(&Tuner::with_file(&path), device, "1", &variants).unwrap(),
            ((1, trips), false)
        );
        assert_eq!(
            tune(&tuner, device, "2", &variants[1..]).unwrap(),
            ((1, 1), true),
            "another shape"
        );
        assert_eq!(
            tune(&tuner, device, "1", &variants[1..]).unwrap(),
            ((1, 1), true),
            "other variants"
        );
        assert!(tuner.warnings().is_empty());
    });
    assert_eq!(shape_class([0, 1000, 1024, 1025]), "1x1024x1024x2048");
}

#[test]
fn a_winner_belongs_to_its_driver() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tuning.json");
    let device = simulator(|_| ());
    tune(&Tuner::with_file(&path), &device, "1", &[(1, 1)]).unwrap();
    assert!(is_stored(&path, "1"));
    fs::write(
        &path,
        fs::read_to_string(&path)
            .unwrap()
            .replace(&device.info().driver, "an older driver"),
    )
    .unwrap();
    assert!(!is_stored(&path, "1"));
}

#[test]
fn faults_and_bad_lists_are_errors() {
    let tune =
        |variants: &[_]| tune(&Tuner::in_memory(), &simulator(|_| ()), "1", variants).unwrap_err();
    assert!(matches!(tune(&[(1, 1), (2, 1)]), Error::Fault(_)));
    assert!(matches!(tune(&[REFUSED]), Error::Compile(_)));
    assert!(tune(&[]).to_string().contains("no variants"));
    assert!(tune(&[(1, 1), (1, 1)]).to_string().contains("two variants"));
}

#[test]
fn a_damaged_file_is_replaced_and_a_later_one_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let device = simulator(|_| ());
    let path = folder.path().join("tuning.json");
    let later = br#"{"version": 2, "winners": "as yet unknown"}"#;
    for contents in [
        &b""[..],
        b"\xff\xfe",
        br#"{"version": 1, "winners": [{"dev"#,
        br#"{"version": 1}"#,
        later,
    ] {
        fs::write(&path, contents).unwrap();
        let tuner = Tuner::with_file(&path);
        assert_eq!(
            [(); 2].map(|()| tune(&tuner, &device, "1", &[(1, 1)]).unwrap().1),
            [true, false]
        );
        let [warning] = &tuner.warnings()[..] else {
            panic!("{:?}", tuner.warnings())
        };
        if contents == later {
            assert!(
                warning.contains("has version 2") && fs::read(&path).unwrap() == later,
                "{warning}"
            );
        } else {
            assert!(
                warning.contains("is damaged") && is_stored(&path, "1"),
                "{warning}"
            );
        }
    }
    let tuner = Tuner::with_file(path.join("inside a file"));
    assert!(
        tune(&tuner, &device, "1", &[(1, 1)]).is_ok()
            && tuner.warnings()[0].contains("cannot be used")
    );
}

/// Each child is this test again, told by its environment to be one writer.
#[test]
fn processes_that_write_together_lose_nothing() {
    let shapes = |writer: String| (0..20).map(move |shape| format!("{writer} {shape}"));
    if let Ok(writer) = std::env::var("SPIRL_TEST_WRITER") {
        let tuner = Tuner::new();
        let device = simulator(|_| ());
        return shapes(writer)
            .for_each(|shape| _ = tune(&tuner, &device, &shape, &[(1, 1)]).unwrap());
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tuning.json");
    let writers = ["a", "b", "c"];
    let children = writers.map(|writer| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .arg("processes_that_write_together_lose_nothing")
            .stdout(std::process::Stdio::null());
        command
            .env("SPIRL_TEST_WRITER", writer)
            .env("SPIRL_TUNING", &path)
            .spawn()
            .unwrap()
    });
    assert_eq!(
        children.map(|mut child| child.wait().unwrap().success()),
        [true; 3]
    );
    assert!(
        writers
            .into_iter()
            .flat_map(|writer| shapes(writer.into()))
            .all(|shape| is_stored(&path, &shape))
    );
}
