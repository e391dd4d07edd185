//! `nth`, `skip`, `count` and their like, which pass over items without visiting them.

// The cases call methods that have a shorter spelling, for the sake of those methods.
#![allow(
    clippy::double_ended_iterator_last,
    clippy::iter_count,
    clippy::iter_skip_next
)]

use std::iter;

use spirl::prelude::*;

use super::{adapters::mix, oracle::Log};

/// Jumps from both ends, and then logs what is left.
#[device]
fn jump_twice(mut items: impl DoubleEndedIterator<Item = u32>, counts: [usize; 2], log: &mut Log) {
    log.put([items.nth(counts[0]), items.nth_back(counts[1])]);
    log.put(items.fold(1, mix));
}

#[device]
fn short([a, b, c, d]: [u32; 4], log: &mut Log) {
    let counts = [a as usize, b as usize / 2];
    let size = c as usize + 1;
    let words = [a, 11, b, 13, c, 15, d, 17, 18, 19];
    jump_twice((d..40).step_by(size), counts, log);
    jump_twice((d..40).rev().step_by(size), counts, log);
    jump_twice(words.iter().copied().take(size + 3), counts, log);
    jump_twice((c..d).chain(20..=24).fuse(), counts, log);
    jump_twice(iter::repeat_n(d, size), counts, log);

    let mut pairs = words.iter().zip(d..12).enumerate();
    log.put(pairs.nth_back(counts[1]).map(|(i, (x, y))| (i, x + y)));
    log.put(pairs.nth(counts[0] / 2).map(|(i, (x, y))| (i, x + y)));
    log.put(pairs.count());
    log.put(words.iter().take(size).skip(counts[1]).last().copied());
    log.put(words.chunks(size).last().map(<[u32]>::len));
    log.put([(a..b).min(), (a..b).max(), (a..=b).last(), (a..=b).min()]);

    // An adapter takes no more from a borrowed iterator than std's does, and no sooner.
    let mut rest = 0..30;
    log.put(rest.by_ref().take(size).nth(counts[0]));
    log.put(rest.by_ref().zip(0..d).nth(counts[1]));
    let _unused = rest.by_ref().rev().skip(size);
    log.put([rest.start, rest.end]);
}

/// None of these would end if it visited its items.
#[device]
fn long([a, b, c, _]: [u32; 4], log: &mut Log) {
    let start = u64::from(a);
    let far = (b as usize + 1) << 56;
    let step = c as usize + 1;
    log.put([(start..u64::MAX).count(), (start + 1..=u64::MAX).count()]);
    log.put([(start..u64::MAX).last(), (start..=u64::MAX).max()]);
    log.put((start..u64::MAX).rev().nth(far));
    log.put((start..u64::MAX).step_by(far).nth(b as usize * 20));
    log.put((start..=u64::MAX).step_by(step).nth(far));
    log.put((start..=u64::MAX).step_by(far).nth(b as usize * 20));
    log.put((start..).take(far).skip(far - step).next());
    log.put((start..1 << 57).chain(0..u64::MAX).nth(far));
    log.put(iter::repeat_n(a, far).count());
}

agree_on_samples!(short, long);
