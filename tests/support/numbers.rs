//! Seeded inputs, and references in `f64`.

/// Seeded numbers from -1 to 1.
pub fn random(seed: u64, len: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| random.f32() * 2.0 - 1.0).collect()
}

/// The row-major product of an `m`×`k` and a `k`×`n` matrix, in `f64`.
pub fn product(
    [m, n, k]: [usize; 3],
    a: impl Fn(usize, usize) -> f64,
    b: impl Fn(usize, usize) -> f64,
) -> Vec<f64> {
    (0..m * n)
        .map(|at| (0..k).map(|p| a(at / n, p) * b(p, at % n)).sum())
        .collect()
}

/// Fails at the first element that is further than `tolerance` from its expected value.
#[track_caller]
pub fn assert_close(
    actual: impl IntoIterator<Item = f64>,
    expected: &[f64],
    tolerance: f64,
    what: &str,
) {
    let actual: Vec<f64> = actual.into_iter().collect();
    assert_eq!(actual.len(), expected.len(), "{what}");
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!(
            (actual - expected).abs() <= tolerance,
            "{what}: element {index} is {actual}, not {expected}"
        );
    }
}
