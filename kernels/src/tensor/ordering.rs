//! The operations on views that reorder or pick out elements.

use spirl::{AsTensor, Pod, Queue, Result, TensorView, TensorViewMut};

use super::check_dense;
use crate::{SortKey, keys::Direction};

fn last_axis(shape: &[usize]) -> usize {
    shape.last().copied().unwrap_or(1)
}

fn direction(is_descending: bool) -> Direction {
    if is_descending {
        Direction::Descending
    } else {
        Direction::Ascending
    }
}

/// [`sort`](crate::sort) along the last axis of a contiguous tensor. Each row takes a workgroup at
/// least, so rows of a few elements are quicker by [`top_k`].
pub fn sort<K: SortKey>(
    queue: &impl Queue,
    is_descending: bool,
    keys: TensorViewMut<'_, K>,
) -> Result<()> {
    check_dense("the tensor of keys", keys.as_tensor(), keys.shape())?;
    let row_len = last_axis(keys.shape());
    crate::sort::rows(queue, direction(is_descending), row_len, keys.into_span()?)
}

/// [`sort_pairs`](crate::sort_pairs) along the last axis of two contiguous tensors of one shape.
pub fn sort_pairs<K: SortKey, V: Pod>(
    queue: &impl Queue,
    is_descending: bool,
    keys: TensorViewMut<'_, K>,
    values: TensorViewMut<'_, V>,
) -> Result<()> {
    check_dense("the tensor of keys", keys.as_tensor(), keys.shape())?;
    check_dense("the tensor of values", values.as_tensor(), keys.shape())?;
    let row_len = last_axis(keys.shape());
    let keys = keys.into_span()?;
    let values = values.into_span()?;
    crate::sort::rows_of_pairs(queue, direction(is_descending), row_len, keys, values)
}

/// [`top_k`](crate::top_k) along the last axis. The outputs have the input's shape, but for a last
/// axis of `k`. All the tensors must be contiguous.
pub fn top_k<K: SortKey>(
    queue: &impl Queue,
    input: TensorView<'_, K>,
    values: TensorViewMut<'_, K>,
    indices: TensorViewMut<'_, u32>,
) -> Result<()> {
    let k = last_axis(values.shape());
    let mut shape = input.shape().to_vec();
    if let Some(last) = shape.last_mut() {
        *last = k;
    }
    check_dense("the input", input, input.shape())?;
    check_dense("the output of values", values.as_tensor(), &shape)?;
    check_dense("the output of indices", indices.as_tensor(), &shape)?;
    crate::top_k(
        queue,
        last_axis(input.shape()),
        k,
        &input.span(),
        &mut values.into_span()?,
        &mut indices.into_span()?,
    )
}

/// [`gather`](crate::gather) along the first axis of `source`. The output has the axes of `indices`
/// in place of that one. All the tensors must be contiguous.
pub fn gather<T: Pod>(
    queue: &impl Queue,
    source: TensorView<'_, T>,
    indices: TensorView<'_, u32>,
    output: TensorViewMut<'_, T>,
) -> Result<()> {
    let row = source.shape().get(1..).unwrap_or_default();
    let shape = [indices.shape(), row].concat();
    check_dense("the source", source, source.shape())?;
    check_dense("the tensor of indices", indices, indices.shape())?;
    check_dense("the output", output.as_tensor(), &shape)?;
    crate::gather(
        queue,
        row.iter().product(),
        &source.span(),
        &indices.span(),
        &mut output.into_span()?,
    )
}
