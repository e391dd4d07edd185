//! Factors in the order of the matrix units' registers, as [`Gemm`](crate::Gemm) and
//! [`Attention`](crate::Attention) take them, for a kernel of your own.
//!
//! A factor is a set of *lines*, each as long as the sums: the rows of `A`, or the columns of `B`.
//! A *fragment* is 16 lines by one *step* along them, which is 32 elements of `i8` and 16 of any
//! other type. A *panel* is a few fragments across, and holds them step by step. So a subgroup that
//! multiplies a panel reads one contiguous stream, with no workgroup memory and no barrier.
//!
//! ```
//! use spirl::prelude::*;
//! use spirl_kernels::packing::Panels;
//!
//! /// Multiplies 16 rows by the 32 columns of this workgroup's panel.
//! #[kernel(subgroups = 1)]
//! fn product(#[comptime] panels: Panels, a: &[f16], b: &[f16], c: &mut [f32]) {
//!     let panel = &b[workgroup_id().x * panels.each(64)..];
//!     let left = Matrix::<f16, MatA, 16, 64>::load(a, RowMajor(64));
//!     let sums = panels.mul_add(left, panel, Matrix::<f32, MatAcc, 16, 32>::zero());
//!     sums.store(&mut c[workgroup_id().x * 32..], RowMajor(96));
//! }
//!
//! let device = Device::best()?;
//! let a = device.upload(&[f16::ONE; 16 * 64])?;
//! let b = device.upload(&[f16::ONE; 64 * 96])?;
//! let mut c = device.zeros(16 * 96)?;
//! let panels = Panels::right(device.target(), 2)?;
//! let packed = panels.pack(&device, b.tensor([64, 96])?, 0)?;
//! product::launch(&device, Grid::groups(3), panels, &a, &packed, &mut c)?;
//! assert_eq!(c.read()?, [64.0; 16 * 96]);
//! # Ok::<(), spirl::Error>(())
//! ```

use spirl::{
    Dialect, MatrixElement, MatrixRole, Result, Scratch, TensorView, prelude::*, workgroup,
};

use crate::{
    GemmInput, Real, check,
    gemm::{
        RUN,
        operand::{Form, SIDE, Strided},
        pack::{BLOCK, Outer, packed},
    },
};

/// The bytes that a cache fetches at once.
const SECTOR: usize = 32;

/// The fragments that lie side by side, where they do.
pub(crate) const ABREAST: usize = 4;

/// The shape of a packed factor. A kernel takes it as a `#[comptime]` value.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct Panels {
    pub(crate) is_left: bool,
    /// The fragments across a panel.
    pub(crate) fragments: usize,
    /// Whether each few fragments form one row-major matrix, for a target that [wants wide
    /// rows](Self::wants_wide_rows).
    pub(crate) is_abreast: bool,
}

impl Panels {
    /// Panels of a left factor that are 1, 2, 4 or 8 fragments high.
    pub fn left(target: &Target, fragments: usize) -> Result<Self> {
        if ![1, 2, 4, 8].contains(&fragments) {
            return check::invalid(format!(
                "a panel has {fragments} fragments across, and must have 1, 2, 4 or 8"
            ));
        }
        Ok(Self::in_trips(target, true, fragments, 2))
    }

    /// Panels of a right factor that are 1, 2, 4 or 8 fragments wide.
    pub fn right(target: &Target, fragments: usize) -> Result<Self> {
        Ok(Self {
            is_left: false,
            ..Self::left(target, fragments)?
        })
    }

    /// Whether a target loads a factor directly only if its rows are further apart than their
    /// length. That is Intel's compiler, which also cannot fill one from registers.
    pub(crate) fn wants_wide_rows(target: &Target) -> bool {
        target.dialect == Dialect::Kernel && target.subgroup_size >= 16
    }

    /// Panels for a kernel that starts reading only at multiples of `steps`.
    pub(crate) fn in_trips(target: &Target, is_left: bool, fragments: usize, steps: usize) -> Self {
        let is_whole = (fragments * steps).is_multiple_of(ABREAST);
        Self {
            is_left,
            fragments,
            is_abreast: is_whole && Self::wants_wide_rows(target),
        }
    }

    /// Packs a matrix, or each of a batch with one or two axes, for this device. Its rows or its
    /// columns must have a stride of 1.
    ///
    /// Panels and then matrices follow each other, and are filled out with zeros. After them come
    /// `slack` elements of no meaning, for a [`prefetch()`] to run into.
    pub fn pack<T: GemmInput>(
        self,
        queue: &impl Queue,
        factor: TensorView<'_, T>,
        slack: usize,
    ) -> Result<Scratch<T>> {
        let refuse = |need: &str| {
            let (shape, strides) = (factor.shape(), factor.strides());
            check::invalid(format!(
                "the factor has shape {shape:?} with strides {strides:?}, and must have {need}"
            ))
        };
        let mut axes = [Axis { len: 1, stride: 0 }; 4];
        if !(2..=axes.len()).contains(&factor.rank()) {
            return refuse("from 2 to 4 axes");
        }
        let given = factor.shape().iter().zip(factor.strides());
        for (axis, (&len, &stride)) in axes.iter_mut().rev().zip(given.rev()) {
            *axis = Axis { len, stride };
        }
        let [outer, inner, rows, columns] = axes;
        let is_row_major = columns.is_dense();
        if !is_row_major && !rows.is_dense() {
            return refuse("dense rows or dense columns");
        }

        let (lines, along) = if self.is_left {
            (rows, columns)
        } else {
            (columns, rows)
        };
        let (dense, apart) = if is_row_major {
            (columns, rows)
        } else {
            (rows, columns)
        };
        let form = Form {
            is_along: is_row_major == self.is_left,
            listed: None,
            has_whole_runs: dense.len.is_multiple_of(RUN),
        };
        let strided = Strided {
            lines: check::small("the number of lines", lines.len)?,
            len: check::small("the length of a line", along.len)?,
            stride: check::small("the factor's stride", apart.stride)?,
            batch_stride: inner.stride,
        };
        let count = check::small("the batch's count", outer.len.saturating_mul(inner.len))?;
        let outer = Outer {
            count: inner.len as u32,
            stride: outer.stride,
        };
        let no_list = queue.scratch(0)?;
        let source = (&factor.span(), form, strided);
        let batch = (&no_list, count as usize, Some(outer));
        if const { size_of::<T>() == 1 } {
            packed::<T, T, 32>(queue, source, batch, self, slack)
        } else {
            packed::<T, T, 16>(queue, source, batch, self, slack)
        }
    }
}

#[derive(Clone, Copy)]
struct Axis {
    len: usize,
    stride: usize,
}

impl Axis {
    fn is_dense(self) -> bool {
        self.stride == 1 || self.len <= 1
    }
}

#[device]
impl Panels {
    /// The elements in one panel whose lines are `len` long. They are padded to a multiple of 64.
    pub fn each(self, len: usize) -> usize {
        self.fragments * SIDE * len.next_multiple_of(BLOCK)
    }

    /// The elements in all the panels of one matrix.
    pub fn all(self, lines: usize, len: usize) -> usize {
        lines.div_ceil(self.fragments * SIDE) * self.each(len)
    }

    /// One of the fragments of a step. `panel` starts at an even step, from which `step` counts.
    pub fn fragment<T: MatrixElement, Role: MatrixRole, const R: usize, const C: usize>(
        self,
        panel: &[T],
        step: usize,
        index: usize,
    ) -> Matrix<T, Role, R, C> {
        let source = &panel[self.place(step, index, [R, C])..];
        if self.is_abreast {
            Matrix::load(source, RowMajor(ABREAST * C))
        } else {
            Matrix::load_fragments(source)
        }
    }

    /// `left * right + sums`, where `right` is the first `K` rows of a panel that starts at an even
    /// step, and is `N` wide. Each of its fragments is loaded just before it is multiplied.
    pub fn mul_add<T: Real, const M: usize, const K: usize, const N: usize>(
        self,
        left: Matrix<T, MatA, M, K>,
        panel: &[T],
        mut sums: Matrix<f32, MatAcc, M, N>,
    ) -> Matrix<f32, MatAcc, M, N> {
        assert!(
            !self.is_left && N == self.fragments * SIDE,
            "the panel is not a right factor as wide as the sums"
        );
        #[unroll]
        for step in 0..K / SIDE {
            let left = left.block::<M, SIDE>(0, step);
            let old = sums;
            sums = Matrix::from_blocks(|_, across| {
                let right = self.fragment::<T, MatB, SIDE, SIDE>(panel, step, across);
                multiply::<T, M>(left, right, old.block(0, across))
            });
        }
        sums
    }

    /// Where a fragment of this size starts in its panel.
    pub(crate) fn place(self, step: usize, index: usize, [rows, columns]: [usize; 2]) -> usize {
        let number = step * self.fragments + index;
        if self.is_abreast {
            (number / ABREAST * ABREAST * rows + number % ABREAST) * columns
        } else {
            number * rows * columns
        }
    }

    /// Writes a fragment at its [`place`](Self::place).
    pub(crate) fn store<T: MatrixElement, Role: MatrixRole, const R: usize, const C: usize>(
        self,
        fragment: Matrix<T, Role, R, C>,
        slot: &mut [T],
    ) {
        if self.is_abreast {
            fragment.store(slot, RowMajor(ABREAST * C));
        } else {
            fragment.store_fragments(slot);
        }
    }
}

/// Names the sums by their trait, since only that says what they accumulate.
#[device]
pub(crate) fn multiply<T: GemmInput, const M: usize>(
    left: Matrix<T, MatA, M, SIDE>,
    right: Matrix<T, MatB, SIDE, SIDE>,
    sums: Matrix<T::Sum, MatAcc, M, SIDE>,
) -> Matrix<T::Sum, MatAcc, M, SIDE> {
    left.mul_add(right, sums)
}

/// Starts `part`, whose length is known at compile time, on its way into the cache. Each of the
/// `readers` subgroups that will read it calls this with its own number, and fetches its own share.
#[device]
pub fn prefetch<T>(part: &[T], reader: usize, readers: usize) {
    let sector = SECTOR / size_of::<T>();
    let lanes = subgroup::size();
    #[unroll]
    for first in (0..part.len() / sector).step_by(readers * lanes) {
        let own = first + reader * lanes + subgroup::lane();
        workgroup::prefetch(&part[own * sector % part.len()..][..sector]);
    }
}
