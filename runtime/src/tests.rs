//! The public types, on the simulator and on each driver that is present.

use std::io::Write;

use spirl_trace::{Entry, WorkgroupSize};

use crate::*;

/// The best device of a driver, or a skip if it has none.
pub fn best_of(driver: &str) -> Option<Device> {
    match Device::open(driver) {
        Ok(device) => Some(device),
        Err(error)
            if Device::list()
                .iter()
                .any(|info| info.id.starts_with(driver)) =>
        {
            panic!("{error}")
        }
        Err(error) => {
            missing(driver, &error.to_string());
            None
        }
    }
}

pub fn vulkan() -> Option<Device> {
    best_of("vulkan")
}

/// Skips, or fails if `SPIRL_REQUIRE` names `what`.
pub fn missing(what: &str, reason: &str) {
    let required = std::env::var("SPIRL_REQUIRE")
        .is_ok_and(|names| names.split(',').any(|name| name.trim() == what));
    assert!(!required, "SPIRL_REQUIRE lists {what}: {reason}");
    skip(reason);
}

/// Writes past the harness, which hides what a passing test says through `eprintln!`.
pub fn skip(reason: &str) {
    let _ = writeln!(
        std::io::stderr(),
        "{} skips: {reason}",
        std::thread::current().name().unwrap_or("a test")
    );
}

pub fn message<T>(result: Result<T>) -> String {
    result.err().expect("this should fail").to_string()
}

fn on_each(test: impl Fn(&Device) -> Result<()>) -> Result<()> {
    ["sim", "vulkan", "level-zero"]
        .into_iter()
        .filter_map(best_of)
        .try_for_each(|device| test(&device))
}

#[test]
fn listed_devices_open_as_described() -> Result<()> {
    let devices = Device::list();
    assert_eq!(
        devices.last().map(|info| info.kind),
        Some(DeviceKind::Simulator)
    );
    for info in &devices {
        assert_eq!(Device::open(&info.id)?.info(), info);
        assert!(
            info.target
                .subgroup_sizes
                .contains(&info.target.subgroup_size)
        );
    }
    for driver in ["vulkan", "level-zero"] {
        let first = devices.iter().find(|info| info.id.starts_with(driver));
        assert_eq!(best_of(driver).as_ref().map(Device::info), first);
    }
    Ok(())
}

#[test]
fn a_missing_device_is_an_error() {
    for id in [
        "",
        "cuda",
        "sim:0",
        "vulkan:",
        "vulkan:-1",
        "vulkan:999",
        "level-zero:x",
        "level-zero:999",
    ] {
        assert!(message(Device::open(id)).starts_with(&format!("cannot open device `{id}`: ")));
    }
}

#[test]
fn views_transfer_at_odd_offsets() -> Result<()> {
    on_each(|device| {
        let mut buffer = device.upload(&[0u8, 1, 2, 3, 4, 5, 6])?;
        let mut inner = buffer.slice_mut(1..=5)?;
        let (mut front, mut back) = inner.split_at_mut(2)?;
        back.slice_mut(..1)?.write(&[30])?;
        front.write(&[10, 20])?;
        assert_eq!(back.slice(..2)?.read()?, [30, 4]);
        assert_eq!(buffer.read()?, [0, 10, 20, 30, 4, 5, 6]);
        Ok(())
    })
}

#[test]
fn large_transfers_keep_every_element() -> Result<()> {
    on_each(|device| {
        let data: Vec<u32> = (0..5_000_003).collect();
        let mut buffer = device.zeros(data.len() + 1)?;
        buffer.slice_mut(1..)?.write(&data)?;
        assert!(buffer.slice(3..)?.read()? == data[2..]);
        Ok(())
    })
}

#[test]
fn zeros_clears_reused_memory_to_the_last_byte() -> Result<()> {
    on_each(|device| {
        for len in [1, 3, 17, 1023] {
            device.upload(&vec![255u8; len])?.read()?;
            assert_eq!(device.zeros::<u8>(len)?.read()?, vec![0; len]);
        }
        Ok(())
    })
}

#[test]
fn empty_buffers_work() -> Result<()> {
    on_each(|device| {
        let mut empty = device.upload::<f32>(&[])?;
        empty.write(&[])?;
        assert!(empty.is_empty() && empty.read()?.is_empty());
        assert!(device.zeros::<u64>(2)?.slice(2..)?.read()?.is_empty());
        assert_eq!(device.zeros::<()>(3)?.read()?.len(), 3);
        Ok(())
    })
}

#[test]
fn bad_ranges_and_lengths_are_errors() -> Result<()> {
    let mut buffer = Device::open("sim")?.zeros::<u16>(4)?;
    assert_eq!(
        message(buffer.slice(2..5)),
        "2..5 is not a range within 4 elements"
    );
    assert!(buffer.slice(5..).is_err() && buffer.slice(..=usize::MAX).is_err());
    assert!(buffer.slice(1..3)?.slice(..3).is_err());
    assert!(buffer.split_at_mut(5).is_err());
    assert!(message(buffer.write(&[1, 2])).contains("2 elements over 4"));
    Ok(())
}

#[test]
fn running_out_of_memory_leaves_the_device_usable() -> Result<()> {
    on_each(|device| {
        for len in [usize::MAX, usize::MAX / 4, usize::MAX >> 20] {
            assert!(matches!(
                device.zeros::<f32>(len),
                Err(Error::OutOfMemory { .. })
            ));
        }
        assert_eq!(device.upload(&[7])?.read()?, [7]);
        Ok(())
    })
}

#[test]
fn threads_share_a_device_and_buffers_outlive_it() -> Result<()> {
    on_each(|device| {
        let threads = [1u32, 2, 3, 4].map(|seed| {
            let device = device.clone();
            std::thread::spawn(move || {
                for round in 0..50 {
                    assert_eq!(device.upload(&[seed, round])?.read()?, [seed, round]);
                }
                device.upload(&[seed])
            })
        });
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap().map(drop))?;
        let orphan = Device::open(&device.info().id)?.upload(&[5u8])?;
        assert_eq!(orphan.read()?, [5]);
        Ok(())
    })
}

#[test]
fn timing_passes_on_an_error() -> Result<()> {
    on_each(|device| {
        let timed = device.time(|| device.zeros::<u8>(1)?.write(&[]));
        assert!(matches!(timed, Err(Error::InvalidArgument(_))));
        device
            .time(|| device.time(|| device.sync()).map(drop))
            .map(drop)
    })
}

#[test]
fn grids_round_up_and_keep_to_limits() -> Result<()> {
    let groups = |grid: Grid| grid.resolve("fill", [64, 2, 1]);
    assert_eq!(groups(Grid::threads(3))?, Some([1, 1, 1]));
    assert_eq!(groups(Grid::threads([129, 4]))?, Some([3, 2, 1]));
    assert_eq!(groups(Grid::groups([2, 3, 65535]))?, Some([2, 3, 65535]));
    assert_eq!(groups(Grid::groups([usize::MAX, 0]))?, None);
    assert!(
        message(groups(Grid::groups([1, 1 << 32])))
            .contains("`fill` has 4294967296 workgroups along y")
    );
    assert!(groups(Grid::threads(usize::MAX)).is_err());
    Ok(())
}

#[test]
fn a_launch_refuses_the_buffer_of_another_device() -> Result<()> {
    let entry = Entry {
        name: "fill",
        id: std::any::TypeId::of::<()>(),
        call: || (),
        library: |_, _| None,
        workgroup: WorkgroupSize::Size([1; 3]),
        subgroup_size: None,
        fast_math: false,
        native: false,
        parameters: Vec::new,
        is_comptime: &[false],
        comptime: Vec::new(),
        functions: Vec::new(),
        known: Vec::new(),
    };
    let mut buffer = Device::open("sim")?.zeros::<f32>(1)?;
    let mut arguments = Arguments::new();
    arguments.slice_mut(&mut buffer);
    let launched = launch(&Device::open("sim")?, &entry, Grid::threads(1), arguments);
    assert!(matches!(
        launched,
        Err(Error::WrongDevice { kernel: "fill" })
    ));
    Ok(())
}
