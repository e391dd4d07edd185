//! The parts of a [`Target`] that only spirl's own crates see.

use crate::{Quirks, Target};

/// Choices about how to compile that follow from no device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Settings {
    /// Every intrinsic that has a portable body takes it. [`Target::portable`] sets this.
    pub prefers_portable: bool,
    /// Integer overflow is a fault, as in a debug build. The simulator has this as an option.
    pub checks_overflow: bool,
}

/// Reaches a target's private fields. It is a trait so that `spirl` can export [`Target`] without
/// it.
pub trait TargetInternals {
    /// What the compiler must know of the target's driver.
    fn quirks(&self) -> &Quirks;
    /// The same, to change.
    fn quirks_mut(&mut self) -> &mut Quirks;
    /// How the user has asked to compile.
    fn settings(&self) -> &Settings;
    /// The same, to change.
    fn settings_mut(&mut self) -> &mut Settings;
}

impl TargetInternals for Target {
    fn quirks(&self) -> &Quirks {
        &self.quirks
    }

    fn quirks_mut(&mut self) -> &mut Quirks {
        &mut self.quirks
    }

    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn settings_mut(&mut self) -> &mut Settings {
        &mut self.settings
    }
}
