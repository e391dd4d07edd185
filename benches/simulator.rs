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

/// What one launch costs.
struct Cost {
    wall_ms: f64,
    processor_ms: f64,
    /// The heap beyond the buffers.
    heap_mib: f64,
}

impl Cost {
    const UNKNOWN: Self = Self {
        wall_ms: f64::NAN,
        processor_ms: f64::NAN,
        heap_mib: f64::NAN,
    };
}

/// The median of each cost of a launch, once it has been compiled.
fn measure(device: &Device, mut launch: impl FnMut() -> Result<()>) -> Result<Cost> {
    // The first launch compiles.
    launch()?;
    device.sync()?;
    let mut samples = Vec::new();
    for _ in 0..SAMPLES {
        HEAP.reset_peak_usage();
        let heap = HEAP.current_usage_as_mb();
        let wall = Instant::now();
        let processor = ProcessTime::now();
        launch()?;
        device.sync()?;
        samples.push(Cost {
            wall_ms: wall.elapsed().as_secs_f64() * 1e3,
            processor_ms: processor.elapsed().as_secs_f64() * 1e3,
            heap_mib: (HEAP.peak_usage_as_mb() - heap).into(),
        });
    }
    let median = |figure: fn(&Cost) -> f64| {
        let mut figures: Vec<_> = samples.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures[SAMPLES / 2]
    };
    Ok(Cost {
        wall_ms: median(|cost| cost.wall_ms),
        processor_ms: median(|cost| cost.processor_ms),
        heap_mib: median(|cost| cost.heap_mib),
    })
}

fn dot(a: &[f16], b: &[f16]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a.to_f32() * b.to_f32()).sum()
}

/// Runs and checks one kernel, on `scale` times its usual data.
type Case = fn(device: &Device, scale: usize) -> Result<Cost>;

const CASES: [(&str, Case); 4] = [
    ("GEMM 256³", gemm),
    ("axpy 2²⁰", elementwise),
    ("tree sum 2²⁰", barriers),
    ("chained sum 2²⁰", chain),
];

fn gemm(device: &Device, scale: usize) -> Result<Cost> {
    let m = SIDE * scale;
    let mut random = fastrand::Rng::with_seed(1);
    // Small integers make every sum exact.
    let mut matrix = |rows: usize| -> Vec<f16> {
        (0..rows * SIDE)
            .map(|_| f16::from(random.i8(-4..5)))
            .collect()
    };
    let a = matrix(m);
    let b = matrix(SIDE);
    let left = device.upload(&a)?;
    let right = device.upload(&b)?;
    let mut c = device.zeros::<f32>(m * SIDE)?;
    let gemm = Gemm::new(m, SIDE, SIDE).transpose_b(true);
    let cost = measure(device, || Ok(gemm.launch(device, &left, &right, &mut c)?))?;
    let expected = a
        .chunks(SIDE)
        .flat_map(|row| b.chunks(SIDE).map(|column| dot(row, column)));
    assert!(c.read()?.into_iter().eq(expected));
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
    let grid = Grid::threads(x.len());
    let cost = measure(device, || {
        Ok(tree_sum::launch(device, grid, &x, &mut sums)?)
    })?;
    assert!(sums.read()?.iter().all(|&sum| sum == 256));
    Ok(cost)
}

fn chain(device: &Device, scale: usize) -> Result<Cost> {
    let x = device.upload(&vec![1; ELEMENTS * scale])?;
    let mut total = device.zeros(1)?;
    let grid = Grid::threads(x.len());
    let launch = || {
        let mut counters = device.zeros(2)?;
        Ok(chained_sum::launch(
            device,
            grid,
            &x,
            &mut counters,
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
    for (name, case) in CASES {
        let small = case(&simulator, 1)?;
        let large = case(&simulator, 10)?;
        let on_driver = match &driver {
            Ok(driver) => case(driver, 1)?,
            Err(_) => Cost::UNKNOWN,
        };
        let figures = [
            small.wall_ms,
            small.processor_ms,
            small.heap_mib,
            on_driver.wall_ms,
            on_driver.processor_ms,
            large.wall_ms / small.wall_ms,
            large.processor_ms / small.processor_ms,
            large.heap_mib / small.heap_mib,
        ];
        let cells = figures.map(|figure| format!("{figure:12.1}"));
        println!("{name:18}{}", cells.concat());
    }
    Ok(())
}
