//! The softmax of each row of a matrix, written for one row.
//!
//! `cargo run --release --example softmax [ROWS [COLUMNS]]`

use spirl::{DeviceKind, Result, prelude::*};

/// A workgroup reads its row once, and holds it in registers.
#[kernel]
pub fn softmax(#[each] x: Row<f32>, #[each] y: &mut Row<f32>) {
    let weights = (x - x.max()).map(f32::exp);
    *y = weights * weights.sum().recip();
}

/// Checks some rows against the host, and gives the seconds that the kernel takes.
pub fn run(device: &Device, [rows, columns]: [usize; 2], repeats: u32) -> Result<f64> {
    let xs: Vec<_> = (0..rows * columns).map(noise).collect();
    let x = device.upload(&xs)?;
    let mut y = device.zeros(rows * columns)?;
    let x = x.tensor([rows, columns])?;

    softmax::launch(device, x, y.tensor_mut([rows, columns])?)?;
    let found = y.read()?;
    for row in (0..rows).rev().step_by(rows / 64 + 1) {
        let range = row * columns..(row + 1) * columns;
        let weights = xs[range.clone()].iter().map(|&x| f64::from(x).exp());
        let total: f64 = weights.clone().sum();
        for (weight, &found) in weights.zip(&found[range]) {
            let error = f64::from(found) * total / weight - 1.0;
            assert!(error.abs() < 1e-4, "row {row} is wrong");
        }
    }

    let mut y = y.tensor_mut([rows, columns])?;
    let mut batch = || (0..repeats).try_for_each(|_| softmax::launch(device, x, &mut y));
    batch()?; // raises the device's clocks
    Ok(device.time(batch)?.as_secs_f64() / f64::from(repeats))
}

/// A number from -8 to 8 that looks random.
fn noise(index: usize) -> f32 {
    let bits = (index as u32).wrapping_mul(0x9e37_79b9);
    ((bits ^ bits >> 15).wrapping_mul(0x85eb_ca6b) >> 8) as f32 / (1 << 20) as f32 - 8.0
}

fn main() -> Result<()> {
    let device = Device::best()?;
    let (usual_rows, repeats) = match device.info().kind {
        DeviceKind::Cpu | DeviceKind::Simulator => (32, 2),
        _ => (32_768, 200),
    };
    let mut sizes = std::env::args().skip(1);
    let [rows, columns] = [usual_rows, 4096].map(|usual| {
        let size = sizes.next();
        size.map_or(usual, |text| text.parse().expect("a size is a number"))
    });

    let seconds = run(&device, [rows, columns], repeats)?;
    let bytes = 2 * rows * columns * size_of::<f32>();
    let rate = bytes as f64 / seconds / 1e9;
    let name = &device.info().name;
    println!("{rows} rows of {columns} on {name}: {rate:.2} GB/s");
    Ok(())
}
