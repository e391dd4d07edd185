//! A tile in memory, which may stick out of the matrix that it lies in.
//!
//! Memory is read and written in *chunks*: raw values of up to 16 bytes. A run of elements starts
//! at a multiple of its own length, which is a power of two.

use crate::{
    build::{Builder, Val},
    ir::{
        Access, Binary, Component, Intrinsic, Kernel, Layout, MatrixAccess, MatrixType, Op, Role,
        Root, Scope, Type, Value, intrinsic::Cooperative,
    },
    passes::matrices::Coordinates,
};

pub const WORD_BYTES: u32 = 4;

/// A line, and a position in it. Both are `I32`s.
#[derive(Clone, Copy)]
pub struct Place<'b> {
    pub line: Val<'b>,
    pub position: Val<'b>,
}

#[derive(Clone, Copy)]
pub struct Window<'b> {
    pub root: Root,
    /// The bytes from the start of the root to that of the whole matrix.
    pub offset: Val<'b>,
    /// The `I32` bytes from one line to the next.
    pub stride: Val<'b>,
    pub layout: Layout,
    /// What the memory holds.
    pub component: Component,
    /// Where the tile starts in the matrix. Either part may be negative.
    pub start: Place<'b>,
    /// A power of two that divides the address of each of the tile's lines.
    pub align: u32,
    /// `None` if the tile is known to be inside the matrix.
    pub edges: Option<Edges<'b>>,
}

#[derive(Clone, Copy)]
pub struct Edges<'b> {
    pub lines: Val<'b>,
    pub line_len: Val<'b>,
    /// A chunk of up to this many bytes is wholly inside the matrix, or wholly outside.
    pub grain: u32,
}

/// The greatest alignment, up to the widest access, that divides a size.
pub fn alignment_of(bytes: u32) -> u32 {
    1 << (bytes | Access::MAX_ALIGN).trailing_zeros()
}

/// Making windows.
impl<'b> Window<'b> {
    /// The window of an old load or store, on the values that `new` gives for its operands.
    pub fn of(
        old: &Kernel,
        op: &Op,
        ty: MatrixType,
        new: &dyn Fn(Value) -> Option<Val<'b>>,
    ) -> Option<Self> {
        let access = op.access()?;
        let offset = new(access.offset)?;
        let plain = |layout, stride| {
            let window = Self::new(access.root, offset, stride, layout, ty.component);
            window.aligned_to(access.align)
        };
        match op {
            Op::MatrixLoad(memory) | Op::MatrixStore(memory, _) => {
                Some(plain(memory.layout, new(memory.stride)?))
            }
            Op::Intrinsic(call)
                if let Intrinsic::Matrix(Cooperative::Window(layout, _)) = call.intrinsic
                    && let [stride, lines, line_len, line, position, is_aligned, ..] =
                        call.operands[..] =>
            {
                let align = match old.constant(is_aligned) {
                    Some(1) => Access::MAX_ALIGN,
                    _ => ty.component.bytes(),
                };
                Some(Self {
                    start: Place {
                        line: new(line)?,
                        position: new(position)?,
                    },
                    align,
                    edges: Some(Edges {
                        lines: new(lines)?,
                        line_len: new(line_len)?,
                        grain: align,
                    }),
                    ..plain(layout, new(stride)?)
                })
            }
            _ => None,
        }
    }

    /// A fully aligned tile at `offset`, with no edges.
    pub fn new(
        root: Root,
        offset: Val<'b>,
        stride: Val<'b>,
        layout: Layout,
        component: Component,
    ) -> Self {
        let zero = offset.builder.u32(0);
        Self {
            root,
            offset,
            stride,
            layout,
            component,
            start: Place {
                line: zero,
                position: zero,
            },
            align: Access::MAX_ALIGN,
            edges: None,
        }
    }

    /// The same, where no more than `align` can be counted on.
    pub fn aligned_to(self, align: u32) -> Self {
        let edges = self.edges.map(|edges| Edges {
            grain: edges.grain.min(align),
            ..edges
        });
        Self {
            align: self.align.min(align),
            edges,
            ..self
        }
    }

    pub fn is_packed(self) -> bool {
        self.layout == Layout::Packed
    }

    /// The same memory as the transpose of the tile. It is not packed.
    pub fn transposed(self) -> Self {
        let layout = match self.layout {
            Layout::RowMajor => Layout::ColumnMajor,
            _ => Layout::RowMajor,
        };
        Self { layout, ..self }
    }

    /// The tile that starts further on by `by`, whose parts are multiples of `step`.
    pub fn moved(self, by: Coordinates<'b>, step: u32) -> Self {
        let by = self.place(by);
        let start = Place {
            line: self.start.line + by.line,
            position: self.start.position + by.position,
        };
        let step = if by.position.constant() == Some(0) {
            0
        } else {
            step
        };
        Self { start, ..self }.aligned_to(alignment_of(step * self.component.bytes()))
    }

    pub fn without_edges(self) -> Self {
        Self {
            edges: None,
            ..self
        }
    }
}

/// Places.
impl<'b> Window<'b> {
    fn builder(self) -> &'b Builder {
        self.offset.builder
    }

    pub fn place(self, at: Coordinates<'b>) -> Place<'b> {
        // Only the size of an element matters to a layout.
        let any_matrix = MatrixType {
            component: self.component,
            role: Role::B,
            rows: 0,
            columns: 0,
            scope: Scope::Workgroup,
        };
        let [line, position] = any_matrix.place(self.layout, [at.row, at.column]);
        Place { line, position }
    }

    /// Whether so many rows and columns from the tile's start are all inside the matrix.
    pub fn covers(self, size: Coordinates<'b>) -> Val<'b> {
        let Some(edges) = self.edges else {
            return self.builder().bool(true);
        };
        let size = self.place(size);
        let fits = |start: Val<'b>, len: Val<'b>, side| start.ult(side) & len.ule(side - start);
        fits(self.start.line, size.line, edges.lines)
            & fits(self.start.position, size.position, edges.line_len)
    }

    /// A place before the matrix wraps round to one far past it.
    fn contains(self, place: Place<'b>) -> Val<'b> {
        let Some(edges) = self.edges else {
            return self.builder().bool(true);
        };
        (self.start.line + place.line).ult(edges.lines)
            & (self.start.position + place.position).ult(edges.line_len)
    }

    /// The `I32` bytes from the start of the matrix to a place.
    ///
    /// The terms are added so that only one depends on the invocation. A driver that lifts them out
    /// of a loop then needs one register for all the accesses of a tile, and not one for each.
    pub fn distance(self, place: Place<'b>) -> Val<'b> {
        let size = u64::from(self.component.bytes());
        let (own_line, further_lines) = split_constant(place.line);
        let start = self.start.line * self.stride + self.start.position * size;
        let own = own_line * self.stride + place.position * size;
        start + own + self.stride * further_lines
    }

    /// The access at a place that is a multiple of `bytes` into its line.
    fn access(self, place: Place<'b>, bytes: u32) -> Access {
        Access {
            root: self.root,
            offset: (self.offset + self.distance(place).resize(self.offset.ty())).id,
            align: self.align.min(alignment_of(bytes)),
            guard: None,
        }
    }

    /// The places and the sizes of the pieces of `bytes`, none of which is longer than `most`.
    fn pieces(self, place: Place<'b>, bytes: u32, most: u32) -> Vec<(Place<'b>, u32)> {
        let piece = bytes.min(most);
        let at = |start: u32| Place {
            position: place.position + u64::from(start / self.component.bytes()),
            ..place
        };
        let starts = (0..bytes).step_by(piece as usize);
        starts.map(|start| (at(start), piece)).collect()
    }

    fn grain(self) -> u32 {
        self.edges.map_or(Access::MAX_ALIGN, |edges| edges.grain)
    }
}

/// A sum's constant term, and the rest.
fn split_constant(value: Val<'_>) -> (Val<'_>, u64) {
    let b = value.builder;
    match value.op() {
        Some(Op::Binary(Binary::Add, rest, term)) if let Some(term) = b.val(term).constant() => {
            (b.val(rest), term)
        }
        _ => (value, 0),
    }
}

/// Chunks.
impl<'b> Window<'b> {
    /// Reads a run of `len` elements. Outside the matrix are zeros.
    pub fn read_chunks(self, place: Place<'b>, len: u32) -> Vec<Val<'b>> {
        let chunks = self.pieces(place, len * self.component.bytes(), Access::MAX_ALIGN);
        let read = |(place, bytes)| {
            let pieces = self.pieces(place, bytes, self.grain()).into_iter();
            let pieces: Vec<_> = pieces
                .map(|(at, bytes)| self.read_piece(at, bytes))
                .collect();
            self.builder().join(&pieces)
        };
        chunks.into_iter().map(read).collect()
    }

    fn read_piece(self, place: Place<'b>, bytes: u32) -> Val<'b> {
        let b = self.builder();
        let load = || b.op(Type::raw(bytes), Op::Load(self.access(place, bytes)));
        if self.edges.is_none() {
            return load();
        }
        let zero = b.constant(Type::raw(bytes.min(WORD_BYTES)), 0);
        let words: Vec<_> = (0..bytes.div_ceil(WORD_BYTES))
            .map(|_| b.local(zero))
            .collect();
        b.when(self.contains(place), || {
            for (word, loaded) in words.iter().zip(words_of(load())) {
                word.set(loaded);
            }
        });
        b.join(&words.iter().map(|word| word.get()).collect::<Vec<_>>())
    }

    /// Puts zeros in the words of a run wherever that is outside the matrix.
    pub fn clear_outside(self, place: Place<'b>, words: &mut [Val<'b>]) {
        let word_bytes = words[0].ty().bytes();
        let bytes = word_bytes * words.len() as u32;
        let pieces = self.pieces(place, bytes, self.grain());
        let piece = pieces[0].1;
        for (word, start) in words.iter_mut().zip((0..).step_by(word_bytes as usize)) {
            let mut kept = word.like(0);
            for byte in (0..word_bytes).step_by(piece as usize) {
                let (at, _) = pieces[((start + byte) / piece) as usize];
                let bits = Type::raw(piece.min(word_bytes)).mask() << (8 * byte);
                kept = kept | self.contains(at).select(word.like(bits), 0);
            }
            *word = *word & kept;
        }
    }

    /// Writes what of a run lies inside the matrix.
    pub fn write_chunks(self, place: Place<'b>, chunks: &[Val<'b>]) {
        let b = self.builder();
        let chunk_bytes = chunks[0].ty().bytes();
        let pieces = self.pieces(place, chunk_bytes * chunks.len() as u32, self.grain());
        for (&(place, bytes), index) in pieces.iter().zip(0..) {
            let start = index * bytes;
            let piece = chunks[(start / chunk_bytes) as usize].bytes(start % chunk_bytes, bytes);
            b.when(self.contains(place), || {
                b.effect(Op::Store(self.access(place, bytes), piece.id));
            });
        }
    }

    /// The elements that chunks of this memory hold.
    pub fn unpack(self, chunks: &[Val<'b>]) -> Vec<Val<'b>> {
        let size = self.component.bytes();
        let mut elements = Vec::new();
        for chunk in chunks {
            for start in (0..chunk.ty().bytes()).step_by(size as usize) {
                elements.push(chunk.bytes(start, size).bits(Type::of(self.component)));
            }
        }
        elements
    }

    /// The inverse of [`Window::unpack`].
    pub fn pack(self, elements: &[Val<'b>]) -> Vec<Val<'b>> {
        let raw: Vec<_> = elements.iter().map(|element| element.to_raw()).collect();
        let in_chunk = (Access::MAX_ALIGN / self.component.bytes()) as usize;
        let chunks = raw.chunks(in_chunk);
        chunks.map(|chunk| self.builder().join(chunk)).collect()
    }
}

/// The words of a chunk, or the chunk itself if it is shorter than one.
pub fn words_of(chunk: Val<'_>) -> impl Iterator<Item = Val<'_>> {
    let bytes = chunk.ty().bytes();
    let starts = (0..bytes).step_by(WORD_BYTES as usize);
    starts.map(move |start| chunk.bytes(start, bytes.min(WORD_BYTES)))
}

/// Elements and fragments. A run lies along a line of the layout `along`, which need not be that of
/// the memory.
impl<'b> Window<'b> {
    pub fn read(self, at: Coordinates<'b>, len: u32, along: Layout) -> Vec<Val<'b>> {
        if along == self.layout {
            return self.unpack(&self.read_chunks(self.place(at), len));
        }
        let each = |index| self.read(step(at, index, along), 1, self.layout);
        (0..len).flat_map(each).collect()
    }

    pub fn write(self, at: Coordinates<'b>, elements: &[Val<'b>], along: Layout) {
        if along == self.layout {
            return self.write_chunks(self.place(at), &self.pack(elements));
        }
        for (&element, index) in elements.iter().zip(0..) {
            self.write(step(at, index, along), &[element], self.layout);
        }
    }

    /// Whether an instruction can move fragments of this type.
    pub fn takes(self, native: MatrixType) -> bool {
        self.edges.is_none()
            && !self.is_packed()
            && self.component == native.component
            && self.align >= alignment_of(native.line_bytes(self.layout))
    }

    fn fragment(self, at: Coordinates<'b>, native: MatrixType) -> MatrixAccess {
        MatrixAccess {
            access: self.access(self.place(at), native.line_bytes(self.layout)),
            layout: self.layout,
            stride: self.stride.id,
        }
    }

    pub fn load_fragment(self, at: Coordinates<'b>, native: MatrixType) -> Val<'b> {
        let load = Op::MatrixLoad(self.fragment(at, native));
        self.builder().op(Type::Matrix(native), load)
    }

    pub fn store_fragment(self, at: Coordinates<'b>, fragment: Val<'b>) {
        let native = fragment.ty().matrix().expect("a fragment is a matrix");
        let store = Op::MatrixStore(self.fragment(at, native), fragment.id);
        self.builder().effect(store);
    }
}

/// The place that is `distance` further along a line.
fn step(at: Coordinates<'_>, distance: u32, along: Layout) -> Coordinates<'_> {
    let b = at.row.builder;
    match along {
        Layout::ColumnMajor => at + Coordinates::constant(b, distance, 0),
        _ => at + Coordinates::constant(b, 0, distance),
    }
}
