//! Counts stack frames, to tell a call that went straight to a device method from one that went
//! through a wrapper.
//!
//! A caller's location shows that too, except where the wrapper is `#[track_caller]` or a macro
//! wrote it. An optimiser can remove frames but adds none, so the count never refuses a direct
//! call.
//!
//! A count includes the frames of the walk itself. Those are the same each time, so only the
//! difference between two counts has a meaning.

/// The frames from here out to the one that holds the address `floor`.
#[inline(never)]
pub(crate) fn count(floor: usize) -> usize {
    let mut count = 0;
    walk(&mut |stack_pointer| {
        count += 1;
        // The stack grows downwards.
        stack_pointer <= floor
    });
    count
}

/// Takes the stack pointer of each frame, from the innermost out, and returns whether to go on.
type Visitor<'a> = &'a mut dyn FnMut(usize) -> bool;

// The first condition is repeated in Cargo.toml. The `backtrace` crate makes these same two calls
// on those platforms, but it also builds a reader of debug information, which a count never uses.
cfg_select! {
    all(
        any(target_os = "linux", target_os = "macos"),
        any(target_arch = "x86_64", target_arch = "aarch64"),
    ) => {
        /// Walks the stack with the unwinder that std links for its panics.
        #[allow(unsafe_code)]
        fn walk(mut visit: Visitor<'_>) {
            use std::ffi::{c_int, c_void};

            /// `_URC_NO_REASON` and `_URC_NORMAL_STOP`, in the Itanium C++ ABI.
            const GO_ON: c_int = 0;
            const STOP: c_int = 4;

            type Callback = unsafe extern "C" fn(frame: *mut c_void, data: *mut c_void) -> c_int;

            unsafe extern "C" {
                fn _Unwind_Backtrace(callback: Callback, data: *mut c_void) -> c_int;
                /// In spite of its name, this gives the stack pointer of the frame itself.
                fn _Unwind_GetCFA(frame: *mut c_void) -> usize;
            }

            unsafe extern "C" fn on_frame(frame: *mut c_void, data: *mut c_void) -> c_int {
                // SAFETY: `data` points to the visitor, which nothing else uses during the walk.
                let visit = unsafe { &mut *data.cast::<Visitor<'_>>() };
                // SAFETY: the unwinder keeps `frame` valid until this callback returns.
                let stack_pointer = unsafe { _Unwind_GetCFA(frame) };
                if visit(stack_pointer) { GO_ON } else { STOP }
            }

            // SAFETY: `data` is what the callback expects, and outlives the call.
            unsafe { _Unwind_Backtrace(on_frame, (&raw mut visit).cast()) };
        }
    }
    _ => {
        fn walk(visit: Visitor<'_>) {
            backtrace::trace(|frame| visit(frame.sp().addr()));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    /// Counts from below `depth` more frames.
    #[inline(never)]
    fn count_below(depth: usize, floor: usize) -> usize {
        // Using the result keeps each call from becoming a jump.
        black_box(match depth {
            0 => super::count(floor),
            _ => black_box(count_below as fn(usize, usize) -> usize)(depth - 1, floor),
        })
    }

    #[test]
    fn each_call_adds_one_frame_and_the_floor_ends_the_count() {
        let local = 0u8;
        let floor = std::ptr::from_ref(black_box(&local)).addr();
        let direct = count_below(0, floor);
        assert_eq!(count_below(3, floor), direct + 3);
        assert!(direct < count_below(0, usize::MAX));
    }
}
