//! Runs random programs as plain Rust and on every device present, and compares them bit for bit.
//!
//! `build.rs` writes the programs. To run one again, set `SPIRL_FUZZ_FIRST` to its seed and
//! `SPIRL_FUZZ_COUNT` to 1.
//!
//! A difference on lavapipe alone may be LLVM's. Then it goes away with `GALLIVM_PERF=nopt`.

// A small batch leaves some of the library unused, and the suite's harness has more than this test
// needs.
#[allow(dead_code)]
mod library;
#[allow(dead_code)]
use std::{
    any::Any,
    io::Write,
    panic::{self, AssertUnwindSafe},
};

use library::{LANES, WORDS};
use spirl::{Error, FaultKind, prelude::*};
use spirl_test_support::DeviceInternals;

type Launch = fn(&Device, u32, usize, &Buffer<u64>, &mut Buffer<u64>) -> spirl::Result<()>;

struct Case {
    seed: u64,
    source: &'static str,
    host: fn(usize, usize, &[u64], &mut [u64]),
    launch: Launch,
}

macro_rules! case {
    ($seed:literal, $kernel:ident, $program:ty, $source:literal) => {
        Case {
            seed: $seed,
            source: concat!(
                "// run by the kernel `",
                stringify!($kernel),
                "`\n",
                $source
            ),
            host: invoke::<$program>,
            launch: |device, live, n, x, out| {
                $kernel::launch::<$program>(device, Grid::groups(1), live, n, x, out)
            },
        }
    };
}

#[allow(
    warnings,
    arithmetic_overflow,
    overflowing_literals,
    unconditional_panic,
    clippy::all
)]
mod programs {
    use spirl::prelude::*;

    use crate::{Case, library::*};

    include!(concat!(env!("OUT_DIR"), "/programs.rs"));
}

/// A word that is often small, or next to a bound of some integer type.
fn word(random: &mut fastrand::Rng) -> u64 {
    match random.u8(..8) {
        0..3 => random.u64(..10),
        3 => !random.u64(..4),
        4 | 5 => ((1u64 << [7, 8, 15, 16, 31, 32, 63][random.usize(..7)]) + random.u64(..4)) - 2,
        6 => random.u64(..) >> random.u32(..64),
        _ => random.u64(..),
    }
}

fn message(payload: Box<dyn Any + Send>) -> String {
    let text = payload
        .downcast_ref::<String>()
        .map(String::as_str)
        .or_else(|| payload.downcast_ref().copied());
    text.unwrap_or_default().into()
}

/// Whether a fault is of the kind that a panic's message suggests.
fn agrees(kind: FaultKind, panic: &str) -> bool {
    match kind {
        FaultKind::OutOfBounds => panic.contains("index"),
        FaultKind::DivisionByZero => panic.contains("zero"),
        FaultKind::Overflow => panic.contains("overflow"),
        _ => !panic.contains("index") && !panic.starts_with("attempt to"),
    }
}

/// A program's inputs, and what plain Rust makes of them.
struct Trial {
    n: usize,
    inputs: Vec<u64>,
    /// A lane that panics keeps what it had written by then.
    outputs: Vec<u64>,
    panics: Vec<(usize, String)>,
}

impl Trial {
    fn new(case: &Case) -> Self {
        let mut random = fastrand::Rng::with_seed(!case.seed);
        let n = word(&mut random) as usize;
        let inputs = (0..LANES * WORDS)
            .map(|_| word(&mut random))
            .collect::<Vec<_>>();
        let mut outputs = Self::blank();
        let run = |lane| {
            panic::catch_unwind(AssertUnwindSafe(|| {
                (case.host)(lane, n, &inputs, &mut outputs)
            }))
        };
        let panics = (0..LANES)
            .map(run)
            .enumerate()
            .filter_map(|(lane, run)| Some((lane, message(run.err()?))));
        Self {
            panics: panics.collect(),
            n,
            inputs,
            outputs,
        }
    }

    fn blank() -> Vec<u64> {
        (0..(LANES * (WORDS + 1)) as u64).collect()
    }

    /// Runs the sound lanes together, then each that panics alone, since a launch reports only one
    /// fault.
    fn compare(&self, case: &Case, device: &Device) -> Result<(), Box<dyn std::error::Error>> {
        let inputs = device.upload(&self.inputs)?;
        let mut outputs = device.upload(&Self::blank())?;
        let describe = |lane: usize| {
            format!(
                "lane {lane}, n = {}, x = {:?}",
                self.n,
                &self.inputs[lane * WORDS..][..WORDS]
            )
        };
        let sound = self
            .panics
            .iter()
            .fold(u32::MAX, |live, (lane, _)| live & !(1 << lane));
        (case.launch)(device, sound, self.n, &inputs, &mut outputs)?;
        device.sync()?;
        for (lane, panic) in &self.panics {
            (case.launch)(device, 1 << lane, self.n, &inputs, &mut outputs)?;
            match device.sync() {
                Err(Error::Fault(fault)) if agrees(fault.kind(), panic) => {}
                other => Err(format!(
                    "{}\nthe host panics with `{panic}`; the device gives {other:?}",
                    describe(*lane)
                ))?,
            }
        }
        let outputs = outputs.read_despite_faults()?;
        for (lane, (actual, expected)) in outputs
            .chunks(WORDS + 1)
            .zip(self.outputs.chunks(WORDS + 1))
            .enumerate()
        {
            if actual != expected {
                Err(format!(
                    "{}\n  host {expected:?}\ndevice {actual:?}",
                    describe(lane)
                ))?;
            }
        }
        if let Some(module) = device.modules().last() {
            spirl_test_support::validate(module);
        }
        Ok(())
    }
}

#[test]
fn devices_agree_with_plain_rust() {
    let devices = spirl_test_support::pipelines();
    let mut differing = Vec::new();
    let mut panics = 0;
    // Panics are expected on the host, and reported below if they come from the compiler.
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| ()));
    for case in programs::CASES {
        // With `--nocapture`, this shows where a driver crashed or hung.
        println!("seed {}", case.seed);
        let trial = Trial::new(case);
        panics += trial.panics.len();
        for device in &devices {
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| trial.compare(case, device)));
            if let Err(difference) = outcome.unwrap_or_else(|payload| Err(message(payload).into()))
            {
                println!(
                    "seed {} differs on {}: {difference}\n{}",
                    case.seed,
                    device.info().name,
                    case.source
                );
                differing.push(case.seed);
            }
        }
    }
    panic::set_hook(hook);
    differing.dedup();
    let count = programs::CASES.len();
    let first = programs::CASES.first().map_or(0, |case| case.seed);
    let names: Vec<_> = devices
        .iter()
        .map(|device| device.info().name.as_str())
        .collect();
    // Written directly, so that the test harness does not swallow it.
    let runs = count * LANES;
    let differences = differing.len();
    let summary =
        format!("{count} programs from seed {first}, {runs} runs, {panics} panics, on {names:?}");
    writeln!(std::io::stderr(), "{summary}: {differences} differ").unwrap();
    assert!(differing.is_empty(), "these seeds differ: {differing:?}");
}
