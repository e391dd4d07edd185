//! Buffers in the host's memory, which the device and the host can both use where they lie.

use std::fmt;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

use crate::backend::Access;
use crate::buffer::bytes_of;
use crate::faults::Lease;
use crate::{AsSlice, Buffer, Device, DeviceKind, Error, Result};

/// The elements of a [pinned](Device::pinned) buffer, as a slice on the host. The device cannot use
/// the buffer until this is dropped.
pub struct Mapping<'a, T> {
    elements: &'a mut [T],
    _lease: Lease<'a>,
}

impl Device {
    /// Whether its memory is the host's, as an integrated GPU's is. Kernels then use a
    /// [pinned](Self::pinned) buffer at full speed, so nothing need be copied.
    pub fn shares_host_memory(&self) -> bool {
        self.info().kind != DeviceKind::Gpu || self.backend().is_integrated()
    }

    /// Makes a buffer of zeros in the host's memory, which [`Buffer::map`] shows as a slice.
    ///
    /// A copy between it and another buffer runs at the full speed of the bus, and the host takes no
    /// part. Kernels can take it too, which is as fast as any buffer on a device that
    /// [shares the host's memory](Self::shares_host_memory), and slow on others.
    ///
    /// ```
    /// let device = spirl::Device::best()?;
    /// let mut pinned = device.pinned::<u32>(3)?;
    /// pinned.map()?.copy_from_slice(&[1, 2, 3]);
    /// let mut x = device.uninit(3)?;
    /// x.copy_from(&pinned)?;
    /// x.slice_mut(1..)?.fill(7)?;
    /// pinned.copy_from(&x)?;
    /// assert_eq!(*pinned.map()?, [1, 7, 7]);
    /// # Ok::<(), spirl::Error>(())
    /// ```
    #[doc(alias = "mapped", alias = "pin_memory", alias = "cudaMallocHost")]
    pub fn pinned<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let bytes = bytes_of::<T>(len)?;
        let backend = self.backend();
        let allocation = backend.allocate_pinned(bytes)?;
        let first = backend.host_pointer(&allocation.memory);
        // SAFETY: it has so many bytes, and nothing else knows of it yet.
        unsafe { first.expect("it is pinned").write_bytes(0, bytes) };
        Ok(Buffer::over(self, allocation, len))
    }
}

impl<T: Pod> Buffer<T> {
    /// Shows a [pinned](Device::pinned) buffer as a slice, with no copy. It waits for the work that
    /// uses the buffer, and not for all the device's.
    ///
    /// It fails as [`read`](Self::read) does if a fault has spoiled any element. While the result
    /// lives, replaying a recording that uses the buffer is an error.
    pub fn map(&mut self) -> Result<Mapping<'_, T>> {
        let all = AsSlice::as_slice(&*self);
        let device = all.device();
        let range = all.binding(Access::Write);
        let Some(first) = device.backend().host_pointer(range.memory) else {
            return Err(Error::InvalidArgument(
                "only a buffer from `Device::pinned` can be mapped; copy this one to such a \
                 buffer, or `read` it"
                    .into(),
            ));
        };
        let first = first.cast::<T>();
        if !first.is_aligned() {
            return Err(Error::Limit(format!(
                "cannot map elements that need an alignment of {}, which the driver does not give",
                align_of::<T>()
            )));
        }
        device.flush_log()?;
        let lease = device.on_host("map", range.bytes, || device.ledger().lease(&range))?;
        // SAFETY: the buffer has so many elements, and any bytes are one. Earlier work has done with
        // it. The borrow keeps new commands from it, and the lease those of recordings.
        let elements = unsafe { std::slice::from_raw_parts_mut(first.as_ptr(), all.len()) };
        Ok(Mapping {
            elements,
            _lease: lease,
        })
    }
}

impl<T> Deref for Mapping<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.elements
    }
}

impl<T> DerefMut for Mapping<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.elements
    }
}

impl<T: fmt::Debug> fmt::Debug for Mapping<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.elements.fmt(f)
    }
}
