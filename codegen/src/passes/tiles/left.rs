//! Left factors that are *at hand*, and so need no staging in a product's steps.
//!
//! One that is the same on every trip of a loop, such as attention's queries, is kept as fragments.
//! If the registers have no room for it, it is *parked* in workgroup memory for the whole loop. And
//! one that is dealt by rows, such as attention's weights, only changes its role.

use super::{
    Dealer, Tile,
    deal::{Cells, Deal, Shape},
    stage::Factor,
    survey::{Product, registers::Kept},
    window::Window,
};
use crate::{
    build::{Builder, Val},
    catalog::{Support, matrix as rows},
    ir::{Component, Layout, MatrixType, Op, Scope, Type, Var, intrinsic::Cooperative},
    passes::matrices::Coordinates,
};

/// The fragments of a left factor that a subgroup needs for its sums.
#[derive(Clone, Copy)]
pub struct LeftFragments<'b> {
    home: Home<'b>,
    /// The fragments in one row.
    across: u32,
    native: MatrixType,
    /// The deal of the sums.
    deal: Deal,
}

#[derive(Clone, Copy)]
enum Home<'b> {
    /// An array of the subgroup's fragments, row by row.
    Registers(Var),
    /// The whole factor.
    Parked(Window<'b>),
}

impl<'b> LeftFragments<'b> {
    /// The fragment in a row of the holder's grid, at a position along it.
    pub fn fragment(self, row: Val<'b>, position: Val<'b>) -> Val<'b> {
        match self.home {
            Home::Registers(array) => row.builder.get(array, self.index(row, position)),
            Home::Parked(parked) => parked.load_fragment(self.place(row, position), self.native),
        }
    }

    pub fn is_in_registers(self) -> bool {
        matches!(self.home, Home::Registers(_))
    }

    fn set(self, row: Val<'b>, position: Val<'b>, fragment: Val<'b>) {
        match self.home {
            Home::Registers(array) => row.builder.set(array, self.index(row, position), fragment),
            Home::Parked(parked) => parked.store_fragment(self.place(row, position), fragment),
        }
    }

    /// Copies all that `from` has, to the positions from `first` on.
    fn fill(self, b: &'b Builder, from: Self, first: u32) {
        for row in (0..from.deal.down).map(|row| b.u32(row)) {
            for position in 0..from.across {
                let fragment = from.fragment(row, b.u32(position));
                self.set(row, b.u32(first + position), fragment);
            }
        }
    }

    fn serves(self, sums: Deal, native: MatrixType) -> bool {
        self.deal == sums && self.native == native
    }

    fn index(self, row: Val<'b>, position: Val<'b>) -> Val<'b> {
        row * u64::from(self.across) + position
    }

    /// Where such a fragment starts in a left factor.
    fn place(self, row: Val<'b>, position: Val<'b>) -> Coordinates<'b> {
        Coordinates {
            column: position * u64::from(self.native.columns),
            ..self.deal.corner(row * u64::from(self.deal.across))
        }
    }
}

impl<'b> Dealer<'_, 'b> {
    /// Whether each subgroup holds the rows of a left factor that its sums need, in fragments that
    /// it can turn into that factor's.
    fn is_dealt_for(&self, left: Deal, sums: Deal, native: MatrixType) -> bool {
        let Cells::Fragments(carrier) = left.cells else {
            return false;
        };
        let suits = Shape::of(carrier) == Shape::of(native) || self.pairs_up(carrier, native);
        suits && left.is_by_rows() && sums.is_by_rows()
    }

    /// Whether [`Dealer::left_at_hand`] is sure to succeed, though the factor may not be made yet.
    pub fn will_have_left(&self, product: Product) -> bool {
        let Some(natives) = self.survey.factors(product) else {
            return false;
        };
        let sums = self.survey.deal(product.sums);
        let left = product.factors[0];
        let tile = self.tiles.borrow().get(&left).copied();
        if tile.is_some_and(|it| it.left.is_some_and(|it| it.serves(sums, natives.left))) {
            return true;
        }
        let is_held = match tile {
            Some(tile) => tile.held.is_some_and(|it| !it.is_transposed),
            None => self.survey.is_computed(left),
        };
        is_held && self.is_dealt_for(self.survey.deal(product.left), sums, natives.left)
    }

    /// The fragments of a left factor, if they are kept, or if each subgroup holds the rows that it
    /// needs.
    pub fn left_at_hand(&self, tile: Tile<'b>, product: Product) -> Option<LeftFragments<'b>> {
        let b = self.b;
        let native = self.survey.factors(product)?.left;
        let deal = self.survey.deal(product.sums);
        if let Some(kept) = tile.left.filter(|it| it.serves(deal, native)) {
            return Some(kept);
        }
        let held = tile.held.filter(|held| !held.is_transposed)?;
        if !self.is_dealt_for(held.deal, deal, native) {
            return None;
        }
        let cells_in_each = u32::from(native.columns) / held.deal.cell().columns;
        let count = held.deal.len() / cells_in_each;
        let array = b.var(Type::Matrix(native), count);
        self.repeat(count, |index| {
            let cell = |next: u64| b.get(held.parts, index * u64::from(cells_in_each) + next);
            let fragment = match cells_in_each {
                1 => self.as_left(cell(0), native),
                _ => self.left_of_pair([cell(0), cell(1)], native),
            };
            b.set(array, index, fragment);
        });
        Some(LeftFragments {
            home: Home::Registers(array),
            across: held.deal.across / cells_in_each,
            native,
            deal,
        })
    }

    /// Changes the role of a fragment, and rounds its elements.
    fn as_left(&self, fragment: Val<'b>, native: MatrixType) -> Val<'b> {
        let b = self.b;
        let carrier = fragment.ty().matrix().expect("a fragment is a matrix");
        if self.survey.is_in_columns {
            return self.recast_in_columns(fragment, native);
        }
        let is_of_floats = carrier.component == Component::F32
            && matches!(native.component, Component::F16 | Component::BF16);
        if is_of_floats && rows::CONVERT.support(self.target) == Support::Native {
            let recast = Cooperative::Recast.call(None, [fragment.id]);
            return b.op(Type::Matrix(native), recast);
        }
        if is_of_floats && self.survey.is_in_quads(carrier) && self.survey.is_in_quads(native) {
            return self.left_in_quads(fragment, native);
        }
        let origin = Coordinates::constant(b, 0, 0);
        let patch = self.patch(native, Layout::RowMajor);
        self.write_fragment(fragment, carrier, origin, patch);
        b.effect(Op::Barrier(Scope::Subgroup));
        patch.load_fragment(origin, native)
    }

    /// Keeps a tile at hand, as the left factor of a product on matrix units.
    pub fn keep(&self, tile: Tile<'b>, kept: Kept) -> Option<LeftFragments<'b>> {
        let b = self.b;
        let product = kept.product;
        let deal = self.survey.deal(product.sums);
        let native = self.survey.factors(product)?.left;
        let whole = u32::from(product.left.columns);
        let unit = u32::from(native.columns);
        let at_hand = self.left_at_hand(tile, product);
        let factor = Factor::new(tile, product.left, true);
        let left_in = |home, depth: u32| LeftFragments {
            home,
            across: depth / unit,
            native,
            deal,
        };
        if kept.is_parked {
            let slab = self.parked_slab(factor, whole, product.result);
            let parked = left_in(Home::Parked(slab.staged), whole);
            b.effect(Op::Barrier(Scope::Workgroup));
            match at_hand {
                Some(at_hand) => parked.fill(b, at_hand, 0),
                None => self.stage(slab, b.u32(0)),
            }
            b.effect(Op::Barrier(Scope::Workgroup));
            return Some(parked);
        }
        if at_hand.is_some() {
            return at_hand;
        }
        let array = b.var(Type::Matrix(native), deal.down * whole / unit);
        let left = left_in(Home::Registers(array), whole);
        let slab = self.slabs(&[factor], whole, unit)[0];
        for start in (0..whole).step_by(slab.depth as usize) {
            b.effect(Op::Barrier(Scope::Workgroup));
            self.stage(slab, b.u32(start));
            b.effect(Op::Barrier(Scope::Workgroup));
            left.fill(
                b,
                left_in(Home::Parked(slab.staged), slab.depth),
                start / unit,
            );
        }
        Some(left)
    }
}
