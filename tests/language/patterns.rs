//! Patterns, in every place where one can stand.

use std::cmp::Ordering;

use spirl::prelude::*;

use super::oracle::Log;

const LIMIT: i32 = 3;
const ORIGIN: Pair = Pair(0, 0);

#[derive(DeviceType, Clone, Copy, PartialEq)]
struct Pair(u32, u32);

#[derive(DeviceType, Clone, Copy)]
enum Token {
    End,
    Number(u32),
    Span { from: u32, to: u32 },
    Nested(Option<Pair>),
}

#[device]
impl Token {
    fn new(kind: u32, x: u32, y: u32) -> Self {
        match kind % 4 {
            0 => Self::End,
            1 => Self::Number(x),
            2 => Self::Span { from: x, to: y },
            _ => Self::Nested((x != y).then_some(Pair(x, y))),
        }
    }
}

#[device]
fn scalars([a, b, c, d]: [u32; 4], log: &mut Log) {
    log.put(match a as i32 - b as i32 {
        i32::MIN..-5 => 1,
        -5..=-2 | 8 => 2,
        n @ (-1 | 1) => n * 10,
        LIMIT => 3,
        n @ 4.. if c > d => n,
        _ => 4,
    });
    log.put(match c as f32 - 2.0 {
        0.0 => 1,
        -2.0..0.0 => 2,
        ..=3.5 => 3,
        _ => 4,
    });
    log.put(match (a > b, c as u8 + b'0', d.cmp(&a)) {
        (true, b'0'..=b'3', _) => 1,
        (false, _, Ordering::Less | Ordering::Equal) => 2,
        (.., Ordering::Greater) => 3,
        _ => 4,
    });
    log.put([
        matches!(a, 1..=3 | 9),
        matches!(Pair(a, b), ORIGIN),
        matches!(c.checked_sub(d), Some(n) if n > 1),
    ]);
}

#[device]
fn variants([a, b, c, d]: [u32; 4], log: &mut Log) {
    use Token::*;
    for mut token in [Token::new(a, b, c), Token::new(d, c, a)] {
        log.put(match &token {
            End | Nested(None) => 0,
            Number(n) | Span { from: n, to: 0 } | Span { to: n, .. } if *n > 2 => 100 + n,
            &Nested(Some(whole @ Pair(x, _))) => whole.1 * 10 + x,
            _ => 1,
        });
        if let Number(ref mut n) | Nested(Some(Pair(_, ref mut n))) = token {
            *n += 20;
        }
        if let Span { from, to } = &mut token {
            std::mem::swap(from, to);
        }
        let (Number(n) | Span { from: n, .. } | Nested(Some(Pair(_, n)))) = token else {
            continue;
        };
        log.put(n);
    }
}

#[device]
fn slices(mut values: [u32; 4], log: &mut Log) {
    log.put(match &values[..values[3] as usize % 5] {
        [] => 0,
        [only] => *only,
        [1, .., last] => 10 + last,
        [first, middle @ .., last] => first + last + 100 * middle.iter().sum::<u32>(),
    });
    let [head, tail @ ..] = values;
    log.put((head, tail));
    let [_, inner @ .., last] = &mut values;
    inner[head as usize % 2] += *last;
    let mut rest = &values[..];
    while let [x, others @ ..] = rest {
        log.put(*x);
        rest = others;
    }
}

#[device]
fn guards([a, b, c, d]: [u32; 4], log: &mut Log) {
    let mut tries = 0;
    let mut attempt = |x: u32| {
        tries += 1;
        x > 4
    };
    log.put(match (a, b) {
        (x, _) | (_, x) if attempt(x) => x,
        (0..4, _) | (_, 0..4) if attempt(c) => 20,
        (1 | 2, _) if attempt(d) => 30,
        _ => 40,
    });
    log.put(tries);
}

#[device]
fn chains([a, b, c, d]: [u32; 4], log: &mut Log) {
    if let Some(x) = a.checked_sub(b)
        && x != 0
        && let Token::Number(y) | Token::Span { to: y, .. } = Token::new(c, d, 12 / x)
    {
        log.put(x + y);
    } else if let Some(x) = b.checked_sub(c) {
        log.put(100 + x);
    }
    let mut n = a + c;
    while let Some(less) = n.checked_sub(2)
        && less != d
    {
        n = less;
    }
    log.put(n);
    let Some(gap @ 1..) = d.checked_sub(c) else {
        return;
    };
    log.put(gap);
}

#[device]
fn dot(Pair(x, y): Pair, &[p, q]: &[u32; 2], _: u32) -> u32 {
    x * p + y * q
}

#[device]
fn destructuring([mut a, mut b, mut c, d]: [u32; 4], log: &mut Log) {
    (a, b) = (b, a + b);
    let mut v = [a, b, c];
    [v[2], .., v[0]] = v;
    Pair(c, _) = Pair(c + d, a);
    ((a, _), [b, ..]) = ((a + 1, 0), [b + c, 0, 0]);
    let mut pair = Pair(a, b);
    Pair(pair.1, pair.0) = pair;
    _ = d;
    log.put((v, dot(pair, &[c, d], a)));
    let a = a * 2;
    {
        let a = a + 1;
        log.put(a);
    }
    log.put(a);
}

#[device]
fn lets_in_guards([a, b, c, d]: [u32; 4], log: &mut Log) {
    let mut tries = 0;
    log.put(match [a.checked_sub(2), b.checked_sub(c)] {
        [Some(x), _] | [_, Some(x)]
            if let Some(rest) = {
                tries += 1;
                d.checked_sub(x)
            } && rest != 1 =>
        {
            10 * x + rest
        }
        [None, _] if let 1..=4 = c => 100,
        _ => 200,
    });
    log.put(tries);
}

agree_on_samples!(
    scalars,
    variants,
    slices,
    guards,
    lets_in_guards,
    chains,
    destructuring
);
