//! Many threads that launch, copy, allocate and drop at once, on streams and with futures too. A
//! test runs this briefly, and `benches/soak.rs` for longer.

use spirl::{Recorder, Result, prelude::*};

use crate::block_on;

const THREADS: usize = 8;

#[kernel(workgroup = 32)]
fn advance(step: u32, from: &[u32], to: &mut [u32]) {
    let i = global_id().x;
    if i < to.len() {
        to[i] = from[i % from.len()].wrapping_mul(3).wrapping_add(step);
    }
}

/// Launches `advance` into a new buffer, in one of the ways that there are.
fn step_on(
    queue: &impl Queue,
    way: u8,
    step: u32,
    from: &Buffer<u32>,
    len: usize,
) -> Result<Buffer<u32>> {
    let device = queue.device();
    let grid = Grid::threads(len);
    let mut to = queue.zeros(len)?;
    match way {
        0 => {
            let recorder = Recorder::new(device);
            advance::launch(&recorder, grid, step, from, &mut to)?;
            recorder.finish()?.replay()?;
        }
        1 => {
            // The input goes to the host and comes back.
            let mut pinned = device.pinned(from.len())?;
            let mut returned = device.uninit(from.len())?;
            queue.copy(from, &mut pinned)?;
            queue.copy(&pinned, &mut returned)?;
            advance::launch(queue, grid, step, &returned, &mut to)?;
        }
        _ => advance::launch(queue, grid, step, from, &mut to)?,
    }
    Ok(to)
}

/// Each launch writes a new buffer of a random size, and then its input is dropped. The host does
/// the same sums.
fn chain(device: &Device, seed: u64, launches: usize) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut expected = vec![seed as u32];
    let mut latest = device.upload(&expected)?;
    let mut stream = None;
    let mut promised = None;
    for _ in 0..launches {
        if random.u8(..20) == 0 {
            stream = random.bool().then(|| device.stream());
        }
        let len = random.usize(1..100);
        let step = random.u32(..1000);
        let way = random.u8(..20);
        latest = match &stream {
            Some(stream) => step_on(stream, way, step, &latest, len)?,
            None => step_on(device, way, step, &latest, len)?,
        };
        let advanced = |i: usize| {
            expected[i % expected.len()]
                .wrapping_mul(3)
                .wrapping_add(step)
        };
        expected = (0..len).map(advanced).collect();
        match random.u8(..100) {
            0 => assert_eq!(latest.read()?, expected),
            // This drops any earlier future, which may be in flight.
            1 | 2 => promised = Some((latest.read_async(), expected.clone())),
            3 | 4 => {
                if let Some((future, expected)) = promised.take() {
                    assert_eq!(block_on(future)?, expected);
                }
            }
            _ => {}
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
