//! The two kernels that introduce spirl.

use spirl::prelude::*;
use spirl_test_support::*;

#[device]
fn gelu(x: f32) -> f32 {
    0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044_715 * x * x * x)).tanh())
}

#[kernel(workgroup = 256)]
pub fn activate(scale: f32, x: &[f32], y: &mut [f32]) {
    let i = global_id().x;
    if i < y.len() {
        y[i] = gelu(scale * x[i]);
    }
}

#[kernel(subgroups = 1)]
pub fn tile_gemm(a: &[f16], b: &[f16], c: &mut [f32], n: usize, k: usize) {
    let row = workgroup_id().y * 16;
    let col = workgroup_id().x * 16;
    let mut acc = Matrix::<f32, MatAcc, 16, 16>::zero();
    for p in (0..k).step_by(16) {
        let x = Matrix::<f16, MatA, 16, 16>::load(&a[row * k + p..], RowMajor(k));
        let y = Matrix::<f16, MatB, 16, 16>::load(&b[p * n + col..], RowMajor(n));
        acc = x.mul_add(y, acc);
    }
    acc.store(&mut c[row * n + col..], RowMajor(n));
}

#[test]
fn activation_agrees_with_the_host() {
    let x = random(1, 1000);
    let expected: Vec<f64> = x.iter().map(|&x| gelu(30.0 * x).into()).collect();
    on_every_device(|device| {
        let mut y = device.zeros::<f32>(x.len()).unwrap();
        let grid = Grid::threads(x.len());
        let x = device.upload(&x).unwrap();
        activate::launch(device, grid, 30.0, &x, &mut y).unwrap();
        let found = y.read().unwrap().into_iter().map(f64::from);
        assert_close(found, &expected, 1e-5, "gelu");
    });
    validate(&activate::compile(&Target::vulkan()).unwrap());
}

fn random_halves(len: usize) -> Vec<f16> {
    random(len as u64, len)
        .into_iter()
        .map(f16::from_f32)
        .collect()
}

#[test]
fn tile_gemm_agrees_with_the_host() {
    let m = 32;
    let n = 48;
    let k = 64;
    let a = random_halves(m * k);
    let b = random_halves(k * n);
    let expected = product(
        [m, n, k],
        |i, p| a[i * k + p].into(),
        |p, j| b[p * n + j].into(),
    );
    // These two have matrix units of another shape, and none.
    let mut devices = devices();
    devices.extend([Target::lavapipe(), Target::vulkan()].map(Device::simulator));
    on(devices, |device| {
        let a = device.upload(&a).unwrap();
        let b = device.upload(&b).unwrap();
        let mut c = device.zeros(m * n).unwrap();
        let grid = Grid::groups([n / 16, m / 16, 1]);
        tile_gemm::launch(device, grid, &a, &b, &mut c, n, k).unwrap();
        let found = c.read().unwrap().into_iter().map(f64::from);
        assert_close(found, &expected, 1e-4, "product");
    });
    for target in [Target::h100(), Target::lavapipe(), Target::vulkan()] {
        validate(&tile_gemm::compile(&target).unwrap());
    }
}
