//! Kernels on a wgpu device. `SPIRL_VALIDATE=1` makes any error of the validation layer a failure.

use std::sync::{Arc, Mutex, PoisonError};

use bytemuck::Pod;
use spirl::{Capability, Error, IndirectGrid, Recorder, Result, prelude::*};
use spirl_test_support::{block_on, missing};
use spirl_wgpu::{SharedBuffer, SharedDevice};
use wgpu::{Adapter, BufferUsages, DeviceDescriptor, InstanceFlags};

/// Keeps the errors that wgpu logs, which include the validation layer's.
struct Errors(Mutex<Vec<String>>);

impl log::Log for Errors {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        let message = record.args().to_string();
        // The loader speaks of the machine's other drivers, not of this program.
        if message.starts_with("VALIDATION") || record.target().starts_with("wgpu_core") {
            self.0.lock().unwrap().push(message);
        }
    }

    fn flush(&self) {}
}

/// Runs a test on an instance of its own, which ends before the errors are looked at.
fn on_adapter(test: impl FnOnce(Adapter) -> Result<()>) {
    static ERRORS: Errors = Errors(Mutex::new(Vec::new()));
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    _ = log::set_logger(&ERRORS);
    log::set_max_level(log::LevelFilter::Error);

    let mut flags = InstanceFlags::empty();
    if std::env::var_os("SPIRL_VALIDATE").is_some() {
        flags = InstanceFlags::DEBUG | InstanceFlags::VALIDATION;
    }
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        flags,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let Ok(adapter) = block_on(instance.request_adapter(&Default::default())) else {
        return missing("vulkan");
    };
    drop(instance);
    test(adapter).unwrap();
    let errors = std::mem::take(&mut *ERRORS.0.lock().unwrap());
    assert!(errors.is_empty(), "{}", errors.join("\n"));
}

fn open(adapter: &Adapter) -> Result<SharedDevice> {
    SharedDevice::new(adapter, &DeviceDescriptor::default())
}

fn upload<T: Pod>(gpu: &SharedDevice, data: &[T]) -> Result<SharedBuffer<T>> {
    let buffer = gpu.zeros(data.len(), BufferUsages::empty())?;
    let bytes = bytemuck::cast_slice(data);
    gpu.queue().write_buffer(&buffer.wgpu, 0, bytes);
    Ok(buffer)
}

/// Has wgpu start to copy a buffer to one of its own.
fn snapshot(gpu: &SharedDevice, buffer: &wgpu::Buffer) -> wgpu::Buffer {
    let copy = gpu.wgpu().create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: buffer.size(),
        usage: BufferUsages::MAP_READ | BufferUsages::COPY_DST,
        mapped_at_creation: false,
    });
    let mut encoder = gpu.wgpu().create_command_encoder(&Default::default());
    encoder.copy_buffer_to_buffer(buffer, 0, &copy, 0, None);
    encoder.map_buffer_on_submit(&copy, wgpu::MapMode::Read, .., |mapped| mapped.unwrap());
    gpu.queue().submit([encoder.finish()]);
    copy
}

/// The contents of a [`snapshot`] that has been waited for.
fn contents<T: Pod>(copy: &wgpu::Buffer) -> Vec<T> {
    bytemuck::pod_collect_to_vec(&copy.get_mapped_range(..).unwrap())
}

fn read<T: Pod>(gpu: &mut SharedDevice, buffer: &wgpu::Buffer) -> Result<Vec<T>> {
    let copy = snapshot(gpu, buffer);
    gpu.sync().map(|()| contents(&copy))
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, cause: &str) {
    let message = outcome.err().expect("it is refused").to_string();
    assert!(message.contains(cause), "{message}");
}

#[device]
fn next(x: u32) -> u32 {
    x.wrapping_mul(747_796_405).wrapping_add(1)
}

#[kernel]
fn advance(#[each] x: &mut u32) {
    *x = next(*x);
}

#[kernel(workgroup = 1)]
fn mark(x: &mut [u32]) {
    x[global_id().x] = 9;
}

#[kernel(subgroups = 1, native)]
fn add_lanes(x: &mut [u32]) {
    let lane = subgroup::lane();
    x[lane] = subgroup::sum(x[lane]);
}

#[kernel(subgroups = 1)]
fn multiply(a: &[f16], b: &[f16], c: &mut [f32]) {
    let left = Matrix::<f16, MatA, 16, 16>::load(a, RowMajor(16));
    let right = Matrix::<f16, MatB, 16, 16>::load(b, RowMajor(16));
    let zero = Matrix::<f32, MatAcc, 16, 16>::zero();
    left.mul_add(right, zero).store(c, RowMajor(16));
}

#[test]
fn launches_take_their_place_among_wgpus_writes_copies_and_clears() {
    const LEN: usize = 10_000;
    on_adapter(|adapter| {
        let mut gpu = open(&adapter)?;
        let mut on_host: Vec<u32> = (0..LEN as u32).collect();
        let mut x = upload(&gpu, &on_host)?;
        let recorder = Recorder::new(gpu.spirl());
        advance::launch(&recorder, &mut x.spirl)?;
        let recording = Arc::new(recorder.finish()?);

        let mut snapshots = Vec::new();
        for round in 0..8 {
            gpu.submit(|queue| advance::launch(queue, &mut x.spirl))?;
            gpu.queue().write_buffer(&x.wgpu, 4 * round, &[7; 4]);
            gpu.replay(&recording)?;
            let copy = snapshot(&gpu, &x.wgpu);
            let mut encoder = gpu.wgpu().create_command_encoder(&Default::default());
            encoder.clear_buffer(&x.wgpu, 400 * round, Some(40));
            gpu.queue().submit([encoder.finish()]);

            let round = round as usize;
            on_host.iter_mut().for_each(|x| *x = next(*x));
            on_host[round] = 0x0707_0707;
            on_host.iter_mut().for_each(|x| *x = next(*x));
            snapshots.push((copy, on_host.clone()));
            on_host[100 * round..][..10].fill(0);
        }
        gpu.sync()?;
        for (copy, expected) in snapshots {
            assert!(contents::<u32>(&copy) == expected);
        }
        Ok(())
    });
}

#[test]
fn kernels_have_the_subgroups_and_matrices_of_spirls_own_device() {
    on_adapter(|adapter| {
        // With every feature of wgpu's, the two libraries ask for many of the same.
        let descriptor = DeviceDescriptor {
            required_features: adapter.features(),
            required_limits: adapter.limits(),
            // SAFETY: none of them is used.
            #[allow(unsafe_code)]
            experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
            ..Default::default()
        };
        let name = adapter.get_info().name;
        let own = Device::list().into_iter().find(|info| info.name == name);
        let mut own = own.unwrap().target;
        own.capabilities.remove(&Capability::ImageBasic);
        for mut gpu in [open(&adapter)?, SharedDevice::new(&adapter, &descriptor)?] {
            assert_eq!(*gpu.spirl().target(), own);
            let lanes: Vec<u32> = (1..=own.subgroup_size).collect();
            let factor = |step| (0..256).map(move |i| (i * step % 7) as u8);
            let a: Vec<f16> = factor(3).map(f16::from).collect();
            let b: Vec<f16> = factor(5).map(f16::from).collect();
            let mut x = upload(&gpu, &lanes)?;
            let left = upload(&gpu, &a)?.spirl;
            let right = upload(&gpu, &b)?.spirl;
            let mut c = gpu.zeros(256, BufferUsages::empty())?;
            gpu.submit(|queue| {
                add_lanes::launch(queue, Grid::groups(1), &mut x.spirl)?;
                multiply::launch(queue, Grid::groups(1), &left, &right, &mut c.spirl)
            })?;

            let sums = read::<u32>(&mut gpu, &x.wgpu)?;
            assert_eq!(sums, vec![lanes.iter().sum::<u32>(); lanes.len()]);
            for (at, actual) in read::<f32>(&mut gpu, &c.wgpu)?.into_iter().enumerate() {
                let term = |p: usize| f32::from(a[at / 16 * 16 + p] * b[p * 16 + at % 16]);
                assert_eq!(actual, (0..16).map(term).sum::<f32>(), "{at}");
            }
        }
        Ok(())
    });
}

#[test]
fn new_buffers_of_any_length_hold_zeros_until_a_kernel_writes() {
    on_adapter(|adapter| {
        let mut gpu = open(&adapter)?;
        let usage = BufferUsages::VERTEX | BufferUsages::UNIFORM | BufferUsages::INDIRECT;
        for (len, size) in [(0, 4), (5, 8), (4096, 4096)] {
            // It leaves junk in the memory that the next buffer gets.
            drop(upload(&gpu, &[0xffu8; 4096])?);
            gpu.queue().submit([]);
            gpu.sync()?;
            let x = gpu.zeros::<u8>(len, usage)?;
            assert_eq!(x.spirl.len(), len);
            assert_eq!(read::<u8>(&mut gpu, &x.wgpu)?, vec![0; size]);
        }
        let count = upload(&gpu, &[2u32])?.spirl;
        let mut x = gpu.zeros(3, usage)?;
        let grid = IndirectGrid::new(&count, Grid::threads(3));
        gpu.submit(|queue| mark::launch(queue, grid, &mut x.spirl))?;
        assert_eq!(read::<u32>(&mut gpu, &x.wgpu)?, [9, 9, 0]);
        Ok(())
    });
}

#[test]
fn a_fault_is_given_once_by_sync() {
    on_adapter(|adapter| {
        let mut gpu = open(&adapter)?;
        let mut x = gpu.zeros(4, BufferUsages::empty())?;
        gpu.submit(|queue| mark::launch(queue, Grid::threads(4), &mut x.spirl.slice_mut(..2)?))?;
        assert_refused(gpu.sync(), "index out of bounds");
        assert_eq!(read::<u32>(&mut gpu, &x.wgpu)?[2..], [0, 0]);
        Ok(())
    });
}

#[test]
fn anything_may_be_dropped_or_destroyed_while_work_is_in_flight() {
    on_adapter(|adapter| {
        let mut gpu = open(&adapter)?;
        drop(adapter);
        let SharedBuffer { mut spirl, wgpu } = upload(&gpu, &[1, 2])?;
        gpu.submit(|queue| advance::launch(queue, &mut spirl))?;
        drop(spirl);
        assert_eq!(read::<u32>(&mut gpu, &wgpu)?, [next(1), next(2)]);

        // Were its memory freed, the next buffer would get it and be written.
        let mut destroyed = gpu.zeros(2, BufferUsages::empty())?;
        destroyed.wgpu.destroy();
        gpu.sync()?;
        let other = gpu.zeros::<u32>(2, BufferUsages::empty())?;
        gpu.submit(|queue| advance::launch(queue, &mut destroyed.spirl))?;
        assert_eq!(read::<u32>(&mut gpu, &other.wgpu)?, [0, 0]);

        gpu.submit(|queue| advance::launch(queue, &mut destroyed.spirl))?;
        let device = gpu.spirl().clone();
        drop((gpu, wgpu, other));
        // This compiles, on a device that wgpu has let go of.
        mark::launch(
            &Recorder::new(&device),
            Grid::threads(1),
            &mut destroyed.spirl,
        )
    });
}

#[test]
#[allow(unsafe_code)]
fn a_wrapped_range_is_all_that_a_kernel_writes() {
    on_adapter(|adapter| {
        let mut gpu = open(&adapter)?;
        let whole = upload(&gpu, &[1u32; 8])?.wgpu;
        let unfit = snapshot(&gpu, &whole);
        // SAFETY: `whole` was made with an address, and nothing else has its ranges. The other
        // buffer is refused.
        let wrap = |buffer, bytes| unsafe { gpu.wrap_buffer::<u32>(buffer, bytes) };
        assert_refused(wrap(&whole, 16..36), "it has 32");
        assert_refused(wrap(&whole, 4..8), "multiple of 16");
        assert_refused(wrap(&unfit, 0..4), "lacks the usage `STORAGE`");
        let mut part = wrap(&whole, 16..24)?;
        gpu.submit(|queue| mark::launch(queue, Grid::threads(2), &mut part))?;
        assert_eq!(read::<u32>(&mut gpu, &whole)?, [1, 1, 1, 1, 9, 9, 1, 1]);
        Ok(())
    });
}

#[test]
fn mistakes_are_errors_that_name_their_cause_and_start_nothing() {
    on_adapter(|adapter| {
        let mut greedy = DeviceDescriptor::default();
        greedy.required_limits.max_bind_groups = 1000;
        assert_refused(SharedDevice::new(&adapter, &greedy), "`max_bind_groups`");
        greedy.required_features = wgpu::Features::all();
        assert_refused(SharedDevice::new(&adapter, &greedy), "lacks the features");

        let mut gpu = open(&adapter)?;
        let other = open(&adapter)?;
        assert_refused(gpu.zeros::<u32>(1, BufferUsages::MAP_READ), "MAP_READ");
        let huge = gpu.zeros::<u32>(usize::MAX, BufferUsages::empty());
        assert_refused(huge, "`max_buffer_size`");
        let recording = Arc::new(Recorder::new(other.spirl()).finish()?);
        assert_refused(gpu.replay(&recording), "another device's");

        let mut ours = upload(&gpu, &[1])?;
        let mut theirs = upload(&other, &[1])?;
        let mixed = gpu.submit(|queue| {
            advance::launch(queue, &mut ours.spirl)?;
            advance::launch(queue, &mut theirs.spirl)
        });
        assert!(matches!(mixed, Err(Error::WrongDevice { .. })));
        assert_eq!(read::<u32>(&mut gpu, &ours.wgpu)?, [1]);

        gpu.wgpu().destroy();
        let late = gpu.submit(|queue| advance::launch(queue, &mut ours.spirl));
        assert_refused(late, "lost or destroyed");
        Ok(())
    });
}
