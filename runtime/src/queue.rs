//! What a launch is given to: a device, which runs it, or a recorder, which keeps it.

use crate::backend::{Access, Channel};
use crate::label::Label;
use crate::scratch::Pool;
use crate::{
    AsSlice, AsSliceMut, Buffer, BufferElement, Device, Labelled, Recorder, Result, Scratch,
    transfer,
};

/// The part of [`Queue`] that is for this crate alone. No other can name it, so it also seals
/// `Queue`.
pub trait Destination {
    fn route(&self) -> Route<'_>;
}

/// All that tells one queue from another. Code that takes this is compiled once, and not for each
/// type of queue.
#[derive(Clone, Copy)]
pub struct Route<'a> {
    pub(crate) device: &'a Device,
    /// The recorder that keeps the launches, unless they run at once.
    pub(crate) recorder: Option<&'a Recorder>,
    /// Where scratch memory comes from.
    pub(crate) pool: &'a Pool,
    pub(crate) channel: Channel,
    pub(crate) label: Option<&'a Label>,
}

/// Where a launch goes, such as a [`Device`], a [`Stream`](crate::Stream) or a [`Recorder`]. No type
/// outside spirl can implement it.
pub trait Queue: Destination {
    /// The device that runs the launches.
    fn device(&self) -> &Device;

    /// Room for `len` intermediate results of launches on this queue. Its contents are unspecified.
    ///
    /// A queue keeps the last 8 that were dropped, and hands them out again, so this is cheap in a
    /// loop.
    fn scratch<T: BufferElement>(&self, len: usize) -> Result<Scratch<T>> {
        let Route {
            device,
            recorder,
            pool,
            ..
        } = self.route();
        let scratch = Scratch::new(device, pool, len)?;
        // Nothing may depend on what its last owner left, so a fault of that owner's must not pass
        // to this one.
        let range = scratch.as_slice().binding(Access::Write);
        match recorder {
            Some(recorder) => recorder.mend(&range),
            None => device.ledger().mend(&range, || Ok(()))?,
        }
        Ok(scratch)
    }

    /// Sets every element to `value` at this point among the launches, on every replay too. If a
    /// fault had spoiled them, they are sound again.
    fn fill<T: BufferElement>(&self, to: &mut impl AsSliceMut<T>, value: T) -> Result<()> {
        let value = [value];
        transfer::fill(self.route(), to.as_slice(), &T::to_device_bytes(&value)?)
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
        transfer::copy(self.route(), from.as_slice(), to.as_slice())
    }

    /// Makes a buffer that is zero at this point among the launches, on every replay too.
    fn zeros<T: BufferElement>(&self, len: usize) -> Result<Buffer<T>>
    where
        Self: Sized,
    {
        transfer::zeros(self.route(), len)
    }

    /// The same queue, with a label on its launches, fills and copies. The label of a labelled
    /// queue is added after a slash.
    ///
    /// Labels show in the timeline that `SPIRL_TIMELINE` writes. Those of launches also reach tools
    /// that read `VK_EXT_debug_utils`, such as Nsight, RenderDoc and the validation layer.
    ///
    /// ```
    /// use spirl::prelude::*;
    ///
    /// #[kernel]
    /// fn double(#[each] x: &mut u32) {
    ///     *x *= 2;
    /// }
    ///
    /// let device = Device::best()?;
    /// let mut x = device.upload(&[1])?;
    /// let encoder = device.labelled("encoder");
    /// double::launch(&encoder.labelled("layer 0"), &mut x)?;
    /// assert_eq!(x.read()?, [2]);
    /// # Ok::<(), spirl::Error>(())
    /// ```
    #[doc(alias = "labeled", alias = "nvtx")]
    fn labelled(&self, label: &str) -> Labelled<'_> {
        Labelled::new(self.route(), label)
    }
}

impl Destination for Device {
    fn route(&self) -> Route<'_> {
        Route {
            device: self,
            recorder: None,
            pool: self.pool(),
            channel: Channel::Main,
            label: None,
        }
    }
}

impl Queue for Device {
    fn device(&self) -> &Device {
        self
    }
}
