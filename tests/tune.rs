//! The autotuner, and its file.

use std::{fs, path::Path, process::Command};

use serde_json::{Value, json};
use spirl::{DeviceKind, Error, Recorder, prelude::*};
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
    ByRacing(Variant),
    FromTheStore(Variant),
}

fn tune(tuner: &Tuner, device: &Device, shape: &str, variants: &[Variant]) -> spirl::Result<Tuned> {
    let mut x = device.zeros(1)?;
    let mut launched = Vec::new();
    let &winner = tuner.tune(device, "spin", shape, variants, |variant| {
        launched.push(*variant);
        spin::launch(
            device,
            Grid::groups(1),
            variant.threads,
            variant.trips,
            &mut x,
        )
    })?;
    // Checking a stored winner launches it once.
    launched.retain(|variant| *variant == winner);
    Ok(if launched.len() > 1 {
        Tuned::ByRacing(winner)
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
        let Tuned::ByRacing(winner) = tune(&tuner, device, "1", &variants).unwrap() else {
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
        assert_eq!(other_shape, Tuned::ByRacing(QUICK));
        let other_variants = tune(&tuner, device, "1", &variants[1..]).unwrap();
        assert_eq!(other_variants, Tuned::ByRacing(QUICK));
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

/// Three states of one kernel's source.
mod source {
    use spirl::prelude::*;

    pub mod first {
        use super::*;

        #[kernel(workgroup = 1)]
        pub fn scale(#[comptime] factor: u32, x: &mut [u32]) {
            x[0] = x[0] * factor + 1;
        }
    }

    pub mod moved {
        use super::*;

        #[kernel(workgroup = 1)]
        pub fn scale(#[comptime] factor: u32, x: &mut [u32]) {
            // Only its place and this comment are new.
            x[0] = x[0] * factor + 1;
        }
    }

    pub mod edited {
        use super::*;

        #[kernel(workgroup = 1)]
        pub fn scale(#[comptime] factor: u32, x: &mut [u32]) {
            x[0] = x[0] * factor + 2;
        }
    }
}

type Scale = fn(&Device, u32, &mut Buffer<u32>) -> spirl::Result<()>;

const FIRST: Scale = |on, factor, x| source::first::scale::launch(on, Grid::groups(1), factor, x);
const MOVED: Scale = |on, factor, x| source::moved::scale::launch(on, Grid::groups(1), factor, x);
const EDITED: Scale = |on, factor, x| source::edited::scale::launch(on, Grid::groups(1), factor, x);

const FACTORS: [u32; 2] = [3, 5];

/// One call of `tune`, in which each factor has its own state of the source.
struct Call {
    winner: usize,
    /// How often it launched each factor.
    launches: [usize; 2],
}

impl Call {
    fn new(tuner: &Tuner, device: &Device, sources: [Scale; 2]) -> Self {
        let mut x = device.zeros(1).unwrap();
        let mut launches = [0; 2];
        let winner = tuner.tune(device, "scale", "1", &[0, 1], |&index| {
            launches[index] += 1;
            sources[index](device, FACTORS[index], &mut x)
        });
        Self {
            winner: *winner.unwrap(),
            launches,
        }
    }

    fn raced(&self) -> bool {
        self.launches.iter().all(|&count| count > 2)
    }

    fn launched_only_the_winner(&self) -> bool {
        self.launches[self.winner] == 1 && self.launches[1 - self.winner] == 0
    }
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Makes it seem that another build of this program wrote the file.
fn rebuild(path: &Path) {
    let mut contents = read_json(path);
    contents["winners"][0]["code"]["build"] = json!("another");
    fs::write(path, contents.to_string()).unwrap();
}

#[test]
fn a_winner_goes_stale_when_its_code_changes_and_not_before() {
    on_every_device(|device| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("tuning.json");
        let run = |source| Call::new(&Tuner::with_file(&path), device, [source; 2]);
        let first = run(FIRST);
        assert!(first.raced());
        let moved = run(MOVED);
        assert!(moved.launched_only_the_winner() && moved.winner == first.winner);
        assert!(run(EDITED).raced());

        let tuner = Tuner::with_file(&path);
        assert!(Call::new(&tuner, device, [EDITED; 2]).launched_only_the_winner());
        assert_eq!(Call::new(&tuner, device, [EDITED; 2]).launches, [0, 0]);
    });
}

#[test]
fn a_new_build_checks_every_variant_once() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tuning.json");
    let run = |sources| Call::new(&Tuner::with_file(&path), &simulator(|_| ()), sources);
    let winner = run([FIRST; 2]).winner;
    rebuild(&path);
    assert_eq!(run([FIRST; 2]).launches, [1, 1]);
    assert!(run([FIRST; 2]).launched_only_the_winner());

    rebuild(&path);
    let mut with_a_new_loser = [EDITED; 2];
    with_a_new_loser[winner] = FIRST;
    assert!(run(with_a_new_loser).raced());
}

#[test]
fn a_variant_that_is_no_longer_refused_gets_its_race() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tuning.json");
    let run = |sources| Call::new(&Tuner::with_file(&path), &simulator(|_| ()), sources);
    let refused: Scale = |on, _, x| spin::launch(on, Grid::groups(1), REFUSED.threads, 1, x);
    assert_eq!(run([refused, FIRST]).winner, 1);
    rebuild(&path);
    assert_eq!(run([refused, FIRST]).launches, [1, 1]);
    rebuild(&path);
    assert!(run([FIRST; 2]).raced());
}

#[test]
fn a_file_of_version_1_keeps_its_winners_until_each_races_again() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tuning.json");
    let device = simulator(|_| ());
    let entry = |shape| {
        json!({"device": device.info().name, "driver": device.info().driver, "kernel": "scale",
            "shape": shape, "winner": "1", "nanoseconds": 9, "variants": ["0", "1"]})
    };
    let old = json!({"version": 1, "winners": [entry("1"), entry("2")]});
    // In this form, a file of the present version would be appended to.
    fs::write(
        &path,
        format!(
            "{old:#}
"
        ),
    )
    .unwrap();
    let tuner = Tuner::with_file(&path);
    tune(&tuner, &device, "1", &[QUICK]).unwrap();
    assert_eq!(read_json(&path)["version"], 2);

    let tuner = Tuner::with_file(&path);
    assert_eq!(tuner.winner(&device, "scale", "1", &[0, 1]), Some(&1));
    assert!(Call::new(&tuner, &device, [FIRST; 2]).raced());
    assert!(Call::new(&Tuner::with_file(&path), &device, [FIRST; 2]).launched_only_the_winner());
    assert_eq!(read_json(&path)["winners"][1], entry("2"));
    assert!(tuner.warnings().is_empty());
}

#[test]
fn a_digest_covers_every_kernel_and_replay_but_no_size_or_other_thread() {
    let device = simulator(|_| ());
    let digest = |len, sources: &[Scale]| {
        let mut x = device.zeros(len).unwrap();
        let launch = || sources.iter().try_for_each(|it| it(&device, 3, &mut x));
        Device::code_digest(launch).unwrap()
    };
    let first = digest(1, &[FIRST]);
    assert_eq!(first, digest(1024, &[FIRST, FIRST]));
    assert_ne!(first, digest(1, &[FIRST, EDITED]));
    assert_eq!(digest(1, &[FIRST, EDITED]), digest(1, &[EDITED, FIRST]));

    let recorder = Recorder::new(&device);
    let mut x = device.zeros(1).unwrap();
    source::first::scale::launch(&recorder, Grid::groups(1), 3, &mut x).unwrap();
    let recording = recorder.finish().unwrap();
    assert_eq!(Device::code_digest(|| recording.replay()).unwrap(), first);

    let outer = Device::code_digest(|| {
        std::thread::scope(|scope| scope.spawn(|| digest(1, &[EDITED])).join().unwrap());
        digest(1, &[FIRST]);
        Ok(())
    });
    assert_eq!(outer.unwrap(), first);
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
    let later = br#"{"version": 3, "winners": "as yet unknown"}"#;
    for contents in [
        &b""[..],
        b"\xff\xfe",
        br#"{"version": 1, "winners": [{"dev"#,
        br#"{"version": 1}"#,
        br#"{"version": 1, "winners": [{"device": 7}]}"#,
        br#"{"version": 2, "winners": [{"device": "", "driver": "", "kernel": "", "shape": "",
            "winner": "1", "nanoseconds": 1, "variants": ["1"], "code": {"digests": []}}]}"#,
        b"[1]",
        later,
    ] {
        fs::write(&path, contents).unwrap();
        let tuner = Tuner::with_file(&path);
        for expected in [Tuned::ByRacing(QUICK), Tuned::FromTheStore(QUICK)] {
            assert_eq!(tune(&tuner, &device, "1", &[QUICK]).unwrap(), expected);
        }
        let [warning] = &tuner.warnings()[..] else {
            panic!("{:?}", tuner.warnings())
        };
        if contents == later {
            assert!(
                warning.contains("has version 3") && fs::read(&path).unwrap() == later,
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
    let contents: Value = serde_json::from_str(&text).unwrap();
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
