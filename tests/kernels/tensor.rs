//! The library on tensor views. Its kernels have tests of their own, so the simulator is enough.

use spirl::{Result, prelude::*};
use spirl_kernels::{Gemm, SparseMatrix, tensor};
use spirl_test_support::*;

use super::{assert_refused, upload};

fn exact(values: Vec<f32>) -> Vec<f64> {
    values.into_iter().map(f64::from).collect()
}

/// Multiplies views, and compares the product with that of their elements as the host reads them.
fn check_product(
    device: &Device,
    a: TensorView<f32>,
    b: TensorView<f32>,
    mut c: TensorViewMut<f32>,
) -> Result<()> {
    let (batch, &[m, n]) = c.shape().split_last_chunk().unwrap();
    let k = a.shape()[a.rank() - 1];
    let left = exact(a.broadcast([batch, &[m, k]].concat())?.read()?);
    let right = exact(b.broadcast([batch, &[k, n]].concat())?.read()?);
    let mut expected = Vec::new();
    for item in 0..batch.iter().product() {
        let a = |i, p| left[(item * m + i) * k + p];
        expected.extend(product([m, n, k], a, |p, j| right[(item * k + p) * n + j]));
    }
    tensor::matmul(device, a, b, c.reborrow())?;
    assert_close(
        exact(c.read()?),
        &expected,
        1e-4,
        &format!("{a:?} {b:?} {c:?}"),
    );
    Ok(())
}

#[test]
fn products_take_their_layouts_from_the_views() -> Result<()> {
    let device = Device::open("sim")?;
    let x = device.upload(&random(1, 420))?;
    let mut y = device.upload(&random(2, 2 * 3 * 5 * 4))?;
    let a = x.tensor([2, 3, 10, 7])?.slice(2, 1..6)?;
    let b = x.tensor([5, 3, 4, 7])?.select(0, 2)?.transpose();
    let check = |a, b, c: TensorViewMut<f32>| check_product(&device, a, b, c);
    // One matrix for the whole batch, and then matrices that are not evenly spaced.
    check(a, b.select(0, 1)?, y.tensor_mut([2, 3, 5, 4])?)?;
    check(a, b, y.tensor_mut([2, 3, 5, 4])?)?;
    check(a, b, y.tensor_mut([4, 2, 3, 5])?.permute([1, 2, 3, 0])?)?;
    let column = y.tensor_mut([2, 3, 5, 4])?.slice(3, 2..3)?;
    check(a, b.slice(2, ..1)?, column)?;
    check(
        a.slice(3, ..0)?,
        b.slice(1, ..0)?,
        y.tensor_mut([2, 3, 5, 4])?,
    )
}

#[test]
fn attention_takes_tokens_before_heads() -> Result<()> {
    let device = Device::open("sim")?;
    let (q, queries) = upload::<f32>(&device, &random(1, 3 * 2 * 64));
    let (packed, keys) = upload::<f32>(&device, &random(2, 3 * 2 * 64));
    let mut output = device.zeros(3 * 2 * 64)?;
    let heads_first = [0, 2, 1, 3];
    let q = q.tensor([1, 3, 2, 64])?.permute(heads_first)?;
    let packed = packed.tensor([1, 3, 2, 64])?.permute(heads_first)?;
    let view = output.tensor_mut([1, 3, 2, 64])?.permute(heads_first)?;
    tensor::attention(
        &device,
        true,
        q,
        packed.slice(1, ..1)?,
        packed.slice(1, 1..)?,
        view,
    )?;

    let mut expected = Vec::new();
    for (row, query) in queries.chunks(64).enumerate() {
        let seen = || keys.chunks(128).take(row / 2 + 1);
        let score = |key: &[f64]| query.iter().zip(key).map(|(q, k)| q * k).sum::<f64>();
        let weight = |key| (score(key) / 8.0).exp();
        let total: f64 = seen().map(weight).sum();
        let mean = |i: usize| seen().map(|key| weight(key) * key[64 + i]).sum::<f64>() / total;
        expected.extend((0..64).map(mean));
    }
    assert_close(exact(output.read()?), &expected, 1e-4, "attention");
    Ok(())
}

#[test]
fn rows_are_the_last_axis() -> Result<()> {
    let device = Device::open("sim")?;
    let x = device.upload(&[1.0f32, 3.0, 7.0, 7.0])?;
    let weight = device.upload(&[1.0f32, 2.0])?;
    let mut y = device.zeros::<f32>(4)?;
    let x = x.tensor([2, 1, 2])?;
    let weight = weight.tensor([2])?;
    tensor::softmax(&device, x, y.tensor_mut(x.shape())?)?;
    assert_close(
        exact(y.read()?),
        &[0.1192, 0.8808, 0.5, 0.5],
        1e-4,
        "softmax",
    );
    tensor::layer_norm(&device, 1e-6, x, weight, weight, y.tensor_mut(x.shape())?)?;
    assert_close(exact(y.read()?), &[0.0, 4.0, 1.0, 2.0], 1e-4, "layer norm");
    tensor::rms_norm(&device, 1e-6, x, weight, y.tensor_mut(x.shape())?)?;
    assert_close(
        exact(y.read()?),
        &[0.4472, 2.6833, 1.0, 2.0],
        1e-4,
        "RMS norm",
    );
    Ok(())
}

#[test]
fn what_does_not_fit_is_named() -> Result<()> {
    let device = Device::open("sim")?;
    let x = device.zeros::<f32>(8)?;
    let mut y = device.zeros::<f32>(8)?;
    let x = x.tensor([2, 4])?;
    assert_refused(
        tensor::matmul(&device, x, x, y.tensor_mut([2, 4])?),
        "A is [2, 4], B is [2, 4] and C is [2, 4], and they must end in [m, k], [k, n] and [m, n]",
    );
    assert_refused(
        tensor::matmul(&device, x.step_by(1, 2)?, x, y.tensor_mut([2, 4])?),
        "A has shape [2, 2] with strides [4, 2], and must have dense rows or dense columns that do \
         not overlap",
    );
    assert_refused(
        tensor::softmax(&device, x, y.tensor_mut([4, 2])?),
        "the output has shape [4, 2] with strides [2, 1], and must have shape [2, 4], contiguous",
    );
    assert_refused(
        tensor::attention(&device, false, x, x, x, y.tensor_mut([2, 4])?),
        "Q has shape [2, 4] with strides [4, 1], and must have the axes [batch, heads, tokens, \
         head_size]",
    );
    Ok(())
}

#[test]
fn a_product_of_views_takes_a_scale() -> Result<()> {
    let device = Device::open("sim")?;
    let x = device.upload(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
    let a = x.tensor([2, 3])?;
    let mut y = device.upload(&[1.0f32; 4])?;
    let c = y.tensor_mut([2, 2])?;
    let gemm = Gemm::for_tensors(a, a.transpose(), &c)?.scale(2.0, -1.0);
    gemm.launch(&device, &a.span(), &a.span(), &mut c.into_span()?)?;
    assert_eq!(y.read()?, [27.0, 63.0, 63.0, 153.0]);
    assert_refused(
        Gemm::for_tensors(a, a.transpose(), &y.tensor_mut([2, 2])?.transpose()),
        "C has shape [2, 2] with strides [1, 2], and must have dense rows",
    );
    Ok(())
}

#[test]
fn a_transpose_takes_its_batch_from_the_views() -> Result<()> {
    let device = Device::open("sim")?;
    let numbers: Vec<u32> = (0..2 * 3 * 4 * 6).collect();
    let x = device.upload(&numbers)?;
    let x = x
        .tensor([3, 2, 4, 6])?
        .permute([1, 0, 2, 3])?
        .slice(3, 1..)?;
    let mut y = device.zeros(2 * 3 * 5 * 4)?;
    tensor::transpose(&device, x, y.tensor_mut([2, 3, 5, 4])?)?;
    assert_eq!(y.read()?, x.transpose().read()?);
    assert_refused(
        tensor::transpose(&device, x, y.tensor_mut([6, 5, 4])?),
        "the output has shape [6, 5, 4] with strides [20, 4, 1], and must have shape [2, 3, 5, 4]",
    );
    Ok(())
}

#[test]
fn sums_and_sparse_products_take_views() -> Result<()> {
    let device = Device::open("sim")?;
    let x = device.upload(&[9.0f32, 9.0, 1.0, 2.0, 3.0, 4.0])?;
    let x = x.tensor([3, 2])?.slice(0, 1..)?;
    let mut y = device.zeros(4)?;
    tensor::inclusive_sum(&device, x, y.tensor_mut([2, 2])?)?;
    assert_eq!(y.read()?, [1.0, 3.0, 6.0, 10.0]);
    tensor::exclusive_sum(&device, x, y.tensor_mut([2, 2])?)?;
    tensor::reduce(&device, combine::Max, x, y.tensor_mut([4])?.select(0, 0)?)?;
    assert_eq!(y.read()?, [4.0, 1.0, 3.0, 6.0]);
    let swap = SparseMatrix::from_coo(&device, [2, 2], &[0, 1], &[1, 0], &[1.0f32, 2.0])?;
    tensor::sparse_matmul(&device, &swap, x, y.tensor_mut([2, 2])?)?;
    assert_eq!(y.read()?, [3.0, 4.0, 2.0, 4.0]);
    assert_refused(
        tensor::inclusive_sum(&device, x.transpose(), y.tensor_mut([2, 2])?),
        "the input has shape [2, 2] with strides [1, 2], and must have shape [2, 2], contiguous",
    );
    Ok(())
}
