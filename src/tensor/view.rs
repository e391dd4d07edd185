//! Tensors as a kernel's parameters.

use std::ops::{Index, IndexMut};

use super::geometry::{self, Geometry};
use crate::param::{Arguments, KernelParam};
use crate::{
    BufferElement, DeviceType, Error, MatrixCorner, MatrixElement, Result, TensorView,
    TensorViewMut, Tile, device,
};

/// A kernel's parameter that reads a [`TensorView`] of `RANK` axes.
///
/// A launch is compiled for which stride is 1 and for which are aligned, so a transpose costs
/// nothing at run time.
///
/// ```
/// use spirl::prelude::*;
///
/// #[kernel]
/// fn row_totals(x: Tensor<u32, 2>, #[index] row: usize, #[each] total: &mut u32) {
///     *total = (0..x.shape()[1]).map(|column| x[[row, column]]).sum();
/// }
///
/// let device = Device::best()?;
/// let x = device.upload(&[1, 2, 3, 4])?;
/// let mut totals = device.zeros(2)?;
/// row_totals::launch(&device, x.tensor([2, 2])?.transpose(), &mut totals)?;
/// assert_eq!(totals.read()?, [4, 6]);
/// # Ok::<(), spirl::Error>(())
/// ```
#[derive(DeviceType, Clone, Copy)]
#[spirl(custom_param)]
pub struct Tensor<'a, T, const RANK: usize> {
    data: &'a [T],
    geometry: Geometry<RANK>,
}

/// A kernel's parameter that reads and writes a [`TensorViewMut`] of `RANK` axes.
///
/// Like a `&mut [T]`, every invocation can write all of it, so it is for the kernel to avoid races.
/// [`Part`](crate::Part) and `#[each]` cannot race.
#[derive(DeviceType)]
#[spirl(custom_param)]
pub struct TensorMut<'a, T, const RANK: usize> {
    pub(super) data: &'a mut [T],
    pub(super) geometry: Geometry<RANK>,
}

#[device]
impl<'a, T: BufferElement, const RANK: usize> Tensor<'a, T, RANK> {
    /// The size of each axis.
    pub fn shape(&self) -> [usize; RANK] {
        self.geometry.shape
    }

    /// An element, or `None` outside the shape. `row.wrapping_sub(1)` is outside it for row 0.
    pub fn get(&self, index: [usize; RANK]) -> Option<T>
    where
        T: Copy,
    {
        let position = self.geometry.position(index)?;
        Some(self.data[position])
    }

    /// Fixes the first `FIXED` axes, and gives the other `REST`. It is a fault if an index is past
    /// its axis.
    pub fn select<const FIXED: usize, const REST: usize>(
        &self,
        leading: [usize; FIXED],
    ) -> Tensor<'a, T, REST> {
        let (start, geometry) = self.geometry.fix(leading);
        Tensor {
            data: &self.data[start..],
            geometry,
        }
    }

    /// One matrix of a batch: [`Tensor::select`] on all but the last two axes.
    pub fn matrix<const BATCH: usize>(&self, batch: [usize; BATCH]) -> Tensor<'a, T, 2> {
        self.select(batch)
    }
}

#[device]
impl<'a, T: BufferElement> Tensor<'a, T, 1> {
    /// The same elements, as a matrix of one row.
    pub fn as_row(&self) -> Tensor<'a, T, 2> {
        let [len] = self.geometry.shape;
        let geometry = Geometry {
            shape: [1, len],
            strides: [len.next_multiple_of(16), self.geometry.strides[0]],
            lines: self.geometry.lines,
        };
        Tensor {
            data: self.data,
            geometry,
        }
    }

    /// The same elements, as a matrix of one column.
    pub fn as_column(&self) -> Tensor<'a, T, 2> {
        self.as_row().transpose()
    }
}

#[device]
impl<T: BufferElement> Tensor<'_, T, 2> {
    /// Swaps the rows and the columns. Nothing moves.
    #[must_use]
    pub fn transpose(&self) -> Self {
        Self {
            data: self.data,
            geometry: self.geometry.transpose(),
        }
    }
}

#[device]
impl<T: MatrixElement> Tensor<'_, T, 2> {
    /// Reads the tile at a row and a column, which may be negative. What lies outside the tensor is
    /// zero. The whole workgroup must reach the call, with the same corner.
    pub fn load<const ROWS: usize, const COLUMNS: usize>(
        &self,
        corner: impl MatrixCorner,
    ) -> Tile<T, ROWS, COLUMNS> {
        self.geometry.load(self.data, corner)
    }
}

#[device]
impl<T: BufferElement, const RANK: usize> TensorMut<'_, T, RANK> {
    /// The size of each axis.
    pub fn shape(&self) -> [usize; RANK] {
        self.geometry.shape
    }

    /// The same elements, for reading.
    pub fn as_tensor(&self) -> Tensor<'_, T, RANK> {
        Tensor {
            data: &*self.data,
            geometry: self.geometry,
        }
    }

    /// An element, or `None` outside the shape.
    pub fn get_mut(&mut self, index: [usize; RANK]) -> Option<&mut T> {
        let position = self.geometry.position(index)?;
        Some(&mut self.data[position])
    }

    /// Like [`Tensor::select`].
    pub fn select_mut<const FIXED: usize, const REST: usize>(
        &mut self,
        leading: [usize; FIXED],
    ) -> TensorMut<'_, T, REST> {
        let (start, geometry) = self.geometry.fix(leading);
        TensorMut {
            data: &mut self.data[start..],
            geometry,
        }
    }

    /// Like [`Tensor::matrix`].
    pub fn matrix_mut<const BATCH: usize>(&mut self, batch: [usize; BATCH]) -> TensorMut<'_, T, 2> {
        self.select_mut(batch)
    }
}

#[device]
impl<T: MatrixElement> TensorMut<'_, T, 2> {
    /// Writes what lies inside the tensor of a tile at a row and a column, which may be negative.
    /// The whole workgroup must reach the call, with the same corner.
    pub fn store<const ROWS: usize, const COLUMNS: usize>(
        &mut self,
        corner: impl MatrixCorner,
        tile: Tile<T, ROWS, COLUMNS>,
    ) {
        self.geometry.store(self.data, corner, tile);
    }
}

#[device]
impl<T: BufferElement, const RANK: usize> Index<[usize; RANK]> for Tensor<'_, T, RANK> {
    type Output = T;

    fn index(&self, index: [usize; RANK]) -> &T {
        &self.data[self.geometry.expect(index)]
    }
}

#[device]
impl<T: BufferElement, const RANK: usize> Index<[usize; RANK]> for TensorMut<'_, T, RANK> {
    type Output = T;

    fn index(&self, index: [usize; RANK]) -> &T {
        &self.data[self.geometry.expect(index)]
    }
}

#[device]
impl<T: BufferElement, const RANK: usize> IndexMut<[usize; RANK]> for TensorMut<'_, T, RANK> {
    fn index_mut(&mut self, index: [usize; RANK]) -> &mut T {
        &mut self.data[self.geometry.expect(index)]
    }
}

/// Fails unless a shape has as many axes as a parameter.
pub(super) fn check_rank(shape: &[usize], rank: usize) -> Result<()> {
    if shape.len() == rank {
        return Ok(());
    }
    Err(Error::InvalidArgument(format!(
        "it takes a tensor of rank {rank}, and was given shape {shape:?}"
    )))
}

impl<'h, T: BufferElement, const RANK: usize> KernelParam for Tensor<'h, T, RANK> {
    type Host = TensorView<'h, T>;

    fn flatten<'a>(host: &'a mut Self::Host, arguments: &mut Arguments<'a>) -> Result<()> {
        check_rank(host.shape(), RANK)?;
        arguments.tensor_span(host);
        geometry::flatten(host.shape(), host.strides(), size_of::<T>(), arguments);
        Ok(())
    }
}

impl<'h, T: BufferElement, const RANK: usize> KernelParam for TensorMut<'h, T, RANK> {
    type Host = TensorViewMut<'h, T>;

    fn flatten<'a>(host: &'a mut Self::Host, arguments: &mut Arguments<'a>) -> Result<()> {
        check_rank(host.shape(), RANK)?;
        arguments.tensor_span_mut(host);
        geometry::flatten(host.shape(), host.strides(), size_of::<T>(), arguments);
        Ok(())
    }
}
