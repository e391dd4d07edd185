//! The fault record, whose layout [`ArgumentLayout`](crate::ArgumentLayout) gives.

use rspirv::spirv::Op as Code;

use super::raw::WORD;
use crate::ir::intrinsic::{Ordering, Reach};
use crate::ir::{Type, Value};
use crate::module::HARMLESS_OFFSET;
use crate::spirv::Emitter;
use crate::spirv::dialect::{FAULTS_BINDING, Mutability, Ordered};
use crate::spirv::writer::Id;

impl Emitter<'_> {
    /// Records the fault with this index, unless one is on record.
    pub(in crate::spirv) fn report(&mut self, index: Value) {
        let index = self.value(index);
        let pointer = self.fault_word();
        let base = if self.target.uses_descriptors {
            self.w.int(0)
        } else {
            self.arguments.fault_base()
        };
        let scope = self.scope(Reach::Device);
        let relaxed = self.semantics(Ordering::Relaxed, Ordered::All);
        // Zero means that nothing has faulted, so the codes start at one.
        let no_fault = self.w.int(0);
        let one = self.w.int(1);
        let number = self.w.op(Code::IAdd, Type::I32, &[base, index]);
        let code = self.w.op(Code::IAdd, Type::I32, &[number, one]);
        let operands = [pointer, scope, relaxed, relaxed, code, no_fault];
        self.w.op(Code::AtomicCompareExchange, Type::I32, &operands);
    }

    /// Points at the first word of the record, which holds the code of the fault.
    pub(in crate::spirv) fn fault_word(&mut self) -> Id {
        if self.target.uses_descriptors {
            let first = self.w.int(0);
            return self.bound_word(FAULTS_BINDING, Mutability::Writable, first);
        }
        let record = self.arguments.fault_record();
        self.writable_pointer(record, Type::I32, WORD).id
    }

    /// The address of [`HARMLESS_BYTES`](crate::HARMLESS_BYTES) that can always be read.
    pub(super) fn harmless_address(&mut self) -> Id {
        let record = self.arguments.fault_record();
        let offset = self.w.constant(Type::I64, HARMLESS_OFFSET.into());
        self.dialect.advance(&mut self.w, record, offset)
    }
}
