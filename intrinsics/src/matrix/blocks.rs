//! A subgroup's matrix as a grid of equal blocks.
//!
//! Where the blocks are made of the same native matrices as the whole, none of this moves an
//! element. Any other block passes through workgroup memory.

use spirl_macros::device;

use super::{Matrix, MatrixElement, MatrixRole};
use crate::{combine::Combine, device_only};

#[device]
impl<T: MatrixElement, Role: MatrixRole, const R: usize, const C: usize> Matrix<T, Role, R, C> {
    /// The block that is `down` blocks from the top, and `across` from the left. Both must be known
    /// at compile time, and the block's sides must divide this matrix's.
    #[intrinsic(MatrixBlocks::Block)]
    pub fn block<const ROWS: usize, const COLUMNS: usize>(
        self,
        down: usize,
        across: usize,
    ) -> Matrix<T, Role, ROWS, COLUMNS> {
        device_only("Matrix::block")
    }

    /// The matrix whose [`block`](Matrix::block)s are what `f` gives, which is called row by row.
    pub fn from_blocks<const ROWS: usize, const COLUMNS: usize>(
        f: impl FnMut(usize, usize) -> Matrix<T, Role, ROWS, COLUMNS>,
    ) -> Self {
        Self::join(Matrix::<T, Role, ROWS, COLUMNS>::zero(), f)
    }

    /// A larger matrix, each of whose blocks is this one.
    ///
    /// After [`Matrix::reduce_rows`] it widens a row's reduction, with no trip through memory.
    #[must_use]
    pub fn repeat<const ROWS: usize, const COLUMNS: usize>(self) -> Matrix<T, Role, ROWS, COLUMNS> {
        Matrix::from_blocks(|_, _| self)
    }

    /// Combines all the blocks of one size, element by element and row by row.
    #[must_use]
    pub fn fold_blocks<const ROWS: usize, const COLUMNS: usize>(
        self,
        op: impl Combine<T>,
    ) -> Matrix<T, Role, ROWS, COLUMNS> {
        let mut total = self.block::<ROWS, COLUMNS>(0, 0);
        let across = C / COLUMNS;
        #[unroll]
        for index in 1..R / ROWS * across {
            let block = self.block(index / across, index % across);
            total = total.zip_with(block, |earlier, later| op.combine(earlier, later));
        }
        total
    }

    /// [`Matrix::from_blocks`]. `like` only tells the compiler the blocks' type.
    #[intrinsic(MatrixBlocks::Join)]
    fn join<const ROWS: usize, const COLUMNS: usize>(
        like: Matrix<T, Role, ROWS, COLUMNS>,
        f: impl FnMut(usize, usize) -> Matrix<T, Role, ROWS, COLUMNS>,
    ) -> Self {
        device_only("Matrix::from_blocks")
    }
}
