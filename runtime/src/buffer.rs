//! Typed memory on a device, and views of parts of it. Every range is checked here, so back ends
//! trust theirs.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use crate::backend::{Access, Allocated, Binding, Fill};
use crate::device::IfSpoiled;
use crate::sealed::Sealed;
use crate::{BufferElement, Device, Error, Queue, Result, future};

/// An array in a device's memory. It may be dropped while launches still use it.
pub struct Buffer<T> {
    storage: Storage,
    len: usize,
    element: PhantomData<T>,
}

struct Storage {
    allocation: Allocated,
    device: Device,
}

/// A part of a [`Buffer`] that can be read.
pub struct Slice<'a, T> {
    storage: &'a Storage,
    start: usize,
    len: usize,
    element: PhantomData<T>,
}

// A derive would demand `T: Copy`.
impl<T> Copy for Slice<'_, T> {}

impl<T> Clone for Slice<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

/// A part of a [`Buffer`] that can be read and written.
pub struct SliceMut<'a, T>(Slice<'a, T>);

/// What a kernel's `&[T]` takes: a [`Buffer`], a [`Slice`] or a [`SliceMut`].
pub trait AsSlice<T>: Sealed {
    /// A view of all of it.
    fn as_slice(&self) -> Slice<'_, T>;

    /// The number of elements.
    fn len(&self) -> usize {
        self.as_slice().len
    }

    /// Whether there are no elements.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether a kernel can write to the elements through a `&`.
    #[doc(hidden)]
    fn holds_atomics(&self) -> bool;
}

/// What a kernel's `&mut [T]` takes: a [`Buffer`] or a [`SliceMut`].
pub trait AsSliceMut<T>: AsSlice<T> {
    /// A mutable view of all of it.
    fn as_slice_mut(&mut self) -> SliceMut<'_, T>;
}

/// The size of `len` elements, or an error if no allocation could be that large.
pub(crate) fn bytes_of<T>(len: usize) -> Result<usize> {
    len.checked_mul(size_of::<T>())
        .ok_or_else(|| Error::OutOfMemory {
            bytes: len as u128 * size_of::<T>() as u128,
            reason: format!("the size of {len} elements overflows `usize`"),
        })
}

impl<T: BufferElement> Buffer<T> {
    pub(crate) fn new(device: &Device, len: usize, fill: Fill) -> Result<Self> {
        let allocation = device.backend().allocate(bytes_of::<T>(len)?, fill)?;
        Ok(Self::over(device, allocation, len))
    }

    /// The first `len` elements of an allocation that has room for them.
    pub(crate) fn over(device: &Device, allocation: Allocated, len: usize) -> Self {
        Self {
            storage: Storage {
                allocation,
                device: device.clone(),
            },
            len,
            element: PhantomData,
        }
    }

    fn view(&self) -> Slice<'_, T> {
        Slice {
            storage: &self.storage,
            start: 0,
            len: self.len,
            element: PhantomData,
        }
    }
}

impl<'a, T: BufferElement> SliceMut<'a, T> {
    fn view(&self) -> Slice<'a, T> {
        self.0
    }

    /// See [`Slice::cast`].
    pub fn cast<U: BufferElement>(self) -> Result<SliceMut<'a, U>> {
        self.0.cast().map(SliceMut)
    }
}

/// Views the same elements as another type of their size. Unlike a cast, it cannot fail.
pub fn retype<T: BufferElement, U: BufferElement>(slice: SliceMut<'_, T>) -> SliceMut<'_, U> {
    const { assert!(size_of::<T>() == size_of::<U>() && align_of::<T>() >= align_of::<U>()) };
    let SliceMut(slice) = slice;
    SliceMut(Slice {
        storage: slice.storage,
        start: slice.start,
        len: slice.len,
        element: PhantomData,
    })
}

impl<'a, T: BufferElement> Slice<'a, T> {
    fn view(&self) -> Self {
        *self
    }

    /// The same bytes as elements of another type. The view must start and end at whole numbers of
    /// them in its buffer.
    ///
    /// ```
    /// let pairs = spirl::Device::best()?.upload(&[[1u16, 2], [3, 4]])?;
    /// assert_eq!(pairs.slice(1..)?.cast::<u16>()?.read()?, [3, 4]);
    /// assert!(pairs.slice(1..)?.cast::<u64>().is_err());
    /// # Ok::<(), spirl::Error>(())
    /// ```
    pub fn cast<U: BufferElement>(self) -> Result<Slice<'a, U>> {
        let start = self.offset();
        let bytes = self.len * size_of::<T>();
        let size = size_of::<U>();
        if size == 0 || !start.is_multiple_of(size) || !bytes.is_multiple_of(size) {
            let message = format!(
                "bytes {start}..{} of a buffer are not whole elements of {size} bytes",
                start + bytes
            );
            return Err(Error::InvalidArgument(message));
        }
        Ok(Slice {
            storage: self.storage,
            start: start / size,
            len: bytes / size,
            element: PhantomData,
        })
    }

    fn part(self, range: impl RangeBounds<usize>) -> Result<Self> {
        // One past `usize::MAX` must fail the check and not wrap.
        let start = match range.start_bound() {
            Bound::Included(&start) => start as u128,
            Bound::Excluded(&start) => start as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end as u128 + 1,
            Bound::Excluded(&end) => end as u128,
            Bound::Unbounded => self.len as u128,
        };
        if start > end || end > self.len as u128 {
            let len = self.len;
            return Err(Error::InvalidArgument(format!(
                "{start}..{end} is not a range within {len} elements"
            )));
        }
        Ok(Self {
            start: self.start + start as usize,
            len: (end - start) as usize,
            ..self
        })
    }

    /// Waits for the device and copies the elements out.
    fn copy_out(self, spoiled: IfSpoiled) -> Result<Vec<T>> {
        T::from_device_bytes(self.len, &mut |bytes| self.copy_bytes_out(bytes, spoiled))
    }

    /// The same, into elements that exist.
    fn copy_out_to(self, data: &mut [T]) -> Result<()> {
        if data.len() != self.len {
            return Err(Error::InvalidArgument(format!(
                "cannot read {} elements into {}: the lengths must match (`slice` selects a part)",
                self.len,
                data.len()
            )));
        }
        let fill = &mut |bytes: &mut [u8]| self.copy_bytes_out(bytes, IfSpoiled::Fail);
        T::overwrite_from_device_bytes(data, fill)
    }

    fn copy_bytes_out(self, bytes: &mut [u8], spoiled: IfSpoiled) -> Result<()> {
        let range = self.binding(Access::Read);
        let device = self.device();
        let copy = || device.backend().read(range.memory, range.start, bytes);
        device.read(&range, spoiled, copy)
    }
}

impl<'a, T> Slice<'a, T> {
    fn offset(self) -> usize {
        self.start * size_of::<T>()
    }

    /// The number of elements, whatever their type.
    pub(crate) fn count(self) -> usize {
        self.len
    }

    /// The caller must hold the only way to write the elements that it will touch.
    pub(crate) fn assume_exclusive(self) -> SliceMut<'a, T> {
        SliceMut(self)
    }

    pub(crate) fn device(self) -> &'a Device {
        &self.storage.device
    }

    pub(crate) fn address(self) -> u64 {
        self.storage.allocation.address + self.offset() as u64
    }

    /// The whole allocation that it is a part of.
    pub(crate) fn allocation(self) -> &'a Allocated {
        &self.storage.allocation
    }

    pub(crate) fn binding(self, access: Access) -> Binding<'a> {
        Binding {
            memory: &self.storage.allocation.memory,
            start: self.offset(),
            bytes: self.len * size_of::<T>(),
            access,
        }
    }
}

/// The methods that all three types have. A view of a view lives for `$view`.
macro_rules! readable {
    ($name:ident<$($life:lifetime,)? T>, $view:lifetime) => {
        impl<$($life,)? T: BufferElement> $name<$($life,)? T> {
            /// The number of elements.
            pub fn len(&self) -> usize {
                self.view().len
            }

            /// Whether there are no elements.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// Waits for the device and copies the elements out.
            ///
            /// It fails if a fault has spoiled any of them, or if one of this thread's launches has
            /// a fault that has not been returned yet.
            pub fn read(&self) -> Result<Vec<T>> {
                self.view().copy_out(IfSpoiled::Fail)
            }

            /// Like [`read`](Self::read), into a slice of the same length. If it returns a fault,
            /// the slice may hold junk.
            pub fn read_into(&self, data: &mut [T]) -> Result<()> {
                self.view().copy_out_to(data)
            }

            /// Like [`read`](Self::read), as a future that any executor can run.
            ///
            /// The copy starts now, so the future gives what the elements hold at this point among
            /// the launches. It borrows nothing, and may be dropped at any time. The faults are
            /// those of the thread that calls this, whichever polls it.
            pub fn read_async(&self) -> impl Future<Output = Result<Vec<T>>> + Send + use<T> {
                future::read(self.view())
            }

            /// Like [`read`](Self::read), for debugging: it returns no fault, and what one has
            /// spoiled is junk.
            pub fn read_despite_faults(&self) -> Result<Vec<T>> {
                self.view().copy_out(IfSpoiled::Copy)
            }

            /// A view of the elements in `range`, or an error if that is out of bounds.
            pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<$view, T>> {
                self.view().part(range)
            }
        }

        impl<$($life,)? T> Sealed for $name<$($life,)? T> {}

        impl<$($life,)? T: BufferElement> AsSlice<T> for $name<$($life,)? T> {
            fn as_slice(&self) -> Slice<'_, T> {
                self.view()
            }

            fn holds_atomics(&self) -> bool {
                T::holds_atomics()
            }
        }

        impl<$($life,)? T: BufferElement> fmt::Debug for $name<$($life,)? T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name))
                    .field("len", &self.len())
                    .field("device", self.view().device())
                    .finish()
            }
        }
    };
}

/// The methods of the two types that can be written.
macro_rules! writable {
    ($ty:ty) => {
        impl<T: BufferElement> $ty {
            /// Replaces the elements with `data`, which must be as long. Earlier launches see the
            /// old ones.
            ///
            /// If a fault had spoiled them, they are sound again.
            pub fn write(&mut self, data: &[T]) -> Result<()> {
                let view = self.view();
                let given = data.len();
                if given != view.len {
                    return Err(Error::InvalidArgument(format!(
                        "cannot write {given} elements over {}: the lengths must match \
                         (`slice_mut` selects a part)",
                        view.len
                    )));
                }
                let range = view.binding(Access::Write);
                let bytes = T::to_device_bytes(data)?;
                let device = view.device();
                let write = || device.backend().write(range.memory, range.start, &bytes);
                device.on_host("write", range.bytes, || device.ledger().mend(&range, write))
            }

            /// Sets every element to `value`, as [`Queue::fill`] does on its device.
            pub fn fill(&mut self, value: T) -> Result<()> {
                self.view().device().clone().fill(self, value)
            }

            /// Replaces the elements with those of `source`, as [`Queue::copy`] does on its device.
            /// The source may be another device's.
            pub fn copy_from(&mut self, source: &impl AsSlice<T>) -> Result<()> {
                self.view().device().clone().copy(source, self)
            }

            /// A mutable view of the elements in `range`, or an error if that is out of bounds.
            pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<SliceMut<'_, T>> {
                self.view().part(range).map(SliceMut)
            }

            /// Mutable views of the elements before `mid` and of the rest, or an error if `mid` is
            /// past the end.
            pub fn split_at_mut(
                &mut self,
                mid: usize,
            ) -> Result<(SliceMut<'_, T>, SliceMut<'_, T>)> {
                Ok((
                    SliceMut(self.view().part(..mid)?),
                    SliceMut(self.view().part(mid..)?),
                ))
            }
        }

        impl<T: BufferElement> AsSliceMut<T> for $ty {
            fn as_slice_mut(&mut self) -> SliceMut<'_, T> {
                SliceMut(self.view())
            }
        }
    };
}

readable!(Buffer<T>, '_);
readable!(Slice<'a, T>, 'a);
readable!(SliceMut<'a, T>, '_);
writable!(Buffer<T>);
writable!(SliceMut<'_, T>);
