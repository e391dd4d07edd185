//! Streams: whichever one work is given to, the results and the faults are those of one queue.

use spirl::{Error, Recorder, Result, prelude::*};
use spirl_test_support::*;

const LEN: usize = 256;

#[kernel(workgroup = 64)]
fn mix(x: &[u32], y: &mut [u32]) {
    let i = global_id().x;
    y[i] = y[i].wrapping_mul(31).wrapping_add(x[LEN - 1 - i]);
}

#[kernel(workgroup = 1)]
fn give_up(y: &mut [u32]) {
    assert!(y.is_empty(), "given up");
}

fn on_each(test: impl Fn(&Device) -> Result<()>) {
    on_every_device(|device| test(device).unwrap());
}

/// A buffer, and what it should hold.
struct Modelled {
    buffer: Buffer<u32>,
    model: Vec<u32>,
}

/// Does something random to `to`, and the same to its model.
fn act(queue: &impl Queue, choice: u32, from: &Modelled, to: &mut Modelled) -> Result<()> {
    let grid = Grid::threads(LEN);
    match choice % 8 {
        0 => {
            to.model.fill(choice);
            return queue.fill(&mut to.buffer, choice);
        }
        1..4 => {
            to.model.clone_from(&from.model);
            return queue.copy(&from.buffer, &mut to.buffer);
        }
        4 => {
            let recorder = Recorder::new(queue.device());
            mix::launch(&recorder, grid, &from.buffer, &mut to.buffer)?;
            recorder.finish()?.replay()?;
        }
        _ => mix::launch(queue, grid, &from.buffer, &mut to.buffer)?,
    }
    for (y, x) in to.model.iter_mut().zip(from.model.iter().rev()) {
        *y = y.wrapping_mul(31).wrapping_add(*x);
    }
    Ok(())
}

#[test]
fn random_work_on_random_streams_gives_what_it_would_in_order() {
    on_each(|device| {
        let mut random = fastrand::Rng::with_seed(22);
        // There are more than the device has queues for.
        let streams = [(); 4].map(|()| device.stream());
        let mut all = Vec::new();
        for is_pinned in [true, true, false, false, false] {
            let model: Vec<_> = (0..LEN).map(|_| random.u32(..)).collect();
            let mut buffer = match is_pinned {
                true => device.pinned(LEN)?,
                false => device.uninit(LEN)?,
            };
            buffer.write(&model)?;
            all.push(Modelled { buffer, model });
        }
        for _ in 0..400 {
            let pair = [random.usize(..5), random.usize(..5)];
            let Ok([from, to]) = all.get_disjoint_mut(pair) else {
                let Modelled { buffer, model } = &mut all[pair[0]];
                match pair[0] {
                    0 | 1 => assert_eq!(*buffer.map()?, *model),
                    2 => assert_eq!(block_on(buffer.read_async())?, *model),
                    _ => assert_eq!(buffer.read()?, *model),
                }
                continue;
            };
            let choice = random.u32(..);
            match streams.get(random.usize(..5)) {
                Some(stream) => act(stream, choice, from, to)?,
                None => act(device, choice, from, to)?,
            }
        }
        drop(streams);
        block_on(device.sync_async())?;
        for Modelled { buffer, model } in all {
            assert_eq!(buffer.read()?, model);
        }
        Ok(())
    });
}

#[test]
fn a_fault_follows_its_data_from_stream_to_stream() {
    let is_given_up = |outcome: Result<()>| matches!(outcome, Err(Error::Fault(_)));
    on_each(|device| {
        let [first, second] = [device.stream(), device.stream()];
        let mut x = first.zeros(LEN)?;
        let mut y = second.zeros(LEN)?;
        let mut pinned = device.pinned(LEN)?;
        give_up::launch(&first, Grid::threads(1), &mut x)?;
        mix::launch(&second, Grid::threads(LEN), &x, &mut y)?;
        first.copy(&y, &mut pinned)?;
        assert!(is_given_up(pinned.map().map(drop)));
        assert!(is_given_up(y.read().map(drop)));

        second.fill(&mut y, 3)?;
        first.copy(&y, &mut pinned)?;
        assert_eq!(*pinned.map()?, [3; LEN]);
        give_up::launch(&second, Grid::threads(1), &mut y)?;
        assert!(is_given_up(block_on(device.sync_async())));
        Ok(())
    });
}

#[test]
fn a_device_may_be_dropped_while_its_streams_work() -> Result<()> {
    let foreign = Device::open("sim")?.zeros(LEN)?;
    for device in devices() {
        let [first, second] = [device.stream(), device.stream()];
        let mut x = first.zeros(LEN)?;
        let outcome = mix::launch(&first, Grid::threads(LEN), &foreign, &mut x);
        assert!(matches!(outcome, Err(Error::WrongDevice { .. })));
        let mut pinned = device.pinned(LEN)?;
        for _ in 0..10 {
            second.copy(&x, &mut pinned)?;
            first.copy(&pinned, &mut x)?;
            second.fill(&mut x, 1)?;
        }
    }
    Ok(())
}
