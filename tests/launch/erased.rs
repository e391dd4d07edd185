//! Launching by name.

use spirl::{
    Argument, Launcher, Recorder,
    image::{Dim1, Image, ImageBuffer, ImageSet, R32Float},
    prelude::*,
};

use spirl_test_support::*;

use super::add;

#[kernel(workgroup = 1)]
fn mixed(at: (u8, usize), image: &Image<Dim1, R32Float>, total: &[Atomic<u32>]) {
    total[0].fetch_add(
        u32::from(at.0) + image.read([at.1]) as u32,
        Ordering::Relaxed,
    );
}

fn launcher() -> Launcher {
    let mut launcher = Launcher::new();
    launcher.insert("add", add::erased::<u32>(false)).unwrap();
    launcher
        .insert("add twice", add::erased::<f32>(true))
        .unwrap();
    launcher.insert("mixed", mixed::erased()).unwrap();
    launcher
}

#[test]
fn names_choose_instances() {
    on_every_device(|device| {
        let launcher = launcher();
        let grid = Grid::threads(2);
        let mut x = device.upload(&[1.0f32, 2.0]).unwrap();
        let mut y = device.zeros::<f32>(2).unwrap();
        let arguments = [
            Argument::value(0.5f32),
            Argument::slice_mut(&mut x),
            Argument::slice_mut(&mut y),
        ];
        launcher
            .launch("add twice", device, grid, arguments)
            .unwrap();
        assert_eq!(y.read().unwrap(), [2.0, 3.0]);
        assert_eq!(
            device.modules()[0].parameters(),
            launcher.get("add twice").unwrap().parameters()
        );

        let mut image = ImageBuffer::<Dim1, R32Float>::zeros(device, [2], 1).unwrap();
        let mut total = device.zeros::<u32>(1).unwrap();
        let recorder = Recorder::new(device);
        let arguments = [
            Argument::value((3u8, 1usize)),
            Argument::image_mut(&mut image),
            Argument::slice_mut(&mut total),
        ];
        launcher
            .launch("mixed", &recorder, grid, arguments)
            .unwrap();
        let recording = recorder.finish().unwrap();
        // A recording outlasts changes to the device's other images.
        let _other = ImageBuffer::<Dim1, R32Float>::zeros(device, [2], 1).unwrap();
        image
            .write(0, bytemuck::cast_slice(&[0.0f32, 10.0]))
            .unwrap();
        recording.replay().unwrap();
        assert_eq!(total.read().unwrap(), [26]);
    });
}

#[kernel(workgroup = 1)]
fn swap_first_two(from: &[Image<Dim1, R32Float>], to: &mut [Image<Dim1, R32Float>]) {
    to[0].write([0], from[1].read([0]));
    to[1].write([0], from[0].read([0]));
}

#[test]
fn a_set_of_images_is_written_only_through_mut() {
    on_every_device(|device| {
        let kernel = swap_first_two::erased();
        let set = || ImageSet::<Dim1, R32Float>::zeros(device, &[([1], 1); 2]).unwrap();
        let mut from = set();
        let mut to = set();
        from.write(0, 0, &[1.0]).unwrap();
        from.write(1, 0, &[2.0]).unwrap();

        let shared = [Argument::image_set(&from), Argument::image_set(&to)];
        let error = kernel.launch(device, Grid::threads(1), shared).unwrap_err();
        assert!(error.to_string().contains("`to` takes `&mut "), "{error}");

        // A `&mut` also feeds a parameter that is only read.
        let unique = [
            Argument::image_set_mut(&mut from),
            Argument::image_set_mut(&mut to),
        ];
        kernel.launch(device, Grid::threads(1), unique).unwrap();
        assert_eq!(to.read(0, 0).unwrap(), [2.0]);
        assert_eq!(to.read(1, 0).unwrap(), [1.0]);
    });
}

#[test]
fn errors_name_the_argument() {
    let mut launcher = launcher();
    let device = simulator(|_| ());
    let x = device.zeros::<u32>(1).unwrap();
    let floats = device.zeros::<f32>(1).unwrap();
    let mut y = device.zeros::<u32>(1).unwrap();
    let foreign = simulator(|_| ()).zeros::<u32>(1).unwrap();
    let step = || Argument::value(1u32);
    let from = || Argument::slice(&x);
    for (arguments, expected) in [
        (
            vec![Argument::value(1i32)],
            "`step` takes `u32`, and was given `i32`",
        ),
        (vec![from()], "`step` takes `u32`, and was given `&[u32]`"),
        (
            vec![step(), Argument::slice(&floats)],
            "`x` takes `&[u32]`, and was given `&[f32]`",
        ),
        (
            vec![step(), Argument::slice(&foreign)],
            "`x` was given a buffer of another `Device`",
        ),
        (
            vec![step(), from(), from()],
            "`y` takes `&mut [u32]`, and was given `&[u32]`",
        ),
        (vec![step(), from()], "`y` has no argument"),
        (
            vec![step(), from(), Argument::slice_mut(&mut y), step()],
            "it takes 3 arguments, and was given 4",
        ),
    ] {
        let error = launcher
            .launch("add", &device, Grid::threads(1), arguments)
            .unwrap_err();
        assert_eq!(
            error.to_string(),
            format!("cannot launch `add(step: u32, x: &[u32], y: &mut [u32])`: {expected}")
        );
    }
    assert!(device.modules().is_empty());
    let unknown = launcher.get("sub").unwrap_err().to_string();
    assert!(unknown.ends_with(r#"["add", "add twice", "mixed"]"#));
    let taken = launcher.insert("mixed", mixed::erased()).unwrap_err();
    assert!(taken.to_string().contains("is taken"));
}
