//! How long the first launch of a kernel with matrices takes, which is mostly the driver's
//! compilation: `cargo bench -p spirl --bench first_launch`.
//!
//! `SPIRL_DEVICE` chooses the device. A driver's own cache must be off for the figures to mean
//! anything: for Mesa's, set `MESA_SHADER_CACHE_DISABLE=true`.

use std::time::{Duration, Instant};

use cpu_time::ProcessTime;
use spirl::{Result, prelude::*};
use spirl_kernels::Gemm;

/// What a first launch should stay under.
const GOAL: Duration = Duration::from_secs(3);

/// One product of a subgroup's matrices, each of which is many native ones.
#[kernel(subgroups = 1)]
fn one_product(a: &[f16], b: &[f16], c: &mut [f32]) {
    let left = Matrix::<f16, MatA, 32, 32>::load(a, RowMajor(32));
    let right = Matrix::<f16, MatB, 32, 64>::load(b, RowMajor(64));
    let sums = left.mul_add(right, Matrix::<f32, MatAcc, 32, 64>::zero());
    sums.store(c, RowMajor(64));
}

/// A product of square matrices, in tiles of the size that suits a large GPU.
#[kernel(subgroups = 4)]
fn large_tiles(a: &[f16], b: &[f16], c: &mut [f32], n: usize) {
    let mut sums = Tile::<f32, 128, 256>::zero();
    for p in (0..n).step_by(64) {
        let left = Tile::<f16, 128, 64>::load_clipped(a, RowMajor(n), [n, n], [0, p]);
        let right = Tile::<f16, 64, 256>::load_clipped(b, RowMajor(n), [n, n], [p, 0]);
        sums = left.mul_add(right, sums);
    }
    sums.store_clipped(c, RowMajor(n), [n, n], [0, 0]);
}

/// Times `launch`, which multiplies matrices of ones into `len` sums of `depth` terms.
fn report<T: Float>(
    device: &Device,
    name: &str,
    [len, depth]: [usize; 2],
    launch: impl FnOnce(&Buffer<f16>, &mut Buffer<T>) -> Result<()>,
) -> Result<()> {
    let ones = device.upload(&[f16::ONE; 72 * 72])?;
    let mut sums = device.zeros(len)?;
    let start = Instant::now();
    let start_of_work = ProcessTime::now();
    launch(&ones, &mut sums)?;
    let sums = sums.read()?;
    let elapsed = start.elapsed();
    let work = start_of_work.elapsed();
    let is_right = |&sum: &T| sum.to_f32() == depth as f32;
    assert!(sums.iter().all(is_right), "wrong result");
    let verdict = if elapsed < GOAL { "" } else { "  too slow" };
    let [elapsed, work] = [elapsed, work].map(|time| time.as_secs_f64());
    println!("{name:32} {elapsed:6.2} s, {work:6.2} s of processor time{verdict}");
    Ok(())
}

fn main() -> Result<()> {
    let device = &Device::best()?;
    println!("{}", device.info().name);
    report(device, "one 32x64x32 product", [32 * 64, 32], |a, c| {
        one_product::launch(device, Grid::groups(1), a, a, c)
    })?;
    report(device, "tiles of 128x256x64", [72 * 72, 72], |a, c| {
        large_tiles::launch(device, Grid::groups(1), a, a, c, 72)
    })?;
    report::<f16>(device, "Gemm, 70x72x64", [70 * 72, 64], |a, c| {
        let gemm = Gemm::new(70, 72, 64).transpose_b(true);
        gemm.launch(device, a, a, c)
    })
}
