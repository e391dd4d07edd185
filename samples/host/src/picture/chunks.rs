//! The chunks of a PNG file that say how to show its pixels, which stay true of a filtered picture.
//!
//! They are copied as bytes, since the `png` crate reads more kinds than it writes.

use anyhow::{Context, Result, ensure};
use png::chunk::ChunkType;
use png::{ColorType, Info, OutputInfo};

/// Colour, then density and position, then Exif data. Drafts of the specification spelt `mDCv` and
/// `cLLi` so.
const KEPT: [&[u8; 4]; 15] = [
    b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"cICP", b"mDCV", b"cLLI", b"mDCv", b"cLLi", b"sBIT",
    b"bKGD", b"pHYs", b"sCAL", b"oFFs", b"eXIf",
];

const SIGNATURE_LEN: usize = 8;

pub struct Chunk {
    pub kind: ChunkType,
    pub data: Vec<u8>,
}

/// The chunks to keep, from a file whose pixels were stored as `source` says and are now as `frame`
/// does.
pub fn kept(file: &[u8], source: &Info<'_>, frame: &OutputInfo) -> Result<Vec<Chunk>> {
    let mut chunks: Vec<Chunk> = Vec::new();
    let mut rest = &file[SIGNATURE_LEN..];
    loop {
        let Stored {
            kind,
            data,
            checksum,
        } = next(&mut rest).context("the file is truncated")?;
        if kind == b"IEND" {
            return Ok(chunks);
        }
        if !KEPT.contains(&kind) || chunks.iter().any(|chunk| &chunk.kind.0 == kind) {
            continue;
        }
        // The decoder passes over such a chunk, which would change the colours without a word.
        let mut crc = flate2::Crc::new();
        crc.update(kind);
        crc.update(data);
        ensure!(
            crc.sum() == checksum,
            "the PNG is damaged: its {} chunk fails its checksum",
            kind.escape_ascii()
        );
        let data = match kind {
            b"sBIT" => significant_bits(data, frame),
            b"bKGD" => background(data, source)
                .context("the PNG is damaged: its bKGD chunk names no colour")?,
            _ => data.to_vec(),
        };
        chunks.push(Chunk {
            kind: ChunkType(*kind),
            data,
        });
    }
}

/// A chunk as a file has it.
struct Stored<'a> {
    kind: &'a [u8; 4],
    data: &'a [u8],
    checksum: u32,
}

/// Takes a chunk from the front.
fn next<'a>(rest: &mut &'a [u8]) -> Option<Stored<'a>> {
    let (len, after) = rest.split_first_chunk()?;
    let (kind, after) = after.split_first_chunk()?;
    let (data, after) = after.split_at_checked(u32::from_be_bytes(*len) as usize)?;
    let (checksum, after) = after.split_first_chunk()?;
    *rest = after;
    Some(Stored {
        kind,
        data,
        checksum: u32::from_be_bytes(*checksum),
    })
}

/// There is a count for each channel, and a transparent colour has become one more.
fn significant_bits(data: &[u8], frame: &OutputInfo) -> Vec<u8> {
    let mut bits = data.to_vec();
    bits.resize(frame.color_type.samples(), frame.bit_depth as u8);
    bits
}

/// The background is stored as a pixel is, so it too loses its palette and gains depth.
fn background(data: &[u8], source: &Info<'_>) -> Option<Vec<u8>> {
    let depth = source.bit_depth as u8;
    match (source.color_type, data) {
        (ColorType::Indexed, &[index]) => {
            let colour = source.palette.as_ref()?.chunks_exact(3).nth(index.into())?;
            Some(colour.iter().flat_map(|&channel| [0, channel]).collect())
        }
        (ColorType::Indexed, _) => None,
        (ColorType::Grayscale, &[_, grey]) if depth < 8 => {
            let white = (1 << depth) - 1;
            Some(vec![0, (grey & white) * (u8::MAX / white)])
        }
        _ => Some(data.to_vec()),
    }
}
