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
        activate::launch(
            device,
            Grid::threads(x.len()),
            30.0,
            &device.upload(&x).unwrap(),
            &mut y,
        )
        .unwrap();
        assert_close(
            y.read().unwrap().into_iter().map(f64::from),
            &expected,
            1e-5,
            "gelu",
        );
    });
    validate(&activate::compile(&Target::vulkan()).unwrap());
}

#[test]
fn tile_gemm_agrees_with_the_host() {
    let [m, n, k] = [32, 48, 64];
    let [a, b] = [m * k, k * n].map(|len| {
        random(len as u64, len)
            .into_iter()
            .map(f16::from_f32)
            .collect::<Vec<_>>()
    });
    let expected = product(
        [m, n, k],
        |i, p| a[i * k + p].into(),
        |p, j| b[p * n + j].into(),
    );
    on(
        devices()
            .into_iter()
            .chain([Target::lavapipe(), Target::vulkan()].map(Device::simulator)),
        |device| {
            let a = device.upload(&a).unwrap();
            let b = device.upload(&b).unwrap();
            let mut c = device.zeros(m * n).unwrap();
            tile_gemm::launch(
                device,
                Grid::groups([n / 16, m / 16, 1]),
                &a,
                &b,
                &mut c,
                n,
                k,
            )
            .unwrap();
            assert_close(
                c.read().unwrap().into_iter().map(f64::from),
                &expected,
                1e-4,
                "product",
            );
        },
    );
    for target in [Target::h100(), Target::lavapipe(), Target::vulkan()] {
        validate(&tile_gemm::compile(&target).unwrap());
    }
}
