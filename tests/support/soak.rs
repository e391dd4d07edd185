//! Many threads that launch, allocate and drop at once. A test runs this briefly, and
//! `benches/soak.rs` for longer.

use spirl::{Recorder, Result, prelude::*};

const THREADS: usize = 8;

#[kernel(workgroup = 32)]
fn advance(step: u32, from: &[u32], to: &mut [u32]) {
    let i = global_id().x;
    if i < to.len() {
        to[i] = from[i % from.len()].wrapping_mul(3).wrapping_add(step);
    }
}

/// Each launch writes a new buffer of a random size, and then its input is dropped. The host does
/// the same sums.
fn chain(device: &Device, seed: u64, launches: usize) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut expected = vec![seed as u32];
    let mut latest = device.upload(&expected)?;
    for _ in 0..launches {
        let len = random.usize(1..100);
        let step = random.u32(..1000);
        let mut next = device.zeros(len)?;
        if random.u8(..20) == 0 {
            let recorder = Recorder::new(device);
            advance::launch(&recorder, Grid::threads(len), step, &latest, &mut next)?;
            recorder.finish()?.replay()?;
        } else {
            advance::launch(device, Grid::threads(len), step, &latest, &mut next)?;
        }
        let advanced = |i: usize| {
            expected[i % expected.len()]
                .wrapping_mul(3)
                .wrapping_add(step)
        };
        expected = (0..len).map(advanced).collect();
        latest = next;
        if random.u8(..100) == 0 {
            assert_eq!(latest.read()?, expected);
        }
    }
    assert_eq!(latest.read()?, expected);
    Ok(())
}

/// Eight threads share the devices and the launches.
pub fn soak(devices: &[Device], launches: usize) -> Result<()> {
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for (seed, device) in (0..THREADS as u64).zip(devices.iter().cycle()) {
            threads.push(scope.spawn(move || chain(device, seed, launches / THREADS)));
        }
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap())
    })?;
    devices.iter().try_for_each(Device::sync)
}
