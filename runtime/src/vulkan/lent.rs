//! A device that an application has lent. It compiles and allocates, and never touches a queue.
//!
//! The application records spirl's launches into its own command buffers, and submits those itself.
//! So spirl cannot clear or copy fault records. All launches share one, in memory that the host can
//! read.

mod features;
mod internals;
mod recording;

use std::any::Any;
use std::ops::Range;
use std::path::Path;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

use ash::vk;
use spirl_codegen::Module;
use spirl_targets::Capability;

pub use self::features::DeviceFeatures;
pub use self::internals::{Exported, LentInternals, Owner};
pub use self::recording::BufferAccess;
use super::buffer::{self, Residence};
use super::context::Context;
use super::instance::Instance;
use super::{Kernel, adapter};
use crate::backend::{Allocated, Backend, Binding, Channel, Dispatch, Fill, Handle, Mark, Work};
use crate::faults::{Code, FaultTable, RECORD_BYTES};
use crate::{Buffer, BufferElement, Device, Error, Result, warn};

const ID: &str = "vulkan:lent";

struct Lent {
    context: Arc<Context>,
    /// The fault record of every launch.
    record: buffer::Buffer,
    faults: FaultTable,
}

/// What a lent device's handles hold: a buffer from some offset onwards.
struct Part {
    raw: vk::Buffer,
    start: u64,
    /// The buffer itself, if spirl has allocated it for scratch memory or for arguments.
    owned: Option<buffer::Buffer>,
    /// What keeps any other alive, unless the application does.
    _owner: Option<Owner>,
}

fn refusal<T>() -> Result<T> {
    Err(Error::InvalidArgument(
        "spirl never submits to a lent device or waits for it: launch on a `Recorder`, and call \
         `Recording::record_into`"
            .into(),
    ))
}

fn owned(buffer: buffer::Buffer) -> Allocated {
    let address = buffer.address;
    let part = Part {
        raw: buffer.raw,
        start: 0,
        owned: Some(buffer),
        _owner: None,
    };
    Allocated {
        memory: Handle::new(part),
        address,
    }
}

impl Lent {
    /// # Safety
    ///
    /// Nothing else may be using the fault record.
    unsafe fn take_fault(&self) -> Result<()> {
        let word = self.record.allocation.mapped_ptr().cast::<u32>();
        // SAFETY: the record is coherent and aligned, and the caller vouches for the rest.
        let code = Code::new(unsafe { word.replace(0) });
        match code {
            Some(code) => Err(self.faults.decode(code)),
            None => Ok(()),
        }
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        // SAFETY: a recording holds its device, and lives until its commands have run.
        if let Err(fault) = unsafe { self.take_fault() } {
            warn(&format!(
                "`{ID}` was dropped before anything asked for this fault: {fault}"
            ));
        }
    }
}

impl Backend for Lent {
    fn allocate(&self, bytes: usize, fill: Fill) -> Result<Allocated> {
        match fill {
            Fill::Zeros => refusal(),
            Fill::Unspecified | Fill::Junk => {
                buffer::Buffer::new(&self.context, bytes, Residence::Device).map(owned)
            }
        }
    }

    /// With no queue to copy them, the bytes stay in memory that the host can write.
    fn upload(&self, data: &[u8]) -> Result<Allocated> {
        let mut buffer = buffer::Buffer::new(&self.context, data.len(), Residence::Host)?;
        buffer.allocation.mapped_mut()[..data.len()].copy_from_slice(data);
        Ok(owned(buffer))
    }

    fn load(&self, module: &Arc<Module>) -> Result<Handle> {
        let record = Some(self.record.address);
        Kernel::load(&self.context, module, None, record, &self.faults)
    }

    fn cache_pipelines(&self, folder: &Path) {
        self.context.cache_pipelines(folder);
    }

    fn has_queue(&self) -> bool {
        false
    }

    fn allocate_pinned(&self, _: usize) -> Result<Allocated> {
        refusal()
    }

    fn host_pointer(&self, _: &Handle) -> Option<NonNull<u8>> {
        None
    }

    fn flush(&self) -> Result<Mark> {
        refusal()
    }

    fn has_reached(&self, _: Mark) -> bool {
        false
    }

    fn wait_until(&self, _: Mark) -> Result<()> {
        refusal()
    }

    fn wait_for(&self, _: &Handle) -> Result<()> {
        refusal()
    }

    fn is_integrated(&self) -> bool {
        self.context.kind == vk::PhysicalDeviceType::INTEGRATED_GPU
    }

    fn write(&self, _: &Handle, _: usize, _: &[u8]) -> Result<()> {
        refusal()
    }

    fn read(&self, _: &Handle, _: usize, _: &mut [u8]) -> Result<()> {
        refusal()
    }

    fn copy(&self, _: Channel, _: &Binding<'_>, _: &Binding<'_>) -> Result<()> {
        refusal()
    }

    fn fill(&self, _: Channel, _: &Binding<'_>, _: u32) -> Result<()> {
        refusal()
    }

    fn dispatch(&self, _: Dispatch<'_>) -> Result<()> {
        refusal()
    }

    fn fault_table(&self) -> &FaultTable {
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
    /// Launch on a [`Recorder`](crate::Recorder), and then call
    /// [`Recording::record_into`](crate::Recording::record_into).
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
        let instance = Instance::lent(entry, instance);
        // SAFETY: passed on to the caller.
        unsafe { Self::borrow(instance, physical, device, features) }
    }

    /// # Safety
    ///
    /// As for [`from_vulkan`](Self::from_vulkan).
    unsafe fn borrow(
        instance: Instance,
        physical: vk::PhysicalDevice,
        device: &ash::Device,
        features: &DeviceFeatures,
    ) -> Result<Self> {
        let instance = Arc::new(instance);
        // SAFETY: the caller vouches for the handles.
        let adapter =
            unsafe { adapter::examine(&instance, physical, ID.into(), Some(&features.features)) };
        let mut adapter = adapter.map_err(|reason| Error::no_device(ID, reason))?;
        // The driver's own images would need transitions of their layouts.
        adapter
            .info
            .target
            .capabilities
            .remove(&Capability::ImageBasic);
        // SAFETY: the caller vouches that the device is the adapter's, with these features.
        let context = Arc::new(unsafe { Context::new(instance, &adapter, Some(device.clone())) }?);
        let mut record = buffer::Buffer::new(&context, RECORD_BYTES, Residence::Host)?;
        record.allocation.mapped_mut().fill(0);
        let backend = Lent {
            context,
            record,
            faults: FaultTable::default(),
        };
        Self::new(adapter.info, backend).with_cache_of_environment()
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
    pub unsafe fn wrap_buffer<T: BufferElement>(
        &self,
        raw: vk::Buffer,
        bytes: Range<u64>,
    ) -> Result<Buffer<T>> {
        // SAFETY: passed on to the caller.
        unsafe { self.wrap(raw, bytes, None) }
    }

    /// # Safety
    ///
    /// As for [`wrap_buffer`](Self::wrap_buffer).
    unsafe fn wrap<T: BufferElement>(
        &self,
        raw: vk::Buffer,
        bytes: Range<u64>,
        owner: Option<Owner>,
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
        let memory = Handle::new(Part {
            raw,
            start: bytes.start,
            owned: None,
            _owner: owner,
        });
        Ok(Buffer::over(
            self,
            Allocated { memory, address },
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
        // SAFETY: passed on to the caller.
        unsafe { self.lent()?.take_fault() }
    }
}
