//! How many registers a device has. No driver reports this, so it follows from the GPU's maker.

/// The 32-bit registers that a kernel can keep values in. Whatever exceeds them is spilled to
/// memory, which is correct and slow. [`Registers::each`] combines the three bounds.
///
/// The default is NVIDIA's and AMD's. A device of an unknown kind is taken to have that too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Registers {
    /// The most for one invocation.
    pub invocation: u32,
    /// The most for the lanes of a subgroup between them.
    pub subgroup: u32,
    /// The most for the invocations of a workgroup between them.
    pub workgroup: u32,
}

impl Default for Registers {
    fn default() -> Self {
        Self {
            invocation: 256,
            subgroup: u32::MAX,
            workgroup: 64 << 10,
        }
    }
}

impl Registers {
    /// The registers of each invocation, in a workgroup of `subgroups` subgroups of `lanes` lanes.
    ///
    /// ```
    /// # use spirl_targets::Target;
    /// assert_eq!(Target::h100().registers.each(32, 16), 128);
    /// assert_eq!(Target::arc_b().registers.each(32, 4), 64);
    /// ```
    pub fn each(self, lanes: u32, subgroups: u32) -> u32 {
        let in_subgroup = self.subgroup.min(self.workgroup / subgroups.max(1));
        self.invocation.min(in_subgroup / lanes.max(1))
    }
}

/// A kind of GPU, as far as its registers tell it from others. Internal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    /// Intel's Xe. A subgroup is one thread with 128 vector registers, however many lanes it has.
    Xe {
        /// The 32-bit lanes of one register, which are those of the narrowest subgroup.
        register_lanes: u32,
    },
    /// Apple's.
    Apple,
    /// Qualcomm's.
    Adreno,
    /// Any other.
    Typical,
}

impl Architecture {
    /// The figures for Apple and Adreno are where Mesa's compilers begin to spill.
    pub fn registers(self) -> Registers {
        let typical = Registers::default();
        match self {
            Self::Xe { register_lanes } => Registers {
                invocation: 128,
                subgroup: 128 * register_lanes,
                workgroup: u32::MAX,
            },
            Self::Apple => Registers {
                invocation: 128,
                workgroup: 48 << 10,
                ..typical
            },
            Self::Adreno => Registers {
                invocation: 192,
                workgroup: 48 << 10,
                ..typical
            },
            Self::Typical => typical,
        }
    }

    /// The subgroup width for kernels that demand none: the driver's own, unless that leaves an
    /// invocation few registers and a narrower one is on offer.
    pub fn usual_width(self, reported: u32, offered: &[u32]) -> u32 {
        /// What the kernels that are written for other GPUs commonly need.
        const ENOUGH_REGISTERS: u32 = 128;
        const USUAL_SUBGROUPS: u32 = 4;

        let registers = self.registers();
        let is_roomy = |&lanes: &u32| registers.each(lanes, USUAL_SUBGROUPS) >= ENOUGH_REGISTERS;
        let widths = || offered.iter().copied().filter(|&lanes| lanes <= reported);
        let widest_roomy = widths().filter(is_roomy).max();
        widest_roomy.or_else(|| widths().min()).unwrap_or(reported)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_width_is_narrowed_only_for_want_of_registers() {
        let xe = |register_lanes| Architecture::Xe { register_lanes };
        assert_eq!(xe(8).usual_width(32, &[8, 16, 32]), 8);
        assert_eq!(xe(16).usual_width(32, &[16, 32]), 16);
        assert_eq!(xe(8).usual_width(32, &[32]), 32);
        assert_eq!(Architecture::Adreno.usual_width(128, &[64, 128]), 64);
        assert_eq!(Architecture::Typical.usual_width(64, &[32, 64]), 64);
        assert_eq!(Architecture::Typical.usual_width(32, &[32, 64]), 32);
    }
}
