//! Allocations whose size comes from a user's file. One that cannot be had is an error, where `Vec`
//! would abort.

use anyhow::{Context, Result, ensure};
use bytemuck::{Pod, Zeroable};
use spirl::{Buffer, Device, DeviceKind};

/// A smaller allocation is not worth a look at the host's free memory.
const LARGE: u128 = 64 << 20;

fn bytes<T>(len: usize) -> u128 {
    len as u128 * size_of::<T>() as u128
}

fn no_room<T>(len: usize) -> String {
    format!(
        "the host has no room in memory for {} bytes",
        bytes::<T>(len)
    )
}

/// The bytes that Linux can still give, in memory and in swap.
fn available() -> Option<u128> {
    let text = std::fs::read_to_string("/proc/meminfo").ok()?;
    // Each line is a name, a number, and `kB`.
    let kibibytes = |name| {
        let mut words = text.split_whitespace().skip_while(|&word| word != name);
        words.nth(1)?.parse::<u128>().ok()
    };
    Some(1024 * (kibibytes("MemAvailable:")? + kibibytes("SwapFree:")?))
}

/// Linux grants more than it has, and kills the process that uses it.
fn check<T>(len: usize) -> Result<()> {
    let needed = bytes::<T>(len);
    ensure!(
        needed < LARGE || available().is_none_or(|available| needed <= available),
        no_room::<T>(len)
    );
    Ok(())
}

pub(crate) fn zeros<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    check::<T>(len)?;
    bytemuck::try_zeroed_vec(len)
        .ok()
        .with_context(|| no_room::<T>(len))
}

pub(crate) fn with_capacity<T>(len: usize) -> Result<Vec<T>> {
    check::<T>(len)?;
    let mut all = Vec::new();
    all.try_reserve_exact(len)
        .ok()
        .with_context(|| no_room::<T>(len))?;
    Ok(all)
}

pub(crate) fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut all = with_capacity(items.len())?;
    all.extend(items);
    Ok(all)
}

/// Zeros on a device, whose memory may be the host's.
pub fn zeros_on<T: Pod>(device: &Device, len: usize) -> Result<Buffer<T>> {
    if matches!(device.info().kind, DeviceKind::Cpu | DeviceKind::Simulator) {
        check::<T>(len)?;
    }
    Ok(device.zeros(len)?)
}
