//! What is particular to Level Zero: missing drivers, Intel's real driver without hardware, and
//! very large buffers.
//!
//! The loader reads its environment once, and Intel's driver may end its process, so most tests run
//! again in a child.

use std::{io::ErrorKind, process::Command};

use spirl::{Capability, Error, MatrixPath, image::*, prelude::*};
use spirl_test_support::*;

/// In a child, what its parent asked of it.
fn role() -> Option<String> {
    std::env::var("SPIRL_TEST_CHILD").ok()
}

/// Runs the current test again, and returns what it printed. `None` if a wrapper is named and is
/// missing.
fn child(wrapper: Option<&str>, role: &str, variables: &[(&str, &str)]) -> Option<String> {
    let program = std::env::current_exe().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(wrapper.map_or(program.as_os_str(), AsRef::as_ref));
    command.args(wrapper.map(|_| &program)).args([
        std::thread::current().name().unwrap(),
        "--exact",
        "--nocapture",
    ]);
    command
        .env("SPIRL_TEST_CHILD", role)
        .env_remove("SPIRL_DEVICE")
        .envs(variables.iter().copied());
    let output = match command.current_dir(&folder).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => return None,
        other => other.unwrap(),
    };
    let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && text.contains("1 passed"),
        "{role}: {}\n{text}",
        output.status
    );
    Some(text.into())
}

fn level_zero() -> Option<Device> {
    Device::open("level-zero")
        .inspect_err(|_| missing("level-zero"))
        .ok()
}

#[kernel(workgroup = 64)]
fn gather(scale: u8, from: &[u32], index: &[u64], to: &mut [u32]) {
    let i = global_id().x;
    if i < to.len() {
        to[i] = scale as u32 * from[index[i] as usize];
    }
}

#[kernel(subgroups = 1, subgroup_size = 128)]
fn wide(out: &mut [u32]) {
    out[subgroup::lane()] = 1;
}

#[kernel(subgroups = 1)]
fn tile(a: &[f16], b: &[f16], c: &mut [f32]) {
    let a = Matrix::<f16, MatA, 16, 16>::load(a, RowMajor(16));
    let b = Matrix::<f16, MatB, 16, 16>::load(b, RowMajor(16));
    a.mul_add(b, Matrix::<f32, MatAcc, 16, 16>::zero())
        .store(c, RowMajor(16));
}

#[kernel(workgroup = 1)]
fn blend(from: &Image<Dim1Array, R8Unorm>, to: &mut Image<Dim3, Rgba16Float>) {
    to.write(
        [0; 3],
        [from.sample(Linear(Address::Repeat), ([0.5], 1)); 4],
    );
}

#[test]
fn what_is_missing_is_named() {
    if let Some(expected) = role() {
        let text = Device::open("level-zero").unwrap_err().to_string();
        assert!(
            text.starts_with("cannot open device `level-zero") && text.contains(&expected),
            "{text}"
        );
        return;
    }
    child(
        None,
        "there is no Level Zero loader",
        &[("SPIRL_LEVEL_ZERO_LOADER", "./absent")],
    );
    if level_zero().is_some() {
        child(
            None,
            "the Level Zero loader found no device",
            &[("ZE_ENABLE_ALT_DRIVERS", "./absent")],
        );
        child(
            None,
            "validation layer is off",
            &[("SPIRL_VALIDATE", "1"), ("ZE_ENABLE_VALIDATION_LAYER", "0")],
        );
    }
}

#[test]
fn an_unsupported_subgroup_size_is_named() {
    let Some(device) = level_zero() else { return };
    let text = wide::launch(&device, Grid::groups(1), &mut device.zeros(128).unwrap())
        .unwrap_err()
        .to_string();
    assert!(
        text.contains("128") && text.contains("subgroup") && text.contains(&device.info().name),
        "{text}"
    );
}

/// Makes every call that the back end has. Returns what a launch wrote, and what the one after it
/// did wrong.
fn exercise(device: &Device) -> spirl::Result<(Vec<u32>, spirl::Result<()>)> {
    let from = device.upload(&[1, 2, 3, 4])?;
    let index = device.upload(&[3, 0, 4])?;
    let mut to = device.zeros(3)?;
    device.time(|| {
        gather::launch(
            device,
            Grid::threads(2),
            5,
            &from,
            &index,
            &mut to.slice_mut(..2)?,
        )
    })?;
    let written = to.read()?;
    let lines = ImageBuffer::upload(device, [2, 2], &[0; 4])?;
    let mut solid = ImageBuffer::zeros(device, [2; 3], 2)?;
    blend::launch(device, Grid::groups(1), &lines, &mut solid)?;
    solid.read(0)?;
    for _ in 0..300 {
        gather::launch(
            device,
            Grid::threads(3),
            5,
            &from.slice(4..)?,
            &index,
            &mut to,
        )?;
    }
    device.statistics()?;
    Ok((written, device.sync()))
}

/// The layer's check of handle lifetimes stays off: it refuses every command on an immediate list.
const COUNTING: [(&str, &str); 2] = [
    ("ZE_ENABLE_VALIDATION_LAYER", "1"),
    ("ZEL_ENABLE_BASIC_LEAK_CHECKER", "1"),
];

#[track_caller]
fn assert_no_leak(report: &str) {
    assert!(
        report.contains("zeMemFree") && !report.contains("LEAK"),
        "{report}"
    );
}

#[test]
fn every_object_is_destroyed() {
    let Some(device) = level_zero() else { return };
    if role().is_none() {
        return assert_no_leak(&child(None, "", &COUNTING).unwrap());
    }
    let (written, outcome) = exercise(&device).unwrap();
    assert!(
        written == [20, 5, 0] && matches!(outcome, Err(Error::Fault(_))),
        "{written:?}, {outcome:?}"
    );
}

/// The driver writes its commands down and runs none, so nothing here can check a result.
#[test]
fn intels_gpu_driver_accepts_every_call() {
    let families = [
        ("dg2", "0x4f80", Target::dg2()),
        ("pvc", "0x0bd5", Target::pvc()),
        ("bmg", "0xe202", Target::bmg()),
    ];
    let Some(role) = role() else {
        for (family, ..) in families {
            let no_hardware = [
                ("NEOReadDebugKeys", "1"),
                // Capture. Other receivers look for a simulator on the network.
                ("SetCommandStreamReceiver", "1"),
                ("UseAubStream", "0"),
                // The last number is the vector engines in a core, from which the largest workgroup
                // follows.
                (
                    "HardwareInfoOverride",
                    if family == "dg2" { "2x4x16" } else { "2x4x8" },
                ),
                ("UseExternalAllocatorForSshAndDsh", "0"),
                // Without that allocator, a bindless kernel with an image overflows the driver's
                // heap on dg2.
                ("UseBindlessMode", if family == "dg2" { "0" } else { "-1" }),
                ("NEO_CACHE_PERSISTENT", "0"),
                ("ProductFamilyOverride", family),
            ];
            match child(
                Some("with-intel-gpu-driver"),
                family,
                &[&no_hardware[..], &COUNTING].concat(),
            ) {
                Some(report) => assert_no_leak(&report),
                None => return missing("ocloc"),
            }
        }
        return;
    };

    let (family, id, mut preset) = families
        .into_iter()
        .find(|(family, ..)| *family == role)
        .unwrap();
    let device = Device::open("level-zero").unwrap();
    assert!(
        device.info().name.contains(id),
        "{} is not {family}",
        device.info().name
    );
    preset.name = device.info().name.clone();
    // The back end makes no bindless images.
    preset.capabilities.remove(&Capability::BindlessImagesINTEL);
    assert_eq!(device.target(), &preset);

    exercise(&device).unwrap().1.unwrap();
    let a = device.zeros(256).unwrap();
    let mut c = device.zeros(256).unwrap();
    tile::launch(&device, Grid::groups(1), &a, &a, &mut c).unwrap();
    device.sync().unwrap();
    assert!(matches!(
        device.modules().last().unwrap().matrix_path(),
        Some(MatrixPath::Native | MatrixPath::Tiled)
    ));
    if family == "dg2" && large() {
        // Its ordinary limit is just under 4 GiB.
        device.zeros::<u8>(4 << 30).unwrap();
    }
}

#[test]
fn a_buffer_past_4_gib_is_indexed_in_full() -> spirl::Result<()> {
    if !large() {
        return Ok(());
    }
    let Some(device) = level_zero() else {
        return Ok(());
    };
    // With 32-bit offsets, the last two would be the first two.
    let places = [0, 5, (1 << 29) + 1, (1 << 30) - 1, 1 << 30, (1 << 30) + 5];
    let mut huge = device.zeros::<u32>((1 << 30) + 6)?;
    let mut out = device.zeros(6)?;
    for (value, place) in (1..).zip(places) {
        huge.slice_mut(place..=place)?.write(&[value])?;
    }
    let index = device.upload(&places.map(|place| place as u64))?;
    gather::launch(&device, Grid::threads(6), 10, &huge, &index, &mut out)?;
    assert_eq!(out.read()?, [10, 20, 30, 40, 50, 60]);

    gather::launch(
        &device,
        Grid::threads(2),
        2,
        &out,
        &index,
        &mut huge.slice_mut((1 << 30) + 4..)?,
    )?;
    assert_eq!(huge.slice((1 << 30) + 3..)?.read()?, [0, 20, 120]);
    assert_eq!(huge.slice(4..6)?.read()?, [0, 2]);
    Ok(())
}
