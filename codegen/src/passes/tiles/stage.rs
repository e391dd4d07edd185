//! Puts the factors of a product in workgroup memory, where every subgroup can read them.
//!
//! Factors that are too large for it go in *steps*. Each step takes a *slab* of both: some columns
//! of the left factor, and as many rows of the right. A slab keeps the orientation that it has in
//! its buffer, so it is copied in whole chunks, and neighbouring invocations read neighbouring
//! ones.

use super::{
    Dealer, Held, Tile, Unread,
    deal::Shape,
    held::register_component,
    room::{lines, staged_bytes},
    window::{Edges, Place, Window, alignment_of},
};
use crate::{
    build::Val,
    ir::{Access, Component, Layout, MatrixType, Role, Value},
    passes::matrices::{
        Coordinates,
        emulated::{to_element, to_register},
    },
};

/// A factor that is to be staged.
#[derive(Clone, Copy)]
pub struct Factor<'b> {
    pub source: Source<'b>,
    pub ty: MatrixType,
    /// What workgroup memory is to hold: its elements for a matrix unit, or else their registers.
    staged: Component,
}

#[derive(Clone, Copy)]
pub enum Source<'b> {
    Unread(Unread<'b>),
    Held(Held),
}

impl<'b> Factor<'b> {
    /// `ty` has the role that the tile takes in the product.
    pub fn new(tile: Tile<'b>, ty: MatrixType, is_native: bool) -> Self {
        let source = tile.unread.map(Source::Unread);
        let source = source.or(tile.held.map(Source::Held));
        Self {
            source: source.expect("a tile is somewhere"),
            ty,
            staged: if is_native {
                ty.component
            } else {
                register_component(ty.component)
            },
        }
    }

    fn layout(self) -> Layout {
        match self.source {
            Source::Unread(unread) => unread.window.layout,
            Source::Held(held) if held.is_transposed => Layout::ColumnMajor,
            Source::Held(_) => Layout::RowMajor,
        }
    }

    fn slab_shape(self, depth: u32) -> Shape {
        let whole = Shape::of(self.ty);
        match self.ty.role {
            Role::A => Shape {
                columns: depth,
                ..whole
            },
            _ => Shape {
                rows: depth,
                ..whole
            },
        }
    }

    fn slab_bytes(self, depth: u32) -> u32 {
        staged_bytes(self.slab_shape(depth), self.layout(), self.staged)
    }
}

/// What one step takes of a factor.
#[derive(Clone, Copy)]
pub struct Slab<'b> {
    pub factor: Factor<'b>,
    pub shape: Shape,
    /// The columns of a left factor in one step, or the rows of a right one.
    pub depth: u32,
    pub staged: Window<'b>,
}

impl<'b> Slab<'b> {
    /// The part of a factor's window that starts at depth `start`.
    pub fn cut(self, whole: Window<'b>, start: Val<'b>) -> Window<'b> {
        let zero = start.like(0);
        let (row, column) = match self.factor.ty.role {
            Role::A => (zero, start),
            _ => (start, zero),
        };
        whole.moved(Coordinates { row, column }, self.depth)
    }

    /// The staged slab that starts at depth `start`, as a window on the whole factor. The rest of
    /// the factor lies past its edges.
    pub fn as_whole(self, start: Val<'b>) -> Window<'b> {
        let b = start.builder;
        let (lines, line_len) = lines(self.shape, self.staged.layout);
        let edges = Edges {
            lines: b.u32(lines),
            line_len: b.u32(line_len),
            grain: alignment_of(line_len * self.staged.component.bytes()),
        };
        let clipped = Window {
            edges: Some(edges),
            ..self.staged
        };
        self.cut(clipped, start.like(0) - start)
    }

    /// The elements that an invocation copies at once. They fill a chunk on both sides, if the
    /// lines allow.
    pub fn run(self, source: Window<'b>) -> u32 {
        let (_, len) = lines(self.shape, self.staged.layout);
        let narrowest = source.component.bytes().min(self.staged.component.bytes());
        alignment_of(len).min(Access::MAX_ALIGN / narrowest)
    }
}

impl<'b> Dealer<'_, 'b> {
    /// Cuts factors that are `whole` deep into the deepest slabs that fit in memory. Their depth is
    /// a multiple of `unit`.
    pub fn slabs(&self, factors: &[Factor<'b>], whole: u32, unit: u32) -> Vec<Slab<'b>> {
        self.slabs_within(factors, whole, unit, self.allowance.bytes)
    }

    /// The same, in no more than `most_bytes`.
    pub fn slabs_within(
        &self,
        factors: &[Factor<'b>],
        whole: u32,
        unit: u32,
        most_bytes: u32,
    ) -> Vec<Slab<'b>> {
        let bytes = |depth| factors.iter().map(|it| it.slab_bytes(depth)).sum::<u32>();
        let fits = |depth| whole.is_multiple_of(depth) && bytes(depth) <= most_bytes;
        let mut depths = (1..=whole / unit).rev().map(|units| units * unit);
        let depth = depths.find(|&depth| fits(depth)).unwrap_or(unit);
        let mut start = self.claim_staging(bytes(depth));
        let slab = |&factor: &Factor<'b>| {
            let shape = factor.slab_shape(depth);
            let staged = self.staging(start, shape, factor.layout(), factor.staged);
            start += factor.slab_bytes(depth);
            Slab {
                factor,
                shape,
                depth,
                staged,
            }
        };
        factors.iter().map(slab).collect()
    }

    /// A slab that has a room to itself, as the left factor of the product that gives `result`.
    pub fn parked_slab(&self, factor: Factor<'b>, depth: u32, result: Value) -> Slab<'b> {
        let shape = factor.slab_shape(depth);
        Slab {
            factor,
            shape,
            depth,
            staged: self.parking(result, shape, factor.layout(), factor.staged),
        }
    }

    /// Stages the slab that starts at depth `start`. The caller writes the barriers.
    pub fn stage(&self, slab: Slab<'b>, start: Val<'b>) {
        let source = match slab.factor.source {
            Source::Unread(unread) => slab.cut(unread.window, start),
            Source::Held(held) => return self.write(held, slab.as_whole(start)),
        };
        if !self.loads(slab, source).is_shifted {
            return self.inside_or_not(source, slab.shape, |it| self.copy_slab(slab, it));
        }
        let through_registers = || {
            let words = self.registers_for(slab, source);
            self.fetch(slab, source, words);
            self.inside_or_not(source, slab.shape, |it| self.stash(slab, it, words));
        };
        let is_in_reach = self.is_in_reach(slab, source);
        self.b.either(is_in_reach, through_registers, || {
            self.copy_slab(slab, source);
        });
    }

    /// Stages the slab that `source` starts at, and reads nothing outside its matrix.
    pub fn copy_slab(&self, slab: Slab<'b>, source: Window<'b>) {
        self.each_run(slab, source, |_, place| {
            let chunks = source.read_chunks(place, slab.run(source));
            self.put(slab, source, place, &chunks);
        });
    }

    /// The most runs of a slab that an invocation copies.
    pub fn runs_each(&self, slab: Slab<'b>, source: Window<'b>) -> u32 {
        (slab.shape.elements() / slab.run(source)).div_ceil(self.survey.team.size())
    }

    /// Visits the runs of a slab that this invocation copies, each with its index among them.
    pub fn each_run(&self, slab: Slab<'b>, source: Window<'b>, visit: impl Fn(Val<'b>, Place<'b>)) {
        let b = self.b;
        let team = self.survey.team;
        let (lines, line_len) = lines(slab.shape, slab.staged.layout);
        let run = slab.run(source);
        let in_line = line_len / run;
        let is_even = (lines * in_line).is_multiple_of(team.size());
        self.repeat(self.runs_each(slab, source), |index| {
            // Where the team copies whole lines, an invocation's runs differ only by constants.
            let (number, further_lines) = if team.size().is_multiple_of(in_line) {
                (team.member(b), index * u64::from(team.size() / in_line))
            } else {
                (team.member(b) + index * u64::from(team.size()), b.u32(0))
            };
            let place = Place {
                line: number / u64::from(in_line) + further_lines,
                position: number % u64::from(in_line) * u64::from(run),
            };
            let is_run = b.bool(is_even) | place.line.ult(u64::from(lines));
            b.when(is_run, || visit(index, place));
        });
    }

    /// Writes a run that was read from `source` to workgroup memory.
    pub fn put(&self, slab: Slab<'b>, source: Window<'b>, place: Place<'b>, chunks: &[Val<'b>]) {
        let staged = slab.staged;
        let component = slab.factor.ty.component;
        if source.component == component && staged.component == component {
            return staged.write_chunks(place, chunks);
        }
        let convert = |element| {
            let mut register = to_register(element, source.component, self.target);
            if source.component != component && staged.component != component {
                register = self.round(register, component);
            }
            to_element(register, staged.component, self.target)
        };
        let elements: Vec<_> = source.unpack(chunks).into_iter().map(convert).collect();
        staged.write_chunks(place, &staged.pack(&elements));
    }
}
