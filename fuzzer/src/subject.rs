//! What is under test: the compiler's passes, the emitter, and a device.

use std::sync::Arc;

use spirl_codegen::{CompileError, Fault, Module, ir::Kernel};
use spirl_runtime::{Arguments, Device, Error};
use spirl_targets::{DriverFaults, Target, TargetInternals};
use spirl_trace::{ParameterKind, parameter};

use crate::data::{Data, GROUPS};
use crate::{Focus, Planted, Stage};

/// The device, which programs it gets, and how they are compiled for it.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Setup {
    /// `sim`, `vulkan[:N]` or `level-zero[:N]` [default: SPIRL_DEVICE if it is set, or else the
    /// best device]
    #[arg(long, value_name = "ID")]
    pub device: Option<String>,
    /// What the programs are made of
    #[arg(long, value_enum, default_value_t)]
    pub focus: Focus,
    /// Compile as for a driver that has no faults, to see whether it still has them
    #[arg(long)]
    pub without_workarounds: bool,
    /// Add a faulty pass, to see whether the fuzzer notices
    #[arg(long, value_name = "FAULT")]
    pub plant: Option<Planted>,
}

impl Setup {
    /// Opens the device.
    pub fn open(&self) -> Result<Device, Error> {
        self.device
            .as_deref()
            .map_or_else(Device::best, Device::open)
    }

    /// The target that programs are compiled for.
    pub fn target(&self, device: &Device) -> Target {
        let mut target = device.target().clone();
        if self.without_workarounds {
            target.quirks_mut().faults = DriverFaults::default();
        }
        target
    }
}

/// Runs the passes and the emitter, with the facts that a launch on `data` would give them.
pub(crate) fn compile(
    kernel: Kernel,
    target: &Target,
    data: &Data,
) -> Result<Module, CompileError> {
    let parameters = vec![
        parameter::<u64>("input", ParameterKind::Slice),
        parameter::<u64>("output", ParameterKind::SliceMut),
        parameter::<u32>("word", ParameterKind::Value),
        parameter::<u64>("long", ParameterKind::Value),
    ];
    let program = spirl_codegen::Program::from_ir(kernel, parameters, target)?;
    program.compile(&program.facts(&data.words(), GROUPS))
}

/// What a launch left behind.
pub(crate) struct Outcome {
    pub output: Vec<u64>,
    pub fault: Option<Fault>,
}

pub(crate) fn run(
    module: Module,
    device: &Device,
    data: &Data,
    reach: &dyn Fn(Stage),
) -> Result<Outcome, Error> {
    let input = device.upload(&data.input)?;
    let mut output = device.upload(&data.output)?;
    let mut arguments = Arguments::new();
    arguments.slice(&input);
    arguments.slice_mut(&mut output);
    arguments.value(&data.word);
    arguments.value(&data.long);
    reach(Stage::Driver);
    spirl_runtime::launch_module(device, &Arc::new(module), GROUPS, arguments)?;
    reach(Stage::Device);
    let fault = match device.sync() {
        Ok(()) => None,
        Err(Error::Fault(fault)) => Some(fault),
        Err(error) => return Err(error),
    };
    Ok(Outcome {
        output: output.read_despite_faults()?,
        fault,
    })
}
