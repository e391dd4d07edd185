//! A finished recording, and replaying it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::Step;
use crate::backend::{Channel, Handle};
use crate::faults::Script;
use crate::launch::note_launches;
use crate::{Device, Result};

/// The launches of a [`Recorder`](crate::Recorder), ready to run.
///
/// It keeps their buffers alive, and does not borrow them. A replay takes its place in the device's
/// order as launches do, so it sees every earlier `write`, and a later `read` waits for it.
pub struct Recording {
    pub(crate) steps: Vec<Step>,
    pub(super) script: Arc<Script>,
    /// The back end's own form of the steps, if it has one.
    pub(super) prepared: Option<Handle>,
    pub(super) prints: bool,
    pub(crate) device: Device,
}

impl Recording {
    /// Starts the launches, and returns without waiting for them. A fault comes back as that of any
    /// launch does.
    pub fn replay(&self) -> Result<()> {
        let backend = self.device.backend();
        self.start(0..self.steps.len(), || match &self.prepared {
            _ if self.device.has_timeline() => self.run_on_timeline(),
            Some(prepared) => backend.replay(prepared, &self.steps),
            None => self.steps.iter().try_for_each(|step| step.run(backend)),
        })
    }

    /// Starts one launch at a time, so that each has its own place on the timeline.
    fn run_on_timeline(&self) -> Result<()> {
        let backend = self.device.backend();
        self.launches().try_for_each(|slabs| {
            let run = || slabs.iter().try_for_each(|step| step.run(backend));
            self.device
                .on_device(Channel::Main, slabs[0].activity.as_ref(), run)
        })
    }

    /// The steps of each launch, fill or copy.
    fn launches(&self) -> impl Iterator<Item = &[Step]> {
        self.steps.chunk_by(|_, next| next.is_continuation())
    }

    /// Has `run` start some of the steps.
    fn start(&self, steps: Range<usize>, run: impl FnOnce() -> Result<()>) -> Result<()> {
        let launches = self.steps[steps.clone()].iter().filter_map(Step::launch);
        note_launches(launches.filter_map(|launch| launch.instance.as_ref()));
        let _log_guard = if self.prints {
            Some(self.device.log().announce(self.device.backend())?)
        } else {
            None
        };
        self.device.ledger().replay(&self.script, steps, run)
    }

    /// Replays it one launch at a time, and gives each kernel's name and time, as [`Device::time`]
    /// measures it. The other steps are named `zeros`, `fill` and `copy`.
    pub fn time_each(&self) -> Result<Vec<(&'static str, Duration)>> {
        let mut times = Vec::new();
        let mut first = 0;
        let backend = self.device.backend();
        for slabs in self.launches() {
            let name = slabs[0].name();
            let steps = first..first + slabs.len();
            let run = || slabs.iter().try_for_each(|step| step.run(backend));
            let time = self.device.time(|| self.start(steps, run))?;
            times.push((name, time));
            first += slabs.len();
        }
        Ok(times)
    }

    /// The number of launches that must wait for earlier ones, because they use a range that one of
    /// the two writes.
    pub fn barriers(&self) -> usize {
        self.steps.iter().filter(|step| step.waits).count()
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording")
            .field("steps", &self.steps.len())
            .field("device", &self.device)
            .finish()
    }
}
