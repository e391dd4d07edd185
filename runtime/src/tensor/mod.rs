//! Views of a buffer that have a shape and strides. Each is checked as it is made, so every view
//! lies inside its buffer, and no two mutable ones have an element in common.

#[cfg(feature = "ndarray")]
mod array;
mod layout;

use std::fmt;
use std::ops::{Bound, RangeBounds};

#[cfg(feature = "ndarray")]
pub use self::array::DeviceArray;
use self::layout::Layout;
pub use self::layout::MAX_RANK;
use crate::backend::Access;
use crate::sealed::Sealed;
use crate::{Arguments, AsSlice, Buffer, BufferElement, Error, Result, Scratch, Slice, SliceMut};

/// A part of a [`Buffer`] with a shape and strides, which can be read. No method copies on the
/// device.
///
/// ```
/// let buffer = spirl::Device::best()?.upload(&[1, 2, 3, 4, 5, 6])?;
/// let matrix = buffer.tensor([2, 3])?;
/// assert_eq!(matrix.transpose().read()?, [1, 4, 2, 5, 3, 6]);
/// assert_eq!(matrix.slice(1, 1..)?.read()?, [2, 3, 5, 6]);
/// assert_eq!(matrix.select(1, 0)?.broadcast([2, 2])?.read()?, [1, 4, 1, 4]);
/// # Ok::<(), spirl::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct TensorView<'a, T> {
    base: Slice<'a, T>,
    layout: Layout,
}

/// Like a [`TensorView`], and can be written. No two of its elements share a place.
///
/// Its methods take it by value. To keep it, call them on [`reborrow`](Self::reborrow).
pub struct TensorViewMut<'a, T> {
    base: Slice<'a, T>,
    layout: Layout,
    /// Whether another view may own some of the gaps between its elements.
    is_interleaved: bool,
}

/// What a kernel's `#[each] &T` takes: a view, or a buffer or a slice as one axis, or a
/// reference to any of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tensor of `{T}`",
    note = "pass `buffer.tensor(shape)?`, or `&buffer` for one axis"
)]
pub trait AsTensor<T: BufferElement>: Sealed {
    /// A view of all of it.
    fn as_tensor(&self) -> TensorView<'_, T>;
}

/// What a kernel's `#[each] &mut T` takes: a mutable view, or a buffer or a
/// mutable slice as one axis, or a mutable reference to any of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a mutable tensor of `{T}`",
    note = "pass `buffer.tensor_mut(shape)?`, or `&mut buffer` for one axis"
)]
pub trait AsTensorMut<T: BufferElement>: AsTensor<T> {
    /// A mutable view of all of it.
    fn as_tensor_mut(&mut self) -> TensorViewMut<'_, T>;
}

/// The methods that both kinds of view have.
macro_rules! views {
    ($name:ident) => {
        impl<'a, T: BufferElement> $name<'a, T> {
            /// The size of each axis.
            pub fn shape(&self) -> &[usize] {
                self.layout.shape()
            }

            /// The elements from one index to the next, along each axis.
            pub fn strides(&self) -> &[usize] {
                self.layout.strides()
            }

            /// The number of axes.
            pub fn rank(&self) -> usize {
                self.shape().len()
            }

            /// The number of elements.
            pub fn len(&self) -> usize {
                self.layout.len()
            }

            /// Whether there are no elements.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// Whether the elements are neighbours, with the last axis varying fastest.
            pub fn is_contiguous(&self) -> bool {
                self.layout.is_contiguous()
            }

            /// Swaps the last two axes. With fewer, it changes nothing.
            #[must_use]
            pub fn transpose(self) -> Self {
                self.with(self.layout.transpose())
            }

            /// Reorders the axes: axis `i` of the result is axis `order[i]` of this.
            pub fn permute(self, order: impl AsRef<[usize]>) -> Result<Self> {
                Ok(self.with(self.layout.permute(order.as_ref())?))
            }

            /// Keeps a range of one axis.
            #[doc(alias = "narrow")]
            pub fn slice(self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
                let start = match range.start_bound() {
                    Bound::Included(&start) => start as u128,
                    Bound::Excluded(&start) => start as u128 + 1,
                    Bound::Unbounded => 0,
                };
                let end = match range.end_bound() {
                    Bound::Included(&end) => end as u128 + 1,
                    Bound::Excluded(&end) => end as u128,
                    Bound::Unbounded => self.layout.size(axis)? as u128,
                };
                Ok(self.with(self.layout.slice(axis, start..end)?))
            }

            /// Keeps the indices 0, `step`, `2 * step` and so on of one axis.
            pub fn step_by(self, axis: usize, step: usize) -> Result<Self> {
                Ok(self.with(self.layout.step_by(axis, step)?))
            }

            /// Keeps one index of an axis, and drops that axis.
            pub fn select(self, axis: usize, index: usize) -> Result<Self> {
                Ok(self.with(self.layout.select(axis, index)?))
            }

            /// The same elements in the same order, in another shape. It is an error if that would
            /// take a copy, as merging the axes of a transpose would.
            pub fn reshape(self, shape: impl AsRef<[usize]>) -> Result<Self> {
                Ok(self.with(self.layout.reshape(shape.as_ref())?))
            }

            /// Waits for the device and copies the elements out, with the last axis varying
            /// fastest. It fails as [`Buffer::read`] does, on all that lies from the first element
            /// to the last.
            pub fn read(&self) -> Result<Vec<T>>
            where
                T: Copy,
            {
                gather(span(self.base, &self.layout).read()?, &self.layout)
            }

            fn with(&self, layout: Layout) -> Self {
                Self { layout, ..*self }
            }
        }

        impl<T> Sealed for $name<'_, T> {}

        impl<T: BufferElement> AsTensor<T> for $name<'_, T> {
            fn as_tensor(&self) -> TensorView<'_, T> {
                TensorView {
                    base: self.base,
                    layout: self.layout,
                }
            }
        }

        impl<T: BufferElement> fmt::Debug for $name<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name))
                    .field("shape", &self.shape())
                    .field("strides", &self.strides())
                    .field("device", self.base.device())
                    .finish()
            }
        }
    };
}

views!(TensorView);
views!(TensorViewMut);

impl<'a, T: BufferElement> TensorView<'a, T> {
    /// All that lies from the first element to the last, for a kernel that takes a slice and
    /// strides.
    pub fn span(&self) -> Slice<'a, T> {
        span(self.base, &self.layout)
    }

    /// Repeats the view to fill `shape`, as NumPy does: counted from the last, each axis must match
    /// or be 1, and axes are added in front.
    #[doc(alias = "expand")]
    pub fn broadcast(self, shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(self.with(self.layout.broadcast(shape.as_ref())?))
    }
}

impl<'a, T: BufferElement> TensorViewMut<'a, T> {
    /// The same view, for a shorter time.
    pub fn reborrow(&mut self) -> TensorViewMut<'_, T> {
        self.with(self.layout)
    }

    /// The indices of one axis before `mid`, and the rest. One launch may take both.
    pub fn split_at(self, axis: usize, mid: usize) -> Result<(Self, Self)> {
        let mut before = self.with(self.layout).slice(axis, ..mid)?;
        let mut after = self.slice(axis, mid..)?;
        if !after.is_empty() && before.layout.span().end > after.layout.span().start {
            before.is_interleaved = true;
            after.is_interleaved = true;
        }
        Ok((before, after))
    }

    /// Like [`TensorView::span`], for writing. It is an error if [`split_at`](Self::split_at) has
    /// given another view some of that.
    pub fn into_span(self) -> Result<SliceMut<'a, T>> {
        if self.is_interleaved && !self.is_contiguous() {
            return Err(Error::InvalidArgument(format!(
                "{} interleaves with the view that it was split from, so it cannot be a mutable \
                 slice; take it with `slice`, and not with `split_at`",
                self.layout
            )));
        }
        Ok(tensor_span_mut(self))
    }

    /// The caller must hold the only way to write the view's span, which must not overlap itself.
    fn of_exclusive(view: TensorView<'a, T>) -> Self {
        Self {
            base: view.base,
            layout: view.layout,
            is_interleaved: false,
        }
    }
}

impl<T: BufferElement> AsTensorMut<T> for TensorViewMut<'_, T> {
    fn as_tensor_mut(&mut self) -> TensorViewMut<'_, T> {
        self.reborrow()
    }
}

/// A view's span, for a caller that touches only its elements: the gaps may be another's. Internal.
pub fn tensor_span_mut<'a, T: BufferElement>(view: TensorViewMut<'a, T>) -> SliceMut<'a, T> {
    span(view.base, &view.layout).assume_exclusive()
}

impl<'a> Arguments<'a> {
    /// Adds a view's span as a `&[T]`.
    #[doc(hidden)]
    pub fn tensor_span<T: BufferElement>(&mut self, view: &TensorView<'a, T>) {
        let span = view.span();
        self.next_shape(view.shape());
        self.bind(span, span.len(), Access::Read, T::holds_atomics());
    }

    /// Adds a view's [`tensor_span_mut`] as a `&mut [T]`.
    #[doc(hidden)]
    pub fn tensor_span_mut<T: BufferElement>(&mut self, view: &'a TensorViewMut<'_, T>) {
        let span = span(view.base, &view.layout);
        self.next_shape(view.shape());
        self.bind(span, span.len(), Access::Write, T::holds_atomics());
    }
}

fn span<'a, T: BufferElement>(base: Slice<'a, T>, layout: &Layout) -> Slice<'a, T> {
    let span = base.slice(layout.span());
    span.expect("a view lies inside its buffer")
}

/// Picks a view's elements out of a copy of its span.
fn gather<T: Copy>(span: Vec<T>, layout: &Layout) -> Result<Vec<T>> {
    if layout.is_contiguous() {
        return Ok(span);
    }
    // A broadcast view may be far larger than its buffer.
    let mut elements = Vec::new();
    elements.try_reserve_exact(layout.len()).map_err(|_| {
        let bytes = layout.len().saturating_mul(size_of::<T>());
        Error::out_of_memory(bytes, "the host has no room for a copy")
    })?;
    elements.extend(layout.positions().map(|position| span[position]));
    Ok(elements)
}

/// The methods that make views of a buffer or a part of one. `$all` gives the slice, which lives
/// for `$view`.
macro_rules! viewable {
    ($name:ident<$($life:lifetime,)? T>, $view:lifetime, $all:expr) => {
        impl<$($life,)? T: BufferElement> $name<$($life,)? T> {
            /// Views all the elements in a shape, with the last axis varying fastest.
            pub fn tensor(&self, shape: impl AsRef<[usize]>) -> Result<TensorView<$view, T>> {
                Ok(TensorView {
                    base: $all(self),
                    layout: Layout::dense(shape.as_ref(), self.len())?,
                })
            }

            /// A view that starts at the first element, and has these strides, in elements. It may
            /// overlap itself, and it is an error if it leaves the buffer.
            #[doc(alias = "as_strided")]
            pub fn strided_tensor(
                &self,
                shape: impl AsRef<[usize]>,
                strides: impl AsRef<[usize]>,
            ) -> Result<TensorView<$view, T>> {
                Ok(TensorView {
                    base: $all(self),
                    layout: Layout::strided(shape.as_ref(), strides.as_ref(), self.len())?,
                })
            }
        }

        impl<$($life,)? T: BufferElement> AsTensor<T> for $name<$($life,)? T> {
            fn as_tensor(&self) -> TensorView<'_, T> {
                TensorView {
                    base: self.as_slice(),
                    layout: Layout::line(self.len()),
                }
            }
        }
    };
}

/// The methods that make mutable views.
macro_rules! viewable_mut {
    ($ty:ty) => {
        impl<T: BufferElement> $ty {
            /// Like [`tensor`](Self::tensor), for writing.
            pub fn tensor_mut(
                &mut self,
                shape: impl AsRef<[usize]>,
            ) -> Result<TensorViewMut<'_, T>> {
                self.tensor(shape).map(TensorViewMut::of_exclusive)
            }

            /// Like [`strided_tensor`](Self::strided_tensor), for writing. Each stride must step
            /// over all that the axes of shorter strides cover, so that no elements overlap.
            pub fn strided_tensor_mut(
                &mut self,
                shape: impl AsRef<[usize]>,
                strides: impl AsRef<[usize]>,
            ) -> Result<TensorViewMut<'_, T>> {
                let view = self.strided_tensor(shape, strides)?;
                view.layout.check_apart()?;
                Ok(TensorViewMut::of_exclusive(view))
            }
        }

        impl<T: BufferElement> AsTensorMut<T> for $ty {
            fn as_tensor_mut(&mut self) -> TensorViewMut<'_, T> {
                TensorViewMut::of_exclusive((*self).as_tensor())
            }
        }
    };
}

viewable!(Buffer<T>, '_, AsSlice::as_slice);
viewable!(Scratch<T>, '_, AsSlice::as_slice);
viewable!(Slice<'a, T>, 'a, Clone::clone);
viewable!(SliceMut<'a, T>, '_, AsSlice::as_slice);
viewable_mut!(Scratch<T>);
viewable_mut!(Buffer<T>);
viewable_mut!(SliceMut<'_, T>);

impl<A: Sealed> Sealed for &A {}
impl<A: Sealed> Sealed for &mut A {}

impl<T: BufferElement, A: AsTensor<T>> AsTensor<T> for &A {
    fn as_tensor(&self) -> TensorView<'_, T> {
        A::as_tensor(self)
    }
}

impl<T: BufferElement, A: AsTensor<T>> AsTensor<T> for &mut A {
    fn as_tensor(&self) -> TensorView<'_, T> {
        A::as_tensor(self)
    }
}

impl<T: BufferElement, A: AsTensorMut<T>> AsTensorMut<T> for &mut A {
    fn as_tensor_mut(&mut self) -> TensorViewMut<'_, T> {
        A::as_tensor_mut(self)
    }
}
