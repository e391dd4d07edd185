//! Runs one program on a device and on the oracle, and compares.

use std::fmt;

use spirl_codegen::Fault;
use spirl_runtime::{Device, Error};

use crate::abilities::Abilities;
use crate::data::{Data, TALLIES_START, part};
use crate::emit::{Reader, check_message, emit};
use crate::oracle::{self, Expected};
use crate::program::Program;
use crate::subject::{self, Outcome, Setup};

/// How a program went wrong. The reducer keeps to the kind that it started with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum FailureKind {
    /// The output, or the fault, is not the oracle's.
    Difference,
    /// The compiler, the driver or a validation layer refused the program.
    Refusal,
    /// The device was lost, and must be opened again.
    Loss,
    /// The process ended.
    Crash,
    /// The process did not answer in time.
    Hang,
    /// The program has no one meaning, which is a bug in the fuzzer.
    Malformed,
}

impl fmt::Display for FailureKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// What went wrong with a program.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{kind}: {detail}")]
pub struct Failure {
    /// How it went wrong.
    pub kind: FailureKind,
    /// Who had the program, for a crash or a hang.
    pub stage: Option<Stage>,
    /// What was seen, on one line.
    pub detail: String,
}

impl Failure {
    pub(crate) fn new(kind: FailureKind, detail: impl fmt::Display) -> Self {
        let detail = detail.to_string();
        let words: Vec<&str> = detail.split_whitespace().collect();
        Self {
            kind,
            stage: None,
            detail: words.join(" "),
        }
    }
}

/// Who has a program at the moment, and so is to blame for a crash or a hang.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Stage {
    /// The oracle, or spirl's compiler.
    Spirl,
    /// The driver's compiler.
    Driver,
    /// The device, which runs it.
    Device,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Spirl => "in spirl",
            Self::Driver => "in the driver's compiler",
            Self::Device => "while the kernel ran",
        })
    }
}

/// Runs a program in this process, and calls `reach` as it comes to each stage after the first.
pub fn judge(
    program: &Program,
    device: &Device,
    setup: &Setup,
    reach: &dyn Fn(Stage),
) -> Result<(), Failure> {
    let target = setup.target(device);
    let abilities = Abilities(&target);
    let data = Data::new(program.data_seed);
    let expected = oracle::run(program, abilities, &data)
        .map_err(|reason| Failure::new(FailureKind::Malformed, reason))?;

    let mut kernel = emit(program, abilities, Reader::Compiler)
        .map_err(|error| Failure::new(FailureKind::Malformed, error))?;
    if let Some(planted) = setup.plant {
        planted.run(&mut kernel);
    }
    let module = subject::compile(kernel, &target, &data)
        .map_err(|error| Failure::new(FailureKind::Refusal, error))?;
    let outcome = subject::run(module, device, &data, reach).map_err(|error| {
        let kind = match error {
            Error::DeviceLost { .. } => FailureKind::Loss,
            Error::Simulation(_) => FailureKind::Difference,
            _ => FailureKind::Refusal,
        };
        Failure::new(kind, error)
    })?;
    compare(program, &expected, &outcome)
        .map_err(|detail| Failure::new(FailureKind::Difference, detail))
}

fn compare(program: &Program, expected: &Expected, outcome: &Outcome) -> Result<(), String> {
    let is_expected = |fault: &Fault| {
        let message = fault.to_string();
        expected
            .failed_checks
            .iter()
            .any(|&number| message == check_message(number))
    };
    match (&outcome.fault, expected.failed_checks.first()) {
        (None, None) => {}
        (None, Some(number)) => return Err(format!("no fault, though {}", check_message(*number))),
        // A faulted invocation goes on with junk until the others can leave, and may pass that on.
        (Some(_), Some(_)) if program.has_collectives() => return Ok(()),
        (Some(fault), _) if is_expected(fault) => {}
        (Some(fault), _) => return Err(format!("the fault `{fault}` is not the oracle's")),
    }
    let actual: &[u32] = bytemuck::cast_slice(&outcome.output);
    let wanted: &[u32] = bytemuck::cast_slice(&expected.output);
    let words = actual.iter().zip(wanted).zip((0u64..).step_by(4));
    for ((&actual, &wanted), offset) in words {
        let is_approximate = offset < TALLIES_START
            && [part::QUOTIENT, part::ROOT].contains(&(offset % part::BYTES));
        let is_right = actual == wanted
            || is_approximate && is_close(f32::from_bits(actual), f32::from_bits(wanted));
        if !is_right {
            return Err(format!(
                "the word at byte {offset} of the output is {actual:#010x}, and should be \
                 {wanted:#010x}"
            ));
        }
    }
    Ok(())
}

/// Vulkan allows a quotient 2.5 ULP, and `spec/floats.md` a root 3. The oracle's own rounding adds
/// a half, and an `f64` is rounded once more as it is stored.
fn is_close(actual: f32, wanted: f32) -> bool {
    const MOST_ULP: u32 = 4;
    let both_are_normal = actual.is_normal() && wanted.is_normal();
    both_are_normal && actual.to_bits().abs_diff(wanted.to_bits()) <= MOST_ULP
        || actual.is_nan() && wanted.is_nan()
}
