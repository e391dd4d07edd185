//! Where batches and recordings are cut. Estimates are planted, so no test depends on real times.

use spirl::kernel;

use super::*;
use crate::recorder::{Action, Launch};
use crate::vulkan::durations::UNKNOWN;
use crate::vulkan::stream::LONGEST_BATCH;
use crate::{Buffer, Recorder};

#[kernel(workgroup = 1)]
fn count(x: &mut [u32]) {
    if !x.is_empty() {
        x[0] += 1;
    }
}

/// A number on a device, and a pipeline that adds one to it.
struct Counter {
    device: Device,
    kernel: Handle,
    number: Buffer<u32>,
}

impl Counter {
    fn new() -> Option<Self> {
        let device = vulkan()?;
        let module = Arc::new(count::compile(device.target()).unwrap());
        let kernel = device.backend().load(&module).unwrap();
        let number = device.zeros(1).unwrap();
        device.sync().unwrap();
        Some(Self {
            device,
            kernel,
            number,
        })
    }

    fn words(&self) -> [u64; 2] {
        [self.number.as_slice().address(), 1]
    }

    fn size(&self) -> Size {
        Size::of([1; 3], self.words())
    }

    fn durations(&self) -> &durations::Durations {
        &self.kernel.get::<Kernel>().pipeline.durations
    }

    fn estimate(&self) -> u64 {
        self.durations().estimate(self.size())
    }

    fn plant(&self, nanoseconds: u64) {
        let duration = Duration::from_nanos(nanoseconds);
        self.durations().learn(self.size(), duration);
    }

    fn launch(&self) -> Result<()> {
        self.device.backend().dispatch(Dispatch {
            channel: Channel::Main,
            pipeline: &self.kernel,
            groups: [1; 3],
            groups_from: None,
            words: &self.words(),
            slices: &[self.number.as_slice().binding(Access::Write)],
            record: None,
            label: None,
        })
    }

    fn record(&self, launches: usize) -> Result<crate::Recording> {
        let recorder = Recorder::new(&self.device);
        let slices = [self.number.as_slice().binding(Access::Write)];
        for _ in 0..launches {
            let launch = Launch {
                kernel: "count",
                instance: None,
                label: None,
                pipeline: self.kernel.clone(),
                groups: [1; 3],
                groups_from: None,
                words: self.words().into(),
                prints: false,
                faults: Faults::Never,
                is_first_slab: true,
            };
            recorder.launch(Step::new(Action::Launch(launch), &slices, None), &slices);
        }
        recorder.finish()
    }

    fn stream(&self) -> &Stream {
        &self.device.vulkan().unwrap().stream
    }

    /// The batches that `work` takes. A timer keeps all but the watchdog from cutting them.
    fn batches(&self, work: impl FnOnce() -> Result<()>) -> Result<u64> {
        let before = self.stream().state()?.submitted();
        self.device.time(work)?;
        Ok(self.stream().state()?.submitted() - before)
    }
}

#[test]
fn a_launch_that_was_never_measured_runs_alone_and_is_measured() -> Result<()> {
    let Some(test) = Counter::new() else {
        return Ok(());
    };
    assert_eq!(test.estimate(), UNKNOWN);
    let batches = test.batches(|| {
        test.device.zeros::<u8>(1)?;
        test.launch()?;
        test.device.zeros::<u8>(1).map(drop)
    })?;
    assert_eq!(batches, 3);
    assert!(test.estimate() < UNKNOWN);
    Ok(())
}

#[test]
fn short_launches_are_timed_as_one_batch() -> Result<()> {
    let Some(test) = Counter::new() else {
        return Ok(());
    };
    test.plant(LONGEST_BATCH / 1000);
    let launch_all = || (0..1000).try_for_each(|_| test.launch());
    assert_eq!(test.batches(launch_all)?, 1);
    assert_eq!(test.number.read()?, [1000]);
    Ok(())
}

#[test]
fn the_launch_that_overfills_a_batch_is_measured_again() -> Result<()> {
    let Some(test) = Counter::new() else {
        return Ok(());
    };
    let planted = LONGEST_BATCH / 3;
    test.plant(planted);
    assert_eq!(test.batches(|| (0..4).try_for_each(|_| test.launch()))?, 2);
    assert_ne!(test.estimate(), planted);
    assert_eq!(test.number.read()?, [4]);
    Ok(())
}

#[test]
fn a_timer_adds_up_its_batches() -> Result<()> {
    let Some(test) = Counter::new() else {
        return Ok(());
    };
    let mut inner = Vec::new();
    let outer = test.device.time(|| {
        for _ in 0..3 {
            inner.push(test.device.time(|| test.launch())?);
        }
        Ok(())
    })?;
    // The outer timer has one more batch, which is empty, for its own start.
    assert!(inner.iter().all(|time| !time.is_zero()), "{inner:?}");
    assert!(outer >= inner.iter().sum(), "{outer:?} {inner:?}");
    Ok(())
}

#[test]
fn large_transfers_are_cut_too() -> Result<()> {
    let Some(test) = Counter::new() else {
        return Ok(());
    };
    let pretend = |bytes| (0..3).try_for_each(|_| test.stream().transfer(bytes, [], |_, _| ()));
    assert_eq!(test.batches(|| pretend(1 << 20))?, 1);
    assert_eq!(test.batches(|| pretend(2 << 30))?, 3);
    Ok(())
}

#[test]
fn a_long_recording_is_cut_once_it_has_been_measured() -> Result<()> {
    let Some(test) = Counter::new() else {
        return Ok(());
    };
    let recording = test.record(6)?;
    for _ in 0..2 {
        test.durations().forget();
        assert!(test.batches(|| recording.replay())? > 1);
    }
    test.plant(LONGEST_BATCH * 2 / 5);
    for _ in 0..2 {
        assert_eq!(test.batches(|| recording.replay())?, 3);
    }
    assert_eq!(test.number.read()?, [24]);
    Ok(())
}

#[test]
fn a_wait_that_is_far_too_long_has_a_recording_measured_again() -> Result<()> {
    let Some(test) = Counter::new() else {
        return Ok(());
    };
    test.plant(1000);
    let recording = test.record(6)?;
    recording.replay()?;
    {
        // The first command after a wait is submitted at once, and nothing has looked at it since.
        let state = test.stream().state()?;
        assert_eq!(state.in_flight[0].replays.len(), 1);
        state.review_wait(state.submitted(), Duration::from_nanos(LONGEST_BATCH));
        assert_eq!(test.estimate(), 1000);
        state.review_wait(state.submitted(), Duration::from_secs(1));
        assert_eq!(test.estimate(), UNKNOWN);
    }
    test.device.sync()?;
    assert!(test.batches(|| recording.replay())? > 1);
    assert_eq!(test.number.read()?, [12]);
    Ok(())
}
