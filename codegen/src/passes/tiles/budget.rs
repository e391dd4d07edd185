//! How freely a target's registers may be used.
//!
//! The figures for devices with few registers are those at which Mesa's compilers stop spilling.

use spirl_targets::{Dialect, Target};

/// The registers of an invocation and of a subgroup, on the GPU for which the pass was tuned.
const ROOMY_INVOCATION: u32 = 256;
pub const ROOMY_SUBGROUP: u32 = 32 * ROOMY_INVOCATION;

#[derive(Clone, Copy, PartialEq)]
pub enum Budget {
    Roomy,
    /// An invocation has fewer registers than on that GPU, as on Apple's and Qualcomm's.
    Tight,
    /// A whole subgroup has few, and the driver spends one on each value that its lanes share, and
    /// on the address of each line of a fragment. That is Vulkan on Intel's GPUs.
    Frugal,
}

impl Budget {
    pub fn of(target: &Target) -> Self {
        let registers = target.registers;
        match target.dialect {
            Dialect::Vulkan if registers.subgroup < ROOMY_SUBGROUP => Self::Frugal,
            Dialect::Vulkan if registers.invocation < ROOMY_INVOCATION => Self::Tight,
            _ => Self::Roomy,
        }
    }

    /// The registers that a loop leaves for addresses, and for what is being multiplied.
    pub fn working_registers(self) -> u32 {
        match self {
            Self::Roomy => 48,
            Self::Tight => 80,
            Self::Frugal => 112,
        }
    }

    /// How many of an invocation's `registers` its tiles should take at most.
    pub fn for_tiles(self, registers: u32) -> u32 {
        match self {
            Self::Roomy => registers * 5 / 8,
            Self::Tight => registers / 2,
            Self::Frugal => registers / 4,
        }
    }

    /// The terms of a dot product that an invocation loads at once, if it has so many scalar sums.
    pub fn terms_at_once(self, sums: u32) -> u32 {
        if self == Self::Roomy && sums <= 64 {
            4
        } else {
            2
        }
    }
}
