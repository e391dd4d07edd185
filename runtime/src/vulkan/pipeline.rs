//! Compute pipelines: compiling one, by way of the cache on disk, and recording its dispatches.

use std::ffi::CString;
use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk;
use spirl_codegen::{Module, ModuleInternals};

use super::barrier::grid_barrier;
use super::cache::Entry;
use super::context::Context;
use super::descriptors::Table;
use super::durations::Durations;
use crate::label::Label;
use crate::{Error, Result, lock};

/// What [`Pipeline::new`] compiles.
#[derive(Clone, Copy)]
pub struct Shader<'a> {
    /// For messages.
    pub name: &'static str,
    pub words: &'a [u32],
    /// The width that its subgroups must have.
    pub subgroup_size: Option<u32>,
    /// Whether each of them must have all its lanes.
    pub has_full_subgroups: bool,
}

impl<'a> Shader<'a> {
    pub fn of(module: &'a Module) -> Self {
        Self {
            name: module.ir().name,
            words: module.words(),
            subgroup_size: module.subgroup_size(),
            has_full_subgroups: module.ir().dispatches_full_subgroups(),
        }
    }
}

/// What differs between two dispatches of one pipeline.
#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    pub groups: Groups,
    pub constants: &'a [u8],
    pub label: Option<&'a Label>,
}

/// The workgroups on each axis.
#[derive(Clone, Copy)]
pub enum Groups {
    Fixed([u32; 3]),
    /// Three words of a buffer.
    Indirect {
        buffer: vk::Buffer,
        offset: usize,
    },
}

pub struct Pipeline {
    pub raw: vk::Pipeline,
    pub name: &'static str,
    /// The descriptors, if it has images.
    pub table: Option<Arc<Table>>,
    pub durations: Durations,
    context: Arc<Context>,
}

impl Pipeline {
    /// # Safety
    ///
    /// The module must be valid for the device and use no descriptors but those of `table`. A
    /// `subgroup_size` must be one of the target's. For full subgroups it must divide the
    /// workgroup's extent along x.
    pub unsafe fn new(
        context: &Arc<Context>,
        shader: Shader<'_>,
        flags: vk::PipelineCreateFlags,
        table: Option<Arc<Table>>,
    ) -> Result<Self> {
        let Shader {
            name,
            words,
            subgroup_size,
            has_full_subgroups,
        } = shader;
        let device = &context.device;
        let refused =
            |error| Error::Driver(format!("the driver would not compile `{name}` ({error:?})"));
        let info = vk::ShaderModuleCreateInfo::default().code(words);
        // SAFETY: the caller vouches for the code.
        let module = unsafe { device.create_shader_module(&info, None) }.map_err(refused)?;

        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module)
            .name(c"main");
        let mut pin = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        if has_full_subgroups {
            stage = stage.flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
        }
        if let Some(size) = subgroup_size.filter(|_| context.pins_subgroups) {
            pin.required_subgroup_size = size;
            stage = stage.push_next(&mut pin);
        }
        let layout = table.as_ref().map_or(context.layout, |table| table.layout);
        let info = vk::ComputePipelineCreateInfo::default()
            .flags(flags)
            .stage(stage)
            .layout(layout);
        let key = (context.cache_owner, words, subgroup_size, flags.as_raw());
        let entry = lock(&context.cache_folder)
            .as_ref()
            .map(|folder| folder.entry(key));
        // SAFETY: the description is complete, and the caller vouches for the code.
        let made = unsafe { compile(device, info, entry.as_ref()) };
        // SAFETY: a pipeline does not need its module once it is made.
        unsafe { device.destroy_shader_module(module, None) };
        let raw = match made {
            Ok(raw) => raw,
            Err(error) => {
                // The layer turns an invalid module into a bare code, and explains in a message.
                device.instance.take_messages()?;
                return Err(refused(error));
            }
        };
        if let Some((debug_utils, name)) = context.debug_utils.as_ref().zip(CString::new(name).ok())
        {
            let info = vk::DebugUtilsObjectNameInfoEXT::default()
                .object_handle(raw)
                .object_name(&name);
            // SAFETY: no other thread has the pipeline yet. It works as well without a name.
            _ = unsafe { debug_utils.set_debug_utils_object_name(&info) };
        }
        Ok(Self {
            raw,
            name,
            table,
            durations: Durations::default(),
            context: context.clone(),
        })
    }

    /// Makes it the pipeline of the dispatches that follow.
    ///
    /// # Safety
    ///
    /// `commands` must be recording, and the pipeline must live until they have run.
    pub unsafe fn bind(&self, commands: vk::CommandBuffer) {
        let device = &self.context.device;
        // SAFETY: passed on to the caller.
        unsafe { device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, self.raw) }
    }

    /// Records a dispatch.
    ///
    /// # Safety
    ///
    /// `commands` must be recording with this pipeline bound, and the rest be as for
    /// [`Vulkan::run`](super::Vulkan::run).
    pub unsafe fn dispatch(&self, commands: vk::CommandBuffer, invocation: Invocation<'_>) {
        let Invocation {
            groups,
            constants,
            label,
        } = invocation;
        let label = label.zip(self.context.debug_utils.as_ref());
        let device = &self.context.device;
        let layout = self
            .table
            .as_ref()
            .map_or(self.context.layout, |table| table.layout);
        // SAFETY: passed on to the caller.
        unsafe {
            if let Some(table) = &self.table {
                device.cmd_bind_descriptor_sets(
                    commands,
                    vk::PipelineBindPoint::COMPUTE,
                    layout,
                    0,
                    &[table.set],
                    &[],
                );
            }
            if !constants.is_empty() {
                device.cmd_push_constants(
                    commands,
                    layout,
                    vk::ShaderStageFlags::COMPUTE,
                    0,
                    constants,
                );
            }
            if let Some((label, debug_utils)) = label {
                let label = vk::DebugUtilsLabelEXT::default().label_name(label.as_c_str());
                debug_utils.cmd_begin_debug_utils_label(commands, &label);
            }
            match groups {
                Groups::Fixed([x, y, z]) => device.cmd_dispatch(commands, x, y, z),
                Groups::Indirect { buffer, offset } => {
                    grid_barrier(device, commands);
                    device.cmd_dispatch_indirect(commands, buffer, offset as u64);
                }
            }
            if let Some((_, debug_utils)) = label {
                debug_utils.cmd_end_debug_utils_label(commands);
            }
        }
    }
}

/// Makes a pipeline from what the cache's entry holds, or else fills the entry.
///
/// # Safety
///
/// `info` must be valid for the device.
unsafe fn compile(
    device: &ash::Device,
    info: vk::ComputePipelineCreateInfo<'_>,
    entry: Option<&Entry>,
) -> VkResult<vk::Pipeline> {
    let stored = entry.and_then(Entry::read);
    let initial =
        vk::PipelineCacheCreateInfo::default().initial_data(stored.as_deref().unwrap_or_default());
    // SAFETY: the data is what a driver gave, and a pipeline does not need its cache once it is
    // made. The caller vouches for the rest.
    unsafe {
        let cache = entry.and_then(|_| device.create_pipeline_cache(&initial, None).ok());
        let made = device.create_compute_pipelines(cache.unwrap_or_default(), &[info], None);
        if let Some((entry, cache)) = entry.zip(cache) {
            if made.is_ok()
                && stored.is_none()
                && let Ok(data) = device.get_pipeline_cache_data(cache)
            {
                entry.write(&data);
            }
            device.destroy_pipeline_cache(cache, None);
        }
        made.map(|pipelines| pipelines[0])
            .map_err(|(_, error)| error)
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        // SAFETY: a batch holds its pipelines until it has run.
        unsafe { self.context.device.destroy_pipeline(self.raw, None) }
    }
}
