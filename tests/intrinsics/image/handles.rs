//! Images that a kernel chooses at run time.

use spirl::{Error, FaultKind, image::*, prelude::*};
use spirl_test_support::{assert_close, native_and_portable};

/// Each invocation takes the image of `from` that its handle names, or for 99 `other`.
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

#[track_caller]
fn assert_out_of_bounds(device: &Device) {
    match device.sync() {
        Err(Error::Fault(fault)) => assert_eq!(fault.kind(), FaultKind::OutOfBounds),
        other => panic!("{other:?}"),
    }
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
        let launch = |from: &ImageSet<_, _>, handles: &[u32], to: &mut ImageSet<_, _>| {
            let handles = device.upload(handles).unwrap();
            gather::launch(device, Grid::groups(1), from, &other, &handles, to).unwrap();
        };
        launch(&from, &handles, &mut to);
        let results = [to.read(0, 0).unwrap(), to.read(1, 0).unwrap()];
        for (i, handle) in handles.into_iter().enumerate() {
            // The sample is the mean of the four corners.
            let expected = match handle {
                0 => [3.0, 1.5, 0.0, 3.0],
                1 => [111.0, 105.5, 140.0, 3.0],
                2 => [209.0, 204.5, 220.0, 3.0],
                _ => [-1.0, -1.0, -1.0, 3.0],
            };
            assert_close(
                results[i % 2][i / 2].map(f64::from),
                &expected,
                0.05,
                "a lane",
            );
        }

        handles[5] = 3;
        launch(&from, &handles, &mut to);
        assert_out_of_bounds(device);
        let from = ImageSet::zeros(device, &[]).unwrap();
        launch(&from, &handles, &mut to);
        assert_out_of_bounds(device);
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
        let scaled = |scale: f32| {
            let mut image = ImageBuffer::zeros(device, [2], 2).unwrap();
            image.write(0, &[2.0 * scale, 4.0 * scale]).unwrap();
            image.write(1, &[7.0 * scale]).unwrap();
            image
        };
        let fixed = scaled(1.0);
        let mut changing = scaled(10.0);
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
        assert_close(seen, &[5.0, 14.0, 50.0, 140.0], 1e-3, "a lane");
    });
}
