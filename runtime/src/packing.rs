//! A launch's arguments as the bytes that a module expects.
//!
//! The compiler drops the parameters that a kernel never reads, and narrows those that it can, so
//! each module has a layout of its own.

use smallvec::SmallVec;
use spirl_codegen::{Module, ModuleInternals, Spill};

use crate::faults::{FaultTable, Record};

/// Packing up to this many bytes allocates nothing.
const INLINE_BYTES: usize = 256;

/// How one module's arguments are laid out.
pub(crate) struct Packing {
    /// One for each parameter. `None` for those that the module does not read, or that are spilled.
    /// The address of any spilled ones comes last.
    fields: Vec<Option<Field>>,
    /// The address of the fault record, if the module can fault.
    record: Option<Field>,
    /// The whole, with only the fault record's fields filled in.
    blank: Vec<u8>,
}

/// Where one word goes.
#[derive(Clone, Copy)]
struct Field {
    offset: u32,
    /// 4 or 8.
    bytes: u32,
}

impl Field {
    fn put(self, packed: &mut [u8], word: u64) {
        let field = &mut packed[self.offset as usize..][..self.bytes as usize];
        match self.bytes {
            4 => field.copy_from_slice(&(word as u32).to_ne_bytes()),
            _ => field.copy_from_slice(&word.to_ne_bytes()),
        }
    }
}

/// The fields at these offsets and of these sizes.
fn fields(places: impl Iterator<Item = Option<(u32, u32)>>) -> Vec<Option<Field>> {
    let field = |(offset, bytes)| Field { offset, bytes };
    places.map(|place| place.map(field)).collect()
}

impl Packing {
    /// Also adds the module's faults to the table. `shared_record` is the address of the fault
    /// record of any dispatch that has none of its own.
    pub fn new(module: &Module, shared_record: Option<u64>, faults: &FaultTable) -> Self {
        let layout = module.layout();
        let mut blank = vec![0; layout.bytes as usize];
        let record = layout.fault_record.map(|offset| Field { offset, bytes: 8 });
        if let Some(record) = record {
            record.put(&mut blank, shared_record.unwrap_or(0));
            // The kernel adds this base to the number of a fault, which makes the code unique on
            // the device.
            let base = Field {
                offset: record.offset + record.bytes,
                bytes: 4,
            };
            base.put(&mut blank, faults.register(&module.ir().faults).into());
        }
        let spill_address = layout.spill.as_ref().map(|spill| Some((spill.address, 8)));
        Self {
            fields: fields(layout.params.iter().copied().chain(spill_address)),
            record,
            blank,
        }
    }

    /// The packing of the buffer that holds the spilled words.
    pub fn of_spill(spill: &Spill) -> Self {
        Self {
            fields: fields(spill.params.iter().copied()),
            record: None,
            blank: vec![0; spill.bytes as usize],
        }
    }

    /// `words` are those of a dispatch.
    pub fn pack(&self, words: &[u64], record: Option<Record<'_>>) -> SmallVec<[u8; INLINE_BYTES]> {
        let mut packed = SmallVec::from_slice(&self.blank);
        for (field, &word) in self.fields.iter().zip(words) {
            if let Some(field) = field {
                field.put(&mut packed, word);
            }
        }
        if let Some((field, record)) = self.record.zip(record) {
            field.put(&mut packed, record.address);
        }
        packed
    }
}
