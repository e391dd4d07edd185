//! The `bench` command: spirl's kernels beside hand-written shaders, in one process and on the same data.

mod baseline;
mod contest;

use std::io::Write;

use anyhow::{Result, bail, ensure};
use spirl::prelude::{Vector, global_id, kernel};
use spirl::{Device, DeviceKind, Grid, f16};
use spirl_kernels::Gemm;

use crate::devices;
use crate::reference::{Factors, dot, normal};
use baseline::{Baseline, PEAK_GROUPS, PEAK_STEPS};
use contest::Contest;

#[derive(clap::Args)]
#[command(after_help = "The shaders need glslangValidator on PATH.")]
pub struct Options {
    /// Multiply N x N matrices; may be repeated. The copy moves 64 N² bytes, up to 1 GiB
    /// [default: 4096 on a GPU, 256 elsewhere]
    #[arg(long = "size", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=32768))]
    sizes: Vec<u16>,
}

pub fn run(options: &Options, device: &Device, out: &mut impl Write) -> Result<()> {
    let default = [if device.info().kind == DeviceKind::Gpu { 4096 } else { 256 }];
    let sizes = if options.sizes.is_empty() { &default } else { &options.sizes[..] };
    devices::announce(device, out)?;
    sizes.iter().try_for_each(|&size| gemm_contest(device, size.into(), out))?;
    let largest = sizes.iter().fold(0, |largest, &size| largest.max(usize::from(size)));
    copy_contest(device, 64 * largest.min(4096).pow(2), out)?;
    peak_contest(device, out)
}

fn gemm_contest(device: &Device, size: usize, out: &mut impl Write) -> Result<()> {
    let (gemm, factors) = (Gemm::new(size, size, size).transpose_b(true), Factors::new(size));
    let (a, b) = (device.upload(&factors.a)?, device.upload(&factors.b)?);
    Contest::<f16, f16> {
        title: format!("GEMM {size}³, f16, {}", gemm.path::<f16>(device.target())),
        work: (factors.operations(), "FLOPS"),
        ours: Some(("spirl GEMM", &|c| Ok(gemm.launch(device, &a, &b, c)?))),
        baselines: &[Baseline::GemmSubgroup { size }, Baseline::GemmWorkgroup { size }],
        inputs: [&a, &b],
        output_len: size * size,
        check: &|c| factors.check(c, f16::EPSILON.into()).map(drop),
    }
    .run(device, out)
}

#[kernel(workgroup = 256)]
pub fn copy(x: &[u32], y: &mut [u32]) {
    let i = 4 * global_id().x;
    if i < y.len() {
        Vector::<u32, 4>::load(&x[i..]).store(&mut y[i..]);
    }
}

fn copy_contest(device: &Device, bytes: usize, out: &mut impl Write) -> Result<()> {
    let bytes = bytes.min((device.target().limits.workgroup_count[0] as usize).saturating_mul(256 * 16));
    // The period is prime, so that a word from the wrong place shows.
    let period: Vec<u32> = bytemuck::pod_collect_to_vec(&normal(4, bytes.min(2 * 1_000_003)));
    let words: Vec<_> = period.into_iter().cycle().take(bytes / 4).collect();
    let x = device.upload(&words)?;
    Contest::<u32, u32> {
        title: format!("Copy of {} KiB, read + written", bytes as f64 / 1024.0),
        work: (2.0 * bytes as f64, "B/s"),
        ours: Some(("spirl copy", &|y| Ok(copy::launch(device, Grid::threads(bytes / 16), &x, y)?))),
        baselines: &[Baseline::Copy { bytes }],
        inputs: [&x, &x],
        output_len: words.len(),
        check: &|y| match y.iter().zip(&words).position(|(found, expected)| found != expected) {
            Some(word) => bail!("wrong result: word {word} was not copied"),
            None => Ok(()),
        },
    }
    .run(device, out)
}

/// Each of a workgroup's 4 subgroups multiplies 4 tiles of `a` by 4 of `b`, again and again, and stores 16 sums.
fn peak_contest(device: &Device, out: &mut impl Write) -> Result<()> {
    const SUMS: usize = 16 * 256;
    let (a, b, steps) = (normal(5, 4 * 256), normal(6, 4 * 256), PEAK_STEPS as f64);
    let entry = |i: usize| {
        let (tile, row, column) = (i / 256, i / 16 % 16, i % 16);
        dot(&a[tile / 4 * 256 + row * 16..][..16], &b[tile % 4 * 256 + column * 16..][..16])
    };
    let expected: Vec<_> = (0..SUMS).map(entry).collect();
    let check = |c: &[f32]| {
        // The shader leaves room for 8 subgroups in each workgroup.
        for sums in c.chunks(8 * SUMS).flat_map(|group| group.chunks(SUMS).take(4)) {
            for (&found, &(sum, magnitude)) in sums.iter().zip(&expected) {
                // The same terms are added at every step, so their rounding errors do not cancel.
                let right = (f64::from(found) / steps - sum).abs() <= 2e-3 * magnitude;
                ensure!(right, "wrong result: a sum is {found}, and should be {}", sum * steps);
            }
        }
        Ok(())
    };
    Contest {
        title: "Multiplies from registers".into(),
        work: ((PEAK_GROUPS * 4 * SUMS) as f64 * 2.0 * 16.0 * steps, "FLOPS"),
        ours: None,
        baselines: &[Baseline::Peak],
        inputs: [&device.upload(&a)?, &device.upload(&b)?],
        output_len: Baseline::Peak.extents().1 / size_of::<f32>(),
        check: &check,
    }
    .run(device, out)
}
