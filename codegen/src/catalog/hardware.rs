//! The rows of the clocks, by the names that the simulator knows them by.

#![allow(missing_docs)]

use super::{Row, plain};

pub static SUBGROUP_CLOCK: &Row = plain::row(plain::Plain::SubgroupClock);
pub static DEVICE_CLOCK: &Row = plain::row(plain::Plain::DeviceClock);
