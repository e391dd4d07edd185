//! Transfers between an ordinary slice and a driver's memory.
//!
//! A device reaches only host memory that its driver has allocated. So the data goes through such
//! *staging* memory in pieces, and the host copies some while the device copies others:
//!
//! ```text
//! write   host:    fill 0   fill 1   fill 2             read   device:  fetch 0  fetch 1  fetch 2
//!         device:           send 0   send 1   send 2           host:             empty 0  empty 1
//! ```
//!
//! One core copies several times more slowly than a bus does, so a large transfer has a [`Crew`].

mod crew;

use std::collections::VecDeque;
use std::ptr::NonNull;

use self::crew::{Crew, Job};
use crate::backend::{Access, Backend, Binding, Channel, Handle};
use crate::{Error, Result};

/// A bus takes some 100 µs over this much, which hides the cost of a submission.
pub(crate) const PIECE_BYTES: usize = 4 << 20;

/// The most pieces that the device has been asked to copy at one time.
const ON_DEVICE: usize = 4;

/// Host memory that one transfer has to itself.
pub(crate) struct Staging {
    memory: Handle,
    first: NonNull<u8>,
    bytes: usize,
}

// SAFETY: the pointer is to bytes that it alone has, as a `Box` has its own.
unsafe impl Send for Staging {}

impl Staging {
    pub fn new(backend: &dyn Backend, bytes: usize) -> Result<Self> {
        let memory = backend.allocate_pinned(bytes)?.memory;
        let first = backend.host_pointer(&memory).expect("it is pinned");
        Ok(Self {
            memory,
            first,
            bytes,
        })
    }

    /// Its first bytes, as one end of a copy.
    pub fn binding(&self, bytes: usize, access: Access) -> Binding<'_> {
        assert!(bytes <= self.bytes);
        Binding {
            memory: &self.memory,
            start: 0,
            bytes,
            access,
        }
    }

    /// Waits until the device has done with it, and gives it to the host.
    pub fn idle(self, backend: &dyn Backend) -> Result<Idle> {
        backend.wait_for(&self.memory)?;
        Ok(Idle(self))
    }
}

/// Staging memory that no command uses.
pub(crate) struct Idle(Staging);

impl Idle {
    fn new(backend: &dyn Backend, bytes: usize) -> Result<Self> {
        Staging::new(backend, bytes).map(Self)
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the handle keeps so many bytes mapped. No command can be given it while it is
        // borrowed.
        unsafe { std::slice::from_raw_parts_mut(self.0.first.as_ptr(), self.0.bytes) }
    }
}

/// The host's half of writing one piece.
struct Fill<'a> {
    staging: Idle,
    data: &'a [u8],
    /// Where it goes in the allocation.
    start: usize,
}

impl Job for Fill<'_> {
    fn run(&mut self) {
        self.staging.bytes()[..self.data.len()].copy_from_slice(self.data);
    }
}

/// The host's half of reading one piece.
struct Empty<'a> {
    staging: Idle,
    data: &'a mut [u8],
}

impl Job for Empty<'_> {
    fn run(&mut self) {
        let len = self.data.len();
        self.data.copy_from_slice(&self.staging.bytes()[..len]);
    }
}

/// Implements [`Backend::write`] for a driver.
pub(crate) fn write(
    backend: &dyn Backend,
    memory: &Handle,
    start: usize,
    data: &[u8],
) -> Result<()> {
    write_with(backend, memory, start, data, crew::size_for(data.len()))
}

/// Implements [`Backend::read`] for a driver.
pub(crate) fn read(
    backend: &dyn Backend,
    memory: &Handle,
    start: usize,
    data: &mut [u8],
) -> Result<()> {
    if data.is_empty() {
        return backend.sync();
    }
    read_with(backend, memory, start, data, crew::size_for(data.len()))
}

fn write_with(
    backend: &dyn Backend,
    memory: &Handle,
    start: usize,
    data: &[u8],
    threads: usize,
) -> Result<()> {
    let send = |Fill {
                    staging,
                    data: piece,
                    start,
                }| {
        let Idle(staging) = staging;
        let from = staging.binding(piece.len(), Access::Read);
        let to = Binding {
            memory,
            start,
            bytes: piece.len(),
            access: Access::Write,
        };
        if data.len() <= PIECE_BYTES {
            // Small writes gather in a batch, as launches do.
            backend.copy(Channel::Main, &from, &to)?;
        } else {
            backend.copy_deferred(&from, &to)?;
            backend.flush()?;
        }
        Ok::<_, Error>(staging)
    };
    Crew::gather(threads, |crew| {
        let mut sent = VecDeque::new();
        for (piece, start) in data.chunks(PIECE_BYTES).zip((start..).step_by(PIECE_BYTES)) {
            if let Some(filled) = crew.make_room() {
                sent.push_back(send(filled)?);
            }
            let staging = match pop_if_full(&mut sent) {
                Some(oldest) => oldest.idle(backend)?,
                None => Idle::new(backend, piece.len())?,
            };
            crew.give(Fill {
                staging,
                data: piece,
                start,
            });
        }
        while let Some(filled) = crew.take() {
            send(filled)?;
        }
        Ok(())
    })
}

fn read_with(
    backend: &dyn Backend,
    memory: &Handle,
    start: usize,
    data: &mut [u8],
    threads: usize,
) -> Result<()> {
    let arrived = |(staging, data): (Staging, _)| {
        let staging = staging.idle(backend)?;
        Ok::<_, Error>(Empty { staging, data })
    };
    let pieces = data.chunks_mut(PIECE_BYTES);
    Crew::gather(threads, |crew| {
        let mut fetched = VecDeque::new();
        for (piece, start) in pieces.zip((start..).step_by(PIECE_BYTES)) {
            let emptied = crew.make_room();
            if let Some(oldest) = pop_if_full(&mut fetched) {
                crew.give(arrived(oldest)?);
            }
            let staging = match emptied {
                Some(Empty { staging, .. }) => staging.0,
                None => Staging::new(backend, piece.len())?,
            };
            let from = Binding {
                memory,
                start,
                bytes: piece.len(),
                access: Access::Read,
            };
            backend.copy_deferred(&from, &staging.binding(piece.len(), Access::Write))?;
            backend.flush()?;
            fetched.push_back((staging, piece));
        }
        for next in fetched {
            crew.make_room();
            crew.give(arrived(next)?);
        }
        while crew.take().is_some() {}
        Ok(())
    })
}

/// The oldest of the pieces that the device has been given, if it may be given no more.
fn pop_if_full<T>(on_device: &mut VecDeque<T>) -> Option<T> {
    let is_full = on_device.len() >= ON_DEVICE;
    on_device.pop_front_if(|_| is_full)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend;
    use crate::tests::best_of;

    #[test]
    fn a_crew_of_any_size_puts_each_piece_in_its_place() -> Result<()> {
        // There are enough pieces for each staging buffer to be used again, and a short one.
        let mut data = vec![0; (ON_DEVICE + 6) * PIECE_BYTES + 5];
        let mut found = data.clone();
        let mut mark = 0u32;
        for device in ["vulkan", "level-zero"].into_iter().filter_map(best_of) {
            let backend = device.backend();
            let memory = backend
                .allocate(data.len() + 3, backend::Fill::Zeros)?
                .memory;
            for threads in [0, 2] {
                for run in data.chunks_mut(4099) {
                    mark += 1;
                    run[..4].copy_from_slice(&mark.to_ne_bytes());
                }
                write_with(backend, &memory, 3, &data, threads)?;
                read_with(backend, &memory, 3, &mut found, 2 - threads)?;
                assert!(found == data, "{threads} threads on {device:?}");
            }
        }
        Ok(())
    }
}
