//! Runs the pass, and again with less until the kernel fits in workgroup memory.
//!
//! How much memory is left for the factors shows only once everything else has its room. If they
//! have taken too much, a second attempt is frugal with it. If even that fails, the next attempts
//! give up what else takes memory: first parking, and then fragments.

use std::cell::{Cell, RefCell};

use spirl_targets::{Dialect, Target, TargetInternals};

use super::{Budget, Dealer, Team, hoist, quads, rotate, survey::Survey};
use crate::{
    Facts, MatrixPath,
    build::rebuild,
    ir::Kernel,
    passes::columns::{self, surfaces::has_surfaces},
};

/// What `faults` may add to the workgroup memory, for its votes.
const BALLOT_BYTES: u32 = 16;

/// What `xmx` may add to it, for each subgroup.
const XMX_BYTES: u32 = 2 << 10;

/// How freely workgroup memory may be used.
#[derive(Clone, Copy)]
pub struct Allowance {
    /// The most that the factors of one step should take.
    pub bytes: u32,
    /// Whether the products of a loop each have a part of the staging room to themselves. The
    /// barrier of one then shows that the other's last use is over, which saves each a barrier.
    pub takes_turns: bool,
    /// Whether left factors may be parked.
    pub parks: bool,
    /// Whether tiles may be dealt in fragments, for which each subgroup may need a patch.
    pub has_fragments: bool,
}

impl Allowance {
    /// Everything is allowed, within so many bytes.
    pub fn generous(bytes: u32) -> Self {
        Self {
            bytes,
            takes_turns: true,
            parks: true,
            has_fragments: true,
        }
    }
}

/// The workgroup memory that later passes may add.
pub fn reserved_bytes(kernel: &Kernel, team: Team, target: &Target) -> u32 {
    if target.dialect == Dialect::Kernel && !columns::applies(kernel, target) {
        BALLOT_BYTES + XMX_BYTES * team.subgroups
    } else {
        BALLOT_BYTES
    }
}

#[derive(Default)]
struct Outcome {
    path: Option<MatrixPath>,
    /// The size of the staging room.
    staging_bytes: u32,
}

/// Returns the slowest path that any tile takes, or `None` if the kernel has no tiles.
pub fn run(kernel: &mut Kernel, facts: &Facts, target: &Target) -> Option<MatrixPath> {
    if !kernel.deals_tiles {
        return None;
    }
    let reserved = reserved_bytes(kernel, Team::of(kernel), target);
    let limit = target.limits.shared_bytes.saturating_sub(reserved);
    if !target.quirks().compiles_slowly {
        hoist::run(kernel, Budget::of(target));
    }
    let generous = Allowance::generous(limit);
    let unparked = Allowance {
        parks: false,
        ..generous
    };
    let in_scalars = Allowance {
        has_fragments: false,
        ..unparked
    };
    let original = kernel.clone();
    let mut path = None;
    for mut allowance in [generous, unparked, in_scalars] {
        for takes_turns in [true, false] {
            *kernel = original.clone();
            // A product that is not staged has no barrier for another to count on.
            allowance.takes_turns = takes_turns && !has_surfaces(kernel, target);
            let outcome = attempt(kernel, facts, target, allowance);
            let allocations = kernel.shared.iter();
            let total = allocations.fold(0, |total, it| it.bytes.saturating_add(total));
            path = outcome.path;
            if total <= limit {
                return path;
            }
            allowance.bytes = limit.saturating_sub(total - outcome.staging_bytes);
        }
    }
    path
}

fn attempt(kernel: &mut Kernel, facts: &Facts, target: &Target, allowance: Allowance) -> Outcome {
    let mut outcome = Outcome::default();
    let mut opened = Vec::new();
    let mut trip_starts = Vec::new();
    let mut quads_at = None;
    let next_fault = kernel.faults.len() as u32;
    rebuild(kernel, |copy| {
        let pass = Dealer {
            copy,
            b: copy.builder,
            facts,
            target,
            survey: Survey::new(copy.old, target, Team::of(copy.old), allowance),
            allowance,
            unclaimed: Cell::new(None),
            staging_bytes: Cell::new(0),
            tiles: RefCell::default(),
            shares: RefCell::default(),
            coordinates: RefCell::default(),
            vars: RefCell::default(),
            rooms: RefCell::default(),
            fetched: RefCell::default(),
            steps: RefCell::default(),
            trip_starts: RefCell::default(),
            opened: RefCell::default(),
        };
        for &(native, at) in &pass.survey.in_quads {
            pass.b.at.set(at);
            pass.check_quads(native, next_fault);
            quads_at = Some(at);
        }
        copy.block(&copy.old.body, &|inst| pass.inst(inst));
        outcome.path = pass.survey.path();
        outcome.staging_bytes = pass.staging_bytes.get();
        opened = pass.opened.into_inner();
        trip_starts = pass.trip_starts.into_inner();
    });
    rotate::run(kernel, &trip_starts);
    if let Some(at) = quads_at {
        quads::count_on(kernel, at);
    }
    for opened in opened {
        opened.check_share_len(kernel);
    }
    outcome
}
