//! The library's dense products.

use anyhow::{Result, ensure};
use spirl::{Buffer, bf16, f16};
use spirl_kernels::{Gemm, GemmInput, GemmOutput};

use super::contest::{Bench, Rival};
use crate::reference::{Noise, spread};

/// Checks entries of `C = A * transpose(B)` at its corners and all over it. `epsilon` is that of
/// `O`.
pub fn check<O: bytemuck::Pod + Into<f64>>(
    c: &Buffer<O>,
    [m, n, k]: [usize; 3],
    [a, b]: [&dyn Fn(usize) -> f64; 2],
    epsilon: f64,
) -> Result<()> {
    for row in spread(m, 12, 1) {
        let found = c.slice(row * n..(row + 1) * n)?.read()?;
        for column in spread(n, 12, row as u64) {
            let terms = (0..k).map(|p| a(row * k + p) * b(column * k + p));
            let (sum, magnitude) = terms.fold((0.0, 0.0), |(sum, magnitude), term| {
                (sum + term, magnitude + term.abs())
            });
            let found = found[column].into();
            // The first term allows for `f32` sums that truncate, as matrix units' do.
            let is_right = (found - sum).abs()
                <= if epsilon == 0.0 {
                    0.0
                } else {
                    1e-5 * magnitude + epsilon * sum.abs()
                };
            ensure!(
                is_right,
                "wrong result: entry [{row}, {column}] is {found}, and should be {sum}"
            );
        }
    }
    Ok(())
}

fn product<T: GemmInput + Into<f64>, O: GemmOutput<T::Sum> + Into<f64>>(
    bench: &mut Bench<'_>,
    name: &str,
    sizes: [usize; 3],
    round: fn(f32) -> T,
    epsilon: f64,
) -> Result<()> {
    if !bench.wants(name) {
        return Ok(());
    }
    let device = bench.device;
    let [m, n, k] = sizes.map(|size| bench.side(size));
    let x = Noise::new(1, m * k, round);
    let y = Noise::new(2, n * k, round);
    let a = x.upload(device)?;
    let b = y.upload(device)?;
    let gemm = Gemm::new(m, n, k).transpose_b(true);
    let ours = Rival::new(
        "spirl",
        (
            2.0 * m as f64 * n as f64 * k as f64,
            if epsilon == 0.0 { "OPS" } else { "FLOPS" },
        ),
        device.zeros::<O>(m * n)?,
        |c| Ok(gemm.launch(device, &a, &b, c)?),
        |c| {
            check(
                c,
                [m, n, k],
                [&|i| x.at(i).into(), &|i| y.at(i).into()],
                epsilon,
            )
        },
    );
    bench.contest(
        name,
        &format!("{m} x {n} x {k}, B stored transposed, any repacking included"),
        &[ours],
    )
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let squares = [1024, 2048, 4096, 8192, 4095].map(|size| (size.to_string(), [size; 3]));
    let skinny = [
        ("wide".into(), [16, 8192, 8192]),
        ("tall".into(), [16384, 64, 4096]),
    ];
    for (name, sizes) in squares.into_iter().chain(skinny) {
        product::<f16, f16>(
            bench,
            &format!("gemm-f16-{name}"),
            sizes,
            f16::from_f32,
            f16::EPSILON.into(),
        )?;
    }
    product::<bf16, bf16>(
        bench,
        "gemm-bf16-4096",
        [4096; 3],
        bf16::from_f32,
        bf16::EPSILON.into(),
    )?;
    product::<i8, i32>(bench, "gemm-i8-4096", [4096; 3], |x| (x * 40.0) as i8, 0.0)?;
    product::<f32, f32>(
        bench,
        "gemm-f32-4096",
        [4096; 3],
        |x| x,
        f32::EPSILON.into(),
    )
}
