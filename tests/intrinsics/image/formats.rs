//! Every format is read, sampled and rounded exactly.

use std::fmt::Debug;

use spirl::{image::*, prelude::*};
use spirl_test_support::native_and_portable;

/// Writes the first of each invocation's three values to `to`. It replaces them with a texel of
/// `from` as it is read and as it is sampled, and with the border.
#[kernel(workgroup = 8)]
fn convert<F: Format>(
    from: &Image<Dim2, F>,
    to: &mut Image<Dim2, F>,
    values: &mut [[F::Value; 3]],
    facts: &mut [u32],
) where
    [F::Value; 3]: Pod,
{
    let i = local_id().x;
    let index = [i % 4, i / 4];
    let point = [(i % 4) as f32 / 4.0 + 0.125, (i / 4) as f32 / 2.0 + 0.25];
    to.write(index, values[i][0]);
    let border = Nearest(Address::ClampToBorder);
    values[i] = [
        from.read(index),
        from.sample(border, point),
        from.sample(border, [point[0] + 2.0, point[1]]),
    ];
    if i == 0 {
        (facts[0], facts[1]) = (from.channel_type() as u32, to.channel_order() as u32);
    }
}

/// The texels of the test's images, which are 4 by 2.
const TEXELS: usize = 8;

/// The values that [`convert`] has for each texel. The last is the border.
const VALUES: usize = 3;

// SPIR-V's numbers for the channel types and orders.
const UNORM8: u32 = 2;
const SINT32: u32 = 9;
const UINT32: u32 = 12;
const FLOAT16: u32 = 13;
const FLOAT32: u32 = 14;
const R: u32 = 0;
const RGBA: u32 = 5;

/// One value of a channel.
#[derive(Clone, Copy)]
struct Case<T, V> {
    stored: T,
    /// What a kernel reads.
    seen: V,
    /// A value that a write must turn into the stored one.
    written: V,
}

/// A case of a format that stores values as they are.
fn unchanged<T: Copy>(value: T) -> Case<T, T> {
    Case {
        stored: value,
        seen: value,
        written: value,
    }
}

fn check_format<F: Format, T: Pod + PartialEq + Debug, V: Pod + Into<f64>>(
    device: &Device,
    channel_type: u32,
    channel_order: u32,
    cases: [Case<T, V>; TEXELS],
) where
    [F::Value; 3]: Pod,
{
    let channels = size_of::<F::Texel>() / size_of::<T>();
    let case = |texel: usize, channel: usize| cases[(texel + 3 * channel) % TEXELS];
    // The case for a channel among all the kernel's values.
    let case_of_value = |at: usize| case(at / (VALUES * channels), at % channels);
    let stored: Vec<T> = (0..TEXELS * channels)
        .map(|at| case(at / channels, at % channels).stored)
        .collect();
    let written: Vec<V> = (0..TEXELS * VALUES * channels)
        .map(|at| case_of_value(at).written)
        .collect();

    let from =
        ImageBuffer::<Dim2, F>::upload(device, [4, 2], bytemuck::cast_slice(&stored)).unwrap();
    let mut to = ImageBuffer::zeros(device, [4, 2], 1).unwrap();
    let mut facts = device.zeros(2).unwrap();
    let mut values = device.upload(bytemuck::cast_slice(&written)).unwrap();
    let grid = Grid::groups(1);
    convert::launch(device, grid, &from, &mut to, &mut values, &mut facts).unwrap();

    let name = std::any::type_name::<F>();
    let texels = to.read(0).unwrap();
    assert_eq!(bytemuck::cast_slice::<_, T>(&texels), stored, "{name}");
    assert_eq!(
        facts.read().unwrap(),
        [channel_type, channel_order],
        "{name}"
    );
    let values = values.read().unwrap();
    // A byte over 255 is not exact.
    let slack = if size_of::<T>() == 1 { 1e-6 } else { 0.0 };
    for (at, &value) in bytemuck::cast_slice::<_, V>(&values).iter().enumerate() {
        let is_border = at / channels % VALUES == VALUES - 1;
        let expected = if is_border {
            0.0
        } else {
            case_of_value(at).seen.into()
        };
        let value: f64 = value.into();
        assert!(
            value == expected || (value - expected).abs() <= slack,
            "{name}, value {at}: {value}, not {expected}"
        );
    }
}

#[test]
fn every_format_is_read_and_rounded_exactly() {
    let unorm = [
        (0, -3.0),
        (0, f32::NAN),
        (255, 7.0),
        (1, 0.0021),
        (0, 0.0019),
        (51, 0.2),
        (128, 0.501),
        (254, 0.998),
    ]
    .map(|(code, written)| Case {
        stored: code,
        seen: code as f32 / 255.0,
        written,
    });
    // 1 + 2⁻¹¹ and 1 + 3·2⁻¹¹ are ties, and a device that truncates would fail the next one.
    let half = [
        1.000_488_3,
        1.001_464_8,
        1.000_9,
        -2.5,
        65504.0,
        1e6,
        0.1,
        0.0,
    ]
    .map(|written| Case {
        stored: f16::from_f32(written),
        seen: f16::from_f32(written).to_f32(),
        written,
    });
    let float = [
        0.1,
        -1e30,
        3.0,
        f32::INFINITY,
        1e-30,
        0.0,
        -7.5,
        16_777_215.0f32,
    ]
    .map(unchanged);
    let unsigned = [
        0,
        1,
        u32::MAX,
        1 << 31,
        0x7fc0_0001,
        77,
        (1 << 24) + 1,
        256u32,
    ]
    .map(unchanged);
    let signed = [0, -1, i32::MIN, i32::MAX, 5, -77, (1 << 24) + 1, 256].map(unchanged);
    native_and_portable(|device| {
        check_format::<R8Unorm, u8, _>(device, UNORM8, R, unorm);
        check_format::<Rgba8Unorm, u8, _>(device, UNORM8, RGBA, unorm);
        check_format::<R16Float, _, _>(device, FLOAT16, R, half);
        check_format::<Rgba16Float, _, _>(device, FLOAT16, RGBA, half);
        check_format::<R32Float, _, _>(device, FLOAT32, R, float);
        check_format::<Rgba32Float, _, _>(device, FLOAT32, RGBA, float);
        check_format::<R32Uint, _, _>(device, UINT32, R, unsigned);
        check_format::<Rgba32Uint, _, _>(device, UINT32, RGBA, unsigned);
        check_format::<R32Sint, _, _>(device, SINT32, R, signed);
        check_format::<Rgba32Sint, _, _>(device, SINT32, RGBA, signed);
    });
}
