//! Modules as the driver has built them.

use std::ffi::{CStr, CString};
use std::sync::Arc;

use super::api::*;
use super::bindings::Status;
use super::context::{Context, destroyed};
use crate::{Error, Result};

/// Without this, Intel's compiler may use 32-bit offsets, and a buffer past 4 GiB silently gives
/// wrong results.
const BUILD_FLAGS: &CStr = c"-ze-opt-greater-than-4GB-buffer-required";

/// What [`Kernel::new`] builds.
pub struct Source<'a> {
    /// For messages.
    pub name: &'static str,
    pub words: &'a [u32],
    pub entry_point: &'a str,
    pub workgroup: [u32; 3],
    pub subgroup_size: Option<u32>,
}

pub struct Kernel {
    /// It holds its arguments, so use it only under the stream's lock.
    pub raw: ze_kernel_handle_t,
    pub name: &'static str,
    module: Built,
}

/// A module that the driver has built, which is destroyed as this drops.
struct Built {
    raw: ze_module_handle_t,
    context: Arc<Context>,
}

impl Kernel {
    /// # Safety
    ///
    /// The module must be valid SPIR-V in the Kernel dialect.
    pub unsafe fn new(context: &Arc<Context>, source: &Source<'_>) -> Result<Self> {
        let api = context.api;
        let name = source.name;
        let [x, y, z] = source.workgroup;
        refuse_what_is_lacking(context, source)?;
        let entry_point = CString::new(source.entry_point)
            .map_err(|error| Error::InvalidArgument(error.to_string()))?;
        let desc = ze_module_desc_t {
            format: ZE_MODULE_FORMAT_IL_SPIRV,
            inputSize: size_of_val(source.words),
            pInputModule: source.words.as_ptr().cast(),
            pBuildFlags: BUILD_FLAGS.as_ptr(),
            ..Default::default()
        };
        let mut module = ze_module_handle_t::default();
        let mut log = ze_module_build_log_handle_t::default();
        let mut raw = ze_kernel_handle_t::default();
        // SAFETY: what the structures point to is alive, and no other thread knows of the new
        // handles.
        unsafe {
            let built = api.zeModuleCreate(
                context.raw,
                context.adapter.device,
                &desc,
                &mut module,
                &mut log,
            );
            let log = take_log(api, log).unwrap_or_else(|failure| failure.to_string());
            let refused = |failure| match Error::from(failure) {
                Error::Driver(why) => Error::Driver(
                    format!("the driver would not compile `{name}`: {why}\n{log}")
                        .trim_end()
                        .into(),
                ),
                other => other,
            };
            built.map_err(refused)?;
            let module = Built {
                raw: module,
                context: context.clone(),
            };
            // A module that lacks a symbol builds, with that in its log, and fails here.
            let desc = ze_kernel_desc_t {
                pKernelName: entry_point.as_ptr(),
                ..Default::default()
            };
            api.zeKernelCreate(module.raw, &desc, &mut raw)
                .map_err(refused)?;
            let kernel = Self { raw, name, module };
            api.zeKernelSetGroupSize(raw, x, y, z).map_err(|failure| {
                Error::Limit(format!(
                    "the driver cannot run `{name}` in workgroups of {x}x{y}x{z}: {failure}"
                ))
            })?;
            if !log.is_empty() {
                tracing::debug!(kernel = name, log, "the driver built a kernel");
            }
            Ok(kernel)
        }
    }

    /// Lets it use memory that no argument points to.
    pub fn allow_indirect_access(&mut self) -> Status {
        let api = self.module.context.api;
        let flags = ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE | ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST;
        // SAFETY: nothing else is using the kernel.
        unsafe { api.zeKernelSetIndirectAccess(self.raw, flags) }
    }

    /// Sets an argument of up to 8 bytes for the next launch.
    ///
    /// # Safety
    ///
    /// The stream's lock must be held, and the parameter must have that size.
    pub unsafe fn set_word(&self, index: u32, bytes: &[u8]) -> Status {
        // The driver reads a pointer as one, so it must be aligned.
        let mut word = 0u64;
        bytemuck::bytes_of_mut(&mut word)[..bytes.len()].copy_from_slice(bytes);
        let api = self.module.context.api;
        // SAFETY: the driver copies the value at once. The caller vouches for the rest.
        unsafe {
            api.zeKernelSetArgumentValue(self.raw, index, bytes.len(), (&raw const word).cast())
        }
    }

    /// Sets an image argument for the next launch.
    ///
    /// # Safety
    ///
    /// The stream's lock must be held, and the parameter must be an image of that type.
    pub unsafe fn set_image(&self, index: u32, image: ze_image_handle_t) -> Status {
        let api = self.module.context.api;
        let value = (&raw const image).cast();
        // SAFETY: the driver copies the value at once. The caller vouches for the rest.
        unsafe { api.zeKernelSetArgumentValue(self.raw, index, size_of_val(&image), value) }
    }
}

/// Intel's compilers end the process where they should refuse a module.
fn refuse_what_is_lacking(context: &Context, source: &Source<'_>) -> Result<()> {
    let name = source.name;
    let target = &context.adapter.info.target;
    if let Some(size) = source
        .subgroup_size
        .filter(|size| !target.subgroup_sizes.contains(size))
    {
        let device = &target.name;
        let sizes = &target.subgroup_sizes;
        return Err(Error::Limit(format!(
            "`{name}` needs subgroups of {size} lanes, and {device} has {sizes:?}"
        )));
    }
    for extension in extensions(source.words) {
        if !context.adapter.spirv_extensions.contains(&extension) {
            return Err(Error::Driver(format!(
                "`{name}` needs {extension}, which the driver of {} is not known to have; compile \
                 it for that device's own target",
                target.name
            )));
        }
    }
    Ok(())
}

/// The names in a module's `OpExtension` instructions.
fn extensions(words: &[u32]) -> Vec<String> {
    const HEADER_WORDS: usize = 5;
    const OP_EXTENSION: u32 = 10;
    let mut names = Vec::new();
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    // An instruction's first word has its length in the high half, and its opcode in the low.
    while let Some(&first) = rest.first()
        && let Some(instruction) = rest.split_off(..(first as usize >> 16).max(1))
    {
        if first & 0xffff == OP_EXTENSION {
            names.push(text(bytemuck::cast_slice(&instruction[1..])));
        }
    }
    names
}

/// Reads and destroys a build log, which is null if the driver made none.
///
/// # Safety
///
/// Nothing else may use the log, now or later.
unsafe fn take_log(api: &Api, log: ze_module_build_log_handle_t) -> Status<String> {
    if log == Default::default() {
        return Ok(String::new());
    }
    let mut len = 0;
    // SAFETY: the caller gives up the log, and the second call has the room that the first asked
    // for.
    unsafe {
        let read = api
            .zeModuleBuildLogGetString(log, &mut len, std::ptr::null_mut())
            .and_then(|()| {
                let mut bytes = vec![0; len + 1];
                api.zeModuleBuildLogGetString(log, &mut len, bytes.as_mut_ptr())
                    .map(|()| text(&bytes))
            });
        destroyed(api.zeModuleBuildLogDestroy(log));
        read
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        // SAFETY: the stream holds a kernel until it has run. Its module is dropped after this.
        destroyed(unsafe { self.module.context.api.zeKernelDestroy(self.raw) });
    }
}

impl Drop for Built {
    fn drop(&mut self) {
        // SAFETY: its kernel has gone.
        destroyed(unsafe { self.context.api.zeModuleDestroy(self.raw) });
    }
}
