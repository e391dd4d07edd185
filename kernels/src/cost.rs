//! The model of a device from which the library picks its kernels. Times are in microseconds.
//!
//! Rates are those of one core. They were fitted to whole launches on an H200, and only their
//! ratios matter. A choice depends on sizes and on the device alone, so it is the same on every run.

use spirl::{Device, DeviceKind};

/// The cores of a device that does not say. Too high a guess costs less than one too low.
const USUAL_GPU_CORES: usize = 132;
const USUAL_CPU_CORES: usize = 16;

/// What a launch takes if it does nothing.
const LAUNCH: f64 = 1.5;

/// The bytes that a core moves in a microsecond, from the device's memory and from its last cache.
const MEMORY_RATE: f64 = 27e3;
const CACHE_RATE: f64 = 40e3;

/// The subgroups that it takes to keep a core's arithmetic busy.
const SCHEDULERS: usize = 4;

/// How fast one kind of loop runs.
#[derive(Clone, Copy)]
pub struct Pace {
    /// The multiply-adds of a busy core in a microsecond.
    rate: f64,
    /// How long a trip waits for its loads, if nothing else runs meanwhile.
    latency: f64,
}

/// Matrix units that read packed factors.
pub const PACKED: Pace = Pace {
    rate: 1.6e6,
    latency: 0.35,
};

/// The same, where the factors have at most [`CACHED_BYTES`], and so are still in the last cache
/// when packing ends.
pub const CACHED: Pace = Pace {
    latency: 0.2,
    ..PACKED
};
pub const CACHED_BYTES: usize = 24 << 20;

/// Matrix units that read through workgroup memory.
pub const STAGED: Pace = Pace {
    rate: 1.17e6,
    latency: 0.8,
};

/// Ordinary arithmetic.
pub const PLAIN: Pace = Pace {
    rate: 0.12e6,
    latency: 0.6,
};

/// In [`PLAIN`] multiply-adds: widening a number, decoding a quantised weight, adding a sum up over
/// a subgroup, and taking a weight through `gemm_skinny`.
pub const WIDENING: usize = 1;
pub const DECODING: usize = 3;
pub const SHUFFLING: usize = 10;
pub const SKINNY_WEIGHT: usize = 15;

/// The most parts into which a sum is split.
pub const MOST_PARTS: usize = 128;

/// A row is shared among workgroups until each core has this many.
pub const ROW_WORKGROUPS: usize = 4;

/// Attention splits its keys until a core has as many of its workgroups as it runs at once: this
/// many that take one query, or this many rows of queries on matrix units. A few more would leave the
/// device nearly idle while they ran.
pub const QUERY_WORKGROUPS: usize = 6;
pub const TILE_ROWS: usize = 128;

/// One launch of a product.
pub struct Load {
    pub pace: Pace,
    pub workgroups: usize,
    /// The subgroups in a workgroup, and the trips of its loop.
    pub subgroups: usize,
    pub trips: usize,
    /// The multiply-adds of one workgroup, and the bytes that it asks the cache for.
    pub multiplies: usize,
    pub bytes: usize,
    /// The bytes that all the workgroups read, counted once each.
    pub stored: usize,
}

/// A device's number of cores.
#[derive(Clone, Copy)]
pub struct Cores(pub usize);

impl Cores {
    pub fn of(device: &Device) -> Self {
        let info = device.info();
        Self(match (info.cores, info.kind) {
            (Some(cores), _) => cores as usize,
            (None, DeviceKind::Cpu) => USUAL_CPU_CORES,
            (None, _) => USUAL_GPU_CORES,
        })
    }

    /// Whether this many workgroups leave at most a tenth of the cores idle.
    pub fn are_filled_by(self, workgroups: usize) -> bool {
        workgroups >= self.0 - self.0 / 10
    }

    /// The time of a launch that only moves this many bytes.
    pub fn pass(self, bytes: usize) -> f64 {
        LAUNCH + bytes as f64 / (self.0 as f64 * MEMORY_RATE)
    }

    /// A launch takes as long as the slowest of three things: one workgroup on its own, the busiest
    /// core, and the memory.
    pub fn time(self, load: &Load) -> f64 {
        let arithmetic = load.multiplies as f64 / load.pace.rate;
        let alone = load.trips as f64 * load.pace.latency
            + arithmetic * SCHEDULERS as f64 / load.subgroups as f64;
        let each = arithmetic.max(load.bytes as f64 / CACHE_RATE);
        let busiest = load.workgroups.div_ceil(self.0) as f64 * each;
        self.pass(load.stored).max(LAUNCH + alone.max(busiest))
    }
}
