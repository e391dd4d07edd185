//! A round for short rows, and for a `k` of one. A *team* of lanes searches its piece `k` times,
//! each time for the best key that is worse than the last it found.

use spirl::{Result, prelude::*};

use super::round::{Candidate, Lists, Round};
use crate::{
    keys::{Bits, Order},
    runs,
};

const THREADS: usize = 128;

/// The loads that a lane has in flight at once.
const LOADS: usize = 8;

/// A row up to this long is searched sooner than a second round could start.
const LONGEST_UNCUT: usize = 1024;

/// The length of a piece that makes two rounds equally long, if each piece keeps one key.
#[inline]
pub fn piece_len(row_len: usize) -> usize {
    if row_len <= LONGEST_UNCUT {
        row_len
    } else {
        row_len.isqrt().next_multiple_of(256)
    }
}

#[kernel(workgroup = THREADS)]
fn search_pieces<K: Bits>(
    #[comptime] team: usize,
    #[comptime] order: Order,
    round: Round,
    mut lists: Lists<'_, K>,
) {
    let thread = workgroup_id().x * THREADS + workgroup::index();
    let member = subgroup::lane() % team;
    // A surplus team repeats the last piece, since all the lanes of a subgroup shuffle together.
    let is_surplus = thread / team >= round.pieces();
    let piece = round.piece((thread / team).min(round.pieces() - 1));
    let keys = lists.keys_of(piece);

    let worst = Candidate {
        ordinal: K::GREATEST,
        position: u32::MAX,
    };
    let mut last = worst;
    for rank in 0..round.k() {
        let mut best = worst;
        for start in (member..keys.len()).step_by(team * LOADS) {
            let loaded: [K; LOADS] =
                std::array::from_fn(|i| runs::element(keys, start + i * team, K::default()));
            #[unroll]
            for i in 0..LOADS {
                let position = start + i * team;
                let candidate = Candidate {
                    ordinal: loaded[i].ordinal(order),
                    position: position as u32,
                };
                let is_left = (rank == 0) | last.beats(candidate);
                if (position < keys.len()) & is_left & candidate.beats(best) {
                    best = candidate;
                }
            }
        }
        #[unroll]
        for step in 0..team.ilog2() {
            let other = subgroup::shuffle_xor(best, 1 << step);
            if other.beats(best) {
                best = other;
            }
        }
        if member == 0 && !is_surplus && rank < piece.kept {
            lists.keep(piece, rank, best.position);
        }
        last = best;
    }
}

pub fn launch<K: Bits>(
    queue: &impl Queue,
    order: Order,
    round: Round,
    lists: Host<Lists<'_, K>>,
) -> Result<()> {
    let lanes = queue.device().target().subgroup_size as usize;
    let busy_lanes = round.piece_len().div_ceil(LOADS);
    let team = busy_lanes.next_power_of_two().min(lanes);
    let grid = Grid::threads(round.pieces() * team);
    search_pieces::launch::<K>(queue, grid, team, order, round, lists)
}
