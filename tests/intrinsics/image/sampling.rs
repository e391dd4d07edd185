//! Every dimension, filter, address mode and choice of level, against the reference.

use spirl::{image::*, prelude::*};

use super::{
    has_images,
    reference::{Level, Picture},
};
use spirl_test_support::native_and_portable;

#[derive(DeviceType, Clone, Copy, Debug, Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Query {
    point: [f32; 3],
    layer: u32,
    level: f32,
    gradients: [[f32; 3]; 2],
}

/// Builds a dimension's own types from three coordinates.
#[device]
pub trait FromCoordinates: Dimension {
    const AXES: usize;
    const IS_CUBE: bool;
    fn point(point: [f32; 3], layer: usize) -> Self::Point;
    fn gradient(gradient: [f32; 3]) -> Self::Gradient;
}

macro_rules! from_coordinates {
    ($(
        $dim:ident, $axes:literal, is_cube: $is_cube:literal,
        |$all:ident, $layer:pat_param| $point:expr, $gradient:expr;
    )*) => {$(
        #[device]
        impl FromCoordinates for $dim {
            const AXES: usize = $axes;
            const IS_CUBE: bool = $is_cube;

            fn point($all: [f32; 3], $layer: usize) -> Self::Point {
                $point
            }

            fn gradient($all: [f32; 3]) -> Self::Gradient {
                $gradient
            }
        }
    )*};
}

from_coordinates! {
    Dim1, 1, is_cube: false, |p, _| [p[0]], [p[0]];
    Dim2, 2, is_cube: false, |p, _| [p[0], p[1]], [p[0], p[1]];
    Dim3, 3, is_cube: false, |p, _| p, p;
    Dim1Array, 1, is_cube: false, |p, layer| ([p[0]], layer), [p[0]];
    Dim2Array, 2, is_cube: false, |p, layer| ([p[0], p[1]], layer), [p[0], p[1]];
    Cube, 2, is_cube: true, |p, _| p, p;
}

#[kernel(workgroup = 32)]
pub fn probe<D: FromCoordinates>(
    image: &Image<D, Rgba32Float>,
    address: Address,
    queries: &[Query],
    to: &mut [[[f32; 4]; 6]],
) {
    let i = global_id().x;
    let Query {
        point,
        layer,
        level,
        gradients: [dx, dy],
    } = queries[i];
    let point = D::point(point, layer as usize);
    let dx = D::gradient(dx);
    let dy = D::gradient(dy);
    to[i] = [
        image.sample(Nearest(address), point),
        image.sample(Linear(address), point),
        image.sample_level(Nearest(address), point, level),
        image.sample_level(Linear(address), point, level),
        image.sample_grad(Nearest(address), point, dx, dy),
        image.sample_grad(Linear(address), point, dx, dy),
    ];
}

const LEVELS: usize = 3;
const QUERIES: usize = 96;

/// Fills an image with random texels, and returns the reference's copy of it.
fn fill<D: FromCoordinates>(
    image: &mut ImageBuffer<D, Rgba32Float>,
    random: &mut fastrand::Rng,
) -> Picture {
    let mut levels = Vec::new();
    for level in 0..LEVELS {
        let size = image.size(level).unwrap();
        let size = [0, 1, 2].map(|axis| size.as_ref().get(axis).copied().unwrap_or(1));
        let texels: Vec<_> = (0..size.iter().product())
            .map(|_| [(); 4].map(|()| random.f32()))
            .collect();
        image.write(level, &texels).unwrap();
        levels.push(Level { size, texels });
    }
    Picture {
        axes: D::AXES,
        is_cube: D::IS_CUBE,
        levels,
    }
}

/// A query whose point is up to `reach` from the centre of the image.
fn random_query<D: FromCoordinates>(
    size: &[usize],
    reach: f32,
    is_native: bool,
    random: &mut fastrand::Rng,
) -> Query {
    let centre = if D::IS_CUBE { 0.0 } else { 0.5 };
    let point = [(); 3].map(|()| (random.f32() * 2.0 - 1.0) * reach + centre);
    // The width of the image in the units of the point, which for a cube depends on the direction.
    let width = if D::IS_CUBE {
        2.0 * point.into_iter().fold(0.0, |most, x| x.abs().max(most))
    } else {
        1.0
    };
    let texel = width / size[0] as f32;
    let gradients = [(); 2].map(|()| {
        let length = texel * (random.f32() * 3.5 - 1.5).exp2();
        let along = random.usize(..D::AXES);
        // A device's estimate of a gradient's length is within bounds that are tight only along an
        // axis.
        let across = if is_native { 0.0 } else { length };
        [0, 1, 2].map(|axis| {
            if axis == along {
                length
            } else {
                across * (random.f32() - 0.5)
            }
        })
    });
    let layers = size.get(D::AXES).map_or(1, |&layers| layers as u32);
    Query {
        point,
        layer: random.u32(..layers),
        level: random.i32(-3..12) as f32 / 4.0 + 0.125,
        gradients,
    }
}

fn wide(point: [f32; 3]) -> [f64; 3] {
    point.map(f64::from)
}

/// Compares the six results of one query, in the order of [`probe`], with the reference.
fn check_results(
    picture: &Picture,
    address: Address,
    query: &Query,
    results: [[f32; 4]; 6],
    is_native: bool,
) {
    // The reference is tried at levels this far apart.
    const LEVEL_STEP: f64 = 1.0 / 64.0;
    let point = wide(query.point);
    let layer = query.layer as usize;
    let of_gradients = picture.level(point, query.gradients.map(wide));
    let levels = [0.0, query.level.into(), of_gradients];
    for (form, result) in results.into_iter().enumerate() {
        let is_linear = form % 2 == 1;
        let has_gradients = form >= 4;
        // Hardware has eight bits of weight, and Vulkan lets it be half a level out on a gradient.
        let tolerance = match (is_linear, is_native) {
            (false, _) => 0.0,
            (true, false) => 1e-4,
            (true, true) => 0.015,
        };
        let steps = if is_native && has_gradients { 36 } else { 0 };
        let expected = |step: i32| {
            let level = levels[form / 2] + f64::from(step) * LEVEL_STEP;
            picture.sample(is_linear, address, point, layer, level)
        };
        let matches = |step| {
            let mut channels = result.iter().zip(expected(step));
            channels.all(|(&actual, expected)| (f64::from(actual) - expected).abs() <= tolerance)
        };
        assert!(
            (0..=steps).any(|step| matches(step) || matches(-step)),
            "{:?}, {address:?}, form {form}, {query:?}: {result:?}, not {:?}",
            picture.levels[0].size,
            expected(0)
        );
    }
}

fn check<D: FromCoordinates>(device: &Device, size: D::Index) {
    let mut random = fastrand::Rng::with_seed(5);
    let is_native = has_images(device);
    let mut image = ImageBuffer::<D, Rgba32Float>::zeros(device, size, LEVELS).unwrap();
    let picture = fill(&mut image, &mut random);

    // Every other point may be far beyond the edge.
    let reaches = [0.6, 2.7].into_iter().cycle();
    let has_one_answer = |query: &Query| {
        let point = wide(query.point);
        !(picture.is_near_a_boundary(point) || is_native && picture.is_near_a_corner(point))
    };
    let queries: Vec<_> = reaches
        .map(|reach| random_query::<D>(size.as_ref(), reach, is_native, &mut random))
        .filter(has_one_answer)
        .take(QUERIES)
        .collect();
    let on_device = device.upload(&queries).unwrap();
    let mut results = device.zeros(QUERIES).unwrap();

    for address in [
        Address::ClampToEdge,
        Address::ClampToBorder,
        Address::Repeat,
        Address::MirroredRepeat,
    ] {
        let grid = Grid::threads(QUERIES);
        probe::launch(device, grid, &image, address, &on_device, &mut results).unwrap();
        for (query, results) in queries.iter().zip(results.read().unwrap()) {
            check_results(&picture, address, query, results, is_native);
        }
    }
}

#[test]
fn lines_are_sampled() {
    native_and_portable(|device| {
        check::<Dim1>(device, [11]);
        check::<Dim1Array>(device, [8, 3]);
    });
}

#[test]
fn rectangles_are_sampled() {
    native_and_portable(|device| {
        check::<Dim2>(device, [9, 6]);
        check::<Dim2Array>(device, [4, 8, 3]);
    });
}

#[test]
fn boxes_and_cubes_are_sampled() {
    native_and_portable(|device| {
        check::<Dim3>(device, [8, 5, 4]);
        // A device may take a cube's gradient as a finite step, so a texel must be a small part of
        // a face.
        let side = if has_images(device) { 64 } else { 8 };
        check::<Cube>(device, [side, side, 6]);
    });
}
