//! Counts stack frames, to tell a call that went straight to a device method from one that went
//! through a wrapper.
//!
//! A caller's location shows that too, except where the wrapper is `#[track_caller]` or a macro
//! wrote it. An optimiser can remove frames but adds none, so the count never refuses a direct
//! call.

/// The frames from here out to the one that holds the address `floor`.
#[inline(never)]
pub(crate) fn count(floor: usize) -> usize {
    let mut count = 0;
    backtrace::trace(|frame| {
        count += 1;
        frame.sp().addr() <= floor
    });
    count
}
