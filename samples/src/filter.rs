//! The `filter` command: blurs and resizes a picture, in one pass along each axis.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use spirl::image::{Address, Dim2, Image, ImageBuffer, Linear, Rgba32Float};
use spirl::{DeviceKind, prelude::*};
use spirl_sample_host::picture::{self, Picture};

use crate::devices;

/// The blur of a command that asks for nothing.
const DEFAULT_BLUR: f32 = 3.0;

/// More would keep a GPU in one launch for so long that its driver might give up on it.
const MOST_TAPS: f64 = 1e11;

/// A filter of this radius has fewer than 2¹⁶ taps.
const MOST_RADIUS: f32 = 32_000.0;

#[derive(clap::Args)]
#[command(
    after_help = "The output keeps the input's grey or colour, its alpha, and 16 bits if it has \
                  them."
)]
pub struct Options {
    /// The picture [default: a test picture]
    #[arg(value_name = "IN.png")]
    input: Option<PathBuf>,
    /// The standard deviation of a Gaussian blur, in pixels of the output [default: 3, or 0 with
    /// --size]
    #[arg(long, value_name = "PIXELS", value_parser = parse_blur, allow_negative_numbers = true)]
    blur: Option<f32>,
    /// The size of the output [default: the input's]
    #[arg(long, value_name = "WIDTHxHEIGHT", value_parser = parse_size)]
    size: Option<[usize; 2]>,
    /// Where the result goes
    #[arg(short, long, value_name = "OUT.png")]
    output: PathBuf,
}

fn parse_blur(text: &str) -> Result<f32> {
    text.parse()
        .ok()
        .filter(|blur| (0.0..=1000.0).contains(blur))
        .context("expected a number from 0 to 1000")
}

fn parse_size(text: &str) -> Result<[usize; 2]> {
    let parse = || {
        let (width, height) = text.split_once('x')?;
        let size = [width.parse().ok()?, height.parse().ok()?];
        (!size.contains(&0)).then_some(size)
    };
    let size = parse().context("expected two positive numbers, such as 640x480")?;
    picture::check_size(size)?;
    Ok(size)
}

/// Resamples along one axis, with a Gaussian of `sigma` texels of the source, which is cut off at
/// `radius`.
#[kernel(workgroup = [16, 16])]
pub fn convolve(
    from: &Image<Dim2, Rgba32Float>,
    to: &mut Image<Dim2, Rgba32Float>,
    step: [f32; 2],
    sigma: f32,
    radius: i32,
) {
    let [width, height] = to.size();
    let at = global_id();
    if at.x >= width || at.y >= height {
        return;
    }
    let centre = [
        (at.x as f32 + 0.5) / width as f32,
        (at.y as f32 + 0.5) / height as f32,
    ];
    let mut sum = [0.0f32; 4];
    let mut total = 0.0;
    for tap in -radius..=radius {
        let distance = tap as f32;
        let weight = if tap == 0 {
            1.0
        } else {
            (-0.5 * (distance / sigma) * (distance / sigma)).exp()
        };
        let point = [
            centre[0] + distance * step[0],
            centre[1] + distance * step[1],
        ];
        let texel = from.sample(Linear(Address::ClampToEdge), point);
        sum = std::array::from_fn(|channel| sum[channel] + weight * texel[channel]);
        total += weight;
    }
    to.write([at.x, at.y], sum.map(|channel| channel / total));
}

pub fn run(options: &Options, device: &Device, out: &mut impl Write) -> Result<()> {
    let mut picture = match &options.input {
        Some(path) => Picture::read(path)?,
        None if device.info().kind == DeviceKind::Simulator => Picture::test_card(4),
        None => Picture::test_card(1),
    };
    let wanted = options.size.unwrap_or(picture.size);
    let blur = match options.blur {
        Some(blur) => blur,
        None if options.size.is_some() => 0.0,
        None => DEFAULT_BLUR,
    };
    devices::announce(device, out)?;
    writeln!(out, "input:  {picture}")?;

    let mut image = ImageBuffer::upload(device, picture.size, &picture.pixels)?;
    // The axis that shrinks more goes first, which keeps the image between the passes small.
    let is_tall = wanted[0] * picture.size[1] > wanted[1] * picture.size[0];
    for axis in if is_tall { [1, 0] } else { [0, 1] } {
        let scale = picture.size[axis] as f32 / wanted[axis] as f32;
        let mut step = [0.0; 2];
        step[axis] = 1.0 / picture.size[axis] as f32;
        // Shrinking needs a blur of its own, or fine detail would alias.
        let sigma = (blur * scale).hypot(0.5 * (scale * scale - 1.0).max(0.0).sqrt());
        let radius = (3.0 * sigma).ceil();
        picture.size[axis] = wanted[axis];
        let taps = f64::from(2.0 * radius + 1.0) * (picture.size[0] * picture.size[1]) as f64;
        ensure!(
            taps <= MOST_TAPS && radius < MOST_RADIUS,
            "the filter is too wide for this picture; blur or shrink it less"
        );
        let mut next = ImageBuffer::zeros(device, picture.size, 1)?;
        convolve::launch(
            device,
            Grid::threads(picture.size),
            &image,
            &mut next,
            step,
            sigma,
            radius as i32,
        )?;
        image = next;
    }
    picture.pixels = image.read(0)?;
    picture.write(&options.output)?;
    Ok(writeln!(
        out,
        "output: {picture}, with a blur of {blur}, in {}",
        options.output.display()
    )?)
}
