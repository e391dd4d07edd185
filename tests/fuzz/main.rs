//! Runs random programs as plain Rust and on every device present, and compares them bit for bit.
//!
//! `build.rs` writes the programs. To run one again, set `SPIRL_FUZZ_FIRST` to its seed and
//! `SPIRL_FUZZ_COUNT` to 1.
//!
//! A difference on lavapipe alone may be LLVM's. Then it goes away with `GALLIVM_PERF=nopt`.

// A small batch of programs leaves some of the library unused.
#[allow(dead_code)]
mod library;

use std::{
    any::Any,
    io::Write,
    panic::{self, AssertUnwindSafe},
};

use library::{LANES, WORDS};
use spirl::{Error, FaultKind, prelude::*};
use spirl_test_support::DeviceInternals;

/// The words that a lane writes: its outputs, and then its result.
const OUTPUT_WORDS: usize = WORDS + 1;

/// The exponents of the powers of two at which some integer type ends.
const BOUND_EXPONENTS: [u32; 7] = [7, 8, 15, 16, 31, 32, 63];

type Launch = fn(
    device: &Device,
    live: u32,
    n: usize,
    inputs: &Buffer<u64>,
    outputs: &mut Buffer<u64>,
) -> spirl::Result<()>;

/// A generated program, with the means to run it on the host and on a device.
struct Case {
    seed: u64,
    source: &'static str,
    host: fn(lane: usize, n: usize, inputs: &[u64], outputs: &mut [u64]),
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
        4 | 5 => {
            let exponent = BOUND_EXPONENTS[random.usize(..BOUND_EXPONENTS.len())];
            (1u64 << exponent) + random.u64(..4) - 2
        }
        6 => random.u64(..) >> random.u32(..64),
        _ => random.u64(..),
    }
}

/// The text of a panic.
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

/// A lane that panics on the host.
struct LanePanic {
    lane: usize,
    message: String,
}

/// A program's inputs, and what plain Rust makes of them.
struct Trial {
    n: usize,
    inputs: Vec<u64>,
    /// A lane that panics keeps what it had written by then.
    outputs: Vec<u64>,
    panics: Vec<LanePanic>,
}

impl Trial {
    fn new(case: &Case) -> Self {
        let mut random = fastrand::Rng::with_seed(!case.seed);
        let n = word(&mut random) as usize;
        let inputs = (0..LANES * WORDS)
            .map(|_| word(&mut random))
            .collect::<Vec<_>>();
        let mut outputs = Self::blank();
        let mut panics = Vec::new();
        for lane in 0..LANES {
            let run = || (case.host)(lane, n, &inputs, &mut outputs);
            if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(run)) {
                let message = message(payload);
                panics.push(LanePanic { lane, message });
            }
        }
        Self {
            n,
            inputs,
            outputs,
            panics,
        }
    }

    /// The outputs before a run. Each word is different, so that a stray copy shows.
    fn blank() -> Vec<u64> {
        (0..(LANES * OUTPUT_WORDS) as u64).collect()
    }

    fn describe(&self, lane: usize) -> String {
        let x = &self.inputs[lane * WORDS..][..WORDS];
        format!("lane {lane}, n = {}, x = {x:?}", self.n)
    }

    /// Runs the sound lanes together, then each that panics alone, since a launch reports only one
    /// fault.
    fn compare(&self, case: &Case, device: &Device) -> Result<(), Box<dyn std::error::Error>> {
        let inputs = device.upload(&self.inputs)?;
        let mut outputs = device.upload(&Self::blank())?;
        let mut sound = u32::MAX;
        for panic in &self.panics {
            sound &= !(1 << panic.lane);
        }
        (case.launch)(device, sound, self.n, &inputs, &mut outputs)?;
        device.sync()?;

        for LanePanic { lane, message } in &self.panics {
            (case.launch)(device, 1 << lane, self.n, &inputs, &mut outputs)?;
            let outcome = device.sync();
            if !matches!(&outcome, Err(Error::Fault(fault)) if agrees(fault.kind(), message)) {
                let lane = self.describe(*lane);
                let host = format!("the host panics with `{message}`");
                return Err(format!("{lane}\n{host}; the device gives {outcome:?}").into());
            }
        }

        let outputs = outputs.read_despite_faults()?;
        for (lane, actual) in outputs.chunks(OUTPUT_WORDS).enumerate() {
            let expected = &self.outputs[lane * OUTPUT_WORDS..][..OUTPUT_WORDS];
            if actual != expected {
                let lane = self.describe(lane);
                return Err(format!("{lane}\n  host {expected:?}\ndevice {actual:?}").into());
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
        let Case { seed, source, .. } = *case;
        // With `--nocapture`, this shows where a driver crashed or hung.
        println!("seed {seed}");
        let trial = Trial::new(case);
        panics += trial.panics.len();
        for device in &devices {
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| trial.compare(case, device)));
            let difference = match outcome {
                Ok(Ok(())) => continue,
                Ok(Err(difference)) => difference.to_string(),
                Err(payload) => message(payload),
            };
            let name = &device.info().name;
            println!("seed {seed} differs on {name}: {difference}\n{source}");
            differing.push(seed);
        }
    }
    panic::set_hook(hook);

    differing.dedup();
    let count = programs::CASES.len();
    let first = programs::CASES.first().map_or(0, |case| case.seed);
    let names: Vec<_> = devices.iter().map(|device| &device.info().name).collect();
    let runs = count * LANES;
    let summary =
        format!("{count} programs from seed {first}, {runs} runs, {panics} panics, on {names:?}");
    // Written directly, so that the test harness does not swallow it.
    writeln!(std::io::stderr(), "{summary}: {} differ", differing.len()).unwrap();
    assert!(differing.is_empty(), "these seeds differ: {differing:?}");
}
