//! Reductions that give a single row or column, and the broadcast that spreads one out again.

use std::ops;

use spirl_macros::device;

use super::{MatAcc, Matrix, MatrixElement, MatrixScope};
use crate::combine::Combine;

#[device]
impl<T: MatrixElement, const R: usize, const C: usize, S: MatrixScope> Matrix<T, MatAcc, R, C, S> {
    /// The reduction of each row, as a single column.
    #[must_use]
    pub fn fold_rows<O: Combine<T>>(self, op: O) -> Matrix<T, MatAcc, R, 1, S> {
        self.reduce(O::BUILTIN, true, op)
    }

    /// The reduction of each column, as a single row.
    #[must_use]
    pub fn fold_columns<O: Combine<T>>(self, op: O) -> Matrix<T, MatAcc, 1, C, S> {
        self.reduce(O::BUILTIN, false, op)
    }

    /// Repeats a single column across, a single row down, or a single element everywhere.
    ///
    /// The new shape is most often inferred: `tile / tile.fold_rows(Sum).broadcast()`. A side that
    /// changes must be 1, or the kernel does not compile.
    #[must_use]
    #[portable(MatrixElements::Broadcast)]
    pub fn broadcast<const ROWS: usize, const COLUMNS: usize>(
        self,
    ) -> Matrix<T, MatAcc, ROWS, COLUMNS, S> {
        let elements = self.spilled();
        Matrix::from_fn(|row, column| elements[row % R * C + column % C])
    }
}

// The right side is a reference so that `sum + Matrix::load(..)` can still infer its shape, which
// it could not if a matrix of any shape might stand there.
macro_rules! broadcasting_operators {
    ($($trait:ident $method:ident $op:tt;)*) => {$(
        #[device]
        impl<T, const R: usize, const C: usize, const ROWS: usize, const COLUMNS: usize, S>
            ops::$trait<&Matrix<T, MatAcc, ROWS, COLUMNS, S>> for Matrix<T, MatAcc, R, C, S>
        where
            T: MatrixElement + ops::$trait<Output = T>,
            S: MatrixScope,
        {
            type Output = Self;

            fn $method(self, right: &Matrix<T, MatAcc, ROWS, COLUMNS, S>) -> Self {
                self $op right.broadcast::<R, C>()
            }
        }
    )*};
}

broadcasting_operators! {
    Add add +;
    Sub sub -;
    Mul mul *;
    Div div /;
}
