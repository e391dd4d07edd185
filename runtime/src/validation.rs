//! `SPIRL_VALIDATE`, which puts a driver under its validation layer.

use std::io::Write;

use crate::Error;

pub(crate) fn validating() -> bool {
    std::env::var_os("SPIRL_VALIDATE").is_some_and(|value| !value.is_empty() && value != "0")
}

/// For a complaint that no call is left to return, and that whoever asked for validation must not
/// miss.
pub(crate) fn abort_on(error: &Error) -> ! {
    // A test harness captures `eprintln!`, and would lose the text in the abort.
    let _ = writeln!(std::io::stderr(), "spirl: in tidying up, {error}");
    std::process::abort()
}
