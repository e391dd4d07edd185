//! Functions and closures as arguments.

use spirl::{Argument, Recorder, closure, prelude::*};
use spirl_test_support::*;

#[kernel(workgroup = 4)]
fn map<T: Copy, F: Fn(T) -> T>(f: F, y: &mut [T]) {
    let i = global_id().x;
    y[i] = f(y[i]);
}

#[device]
fn relu(x: f32) -> f32 {
    x.max(0.0)
}

#[device]
fn twice<T: Float>(x: T) -> T {
    x + x
}

#[derive(DeviceType, Clone, Copy)]
struct Line {
    slope: f32,
    offset: f32,
}

const X: [f32; 4] = [-2.0, -0.5, 1.0, 3.0];

/// Maps `X` on a device, and compares that with the same function on the host.
macro_rules! check {
    ($device:ident, closure!($($closure:tt)*)) => {
        check!($device, closure!($($closure)*), $($closure)*)
    };
    ($device:ident, $function:expr) => {
        check!($device, $function, $function)
    };
    ($device:ident, $on_device:expr, $on_host:expr) => {{
        let mut y = $device.upload(&X).unwrap();
        map::launch($device, Grid::threads(4), $on_device, &mut y).unwrap();
        assert_eq!(y.read().unwrap(), X.map($on_host));
    }};
}

#[test]
fn functions_and_closures_match_the_host() {
    on_every_pipeline(|device| {
        check!(device, relu);
        check!(device, twice);
        check!(device, f32::abs);
        check!(device, std::ops::Neg::neg);
        check!(device, closure!(|x: f32| relu(x) + 1.0));
        let modules = device.modules().len();
        for (slope, floor) in [(2.0, Some(0.25)), (-4.0, None)] {
            let line = Line { slope, offset: 0.5 };
            check!(
                device,
                closure!(move |x: f32| -> f32 {
                    let slope = line.slope * slope;
                    match floor {
                        Some(floor) if x < floor => floor,
                        _ => slope * x + line.offset,
                    }
                })
            );
        }
        assert_eq!(
            device.modules().len(),
            modules + 1,
            "captures are arguments"
        );
    });
}

#[device]
fn apply_twice(f: impl Fn(&mut u32, &[u32]), total: &mut u32, x: &[u32]) {
    f(total, x);
    f(total, &x[1..]);
}

#[kernel(workgroup = 1)]
fn fold(x: &[u32], step: impl Fn(&mut u32, &[u32]), total: &mut u32, last: impl Fn(u32) -> u32) {
    apply_twice(&step, total, x);
    *total = last(*total) + x.iter().copied().map(last).sum::<u32>();
}

#[test]
fn they_are_passed_on_recorded_erased_and_saved() {
    let grid = Grid::threads(1);
    let (weight, shift) = (10u32, 1u8);
    let step = closure!(|total: &mut u32, x: &[u32]| *total += weight * x[0]);
    let last = closure!(|x: u32| x << shift);
    let once = |total: u32| 2 * (total + 10 * 3 + 10 * 4) + 2 * (3 + 4);
    on_every_device(|device| {
        let x = device.upload(&[3, 4]).unwrap();
        let mut total = device.zeros(1).unwrap();
        let recorder = Recorder::new(device);
        fold::launch(&recorder, grid, &x, step, &mut total, last).unwrap();
        recorder.finish().unwrap().replay().unwrap();
        let arguments = [Argument::slice(&x), Argument::slice_mut(&mut total)];
        fold::erased(step, last)
            .launch(device, grid, arguments)
            .unwrap();
        assert_eq!(total.read().unwrap(), [once(once(0))]);
    });
    // A module that is saved holds the captures, so its words are those of the two buffers.
    let module = fold::compile(&Target::vulkan(), step, last).unwrap();
    validate(&module);
    assert_eq!(module.ir().params.len(), 4);
}

#[kernel]
fn blend<F: Fn(f32) -> f32>(f: F, mix: impl Fn(f32, f32) -> f32, #[each] y: &mut f32) {
    *y = mix(f(*y), f(-*y));
}

#[test]
fn an_element_wise_kernel_takes_them() {
    let share = 0.25;
    on_every_device(|device| {
        let mut y = device.upload(&X).unwrap();
        let mix = closure!(|a: f32, b: f32| a + share * b);
        blend::launch(device, relu, mix, &mut y).unwrap();
        assert_eq!(y.read().unwrap(), X.map(|x| relu(x) + share * relu(-x)));
    });
}

fn host_wrapper(x: f32) -> f32 {
    relu(x) + 1.0
}

#[test]
fn host_code_is_refused() {
    let target = Target::vulkan();
    let k = 2.0;
    let pointer: fn(f32) -> f32 = relu;
    let refusals = [
        map::compile(&target, host_wrapper),
        map::compile(&target, |x: f32| relu(x) + 1.0),
        map::compile(&target, |x: f32| k * x),
        map::compile(&target, pointer),
    ];
    for refusal in refusals {
        let error = refusal.unwrap_err().to_string();
        assert!(error.contains("is not device code: pass a"), "{error}");
        assert!(error.contains("functions.rs"), "{error}");
    }
    let table = &X[..];
    let error = map::compile(&target, closure!(|x: f32| table[0] * x)).unwrap_err();
    assert!(
        error.to_string().contains("captures a reference"),
        "{error}"
    );
}
