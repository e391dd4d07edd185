//! A recording as a secondary command buffer, which a batch runs with one command.

use spirl_codegen::ModuleInternals;
use std::sync::Arc;

use ash::vk;
use rustc_hash::FxHashMap;

use super::context::Context;
use super::memory::Memory;
use super::pipeline::Pipeline;
use super::stream::barrier;
use super::{Kernel, Vulkan, failed};
use crate::Result;
use crate::backend::Handle;
use crate::recorder::{Action, Launch, Step};

/// What a batch keeps until it has run. The buffers are not here: their histories keep them.
pub struct Commands {
    pub raw: vk::CommandBuffer,
    pub len: usize,
    pub pipelines: Vec<Arc<Pipeline>>,
    pool: vk::CommandPool,
    context: Arc<Context>,
}

pub struct Replay {
    commands: Arc<Commands>,
    /// Each allocation, and whether any step writes it.
    uses: Vec<(Handle, bool)>,
}

/// Records steps, and gives the pipelines that they need and whether any can fault. `buffer` opens
/// an allocation.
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
) -> (Vec<Arc<Pipeline>>, bool) {
    let mut pipelines = Vec::<Arc<Pipeline>>::new();
    let mut can_fault = false;
    for step in steps {
        // SAFETY: passed on to the caller.
        unsafe {
            if step.waits {
                barrier(device, commands);
            }
            let Action::Launch(Launch {
                pipeline,
                groups,
                words,
                ..
            }) = &step.action
            else {
                super::pieces::clear(
                    device,
                    commands,
                    buffer(&step.slices[0].memory),
                    step.slices[0].range.len() as u64,
                );
                continue;
            };
            let Kernel {
                pipeline,
                module,
                packing,
            } = pipeline.get();
            if pipelines
                .last()
                .is_none_or(|bound| bound.raw != pipeline.raw)
            {
                device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline.raw);
                pipelines.push(pipeline.clone());
            }
            pipeline.dispatch(commands, *groups, &packing.pack(words, step.record()));
            can_fault |= module.layout().can_fault;
        }
    }
    (pipelines, can_fault)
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
        let (raw, pipelines) = Default::default();
        let mut commands = Commands {
            raw,
            len: steps.len(),
            pipelines,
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
            (commands.pipelines, _) =
                record(device, raw, steps, |memory| memory.get::<Memory>().raw);
            device
                .end_command_buffer(raw)
                .map_err(failed("vkEndCommandBuffer"))?;
            commands.raw = raw;
        }

        let mut uses = FxHashMap::default();
        for slice in steps.iter().flat_map(|step| &step.slices) {
            uses.entry(slice.memory.id())
                .or_insert_with(|| (slice.memory.clone(), false))
                .1 |= slice.writable;
        }
        // All the steps' records are in one allocation.
        let records = steps
            .iter()
            .find_map(Step::record)
            .map(|record| (record.binding.memory.clone(), false));
        Ok(Self {
            commands: Arc::new(commands),
            uses: uses.into_values().chain(records).collect(),
        })
    }

    /// To the stream it is one command that uses every buffer.
    pub fn run(&self, vulkan: &Vulkan) -> Result<()> {
        let uses = self
            .uses
            .iter()
            .map(|(memory, writes)| (memory.get(), *writes));
        vulkan.stream.execute(uses, &self.commands)?;
        vulkan.stream.pace()
    }
}

impl Drop for Commands {
    fn drop(&mut self) {
        // SAFETY: a batch holds the commands until it has run.
        unsafe { self.context.device.destroy_command_pool(self.pool, None) }
    }
}
