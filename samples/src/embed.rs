//! The `embed` command: an ash application that has spirl record kernels into its own command
//! buffer.

// Every call of ash is unsafe.
#![allow(unsafe_code)]

use std::io::Write;

use anyhow::{Context, Result, ensure};
use spirl::vulkan::{BufferAccess, DeviceFeatures, ash, ash::vk};
use spirl::{Recorder, Recording, prelude::*};

/// The buffer holds this many words of input, and then as many sums.
const LEN: usize = 50_000;
const BUFFER_BYTES: u64 = (2 * LEN * size_of::<u32>()) as u64;

#[kernel(workgroup = 256)]
pub fn square(x: &mut [u32]) {
    if let Some(x) = x.get_mut(global_id().x) {
        *x *= *x;
    }
}

/// It faults, to show how an application learns of that.
#[kernel(workgroup = 1)]
pub fn overrun(x: &mut [u32]) {
    x[x.len()] = 0;
}

pub fn run(out: &mut impl Write) -> Result<()> {
    // SAFETY: each object is used as Vulkan demands, and destroyed after its last use. An error
    // ends the process.
    unsafe {
        let entry = ash::Entry::load().context("there is no Vulkan loader")?;
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        let instance = entry.create_instance(&info, None)?;
        let all_physical = instance.enumerate_physical_devices()?;
        let physical = *all_physical.first().context("there is no Vulkan device")?;
        let families = instance.get_physical_device_queue_family_properties(physical);
        let family = compute_family(&families).context("no queue can compute")?;

        // 1. spirl says what to enable.
        let mut features = DeviceFeatures::query(&entry, &instance, physical)?;
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(family)
            .queue_priorities(&[1.0])];
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
        let info = features.enable(info, &[]);
        let raw = instance.create_device(physical, &info, None)?;

        let kinds = instance.get_physical_device_memory_properties(physical);
        let (buffer, memory) = mapped_buffer(&raw, &kinds)?;
        let words = raw
            .map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?
            .cast::<u32>();
        for i in 0..LEN {
            words.add(i).write(i as u32 % 10);
        }

        // 2. It borrows the device and the buffer, and compiles the launches.
        let device = Device::from_vulkan(&entry, &instance, physical, &raw, &features)?;
        let mut both = device.wrap_buffer::<u32>(buffer, 0..BUFFER_BYTES)?;
        let recording = record(&device, &mut both)?;
        ensure!(
            recording.replay().is_err() && device.sync().is_err(),
            "spirl has used the queue"
        );

        // 3. The application records, puts its own barriers round that, submits and waits.
        let info = vk::CommandPoolCreateInfo::default().queue_family_index(family);
        let pool = raw.create_command_pool(&info, None)?;
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(pool)
            .command_buffer_count(1);
        let commands = raw.allocate_command_buffers(&info)?;
        raw.begin_command_buffer(commands[0], &Default::default())?;
        recording.record_into(commands[0])?;
        let barriers: Vec<_> = recording.accesses().into_iter().map(to_host).collect();
        let dependency = vk::DependencyInfo::default().buffer_memory_barriers(&barriers);
        raw.cmd_pipeline_barrier2(commands[0], &dependency);
        raw.end_command_buffer(commands[0])?;
        let queue = raw.get_device_queue(family, 0);
        let submission = vk::SubmitInfo::default().command_buffers(&commands);
        raw.queue_submit(queue, &[submission], vk::Fence::null())?;
        raw.queue_wait_idle(queue)?;

        writeln!(out, "device:   {}", device.info().name)?;
        writeln!(out, "barriers: {}", barriers.len())?;
        writeln!(out, "sum:      {}", words.add(2 * LEN - 1).read())?;
        let fault = device
            .take_fault()
            .err()
            .context("the overrun has gone unnoticed")?;
        writeln!(out, "on purpose, one kernel faulted: {fault}")?;

        // spirl's objects go before those that they borrow.
        drop(recording);
        drop(both);
        drop(device);
        raw.destroy_command_pool(pool, None);
        raw.destroy_buffer(buffer, None);
        raw.free_memory(memory, None);
        raw.destroy_device(None);
        instance.destroy_instance(None);
    }
    Ok(())
}

fn compute_family(families: &[vk::QueueFamilyProperties]) -> Option<u32> {
    let computes =
        |family: &vk::QueueFamilyProperties| family.queue_flags.contains(vk::QueueFlags::COMPUTE);
    Some(families.iter().position(computes)? as u32)
}

/// Squares the first half of the buffer, and puts its running sums in the second.
fn record(device: &Device, both: &mut Buffer<u32>) -> Result<Recording> {
    let (mut x, mut sums) = both.split_at_mut(LEN)?;
    let recorder = Recorder::new(device);
    square::launch(&recorder, Grid::threads(LEN), &mut x)?;
    spirl_kernels::inclusive_sum(&recorder, &x, &mut sums)?;
    overrun::launch(&recorder, Grid::groups(1), &mut x)?;
    Ok(recorder.finish()?)
}

/// The barrier after which the host may read a range that the kernels used.
fn to_host(used: BufferAccess) -> vk::BufferMemoryBarrier2<'static> {
    vk::BufferMemoryBarrier2::default()
        .buffer(used.buffer)
        .offset(used.bytes.start)
        .size(used.bytes.end - used.bytes.start)
        .src_stage_mask(vk::PipelineStageFlags2::COMPUTE_SHADER)
        .src_access_mask(used.access)
        .dst_stage_mask(vk::PipelineStageFlags2::HOST)
        .dst_access_mask(vk::AccessFlags2::HOST_READ)
}

/// A buffer of [`BUFFER_BYTES`] and its memory, which the host can map.
///
/// # Safety
///
/// `kinds` must be those of the device, which must have `bufferDeviceAddress` on.
unsafe fn mapped_buffer(
    device: &ash::Device,
    kinds: &vk::PhysicalDeviceMemoryProperties,
) -> Result<(vk::Buffer, vk::DeviceMemory)> {
    let usage = vk::BufferUsageFlags::STORAGE_BUFFER | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
    let mappable = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
    let mut flags =
        vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
    // SAFETY: the memory meets the buffer's requirements.
    unsafe {
        let info = vk::BufferCreateInfo::default()
            .size(BUFFER_BYTES)
            .usage(usage);
        let buffer = device.create_buffer(&info, None)?;
        let needs = device.get_buffer_memory_requirements(buffer);
        let suits = |&i: &u32| {
            let is_allowed = needs.memory_type_bits >> i & 1 == 1;
            let properties = kinds.memory_types[i as usize].property_flags;
            is_allowed && properties.contains(mappable)
        };
        let kind = (0..kinds.memory_type_count)
            .find(suits)
            .context("no memory can be mapped")?;
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index(kind);
        let memory = device.allocate_memory(&info.push_next(&mut flags), None)?;
        device.bind_buffer_memory(buffer, memory, 0)?;
        Ok((buffer, memory))
    }
}
