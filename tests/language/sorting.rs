//! Sorts and selections of long slices: their results, and how many comparisons they take.

use std::cmp::Ordering;

use spirl::prelude::*;
use spirl_test_support::*;

/// An element is a key in its upper half, and its first position in the lower.
const KEY_SHIFT: u32 = 16;

/// Lengths on both sides of a block's size, and one at which a quadratic sort would show.
const LENGTHS: [usize; 12] = [1, 2, 5, 15, 16, 17, 32, 33, 48, 100, 257, 1500];

/// A row of each length in each order: random, with few keys, rising, falling, and both.
fn rows() -> Vec<Vec<u32>> {
    let mut random = fastrand::Rng::with_seed(21);
    let mut rows = Vec::new();
    for len in LENGTHS.map(|len| len as u32) {
        for order in 0..5 {
            let mut element = |i: u32| {
                let keys = [
                    random.u32(..len),
                    random.u32(..3),
                    i,
                    len - i,
                    i.min(len - i),
                ];
                keys[order] << KEY_SHIFT | i
            };
            rows.push((0..len).map(&mut element).collect());
        }
    }
    rows
}

#[derive(DeviceType, Clone, Copy, PartialEq)]
enum Job {
    Sort,
    Select,
    /// A sort and a selection by an order that contradicts itself.
    Confuse,
}

/// The index that is selected.
#[device]
fn rank(len: usize) -> usize {
    len * 2 / 5
}

#[kernel(workgroup = 4)]
fn arrange(#[comptime] job: Job, starts: &[u32], values: &mut [u32], comparisons: &mut [u32]) {
    let i = global_id().x;
    let row = &mut values[starts[i] as usize..starts[i + 1] as usize];
    let mut count = 0;
    let mut compare = |x: &u32, y: &u32| {
        count += 1;
        match job {
            Job::Confuse if count % 3 == 0 => Ordering::Less,
            Job::Confuse => Ordering::Greater,
            _ => (x >> KEY_SHIFT).cmp(&(y >> KEY_SHIFT)),
        }
    };
    if job != Job::Select {
        row.sort_by(|x, y| compare(x, y));
    }
    if job != Job::Sort {
        row.select_nth_unstable_by(rank(row.len()), |x, y| compare(x, y));
    }
    comparisons[i] = count;
}

/// Calls `check` with each row before and after the job, and the number of its comparisons.
fn run(job: Job, check: impl Fn(&[u32], &[u32], usize)) {
    let rows = rows();
    let mut starts = vec![0];
    for row in &rows {
        starts.push(starts.last().unwrap() + row.len() as u32);
    }
    on_every_pipeline(|device| {
        let mut values = device.upload(&rows.concat()).unwrap();
        let mut counts = device.zeros(rows.len()).unwrap();
        let bounds = device.upload(&starts).unwrap();
        let grid = Grid::threads(rows.len());
        arrange::launch(device, grid, job, &bounds, &mut values, &mut counts).unwrap();
        let values = values.read().unwrap();
        for ((row, &start), count) in rows.iter().zip(&starts).zip(counts.read().unwrap()) {
            check(row, &values[start as usize..][..row.len()], count as usize);
        }
    });
}

fn sorted(row: &[u32]) -> Vec<u32> {
    let mut row = row.to_vec();
    row.sort();
    row
}

#[test]
fn a_stable_sort_is_not_quadratic() {
    run(Job::Sort, |before, after, comparisons| {
        // Positions break the ties, as stability does.
        assert_eq!(after, sorted(before));
        let levels = before.len().next_power_of_two().ilog2() as usize;
        let bound = before.len() * levels * levels / 2 + 1;
        assert!(comparisons <= bound, "{comparisons} for {}", before.len());
    });
}

#[test]
fn a_selection_is_linear() {
    run(Job::Select, |before, after, comparisons| {
        let expected = sorted(before);
        assert_eq!(sorted(after), expected);
        let (lower, upper) = after.split_at(rank(before.len()));
        let key = expected[lower.len()] >> KEY_SHIFT;
        assert_eq!(upper[0] >> KEY_SHIFT, key);
        assert!(lower.iter().all(|x| x >> KEY_SHIFT <= key));
        assert!(upper.iter().all(|x| x >> KEY_SHIFT >= key));
        assert!(
            comparisons <= 8 * before.len(),
            "{comparisons} for {}",
            before.len()
        );
    });
}

#[test]
fn an_order_that_is_not_total_gives_a_permutation() {
    run(Job::Confuse, |before, after, _| {
        assert_eq!(sorted(after), sorted(before));
    });
}

#[kernel(workgroup = 1)]
fn sort_locally(values: &mut [[u32; 70]]) {
    let mut local = values[0];
    local.sort_by_key(|x| x % 7);
    values[0] = local;
}

#[test]
fn a_long_local_array_is_merged_too() {
    let values: [u32; 70] = std::array::from_fn(|i| i as u32 * 37 % 101);
    let mut expected = values;
    expected.sort_by_key(|x| x % 7);
    on_every_pipeline(|device| {
        let mut values = device.upload(&[values]).unwrap();
        sort_locally::launch(device, Grid::threads(1), &mut values).unwrap();
        assert_eq!(values.read().unwrap(), [expected]);
    });
}
