//! What a subgroup does to an accumulator of which each lane holds [a
//! column](crate::passes::columns::layout). None of it needs workgroup memory.

use super::{
    Legalise, Parts, combine,
    emulated::shuffle,
    tiled::{Corner, Grid},
};
use crate::{
    build::Val,
    ir::{Layout, MatrixType, intrinsic::Reduction},
    passes::columns::layout::{fold_across, neighbours, pair_up},
};

impl<'b> Legalise<'_, 'b> {
    /// Replaces each element of a part by the reduction of its line.
    pub fn reduce_in_columns(
        &self,
        reduction: Reduction,
        layout: Layout,
        part: Val<'b>,
        native: MatrixType,
    ) -> Val<'b> {
        let column = self.elements_of(part, native);
        let results: Vec<_> = if layout == Layout::ColumnMajor {
            let total = column.iter().copied();
            let total = total.reduce(|x, y| combine(reduction, x, y));
            vec![total.expect("a column has elements"); column.len()]
        } else {
            let totals = fold_across(reduction, &column, self.lanes);
            let rows = 0..u32::from(native.rows);
            rows.map(|row| shuffle(totals, self.b.u32(row))).collect()
        };
        self.part_of(&results, native)
    }

    /// Turns the parts of an accumulator of `f32`s into those of a factor of 16-bit floats. `from`
    /// and `to` cut the same matrix.
    pub fn recast_in_columns(&self, given: &[Val<'b>], from: Grid, to: Grid) -> Parts<'b> {
        let height = u32::from(from.native.rows);
        let shares: Vec<_> = (given.iter())
            .map(|&part| self.elements_of(part, from.native))
            .collect();
        // This lane's element of a row, in the part that starts at a column.
        let own = |row: u32, column: u32| {
            let part = row / height * from.across + column / self.lanes;
            let register = shares[part as usize][(row % height) as usize];
            self.to_element(register, to.native.component)
        };
        let recast = |corner: Corner| {
            let rows = corner.row..corner.row + u32::from(to.native.rows);
            let share: Vec<_> = match neighbours(to.native, self.lanes) {
                1 => rows.map(|row| own(row, corner.column)).collect(),
                _ => rows
                    .map(|row| [0, self.lanes].map(|column| own(row, corner.column + column)))
                    .map(|halves| pair_up(halves, self.lanes))
                    .collect(),
            };
            self.part_of(&share, to.native)
        };
        to.corners().map(recast).collect()
    }
}
