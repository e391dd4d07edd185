//! Sampling: the checks that every target makes, and the portable filter, which follows Vulkan's
//! equations.
//!
//! Fast maths may drop the checks on floats, so it is the integers that keep a tap inside its
//! level.

use spirl_macros::{DeviceType, device};
use spirl_targets::image::{Address, Header, Shape};
use spirl_trace::intrinsic::arguments::ImageOp;

use super::{
    cube,
    texel::{axes, behind, check_index, fetch, is_native, native, shape},
};

/// How a sample chooses its level.
#[derive(DeviceType, Clone, Copy)]
pub enum Lod {
    First,
    Level(f32),
    Gradients([f32; 3], [f32; 3]),
}

#[device]
fn is_finite([x, y, z]: [f32; 3]) -> bool {
    x.is_finite() & y.is_finite() & z.is_finite()
}

/// Checks a sample's arguments, and then takes it by the driver's instruction or by the portable
/// filter. `at` is the point and the layer.
#[device]
pub fn sample(
    image: &Header,
    is_linear: bool,
    address: Address,
    at: ([f32; 3], usize),
    lod: Lod,
) -> [u32; 4] {
    let (point, layer) = at;
    assert!(
        is_finite(point),
        "an image was sampled at a point that is not finite"
    );
    match shape(image) {
        Shape::Dim1Array | Shape::Dim2Array => {
            check_index(layer < image.size[axes(image)] as usize)
        }
        Shape::Cube => assert!(
            point != [0.0; 3],
            "a cube was sampled in the direction zero"
        ),
        _ => {}
    }
    let address = if shape(image) == Shape::Cube {
        Address::ClampToEdge
    } else {
        address
    };
    let layer = layer as u32;
    let last = (image.levels - 1) as f32;
    // The operands that every sampling instruction starts with, in the order that the compiler
    // reads.
    let common = (is_linear, address, point, layer as f32);
    let level = match lod {
        Lod::First if is_native(image, ImageOp::Sample) => {
            return native(image, ImageOp::Sample, image.handle, common);
        }
        Lod::First => return in_level(image, is_linear, address, point, layer),
        Lod::Level(level) => {
            assert!(
                !level.is_nan(),
                "an image was sampled at a level that is NaN"
            );
            if is_native(image, ImageOp::SampleLevel) {
                let handle = image.handle;
                let level = level.max(0.0).min(last);
                return native(image, ImageOp::SampleLevel, handle, (common, level));
            }
            level
        }
        Lod::Gradients(dx, dy) => {
            assert!(
                is_finite(dx) & is_finite(dy),
                "an image was sampled with a gradient that is not finite"
            );
            if is_native(image, ImageOp::SampleGrad) {
                return native(image, ImageOp::SampleGrad, image.handle, (common, dx, dy));
            }
            let longer = squared_span(image, point, dx).max(squared_span(image, point, dy));
            // Halving the logarithm takes the square root.
            0.5 * longer.max(1.0).log2()
        }
    };

    let level = level.max(0.0).min(last);
    if !is_linear {
        let nearest = nth(image, (level - 0.5).ceil() as u32);
        return in_level(nearest, false, address, point, layer);
    }
    // The linear filter blends the two levels round the one asked for.
    let first = level as u32;
    let fraction = level - level.floor();
    let mut sum = [0.0; 4];
    for step in 0..1 + (fraction > 0.0) as u32 {
        let weight = if step == 0 { 1.0 - fraction } else { fraction };
        sum = add(
            sum,
            weight,
            in_level(nth(image, first + step), true, address, point, layer),
        );
    }
    sum.map(f32::to_bits)
}

/// A later level, or the last one if there are too few.
#[device]
fn nth(image: &Header, level: u32) -> &Header {
    let level = level.min(image.levels - 1) as usize;
    behind(image, level * size_of::<Header>())
}

/// The square of the number of texels of the first level that a gradient crosses.
#[device]
fn squared_span(image: &Header, point: [f32; 3], gradient: [f32; 3]) -> f32 {
    let gradient = if shape(image) == Shape::Cube {
        cube::on_face(point, gradient)
    } else {
        gradient
    };
    let mut sum = 0.0;
    #[unroll]
    for axis in 0..axes(image) {
        let texels = gradient[axis] * image.size[axis] as f32;
        sum += texels * texels;
    }
    sum
}

/// Adds a weighted texel. With no weight it counts for nothing, even if it is infinite.
#[device]
pub fn add(sum: [f32; 4], weight: f32, texel: [u32; 4]) -> [f32; 4] {
    if weight > 0.0 {
        std::array::from_fn(|channel| sum[channel] + weight * f32::from_bits(texel[channel]))
    } else {
        sum
    }
}

/// The first texel that a coordinate from about 0 to 1 takes from, and the weight of the next.
#[device]
pub fn locate(coordinate: f32, extent: u32, is_linear: bool) -> (i32, f32) {
    let position = coordinate * extent as f32 - if is_linear { 0.5 } else { 0.0 };
    (position.floor() as i32, position - position.floor())
}

/// Filters within one level. The linear filter weighs the texel at each corner round the point.
#[device]
fn in_level(
    image: &Header,
    is_linear: bool,
    address: Address,
    point: [f32; 3],
    layer: u32,
) -> [u32; 4] {
    if shape(image) == Shape::Cube {
        return cube::in_level(image, is_linear, point);
    }
    let mut first = [0i32; 3];
    let mut fractions = [0.0f32; 3];
    #[unroll]
    for axis in 0..axes(image) {
        // Each of these is exact, and leaves a coordinate whose texel fits in an integer.
        let coordinate = match address {
            Address::Repeat => point[axis] - point[axis].trunc(),
            Address::MirroredRepeat => point[axis] - 2.0 * (0.5 * point[axis]).trunc(),
            _ => point[axis].clamp(-1.0, 2.0),
        };
        (first[axis], fractions[axis]) = locate(coordinate, image.size[axis], is_linear);
    }
    if !is_linear {
        return tap(image, address, first, layer);
    }
    let mut sum = [0.0; 4];
    for corner in 0..1i32 << axes(image) {
        let mut index = first;
        let mut weight = 1.0;
        #[unroll]
        for axis in 0..axes(image) {
            let step = (corner >> axis) & 1;
            index[axis] += step;
            weight *= if step == 0 {
                1.0 - fractions[axis]
            } else {
                fractions[axis]
            };
        }
        sum = add(sum, weight, tap(image, address, index, layer));
    }
    sum.map(f32::to_bits)
}

/// The texel at an index that may be beyond the edge.
#[device]
fn tap(image: &Header, address: Address, index: [i32; 3], layer: u32) -> [u32; 4] {
    let mut inside = [0; 3];
    let mut is_border = false;
    if axes(image) < 3 {
        inside[axes(image)] = layer;
    }
    #[unroll]
    for axis in 0..axes(image) {
        let at = index[axis];
        let extent = image.size[axis];
        // An index is never as much as four extents below zero.
        let ahead = at as u32 + 4 * extent;
        inside[axis] = match address {
            Address::Repeat => ahead % extent,
            Address::MirroredRepeat => {
                (ahead % (2 * extent)).min(2 * extent - 1 - ahead % (2 * extent))
            }
            _ => (at.max(0) as u32).min(extent - 1),
        };
        is_border |= (address == Address::ClampToBorder) & (at as u32 >= extent);
    }
    if is_border {
        [0; 4]
    } else {
        fetch(image, inside)
    }
}
