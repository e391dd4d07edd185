//! `y = a * x + y` in `f16`, written for one element.
//!
//! `cargo run --release --example elementwise [LENGTH]`

use spirl::{DeviceKind, Result, prelude::*};

/// The launch gives each invocation enough neighbours to move 16 bytes at a time.
#[kernel]
pub fn axpy(a: f16, #[each] x: &f16, #[each] y: &mut f16) {
    *y = a * *x + *y;
}

/// Checks the kernel against the same function on the host, and gives the seconds that it takes.
pub fn run(device: &Device, len: usize, repeats: u32) -> Result<f64> {
    let a = f16::from_f32(0.25);
    let xs = repeating(len, 251);
    let mut expected = repeating(len, 241);
    let x = device.upload(&xs)?;
    let mut y = device.upload(&expected)?;

    axpy::launch(device, a, &x, &mut y)?;
    for (x, y) in xs.iter().zip(&mut expected) {
        axpy(a, x, y);
    }
    assert!(y.read()? == expected, "the result is wrong");

    let mut batch = || (0..repeats).try_for_each(|_| axpy::launch(device, a, &x, &mut y));
    batch()?; // raises the device's clocks
    Ok(device.time(batch)?.as_secs_f64() / f64::from(repeats))
}

/// Sixteenths from -8 up, so that the results are exact.
fn repeating(len: usize, period: u8) -> Vec<f16> {
    let values = (0..period).map(|i| f16::from_f32(f32::from(i) / 16.0 - 8.0));
    let mut all = values
        .collect::<Vec<_>>()
        .repeat(len / usize::from(period) + 1);
    all.truncate(len);
    all
}

fn main() -> Result<()> {
    let device = Device::best()?;
    let (usual, repeats) = match device.info().kind {
        DeviceKind::Cpu | DeviceKind::Simulator => (1 << 18, 2),
        _ => (1 << 27, 200),
    };
    let argument = std::env::args().nth(1);
    let len = argument.map_or(usual, |text| text.parse().expect("the length is a number"));

    let seconds = run(&device, len, repeats)?;
    let bytes = 3 * len * size_of::<f16>();
    let rate = bytes as f64 / seconds / 1e9;
    println!("{len} elements on {}: {rate:.2} GB/s", device.info().name);
    Ok(())
}
