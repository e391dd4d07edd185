//! Chooses how each loop is made to end when an invocation is poisoned.
//!
//! A loop may run until it loads some value, or up to a bound that a failed check was meant to
//! limit. Either could keep a poisoned invocation there for ever. It cannot simply leave, though,
//! if the loop holds a collective: then its whole scope must leave with it.
//!
//! Two things decide what is done. The widest collective in the loop says who must leave together.
//! And a loop with no checks cannot poison anyone, so one test before it is enough, and its body
//! needs no guards.
//!
//! | Widest collective | The loop has no checks | It has checks |
//! |---|---|---|
//! | None | [`SkipIfPoisoned`] | [`BreakIfPoisoned`] |
//! | Subgroup | [`SubgroupVotesFirst`] | [`SubgroupVotesEachTrip`] |
//! | Workgroup | [`WorkgroupVotesFirst`] | [`WorkgroupVotesPeriodically`] |
//!
//! [`SkipIfPoisoned`]: Strategy::SkipIfPoisoned
//! [`BreakIfPoisoned`]: Strategy::BreakIfPoisoned
//! [`SubgroupVotesFirst`]: Strategy::SubgroupVotesFirst
//! [`SubgroupVotesEachTrip`]: Strategy::SubgroupVotesEachTrip
//! [`WorkgroupVotesFirst`]: Strategy::WorkgroupVotesFirst
//! [`WorkgroupVotesPeriodically`]: Strategy::WorkgroupVotesPeriodically

use super::{has_checks, widest_collective};
use crate::ir::{Inst, Kernel, Scope};

/// The trips between the votes of [`Strategy::WorkgroupVotesPeriodically`].
pub const TRIPS_PER_VOTE: u64 = 256;

/// What is added to one loop.
#[derive(Clone, Copy, Debug)]
pub enum Strategy {
    /// Nothing. Every invocation is known to be sound on entry, and the loop has no checks.
    Unchanged,
    /// A poisoned invocation does not enter. Nobody waits for it there.
    SkipIfPoisoned,
    /// A poisoned invocation leaves at the start of its next trip. Nobody waits for it there.
    BreakIfPoisoned,
    /// The subgroup votes once, and enters only if all of it is sound.
    SubgroupVotesFirst,
    /// The subgroup votes at the start of each trip, and leaves if any of it is poisoned. Its vote
    /// is a single instruction, so there is no need to ration it.
    SubgroupVotesEachTrip,
    /// The workgroup votes once, and returns if any of it is poisoned.
    WorkgroupVotesFirst,
    /// The workgroup votes every [`TRIPS_PER_VOTE`] trips, and returns if any of it is poisoned.
    /// Its vote costs two barriers, which is too much for each trip. Between votes a poisoned
    /// invocation keeps step with the others: an exit on a tainted condition has a vote of its own.
    WorkgroupVotesPeriodically,
}

impl Strategy {
    /// The strategy for a loop with this body.
    pub fn choose(kernel: &Kernel, body: &[Inst], is_sound_on_entry: bool) -> Self {
        let collective = widest_collective(kernel, body);
        if has_checks(body) {
            match collective {
                None => Self::BreakIfPoisoned,
                Some(Scope::Subgroup) => Self::SubgroupVotesEachTrip,
                Some(Scope::Workgroup) => Self::WorkgroupVotesPeriodically,
            }
        } else if is_sound_on_entry {
            Self::Unchanged
        } else {
            match collective {
                None => Self::SkipIfPoisoned,
                Some(Scope::Subgroup) => Self::SubgroupVotesFirst,
                Some(Scope::Workgroup) => Self::WorkgroupVotesFirst,
            }
        }
    }
}
