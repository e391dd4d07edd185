//! Scalar kernels as users write them, and the rate of each function of `f32`.
//! `cargo bench -p spirl --bench scalar` checks each result and prints each median in microseconds,
//! and `benches/peers/scalar.py` puts those of CUDA C beside them. The sizes need a large GPU.

mod kernels;

use std::time::{Duration, Instant};

use spirl::{Buffer, DeviceKind, Pod, Recorder, Result, prelude::*};

use kernels::{FUNCTIONS, ROW_ENTRIES, TRIPS, noise};

/// A GPU's clock sinks while it is idle.
const WARM_UP: Duration = Duration::from_millis(100);

/// A sample is as many launches as take this long.
const SAMPLE: Duration = Duration::from_millis(3);

const SAMPLES: usize = 11;

/// The elements of the kernels that memory limits, and the invocations of most others.
const ELEMENTS: usize = 1 << 27;
const INVOCATIONS: usize = 1 << 22;

/// The results that a check looks at.
const CHECKED: usize = 8;

/// Prints the median time of a launch. It replays a recording, so the host's speed does not count.
fn measure(
    device: &Device,
    name: &str,
    mut launch: impl FnMut(&Recorder) -> Result<()>,
) -> Result<()> {
    let mut record = |count| {
        let recorder = Recorder::new(device);
        (0..count).try_for_each(|_| launch(&recorder))?;
        recorder.finish()
    };
    let one = record(1)?;
    one.replay()?;
    let once = device.time(|| one.replay())?;
    let count = (SAMPLE.div_duration_f64(once) as u32).clamp(1, 100);
    let many = record(count)?;
    let start = Instant::now();
    while start.elapsed() < WARM_UP {
        device.time(|| many.replay())?;
    }
    let samples = (0..SAMPLES).map(|_| device.time(|| many.replay()));
    let mut times = samples.collect::<Result<Vec<_>>>()?;
    times.sort();
    let median = times[SAMPLES / 2] / count;
    println!("{name}\t{:.1}", median.as_secs_f64() * 1e6);
    Ok(())
}

/// Asserts that some elements, chosen at random, pass a test on their index and their value.
fn check<T: Pod>(name: &str, results: &Buffer<T>, test: impl Fn(usize, T) -> bool) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..CHECKED {
        let index = random.usize(..results.len());
        let found = results.slice(index..=index)?.read()?[0];
        assert!(test(index, found), "{name} is wrong at {index}");
    }
    Ok(())
}

fn is_close(found: f32, wanted: f32, tolerance: f32) -> bool {
    (found - wanted).abs() <= tolerance * wanted.abs().max(1.0)
}

fn noisy<T: Float>(device: &Device, len: usize) -> Result<Buffer<T>> {
    let mut buffer = device.zeros(len)?;
    kernels::fill::launch::<T>(device, Grid::threads(len), &mut buffer)?;
    Ok(buffer)
}

fn gelu(device: &Device) -> Result<()> {
    let x = noisy::<f16>(device, ELEMENTS)?;
    let mut y = device.zeros(ELEMENTS)?;
    measure(device, "gelu-f16", |queue| {
        kernels::gelu::launch(queue, Grid::threads(ELEMENTS), &x, &mut y)
    })?;
    check("gelu-f16", &y, |i, found| {
        let x = f16::from_f32(noise(i)).to_f32();
        let inner = 0.797_884_6 * (x + 0.044_715 * x.powi(3));
        is_close(found.to_f32(), 0.5 * x * (1.0 + inner.tanh()), 1e-3)
    })
}

fn saxpy(device: &Device, x: &Buffer<f32>) -> Result<()> {
    let grid = Grid::threads(ELEMENTS);
    let mut y = noisy::<f32>(device, ELEMENTS)?;
    kernels::saxpy::launch(device, grid, 0.5, x, &mut y)?;
    check("saxpy", &y, |i, found| found == 1.5 * noise(i))?;
    measure(device, "saxpy", |queue| {
        kernels::saxpy::launch(queue, grid, 1e-3, x, &mut y)
    })
}

fn stencil(device: &Device, x: &Buffer<f32>) -> Result<()> {
    const SIDE: usize = 512;
    let mut y = device.zeros(ELEMENTS)?;
    measure(device, "stencil", |queue| {
        kernels::stencil::launch(queue, Grid::threads([SIDE; 3]), SIDE, x, &mut y)
    })?;
    check("stencil", &y, |at, found| {
        let strides = [1, SIDE, SIDE * SIDE];
        let is_inside = |stride| (1..SIDE - 1).contains(&(at / stride % SIDE));
        if !strides.into_iter().all(is_inside) {
            return found == 0.0;
        }
        let pairs = strides.map(|stride| noise(at - stride) + noise(at + stride));
        is_close(found, pairs.iter().sum::<f32>() - 6.0 * noise(at), 1e-5)
    })
}

fn sgemm(device: &Device, x: &Buffer<f32>) -> Result<()> {
    const SIDE: usize = 4096;
    let mut c = device.zeros(SIDE * SIDE)?;
    measure(device, "sgemm", |queue| {
        kernels::sgemm::launch(queue, Grid::threads([SIDE; 2]), SIDE, x, x, &mut c)
    })?;
    check("sgemm", &c, |at, found| {
        let term = |p| noise(at / SIDE * SIDE + p) * noise(p * SIDE + at % SIDE);
        is_close(found, (0..SIDE).map(term).sum(), 1e-3)
    })
}

fn sincos(device: &Device) -> Result<()> {
    let mut y = device.zeros(INVOCATIONS)?;
    measure(device, "sincos", |queue| {
        kernels::sincos::launch(queue, Grid::threads(INVOCATIONS), &mut y)
    })?;
    check("sincos", &y, |i, found| {
        let step = |z: f32, _| z.sin() + (z * 0.5).exp().ln_1p() * 0.1;
        is_close(found, (0..TRIPS).fold(i as f32 * 1e-6, step), 1e-5)
    })
}

fn nbody(device: &Device) -> Result<()> {
    const BODIES: usize = 1 << 16;
    let body = |i: usize| [0, 1, 2, 3].map(|part| noise(4 * i + part));
    let bodies: Vec<_> = (0..BODIES).map(body).collect();
    let p = device.upload(&bodies)?;
    let mut out = device.zeros(BODIES)?;
    measure(device, "nbody", |queue| {
        kernels::nbody::launch(queue, Grid::threads(BODIES), &p, &mut out)
    })?;
    check("nbody", &out, |i, found| {
        let pull_along_x = |other: &[f32; 4]| {
            let [x, y, z] = [0, 1, 2].map(|axis| f64::from(other[axis] - bodies[i][axis]));
            f64::from(other[3]) * x * (x * x + y * y + z * z + 0.01).powf(-1.5)
        };
        let wanted: f64 = bodies.iter().map(pull_along_x).sum();
        is_close(found[0], wanted as f32, 1e-2)
    })
}

fn hash(device: &Device) -> Result<()> {
    let mut y = device.zeros(INVOCATIONS)?;
    measure(device, "hash64", |queue| {
        kernels::hash::launch(queue, Grid::threads(INVOCATIONS), &mut y)
    })?;
    check("hash64", &y, |i, found| {
        found == kernels::scramble(i as u64)
    })
}

fn spmv(device: &Device, x: &Buffer<f32>) -> Result<()> {
    const ROWS: usize = INVOCATIONS;
    let mut offsets = device.zeros(ROWS + 1)?;
    let mut columns = device.zeros(ROWS * ROW_ENTRIES)?;
    let entries = Grid::threads(columns.len());
    kernels::fill_band::launch(device, entries, &mut offsets, &mut columns)?;
    let mut y = device.zeros(ROWS)?;
    measure(device, "spmv", |queue| {
        kernels::spmv::launch(queue, Grid::threads(ROWS), &offsets, &columns, x, x, &mut y)
    })?;
    check("spmv", &y, |row, found| {
        let entries = row * ROW_ENTRIES..(row + 1) * ROW_ENTRIES;
        let term = |entry| noise(entry) * noise(kernels::column_of(entry, ROWS));
        is_close(found, entries.map(term).sum(), 1e-5)
    })
}

fn functions(device: &Device) -> Result<()> {
    let mut y = device.zeros(INVOCATIONS)?;
    for &function in FUNCTIONS {
        let name = format!("f32-{function:?}").to_lowercase();
        measure(device, &name, |queue| {
            kernels::repeat::launch(queue, Grid::threads(INVOCATIONS), function, &mut y)
        })?;
        check(&name, &y, |i, found| {
            let start = (i as f32).mul_add(2e-7, 1.0);
            let wanted = (0..TRIPS).fold(start, |z, _| kernels::step(function, z));
            is_close(found, wanted, 1e-5)
        })?;
    }
    Ok(())
}

fn main() -> Result<()> {
    let device = &Device::best()?;
    eprintln!("{}", device.info().name);
    if device.info().kind != DeviceKind::Gpu {
        eprintln!("skipped: these sizes need a GPU");
        return Ok(());
    }
    let x = &noisy::<f32>(device, ELEMENTS)?;
    gelu(device)?;
    saxpy(device, x)?;
    stencil(device, x)?;
    sgemm(device, x)?;
    sincos(device)?;
    nbody(device)?;
    hash(device)?;
    spmv(device, x)?;
    functions(device)
}
