//! Allocations, which live until both their handle and the commands that use them have done.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::api::*;
use super::bindings::Status;
use super::context::{Context, destroyed};
use super::image::Image;
use super::stream::{Resource, Stream, Use};
use crate::backend::{Access, Allocated, Handle};
use crate::history::History;
use crate::reserve::Reserve;
use crate::{Error, Result, lock};

/// Images go through host memory in pieces of this size.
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
    Device,
    Host,
}

/// The handle of an allocation. When it is dropped, the allocation is kept for a new one.
pub struct Memory {
    owner: ManuallyDrop<Owner>,
    reserves: Weak<Reserves>,
}

/// The one reference to an allocation that is not a command's.
struct Owner(Arc<Allocation>);

/// Dropped allocations that wait for a new handle, by their residence.
pub struct Reserves(Mutex<[Reserve<Owner>; 2]>);

impl Reserves {
    pub fn new(context: &Context) -> Self {
        let device = Reserve::of_device(context.adapter.memory_bytes);
        Self(Mutex::new([device, Reserve::of_host()]))
    }

    fn take(&self, bytes: usize, residence: Residence) -> Option<Owner> {
        // Commands may still use the device's memory, since its history orders the new ones. The
        // host would write to its own at once.
        let is_ready =
            |owner: &Owner| residence == Residence::Device || Arc::strong_count(&owner.0) == 1;
        lock(&self.0)[residence as usize].take(bytes, is_ready)
    }

    fn put(&self, owner: Owner) {
        let Allocation {
            bytes, residence, ..
        } = *owner.0;
        let evicted = lock(&self.0)[residence as usize].put(owner, bytes);
        drop(evicted);
    }

    pub fn clear(&self) {
        let all = lock(&self.0).each_mut().map(Reserve::clear);
        drop(all);
    }
}

struct Allocation {
    address: usize,
    bytes: usize,
    residence: Residence,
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
        let owner = match stream.reserves.take(size, residence) {
            Some(reused) => reused,
            None => Owner::new(stream, size, residence)?.ok_or_else(|| {
                Error::out_of_memory(bytes, "the device has no room; drop some buffers first")
            })?,
        };
        Ok(Self {
            owner: ManuallyDrop::new(owner),
            reserves: Arc::downgrade(&stream.reserves),
        })
    }

    /// Device memory whose bytes are all zero.
    pub fn zeros(stream: &Stream, bytes: usize) -> Result<Self> {
        let memory = Self::new(stream, bytes, Residence::Device)?;
        // SAFETY: the fill covers just the allocation, whose size is a multiple of 4.
        stream.record([memory.written()], None, |list| unsafe {
            list.fill(memory.at(0), memory.owner.0.bytes, 0)
        })?;
        Ok(memory)
    }

    /// Host memory that holds a copy of `data`.
    pub fn staged(stream: &Stream, data: &[u8]) -> Result<Self> {
        let memory = Self::new(stream, data.len(), Residence::Host)?;
        // SAFETY: it is the host's, large enough, and unused.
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

    pub fn into_allocated(self) -> Allocated {
        Allocated {
            address: self.address(),
            memory: Handle::new(self),
        }
    }

    pub fn residence(&self) -> Residence {
        self.owner.0.residence
    }

    pub fn image(&self) -> &OnceLock<Image> {
        &self.owner.0.image
    }

    /// The last batch that uses it.
    pub fn last_batch(&self) -> u64 {
        self.owner.0.history.batch()
    }

    pub fn address(&self) -> u64 {
        self.owner.0.address as u64
    }

    pub fn at(&self, offset: usize) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.owner.0.address + offset)
    }

    pub fn used(&self, access: Access) -> Use {
        Use {
            resource: self.owner.0.clone(),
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

impl Owner {
    /// `None` if there is no room, even once all that has been dropped is freed.
    fn new(stream: &Stream, bytes: usize, residence: Residence) -> Result<Option<Self>> {
        let context = stream.context();
        if context.released.load(Relaxed) > MOST_RELEASED {
            stream.finish()?;
        }
        let mut allocation = Allocation::new(context, bytes, residence)?;
        if allocation.is_none() {
            stream.free_all_unused()?;
            allocation = Allocation::new(context, bytes, residence)?;
        }
        Ok(allocation.map(|allocation| Self(Arc::new(allocation))))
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
            Residence::Host => {
                api.zeMemAllocHost(*raw, &Default::default(), bytes, ALIGNMENT, &mut pointer)
            }
        }
    };
    let made = made.and_then(|()| match residence {
        // SAFETY: it has just been allocated.
        Residence::Device => unsafe { back_or_free(context, pointer, bytes) },
        Residence::Host => Ok(()),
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
            Residence::Host => None,
            Residence::Device => match Claim::new(context, bytes) {
                None => return Ok(None),
                claim => claim,
            },
        };
        let address = allocate(context, bytes, residence)?;
        Ok(address.map(|address| Self {
            address,
            bytes,
            residence,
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
        // SAFETY: the field is not used again.
        let owner = unsafe { ManuallyDrop::take(&mut self.owner) };
        if let Some(reserves) = self.reserves.upgrade()
            && owner.0.image.get().is_none()
        {
            reserves.put(owner);
        }
    }
}

impl Drop for Owner {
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
