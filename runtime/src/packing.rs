//! A launch's arguments as the bytes that a module expects.

use smallvec::SmallVec;
use spirl_codegen::{Module, ModuleInternals};

use crate::faults::{FaultTable, Record};

pub(crate) struct Packing {
    /// For each parameter, the offset and the size of its field.
    fields: Vec<Option<(u32, u32)>>,
    /// The offset of the fault record's address.
    record: Option<u32>,
    /// The whole, with only the fault record's fields filled in.
    blank: Vec<u8>,
}

impl Packing {
    /// Also adds the module's faults to the table. `record` is the address of the fault record of
    /// any dispatch that has none of its own.
    pub fn new(module: &Module, record: u64, faults: &FaultTable) -> Self {
        let layout = module.layout();
        let mut blank = vec![0; layout.bytes as usize];
        if let Some(offset) = layout.fault_record {
            put(&mut blank, (offset, 8), record);
            put(
                &mut blank,
                (offset + 8, 4),
                faults.register(&module.ir().faults).into(),
            );
        }
        Self {
            fields: layout.params.clone(),
            record: layout.fault_record,
            blank,
        }
    }

    /// `words` has one entry for each parameter.
    pub fn pack(&self, words: &[u64], record: Option<Record<'_>>) -> SmallVec<[u8; 256]> {
        let mut packed = SmallVec::from_slice(&self.blank);
        for (field, &word) in self.fields.iter().zip(words) {
            if let Some(field) = *field {
                put(&mut packed, field, word);
            }
        }
        if let Some((offset, record)) = self.record.zip(record) {
            put(&mut packed, (offset, 8), record.address);
        }
        packed
    }
}

/// Writes a word into a field, given as an offset and a size of 4 or 8.
fn put(packed: &mut [u8], (offset, size): (u32, u32), word: u64) {
    let field = &mut packed[offset as usize..][..size as usize];
    match size {
        4 => field.copy_from_slice(&(word as u32).to_ne_bytes()),
        _ => field.copy_from_slice(&word.to_ne_bytes()),
    }
}
