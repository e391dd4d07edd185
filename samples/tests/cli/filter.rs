//! The `filter` command.

use std::io::Cursor;

use png::chunk::ChunkType;
use png::{BitDepth, ColorType, ColorType::*, Encoder};

use super::Folder;

/// 3 x 3 grey pixels from 10 to 90, in Adam7's order.
const INTERLACED: &[u8] = include_bytes!("interlaced.png");

#[derive(Debug, PartialEq)]
struct Image {
    size: [u32; 2],
    color: ColorType,
    /// The bits in each sample.
    bits: u8,
    bytes: Vec<u8>,
}

fn image(size: [u32; 2], color: ColorType, bits: u8, bytes: &[u8]) -> Image {
    Image {
        size,
        color,
        bits,
        bytes: bytes.into(),
    }
}

impl Folder {
    /// Writes `in.png`. `more` may add to its header.
    fn png(&self, image: &Image, more: impl FnOnce(&mut Encoder<'_, &mut Vec<u8>>)) {
        let mut bytes = Vec::new();
        let [width, height] = image.size;
        let mut encoder = Encoder::new(&mut bytes, width, height);
        encoder.set_color(image.color);
        encoder.set_depth(BitDepth::from_u8(image.bits).unwrap());
        more(&mut encoder);
        encoder
            .write_header()
            .unwrap()
            .write_image_data(&image.bytes)
            .unwrap();
        self.write("in.png", bytes);
    }

    #[track_caller]
    fn filtered(&self, arguments: &str) -> Image {
        self.prints(&format!("filter {arguments} -o out.png"), &["out.png"]);
        let mut reader = png::Decoder::new(Cursor::new(self.read("out.png")))
            .read_info()
            .unwrap();
        let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
        let frame = reader.next_frame(&mut bytes).unwrap();
        Image {
            size: [frame.width, frame.height],
            color: frame.color_type,
            bits: frame.bit_depth as u8,
            bytes,
        }
    }
}

#[test]
fn every_kind_of_png_keeps_its_pixels() {
    let folder = Folder::new();
    for picture in [
        image([2, 2], Grayscale, 8, &[0, 1, 128, 255]),
        image(
            [2, 1],
            GrayscaleAlpha,
            16,
            &[0x12, 0x34, 0x80, 0x01, 0xff, 0xfe, 0xff, 0xff],
        ),
        image([1, 2], Rgba, 8, &[1, 2, 3, 4, 250, 128, 0, 255]),
    ] {
        folder.png(&picture, |_| ());
        assert_eq!(folder.filtered("in.png --blur 0"), picture);
    }
    folder.png(&image([2, 1], Indexed, 2, &[0b0100_0000]), |encoder| {
        encoder.set_palette(&[9, 8, 7, 200, 100, 50]);
        encoder.set_trns(&[77]);
        encoder.set_source_gamma(png::ScaledFloat::from_scaled(55_555));
    });
    assert_eq!(
        folder.filtered("in.png --blur 0"),
        image([2, 1], Rgba, 8, &[200, 100, 50, 255, 9, 8, 7, 77])
    );
    assert!(
        folder
            .read("out.png")
            .windows(8)
            .any(|bytes| bytes == b"gAMA\0\0\xd9\x03")
    );
    folder.write("in.png", INTERLACED);
    assert_eq!(
        folder.filtered("in.png --blur 0"),
        image([3, 3], Grayscale, 8, &[10, 20, 30, 40, 50, 60, 70, 80, 90])
    );
}

/// A chunk as a file has it, up to its checksum.
fn chunk(kind: &[u8; 4], data: &[u8]) -> Vec<u8> {
    [&(data.len() as u32).to_be_bytes(), kind, data].concat()
}

fn find(file: &[u8], part: &[u8]) -> Option<usize> {
    file.windows(part.len()).position(|bytes| bytes == part)
}

/// Two pixels from a palette with a transparent colour, after these chunks.
fn with_chunks(chunks: &[(&[u8; 4], &[u8])]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = Encoder::new(&mut bytes, 2, 1);
    encoder.set_color(Indexed);
    encoder.set_palette(&[9, 8, 7, 200, 100, 50]);
    encoder.set_trns(&[77]);
    let mut writer = encoder.write_header().unwrap();
    for &(&kind, data) in chunks {
        writer.write_chunk(ChunkType(kind), data).unwrap();
    }
    writer.write_image_data(&[0, 1]).unwrap();
    drop(writer);
    bytes
}

#[test]
fn colour_and_density_chunks_are_kept() {
    let folder = Folder::new();
    let same: [(&[u8; 4], &[u8]); 9] = [
        (b"iCCP", b"name\0\0\x78\x9c\x03\0\0\0\0\x01"),
        (b"sRGB", &[1]),
        (b"gAMA", &[0, 1, 0x86, 0xa0]),
        (b"cHRM", &[0, 0, 1, 2].repeat(8)),
        (b"cICP", &[12, 13, 0, 1]),
        (b"mDCV", &[3; 24]),
        (b"cLLI", &[0, 0, 9, 0, 0, 0, 4, 0]),
        (b"pHYs", &[0, 0, 0x0b, 0x13, 0, 0, 0x16, 0x26, 1]),
        (b"eXIf", b"MM\0*\0\0\0\x08\0\0"),
    ];
    folder.write(
        "in.png",
        with_chunks(&[&same[..], &[(b"sBIT", &[5, 6, 5]), (b"bKGD", &[1])]].concat()),
    );
    folder.filtered("in.png --size 3x3");
    let output = folder.read("out.png");
    let converted: [(&[u8; 4], &[u8]); 2] = [
        (b"sBIT", &[5, 6, 5, 8]),
        (b"bKGD", &[0, 200, 0, 100, 0, 50]),
    ];
    for (kind, data) in same.into_iter().chain(converted) {
        let place = find(&output, &chunk(kind, data));
        assert!(
            place.is_some() && place < find(&output, b"IDAT"),
            "{}",
            kind.escape_ascii()
        );
    }

    let mut damaged = folder.read("in.png");
    let place = find(&damaged, b"cICP").unwrap();
    damaged[place + 4] = 1;
    folder.write("in.png", damaged);
    folder.refuses(
        "filter in.png -o new.png",
        &["its cICP chunk fails its checksum"],
    );
}

#[test]
fn light_is_mixed_linearly_and_hidden_colour_not_at_all() {
    let folder = Folder::new();
    // Half of white's light is 188 in sRGB.
    folder.png(&image([2, 1], Grayscale, 1, &[0b1000_0000]), |_| ());
    assert_eq!(folder.filtered("in.png --size 1x1").bytes, [188]);
    assert_eq!(
        folder.filtered("in.png --size 4x1").bytes,
        [255, 225, 137, 0]
    );
    folder.png(
        &image([2, 1], Rgba, 8, &[255, 0, 0, 254, 0, 255, 0, 0]),
        |_| (),
    );
    assert_eq!(folder.filtered("in.png --size 1x1").bytes, [255, 0, 0, 127]);

    // Alpha is linear, so a blurred point shows the weights: 255 e^(-d²/2) / 2.506, on either axis.
    let point: Vec<_> = (0..9)
        .flat_map(|i| [255, if i == 4 { 255 } else { 0 }])
        .collect();
    for size in [[9, 1], [1, 9]] {
        folder.png(&image(size, GrayscaleAlpha, 8, &point), |_| ());
        let blurred = folder.filtered("in.png --blur 1");
        let alpha: Vec<_> = blurred.bytes.chunks(2).map(|pixel| pixel[1]).collect();
        assert_eq!(alpha, [0, 1, 14, 62, 102, 62, 14, 1, 0]);
    }
    let card = folder.filtered("--size 24x16");
    assert_eq!(card.size, [24, 16]);
    assert_eq!(card.color, Rgb);
    assert_eq!(card.bytes[..3], [255; 3]);
}

#[test]
fn a_bad_picture_is_named_and_leaves_no_output() {
    let folder = Folder::new();
    let mut damaged = INTERLACED.to_vec();
    damaged[45] ^= 1;
    let cut = [4, 20, 50, INTERLACED.len() - 12, INTERLACED.len() - 1]
        .map(|len| (&INTERLACED[..len], "truncated"));
    for (bytes, cause) in cut.into_iter().chain([
        (&b""[..], "empty"),
        (b"\xff\xd8\xff\xe0", "not a PNG"),
        (&damaged, "damaged"),
    ]) {
        folder.write("in.png", bytes);
        folder.refuses("filter in.png -o out.png", &["in.png", cause]);
    }
    folder.refuses(
        "filter none.png -o out.png",
        &["none.png", "cannot read it"],
    );
    folder.write("in.png", INTERLACED);
    folder.refuses(
        "filter in.png -o none/out.png",
        &["none/out.png", "folder does not exist"],
    );
    folder.refuses("filter in.png --size 40000x1 -o out.png", &["too large"]);
    for option in [
        "--size 0x4",
        "--size 4",
        "--size 99999x99999",
        "--blur -1",
        "--blur nan",
    ] {
        assert_eq!(
            folder.run(&format!("filter {option} -o out.png")).code,
            Some(2),
            "{option}"
        );
    }
}
