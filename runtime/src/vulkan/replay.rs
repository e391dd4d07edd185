//! A recording as a secondary command buffer, which a batch runs with one command.

use std::sync::Arc;

use ash::vk;
use rustc_hash::FxHashMap;
use spirl_codegen::ModuleInternals;

use super::barrier::barrier;
use super::context::Context;
use super::memory::Memory;
use super::pipeline::Pipeline;
use super::stream::Use;
use super::{Kernel, Vulkan, failed, pieces};
use crate::Result;
use crate::backend::{Access, Handle};
use crate::recorder::{Action, Step};

/// What a batch keeps until it has run. The buffers are not here: their histories keep them.
pub struct Commands {
    pub raw: vk::CommandBuffer,
    pub len: usize,
    pub pipelines: Vec<Arc<Pipeline>>,
    pool: vk::CommandPool,
    context: Arc<Context>,
}

/// What `Backend::prepare` makes.
pub struct Replay {
    commands: Arc<Commands>,
    /// Each allocation that a step uses, once.
    allocations: Vec<Used>,
}

struct Used {
    memory: Handle,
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
            Action::Clear => {
                let whole = &step.slices[0];
                let bytes = whole.range.len() as u64;
                // SAFETY: the step's slice is the whole buffer. The caller vouches for the rest.
                unsafe { pieces::clear(device, commands, buffer(&whole.memory), bytes) };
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
                // SAFETY: the pipeline is bound. The caller vouches for the rest.
                unsafe { pipeline.dispatch(commands, launch.groups, &constants) };
                recorded.can_fault |= kernel.module.layout().can_fault;
            }
        }
    }
    recorded
}

impl Replay {
    pub fn new(vulkan: &Vulkan, steps: &[Step]) -> Result<Self> {
        let context = vulkan.stream.context();
        let device = &context.device;
        let info = vk::CommandPoolCreateInfo::default();
        // SAFETY: the family is that of the device's queue.
        let pool = unsafe {
            device.create_command_pool(&info.queue_family_index(vulkan.stream.family), None)
        }
        .map_err(failed("vkCreateCommandPool"))?;
        let mut commands = Commands {
            raw: vk::CommandBuffer::null(),
            len: steps.len(),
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

    /// To the stream it is one command that uses every buffer.
    pub fn run(&self, vulkan: &Vulkan) -> Result<()> {
        let uses = self.allocations.iter().map(|used| Use {
            memory: used.memory.get(),
            access: used.access,
        });
        vulkan.stream.execute(uses, &self.commands)?;
        vulkan.stream.pace()
    }
}

/// Every allocation that the steps use, that of their fault records included.
fn allocations(steps: &[Step]) -> Vec<Used> {
    let mut by_id = FxHashMap::default();
    for slice in steps.iter().flat_map(|step| &step.slices) {
        let used = by_id.entry(slice.memory.id()).or_insert_with(|| Used {
            memory: slice.memory.clone(),
            access: Access::Read,
        });
        used.access = used.access.max(slice.access);
    }
    let mut all: Vec<_> = by_id.into_values().collect();
    // All the steps' records are in one allocation.
    if let Some(record) = steps.iter().find_map(Step::record) {
        all.push(Used {
            memory: record.binding.memory.clone(),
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
