//! The `quantise` command: what each number format would do to the tensors of a model.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use plotters::prelude::*;
use safetensors::tensor::TensorView;
use spirl::num::{E8M0, Fixed, Minifloat};
use spirl::prelude::*;

use crate::array::ElementType;
use crate::files::{self, Format};
use crate::{devices, memory};

#[derive(clap::Args)]
pub struct Options {
    #[arg(value_name = "FILE.safetensors")]
    model: PathBuf,
    /// Where the plot of error against bits goes
    #[arg(short, long, value_name = "PLOT.svg")]
    output: PathBuf,
}

/// The elements that share a scale, as in the Open Compute Project's microscaling formats.
const BLOCK: usize = 32;

/// How a tensor is stored.
#[derive(DeviceType, Clone, Copy)]
pub enum Scheme {
    Plain(Minifloat),
    /// One `f32` scale takes the tensor's largest element to the format's.
    Scaled(Minifloat),
    /// Each block has a power of two for its scale.
    Blocks(Minifloat),
    IntegerBlocks,
}

fn schemes() -> [(&'static str, Scheme, f64); 10] {
    let ieee = |exponent, mantissa| {
        Scheme::Plain(Minifloat::ieee(exponent, mantissa).expect("it is narrower than f32"))
    };
    [
        ("f16", ieee(5, 10)),
        ("bf16", ieee(8, 7)),
        ("e5m6", ieee(5, 6)),
        ("E4M3", Scheme::Scaled(Minifloat::E4M3)),
        ("E5M2", Scheme::Scaled(Minifloat::E5M2)),
        ("MXINT8", Scheme::IntegerBlocks),
        ("MXE4M3", Scheme::Blocks(Minifloat::E4M3)),
        ("MXE2M3", Scheme::Blocks(Minifloat::E2M3)),
        ("MXE3M2", Scheme::Blocks(Minifloat::E3M2)),
        ("MXE2M1", Scheme::Blocks(Minifloat::E2M1)),
    ]
    .map(|(name, scheme)| match scheme {
        Scheme::Plain(format) | Scheme::Scaled(format) => (name, scheme, format.bits().into()),
        Scheme::Blocks(format) => (name, scheme, f64::from(format.bits()) + 8.0 / BLOCK as f64),
        Scheme::IntegerBlocks => (name, scheme, 8.0 + 8.0 / BLOCK as f64),
    })
}

/// The greatest power of two that is not above `x`.
#[device]
fn binade(x: f32) -> f32 {
    f32::from_bits(x.to_bits() & 0x7f80_0000)
}

/// Each invocation takes a block, and sums its squared errors in units of `largest`, the tensor's
/// greatest magnitude.
#[kernel(workgroup = 64)]
pub fn measure(#[comptime] scheme: Scheme, x: &[f32], largest: f32, errors: &mut [f32]) {
    let Some(error) = errors.get_mut(global_id().x) else {
        return;
    };
    let block = &x[global_id().x * BLOCK..x.len().min((global_id().x + 1) * BLOCK)];
    let most = binade(block.iter().fold(0.0, |most: f32, x| most.max(x.abs())));
    // A device may flush a subnormal scale.
    let power = |x: f32| E8M0::from_f32_saturating(x.max(f32::MIN_POSITIVE)).to_f32();
    let scale = match scheme {
        Scheme::Plain(_) => 1.0,
        Scheme::Scaled(format) => (largest / format.max_value()).max(f32::MIN_POSITIVE),
        Scheme::Blocks(format) => power(most / binade(format.max_value())),
        Scheme::IntegerBlocks => power(most),
    };
    let round = |x: f32| match scheme {
        Scheme::Plain(format) | Scheme::Scaled(format) | Scheme::Blocks(format) => {
            format.decode(format.encode_saturating(x))
        }
        Scheme::IntegerBlocks => Fixed::<8, 2>::from_f32(x).to_f32(),
    };
    // The difference comes first: a rounded element may be beyond `f32`, as for a mask of
    // `f32::MIN`.
    *error = block
        .iter()
        .map(|&x| ((round(x / scale) - x / scale) * scale / largest).powi(2))
        .sum();
}

/// The elements of a tensor of floats, and none of any other.
fn floats(tensor: &TensorView<'_>) -> Result<Vec<f32>> {
    if !files::tensors::element_type(tensor).is_some_and(ElementType::is_float) {
        return Ok(Vec::new());
    }
    memory::collect(
        files::tensors::array(tensor)?
            .values()
            .map(|value| value.to_f64() as f32),
    )
}

pub fn run(options: &Options, device: &Device, out: &mut impl Write) -> Result<()> {
    let name = || options.model.display().to_string();
    let (format, bytes) = files::load(&options.model).with_context(name)?;
    ensure!(
        format == Format::Safetensors,
        "{}: it is a {} file, and must be .safetensors",
        name(),
        format.name()
    );
    let mut tensors = files::tensors::open(&bytes).with_context(name)?.tensors();
    tensors.sort_by(|a, b| a.0.cmp(&b.0));
    devices::announce(device, out)?;
    writeln!(
        out,
        "The norm of the error over that of the tensor:\n{}",
        schemes().map(|it| format!("{:>8} ", it.0)).concat()
    )?;
    let mut row = |errors: [f64; 10], norm: f64, label: &str| {
        writeln!(
            out,
            "{} {label}",
            errors
                .map(|error| format!("{:8.1e} ", (error / norm).sqrt()))
                .concat()
        )
    };

    let mut all_errors = [0.0; 10];
    let mut all_norms = 0.0;
    let mut skipped = 0;
    for (label, tensor) in &tensors {
        let mut label = label.escape_debug().to_string();
        let mut values = floats(tensor).with_context(|| format!("{}: tensor `{label}`", name()))?;
        // A mask's -inf has no relative error. Zero adds to no sum and sets no scale, and keeps the
        // blocks in place.
        let left_out = values.iter().filter(|x| !x.is_finite()).count();
        if left_out > 0 {
            values
                .iter_mut()
                .filter(|x| !x.is_finite())
                .for_each(|x| *x = 0.0);
            label += &format!(" (without {left_out} not finite in f32)");
        }
        let largest = values.iter().fold(0.0, |most: f32, x| most.max(x.abs()));
        if !largest.is_normal() {
            skipped += 1;
            continue;
        }
        let x = device.upload(&values)?;
        let mut blocks = device.zeros(values.len().div_ceil(BLOCK))?;
        let mut errors = [0.0; 10];
        let norm = values.iter().map(|&x| f64::from(x).powi(2)).sum();
        for ((error, total), (_, scheme, _)) in
            errors.iter_mut().zip(&mut all_errors).zip(schemes())
        {
            measure::launch(
                device,
                Grid::threads(blocks.len()),
                scheme,
                &x,
                largest,
                &mut blocks,
            )?;
            *error =
                blocks.read()?.into_iter().map(f64::from).sum::<f64>() * f64::from(largest).powi(2);
            *total += *error;
        }
        all_norms += norm;
        row(errors, norm, &label)?;
    }
    ensure!(
        all_norms > 0.0,
        "{}: it has no tensor of floats that are finite and not all zero",
        name()
    );
    row(
        all_errors,
        all_norms,
        &format!("(all together; {skipped} of zeros, masks or other types left out)"),
    )?;
    let picture = plot(all_errors.map(|error| (error / all_norms).sqrt()))?;
    files::replace(&options.output, |file| {
        Ok(file.write_all(picture.as_bytes())?)
    })
}

/// A format that holds the tensors exactly has no place on a logarithmic axis, and is drawn at its
/// foot.
fn plot(errors: [f64; 10]) -> Result<String> {
    let mut text = String::new();
    let least = errors
        .into_iter()
        .filter(|&error| error > 0.0)
        .fold(1e-3, f64::min)
        / 3.0;
    let area = SVGBackend::with_string(&mut text, (720, 480)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut builder = ChartBuilder::on(&area);
    builder
        .margin(16)
        .x_label_area_size(40)
        .y_label_area_size(60);
    let mut chart = builder.build_cartesian_2d(3.0..19.0, (least..1.0).log_scale())?;
    let mut mesh = chart.configure_mesh();
    mesh.max_light_lines(0)
        .y_label_formatter(&|error| format!("{error:.0e}"));
    mesh.x_desc("bits for each element")
        .y_desc("relative error")
        .draw()?;
    chart.draw_series(
        schemes()
            .into_iter()
            .zip(errors)
            .map(|((name, _, bits), error)| {
                let label = if error == 0.0 {
                    format!("{name}, exact")
                } else {
                    name.into()
                };
                let point = EmptyElement::at((bits, error.max(least)))
                    + Circle::new((0, 0), 4, BLUE.filled());
                point + Text::new(label, (7, -12), ("sans-serif", 14))
            }),
    )?;
    area.present()?;
    drop((chart, area));
    Ok(text)
}
