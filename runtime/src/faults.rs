//! The table that turns the code in a device's fault record into a [`Fault`].

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use spirl_codegen::Fault;

use crate::{Error, Result, lock};

#[derive(Default)]
pub(crate) struct FaultTable {
    /// The faults of every pipeline, one after another. A code is an index plus 1.
    table: Mutex<Vec<Fault>>,
    /// Whether a launch that can fault has been recorded since the record was last collected.
    possible: AtomicBool,
}

impl FaultTable {
    /// The size of the record, as `ArgumentLayout` gives it.
    pub const RECORD_BYTES: usize = 16 + spirl_codegen::HARMLESS_BYTES as usize;

    /// Adds the faults of one pipeline, and returns their base.
    pub fn register(&self, faults: &[Fault]) -> u32 {
        let mut table = lock(&self.table);
        let base = table.len() as u32;
        table.extend_from_slice(faults);
        base
    }

    /// Notes that a launch that can fault has just been recorded.
    pub fn expect(&self) {
        self.possible.store(true, SeqCst);
    }

    /// Whether the record needs collecting, which the caller must then do.
    pub fn take_expected(&self) -> bool {
        self.possible.swap(false, SeqCst)
    }

    /// The fault that the record's first word stands for.
    pub fn decode(&self, code: u32) -> Result<()> {
        let Some(index) = code.checked_sub(1) else { return Ok(()) };
        Err(match lock(&self.table).get(index as usize) {
            Some(fault) => Error::Fault(fault.clone()),
            None => Error::Driver(format!("a kernel reported fault {index}, which none has: memory was overwritten")),
        })
    }
}
