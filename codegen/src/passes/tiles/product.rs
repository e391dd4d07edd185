//! Products of tiles.
//!
//! The sums stay where they are dealt. In each step the workgroup stages a slab of both factors,
//! and every holder then reads from those the rows and the columns of its own cells. It reads each
//! once, and uses it for a whole row or column of its grid.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::{
    Dealer, Held, Tile,
    deal::{Cells, Deal, Shape},
    stage::{Factor, Slab},
    survey::{Factors, Product},
    window::{Window, alignment_of},
};
use crate::{
    build::Val,
    catalog::{Support, matrix as rows},
    ir::{Component, Layout, MatrixType, Op, Scope, Type, Value, Var, intrinsic::Cooperative},
    passes::matrices::{Coordinates, emulated::add_product},
};

/// With more sums than this, an invocation has registers for only two terms of each at a time.
const MANY_SUMS: u32 = 64;

/// The fragments of a left factor that a subgroup needs for its sums, row by row.
#[derive(Clone, Copy)]
pub struct LeftFragments {
    array: Var,
    native: MatrixType,
    /// The fragments in one row.
    across: u32,
    /// The deal of the sums.
    deal: Deal,
}

/// What has been read of a staged factor, by the row and the column where it starts. The builder
/// does not share loads by itself.
#[derive(Default)]
pub struct Loaded<'b>(RefCell<FxHashMap<[Value; 2], Vec<Val<'b>>>>);

impl<'b> Loaded<'b> {
    pub fn at(&self, at: Coordinates<'b>, load: impl FnOnce() -> Vec<Val<'b>>) -> Vec<Val<'b>> {
        let mut known = self.0.borrow_mut();
        let key = [at.row.id, at.column.id];
        known.entry(key).or_insert_with(load).clone()
    }
}

/// Where the matrix units find the left factor.
#[derive(Clone, Copy)]
enum Left<'b> {
    Staged(Window<'b>),
    InRegisters(LeftFragments),
}

/// Steps.
impl<'b> Dealer<'_, 'b> {
    pub fn product(&self, result: Value, [left, right, sums]: [Value; 3]) -> Held {
        let b = self.b;
        let product = self.survey.product(result);
        let natives = self.survey.factors(product);
        if natives.is_none() {
            b.kernel_mut().note_emulated(rows::MUL_ADD.rust, b.here());
        }
        let addend = self.rounded(self.held(sums));
        let sums = self.fill(self.blank(product.sums), |part| b.get(addend.parts, part));

        let left = self.tile(left);
        let in_registers = natives.and_then(|it| self.left_at_hand(left, sums.deal, it.left));
        let mut factors = Vec::new();
        if in_registers.is_none() {
            factors.push(Factor::new(left, product.left, natives.is_some()));
        }
        factors.push(Factor::new(
            self.tile(right),
            product.right,
            natives.is_some(),
        ));
        let whole = u32::from(product.left.columns);
        let unit = natives.map_or(1, |natives| natives.left.columns.into());
        let slabs = self.slabs(&factors, whole, unit);
        let right = slabs[slabs.len() - 1];
        let left = in_registers.map_or(Left::Staged(slabs[0].staged), Left::InRegisters);

        let aheads: Vec<_> = slabs.iter().map(|&slab| self.ahead(result, slab)).collect();
        let turns = product
            .within
            .map_or(Vec::new(), |it| self.survey.turns(it));
        let has_turn = self.allowance.takes_turns && turns.len() > 1 && turns.contains(&result);
        self.repeat(whole / right.depth, |step| {
            let start = step * u64::from(right.depth);
            if !has_turn || step.constant() != Some(0) {
                b.effect(Op::Barrier(Scope::Workgroup));
            }
            for (&slab, ahead) in slabs.iter().zip(&aheads) {
                match ahead {
                    Some(ahead) => self.stash(ahead),
                    None => self.stage(slab, start),
                }
            }
            b.effect(Op::Barrier(Scope::Workgroup));
            let end = start + u64::from(right.depth);
            let next = (end.constant() != Some(whole.into())).then_some(end);
            for ahead in aheads.iter().flatten() {
                self.fetch_next(ahead, next);
            }
            match natives {
                Some(natives) => self.multiply_fragments(sums, left, right, natives, start),
                None => self.multiply_scalars(sums, slabs[0], right),
            }
        });
        Held {
            is_rounded: false,
            ..sums
        }
    }

    /// Has `add` add each of `terms` terms to each cell of `sums`. It takes the cell, the term and
    /// the cell's parts.
    fn accumulate(&self, sums: Held, terms: u32, add: impl Fn(Val<'b>, Val<'b>, &mut [Val<'b>])) {
        let b = self.b;
        let deal = sums.deal;
        let run = u64::from(deal.run());
        let update = |array: Var, first: Val<'b>, cell: Val<'b>, term: Val<'b>| {
            let mut parts: Vec<_> = (0..run).map(|part| b.get(array, first + part)).collect();
            add(cell, term, &mut parts);
            for (sum, part) in parts.into_iter().zip(0..) {
                b.set(array, first + part, sum);
            }
        };
        // Rolled code has its array in memory, and takes one cell at a time out of it.
        if self.survey.is_rolled {
            return self.repeat(deal.len(), |cell| {
                let own = b.var(sums.part_type(), deal.run());
                for part in 0..run {
                    b.set(own, cell.like(part), b.get(sums.parts, cell * run + part));
                }
                self.repeat(terms, |term| update(own, b.u32(0), cell, term));
                for part in 0..run {
                    b.set(sums.parts, cell * run + part, b.get(own, cell.like(part)));
                }
            });
        }
        // Going down each column in turn needs only one piece of the right factor at a time.
        let add_to_all = |term| {
            for column in 0..deal.across {
                for row in 0..deal.down {
                    let cell = b.u32(row * deal.across + column);
                    update(sums.parts, cell * run, cell, term);
                }
            }
        };
        match deal.cells {
            Cells::Fragments(_) => self.repeat(terms, add_to_all),
            Cells::Runs(_) | Cells::Singles => b.count(b.u32(0), b.u32(terms), 1, add_to_all),
        }
    }

    /// `start` is the depth at which the slabs start.
    fn multiply_fragments(
        &self,
        sums: Held,
        left: Left<'b>,
        right: Slab<'b>,
        natives: Factors,
        start: Val<'b>,
    ) {
        let b = self.b;
        let deal = sums.deal;
        let unit = u64::from(natives.left.columns);
        let lefts = Loaded::default();
        let rights = Loaded::default();
        self.accumulate(sums, right.depth / unit as u32, |cell, term, sum| {
            let corner = deal.corner(cell);
            let [in_left, in_right] = places(corner, term * unit);
            let x = match left {
                Left::Staged(staged) => {
                    let load = || vec![staged.load_fragment(in_left, natives.left)];
                    lefts.at(in_left, load)[0]
                }
                Left::InRegisters(left) => {
                    let first = cell / u64::from(deal.across) * u64::from(left.across);
                    b.get(left.array, first + start / unit + term)
                }
            };
            let load = || vec![right.staged.load_fragment(in_right, natives.right)];
            let y = rights.at(in_right, load)[0];
            sum[0] = b.op(sum[0].ty(), Op::MatrixMulAdd([x.id, y.id, sum[0].id]));
        });
    }

    /// Each term is a few steps of the dot products, so that a factor whose lines run along those
    /// is read in wide accesses too.
    fn multiply_scalars(&self, sums: Held, left: Slab<'b>, right: Slab<'b>) {
        let b = self.b;
        let deal = sums.deal;
        let most_steps = if deal.parts() > MANY_SUMS { 2 } else { 4 };
        let steps = alignment_of(left.depth).min(most_steps);
        let lefts = Loaded::default();
        let rights = Loaded::default();
        self.accumulate(sums, left.depth / steps, |cell, term, sums| {
            let [in_left, in_right] = places(deal.corner(cell), term * u64::from(steps));
            let xs = lefts.at(in_left, || {
                left.staged.read(in_left, steps, Layout::RowMajor)
            });
            let along = right.staged.layout;
            let y = |step: u32, column: u32| {
                let (start, len, index) = match along {
                    Layout::ColumnMajor => (Coordinates::constant(b, 0, column), steps, step),
                    _ => (Coordinates::constant(b, step, 0), deal.run(), column),
                };
                let at = in_right + start;
                rights.at(at, || right.staged.read(at, len, along))[index as usize]
            };
            for (&x, step) in xs.iter().zip(0..) {
                for (sum, column) in sums.iter_mut().zip(0..) {
                    *sum = add_product(x, y(step, column), *sum);
                }
            }
        });
    }
}

/// Where the sum at `corner` finds its terms at `depth`, in the left factor and in the right.
fn places<'b>(corner: Coordinates<'b>, depth: Val<'b>) -> [Coordinates<'b>; 2] {
    let in_left = Coordinates {
        column: depth,
        ..corner
    };
    let in_right = Coordinates {
        row: depth,
        ..corner
    };
    [in_left, in_right]
}

/// Left factors in registers.
impl<'b> Dealer<'_, 'b> {
    /// The fragments of a left factor, if they need not be staged: because they
    /// are kept, or because each subgroup holds the very rows that it needs.
    fn left_at_hand(
        &self,
        tile: Tile<'b>,
        deal: Deal,
        native: MatrixType,
    ) -> Option<LeftFragments> {
        let b = self.b;
        if let Some(kept) = tile
            .left
            .filter(|it| it.deal == deal && it.native == native)
        {
            return Some(kept);
        }
        let held = tile.held.filter(|held| !held.is_transposed)?;
        let Cells::Fragments(carrier) = held.deal.cells else {
            return None;
        };
        let has_same_cells = Shape::of(carrier) == Shape::of(native);
        if !has_same_cells || !held.deal.is_by_rows() || !deal.is_by_rows() {
            return None;
        }
        let converts = rows::CONVERT.support(self.target) == Support::Native
            && carrier.component == Component::F32
            && matches!(native.component, Component::F16 | Component::BF16);
        let ty = Type::Matrix(native);
        let array = b.var(ty, held.deal.len());
        self.repeat(held.deal.len(), |cell| {
            let fragment = b.get(held.parts, cell);
            if converts {
                let recast = Cooperative::Recast.call(None, [fragment.id]);
                return b.set(array, cell, b.op(ty, recast));
            }
            let origin = Coordinates::constant(b, 0, 0);
            let patch = self.patch(native, Layout::RowMajor);
            self.write_fragment(fragment, carrier, origin, patch);
            b.effect(Op::Barrier(Scope::Subgroup));
            b.set(array, cell, patch.load_fragment(origin, native));
        });
        Some(LeftFragments {
            array,
            native,
            across: held.deal.across,
            deal,
        })
    }

    /// Puts a tile in registers, as the left factor of a product on matrix units.
    pub fn left_fragments(&self, tile: Tile<'b>, product: Product) -> Option<LeftFragments> {
        let b = self.b;
        let deal = self.survey.deal(product.sums);
        let native = self.survey.factors(product)?.left;
        if let Some(at_hand) = self.left_at_hand(tile, deal, native) {
            return Some(at_hand);
        }
        let whole = u32::from(product.left.columns);
        let unit = u32::from(native.columns);
        let across = whole / unit;
        let array = b.var(Type::Matrix(native), deal.down * across);
        let slab = self.slabs(&[Factor::new(tile, product.left, true)], whole, unit)[0];
        for start in (0..whole).step_by(slab.depth as usize) {
            b.effect(Op::Barrier(Scope::Workgroup));
            self.stage(slab, b.u32(start));
            b.effect(Op::Barrier(Scope::Workgroup));
            for row in 0..deal.down {
                let corner = deal.corner(b.u32(row * deal.across));
                for depth in (0..slab.depth).step_by(unit as usize) {
                    let [at, _] = places(corner, b.u32(depth));
                    let index = b.u32(row * across + (start + depth) / unit);
                    b.set(array, index, slab.staged.load_fragment(at, native));
                }
            }
        }
        Some(LeftFragments {
            array,
            native,
            across,
            deal,
        })
    }
}
