//! Runs a test again in a process of its own, for what a driver reads only once from its
//! environment.

use std::{io::ErrorKind, process::Command};

/// In a child, what its parent asked of it.
pub fn role() -> Option<String> {
    std::env::var("SPIRL_TEST_CHILD").ok()
}

/// Runs the current test again, and returns what it printed. `wrapper` is empty, or a command that
/// runs it. `None` if that is missing.
pub fn child(wrapper: &[&str], role: &str, variables: &[(&str, &str)]) -> Option<String> {
    let program = std::env::current_exe().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(&program);
    if let [wrapper, arguments @ ..] = wrapper {
        command = Command::new(wrapper);
        command.args(arguments).arg(&program);
    }
    // The test harness names each test's thread after it.
    let thread = std::thread::current();
    command
        .args([thread.name().unwrap(), "--exact", "--nocapture"])
        .env("SPIRL_TEST_CHILD", role)
        .env_remove("SPIRL_DEVICE")
        .envs(variables.iter().copied());
    let output = match command.current_dir(&folder).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => return None,
        other => other.unwrap(),
    };
    let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && text.contains("1 passed"),
        "{role}: {}\n{text}",
        output.status
    );
    Some(text.into())
}
