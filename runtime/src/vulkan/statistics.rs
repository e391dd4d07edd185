//! A driver's figures on a kernel's machine code, by `VK_KHR_pipeline_executable_properties`.

use std::sync::Arc;

use ash::vk::{self, PipelineExecutableStatisticFormatKHR as Format};
use spirl_codegen::Module;

use super::context::Context;
use super::descriptors::Table;
use super::failed;
use super::pipeline::{Pipeline, Shader};
use crate::Result;
use crate::backend::Figures;

/// Compiles the module again, since asking for statistics may keep a driver from using its caches.
pub fn query(
    context: &Arc<Context>,
    module: &Module,
    table: Option<Arc<Table>>,
) -> Result<Figures> {
    let Some(extension) = &context.executables else {
        return Ok(Vec::new());
    };
    let flags = vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR;
    // SAFETY: the compiler made the module for this device's target, and the device has the flag's
    // extension.
    let pipeline = unsafe { Pipeline::new(context, Shader::of(module), flags, table) }?;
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
        for figure in &figures {
            if let Ok(name) = figure.name_as_c_str()
                && let Some(value) = value(figure)
            {
                all.push((name.to_string_lossy().into_owned(), value));
            }
        }
    }
    Ok(all)
}

/// A figure that a driver has filled in, as a whole number. `None` for a negative integer.
fn value(figure: &vk::PipelineExecutableStatisticKHR<'_>) -> Option<u64> {
    // SAFETY: the format says which field the driver wrote.
    unsafe {
        match figure.format {
            Format::BOOL32 => Some(figure.value.b32.into()),
            Format::INT64 => figure.value.i64.try_into().ok(),
            Format::UINT64 => Some(figure.value.u64),
            _ => Some(figure.value.f64.round() as u64),
        }
    }
}
