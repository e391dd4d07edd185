//! What each line of the source costs, in the terms that matter on a GPU.

use std::collections::BTreeMap;
use std::fmt;

use spirl_codegen::ir::Location;

/// Counts for each line of the kernels that ran. It prints as a list of the lines that have
/// something to mend.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    /// By file and line.
    lines: BTreeMap<(&'static str, u32), LineProfile>,
}

/// The counts of one line. An access or a branch counts once for a whole subgroup.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LineProfile {
    /// The source file, as rustc names it.
    pub file: &'static str,
    /// The line, counted from 1.
    pub line: u32,
    /// Its text.
    pub text: &'static str,
    /// Passes over workgroup memory, which has 32 banks of 4 bytes.
    pub bank_passes: u64,
    /// Those of the passes that were needed only because two words were in one bank.
    pub bank_conflicts: u64,
    /// The 32-byte sectors of buffers that were moved.
    pub sectors: u64,
    /// Those of the sectors that the same bytes would not have needed side by side.
    pub uncoalesced_sectors: u64,
    /// Branches, and tests of whether a loop goes on.
    pub branches: u64,
    /// Those of the branches at which the lanes parted.
    pub divergent_branches: u64,
    /// The bounds checks in its code that the compiler could not prove needless.
    pub bounds_checks: u64,
    /// The intrinsics that it calls and the target emulates.
    pub emulated: Vec<&'static str>,
}

/// Adds the counts of one profile to another. It is not a method, since `spirl` exports the type.
pub fn add_profile(total: &mut Profile, other: &Profile) {
    for (&key, line) in &other.lines {
        total
            .lines
            .entry(key)
            .and_modify(|ours| ours.add(line))
            .or_insert_with(|| line.clone());
    }
}

impl Profile {
    /// Every line that has a count, by file and line.
    pub fn lines(&self) -> impl Iterator<Item = &LineProfile> {
        self.lines.values()
    }

    pub(crate) fn line(&mut self, at: Location) -> &mut LineProfile {
        let file = at.source.file;
        let line = at.line;
        let blank = || LineProfile {
            file,
            line,
            text: at.text().unwrap_or_default().trim(),
            ..LineProfile::default()
        };
        self.lines.entry((file, line)).or_insert_with(blank)
    }
}

impl LineProfile {
    /// Adds up what was run. What was compiled does not grow by being launched again.
    pub(crate) fn add(&mut self, other: &Self) {
        self.bank_passes += other.bank_passes;
        self.bank_conflicts += other.bank_conflicts;
        self.sectors += other.sectors;
        self.uncoalesced_sectors += other.uncoalesced_sectors;
        self.branches += other.branches;
        self.divergent_branches += other.divergent_branches;
        self.bounds_checks = self.bounds_checks.max(other.bounds_checks);
        self.emulated.extend(&other.emulated);
        self.emulated.sort_unstable();
        self.emulated.dedup();
    }

    /// What there is to mend in the line, as text.
    fn findings(&self) -> Vec<String> {
        let mut findings = Vec::new();
        let mut share = |what: &str, part: u64, whole: u64, unit: &str| {
            if part > 0 {
                findings.push(format!("{what}: {part} of {whole} {unit}"));
            }
        };
        share(
            "bank conflicts",
            self.bank_conflicts,
            self.bank_passes,
            "passes",
        );
        share(
            "uncoalesced",
            self.uncoalesced_sectors,
            self.sectors,
            "sectors",
        );
        share(
            "divergent",
            self.divergent_branches,
            self.branches,
            "branches",
        );
        if self.bounds_checks > 0 {
            findings.push(format!("bounds checks: {}", self.bounds_checks));
        }
        for name in &self.emulated {
            findings.push(format!("emulated: `{name}`"));
        }
        findings
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for line in self.lines() {
            let findings = line.findings();
            if !findings.is_empty() {
                writeln!(f, "{}:{}: {}", line.file, line.line, line.text)?;
                for finding in findings {
                    writeln!(f, "    {finding}")?;
                }
            }
        }
        Ok(())
    }
}
