//! The library's operations on [tensor views](spirl::TensorView), which carry their own sizes and
//! strides.
//!
//! ```
//! use spirl::prelude::*;
//!
//! let device = Device::best()?;
//! let x = device.upload(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
//! let x = x.tensor([2, 3])?;
//! let mut y = device.zeros::<f32>(4)?;
//! spirl_kernels::tensor::matmul(&device, x, x.transpose(), y.tensor_mut([2, 2])?)?;
//! assert_eq!(y.read()?, [14.0, 32.0, 32.0, 77.0]);
//! # Ok::<(), spirl::Error>(())
//! ```

mod ordering;

pub use ordering::{gather, sort, sort_pairs, top_k};
use spirl::{
    AsTensor, BufferElement, DeviceType, Number, Queue, Result, TensorView, TensorViewMut,
    combine::Combine,
};

use crate::{
    Attention, Gemm, GemmInput, GemmOutput, Real, ScanElement, SparseMatrix, Transpose,
    check::invalid,
};

/// A view's shape and strides, under the name that errors give it.
#[derive(Clone, Copy)]
struct Layout<'a> {
    name: &'static str,
    shape: &'a [usize],
    strides: &'a [usize],
}

/// How the last two axes of a view are stored, in [`Gemm`]'s terms.
struct Stored {
    is_transposed: bool,
    leading: usize,
}

impl<'a> Layout<'a> {
    fn new(name: &'static str, shape: &'a [usize], strides: &'a [usize]) -> Self {
        Self {
            name,
            shape,
            strides,
        }
    }

    fn of<T: BufferElement>(name: &'static str, view: &'a TensorView<'_, T>) -> Self {
        Self::new(name, view.shape(), view.strides())
    }

    fn refuse<T>(self, need: &str) -> Result<T> {
        invalid(format!(
            "{} has shape {:?} with strides {:?}, and must have {need}",
            self.name, self.shape, self.strides
        ))
    }

    /// The stride of an axis, or 0 if no step is ever taken along it.
    fn stride(self, axis: usize) -> usize {
        if self.shape[axis] > 1 {
            self.strides[axis]
        } else {
            0
        }
    }

    /// The stride between lines that run along one axis, if they are dense and do not overlap.
    fn leading(self, across: usize, along: usize) -> Option<usize> {
        let len = self.shape[along];
        let is_empty = self.shape.contains(&0);
        let leading = if is_empty || self.shape[across] == 1 {
            len
        } else {
            self.strides[across]
        };
        let is_dense = is_empty || len == 1 || self.strides[along] == 1;
        (is_dense && leading >= len).then_some(leading)
    }

    fn stored(self) -> Result<Stored> {
        let rows = self.shape.len() - 2;
        let by_rows = self.leading(rows, rows + 1);
        let Some(leading) = by_rows.or(self.leading(rows + 1, rows)) else {
            return self.refuse("dense rows or dense columns that do not overlap");
        };
        Ok(Stored {
            is_transposed: by_rows.is_none(),
            leading,
        })
    }

    /// Where each matrix of the batch starts.
    fn starts(self) -> Vec<usize> {
        let is_empty = self.shape.contains(&0);
        (0..self.shape.len() - 2).fold(vec![0], |starts, axis| {
            let stride = if is_empty { 0 } else { self.stride(axis) };
            let along = |start| (0..self.shape[axis]).map(move |index| start + index * stride);
            starts.into_iter().flat_map(along).collect()
        })
    }

    /// The strides of the batch, the heads and the tokens.
    fn attention_strides(self) -> Result<[usize; 3]> {
        let Some(token) = self.leading(2, 3) else {
            return self.refuse("dense heads that do not overlap");
        };
        Ok([self.stride(0), self.stride(1), token])
    }
}

/// `C = A * B`, by [`Gemm`]. The axes before the last two are a batch, and those of `A` and `B` are
/// broadcast to those of `C`.
///
/// Each matrix must have a stride of 1, along its rows or its columns.
pub fn matmul<T: GemmInput, O: GemmOutput<T::Sum>>(
    queue: &impl Queue,
    a: TensorView<'_, T>,
    b: TensorView<'_, T>,
    c: TensorViewMut<'_, O>,
) -> Result<()> {
    // `Gemm` writes rows. The transpose of a product is that of the transposes, in the other order.
    let product = Product::new(a, b, c.as_tensor())?;
    if product.is_by_columns()? {
        return matmul(queue, b.transpose(), a.transpose(), c.transpose());
    }
    let gemm = product.plan()?;
    gemm.launch(queue, &a.span(), &b.span(), &mut c.into_span()?)
}

impl Gemm {
    /// The product that [`matmul`] would do, to be given a scale or an epilogue and launched on the
    /// views' [spans](TensorView::span). The rows of `C` must be dense.
    pub fn for_tensors<T: GemmInput, O: GemmOutput<T::Sum>>(
        a: TensorView<'_, T>,
        b: TensorView<'_, T>,
        c: &TensorViewMut<'_, O>,
    ) -> Result<Self> {
        let product = Product::new(a, b, c.as_tensor())?;
        if product.is_by_columns()? {
            return Layout::of("C", &product.c).refuse("dense rows");
        }
        product.plan()
    }
}

/// The views of a product, once their shapes agree.
struct Product<'a, T, O> {
    a: TensorView<'a, T>,
    b: TensorView<'a, T>,
    c: TensorView<'a, O>,
    /// `m`, `n` and `k`.
    sizes: [usize; 3],
}

impl<'a, T: BufferElement, O: BufferElement> Product<'a, T, O> {
    fn new(a: TensorView<'a, T>, b: TensorView<'a, T>, c: TensorView<'a, O>) -> Result<Self> {
        match (a.shape(), b.shape(), c.shape()) {
            (&[.., a_rows, k], &[.., b_rows, b_columns], &[ref batch @ .., m, n])
                if [a_rows, b_rows, b_columns] == [m, k, n] =>
            {
                Ok(Self {
                    a: a.broadcast([batch, &[m, k]].concat())?,
                    b: b.broadcast([batch, &[k, n]].concat())?,
                    c,
                    sizes: [m, n, k],
                })
            }
            (a, b, c) => invalid(format!(
                "A is {a:?}, B is {b:?} and C is {c:?}, and they must end in [m, k], [k, n] and \
                 [m, n]"
            )),
        }
    }

    fn layouts(&self) -> [Layout<'_>; 3] {
        [
            Layout::of("A", &self.a),
            Layout::of("B", &self.b),
            Layout::of("C", &self.c),
        ]
    }

    /// Whether `C` is stored column by column. It is an error if `Gemm` cannot take some matrix.
    fn is_by_columns(&self) -> Result<bool> {
        if self.c.is_empty() {
            return Ok(false);
        }
        let [a, b, c] = self.layouts();
        a.stored()?;
        b.stored()?;
        Ok(c.stored()?.is_transposed)
    }

    fn plan(&self) -> Result<Gemm> {
        if self.c.is_empty() {
            return Ok(Gemm::new(0, 0, 0));
        }
        plan_product(self.sizes, self.layouts())
    }
}

fn plan_product([m, n, k]: [usize; 3], layouts: [Layout<'_>; 3]) -> Result<Gemm> {
    let [a, b, c] = layouts.map(Layout::stored);
    let [a, b, c] = [a?, b?, c?];
    let gemm = Gemm::new(m, n, k)
        .transpose_a(a.is_transposed)
        .transpose_b(b.is_transposed)
        .leading_dimensions(a.leading, b.leading, c.leading);

    let starts = layouts.map(Layout::starts);
    let count = starts[2].len();
    let entry = |index: usize| starts.each_ref().map(|starts| starts[index]);
    let steps = entry(1.min(count - 1));
    let is_even = (0..count).all(|index| entry(index) == steps.map(|step| index * step));
    Ok(if is_even {
        gemm.batch(count, steps)
    } else {
        gemm.batch_list((0..count).map(entry).collect::<Vec<_>>())
    })
}

/// [`Attention`] on tensors of `[batch, heads, tokens, head_size]`. `K` and `V` may have fewer
/// heads than `Q`.
///
/// The output must have the strides of `Q`, and `V` those of `K`.
pub fn attention<T: Real>(
    queue: &impl Queue,
    is_causal: bool,
    q: TensorView<'_, T>,
    k: TensorView<'_, T>,
    v: TensorView<'_, T>,
    output: TensorViewMut<'_, T>,
) -> Result<()> {
    let attention = Attention::for_tensors(q, k, v, &output)?.causal(is_causal);
    attention.launch(
        queue,
        &q.span(),
        &k.span(),
        &v.span(),
        &mut output.into_span()?,
    )
}

impl Attention {
    /// The attention that [`attention`] would do, to be given a mask or a scale and launched on the
    /// views' [spans](TensorView::span).
    pub fn for_tensors<T: Real>(
        q: TensorView<'_, T>,
        k: TensorView<'_, T>,
        v: TensorView<'_, T>,
        output: &TensorViewMut<'_, T>,
    ) -> Result<Self> {
        plan_attention([
            Layout::of("Q", &q),
            Layout::of("K", &k),
            Layout::of("V", &v),
            Layout::of("the output", &output.as_tensor()),
        ])
    }
}

fn plan_attention([q, k, v, output]: [Layout<'_>; 4]) -> Result<Attention> {
    let &[batch, heads, queries, head_size] = q.shape else {
        return q.refuse("the axes [batch, heads, tokens, head_size]");
    };
    let (key_heads, keys) = match *k.shape {
        [items, heads, tokens, size] if [items, size] == [batch, head_size] => (heads, tokens),
        _ => return k.refuse(&format!("the batch and the head size of Q, {:?}", q.shape)),
    };
    for (layout, like) in [(v, k), (output, q)] {
        if layout.shape != like.shape || layout.attention_strides()? != like.attention_strides()? {
            let Layout { name, shape, .. } = like;
            return layout.refuse(&format!(
                "those of {name}, {shape:?} and {:?}",
                like.strides
            ));
        }
    }
    let [q_batch, q_head, q_token] = q.attention_strides()?;
    let [k_batch, k_head, k_token] = k.attention_strides()?;
    Ok(Attention::new(batch, heads, queries, keys, head_size)
        .key_heads(key_heads)
        .query_strides(q_batch, q_head, q_token)
        .key_strides(k_batch, k_head, k_token))
}

/// [`softmax`](crate::softmax) along the last axis. Both tensors must be contiguous.
pub fn softmax<T: Real>(
    queue: &impl Queue,
    x: TensorView<'_, T>,
    y: TensorViewMut<'_, T>,
) -> Result<()> {
    let columns = row_len(x, &y)?;
    crate::softmax(queue, columns, &x.span(), &mut y.into_span()?)
}

/// [`layer_norm`](crate::layer_norm) along the last axis. All the tensors must be contiguous.
pub fn layer_norm<T: Real, O: Real, W: Real>(
    queue: &impl Queue,
    epsilon: f32,
    x: TensorView<'_, T>,
    weight: TensorView<'_, W>,
    bias: TensorView<'_, W>,
    y: TensorViewMut<'_, O>,
) -> Result<()> {
    let columns = row_len(x, &y)?;
    check_dense("the weight", weight, &[columns])?;
    check_dense("the bias", bias, &[columns])?;
    let y = &mut y.into_span()?;
    crate::layer_norm(queue, epsilon, &x.span(), &weight.span(), &bias.span(), y)
}

/// [`rms_norm`](crate::rms_norm) along the last axis. All the tensors must be contiguous.
pub fn rms_norm<T: Real, O: Real, W: Real>(
    queue: &impl Queue,
    epsilon: f32,
    x: TensorView<'_, T>,
    weight: TensorView<'_, W>,
    y: TensorViewMut<'_, O>,
) -> Result<()> {
    let columns = row_len(x, &y)?;
    check_dense("the weight", weight, &[columns])?;
    crate::rms_norm(
        queue,
        epsilon,
        &x.span(),
        &weight.span(),
        &mut y.into_span()?,
    )
}

/// Sets `y` to `x` with its last two axes swapped, by [`Transpose`]. Both must have dense rows that
/// do not overlap. Up to two more axes are a batch.
pub fn transpose<T: Number>(
    queue: &impl Queue,
    x: TensorView<'_, T>,
    y: TensorViewMut<'_, T>,
) -> Result<()> {
    let written = y.as_tensor();
    let input = Layout::of("the input", &x);
    let output = Layout::of("the output", &written);
    let (&[.., rows, columns], batch @ 0..=2) = (x.shape(), x.rank().wrapping_sub(2)) else {
        return input.refuse("from 2 to 4 axes");
    };
    if y.shape() != x.transpose().shape() {
        return output.refuse(&format!("shape {:?}", x.transpose().shape()));
    }
    let leading = |layout: Layout<'_>| match layout.leading(batch, batch + 1) {
        Some(leading) => Ok(leading),
        None => layout.refuse("dense rows that do not overlap"),
    };
    let counts = [0, 1].map(|axis| if axis < batch { x.shape()[axis] } else { 1 });
    let steps =
        |layout: Layout<'_>| [0, 1].map(|axis| if axis < batch { layout.stride(axis) } else { 0 });
    let transpose = Transpose::new(rows, columns)
        .leading_dimensions(leading(input)?, leading(output)?)
        .batch(counts, steps(input), steps(output));
    transpose.launch(queue, &x.span(), &mut y.into_span()?)
}

/// [`reduce`](crate::reduce) on all the elements of a contiguous tensor. `result` has one element.
pub fn reduce<T: Number, O: Combine<T> + DeviceType>(
    queue: &impl Queue,
    op: O,
    x: TensorView<'_, T>,
    result: TensorViewMut<'_, T>,
) -> Result<()> {
    check_dense("the input", x, x.shape())?;
    if result.len() != 1 {
        return Layout::of("the result", &result.as_tensor()).refuse("one element");
    }
    crate::reduce(queue, op, &x.span(), &mut result.into_span()?)
}

/// [`inclusive_sum`](crate::inclusive_sum) on all the elements, with the last axis varying fastest.
/// Both tensors must be contiguous.
pub fn inclusive_sum<T: ScanElement>(
    queue: &impl Queue,
    x: TensorView<'_, T>,
    y: TensorViewMut<'_, T>,
) -> Result<()> {
    check_alike(x, &y)?;
    crate::inclusive_sum(queue, &x.span(), &mut y.into_span()?)
}

/// Like [`inclusive_sum`], by [`exclusive_sum`](crate::exclusive_sum).
pub fn exclusive_sum<T: ScanElement>(
    queue: &impl Queue,
    x: TensorView<'_, T>,
    y: TensorViewMut<'_, T>,
) -> Result<()> {
    check_alike(x, &y)?;
    crate::exclusive_sum(queue, &x.span(), &mut y.into_span()?)
}

/// `C = A * B`, by [`SparseMatrix::multiply`]. `B` and `C` must be contiguous matrices.
pub fn sparse_matmul<T: Real>(
    queue: &impl Queue,
    a: &SparseMatrix,
    b: TensorView<'_, T>,
    c: TensorViewMut<'_, T>,
) -> Result<()> {
    let [m, k] = a.shape();
    let n = b.shape().last().copied().unwrap_or(1);
    check_dense("B", b, &[k, n])?;
    check_dense("C", c.as_tensor(), &[m, n])?;
    a.multiply(queue, n, &b.span(), &mut c.into_span()?)
}

/// The length of a row, once an input and an output are known to be the same rows.
fn row_len<T: Real, O: Real>(x: TensorView<'_, T>, y: &TensorViewMut<'_, O>) -> Result<usize> {
    check_alike(x, y)?;
    Ok(x.shape().last().copied().unwrap_or(1))
}

fn check_alike<T: Number, O: Number>(x: TensorView<'_, T>, y: &TensorViewMut<'_, O>) -> Result<()> {
    check_dense("the input", x, x.shape())?;
    check_dense("the output", y.as_tensor(), x.shape())
}

fn check_dense<T: BufferElement>(
    name: &'static str,
    view: TensorView<'_, T>,
    shape: &[usize],
) -> Result<()> {
    if view.shape() == shape && view.is_contiguous() {
        return Ok(());
    }
    Layout::new(name, view.shape(), view.strides()).refuse(&format!("shape {shape:?}, contiguous"))
}
