//! The simulator's speed beside a Vulkan driver's, and how its time and memory grow with the data:
//! `cargo bench -p spirl --bench simulator`. Every check is on, and every result is compared with
//! the host's.

use std::time::Instant;

use cpu_time::ProcessTime;
use peak_alloc::PeakAlloc;
use spirl::prelude::*;
use spirl_kernels::Gemm;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const SAMPLES: usize = 5;
const ELEMENTS: usize = 1 << 20;
const SIDE: usize = 256;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[kernel(workgroup = 256)]
fn axpy(x: &[u32], y: &mut [u32]) {
    let i = global_id().x;
    y[i] += 3 * x[i];
}

#[kernel(workgroup = 256)]
fn tree_sum(x: &[u32], sums: &mut [u32]) {
    let i = local_id().x;
    let tile = shared::<[u32; 256]>();
    tile[i] = x[global_id().x];
    for level in (0..8).rev() {
        barrier();
        if i < 1 << level {
            tile[i] += tile[i + (1 << level)];
        }
    }
    if i == 0 {
        sums[workgroup_id().x] = tile[0];
    }
}

/// Each workgroup waits for the one with the ticket before its own, so happens-before runs through
/// them all.
#[kernel(workgroup = 256)]
fn chained_sum(x: &[u32], counters: &[Atomic<u32>], total: &mut [u32]) {
    let sum = workgroup::sum(x[global_id().x]);
    if local_id().x == 0 {
        let ticket = counters[0].fetch_add(1, Ordering::Relaxed);
        while counters[1].load(Ordering::Acquire) != ticket {}
        total[0] += sum;
        counters[1].store(ticket + 1, Ordering::Release);
    }
}

/// Milliseconds by the wall clock and of processor time, and the MiB of heap beyond the buffers.
type Cost = [f64; 3];

/// The median of each cost of a launch, once it has been compiled.
fn measure(device: &Device, mut launch: impl FnMut() -> Result<()>) -> Result<Cost> {
    let mut samples = Vec::new();
    for _ in 0..=SAMPLES {
        HEAP.reset_peak_usage();
        let heap = HEAP.current_usage_as_mb();
        let wall = Instant::now();
        let processor = ProcessTime::now();
        launch()?;
        device.sync()?;
        let [wall, processor] =
            [wall.elapsed(), processor.elapsed()].map(|time| time.as_secs_f64() * 1e3);
        samples.push([wall, processor, (HEAP.peak_usage_as_mb() - heap).into()]);
    }
    Ok([0, 1, 2].map(|column| {
        let mut costs: Vec<_> = samples[1..].iter().map(|sample| sample[column]).collect();
        costs.sort_by(f64::total_cmp);
        costs[SAMPLES / 2]
    }))
}

fn gemm(device: &Device, scale: usize) -> Result<Cost> {
    let m = SIDE * scale;
    let mut random = fastrand::Rng::with_seed(1);
    let [a, b] = [m, SIDE].map(|rows| {
        (0..rows * SIDE)
            .map(|_| f16::from(random.i8(-4..5)))
            .collect::<Vec<_>>()
    });
    let left = device.upload(&a)?;
    let right = device.upload(&b)?;
    let mut c = device.zeros::<f32>(m * SIDE)?;
    let cost = measure(device, || {
        Ok(Gemm::new(m, SIDE, SIDE)
            .transpose_b(true)
            .launch(device, &left, &right, &mut c)?)
    })?;
    let dot = |a: &[f16], b: &[f16]| {
        a.iter()
            .zip(b)
            .map(|(a, b)| a.to_f32() * b.to_f32())
            .sum::<f32>()
    };
    assert!(
        c.read()?.into_iter().eq(a
            .chunks(SIDE)
            .flat_map(|row| b.chunks(SIDE).map(|column| dot(row, column))))
    );
    Ok(cost)
}

fn elementwise(device: &Device, scale: usize) -> Result<Cost> {
    let x = device.upload(&vec![1; ELEMENTS * scale])?;
    let mut y = device.zeros(ELEMENTS * scale)?;
    let cost = measure(device, || {
        Ok(axpy::launch(device, Grid::threads(x.len()), &x, &mut y)?)
    })?;
    assert!(y.read()?.iter().all(|&y| y == 3 * (SAMPLES as u32 + 1)));
    Ok(cost)
}

fn barriers(device: &Device, scale: usize) -> Result<Cost> {
    let x = device.upload(&vec![1; ELEMENTS * scale])?;
    let mut sums = device.zeros(ELEMENTS * scale / 256)?;
    let cost = measure(device, || {
        Ok(tree_sum::launch(
            device,
            Grid::threads(x.len()),
            &x,
            &mut sums,
        )?)
    })?;
    assert!(sums.read()?.iter().all(|&sum| sum == 256));
    Ok(cost)
}

fn chain(device: &Device, scale: usize) -> Result<Cost> {
    let x = device.upload(&vec![1; ELEMENTS * scale])?;
    let mut total = device.zeros(1)?;
    let launch = || {
        Ok(chained_sum::launch(
            device,
            Grid::threads(x.len()),
            &x,
            &mut device.zeros(2)?,
            &mut total,
        )?)
    };
    let cost = measure(device, launch)?;
    assert_eq!(total.read()?, [(x.len() * (SAMPLES + 1)) as u32]);
    Ok(cost)
}

fn main() -> Result<()> {
    let simulator = Device::simulator(Target::h100());
    let driver = Device::open("vulkan");
    match &driver {
        Ok(driver) => println!("driver: {}", driver.info().name),
        Err(error) => println!("skipped: the driver's figures ({error})"),
    }
    let start = Instant::now();
    gemm(&simulator, 1)?;
    println!(
        "GEMM {SIDE}³ compiled, run {} times and verified in {:.2?}\n",
        SAMPLES + 1,
        start.elapsed()
    );

    let titles = [
        "wall ms",
        "CPU ms",
        "heap MiB",
        "driver wall",
        "driver CPU",
        "10x wall",
        "10x CPU",
        "10x heap",
    ];
    println!(
        "{:18}{}",
        "",
        titles.map(|title| format!("{title:>12}")).concat()
    );
    let cases = [gemm, elementwise, barriers, chain];
    for (name, case) in ["GEMM 256³", "axpy 2²⁰", "tree sum 2²⁰", "chained sum 2²⁰"]
        .into_iter()
        .zip(cases)
    {
        let small = case(&simulator, 1)?;
        let large = case(&simulator, 10)?;
        let [wall, processor, _] = driver
            .as_ref()
            .map_or(Ok([f64::NAN; 3]), |driver| case(driver, 1))?;
        let row = small
            .into_iter()
            .chain([wall, processor])
            .chain([0, 1, 2].map(|column| large[column] / small[column]));
        println!(
            "{name:18}{}",
            row.map(|figure| format!("{figure:12.1}"))
                .collect::<String>()
        );
    }
    Ok(())
}
