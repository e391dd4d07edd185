//! What the host pays round a kernel: transfers, a small read, an allocation and a pipeline.
//! `cargo bench -p spirl --bench transfers -- [MIB]` prints each median in microseconds, and
//! `benches/peers/transfers.py` puts PyTorch's beside them.

use std::time::{Duration, Instant};

use spirl::{DeviceKind, Result, Stream, prelude::*};

const MIB: usize = 1 << 20;

/// A GPU's clock sinks while it is idle.
const WARM_UP: Duration = Duration::from_millis(150);

/// The pipeline has so many sets of buffers, and so many batches go through it.
const SLOTS: usize = 4;
const BATCHES: usize = 64;

/// The kernel of a second pipeline does so many times the work, which makes it the slowest stage.
const HEAVY: u32 = 4;

#[device]
fn scramble(mut x: u32, rounds: u32) -> u32 {
    for _ in 0..rounds {
        x = (x ^ (x >> 15)).wrapping_mul(0x2c1b_3c6d);
    }
    x
}

#[kernel]
fn scramble_all(rounds: u32, #[each] x: u32, #[each] y: &mut u32) {
    *y = scramble(x, rounds);
}

#[kernel(workgroup = 64)]
fn increment(x: &mut [u32]) {
    x[global_id().x] += 1;
}

/// Prints and returns the median time of `work`, which must wait for what it starts.
fn measure(name: &str, samples: usize, mut work: impl FnMut() -> Result<()>) -> Result<Duration> {
    work()?;
    let start = Instant::now();
    while start.elapsed() < WARM_UP {
        work()?;
    }
    let mut times = Vec::new();
    for _ in 0..samples {
        let start = Instant::now();
        work()?;
        times.push(start.elapsed());
    }
    times.sort();
    let median = times[samples / 2];
    println!("{name}\t{:.1}", median.as_secs_f64() * 1e6);
    Ok(median)
}

fn noise(len: usize) -> Vec<u32> {
    let mut data = vec![0; len];
    fastrand::Rng::with_seed(1).fill(bytemuck::cast_slice_mut(&mut data));
    data
}

fn large_transfers(device: &Device, data: &[u32]) -> Result<()> {
    let mut x = device.uninit(data.len())?;
    let mut back = vec![0; data.len()];
    measure("upload-slice", 5, || {
        x.write(data).and_then(|()| device.sync())
    })?;
    measure("read-slice", 5, || x.read_into(&mut back))?;
    assert!(back == data);
    measure("read-new", 1, || x.read().map(drop))?;

    let mut pinned = device.pinned(data.len())?;
    let stream = device.stream();
    pinned_transfers("pinned", device, &mut x, &mut pinned, data)?;
    pinned_transfers("stream", &stream, &mut x, &mut pinned, data)
}

/// `x` holds `data`.
fn pinned_transfers(
    name: &str,
    queue: &impl Queue,
    x: &mut Buffer<u32>,
    pinned: &mut Buffer<u32>,
    data: &[u32],
) -> Result<()> {
    let device = queue.device();
    pinned.map()?.fill(0);
    let read = || queue.copy(x, pinned).and_then(|()| device.sync());
    measure(&format!("read-{name}"), 5, read)?;
    assert!(*pinned.map()? == *data);
    x.fill(0)?;
    let upload = || queue.copy(pinned, x).and_then(|()| device.sync());
    measure(&format!("upload-{name}"), 5, upload)?;
    let middle = data.len() / 2..data.len() / 2 + 1000;
    assert!(x.slice(middle.clone())?.read()? == data[middle]);
    Ok(())
}

fn latencies(device: &Device) -> Result<()> {
    let mut small = device.zeros(256)?;
    let mut launches = 0;
    measure("launch-and-read", 501, || {
        increment::launch(device, Grid::threads(256), &mut small)?;
        launches += 1;
        assert_eq!(small.read()?[255], launches);
        Ok(())
    })?;
    let zeros = || device.zeros::<u8>(64 * MIB).and_then(|_| device.sync());
    measure("zeros-64MiB", 101, zeros).map(drop)
}

/// The buffers that one batch goes through.
struct Slot {
    input: Buffer<u32>,
    x: Buffer<u32>,
    y: Buffer<u32>,
    output: Buffer<u32>,
}

type Stage<'a> = &'a dyn Fn(&Stream, &mut Slot) -> Result<()>;

/// Its kernel does so many `rounds`, and the names of its figures end with `suffix`.
fn pipeline(device: &Device, data: &[u32], rounds: u32, suffix: &str) -> Result<()> {
    let len = data.len() / 16;
    let mut slots = Vec::new();
    for batch in data.chunks(len).take(SLOTS) {
        let mut input = device.pinned(len)?;
        input.map()?.copy_from_slice(batch);
        slots.push(Slot {
            input,
            x: device.zeros(len)?,
            y: device.zeros(len)?,
            output: device.pinned(len)?,
        });
    }
    let stream = device.stream();
    let mut run = |name: &str, stages: &[Stage<'_>]| {
        measure(&format!("{name}{suffix}"), 3, || {
            for batch in 0..BATCHES {
                for stage in stages {
                    stage(&stream, &mut slots[batch % SLOTS])?;
                }
            }
            device.sync()
        })
    };
    let upload: Stage<'_> = &|stream, slot| stream.copy(&slot.input, &mut slot.x);
    let compute: Stage<'_> =
        &|stream, slot| scramble_all::launch(stream, rounds, &slot.x, &mut slot.y);
    let read: Stage<'_> = &|stream, slot| stream.copy(&slot.y, &mut slot.output);
    // The stages alone come in reverse, so that only the whole can leave the right output.
    let slowest = run("stage-read", &[read])?
        .max(run("stage-compute", &[compute])?)
        .max(run("stage-upload", &[upload])?);
    // The two directions share the bus, so together they may take longer than either.
    let copies = run("both-copies", &[upload, read])?;
    let whole = run("pipeline", &[upload, compute, read])?;
    for (name, part) in [("slowest", slowest), ("copies", copies)] {
        let ratio = whole.div_duration_f64(part);
        println!("pipeline-over-{name}{suffix}\t{ratio:.2}");
    }

    for (slot, batch) in slots.iter_mut().zip(data.chunks(len)) {
        let output = slot.output.map()?;
        let mut pairs = output.iter().zip(batch).step_by(1009);
        assert!(pairs.all(|(&y, &x)| y == scramble(x, rounds)));
    }
    Ok(())
}

fn main() -> Result<()> {
    let size = std::env::args().find_map(|argument| argument.parse().ok());
    let data = noise(size.unwrap_or(512usize).max(1) * MIB / size_of::<u32>());
    let device = Device::best()?;
    eprintln!("{}", device.info().name);
    latencies(&device)?;
    large_transfers(&device, &data)?;
    // On an H100 this takes about as long as the bus does.
    let rounds = match device.info().kind {
        DeviceKind::Gpu => 400,
        _ => 2,
    };
    pipeline(&device, &data, rounds, "")?;
    pipeline(&device, &data, HEAVY * rounds, "-heavy")
}
