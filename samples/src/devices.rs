//! The `devices` command, and the line with which the others name their device.

use std::io::{Result, Write};

use spirl::{Device, DeviceInfo};

/// Says which device does the work.
pub fn announce(device: &Device, out: &mut impl Write) -> Result<()> {
    let DeviceInfo { id, name, .. } = device.info();
    writeln!(out, "device: {name} ({id})")
}

/// Describes the device with this id, or else every device, and why any others were left out.
pub fn run(id: Option<&str>, out: &mut impl Write) -> anyhow::Result<()> {
    if let Some(id) = id {
        return Ok(describe(Device::open(id)?.info(), out)?);
    }
    for info in Device::list() {
        describe(&info, out)?;
    }
    for reason in Device::left_out() {
        writeln!(out, "left out: {reason}")?;
    }
    Ok(())
}

/// Prints what a device offers.
pub fn describe(info: &DeviceInfo, out: &mut impl Write) -> Result<()> {
    let target = &info.target;
    let limits = target.limits;
    writeln!(out, "{}: {} ({})", info.id, info.name, info.kind)?;
    writeln!(
        out,
        "  subgroup:   {} lanes; a kernel may demand {:?}",
        target.subgroup_size, target.subgroup_sizes
    )?;
    writeln!(
        out,
        "  workgroup:  {} invocations, within {:?}",
        limits.workgroup_invocations, limits.workgroup_size
    )?;
    writeln!(out, "  grid:       {:?} workgroups", limits.workgroup_count)?;
    writeln!(out, "  shared:     {} bytes", limits.shared_bytes)?;
    writeln!(out, "  arguments:  {} bytes", limits.argument_bytes)?;
    let shapes: Vec<_> = target.matrices.iter().map(ToString::to_string).collect();
    let shapes = if shapes.is_empty() {
        "none, so they are emulated".into()
    } else {
        shapes.join("\n              ")
    };
    writeln!(out, "  matrices:   {shapes}")
}

/// How a device multiplies matrices of `T`.
pub fn path<T: spirl_kernels::GemmInput>(device: &Device) -> &'static str {
    if spirl_kernels::Gemm::uses_matrix_units::<T>(device.target()) {
        "matrix units"
    } else {
        "scalar"
    }
}
