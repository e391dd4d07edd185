//! Fills, copies and reads into a slice, at once and recorded, and the faults that follow them.

use std::fmt::Debug;

use spirl::{BufferElement, Error, Recorder, prelude::*};
use spirl_test_support::*;

#[kernel(workgroup = 4)]
fn double(x: &mut [u32]) {
    x[global_id().x] *= 2;
}

#[kernel(workgroup = 1)]
fn give_up(y: &mut [u32]) {
    assert!(y.is_empty(), "given up");
}

/// Records what `work` does, and replays that once.
fn replayed(device: &Device, work: impl FnOnce(&Recorder) -> spirl::Result<()>) {
    let recorder = Recorder::new(device);
    work(&recorder).unwrap();
    recorder.finish().unwrap().replay().unwrap();
}

/// Fills and copies random parts of a buffer, and does the same to a vector.
fn agrees_with_a_vector<T>(device: &Device, len: usize, value: fn(u8) -> T)
where
    T: BufferElement + Copy + PartialEq + Debug,
{
    let mut random = fastrand::Rng::with_seed(len as u64);
    let mut expected: Vec<T> = (0..len).map(|_| value(random.u8(..))).collect();
    let mut buffer = device.upload(&expected).unwrap();
    let mut found = vec![value(0); len];
    for round in 0..24 {
        let start = random.usize(..=len / 2);
        let end = random.usize(start..=len);
        let new = value(random.u8(..));
        expected[start..end].fill(new);
        let count = random.usize(..=start.min(len - start));
        expected.copy_within(start..start + count, 0);

        let mut part = buffer.slice_mut(start..end).unwrap();
        let is_recorded = round % 2 == 1;
        if is_recorded {
            replayed(device, |recorder| recorder.fill(&mut part, new));
        } else {
            part.fill(new).unwrap();
        }
        let (mut front, back) = buffer.split_at_mut(start).unwrap();
        let mut to = front.slice_mut(..count).unwrap();
        let from = back.slice(..count).unwrap();
        if is_recorded {
            replayed(device, |recorder| recorder.copy(&from, &mut to));
        } else {
            to.copy_from(&from).unwrap();
        }
        buffer.read_into(&mut found).unwrap();
        assert!(found == expected, "{new:?} over {start}..{end} of {len}");
    }
}

#[test]
fn elements_of_any_size_are_filled_and_copied_at_any_offset() {
    on_every_device(|device| {
        agrees_with_a_vector(device, 13, |byte| byte);
        agrees_with_a_vector(device, 13, |byte| byte > 127);
        agrees_with_a_vector(device, 13, |byte| [byte, !byte]);
        agrees_with_a_vector(device, 13, |byte| [byte; 3]);
        agrees_with_a_vector(device, 13, |byte| [1, 2, byte, 4]);
        agrees_with_a_vector(device, 13, |byte| [[byte, 1u8]; 3]);
        agrees_with_a_vector(device, 13, f32::from);
        // These are several times as long as the buffer that such a fill starts from.
        agrees_with_a_vector(device, 50_000, f64::from);
        agrees_with_a_vector(device, 9, |byte| [[byte, 1, 2]; 30_000]);
    });
}

#[test]
fn a_recording_fills_and_copies_between_its_launches_on_every_replay() {
    on_every_device(|device| {
        let mut x = device.zeros::<u32>(4).unwrap();
        let mut y = device.upload(&[1u32, 2, 3, 4]).unwrap();
        let recorder = Recorder::new(device);
        recorder.copy(&y, &mut x).unwrap();
        double::launch(&recorder, Grid::threads(4), &mut x).unwrap();
        let mut bytes = y.slice_mut(..1).unwrap().cast::<u8>().unwrap();
        recorder
            .fill(&mut bytes.slice_mut(1..).unwrap(), 0)
            .unwrap();
        recorder.fill(&mut y.slice_mut(1..).unwrap(), 7).unwrap();
        let recording = recorder.finish().unwrap();
        assert_eq!(x.read().unwrap(), [0; 4]);

        // The first replays start the steps one at a time, and later ones together.
        for first in 1..5 {
            y.write(&[0x100 + first, 2, 3, 4]).unwrap();
            recording.replay().unwrap();
            assert_eq!(x.read().unwrap(), [0x200 + 2 * first, 4, 6, 8]);
            assert_eq!(y.read().unwrap(), [first, 7, 7, 7]);
        }
        let times = recording.time_each().unwrap();
        let names: Vec<_> = times.iter().map(|&(name, _)| name).collect();
        assert_eq!(names, ["copy", "double", "fill", "fill"]);
    });
}

#[test]
fn a_copy_crosses_between_any_two_devices() {
    // It is more than goes through the host at once.
    let data: Vec<u32> = (0..(2 << 20) + 5).collect();
    let other = Device::open("sim").unwrap();
    on_every_device(|device| {
        let mut here = device.zeros(data.len()).unwrap();
        here.copy_from(&other.upload(&data).unwrap()).unwrap();
        let mut there = other.zeros(data.len()).unwrap();
        let mut rest = there.slice_mut(1..).unwrap();
        rest.copy_from(&here.slice(1..).unwrap()).unwrap();
        assert!(there.read().unwrap() == data);
    });
}

#[track_caller]
fn assert_spoiled(part: spirl::Result<spirl::Slice<'_, u32>>) {
    let outcome = part.unwrap().read();
    assert!(
        matches!(&outcome, Err(Error::Fault(fault)) if fault.to_string().contains("given up")),
        "{outcome:?}"
    );
}

#[test]
fn a_fault_follows_a_copy_and_sound_data_mends_it() {
    let other = Device::open("sim").unwrap();
    on_every_device(|device| {
        let mut x = device.upload(&[1, 2, 3, 4]).unwrap();
        give_up::launch(device, Grid::threads(1), &mut x.slice_mut(..1).unwrap()).unwrap();
        let mut direct = device.zeros(4).unwrap();
        direct.copy_from(&x).unwrap();
        let mut recorded = device.zeros(4).unwrap();
        replayed(device, |recorder| recorder.copy(&direct, &mut recorded));
        let mut abroad = other.zeros(4).unwrap();
        abroad.copy_from(&recorded).unwrap();
        let mut home = device.zeros(4).unwrap();
        home.copy_from(&abroad).unwrap();
        // No copy has taken the fault from this thread, or added another.
        assert!(device.sync().is_err());
        other.sync().unwrap();

        for buffer in [&mut direct, &mut recorded, &mut abroad, &mut home] {
            assert_spoiled(buffer.slice(3..));
            assert!(buffer.read_into(&mut [0; 4]).is_err());
            buffer.slice_mut(..1).unwrap().fill(9).unwrap();
            let mut middle = buffer.slice_mut(1..3).unwrap();
            middle.copy_from(&x.slice(2..).unwrap()).unwrap();
            assert_eq!(buffer.slice(..3).unwrap().read().unwrap(), [9, 3, 4]);
            assert_spoiled(buffer.slice(3..));
        }
        replayed(device, |recorder| {
            recorder.fill(&mut x, 5)?;
            recorder.copy(&x, &mut direct)
        });
        assert_eq!(direct.read().unwrap(), [5; 4]);
    });
}

#[test]
fn a_refused_transfer_changes_nothing() {
    let other = Device::open("sim").unwrap();
    on_every_device(|device| {
        let mut x = device.upload(&[1u8, 2]).unwrap();
        let mut foreign = other.upload(&[3u8, 4]).unwrap();
        let recorder = Recorder::new(device);
        let mut long = [0; 3];
        let mut flags = [true; 2];
        let as_flags = x.slice(..).unwrap().cast::<bool>().unwrap();
        let refusals = [
            (
                as_flags.read_into(&mut flags),
                "element 1 is not a valid `bool`",
            ),
            (x.read_into(&mut long), "cannot read 2 elements into 3"),
            (
                x.copy_from(&foreign.slice(1..).unwrap()),
                "cannot copy 1 elements over 2",
            ),
            (recorder.copy(&foreign, &mut x), "cannot be recorded"),
            (device.copy(&x, &mut foreign), "another `Device`"),
            (recorder.fill(&mut foreign, 0), "another `Device`"),
        ];
        for (outcome, expected) in refusals {
            let text = outcome.unwrap_err().to_string();
            assert!(text.contains(expected), "{text}");
        }
        recorder.finish().unwrap().replay().unwrap();
        assert_eq!(x.read().unwrap(), [1, 2]);
        assert_eq!(foreign.read().unwrap(), [3, 4]);
        assert_eq!(long, [0; 3]);
        assert_eq!(flags, [true; 2]);
    });
}
