//! The kernels whose limit is the memory's bandwidth. Each takes turns with a plain copy.

use anyhow::{Result, ensure};
use spirl::{
    Buffer,
    num::{E4M3, Minifloat},
    prelude::*,
};
use spirl_kernels::{Gemm, GemmWeights, Q4_0, Q8_0, Transpose};

use super::{
    baseline::Baseline,
    contest::{Bench, Rival},
    numbers, products,
};
use crate::reference::{Noise, spread};

#[kernel(workgroup = 256)]
pub fn copy(x: &[f32], y: &mut [f32]) {
    let i = 4 * global_id().x;
    if i < y.len() {
        Vector::<f32, 4>::load(&x[i..]).store(&mut y[i..]);
    }
}

/// The input that they share: a square of `f32`s, 1 GiB at full size.
struct Input {
    side: usize,
    data: Noise<f32>,
    x: Buffer<f32>,
}

/// Compares some rows of `y` with what `expected` gives for them.
fn check_rows(
    y: &Buffer<f32>,
    columns: usize,
    tolerance: f64,
    expected: impl Fn(usize) -> Vec<f64>,
) -> Result<()> {
    for row in spread(y.len() / columns, 24, 1) {
        let found = y.slice(row * columns..(row + 1) * columns)?.read()?;
        for (column, (found, expected)) in found.into_iter().zip(expected(row)).enumerate() {
            let is_right = (f64::from(found) - expected).abs()
                <= tolerance * (expected.abs() + 1.0 / columns as f64);
            ensure!(
                is_right,
                "wrong result: entry [{row}, {column}] is {found}, and should be {expected}"
            );
        }
    }
    Ok(())
}

impl Input {
    fn row(&self, row: usize, columns: usize) -> Vec<f64> {
        (0..columns)
            .map(|column| self.data.at(row * columns + column).into())
            .collect()
    }

    fn bytes(&self, passes: f64) -> (f64, &'static str) {
        (passes * 4.0 * self.x.len() as f64, "B/s")
    }

    fn is_copied(&self, y: &Buffer<f32>) -> Result<()> {
        check_rows(y, self.side, 0.0, |row| self.row(row, self.side))
    }

    fn copier<'a>(&'a self, device: &'a Device, name: &'a str) -> Result<Rival<'a>> {
        let launch = |y: &mut _| {
            Ok(copy::launch(
                device,
                Grid::threads(self.x.len() / 4),
                &self.x,
                y,
            )?)
        };
        Ok(Rival::new(
            name,
            self.bytes(2.0),
            device.zeros(self.x.len())?,
            launch,
            |y| self.is_copied(y),
        ))
    }

    /// One pass reads the input, and another writes as much.
    fn rival<'a>(
        &'a self,
        device: &Device,
        launch: impl Fn(&mut Buffer<f32>) -> spirl::Result<()> + 'a,
        check: impl Fn(&Buffer<f32>) -> Result<()> + 'a,
    ) -> Result<Rival<'a>> {
        Ok(Rival::new(
            "spirl",
            self.bytes(2.0),
            device.zeros(self.x.len())?,
            move |y| Ok(launch(y)?),
            check,
        ))
    }

    fn run(&self, bench: &mut Bench<'_>, name: &str) -> Result<()> {
        let Self { side, data, x } = self;
        let device = bench.device;
        let side = *side;
        let columns = self.side / 4;
        let gains = Noise::new(7, columns, |x| x);
        let weight = gains.upload(device)?;
        let normalised = |row: usize, is_centred: bool| {
            let row = self.row(row, columns);
            let mean = if is_centred {
                row.iter().sum::<f64>() / columns as f64
            } else {
                0.0
            };
            let deviation = (row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / columns as f64
                + 1e-5)
                .sqrt();
            // The bias is the weight again.
            (0..columns)
                .map(|i| {
                    ((row[i] - mean) / deviation + f64::from(is_centred)) * f64::from(gains.at(i))
                })
                .collect()
        };
        // A sum of n normal numbers is about √n, and so are its rounding errors, in units of the
        // last place.
        let slack = 1e-4 * (x.len() as f64).sqrt();
        let (title, ours) = match name {
            "copy" => {
                let Some(shader) =
                    (Baseline::Copy { bytes: 4 * x.len() }).load_or_skip(bench, name)?
                else {
                    return bench.contest(
                        name,
                        "read and written",
                        &[self.copier(device, "spirl")?],
                    );
                };
                let output = device.zeros(x.len())?;
                let launch = |y: &mut _| shader.launch(x, x, y);
                let theirs = Rival::new("copy.comp", self.bytes(2.0), output, launch, |y| {
                    self.is_copied(y)
                });
                return bench.contest(
                    name,
                    "read and written",
                    &[self.copier(device, "spirl")?, theirs],
                );
            }
            "transpose" => {
                let expected = move |row| {
                    (0..side)
                        .map(|column| data.at(column * side + row).into())
                        .collect()
                };
                let launch = move |y: &mut _| Transpose::new(side, side).launch(device, x, y);
                (
                    format!("{side} x {side}"),
                    self.rival(device, launch, move |y| check_rows(y, side, 0.0, expected))?,
                )
            }
            "sum" => {
                let is_right = |y: &Buffer<f32>| {
                    let found = f64::from(y.read()?[0]);
                    let expected = data.sum_before(x.len());
                    ensure!(
                        (found - expected).abs() <= slack,
                        "wrong result: the sum is {found}, not {expected}"
                    );
                    Ok(())
                };
                let launch = |y: &mut _| Ok(spirl_kernels::reduce(device, combine::Sum, x, y)?);
                (
                    x.len().to_string(),
                    Rival::new("spirl", self.bytes(1.0), device.zeros(1)?, launch, is_right),
                )
            }
            "scan" => {
                let is_right = |y: &Buffer<f32>| {
                    for at in spread(y.len(), 24, 1) {
                        let found = f64::from(y.slice(at..=at)?.read()?[0]);
                        let expected = data.sum_before(at + 1);
                        let is_right = (found - expected).abs() <= slack + 2e-5 * expected.abs();
                        ensure!(
                            is_right,
                            "wrong result: sum {at} is {found}, not {expected}"
                        );
                    }
                    Ok(())
                };
                (
                    x.len().to_string(),
                    self.rival(
                        device,
                        |y| spirl_kernels::inclusive_sum(device, x, y),
                        is_right,
                    )?,
                )
            }
            "round-e4m3" => {
                let expected = move |row| {
                    self.row(row, side)
                        .iter()
                        .map(|&x| E4M3::from_f32(x as f32).to_f32().into())
                        .collect()
                };
                let launch = |y: &mut _| {
                    numbers::round::launch(
                        device,
                        Grid::threads(x.len() / 4),
                        Minifloat::E4M3,
                        x,
                        y,
                    )
                };
                (
                    x.len().to_string(),
                    self.rival(device, launch, move |y| check_rows(y, side, 0.0, expected))?,
                )
            }
            "softmax" => {
                let expected = move |row| {
                    let powers: Vec<_> = self.row(row, columns).into_iter().map(f64::exp).collect();
                    let total: f64 = powers.iter().sum();
                    powers.into_iter().map(|power| power / total).collect()
                };
                let launch = move |y: &mut _| spirl_kernels::softmax(device, columns, x, y);
                let ours = self.rival(device, launch, move |y| {
                    check_rows(y, columns, 1e-5, expected)
                })?;
                (format!("{} x {columns}", 4 * side), ours)
            }
            _ => {
                let launch = |y: &mut _| match name {
                    "layer-norm" => spirl_kernels::layer_norm(device, 1e-5, x, &weight, &weight, y),
                    _ => spirl_kernels::rms_norm(device, 1e-5, x, &weight, y),
                };
                let is_right = |y: &_| {
                    check_rows(y, columns, 1e-2, |row| {
                        normalised(row, name == "layer-norm")
                    })
                };
                (
                    format!("{} x {columns}", 4 * side),
                    self.rival(device, launch, is_right)?,
                )
            }
        };
        bench.contest(
            name,
            &format!("{title} of f32"),
            &[ours, self.copier(device, "copy")?],
        )
    }

    fn encode(&self, bench: &mut Bench<'_>, name: &str) -> Result<()> {
        let device = bench.device;
        let groups = self.x.len() / 2048;
        let launch = |y: &mut _| {
            Ok(numbers::encode::launch(
                device,
                Grid::groups(groups),
                Minifloat::E4M3,
                &self.x,
                y,
            )?)
        };
        let is_right = |y: &Buffer<u32>| {
            spread(y.len(), 100, 1).try_for_each(|i| {
                let expected =
                    std::array::from_fn(|j| E4M3::from_f32(self.data.at(4 * i + j)).to_bits());
                ensure!(
                    y.slice(i..=i)?.read()? == [u32::from_le_bytes(expected)],
                    "wrong result in word {i}"
                );
                Ok(())
            })
        };
        let ours = Rival::new(
            "spirl",
            self.bytes(1.25),
            device.zeros(groups * 512)?,
            launch,
            is_right,
        );
        bench.contest(
            name,
            &format!("{} of f32 to bytes", self.x.len()),
            &[ours, self.copier(device, "copy")?],
        )
    }

    /// `pack` makes one `W` of the next weights, and `weight` reads one of them back.
    fn matrix_vector<W: GemmWeights<f16>>(
        &self,
        bench: &mut Bench<'_>,
        name: &str,
        block: usize,
        pack: impl Fn(&[f32; 32]) -> W,
        weight: impl Fn(W, usize) -> f32,
    ) -> Result<()> {
        let device = bench.device;
        let [n, k] = [2 * self.side, self.side];
        let make = |index| pack(&std::array::from_fn(|i| self.data.at(index * block + i)));
        let weights = Noise::of(n * k / block, 65_537, make);
        let vector = Noise::new(8, k, f16::from_f32);
        let a = vector.upload(device)?;
        let b = weights.upload(device)?;
        let gemm = Gemm::new(1, n, k).transpose_b(true);
        let factors: [&dyn Fn(usize) -> f64; 2] = [&|i| vector.at(i).into(), &|i| {
            weight(weights.at(i / block), i % block).into()
        }];
        let ours = Rival::new(
            "spirl",
            ((b.len() * size_of::<W>()) as f64, "B/s"),
            device.zeros::<f32>(n)?,
            |c| Ok(gemm.launch(device, &a, &b, c)?),
            |c| products::check(c, [1, n, k], factors, 1e-6),
        );
        bench.contest(
            name,
            &format!("{n} x {k} weights times a vector"),
            &[ours, self.copier(device, "copy")?],
        )
    }
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let names = [
        "copy",
        "transpose",
        "sum",
        "scan",
        "softmax",
        "layer-norm",
        "rms-norm",
        "round-e4m3",
    ];
    let names = names
        .into_iter()
        .chain(["matvec-q4", "matvec-q8", "matvec-f16", "encode-e4m3"]);
    let wanted: Vec<_> = names.filter(|name| bench.wants(name)).collect();
    if wanted.is_empty() {
        return Ok(());
    }
    let side = bench.side(16384).next_multiple_of(64);
    let data = Noise::new(4, side * side, |x| x);
    let input = Input {
        side,
        x: data.upload(bench.device)?,
        data,
    };
    wanted.into_iter().try_for_each(|name| match name {
        "matvec-q4" => input.matrix_vector(bench, name, 32, Q4_0::quantise, |block, i| {
            block.dequantise()[i]
        }),
        "matvec-q8" => input.matrix_vector(bench, name, 32, Q8_0::quantise, |block, i| {
            block.dequantise()[i]
        }),
        "matvec-f16" => input.matrix_vector(
            bench,
            name,
            1,
            |next| f16::from_f32(next[0]),
            |weight, _| weight.into(),
        ),
        "encode-e4m3" => input.encode(bench, name),
        _ => input.run(bench, name),
    })
}
