//! Runs the kernel of `build.rs` through wgpu, and checks it. This program does not link spirl.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use wgpu::util::{BufferInitDescriptor, DeviceExt};

const SPIRV: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/histogram.spv"));
const REFLECTION: &str = include_str!(concat!(env!("OUT_DIR"), "/histogram.json"));

const BINS: usize = 64;

fn number(value: &Value) -> Result<usize> {
    Ok(value.as_u64().context("the reflection lacks a number")? as usize)
}

/// The kernel's scalars and lengths, where its reflection says that they go.
fn arguments(reflection: &Value, values: usize, scale: f32) -> Result<Vec<u8>> {
    let parameters = &reflection["parameters"];
    let mut bytes = vec![0; number(&reflection["argument_bytes"])?];
    for (field, word) in [
        (&parameters[0]["length"], values as u64),
        (&parameters[1]["fields"][0], scale.to_bits().into()),
        (&parameters[2]["length"], BINS as u64),
    ] {
        let size = number(&field["size"])?;
        bytes[number(&field["offset"])?..][..size].copy_from_slice(&word.to_le_bytes()[..size]);
    }
    Ok(bytes)
}

fn histogram(
    device: &wgpu::Device,
    queue: &wgpu::Queue,
    values: &[f32],
    scale: f32,
) -> Result<Vec<u32>> {
    let reflection: Value = serde_json::from_str(REFLECTION)?;
    let source = wgpu::util::make_spirv(SPIRV);
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source,
        }),
        entry_point: reflection["entry_point"].as_str(),
        compilation_options: Default::default(),
        cache: None,
    });

    // The arguments are at binding 0, the fault record is at 1, and the slices follow.
    let arguments = arguments(&reflection, values.len(), scale)?;
    let record = vec![0; number(&reflection["faults"]["bytes"])?];
    let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC;
    let buffers = [
        &arguments[..],
        &record,
        bytemuck::cast_slice(values),
        &[0; 4 * BINS],
    ]
    .map(|contents| {
        device.create_buffer_init(&BufferInitDescriptor {
            label: None,
            contents,
            usage,
        })
    });
    let entries = [0, 1, 2, 3].map(|i| wgpu::BindGroupEntry {
        binding: i as u32,
        resource: buffers[i].as_entire_binding(),
    });
    let layout = &pipeline.get_bind_group_layout(0);
    let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout,
        entries: &entries,
    });

    let mut encoder = device.create_command_encoder(&Default::default());
    let mut pass = encoder.begin_compute_pass(&Default::default());
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(0, &group, &[]);
    let threads = number(&reflection["workgroup_size"][0])?;
    pass.dispatch_workgroups(values.len().div_ceil(threads) as u32, 1, 1);
    drop(pass);

    // The host reads the fault record's first word, and then the bins.
    let [_, record, _, bins] = &buffers;
    let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
    let results = device.create_buffer_init(&BufferInitDescriptor {
        label: None,
        contents: &[0; 4 * BINS + 4],
        usage,
    });
    encoder.copy_buffer_to_buffer(record, 0, &results, 0, 4);
    encoder.copy_buffer_to_buffer(bins, 0, &results, 4, 4 * BINS as u64);
    queue.submit([encoder.finish()]);

    results.map_async(wgpu::MapMode::Read, .., drop);
    device.poll(wgpu::PollType::wait_indefinitely())?;
    let words: Vec<u32> = bytemuck::cast_slice(&results.get_mapped_range(..)).to_vec();
    if let Some(fault) = words[0].checked_sub(1) {
        let message = &reflection["faults"]["messages"][fault as usize];
        bail!("{}", message.as_str().unwrap_or_default());
    }
    Ok(words[1..].to_vec())
}

fn main() -> Result<()> {
    let adapter =
        pollster::block_on(wgpu::Instance::default().request_adapter(&Default::default()))?;
    let descriptor = wgpu::DeviceDescriptor {
        required_features: wgpu::Features::SHADER_INT64,
        ..Default::default()
    };
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))?;
    println!("device: {}", adapter.get_info().name);

    // The roots of 2n + 1 of these round down to n.
    let values: Vec<_> = (0..BINS * BINS).map(|i| i as f32 + 0.5).collect();
    let bins = histogram(&device, &queue, &values, 1.0)?;
    ensure!(
        bins.iter().copied().eq((0..BINS as u32).map(|n| 2 * n + 1)),
        "wrong result: {bins:?}"
    );
    println!("counts: {:?} and so on, all right", &bins[..6]);
    let fault = histogram(&device, &queue, &values, 2.0)
        .err()
        .context("an overrun has gone unnoticed")?;
    println!("with too few bins, on purpose: {fault}");
    Ok(())
}
