//! Control flow may be as long as it likes. Each case has more levels than the 80 that lavapipe can
//! count.

use spirl::prelude::*;

use super::oracle::Log;
use spirl_test_support::*;

/// On both sides of each case's last level, and of lavapipe's.
const PICKS: [u32; 12] = [0, 1, 7, 8, 9, 40, 78, 79, 80, 81, 99, 100];

/// Calls a macro with the numbers below 100.
macro_rules! with_a_hundred {
    ($each:ident) => {
        $each! {
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32
            33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61
            62 63 64 65 66 67 68 69 70 71 72 73 74 75 76 77 78 79 80 81 82 83 84 85 86 87 88 89 90
            91 92 93 94 95 96 97 98 99
        }
    };
}

macro_rules! written_out {
    ($($n:literal)*) => {
        #[device]
        fn arms(x: u32, log: &mut Log) {
            match x {
                $($n => log.put(1000 / (x + 1) + $n),)*
                _ => log.put(false),
            }
        }

        #[device]
        fn else_ifs(x: u32, log: &mut Log) {
            $(if x <= $n { log.put($n) } else)* { log.put(false) }
            log.put(x);
        }

        #[device]
        fn conjunction(x: u32, log: &mut Log) {
            log.put(true $(&& 1000 / (x ^ (200 + $n)) != 0 && x != $n)*);
        }
    };
}
with_a_hundred!(written_out);

#[device]
fn search(x: u32) -> u32 {
    #[unroll]
    for i in 0..100 {
        if x <= i {
            return 3 * i;
        }
    }
    1
}

#[device]
fn early_returns(x: u32, log: &mut Log) {
    log.put(search(x));
}

#[device]
fn checks(x: u32, log: &mut Log) {
    let mut sum = 0;
    #[unroll]
    for i in 0..100 {
        sum += 100_000 / (x ^ (200 + i));
    }
    log.put(sum);
}

#[device]
fn exits_from_a_loop(x: u32, log: &mut Log) {
    let mut sum = 0;
    'trips: for trip in 0..x % 3 + 2 {
        #[unroll]
        for i in 0..50 {
            sum += i;
            if x + trip == 2 * i {
                continue 'trips;
            }
            if x == 3 * i + trip {
                break 'trips;
            }
        }
        log.put(sum);
    }
    log.put(sum);
}

/// A driver that unrolls a loop nests each trip in the one before.
#[device]
fn loops_that_a_driver_may_unroll(x: u32, log: &mut Log) {
    #[unroll]
    for i in 0..20 {
        if x == 200 + i {
            return;
        }
    }
    let mut count = 0;
    for outer in 0..4 {
        for inner in 0..32 {
            if x + 28 == 32 * outer + inner {
                log.put(count);
                return;
            }
            count += 1;
        }
    }
    log.put(count);
}

macro_rules! tests {
    ($($case:ident)*) => {
        mod agree {$(
            #[test]
            fn $case() {
                agree!(super::$case, u32, super::PICKS);
            }
        )*}
    };
}
tests! {
    arms else_ifs conjunction early_returns checks exits_from_a_loop loops_that_a_driver_may_unroll
}

#[kernel(workgroup = 8)]
fn fill_while_inside(#[comptime] waits: bool, out: &mut [u32]) {
    if waits {
        barrier();
    }
    #[unroll]
    for row in 0..100 {
        let i = 8 * row + local_id().x;
        if i >= out.len() {
            return;
        }
        out[i] = 1;
    }
}

#[test]
fn a_late_return_still_guards_the_end_of_a_slice() {
    on_every_pipeline(|device| {
        for waits in [false, true] {
            let mut out = device.zeros::<u32>(800).unwrap();
            fill_while_inside::launch(
                device,
                Grid::groups(1),
                waits,
                &mut out.slice_mut(..731).unwrap(),
            )
            .unwrap();
            assert_eq!(
                out.read().unwrap(),
                (0..800).map(|i| u32::from(i < 731)).collect::<Vec<_>>()
            );
        }
    });
}

#[kernel(workgroup = 1)]
fn follow(links: &[u32], out: &mut [u32]) {
    let mut at = 0;
    #[unroll]
    for _ in 0..100 {
        at = links[at as usize];
    }
    out[0] = at;
}

#[test]
fn a_late_check_faults_only_when_it_should() {
    on_every_pipeline(|device| {
        let links = device.upload(&(1..=100).collect::<Vec<u32>>()).unwrap();
        let mut out = device.zeros(1).unwrap();
        follow::launch(device, Grid::groups(1), &links, &mut out).unwrap();
        assert_eq!(out.read().unwrap(), [100]);
        follow::launch(
            device,
            Grid::groups(1),
            &links.slice(..99).unwrap(),
            &mut out,
        )
        .unwrap();
        assert!(
            out.read()
                .unwrap_err()
                .to_string()
                .contains("links[at as usize]")
        );
    });
}

#[kernel(subgroups = 1)]
fn part_and_meet(out: &mut [u32]) {
    let found = search(13 * subgroup::lane() as u32);
    out[subgroup::lane()] = subgroup::sum(found);
}

#[test]
fn lanes_meet_again_after_a_long_search() {
    on_every_pipeline(|device| {
        let lanes = device.target().subgroup_size;
        let mut out = device.zeros::<u32>(lanes as usize).unwrap();
        part_and_meet::launch(device, Grid::groups(1), &mut out).unwrap();
        let sum: u32 = (0..lanes).map(|lane| search(13 * lane)).sum();
        assert_eq!(out.read().unwrap(), vec![sum; lanes as usize]);
    });
}

#[device]
fn nest(count: usize, inner: impl Fn(u32) -> u32, x: u32) -> u32 {
    (0..count).fold(x, |x, _| {
        (0..count).fold(x, |x, _| {
            (0..count).fold(x, |x, _| (0..count).fold(x, |x, _| inner(x)))
        })
    })
}

#[device]
fn twelve_loops(count: usize, inner: impl Fn(u32) -> u32 + Copy, x: u32) -> u32 {
    nest(count, |x| nest(count, |x| nest(count, inner, x), x), x)
}

#[kernel(workgroup = 1)]
fn loops_in_loops(#[comptime] is_too_deep: bool, count: usize, out: &mut [u32]) {
    let step = |x: u32| x + 1;
    out[0] = match is_too_deep {
        true => twelve_loops(
            count,
            |x| twelve_loops(count, |x| twelve_loops(count, step, x), x),
            5,
        ),
        false => twelve_loops(count, |x| twelve_loops(count, step, x), 5),
    };
}

#[test]
fn loops_run_or_are_refused_as_too_deep() {
    on_every_pipeline(|device| {
        let mut out = device.zeros(1).unwrap();
        loops_in_loops::launch(device, Grid::groups(1), false, 1, &mut out).unwrap();
        assert_eq!(out.read().unwrap(), [6]);
    });
    let message = loops_in_loops::compile(&Target::lavapipe(), true)
        .unwrap_err()
        .to_string();
    assert!(
        message.starts_with("loops are nested too deeply") && message.contains("(0..count).fold"),
        "{message}"
    );
    loops_in_loops::compile(&Target::h100(), true).unwrap();
}
