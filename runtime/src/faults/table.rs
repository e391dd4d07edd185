//! Fault records, and the table that turns the code in one into an error.

use std::num::NonZeroU32;
use std::sync::Mutex;

use rustc_hash::FxHashMap;
use spirl_codegen::Fault;

use crate::{Error, lock};

/// The size of a fault record, as `ArgumentLayout` gives it.
pub(crate) const RECORD_BYTES: usize = 16 + spirl_codegen::HARMLESS_BYTES as usize;

/// The first word of a record whose launch has faulted.
pub(crate) type Code = NonZeroU32;

/// The code in each of a run of records.
pub(crate) fn codes(records: &[u8]) -> Vec<Option<Code>> {
    let code =
        |record: &[u8]| Code::new(bytemuck::pod_read_unaligned(&record[..size_of::<Code>()]));
    records.chunks_exact(RECORD_BYTES).map(code).collect()
}

/// Every error that the kernels of one device can report.
#[derive(Default)]
pub(crate) struct FaultTable(Mutex<Table>);

#[derive(Default)]
struct Table {
    /// A code is an index plus 1.
    errors: Vec<Error>,
    /// What [`FaultTable::register`] has returned for each list of faults.
    bases: FxHashMap<Vec<Fault>, u32>,
    /// The codes that [`FaultTable::intern`] has given out, by their messages.
    interned: FxHashMap<String, Code>,
}

impl FaultTable {
    /// Adds the faults of one pipeline, and returns their base. Pipelines with the same faults
    /// share one, so the table does not grow with each instance of a kernel.
    pub fn register(&self, faults: &[Fault]) -> u32 {
        let Table { errors, bases, .. } = &mut *lock(&self.0);
        *bases.entry(faults.to_vec()).or_insert_with(|| {
            let base = errors.len() as u32;
            errors.extend(faults.iter().cloned().map(Error::Fault));
            base
        })
    }

    /// The code for an error that the simulator has found, or another device. Errors that read the
    /// same share one.
    pub fn intern(&self, error: Error) -> Code {
        let Table {
            errors, interned, ..
        } = &mut *lock(&self.0);
        *interned.entry(error.to_string()).or_insert_with(|| {
            let index = errors.len() as u32;
            errors.push(error);
            Code::MIN.saturating_add(index)
        })
    }

    pub fn decode(&self, code: Code) -> Error {
        let index = code.get() as usize - 1;
        let unknown =
            || format!("a kernel reported fault {index}, which none has: memory was overwritten");
        lock(&self.0)
            .errors
            .get(index)
            .cloned()
            .unwrap_or_else(|| Error::Driver(unknown()))
    }
}
