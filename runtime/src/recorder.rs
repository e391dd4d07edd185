//! Records launches once, to replay them many times.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytemuck::Pod;
use rustc_hash::FxHashMap;

use crate::backend::{Backend, Binding, Dispatch, Handle};
use crate::faults::{Effect, RECORD_BYTES, Record, Script, Span};
use crate::scratch::Pool;
use crate::sealed::Sealed;
use crate::{AsSlice, Buffer, Device, Queue, Result, lock};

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
    /// Its own, since a replay may come while the device's is lent out.
    pub(crate) pool: Pool,
    device: Device,
}

#[derive(Default)]
struct Draft {
    steps: Vec<Step>,
    /// One for each step.
    effects: Vec<Effect>,
    /// What is mended before the next step.
    mends: Vec<Span>,
}

/// The launches of a [`Recorder`], ready to run.
///
/// It keeps their buffers alive, and does not borrow them. A replay takes its place in the device's
/// order as launches do, so it sees every earlier `write`, and a later `read` waits for it.
pub struct Recording {
    pub(crate) steps: Vec<Step>,
    script: Arc<Script>,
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
    record: Option<OwnedRecord>,
}

/// The arguments of [`Record::at`].
struct OwnedRecord {
    memory: Handle,
    first: u64,
    index: usize,
}

pub(crate) enum Action {
    Launch(Launch),
    /// Zeroes the step's one slice, which is a whole allocation.
    Clear,
}

/// The parts of a [`Dispatch`] that are not memory.
pub(crate) struct Launch {
    pub kernel: &'static str,
    pub pipeline: Handle,
    pub groups: [u32; 3],
    pub words: Vec<u64>,
    pub prints: bool,
    pub can_fault: bool,
    pub is_first_slab: bool,
}

/// A [`Binding`] that owns its allocation.
pub(crate) struct Held {
    pub memory: Handle,
    pub range: Range<usize>,
    pub writable: bool,
}

impl Held {
    fn binding(&self) -> Binding<'_> {
        Binding {
            memory: &self.memory,
            start: self.range.start,
            bytes: self.range.len(),
            writable: self.writable,
        }
    }
}

impl Step {
    fn launch(&self) -> Option<&Launch> {
        if let Action::Launch(launch) = &self.action {
            Some(launch)
        } else {
            None
        }
    }

    pub fn record(&self) -> Option<Record<'_>> {
        self.record
            .as_ref()
            .map(|record| Record::at(&record.memory, record.first, record.index))
    }

    fn run(&self, backend: &dyn Backend) -> Result<()> {
        let slices: smallvec::SmallVec<[_; 8]> = self.slices.iter().map(Held::binding).collect();
        match &self.action {
            Action::Launch(Launch {
                pipeline,
                groups,
                words,
                ..
            }) => backend.dispatch(Dispatch {
                pipeline,
                groups: *groups,
                words,
                slices: &slices,
                record: self.record(),
            }),
            Action::Clear => backend.write(slices[0].memory, 0, &vec![0; slices[0].bytes]),
        }
    }
}

/// Decides which steps must wait for those before them.
fn place_barriers(steps: &mut [Step]) {
    let mut open: FxHashMap<usize, Vec<(Range<usize>, bool)>> = FxHashMap::default();
    for step in steps {
        step.waits = step.slices.iter().any(
            |Held {
                 memory,
                 range,
                 writable,
             }| {
                let overlaps =
                    |other: &Range<usize>| other.start.max(range.start) < other.end.min(range.end);
                open.get(&memory.id())
                    .into_iter()
                    .flatten()
                    .any(|(other, wrote)| (*writable || *wrote) && overlaps(other))
            },
        );
        if step.waits {
            open.clear();
        }
        for slice in &step.slices {
            let uses = open.entry(slice.memory.id()).or_default();
            let used = (slice.range.clone(), slice.writable);
            if !uses.contains(&used) {
                uses.push(used);
            }
        }
    }
}

/// Gives each launch that can fault a record, at the index of its first step in the allocation that
/// this returns.
fn place_records(steps: &mut [Step], backend: &dyn Backend) -> Result<Option<Handle>> {
    let can_fault = |step: &Step| step.launch().is_some_and(|launch| launch.can_fault);
    // A lent device cannot clear or copy records, so all its launches share one that the host can
    // see.
    if !backend.has_queue() || !steps.iter().any(can_fault) {
        return Ok(None);
    }
    let (memory, first) = backend.allocate(steps.len() * RECORD_BYTES, true)?;
    let mut index = 0;
    for (position, step) in steps
        .iter_mut()
        .enumerate()
        .filter(|(_, step)| can_fault(step))
    {
        if step.launch().is_some_and(|launch| launch.is_first_slab) {
            index = position;
        }
        step.record = Some(OwnedRecord {
            memory: memory.clone(),
            first,
            index,
        });
    }
    Ok(Some(memory))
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

    /// Adds a launch that binds `slices`. Those that a fault can spoil, or come from, are `takes`.
    pub(crate) fn launch(&self, launch: Launch, slices: &[Binding<'_>], takes: &[Binding<'_>]) {
        self.push(Action::Launch(launch), slices, takes);
    }

    /// Says that from here on, nothing depends on what a range held before.
    pub(crate) fn mend(&self, range: &Binding<'_>) {
        lock(&self.draft).mends.push(range.into());
    }

    fn push(&self, action: Action, slices: &[Binding<'_>], takes: &[Binding<'_>]) {
        let hold = |&Binding {
                        memory,
                        start,
                        bytes,
                        writable,
                    }: &Binding<'_>| Held {
            memory: memory.clone(),
            range: start..start + bytes,
            writable,
        };
        let Draft {
            steps,
            effects,
            mends,
        } = &mut *lock(&self.draft);
        steps.push(Step {
            action,
            slices: slices.iter().map(hold).collect(),
            waits: false,
            record: None,
        });
        effects.push(Effect {
            mends: std::mem::take(mends),
            takes: takes.iter().map(Span::from).collect(),
        });
    }
}

impl Sealed for Recorder {}

impl Queue for Recorder {
    fn device(&self) -> &Device {
        &self.device
    }

    fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let buffer = Buffer::new(&self.device, len, self.device.backend().has_queue())?;
        let whole = buffer.as_slice().binding(true);
        self.mend(&whole);
        self.push(Action::Clear, &[whole], &[]);
        Ok(buffer)
    }

    fn recorder(&self) -> Option<&Recorder> {
        Some(self)
    }
}

impl Recording {
    /// Starts the launches, and returns without waiting for them. A fault comes back as that of any
    /// launch does.
    pub fn replay(&self) -> Result<()> {
        let backend = self.device.backend();
        self.start(0..self.steps.len(), || match &self.prepared {
            Some(prepared) => backend.replay(prepared),
            None => self.steps.iter().try_for_each(|step| step.run(backend)),
        })
    }

    /// Has `run` start some of the steps.
    fn start(&self, steps: Range<usize>, run: impl FnOnce() -> Result<()>) -> Result<()> {
        let _log = self
            .prints
            .then(|| self.device.log().expect(self.device.backend()))
            .transpose()?;
        self.device.ledger().replay(&self.script, steps, run)
    }

    /// Replays it one launch at a time, and gives each kernel's name and time, as [`Device::time`]
    /// measures it.
    pub fn time_each(&self) -> Result<Vec<(&'static str, Duration)>> {
        let mut times = Vec::new();
        let mut first = 0;
        for slabs in self
            .steps
            .chunk_by(|_, next| next.launch().is_some_and(|launch| !launch.is_first_slab))
        {
            let name = slabs[0].launch().map_or("zeros", |launch| launch.kernel);
            let run = || {
                slabs
                    .iter()
                    .try_for_each(|step| step.run(self.device.backend()))
            };
            times.push((
                name,
                self.device
                    .time(|| self.start(first..first + slabs.len(), run))?,
            ));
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

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder")
            .field("steps", &lock(&self.draft).steps.len())
            .field("device", &self.device)
            .finish()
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
