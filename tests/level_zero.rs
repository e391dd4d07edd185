//! What is particular to Level Zero: missing drivers, Intel's real driver without hardware, and
//! very large buffers.
//!
//! The loader reads its environment once, and Intel's driver may end its process, so most tests run
//! again in a child.

use spirl::{Capability, Error, MatrixPath, image::*, prelude::*};
use spirl_test_support::*;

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
        &[],
        "there is no Level Zero loader",
        &[("SPIRL_LEVEL_ZERO_LOADER", "./absent")],
    );
    if level_zero().is_some() {
        child(
            &[],
            "the Level Zero loader found no device",
            &[("ZE_ENABLE_ALT_DRIVERS", "./absent")],
        );
        child(
            &[],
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

/// What came of [`exercise`].
#[derive(Debug)]
struct Exercised {
    /// What a sound launch wrote.
    written: Vec<u32>,
    /// The outcome of launches that index past the end of a slice.
    out_of_bounds: spirl::Result<()>,
}

/// Makes every call that the back end has.
fn exercise(device: &Device) -> spirl::Result<Exercised> {
    let from = device.upload(&[1, 2, 3, 4])?;
    let index = device.upload(&[3, 0, 4])?;
    let mut to = device.zeros(3)?;
    device.time(|| {
        let mut first_two = to.slice_mut(..2)?;
        gather::launch(device, Grid::threads(2), 5, &from, &index, &mut first_two)
    })?;
    let written = to.read()?;
    let lines = ImageBuffer::upload(device, [2, 2], &[0; 4])?;
    let mut solid = ImageBuffer::zeros(device, [2; 3], 2)?;
    blend::launch(device, Grid::groups(1), &lines, &mut solid)?;
    solid.read(0)?;
    let empty = from.slice(4..)?;
    for _ in 0..300 {
        gather::launch(device, Grid::threads(3), 5, &empty, &index, &mut to)?;
    }
    device.statistics()?;
    Ok(Exercised {
        written,
        out_of_bounds: device.sync(),
    })
}

/// Makes the loader count what is created and destroyed. Its check of handle lifetimes stays off,
/// because that refuses every command on an immediate list.
const LEAK_CHECKER: [(&str, &str); 2] = [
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
        return assert_no_leak(&child(&[], "", &LEAK_CHECKER).unwrap());
    }
    let Exercised {
        written,
        out_of_bounds,
    } = exercise(&device).unwrap();
    assert_eq!(written, [20, 5, 0]);
    assert!(
        matches!(out_of_bounds, Err(Error::Fault(_))),
        "{out_of_bounds:?}"
    );
}

/// A family of GPUs that Intel's driver can pretend to have.
struct Family {
    name: &'static str,
    /// The PCI device id, which the driver puts in the device's name.
    id: &'static str,
    preset: fn() -> Target,
    /// The last number is the vector engines in a core, from which the largest workgroup follows.
    topology: &'static str,
    /// `-1` leaves the choice to the driver.
    bindless_mode: &'static str,
}

const FAMILIES: [Family; 5] = [
    Family {
        name: "dg2",
        id: "0x4f80",
        preset: Target::dg2,
        topology: "2x4x16",
        // Without the external allocator, a bindless kernel with an image overflows the driver's
        // heap.
        bindless_mode: "0",
    },
    Family {
        name: "pvc",
        id: "0x0bd5",
        preset: Target::pvc,
        topology: "2x4x8",
        bindless_mode: "-1",
    },
    Family {
        name: "bmg",
        id: "0xe202",
        preset: Target::bmg,
        topology: "2x4x8",
        bindless_mode: "-1",
    },
    Family {
        name: "lnl",
        id: "0x64a0",
        preset: Target::bmg,
        topology: "2x4x8",
        bindless_mode: "-1",
    },
    Family {
        name: "ptl",
        id: "0xb080",
        preset: Target::bmg,
        topology: "2x4x8",
        bindless_mode: "-1",
    },
];

impl Family {
    /// The environment in which the driver opens such a GPU without the hardware.
    fn variables(&self) -> [(&str, &str); 9] {
        [
            ("NEOReadDebugKeys", "1"),
            // Capture. Other receivers look for a simulator on the network.
            ("SetCommandStreamReceiver", "1"),
            ("UseAubStream", "0"),
            ("HardwareInfoOverride", self.topology),
            ("UseExternalAllocatorForSshAndDsh", "0"),
            ("UseBindlessMode", self.bindless_mode),
            ("NEO_CACHE_PERSISTENT", "0"),
            ("ProductFamilyOverride", self.name),
            ("ForceDeviceId", self.id),
        ]
    }
}

/// The driver writes its commands down and runs none, so nothing here can check a result.
#[test]
fn intels_gpu_driver_accepts_every_call() {
    let Some(role) = role() else {
        for family in FAMILIES {
            let variables = [&family.variables()[..], &LEAK_CHECKER].concat();
            match child(&["with-intel-gpu-driver"], family.name, &variables) {
                Some(report) => assert_no_leak(&report),
                None => return missing("ocloc"),
            }
        }
        return;
    };

    let family = FAMILIES.iter().find(|family| family.name == role).unwrap();
    let device = Device::open("level-zero").unwrap();
    let name = &device.info().name;
    assert!(name.contains(family.id), "{name} is not {}", family.name);
    let mut preset = (family.preset)();
    preset.name = name.clone();
    // The back end makes no bindless images.
    preset.capabilities.remove(&Capability::BindlessImagesINTEL);
    assert_eq!(device.target(), &preset);

    exercise(&device).unwrap().out_of_bounds.unwrap();
    let a = device.zeros(256).unwrap();
    let mut c = device.zeros(256).unwrap();
    tile::launch(&device, Grid::groups(1), &a, &a, &mut c).unwrap();
    device.sync().unwrap();
    assert!(matches!(
        device.modules().last().unwrap().matrix_path(),
        Some(MatrixPath::Native | MatrixPath::Tiled)
    ));
    if family.name == "dg2" && large() {
        // Its ordinary limit is just under 4 GiB.
        device.zeros::<u8>(4 << 30).unwrap();
    }
}

/// How many `u32`s fill 4 GiB.
const FOUR_GIB: usize = 1 << 30;

#[test]
fn a_buffer_past_4_gib_is_indexed_in_full() -> spirl::Result<()> {
    if !large() {
        return Ok(());
    }
    let Some(device) = level_zero() else {
        return Ok(());
    };
    // With 32-bit offsets, the last two would be the first two.
    let positions = [0, 5, FOUR_GIB / 2 + 1, FOUR_GIB - 1, FOUR_GIB, FOUR_GIB + 5];
    let mut huge = device.zeros::<u32>(FOUR_GIB + 6)?;
    let mut out = device.zeros(6)?;
    for (value, position) in (1..).zip(positions) {
        huge.slice_mut(position..=position)?.write(&[value])?;
    }
    let index = device.upload(&positions.map(|position| position as u64))?;
    gather::launch(&device, Grid::threads(6), 10, &huge, &index, &mut out)?;
    assert_eq!(out.read()?, [10, 20, 30, 40, 50, 60]);

    gather::launch(
        &device,
        Grid::threads(2),
        2,
        &out,
        &index,
        &mut huge.slice_mut(FOUR_GIB + 4..)?,
    )?;
    assert_eq!(huge.slice(FOUR_GIB + 3..)?.read()?, [0, 20, 120]);
    assert_eq!(huge.slice(4..6)?.read()?, [0, 2]);
    Ok(())
}
