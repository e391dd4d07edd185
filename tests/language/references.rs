//! References and slices: taken apart, returned, and chosen at run time.

use std::mem;

use spirl::prelude::*;

use super::oracle::{Log, SAMPLES};
use spirl_test_support::*;

#[device]
fn slicing([a, b, c, d]: [u32; 4], log: &mut Log) {
    let (mut v, i, j) = ([a, b, c, d, 10, 11, 12], a as usize % 4, b as usize % 4);
    log.put([
        v[i..].len(),
        v[..j].len(),
        v[i..=i + j].len(),
        v[..=i].len(),
        v[i..i + j].len(),
        v[..].len(),
    ]);
    let part = &v[i..][..j];
    log.put([part.first(), part.last(), part.get(1)].map(|x| x.copied()));
    log.put((
        part.get(1..3).map(|x| x[1]),
        part.first_chunk::<2>().copied(),
    ));
    log.put([
        part.is_empty(),
        part.contains(&c),
        v.get(j..i).is_some(),
        v.as_slice() == part,
    ]);
    let (left, right) = v.split_at_mut(i + 1);
    mem::swap(&mut left[i], &mut right[j % 3]);
    left[..1].copy_from_slice(&right[1..2]);
    right.reverse();
    v.swap(i, j + 3);
    log.put(v);
    v[i..i + j].copy_from_slice(&[20, 21, 22][..j]);
    v.as_mut_slice()[i + j..].fill(d);
    if let Some(x) = v.get_mut(c as usize) {
        *x = mem::replace(x, 0) + 30;
    }
    *v.first_mut().unwrap() += 1;
    *v[..=j].last_mut().unwrap() += 2;
    v[i..].first_chunk_mut::<2>().unwrap()[1] += 3;
    if let Some((first, rest)) = v[..j].split_first_mut()
        && let Some((last, middle)) = rest.split_last()
    {
        *first += last + middle.len() as u32;
    }
    let (front, back) = v.split_at(j);
    log.put((v, (front.len(), back[0])));
    let mut grid = [[a, b], [c, d]];
    grid.as_flattened_mut()[1..].swap(0, i % 3);
    grid.swap(0, j % 2);
    log.put(grid);
}

#[kernel(workgroup = 1)]
#[expect(unsafe_code, reason = "unchecked access is the test")]
fn unchecked(x: &mut [u32]) {
    // SAFETY: the buffer has three elements.
    unsafe { *x.get_unchecked_mut(0) = x.get_unchecked(1..)[1] + x.get_unchecked(1) };
}

#[test]
fn unchecked_access() {
    on_every_pipeline(|device| {
        let mut x = device.upload(&[0, 2, 30]).unwrap();
        unchecked::launch(device, Grid::threads(1), &mut x).unwrap();
        assert_eq!(x.read().unwrap(), [32, 2, 30]);
    });
}

#[derive(DeviceType, Clone, Copy)]
struct Account {
    id: u32,
    history: [u32; 2],
}

#[device]
fn larger<'a>(x: &'a mut u32, y: &'a mut u32) -> &'a mut u32 {
    if *x > *y { x } else { y }
}

#[device]
fn find(accounts: &mut [Account], id: u32) -> Option<&mut [u32; 2]> {
    for account in accounts {
        if account.id == id {
            return Some(&mut account.history);
        }
    }
    None
}

#[device]
fn chosen([mut a, mut b, c, d]: [u32; 4], log: &mut Log) {
    let mut v = [c, d];
    *larger(larger(&mut a, &mut v[c as usize % 2]), &mut b) += 100;
    log.put(((a, b), v));
    let mut accounts = [0, 1, 2].map(|i| Account {
        id: i * 2,
        history: [i, c],
    });
    let mut spare = [0, 0];
    find(&mut accounts, d).unwrap_or(&mut spare)[c as usize % 2] = 50;
    log.put((accounts.map(|account| account.history), spare));
    let constant = Account {
        id: 9,
        history: [7, 8],
    };
    let account = if c > d { &constant } else { &accounts[1] };
    log.put((account.id, account.history[d as usize % 2]));
    let all = [&a, &c, &v[1], &5];
    log.put(*all[d as usize % 4]);
    let mut some: &[Account] = &[];
    if c > 3 {
        some = &accounts[1..];
    }
    log.put(
        some.iter()
            .map(|account| account.id + account.history[1])
            .sum::<u32>(),
    );
}

#[device]
fn swapped_in_a_loop([a, b, c, d]: [u32; 4], log: &mut Log) {
    let (mut x, mut y, mut z) = ([a, b], [0; 2], [c; 3]);
    let (mut from, mut to, mut idle) = (&mut x[..], &mut y[..], &mut z[..]);
    for _ in 0..d {
        to[0] = from[1] + from.len() as u32;
        to[1] = from[0] + 1;
        mem::swap(&mut from, &mut to);
        (to, idle) = (idle, to);
    }
    log.put(((x, y), z));
    let mut held: Option<&mut u32> = None;
    for next in &mut z {
        if let Some(held) = &mut held {
            **held += *next;
        }
        if *next > 3 {
            held = Some(next);
        }
    }
    let mut best = &0;
    for candidate in &z {
        log.put(*best);
        if candidate > best {
            best = candidate;
        }
    }
}

#[device]
fn sum(values: Option<&[u32]>) -> u32 {
    values.map_or(99, |values| values.iter().sum())
}

#[device]
fn lengths(slices: &[&[u32]]) -> usize {
    slices
        .iter()
        .fold(0, |digits, slice| digits * 10 + slice.len())
}

#[device]
fn weights(is_wide: bool) -> &'static [i8] {
    if is_wide { &[-1, 0, 1] } else { &[2; 2] }
}

#[device]
fn coercions(mut values: [u32; 4], log: &mut Log) {
    let [a, b, ..] = values;
    log.put([
        sum(Some(&values)),
        sum(None),
        sum(if a > b {
            Some(&[7, 1])
        } else {
            Some(&values[1..])
        }),
    ]);
    log.put(weights(a > b).iter().product::<i8>());
    log.put(lengths(&[&values, &[a], &values[..b as usize % 4]]));
    let mut slice: &[u32] = if a > 2 { &values } else { &[1, 2] };
    let (tail, twice) = (&slice[1..], &&slice);
    log.put(twice[1] + twice.len() as u32);
    let outer = &tail;
    if b > 2 {
        slice = outer;
    }
    log.put(slice[0]);
    let temporary = &mut &values[..];
    *temporary = &temporary[1..];
    log.put(temporary[0]);
    let mut exclusive = &mut values;
    let again = &mut exclusive;
    again[0] += 1;
    **again = again.map(|x| x * 2);
    log.put(values);
}

agree_on_samples!(slicing, chosen, swapped_in_a_loop, coercions);

/// Moves data round four slices, whose roles depend on the data.
#[device]
fn relay<'a>(mut first: &'a mut [u32], mut second: &'a mut [u32], mut third: &'a mut [u32]) {
    let [a, b, c, d] = [first[0], first[1], first[2], first[3]];
    let mut local = [5; 4];
    third.fill(1);
    for step in 0..a {
        let to = match (b + step) % 3 {
            0 => &mut *second,
            1 => &mut third[1..],
            _ => &mut local,
        };
        to[step as usize % 3] += first[d as usize % 4] + step;
        mem::swap(
            &mut first,
            if (c + step) % 2 == 1 {
                &mut second
            } else {
                &mut third
            },
        );
    }
    let extra = local.iter().sum::<u32>() + third[1];
    second[0] += extra;
}

#[kernel(workgroup = 1)]
fn relay_through_memory(x: &mut [[u32; 4]], y: &mut [[u32; 4]]) {
    let i = workgroup_id().x;
    relay(&mut x[i], &mut y[i], shared::<[u32; 4]>());
}

#[test]
fn one_reference_reaches_buffers_shared_memory_and_locals() {
    let mut first = SAMPLES;
    let mut second = [[2; 4]; SAMPLES.len()];
    first
        .iter_mut()
        .zip(&mut second)
        .for_each(|(x, y)| relay(x, y, &mut [0; 4]));
    on_every_pipeline(|device| {
        let mut x = device.upload(&SAMPLES).unwrap();
        let mut y = device.upload(&[[2; 4]; SAMPLES.len()]).unwrap();
        relay_through_memory::launch(device, Grid::threads(SAMPLES.len()), &mut x, &mut y).unwrap();
        assert_eq!(
            (x.read().unwrap(), y.read().unwrap()),
            (first.into(), second.into())
        );
    });
}

#[device]
fn reinterpret(words: &mut [u32]) {
    let at = words[0] as usize % 8;
    let bytes = cast_slice_mut::<u32, u8>(&mut words[1..]);
    bytes[at] = bytes.len() as u8;
    words[3] += words[1];
    let halves: &[[u16; 2]] = cast_slice(&words[1..3]);
    words[0] = u32::from(halves[at / 4][1]) + cast_slice::<u32, f32>(words)[4] as u32;
    let (triples, rest) = words.as_chunks_mut::<3>();
    triples[0][2] ^= rest[1];
    words[4] = words.as_chunks::<2>().0[1][at % 2];
}

#[kernel(workgroup = 1)]
fn reinterpret_rows(rows: &mut [[u32; 5]]) {
    reinterpret(&mut rows[workgroup_id().x]);
}

#[test]
fn reinterpreted_slices_alias() {
    let rows = SAMPLES.map(|[a, b, c, d]| [a, b * 0x0101_0101, c << 16, d, 6.5f32.to_bits()]);
    let mut expected = rows;
    expected.iter_mut().for_each(|row| reinterpret(row));
    on_every_pipeline(|device| {
        let mut buffer = device.upload(&rows).unwrap();
        reinterpret_rows::launch(device, Grid::threads(rows.len()), &mut buffer).unwrap();
        assert_eq!(buffer.read().unwrap(), expected);
    });
}
