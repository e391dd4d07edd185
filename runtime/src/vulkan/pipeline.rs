//! Compute pipelines.

use std::sync::Arc;

use ash::vk;

use super::cache::Entry;
use super::context::Context;
use super::descriptors::Table;
use crate::{Error, Result, lock};

pub struct Pipeline {
    pub raw: vk::Pipeline,
    pub name: &'static str,
    /// The descriptors, if it has images.
    pub table: Option<Arc<Table>>,
    context: Arc<Context>,
}

impl Pipeline {
    /// # Safety
    ///
    /// The module must be valid for the device and use no descriptors but those of `table`. A
    /// `subgroup_size` must be one of the target's, and divide the workgroup's extent along x.
    pub unsafe fn new(
        context: &Arc<Context>,
        name: &'static str,
        words: &[u32],
        subgroup_size: Option<u32>,
        flags: vk::PipelineCreateFlags,
        table: Option<Arc<Table>>,
    ) -> Result<Self> {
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
        if let Some(size) = subgroup_size {
            stage = stage.flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
            if context.pins_subgroups {
                pin.required_subgroup_size = size;
                stage = stage.push_next(&mut pin);
            }
        }
        let layout = table.as_ref().map_or(context.layout, |table| table.layout);
        let info = vk::ComputePipelineCreateInfo::default()
            .flags(flags)
            .stage(stage)
            .layout(layout);
        let key = (context.cache_id, words, subgroup_size, flags.as_raw());
        let entry = lock(&context.cache_folder)
            .as_deref()
            .map(|folder| Entry::new(folder, key));
        let stored = entry.as_ref().and_then(Entry::read);
        let cache = vk::PipelineCacheCreateInfo::default()
            .initial_data(stored.as_deref().unwrap_or_default());
        // SAFETY: the data is what a driver gave, and a pipeline needs neither its module nor its
        // cache once it is made.
        let made = unsafe {
            let cache = entry
                .as_ref()
                .and_then(|_| device.create_pipeline_cache(&cache, None).ok());
            let made = device.create_compute_pipelines(cache.unwrap_or_default(), &[info], None);
            if let Some((entry, cache)) = entry.zip(cache) {
                if made.is_ok() && stored.is_none() {
                    device
                        .get_pipeline_cache_data(cache)
                        .iter()
                        .for_each(|data| entry.write(data));
                }
                device.destroy_pipeline_cache(cache, None);
            }
            device.destroy_shader_module(module, None);
            made
        };
        // The layer turns an invalid module into a bare error code, and says the rest in a message.
        let made = made.map_err(|(_, error)| {
            device
                .instance
                .take_messages()
                .err()
                .unwrap_or_else(|| refused(error))
        })?;
        Ok(Self {
            raw: made[0],
            name,
            table,
            context: context.clone(),
        })
    }

    /// # Safety
    ///
    /// `commands` must be recording with this pipeline bound, and the rest be as for
    /// [`Vulkan::run`](super::Vulkan::run).
    pub unsafe fn dispatch(
        &self,
        commands: vk::CommandBuffer,
        [x, y, z]: [u32; 3],
        constants: &[u8],
    ) {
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
            device.cmd_dispatch(commands, x, y, z);
        }
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        // SAFETY: a batch holds its pipelines until it has run.
        unsafe { self.context.device.destroy_pipeline(self.raw, None) }
    }
}
