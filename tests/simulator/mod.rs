//! The simulator finds a kernel's bugs, and raises no alarm where there are none.

pub mod barriers;
mod broken;
#[cfg(target_os = "linux")]
mod memory;
mod options;
mod profile;
mod scan;

use spirl::{Error, prelude::*, simulator::Report};

/// What the simulator has found in the launches so far.
#[track_caller]
fn report(device: &Device) -> Report {
    match device.sync() {
        Err(Error::Simulation(report)) => *report,
        other => panic!("expected a report, and got {other:?}"),
    }
}

const MANUAL: &str = include_str!("../../docs/debugging.md");

/// The manual's examples are real output.
#[track_caller]
fn assert_in_manual(output: &impl std::fmt::Display) {
    let block = format!("```text\n{}\n```", output.to_string().trim_end());
    assert!(
        MANUAL.contains(&block),
        "docs/debugging.md should show:\n{block}"
    );
}
