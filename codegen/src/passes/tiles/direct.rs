//! Products whose factors go straight from their buffers to the matrix units.
//!
//! Intel's two-dimensional block load reads a fragment, rearranges it and clips it at the matrix's
//! edges. So each subgroup loads what its own sums need, and the cache takes the place of workgroup
//! memory. There is no barrier. The subgroups share the work of prefetching the next trip's tiles.
//!
//! A tile of sums goes back to its buffer in the same way.
//!
//! Whether a matrix suits those loads shows only at run time. Where one does not, the factors are
//! staged in the thinnest slabs, which take little of the memory that the other way has no use for.

use super::{
    Dealer, Held, Unread,
    deal::{Cells, Shape, subgroup},
    left::LeftFragments,
    product::{Fragments, Order},
    room::lines,
    survey::{Factors, Product},
    window::Window,
};
use crate::{
    build::Val,
    ir::{Access, Component, Layout, MatrixType, Op, Root, Scope, Value, intrinsic::Surface},
    passes::{
        columns::surfaces::{Cursor, Lines, has_surfaces},
        matrices::Coordinates,
    },
};

/// The largest block that one instruction prefetches.
const MOST_PREFETCHED_LINES: u32 = 32;
const PREFETCHED_BYTES: u32 = 64;

/// A factor that block loads may be able to read.
#[derive(Clone, Copy)]
pub struct Direct<'b> {
    unread: Unread<'b>,
    shape: Shape,
    /// Where the tile starts.
    cursor: Cursor<'b>,
}

/// Those of a product. The left factor has none if it is at hand.
#[derive(Clone, Copy)]
pub struct DirectFactors<'b> {
    left: Option<Direct<'b>>,
    right: Direct<'b>,
    natives: Factors,
}

impl<'b> DirectFactors<'b> {
    fn all(self) -> impl Iterator<Item = Direct<'b>> {
        self.left.into_iter().chain([self.right])
    }
}

impl<'b> Direct<'b> {
    pub fn load_fragment(self, at: Coordinates<'b>, native: MatrixType) -> Val<'b> {
        let window = self.unread.window;
        let place = window.place(at);
        let bytes = place.position * u64::from(window.component.bytes());
        let cursor = self.cursor.moved(place.line, bytes);
        cursor.load(native, window.layout)
    }
}

/// Where a tile of a buffer starts in a surface.
fn cursor(window: Window<'_>, shape: Shape) -> Cursor<'_> {
    let b = window.offset.builder;
    let Root::Buffer(buffer) = window.root else {
        unreachable!("an unread tile is in a buffer");
    };
    let size = u64::from(window.component.bytes());
    let (count, len) = lines(shape, window.layout);
    let tile = Lines {
        buffer,
        offset: window.offset,
        stride: window.stride,
        count: b.u32(count),
        bytes: b.u32(len) * size,
    };
    let Some(edges) = window.edges else {
        return Cursor::around(tile, window.align);
    };
    let matrix = Lines {
        count: edges.lines,
        bytes: edges.line_len * size,
        ..tile
    };
    Cursor::within(matrix, window.start.line, window.start.position * size)
}

impl<'b> Dealer<'_, 'b> {
    /// `None` if it is known that block loads cannot read a factor. `has_left` says whether the
    /// left one is at hand.
    pub fn direct_factors(&self, product: Product, has_left: bool) -> Option<DirectFactors<'b>> {
        if !has_surfaces(self.copy.old, self.target) || self.survey.is_rolled {
            return None;
        }
        let natives = self.survey.factors(product)?;
        let [left, right] = product.factors;
        let left = match has_left {
            true => None,
            false => Some(self.direct(left, natives.left)?),
        };
        Some(DirectFactors {
            left,
            right: self.direct(right, natives.right)?,
            natives,
        })
    }

    fn direct(&self, factor: Value, native: MatrixType) -> Option<Direct<'b>> {
        let unread = self.tile(factor).unread?;
        let window = unread.window;
        let shape = Shape::of(self.ty(factor));
        let suits = window.component == native.component
            && window.align == Access::MAX_ALIGN
            && window.layout != Layout::Packed
            && Surface::Load(window.layout).block(native).is_some();
        let cursor = suits.then(|| cursor(window, shape))?;
        (!cursor.is_valid.is_false()).then_some(Direct {
            unread,
            shape,
            cursor,
        })
    }

    /// Adds a product to `sums`. `at_hand` has the left factor if `factors` lacks it.
    pub fn multiply_directly(
        &self,
        product: Product,
        sums: Held,
        at_hand: Option<LeftFragments<'b>>,
        factors: DirectFactors<'b>,
    ) {
        let b = self.b;
        let natives = factors.natives;
        let whole = u32::from(product.left.columns);
        let all = || factors.all();
        let are_valid = all().fold(b.bool(true), |so_far, it| so_far & it.cursor.is_valid);
        let by_blocks = || {
            all().for_each(|factor| self.prefetch_next_trip(product, factor));
            let left = at_hand.map(Fragments::AtHand);
            let left = left.or(factors.left.map(Fragments::Direct));
            let sources = [
                left.expect("the left factor is somewhere"),
                Fragments::Direct(factors.right),
            ];
            self.multiply_fragments(sums, sources, natives, b.u32(0), whole, Order::ByTerms);
        };
        b.either(are_valid, by_blocks, || {
            self.multiply_in_thin_slabs(product, sums, at_hand, factors);
        });
    }

    fn multiply_in_thin_slabs(
        &self,
        product: Product,
        sums: Held,
        at_hand: Option<LeftFragments<'b>>,
        factors: DirectFactors<'b>,
    ) {
        let b = self.b;
        let natives = factors.natives;
        let whole = u32::from(product.left.columns);
        let unit = u32::from(natives.left.columns);
        let staged = self.staged_factors(product, at_hand.is_some());
        let slabs = self.slabs_within(&staged, whole, unit, 0);
        let sources = Fragments::of_slabs(&slabs, at_hand);
        let step = |start: Val<'b>| {
            b.effect(Op::Barrier(Scope::Workgroup));
            // A second copy for slabs with no edge would take registers from the usual way.
            for (&slab, factor) in slabs.iter().zip(factors.all()) {
                self.copy_slab(slab, slab.cut(factor.unread.window, start));
            }
            b.effect(Op::Barrier(Scope::Workgroup));
            self.multiply_fragments(sums, sources, natives, start, unit, Order::ByColumnsApart);
        };
        // Fragments stay in registers only if constants index them.
        if at_hand.is_some_and(LeftFragments::is_in_registers) {
            let starts = (0..whole).step_by(unit as usize);
            starts.for_each(|start| step(b.u32(start)));
        } else {
            b.count(b.u32(0), b.u32(whole), unit.into(), step);
        }
    }

    /// Where block stores would start to write a tile. `None` if it is known that they cannot.
    pub fn direct_destination(&self, held: Held, window: Window<'b>) -> Option<Cursor<'b>> {
        let suits = has_surfaces(self.copy.old, self.target)
            && matches!(held.deal.cells, Cells::Fragments(_))
            && matches!(window.root, Root::Buffer(_))
            && window.layout == Layout::RowMajor
            && window.align == Access::MAX_ALIGN;
        suits.then(|| cursor(window, held.deal.shape))
    }

    /// Writes a tile from `start` on, in elements of `component`.
    pub fn write_directly(&self, held: Held, start: Cursor<'b>, component: Component) {
        let b = self.b;
        let Cells::Fragments(native) = held.deal.cells else {
            unreachable!("only fragments have a direct destination");
        };
        let stored = MatrixType {
            component,
            ..native
        };
        // Other accesses to the same tile may give its elements to other lanes.
        b.effect(Op::Barrier(Scope::Subgroup));
        self.repeat(held.deal.len(), |cell| {
            let corner = held.deal.corner(cell);
            let cursor = start.moved(corner.row, corner.column * u64::from(component.bytes()));
            let fragment = self.recast_in_columns(b.get(held.parts, cell), stored);
            cursor.store(fragment, Layout::RowMajor);
        });
        b.effect(Op::Barrier(Scope::Subgroup));
    }

    /// Prefetches this subgroup's part of the tile that a factor is guessed to be on the next trip.
    fn prefetch_next_trip(&self, product: Product, factor: Direct<'b>) {
        let b = self.b;
        let Some(next) = self.window_on_next_trip(product, factor.unread) else {
            return;
        };
        let subgroups = self.survey.team.subgroups;
        let (count, len) = lines(factor.shape, next.layout);
        let across = (len * next.component.bytes()).div_ceil(PREFETCHED_BYTES);
        // The blocks are as high as still leaves one for each subgroup.
        let each = (count * across / subgroups).clamp(1, count.min(MOST_PREFETCHED_LINES));
        let height = 1 << each.ilog2();
        let blocks = count.div_ceil(height) * across;
        let start = cursor(next, factor.shape);
        b.when(start.is_valid, || {
            for first in (0..blocks).step_by(subgroups as usize) {
                let block = (subgroup(b) + u64::from(first)) % u64::from(blocks);
                let line = block / u64::from(across) * u64::from(height);
                let position = block % u64::from(across) * u64::from(PREFETCHED_BYTES);
                (start.moved(line, position)).prefetch(height, PREFETCHED_BYTES);
            }
        });
    }
}
