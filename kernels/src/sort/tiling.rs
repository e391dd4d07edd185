//! How the rows of a sort are cut into tiles, of which each workgroup takes one.

use std::ops::Range;

use spirl::prelude::*;

use crate::{keys::DIGITS, machine::Machine};

/// The most keys that an invocation holds. A larger tile writes longer runs, but on an H200 any more
/// would leave registers for only one workgroup on each core.
pub const MOST_HELD: usize = 16;

/// What it holds of a short row.
const FEWEST_HELD: usize = 4;

const THREADS: usize = 256;

/// Each subgroup takes a kilobyte of workgroup memory, for its counts.
const MOST_SUBGROUPS: usize = 8;

/// Workgroup memory for a scan, and for what a compiler adds.
const SPARE_BYTES: usize = 1 << 10;

/// The size of a tile.
#[derive(DeviceType, Clone, Copy)]
pub struct Tiling {
    pub threads: usize,
    /// The keys of each invocation.
    pub held: usize,
}

impl Tiling {
    /// `widest` is the size of a key or of a value, whichever is more.
    #[inline]
    pub fn new(machine: Machine, row_len: usize, widest: usize) -> Self {
        let threads = THREADS.min(MOST_SUBGROUPS * machine.lanes);
        let counts_bytes = (threads / machine.lanes + 1) * DIGITS * size_of::<u32>();
        let free_bytes = machine
            .shared_bytes
            .saturating_sub(counts_bytes + SPARE_BYTES);
        let fitting = free_bytes / (threads * widest.max(size_of::<u32>()));
        let wanted = if row_len <= threads * FEWEST_HELD {
            FEWEST_HELD
        } else if machine.is_cpu || !machine.has_ample_registers() {
            MOST_HELD / 2
        } else {
            MOST_HELD
        };
        Self {
            threads,
            held: fitting.clamp(1, wanted),
        }
    }
}

#[device]
impl Tiling {
    #[inline]
    pub fn keys(self) -> usize {
        self.threads * self.held
    }

    /// Calls `visit` on this invocation's share of the digits, in order. The shares are in the
    /// order of a workgroup's scan.
    pub fn share_digits(self, mut visit: impl FnMut(usize)) {
        let each = DIGITS.div_ceil(self.threads);
        let first = workgroup::index() * each;
        if first < DIGITS {
            #[unroll]
            for i in 0..each {
                visit(first + i);
            }
        }
    }
}

/// What the kernels of one pass are told.
#[derive(DeviceType, Clone, Copy)]
pub struct Pass {
    pub row_len: u32,
    pub tiles_in_row: u32,
    /// The lowest bit of the digit.
    pub shift: u32,
}

/// Where a workgroup's tile lies.
#[derive(DeviceType)]
pub struct Place {
    /// Its keys, among all the keys.
    pub keys: Range<usize>,
    pub row_end: usize,
    /// The position of its count of the digit 0, and the distance from there to the next digit's.
    first_count: usize,
    count_stride: usize,
}

#[device]
impl Place {
    /// The position of its count of a digit, and of that digit's offset.
    #[inline]
    pub fn count(&self, digit: usize) -> usize {
        self.first_count + digit * self.count_stride
    }
}

#[device]
impl Pass {
    #[inline]
    pub fn place(self, tiling: Tiling) -> Place {
        let group = workgroup_id().x as u32;
        let row = group / self.tiles_in_row;
        let tile = group % self.tiles_in_row;
        // There are fewer than 2^31 keys, so none of this overflows.
        let row_start = row * self.row_len;
        let row_end = row_start + self.row_len;
        let start = row_start + tile * tiling.keys() as u32;
        let end = row_end.min(start + tiling.keys() as u32);
        Place {
            keys: start as usize..end as usize,
            row_end: row_end as usize,
            first_count: (group - tile) as usize * DIGITS + tile as usize,
            count_stride: self.tiles_in_row as usize,
        }
    }
}
