//! A fault belongs to the thread that made the launch, and to the data that the launch could write.

use std::process::Command;
use std::sync::Barrier;
use std::thread;

use spirl::image::{Dim1, Image, ImageBuffer, R32Uint};
use spirl::{Error, FaultKind, Recorder, Recording, prelude::*};
use spirl_test_support::*;

/// Faults if the divisor is zero.
#[kernel(workgroup = 4)]
fn divide(x: &[u32], divisor: &[u32], y: &mut [u32]) {
    let i = global_id().x;
    if i < x.len().min(y.len()) {
        y[i] = x[i] / divisor[0];
    }
}

/// Has no check at all.
#[kernel(workgroup = 4)]
fn copy(x: &[u32], y: &mut [u32]) {
    if let Some((x, y)) = x.get(global_id().x).zip(y.get_mut(global_id().x)) {
        *y = *x;
    }
}

#[kernel(workgroup = 1)]
fn give_up(y: &mut [u32]) {
    assert!(y.is_empty(), "given up");
}

fn quotient(queue: &impl Queue, x: &impl AsSlice<u32>, divisor: u32, y: &mut impl AsSliceMut<u32>) {
    let divisor = queue.device().upload(&[divisor]).unwrap();
    divide::launch(queue, Grid::threads(x.len()), x, &divisor, y).unwrap();
}

fn copied(device: &Device, x: &impl AsSlice<u32>) -> Buffer<u32> {
    let mut y = device.zeros(x.len()).unwrap();
    copy::launch(device, Grid::threads(x.len()), x, &mut y).unwrap();
    y
}

/// Four elements that a division by zero has spoiled. Nothing has asked for the fault.
fn spoiled(device: &Device) -> Buffer<u32> {
    let mut y = device.zeros(4).unwrap();
    quotient(device, &device.upload(&[1, 2, 3, 4]).unwrap(), 0, &mut y);
    y
}

/// The kind of fault that a call has returned, if any.
fn kind<T>(outcome: spirl::Result<T>) -> Option<FaultKind> {
    match outcome {
        Ok(_) => None,
        Err(Error::Fault(fault)) => Some(fault.kind()),
        Err(error) => panic!("{error}"),
    }
}

const ZERO: Option<FaultKind> = Some(FaultKind::DivisionByZero);

fn on_another_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(work).join().unwrap())
}

#[test]
fn spoiled_data_gives_its_fault_every_time_and_on_every_thread() {
    on_every_device(|device| {
        let y = spoiled(device);
        let sound = device.upload(&[7]).unwrap();
        on_another_thread(|| {
            assert_eq!(sound.read().unwrap(), [7]);
            assert_eq!(kind(device.sync()), None);
            assert_eq!(kind(y.read()), ZERO);
        });
        assert_eq!(
            [kind(sound.read()), kind(sound.read())],
            [ZERO, None],
            "the launch's own thread is told once"
        );
        assert_eq!(
            [kind(y.read()), kind(y.slice(3..).unwrap().read())],
            [ZERO; 2]
        );
        assert_eq!(y.read_despite_faults().unwrap(), [0; 4]);
    });
}

#[test]
fn junk_spreads_forwards_and_not_backwards() {
    on_every_device(|device| {
        let x = device.upload(&[1, 2, 3, 4]).unwrap();
        let mut y = copied(device, &x);
        let before = copied(device, &y);
        quotient(device, &x, 0, &mut y);
        let after = copied(device, &copied(device, &y));
        y.write(&[5; 4]).unwrap();
        let mended = copied(device, &y);

        assert_eq!(kind(device.sync()), ZERO);
        assert_eq!(
            [&x, &before, &y, &mended].map(|it| it.read().unwrap()[0]),
            [1, 1, 5, 5]
        );
        assert_eq!(
            [kind(after.read()), kind(copied(device, &after).read())],
            [ZERO; 2]
        );
    });
}

#[test]
fn each_fault_reaches_its_thread_and_its_own_data() {
    on_every_device(|device| {
        let first = spoiled(device);
        let mut second = device.zeros(1).unwrap();
        let same_again = spoiled(device);
        give_up::launch(device, Grid::groups(1), &mut second).unwrap();
        let panic = Some(FaultKind::Panic);
        assert_eq!([(); 3].map(|()| kind(device.sync())), [ZERO, panic, None]);
        assert_eq!(
            [&first, &second, &same_again].map(|it| kind(it.read())),
            [ZERO, panic, ZERO]
        );
    });
}

#[test]
fn a_closures_error_does_not_hide_a_fault() {
    on_every_device(|device| {
        let work = || spoiled(device).write(&[]);
        assert!(matches!(
            device.capture(&mut String::new(), work),
            Err(Error::InvalidArgument(_))
        ));
        assert_eq!(kind(device.sync()), ZERO);
        assert!(matches!(device.time(work), Err(Error::InvalidArgument(_))));
        assert_eq!(kind(device.sync()), ZERO);
    });
}

#[test]
fn the_fault_of_a_thread_that_has_ended_goes_to_the_next_sync() {
    on_every_device(|device| {
        on_another_thread(|| drop(spoiled(device)));
        assert_eq!(device.upload(&[7]).unwrap().read().unwrap(), [7]);
        assert_eq!(kind(device.sync()), ZERO);
    });
}

#[test]
fn threads_that_fault_do_not_disturb_those_that_do_not() {
    on_every_device(|device| {
        let start = &Barrier::new(4);
        let work = |divisor: u32| {
            start.wait();
            for round in 0..40 {
                let mut y = device.zeros(1).unwrap();
                quotient(device, &device.upload(&[round]).unwrap(), divisor, &mut y);
                assert_eq!(
                    y.read().ok(),
                    round.checked_div(divisor).map(|quotient| vec![quotient])
                );
            }
        };
        thread::scope(|scope| {
            for divisor in [0, 1, 0, 1] {
                scope.spawn(move || work(divisor));
            }
        });
    });
}

/// Far more launches than a device has fault records, with no wait among them.
#[test]
fn a_fault_is_found_among_thousands_of_launches() {
    on_every_device(|device| {
        let x = device.upload(&[6]).unwrap();
        let divisors = device.upload(&[0, 2]).unwrap();
        let faulting = [5, 1023, 1024, 2500];
        let mut y = device.zeros::<u32>(2600).unwrap();
        for i in 0..y.len() {
            let divisor = divisors
                .slice(usize::from(!faulting.contains(&i))..)
                .unwrap();
            let mut element = y.slice_mut(i..=i).unwrap();
            divide::launch(device, Grid::groups(1), &x, &divisor, &mut element).unwrap();
        }
        assert_eq!(kind(device.sync()), ZERO);
        for i in faulting {
            assert_eq!(kind(y.slice(i..=i).unwrap().read()), ZERO);
        }
        for range in [0..5, 6..1023, 1025..2500, 2501..2600] {
            assert_eq!(
                y.slice(range.clone()).unwrap().read().unwrap(),
                vec![3; range.len()]
            );
        }
    });
}

/// The model has a flag for each element, and knows at once whether a launch faults.
#[test]
fn random_histories_agree_with_a_model() {
    const LEN: usize = 8;
    on_every_device(|device| {
        let mut random = fastrand::Rng::with_seed(3);
        let mut buffers = [(); 3].map(|()| device.zeros::<u32>(LEN).unwrap());
        let mut is_junk = [[false; LEN]; 3];
        let mut is_pending = false;
        let mut reads = [0; 2];
        for _ in 0..600 {
            let len = random.usize(1..4);
            let mut range = || {
                let start = random.usize(..=LEN - len);
                start..start + len
            };
            let from = range();
            let to = range();
            let source = random.usize(..3);
            let target = (source + random.usize(1..3)) % 3;
            let [x, y] = buffers.get_disjoint_mut([source, target]).unwrap();
            let x = x.slice(from.clone()).unwrap();
            let mut y = y.slice_mut(to.clone()).unwrap();
            let takes_junk = is_junk[source][from].contains(&true)
                || is_junk[target][to.clone()].contains(&true);
            match random.u8(..10) {
                0..3 => {
                    let faults = random.u8(..3) == 0;
                    quotient(device, &x, u32::from(!faults), &mut y);
                    is_junk[target][to].fill(takes_junk || faults);
                    is_pending |= faults;
                }
                3..8 => {
                    y.write(&vec![1; len]).unwrap();
                    is_junk[target][to].fill(false);
                }
                _ => {
                    let is_spoiled = is_junk[target][to].contains(&true);
                    assert_eq!(on_another_thread(|| y.read().is_err()), is_spoiled);
                    reads[usize::from(is_spoiled)] += 1;
                }
            }
        }
        assert!(
            is_pending && reads.iter().all(|&count| count > 20),
            "{reads:?}"
        );
        while device.sync().is_err() {}
    });
}

/// `y = x / divisor`, by way of memory that is the recording's own.
fn recorded(
    device: &Device,
    x: &Buffer<u32>,
    divisor: &Buffer<u32>,
    y: &mut Buffer<u32>,
) -> Recording {
    let recorder = Recorder::new(device);
    let mut cleared = recorder.zeros(4).unwrap();
    let mut scratch = recorder.scratch(4).unwrap();
    divide::launch(&recorder, Grid::groups(1), x, divisor, &mut cleared).unwrap();
    copy::launch(&recorder, Grid::groups(1), &cleared, &mut scratch).unwrap();
    copy::launch(&recorder, Grid::groups(1), &scratch, y).unwrap();
    recorder.finish().unwrap()
}

#[test]
fn only_the_replay_that_faults_spoils_anything() {
    on_every_device(|device| {
        let x = device.upload(&[6; 4]).unwrap();
        let mut divisor = device.zeros(1).unwrap();
        let mut y = device.zeros(4).unwrap();
        let recording = recorded(device, &x, &divisor, &mut y);
        let results = [2, 0, 3].map(|value| {
            divisor.write(&[value]).unwrap();
            y.write(&[0; 4]).unwrap();
            recording.replay().unwrap();
            recording.replay().unwrap();
            copied(device, &y)
        });
        assert_eq!(kind(device.sync()), ZERO);
        assert_eq!(
            results.map(|it| it.read().ok()),
            [Some(vec![3; 4]), None, Some(vec![2; 4])]
        );

        divisor.write(&[0]).unwrap();
        assert_eq!(
            [kind(recording.time_each()), kind(device.sync())],
            [ZERO, None]
        );
    });
}

#[test]
fn junk_moves_one_stage_on_each_replay() {
    on_every_device(|device| {
        let first = spoiled(device);
        let [mut second, mut third, mut fourth] = [(); 3].map(|()| device.zeros(4).unwrap());
        let recorder = Recorder::new(device);
        copy::launch(&recorder, Grid::groups(1), &third, &mut fourth).unwrap();
        copy::launch(&recorder, Grid::groups(1), &second, &mut third).unwrap();
        copy::launch(&recorder, Grid::groups(1), &first, &mut second).unwrap();
        let recording = recorder.finish().unwrap();
        recording.replay().unwrap();
        recording.replay().unwrap();
        assert_eq!(
            [&second, &third, &fourth].map(|it| kind(it.read())),
            [ZERO, ZERO, None]
        );
    });
}

#[test]
fn memory_that_is_used_again_starts_sound() {
    on_every_device(|device| {
        let x = device.upload(&[6; 4]).unwrap();
        for divisor in [0, 2, 0, 3] {
            let mut scratch = device.scratch(4).unwrap();
            quotient(device, &x, divisor, &mut scratch);
            assert_eq!(
                copied(device, &scratch).read().ok(),
                6u32.checked_div(divisor).map(|y| vec![y; 4])
            );
        }
    });
}

#[kernel(workgroup = 1)]
fn paint(at: usize, image: &mut Image<Dim1, R32Uint>) {
    image.write([at], 9);
}

#[test]
fn an_image_is_sound_once_all_its_levels_are_written() {
    on_every_device(|device| {
        let mut image = ImageBuffer::<Dim1, R32Uint>::zeros(device, [2], 2).unwrap();
        paint::launch(device, Grid::groups(1), 2, &mut image).unwrap();
        assert!(image.read(0).is_err() && image.read(1).is_err());
        assert_eq!(image.read_despite_faults(0).unwrap(), [0, 0]);
        image.write(0, &[1, 2]).unwrap();
        assert!(image.read(0).is_ok() && image.read(1).is_err());
        image.write(1, &[3]).unwrap();
        paint::launch(device, Grid::groups(1), 1, &mut image).unwrap();
        assert_eq!(image.read(0).unwrap(), [1, 9]);
    });
}

/// The test runs itself again, to see what reaches the standard error.
#[test]
fn dropping_a_device_logs_the_faults_that_nobody_asked_for() {
    const IS_CHILD: &str = "SPIRL_TEST_IS_CHILD";
    if std::env::var_os(IS_CHILD).is_some() {
        for device in devices() {
            spoiled(&device);
        }
        return;
    }
    let name = thread::current().name().unwrap().to_owned();
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child
        .args([&name, "--exact", "--nocapture"])
        .env(IS_CHILD, "1")
        .output()
        .unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert_eq!(
        log.matches("asked for this fault: division by zero")
            .count(),
        devices().len(),
        "{log}"
    );
}
