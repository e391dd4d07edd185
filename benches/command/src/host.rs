//! What the host spends: on the first product of a process, on a launch, and on a replayed launch.

use std::time::Instant;

use anyhow::Result;
use spirl::f16;
use spirl_kernels::Gemm;
use spirl_measure::samples::{Accuracy, Sizes};
use spirl_measure::timing::{Amount, Unit};
use spirl_measure::{launches, noise::Noise};

use crate::contest::{Bench, Row};
use crate::products::Expected;

const ONCE: Amount = Amount::new(1.0, Unit::Items);

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    if bench.wants("first-gemm") {
        first_gemm(bench, "first-gemm")?;
    }
    if bench.wants("launch") {
        launch(bench, "launch")?;
    }
    Ok(())
}

/// The time includes tracing, compiling to SPIR-V, and the driver's own compile.
fn first_gemm(bench: &mut Bench<'_>, name: &str) -> Result<()> {
    let device = bench.device;
    let size = bench.side(4096);
    let data = Noise::<f16>::new(1, size * size);
    let a = data.upload(device)?;
    let mut c = device.zeros::<f16>(size * size)?;

    let start = Instant::now();
    let gemm = Gemm::new(size, size, size).transpose_b(true);
    gemm.launch(device, &a, &a, &mut c)?;
    device.sync()?;
    let time = start.elapsed();

    let expected = Expected {
        sizes: Sizes::cube(size),
        a: data.widened(),
        b: data.widened(),
        accuracy: Accuracy::Within(1e-3),
    };
    expected.check(&c)?;
    let title = format!("the first product of {size}³, from its call to its result");
    bench.heading(name, &title)?;
    bench.row(Row::new(name, "spirl", time, ONCE))
}

fn launch(bench: &mut Bench<'_>, name: &str) -> Result<()> {
    let count = bench.side(500) as u32;
    let cost = launches::cost(bench.device, count)?;
    let title = format!("the host's time for each of {count} dependent launches");
    bench.heading(name, &title)?;
    bench.row(Row::new(name, "spirl", cost.direct, ONCE))?;
    bench.row(Row::new(name, "spirl, replayed", cost.replayed, ONCE))
}
