//! Products of tiles.
//!
//! The sums stay where they are dealt. In each step the workgroup stages a slab of both factors,
//! and every holder then reads from those the rows and the columns of its own cells. It reads each
//! once, and uses it for a whole row or column of its grid.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::{
    Budget, Dealer, Held,
    direct::Direct,
    left::LeftFragments,
    stage::Slab,
    survey::Factors,
    window::{Window, alignment_of},
};
use crate::{
    build::Val,
    catalog::matrix as rows,
    ir::{Layout, Op, Scope, Value, Var},
    passes::matrices::{Coordinates, emulated::add_product},
};

/// The order in which terms are added to a holder's cells.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// Each term to all the cells.
    ByTerms,
    /// The same in a loop, where a driver is sure to keep each sum in one place.
    InLoop,
    /// All the terms to one column of cells, so that only that column is ever half done.
    ByColumns,
    /// The same, with a barrier after each column. Intel's compiler would otherwise start the loads
    /// for all of them at once, and give each staged line a register.
    ByColumnsApart,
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

/// Where the matrix units find a factor.
#[derive(Clone, Copy)]
pub enum Fragments<'b> {
    Staged(Window<'b>),
    Direct(Direct<'b>),
    /// Only a left factor can be.
    AtHand(LeftFragments<'b>),
}

impl<'b> Fragments<'b> {
    /// Those of both factors, given the slabs of the ones that are not at hand.
    pub fn of_slabs(slabs: &[Slab<'b>], at_hand: Option<LeftFragments<'b>>) -> [Self; 2] {
        let left = at_hand.map_or(Self::Staged(slabs[0].staged), Self::AtHand);
        [left, Self::Staged(slabs[slabs.len() - 1].staged)]
    }
}

/// Steps.
impl<'b> Dealer<'_, 'b> {
    pub fn product(&self, result: Value, [left, _, sums]: [Value; 3]) -> Held {
        let b = self.b;
        let product = self.survey.product(result);
        let natives = self.survey.factors(product);
        if natives.is_none() {
            b.kernel_mut().note_emulated(rows::MUL_ADD.rust, b.here());
        }
        let addend = self.rounded(self.held(sums));
        let sums = self.fill(self.blank(product.sums), |part| b.get(addend.parts, part));

        let at_hand = self.left_at_hand(self.tile(left), product);
        if let Some(factors) = self.direct_factors(product, at_hand.is_some()) {
            self.multiply_directly(product, sums, at_hand, factors);
        } else {
            let steps = self.steps(product, at_hand.is_some());
            let slabs = &steps.slabs;
            let right = slabs[slabs.len() - 1];
            let sources = Fragments::of_slabs(slabs, at_hand);
            let order = match Budget::of(self.target) {
                Budget::Roomy | Budget::Tight => Order::ByTerms,
                Budget::Frugal if product.is_carried && at_hand.is_none() => Order::InLoop,
                Budget::Frugal => Order::ByColumns,
            };
            self.run_steps(&steps, |start| match natives {
                Some(natives) => {
                    self.multiply_fragments(sums, sources, natives, start, right.depth, order)
                }
                None => self.multiply_scalars(sums, slabs[0], right),
            });
        }
        Held {
            is_rounded: false,
            ..sums
        }
    }

    /// Has `add` add each of `terms` terms to each cell of `sums`. It takes the cell, the term and
    /// the cell's parts.
    fn accumulate(
        &self,
        sums: Held,
        terms: u32,
        order: Order,
        add: impl Fn(Val<'b>, Val<'b>, &mut [Val<'b>]),
    ) {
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
        let add_to_column = |column, term| {
            for row in 0..deal.down {
                let cell = b.u32(row * deal.across + column);
                update(sums.parts, cell * run, cell, term);
            }
        };
        let add_to_all = |term| (0..deal.across).for_each(|column| add_to_column(column, term));
        match order {
            Order::ByTerms => self.repeat(terms, add_to_all),
            Order::InLoop => b.count(b.u32(0), b.u32(terms), 1, add_to_all),
            Order::ByColumns | Order::ByColumnsApart => {
                for column in 0..deal.across {
                    self.repeat(terms, |term| add_to_column(column, term));
                    if order == Order::ByColumnsApart {
                        b.effect(Op::Barrier(Scope::Subgroup));
                    }
                }
            }
        }
    }

    /// Multiplies `depth` terms of both factors. `start` is where those start in the whole.
    pub fn multiply_fragments(
        &self,
        sums: Held,
        [left, right]: [Fragments<'b>; 2],
        natives: Factors,
        start: Val<'b>,
        depth: u32,
        order: Order,
    ) {
        let b = self.b;
        let deal = sums.deal;
        let unit = u64::from(natives.left.columns);
        let lefts = Loaded::default();
        let rights = Loaded::default();
        self.accumulate(sums, depth / unit as u32, order, |cell, term, sum| {
            let corner = deal.corner(cell);
            let [in_left, in_right] = places(corner, term * unit);
            let load = |factor, at, native| match factor {
                Fragments::Staged(staged) => vec![staged.load_fragment(at, native)],
                Fragments::Direct(direct) => vec![direct.load_fragment(at, native)],
                Fragments::AtHand(left) => {
                    vec![left.fragment(cell / u64::from(deal.across), start / unit + term)]
                }
            };
            let x = lefts.at(in_left, || load(left, in_left, natives.left))[0];
            let y = rights.at(in_right, || load(right, in_right, natives.right))[0];
            sum[0] = b.op(sum[0].ty(), Op::MatrixMulAdd([x.id, y.id, sum[0].id]));
        });
    }

    /// Each term is a few steps of the dot products, so that a factor whose lines run along those
    /// is read in wide accesses too.
    fn multiply_scalars(&self, sums: Held, left: Slab<'b>, right: Slab<'b>) {
        let b = self.b;
        let deal = sums.deal;
        let most_steps = Budget::of(self.target).terms_at_once(deal.parts());
        let steps = alignment_of(left.depth).min(most_steps);
        let lefts = Loaded::default();
        let rights = Loaded::default();
        self.accumulate(
            sums,
            left.depth / steps,
            Order::InLoop,
            |cell, term, sums| {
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
            },
        );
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
