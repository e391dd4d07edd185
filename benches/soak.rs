//! 100,000 launches with allocations, copies, streams and futures, from 8 threads, on the best device:
//! `cargo bench -p spirl --bench soak`. It prints the memory in use after each tenth. Set
//! `SPIRL_VALIDATE=1` to make any word of the layers an error.

use peak_alloc::PeakAlloc;
use spirl::Device;
use spirl_test_support::soak;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const LAUNCHES: usize = 100_000;
const TENTH: usize = LAUNCHES / 10;

/// The whole memory of the process. The drivers' is not on Rust's heap, and only Linux tells it.
fn resident() -> Option<String> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let amount = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(amount.trim().into())
}

fn main() -> spirl::Result<()> {
    let devices = [Device::best()?];
    let start = std::time::Instant::now();
    println!(
        "{}\n{:>8}{:>10}{:>12}{:>16}",
        devices[0].info().name,
        "launches",
        "seconds",
        "heap KiB",
        "resident"
    );
    for launches in (TENTH..=LAUNCHES).step_by(TENTH) {
        soak(&devices, TENTH)?;
        let resident = resident().unwrap_or_else(|| "?".into());
        println!(
            "{launches:8}{:10.1}{:12.0}{resident:>16}",
            start.elapsed().as_secs_f32(),
            HEAP.current_usage_as_kb()
        );
    }
    Ok(())
}
