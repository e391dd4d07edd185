//! The `embed` command: an ash application that has spirl record kernels into its own command
//! buffer.

// Every call of ash is unsafe.
#![allow(unsafe_code)]

use std::io::Write;

use anyhow::{Context, Result, ensure};
use spirl::vulkan::{DeviceFeatures, ash, ash::vk};
use spirl::{Recorder, prelude::*};

const LEN: usize = 50_000;

#[kernel(workgroup = 256)]
pub fn square(x: &mut [u32]) {
    if let Some(x) = x.get_mut(global_id().x) {
        *x *= *x;
    }
}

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
        let instance = entry.create_instance(
            &vk::InstanceCreateInfo::default().application_info(&application),
            None,
        )?;
        let physical = *instance
            .enumerate_physical_devices()?
            .first()
            .context("there is no Vulkan device")?;
        let families = instance.get_physical_device_queue_family_properties(physical);
        let family = families
            .iter()
            .position(|it| it.queue_flags.contains(vk::QueueFlags::COMPUTE));
        let family = family.context("no queue can compute")? as u32;

        // 1. spirl says what to enable.
        let mut features = DeviceFeatures::query(&entry, &instance, physical)?;
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(family)
            .queue_priorities(&[1.0])];
        let info = features.enable(
            vk::DeviceCreateInfo::default().queue_create_infos(&queues),
            &[],
        );
        let raw = instance.create_device(physical, &info, None)?;

        let (buffer, memory) = mapped_buffer(
            &raw,
            &instance.get_physical_device_memory_properties(physical),
        )?;
        let words = raw
            .map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?
            .cast::<u32>();
        (0..LEN).for_each(|i| words.add(i).write(i as u32 % 10));

        // 2. It borrows the device and the buffer, and compiles the launches.
        let device = Device::from_vulkan(&entry, &instance, physical, &raw, &features)?;
        let mut both = device.wrap_buffer::<u32>(buffer, 0..8 * LEN as u64)?;
        let (mut x, mut sums) = both.split_at_mut(LEN)?;
        let recorder = Recorder::new(&device);
        square::launch(&recorder, Grid::threads(LEN), &mut x)?;
        spirl_kernels::inclusive_sum(&recorder, &x, &mut sums)?;
        overrun::launch(&recorder, Grid::groups(1), &mut x)?;
        let recording = recorder.finish()?;
        ensure!(
            recording.replay().is_err() && device.sync().is_err(),
            "spirl has used the queue"
        );

        // 3. The application records, puts its own barriers round that, submits and waits.
        let pool = raw.create_command_pool(
            &vk::CommandPoolCreateInfo::default().queue_family_index(family),
            None,
        )?;
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(pool)
            .command_buffer_count(1);
        let commands = raw.allocate_command_buffers(&info)?;
        raw.begin_command_buffer(commands[0], &Default::default())?;
        recording.record_into(commands[0])?;
        let to_host = |used: spirl::vulkan::BufferAccess| {
            let barrier = vk::BufferMemoryBarrier2::default().buffer(used.buffer);
            let barrier = barrier
                .offset(used.bytes.start)
                .size(used.bytes.end - used.bytes.start);
            let barrier = barrier
                .src_stage_mask(vk::PipelineStageFlags2::COMPUTE_SHADER)
                .src_access_mask(used.access);
            barrier
                .dst_stage_mask(vk::PipelineStageFlags2::HOST)
                .dst_access_mask(vk::AccessFlags2::HOST_READ)
        };
        let barriers: Vec<_> = recording.accesses().into_iter().map(to_host).collect();
        raw.cmd_pipeline_barrier2(
            commands[0],
            &vk::DependencyInfo::default().buffer_memory_barriers(&barriers),
        );
        raw.end_command_buffer(commands[0])?;
        let queue = raw.get_device_queue(family, 0);
        raw.queue_submit(
            queue,
            &[vk::SubmitInfo::default().command_buffers(&commands)],
            vk::Fence::null(),
        )?;
        raw.queue_wait_idle(queue)?;

        writeln!(
            out,
            "device:   {}\nbarriers: {}",
            device.info().name,
            barriers.len()
        )?;
        writeln!(out, "sum:      {}", words.add(2 * LEN - 1).read())?;
        let fault = device
            .take_fault()
            .err()
            .context("the overrun has gone unnoticed")?;
        writeln!(out, "on purpose, one kernel faulted: {fault}")?;

        drop((recording, both, device));
        raw.destroy_command_pool(pool, None);
        raw.destroy_buffer(buffer, None);
        raw.free_memory(memory, None);
        raw.destroy_device(None);
        instance.destroy_instance(None);
    }
    Ok(())
}

/// Room for `2 * LEN` words, which the host can map.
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
        let buffer = device.create_buffer(
            &vk::BufferCreateInfo::default()
                .size(8 * LEN as u64)
                .usage(usage),
            None,
        )?;
        let needs = device.get_buffer_memory_requirements(buffer);
        let suits = |&i: &u32| {
            needs.memory_type_bits >> i & 1 == 1
                && kinds.memory_types[i as usize]
                    .property_flags
                    .contains(mappable)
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
