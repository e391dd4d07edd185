//! GPUs that are absent. Mesa's drivers for them compile kernels and execute nothing, in a process
//! that `with-gpu` starts.

use std::sync::Arc;

use spirl::{Device, Module, Statistics, Target};

use crate::{DeviceInternals, child, missing, role, validate};

/// The release of Mesa that the presets were read from. Another may offer more, or spill otherwise.
const KNOWN_MESA: &str = "Mesa 26.2.";

/// The presets that `with-gpu` knows by their names.
pub fn absent_gpus() -> [Target; 7] {
    [
        Target::rdna3(),
        Target::rdna4(),
        Target::arc_a(),
        Target::arc_b(),
        Target::nvk(),
        Target::m1(),
        Target::adreno(),
    ]
}

/// The real driver of an absent GPU. Launch only into a `Recorder`, and read no buffer.
pub struct Rig {
    /// The name of the GPU's preset.
    pub name: String,
    /// It has the validation layer on.
    pub device: Device,
}

impl Rig {
    /// Whether the driver is of the release that the presets were read from. Says so if not.
    pub fn is_known_release(&self) -> bool {
        let is_known = self.device.info().driver.contains(KNOWN_MESA);
        if !is_known {
            missing("the release of Mesa that the presets were read from");
        }
        is_known
    }

    /// Has the driver compile a kernel that is not launched.
    pub fn compile(&self, compile: impl Fn(&Target) -> spirl::Result<Module>) -> Statistics {
        let module = compile(self.device.target()).unwrap();
        validate(&module);
        self.device.statistics_of(Arc::new(module)).unwrap()
    }
}

/// Whether a kernel has left its registers. Also checks that `Statistics` can read a rig's driver.
pub fn has_spilled(statistics: &Statistics) -> bool {
    let figures = &statistics.all;
    assert!(statistics.registers > Some(0), "{figures:?}");
    assert!(statistics.spills.is_some(), "{figures:?}");
    statistics.spills.max(statistics.spill_bytes) > Some(0)
}

/// Runs the current test again with a GPU's driver, where it calls `test`, and returns all that it
/// printed. `None` in that child, and if the driver is not installed.
fn on_rig(name: &str, variables: &[(&str, &str)], test: impl Fn(&Rig)) -> Option<String> {
    let Some(role) = role() else {
        let variables = [variables, &[("SPIRL_VALIDATE", "1")]].concat();
        let Some(text) = child(&["with-gpu", name], name, &variables) else {
            missing("with-gpu");
            return None;
        };
        return Some(text);
    };
    if role == name {
        let device = Device::open("vulkan").unwrap();
        let rig = Rig { name: role, device };
        test(&rig);
        // This gives whatever the validation layer has said.
        rig.device.sync().unwrap();
    }
    None
}

/// Runs a test with the driver of each of [`absent_gpus`]. It must be the whole of the current test.
pub fn on_every_rig(test: impl Fn(&Rig)) {
    for preset in absent_gpus() {
        let text = on_rig(&preset.name, &[], &test).unwrap_or_default();
        for line in text.lines().filter(|line| line.starts_with("skipped: ")) {
            crate::skipping::say_once(format!("{line}\n"));
        }
        println!("on {}{text}", preset.name);
    }
}

/// The machine code of the kernels that `compile` gives to a GPU's driver, as text. `None` if that
/// is not installed, and in the child process that this starts. A test may ask once for each GPU.
pub fn machine_code(gpu: &str, compile: impl Fn(&Rig)) -> Option<String> {
    let variables = [
        ("RADV_DEBUG", "cs,asm"),
        ("INTEL_DEBUG", "cs"),
        ("NAK_DEBUG", "print"),
    ];
    on_rig(gpu, &variables, compile)
}
