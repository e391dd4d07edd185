//! Queues whose work may overlap that of the device's own.

use std::fmt;

use crate::backend::Channel;
use crate::queue::{Destination, Route};
use crate::scratch::Pool;
use crate::{Device, Queue};

/// A [`Queue`] whose work may run beside that of its device and of other streams.
///
/// Results are the same as if all had been given to the device, since work that shares a buffer
/// still runs in the order of the calls, unless all of it only reads. So there are no events to
/// record or to wait for. Two views of one buffer count as sharing it.
///
/// A copy to or from a [pinned](Device::pinned) buffer goes to the device's copy engines. Only
/// Vulkan has more than one queue: elsewhere a stream's work goes to the device's own.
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
/// let stream = device.stream();
/// let mut pinned = device.pinned(2)?;
/// let mut x = device.uninit(2)?;
/// pinned.map()?.copy_from_slice(&[1, 2]);
/// stream.copy(&pinned, &mut x)?;
/// double::launch(&device, &mut x)?;
/// stream.copy(&x, &mut pinned)?;
/// assert_eq!(*pinned.map()?, [2, 4]);
/// # Ok::<(), spirl::Error>(())
/// ```
pub struct Stream {
    channel: Channel,
    /// Scratch memory that it shared would make its launches wait for others'.
    pool: Pool,
    device: Device,
}

impl Stream {
    /// The stream that is a device's with this number.
    pub(crate) fn new(device: &Device, number: usize) -> Self {
        Self {
            channel: Channel::Side(number % Channel::SIDES),
            pool: Pool::default(),
            device: device.clone(),
        }
    }
}

impl Destination for Stream {
    fn route(&self) -> Route<'_> {
        Route {
            channel: self.channel,
            pool: &self.pool,
            ..self.device.route()
        }
    }
}

impl Queue for Stream {
    fn device(&self) -> &Device {
        &self.device
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("device", &self.device)
            .finish()
    }
}
