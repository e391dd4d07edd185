//! `C = A × B` in `f16`, for any sizes, written for one tile of `C`.
//!
//! `cargo run --release --example matmul [M [N [K]]]`

use spirl::{DeviceKind, Result, prelude::*};

/// A tile that sticks out of its tensor reads zeros there, and writes nothing.
#[kernel]
pub fn matmul(
    #[shape(m, k)] a: Tensor<f16, 2>,
    #[shape(k, n)] b: Tensor<f16, 2>,
    #[shape(m, n)] c: Part<f16, 128, 128>,
) {
    let [row, column] = c.corner();
    let mut sum = Tile::<f32, 128, 128>::zero();
    for p in (0..a.shape()[1]).step_by(64) {
        let left = a.load::<128, 64>([row, p]);
        let right = b.load::<64, 128>([p, column]);
        sum = left.mul_add(right, sum);
    }
    c.store(sum.cast());
}

/// Checks some elements against the host, and gives the seconds that the kernel takes.
pub fn run(device: &Device, [m, n, k]: [usize; 3], repeats: u32) -> Result<f64> {
    let left: Vec<_> = (0..m * k).map(noise).collect();
    let right: Vec<_> = (m * k..(m + n) * k).map(noise).collect();
    let a = device.upload(&left)?;
    let b = device.upload(&right)?;
    let mut c = device.zeros(m * n)?;
    let a = a.tensor([m, k])?;
    // `B` is stored transposed, as a layer's weights are. The kernel does not have to know.
    let b = b.tensor([n, k])?.transpose();

    matmul::launch(device, a, b, c.tensor_mut([m, n])?)?;
    let found = c.read()?;
    for index in (0..m * n).rev().step_by((m * n / 1000) | 1) {
        let row = &left[index / n * k..][..k];
        let column = &right[index % n * k..][..k];
        let terms = row.iter().zip(column).map(|(a, b)| a.to_f64() * b.to_f64());
        let error = found[index].to_f64() - terms.sum::<f64>();
        assert!(
            error.abs() <= 2e-3 * (k as f64).sqrt(),
            "element {index} is wrong"
        );
    }

    let mut launch = || matmul::launch(device, a, b, c.tensor_mut([m, n])?);
    let mut batch = || (0..repeats).try_for_each(|_| launch());
    batch()?; // raises the device's clocks
    Ok(device.time(batch)?.as_secs_f64() / f64::from(repeats))
}

/// A number from -1 to 1 that looks random.
fn noise(index: usize) -> f16 {
    let bits = (index as u32).wrapping_mul(0x9e37_79b9);
    let bits = (bits ^ bits >> 15).wrapping_mul(0x85eb_ca6b) >> 8;
    f16::from_f32(bits as f32 / (1 << 23) as f32 - 1.0)
}

fn main() -> Result<()> {
    let device = Device::best()?;
    let (mut size, repeats) = match device.info().kind {
        DeviceKind::Cpu | DeviceKind::Simulator => (200, 1),
        _ => (4096, 200),
    };
    // A size that is left out is the same as the one before it.
    let mut sizes = std::env::args().skip(1);
    let [m, n, k] = [(); 3].map(|()| {
        if let Some(text) = sizes.next() {
            size = text.parse().expect("a size is a number");
        }
        size
    });

    let seconds = run(&device, [m, n, k], repeats)?;
    let rate = (2 * m * n * k) as f64 / seconds / 1e9;
    println!(
        "{m} × {n} × {k} on {}: {rate:.2} GFLOPS",
        device.info().name
    );
    Ok(())
}
