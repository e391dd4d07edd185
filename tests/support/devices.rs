//! Runs one test body on every device present, and validates what each compiled.

use std::sync::OnceLock;

use spirl::{Capability, Device, DeviceKind, Dialect, Target};

use crate::{DeviceInternals, TargetInternals, large, missing, validate};

/// Every device present, or the one that `SPIRL_DEVICE` names. Each is opened afresh, so tests
/// share no faults.
pub fn devices() -> Vec<Device> {
    static IDS: OnceLock<Vec<String>> = OnceLock::new();
    let ids = IDS.get_or_init(|| match std::env::var("SPIRL_DEVICE") {
        Ok(id) => vec![id],
        Err(_) => Device::list().into_iter().map(|info| info.id).collect(),
    });
    for driver in ["vulkan", "level-zero"] {
        if !ids.iter().any(|id| id.starts_with(driver)) {
            missing(driver);
        }
    }
    ids.iter().map(|id| Device::open(id).unwrap()).collect()
}

/// [`devices`], for a sweep over sizes or types of which each is another kernel. Intel's runtime for
/// CPUs takes seconds to compile each, so it takes part only in a [`large`] run or if it is named.
/// Some other test must have it run the same code at one size.
pub fn quick_devices() -> Vec<Device> {
    let is_named = std::env::var_os("SPIRL_DEVICE").is_some();
    let is_slow = |device: &Device| {
        device.info().kind == DeviceKind::Cpu && device.target().dialect == Dialect::Kernel
    };
    let mut all = devices();
    all.retain(|device| is_named || !is_slow(device) || large());
    all
}

/// `Target::vulkan()` with no workarounds, whose modules show the plain encoding of each operation.
pub fn plain_vulkan() -> Target {
    let mut target = Target::vulkan();
    *target.quirks_mut() = Default::default();
    target
}

/// One of Intel's GPUs, whose matrices are the cooperative type at every subgroup width.
pub fn cooperative(mut target: Target) -> Target {
    let in_columns = Capability::SubgroupMatrixMultiplyAccumulateINTEL;
    target.capabilities.remove(&in_columns);
    target
}

/// A simulator with a changed target.
pub fn simulator(change: impl FnOnce(&mut Target)) -> Device {
    let mut target = Target::simulator();
    change(&mut target);
    Device::simulator(target)
}

/// Runs a test on each of `devices`, and validates every module that it compiled.
pub fn on(devices: impl IntoIterator<Item = Device>, test: impl Fn(&Device)) {
    for device in devices {
        println!("on {}", device.info().name);
        test(&device);
        device.sync().unwrap();
        for module in device.modules() {
            validate(&module);
        }
    }
}

/// Every device as it is, and again with each intrinsic that has a portable body taking it.
pub fn native_and_portable(test: impl Fn(&Device)) {
    on_every_device(&test);
    let portable = |device: Device| device.retarget(Target::portable);
    on(devices().into_iter().map(portable), test);
}

/// Runs a test on each of [`devices`].
pub fn on_every_device(test: impl Fn(&Device)) {
    on(devices(), test);
}

/// The devices, and simulators that run the workarounds for drivers that may be absent: the H100's,
/// and all at once.
pub fn pipelines() -> Vec<Device> {
    let mut all = devices();
    if std::env::var_os("SPIRL_DEVICE").is_none() {
        all.extend(["sim:h100", "sim:vulkan"].map(|id| Device::open(id).unwrap()));
    }
    all
}

/// Runs a test on each of [`pipelines`].
pub fn on_every_pipeline(test: impl Fn(&Device)) {
    on(pipelines(), test);
}
