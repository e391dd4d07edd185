//! Records launches once, to replay them many times.
//!
//! A [`Recorder`] gathers steps. When it finishes, their barriers and fault records are placed, and
//! the back end may turn them into something that it replays with one command.

mod barriers;
mod recording;
mod step;

use std::fmt;
use std::sync::{Arc, Mutex};

use self::barriers::place_barriers;
pub use self::recording::Recording;
use self::step::place_records;
pub(crate) use self::step::{Action, Held, Launch, Step};
use crate::backend::Binding;
use crate::faults::{Effect, Script, Span};
use crate::queue::{Destination, Route};
use crate::scratch::Pool;
use crate::timeline::Activity;
use crate::transfer::Transfer;
use crate::{Device, Queue, Result, lock};

/// A [`Queue`] that keeps its launches in place of running them.
///
/// Kernels are compiled and arguments checked as they are recorded. Values and grids are fixed from
/// then on.
///
/// ```
/// use spirl::{Recorder, prelude::*};
///
/// #[kernel(workgroup = 1)]
/// fn double(x: &mut [u32]) {
///     x[0] *= 2;
/// }
///
/// let device = Device::best()?;
/// let mut x = device.upload(&[1])?;
/// let recorder = Recorder::new(&device);
/// double::launch(&recorder, Grid::threads(1), &mut x)?;
/// double::launch(&recorder, Grid::threads(1), &mut x)?;
/// let recording = recorder.finish()?;
///
/// recording.replay()?;
/// assert_eq!(x.read()?, [4]);
/// x.write(&[10])?;
/// recording.replay()?;
/// assert_eq!(x.read()?, [40]);
/// # Ok::<(), spirl::Error>(())
/// ```
pub struct Recorder {
    draft: Mutex<Draft>,
    /// A recorder has scratch memory of its own, since a replay may come while the device's is in
    /// use.
    pool: Pool,
    device: Device,
}

/// What has been recorded so far.
#[derive(Default)]
struct Draft {
    steps: Vec<Step>,
    /// One for each step.
    effects: Vec<Effect>,
    /// What is mended before the next step.
    mends: Vec<Span>,
}

impl Draft {
    fn push(&mut self, step: Step, takes: &[Binding<'_>]) {
        self.steps.push(step);
        self.effects.push(Effect {
            mends: std::mem::take(&mut self.mends),
            takes: takes.iter().map(Span::from).collect(),
        });
    }
}

impl Recorder {
    /// Starts an empty recording.
    pub fn new(device: &Device) -> Self {
        Self {
            draft: Mutex::default(),
            pool: Pool::default(),
            device: device.clone(),
        }
    }

    /// Ends it. Nothing has run yet.
    pub fn finish(self) -> Result<Recording> {
        let backend = self.device.backend();
        let Draft {
            mut steps, effects, ..
        } = std::mem::take(&mut *lock(&self.draft));
        place_barriers(&mut steps);
        let script = Arc::new(Script {
            effects,
            records: place_records(&mut steps, backend)?,
        });
        let prints = steps
            .iter()
            .filter_map(Step::launch)
            .any(|launch| launch.prints);
        Ok(Recording {
            prepared: backend.prepare(&steps)?,
            steps,
            script,
            prints,
            device: self.device,
        })
    }

    /// Adds a launch. The slices that a fault can spoil, or come from, are `takes`.
    pub(crate) fn launch(&self, step: Step, takes: &[Binding<'_>]) {
        lock(&self.draft).push(step, takes);
    }

    pub(crate) fn transfer(&self, transfer: &Transfer<'_>, activity: Option<Arc<Activity>>) {
        let mut draft = lock(&self.draft);
        draft.mends.push((&transfer.to).into());
        let takes = transfer
            .from
            .map_or(Vec::new(), |from| vec![from, transfer.to]);
        for (index, command) in transfer.commands.iter().enumerate() {
            let action = Action::Transfer {
                name: transfer.name,
                operation: command.operation,
                is_first: index == 0,
            };
            draft.push(Step::new(action, &command.slices, activity.clone()), &takes);
        }
    }

    /// Says that from here on, nothing depends on what a range held before.
    pub(crate) fn mend(&self, range: &Binding<'_>) {
        lock(&self.draft).mends.push(range.into());
    }
}

impl Destination for Recorder {
    fn route(&self) -> Route<'_> {
        Route {
            recorder: Some(self),
            pool: &self.pool,
            ..self.device.route()
        }
    }
}

impl Queue for Recorder {
    fn device(&self) -> &Device {
        &self.device
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder")
            .field("steps", &lock(&self.draft).steps.len())
            .field("device", &self.device)
            .finish()
    }
}
