//! Works on fragments of which each lane holds [a column](crate::passes::columns::layout), with no
//! workgroup memory. Intel's extension promises that layout, so nothing has to check it.

use super::{
    Dealer, Held,
    deal::{Cells, Deal},
    quads::in_a_tree,
};
use crate::{
    build::Val,
    ir::{
        Component, MatrixType, Type,
        intrinsic::{Cooperative, Reduction},
    },
    passes::{
        columns::layout::{fold_across, pair_up},
        matrices::emulated::{register_type, shuffle, to_element},
    },
};

impl<'b> Dealer<'_, 'b> {
    /// Whether each subgroup has whole rows of a tile in columns, and the same rows of a vector.
    /// Each part of that then has a row for each lane.
    pub fn has_rows_in_columns(&self, tile: Deal, vector: Deal) -> bool {
        self.survey.is_in_columns
            && !self.survey.is_rolled
            && matches!(tile.cells, Cells::Fragments(_))
            && tile.is_by_rows()
            && vector.cells == Cells::Singles
            && vector.shape.columns == 1
            && vector.shape.rows == tile.shape.rows
    }

    pub fn fold_in_columns(&self, held: Held, reduction: Reduction, vector: Held) {
        let b = self.b;
        let deal = held.deal;
        let height = deal.cell().rows;
        let mut rows = vec![Vec::new(); (deal.down * height) as usize];
        for cell in 0..deal.len() {
            for (register, row) in self.registers(held, b.u32(cell)).into_iter().zip(0..) {
                rows[(cell / deal.across * height + row) as usize].push(register);
            }
        }
        let lanes = deal.team.lanes;
        let totals: Vec<_> = rows.iter().map(|row| in_a_tree(reduction, row)).collect();
        for (totals, part) in totals.chunks(lanes as usize).zip(0..) {
            let folded = fold_across(reduction, totals, lanes);
            b.set(vector.parts, b.u32(part), folded);
        }
    }

    pub fn broadcast_in_columns(&self, vector: Held, spread: Held) -> Held {
        let b = self.b;
        let deal = spread.deal;
        let lanes = deal.team.lanes;
        let height = deal.cell().rows;
        let vector = self.rounded(vector);
        let entry = |row: u32| {
            let part = b.get(vector.parts, b.u32(row / lanes));
            shuffle(part, b.u32(row % lanes))
        };
        for band in 0..deal.down {
            let column: Vec<_> = (band * height..(band + 1) * height).map(entry).collect();
            let fragment = self.part_of(&column, deal);
            for cell in band * deal.across..(band + 1) * deal.across {
                b.set(spread.parts, b.u32(cell), fragment);
            }
        }
        spread
    }

    /// Rounds the registers that a fragment carries to a matrix of the same shape, in any role.
    pub fn recast_in_columns(&self, fragment: Val<'b>, to: MatrixType) -> Val<'b> {
        self.matrix_of(self.column_as(fragment, to.component), to)
    }

    /// Whether two fragments side by side can become one of a left factor, as on 8 lanes.
    pub fn pairs_up(&self, carrier: MatrixType, left: MatrixType) -> bool {
        self.survey.is_in_columns
            && left.component.bytes() == 2
            && left.rows == carrier.rows
            && left.columns == 2 * carrier.columns
    }

    pub fn left_of_pair(&self, pair: [Val<'b>; 2], left: MatrixType) -> Val<'b> {
        let [first, second] = pair.map(|fragment| self.column_as(fragment, left.component));
        let rows = first.into_iter().zip(second);
        let words = rows.map(|halves| pair_up(halves.into(), self.survey.team.lanes));
        self.matrix_of(words.collect(), left)
    }

    /// This lane's column of a fragment, rounded to elements.
    fn column_as(&self, fragment: Val<'b>, component: Component) -> Vec<Val<'b>> {
        let carrier = fragment.ty().matrix().expect("a fragment is a matrix");
        let round = |carried: Val<'b>| {
            let register = carried.bits(register_type(component));
            to_element(register, component, self.target)
        };
        self.elements(fragment, carrier).map(round).collect()
    }

    fn matrix_of(&self, share: Vec<Val<'b>>, ty: MatrixType) -> Val<'b> {
        let build = Cooperative::Build.call(None, share.iter().map(|it| it.id));
        self.b.op(Type::Matrix(ty), build)
    }
}
