//! Reduces the rows or the columns of a tile to a vector, and spreads a vector over a tile.
//!
//! Both go through a small *table* in workgroup memory, which has a row for each element of the
//! vector. In a reduction, each holder first combines its own cells, then the lanes of a subgroup
//! combine theirs by shuffles, and only what is left goes in the table. Where the tile is dealt by
//! rows, each subgroup reads only what it wrote, and need not wait for the others.

use super::{
    Dealer, Held,
    deal::{Cells, Deal, Shape, lane},
    held::register_component,
    product::Loaded,
    window::Window,
};
use crate::{
    build::Val,
    ir::{Layout, MatrixType, Op, Scope, intrinsic::Reduction},
    passes::matrices::{
        Coordinates, combine,
        emulated::{register_type, shuffle},
    },
};

/// A row of the table that is longer than this is reduced in a loop.
const MOST_UNROLLED: u32 = 16;

/// One reduction. A *line* is one of the rows, or one of the columns, that it reduces.
#[derive(Clone, Copy)]
struct Fold {
    held: Held,
    reduction: Reduction,
    is_of_columns: bool,
}

impl Fold {
    /// Puts what goes with rows and what goes with columns in the order: which line, and where in
    /// it.
    fn orient<T>(self, [row, column]: [T; 2]) -> [T; 2] {
        if self.is_of_columns {
            [column, row]
        } else {
            [row, column]
        }
    }

    /// The cell at `position` in a line of the holder's grid.
    fn cell<'b>(self, line: Val<'b>, position: Val<'b>) -> Val<'b> {
        let [row, column] = self.orient([line, position]);
        row * u64::from(self.held.deal.across) + column
    }

    /// Combines values of lanes whose numbers differ only in the bits from `low` up to `high`.
    fn among_lanes(self, mut value: Val<'_>, low: u32, high: u32) -> Val<'_> {
        for bit in low.ilog2()..high.ilog2() {
            let other = shuffle(value, lane(value.builder) ^ (1u64 << bit));
            value = combine(self.reduction, value, other);
        }
        value
    }
}

/// Reductions.
impl<'b> Dealer<'_, 'b> {
    pub fn fold(&self, held: Held, reduction: Reduction, is_of_columns: bool) -> Held {
        let b = self.b;
        let fold = Fold {
            held: self.rounded(held),
            reduction,
            is_of_columns,
        };
        let deal = held.deal;
        let [lines, line_len] = fold.orient([deal.shape.rows, deal.shape.columns]);
        let [rows, columns] = fold.orient([lines, 1]);
        let vector = self.blank_in(self.survey.deal_of(Shape { rows, columns }), held.component);
        let unrounded = Held {
            is_rounded: false,
            ..vector
        };
        if !is_of_columns && self.has_rows_in_quads(deal, vector.deal) {
            self.fold_in_quads(fold.held, reduction, vector);
            return unrounded;
        }
        if !is_of_columns && self.has_rows_in_columns(deal, vector.deal) {
            self.fold_in_columns(fold.held, reduction, vector);
            return unrounded;
        }
        let scope = scope_between(deal, vector.deal, !is_of_columns);

        let team = deal.team;
        let sharers = match deal.cells {
            Cells::Fragments(_) => [team.subgroups / deal.holders_across, deal.holders_across],
            Cells::Runs(_) => [
                team.size() / deal.holders_across.max(team.lanes),
                deal.holders_across.div_ceil(team.lanes),
            ],
            Cells::Singles => [line_len; 2],
        };
        let [_, width] = fold.orient(sharers);
        let shape = Shape {
            rows: lines,
            columns: width,
        };
        let table = self.table(shape, register_component(held.component), scope);
        match deal.cells {
            Cells::Fragments(native) => self.tabulate_fragments(fold, native, table),
            Cells::Runs(_) => self.tabulate_runs(fold, table),
            Cells::Singles => {
                let oriented = if is_of_columns {
                    table.transposed()
                } else {
                    table
                };
                self.write(fold.held, oriented);
            }
        }
        b.effect(Op::Barrier(scope));

        self.fill(vector, |part| {
            let at = place_of_part(vector.deal, part);
            let [row, _] = fold.orient([at.row, at.column]);
            let entry = |column| table.read(Coordinates { row, column }, 1, Layout::RowMajor);
            if width <= MOST_UNROLLED {
                return self.combine_all(reduction, width, entry)[0];
            }
            let total = b.local(entry(b.u32(0))[0]);
            b.count(b.u32(1), b.u32(width), 1, |column| {
                total.set(combine(reduction, total.get(), entry(column)[0]));
            });
            total.get()
        });
        unrounded
    }

    /// Combines, place by place, the lists that `item` gives for each index below `count`.
    fn combine_all(
        &self,
        reduction: Reduction,
        count: u32,
        item: impl Fn(Val<'b>) -> Vec<Val<'b>>,
    ) -> Vec<Val<'b>> {
        let b = self.b;
        let totals: Vec<_> = item(b.u32(0)).into_iter().map(|it| b.local(it)).collect();
        let add = |index: Val<'b>| {
            for (total, value) in totals.iter().zip(item(index + 1)) {
                total.set(combine(reduction, total.get(), value));
            }
        };
        self.repeat(count - 1, add);
        totals.iter().map(|total| total.get()).collect()
    }

    fn tabulate_fragments(&self, fold: Fold, native: MatrixType, table: Window<'b>) {
        let b = self.b;
        let deal = fold.held.deal;
        let [grid_lines, grid_len] = fold.orient([deal.down, deal.across]);
        let holders_across = u64::from(deal.holders_across);
        let holder = deal.holder(b);
        let [_, sharer] = fold.orient([holder / holders_across, holder % holders_across]);
        let [layout, _] = fold.orient([Layout::RowMajor, Layout::ColumnMajor]);
        let (_, line_len) = native.lines(layout);
        let run = line_len.min(native.elements() / deal.team.lanes);
        let ty = register_type(fold.held.component);

        self.repeat(grid_lines, |line| {
            let registers = |position| self.registers(fold.held, fold.cell(line, position));
            let combined = self.combine_all(fold.reduction, grid_len, registers);
            // Only memory tells which of those registers lie in one line.
            let patch = self.patch(native, layout);
            patch.store_fragment(
                Coordinates::constant(b, 0, 0),
                self.part_of(&combined, deal),
            );
            b.effect(Op::Barrier(Scope::Subgroup));
            let corner = deal.corner(fold.cell(line, b.u32(0)));
            self.each_run_of_patch(native, layout, run, |at| {
                let values = patch
                    .read(at, run, layout)
                    .into_iter()
                    .map(|it| it.bits(ty));
                let own = values.reduce(|x, y| combine(fold.reduction, x, y));
                let total = fold.among_lanes(own.expect("a run has elements"), 1, line_len / run);
                let [_, position] = fold.orient([at.row, at.column]);
                let [row, _] = fold.orient([corner.row + at.row, corner.column + at.column]);
                let entry = Coordinates {
                    row,
                    column: sharer,
                };
                b.when(position.eq(0), || {
                    table.write(entry, &[total], Layout::RowMajor)
                });
            });
        });
    }

    fn tabulate_runs(&self, fold: Fold, table: Window<'b>) {
        let b = self.b;
        let deal = fold.held.deal;
        let lanes = deal.team.lanes;
        let holder = deal.holder(b);
        let in_row = deal.holders_across.min(lanes);
        let [grid_lines, grid_len] = fold.orient([deal.down, deal.across]);
        let [_, (low, high)] = fold.orient([(in_row, lanes), (1, in_row)]);
        let [_, sharer] = fold.orient([
            holder / u64::from(deal.holders_across.max(lanes)),
            holder % u64::from(deal.holders_across) / u64::from(lanes),
        ]);
        let is_first = (lane(b) & u64::from(high - low)).eq(0);
        let run = u64::from(deal.run());

        self.repeat(grid_lines, |line| {
            let mut totals = self.combine_all(fold.reduction, grid_len, |position| {
                let first = fold.cell(line, position) * run;
                (0..run)
                    .map(|i| b.get(fold.held.parts, first + i))
                    .collect()
            });
            if !fold.is_of_columns {
                let total = totals
                    .into_iter()
                    .reduce(|x, y| combine(fold.reduction, x, y));
                totals = Vec::from_iter(total);
            }
            let totals = totals.into_iter().map(|it| fold.among_lanes(it, low, high));
            let totals: Vec<_> = totals.collect();
            let corner = deal.corner(fold.cell(line, b.u32(0)));
            let [row, _] = fold.orient([corner.row, corner.column]);
            let entry = Coordinates {
                row,
                column: sharer,
            };
            b.when(is_first, || {
                table.write(entry, &totals, Layout::ColumnMajor)
            });
        });
    }
}

/// Broadcasts.
impl<'b> Dealer<'_, 'b> {
    pub fn broadcast(&self, vector: Held, ty: MatrixType) -> Held {
        let b = self.b;
        let from = vector.deal.shape;
        if from == Shape::of(ty) {
            return vector;
        }
        let spread = self.blank(ty);
        let deal = spread.deal;
        if self.has_rows_in_quads(deal, vector.deal) {
            return self.broadcast_in_quads(vector, spread);
        }
        if self.has_rows_in_columns(deal, vector.deal) {
            return self.broadcast_in_columns(vector, spread);
        }
        let is_column = from.columns == 1;
        let scope = scope_between(deal, vector.deal, from.rows == deal.shape.rows);
        let entries = Shape {
            rows: 1,
            columns: from.elements(),
        };
        let table = self.table(entries, register_component(ty.component), scope);
        // With a stride of zero, the table is the vector and the whole tile at once.
        let repeated = Window {
            stride: b.u32(0),
            layout: if is_column {
                Layout::ColumnMajor
            } else {
                Layout::RowMajor
            },
            ..table
        };
        self.write(vector, repeated);
        b.effect(Op::Barrier(scope));

        if from.elements() == 1 {
            let only = repeated.read(Coordinates::constant(b, 0, 0), 1, repeated.layout);
            let part = self.uniform_part(only[0], deal);
            return self.fill(spread, |_| part);
        }
        let loaded = Loaded::default();
        self.fill(spread, |part| {
            let mut at = place_of_part(deal, part);
            *if is_column {
                &mut at.column
            } else {
                &mut at.row
            } = b.u32(0);
            let load = || match deal.cells {
                Cells::Fragments(native) => {
                    let carried = Window {
                        component: native.component,
                        ..repeated
                    };
                    vec![carried.load_fragment(at, native)]
                }
                Cells::Runs(_) | Cells::Singles => repeated.read(at, 1, repeated.layout),
            };
            loaded.at(at, load)[0]
        })
    }
}

/// Who must wait for whom when values pass between a tile and a vector, which may have an element
/// for each of its rows.
fn scope_between(tile: Deal, vector: Deal, is_of_rows: bool) -> Scope {
    if is_of_rows && tile.is_by_rows() && vector.is_by_rows() {
        Scope::Subgroup
    } else {
        Scope::Workgroup
    }
}

/// Where a scalar lies, or where a fragment starts.
fn place_of_part(deal: Deal, part: Val<'_>) -> Coordinates<'_> {
    let run = u64::from(deal.run());
    let corner = deal.corner(part / run);
    Coordinates {
        column: corner.column + part % run,
        ..corner
    }
}
