//! The `quantise` command: what each number format would do to the tensors of a model.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use plotters::prelude::*;
use spirl::num::{E8M0, Fixed, Minifloat};
use spirl::prelude::*;
use spirl_sample_host::files;
use spirl_sample_host::weights::{self, Model, Weights};

use crate::devices;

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

impl Scheme {
    /// The bits for each element, with its share of its block's scale.
    fn bits(self) -> f64 {
        let scale = 8.0 / BLOCK as f64;
        match self {
            Self::Plain(format) | Self::Scaled(format) => format.bits().into(),
            Self::Blocks(format) => f64::from(format.bits()) + scale,
            Self::IntegerBlocks => 8.0 + scale,
        }
    }
}

const SCHEME_COUNT: usize = 10;

/// The schemes that are compared, with their names.
fn schemes() -> [(&'static str, Scheme); SCHEME_COUNT] {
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

/// The squared errors of each scheme on some tensors.
#[derive(Default)]
struct Errors {
    by_scheme: [f64; SCHEME_COUNT],
    /// The sum of the squares of the tensors' own elements.
    sum_of_squares: f64,
}

impl Errors {
    fn measure(device: &Device, weights: &Weights) -> Result<Self> {
        let largest = weights.largest;
        let x = device.upload(&weights.values)?;
        let mut blocks = device.zeros(x.len().div_ceil(BLOCK))?;
        let grid = Grid::threads(blocks.len());
        let mut by_scheme = [0.0; SCHEME_COUNT];
        for (error, (_, scheme)) in by_scheme.iter_mut().zip(schemes()) {
            measure::launch(device, grid, scheme, &x, largest, &mut blocks)?;
            *error = weights::sum(&blocks.read()?) * f64::from(largest).powi(2);
        }
        Ok(Self {
            by_scheme,
            sum_of_squares: weights.sum_of_squares,
        })
    }

    fn add(&mut self, other: &Self) {
        for (total, error) in self.by_scheme.iter_mut().zip(other.by_scheme) {
            *total += error;
        }
        self.sum_of_squares += other.sum_of_squares;
    }

    /// The norm of each scheme's errors, over that of the tensors.
    fn relative(&self) -> [f64; SCHEME_COUNT] {
        self.by_scheme
            .map(|error| (error / self.sum_of_squares).sqrt())
    }

    fn write_row(&self, label: &str, out: &mut impl Write) -> Result<()> {
        let cells = self.relative().map(|error| format!("{error:8.1e} "));
        Ok(writeln!(out, "{} {label}", cells.concat())?)
    }
}

pub fn run(options: &Options, device: &Device, out: &mut impl Write) -> Result<()> {
    let file = || options.model.display().to_string();
    let model = Model::read(&options.model).with_context(file)?;
    let tensors = model.tensors().with_context(file)?;
    devices::announce(device, out)?;
    let titles = schemes().map(|(name, _)| format!("{name:>8} "));
    writeln!(out, "The norm of the error over that of the tensor:")?;
    writeln!(out, "{}", titles.concat())?;

    let mut total = Errors::default();
    let mut skipped = 0;
    for tensor in &tensors {
        let weights = tensor.weights().with_context(file)?;
        if !weights.largest.is_normal() {
            skipped += 1;
            continue;
        }
        let mut label = tensor.name.escape_debug().to_string();
        if weights.not_finite > 0 {
            label += &format!(" (without {} not finite in f32)", weights.not_finite);
        }
        let errors = Errors::measure(device, &weights)?;
        errors.write_row(&label, out)?;
        total.add(&errors);
    }
    ensure!(
        total.sum_of_squares > 0.0,
        "{}: it has no tensor of floats that are finite and not all zero",
        file()
    );
    let label = format!("(all together; {skipped} of zeros, masks or other types left out)");
    total.write_row(&label, out)?;
    let svg = plot(total.relative())?;
    files::replace(&options.output, |file| Ok(file.write_all(svg.as_bytes())?))
}

/// Draws error against bits, as SVG. A format that holds the tensors exactly has no place on a
/// logarithmic axis, and is drawn at its foot.
fn plot(errors: [f64; SCHEME_COUNT]) -> Result<String> {
    let mut text = String::new();
    let inexact = errors.into_iter().filter(|&error| error > 0.0);
    let least = inexact.fold(1e-3, f64::min) / 3.0;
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
    for ((name, scheme), error) in schemes().into_iter().zip(errors) {
        let label = if error == 0.0 {
            format!("{name}, exact")
        } else {
            name.into()
        };
        let point = EmptyElement::at((scheme.bits(), error.max(least)))
            + Circle::new((0, 0), 4, BLUE.filled())
            + Text::new(label, (7, -12), ("sans-serif", 14));
        chart.draw_series([point])?;
    }
    area.present()?;
    // Both borrow the text.
    drop(chart);
    drop(area);
    Ok(text)
}
