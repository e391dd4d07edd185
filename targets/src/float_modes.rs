//! The rules on which widths of float a Vulkan module may declare a mode for.

/// The widths, in bits, that a mode can be declared for.
pub const FLOAT_WIDTHS: [u32; 3] = [16, 32, 64];

/// The widths of float that must have the same mode (VUID-RuntimeSpirv 06289 to 06292). Internal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Ties {
    /// Each width has its own.
    #[default]
    None,
    /// 16 and 64 bits share one.
    AllBut32,
    /// All three share one.
    All,
}

/// What a device allows of one mode, such as rounding to nearest. Internal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatMode {
    /// Which widths take it together.
    pub ties: Ties,
    /// Whether the device has it for each of [`FLOAT_WIDTHS`].
    pub is_offered: [bool; 3],
}

/// A mode that puts no limit on what the target's features say.
impl Default for FloatMode {
    fn default() -> Self {
        Self::tied(Ties::None)
    }
}

impl FloatMode {
    /// A mode that is offered for every width.
    pub fn tied(ties: Ties) -> Self {
        Self {
            ties,
            is_offered: [true; 3],
        }
    }

    /// Whether a module may declare the mode for this width.
    pub fn offers(self, bits: u32) -> bool {
        let mut widths = FLOAT_WIDTHS.into_iter().zip(self.is_offered);
        widths.any(|width| width == (bits, true))
    }

    /// This width, and those that must have the same mode.
    pub fn tied_to(self, bits: u32) -> impl Iterator<Item = u32> {
        let is_tied = move |&other: &u32| match self.ties {
            Ties::None => other == bits,
            Ties::AllBut32 => (other == 32) == (bits == 32),
            Ties::All => true,
        };
        FLOAT_WIDTHS.into_iter().filter(is_tied)
    }
}
