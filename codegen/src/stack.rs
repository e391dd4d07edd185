//! Runs the compiler on a thread of its own, whose stack is large enough for any kernel.

use std::thread;

use crate::error::{CompileError, Result};

/// Tracing enters the frames of the user's functions, large arrays and all, and the lowering recurs
/// as deeply as calls and expressions nest. Only the pages that are touched cost anything.
const STACK_BYTES: usize = 512 << 20;

/// Waits for `work`. A panic in it becomes an internal error.
pub fn with_large_stack<R: Send>(work: impl FnOnce() -> Result<R> + Send) -> Result<R> {
    thread::scope(|scope| {
        let builder = thread::Builder::new()
            .name("spirl compiler".into())
            .stack_size(STACK_BYTES);
        let thread = builder.spawn_scoped(scope, work).map_err(|error| {
            CompileError::limit(format!("cannot start the compiler's thread: {error}"))
        })?;
        match thread.join() {
            Ok(result) => result,
            Err(_) => Err(CompileError::internal("the compiler panicked")),
        }
    })
}
