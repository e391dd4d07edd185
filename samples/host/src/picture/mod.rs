//! Pictures in PNG files, and in the form that filters well: linear light, multiplied by alpha.

mod chunks;

use std::io::{BufWriter, Cursor, ErrorKind, Write};
use std::path::Path;
use std::{fmt, fs};

use anyhow::{Context, Result, anyhow, ensure};
use png::{BitDepth, ColorType, DecodingError, Info, Transformations};

use self::chunks::Chunk;
use crate::{files, memory};

/// A pixel takes 16 bytes, so this is 2 GiB for each copy.
const MOST_PIXELS: usize = 1 << 27;

const SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";

/// The index of alpha in a pixel.
const ALPHA: usize = 3;

/// A picture, and what is needed to write it in the form that it came in.
pub struct Picture {
    /// Its width and its height.
    pub size: [usize; 2],
    /// Red, green, blue and alpha, row by row.
    pub pixels: Vec<[f32; 4]>,
    encoding: Encoding,
    chunks: Vec<Chunk>,
}

/// How a file stores a pixel, once any palette has been looked up.
#[derive(Clone, Copy)]
struct Encoding {
    color_type: ColorType,
    /// Either 8 or 16.
    bit_depth: BitDepth,
}

impl Encoding {
    fn sample_bytes(self) -> usize {
        self.bit_depth as usize / 8
    }

    /// The code of white, and of full alpha.
    fn greatest_code(self) -> usize {
        (1 << self.bit_depth as u32) - 1
    }

    /// The channels of a pixel that its samples hold, in order. Grey is taken from red.
    fn channels(self) -> &'static [usize] {
        match self.color_type {
            ColorType::Grayscale => &[0],
            ColorType::GrayscaleAlpha => &[0, ALPHA],
            ColorType::Rgb | ColorType::Indexed => &[0, 1, 2],
            ColorType::Rgba => &[0, 1, 2, ALPHA],
        }
    }

    fn decode(self, bytes: &[u8]) -> Result<Vec<[f32; 4]>> {
        let width = self.sample_bytes();
        let most = self.greatest_code();
        let linear: Vec<f32> = (0..=most)
            .map(|code| from_srgb(code as f32 / most as f32))
            .collect();
        let pixel = |bytes: &[u8]| {
            let code = |sample: usize| {
                let big_endian = bytes[sample * width..][..width].iter();
                big_endian.fold(0, |high, &low| high << 8 | usize::from(low))
            };
            // The samples that hold red, green and blue, and the code of alpha.
            let (colours, alpha) = match self.color_type {
                ColorType::Grayscale => ([0; 3], most),
                ColorType::GrayscaleAlpha => ([0; 3], code(1)),
                ColorType::Rgb | ColorType::Indexed => ([0, 1, 2], most),
                ColorType::Rgba => ([0, 1, 2], code(ALPHA)),
            };
            let alpha = alpha as f32 / most as f32;
            let [red, green, blue] = colours.map(|sample| linear[code(sample)] * alpha);
            [red, green, blue, alpha]
        };
        memory::collect(bytes.chunks(width * self.channels().len()).map(pixel))
    }

    fn encode(self, pixels: &[[f32; 4]]) -> Result<Vec<u8>> {
        let width = self.sample_bytes();
        let most = self.greatest_code() as f32;
        let channels = self.channels();
        let mut bytes = memory::with_capacity(pixels.len() * channels.len() * width)?;
        for pixel in pixels {
            for &channel in channels {
                let value = match channel {
                    ALPHA => pixel[ALPHA],
                    // With no alpha this is NaN, which becomes zero.
                    _ => to_srgb(pixel[channel] / pixel[ALPHA]),
                };
                let code = (value.clamp(0.0, 1.0) * most).round() as u16;
                bytes.extend(&code.to_be_bytes()[2 - width..]);
            }
        }
        Ok(bytes)
    }
}

/// Refuses a picture that would take too much memory.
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
        let width = 384 / shrink;
        let height = 256 / shrink;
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
        Self {
            size: [width, height],
            pixels: (0..width * height).map(pixel).collect(),
            encoding: Encoding {
                color_type: ColorType::Rgb,
                bit_depth: BitDepth::Eight,
            },
            chunks: Vec::new(),
        }
    }

    /// Reads a PNG file of any kind.
    pub fn read(path: &Path) -> Result<Self> {
        fs::read(path)
            .context("cannot read it")
            .and_then(Self::decode)
            .with_context(|| path.display().to_string())
    }

    fn decode(file: Vec<u8>) -> Result<Self> {
        ensure!(!file.is_empty(), "the file is empty");
        ensure!(
            file.iter().zip(SIGNATURE).all(|(a, b)| a == b),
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
        let encoding = Encoding {
            color_type: frame.color_type,
            bit_depth: frame.bit_depth,
        };
        Ok(Self {
            size: [frame.width as usize, frame.height as usize],
            pixels: encoding.decode(&bytes[..frame.buffer_size()])?,
            encoding,
            chunks,
        })
    }

    /// Writes a PNG file, which appears whole or not at all.
    pub fn write(&self, path: &Path) -> Result<()> {
        let [width, height] = self.size;
        let mut info = Info::with_size(width as u32, height as u32);
        info.color_type = self.encoding.color_type;
        info.bit_depth = self.encoding.bit_depth;
        let bytes = self.encoding.encode(&self.pixels)?;
        files::replace(path, |file| {
            let mut file = BufWriter::new(file);
            let mut writer = png::Encoder::with_info(&mut file, info)?.write_header()?;
            for chunk in &self.chunks {
                writer.write_chunk(chunk.kind, &chunk.data)?;
            }
            writer.write_image_data(&bytes)?;
            writer.finish()?;
            Ok(file.flush()?)
        })
    }
}

impl fmt::Display for Picture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.encoding.color_type {
            ColorType::Grayscale => "grey",
            ColorType::GrayscaleAlpha => "grey with alpha",
            ColorType::Rgb | ColorType::Indexed => "colour",
            ColorType::Rgba => "colour with alpha",
        };
        let [width, height] = self.size;
        let bits = self.encoding.bit_depth as u8;
        write!(f, "{width} x {height}, {bits}-bit {kind}")
    }
}
