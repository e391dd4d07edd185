//! 100,000 launches with allocations and drops, from 8 threads, on the best device:
//! `cargo bench -p spirl --bench soak`. It prints the memory in use after each tenth. Set
//! `SPIRL_VALIDATE=1` to make any word of the layers an error.

#[path = "../tests/embedding/soak.rs"]
mod soak;

use peak_alloc::PeakAlloc;
use spirl::Device;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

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
    for launches in (10_000..=100_000).step_by(10_000) {
        soak::soak(&devices, 10_000)?;
        // The drivers' memory is not on Rust's heap. Only Linux tells the whole.
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let resident = status
            .lines()
            .find_map(|line| line.strip_prefix("VmRSS:"))
            .unwrap_or("?")
            .trim();
        println!(
            "{launches:8}{:10.1}{:12.0}{resident:>16}",
            start.elapsed().as_secs_f32(),
            HEAP.current_usage_as_kb()
        );
    }
    Ok(())
}
