//! Every dimension, filter, address mode and choice of level, against the reference.

use spirl::{image::*, prelude::*};

use super::{has_images, reference::Picture};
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
pub trait Probe: Dimension {
    const AXES: usize;
    fn point(point: [f32; 3], layer: usize) -> Self::Point;
    fn gradient(gradient: [f32; 3]) -> Self::Gradient;
}

macro_rules! probes {
    ($($dim:ident, $axes:literal: |$all:ident, $layer:pat_param| $point:expr, $gradient:expr;)*) => {$(
        #[device]
        impl Probe for $dim {
            const AXES: usize = $axes;

            fn point($all: [f32; 3], $layer: usize) -> Self::Point {
                $point
            }

            fn gradient($all: [f32; 3]) -> Self::Gradient {
                $gradient
            }
        }
    )*};
}

probes! {
    Dim1, 1: |p, _| [p[0]], [p[0]];
    Dim2, 2: |p, _| [p[0], p[1]], [p[0], p[1]];
    Dim3, 3: |p, _| p, p;
    Dim1Array, 1: |p, layer| ([p[0]], layer), [p[0]];
    Dim2Array, 2: |p, layer| ([p[0], p[1]], layer), [p[0], p[1]];
    Cube, 2: |p, _| p, p;
}

#[kernel(workgroup = 32)]
pub fn probe<D: Probe>(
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

fn check<D: Probe>(device: &Device, size: D::Index, is_cube: bool) {
    let mut random = fastrand::Rng::with_seed(5);
    let is_native = has_images(device);
    let mut image = ImageBuffer::<D, Rgba32Float>::zeros(device, size, 3).unwrap();
    let mut picture = Picture {
        axes: D::AXES,
        is_cube,
        levels: Vec::new(),
    };
    for level in 0..3 {
        let size = image.size(level).unwrap();
        let size = [0, 1, 2].map(|axis| size.as_ref().get(axis).copied().unwrap_or(1));
        let texels: Vec<_> = (0..size.iter().product())
            .map(|_| [(); 4].map(|()| random.f32()))
            .collect();
        image.write(level, &texels).unwrap();
        picture.levels.push((size, texels));
    }

    let layers = size
        .as_ref()
        .get(D::AXES)
        .map_or(1, |&layers| layers as u32);
    let queries = (0..).map(|i| {
        let reach = if i % 2 == 0 { 0.6 } else { 2.7 };
        let point =
            [(); 3].map(|()| (random.f32() * 2.0 - 1.0) * reach + if is_cube { 0.0 } else { 0.5 });
        // A device's estimate of a gradient's length is within bounds that are tight only along an
        // axis.
        let face = if is_cube {
            2.0 * point.into_iter().fold(0.0, |most, x| x.abs().max(most))
        } else {
            1.0
        };
        let texel = face / size.as_ref()[0] as f32;
        let gradients = [(); 2].map(|()| {
            let length = texel * (random.f32() * 3.5 - 1.5).exp2();
            let along = random.usize(..D::AXES);
            [0, 1, 2].map(|axis| {
                if axis == along {
                    length
                } else {
                    f32::from(!is_native) * length * (random.f32() - 0.5)
                }
            })
        });
        Query {
            point,
            layer: random.u32(..layers),
            level: random.i32(-3..12) as f32 / 4.0 + 0.125,
            gradients,
        }
    });
    let wide = |point: [f32; 3]| point.map(f64::from);
    let is_fair = |query: &Query| {
        !(picture.is_near_a_boundary(wide(query.point))
            || (is_native && picture.is_near_a_corner(wide(query.point))))
    };
    let queries: Vec<_> = queries.filter(is_fair).take(96).collect();
    let on_device = device.upload(&queries).unwrap();
    let mut results = device.zeros(96).unwrap();

    // Hardware has eight bits of weight, and Vulkan lets it be half a level out on a gradient.
    let (tolerance, slack) = if is_native { (0.015, 36) } else { (1e-4, 0) };
    for address in [
        Address::ClampToEdge,
        Address::ClampToBorder,
        Address::Repeat,
        Address::MirroredRepeat,
    ] {
        probe::launch(
            device,
            Grid::threads(96),
            &image,
            address,
            &on_device,
            &mut results,
        )
        .unwrap();
        for (query, results) in queries.iter().zip(results.read().unwrap()) {
            let point = wide(query.point);
            let levels = [
                0.0,
                query.level.into(),
                picture.level(point, query.gradients.map(wide)),
            ];
            for (form, result) in results.into_iter().enumerate() {
                let is_linear = form % 2 == 1;
                let slack = if form < 4 { 0 } else { slack };
                let expected = |step: i32| {
                    picture.sample(
                        is_linear,
                        address,
                        point,
                        query.layer as usize,
                        levels[form / 2] + f64::from(step) / 64.0,
                    )
                };
                let tolerance = if is_linear { tolerance } else { 0.0 };
                let matches = |step| {
                    result
                        .iter()
                        .zip(expected(step))
                        .all(|(&a, b)| (f64::from(a) - b).abs() <= tolerance)
                };
                assert!(
                    (0..=slack).any(|step| matches(step) || matches(-step)),
                    "{image:?}, {address:?}, form {form}, {query:?}: {result:?}, not {:?}",
                    expected(0)
                );
            }
        }
    }
}

#[test]
fn lines_are_sampled() {
    native_and_portable(|device| {
        check::<Dim1>(device, [11], false);
        check::<Dim1Array>(device, [8, 3], false);
    });
}

#[test]
fn rectangles_are_sampled() {
    native_and_portable(|device| {
        check::<Dim2>(device, [9, 6], false);
        check::<Dim2Array>(device, [4, 8, 3], false);
    });
}

#[test]
fn boxes_and_cubes_are_sampled() {
    native_and_portable(|device| {
        check::<Dim3>(device, [8, 5, 4], false);
        // A device may take a cube's gradient as a finite step, so a texel must be a small part of
        // a face.
        let side = if has_images(device) { 64 } else { 8 };
        check::<Cube>(device, [side, side, 6], true);
    });
}
