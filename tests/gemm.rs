//! The library's GEMM is right at every size, on every path.

use spirl::{Accumulates, prelude::*};
use spirl_kernels::{Gemm, GemmError, GemmInput, GemmOutput};

use crate::support::*;

/// How to make an input and an output from an `f32`.
type Rounding<T, O> = (fn(f32) -> T, fn(f32) -> O);

/// The operands lie inside larger buffers of NaN, so a stray read spoils the result and a stray write shows.
fn check<T: GemmInput + Into<f64>, O: GemmOutput + Into<f64>>(
    device: &Device,
    [m, n, k]: [usize; 3],
    transpose_b: bool,
    margin: usize,
    (input, output): Rounding<T, O>,
) where
    f32: Accumulates<T, T>,
{
    let framed = |seed, len| [vec![f32::NAN; margin], random(seed, len), vec![f32::NAN; margin]].concat();
    let [a, b] =
        [(1, m * k), (2, k * n)].map(|(seed, len)| framed(seed, len).into_iter().map(input).collect::<Vec<T>>());
    let at = |p, j| margin + if transpose_b { j * k + p } else { p * n + j };
    let expected = product([m, n, k], |i, p| a[margin + i * k + p].into(), |p, j| b[at(p, j)].into());

    let (a, b) = (device.upload(&a).unwrap(), device.upload(&b).unwrap());
    let mut c = device.upload(&vec![output(f32::NAN); m * n + 2 * margin]).unwrap();
    let (a, b) = (a.slice(margin..margin + m * k).unwrap(), b.slice(margin..margin + k * n).unwrap());
    let gemm = Gemm::new(m, n, k).transpose_b(transpose_b);
    gemm.launch(device, &a, &b, &mut c.slice_mut(margin..margin + m * n).unwrap()).unwrap();

    let c: Vec<f64> = c.read().unwrap().into_iter().map(Into::into).collect();
    let (what, tolerance) = (format!("{gemm:?}, margin {margin}"), if size_of::<O>() == 2 { 1e-2 } else { 1e-4 });
    assert_close(c[margin..margin + m * n].iter().copied(), &expected, tolerance, &what);
    assert!(c[..margin].iter().chain(&c[margin + m * n..]).all(|x| x.is_nan()), "{what} wrote outside C");
    let path = device.modules().last().and_then(|module| module.matrix_path());
    assert!(m * n == 0 || path == Some(gemm.path::<T>(device.target())), "{what} took the path {path:?}");
}

const HALF: Rounding<f16, f32> = (f16::from_f32, |x| x);

#[test]
fn whole_tiles() {
    on_every_device(|device| {
        check(device, [128, 256, 128], true, 8, (f16::from_f32, f16::from_f32));
        check(device, [256, 128, 64], false, 8, HALF);
    });
}

#[test]
fn sizes_round_a_tile() {
    on_every_device(|device| {
        for size in [[1, 1, 1], [17, 33, 19], [127, 129, 65], [129, 127, 63], [65, 63, 1], [1100, 3, 5]] {
            check(device, size, true, 8, HALF);
            check(device, size, false, 8, HALF);
        }
        check(device, [130, 136, 72], true, 8, HALF);
    });
}

#[test]
fn empty_products() {
    on_every_device(|device| {
        [[0, 5, 3], [5, 0, 3], [5, 3, 0]].into_iter().for_each(|size| check(device, size, true, 8, HALF))
    });
}

#[test]
fn unaligned_views() {
    on_every_device(|device| check(device, [128, 128, 64], true, 3, HALF));
}

#[test]
fn bf16_inputs() {
    on_every_device(|device| check(device, [70, 40, 100], true, 8, (bf16::from_f32, |x| x)));
}

#[test]
fn every_subgroup_width_and_path() {
    let widths = [4, 8, 16, 32, 64, 128].into_iter().flat_map(|lanes| [(lanes, true), (lanes, false)]);
    let devices = widths.map(|(lanes, has_matrices)| {
        simulator(|target| {
            target.subgroup_size = lanes;
            target.matrices.retain(|_| has_matrices);
        })
    });
    on(devices, |device| check(device, [70, 66, 72], device.target().subgroup_size % 3 == 1, 8, HALF));
}

#[test]
fn sizes_that_do_not_fit_are_named() {
    let device = Device::open("sim").unwrap();
    let (a, b, mut c) =
        (device.zeros::<f16>(6).unwrap(), device.zeros::<f16>(11).unwrap(), device.zeros::<f32>(8).unwrap());
    let error = Gemm::new(2, 4, 3).launch(&device, &a, &b, &mut c).unwrap_err();
    assert_eq!(error.to_string(), "B is 3 x 4, but its buffer has 11 elements");
    let overflowing = Gemm::new(1 << 63, 2, 2).launch(&device, &a, &b, &mut c);
    assert!(matches!(overflowing, Err(GemmError::Size { matrix: 'A', .. })));
}
