//! Gathers a [`Profile`], on a model of memory that most GPUs come close to.

use spirl_codegen::FaultKind;
use spirl_codegen::ir::{Location, Root};

use super::{Access, Actor, Event, Observer, Shape, Verdict};
use crate::program::Program;
use crate::{LineProfile, Profile};

const BANKS: usize = 32;
const BANK_BYTES: u64 = 4;
const SECTOR_BYTES: u64 = 32;

/// A matrix moves through workgroup memory in blocks of 8 lines of 16 bytes.
const BLOCK_LINES: usize = 8;
const BLOCK_BYTES: u64 = 16;

/// The bytes that one lane, or one line of a matrix, touches.
struct Run {
    /// The number of the lane or of the line.
    number: usize,
    address: u64,
}

pub struct Profiler {
    /// By step.
    counts: Vec<LineProfile>,
}

impl Observer for Profiler {
    fn observe(&mut self, actor: &Actor<'_>, event: &Event<'_>) -> Verdict {
        let counts = &mut self.counts[actor.step];
        match *event {
            Event::Branch(taken) => {
                counts.branches += 1;
                counts.divergent_branches += u64::from(taken != 0 && taken != actor.active);
            }
            Event::Access(access) => {
                let region = &actor.program.regions[access.pointer.region];
                let mut runs = Vec::new();
                access.runs(|lane, offset| {
                    runs.push(Run {
                        number: lane.unwrap_or(runs.len()),
                        address: region.skew as u64 + offset,
                    });
                    Ok(())
                })?;
                match region.root {
                    Root::Buffer(_) => count_sectors(counts, &runs, access.bytes.into()),
                    Root::Shared(_) => count_passes(counts, &runs, access),
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// The different units of `unit` bytes that runs touch.
fn units(runs: &[Run], bytes: u64, unit: u64) -> Vec<u64> {
    let mut units: Vec<_> = runs
        .iter()
        .flat_map(|run| run.address / unit..(run.address + bytes).div_ceil(unit))
        .collect();
    units.sort_unstable();
    units.dedup();
    units
}

fn count_sectors(counts: &mut LineProfile, runs: &[Run], bytes: u64) {
    let moved = units(runs, bytes, SECTOR_BYTES).len() as u64;
    let distinct_bytes = units(runs, bytes, 1).len() as u64;
    counts.sectors += moved;
    counts.uncoalesced_sectors += moved - distinct_bytes.div_ceil(SECTOR_BYTES);
}

/// One pass serves as many neighbouring lanes as the banks could, and lanes that want the same word
/// share it.
fn count_passes(counts: &mut LineProfile, runs: &[Run], access: &Access<'_>) {
    let bytes = u64::from(access.bytes);
    // How many runs one pass can serve, and how many bytes of each.
    let (together, part) = match access.shape {
        Shape::Lanes { .. } => (BANKS / bytes.div_ceil(BANK_BYTES) as usize, bytes),
        Shape::Matrix { .. } => (BLOCK_LINES, bytes.min(BLOCK_BYTES)),
    };
    for phase in runs.chunk_by(|a, b| a.number / together == b.number / together) {
        let mut words = [0; BANKS];
        for word in units(phase, part, BANK_BYTES) {
            words[word as usize % BANKS] += 1;
        }
        let passes = words.into_iter().max().unwrap_or(1);
        let parts = bytes.div_ceil(part);
        counts.bank_passes += passes * parts;
        counts.bank_conflicts += (passes - 1) * parts;
    }
}

impl Profiler {
    pub fn new(program: &Program<'_>) -> Self {
        Self {
            counts: vec![LineProfile::default(); program.steps.len()],
        }
    }

    /// The counts by line, with what the compiler noted.
    pub fn into_profile(self, program: &Program<'_>) -> Profile {
        let mut profile = Profile::default();
        let kernel = program.kernel;
        for (counts, &at) in self.counts.iter().zip(&program.locations) {
            if at != Location::NONE && *counts != LineProfile::default() {
                profile.line(at).add(counts);
            }
        }
        for &(fault, at) in &kernel.checks {
            if kernel.faults[fault as usize].kind() == FaultKind::OutOfBounds {
                profile.line(at).bounds_checks += 1;
            }
        }
        for &(name, at) in &kernel.emulated {
            profile.line(at).add(&LineProfile {
                emulated: vec![name],
                ..LineProfile::default()
            });
        }
        profile
    }
}
