//! A device that an application has lent. It compiles and allocates, and never touches a queue.

use std::any::Any;
use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ash::vk;
use bytemuck::Pod;
use spirl_codegen::Module;

use super::buffer::{self, Place};
use super::context::Context;
use super::features::Features;
use super::instance::Instance;
use super::{Kernel, adapter, replay, stream};
use crate::backend::{Backend, Binding, Dispatch, Handle, Work};
use crate::faults::{Code, FaultTable, RECORD_BYTES};
use crate::{Buffer, Device, Error, Recording, Result};

/// The features and extensions of a physical device that spirl can use, to be enabled when its
/// device is created.
///
/// Turn on more for your own use through the accessors, or turn off what you cannot have. Kernels
/// are compiled for what is left. These must stay: `bufferDeviceAddress`, `shaderInt64`,
/// `vulkanMemoryModel`, `timelineSemaphore`, `synchronization2` and `computeFullSubgroups`.
pub struct DeviceFeatures {
    features: Features,
    /// What [`DeviceFeatures::enable`] lends out.
    linked: Features,
    names: Vec<*const c_char>,
}

impl DeviceFeatures {
    /// Asks a physical device. It is an error if that lacks anything essential.
    ///
    /// # Safety
    ///
    /// `physical` must belong to `instance`, which must have been made for Vulkan 1.3 or later.
    pub unsafe fn query(
        entry: &ash::Entry,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
    ) -> Result<Self> {
        // SAFETY: the caller vouches for the handles.
        let adapter = unsafe {
            adapter::examine(&Instance::lent(entry, instance), physical, ID.into(), None)
        };
        let features = adapter
            .map_err(|reason| Error::no_device(ID, reason))?
            .features;
        Ok(Self {
            features,
            linked: Features::default(),
            names: Vec::new(),
        })
    }

    /// The extensions.
    pub fn extensions(&self) -> Vec<&'static CStr> {
        self.features.extensions()
    }

    /// The features of Vulkan 1.0.
    pub fn core(&mut self) -> &mut vk::PhysicalDeviceFeatures {
        &mut self.features.core
    }

    /// The features of Vulkan 1.1.
    pub fn vulkan_1_1(&mut self) -> &mut vk::PhysicalDeviceVulkan11Features<'static> {
        &mut self.features.v11
    }

    /// The features of Vulkan 1.2.
    pub fn vulkan_1_2(&mut self) -> &mut vk::PhysicalDeviceVulkan12Features<'static> {
        &mut self.features.v12
    }

    /// The features of Vulkan 1.3.
    pub fn vulkan_1_3(&mut self) -> &mut vk::PhysicalDeviceVulkan13Features<'static> {
        &mut self.features.v13
    }

    /// Sets the features and the extensions of `info`, which must have none yet. `others` are your
    /// own extensions.
    pub fn enable<'a>(
        &'a mut self,
        info: vk::DeviceCreateInfo<'a>,
        others: &[&'a CStr],
    ) -> vk::DeviceCreateInfo<'a> {
        let ours = self
            .extensions()
            .into_iter()
            .filter(|name| !others.contains(name));
        self.names = ours
            .chain(others.iter().copied())
            .map(CStr::as_ptr)
            .collect();
        self.linked = self.features.clone();
        self.linked.link(info.enabled_extension_names(&self.names))
    }
}

const ID: &str = "vulkan:lent";

struct Lent {
    context: Arc<Context>,
    record: buffer::Buffer,
    faults: FaultTable,
}

/// A range of a buffer. If that is spirl's own, this keeps it alive.
struct Part {
    raw: vk::Buffer,
    start: u64,
    owned: Option<buffer::Buffer>,
}

fn refusal<T>() -> Result<T> {
    Err(Error::InvalidArgument(
        "spirl never submits to a lent device or waits for it: launch on a `Recorder`, and call \
         `Recording::record_into`"
            .into(),
    ))
}

impl Backend for Lent {
    fn allocate(&self, bytes: usize, zeroed: bool) -> Result<(Handle, u64)> {
        let buffer = if zeroed {
            refusal()
        } else {
            buffer::Buffer::new(&self.context, bytes, Place::Device)
        }?;
        let raw = buffer.raw;
        let address = buffer.address;
        Ok((
            Handle::new(Part {
                raw,
                start: 0,
                owned: Some(buffer),
            }),
            address,
        ))
    }

    fn load(&self, module: &Arc<Module>) -> Result<Handle> {
        Kernel::load(
            &self.context,
            module,
            None,
            (self.record.address, &self.faults),
        )
    }

    fn cache_pipelines(&self, folder: &Path) {
        self.context.cache_pipelines(folder);
    }

    fn has_queue(&self) -> bool {
        false
    }

    fn write(&self, _: &Handle, _: usize, _: &[u8]) -> Result<()> {
        refusal()
    }

    fn read(&self, _: &Handle, _: usize, _: &mut [u8]) -> Result<()> {
        refusal()
    }

    fn dispatch(&self, _: Dispatch<'_>) -> Result<()> {
        refusal()
    }

    fn faults(&self) -> &FaultTable {
        &self.faults
    }

    fn take_records(&self, _: &[Binding<'_>]) -> Result<Handle> {
        refusal()
    }

    fn has_arrived(&self, _: &Handle) -> bool {
        false
    }

    fn codes(&self, _: &Handle) -> Result<Vec<Option<Code>>> {
        refusal()
    }

    fn sync(&self) -> Result<()> {
        refusal()
    }

    fn time(&self, _: Work<'_>) -> Result<Duration> {
        refusal()
    }
}

impl Device {
    /// Wraps an application's own Vulkan device. `docs/embedding.md` shows the whole of it.
    ///
    /// Launch on a [`Recorder`](crate::Recorder), and then call [`Recording::record_into`].
    /// Whatever would submit or wait is an error: a direct launch, a replay, a transfer, `zeros`
    /// and `sync`.
    ///
    /// # Safety
    ///
    /// `device` must have been made from `physical` and `instance`, with `features` enabled. They
    /// must outlive the result, and all that is made from it.
    pub unsafe fn from_vulkan(
        entry: &ash::Entry,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        device: &ash::Device,
        features: &DeviceFeatures,
    ) -> Result<Self> {
        let instance = Arc::new(Instance::lent(entry, instance));
        // SAFETY: the caller vouches for the handles.
        let adapter =
            unsafe { adapter::examine(&instance, physical, ID.into(), Some(&features.features)) };
        let mut adapter = adapter.map_err(|reason| Error::no_device(ID, reason))?;
        // The driver's own images would need transitions of their layouts.
        adapter
            .info
            .target
            .capabilities
            .remove(&spirl_targets::Capability::ImageBasic);
        // SAFETY: likewise.
        let context = Arc::new(unsafe { Context::new(instance, &adapter, Some(device.clone())) }?);
        let mut record = buffer::Buffer::new(&context, RECORD_BYTES, Place::Mapped)?;
        record
            .allocation
            .mapped_slice_mut()
            .expect("it is mapped")
            .fill(0);
        Self::new(
            adapter.info,
            Lent {
                context,
                record,
                faults: FaultTable::default(),
            },
        )
        .with_cache_of_environment()
    }

    fn lent(&self) -> Result<&Lent> {
        let backend: &dyn Any = self.backend();
        let refuse = || {
            Error::InvalidArgument(format!(
                "`{}` did not come from `Device::from_vulkan`",
                self.info().id
            ))
        };
        backend.downcast_ref().ok_or_else(refuse)
    }

    /// Wraps a range of bytes of the application's buffer, on a [lent](Self::from_vulkan) device.
    ///
    /// It is an error unless the range is whole elements, and its address a multiple of 16.
    ///
    /// # Safety
    ///
    /// The buffer must be this device's, hold the range, have the usage `SHADER_DEVICE_ADDRESS`,
    /// and be bound to memory while recorded work may run. Ranges that are wrapped at one time must
    /// not overlap: take views of one instead.
    pub unsafe fn wrap_buffer<T: Pod>(
        &self,
        raw: vk::Buffer,
        bytes: Range<u64>,
    ) -> Result<Buffer<T>> {
        let info = vk::BufferDeviceAddressInfo::default().buffer(raw);
        // SAFETY: the caller vouches for the buffer.
        let address =
            unsafe { self.lent()?.context.device.get_buffer_device_address(&info) } + bytes.start;
        let len = bytes.end.saturating_sub(bytes.start) as usize;
        let size = size_of::<T>().max(1);
        if !address.is_multiple_of(16) || !len.is_multiple_of(size) || bytes.end < bytes.start {
            return Err(Error::InvalidArgument(format!(
                "bytes {bytes:?}, at {address:#x}, must start at a multiple of 16 and be whole \
                 elements of {size}"
            )));
        }
        Ok(Buffer::over(
            self,
            Handle::new(Part {
                raw,
                start: bytes.start,
                owned: None,
            }),
            address,
            len / size,
        ))
    }

    /// On a [lent](Self::from_vulkan) device, gives the first fault since the last call as an
    /// error.
    ///
    /// # Safety
    ///
    /// The host must have waited for all the recorded work that has been submitted, and no other
    /// thread be in this call.
    pub unsafe fn take_fault(&self) -> Result<()> {
        let lent = self.lent()?;
        let word = lent
            .record
            .allocation
            .mapped_ptr()
            .expect("it is mapped")
            .cast::<u32>();
        // SAFETY: the record is coherent and aligned, and the caller vouches that nothing else is
        // using it.
        let code = Code::new(unsafe { word.replace(0) });
        code.map_or(Ok(()), |code| Err(lent.faults.decode(code)))
    }
}

/// What a recording does to a range of one of the application's buffers, in the stage
/// `COMPUTE_SHADER`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct BufferAccess {
    pub buffer: vk::Buffer,
    pub bytes: Range<u64>,
    pub access: vk::AccessFlags2,
}

impl Recording {
    /// The accesses that the application must put barriers before and after. It is empty unless the
    /// device is lent.
    pub fn accesses(&self) -> Vec<BufferAccess> {
        let mut accesses = Vec::new();
        for slice in self
            .steps
            .iter()
            .flat_map(|step| &step.slices)
            .filter(|_| self.device.lent().is_ok())
        {
            let Part { raw, start, owned } = slice.memory.get();
            let writes = if slice.writable {
                vk::AccessFlags2::SHADER_STORAGE_WRITE
            } else {
                vk::AccessFlags2::NONE
            };
            let bytes = start + slice.range.start as u64..start + slice.range.end as u64;
            let access = BufferAccess {
                buffer: *raw,
                bytes,
                access: vk::AccessFlags2::SHADER_STORAGE_READ | writes,
            };
            if owned.is_none() && !access.bytes.is_empty() && !accesses.contains(&access) {
                accesses.push(access);
            }
        }
        accesses
    }

    /// Adds its launches, and the barriers among them, to the application's command buffer. That
    /// changes the bound compute pipeline and the push constants.
    ///
    /// # Safety
    ///
    /// `commands` must be of this lent device, recording outside a render pass, and able to
    /// compute. The recording must live until they have run. All that holds it must go to one
    /// queue, with barriers for its [accesses](Self::accesses).
    pub unsafe fn record_into(&self, commands: vk::CommandBuffer) -> Result<()> {
        let device = &self.device.lent()?.context.device;
        let has_scratch = self
            .steps
            .iter()
            .flat_map(|step| &step.slices)
            .any(|it| it.memory.get::<Part>().owned.is_some());
        // SAFETY: each step was checked as a launch is, and the caller vouches for the rest.
        unsafe {
            if has_scratch {
                // An earlier run of this recording may still be using it.
                stream::barrier(device, commands);
            }
            if replay::record(device, commands, &self.steps, |memory| {
                memory.get::<Part>().raw
            })
            .1
            {
                stream::order(
                    device,
                    commands,
                    vk::PipelineStageFlags2::HOST,
                    vk::AccessFlags2::HOST_READ,
                );
            }
        }
        Ok(())
    }
}
