//! The iterators that keep more than a count, and the methods that may stop early.

// The cases call methods that have a shorter spelling, for the sake of those methods.
#![allow(
    clippy::manual_repeat_n,
    clippy::manual_try_fold,
    clippy::double_ended_iterator_last
)]

use std::{iter, ops::ControlFlow};

use spirl::prelude::*;

use super::oracle::Log;

/// Folds items into a hash that depends on their order.
#[device]
pub fn mix(hash: u32, item: u32) -> u32 {
    hash.wrapping_mul(1_000_003).wrapping_add(item + 1)
}

#[device]
fn odd(x: u32) -> Option<u32> {
    (x % 2 == 1).then_some(x)
}

#[device]
fn sources([a, b, c, d]: [u32; 4], log: &mut Log) {
    let count = a as usize;
    log.put(iter::empty().chain(iter::once(a)).fold(1, mix));
    log.put(iter::repeat(b).take(count).rev().fold(1, mix));
    log.put((
        iter::repeat_n(c, count).len(),
        iter::repeat_n(c, count).nth(3),
    ));
    log.put(
        iter::chain([a, b], iter::once_with(|| c + d))
            .rev()
            .fold(1, mix),
    );
    let mut state = b;
    let tripled = iter::repeat_with(|| {
        state = state * 3 % 17;
        state
    });
    log.put(tripled.take(count).fold(1, mix));
    log.put(state);
    let mut rest = a * 10 + d;
    let digits = iter::from_fn(move || {
        let digit = (rest != 0).then_some(rest % 3);
        rest /= 3;
        digit
    });
    log.put(digits.fold(1, mix));
    log.put(iter::successors(odd(a), |&x| (x < 40).then_some(2 * x + c)).fold(1, mix));
    for x in odd(b)
        .into_iter()
        .chain(odd(c))
        .chain(u32::try_from(d as i32 - 3))
    {
        log.put(x);
    }
}

#[device]
fn adapters([a, b, c, d]: [u32; 4], log: &mut Log) {
    let v = [a, 3, b, 8, c, 1, d];
    let (left, right) = v.split_at(a as usize % 8);
    log.put(right.iter().chain(left).copied().fold(1, mix));
    log.put((a..b).chain(c..=d).rev().step_by(2).fold(1, mix));
    log.put(v.iter().take_while(|&&x| x < 8).count());
    log.put(v.into_iter().skip_while(|&x| x >= b).fold(1, mix));
    log.put(v.into_iter().filter_map(odd).rev().fold(1, mix));
    log.put(
        left.iter()
            .copied()
            .cycle()
            .skip(b as usize)
            .take(9)
            .fold(1, mix),
    );
    let sums = v.iter().scan(0, |sum, &x| {
        *sum += x;
        (*sum < 25).then_some(*sum)
    });
    log.put(sums.fold(1, mix));
    let mut seen = 0;
    log.put(v.into_iter().inspect(|x| seen += x).position(|x| x == d));
    log.put(seen);
    #[unroll]
    for x in (0..2).chain(5..7).chain(iter::once(a)) {
        log.put(x);
    }
}

/// `map_while` goes on after a `None`, and each adapter has its own rule for that.
#[device]
fn after_the_end([a, b, c, d]: [u32; 4], log: &mut Log) {
    let v = [a, b, 1, c, 3, d, 5];
    log.put(v.into_iter().map_while(odd).nth(2));
    log.put(v.into_iter().map_while(odd).skip(2).fold(1, mix));
    log.put(v.into_iter().map_while(odd).step_by(2).fold(1, mix));
    let mut plain = v.into_iter().map_while(odd);
    let mut fused = v.into_iter().map_while(odd).fuse();
    let mut chained = v
        .into_iter()
        .map_while(odd)
        .chain(v.into_iter().map_while(odd));
    let mut taken = v.into_iter().take_while(|x| x % 2 == 1);
    for _ in 0..6 {
        log.put([plain.next(), fused.next(), chained.next(), taken.next()]);
    }
}

#[device]
fn nested([a, b, c, d]: [u32; 4], log: &mut Log) {
    let rows = [[a, b], [c, d], [7, 8]];
    log.put(rows.iter().flatten().copied().fold(1, mix));
    log.put(
        [odd(a), odd(b), odd(c)]
            .into_iter()
            .flatten()
            .rev()
            .fold(1, mix),
    );
    log.put(
        (0..a)
            .flat_map(|i| (i..b).map(move |j| i * 10 + j))
            .fold(1, mix),
    );
    log.put(
        [a, b]
            .into_iter()
            .flat_map(u32::to_be_bytes)
            .nth(c as usize),
    );
    log.put(
        rows.iter()
            .flat_map(|row| row.iter().map(|x| x * d))
            .sum::<u32>(),
    );
    let mut both_ends = (0..a % 4).flat_map(|i| i..b % 5);
    for turn in 0..6 {
        let from_front = (c >> turn) & 1 == 0;
        log.put(if from_front {
            both_ends.next()
        } else {
            both_ends.next_back()
        });
    }
    let cells = (0..3).flat_map(|y| (0..3).map(move |x| (y, x)));
    #[unroll]
    for (y, x) in cells.skip_while(|&(y, _)| y == 0).filter(|&(y, x)| x < y) {
        log.put(rows[y][x]);
    }
    let mut grid = rows;
    for (x, step) in grid.iter_mut().flatten().zip(1..) {
        *x += step;
    }
    log.put(grid);
}

#[device]
fn peeking([a, b, c, d]: [u32; 4], log: &mut Log) {
    let mut items = [a, a, b, c, c, d].into_iter().peekable();
    while let Some(x) = items.next() {
        let mut run = 1;
        while items.next_if_eq(&x).is_some() {
            run += 1;
        }
        log.put((run, items.peek().copied()));
    }
    let mut items = (a..b + 3).peekable();
    if let Some(first) = items.peek_mut() {
        *first += c;
    }
    log.put((items.len(), items.next_back()));
    log.put(items.next_if(|&x| x < d));
    log.put(items.next_if_map(|x| odd(x).ok_or(x + 2)));
    log.put(items.next_if_map_mut(|x| {
        *x += 1;
        odd(*x)
    }));
    log.put(items.fold(1, mix));
}

#[device]
fn stopping([a, b, c, d]: [u32; 4], log: &mut Log) {
    let v = [a, b, c, d];
    let mut items = v.into_iter();
    log.put(items.try_fold(240_u8, |sum, x| sum.checked_add(x as u8)));
    log.put(items.next());
    let tried = v.iter().try_rfold(
        1,
        |hash, &x| if x == 0 { Err(hash) } else { Ok(mix(hash, x)) },
    );
    log.put((tried.ok(), tried.err()));
    let flow = v.iter().try_for_each(|&x| {
        if x > 6 {
            ControlFlow::Break(x)
        } else {
            ControlFlow::Continue(())
        }
    });
    log.put((flow.is_break(), flow.is_continue()));
    log.put(flow.map_break(|x| x + 1).break_value());
    log.put(flow.map_continue(|()| a).continue_value());
    log.put(v.into_iter().map(odd).sum::<Option<u32>>());
    let product: Result<u32, u32> = v
        .iter()
        .map(|x| if *x == 0 { Err(a) } else { Ok(x) })
        .product();
    log.put((product.ok(), product.err()));

    log.put((
        v.iter().rposition(|&x| x == 3),
        v.into_iter().rfind(|&x| x < 4),
    ));
    log.put(((a..9).nth_back(b as usize), (a..b).rfold(1, mix)));
    log.put([(a..c).eq(b..d), (a..c).ne(b..d), (0..a).lt(0..b)]);
    log.put([(a..c).le([b, d]), v.iter().gt(&v[1..]), (0..c).ge(0..d)]);
    log.put([a as f32, f32::NAN].into_iter().le([b as f32, 1.0]));
    log.put([v.iter().is_sorted(), v.iter().is_sorted_by(|x, y| x > y)]);
    log.put(v.iter().is_sorted_by_key(|x| x / 4));
}

/// The digits of a number in base 3, from the lowest.
#[derive(DeviceType, Clone)]
struct Digits(u32);

#[device]
impl Iterator for Digits {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        let digit = (self.0 != 0).then_some(self.0 % 3);
        self.0 /= 3;
        digit
    }
}

#[device]
fn own_source([a, b, c, d]: [u32; 4], log: &mut Log) {
    log.put(
        Digits(a * 9)
            .skip_while(|&x| x == 0)
            .chain(Digits(b))
            .fold(1, mix),
    );
    log.put((c..d).flat_map(|x| Digits(x + 1)).fold(1, mix));
    log.put(Digits(a).cycle().take(7).fold(1, mix));
    log.put(Digits(b).peekable().peek().copied());
    log.put(Digits(a + 20).try_fold(c, u32::checked_sub));
    log.put([Digits(a).lt(Digits(b)), Digits(c).is_sorted()]);
}

agree_on_samples!(
    own_source,
    sources,
    adapters,
    after_the_end,
    nested,
    peeking,
    stopping
);
