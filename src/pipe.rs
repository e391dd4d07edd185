//! Pipes: queues of packets from one kernel to another.
//!
//! Any number of invocations may write, or read, at once. Each one's own packets stay in order.
//! Launches run one after another, so a pipe must hold all that is written to it before its reader
//! is launched.
//!
//! ```
//! use spirl::pipe::{self, Pipe, Reader, Writer};
//! use spirl::prelude::*;
//!
//! #[kernel(workgroup = 8)]
//! fn odd(to: &mut [Writer<u32, 4>]) {
//!     if global_id().x % 2 == 1 {
//!         pipe::write(to, global_id().x as u32);
//!     }
//! }
//!
//! #[kernel(workgroup = 1)]
//! fn total(from: &mut [Reader<u32, 4>], sum: &mut [u32]) {
//!     while let Some(packet) = pipe::try_read(from) {
//!         sum[0] += packet;
//!     }
//! }
//!
//! let device = Device::open("sim")?;
//! let mut pipe = Pipe::new(&device)?;
//! let mut sum = device.zeros(1)?;
//! odd::launch(&device, Grid::threads(8), &mut pipe.writer())?;
//! total::launch(&device, Grid::threads(1), &mut pipe.reader(), &mut sum)?;
//! assert_eq!(sum.read()?, [16]);
//! # Ok::<(), spirl::Error>(())
//! ```
//!
//! An end goes one way only.
//!
//! ```compile_fail,E0308
//! # use spirl::{pipe::{self, Reader}, prelude::*};
//! #[kernel(workgroup = 1)]
//! fn backwards(from: &mut [Reader<u32, 4>]) {
//!     pipe::write(from, 1);
//! }
//! ```
//!
//! A launch holds one end of a pipe.
//!
//! ```compile_fail,E0499
//! # use spirl::{pipe::{Pipe, Reader, Writer}, prelude::*};
//! # #[kernel(workgroup = 1)]
//! # fn both(_from: &mut [Reader<u32, 4>], _to: &mut [Writer<u32, 4>]) {}
//! # let device = Device::open("sim").unwrap();
//! let mut pipe = Pipe::new(&device).unwrap();
//! both::launch(&device, Grid::threads(1), &mut pipe.reader(), &mut pipe.writer()).unwrap();
//! ```

use std::marker::PhantomData;

use spirl_intrinsics::pipe as ends;
pub use spirl_intrinsics::pipe::{Reader, Writer, read, try_read, try_write, write};
use spirl_runtime::retype;

use crate::{AsSliceMut, Buffer, Device, Pod, Result, SliceMut};

/// A queue of up to `CAPACITY` packets in a device's memory. `CAPACITY` is from 1 to 2³⁰.
///
/// `ID` keeps the ends of two pipes from being mixed up, and on an FPGA it is what connects them.
#[derive(Debug)]
pub struct Pipe<T, const CAPACITY: usize, const ID: u32 = 0> {
    words: Buffer<u32>,
    packet: PhantomData<T>,
}

impl<T: Pod, const CAPACITY: usize, const ID: u32> Pipe<T, CAPACITY, ID> {
    /// An empty pipe.
    pub fn new(device: &Device) -> Result<Self> {
        Ok(Self {
            words: device.zeros(const { ends::words::<T>(CAPACITY) })?,
            packet: PhantomData,
        })
    }

    /// The argument for a kernel that writes to it.
    pub fn writer(&mut self) -> SliceMut<'_, Writer<T, CAPACITY, ID>> {
        retype(self.words.as_slice_mut())
    }

    /// The argument for a kernel that reads from it.
    pub fn reader(&mut self) -> SliceMut<'_, Reader<T, CAPACITY, ID>> {
        retype(self.words.as_slice_mut())
    }

    /// Waits for the device, and counts the packets that are yet to be read. It returns faults as a
    /// `read` does.
    pub fn pending(&self) -> Result<usize> {
        let counts = self.words.slice(..2)?.read()?;
        Ok(ends::len([counts[0], counts[1]]))
    }
}
