//! Records launches once, to replay them many times.

use std::fmt;
use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

use bytemuck::Pod;
use rustc_hash::FxHashMap;

use crate::backend::{Backend, Binding, Handle};
use crate::scratch::Pool;
use crate::sealed::Sealed;
use crate::{Buffer, Device, Queue, Result, lock};

/// A [`Queue`] that keeps its launches in place of running them.
///
/// Kernels are compiled and arguments checked as they are recorded. Values and grids are fixed from then on.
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
    steps: Mutex<Vec<Step>>,
    /// Its own, since a replay may come while the device's is lent out.
    pub(crate) pool: Pool,
    device: Device,
}

/// The launches of a [`Recorder`], ready to run.
///
/// It keeps their buffers alive, and does not borrow them. A replay takes its place in the device's order as launches
/// do, so it sees every earlier `write`, and a later `read` waits for it.
pub struct Recording {
    pub(crate) steps: Vec<Step>,
    /// The back end's own form of the steps, if it has one.
    prepared: Option<Handle>,
    prints: bool,
    pub(crate) device: Device,
}

/// One command of a recording.
pub(crate) struct Step {
    pub action: Action,
    pub slices: Vec<Held>,
    /// Whether it conflicts with a step since the last that waited.
    pub waits: bool,
}

pub(crate) enum Action {
    /// As [`Backend::dispatch`].
    Dispatch { kernel: &'static str, pipeline: Handle, groups: [u32; 3], words: Vec<u64>, prints: bool },
    /// Zeroes the step's one slice, which is a whole allocation.
    Clear,
}

/// A [`Binding`] that owns its allocation.
pub(crate) struct Held {
    pub memory: Handle,
    pub range: Range<usize>,
    pub writable: bool,
}

impl Held {
    fn binding(&self) -> Binding<'_> {
        Binding { memory: &self.memory, start: self.range.start, bytes: self.range.len(), writable: self.writable }
    }
}

impl Step {
    fn run(&self, backend: &dyn Backend) -> Result<()> {
        let slices: smallvec::SmallVec<[_; 8]> = self.slices.iter().map(Held::binding).collect();
        match &self.action {
            Action::Dispatch { pipeline, groups, words, .. } => backend.dispatch(pipeline, *groups, words, &slices),
            Action::Clear => backend.write(slices[0].memory, 0, &vec![0; slices[0].bytes]),
        }
    }
}

/// Decides which steps must wait for those before them.
fn place_barriers(steps: &mut [Step]) {
    let mut open: FxHashMap<usize, Vec<(Range<usize>, bool)>> = FxHashMap::default();
    for step in steps {
        step.waits = step.slices.iter().any(|Held { memory, range, writable }| {
            let overlaps = |other: &Range<usize>| other.start.max(range.start) < other.end.min(range.end);
            open.get(&memory.id()).into_iter().flatten().any(|(other, wrote)| (*writable || *wrote) && overlaps(other))
        });
        if step.waits {
            open.clear();
        }
        for slice in &step.slices {
            let (uses, used) = (open.entry(slice.memory.id()).or_default(), (slice.range.clone(), slice.writable));
            if !uses.contains(&used) {
                uses.push(used);
            }
        }
    }
}

impl Recorder {
    /// Starts an empty recording.
    pub fn new(device: &Device) -> Self {
        Self { steps: Mutex::default(), pool: Pool::default(), device: device.clone() }
    }

    /// Ends it. Nothing has run yet.
    pub fn finish(self) -> Result<Recording> {
        let mut steps = std::mem::take(&mut *lock(&self.steps));
        place_barriers(&mut steps);
        let prints = steps.iter().any(|step| matches!(step.action, Action::Dispatch { prints: true, .. }));
        Ok(Recording { prepared: self.device.backend().prepare(&steps)?, steps, prints, device: self.device })
    }

    pub(crate) fn push(&self, action: Action, slices: &[Binding<'_>]) {
        let hold = |&Binding { memory, start, bytes, writable }: &Binding<'_>| Held {
            memory: memory.clone(),
            range: start..start + bytes,
            writable,
        };
        lock(&self.steps).push(Step { action, slices: slices.iter().map(hold).collect(), waits: false });
    }
}

impl Sealed for Recorder {}

impl Queue for Recorder {
    fn device(&self) -> &Device {
        &self.device
    }

    fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let buffer = Buffer::new(&self.device, len, self.device.backend().has_queue())?;
        self.push(Action::Clear, &[crate::AsSlice::as_slice(&buffer).binding(true)]);
        Ok(buffer)
    }

    fn recorder(&self) -> Option<&Recorder> {
        Some(self)
    }
}

impl Recording {
    /// Starts the launches, and returns without waiting for them. A fault comes back as that of any launch does.
    pub fn replay(&self) -> Result<()> {
        let (backend, _log) = (self.device.backend(), self.prints.then(|| self.device.log().expect()));
        match &self.prepared {
            Some(prepared) => backend.replay(prepared),
            None => self.steps.iter().try_for_each(|step| step.run(backend)),
        }
    }

    /// Replays it one launch at a time, and gives each kernel's name and time, as [`Device::time`] measures it.
    pub fn time_each(&self) -> Result<Vec<(&'static str, Duration)>> {
        let time = |step: &Step| {
            let name = if let Action::Dispatch { kernel, .. } = step.action { kernel } else { "zeros" };
            let run = || {
                let _log = self.prints.then(|| self.device.log().expect());
                step.run(self.device.backend())
            };
            Ok((name, self.device.time(run)?))
        };
        self.steps.iter().map(time).collect()
    }

    /// The number of launches that must wait for earlier ones, because they use a range that one of the two writes.
    pub fn barriers(&self) -> usize {
        self.steps.iter().filter(|step| step.waits).count()
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").field("steps", &lock(&self.steps).len()).field("device", &self.device).finish()
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording").field("steps", &self.steps.len()).field("device", &self.device).finish()
    }
}
