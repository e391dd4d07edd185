//! What the `check` command tells the user, and what it writes for a bug report.

use std::env::consts::{ARCH, OS};
use std::fmt;
use std::io::{self, Write};

use spirl::DeviceInfo;
use spirl_fuzzer::Summary;

use super::library::Outcome;
use crate::devices;

pub struct Verdict {
    pub programs: Summary,
    pub library: Outcome,
}

impl Verdict {
    pub fn is_pass(&self) -> bool {
        self.programs.findings.is_empty() && self.library.failure.is_none()
    }

    /// The verdict, with all that it takes to act on it.
    pub fn report(&self, device: &DeviceInfo) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        writeln!(text, "spirl {} on {OS}, {ARCH}", env!("CARGO_PKG_VERSION"))?;
        writeln!(text, "driver: {}", device.driver)?;
        devices::describe(device, &mut text)?;
        writeln!(text, "\n{self}\nseeds: {:?}", self.programs.seeds)?;
        for finding in &self.programs.findings {
            writeln!(
                text,
                "\nseed {}, reduced:\n{}",
                finding.seed, finding.program
            )?;
        }
        writeln!(text, "\nlibrary:\n{}", self.library.log)?;
        Ok(text)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Summary { seeds, findings } = &self.programs;
        let count = seeds.end - seeds.start;
        writeln!(
            f,
            "random programs: {count} ran, and {} failed",
            findings.len()
        )?;
        for finding in findings {
            writeln!(f, "  {}: {}", finding.folder.display(), finding.failure)?;
        }
        match &self.library.failure {
            None => writeln!(f, "library kernels: all are right")?,
            Some(reason) => {
                let last_line = self.library.log.lines().last().unwrap_or_default();
                writeln!(f, "library kernels: {reason}, after `{last_line}`")?;
            }
        }
        writeln!(f, "{}", if self.is_pass() { "PASS" } else { "FAIL" })
    }
}
