//! What a caller can ask of the choice of kernel for a product: `tf32` units, and a tuner's word.

use spirl::{prelude::*, tf32};
use spirl_kernels::{Gemm, tune::Tuner};
use spirl_test_support::*;

use super::{read, upload};

/// Rounding to `tf32` moves these sums by hundreds of times the tolerance.
#[test]
fn only_a_product_that_allows_it_is_rounded_to_tf32() {
    let check = |device: &Device, k: usize, allows: bool, is_rounded: bool| {
        let sizes @ [m, n, _] = [20, 24, k];
        let factors = [random(1, m * k), random(2, n * k)];
        let taken = |x: f32| {
            f64::from(if is_rounded {
                tf32::from_f32(x).to_f32()
            } else {
                x
            })
        };
        let expected = product(
            sizes,
            |i, p| taken(factors[0][i * k + p]),
            |p, j| taken(factors[1][j * k + p]),
        );
        let [a, b] = factors.map(|factor| device.upload(&factor).unwrap());
        let mut c = device.zeros::<f32>(m * n).unwrap();
        let gemm = Gemm::new(m, n, k).transpose_b(true).allow_tf32(allows);
        gemm.launch(device, &a, &b, &mut c).unwrap();
        assert_close(read(&c), &expected, 1e-5, &format!("{gemm:?}"));
    };
    on([Device::simulator(Target::pvc())], |device| {
        check(device, 136, true, true);
        check(device, 137, true, true);
        check(device, 136, false, false);
    });
    // It has no such units.
    check(&Device::simulator(Target::h100()), 136, true, false);
}

#[test]
fn a_tuned_product_is_right_and_is_remembered() {
    let device = Device::simulator(Target::h100());
    let [m, n, k] = [3, 24, 24];
    let (a, exact_a) = upload::<f16>(&device, &random(1, m * k));
    let (b, exact_b) = upload::<f16>(&device, &random(2, n * k));
    let mut c = device.upload(&vec![1.0f32; m * n]).unwrap();
    let gemm = Gemm::new(m, n, k).transpose_b(true).scale(1.0, 1.0);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tuning.json");
    let tune = || gemm.tune(&Tuner::with_file(&path), &device, &a, &b, &c);
    let tuned = tune().unwrap();
    assert!(tuned.kernel_and_parts().is_some());
    assert_eq!(format!("{:?}", tune().unwrap()), format!("{tuned:?}"));

    // The race has left `C` as it was.
    tuned.launch(&device, &a, &b, &mut c).unwrap();
    let sums = product(
        [m, n, k],
        |i, p| exact_a[i * k + p],
        |p, j| exact_b[j * k + p],
    );
    let expected: Vec<_> = sums.iter().map(|sum| sum + 1.0).collect();
    assert_close(read(&c), &expected, 1e-4, "tuned");
}

#[test]
fn a_plan_that_no_longer_fits_is_passed_over() {
    let device = Device::simulator(Target::h100());
    let [m, n, k] = [3, 24, 24];
    let (a, exact_a) = upload::<f16>(&device, &random(1, m * k));
    let (b, exact_b) = upload::<f16>(&device, &random(2, n * k));
    let gemm = Gemm::new(m, n, k).transpose_b(true);
    let mut plans = gemm.with_each_plan(&device, &a, &b).unwrap().into_iter();
    let for_vectors = plans.find(|gemm| gemm.kernel_and_parts() == Some(("gemm_vector", 1)));

    // That kernel cannot read such a `B`.
    let turned = for_vectors.unwrap().transpose_b(false);
    let mut c = device.zeros::<f32>(m * n).unwrap();
    turned.launch(&device, &a, &b, &mut c).unwrap();
    let expected = product(
        [m, n, k],
        |i, p| exact_a[i * k + p],
        |p, j| exact_b[p * n + j],
    );
    assert_close(read(&c), &expected, 1e-4, "turned");
}
