//! A user's kernel on packed factors, and the library's products on lesser devices.

use spirl::{Result, prelude::*};
use spirl_kernels::{Gemm, Transpose, packing::Panels};
use spirl_test_support::*;

use super::{assert_refused, lesser_devices, read, upload};

const DEPTH: usize = 48;

/// One product of the batch, 16 rows by 32 columns.
#[kernel(subgroups = 1)]
fn multiply(#[comptime] panels: [Panels; 2], a: &[f16], b: &[f16], c: &mut [f32]) {
    let [left, right] = panels;
    let item = workgroup_id().x;
    let a = &a[item * left.each(DEPTH)..];
    let rows = Matrix::<f16, MatA, 16, DEPTH>::from_blocks(|_, step| {
        left.fragment::<f16, MatA, 16, 16>(a, step, 0)
    });
    let zero = Matrix::<f32, MatAcc, 16, 32>::zero();
    let sums = right.mul_add(rows, &b[item * right.each(DEPTH)..], zero);
    sums.store(&mut c[item * 16 * 32..], RowMajor(32));
}

fn check_packed(device: &Device) -> Result<()> {
    let [m, n, k] = [13, 27, 43];
    let (a, left) = upload::<f16>(device, &random(1, 2 * m * k));
    let (b, right) = upload::<f16>(device, &random(2, 2 * k * n));
    let target = device.target();
    let panels = [Panels::left(target, 2)?, Panels::right(target, 2)?];
    let a = panels[0].pack(device, a.tensor([2, k, m])?.transpose(), 0)?;
    let b = panels[1].pack(device, b.tensor([2, 1, k, n])?, 0)?;
    let mut c = device.zeros(2 * 16 * 32)?;
    multiply::launch(device, Grid::groups(2), panels, &a, &b, &mut c)?;

    let mut expected = Vec::new();
    for item in 0..2 {
        let a = |i, p| {
            if i < m {
                left[(item * k + p) * m + i]
            } else {
                0.0
            }
        };
        let b = |p, j| {
            if j < n {
                right[(item * k + p) * n + j]
            } else {
                0.0
            }
        };
        expected.extend(product([16, 32, k], a, b));
    }
    assert_close(read(&c), &expected, 1e-4, "the packed product");
    Ok(())
}

#[test]
fn a_kernel_multiplies_what_the_host_has_packed() {
    let bmg = Device::simulator(Target::bmg());
    on(quick_devices().into_iter().chain([bmg]), |device| {
        check_packed(device).unwrap()
    });
}

#[test]
fn what_cannot_be_packed_is_named() -> Result<()> {
    let device = Device::open("sim")?;
    assert_refused(
        Panels::left(device.target(), 3),
        "a panel has 3 fragments across, and must have 1, 2, 4 or 8",
    );
    let panels = Panels::right(device.target(), 1)?;
    let x = device.zeros::<f16>(16)?;
    assert_refused(
        panels.pack(&device, x.tensor([16])?, 0),
        "the factor has shape [16] with strides [1], and must have from 2 to 4 axes",
    );
    assert_refused(
        panels.pack(&device, x.tensor([4, 4])?.step_by(1, 2)?, 0),
        "the factor has shape [4, 2] with strides [4, 2], and must have dense rows or dense columns",
    );
    Ok(())
}

#[test]
fn products_and_transposes_fit_lesser_devices() {
    on(lesser_devices(), |device| {
        for [m, n, k] in [[70, 41, 75], [5, 45, 40]] {
            let (a, left) = upload::<f16>(device, &random(1, m * k));
            let (b, right) = upload::<f16>(device, &random(2, k * n));
            let mut c = device.zeros::<f32>(m * n).unwrap();
            let mut turned = device.zeros::<f32>(m * n).unwrap();
            Gemm::new(m, n, k).launch(device, &a, &b, &mut c).unwrap();
            Transpose::new(m, n)
                .launch(device, &c, &mut turned)
                .unwrap();
            let expected = product([n, m, k], |j, p| right[p * n + j], |p, i| left[i * k + p]);
            assert_close(read(&turned), &expected, 1e-4, &format!("{m} x {n} x {k}"));
        }
    });
}
