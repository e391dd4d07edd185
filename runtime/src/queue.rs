//! What a launch is given to: a device, which runs it, or a recorder, which keeps it.

use crate::backend::{Access, Fill};
use crate::{
    AsSlice, AsSliceMut, Buffer, BufferElement, Device, Recorder, Result, Scratch, transfer,
};

/// The part of [`Queue`] that is for this crate alone. No other can name it, so it also seals
/// `Queue`.
pub trait Destination {
    /// The recorder that keeps the launches, unless they run at once.
    fn recorder(&self) -> Option<&Recorder>;
}

/// Where a launch goes. [`Device`] and [`Recorder`] implement it, and no type outside spirl can.
pub trait Queue: Destination {
    /// The device that runs the launches.
    fn device(&self) -> &Device;

    /// Room for `len` intermediate results of launches on this queue. Its contents are unspecified.
    ///
    /// A queue keeps the last 8 that were dropped, and hands them out again, so this is cheap in a
    /// loop.
    fn scratch<T: BufferElement>(&self, len: usize) -> Result<Scratch<T>> {
        let device = self.device();
        let pool = self.recorder().map_or(device.pool(), Recorder::pool);
        let scratch = Scratch::new(device, pool, len)?;
        // Nothing may depend on what its last owner left, so a fault of that owner's must not pass
        // to this one.
        let range = scratch.as_slice().binding(Access::Write);
        match self.recorder() {
            Some(recorder) => recorder.mend(&range),
            None => device.ledger().mend(&range, || Ok(()))?,
        }
        Ok(scratch)
    }

    /// Sets every element to `value` at this point among the launches, on every replay too. If a
    /// fault had spoiled them, they are sound again.
    fn fill<T: BufferElement>(&self, to: &mut impl AsSliceMut<T>, value: T) -> Result<()> {
        let value = [value];
        transfer::fill(self, to.as_slice(), &T::to_device_bytes(&value)?)
    }

    /// Copies elements at this point among the launches, on every replay too. The lengths must
    /// match. `to` is spoiled if any of `from` is, and is otherwise sound.
    ///
    /// On a [`Device`], `from` may be another device's. The copy then waits for that one, and goes
    /// through the host.
    ///
    /// ```
    /// use spirl::{Recorder, prelude::*};
    ///
    /// let device = Device::best()?;
    /// let mut x = device.upload(&[1, 2, 3, 4])?;
    /// let (mut front, mut back) = x.split_at_mut(2)?;
    /// let recorder = Recorder::new(&device);
    /// recorder.copy(&back, &mut front)?;
    /// recorder.fill(&mut back, 9)?;
    /// recorder.finish()?.replay()?;
    /// assert_eq!(x.read()?, [3, 4, 9, 9]);
    /// # Ok::<(), spirl::Error>(())
    /// ```
    fn copy<T: BufferElement>(
        &self,
        from: &impl AsSlice<T>,
        to: &mut impl AsSliceMut<T>,
    ) -> Result<()> {
        transfer::copy(self, from.as_slice(), to.as_slice())
    }

    /// Makes a buffer that is zero at this point among the launches, on every replay too.
    fn zeros<T: BufferElement>(&self, len: usize) -> Result<Buffer<T>>
    where
        Self: Sized,
    {
        Buffer::new(self.device(), len, Fill::Zeros)
    }
}

impl Destination for Device {
    fn recorder(&self) -> Option<&Recorder> {
        None
    }
}

impl Queue for Device {
    fn device(&self) -> &Device {
        self
    }
}
