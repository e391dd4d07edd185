//! A device's clock.

use std::time::Duration;

/// How to read a device's timestamps.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    /// It wraps at this many bits, which are more than zero.
    pub bits: u32,
    pub nanoseconds_per_tick: f64,
}

impl Clock {
    /// The time from one reading to a later one.
    pub fn between(self, start: u64, end: u64) -> Duration {
        let ticks = end.wrapping_sub(start) & (u64::MAX >> (64 - self.bits));
        Duration::from_nanos((ticks as f64 * self.nanoseconds_per_tick) as u64)
    }

    /// The same for a reading that may be the earlier, and is within half a turn of the clock.
    pub fn signed_nanoseconds(self, from: u64, to: u64) -> f64 {
        let unused = 64 - self.bits;
        let ticks = (to.wrapping_sub(from) << unused).cast_signed() >> unused;
        ticks as f64 * self.nanoseconds_per_tick
    }
}
