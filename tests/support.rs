//! Runs one test body on every device present, and validates what each compiled.

use std::{
    io::Write,
    process::{Command, Stdio},
    sync::{Mutex, OnceLock},
};

use spirl::{Module, prelude::*};

/// Says once that `what` is missing, or fails if `SPIRL_REQUIRE` lists it.
pub fn missing(what: &'static str) {
    static SAID: Mutex<Vec<&str>> = Mutex::new(Vec::new());
    let required = std::env::var("SPIRL_REQUIRE").unwrap_or_default();
    assert!(!required.split(',').any(|name| name == what), "SPIRL_REQUIRE lists {what}, which is missing");
    let mut said = SAID.lock().unwrap();
    if !said.contains(&what) {
        said.push(what);
        // Written directly, so that the test harness does not swallow it.
        std::io::stderr().write_all(format!("skipped: every check that needs {what}\n").as_bytes()).unwrap();
    }
}

/// Every device present, or the one that `SPIRL_DEVICE` names. Each is opened afresh, so tests share no faults.
pub fn devices() -> Vec<Device> {
    static IDS: OnceLock<Vec<String>> = OnceLock::new();
    let ids = IDS.get_or_init(|| match std::env::var("SPIRL_DEVICE") {
        Ok(id) => vec![id],
        Err(_) => Device::list().into_iter().map(|info| info.id).collect(),
    });
    if !ids.iter().any(|id| id.starts_with("vulkan")) {
        missing("vulkan");
    }
    ids.iter().map(|id| Device::open(id).unwrap()).collect()
}

/// A simulator with a changed target.
pub fn simulator(change: impl FnOnce(&mut Target)) -> Device {
    let mut target = Target::simulator();
    change(&mut target);
    Device::simulator(target)
}

pub fn on(devices: impl IntoIterator<Item = Device>, test: impl Fn(&Device)) {
    for device in devices {
        println!("on {}", device.info().name);
        test(&device);
        device.sync().unwrap();
        device.modules().iter().for_each(|module| validate(module));
    }
}

#[allow(dead_code)]
/// Every device as it is, and again with each intrinsic that has a portable body taking it.
pub fn native_and_portable(test: impl Fn(&Device)) {
    on_every_device(&test);
    on(devices().into_iter().map(|device| device.retarget(Target::portable)), test);
}

pub fn on_every_device(test: impl Fn(&Device)) {
    on(devices(), test);
}

/// Runs a tool of SPIRV-Tools on a module, and returns what it prints. `None` if it is not installed.
pub fn spirv_tool(name: &str, arguments: &[&str], module: &Module) -> Option<String> {
    let mut command = Command::new(name);
    command.args(arguments).arg("-").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().inspect_err(|_| missing("spirv-val")).ok()?;
    child.stdin.take().unwrap().write_all(bytemuck::cast_slice(module.words())).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{name}: {}\n{}", String::from_utf8_lossy(&output.stderr), module.ir());
    Some(String::from_utf8(output.stdout).unwrap())
}

pub fn validate(module: &Module) {
    spirv_tool("spirv-val", &["--target-env", "vulkan1.3"], module);
}

/// Seeded numbers from -1 to 1.
pub fn random(seed: u64, len: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| random.f32() * 2.0 - 1.0).collect()
}

/// The row-major product of an `m`×`k` and a `k`×`n` matrix, in `f64`.
pub fn product([m, n, k]: [usize; 3], a: impl Fn(usize, usize) -> f64, b: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    (0..m * n).map(|at| (0..k).map(|p| a(at / n, p) * b(p, at % n)).sum()).collect()
}

#[track_caller]
pub fn assert_close(actual: impl IntoIterator<Item = f64>, expected: &[f64], tolerance: f64, what: &str) {
    let actual: Vec<f64> = actual.into_iter().collect();
    assert_eq!(actual.len(), expected.len(), "{what}");
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!((actual - expected).abs() <= tolerance, "{what}: element {index} is {actual}, not {expected}");
    }
}
