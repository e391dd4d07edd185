//! How many subgroups a kernel's tiles need, where the kernel leaves that to the compiler.
//!
//! A tile's size is in the source, and so is the same on every device. Where a subgroup has few
//! registers, the same tile is therefore dealt among more subgroups.

use spirl_targets::Target;

use super::{
    Team,
    attempts::{Allowance, reserved_bytes},
    budget::ROOMY_SUBGROUP,
    survey::Survey,
};
use crate::ir::Kernel;

/// The subgroups that suit a kernel, which has been lowered for the fewest that it may have.
///
/// They are doubled until the tiles leave an invocation enough registers to work in, or until more
/// would be worse: for want of workgroup memory, or since some product would have too few
/// fragments to go round, and would lose the matrix units.
pub fn subgroups_for(kernel: &Kernel, target: &Target) -> u32 {
    let least = Team::of(kernel);
    if !kernel.deals_tiles || registers_of_subgroup(least, target) >= ROOMY_SUBGROUP {
        return least.subgroups;
    }
    let survey = |team| Survey::new(kernel, target, team, Allowance::generous(0));
    let mut best = survey(least);
    while best.is_crowded() {
        let team = Team {
            subgroups: 2 * best.team.subgroups,
            ..least
        };
        if !is_allowed(team, target) {
            break;
        }
        let next = survey(team);
        let own_bytes = reserved_bytes(kernel, team, target) + next.patch_bytes();
        let has_room = own_bytes <= target.limits.shared_bytes / 3 * 2;
        if !has_room || next.path() > best.path() {
            break;
        }
        best = next;
    }
    best.team.subgroups
}

fn registers_of_subgroup(team: Team, target: &Target) -> u32 {
    target.registers.each(team.lanes, team.subgroups) * team.lanes
}

/// Whether a workgroup can be this large, and has more registers than one of half the size.
fn is_allowed(team: Team, target: &Target) -> bool {
    let limits = &target.limits;
    let half = Team {
        subgroups: team.subgroups / 2,
        ..team
    };
    team.size() <= limits.workgroup_invocations.min(limits.workgroup_size[0])
        && team.subgroups <= limits.workgroup_subgroups
        && 2 * registers_of_subgroup(team, target) > registers_of_subgroup(half, target)
}
