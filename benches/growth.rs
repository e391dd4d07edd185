//! How the host's time grows with the size of some jobs. Ten times the size should take at most 15
//! times as long: `cargo bench -p spirl --bench growth`.

use std::time::{Duration, Instant};

use spirl::{Recorder, Result, prelude::*};
use spirl_kernels::{Gemm, tune::Tuner};

const SAMPLES: usize = 3;

/// Does a job of some size, and gives the time of the part that is in question.
type Job = fn(&Device, usize) -> Result<Duration>;

#[kernel(workgroup = 1)]
fn add(#[comptime] amount: u32, sum: &mut [u32]) {
    sum[0] += amount;
}

fn time<T>(work: impl FnOnce() -> Result<T>) -> Result<Duration> {
    let start = Instant::now();
    let _made = work()?;
    Ok(start.elapsed())
}

/// Allocates buffers that fit none of the holes that others have left.
fn allocate_among_holes(device: &Device, size: usize) -> Result<Duration> {
    let allocate = |count, len| -> Result<Vec<Buffer<u32>>> {
        (0..count).map(|_| device.zeros(len)).collect()
    };
    let all = allocate(size, 1)?;
    device.sync()?;
    let _every_other: Vec<_> = all.into_iter().step_by(2).collect();
    time(|| allocate(size / 2, 200))
}

/// Finishes a recording whose launches each have their own part of one buffer.
fn finish_a_recording(device: &Device, size: usize) -> Result<Duration> {
    let mut sums = device.zeros(size)?;
    let recorder = Recorder::new(device);
    for i in 0..size {
        add::launch(&recorder, Grid::threads(1), 1, &mut sums.slice_mut(i..=i)?)?;
    }
    time(|| recorder.finish())
}

/// Checks and records products whose results lie side by side.
fn list_products(device: &Device, size: usize) -> Result<Duration> {
    let factor = device.upload(&[1f32; 4])?;
    let mut results = device.zeros::<f32>(2 * size)?;
    let starts: Vec<_> = (0..size).map(|i| [0, 0, i]).collect();
    let gemm = Gemm::new(2, 1, 1).leading_dimensions(1, 1, size);
    let gemm = gemm.batch_list(starts);
    let recorder = Recorder::new(device);
    // The first launch compiles.
    gemm.launch(&recorder, &factor, &factor, &mut results)?;
    time(|| gemm.launch(&recorder, &factor, &factor, &mut results))
}

/// Stores winners in a new file. Their variants launch nothing.
fn store_winners(device: &Device, size: usize) -> Result<Duration> {
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    let tuner = Tuner::with_file(folder.path().join("tuning.json"));
    let tune = |shape: usize| tuner.tune(device, "idle", &shape.to_string(), &[0], |_| Ok(()));
    time(|| (0..size).try_for_each(|shape| tune(shape).map(drop)))
}

/// Compiles a kernel for ever more `#[comptime]` values.
fn vary_a_constant(device: &Device, size: usize) -> Result<Duration> {
    // A device of its own has compiled none of them.
    let device = device.retarget(|target| target);
    let mut sum = device.zeros(1)?;
    let launch = |amount| add::launch(&device, Grid::threads(1), amount, &mut sum);
    time(|| {
        (0..size as u32)
            .try_for_each(launch)
            .and_then(|()| device.sync())
    })
}

fn fastest(device: &Device, job: Job, size: usize) -> Result<Duration> {
    (0..SAMPLES).try_fold(Duration::MAX, |best, _| Ok(best.min(job(device, size)?)))
}

fn main() -> Result<()> {
    let jobs: [(&str, Job, usize); 5] = [
        ("buffers among holes", allocate_among_holes, 5000),
        ("steps in `Recorder::finish`", finish_a_recording, 5000),
        ("products in `batch_list`", list_products, 5000),
        ("winners in the tuner's file", store_winners, 100),
        ("`#[comptime]` values", vary_a_constant, 50),
    ];
    let device = Device::best()?;
    println!("{}", device.info().name);
    for (name, job, size) in jobs {
        let small = fastest(&device, job, size)?;
        let large = fastest(&device, job, 10 * size)?;
        let ratio = large.div_duration_f64(small);
        println!(
            "{size:>5} {name:<28} {small:>9.2?}, and ten times as many {large:>9.2?}: {ratio:.1}"
        );
    }
    Ok(())
}
