//! The autotuner, and its file.

use std::{fs, path::Path, process::Command};

use spirl::{DeviceKind, Error, prelude::*};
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

#[derive(Clone, Copy, Debug, PartialEq)]
struct Variant {
    threads: usize,
    trips: u32,
}

const fn variant(threads: usize, trips: u32) -> Variant {
    Variant { threads, trips }
}

const QUICK: Variant = variant(1, 1);
const SLOW: Variant = variant(1, 60_000);
/// No device has workgroups so large.
const REFUSED: Variant = variant(1 << 20, 1);
/// Its second invocation is out of bounds.
const FAULTING: Variant = variant(2, 1);

/// Where a winner came from.
#[derive(Debug, PartialEq)]
enum Tuned {
    ByLaunching(Variant),
    FromTheStore(Variant),
}

fn tune(tuner: &Tuner, device: &Device, shape: &str, variants: &[Variant]) -> spirl::Result<Tuned> {
    let mut x = device.zeros(1)?;
    let mut has_launched = false;
    let &winner = tuner.tune(device, "spin", shape, variants, |variant| {
        has_launched = true;
        spin::launch(
            device,
            Grid::groups(1),
            variant.threads,
            variant.trips,
            &mut x,
        )
    })?;
    Ok(if has_launched {
        Tuned::ByLaunching(winner)
    } else {
        Tuned::FromTheStore(winner)
    })
}

fn is_stored(path: &Path, shape: &str) -> bool {
    Tuner::with_file(path)
        .winner(&simulator(|_| ()), "spin", shape, &[QUICK])
        .is_some()
}

#[test]
fn the_fastest_variant_that_runs_wins_and_is_remembered() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/tuning.json");
    on_every_device(|device| {
        let variants = [SLOW, REFUSED, QUICK];
        let tuner = Tuner::with_file(&path);
        let Tuned::ByLaunching(winner) = tune(&tuner, device, "1", &variants).unwrap() else {
            panic!("a new device has a winner already")
        };
        // A busy machine delays a CPU driver by more than the slow variant takes.
        assert!(
            winner == QUICK || device.info().kind == DeviceKind::Cpu,
            "{winner:?}"
        );
        let again = tune(&Tuner::with_file(&path), device, "1", &variants).unwrap();
        assert_eq!(again, Tuned::FromTheStore(winner));
        let other_shape = tune(&tuner, device, "2", &variants[1..]).unwrap();
        assert_eq!(other_shape, Tuned::ByLaunching(QUICK));
        let other_variants = tune(&tuner, device, "1", &variants[1..]).unwrap();
        assert_eq!(other_variants, Tuned::ByLaunching(QUICK));
        assert!(tuner.warnings().is_empty());
    });
    assert_eq!(shape_class([0, 1000, 1024, 1025]), "1x1024x1024x2048");
}

#[test]
fn a_winner_belongs_to_its_driver() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tuning.json");
    let device = simulator(|_| ());
    tune(&Tuner::with_file(&path), &device, "1", &[QUICK]).unwrap();
    assert!(is_stored(&path, "1"));
    let text = fs::read_to_string(&path).unwrap();
    fs::write(
        &path,
        text.replace(&device.info().driver, "an older driver"),
    )
    .unwrap();
    assert!(!is_stored(&path, "1"));
}

#[test]
fn faults_and_bad_lists_are_errors() {
    let tune =
        |variants: &[_]| tune(&Tuner::in_memory(), &simulator(|_| ()), "1", variants).unwrap_err();
    assert!(matches!(tune(&[QUICK, FAULTING]), Error::Fault(_)));
    assert!(matches!(tune(&[REFUSED]), Error::Compile(_)));
    assert!(tune(&[]).to_string().contains("no variants"));
    assert!(tune(&[QUICK, QUICK]).to_string().contains("two variants"));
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
        br#"{"version": 1, "winners": [{"device": 7}]}"#,
        b"[1]",
        later,
    ] {
        fs::write(&path, contents).unwrap();
        let tuner = Tuner::with_file(&path);
        for expected in [Tuned::ByLaunching(QUICK), Tuned::FromTheStore(QUICK)] {
            assert_eq!(tune(&tuner, &device, "1", &[QUICK]).unwrap(), expected);
        }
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
    tune(&tuner, &device, "1", &[QUICK]).unwrap();
    assert!(tuner.warnings()[0].contains("cannot be used"));
}

#[test]
fn tuners_that_take_turns_keep_one_entry_for_each_shape() {
    let folder = tempfile::tempdir().unwrap();
    let device = simulator(|_| ());
    let path = folder.path().join("tuning.json");
    let tuners = [Tuner::with_file(&path), Tuner::with_file(&path)];
    // A tuner appends after its own write, and after it has read the other's.
    for (shape, tuner) in [0, 0, 0, 1, 1, 0].into_iter().enumerate() {
        tune(&tuners[tuner], &device, &shape.to_string(), &[QUICK]).unwrap();
    }
    let again = tune(&tuners[1], &device, "5", &[QUICK]).unwrap();
    assert_eq!(again, Tuned::FromTheStore(QUICK));
    tune(&tuners[1], &device, "2", &[QUICK, REFUSED]).unwrap();
    tune(&tuners[1], &device, "6", &[QUICK]).unwrap();

    let text = fs::read_to_string(&path).unwrap();
    let contents: serde_json::Value = serde_json::from_str(&text).unwrap();
    assert_eq!(text, format!("{contents:#}\n"));
    let entries = contents["winners"].as_array().unwrap();
    let shapes: Vec<_> = entries.iter().map(|entry| &entry["shape"]).collect();
    assert_eq!(shapes, ["0", "1", "2", "3", "4", "5", "6"]);
    assert_eq!(entries[2]["variants"].as_array().unwrap().len(), 2);
    assert!(tuners.iter().all(|tuner| tuner.warnings().is_empty()));
}

/// Names the writer that a child process is to be.
const WRITER: &str = "SPIRL_TEST_WRITER";

fn shapes_of(writer: &str) -> impl Iterator<Item = String> {
    (0..20).map(move |shape| format!("{writer} {shape}"))
}

/// A process that stores the winners of [`shapes_of`] this writer, in the tuner's default file.
fn writer(name: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .arg("processes_that_write_together_lose_nothing")
        .stdout(std::process::Stdio::null())
        .env(WRITER, name);
    command
}

/// Each child is this test again, told by its environment to be one writer.
#[test]
fn processes_that_write_together_lose_nothing() {
    if let Ok(name) = std::env::var(WRITER) {
        let tuner = Tuner::new();
        let device = simulator(|_| ());
        for shape in shapes_of(&name) {
            tune(&tuner, &device, &shape, &[QUICK]).unwrap();
        }
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tuning.json");
    let names = ["a", "b", "c"];
    let children = names.map(|name| writer(name).env("SPIRL_TUNING", &path).spawn().unwrap());
    for mut child in children {
        assert!(child.wait().unwrap().success());
    }
    for shape in names.into_iter().flat_map(shapes_of) {
        assert!(is_stored(&path, &shape), "{shape}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_default_file_is_in_the_users_cache_folder() {
    let home = tempfile::tempdir().unwrap();
    let cache = home.path().join("elsewhere");
    for (variable, expected) in [
        (cache.as_path(), "elsewhere/spirl/tuning.json"),
        (Path::new("relative"), ".cache/spirl/tuning.json"),
    ] {
        let mut command = writer("a");
        command.env_remove("SPIRL_TUNING").current_dir(&home);
        command
            .env("HOME", home.path())
            .env("XDG_CACHE_HOME", variable);
        assert!(command.status().unwrap().success());
        assert!(is_stored(&home.path().join(expected), "a 0"), "{expected}");
    }
}
