//! What a kernel or the host can get wrong about an image.

use std::fmt::Debug;

use spirl::{image::*, prelude::*};
use spirl_test_support::{native_and_portable, simulator};

/// The barrier keeps an invocation that has faulted running, so its write must be held back.
#[kernel(workgroup = 1)]
fn misuse(
    case: u32,
    n: usize,
    x: f32,
    layers: &Image<Dim1Array, R32Float>,
    cube: &Image<Cube, R32Float>,
    to: &mut Image<Dim1, R32Float>,
) {
    let sampler = Nearest(Address::Repeat);
    let value = match case {
        0 => layers.read([n, 0]),
        1 => layers.read([0, n]),
        2 => layers.level(n).read([0, 0]),
        3 => layers.sample(sampler, ([x], n)),
        4 => layers.sample_level(sampler, ([0.0], 0), x),
        5 => layers.sample_grad(sampler, ([0.0], 0), [0.0], [x]),
        6 => cube.sample(sampler, [0.0, x, 0.0]),
        _ => 0.0,
    };
    barrier();
    to.write([if case == 7 { n } else { 0 }], value + 1.0);
}

#[test]
fn what_is_outside_an_image_is_a_fault() {
    native_and_portable(|device| {
        let layers = ImageBuffer::zeros(device, [4, 2], 2).unwrap();
        let cube = ImageBuffer::zeros(device, [1, 1, 6], 1).unwrap();
        // An empty message means no fault.
        for (case, n, x, fault) in [
            (0, 3, 0.0, ""),
            (0, 4, 0.0, "texel out of bounds"),
            (0, 1 << 32, 0.0, "texel out of bounds"),
            (1, 2, 0.0, "texel out of bounds"),
            (2, 1, 0.0, ""),
            (2, 2, 0.0, "mip level out of bounds"),
            (3, 1, -3e38, ""),
            (3, 2, 0.0, "texel out of bounds"),
            (3, 0, f32::NAN, "point that is not finite"),
            (3, 0, f32::INFINITY, "point that is not finite"),
            (4, 0, f32::INFINITY, ""),
            (4, 0, f32::NAN, "level that is NaN"),
            (5, 0, 3e38, ""),
            (5, 0, f32::NAN, "gradient that is not finite"),
            (6, 0, -0.0, "direction zero"),
            (7, 1, 0.0, "texel out of bounds"),
        ] {
            let mut to = ImageBuffer::zeros(device, [1], 1).unwrap();
            misuse::launch(device, Grid::groups(1), case, n, x, &layers, &cube, &mut to).unwrap();
            let context = format!("{case}, {n}, {x}");
            let outcome = device.sync();
            let written = to.read_despite_faults(0).unwrap();
            if fault.is_empty() {
                assert!(outcome.is_ok(), "{context}: {outcome:?}");
                assert_eq!(written, [1.0], "{context}");
            } else {
                let message = outcome.expect_err(&context).to_string();
                assert!(message.contains(fault), "{context}: {message}");
                assert!(message.contains("misuse.rs"), "{message}");
                assert_eq!(written, [0.0], "{context}");
            }
        }
    });
}

#[kernel(workgroup = 1)]
fn exchange(images: &mut [Image<Dim1, R32Uint>]) {
    images.swap(0, 1);
}

#[kernel(workgroup = 1, native)]
fn demanding(image: &Image<Dim1, R32Uint>, to: &mut [u32]) {
    to[0] = image.read([0]);
}

#[test]
fn what_does_not_fit_is_an_error() {
    #[track_caller]
    fn refused<T: Debug>(result: spirl::Result<T>, phrase: &str) {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(phrase), "{message}");
    }
    let device = &simulator(|_| ());
    type Flat = ImageBuffer<Dim2, R8Unorm>;
    refused(Flat::zeros(device, [4, 0], 1), "at least 1");
    refused(Flat::zeros(device, [usize::MAX, 2], 1), "too large");
    refused(
        ImageBuffer::<Dim3, R8Unorm>::zeros(device, [2048; 3], 1),
        "too large",
    );
    refused(Flat::zeros(device, [4, 7], 4), "from 1 to 3 mip levels");
    refused(Flat::zeros(device, [4, 7], 0), "from 1 to 3 mip levels");
    refused(
        ImageBuffer::<Dim1Array, R8Unorm>::zeros(device, [1, 64], 2),
        "from 1 to 1 mip levels",
    );
    refused(
        ImageBuffer::<Cube, R8Unorm>::zeros(device, [4, 4, 5], 1),
        "`[n, n, 6]`",
    );
    refused(
        Flat::upload(device, [2, 2], &[0; 3]),
        "has 4 texels, and 3 were given",
    );
    let mut image = Flat::zeros(device, [4, 4], 2).unwrap();
    refused(image.write(1, &[0; 16]), "has 4 texels, and 16 were given");
    refused(image.read(2), "no level 2");
    refused(
        ImageSet::<Dim1, R8Unorm>::zeros(device, &[([1], 1)])
            .unwrap()
            .read(1, 0),
        "no image 1",
    );

    refused(
        exchange::compile(&Target::vulkan()),
        "cannot be moved or swapped",
    );
    refused(
        demanding::compile(&Target::pvc()),
        "`Image::read` is not native",
    );
    let image = ImageBuffer::zeros(&simulator(|_| ()), [1], 1).unwrap();
    let mut to = device.zeros(1).unwrap();
    refused(
        demanding::launch(device, Grid::groups(1), &image, &mut to),
        "another `Device`",
    );
}
