//! The arithmetic of views: shapes and strides, apart from any buffer.

use std::fmt;
use std::ops::Range;

use crate::{Error, Result};

/// The most axes that a view has. With a limit, a view is `Copy` and a launch allocates nothing.
pub const MAX_RANK: usize = 8;

/// Where the elements of a view lie.
///
/// The product of its sizes that are not zero fits an `isize`, and so does its span.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    rank: usize,
    shape: [usize; MAX_RANK],
    strides: [usize; MAX_RANK],
    /// The position of the first element. It means nothing if there are no elements.
    start: usize,
}

/// One axis of a layout.
#[derive(Clone, Copy)]
struct Axis {
    size: usize,
    stride: usize,
}

fn invalid<T>(message: String) -> Result<T> {
    Err(Error::InvalidArgument(message))
}

/// The number of elements in a shape, or an error if no view can have that shape.
fn count(shape: &[usize]) -> Result<usize> {
    if shape.len() > MAX_RANK {
        return Err(Error::Limit(format!(
            "shape {shape:?} has {} axes, and a tensor has at most {MAX_RANK}; merge some",
            shape.len()
        )));
    }
    let mut sizes = shape.iter().map(|&size| size.max(1));
    let product = sizes.try_fold(1, usize::checked_mul);
    if product.is_none_or(|product| isize::try_from(product).is_err()) {
        return invalid(format!("shape {shape:?} has too many elements to count"));
    }
    Ok(shape.iter().product())
}

impl Layout {
    /// One axis of neighbours.
    pub fn line(len: usize) -> Self {
        let axis = Axis {
            size: len,
            stride: 1,
        };
        Self::of_axes(0, [axis])
    }

    /// All of `available` elements, with the last axis varying fastest.
    pub fn dense(shape: &[usize], available: usize) -> Result<Self> {
        let len = count(shape)?;
        if len != available {
            return invalid(format!(
                "shape {shape:?} has {len} elements, and the buffer has {available}; the two must \
                 match (`slice` selects a part of a buffer)"
            ));
        }
        Ok(Self::row_major(0, shape))
    }

    /// Some of `available` elements.
    pub fn strided(shape: &[usize], strides: &[usize], available: usize) -> Result<Self> {
        let len = count(shape)?;
        if shape.len() != strides.len() {
            return invalid(format!(
                "shape {shape:?} needs one stride for each axis, and was given {strides:?}"
            ));
        }
        let axes = shape.iter().zip(strides);
        let layout = Self::of_axes(0, axes.map(|(&size, &stride)| Axis { size, stride }));
        // The sizes less one add up to less than their product, so this cannot overflow.
        let reach = |axis: Axis| axis.size.saturating_sub(1) as u128 * axis.stride as u128;
        let last: u128 = layout.axes().map(reach).sum();
        if len > 0 && last >= available as u128 {
            return invalid(format!(
                "{layout} reaches element {last}, and the buffer has only {available}"
            ));
        }
        Ok(layout)
    }

    fn row_major(start: usize, shape: &[usize]) -> Self {
        let axis = |axis: usize| Axis {
            size: shape[axis],
            stride: shape[axis + 1..].iter().product(),
        };
        Self::of_axes(start, (0..shape.len()).map(axis))
    }

    fn of_axes(start: usize, axes: impl IntoIterator<Item = Axis>) -> Self {
        let mut layout = Self {
            rank: 0,
            shape: [0; MAX_RANK],
            strides: [0; MAX_RANK],
            start,
        };
        for axis in axes {
            layout.shape[layout.rank] = axis.size;
            layout.strides[layout.rank] = axis.stride;
            layout.rank += 1;
        }
        layout
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape[..self.rank]
    }

    pub fn strides(&self) -> &[usize] {
        &self.strides[..self.rank]
    }

    pub fn len(&self) -> usize {
        self.shape().iter().product()
    }

    fn axis(&self, axis: usize) -> Axis {
        Axis {
            size: self.shape[axis],
            stride: self.strides[axis],
        }
    }

    fn axes(&self) -> impl DoubleEndedIterator<Item = Axis> {
        (0..self.rank).map(|axis| self.axis(axis))
    }

    /// The axes along which there is somewhere to go. The strides of the others mean nothing.
    fn long_axes(&self) -> impl DoubleEndedIterator<Item = Axis> {
        self.axes().filter(|axis| axis.size > 1)
    }

    /// The positions from the first element to the last.
    pub fn span(&self) -> Range<usize> {
        if self.len() == 0 {
            return 0..0;
        }
        let reaches = self.axes().map(|axis| (axis.size - 1) * axis.stride);
        self.start..self.start + reaches.sum::<usize>() + 1
    }

    /// The position within the span of each element, with the last axis varying fastest.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).map(|mut index| {
            let mut position = 0;
            for axis in self.long_axes().rev() {
                position += index % axis.size * axis.stride;
                index /= axis.size;
            }
            position
        })
    }

    pub fn is_contiguous(&self) -> bool {
        let mut expected = 1;
        let mut follows = |axis: Axis| {
            let is_next = axis.stride == expected;
            expected *= axis.size;
            is_next
        };
        self.len() == 0 || self.long_axes().rev().all(&mut follows)
    }

    /// Fails unless each axis steps over all that the axes of shorter strides cover. That is enough
    /// to give each element a place of its own, and every other operation here keeps it so.
    pub fn check_apart(&self) -> Result<()> {
        if self.len() == 0 {
            return Ok(());
        }
        let mut axes: Vec<_> = self.long_axes().collect();
        axes.sort_by_key(|axis| axis.stride);
        let mut covered = 1;
        for axis in axes {
            if axis.stride < covered {
                return invalid(format!(
                    "{self} may overlap itself, so it cannot be mutable: the stride {} must be at \
                     least {covered}, to step over the axes inside it",
                    axis.stride
                ));
            }
            covered += (axis.size - 1) * axis.stride;
        }
        Ok(())
    }

    /// The size of an axis, or an error if there is none such.
    pub fn size(&self, axis: usize) -> Result<usize> {
        match self.shape().get(axis) {
            Some(&size) => Ok(size),
            None => invalid(format!("shape {:?} has no axis {axis}", self.shape())),
        }
    }

    pub fn transpose(mut self) -> Self {
        if let Some(rows) = self.rank.checked_sub(2) {
            self.shape.swap(rows, rows + 1);
            self.strides.swap(rows, rows + 1);
        }
        self
    }

    pub fn permute(self, order: &[usize]) -> Result<Self> {
        if order.len() != self.rank || !(0..self.rank).all(|axis| order.contains(&axis)) {
            return invalid(format!(
                "{order:?} does not name each axis of shape {:?} once",
                self.shape()
            ));
        }
        let axes = order.iter().map(|&axis| self.axis(axis));
        Ok(Self::of_axes(self.start, axes))
    }

    /// The ends of `range` are wide enough to be one past `usize::MAX`.
    pub fn slice(mut self, axis: usize, range: Range<u128>) -> Result<Self> {
        let size = self.size(axis)?;
        if range.start > range.end || range.end > size as u128 {
            return invalid(format!(
                "{range:?} is not a range within axis {axis} of shape {:?}",
                self.shape()
            ));
        }
        self.shape[axis] = (range.end - range.start) as usize;
        if self.len() > 0 {
            self.start += range.start as usize * self.strides[axis];
        }
        Ok(self)
    }

    pub fn step_by(mut self, axis: usize, step: usize) -> Result<Self> {
        let size = self.size(axis)?;
        if step == 0 {
            return invalid(format!(
                "cannot step by 0 along axis {axis} of shape {:?}; `broadcast` repeats elements",
                self.shape()
            ));
        }
        self.shape[axis] = size.div_ceil(step);
        if self.len() > 0 && self.shape[axis] > 1 {
            self.strides[axis] *= step;
        }
        Ok(self)
    }

    pub fn select(self, axis: usize, index: usize) -> Result<Self> {
        if index >= self.size(axis)? {
            return invalid(format!(
                "index {index} is past the end of axis {axis} of shape {:?}",
                self.shape()
            ));
        }
        let one = self.slice(axis, index as u128..index as u128 + 1)?;
        let others = (0..self.rank).filter(|&other| other != axis);
        Ok(Self::of_axes(one.start, others.map(|axis| one.axis(axis))))
    }

    /// NumPy's rule: the last axes are paired, and one that is missing or of size 1 is repeated.
    pub fn broadcast(self, shape: &[usize]) -> Result<Self> {
        count(shape)?;
        let mut pairs = self.shape().iter().rev().zip(shape.iter().rev());
        if self.rank > shape.len() || !pairs.all(|(&from, &to)| from == to || from == 1) {
            return invalid(format!(
                "cannot broadcast shape {:?} to {shape:?}: counted from the last, each axis must \
                 match or be 1",
                self.shape()
            ));
        }
        let added = shape.len() - self.rank;
        let axes = shape.iter().enumerate().map(|(axis, &size)| {
            match axis.checked_sub(added).map(|own| self.axis(own)) {
                Some(own) if own.size == size => own,
                _ => Axis { size, stride: 0 },
            }
        });
        Ok(Self::of_axes(self.start, axes))
    }

    /// Takes the new axes from the last to the first, each out of a *stretch* of old ones that are
    /// evenly spaced. No stride can serve a new axis that straddles two stretches.
    pub fn reshape(self, shape: &[usize]) -> Result<Self> {
        let len = count(shape)?;
        if len != self.len() {
            return invalid(format!(
                "cannot reshape {:?}, of {} elements, to {shape:?}, of {len}",
                self.shape(),
                self.len()
            ));
        }
        let mut reshaped = Self::row_major(self.start, shape);
        if self.is_contiguous() {
            return Ok(reshaped);
        }
        let mut old = self.long_axes().rev().peekable();
        let mut stretch = Axis { size: 1, stride: 1 };
        for (axis, &size) in shape.iter().enumerate().rev() {
            if stretch.size == 1
                && let Some(first) = old.next()
            {
                stretch = first;
                while let Some(next) = old.next_if(|next| next.stride == stretch.extent()) {
                    stretch.size *= next.size;
                }
            }
            if !stretch.size.is_multiple_of(size) {
                return invalid(format!(
                    "{self} cannot be viewed as {shape:?}, since the axes to be merged are not \
                     evenly spaced; reshape before permuting or slicing, or copy it"
                ));
            }
            reshaped.strides[axis] = stretch.stride;
            stretch.size /= size;
            stretch.stride *= size;
        }
        Ok(reshaped)
    }
}

impl Axis {
    /// The stride of an axis that would continue this one.
    fn extent(self) -> usize {
        self.size * self.stride
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = self.shape();
        let strides = self.strides();
        write!(f, "shape {shape:?} with strides {strides:?}")
    }
}
