//! The parts of a command that runs a model: its device, its `--timings` and its end.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use spirl::{Device, Recording};

/// The device with this id, or else the best.
pub fn open_device(id: Option<&str>) -> spirl::Result<Device> {
    id.map_or_else(Device::best, Device::open)
}

/// Prints a command's error, if it has one.
pub fn exit_code(outcome: Result<()>) -> ExitCode {
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    // The reader, such as `head`, may have seen enough.
    if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) {
        eprintln!("error: {error:#}");
    }
    ExitCode::FAILURE
}

#[derive(Debug, Default)]
struct Timing {
    launches: usize,
    time: Duration,
}

/// What each kernel has cost so far.
#[derive(Debug, Default)]
pub struct Timings(BTreeMap<&'static str, Timing>);

impl Timings {
    /// Prints a row for each kernel on standard error, the slowest first.
    pub fn print(&self, device: &Device) {
        let mut rows = Vec::from_iter(&self.0);
        rows.sort_by_key(|(_, timing)| Reverse(timing.time));
        let name = &device.info().name;
        eprintln!(
            "{:20}{:>10}{:>12}   on {name}",
            "kernel", "launches", "time"
        );
        for (kernel, Timing { launches, time }) in rows {
            eprintln!("{kernel:20}{launches:10}{time:>12.2?}");
        }
    }
}

/// Replays a recording. If there are `timings`, it waits for each launch, and adds it to them.
pub fn replay(recording: &Recording, timings: &mut Option<Timings>) -> Result<()> {
    let Some(timings) = timings else {
        return Ok(recording.replay()?);
    };
    for (kernel, time) in recording.time_each()? {
        let timing = timings.0.entry(kernel).or_default();
        timing.launches += 1;
        timing.time += time;
    }
    Ok(())
}
