//! Events, by which the host learns how far the device has got.

use std::sync::Arc;

use super::api::*;
use super::bindings::Status;
use super::context::{Context, destroyed};

/// An event in a pool of its own. A stream needs few, and reuses them.
pub struct Event {
    pub raw: ze_event_handle_t,
    pool: ze_event_pool_handle_t,
    context: Arc<Context>,
}

impl Event {
    /// Signalling it makes what the device has written visible to the host.
    pub fn new(context: &Arc<Context>) -> Status<Self> {
        let api = context.api;
        let mut device = context.adapter.device;
        let mut pool = ze_event_pool_handle_t::default();
        let mut raw = ze_event_handle_t::default();
        let pool_desc = ze_event_pool_desc_t {
            flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
            count: 1,
            ..Default::default()
        };
        let scope = ZE_EVENT_SCOPE_FLAG_HOST;
        let desc = ze_event_desc_t {
            signal: scope,
            wait: scope,
            ..Default::default()
        };
        // SAFETY: the device is the context's, and the event is the pool's only one.
        unsafe {
            api.zeEventPoolCreate(context.raw, &pool_desc, 1, &mut device, &mut pool)?;
            if let Err(failure) = api.zeEventCreate(pool, &desc, &mut raw) {
                destroyed(api.zeEventPoolDestroy(pool));
                return Err(failure);
            }
        }
        Ok(Self {
            raw,
            pool,
            context: context.clone(),
        })
    }

    pub fn is_signalled(&self) -> Status<bool> {
        // SAFETY: any thread may ask.
        match unsafe { self.context.api.zeEventQueryStatus(self.raw) } {
            Err(failure) if failure.code == ZE_RESULT_NOT_READY => Ok(false),
            other => other.map(|()| true),
        }
    }

    pub fn wait(&self) -> Status {
        // SAFETY: any number of threads may wait.
        unsafe { self.context.api.zeEventHostSynchronize(self.raw, u64::MAX) }
    }

    /// Readies an event that has been signalled for another use.
    pub fn reset(&mut self) -> Status {
        // SAFETY: no other thread has it.
        unsafe { self.context.api.zeEventHostReset(self.raw) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the stream holds an event until it has been signalled, or the device is lost.
        unsafe {
            destroyed(self.context.api.zeEventDestroy(self.raw));
            destroyed(self.context.api.zeEventPoolDestroy(self.pool));
        }
    }
}
