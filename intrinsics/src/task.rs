//! Task sequences: calls that an FPGA runs beside their caller, and that other devices run in
//! order.

use spirl_macros::{DeviceType, device};

/// A function that a [`TaskSequence`] calls.
#[device]
pub trait Task {
    /// Its argument. Several go in a tuple.
    type Input;
    /// Its result.
    type Output: Copy;

    /// The function. On an FPGA it can compute, but not reach memory, the grid or other
    /// invocations.
    fn run(input: Self::Input) -> Self::Output;
}

/// One invocation's queue of calls of `T`, whose results come back in order. At most `CAPACITY` are
/// outstanding.
///
/// An FPGA builds one copy of the function for the sequence, and runs it beside the caller.
/// Elsewhere, each call runs when it is started.
///
/// ```
/// # extern crate spirl_intrinsics as spirl;
/// # use {spirl::{Task, TaskSequence}, spirl_macros::{DeviceType, device}};
/// #[derive(DeviceType)]
/// struct Square;
///
/// #[device]
/// impl Task for Square {
///     type Input = u32;
///     type Output = u32;
///
///     fn run(x: u32) -> u32 {
///         x * x
///     }
/// }
///
/// #[device]
/// fn difference(a: u32, b: u32) -> u32 {
///     TaskSequence::<Square, 2>::scope(|squares| {
///         squares.start(a);
///         squares.start(b);
///         squares.get() - squares.get()
///     })
/// }
///
/// assert_eq!(difference(5, 3), 16);
/// ```
#[derive(DeviceType)]
pub struct TaskSequence<T: Task, const CAPACITY: usize> {
    /// The compiler's number for a native sequence.
    handle: u32,
    /// Where the portable bodies keep the results: a ring that starts at `oldest`.
    results: [Option<T::Output>; CAPACITY],
    oldest: usize,
    outstanding: usize,
}

#[device]
impl<T: Task, const CAPACITY: usize> TaskSequence<T, CAPACITY> {
    /// Makes a sequence, lends it to `body`, and releases it. Results that `body` has not taken are
    /// dropped.
    #[doc(
        alias = "__spirv_TaskSequenceCreateINTEL",
        alias = "__spirv_TaskSequenceReleaseINTEL"
    )]
    pub fn scope<R>(body: impl FnOnce(&mut Self) -> R) -> R {
        const { assert!(CAPACITY >= 1, "a task sequence needs room for a call") };
        let handle = create(T::run, CAPACITY);
        let mut sequence = Self {
            handle,
            results: [None; CAPACITY],
            oldest: 0,
            outstanding: 0,
        };
        let result = body(&mut sequence);
        // A native sequence would not end while its results were in the way, nor report a fault in
        // one of them.
        while sequence.outstanding > 0 {
            sequence.get();
        }
        release(handle);
        result
    }

    /// Starts a call. It is a fault if `CAPACITY` are outstanding, since it would block for ever.
    #[doc(alias = "__spirv_TaskSequenceAsyncINTEL")]
    pub fn start(&mut self, input: T::Input) {
        if self.outstanding < CAPACITY {
            call::<T>(
                self.handle,
                input,
                &mut self.results[(self.oldest + self.outstanding) % CAPACITY],
            );
            self.outstanding += 1;
        } else {
            panic!("the task sequence is full, so `start` would block for ever: call `get` first");
        }
    }

    /// Waits for the oldest outstanding call, and takes its result. It is a fault if there is none.
    #[doc(alias = "__spirv_TaskSequenceGetINTEL")]
    pub fn get(&mut self) -> T::Output {
        if self.outstanding > 0 {
            let slot = self.oldest % CAPACITY;
            (self.oldest, self.outstanding) = (slot + 1, self.outstanding - 1);
            finish(T::run, self.handle, &self.results[slot])
        } else {
            panic!("the task sequence is empty, so `get` would block for ever: call `start` first")
        }
    }
}

/// Gives the handle of a new sequence.
#[device]
#[portable(Task::Create)]
fn create<A, R>(_task: impl Fn(A) -> R, _capacity: usize) -> u32 {
    0
}

/// Starts a call. Only the portable body uses `result`.
#[device]
#[portable(Task::Start)]
fn call<T: Task>(_handle: u32, input: T::Input, result: &mut Option<T::Output>) {
    *result = Some(T::run(input));
}

/// Gives the result of the oldest call.
#[device]
#[portable(Task::Get)]
fn finish<A, R: Copy>(_task: impl Fn(A) -> R, _handle: u32, result: &Option<R>) -> R {
    (*result).unwrap()
}

#[device]
#[portable(Task::Release)]
fn release(_handle: u32) {}
