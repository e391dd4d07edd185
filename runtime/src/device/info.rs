//! What can be known of a device without opening it.

use std::fmt;

use spirl_targets::Target;

use crate::simulator;

/// What does a device's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A graphics processor, discrete or integrated.
    Gpu,
    /// A driver that runs on the host's processor.
    Cpu,
    /// The built-in simulator.
    Simulator,
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Gpu => "GPU",
            Self::Cpu => "CPU",
            Self::Simulator => "simulator",
        })
    }
}

/// A description of a device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// What [`Device::open`](crate::Device::open) takes, such as `vulkan:0`.
    pub id: String,
    /// The name that its driver gives it.
    pub name: String,
    /// The driver's name and version.
    pub driver: String,
    /// What does its work.
    pub kind: DeviceKind,
    /// The cores among which a GPU shares its workgroups: NVIDIA's multiprocessors, AMD's compute
    /// units or Intel's Xe cores. It is `None` for other devices, and where the driver does not say.
    pub cores: Option<u32>,
    /// The bytes of memory that its buffers share, with each other and with other programs. For the
    /// simulator that is the host's memory, which is known only on Linux.
    pub memory: Option<u64>,
    /// What it offers to kernels.
    pub target: Target,
}

fn host_memory() -> Option<u64> {
    let text = std::fs::read_to_string("/proc/meminfo").ok()?;
    // Each line is a name, a number, and `kB`.
    let mut words = text.split_whitespace();
    words.find(|&word| word == "MemTotal:")?;
    words.next()?.parse::<u64>().ok()?.checked_mul(1024)
}

impl DeviceInfo {
    pub(super) fn simulator(target: Target) -> Self {
        Self {
            id: "sim".into(),
            name: target.name.clone(),
            driver: concat!("spirl ", env!("CARGO_PKG_VERSION")).into(),
            kind: DeviceKind::Simulator,
            cores: None,
            memory: host_memory(),
            target: simulator::executable(target),
        }
    }
}
