//! The clocks, and hardware ids.

use spirl::{Capability, hardware, prelude::*};
use spirl_test_support::*;

/// Each trip's load depends on the last, and on the first readings.
#[kernel(workgroup = 1)]
pub fn clocks(chain: &[u32], out: &mut [u64]) {
    let start = [hardware::subgroup_clock(), hardware::device_clock()];
    let mut link = (start[0] ^ start[1]) as usize % 2;
    for _ in 0..20_000 {
        link = chain[link] as usize;
    }
    out[4] = link as u64;
    out[..4].copy_from_slice(&[
        start[0],
        hardware::subgroup_clock(),
        start[1],
        hardware::device_clock(),
    ]);
}

fn read_clocks(device: &Device) -> spirl::Result<Vec<u64>> {
    let chain = device.upload(&[1, 2, 0])?;
    let mut out = device.zeros(5)?;
    clocks::launch(device, Grid::threads(1), &chain, &mut out)?;
    out.read()
}

#[test]
fn the_clocks_rise_or_are_refused_by_name() {
    let without = simulator(|target| {
        target.capabilities.remove(&Capability::ShaderClockKHR);
    });
    on(devices().into_iter().chain([without]), |device| {
        let capabilities = &device.target().capabilities;
        if !capabilities.contains(&Capability::ShaderClockKHR) {
            let error = read_clocks(device).unwrap_err().to_string();
            assert!(error.contains("hardware::subgroup_clock"), "{error}");
            assert!(error.contains("ShaderClockKHR"), "{error}");
            return;
        }
        let ticks = read_clocks(device).unwrap();
        let [subgroup_start, subgroup_end, device_start, device_end, _] = ticks[..] else {
            panic!("{ticks:?}");
        };
        assert!(subgroup_start < subgroup_end, "{ticks:?}");
        assert!(device_start < device_end, "{ticks:?}");
        let next_device_start = read_clocks(device).unwrap()[2];
        assert!(next_device_start > device_end);
    });
}

#[kernel(workgroup = [3, 2, 2])]
pub fn ids(out: &mut [[usize; 2]]) {
    let at = global_id();
    out[(at.z * 6 + at.y) * 6 + at.x] = [hardware::thread_id(), hardware::sub_device_id()];
}

#[test]
fn emulated_threads_are_numbered_through_the_grid() {
    const INVOCATIONS: usize = 144;
    let portable = devices()
        .into_iter()
        .map(|device| device.retarget(Target::portable));
    on(portable, |device| {
        let mut out = device.upload(&[[1; 2]; INVOCATIONS]).unwrap();
        ids::launch(device, Grid::groups([2, 3, 2]), &mut out).unwrap();
        let expected: Vec<_> = (0..INVOCATIONS).map(|i| [i, 0]).collect();
        assert_eq!(out.read().unwrap(), expected);
        let emulated = device.modules()[0].emulated();
        assert_eq!(emulated, ["hardware::sub_device_id", "hardware::thread_id"]);
    });
}
