//! The simulator finds a kernel's bugs, and raises no alarm where there are none.

pub mod barriers;
mod broken;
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
