//! Arrays of the crate `ndarray`, on a device and back from it.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use ndarray::{Array, ArrayRef, Dimension, ShapeBuilder};

use super::layout::Layout;
use super::{AsTensor, AsTensorMut, TensorView, TensorViewMut};
use crate::sealed::Sealed;
use crate::{AsSlice, Buffer, BufferElement, Device, Error, Result};

/// A buffer that has the shape of an `ndarray` array. It needs the feature `ndarray`, and is not in
/// the prelude.
///
/// ```
/// use ndarray::array;
/// use spirl::prelude::*;
/// # use spirl_runtime::DeviceArray;
///
/// #[kernel]
/// fn add(#[each] x: i32, #[each] y: &mut i32) {
///     *y += x;
/// }
///
/// let device = Device::best()?;
/// let x = DeviceArray::upload(&device, &array![10, 20])?;
/// let mut y = DeviceArray::upload(&device, &array![[1, 2], [3, 4]].t())?;
/// add::launch(&device, &x, &mut y)?;
/// assert_eq!(y.read()?, array![[11, 23], [12, 24]]);
/// assert_eq!(y.tensor().select(0, 1)?.read_array()?, array![12, 24]);
/// # Ok::<(), spirl::Error>(())
/// ```
pub struct DeviceArray<T, D> {
    buffer: Buffer<T>,
    /// It has each element of the buffer once.
    layout: Layout,
    dimension: PhantomData<D>,
}

impl<T: BufferElement + Copy, D: Dimension> DeviceArray<T, D> {
    /// Copies an array or a view of any layout to a device.
    ///
    /// One whose elements are neighbours keeps its order of axes in memory, so a column-major one
    /// stays so. One with gaps, repeats or a reversed axis is first gathered in row-major order.
    pub fn upload(device: &Device, array: &ArrayRef<T, D>) -> Result<Self> {
        let shape = array.shape();
        let row_major = Layout::dense(shape, array.len())?;
        let forward = array.strides().iter().map(|&it| usize::try_from(it).ok());
        let strides: Option<Vec<_>> = forward.collect();
        let (elements, layout) = match array.as_slice_memory_order().zip(strides) {
            Some((elements, strides)) if !array.is_standard_layout() => {
                let layout = Layout::strided(shape, &strides, elements.len())?;
                (Cow::Borrowed(elements), layout)
            }
            _ => (in_row_major_order(array)?, row_major),
        };
        Ok(Self {
            buffer: device.upload(&elements)?,
            layout,
            dimension: PhantomData,
        })
    }

    /// Waits for the device and copies the array out, in the order that it has there. It fails as
    /// [`Buffer::read`] does.
    pub fn read(&self) -> Result<Array<T, D>> {
        let shape: D = dimension(self.layout.shape())?;
        let strides = dimension(self.layout.strides())?;
        let elements = self.buffer.read()?;
        let array = if self.layout.is_contiguous() {
            Array::from_shape_vec(shape, elements)
        } else {
            Array::from_shape_vec(shape.strides(strides), elements)
        };
        Ok(array.expect("the layout has each element once"))
    }
}

impl<T: BufferElement, D> DeviceArray<T, D> {
    /// A view of all of it.
    pub fn tensor(&self) -> TensorView<'_, T> {
        TensorView {
            base: self.buffer.as_slice(),
            layout: self.layout,
        }
    }

    /// A mutable view of all of it.
    pub fn tensor_mut(&mut self) -> TensorViewMut<'_, T> {
        TensorViewMut::of_exclusive(self.tensor())
    }
}

impl<T: BufferElement + Copy> TensorView<'_, T> {
    /// Like [`read`](Self::read), into a row-major array. It needs the feature `ndarray`.
    ///
    /// It is an error if `D` has another number of axes. `IxDyn` has any.
    pub fn read_array<D: Dimension>(&self) -> Result<Array<T, D>> {
        let shape: D = dimension(self.shape())?;
        let array = Array::from_shape_vec(shape, self.read()?);
        Ok(array.expect("a view gives an element for each index"))
    }
}

fn in_row_major_order<T: Copy, D: Dimension>(array: &ArrayRef<T, D>) -> Result<Cow<'_, [T]>> {
    if let Some(elements) = array.as_slice() {
        return Ok(elements.into());
    }
    // A broadcast view may be far larger than its data.
    let mut elements = Vec::new();
    elements.try_reserve_exact(array.len()).map_err(|_| {
        let bytes = array.len().saturating_mul(size_of::<T>());
        Error::out_of_memory(bytes, "the host has no room for a copy")
    })?;
    array.iter().for_each(|&element| elements.push(element));
    Ok(elements.into())
}

fn dimension<D: Dimension>(sizes: &[usize]) -> Result<D> {
    if let Some(rank) = D::NDIM.filter(|&rank| rank != sizes.len()) {
        return Err(Error::InvalidArgument(format!(
            "an array of {rank} axes cannot have the shape {sizes:?}; `ArrayD` can have any"
        )));
    }
    let mut dimension = D::zeros(sizes.len());
    for (axis, &size) in sizes.iter().enumerate() {
        dimension[axis] = size;
    }
    Ok(dimension)
}

impl<T, D> Sealed for DeviceArray<T, D> {}

// rustc's list of the types that are tensors should not depend on a feature.
#[diagnostic::do_not_recommend]
impl<T: BufferElement, D> AsTensor<T> for DeviceArray<T, D> {
    fn as_tensor(&self) -> TensorView<'_, T> {
        self.tensor()
    }
}

#[diagnostic::do_not_recommend]
impl<T: BufferElement, D> AsTensorMut<T> for DeviceArray<T, D> {
    fn as_tensor_mut(&mut self) -> TensorViewMut<'_, T> {
        self.tensor_mut()
    }
}

impl<T: BufferElement, D> fmt::Debug for DeviceArray<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DeviceArray").field(&self.tensor()).finish()
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, ArrayD, Axis, Ix2, Ix3, Slice, array};

    use super::*;
    use crate::tests::message;

    #[test]
    fn an_array_of_any_layout_is_the_same_tensor_and_comes_back() -> Result<()> {
        let device = Device::open("sim")?;
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..500 {
            let shape: Vec<_> = (0..random.usize(..5)).map(|_| random.usize(..5)).collect();
            let whole = ArrayD::from_shape_simple_fn(&shape[..], || random.u16(..));
            let mut view = whole.view();
            for axis in 0..shape.len() {
                let step = [1, 1, 1, 1, 2, -1][random.usize(..6)];
                view.slice_axis_inplace(Axis(axis), Slice::new(0, None, step));
            }
            let mut order: Vec<_> = (0..shape.len()).collect();
            random.shuffle(&mut order);
            let view = view.permuted_axes(order);
            let repeated = [&[random.usize(1..3)], view.shape()].concat();

            for view in [view.view(), view.broadcast(repeated).unwrap()] {
                let mut there = DeviceArray::upload(&device, &view)?;
                assert_eq!(there.tensor_mut().shape(), view.shape());
                assert!(there.tensor().read()?.iter().eq(&view), "{view:?}");
                assert_eq!(there.read()?, view);
                assert_eq!(there.tensor().read_array::<ndarray::IxDyn>()?, view);
            }
        }
        Ok(())
    }

    #[test]
    fn a_column_major_array_stays_so() -> Result<()> {
        let array = array![[1, 2, 3], [4, 5, 6]].reversed_axes();
        let there = DeviceArray::upload(&Device::open("sim")?, &array)?;
        assert_eq!(there.tensor().strides(), [1, 3]);
        assert_eq!(there.read()?.strides(), [1, 3]);
        Ok(())
    }

    #[test]
    fn a_rank_or_a_size_that_does_not_fit_is_an_error() -> Result<()> {
        let device = Device::open("sim")?;
        let one = Array2::<u8>::zeros((1, 1));
        let there = DeviceArray::upload(&device, &one)?;
        assert!(message(there.tensor().read_array::<Ix3>()).contains("3 axes"));
        let deep = ArrayD::<u8>::zeros(vec![1; 9]);
        assert!(message(DeviceArray::upload(&device, &deep)).contains("at most 8"));
        let huge = one.broadcast(Ix2(1 << 31, 1 << 31)).unwrap();
        assert!(message(DeviceArray::upload(&device, &huge)).contains("out of memory"));
        Ok(())
    }
}
