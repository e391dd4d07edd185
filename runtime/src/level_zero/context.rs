//! An open device, to which every other object belongs.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use super::adapter::Adapter;
use super::api::*;
use super::bindings::Status;
use crate::validation::{abort_on, validating};
use crate::{Error, Result};

pub struct Context {
    pub api: &'static Api,
    pub raw: ze_context_handle_t,
    pub adapter: Adapter,
    /// The bytes of the allocations that only unfinished commands still need.
    pub released: AtomicUsize,
    /// The bytes of the device's memory that no allocation has taken.
    pub room: AtomicU64,
}

impl Context {
    pub fn new(adapter: Adapter) -> Result<Arc<Self>> {
        let api = &adapter.loader.api;
        let mut raw = Default::default();
        // SAFETY: the driver is the loader's.
        unsafe { api.zeContextCreate(adapter.driver, &ze_context_desc_t::default(), &mut raw) }?;
        let context = Self {
            api,
            raw,
            room: AtomicU64::new(adapter.memory_bytes),
            adapter,
            released: AtomicUsize::new(0),
        };
        if validating() && !context.is_validated() {
            // The loader reads them as it starts, and a library cannot safely change its process's
            // environment.
            let reason = "SPIRL_VALIDATE is set, but the loader's validation layer is off; \
                          install it and set ZE_ENABLE_VALIDATION_LAYER=1 and \
                          ZE_ENABLE_PARAMETER_VALIDATION=1, or unset SPIRL_VALIDATE";
            return Err(Error::no_device(&context.adapter.info.id, reason));
        }
        Ok(Arc::new(context))
    }

    /// The loader says nothing when the layer is missing. The layer refuses a wrong tag, which
    /// drivers ignore.
    fn is_validated(&self) -> bool {
        let wrong = ze_context_desc_t {
            stype: 0,
            ..Default::default()
        };
        let mut raw = Default::default();
        // SAFETY: the structure is whole, and nothing else knows of the context that it may make.
        unsafe {
            let made = self
                .api
                .zeContextCreate(self.adapter.driver, &wrong, &mut raw);
            if made.is_ok() {
                destroyed(self.api.zeContextDestroy(raw));
            }
            made.is_err()
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: every object of the context keeps it alive, so none is left.
        destroyed(unsafe { self.api.zeContextDestroy(self.raw) });
    }
}

/// Takes the result of a call in a `drop`. The validation layer complains through results alone.
pub fn destroyed(status: Status) {
    match status.map_err(Error::from) {
        Ok(()) | Err(Error::DeviceLost { .. }) => {}
        Err(error) if validating() => abort_on(&error),
        Err(error) => tracing::warn!(%error, "cannot destroy an object"),
    }
}
