//! Conversions, transposes and reductions. Their portable bodies pass the matrix through workgroup
//! memory.

use spirl_macros::device;
use spirl_trace::intrinsic::arguments::Combiner;

use super::{ColMajor, MatAcc, Matrix, MatrixElement, MatrixRole, MatrixScope, RowMajor};
use crate::{barrier, combine::Combine, device_only, number::convert, subgroup};

#[device]
impl<T: MatrixElement, Role: MatrixRole, const R: usize, const C: usize, S: MatrixScope>
    Matrix<T, Role, R, C, S>
{
    /// Converts each element as `as` would. `f16`, `bf16` and `tf32` go through `f32`.
    pub fn cast<U: MatrixElement>(self) -> Matrix<U, Role, R, C, S> {
        self.convert()
    }

    /// Like [`Matrix::cast`], and changes the role too, so that one product can be a factor of the
    /// next.
    #[portable(MatrixElements::Convert)]
    pub fn convert<U: MatrixElement, To: MatrixRole>(self) -> Matrix<U, To, R, C, S> {
        if self.is_dealt() {
            return Matrix::from_share(|index| convert(self.get(index)));
        }
        let elements = self.spilled();
        Matrix::from_fn(|row, column| convert(elements[row * C + column]))
    }

    /// Whether the compiler deals out this matrix itself. It then deals all of one shape alike.
    #[intrinsic(MatrixElements::IsDealt)]
    fn is_dealt(self) -> bool {
        device_only("Matrix::convert")
    }

    /// The transpose, in any role.
    #[portable(MatrixElements::Transpose)]
    pub fn transpose<To: MatrixRole>(self) -> Matrix<T, To, C, R, S> {
        Matrix::load(self.spilled(), ColMajor(C))
    }

    /// The elements, row by row, where every invocation of the scope can read them until the next
    /// spill.
    pub(super) fn spilled(self) -> &'static [T] {
        let room = self.room();
        let join = || {
            if S::IS_WORKGROUP {
                barrier()
            } else {
                subgroup::barrier()
            }
        };
        join();
        self.store(room, RowMajor(C));
        join();
        room
    }

    /// This scope's part of some workgroup memory, which all matrices of one size have in common.
    #[intrinsic(MatrixElements::Room)]
    fn room(self) -> &'static mut [T] {
        device_only("Matrix::convert")
    }
}

#[device]
impl<T: MatrixElement, const R: usize, const C: usize, S: MatrixScope> Matrix<T, MatAcc, R, C, S> {
    /// Replaces each element by the reduction of its row.
    #[must_use]
    pub fn reduce_rows<O: Combine<T>>(self, op: O) -> Self {
        self.reduce(O::BUILTIN, true, op)
    }

    /// Replaces each element by the reduction of its column.
    #[must_use]
    pub fn reduce_columns<O: Combine<T>>(self, op: O) -> Self {
        self.reduce(O::BUILTIN, false, op)
    }

    /// The result has this shape, or one element for each row or column. In the portable body, each
    /// invocation reduces the whole row or column of each element that it holds of that.
    #[portable(MatrixElements::Reduce)]
    pub(super) fn reduce<const ROWS: usize, const COLUMNS: usize>(
        self,
        builtin: Option<Combiner>,
        is_of_rows: bool,
        op: impl Combine<T>,
    ) -> Matrix<T, MatAcc, ROWS, COLUMNS, S> {
        let elements = self.spilled();
        Matrix::from_fn(|row, column| {
            let first = if is_of_rows { row * C } else { column };
            let step = if is_of_rows { 1 } else { C };
            let len = if is_of_rows { C } else { R };
            (1..len).fold(elements[first], |total, i| {
                op.combine(total, elements[first + i * step])
            })
        })
    }
}
