//! The timeline that `SPIRL_TIMELINE` asks for: what a device did and when, beside the host's
//! transfers and waits.
//!
//! Each launch is put between two of the device's timestamps, and nothing waits for those. They are
//! collected later, once they have been written.
//!
//! The device's clock has an origin of its own. All that ties it to the host's is that no launch
//! starts before the host has made it. So the first is placed at that moment, and the device's
//! track moves later whenever another would break the rule.

mod file;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use spirl_codegen::ir::Kernel;

pub(crate) use self::file::is_on;
use self::file::{Microseconds, Section, Track, now};
use crate::backend::{Backend, Channel, Handle, Work};
use crate::label::Label;
use crate::timing::Clock;
use crate::{DeviceInfo, Result, lock};

/// A device's means of timing its commands without waiting for them.
pub(crate) trait Stopwatch {
    fn clock(&self) -> Clock;

    /// Has `work` start some commands on a channel, between two timestamps.
    fn measure(&self, channel: Channel, work: Work<'_>) -> Result<Handle>;

    /// The timestamps of such a measurement, if they have been written by now.
    fn ticks(&self, measurement: &Handle) -> Result<Option<Range<u64>>>;
}

/// What the timeline says about one span of time.
pub(crate) struct Activity {
    /// The kernel's name, or the kind of transfer.
    name: &'static str,
    label: Option<Label>,
    details: Value,
}

impl Activity {
    pub fn launch(
        kernel: &Kernel,
        label: Option<&Label>,
        groups: [u32; 3],
        shapes: Vec<(&'static str, Vec<usize>)>,
    ) -> Arc<Self> {
        // Perfetto would give each element of an array a row, so these are text.
        let shapes = shapes
            .iter()
            .map(|(name, sizes)| format!("{name}: {sizes:?}"));
        Arc::new(Self {
            name: kernel.name,
            label: label.cloned(),
            details: json!({
                "shapes": shapes.collect::<Vec<_>>().join(", "),
                "workgroups": format!("{groups:?}"),
                "workgroup size": format!("{:?}", kernel.workgroup),
            }),
        })
    }

    pub fn transfer(name: &'static str, label: Option<&Label>, bytes: usize) -> Arc<Self> {
        Arc::new(Self {
            name,
            label: label.cloned(),
            details: json!({ "bytes": bytes }),
        })
    }
}

/// One device's part of the timeline.
pub(crate) struct Timeline(Mutex<State>);

struct State {
    section: Section,
    /// Oldest first.
    pending: VecDeque<Pending>,
    /// The start of the last measurement that has been placed.
    anchor: Option<Anchor>,
}

struct Pending {
    channel: Channel,
    activity: Arc<Activity>,
    measurement: Handle,
    made_at: Microseconds,
}

/// One moment on both clocks.
#[derive(Clone, Copy)]
struct Anchor {
    ticks: u64,
    time: Microseconds,
}

impl Timeline {
    /// `None` unless a timeline is being written.
    pub fn new(info: &DeviceInfo) -> Option<Self> {
        Some(Self(Mutex::new(State {
            section: Section::new(info)?,
            pending: VecDeque::new(),
            anchor: None,
        })))
    }

    /// Has `work` start commands, and shows when the device runs them.
    pub fn on_device(
        &self,
        backend: &dyn Backend,
        channel: Channel,
        activity: &Arc<Activity>,
        work: Work<'_>,
    ) -> Result<()> {
        let Some(stopwatch) = backend.stopwatch() else {
            backend.sync()?;
            let start = now();
            work()?;
            backend.sync()?;
            let section = &mut lock(&self.0).section;
            section.add(Track::Device(channel), activity, start..now());
            return Ok(());
        };
        let made_at = now();
        let measurement = stopwatch.measure(channel, work)?;
        let mut state = lock(&self.0);
        state.pending.push_back(Pending {
            channel,
            activity: activity.clone(),
            measurement,
            made_at,
        });
        state.collect(stopwatch)
    }

    /// Shows the time that this thread spends in `work`, and then brings the file up to date.
    pub fn on_host<R>(
        &self,
        backend: &dyn Backend,
        activity: &Activity,
        work: impl FnOnce() -> R,
    ) -> R {
        let start = now();
        let outcome = work();
        let span = start..now();
        lock(&self.0).section.add(Track::host(), activity, span);
        self.save(backend);
        outcome
    }

    /// Writes out all that has finished.
    pub fn save(&self, backend: &dyn Backend) {
        let mut state = lock(&self.0);
        if let Some(stopwatch) = backend.stopwatch() {
            // The failure of a device is final, so its next use returns the same.
            _ = state.collect(stopwatch);
        }
        state.section.save();
    }
}

impl State {
    /// Places the measurements that have ended.
    fn collect(&mut self, stopwatch: &dyn Stopwatch) -> Result<()> {
        while let Some(oldest) = self.pending.front()
            && let Some(ticks) = stopwatch.ticks(&oldest.measurement)?
        {
            let span = place(stopwatch.clock(), &mut self.anchor, ticks, oldest.made_at);
            self.section
                .add(Track::Device(oldest.channel), &oldest.activity, span);
            self.pending.pop_front();
        }
        Ok(())
    }
}

/// Puts a measurement on the host's clock.
fn place(
    clock: Clock,
    anchor: &mut Option<Anchor>,
    ticks: Range<u64>,
    made_at: Microseconds,
) -> Range<Microseconds> {
    let between = |from, to| clock.signed_nanoseconds(from, to) / 1e3;
    let by_anchor = anchor.map(|anchor| anchor.time + between(anchor.ticks, ticks.start));
    let start = by_anchor.map_or(made_at, |time| time.max(made_at));
    *anchor = Some(Anchor {
        ticks: ticks.start,
        time: start,
    });
    start..start + between(ticks.start, ticks.end).max(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launch_follows_the_clock_round_and_never_starts_before_it_is_made() {
        let clock = Clock {
            bits: 8,
            nanoseconds_per_tick: 1000.0,
        };
        let anchor = &mut None;
        assert_eq!(place(clock, anchor, 240..250, 5.0), 5.0..15.0);
        let wrapping = Range { start: 250, end: 4 };
        assert_eq!(place(clock, anchor, wrapping, 6.0), 15.0..25.0);
        assert_eq!(place(clock, anchor, 14..15, 40.0), 40.0..41.0);
        assert_eq!(place(clock, anchor, 12..20, 7.0), 38.0..46.0);
    }
}
