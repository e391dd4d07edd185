//! `VK_KHR_pipeline_executable_properties`.

use std::sync::Arc;

use ash::vk::{self, PipelineExecutableStatisticFormatKHR as Format};
use spirl_codegen::{Module, ModuleInternals};

use super::context::Context;
use super::descriptors::Table;
use super::failed;
use super::pipeline::Pipeline;
use crate::Result;

/// Compiles the module again, since asking for statistics may keep a driver from using its caches.
pub fn query(
    context: &Arc<Context>,
    module: &Module,
    table: Option<Arc<Table>>,
) -> Result<Vec<(String, u64)>> {
    let Some(extension) = &context.executables else {
        return Ok(Vec::new());
    };
    let name = module.ir().name;
    let flags = vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR;
    // SAFETY: the compiler made the module for this device's target, and the device has the flag's
    // extension.
    let pipeline = unsafe {
        Pipeline::new(
            context,
            name,
            module.words(),
            module.subgroup_size(),
            flags,
            table,
        )
    }?;
    let info = vk::PipelineInfoKHR::default().pipeline(pipeline.raw);
    // SAFETY: the pipeline is alive.
    let executables = unsafe { extension.get_pipeline_executable_properties(&info) }
        .map_err(failed("vkGetPipelineExecutablePropertiesKHR"))?;
    let mut all = Vec::new();
    for index in 0..executables.len() as u32 {
        let info = vk::PipelineExecutableInfoKHR::default()
            .pipeline(pipeline.raw)
            .executable_index(index);
        // SAFETY: the pipeline has that executable, and was made with the flag.
        let figures = unsafe { extension.get_pipeline_executable_statistics(&info) }
            .map_err(failed("vkGetPipelineExecutableStatisticsKHR"))?;
        all.extend(figures.iter().filter_map(|figure| {
            // SAFETY: the format says which field the driver wrote.
            let value = unsafe {
                match figure.format {
                    Format::BOOL32 => figure.value.b32.into(),
                    Format::INT64 => figure.value.i64.try_into().ok()?,
                    Format::UINT64 => figure.value.u64,
                    _ => figure.value.f64.round() as u64,
                }
            };
            Some((
                figure.name_as_c_str().ok()?.to_string_lossy().into_owned(),
                value,
            ))
        }));
    }
    Ok(all)
}
