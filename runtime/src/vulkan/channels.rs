//! A device's streams, and the threads that feed them. Each starts when it is first needed.

use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};

use super::context::Context;
use super::stream::Stream;
use crate::backend::Channel;
use crate::timing::Clock;
use crate::{Error, Result, lock};

pub struct Channels {
    streams: [OnceLock<Arc<Stream>>; Channel::COUNT],
    /// The threads that run [`Stream::feed`]. The lock is held while a stream is made.
    feeders: Mutex<Vec<JoinHandle<Result<()>>>>,
    context: Arc<Context>,
    clock: Option<Clock>,
}

impl Channels {
    pub fn new(context: Arc<Context>, clock: Option<Clock>) -> Self {
        Self {
            streams: Default::default(),
            feeders: Mutex::default(),
            context,
            clock,
        }
    }

    pub fn stream(&self, channel: Channel) -> Result<&Arc<Stream>> {
        let slot = &self.streams[channel.index()];
        if let Some(stream) = slot.get() {
            return Ok(stream);
        }
        let mut feeders = lock(&self.feeders);
        if let Some(stream) = slot.get() {
            return Ok(stream);
        }
        let stream = Arc::new(Stream::new(self.context.clone(), channel, self.clock)?);
        // A stream that only copies submits each copy at once.
        if let Channel::Main | Channel::Side(_) = channel {
            let fed = stream.clone();
            let feeder = thread::Builder::new().name("spirl queue".into());
            let refuse = |error| Error::Driver(format!("cannot start a queue's thread: {error}"));
            feeders.push(feeder.spawn(move || fed.feed()).map_err(refuse)?);
        }
        self.context.streams.enrol(&stream);
        Ok(slot.get_or_init(|| stream))
    }
}

impl Drop for Channels {
    fn drop(&mut self) {
        let streams = || self.streams.iter().filter_map(OnceLock::get);
        streams().for_each(|stream| stream.close());
        // An error that ended a thread is in its stream too, for whoever used that next.
        for feeder in lock(&self.feeders).drain(..) {
            _ = feeder.join();
        }
        // One stream may be waiting for another's semaphore, or using a buffer that another holds.
        streams().for_each(|stream| stream.drain());
    }
}
