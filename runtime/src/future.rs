//! Reads and waits as futures.
//!
//! The work starts in the call, and not at the first poll, so it takes its place among the launches
//! and borrows nothing. A driver can only block a thread until it has finished. So each device has a
//! [`Waiter`], a thread that does that and then wakes the task, on whatever executor.

use std::future::poll_fn;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::thread::{self, JoinHandle};

use crate::backend::{Access, Backend, Binding, Mark};
use crate::faults::Ticket;
use crate::staging::Staging;
use crate::{BufferElement, Device, Error, Result, Slice, lock};

/// A device's thread that waits, which starts with the first future.
#[derive(Default)]
pub(crate) struct Waiter(Mutex<Option<Running>>);

struct Running {
    requests: Sender<Arc<Request>>,
    thread: JoinHandle<()>,
}

/// What a future and the waiter share.
struct Request {
    mark: Mark,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    outcome: Option<Result<()>>,
    waker: Option<Waker>,
}

impl Waiter {
    fn ask(&self, backend: &Arc<dyn Backend>, request: Arc<Request>) -> Result<()> {
        let running = &mut *lock(&self.0);
        let running = match running {
            Some(running) => running,
            None => running.insert(Running::start(backend.clone())?),
        };
        let ended = |_| Error::Driver("a task's waker has panicked, and no future can end".into());
        running.requests.send(request).map_err(ended)
    }
}

impl Running {
    fn start(backend: Arc<dyn Backend>) -> Result<Self> {
        let (requests, inbox) = channel::<Arc<Request>>();
        let serve = move || {
            for request in inbox {
                let outcome = backend.wait_until(request.mark);
                let mut progress = lock(&request.progress);
                progress.outcome = Some(outcome);
                let waker = progress.waker.take();
                // An executor may poll from inside `wake`.
                drop(progress);
                waker.into_iter().for_each(Waker::wake);
            }
        };
        let thread = thread::Builder::new().name("spirl futures".into());
        let refuse = |error| Error::Driver(format!("cannot start a thread for futures: {error}"));
        Ok(Self {
            requests,
            thread: thread.spawn(serve).map_err(refuse)?,
        })
    }
}

impl Drop for Waiter {
    /// The thread must end before its device does, which NVIDIA's driver needs.
    fn drop(&mut self) {
        let Some(Running { requests, thread }) = lock(&self.0).take() else {
            return;
        };
        drop(requests);
        // A task that is polled from inside `wake` may drop the device on that very thread.
        if thread.thread().id() != thread::current().id() {
            _ = thread.join();
        }
    }
}

/// Work that has started, and whose faults have not been asked for yet.
struct Started {
    device: Device,
    ticket: Ticket,
    request: Arc<Request>,
}

impl Started {
    /// `mark` comes after the ticket's place in the device's order.
    fn new(device: &Device, ticket: Ticket, mark: Result<Mark>) -> Result<Self> {
        let mark = mark.inspect_err(|_| device.ledger().cancel(&ticket))?;
        let progress = Mutex::default();
        let started = Self {
            device: device.clone(),
            ticket,
            request: Arc::new(Request { mark, progress }),
        };
        if !device.backend().has_reached(mark) {
            let request = started.request.clone();
            device.waiter().ask(device.shared_backend(), request)?;
        }
        Ok(started)
    }

    /// Waits for the device, and then fails as a blocking call would have.
    async fn end(&self) -> Result<()> {
        let device = &self.device;
        poll_fn(|context| {
            let mut progress = lock(&self.request.progress);
            if let Some(outcome) = progress.outcome.take() {
                return Poll::Ready(outcome);
            }
            if device.backend().has_reached(self.request.mark) {
                return Poll::Ready(Ok(()));
            }
            progress.waker = Some(context.waker().clone());
            Poll::Pending
        })
        .await?;
        device.flush_log()?;
        device.on_host("await", 0, || device.ledger().redeem(&self.ticket))
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        self.device.ledger().cancel(&self.ticket);
    }
}

impl Device {
    /// Like [`sync`](Self::sync) for the launches so far, as a future that any executor can run.
    ///
    /// It gives the faults of the thread that calls this, whichever polls it. If it is dropped, they
    /// stay pending.
    pub fn sync_async(&self) -> impl Future<Output = Result<()>> + Send + use<> {
        let ticket = self.ledger().ticket_to_wait();
        let mark = || self.backend().join().and_then(|()| self.backend().flush());
        let started = ticket.and_then(|ticket| Started::new(self, ticket, mark()));
        async move { started?.end().await }
    }
}

/// Implements `Buffer::read_async`.
pub(crate) fn read<T: BufferElement>(
    slice: Slice<'_, T>,
) -> impl Future<Output = Result<Vec<T>>> + Send + use<T> {
    let len = slice.len();
    let started = start_read(slice.device(), slice.binding(Access::Read));
    async move {
        let (started, staging) = started?;
        started.end().await?;
        let mut staging = staging.idle(started.device.backend())?;
        T::from_device_bytes(len, &mut |bytes| {
            bytes.copy_from_slice(staging.bytes());
            Ok(())
        })
    }
}

fn start_read(device: &Device, from: Binding<'_>) -> Result<(Started, Staging)> {
    let backend = device.backend();
    let staging = Staging::new(backend, from.bytes)?;
    let copy = || match from.bytes {
        0 => Ok(()),
        bytes => backend.copy_deferred(&from, &staging.binding(bytes, Access::Write)),
    };
    let ticket = device.ledger().ticket_to_read(&from, copy)?;
    Ok((Started::new(device, ticket, backend.flush())?, staging))
}
