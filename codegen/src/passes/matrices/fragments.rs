//! Loads and stores of a matrix in the order of its registers, which is called its *fragments*.
//!
//! Such an access needs no matrix instruction: each lane moves its own share, in as few wide
//! accesses as it can. The parts lie one after another. Within a part, the first chunk of every
//! lane comes first, then the second, so that each access of the subgroup is contiguous.
//!
//! One kernel may write fragments for another to read. So the order goes by the form that a type
//! has alone, and where that form's registers cannot be reached, the order is a plain layout.

use spirl_targets::Dialect;

use super::{Form, Legalise, Operand, Parts, holder, memory::dense, tiled::Grid};
use crate::{
    build::Val,
    ir::{Access, Layout, MatrixType, Op, Role, Type},
};

const WORD_BYTES: u32 = 4;

/// Where this lane's share lies among the fragments of a matrix.
struct Fragments {
    native: MatrixType,
    /// The bytes that one access moves.
    chunk_bytes: u32,
    /// For each part, the accesses to its chunks.
    parts: Vec<Vec<Access>>,
}

impl<'b> Legalise<'_, 'b> {
    pub fn load_fragments(&self, start: Access, form: Form) -> Parts<'b> {
        let b = self.b;
        let alone = self.form_alone(form.matrix);
        let Some(fragments) = self.fragments(start, alone) else {
            return self.load(
                dense(b, start, form.matrix, plain_layout(form.matrix)),
                form,
            );
        };
        let mut parts = Vec::new();
        for chunks in fragments.parts {
            let mut words = Vec::new();
            for access in chunks {
                let chunk = b.op(Type::raw(fragments.chunk_bytes), Op::Load(access));
                for start in (0..fragments.chunk_bytes).step_by(WORD_BYTES as usize) {
                    words.push(chunk.bytes(start, WORD_BYTES));
                }
            }
            swap_for_multiply(&mut words, fragments.native);
            parts.push(self.part_of(&words, fragments.native));
        }
        self.change_form(Operand { form: alone, parts }, form)
    }

    pub fn store_fragments(&self, start: Access, value: Operand<'b>) {
        let b = self.b;
        let matrix = value.form.matrix;
        let alone = self.form_alone(matrix);
        let Some(fragments) = self.fragments(start, alone) else {
            return self.store(dense(b, start, matrix, plain_layout(matrix)), value);
        };
        let words_in_chunk = (fragments.chunk_bytes / WORD_BYTES) as usize;
        let parts = self.change_form(value, alone);
        for (part, chunks) in parts.into_iter().zip(fragments.parts) {
            let mut words = self.words_of(part, fragments.native);
            swap_for_multiply(&mut words, fragments.native);
            for (words, access) in words.chunks(words_in_chunk).zip(chunks) {
                b.effect(Op::Store(access, b.join(words).id));
            }
        }
    }

    /// This lane's share of a part, packed into words.
    fn words_of(&self, part: Val<'b>, native: MatrixType) -> Vec<Val<'b>> {
        let elements = self.elements_of(part, native);
        let elements: Vec<_> = elements.into_iter().map(Val::to_raw).collect();
        let in_word = (WORD_BYTES / native.component.bytes()) as usize;
        let words = elements.chunks(in_word).map(|word| self.b.join(word));
        words.collect()
    }

    /// Returns `None` unless the parts of `form` can be taken apart into whole words.
    fn fragments(&self, start: Access, form: Form) -> Option<Fragments> {
        let b = self.b;
        let native = form.native?;
        let has_registers = self.target.dialect == Dialect::Vulkan || self.is_in_columns;
        if !has_registers || !self.is_dealt_evenly(native) {
            return None;
        }
        // A chunk is the widest access that divides a lane's share.
        let share_bytes = native.bytes() / self.lanes;
        let chunk_bytes = 1 << (share_bytes | Access::MAX_ALIGN).trailing_zeros();
        if chunk_bytes < WORD_BYTES {
            return None;
        }

        let offset = b.val(start.offset);
        let own = offset + (holder(b, native) * u64::from(chunk_bytes)).resize(offset.ty());
        let chunk_at = |offset: u32| Access {
            offset: (own + u64::from(offset)).id,
            align: start.align.min(chunk_bytes),
            ..start
        };
        let mut parts = Vec::new();
        for part in 0..Grid::new(form.matrix, native).len() {
            let bytes = part * native.bytes()..(part + 1) * native.bytes();
            let starts = bytes.step_by((chunk_bytes * self.lanes) as usize);
            parts.push(starts.map(chunk_at).collect());
        }
        Some(Fragments {
            native,
            chunk_bytes,
            parts,
        })
    }
}

/// The layout whose lines run along the sums. Matrix units give a lane neighbours in that
/// direction, so it can load them together.
fn plain_layout(matrix: MatrixType) -> Layout {
    match matrix.role {
        Role::B => Layout::ColumnMajor,
        Role::A | Role::Accumulator => Layout::RowMajor,
    }
}

/// NVIDIA numbers the middle two words of a left factor in the other order than its multiply takes
/// them. Swapping them in memory saves moving them after each load.
fn swap_for_multiply(words: &mut [Val<'_>], native: MatrixType) {
    if native.role == Role::A && words.len() == 4 {
        words.swap(1, 2);
    }
}
