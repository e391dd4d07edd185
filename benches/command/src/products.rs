//! The library's dense products, and the check of any product.

use anyhow::Result;
use spirl::{Buffer, Grid, Pod, bf16, f16};
use spirl_kernels::{Gemm, GemmInput, GemmOutput};
use spirl_measure::noise::{Element, Noise};
use spirl_measure::samples::{Accuracy, Samples, Sizes};
use spirl_measure::timing::{Amount, Unit};

use crate::contest::{Bench, Rival};
use crate::{clipped, examples};

/// What a product should be.
pub struct Expected {
    pub sizes: Sizes,
    pub a: Noise<f64>,
    pub b: Noise<f64>,
    pub accuracy: Accuracy,
}

impl Expected {
    /// Checks entries at the corners of `c` and all over it.
    pub fn check<O: Pod + Into<f64>>(&self, c: &Buffer<O>) -> Result<()> {
        Samples::product(self.sizes, &self.a, &self.b, self.accuracy).check(c)
    }
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let half = Accuracy::Within(f16::EPSILON.into());
    for side in [1024, 2048, 4096, 8192, 4095] {
        product::<f16, f16>(bench, &format!("gemm-f16-{side}"), Sizes::cube(side), half)?;
    }
    let wide = Sizes {
        m: 16,
        n: 8192,
        k: 8192,
    };
    product::<f16, f16>(bench, "gemm-f16-wide", wide, half)?;
    let tall = Sizes {
        m: 16384,
        n: 64,
        k: 4096,
    };
    product::<f16, f16>(bench, "gemm-f16-tall", tall, half)?;

    let cube = Sizes::cube(4096);
    let brain = Accuracy::Within(bf16::EPSILON.into());
    product::<bf16, bf16>(bench, "gemm-bf16-4096", cube, brain)?;
    product::<i8, i32>(bench, "gemm-i8-4096", cube, Accuracy::Exact)?;
    let single = Accuracy::Within(f32::EPSILON.into());
    product::<f32, f32>(bench, "gemm-f32-4096", cube, single)?;

    for (name, kernel) in [
        ("example-matmul", Short::OnTensors),
        ("user-tile-gemm", Short::OnSlices),
    ] {
        bench.with_and_without_extension(name, |bench, name| short(bench, name, kernel))?;
    }
    Ok(())
}

/// A product that is as short as a user would write it.
#[derive(Clone, Copy)]
enum Short {
    OnTensors,
    OnSlices,
}

fn short(bench: &mut Bench<'_>, name: &str, kernel: Short) -> Result<()> {
    let side = bench.side(4096);
    let shape = [side; 2];
    let left = Noise::<f16>::new(1, side * side);
    let right = Noise::<f16>::new(2, side * side);
    let a = left.upload(bench.device)?;
    let b = right.upload(bench.device)?;
    let expected = Expected {
        sizes: Sizes::cube(side),
        a: left.widened(),
        b: right.widened(),
        accuracy: Accuracy::Within(f16::EPSILON.into()),
    };
    let device = bench.device;
    let launch = |c: &mut Buffer<f16>| match kernel {
        Short::OnTensors => {
            let b = b.tensor(shape)?.transpose();
            examples::matmul::launch(device, a.tensor(shape)?, b, c.tensor_mut(shape)?)
        }
        Short::OnSlices => {
            let grid = Grid::groups([side.div_ceil(clipped::TILE); 2]);
            clipped::product::launch(device, grid, &a, &b, c, side, side, side)
        }
    };
    let ours = Rival::new(
        "spirl",
        Amount::new(expected.sizes.operations(), Unit::FloatOperations),
        device.zeros(side * side)?,
        |c| Ok(launch(c)?),
        |c| expected.check(c),
    );
    bench.contest(name, &format!("{side}³, B stored transposed"), &[ours])
}

/// A product of `T`s into `O`s, whose sizes on a GPU are `full`.
fn product<T: GemmInput + Element, O: GemmOutput<T::Sum> + Into<f64>>(
    bench: &mut Bench<'_>,
    name: &str,
    full: Sizes,
    accuracy: Accuracy,
) -> Result<()> {
    if !bench.wants(name) {
        return Ok(());
    }
    let device = bench.device;
    let m = bench.side(full.m);
    let n = bench.side(full.n);
    let k = bench.side(full.k);
    let left = Noise::<T>::new(1, m * k);
    let right = Noise::<T>::new(2, n * k);
    let a = left.upload(device)?;
    let b = right.upload(device)?;
    let expected = Expected {
        sizes: Sizes { m, n, k },
        a: left.widened(),
        b: right.widened(),
        accuracy,
    };
    let unit = match accuracy {
        Accuracy::Exact => Unit::IntegerOperations,
        Accuracy::Within(_) => Unit::FloatOperations,
    };
    let gemm = Gemm::new(m, n, k).transpose_b(true);
    let ours = Rival::new(
        "spirl",
        Amount::new(expected.sizes.operations(), unit),
        device.zeros::<O>(m * n)?,
        |c| Ok(gemm.launch(device, &a, &b, c)?),
        |c| expected.check(c),
    );
    let title = format!("{m} x {n} x {k}, B stored transposed, any repacking included");
    bench.contest(name, &title, &[ours])
}
