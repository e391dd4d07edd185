//! Recording and replaying.

use spirl::{Error, Recorder, prelude::*};

use spirl_test_support::*;

use super::add;

fn plus(queue: &impl Queue, step: u32, x: &impl AsSlice<u32>, y: &mut impl AsSliceMut<u32>) {
    add::launch(queue, Grid::threads(y.len()), false, step, x, y).unwrap();
}

#[test]
fn replays_take_their_turn_among_transfers_and_launches() {
    on_every_device(|device| {
        let mut x = device.zeros(3000).unwrap();
        let recorder = Recorder::new(device);
        for _ in 0..10 {
            // Only the recording keeps this alive.
            let mut between = device.zeros(3000).unwrap();
            plus(&recorder, 1, &x, &mut between);
            plus(&recorder, 2, &between, &mut x);
        }
        let recording = recorder.finish().unwrap();
        let mut copy = device.zeros(3000).unwrap();
        assert_eq!(x.read().unwrap(), [0; 3000], "recording runs nothing");
        x.write(&[1000; 3000]).unwrap();
        for _ in 0..5 {
            recording.replay().unwrap();
            plus(device, 0, &x, &mut copy);
        }
        recording.replay().unwrap();
        drop(recording);
        assert_eq!(copy.read().unwrap(), [1150; 3000]);
        assert_eq!(x.read().unwrap(), [1180; 3000]);
    });
}

#[test]
fn barriers_come_only_between_ranges_that_conflict() {
    on_every_device(|device| {
        let x = device.upload(&[1; 2]).unwrap();
        let mut y = device.zeros(4).unwrap();
        let mut z = device.zeros(2).unwrap();
        let mut barriers = |launches: usize| {
            let recorder = Recorder::new(device);
            for launch in 0..launches {
                match launch {
                    0 => plus(&recorder, 1, &x, &mut y.slice_mut(..2).unwrap()),
                    1 => plus(&recorder, 2, &x, &mut y.slice_mut(2..).unwrap()),
                    2 => plus(&recorder, 0, &y.slice(1..3).unwrap(), &mut z),
                    3 => plus(&recorder, 7, &x, &mut y.slice_mut(3..).unwrap()),
                    _ => plus(&recorder, 8, &x, &mut y.slice_mut(1..2).unwrap()),
                }
            }
            let recording = recorder.finish().unwrap();
            recording.replay().unwrap();
            recording.barriers()
        };
        assert_eq!([0, 2, 3, 4, 5].map(&mut barriers), [0, 0, 1, 1, 2]);
        assert_eq!(y.read().unwrap(), [2, 9, 3, 8]);
        assert_eq!(z.read().unwrap(), [2, 3]);
    });
}

#[kernel(workgroup = 1)]
fn tally(indices: &[u32], counts: &mut [u32]) {
    counts[indices[0] as usize] += 1;
}

#[test]
fn scratch_is_cleared_and_faults_are_reported_on_every_replay() {
    on_every_device(|device| {
        let mut index = device.upload(&[1]).unwrap();
        let recorder = Recorder::new(device);
        let mut counts = recorder.zeros(2).unwrap();
        tally::launch(&recorder, Grid::threads(1), &index, &mut counts).unwrap();
        let recording = recorder.finish().unwrap();
        for (at, expected) in [(1, Some([0, 1])), (2, None), (0, Some([1, 0])), (5, None)] {
            index.write(&[at]).unwrap();
            recording.replay().unwrap();
            match (counts.read(), expected) {
                (Ok(counts), Some(expected)) => assert_eq!(counts, expected),
                (Err(Error::Fault(fault)), None) => {
                    assert!(fault.to_string().contains("recorder.rs"))
                }
                (outcome, _) => panic!("{at}: {outcome:?}"),
            }
        }
        let foreign = simulator(|_| ()).zeros(1).unwrap();
        let launched = tally::launch(
            &Recorder::new(device),
            Grid::threads(1),
            &foreign,
            &mut counts,
        );
        assert!(matches!(launched, Err(Error::WrongDevice { .. })));
    });
}
