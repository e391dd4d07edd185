//! Which kernels the library picks for real shapes. The launches are recorded, and never run.

use spirl::{Recorder, prelude::*};
use spirl_kernels::{Attention, Gemm, GemmWeights, Q4_0, softmax};
use spirl_test_support::*;

/// The kernels that `record` compiles on an H100 with this many cores, apart from those that pack.
fn kernels(cores: u32, record: impl FnOnce(&Recorder) -> spirl::Result<()>) -> Vec<&'static str> {
    let device = Device::simulator(Target::h100()).with_cores(cores);
    record(&Recorder::new(&device)).unwrap();
    let modules = device.modules();
    let names = modules.iter().map(|module| module.ir().name);
    names.filter(|name| !name.starts_with("pack")).collect()
}

/// `block` is the number of weights in a `W`.
fn product<W: GemmWeights<f16>>(
    cores: u32,
    [m, n, k]: [usize; 3],
    block: usize,
) -> Vec<&'static str> {
    kernels(cores, |queue| {
        let a = queue.scratch::<f16>(m * k)?;
        let b = queue.scratch::<W>(n * k / block)?;
        let mut c = queue.scratch::<f16>(m * n)?;
        Gemm::new(m, n, k)
            .transpose_b(true)
            .launch(queue, &a, &b, &mut c)
    })
}

#[test]
fn weights_are_packed_only_for_many_rows() {
    let plain = |sizes| product::<f16>(132, sizes, 1);
    assert_eq!(plain([4096; 3]), ["gemm_large"]);
    assert_eq!(plain([4095; 3]), ["gemm_large"]);
    assert_eq!(plain([197, 3072, 768]), ["gemm_staged"]);
    assert_eq!(plain([16, 14336, 4096]), ["gemm_staged"]);
    assert_eq!(plain([128, 4096, 4096]), ["gemm_staged", "gemm_merge"]);
    assert_eq!(plain([256, 256, 65536]), ["gemm_staged", "gemm_merge"]);
    assert_eq!(plain([1, 4096, 4096]), ["gemm_vector"]);
    assert_eq!(product::<Q4_0>(132, [5, 4096, 4096], 32), ["gemm_vector"]);
    assert_eq!(product::<Q4_0>(132, [32, 4096, 4096], 32)[0], "gemm_staged");
    // Offsets in a slab of such lines would not fit in 32 bits.
    assert_eq!(plain([16, 16, 1 << 21])[0], "gemm_large");
}

#[test]
fn work_is_split_only_if_cores_would_idle() {
    let sizes = [255, 255, 4095];
    assert_eq!(product::<f16>(132, sizes, 1)[1..], ["gemm_merge"]);
    assert_eq!(product::<f16>(2, sizes, 1).len(), 1);

    const COLUMNS: usize = 128_256;
    let four_rows = |queue: &Recorder| {
        let x = queue.scratch::<f32>(4 * COLUMNS)?;
        softmax(queue, COLUMNS, &x, &mut queue.scratch(x.len())?)
    };
    assert_eq!(kernels(132, four_rows), ["sum_pieces", "softmax_pieces"]);
    assert_eq!(kernels(4, four_rows), ["softmax_rows"]);
}

#[test]
fn keys_are_packed_only_for_many_queries() {
    let first = |queries: usize, key_heads: usize| {
        let attention = Attention::new(1, 32, queries, 4096, 128).key_heads(key_heads);
        kernels(132, |queue| {
            let q = queue.scratch::<f16>(32 * queries * 128)?;
            let k = queue.scratch::<f16>(key_heads * 4096 * 128)?;
            attention.launch(queue, &q, &k, &k, &mut queue.scratch(q.len())?)
        })[0]
    };
    assert_eq!(first(1, 32), "attend_once");
    assert_eq!(first(1, 8), "attend_together");
    assert_eq!(first(16, 8), "attend_together");
    assert_eq!(first(1024, 8), "attend");
}
