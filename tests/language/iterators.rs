//! Iterators and their adapters: forwards, backwards, nested and unrolled.

use spirl::prelude::*;

use super::oracle::Log;
use spirl_test_support::*;

/// Makes a case that logs, for each iterator, a hash of its items in order.
macro_rules! sequences {
    (
        $(#[$unroll:ident])?
        fn $name:ident($input:pat) { $($item:pat in $iterator:expr => $value:expr;)* }
    ) => {
        sequences!(@ [$(#[$unroll])?] $name $input, $($item, $iterator, $value;)*);
    };
    (@ [] $name:ident $input:pat, $($item:pat, $iterator:expr, $value:expr;)*) => {
        #[device]
        fn $name(input: [u32; 4], log: &mut Log) {
            let $input = numbers(input);
            $(
                let mut hash = 1;
                for $item in $iterator {
                    hash = mix(hash, $value as u32);
                }
                log.put(hash);
            )*
        }
    };
    (@ [#[unroll]] $name:ident $input:pat, $($item:pat, $iterator:expr, $value:expr;)*) => {
        #[device]
        fn $name(input: [u32; 4], log: &mut Log) {
            let $input = numbers(input);
            $(
                let mut hash = 1;
                #[unroll]
                for $item in $iterator {
                    hash = mix(hash, $value as u32);
                }
                log.put(hash);
            )*
        }
    };
}

#[device]
fn mix(hash: u32, item: u32) -> u32 {
    hash.wrapping_mul(1_000_003).wrapping_add(item)
}

/// The sample as counts, and some data.
#[device]
fn numbers([a, b, c, d]: [u32; 4]) -> ([usize; 4], [u32; 9]) {
    (
        [a, b, c, d].map(|x| x as usize),
        [a, 11, b, 12, c, 13, d, 14, 15],
    )
}

sequences! {
    fn ranges(([a, b, c, d], _)) {
        i in a..b => i;
        i in (a..b).rev() => i;
        i in a..=b => i;
        i in (a..=b).rev() => i;
        i in -(a as i8)..b as i8 - 3 => i;
        i in (a..b + 9).step_by(c + 1) => i;
        i in (a..b + 9).step_by(c + 1).rev() => i;
        i in (a..b + 9).rev().step_by(c + 1) => i;
        i in (a..=b + 9).step_by(c + 1) => i;
        i in (a..=b + 9).rev().step_by(c + 1) => i;
        i in (a as u16..=20).step_by(c + 1).rev() => i;
        i in (a..=b + 5).skip(d) => i;
        i in (a..).step_by(c + 1).skip(b).take(d) => i;
        i in (0..30).step_by(a + 1).step_by(b + 1) => i;
    }
}

sequences! {
    fn limits(([a, b, c, _], _)) {
        i in u8::MAX - a as u8..=u8::MAX => i;
        i in (i8::MIN..=i8::MIN + a as i8).rev() => i;
        i in u64::MAX - a as u64..=u64::MAX => i;
        i in (240 + a as u8..u8::MAX).step_by(b + 1) => i;
        i in (240 + a as u8..=u8::MAX).step_by(b + 1) => i;
        i in (i8::MIN..i8::MAX).step_by(40 * b + 30) => i;
        i in (i8::MIN..i8::MAX).step_by(40 * b + 30).rev() => i;
        i in (i8::MIN..=i8::MAX).step_by(40 * b + 15) => i;
        i in (a..usize::MAX).step_by(usize::MAX / (c + 1)) => i;
        i in (0..=u64::MAX).step_by(usize::MAX / (c + 1)) => i;
        i in (a as u32..=u32::MAX).rev().step_by(1 << 30) => i;
        i in (a as u8..9).skip(usize::MAX - b) => i;
    }
}

sequences! {
    fn adapters(([a, b, c, d], v)) {
        x in v => x;
        &x in &v[..a] => x;
        x in v.into_iter().rev().skip(a) => x;
        (i, x) in v[..a].iter().enumerate().rev() => x * i as u32;
        (i, x) in v.iter().rev().enumerate().skip(b) => x * i as u32;
        (i, x) in v.iter().skip(b).enumerate().step_by(c + 1).rev() => x * i as u32;
        (x, y) in v[..a].iter().zip(&v[b..]) => x * 20 + y;
        (x, y) in v[..a].iter().zip(c..9).rev() => *x * 20 + y as u32;
        (x, y) in std::iter::zip(v, b..) => x * 20 + y as u32;
        x in v.iter().copied().take(a).rev() => x;
        x in v.iter().map(|x| x + 1).skip(b).take(d).rev() => x;
        x in v.iter().filter(|&&x| x % 2 == 1).cloned().skip(c % 3) => x;
        x in (0..a).filter(|&x| x != b).map(|x| x * x).rev().step_by(2) => x;
    }
}

sequences! {
    fn chunks(([a, b, _, _], v)) {
        chunk in v[..a].chunks(b + 1) => chunk.iter().sum::<u32>();
        chunk in v[..a].chunks(b + 1).rev() => chunk[chunk.len() - 1];
        chunk in v[..a].chunks_exact(b % 4 + 1) => chunk[0];
        (i, chunk) in v.chunks_exact(b % 4 + 1).enumerate().rev() => chunk[0] + i as u32;
        window in v[..a].windows(b % 4 + 1) => window.iter().product::<u32>();
        window in v.windows(2).rev().skip(a) => window[0] * 20 + window[1];
    }
}

sequences! {
    #[unroll]
    fn unrolled(([a, ..], v)) {
        x in v => x;
        i in (2..=8).step_by(3) => v[i];
        i in (0..100).step_by(40).rev() => i + a;
        i in (0..=100).step_by(40) => i + a;
        i in 253..=u8::MAX => i;
        x in &v[..0] => *x;
        (i, (x, y)) in v.iter().zip(v.iter().rev()).enumerate().skip(2).take(4) => x * y + i as u32;
        x in v.chunks_exact(4).map(|chunk| chunk[1] + chunk[2]) => x;
        x in v[..a].iter().take(3) => *x;
    }
}

#[device]
fn consumers(input: [u32; 4], log: &mut Log) {
    let ([a, b, c, _], v) = numbers(input);
    let (part, d) = (&v[..a], input[3]);
    log.put([
        part.iter().sum(),
        part.iter().take(3).product(),
        part.iter().rev().fold(1, |hash, &x| mix(hash, x)),
    ]);
    log.put(part.iter().map(|&x| x as f32 * 0.5).sum::<f32>());
    log.put([
        part.iter().filter(|&&x| x > d).count(),
        (b..c).len(),
        part.iter().skip(b).len(),
    ]);
    log.put(
        [
            part.iter().min(),
            part.iter().max(),
            part.iter().find(|&&x| x > d + 5),
        ]
        .map(|x| x.copied()),
    );
    log.put([
        (b..c).last(),
        (b..c).reduce(|x, y| x * 2 + y),
        part.iter().position(|&x| x == d),
    ]);
    log.put(part.iter().enumerate().map(|(i, &x)| (x % 4, i)).max());
    let mut calls = 0;
    log.put(part.iter().any(|&x| {
        calls += 1;
        x > 11
    }));
    log.put((part.iter().all(|&x| x != d), calls));
    log.put([
        (a..b).contains(&c),
        (a..=b).contains(&c),
        (..b).contains(&c),
        (a..).contains(&c),
    ]);
    log.put([(a..b).is_empty(), (a..=b).is_empty()]);
}

#[device]
fn searches(input: [u32; 4], log: &mut Log) {
    let ([a, b, ..], v) = numbers(input);
    let (part, floats) = (&v[..a], input.map(|x| x as f32 - 3.0));
    log.put(
        [
            part.iter().min_by_key(|&x| x % 3),
            part.iter().max_by_key(|&x| x % 3),
        ]
        .map(|x| x.copied()),
    );
    log.put(
        floats
            .into_iter()
            .enumerate()
            .max_by(|(_, x), (_, y)| x.total_cmp(y)),
    );
    log.put(
        floats
            .into_iter()
            .enumerate()
            .min_by(|x, y| x.1.partial_cmp(&y.1).unwrap()),
    );
    log.put(part.iter().find_map(|x| x.checked_sub(12)));
    let mut items = (0..=a).map(|i| i * i);
    log.put((
        items.by_ref().take(2).sum::<usize>(),
        [items.nth(b % 3), items.next()],
    ));
}

#[device]
fn total(items: std::slice::Iter<u32>) -> u32 {
    items.sum()
}

#[device]
fn evens(below: u32) -> impl Iterator<Item = u32> {
    (0..below).step_by(2)
}

#[device]
fn hash_of(items: impl IntoIterator<Item = u32>) -> u32 {
    let mut hash = 1;
    for item in items {
        hash = mix(hash, item);
    }
    hash
}

#[device]
fn as_values(input: [u32; 4], log: &mut Log) {
    let [a, mut b, ..] = input;
    log.put([hash_of(input), hash_of(evens(a).skip(1)), evens(b).sum()]);
    let tail = input.iter().skip(1);
    log.put((
        tail.clone().filter(|&&x| x > a).count(),
        tail.copied().max(),
    ));
    let running = (0..a).map(move |x| {
        b += x;
        b
    });
    log.put((running.skip(1).sum::<u32>(), b));
    let nothing: [(u32, u32); 0] = [];
    log.put([
        nothing.get(a as usize).map(|pair| pair.0),
        nothing.into_iter().map(|pair| pair.1).max(),
    ]);
}

#[device]
fn by_hand(input: [u32; 4], log: &mut Log) {
    let ([a, b, c, d], v) = numbers(input);
    let mut range = a..=b;
    log.put([range.next(), range.next_back(), range.next()]);
    log.put((range.is_empty(), range.sum::<usize>()));
    let mut items = v[..a].iter();
    log.put((items.any(|&x| x > 11), items.next_back().copied()));
    for x in &mut items {
        if x % 2 == 0 {
            break;
        }
    }
    log.put((items.len(), total(items)));
    let mut steps = (0..20).step_by(c + 1).enumerate();
    while let Some((i, x)) = steps.next() {
        log.put((i + x, steps.next_back()));
    }
    let mut older = input.into_iter();
    for i in 0..input[1] {
        let newer = input.map(|x| x + i).into_iter();
        log.put(std::mem::replace(&mut older, newer).next());
    }
    let either = if c > d { v.chunks(2) } else { v[1..].chunks(3) };
    log.put(either.map(|chunk| chunk[0]).sum::<u32>());
}

#[device]
fn mutation(input: [u32; 4], log: &mut Log) {
    let ([a, b, c, _], mut v) = numbers(input);
    for (i, x) in v.iter_mut().enumerate().skip(a) {
        *x += i as u32;
    }
    v[..b]
        .iter_mut()
        .rev()
        .zip(input)
        .for_each(|(x, y)| *x *= y);
    for chunk in v.chunks_mut(c + 1) {
        chunk.reverse();
    }
    for chunk in v[..a].chunks_exact_mut(3) {
        #[unroll]
        for (x, y) in chunk.iter_mut().zip(1..) {
            *x += y;
        }
    }
    let mut grid = [[0; 3]; 3];
    for (row, source) in grid.iter_mut().zip(v.chunks_exact(3).rev()) {
        for (cell, x) in row.iter_mut().zip(source) {
            *cell = (0..*x % 4).map(|i| (0..=i).sum::<u32>() + x).sum();
        }
    }
    log.put((v, grid));
}

agree_on_samples!(
    ranges, limits, adapters, chunks, unrolled, consumers, searches, as_values, by_hand, mutation
);

#[kernel(workgroup = 1)]
fn weighted_dot(x: &[u32], y: &[u32], out: &mut [u32]) {
    if let Some(out) = out.first_mut() {
        *out = x
            .iter()
            .zip(y)
            .enumerate()
            .map(|(i, (x, y))| x * y * i as u32)
            .sum();
    }
}

#[test]
fn a_chain_of_adapters_is_one_loop_with_no_checks() {
    let module = weighted_dot::compile(&Target::vulkan()).unwrap();
    let text = module.ir().to_string();
    let count = |word: &str| {
        text.split_whitespace()
            .filter(|&found| found == word)
            .count()
    };
    assert_eq!(
        ["loop", "load", "store", "check", "report"].map(count),
        [1, 2, 1, 0, 0],
        "{text}"
    );
    assert!(module.layout().fault_record.is_none(), "{text}");
    on_every_pipeline(|device| {
        let [x, y, mut out] =
            [&[1, 2, 3, 4][..], &[5, 6, 7], &[0]].map(|data| device.upload(data).unwrap());
        weighted_dot::launch(device, Grid::threads(1), &x, &y, &mut out).unwrap();
        assert_eq!(out.read().unwrap(), [54]);
    });
}
