//! The `filter` command.

use std::io::Cursor;

use png::{BitDepth, ColorType, ColorType::*, Encoder};

use super::Folder;

/// 3 x 3 grey pixels from 10 to 90, in Adam7's order.
const INTERLACED: &[u8] = include_bytes!("interlaced.png");

/// The size, the channels, the bits in each, and the bytes.
type Decoded = ([u32; 2], ColorType, u8, Vec<u8>);

impl Folder {
    fn png(&self, (size, color, bits, data): &Decoded, more: impl FnOnce(&mut Encoder<'_, &mut Vec<u8>>)) {
        let mut bytes = Vec::new();
        let mut encoder = Encoder::new(&mut bytes, size[0], size[1]);
        encoder.set_color(*color);
        encoder.set_depth(BitDepth::from_u8(*bits).unwrap());
        more(&mut encoder);
        encoder.write_header().unwrap().write_image_data(data).unwrap();
        self.write("in.png", bytes);
    }

    #[track_caller]
    fn filtered(&self, arguments: &str) -> Decoded {
        self.prints(&format!("filter {arguments} -o out.png"), &["out.png"]);
        let mut reader = png::Decoder::new(Cursor::new(self.read("out.png"))).read_info().unwrap();
        let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
        let frame = reader.next_frame(&mut bytes).unwrap();
        ([frame.width, frame.height], frame.color_type, frame.bit_depth as u8, bytes)
    }
}

#[test]
fn every_kind_of_png_keeps_its_pixels() {
    let folder = Folder::new();
    for picture in [
        ([2, 2], Grayscale, 8, vec![0, 1, 128, 255]),
        ([2, 1], GrayscaleAlpha, 16, vec![0x12, 0x34, 0x80, 0x01, 0xff, 0xfe, 0xff, 0xff]),
        ([1, 2], Rgba, 8, vec![1, 2, 3, 4, 250, 128, 0, 255]),
    ] {
        folder.png(&picture, |_| ());
        assert_eq!(folder.filtered("in.png --blur 0"), picture);
    }
    folder.png(&([2, 1], Indexed, 2, vec![0b0100_0000]), |encoder| {
        encoder.set_palette(&[9, 8, 7, 200, 100, 50]);
        encoder.set_trns(&[77]);
        encoder.set_source_gamma(png::ScaledFloat::from_scaled(55_555));
    });
    assert_eq!(folder.filtered("in.png --blur 0"), ([2, 1], Rgba, 8, vec![200, 100, 50, 255, 9, 8, 7, 77]));
    assert!(folder.read("out.png").windows(8).any(|bytes| bytes == b"gAMA\0\0\xd9\x03"));
    folder.write("in.png", INTERLACED);
    assert_eq!(folder.filtered("in.png --blur 0"), ([3, 3], Grayscale, 8, (1..=9).map(|i| 10 * i).collect()));
}

#[test]
fn light_is_mixed_linearly_and_hidden_colour_not_at_all() {
    let folder = Folder::new();
    // Half of white's light is 188 in sRGB.
    folder.png(&([2, 1], Grayscale, 1, vec![0b1000_0000]), |_| ());
    assert_eq!(folder.filtered("in.png --size 1x1").3, [188]);
    assert_eq!(folder.filtered("in.png --size 4x1").3, [255, 225, 137, 0]);
    folder.png(&([2, 1], Rgba, 8, vec![255, 0, 0, 254, 0, 255, 0, 0]), |_| ());
    assert_eq!(folder.filtered("in.png --size 1x1").3, [255, 0, 0, 127]);

    // Alpha is linear, so a blurred point shows the weights: 255 e^(-d²/2) / 2.506, on either axis.
    let point = (0..9).flat_map(|i| [255, if i == 4 { 255 } else { 0 }]);
    for size in [[9, 1], [1, 9]] {
        folder.png(&(size, GrayscaleAlpha, 8, point.clone().collect()), |_| ());
        let alpha: Vec<_> = folder.filtered("in.png --blur 1").3.into_iter().skip(1).step_by(2).collect();
        assert_eq!(alpha, [0, 1, 14, 62, 102, 62, 14, 1, 0]);
    }
    let (size, color, _, bytes) = folder.filtered("--size 24x16");
    assert_eq!((size, color, &bytes[..3]), ([24, 16], Rgb, &[255; 3][..]));
}

#[test]
fn a_bad_picture_is_named_and_leaves_no_output() {
    let (folder, mut damaged) = (Folder::new(), INTERLACED.to_vec());
    damaged[45] ^= 1;
    let cut = [4, 20, 50, INTERLACED.len() - 12, INTERLACED.len() - 1].map(|len| (&INTERLACED[..len], "truncated"));
    for (bytes, cause) in
        cut.into_iter().chain([(&b""[..], "empty"), (b"\xff\xd8\xff\xe0", "not a PNG"), (&damaged, "damaged")])
    {
        folder.write("in.png", bytes);
        folder.refuses("filter in.png -o out.png", &["in.png", cause]);
    }
    folder.refuses("filter none.png -o out.png", &["none.png", "cannot read it"]);
    folder.write("in.png", INTERLACED);
    folder.refuses("filter in.png -o none/out.png", &["none/out.png", "folder does not exist"]);
    folder.refuses("filter in.png --size 40000x1 -o out.png", &["too large"]);
    for option in ["--size 0x4", "--size 4", "--size 99999x99999", "--blur -1", "--blur nan"] {
        assert_eq!(folder.run(&format!("filter {option} -o out.png")).0, Some(2), "{option}");
    }
}
