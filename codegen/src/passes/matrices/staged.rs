//! What a subgroup does to an accumulator where the driver has only `SPV_KHR_cooperative_matrix`.
//!
//! That extension gives a lane its elements, but does not say where they lie, and cannot reduce a
//! matrix or change its role. Each of those passes through workgroup memory here, a part at a time,
//! so a large matrix takes no more of that memory than a small one.

use spirl_targets::Dialect;

use super::{
    Coordinates, Form, Legalise, Operand, Parts, alone, combine,
    emulated::shuffle,
    holder,
    memory::{Space, element},
    tiled::Grid,
};
use crate::{
    build::Val,
    catalog::{Support, matrix as rows},
    ir::{
        Access, Convert, Kernel, Layout, MatrixAccess, MatrixType, Op, Role, Scope, Type,
        intrinsic::Reduction,
    },
};

const WORD_BYTES: u32 = 4;

/// The high bits of a normal `f32`, which keep a small integer in its low bits from being flushed.
const NORMAL_FLOAT: u64 = 0x3c00_0000;

/// Whether a native type is a subgroup's accumulator of 32-bit elements, which is the one kind that
/// every driver deals evenly.
pub fn is_plain_accumulator(native: MatrixType, kernel: &Kernel) -> bool {
    native.role == Role::Accumulator
        && native.scope == Scope::Subgroup
        && native.component.bytes() == WORD_BYTES
        && native.elements().is_power_of_two()
        && kernel
            .subgroup_size
            .is_some_and(|lanes| lanes <= native.elements())
}

impl<'b> Legalise<'_, 'b> {
    /// Where each element of a lane's share of a part lies. Loading a part in which each element is
    /// its own number shows it.
    pub fn locate_by_loading(&self, native: MatrixType) -> Vec<Coordinates<'b>> {
        let b = self.b;
        self.note_emulated(&rows::COORDINATES);
        let scratch = self.scratch(native, Layout::RowMajor, Space::First);
        let first = self.first_of_stretch(native);
        let stretch = 0..u64::from(native.elements() / self.lanes);
        let numbers: Vec<_> = stretch.map(|i| first + i + NORMAL_FLOAT).collect();
        self.write_stretch(scratch, native, &numbers);
        b.effect(Op::Barrier(Scope::Subgroup));

        let part = b.op(Type::Matrix(native), Op::MatrixLoad(scratch));
        let columns = u64::from(native.columns);
        let locate = |element: Val<'b>| {
            let number = element.to_raw() % u64::from(native.elements());
            Coordinates {
                row: number / columns,
                column: number % columns,
            }
        };
        let elements = self.elements_of(part, native);
        elements.into_iter().map(locate).collect()
    }

    /// Replaces each element of a part by the reduction of its line.
    ///
    /// Each lane reduces a stretch of the stored part. Where a line is longer than that, the lanes
    /// that share it exchange their results.
    pub fn reduce_in_memory(
        &self,
        reduction: Reduction,
        layout: Layout,
        part: Val<'b>,
        native: MatrixType,
    ) -> Val<'b> {
        let b = self.b;
        let ty = Type::of(native.component);
        let scratch = self.scratch(native, layout, Space::First);
        b.effect(Op::MatrixStore(scratch, part.id));
        b.effect(Op::Barrier(Scope::Subgroup));

        let stretch = self.read_stretch(scratch, native);
        let (_, line_len) = native.lines(layout);
        let mut results = Vec::new();
        for piece in stretch.chunks(line_len as usize) {
            let elements = piece.iter().map(|word| word.bits(ty));
            let total = elements.reduce(|x, y| combine(reduction, x, y));
            let mut total = total.expect("a piece is not empty");
            for round in 0..(line_len / piece.len() as u32).ilog2() {
                let partner = holder(b, native) ^ (1u64 << round);
                total = combine(reduction, total, shuffle(total, partner));
            }
            results.extend(piece.iter().map(|_| total.to_raw()));
        }
        self.write_stretch(scratch, native, &results);
        b.effect(Op::Barrier(Scope::Subgroup));
        b.op(Type::Matrix(native), Op::MatrixLoad(scratch))
    }

    /// Turns the parts of an accumulator of `f32`s into those of a factor. `from` and `to` cut the
    /// same matrix, and may have parts of different shapes.
    pub fn recast_in_memory(&self, given: &[Val<'b>], from: Grid, to: Grid) -> Parts<'b> {
        let b = self.b;
        // Every side is a power of two, so this is the smallest piece that is whole parts of both.
        let piece = MatrixType {
            rows: from.native.rows.max(to.native.rows),
            columns: from.native.columns.max(to.native.columns),
            ..to.native
        };
        let pieces = Grid::new(to.whole(), piece);
        let narrow = MatrixType {
            component: piece.component,
            ..from.native
        };
        // Intel's compiler converts no matrices.
        let converts = self.target.dialect == Dialect::Vulkan
            && narrow != from.native
            && alone(self.copy.old, self.target, narrow) == Some(narrow);
        let has_coordinates = rows::COORDINATES.support(self.target) == Support::Native;
        let places =
            (!converts && has_coordinates).then(|| self.locate(Form::of_part(from.native)));

        let mut placed = Vec::new();
        for index in 0..pieces.len() {
            let scratch = self.scratch(piece, Layout::RowMajor, Space::Second);
            let sources = Grid::new(piece, narrow);
            for (part, own) in from.within(pieces, index).zip(0..) {
                let memory = sources.part_in(scratch, b.u32(own));
                match &places {
                    Some(places) => self.store_by_elements(memory, narrow, given[part], places),
                    None if !converts => self.store_by_runs(memory, narrow, given[part]),
                    None => {
                        let converted = given[part].convert(Convert::Float, Type::Matrix(narrow));
                        self.store_part(memory, narrow, converted);
                    }
                }
            }
            b.effect(Op::Barrier(Scope::Subgroup));
            let loaded = self.load_tiled(scratch, piece, to.native);
            placed.extend(to.within(pieces, index).zip(loaded));
        }
        placed.sort_by_key(|&(place, _)| place);
        placed.into_iter().map(|(_, part)| part).collect()
    }

    /// Stores a part of `f32`s as a matrix of the type `narrow`. It is first stored as it is, so
    /// that each lane can convert a stretch of it, and write that in whole runs.
    fn store_by_runs(&self, memory: MatrixAccess, narrow: MatrixType, part: Val<'b>) {
        let b = self.b;
        let native = part.ty().matrix().expect("a native part is a matrix");
        let scratch = self.scratch(native, Layout::RowMajor, Space::First);
        b.effect(Op::MatrixStore(scratch, part.id));
        b.effect(Op::Barrier(Scope::Subgroup));

        let stretch = self.read_stretch(scratch, native);
        let columns = u64::from(native.columns);
        let size = narrow.component.bytes();
        let longest = (Access::MAX_ALIGN / size).min(native.columns.into());
        let run = longest.min(stretch.len() as u32);
        let convert = |word: &Val<'b>| self.to_element(word.bits(Type::F32), narrow.component);
        for (words, index) in stretch.chunks(run as usize).zip(0..) {
            let number = self.first_of_stretch(native) + index * u64::from(run);
            let at = Coordinates {
                row: number / columns,
                column: number % columns,
            };
            let access = Access {
                align: run * size,
                ..element(memory, narrow, at)
            };
            let elements: Vec<_> = words.iter().map(|word| convert(word).to_raw()).collect();
            b.effect(Op::Store(access, b.join(&elements).id));
        }
    }

    /// The same where the driver tells at no cost where the share lies, which is at `places`.
    fn store_by_elements(
        &self,
        memory: MatrixAccess,
        narrow: MatrixType,
        part: Val<'b>,
        places: &[Coordinates<'b>],
    ) {
        for (register, &at) in self.open(Operand::of_part(part)).into_iter().zip(places) {
            let value = self.to_element(register, narrow.component);
            self.b
                .effect(Op::Store(element(memory, narrow, at), value.id));
        }
    }
}

/// A lane's *stretch* of a dense part in memory is as many neighbouring elements as its share.
impl<'b> Legalise<'_, 'b> {
    fn first_of_stretch(&self, native: MatrixType) -> Val<'b> {
        holder(self.b, native) * u64::from(native.elements() / self.lanes)
    }

    /// The accesses that cover the stretch. Each is as wide as its alignment.
    fn chunks_of_stretch(&self, memory: MatrixAccess, native: MatrixType) -> Vec<Access> {
        let bytes = native.bytes() / self.lanes;
        let align = bytes.min(Access::MAX_ALIGN);
        let first = self.first_of_stretch(native) * u64::from(WORD_BYTES);
        let start = self.b.val(memory.access.offset) + first;
        let chunk = |offset: u32| Access {
            offset: (start + u64::from(offset)).id,
            align,
            ..memory.access
        };
        (0..bytes).step_by(align as usize).map(chunk).collect()
    }

    fn read_stretch(&self, memory: MatrixAccess, native: MatrixType) -> Vec<Val<'b>> {
        let mut words = Vec::new();
        for access in self.chunks_of_stretch(memory, native) {
            let chunk = self.b.op(Type::raw(access.align), Op::Load(access));
            let starts = (0..access.align).step_by(WORD_BYTES as usize);
            words.extend(starts.map(|start| chunk.bytes(start, WORD_BYTES)));
        }
        words
    }

    fn write_stretch(&self, memory: MatrixAccess, native: MatrixType, words: &[Val<'b>]) {
        let chunks = self.chunks_of_stretch(memory, native);
        for (words, access) in words.chunks(words.len() / chunks.len()).zip(chunks) {
            self.b.effect(Op::Store(access, self.b.join(words).id));
        }
    }
}
