//! Images: formats, dimensions, levels, handles, faults and the host's checks.

mod encodings;
mod reference;
mod sampling;

use std::fmt::Debug;

use spirl::{Capability, Error, FaultKind, image::*, prelude::*};
use spirl_test_support::{TargetInternals, native_and_portable, on_every_device, simulator};

/// Whether the device's texture units run a plain two-dimensional image.
fn has_images(device: &Device) -> bool {
    device
        .target()
        .capabilities
        .contains(&Capability::ImageBasic)
        && !device.target().settings().prefers_portable
}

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

/// Each case is a channel as it is stored, as a kernel sees it, and a value that a write must turn
/// into it.
fn check_format<F: Format, T: Pod + PartialEq + Debug, V: Pod + Into<f64>>(
    device: &Device,
    facts: [u32; 2],
    cases: [(T, V, V); 8],
) where
    [F::Value; 3]: Pod,
{
    let channels = size_of::<F::Texel>() / size_of::<T>();
    let case = |texel: usize, channel: usize| cases[(texel + 3 * channel) % 8];
    let stored: Vec<T> = (0..8 * channels)
        .map(|at| case(at / channels, at % channels).0)
        .collect();
    let written: Vec<V> = (0..24 * channels)
        .map(|at| case(at / (3 * channels), at % channels).2)
        .collect();
    let from =
        ImageBuffer::<Dim2, F>::upload(device, [4, 2], bytemuck::cast_slice(&stored)).unwrap();
    let mut to = ImageBuffer::zeros(device, [4, 2], 1).unwrap();
    let mut seen = device.zeros(2).unwrap();
    let mut values = device.upload(bytemuck::cast_slice(&written)).unwrap();
    convert::launch(
        device,
        Grid::groups(1),
        &from,
        &mut to,
        &mut values,
        &mut seen,
    )
    .unwrap();

    let name = std::any::type_name::<F>();
    assert_eq!(
        bytemuck::cast_slice::<_, T>(&to.read(0).unwrap()),
        stored,
        "{name}"
    );
    assert_eq!(seen.read().unwrap(), facts, "{name}");
    for (at, &value) in bytemuck::cast_slice::<_, V>(&values.read().unwrap())
        .iter()
        .enumerate()
    {
        let is_border = at / channels % 3 == 2;
        let expected = if is_border {
            0.0
        } else {
            case(at / (3 * channels), at % channels).1.into()
        };
        let value: f64 = value.into();
        let slack = if size_of::<T>() == 1 { 1e-6 } else { 0.0 };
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
    .map(|(code, written)| (code, code as f32 / 255.0, written));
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
    .map(|written| {
        (
            f16::from_f32(written),
            f16::from_f32(written).to_f32(),
            written,
        )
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
    .map(|x| (x, x, x));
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
    .map(|x| (x, x, x));
    let signed = [0, -1, i32::MIN, i32::MAX, 5, -77, (1 << 24) + 1, 256].map(|x| (x, x, x));
    native_and_portable(|device| {
        check_format::<R8Unorm, u8, _>(device, [2, 0], unorm);
        check_format::<Rgba8Unorm, u8, _>(device, [2, 5], unorm);
        check_format::<R16Float, _, _>(device, [13, 0], half);
        check_format::<Rgba16Float, _, _>(device, [13, 5], half);
        check_format::<R32Float, _, _>(device, [14, 0], float);
        check_format::<Rgba32Float, _, _>(device, [14, 5], float);
        check_format::<R32Uint, _, _>(device, [12, 0], unsigned);
        check_format::<Rgba32Uint, _, _>(device, [12, 5], unsigned);
        check_format::<R32Sint, _, _>(device, [9, 0], signed);
        check_format::<Rgba32Sint, _, _>(device, [9, 5], signed);
    });
}

/// Adds each texel's position in the host's order to it, in every level.
#[device]
fn number<D: Dimension>(
    image: &mut Image<D, R32Uint>,
    index: impl Fn(D::Index, usize) -> Option<D::Index>,
) {
    for level in 0..image.levels() {
        let image = image.level_mut(level);
        let i = global_id().x;
        if let Some(index) = index(image.size(), i) {
            // The second read must see the first write.
            image.write(index, image.read(index) + i as u32 + 7);
            image.write(index, image.read(index) - 7);
        }
    }
}

#[kernel(workgroup = 32)]
fn number_all(
    a: &mut Image<Dim1, R32Uint>,
    b: &mut Image<Dim2, R32Uint>,
    c: &mut Image<Dim3, R32Uint>,
    d: &mut Image<Dim1Array, R32Uint>,
    e: &mut Image<Dim2Array, R32Uint>,
    f: &mut Image<Cube, R32Uint>,
) {
    number(a, |[w], i| (i < w).then_some([i]));
    number(b, index2);
    number(c, index3);
    number(d, index2);
    number(e, index3);
    number(f, index3);
}

#[device]
fn index2([w, h]: [usize; 2], i: usize) -> Option<[usize; 2]> {
    (i < w * h).then_some([i % w, i / w])
}

#[device]
fn index3([w, h, d]: [usize; 3], i: usize) -> Option<[usize; 3]> {
    (i < w * h * d).then_some([i % w, i / w % h, i / (w * h)])
}

/// An image whose levels, of the given sizes, count up in thousands.
fn counted<D: Dimension>(device: &Device, sizes: &[D::Index]) -> ImageBuffer<D, R32Uint> {
    let mut image = ImageBuffer::<D, _>::zeros(device, sizes[0], sizes.len()).unwrap();
    for (level, size) in sizes.iter().enumerate() {
        assert_eq!(image.size(level).unwrap().as_ref(), size.as_ref());
        let count = size.as_ref().iter().product();
        assert_eq!(image.read(level).unwrap(), vec![0; count]);
        image
            .write(
                level,
                &(0..count)
                    .map(|i| (1000 * i + level) as u32)
                    .collect::<Vec<_>>(),
            )
            .unwrap();
    }
    image
}

fn assert_numbered<D: Dimension>(image: &ImageBuffer<D, R32Uint>) {
    for level in (0..).take_while(|&level| image.size(level).is_some()) {
        let texels = image.read(level).unwrap();
        assert!(
            texels
                .iter()
                .enumerate()
                .all(|(i, &x)| x as usize == 1001 * i + level),
            "{image:?}: {texels:?}"
        );
    }
}

#[test]
fn every_dimension_and_level_has_the_hosts_order() {
    native_and_portable(|device| {
        let mut a = counted(device, &[[9], [4], [2], [1]]);
        let mut b = counted(device, &[[7, 3], [3, 1], [1, 1]]);
        let mut c = counted(device, &[[5, 4, 3], [2, 2, 1]]);
        let mut d = counted(device, &[[6, 3], [3, 3]]);
        let mut e = counted(device, &[[4, 3, 5], [2, 1, 5]]);
        let mut f = counted(device, &[[3, 3, 6], [1, 1, 6]]);
        number_all::launch(
            device,
            Grid::threads(64),
            &mut a,
            &mut b,
            &mut c,
            &mut d,
            &mut e,
            &mut f,
        )
        .unwrap();
        assert_numbered(&a);
        assert_numbered(&b);
        assert_numbered(&c);
        assert_numbered(&d);
        assert_numbered(&e);
        assert_numbered(&f);
    });
}

/// Builds all the levels in one workgroup, each from the one before.
#[kernel(workgroup = [4, 4])]
fn reduce(image: &mut Image<Dim2, R32Float>) {
    let at = local_id();
    for level in 1..image.levels() {
        let [width, height] = image.level(level).size();
        if at.x < width && at.y < height {
            let point = [
                (at.x as f32 + 0.5) / width as f32,
                (at.y as f32 + 0.5) / height as f32,
            ];
            let mean = image
                .level(level - 1)
                .sample(Linear(Address::ClampToEdge), point);
            image.level_mut(level).write([at.x, at.y], mean);
        }
        barrier();
    }
}

#[test]
fn a_barrier_orders_texels_and_a_sample_sees_the_writes() {
    native_and_portable(|device| {
        let mut image = ImageBuffer::zeros(device, [8, 8], 4).unwrap();
        image
            .write(0, &(0..64).map(|i| i as f32).collect::<Vec<_>>())
            .unwrap();
        reduce::launch(device, Grid::groups(1), &mut image).unwrap();
        for (level, expected) in [(2, &[13.5, 17.5, 45.5, 49.5][..]), (3, &[31.5])] {
            let texels = image.read(level).unwrap().into_iter().map(f64::from);
            spirl_test_support::assert_close(texels, expected, 1e-4, "means");
        }
    });
}

#[kernel(workgroup = 16)]
fn gather(
    from: &[Image<Dim2, R32Float>],
    other: &Image<Dim2, R32Float>,
    handles: &[u32],
    to: &mut [Image<Dim1, Rgba32Float>],
) {
    let i = local_id().x;
    let image = if handles[i] == 99 {
        other
    } else {
        &from[handles[i] as usize]
    };
    let [width, height] = image.size();
    let last = image.level(image.levels() - 1);
    let sample = image.sample(Linear(Address::Repeat), [0.0, 0.0]);
    let value = [
        image.read([width - 1, height - 1]),
        sample,
        last.read([0, 0]),
        from.len() as f32,
    ];
    to[i % 2].write([i / 2], value);
}

#[test]
fn each_lane_can_take_its_own_handle() {
    native_and_portable(|device| {
        let sizes = [([2, 2], 1), ([4, 3], 3), ([5, 2], 2)];
        let mut from = ImageSet::zeros(device, &sizes).unwrap();
        for (handle, (_, levels)) in sizes.into_iter().enumerate() {
            for level in 0..levels {
                let [width, height] = from.size(handle, level).unwrap();
                let texels: Vec<_> = (0..width * height)
                    .map(|i| (100 * handle + 20 * level + i) as f32)
                    .collect();
                from.write(handle, level, &texels).unwrap();
            }
        }
        let other = ImageBuffer::upload(device, [1, 1], &[-1.0]).unwrap();
        let mut to = ImageSet::zeros(device, &[([8], 1), ([8], 1)]).unwrap();
        let mut handles = [2, 0, 1, 99, 1, 1, 0, 2, 99, 2, 2, 0, 1, 0, 99, 1];
        gather::launch(
            device,
            Grid::groups(1),
            &from,
            &other,
            &device.upload(&handles).unwrap(),
            &mut to,
        )
        .unwrap();
        let results = [to.read(0, 0).unwrap(), to.read(1, 0).unwrap()];
        for (i, handle) in handles.into_iter().enumerate() {
            // The sample is the mean of the four corners.
            let expected = match handle {
                0 => [3.0, 1.5, 0.0, 3.0],
                1 => [111.0, 105.5, 140.0, 3.0],
                2 => [209.0, 204.5, 220.0, 3.0],
                _ => [-1.0, -1.0, -1.0, 3.0],
            };
            spirl_test_support::assert_close(
                results[i % 2][i / 2].map(f64::from),
                &expected,
                0.05,
                "a lane",
            );
        }

        handles[5] = 3;
        gather::launch(
            device,
            Grid::groups(1),
            &from,
            &other,
            &device.upload(&handles).unwrap(),
            &mut to,
        )
        .unwrap();
        assert!(
            matches!(device.sync(), Err(Error::Fault(fault)) if fault.kind() == FaultKind::OutOfBounds)
        );
        let from = ImageSet::zeros(device, &[]).unwrap();
        gather::launch(
            device,
            Grid::groups(1),
            &from,
            &other,
            &device.upload(&handles).unwrap(),
            &mut to,
        )
        .unwrap();
        assert!(
            matches!(device.sync(), Err(Error::Fault(fault)) if fault.kind() == FaultKind::OutOfBounds)
        );
    });
}

#[kernel(workgroup = 4)]
fn descend(
    fixed: &Image<Dim1, R32Float>,
    changing: &mut Image<Dim1, R32Float>,
    sampler: Linear,
    to: &mut [f32],
) {
    let i = local_id().x;
    let mut image = if i < 2 { fixed } else { &*changing };
    for _ in 0..i % 2 {
        image = image.level(1);
    }
    to[i] = image.sample(sampler, [0.0]) + image.read([0]);
}

#[test]
fn one_reference_can_be_a_read_only_or_a_writable_image() {
    native_and_portable(|device| {
        let [fixed, mut changing] = [1.0, 10.0].map(|scale| {
            let mut image = ImageBuffer::zeros(device, [2], 2).unwrap();
            image
                .write(0, &[2.0 * scale, 4.0 * scale])
                .and(image.write(1, &[7.0 * scale]))
                .map(|()| image)
                .unwrap()
        });
        let sampler = Linear(Address::Repeat);
        let mut to = device.zeros(4).unwrap();
        descend::launch(
            device,
            Grid::groups(1),
            &fixed,
            &mut changing,
            sampler,
            &mut to,
        )
        .unwrap();
        // The launch outlives them.
        drop((fixed, changing));
        let seen = to.read().unwrap().into_iter().map(f64::from);
        spirl_test_support::assert_close(seen, &[5.0, 14.0, 50.0, 140.0], 1e-3, "a lane");
    });
}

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
        let cube = ImageBuffer::zeros(device, [1, 1, 6], 1);
        let cube = cube.unwrap();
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
            let message = device
                .sync()
                .err()
                .map(|error| error.to_string())
                .unwrap_or_default();
            assert!(
                message.contains(fault) && message.is_empty() == fault.is_empty(),
                "{case}, {n}, {x}: {message}"
            );
            assert!(
                fault.is_empty() || message.contains(file!().rsplit('/').next().unwrap()),
                "{message}"
            );
            assert_eq!(
                to.read_despite_faults(0).unwrap(),
                [if fault.is_empty() { 1.0 } else { 0.0 }],
                "{case}, {n}, {x}"
            );
        }
    });
}

#[test]
fn large_levels_cross_in_parts() {
    on_every_device(|device| {
        // Each is over the 16 MiB of the largest staging buffer: by its rows, and by its layers.
        for size in [[1100, 1000, 1], [300, 200, 18]] {
            let bytes: Vec<u32> = (0..4 * size.iter().product::<usize>() as u32).collect();
            let image = ImageBuffer::<Dim2Array, Rgba32Uint>::upload(
                device,
                size,
                bytemuck::cast_slice(&bytes),
            );
            assert!(
                bytemuck::cast_slice::<_, u32>(&image.unwrap().read(0).unwrap()) == bytes,
                "{size:?}"
            );
        }
        if has_images(device) {
            let message = ImageBuffer::<Dim1Array, R8Unorm>::zeros(device, [1, 32768], 1)
                .unwrap_err()
                .to_string();
            assert!(message.contains("the device's largest is"), "{message}");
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
