//! A recording as secondary command buffers, each of which a batch runs with one command.
//!
//! Most recordings are one such *part*. A long one is cut into several, so that no batch upsets the
//! watchdog. That takes an estimate of every launch, so until all have been measured the steps are
//! started one at a time, as ordinary launches, which measures them.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use ash::vk;
use rustc_hash::FxHashMap;
use spirl_codegen::ModuleInternals;

use super::barrier::barrier;
use super::context::Context;
use super::durations::{self, Nanoseconds, Size, UNKNOWN};
use super::memory::Memory;
use super::pipeline::{Groups, Invocation, Pipeline};
use super::stream::{LONGEST_BATCH, Use};
use super::{Kernel, Vulkan, failed, pieces};
use crate::backend::{Access, Handle, Position};
use crate::recorder::{Action, Held, Step};
use crate::transfer::Operation;
use crate::{Result, lock};

/// A recording that seems too long for one part is cut only after this many runs of its steps. A
/// pipeline's first launch may be far slower than the rest, and the second run corrects for that.
const RUNS_BEFORE_CUTTING: u32 = 2;

/// What a batch keeps until it has run. The buffers are not here: their histories keep them.
pub struct Commands {
    pub raw: vk::CommandBuffer,
    pub len: usize,
    pub estimate: Nanoseconds,
    /// Whether the estimate has been found too low.
    pub is_stale: AtomicBool,
    pub pipelines: Vec<Arc<Pipeline>>,
    pool: vk::CommandPool,
    context: Arc<Context>,
}

/// What `Backend::prepare` makes.
pub struct Replay(Mutex<Plan>);

enum Plan {
    /// The steps have been started one at a time so often.
    Measuring {
        runs: u32,
    },
    Ready(Vec<Part>),
}

/// Some steps in a row.
struct Part {
    commands: Arc<Commands>,
    /// Each allocation that a step uses, once.
    allocations: Vec<Used>,
}

struct Used {
    memory: Arc<Memory>,
    /// `Write` if any step writes it.
    access: Access,
}

/// What [`record`] has put in a command buffer.
#[derive(Default)]
pub struct Recorded {
    /// The pipelines that it binds, in order.
    pub pipelines: Vec<Arc<Pipeline>>,
    pub can_fault: bool,
}

/// Records steps. `buffer` gives the buffer that a handle of this back end holds.
///
/// # Safety
///
/// `commands` must be recording, on this thread alone, and the steps be those of a recording for
/// this device.
pub unsafe fn record(
    device: &ash::Device,
    commands: vk::CommandBuffer,
    steps: &[Step],
    buffer: fn(&Handle) -> vk::Buffer,
) -> Recorded {
    let mut recorded = Recorded::default();
    for step in steps {
        if step.waits {
            // SAFETY: passed on to the caller.
            unsafe { barrier(device, commands) };
        }
        match &step.action {
            &Action::Transfer { operation, .. } => {
                // SAFETY: passed on to the caller.
                unsafe { record_transfer(device, commands, operation, &step.slices, buffer) };
            }
            Action::Launch(launch) => {
                let kernel: &Kernel = launch.pipeline.get();
                let pipeline = &kernel.pipeline;
                let bound = recorded.pipelines.last();
                if bound.is_none_or(|bound| bound.raw != pipeline.raw) {
                    // SAFETY: passed on to the caller.
                    unsafe { pipeline.bind(commands) };
                    recorded.pipelines.push(pipeline.clone());
                }
                let constants = kernel.packing.pack(&launch.words, step.record());
                let indirect = |index: usize| Groups::Indirect {
                    buffer: buffer(&step.slices[index].memory),
                    offset: step.slices[index].range.start,
                };
                let fixed = Groups::Fixed(launch.groups);
                let invocation = Invocation {
                    groups: launch.groups_from.map_or(fixed, indirect),
                    constants: &constants,
                    label: launch.label.as_ref(),
                };
                // SAFETY: the pipeline is bound. The caller vouches for the rest.
                unsafe { pipeline.dispatch(commands, invocation) };
                recorded.can_fault |= kernel.module.layout().can_fault;
            }
        }
    }
    recorded
}

/// # Safety
///
/// As for [`record`]. On a lent device, the slices must be of buffers that spirl has allocated.
unsafe fn record_transfer(
    device: &ash::Device,
    commands: vk::CommandBuffer,
    operation: Operation,
    slices: &[Held],
    buffer: fn(&Handle) -> vk::Buffer,
) {
    let first = buffer(&slices[0].memory);
    let range = slices[0].range.clone();
    // SAFETY: the slices suit the operation, and the caller vouches for the rest.
    unsafe {
        match operation {
            Operation::Fill(word) => pieces::fill(device, commands, first, range, word),
            Operation::Copy => {
                let second = buffer(&slices[1].memory);
                let from = Position::new(&first, range.start);
                let to = Position::new(&second, slices[1].range.start);
                pieces::copy(device, commands, from, to, range.len());
            }
        }
    }
}

impl Replay {
    pub fn new(vulkan: &Vulkan, steps: &[Step]) -> Result<Self> {
        Plan::after(0, vulkan, steps).map(|plan| Self(Mutex::new(plan)))
    }

    pub fn run(&self, vulkan: &Vulkan, steps: &[Step]) -> Result<()> {
        let mut plan = lock(&self.0);
        match &*plan {
            Plan::Ready(parts) if !parts.iter().any(Part::is_stale) => {}
            Plan::Ready(_) => *plan = Plan::after(0, vulkan, steps)?,
            Plan::Measuring { runs } => *plan = Plan::after(*runs, vulkan, steps)?,
        }
        match &mut *plan {
            Plan::Ready(parts) => parts.iter().try_for_each(|part| part.run(vulkan)),
            Plan::Measuring { runs } => {
                *runs = runs.saturating_add(1);
                steps.iter().try_for_each(|step| step.run(vulkan))
            }
        }
    }
}

impl Plan {
    /// The best that can be made of what is known after so many runs.
    #[cold]
    fn after(runs: u32, vulkan: &Vulkan, steps: &[Step]) -> Result<Self> {
        vulkan.stream.poll()?;
        let estimates: Vec<_> = steps.iter().map(estimate).collect();
        let ranges = cut(&estimates);
        let is_long = estimates.iter().sum::<Nanoseconds>() > LONGEST_BATCH;
        if estimates.contains(&UNKNOWN) || (is_long && runs < RUNS_BEFORE_CUTTING) {
            return Ok(Self::Measuring { runs });
        }
        let part = |range: Range<usize>| {
            Part::new(vulkan, &steps[range.clone()], estimates[range].iter().sum())
        };
        let parts: Result<_> = ranges.into_iter().map(part).collect();
        parts.map(Self::Ready)
    }
}

fn estimate(step: &Step) -> Nanoseconds {
    match &step.action {
        Action::Transfer { .. } => durations::of_transfer(step.slices[0].range.len()),
        Action::Launch(launch) => {
            let size = Size::of(launch.groups, launch.words.iter().copied());
            let kernel: &Kernel = launch.pipeline.get();
            kernel.pipeline.durations.estimate(size)
        }
    }
}

/// Divides steps into as few parts as will each fit a batch. A step that fits none is alone.
fn cut(estimates: &[Nanoseconds]) -> Vec<Range<usize>> {
    let mut parts: Vec<Range<usize>> = Vec::new();
    let mut so_far = 0;
    for (step, &estimate) in estimates.iter().enumerate() {
        so_far += estimate;
        match parts.last_mut() {
            Some(last) if so_far <= LONGEST_BATCH => last.end += 1,
            _ => {
                parts.push(step..step + 1);
                so_far = estimate;
            }
        }
    }
    parts
}

impl Part {
    fn new(vulkan: &Vulkan, steps: &[Step], estimate: Nanoseconds) -> Result<Self> {
        let context = vulkan.stream.context();
        let device = &context.device;
        let info = vk::CommandPoolCreateInfo::default();
        // SAFETY: the family is that of the device's queue.
        let pool = unsafe {
            device.create_command_pool(&info.queue_family_index(vulkan.stream.queue().family), None)
        }
        .map_err(failed("vkCreateCommandPool"))?;
        let mut commands = Commands {
            raw: vk::CommandBuffer::null(),
            len: steps.len(),
            estimate,
            is_stale: AtomicBool::new(false),
            pipelines: Vec::new(),
            pool,
            context: context.clone(),
        };

        let allocate = vk::CommandBufferAllocateInfo::default()
            .command_pool(pool)
            .command_buffer_count(1);
        let inheritance = vk::CommandBufferInheritanceInfo::default();
        let begin = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE)
            .inheritance_info(&inheritance);
        // SAFETY: no other thread has the pool. Each step was checked as a launch is, and the
        // replay holds its buffers.
        unsafe {
            let made =
                device.allocate_command_buffers(&allocate.level(vk::CommandBufferLevel::SECONDARY));
            let raw = made.map_err(failed("vkAllocateCommandBuffers"))?[0];
            device
                .begin_command_buffer(raw, &begin)
                .map_err(failed("vkBeginCommandBuffer"))?;
            let recorded = record(device, raw, steps, |memory| memory.get::<Memory>().raw);
            commands.pipelines = recorded.pipelines;
            device
                .end_command_buffer(raw)
                .map_err(failed("vkEndCommandBuffer"))?;
            commands.raw = raw;
        }

        Ok(Self {
            commands: Arc::new(commands),
            allocations: allocations(steps),
        })
    }

    fn is_stale(&self) -> bool {
        self.commands.is_stale.load(Relaxed)
    }

    /// To the stream it is one command that uses every buffer.
    fn run(&self, vulkan: &Vulkan) -> Result<()> {
        let uses = self.allocations.iter().map(|used| Use {
            memory: &used.memory,
            access: used.access,
        });
        vulkan.stream.execute(uses, &self.commands)
    }
}

/// Every allocation that the steps use, that of their fault records included.
fn allocations(steps: &[Step]) -> Vec<Used> {
    let mut by_id = FxHashMap::default();
    for slice in steps.iter().flat_map(|step| &step.slices) {
        let used = by_id.entry(slice.memory.id()).or_insert_with(|| Used {
            memory: slice.memory.share(),
            access: Access::Read,
        });
        used.access = used.access.max(slice.access);
    }
    let mut all: Vec<_> = by_id.into_values().collect();
    // All the steps' records are in one allocation.
    if let Some(record) = steps.iter().find_map(Step::record) {
        all.push(Used {
            memory: record.binding.memory.share(),
            access: record.binding.access,
        });
    }
    all
}

impl Drop for Commands {
    fn drop(&mut self) {
        // SAFETY: a batch holds the commands until it has run.
        unsafe { self.context.device.destroy_command_pool(self.pool, None) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_as_long_as_a_batch_allows() {
        let cut = |tenths: &[u64]| {
            let estimates: Vec<_> = tenths.iter().map(|n| n * LONGEST_BATCH / 10).collect();
            cut(&estimates)
        };
        assert_eq!(cut(&[]), []);
        assert_eq!(cut(&[4, 6, 0, 1, 30, 5, 5]), [0..3, 3..4, 4..5, 5..7]);
        assert_eq!(cut(&[30, 30]), [0..1, 1..2]);
    }
}
