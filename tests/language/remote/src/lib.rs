//! Device code in a crate of its own, whose public items lean on private ones.

use spirl::prelude::*;

static STEPS: [u32; 3] = [1, 10, 100];

#[device]
fn step(i: u32) -> u32 {
    STEPS[i as usize % 3]
}

/// A count whose field is private.
#[derive(DeviceType, Clone, Copy, Default, PartialEq)]
pub struct Tally(u32);

/// What can be counted.
#[device]
pub trait Count {
    /// Its own number.
    fn number(&self) -> u32;

    /// Adds it to a tally.
    fn count(&self, tally: &mut Tally) {
        tally.0 += step(self.number());
    }
}

/// Counts each item, and passes the total through `finish`.
#[device]
pub fn tally<T: Count>(items: &[T], finish: impl FnOnce(u32) -> u32) -> Tally {
    let mut tally = Tally::default();
    items.iter().for_each(|item| item.count(&mut tally));
    Tally(finish(tally.0))
}

#[device]
impl From<Tally> for u32 {
    fn from(tally: Tally) -> u32 {
        tally.0
    }
}
