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

use spirl::{BufferElement, Queue, Result, TensorView, TensorViewMut};

use crate::{Attention, Gemm, GemmInput, GemmOutput, GemmWeights, Real, check::invalid};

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
pub fn matmul<T: GemmInput + GemmWeights<T>, O: GemmOutput<T::Sum>>(
    queue: &impl Queue,
    a: TensorView<'_, T>,
    b: TensorView<'_, T>,
    c: TensorViewMut<'_, O>,
) -> Result<()> {
    let ([batch @ .., m, n], &[.., a_rows, k], &[.., b_rows, b_columns]) =
        (c.shape(), a.shape(), b.shape())
    else {
        return misfit_product(a.shape(), b.shape(), c.shape());
    };
    if [a_rows, b_rows, b_columns] != [*m, k, *n] {
        return misfit_product(a.shape(), b.shape(), c.shape());
    }
    let a = a.broadcast([batch, &[*m, k]].concat())?;
    let b = b.broadcast([batch, &[k, *n]].concat())?;
    if c.is_empty() {
        return Ok(());
    }
    let layouts = [
        Layout::new("A", a.shape(), a.strides()),
        Layout::new("B", b.shape(), b.strides()),
        Layout::new("C", c.shape(), c.strides()),
    ];
    for layout in layouts {
        layout.stored()?;
    }
    // `Gemm` writes rows. The transpose of a product is that of the transposes, in the other order.
    if layouts[2].stored()?.is_transposed {
        return matmul(queue, b.transpose(), a.transpose(), c.transpose());
    }
    let gemm = plan_product([*m, *n, k], layouts)?;
    gemm.launch(queue, &a.span(), &b.span(), &mut c.into_span()?)
}

fn misfit_product(a: &[usize], b: &[usize], c: &[usize]) -> Result<()> {
    invalid(format!(
        "A is {a:?}, B is {b:?} and C is {c:?}, and they must end in [m, k], [k, n] and [m, n]"
    ))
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
    let attention = plan_attention([
        Layout::new("Q", q.shape(), q.strides()),
        Layout::new("K", k.shape(), k.strides()),
        Layout::new("V", v.shape(), v.strides()),
        Layout::new("the output", output.shape(), output.strides()),
    ])?;
    let attention = attention.causal(is_causal);
    attention.launch(
        queue,
        &q.span(),
        &k.span(),
        &v.span(),
        &mut output.into_span()?,
    )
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

/// The length of a row, once an input and an output are known to be the same rows.
fn row_len<T: Real, O: Real>(x: TensorView<'_, T>, y: &TensorViewMut<'_, O>) -> Result<usize> {
    check_dense("the input", x, x.shape())?;
    check_dense("the output", spirl::AsTensor::as_tensor(y), x.shape())?;
    Ok(x.shape().last().copied().unwrap_or(1))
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
