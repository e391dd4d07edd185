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
    /// Registers of 32 bits for each invocation. Intel's Mesa driver counts the vector registers of a
    /// whole subgroup instead, and on most GPUs gives those that are live at once before spilling.
    pub registers: Option<u64>,
    /// Bytes of private memory for what did not fit in registers.
    pub spill_bytes: Option<u64>,
    /// The values that were stored there, as the driver counts them.
    pub spills: Option<u64>,
    /// Bytes of workgroup memory, the driver's own included.
    pub shared_bytes: Option<u64>,
    /// Every figure, under the driver's name for it.
    pub all: Vec<(String, u64)>,
}

// No specification names the figures, so each is looked for under what every driver calls it.

/// With the bits in one of what the figure counts.
const REGISTERS: &[(&str, u64)] = &[
    ("Register Count", 32),     // NVIDIA
    ("VGPRs", 32),              // RADV
    ("GRF registers", 32),      // ANV, where their number varies, and otherwise zero
    ("Max live registers", 32), // ANV
    ("Number of GPRs", 32),     // NVK
    ("GPRs", 16),               // Honeykrisp
    ("Registers used", 128),    // Turnip
];
const SPILL_BYTES: &[&str] = &[
    "Local Memory Size",   // NVIDIA
    "Scratch size",        // RADV
    "Scratch Memory Size", // ANV
    "SLM size",            // NVK, whose "shader local memory" is private
    "Scratch",             // Honeykrisp
    "spillMemSize",        // Level Zero
];
const SPILLS: &[&str] = &[
    "Spilled VGPRs",    // RADV
    "Spills",           // ANV and Honeykrisp
    "Spills to memory", // NVK
    "STP Count",        // Turnip
];
const SHARED_BYTES: &[&str] = &[
    "Shared Memory Size",    // NVIDIA
    "LDS size",              // RADV
    "Workgroup Memory Size", // ANV
    "localMemSize",          // Level Zero
];

impl Statistics {
    pub(crate) fn new(module: Arc<Module>, all: Vec<(String, u64)>) -> Self {
        Self {
            kernel: module.ir().name,
            registers: registers(&all),
            spill_bytes: find(&all, SPILL_BYTES),
            spills: find(&all, SPILLS),
            shared_bytes: find(&all, SHARED_BYTES),
            module,
            all,
        }
    }
}

fn registers(all: &[(String, u64)]) -> Option<u64> {
    let given = REGISTERS
        .iter()
        .filter_map(|&(name, bits)| Some((find(all, &[name])? * bits).div_ceil(32)));
    given.reduce(|first, next| if first == 0 { next } else { first })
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
        let spilled = match (self.spill_bytes, self.spills) {
            (None, Some(spills)) => format!("{spills} values"),
            (bytes, _) => format!("{} bytes", show(bytes)),
        };
        let shared = show(self.shared_bytes);
        write!(
            f,
            "{}: {registers} registers, {spilled} spilled, {shared} bytes shared",
            self.kernel
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_is_found_under_any_of_its_names() {
        let all = [
            ("Binary Size".to_owned(), 900),
            ("Local Memory Size".to_owned(), 16 << 32 | 48),
        ];
        assert_eq!(find(&all, &["Scratch size", "local memory size"]), Some(48));
        assert_eq!(find(&all, &["Register Count"]), None);
    }

    #[test]
    fn registers_are_counted_in_words() {
        let figure = |name: &str, value| (name.to_owned(), value);
        assert_eq!(registers(&[figure("GPRs", 131)]), Some(66));
        assert_eq!(registers(&[figure("Registers used", 24)]), Some(96));
        let intel = |fixed| {
            [
                figure("GRF registers", fixed),
                figure("Max live registers", 70),
            ]
        };
        assert_eq!(registers(&intel(0)), Some(70));
        assert_eq!(registers(&intel(96)), Some(96));
    }
}
