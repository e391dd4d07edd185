//! A round by radix selection, in which a workgroup holds its piece in registers.
//!
//! It counts the keys by their first digit, and finds the digit of the last key to be kept. Keys
//! with a greater digit are out, and those with that very digit go on to their next one. After a
//! key's last digit come those of its position, so ties end too. Once few more than `k` keys
//! survive, each finds its rank by counting those that beat it.

use spirl::{Result, combine::Sum, prelude::*};

use super::round::{Candidate, Lists, Round};
use crate::{
    keys::{Bits, DIGIT_BITS, DIGITS, Order},
    runs,
};

/// Each invocation looks after the count of one digit.
const THREADS: usize = DIGITS;

/// The keys that an invocation holds, of a long piece and of a short one.
const MOST_HELD: usize = 16;
const FEWEST_HELD: usize = 4;

pub const PIECE_LEN: usize = THREADS * MOST_HELD;

/// The greatest `k`. Ranking takes a time that grows with its square.
pub const MOST_KEPT: usize = 512;

/// Ranking this many keys too many costs less than another digit.
const SLACK: usize = 32;

/// The survivors that one step of ranking reads, and the room for them all.
const COMPARED: usize = 16;
const MOST_LISTED: usize = (MOST_KEPT + SLACK).next_multiple_of(COMPARED);

/// The digits of a position in a piece.
const POSITION_DIGITS: u32 = 2;

#[kernel(workgroup = THREADS)]
fn select_pieces<K: Bits>(
    #[comptime] held: usize,
    #[comptime] order: Order,
    round: Round,
    mut lists: Lists<'_, K>,
) {
    let piece = round.piece(workgroup_id().x);
    let keys = lists.keys_of(piece);
    let thread = workgroup::index();
    let mut ordinals = [K::default(); MOST_HELD];
    let mut present = 0;
    #[unroll]
    for i in 0..held {
        let position = i * THREADS + thread;
        ordinals[i] = runs::element(keys, position, K::default()).ordinal(order);
        present |= ((position < keys.len()) as u32) << i;
    }

    // The survivors' order in this list differs from run to run, but their ranks do not depend on
    // it. The rest of the list beats nothing.
    let listed_ordinals = shared::<[K; MOST_LISTED]>();
    let listed_positions = shared::<[u32; MOST_LISTED]>();
    let listed = shared::<Atomic<u32>>();
    for slot in (thread..MOST_LISTED).step_by(THREADS) {
        listed_ordinals[slot] = K::GREATEST;
        listed_positions[slot] = u32::MAX;
    }
    if thread == 0 {
        listed.store(0, Ordering::Relaxed);
    }
    let surviving = narrow_down(held, ordinals, present, piece.kept);
    let mut slot = listed.fetch_add(surviving.count_ones(), Ordering::Relaxed) as usize;
    #[unroll]
    for i in 0..held {
        if surviving >> i & 1 == 1 {
            listed_ordinals[slot] = ordinals[i];
            listed_positions[slot] = (i * THREADS + thread) as u32;
            slot += 1;
        }
    }
    barrier();

    let survivors = (listed.load(Ordering::Relaxed) as usize).min(MOST_LISTED);
    let survivor = |slot: usize| Candidate {
        ordinal: listed_ordinals[slot],
        position: listed_positions[slot],
    };
    for slot in (thread..survivors).step_by(THREADS) {
        let own = survivor(slot);
        let mut rank = 0;
        for step in 0..survivors.div_ceil(COMPARED) {
            #[unroll]
            for i in 0..COMPARED {
                rank += survivor(step * COMPARED + i).beats(own) as u32;
            }
        }
        if rank < piece.kept {
            lists.keep(piece, rank, own.position);
        }
    }
}

/// Drops keys until at most [`SLACK`] more than `kept` are left in the workgroup. `present` and the
/// result have a bit for each of the invocation's keys. It holds at least one barrier.
#[device]
fn narrow_down<K: Bits>(held: usize, ordinals: [K; MOST_HELD], present: u32, kept: u32) -> u32 {
    let thread = workgroup::index();
    let key_digits = const { size_of::<K>() as u32 };
    let histogram = shared::<[Atomic<u32>; DIGITS]>();
    let boundary = shared::<[u32; 3]>();
    histogram[thread].store(0, Ordering::Relaxed);
    barrier();

    let mut surviving = present;
    // The keys whose digits so far are those of the last key to be kept, and how many of those are.
    let mut tied = present;
    let mut wanted = kept;
    for level in (0..key_digits + POSITION_DIGITS).rev() {
        let digit_of = |i: usize| {
            if level >= POSITION_DIGITS {
                ordinals[i].digit((level - POSITION_DIGITS) * DIGIT_BITS)
            } else {
                ((i * THREADS + thread) as u32).digit(level * DIGIT_BITS)
            }
        };
        #[unroll]
        for i in 0..held {
            if tied >> i & 1 == 1 {
                histogram[digit_of(i)].fetch_add(1, Ordering::Relaxed);
            }
        }
        barrier();
        let count = histogram[thread].swap(0, Ordering::Relaxed);
        let lesser = workgroup::scan(count, Sum).exclusive;
        if lesser < wanted && wanted <= lesser + count {
            *boundary = [thread as u32, lesser, count];
        }
        barrier();

        let [last_digit, lesser, count] = *boundary;
        #[unroll]
        for i in 0..held {
            let digit = digit_of(i) as u32;
            surviving &= !(tied & ((digit > last_digit) as u32) << i);
            tied &= !(((digit != last_digit) as u32) << i);
        }
        wanted -= lesser;
        if count - wanted <= SLACK as u32 {
            break;
        }
    }
    surviving
}

pub fn launch<K: Bits>(
    queue: &impl Queue,
    order: Order,
    round: Round,
    lists: Host<Lists<'_, K>>,
) -> Result<()> {
    let is_short = round.piece_len() <= THREADS * FEWEST_HELD;
    let held = if is_short { FEWEST_HELD } else { MOST_HELD };
    select_pieces::launch::<K>(
        queue,
        Grid::groups(round.pieces()),
        held,
        order,
        round,
        lists,
    )
}
