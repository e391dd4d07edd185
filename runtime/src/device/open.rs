//! Listing the devices of every back end, choosing one, and opening it.

use std::sync::Once;

use spirl_targets::Target;

use crate::simulator::{self, Simulator};
use crate::{Device, DeviceInfo, DeviceKind, Error, Result, level_zero, vulkan, warn};

impl Device {
    /// Opens a GPU, or else a CPU driver, or else the simulator. Between equals, Vulkan comes
    /// before Level Zero.
    ///
    /// The first time that it settles for the simulator, or passes over every Vulkan device and
    /// finds no GPU, it says why. That goes to stderr unless a `tracing` subscriber takes it.
    ///
    /// The environment variable `SPIRL_DEVICE` overrides the choice, with the words that
    /// [`open`](Self::open) takes.
    pub fn best() -> Result<Self> {
        if let Some(id) = std::env::var_os("SPIRL_DEVICE").filter(|id| !id.is_empty()) {
            return Self::open(&id.to_string_lossy()).map_err(|error| match error {
                Error::NoDevice { id, reason } => {
                    Error::no_device(&id, reason + " (SPIRL_DEVICE asks for it)")
                }
                other => other,
            });
        }
        // Level Zero's drivers are not started where they could not win.
        let vulkan_devices = vulkan::list();
        if let Some(best) = vulkan_devices.first()
            && best.kind == DeviceKind::Gpu
        {
            return Self::open(&best.id);
        }
        let best = &Self::list()[0];
        if vulkan_devices.is_empty() && best.kind != DeviceKind::Gpu {
            static EXPLAINED: Once = Once::new();
            EXPLAINED.call_once(|| warn(&explain_fallback(best, &Self::left_out())));
        }
        Self::open(&best.id)
    }

    /// Opens `sim` (the simulator), `vulkan` or `level-zero` (the best device of that kind), or
    /// `vulkan:N` or `level-zero:N` (one from [`list`](Self::list)).
    ///
    /// The simulator takes [`Options`](simulator::Options) after a colon, as in
    /// `sim:h100,lanes=8,seed=3`.
    ///
    /// A device that is missing is an error: no other takes its place.
    pub fn open(id: &str) -> Result<Self> {
        let unknown = || {
            Error::no_device(
                id,
                "expected `sim`, `vulkan` or `level-zero`, or a number as in `vulkan:0`",
            )
        };
        if id.split(':').next() == Some("sim") {
            return id.parse::<simulator::Options>().map(Self::simulator);
        }
        let (driver, index) = match id.split_once(':') {
            Some((driver, index)) => (driver, Some(index.parse().map_err(|_| unknown())?)),
            None => (id, None),
        };
        match driver {
            "vulkan" => vulkan::open(id, index)?.with_cache_of_environment(),
            "level-zero" => level_zero::open(id, index),
            _ => Err(unknown()),
        }
    }

    /// A simulator that has the features, limits and matrices of a [`Target`], or
    /// [`Options`](simulator::Options).
    ///
    /// It executes atomics, barriers and the standard subgroup operations itself. It drops the
    /// other capabilities, so intrinsics that need them take their portable bodies.
    pub fn simulator(options: impl Into<simulator::Options>) -> Self {
        let options = options.into();
        let backend = Simulator::new(&options);
        Self::new(DeviceInfo::simulator(options.target), backend)
    }

    /// The devices that can be opened, from the best to the simulator.
    pub fn list() -> Vec<DeviceInfo> {
        let mut devices = vulkan::list();
        devices.extend(level_zero::list());
        devices.sort_by_key(|info| info.kind != DeviceKind::Gpu);
        devices.push(DeviceInfo::simulator(Target::simulator()));
        devices
    }

    /// Why [`list`](Self::list) has no more: a sentence for each device that cannot be used, and
    /// for each back end that has no loader or no device.
    pub fn left_out() -> Vec<String> {
        [vulkan::passed_over(), level_zero::passed_over()].concat()
    }

    /// Caches pipelines in the folder that `SPIRL_CACHE` names, if it names one.
    pub(crate) fn with_cache_of_environment(self) -> Result<Self> {
        if let Some(folder) = std::env::var_os("SPIRL_CACHE").filter(|folder| !folder.is_empty()) {
            self.cache_pipelines(folder)?;
        }
        Ok(self)
    }
}

fn explain_fallback(chosen: &DeviceInfo, reasons: &[String]) -> String {
    let DeviceInfo { id, kind, .. } = chosen;
    let mut text = format!(
        "found no GPU, so using `{id}` ({kind}), which is far slower. SPIRL_DEVICE={id} chooses it \
         without this message"
    );
    for reason in reasons {
        text += &format!("\n  - {reason}");
    }
    text
}
