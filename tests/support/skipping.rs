//! Checks that are skipped for want of a driver or a tool. None is skipped in silence.

use std::io::Write;
use std::sync::Mutex;

/// Says once that `what` is missing, or fails if `SPIRL_REQUIRE` lists it.
pub fn missing(what: &'static str) {
    let required = std::env::var("SPIRL_REQUIRE").unwrap_or_default();
    assert!(
        !required.split(',').any(|name| name == what),
        "SPIRL_REQUIRE lists {what}, which is missing"
    );
    say_once(format!("skipped: every check that needs {what}\n"));
}

pub(crate) fn say_once(line: String) {
    static SAID: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let mut said = SAID.lock().unwrap();
    if !said.contains(&line) {
        // Written directly, so that the test harness does not swallow it.
        std::io::stderr().write_all(line.as_bytes()).unwrap();
        said.push(line);
    }
}

/// Whether to run the tests that take minutes or gigabytes. Says so if not.
pub fn large() -> bool {
    let is_wanted = std::env::var_os("SPIRL_TEST_LARGE").is_some();
    if !is_wanted {
        missing("SPIRL_TEST_LARGE");
    }
    is_wanted
}
