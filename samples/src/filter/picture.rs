//! Pictures in PNG files, and in the form that filters well: linear light, multiplied by alpha.

use std::io::{BufWriter, Cursor, ErrorKind, Write};
use std::path::Path;
use std::{fmt, fs};

use anyhow::{Context, Result, anyhow, ensure};
use png::{BitDepth, ColorType, DecodingError, Info, Transformations};

use super::chunks::{self, Chunk};
use crate::{files, memory};

/// A pixel takes 16 bytes, so this is 2 GiB for each copy.
const MOST_PIXELS: usize = 1 << 27;

pub struct Picture {
    pub size: [usize; 2],
    pub pixels: Vec<[f32; 4]>,
    /// How to write it: its channels and its depth.
    info: Info<'static>,
    chunks: Vec<Chunk>,
}

pub fn check_size([width, height]: [usize; 2]) -> Result<()> {
    let fits = width
        .checked_mul(height)
        .is_some_and(|pixels| pixels <= MOST_PIXELS);
    ensure!(
        fits,
        "{width} x {height} is more than the {MOST_PIXELS} pixels that this program takes"
    );
    Ok(())
}

fn from_srgb(x: f32) -> f32 {
    if x <= 0.04045 {
        x / 12.92
    } else {
        ((x + 0.055) / 1.055).powf(2.4)
    }
}

fn to_srgb(x: f32) -> f32 {
    if x <= 0.003_130_8 {
        x * 12.92
    } else {
        1.055 * x.powf(1.0 / 2.4) - 0.055
    }
}

fn explain(error: DecodingError) -> anyhow::Error {
    match error {
        DecodingError::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => {
            anyhow!("the file is truncated")
        }
        error => anyhow!("the PNG is damaged: {error}"),
    }
}

impl Picture {
    /// Bars of colour above a chequerboard, under a ring. Each side of 384 x 256 is divided by
    /// `shrink`.
    pub fn test_card(shrink: usize) -> Self {
        let size @ [width, height] = [384 / shrink, 256 / shrink];
        let pixel = |at: usize| {
            let x = at % width * shrink;
            let y = at / width * shrink;
            let [red, green, blue] = match (x as f32 - 192.0).hypot(y as f32 - 128.0) {
                84.0..96.0 => [1.0, 0.2, 0.0],
                _ if y < 128 => [2, 4, 1].map(|bit| f32::from((x / 48) & bit == 0)),
                _ => [((x / 32 + y / 32) % 2) as f32; 3],
            };
            [red, green, blue, 1.0]
        };
        let mut info = Info::default();
        (info.color_type, info.bit_depth) = (ColorType::Rgb, BitDepth::Eight);
        Self {
            size,
            pixels: (0..width * height).map(pixel).collect(),
            info,
            chunks: Vec::new(),
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        fs::read(path)
            .context("cannot read it")
            .and_then(Self::decode)
            .with_context(|| path.display().to_string())
    }

    fn decode(file: Vec<u8>) -> Result<Self> {
        ensure!(!file.is_empty(), "the file is empty");
        ensure!(
            file.iter().zip(b"\x89PNG\r\n\x1a\n").all(|(a, b)| a == b),
            "not a PNG file: it lacks the signature"
        );
        let mut decoder = png::Decoder::new(Cursor::new(&file));
        // A palette becomes colour, a transparent colour becomes alpha, and depths below 8 become
        // 8.
        decoder.set_transformations(Transformations::EXPAND);
        let header = decoder.read_header_info().map_err(explain)?;
        let size = [header.width as usize, header.height as usize];
        check_size(size)?;
        let mut reader = decoder.read_info().map_err(explain)?;
        let mut bytes = memory::zeros(reader.output_buffer_size().context("it is too large")?)?;
        let frame = reader.next_frame(&mut bytes).map_err(explain)?;
        reader.finish().map_err(explain)?;

        let chunks = chunks::kept(&file, reader.info(), &frame)?;
        let mut info = Info::default();
        (info.color_type, info.bit_depth) = (frame.color_type, frame.bit_depth);

        let width = frame.bit_depth as usize / 8;
        let most = (1 << frame.bit_depth as u32) - 1;
        let linear: Vec<f32> = (0..=most)
            .map(|code| from_srgb(code as f32 / most as f32))
            .collect();
        let pixel = |bytes: &[u8]| {
            let code = |channel: usize| {
                bytes[channel * width..][..width]
                    .iter()
                    .fold(0, |high, &low| high << 8 | usize::from(low))
            };
            let (colours, alpha) = match frame.color_type.samples() {
                1 => ([0; 3], most),
                2 => ([0; 3], code(1)),
                3 => ([0, 1, 2], most),
                _ => ([0, 1, 2], code(3)),
            };
            let alpha = alpha as f32 / most as f32;
            let [red, green, blue] = colours.map(|channel| linear[code(channel)] * alpha);
            [red, green, blue, alpha]
        };
        let pixels = memory::collect(
            bytes[..frame.buffer_size()]
                .chunks(width * frame.color_type.samples())
                .map(pixel),
        )?;
        Ok(Self {
            size: [frame.width as usize, frame.height as usize],
            pixels,
            info,
            chunks,
        })
    }

    /// The file appears whole or not at all.
    pub fn write(&self, path: &Path) -> Result<()> {
        let mut info = self.info.clone();
        [info.width, info.height] = self.size.map(|extent| extent as u32);
        let channels: &[usize] =
            [&[0][..], &[0, 3], &[0, 1, 2], &[0, 1, 2, 3]][info.color_type.samples() - 1];
        let width = info.bit_depth as usize / 8;
        let most = ((1 << info.bit_depth as u32) - 1) as f32;
        let mut bytes = memory::with_capacity(self.pixels.len() * channels.len() * width)?;
        for pixel in &self.pixels {
            for &channel in channels {
                // With no alpha this is NaN, which becomes zero.
                let value = if channel == 3 {
                    pixel[3]
                } else {
                    to_srgb(pixel[channel] / pixel[3])
                };
                bytes.extend(
                    &((value.clamp(0.0, 1.0) * most).round() as u16).to_be_bytes()[2 - width..],
                );
            }
        }
        files::replace(path, |file| {
            let mut file = BufWriter::new(file);
            let mut writer = png::Encoder::with_info(&mut file, info)?.write_header()?;
            self.chunks
                .iter()
                .try_for_each(|chunk| writer.write_chunk(chunk.kind, &chunk.data))?;
            writer.write_image_data(&bytes)?;
            writer.finish()?;
            Ok(file.flush()?)
        })
    }
}

impl fmt::Display for Picture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = ["grey", "grey with alpha", "colour", "colour with alpha"]
            [self.info.color_type.samples() - 1];
        write!(
            f,
            "{} x {}, {}-bit {kind}",
            self.size[0], self.size[1], self.info.bit_depth as u8
        )
    }
}
