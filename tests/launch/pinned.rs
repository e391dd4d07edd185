//! Buffers in the host's memory, and buffers that are not cleared.

use spirl::{Error, Recorder, Result, prelude::*};
use spirl_test_support::*;

#[kernel(workgroup = 1)]
fn halve(x: &[u32], y: &mut [u32]) {
    let i = global_id().x;
    assert!(x[i] % 2 == 0, "odd");
    y[i] = x[i] / 2;
}

fn on_each(test: impl Fn(&Device) -> Result<()>) {
    on_every_device(|device| test(device).unwrap());
}

fn is_odd<T>(outcome: Result<T>) -> bool {
    matches!(outcome, Err(Error::Fault(fault)) if fault.to_string().contains("odd"))
}

#[test]
fn two_pinned_buffers_take_turns_to_feed_and_drain_a_device() {
    on_each(|device| {
        let mut inputs = [device.pinned(50)?, device.pinned(50)?];
        let mut outputs = [device.pinned(50)?, device.pinned(50)?];
        let batch = |round: usize| (0..50).map(move |i| (100 * round + i) as u32);
        for round in 0..12 {
            let input = &mut inputs[round % 2];
            let output = &mut outputs[round % 2];
            match round.checked_sub(2) {
                Some(earlier) => assert!(output.map()?.iter().copied().eq(batch(earlier))),
                None => assert_eq!(*output.map()?, [0; 50]),
            }
            for (element, value) in input.map()?.iter_mut().zip(batch(round)) {
                *element = 2 * value;
            }
            let mut x = device.uninit(50)?;
            let mut y = device.uninit(50)?;
            x.copy_from(input)?;
            halve::launch(device, Grid::threads(50), &x, &mut y)?;
            output.copy_from(&y)?;
        }
        Ok(())
    });
}

#[test]
fn kernels_use_a_pinned_buffer_where_it_lies_and_it_may_be_dropped_in_flight() {
    on_each(|device| {
        let mut y = device.pinned(3)?;
        for round in 0..20 {
            let mut x = device.pinned(3)?;
            assert_eq!(*x.map()?, [0; 3]);
            x.map()?.copy_from_slice(&[2, 4, 2 * round]);
            halve::launch(device, Grid::threads(3), &x, &mut y)?;
            drop(x);
            // This must not be given the memory that the launch is reading.
            device.pinned(3)?.map()?.fill(1u32);
            assert_eq!(*y.map()?, [1, 2, round]);
        }
        assert!(device.pinned::<u8>(0)?.map()?.is_empty());
        Ok(())
    });
}

#[test]
fn a_fault_follows_data_into_a_mapping() {
    on_each(|device| {
        let odd = device.upload(&[3])?;
        let mut y = device.zeros(1)?;
        let mut copied = device.pinned(1)?;
        let mut written = device.pinned(1)?;
        let mut sound = device.pinned::<u32>(1)?;
        halve::launch(device, Grid::threads(1), &odd, &mut y)?;
        copied.copy_from(&y)?;
        assert!(is_odd(copied.map()) && is_odd(copied.map()));
        assert_eq!(*sound.map()?, [0]);

        halve::launch(device, Grid::threads(1), &odd, &mut written)?;
        assert!(is_odd(written.map()));
        written.fill(5)?;
        assert_eq!(*written.map()?, [5]);
        Ok(())
    });
}

#[test]
fn a_recording_cannot_touch_a_buffer_while_it_is_mapped() {
    on_each(|device| {
        let mut x = device.pinned(1)?;
        let mut y = device.pinned(1)?;
        let recorder = Recorder::new(device);
        halve::launch(&recorder, Grid::threads(1), &x, &mut y)?;
        let recording = recorder.finish()?;
        for value in 1..4 {
            let mut mapping = x.map()?;
            mapping[0] = 2 * value;
            let refusal = recording.replay().unwrap_err().to_string();
            assert!(refusal.contains("is mapped"), "{refusal}");
            drop(mapping);
            recording.replay()?;
            assert_eq!(*y.map()?, [value]);
        }
        x.map()?[0] = 1;
        recording.replay()?;
        assert!(is_odd(y.map()));
        Ok(())
    });
}

#[test]
fn what_cannot_be_pinned_or_mapped_is_an_error() {
    on_each(|device| {
        let refusal = device.zeros::<u8>(1)?.map().unwrap_err().to_string();
        assert!(refusal.contains("`Device::pinned`"), "{refusal}");
        for len in [usize::MAX, usize::MAX >> 12] {
            let outcome = device.pinned::<u32>(len);
            assert!(matches!(outcome, Err(Error::OutOfMemory { .. })));
        }
        Ok(())
    });
}

#[test]
fn the_simulator_makes_an_uncleared_buffer_conspicuous() -> Result<()> {
    let unwritten = Device::open("sim")?.uninit::<f32>(2)?.read()?;
    assert!(unwritten.iter().all(|element| element.is_nan()));
    Ok(())
}
