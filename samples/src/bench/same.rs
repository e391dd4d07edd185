//! What the compiler costs: the algorithms of the hand-written GEMMs in spirl, with and without
//! bounds checks.

use anyhow::Result;
use spirl::{Buffer, Grid, f16};

use super::{
    baseline::{Baseline, PEAK_GROUPS, PEAK_STEPS},
    contest::{Bench, Rival},
    products::check,
    tiled,
};
use crate::reference::Noise;

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let device = bench.device;
    let size = bench.side(4096);
    type Launch = fn(
        &spirl::Device,
        Grid,
        bool,
        &Buffer<f16>,
        &Buffer<f16>,
        &mut Buffer<f16>,
        u32,
        u32,
    ) -> spirl::Result<()>;
    let algorithms: [(_, _, Launch); 2] = [
        (
            "same-subgroup",
            Baseline::GemmSubgroup { size },
            tiled::by_subgroups::launch,
        ),
        (
            "same-workgroup",
            Baseline::GemmWorkgroup { size },
            tiled::by_workgroups::launch,
        ),
    ];
    for (name, baseline, launch) in algorithms {
        if !bench.wants(name) {
            continue;
        }
        let Some(shader) = baseline.load_or_skip(bench, name)? else {
            continue;
        };
        let x = Noise::new(1, size * size, f16::from_f32);
        let y = Noise::new(2, size * size, f16::from_f32);
        let a = &x.upload(device)?;
        let b = &y.upload(device)?;
        let work = (2.0 * (size as f64).powi(3), "FLOPS");
        let is_right = |c: &Buffer<f16>| {
            check(
                c,
                [size; 3],
                [&|i| x.at(i).into(), &|i| y.at(i).into()],
                1e-3,
            )
        };
        let ours = |who, is_checked| {
            let grid = Grid::groups((size / 128).pow(2));
            let side = size as u32;
            let launch =
                move |c: &mut _| Ok(launch(device, grid, is_checked, a, b, c, side, side)?);
            Ok::<_, anyhow::Error>(Rival::new(
                who,
                work,
                device.zeros(size * size)?,
                launch,
                is_right,
            ))
        };
        let theirs = Rival::new(
            baseline.file().0,
            work,
            device.zeros(size * size)?,
            |c| shader.launch(a, b, c),
            is_right,
        );
        let rivals = [
            ours("spirl", true)?,
            ours("spirl, unchecked", false)?,
            theirs,
        ];
        bench.contest(
            name,
            &format!("one algorithm for a GEMM of {size}³, in two languages"),
            &rivals,
        )?;
    }
    peak(bench)
}

/// Each of a workgroup's 4 subgroups multiplies 4 tiles of `a` by 4 of `b`, again and again, and
/// stores 16 sums.
fn peak(bench: &mut Bench<'_>) -> Result<()> {
    const SUMS: usize = 16 * 256;
    let device = bench.device;
    let name = "peak";
    if !bench.wants(name) {
        return Ok(());
    }
    let Some(shader) = Baseline::Peak.load_or_skip(bench, name)? else {
        return Ok(());
    };
    let x = Noise::new(5, 1024, f16::from_f32);
    let y = Noise::new(6, 1024, f16::from_f32);
    let steps = PEAK_STEPS as f64;
    let a = x.upload(device)?;
    let b = y.upload(device)?;
    let is_right = |c: &Buffer<f32>| {
        for (i, found) in c.slice(..SUMS)?.read()?.into_iter().enumerate() {
            let left = i / 1024 * 256 + i / 16 % 16 * 16;
            let right = i / 256 % 4 * 256 + i % 16 * 16;
            let terms = (0..16).map(|p| x.at(left + p).to_f64() * y.at(right + p).to_f64());
            // The same terms are added at every step, so their rounding errors do not cancel.
            let sum = terms.clone().sum::<f64>();
            let slack = 2e-3 * terms.map(f64::abs).sum::<f64>();
            anyhow::ensure!(
                (f64::from(found) / steps - sum).abs() <= slack,
                "wrong result: sum {i} is {found}"
            );
        }
        Ok(())
    };
    let work = ((PEAK_GROUPS * 4 * SUMS) as f64 * 32.0 * steps, "FLOPS");
    let output = Baseline::Peak.extents().1 / 4;
    let theirs = Rival::new(
        "peak.comp",
        work,
        device.zeros(output)?,
        |c| shader.launch(&a, &b, c),
        is_right,
    );
    bench.contest(
        name,
        "multiplies from registers, which is the limit",
        &[theirs],
    )
}
