//! Tests of the emitter on IR that is built by hand. `spirv-val` judges every module.

mod flow;
mod operations;

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use spirl_targets::Target;

use super::{disassemble, emit};
use crate::ir::{Kernel, verify};

static HAS_VALIDATOR: LazyLock<bool> = LazyLock::new(|| {
    let found = Command::new("spirv-val").arg("--version").output().is_ok();
    if !found {
        let required =
            std::env::var("SPIRL_REQUIRE").is_ok_and(|tools| tools.contains("spirv-val"));
        assert!(
            !required,
            "SPIRL_REQUIRE names spirv-val, which is not on PATH"
        );
        // Unlike `eprintln!`, this gets past the test harness.
        writeln!(
            std::io::stderr(),
            "skipped: validation of the emitter's modules (spirv-val is not on PATH)"
        )
        .unwrap();
    }
    found
});

/// Emits and validates a kernel, and gives the module as text.
#[track_caller]
fn checked(kernel: &Kernel, target: &Target) -> String {
    assert_eq!(verify(kernel), Ok(()));
    let (words, _) = emit(kernel, target).unwrap();
    assert_eq!(words, emit(kernel, target).unwrap().0);
    let text = disassemble(kernel, target).unwrap();
    if *HAS_VALIDATOR {
        let mut command = Command::new("spirv-val");
        command
            .args(["--target-env", "vulkan1.3", "-"])
            .stdin(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        child.stdin.take().unwrap().write_all(&bytes).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
    text
}

/// The number of lines that hold all of `parts`.
fn lines(text: &str, parts: &[&str]) -> usize {
    text.lines()
        .filter(|line| parts.iter().all(|part| line.contains(part)))
        .count()
}
