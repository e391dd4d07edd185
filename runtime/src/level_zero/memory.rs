//! Allocations, which live until both their handle and the commands that use them have done.

use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use super::api::*;
use super::bindings::Status;
use super::context::{Context, destroyed};
use super::image::Image;
use super::stream::{Resource, Stream, Use};
use crate::backend::Access;
use crate::history::History;
use crate::{Error, Result};

/// Transfers go through host memory in pieces of this size.
pub const STAGING_BYTES: usize = 16 << 20;
/// With more than this waiting to be freed, an allocation waits for the device first.
pub const MOST_RELEASED: usize = 128 << 20;
/// Kernels rely on 16, and Intel's block loads on 64.
const ALIGNMENT: usize = 128;

/// Sizes are rounded up to this, since Level Zero has no empty allocations and fills whole words
/// faster.
const SIZE_STEP: usize = 16;

/// Where an allocation is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Residence {
    /// The device's own, for kernels.
    Device,
    /// The host's, for transfers.
    Staging,
}

/// The handle of an allocation. The commands that use it have their own references.
pub struct Memory(Arc<Allocation>);

struct Allocation {
    address: usize,
    bytes: usize,
    /// Present if it is the device's. This drops after the memory has been freed.
    _claim: Option<Claim>,
    history: History,
    /// The image whose headers it holds.
    image: OnceLock<Image>,
    context: Arc<Context>,
}

/// A share of the device's memory. Intel's driver grants any number of allocations that each fit,
/// and fails only when a command needs them all, which ends the stream. So spirl keeps count.
struct Claim {
    bytes: u64,
    context: Arc<Context>,
}

impl Claim {
    /// `None` if the device has not so much left.
    fn new(context: &Arc<Context>, bytes: usize) -> Option<Self> {
        let bytes = bytes as u64;
        let take = |room: u64| room.checked_sub(bytes);
        context.room.try_update(Relaxed, Relaxed, take).ok()?;
        let context = context.clone();
        Some(Self { bytes, context })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.context.room.fetch_add(self.bytes, Relaxed);
    }
}

impl Memory {
    pub fn new(stream: &Stream, bytes: usize, residence: Residence) -> Result<Self> {
        let context = stream.context();
        stream.check()?;
        let largest = context.adapter.largest_buffer;
        let size = bytes
            .max(1)
            .checked_next_multiple_of(SIZE_STEP)
            .filter(|&size| size as u64 <= largest);
        let size = size.ok_or_else(|| {
            Error::out_of_memory(bytes, format!("the device's largest buffer has {largest}"))
        })?;
        if context.released.load(Relaxed) > MOST_RELEASED {
            stream.finish()?;
        }
        let mut allocation = Allocation::new(context, size, residence)?;
        if allocation.is_none() {
            stream.finish()?;
            allocation = Allocation::new(context, size, residence)?;
        }
        let allocation = allocation.ok_or_else(|| {
            Error::out_of_memory(bytes, "the device has no room; drop some buffers first")
        })?;
        Ok(Self(Arc::new(allocation)))
    }

    /// Device memory whose bytes are all zero.
    pub fn zeros(stream: &Stream, bytes: usize) -> Result<Self> {
        let memory = Self::new(stream, bytes, Residence::Device)?;
        // SAFETY: the fill covers just the allocation, whose size is a multiple of 4.
        stream.record([memory.written()], None, |list| unsafe {
            list.fill(memory.at(0), memory.0.bytes, 0)
        })?;
        Ok(memory)
    }

    /// Host memory that holds a copy of `data`.
    pub fn staged(stream: &Stream, data: &[u8]) -> Result<Self> {
        let memory = Self::new(stream, data.len(), Residence::Staging)?;
        // SAFETY: it is the host's, large enough, and new.
        unsafe {
            memory
                .at(0)
                .cast::<u8>()
                .copy_from_nonoverlapping(data.as_ptr(), data.len())
        };
        Ok(memory)
    }

    /// Fills `data` from its start.
    ///
    /// # Safety
    ///
    /// It must be the host's, at least as long as `data`, and written by commands that have all
    /// finished.
    pub unsafe fn copy_out(&self, data: &mut [u8]) {
        // SAFETY: passed on to the caller.
        unsafe {
            self.at(0)
                .cast::<u8>()
                .copy_to_nonoverlapping(data.as_mut_ptr(), data.len())
        }
    }

    pub fn image(&self) -> &OnceLock<Image> {
        &self.0.image
    }

    /// The last batch that uses it.
    pub fn last_batch(&self) -> u64 {
        self.0.history.batch()
    }

    pub fn address(&self) -> u64 {
        self.0.address as u64
    }

    pub fn at(&self, offset: usize) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.0.address + offset)
    }

    pub fn used(&self, access: Access) -> Use {
        Use {
            resource: self.0.clone(),
            access,
        }
    }

    pub fn read(&self) -> Use {
        self.used(Access::Read)
    }

    pub fn written(&self) -> Use {
        self.used(Access::Write)
    }
}

/// The address of a new allocation, or `None` if there is no room.
fn allocate(context: &Context, bytes: usize, residence: Residence) -> Result<Option<usize>> {
    let Context {
        api, raw, adapter, ..
    } = context;
    let flags = ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE;
    let mut relaxed = ze_relaxed_allocation_limits_exp_desc_t {
        flags,
        ..Default::default()
    };
    let mut desc = ze_device_mem_alloc_desc_t::default();
    let mut pointer = std::ptr::null_mut();
    if bytes as u64 > adapter.ordinary_buffer {
        desc.pNext = (&raw mut relaxed).cast();
    }
    // SAFETY: the size is not zero, and is past the ordinary limit only where the driver has the
    // extension.
    let made = unsafe {
        match residence {
            Residence::Device => {
                api.zeMemAllocDevice(*raw, &desc, bytes, ALIGNMENT, adapter.device, &mut pointer)
            }
            Residence::Staging => {
                api.zeMemAllocHost(*raw, &Default::default(), bytes, ALIGNMENT, &mut pointer)
            }
        }
    };
    let made = made.and_then(|()| match residence {
        // SAFETY: it has just been allocated.
        Residence::Device => unsafe { back_or_free(context, pointer, bytes) },
        Residence::Staging => Ok(()),
    });
    match made {
        Ok(()) => Ok(Some(pointer.expose_provenance())),
        Err(failure) if failure.is_out_of_memory() => Ok(None),
        Err(failure) if failure.code == ZE_RESULT_ERROR_UNSUPPORTED_SIZE => Ok(None),
        Err(failure) => Err(failure.into()),
    }
}

/// Has the driver find real memory for an allocation now, which fails if other programs have taken
/// it.
///
/// # Safety
///
/// The allocation must be the device's, of that size, and not yet used.
unsafe fn back_or_free(context: &Context, pointer: *mut c_void, bytes: usize) -> Status {
    let Context {
        api, raw, adapter, ..
    } = context;
    // SAFETY: passed on to the caller.
    unsafe {
        match api.zeContextMakeMemoryResident(*raw, adapter.device, pointer, bytes) {
            Err(failure) if failure.is_out_of_memory() => {
                destroyed(api.zeMemFree(*raw, pointer));
                Err(failure)
            }
            // A driver need not have the call, and a lost device fails its next command too.
            _ => Ok(()),
        }
    }
}

impl Allocation {
    /// `None` if there is no room.
    fn new(context: &Arc<Context>, bytes: usize, residence: Residence) -> Result<Option<Self>> {
        let claim = match residence {
            Residence::Staging => None,
            Residence::Device => match Claim::new(context, bytes) {
                None => return Ok(None),
                claim => claim,
            },
        };
        let address = allocate(context, bytes, residence)?;
        Ok(address.map(|address| Self {
            address,
            bytes,
            _claim: claim,
            history: History::default(),
            image: OnceLock::new(),
            context: context.clone(),
        }))
    }

    /// The memory that dropping it frees.
    fn held_bytes(&self) -> usize {
        self.bytes + self.image.get().map_or(0, |image| image.bytes)
    }
}

impl Resource for Allocation {
    fn history(&self) -> &History {
        &self.history
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.0
            .context
            .released
            .fetch_add(self.0.held_bytes(), Relaxed);
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let Context {
            api, raw, released, ..
        } = &*self.context;
        // SAFETY: the stream holds an allocation until the device has done with it.
        destroyed(unsafe {
            api.zeMemFree(*raw, std::ptr::with_exposed_provenance_mut(self.address))
        });
        released.fetch_sub(self.held_bytes(), Relaxed);
    }
}
