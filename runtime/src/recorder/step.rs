//! The commands of a recording, and the fault records that they are given.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::Result;
use crate::backend::{Access, Allocated, Backend, Binding, Channel, Dispatch, Fill, Handle};
use crate::faults::{Faults, RECORD_BYTES, Record};
use crate::label::Label;
use crate::launch::{Instance, SLICES};
use crate::timeline::Activity;
use crate::transfer::Operation;

/// One command of a recording.
pub(crate) struct Step {
    pub action: Action,
    pub slices: Vec<Held>,
    /// Whether it conflicts with a step since the last that waited.
    pub waits: bool,
    record: Option<OwnedRecord>,
    /// Present if the device has a timeline.
    pub(super) activity: Option<Arc<Activity>>,
}

/// The arguments of [`Record::at`].
struct OwnedRecord {
    records: Allocated,
    index: usize,
}

pub(crate) enum Action {
    Launch(Launch),
    /// One command of a fill or a copy.
    Transfer {
        name: &'static str,
        operation: Operation,
        /// Whether it starts that fill or copy. Its other commands follow directly.
        is_first: bool,
    },
}

/// The parts of a [`Dispatch`] that are not memory.
pub(crate) struct Launch {
    pub kernel: &'static str,
    /// Where its pipeline came from, if that is a kernel of spirl's.
    pub instance: Option<Arc<Instance>>,
    pub label: Option<Label>,
    pub pipeline: Handle,
    pub groups: [u32; 3],
    pub groups_from: Option<usize>,
    pub words: Vec<u64>,
    pub prints: bool,
    pub faults: Faults,
    /// Whether it starts a grid. The other slabs of a grid follow it directly.
    pub is_first_slab: bool,
}

/// A [`Binding`] that owns its allocation.
pub(crate) struct Held {
    pub memory: Handle,
    pub range: Range<usize>,
    pub access: Access,
}

impl Held {
    fn new(binding: &Binding<'_>) -> Self {
        Self {
            memory: binding.memory.clone(),
            range: binding.range(),
            access: binding.access,
        }
    }

    fn binding(&self) -> Binding<'_> {
        Binding {
            memory: &self.memory,
            start: self.range.start,
            bytes: self.range.len(),
            access: self.access,
        }
    }
}

impl Step {
    pub fn new(action: Action, slices: &[Binding<'_>], activity: Option<Arc<Activity>>) -> Self {
        Self {
            action,
            slices: slices.iter().map(Held::new).collect(),
            waits: false,
            record: None,
            activity,
        }
    }

    pub(super) fn launch(&self) -> Option<&Launch> {
        match &self.action {
            Action::Launch(launch) => Some(launch),
            Action::Transfer { .. } => None,
        }
    }

    fn can_fault(&self) -> bool {
        self.launch()
            .is_some_and(|launch| launch.faults == Faults::Possible)
    }

    /// The kernel's name, or the kind of transfer.
    pub(super) fn name(&self) -> &'static str {
        match &self.action {
            Action::Launch(launch) => launch.kernel,
            Action::Transfer { name, .. } => name,
        }
    }

    /// Whether it belongs to the same launch or transfer as the step before it.
    pub(super) fn is_continuation(&self) -> bool {
        match &self.action {
            Action::Launch(launch) => !launch.is_first_slab,
            Action::Transfer { is_first, .. } => !is_first,
        }
    }

    pub fn record(&self) -> Option<Record<'_>> {
        self.record
            .as_ref()
            .map(|record| Record::at(&record.records, record.index))
    }

    pub fn run(&self, backend: &dyn Backend) -> Result<()> {
        let slices: SmallVec<[_; SLICES]> = self.slices.iter().map(Held::binding).collect();
        match &self.action {
            Action::Launch(launch) => backend.dispatch(Dispatch {
                channel: Channel::Main,
                pipeline: &launch.pipeline,
                groups: launch.groups,
                groups_from: launch.groups_from,
                words: &launch.words,
                slices: &slices,
                record: self.record(),
                label: launch.label.as_ref(),
            }),
            Action::Transfer { operation, .. } => operation.run(backend, Channel::Main, &slices),
        }
    }
}

/// Gives each launch that can fault a record, at the index of its first step in the allocation that
/// this returns.
pub(super) fn place_records(steps: &mut [Step], backend: &dyn Backend) -> Result<Option<Handle>> {
    // A lent device cannot clear or copy records, so all its launches share one that the host can
    // see.
    if !backend.has_queue() || !steps.iter().any(Step::can_fault) {
        return Ok(None);
    }
    let records = backend.allocate(steps.len() * RECORD_BYTES, Fill::Zeros)?;
    let mut first_slab = 0;
    for (position, step) in steps.iter_mut().enumerate() {
        if !step.is_continuation() {
            first_slab = position;
        }
        if step.can_fault() {
            step.record = Some(OwnedRecord {
                records: records.clone(),
                index: first_slab,
            });
        }
    }
    Ok(Some(records.memory))
}
