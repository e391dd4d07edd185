//! Two-dimensional blocks of a row-major matrix, of which each lane holds a column.
//!
//! Each function takes the matrix and the block's corner as [`Matrix::load_clipped`] does, and has
//! the same faults. Every lane must reach it, with the same arguments.

use std::array::from_fn;

use spirl_macros::device;

use crate::{
    ColMajor, MatA, MatAcc, MatB, Matrix, MatrixCorner, MatrixElement, MatrixLayout, MatrixRole,
    RowMajor, device_only,
    matrix::place_inside,
    subgroup::{self, lane},
};

/// The subgroup width that the instructions have.
const LANES: usize = 16;

/// Reads `ROWS` rows of a matrix of `size`, from `corner` on. Lane `l` gets the `EACH` columns from
/// `l * EACH` on, which is how [`multiply_accumulate`](super::multiply_accumulate()) takes its left
/// factor. What lies outside the matrix is zero.
///
/// Every lane must reach it, with the same arguments. It has the faults of
/// [`Matrix::load_clipped`].
#[device]
#[doc(alias = "__spirv_Subgroup2DBlockLoadINTEL")]
pub fn load_2d<T: MatrixElement, const ROWS: usize, const EACH: usize>(
    source: &[T],
    layout: RowMajor,
    size: [usize; 2],
    corner: impl MatrixCorner,
) -> [[T; EACH]; ROWS] {
    let block = Block::new(layout, size, corner);
    match size_of::<T>() {
        1 => block.load_as::<T, MatA, ROWS, 32, EACH>(source),
        2 => block.load_as::<T, MatA, ROWS, LANES, EACH>(source),
        _ => block.load_as::<T, MatAcc, ROWS, LANES, EACH>(source),
    }
}

/// Like [`load_2d()`] with one column for each lane. The instruction packs that into words, which
/// is how [`multiply_accumulate`](super::multiply_accumulate()) takes its right factor.
#[device]
#[doc(alias = "__spirv_Subgroup2DBlockLoadTransformINTEL")]
pub fn load_2d_packed<T: MatrixElement, const ROWS: usize>(
    source: &[T],
    layout: RowMajor,
    size: [usize; 2],
    corner: impl MatrixCorner,
) -> [T; ROWS] {
    let fits = subgroup::size() == LANES;
    if moves_block(Matrix::<T, MatB, ROWS, LANES>::zero(), layout, false, fits) {
        let matrix = Matrix::<T, MatB, ROWS, LANES>::load_clipped(source, layout, size, corner);
        return from_fn(|row| matrix.get(row));
    }
    let block = Block::new(layout, size, corner);
    block.check::<T>(source.len());
    from_fn(|row| block.element(source, row, lane()))
}

/// Like [`load_2d_packed()`], where lane `l` gets `COLUMNS` elements of the block's row `l`. That
/// is its column of a right factor that is stored transposed.
#[device]
#[doc(alias = "__spirv_Subgroup2DBlockLoadTransposeINTEL")]
pub fn load_2d_transposed<T: MatrixElement, const COLUMNS: usize>(
    source: &[T],
    layout: RowMajor,
    size: [usize; 2],
    corner: impl MatrixCorner,
) -> [T; COLUMNS] {
    let block = Block::new(layout, size, corner);
    let by_columns = ColMajor(layout.0);
    let like = Matrix::<T, MatB, COLUMNS, LANES>::zero();
    if moves_block(like, by_columns, false, subgroup::size() == LANES) {
        let size = [size[1], size[0]];
        let corner = [block.corner[1], block.corner[0]];
        let matrix =
            Matrix::<T, MatB, COLUMNS, LANES>::load_clipped(source, by_columns, size, corner);
        return from_fn(|column| matrix.get(column));
    }
    block.check::<T>(source.len());
    from_fn(|column| block.element(source, lane(), column))
}

/// Writes what [`load_2d()`] reads, on the same conditions, and nothing outside the matrix.
#[device]
#[doc(alias = "__spirv_Subgroup2DBlockStoreINTEL")]
pub fn store_2d<T: MatrixElement, const ROWS: usize, const EACH: usize>(
    destination: &mut [T],
    layout: RowMajor,
    size: [usize; 2],
    corner: impl MatrixCorner,
    values: [[T; EACH]; ROWS],
) {
    let block = Block::new(layout, size, corner);
    match size_of::<T>() {
        1 => block.store_as::<T, MatA, ROWS, 32, EACH>(destination, values),
        2 => block.store_as::<T, MatA, ROWS, LANES, EACH>(destination, values),
        _ => block.store_as::<T, MatAcc, ROWS, LANES, EACH>(destination, values),
    }
}

/// A matrix, and where a block starts in it.
#[derive(spirl_macros::DeviceType, Clone, Copy)]
struct Block {
    layout: RowMajor,
    size: [usize; 2],
    corner: [usize; 2],
}

#[device]
impl Block {
    fn new(layout: RowMajor, size: [usize; 2], corner: impl MatrixCorner) -> Self {
        Self {
            layout,
            size,
            corner: corner.wrapped(),
        }
    }

    /// The instruction that moves a block is that of the native matrix with the same registers.
    fn load_as<T, Role, const R: usize, const C: usize, const EACH: usize>(
        self,
        source: &[T],
    ) -> [[T; EACH]; R]
    where
        T: MatrixElement,
        Role: MatrixRole,
    {
        let fits = subgroup::size() * EACH == C;
        if moves_block(Matrix::<T, Role, R, C>::zero(), self.layout, false, fits) {
            let matrix =
                Matrix::<T, Role, R, C>::load_clipped(source, self.layout, self.size, self.corner);
            return from_fn(|row| from_fn(|index| matrix.get(row * EACH + index)));
        }
        self.check::<T>(source.len());
        from_fn(|row| from_fn(|index| self.element(source, row, lane() * EACH + index)))
    }

    fn store_as<T, Role, const R: usize, const C: usize, const EACH: usize>(
        self,
        destination: &mut [T],
        values: [[T; EACH]; R],
    ) where
        T: MatrixElement,
        Role: MatrixRole,
    {
        let fits = subgroup::size() * EACH == C;
        if moves_block(Matrix::<T, Role, R, C>::zero(), self.layout, true, fits) {
            let matrix = Matrix::<T, Role, R, C>::from_share(|i| values[i / EACH][i % EACH]);
            return matrix.store_clipped(destination, self.layout, self.size, self.corner);
        }
        self.check::<T>(destination.len());
        #[unroll]
        for i in 0..R * EACH {
            if let Some(index) = self.index(i / EACH, lane() * EACH + i % EACH) {
                destination[index] = values[i / EACH][i % EACH];
            }
        }
    }

    /// Checks the matrix against a slice of `len` elements.
    fn check<T: MatrixElement>(self, len: usize) {
        Matrix::<T, MatAcc, 1, 1>::check_clipped(len, self.layout, self.size);
    }

    /// Where an element of the block lies in the slice, if it is inside the matrix.
    fn index(self, row: usize, column: usize) -> Option<usize> {
        let at = place_inside(self.size, self.corner, row, column)?;
        Some(at[0] * self.layout.0 + at[1])
    }

    fn element<T: MatrixElement>(self, source: &[T], row: usize, column: usize) -> T {
        match self.index(row, column) {
            Some(index) => source[index],
            None => T::default(),
        }
    }
}

/// Whether the instructions move a matrix of this type, held in columns, and `fits` holds.
#[device]
#[intrinsic(Intel::MovesBlock)]
fn moves_block<T: MatrixElement, Role: MatrixRole, const R: usize, const C: usize>(
    like: Matrix<T, Role, R, C>,
    layout: impl MatrixLayout<Role>,
    writes: bool,
    fits: bool,
) -> bool {
    device_only("intel::load_2d")
}
