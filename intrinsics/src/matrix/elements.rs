//! The elements that each invocation holds of a matrix: its *share*.

use spirl_macros::device;

use super::{Matrix, MatrixElement, MatrixRole, MatrixScope};
use crate::device_only;

#[device]
impl<T: MatrixElement, Role: MatrixRole, const R: usize, const C: usize, S: MatrixScope>
    Matrix<T, Role, R, C, S>
{
    /// The elements that each invocation holds: `R * C` over the number of invocations, rounded up.
    /// It is known at compile time.
    #[doc(
        alias = "__spirv_CooperativeMatrixLengthKHR",
        alias = "__spirv_JointMatrixWorkItemLengthINTEL"
    )]
    pub fn share_len() -> usize {
        Self::zero().len()
    }

    /// The row and the column of this invocation's element `index`. They depend on the device and
    /// on the type.
    ///
    /// `None` for the padding that ends some shares where the invocations do not divide the
    /// elements.
    #[doc(alias = "__spirv_JointMatrixGetElementCoordINTEL")]
    pub fn coordinates(index: usize) -> Option<(usize, usize)> {
        let matrix = Self::zero();
        let place = Self::zero().place(index);
        if matrix.holds(index) {
            Some(place)
        } else {
            None
        }
    }

    /// This invocation's element `index`. Padding has an unspecified value.
    #[intrinsic(MatrixElements::Get)]
    #[doc(alias = "__spirv_VectorExtractDynamic", alias = "__spirv_AccessChain")]
    pub fn get(self, index: usize) -> T {
        device_only("Matrix::get")
    }

    /// Replaces this invocation's element `index`. Both arguments may differ between invocations.
    #[doc(alias = "__spirv_VectorInsertDynamic")]
    pub fn set(&mut self, index: usize, value: T) {
        assert!(
            index < Self::share_len(),
            "the index is past the end of the matrix's share"
        );
        let old = *self;
        *self = Self::from_share(|own| {
            let element = old.get(own);
            if own == index { value } else { element }
        });
    }

    /// A matrix whose element at each row and column is what `f` gives, called by the invocation
    /// that holds it.
    pub fn from_fn(mut f: impl FnMut(usize, usize) -> T) -> Self {
        Self::from_share(|index| match Self::coordinates(index) {
            Some((row, column)) => f(row, column),
            None => T::default(),
        })
    }

    /// Applies `f` to each element.
    #[must_use]
    pub fn map(self, mut f: impl FnMut(T) -> T) -> Self {
        self.zip_with(self, |element, _| f(element))
    }

    /// Applies `f` to each element, after its row and its column.
    #[must_use]
    pub fn map_indexed(self, mut f: impl FnMut(usize, usize, T) -> T) -> Self {
        Self::from_share(|index| match (Self::coordinates(index), self.get(index)) {
            (Some((row, column)), element) => f(row, column, element),
            (None, padding) => padding,
        })
    }

    /// Keeps each element whose row and column pass `keeps`, and puts `filler` in the others.
    #[must_use]
    pub fn mask(self, filler: T, mut keeps: impl FnMut(usize, usize) -> bool) -> Self {
        self.map_indexed(|row, column, element| if keeps(row, column) { element } else { filler })
    }

    /// Applies `f` to each element and its like in `other`.
    #[must_use]
    pub fn zip_with(self, other: Self, mut f: impl FnMut(T, T) -> T) -> Self {
        Self::from_share(|index| {
            let left = self.get(index);
            let right = other.get(index);
            if self.holds(index) {
                f(left, right)
            } else {
                left
            }
        })
    }

    /// Calls `f` on each index of the share.
    #[intrinsic(MatrixElements::FromShare)]
    pub(crate) fn from_share(f: impl FnMut(usize) -> T) -> Self {
        device_only("Matrix::map")
    }

    /// Whether an index names an element, and not padding.
    #[intrinsic(MatrixElements::Holds)]
    fn holds(self, index: usize) -> bool {
        device_only("Matrix::map")
    }

    /// [`Matrix::share_len`]. The matrix only tells the compiler the type, as in the next one.
    #[intrinsic(MatrixElements::Len)]
    fn len(self) -> usize {
        device_only("Matrix::share_len")
    }

    /// The row and the column of an element. They mean nothing for padding.
    #[intrinsic(MatrixElements::Coordinates)]
    fn place(self, index: usize) -> (usize, usize) {
        device_only("Matrix::coordinates")
    }
}

crate::elementwise_operators! {
    impl[T: MatrixElement, Role: MatrixRole, const R: usize, const C: usize, S: MatrixScope]
    Matrix<T, Role, R, C, S>
}
