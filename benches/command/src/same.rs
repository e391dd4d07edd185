//! What the compiler costs: the algorithms of the hand-written GEMMs in spirl, with and without
//! bounds checks. Beside them is the peak rate of the matrix units, which no GEMM can pass.

use anyhow::{Result, ensure};
use spirl::{Buffer, Device, Grid, f16};
use spirl_measure::noise::Noise;
use spirl_measure::reference::Dot;
use spirl_measure::samples::{Accuracy, Sizes};
use spirl_measure::timing::{Amount, Unit};

use crate::baseline::{Baseline, peak};
use crate::contest::{Bench, Rival};
use crate::products::Expected;
use crate::tiled;

/// The `launch` of either kernel in `tiled`.
type Launch = fn(
    device: &Device,
    grid: Grid,
    is_checked: bool,
    a: &Buffer<f16>,
    b: &Buffer<f16>,
    c: &mut Buffer<f16>,
    n: u32,
    k: u32,
) -> spirl::Result<()>;

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let size = bench.side(4096);
    if bench.wants("same-subgroup") {
        let baseline = Baseline::GemmSubgroup { size };
        compare(
            bench,
            "same-subgroup",
            size,
            baseline,
            tiled::by_subgroups::launch,
        )?;
    }
    if bench.wants("same-workgroup") {
        let baseline = Baseline::GemmWorkgroup { size };
        compare(
            bench,
            "same-workgroup",
            size,
            baseline,
            tiled::by_workgroups::launch,
        )?;
    }
    if bench.wants("peak") {
        measure_peak(bench, "peak")?;
    }
    Ok(())
}

fn compare(
    bench: &mut Bench<'_>,
    name: &str,
    size: usize,
    baseline: Baseline,
    launch: Launch,
) -> Result<()> {
    let Some(shader) = baseline.load_or_skip(bench, name)? else {
        return Ok(());
    };
    let device = bench.device;
    let left = Noise::<f16>::new(1, size * size);
    let right = Noise::<f16>::new(2, size * size);
    let a = &left.upload(device)?;
    let b = &right.upload(device)?;
    let expected = Expected {
        sizes: Sizes::cube(size),
        a: left.widened(),
        b: right.widened(),
        accuracy: Accuracy::Within(1e-3),
    };
    let amount = Amount::new(expected.sizes.operations(), Unit::FloatOperations);
    let check = |c: &Buffer<f16>| expected.check(c);
    let grid = Grid::groups((size / tiled::TILE).pow(2));
    let side = size as u32;

    let mut rivals = Vec::new();
    for (who, is_checked) in [("spirl", true), ("spirl, unchecked", false)] {
        let output = device.zeros(size * size)?;
        let ours = move |c: &mut _| Ok(launch(device, grid, is_checked, a, b, c, side, side)?);
        rivals.push(Rival::new(who, amount, output, ours, check));
    }
    let output = device.zeros(size * size)?;
    let theirs = |c: &mut _| shader.launch(a, b, c);
    rivals.push(Rival::new(
        baseline.file().name,
        amount,
        output,
        theirs,
        check,
    ));
    let title = format!("one algorithm for a GEMM of {size}³, in two languages");
    bench.contest(name, &title, &rivals)
}

fn measure_peak(bench: &mut Bench<'_>, name: &str) -> Result<()> {
    let Some(shader) = Baseline::Peak.load_or_skip(bench, name)? else {
        return Ok(());
    };
    let device = bench.device;
    let left = Noise::<f16>::new(5, peak::INPUTS);
    let right = Noise::<f16>::new(6, peak::INPUTS);
    let a = left.upload(device)?;
    let b = right.upload(device)?;
    let sums = peak::GROUPS * peak::SUBGROUPS * peak::SUMS;
    let operations = sums as f64 * (2 * peak::SIDE * peak::STEPS) as f64;
    let theirs = Rival::new(
        Baseline::Peak.file().name,
        Amount::new(operations, Unit::FloatOperations),
        device.zeros(Baseline::Peak.extents().output / size_of::<f32>())?,
        |c| shader.launch(&a, &b, c),
        |c| check_peak(c, &left.widened(), &right.widened()),
    );
    bench.contest(
        name,
        "multiplies from registers, which is the limit",
        &[theirs],
    )
}

/// Checks the first subgroup's sums. A row of `a` or `b` is a row of one of its matrices.
fn check_peak(c: &Buffer<f32>, a: &Noise<f64>, b: &Noise<f64>) -> Result<()> {
    use peak::{MATRICES, SIDE};
    for (i, found) in c.slice(..peak::SUMS)?.read()?.into_iter().enumerate() {
        let product = i / (SIDE * SIDE);
        let left = a.row(product / MATRICES * SIDE + i / SIDE % SIDE, SIDE);
        let right = b.row(product % MATRICES * SIDE + i % SIDE, SIDE);
        let dot = Dot::new(&left, &right);
        // The same terms are added at every step, so their rounding errors do not cancel.
        let error = (f64::from(found) / peak::STEPS as f64 - dot.sum).abs();
        ensure!(
            error <= 2e-3 * dot.magnitude,
            "wrong result: sum {i} is {found}"
        );
    }
    Ok(())
}
