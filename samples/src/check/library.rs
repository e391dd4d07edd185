//! Runs the library's kernels in a process of their own.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// They take seconds on a GPU, and minutes where a CPU's driver compiles them.
const PATIENCE: Duration = Duration::from_secs(15 * 60);

const POLLING_PERIOD: Duration = Duration::from_millis(100);

/// How the library's kernels did.
pub struct Outcome {
    /// What the process printed: a line for each kernel that was right, and any error.
    pub log: String,
    /// Why it stopped early, if it did.
    pub failure: Option<String>,
}

/// Runs the process to its end. What it prints goes to a file in `folder`.
pub fn run(mut command: Command, folder: &Path) -> Result<Outcome> {
    let path = folder.join("library.txt");
    let file = File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
    command
        .stdin(Stdio::null())
        .stdout(file.try_clone()?)
        .stderr(file);
    let mut child = command
        .spawn()
        .context("cannot start the check of the library")?;

    let start = Instant::now();
    let failure = loop {
        match child.try_wait()? {
            Some(status) if status.success() => break None,
            Some(status) => break Some(format!("it ended with {status}")),
            None if start.elapsed() < PATIENCE => thread::sleep(POLLING_PERIOD),
            None => {
                child.kill()?;
                child.wait()?;
                break Some(format!("it did not end in {} s", PATIENCE.as_secs()));
            }
        }
    };
    let log = String::from_utf8_lossy(&fs::read(&path)?).into_owned();
    Ok(Outcome { log, failure })
}
