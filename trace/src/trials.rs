//! Tests that a method call does nothing but run the device method that answered it.
//!
//! Where rustc cannot be made to say that a call goes straight to that method, the call is repeated
//! on samples. A direct call hands its operands over as they are, and gives back the very result. A
//! host method in between has some purpose, and shows itself by changing one or the other. Unlike
//! its stack frame, that survives optimisation.

use std::cell::RefCell;

use half::{bf16, f16};

use crate::{DeviceType, Scalar, Type};

/// What the samples of each trial start from. They pass any likely threshold, on each side.
pub(crate) const SCALES: [f64; 3] = [30_011.0, -30_011.0, 0.0625];

/// The values that passed one end of a call, as [`DeviceType::encode`] writes them.
#[derive(Default)]
struct Passed {
    /// `None` for a parameter that has no name to be read by.
    operands: Vec<Option<Vec<u64>>>,
    result: Option<Vec<u64>>,
}

/// One repeat of a call on samples.
struct Trial {
    scale: f64,
    /// How many scalars have been made for it.
    samples: u32,
    caller: Passed,
    callee: Passed,
}

thread_local! {
    static TRIAL: RefCell<Option<Trial>> = const { RefCell::new(None) };
}

/// Starts a trial. Until it ends, placeholders are samples of about this size.
pub(crate) fn begin(scale: f64) {
    TRIAL.set(Some(Trial {
        scale,
        samples: 0,
        caller: Passed::default(),
        callee: Passed::default(),
    }));
}

/// Ends any trial, and says whether the two ends of the call saw the same. The receiver goes to the
/// first of the call's `derefs`, and what each of those returns is only a placeholder.
pub(crate) fn end(derefs: usize) -> bool {
    let Some(Trial { caller, callee, .. }) = TRIAL.take() else {
        return true;
    };
    let (receiver, rest) = callee.operands.split_at(callee.operands.len().min(1));
    let received = receiver.iter().chain(rest.iter().skip(derefs));
    let mut operands = caller.operands.iter().zip(received);
    let have_arrived = operands.all(|pair| match pair {
        // An array that is passed as a slice gains its length in front.
        (Some(sent), Some(received)) => received.ends_with(sent),
        _ => true,
    });
    have_arrived && caller.result == callee.result
}

/// Ends any trial, and gives the result that the caller saw.
pub(crate) fn take_result() -> Option<Vec<u64>> {
    TRIAL.take()?.caller.result
}

/// Runs `work` outside any trial.
pub(crate) fn apart<R>(work: impl FnOnce() -> R) -> R {
    let trial = TRIAL.take();
    let result = work();
    TRIAL.set(trial);
    result
}

fn is_running() -> bool {
    TRIAL.with_borrow(Option::is_some)
}

/// The bits of a scalar's placeholder: zero, or in a trial a number that differs from its
/// neighbours.
pub(crate) fn sample(scalar: Scalar) -> u64 {
    /// Samples cycle through this many values, from the scale up to twice that.
    const STEPS: u32 = 16;

    TRIAL.with_borrow_mut(|trial| {
        let Some(trial) = trial else { return 0 };
        trial.samples += 1;
        let step = trial.samples % STEPS;
        let value = trial.scale * (1.0 + f64::from(step) / f64::from(STEPS));
        match scalar {
            Scalar::Bool => u64::from(value > 1.0),
            Scalar::F16 => f16::from_f64(value).to_bits().into(),
            Scalar::BF16 => bf16::from_f64(value).to_bits().into(),
            Scalar::F32 => (value as f32).to_bits().into(),
            Scalar::F64 => value.to_bits(),
            _ => (value as i64 + i64::from(step)).cast_unsigned(),
        }
    })
}

/// Whether the placeholder of a slice or an `Option` is to hold a value of this type. One with a
/// reference might recur, and a large one might not fit the stack.
pub(crate) fn fills(element: fn() -> Type) -> bool {
    const MAX_BYTES: usize = 4096;
    if !is_running() {
        return false;
    }
    let ty = element();
    ty.is_plain() && ty.bytes() <= MAX_BYTES
}

/// An end of a call.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum End {
    Caller,
    Callee,
}

/// A value that passes an end of a call.
pub struct Seen<'a, T: ?Sized>(pub End, pub &'a T);

fn record(end: End, note: impl FnOnce(&mut Passed)) {
    TRIAL.with_borrow_mut(|trial| match (trial, end) {
        (Some(trial), End::Caller) => note(&mut trial.caller),
        (Some(trial), End::Callee) => note(&mut trial.callee),
        (None, _) => {}
    });
}

fn record_operand(end: End, words: Vec<u64>) {
    record(end, |passed| passed.operands.push(Some(words)));
}

fn record_result(end: End, words: Vec<u64>) {
    record(end, |passed| passed.result = Some(words));
}

/// The words of a value, if a trial is running.
fn words<T: DeviceType + ?Sized>(value: &T) -> Vec<u64> {
    let mut words = Vec::new();
    if is_running() {
        value.encode(&mut words);
    }
    words
}

/// A placeholder that a probe is about to pass.
pub(crate) fn operand<T: DeviceType + ?Sized>() -> Box<T> {
    let value = T::placeholder();
    Seen::<T>(End::Caller, &value).operand();
    value
}

/// Records a parameter that has a pattern in place of a name.
pub fn unnamed_operand() {
    record(End::Callee, |passed| passed.operands.push(None));
}

impl<T: DeviceType + ?Sized> Seen<'_, T> {
    /// Records the next operand.
    pub fn operand(self) {
        record_operand(self.0, words(self.1));
    }

    /// Records the result.
    pub fn result(self) {
        record_result(self.0, words(self.1));
    }
}

/// What is found on a value that is of no device type. Its slot reports that, and once is enough.
#[allow(missing_docs)]
pub trait Unseen: Sized {
    fn operand(self) {}

    fn result(self) {}
}

impl<T: ?Sized> Unseen for Seen<'_, T> {}
