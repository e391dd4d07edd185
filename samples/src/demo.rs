//! What the program does with no command: a GEMM that suits the device, checked and timed.

use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use spirl::{Device, f16};
use spirl_kernels::Gemm;
use spirl_measure::square::Factors;
use spirl_measure::timing::{self, Amount, Unit};

use crate::devices;

const SMALLEST: usize = 128;

/// This fills the largest GPUs. Beyond it, the host would only spend longer on the random numbers.
const LARGEST: usize = 4096;

/// A launch that is faster than this is doubled on each axis, and so takes up to half a second.
const BRIEF: Duration = Duration::from_millis(60);

pub fn run(device: &Device, out: &mut impl Write) -> Result<()> {
    devices::announce(device, out)?;
    let size = choose_size(device)?;
    let gemm = Gemm::new(size, size, size).transpose_b(true);
    let factors = Factors::new(size);
    writeln!(out, "GEMM:   {size} x {size} x {size}, f16 with f32 sums")?;
    writeln!(out, "path:   {}", devices::path::<f16>(device))?;

    let a = device.upload(&factors.a)?;
    let b = device.upload(&factors.b)?;
    let mut c = device.zeros::<f32>(size * size)?;
    let mut launch = |_| Ok(gemm.launch(device, &a, &b, &mut c)?);
    let time = timing::medians(device, 1, &mut launch)?[0];
    let checked = factors.check(&c.read()?)?;
    let entries = checked.entries;
    let error = checked.relative_error;
    writeln!(
        out,
        "check:  {entries} entries agree with f64 on the host, to a relative error of {error:.1e}"
    )?;
    let rate = Amount::new(factors.operations(), Unit::FloatOperations).over(time);
    Ok(writeln!(out, "rate:   {rate} ({time:.2?})")?)
}

fn choose_size(device: &Device) -> Result<usize> {
    let mut size = SMALLEST;
    while size < LARGEST {
        let zeros = device.zeros::<f16>(size * size)?;
        let mut c = device.zeros::<f32>(size * size)?;
        let gemm = Gemm::new(size, size, size).transpose_b(true);
        let mut launch = || Ok(gemm.launch(device, &zeros, &zeros, &mut c)?);
        // The first launch compiles.
        timing::batch(device, 1, &mut launch)?;
        if timing::batch(device, 1, &mut launch)? >= BRIEF {
            break;
        }
        size *= 2;
    }
    Ok(size)
}
