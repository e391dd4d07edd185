//! Stops a launch before the host runs out of memory.
//!
//! A launch takes several times the size of what it writes, in many small allocations, and Rust
//! aborts the process when one of those fails. So each thread counts what it takes, and every few
//! megabytes makes sure that there is still plenty.

use std::cell::Cell;

/// What must be left for a launch to go on. It covers what all threads take between their checks.
pub const HEADROOM: usize = 128 << 20;

/// What a thread may take between two checks.
const STRIDE: usize = 4 << 20;

thread_local! {
    /// What this thread has taken since its last check.
    static TAKEN: Cell<usize> = const { Cell::new(0) };
}

/// Starts this thread's count afresh, so that a small launch never checks.
pub fn start() {
    TAKEN.set(0);
}

/// Counts memory that this thread has taken.
pub fn count(bytes: usize) {
    TAKEN.set(TAKEN.get() + bytes);
}

/// Whether this thread must take no more.
pub fn has_run_out() -> bool {
    if TAKEN.get() < STRIDE {
        return false;
    }
    TAKEN.set(0);
    !is_available(HEADROOM)
}

/// Whether so much can be taken at once.
pub fn has(bytes: usize) -> bool {
    bytes < STRIDE || is_available(bytes.saturating_add(HEADROOM))
}

fn is_available(bytes: usize) -> bool {
    let mut trial = Vec::<u8>::new();
    let is_granted = trial.try_reserve_exact(bytes).is_ok();
    // The optimiser may remove an allocation that nothing looks at.
    drop(std::hint::black_box(trial));
    is_granted && unused_bytes().is_none_or(|unused| unused >= bytes as u64)
}

/// The memory and swap that Linux says it has left. It grants more, and kills a process that uses
/// it.
fn unused_bytes() -> Option<u64> {
    let text = std::fs::read_to_string("/proc/meminfo").ok()?;
    let kilobytes = |name| {
        let rest = text.lines().find_map(|line| line.strip_prefix(name))?;
        rest.split_whitespace().next()?.parse::<u64>().ok()
    };
    Some((kilobytes("MemAvailable:")? + kilobytes("SwapFree:")?) * 1024)
}
