//! What a driver says about the machine code of the kernels that it has compiled.

use std::fmt;
use std::sync::Arc;

use spirl_codegen::{Module, ModuleInternals};

/// The resources of one compiled kernel, from [`Device::statistics`](crate::Device::statistics).
///
/// A figure is `None` where the driver does not give it. `Display` prints one line.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Statistics {
    /// The kernel's name.
    pub kernel: &'static str,
    /// What the driver was given.
    pub module: Arc<Module>,
    /// Registers for each invocation.
    pub registers: Option<u64>,
    /// Bytes of private memory for what did not fit in registers.
    pub spill_bytes: Option<u64>,
    /// Bytes of workgroup memory, the driver's own included.
    pub shared_bytes: Option<u64>,
    /// Every figure, under the driver's name for it.
    pub all: Vec<(String, u64)>,
}

// No specification names the figures, so each is looked for under what NVIDIA, Mesa and Level Zero
// call it.
const REGISTERS: &[&str] = &["Register Count", "VGPRs", "GRF registers"];
const SPILL_BYTES: &[&str] = &[
    "Local Memory Size",
    "Scratch size",
    "Scratch Memory Size",
    "spillMemSize",
];
const SHARED_BYTES: &[&str] = &[
    "Shared Memory Size",
    "LDS size",
    "Workgroup Memory Size",
    "localMemSize",
];

impl Statistics {
    pub(crate) fn new(module: Arc<Module>, all: Vec<(String, u64)>) -> Self {
        Self {
            kernel: module.ir().name,
            registers: find(&all, REGISTERS),
            spill_bytes: find(&all, SPILL_BYTES),
            shared_bytes: find(&all, SHARED_BYTES),
            module,
            all,
        }
    }
}

/// The figure that has one of these names. None needs more than 32 bits, and a driver may leave
/// arbitrary bits above those.
fn find(all: &[(String, u64)], names: &[&str]) -> Option<u64> {
    let (_, value) = all
        .iter()
        .find(|(name, _)| names.iter().any(|known| name.eq_ignore_ascii_case(known)))?;
    Some(value & u64::from(u32::MAX))
}

impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |figure: Option<u64>| figure.map_or("?".into(), |figure| figure.to_string());
        let registers = show(self.registers);
        let spills = show(self.spill_bytes);
        let shared = show(self.shared_bytes);
        write!(
            f,
            "{}: {registers} registers, {spills} bytes spilled, {shared} bytes shared",
            self.kernel
        )
    }
}

#[test]
fn a_figure_is_found_under_any_of_its_names() {
    let all = [
        ("Binary Size".to_owned(), 900),
        ("Local Memory Size".to_owned(), 16 << 32 | 48),
    ];
    assert_eq!(find(&all, &["Scratch size", "local memory size"]), Some(48));
    assert_eq!(find(&all, &["Register Count"]), None);
}
