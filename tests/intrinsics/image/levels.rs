//! Dimensions and mip levels, as the host and a kernel each see them.

use spirl::{image::*, prelude::*};
use spirl_test_support::{assert_close, native_and_portable, on_every_device};

use super::has_images;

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
        let texels: Vec<_> = (0..count).map(|i| (1000 * i + level) as u32).collect();
        image.write(level, &texels).unwrap();
    }
    image
}

fn assert_numbered<D: Dimension>(image: &ImageBuffer<D, R32Uint>) {
    for level in (0..).take_while(|&level| image.size(level).is_some()) {
        let texels = image.read(level).unwrap();
        let expected: Vec<_> = (0..texels.len())
            .map(|i| (1001 * i + level) as u32)
            .collect();
        assert_eq!(texels, expected, "{image:?}, level {level}");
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
            assert_close(texels, expected, 1e-4, "means");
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
