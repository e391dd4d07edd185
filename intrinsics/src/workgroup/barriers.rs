//! Barriers other than the plain one: with a wider scope, split in two, and counted.

use bytemuck::Zeroable;
use spirl_macros::{DeviceType, device};

use crate::{
    atomic::{Atomic, Ordering, Scope, fence_within},
    barrier, device_only,
};

/// A [`barrier()`] that is also an `AcqRel` fence within `memory`.
#[device]
pub fn barrier_within(memory: Scope) {
    if memory == Scope::Device {
        fence_within(memory, Ordering::AcqRel);
    }
    barrier();
    if memory == Scope::Device {
        fence_within(memory, Ordering::AcqRel);
    }
}

/// Arrives at a barrier, runs `work`, and only then waits for the others to have arrived.
///
/// What comes before the call is ordered before what follows it, as by [`barrier()`]. Nothing is
/// promised of `work`, which must hold no barrier of the workgroup.
#[device]
#[portable(Barrier::Split)]
pub fn split_barrier<R>(work: impl FnOnce() -> R) -> R {
    split_arrive();
    let result = work();
    split_wait();
    result
}

#[device]
#[intrinsic(Barrier::SplitArrive)]
fn split_arrive() {
    device_only("workgroup::split_barrier")
}

#[device]
#[intrinsic(Barrier::SplitWait)]
fn split_wait() {
    device_only("workgroup::split_barrier")
}

/// A barrier that counts arrivals, like C++'s `std::barrier`. Make one with `shared::<Barrier>()`.
///
/// A *phase* completes when the expected number have arrived, and the next then begins. What an
/// invocation did before it arrived is ordered before what follows a wait for that phase, or a
/// successful test.
#[derive(DeviceType, Debug, Zeroable)]
#[repr(transparent)]
pub struct Barrier {
    /// From the top: the phase, the arrivals that each phase expects, and those that this one still
    /// lacks.
    state: Atomic<u32>,
}

/// Names the phase of a [`Barrier`] in which an invocation arrived.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct Arrival {
    phase: u32,
}

/// The width of each of the two counts in a barrier's state.
const COUNT_BITS: u32 = 12;
const COUNTS: u32 = 1 << COUNT_BITS;

/// The most arrivals that a phase can expect. The rest of a count is left for copies in flight.
const MAX_ARRIVALS: u32 = 4000;

/// The state after [`Barrier::invalidate`].
const INVALID: u32 = u32::MAX;

#[device]
impl Barrier {
    /// Makes each phase expect `count` arrivals, from 1 to 4,000. One invocation calls this, and a
    /// [`barrier()`] must follow before any other uses it.
    #[doc(alias = "__clc_BarrierInitialize")]
    pub fn initialize(&self, count: u32) {
        assert!(
            (1..=MAX_ARRIVALS).contains(&count),
            "a barrier must expect from 1 to 4000 arrivals"
        );
        self.state.store(count * COUNTS + count, Ordering::Relaxed);
    }

    /// Makes any use a fault until it is initialised again.
    #[doc(alias = "__clc_BarrierInvalidate")]
    pub fn invalidate(&self) {
        self.state.store(INVALID, Ordering::Relaxed);
    }

    /// Arrives once, and does not wait.
    #[doc(alias = "__clc_BarrierArrive")]
    pub fn arrive(&self) -> Arrival {
        self.count_down(1, 0, true)
    }

    /// Arrives once, and makes later phases expect one fewer.
    #[doc(alias = "__clc_BarrierArriveAndDrop")]
    pub fn arrive_and_drop(&self) -> Arrival {
        self.count_down(1, 1, true)
    }

    /// Arrives `count` times. It is a fault if that completes the phase.
    #[doc(alias = "__clc_BarrierArriveNoComplete")]
    pub fn arrive_no_complete(&self, count: u32) -> Arrival {
        self.count_down(count, 0, false)
    }

    /// Like [`Barrier::arrive_no_complete`], and makes later phases expect `count` fewer.
    #[doc(alias = "__clc_BarrierArriveAndDropNoComplete")]
    pub fn arrive_and_drop_no_complete(&self, count: u32) -> Arrival {
        self.count_down(count, count, false)
    }

    /// Copies a slice in this invocation, and holds the current phase open until that is done. It
    /// does not count as an arrival, and must come before this invocation's own.
    #[doc(alias = "__clc_BarrierCopyAsyncArrive")]
    pub fn copy<T: Copy>(&self, destination: &mut [T], source: &[T]) {
        self.state
            .update(Ordering::Relaxed, Ordering::Relaxed, |state| {
                assert!(state != INVALID, "the barrier has been invalidated");
                assert!(
                    state % COUNTS < COUNTS - 2,
                    "the barrier has too many copies in flight"
                );
                state + 1
            });
        self.copy_and_arrive(destination, source);
    }

    /// Copies a slice in this invocation, and arrives once when that is done.
    #[doc(alias = "__clc_BarrierCopyAsyncArriveNoInc")]
    pub fn copy_and_arrive<T: Copy>(&self, destination: &mut [T], source: &[T]) -> Arrival {
        destination.copy_from_slice(source);
        self.arrive()
    }

    /// Whether the phase of `arrival` has completed. Do not spin on it: the others may not run
    /// until a barrier.
    #[doc(alias = "__clc_BarrierTestWait")]
    pub fn test_wait(&self, arrival: Arrival) -> bool {
        let state = self.state.load(Ordering::Acquire);
        assert!(state != INVALID, "the barrier has been invalidated");
        state / COUNTS / COUNTS != arrival.phase
    }

    /// Waits for the phase of `arrival` to complete. It is a fault, not a hang, if too few have
    /// arrived.
    ///
    /// Some devices run one subgroup until it meets a barrier, so the whole workgroup must reach
    /// this call. An invocation with no phase to wait for passes `None`.
    #[doc(alias = "__clc_BarrierWait")]
    pub fn wait(&self, arrival: Option<Arrival>) {
        barrier();
        if let Some(arrival) = arrival {
            assert!(
                self.test_wait(arrival),
                "the whole workgroup waits, and the barrier still lacks arrivals"
            );
        }
    }

    /// [`Barrier::arrive`], then [`Barrier::wait`].
    #[doc(alias = "__clc_BarrierArriveAndWait")]
    pub fn arrive_and_wait(&self) {
        self.wait(Some(self.arrive()));
    }

    /// Arrives `count` times, and makes later phases expect `dropped` fewer.
    fn count_down(&self, count: u32, dropped: u32, may_complete: bool) -> Arrival {
        let before = self
            .state
            .update(Ordering::AcqRel, Ordering::Relaxed, |state| {
                let phase = state / COUNTS / COUNTS;
                let expected = state / COUNTS % COUNTS;
                let lacking = state % COUNTS;
                assert!(state != INVALID, "the barrier has been invalidated");
                assert!(
                    count <= lacking && dropped <= expected,
                    "the barrier has more arrivals than it expects"
                );
                assert!(
                    may_complete || count < lacking,
                    "an arrival that must not complete the phase did"
                );
                let expected = expected - dropped;
                let (phase, lacking) = if count == lacking {
                    (phase + 1, expected)
                } else {
                    (phase, lacking - count)
                };
                phase << (2 * COUNT_BITS) | expected << COUNT_BITS | lacking
            });
        Arrival {
            phase: before / COUNTS / COUNTS,
        }
    }
}
