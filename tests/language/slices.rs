//! The methods of slices: sorting, searching, moving and cutting.

// Some of std's methods are unsafe.
#![allow(unsafe_code)]

use std::{array, cmp::Reverse, slice};

use spirl::prelude::*;
use spirl_test_support::*;

use super::{adapters::mix, oracle::Log};

#[device]
fn digest(values: &[u32]) -> u32 {
    values.iter().copied().fold(1, mix)
}

#[device]
fn mix_slice(hash: u32, values: &[u32]) -> u32 {
    mix(hash, digest(values) / 2)
}

/// Nine numbers, some of them equal, and a length.
#[device]
fn numbers([a, b, c, d]: [u32; 4]) -> ([u32; 9], usize) {
    ([a, 6, b, 0, c, 3, d, 3, a + b], (a + d) as usize % 10)
}

#[derive(DeviceType, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Hit {
    distance: u32,
    index: i8,
}

#[device]
fn sorting(input: [u32; 4], log: &mut Log) {
    let (v, len) = numbers(input);
    let mut copies = [v; 6];
    copies[0].sort_unstable();
    copies[1][..len].sort_unstable_by(|x, y| y.cmp(x));
    copies[2][len..].sort_unstable_by_key(|&x| (x % 2, Reverse(x)));
    copies[3][..len].sort();
    // These keys tie, so the order shows that the sort is stable.
    copies[4].sort_by_key(|x| x / 3);
    copies[5][..len].sort_by(|x, y| (x % 3).cmp(&(y % 3)));
    log.put(copies);

    let mut floats = input.map(|x| 4.5 - x as f32);
    floats.sort_unstable_by(f32::total_cmp);
    log.put(floats);
    let mut hits: [Hit; 4] = array::from_fn(|i| Hit {
        distance: input[i] / 3,
        index: -(i as i8),
    });
    hits.sort_unstable();
    log.put(hits.map(|hit| hit.index));
    let mut pairs = [[v[0], v[2]], [v[4], v[6]], [3, 3]];
    pairs[..len % 4].sort_unstable();
    log.put(pairs);

    let mut w = v;
    let (below, median, above) = w.select_nth_unstable(len % 9);
    log.put([
        below.iter().sum::<u32>(),
        *median,
        above.iter().sum::<u32>(),
    ]);
    log.put(*w.select_nth_unstable_by(2, |x, y| y.cmp(x)).1);
    log.put(*w.select_nth_unstable_by_key(len / 2, |x| x ^ 5).1);
}

#[kernel(workgroup = 4)]
fn sort_rows(rows: &mut [u32], starts: &[u32]) {
    let i = global_id().x;
    let row = &mut rows[starts[i] as usize..starts[i + 1] as usize];
    if i % 2 == 0 {
        row.sort_unstable();
    } else {
        row.sort_by_key(|x| x / 16);
    }
}

#[test]
fn rows_of_a_buffer_are_sorted_in_place() {
    let mut random = fastrand::Rng::with_seed(21);
    let starts = [0, 0, 1, 3, 5, 38, 102, 402, 499];
    let values: Vec<u32> = (0..499).map(|_| random.u32(..200)).collect();
    let mut expected = values.clone();
    for (i, &[start, end]) in starts.array_windows().enumerate() {
        let divisor = [1, 16][i % 2];
        expected[start as usize..end as usize].sort_by_key(|x| x / divisor);
    }
    on_every_pipeline(|device| {
        let mut rows = device.upload(&values).unwrap();
        let starts = device.upload(&starts).unwrap();
        sort_rows::launch(device, Grid::threads(8), &mut rows, &starts).unwrap();
        assert_eq!(rows.read().unwrap(), expected);
    });
}

#[device]
fn searching(input: [u32; 4], log: &mut Log) {
    let (v, len) = numbers(input);
    let [a, b, c, d] = input;
    let grid = &[0, 2, 3, 5, 6, 9, 10, 12, 20][..len];
    for found in [
        grid.binary_search(&b),
        grid.binary_search_by(|x| x.cmp(&(c + d))),
        grid.binary_search_by_key(&d, |x| x + 1),
    ] {
        log.put((found.ok(), found.err()));
    }
    log.put([
        grid.partition_point(|&x| x < c),
        [1, 3, 3, 3, 7].partition_point(|&x| x <= a),
    ]);
    log.put([input.is_sorted(), v[..len].is_sorted_by(|x, y| x != y)]);
    log.put(input.is_sorted_by_key(|&x| Reverse(x)));
    log.put([v[..len].starts_with(&[b, 6]), v[..len].ends_with(&[3])]);
    log.put(v[..len].strip_prefix(&[c]).map(digest));
    log.put(v[..len].strip_suffix(&v[3..4]).map(digest));
}

#[device]
fn moving(input: [u32; 4], log: &mut Log) {
    let (v, len) = numbers(input);
    let [a, b, c, _] = input.map(|x| x as usize);
    let mut copies = [v; 6];
    copies[0].rotate_left(a);
    copies[1][..len].rotate_right(b.min(len));
    copies[2].copy_within(a % 4..a % 4 + c % 6, b % 5);
    copies[3][..len].clone_from_slice(&v[9 - len..]);
    let (left, right) = copies[4].split_at_mut(5);
    left[..a % 5].swap_with_slice(&mut right[..a % 5]);
    let mut next = 20;
    copies[5][len..].fill_with(|| {
        next += 1;
        next
    });
    log.put(copies);
}

#[device]
fn views(input: [u32; 4], log: &mut Log) {
    let (v, len) = numbers(input);
    let part = &v[..len];
    let middle = input[1] as usize;
    log.put([part.last_chunk::<2>().copied(), part.as_array().copied()]);
    log.put(
        part.split_first_chunk::<3>()
            .map(|(head, rest)| (*head, digest(rest))),
    );
    log.put(
        part.split_last_chunk::<3>()
            .map(|(rest, tail)| (digest(rest), *tail)),
    );
    log.put(
        part.split_at_checked(middle)
            .map(|(x, y)| [digest(x), digest(y)]),
    );
    // SAFETY: the middle is inside the array, and 3 divides its length.
    let (halves, rows) = unsafe { (v.split_at_unchecked(len), v.as_chunks_unchecked::<3>()) };
    log.put([digest(halves.1), rows[len % 3][1]]);
    let (pairs, rest) = part.as_chunks::<2>();
    log.put((pairs.last().copied(), digest(rest)));
    let (rest, fours) = v[..8].as_rchunks::<4>();
    log.put((rest.len(), fours[len % 2]));
    log.put(part.rchunks(middle + 1).fold(1, mix_slice));
    let thirds = part.rchunks_exact(3);
    log.put([digest(thirds.remainder()), thirds.rev().fold(1, mix_slice)]);
    log.put(digest(part.chunks_exact(4).remainder()));
    log.put(part.array_windows().map(|[x, y]| x * 3 + y).fold(1, mix));
    let mut items = part.iter();
    items.nth(1);
    items.next_back();
    log.put([
        digest(items.as_slice()),
        digest(slice::from_ref(&v[middle % 9])),
    ]);
    log.put(array::from_ref(&input)[0]);
    log.put(input.each_ref().map(|x| x + 1));
}

#[device]
fn mutable_views(input: [u32; 4], log: &mut Log) {
    let (mut v, len) = numbers(input);
    let [a, b, c, d] = input.map(|x| x as usize);
    let part = &mut v[..len];
    part.last_chunk_mut()
        .into_iter()
        .for_each(|[x, y]| *x += *y);
    part.as_mut_array()
        .into_iter()
        .for_each(|[x, _, y]| *x += *y);
    part.split_first_chunk_mut()
        .into_iter()
        .for_each(|([x], rest)| rest.fill(*x));
    part.split_last_chunk_mut()
        .into_iter()
        .for_each(|(rest, [x])| *x += rest.len() as u32);
    part.split_at_mut_checked(b)
        .into_iter()
        .for_each(|(_, rest)| rest.reverse());
    part.rchunks_mut(2).for_each(|pair| pair[0] += 10);
    part.rchunks_exact_mut(4).into_remainder().fill(77);
    part.chunks_exact_mut(3).into_remainder().reverse();
    part.iter_mut().into_slice().reverse();
    log.put(v);

    match v.get_disjoint_mut([a, b, c]) {
        Ok([x, y, z]) => *x += *y + *z,
        Err(error) => log.put(error == slice::GetDisjointMutError::IndexOutOfBounds),
    }
    log.put(
        v.get_disjoint_mut([a..b, c..d])
            .map(|[x, y]| x.len() + y.len())
            .ok(),
    );
    log.put(v.get_disjoint_mut([a..=b, 8..=8]).is_ok());
    v.as_chunks_mut::<3>().0[b % 3].rotate_left(1);
    v.as_rchunks_mut::<3>().1[a % 3].reverse();
    // SAFETY: the indices are inside the array and differ, and 3 divides its length.
    unsafe {
        *v.get_disjoint_unchecked_mut([0, 1 + a % 8])[1] += 100;
        *v.get_unchecked_mut(c % 9) += *v.get_unchecked(d % 9);
        v.split_at_mut_unchecked(len).0.reverse();
        v.as_chunks_unchecked_mut::<3>()[1] = array::repeat(d as u32);
    }
    slice::from_mut(&mut v[c % 9])[0] += 1000;
    array::from_mut(&mut v[d % 9])[0] += 2000;
    *v.each_mut()[b % 9] += 4000;
    log.put(v);
}

#[device]
fn pieces(input: [u32; 4], log: &mut Log) {
    let (mut v, len) = numbers(input);
    let count = input[1] as usize % 4;
    let part = &v[..len];
    let cuts = |x: &u32| x % 3 == 0;
    log.put([
        part.split(cuts).fold(1, mix_slice),
        part.rsplit(cuts).fold(1, mix_slice),
    ]);
    log.put(part.splitn(count, cuts).fold(1, mix_slice));
    log.put(part.rsplitn(count, cuts).fold(1, mix_slice));
    log.put(part.split_inclusive(cuts).fold(1, mix_slice));
    log.put(part.split_inclusive(cuts).rfold(1, mix_slice));
    log.put(part.chunk_by(|x, y| x <= y).fold(1, mix_slice));
    log.put(part.chunk_by(|x, y| x <= y).rfold(1, mix_slice));

    v.split_mut(cuts).for_each(|piece| piece.reverse());
    v.split_inclusive_mut(cuts)
        .for_each(|piece| piece.reverse());
    v.chunk_by_mut(|x, y| x < y).for_each(|run| run[0] += 1);
    log.put(v.rsplit_mut(cuts).next().map(|piece| piece.len()));
    log.put(v.splitn_mut(count, cuts).last().map(|piece| piece.len()));
    log.put(v.rsplitn_mut(count, cuts).last().map(|piece| piece.len()));
    log.put(v);
}

agree_on_samples!(sorting, searching, moving, views, mutable_views, pieces);
