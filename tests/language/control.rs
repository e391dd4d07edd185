//! Loops, labels, early exits, and the order of evaluation.

use spirl::prelude::*;

use super::oracle::Log;

#[device]
fn labels([a, b, c, d]: [u32; 4], log: &mut Log) {
    let mut trail = 0u32;
    'rows: for i in 0..a {
        'columns: for j in 0..b {
            let mut k = 0;
            while k < 3 {
                k += 1;
                if i + j + k == c {
                    continue 'rows;
                } else if j * k == d + 1 {
                    continue 'columns;
                } else if i * j > c + d {
                    break 'rows;
                } else if k == d {
                    break;
                }
                trail = trail.wrapping_mul(3) ^ k;
            }
            trail ^= j << 4;
        }
        trail ^= i << 8;
    }
    let mut n = a + 1;
    let found = 'search: loop {
        loop {
            n += 3;
            if n.is_multiple_of(7) {
                break 'search (n, true);
            }
            if n % 2 == 1 {
                break;
            }
        }
        if n > 10 + b {
            break (n, false);
        }
    };
    let class = 'class: {
        if a == b {
            break 'class None;
        }
        for i in 0..c {
            if i == d {
                break 'class Some(i);
            }
        }
        Some(99)
    };
    log.put((trail, (found, class)));
}

#[device]
fn first_product(limit: u32, wanted: u32, visits: &mut u32) -> Option<(u32, u32)> {
    for i in 1..limit {
        for j in i..limit {
            *visits += 1;
            match i * j {
                product if product == wanted => return Some((i, j)),
                40.. => return None,
                _ => {}
            }
        }
    }
    *visits += 1000;
    None
}

#[device]
fn returns([a, b, c, d]: [u32; 4], log: &mut Log) {
    let mut visits = 0;
    for wanted in [b, c * d] {
        log.put(first_product(a, wanted, &mut visits));
    }
    log.put(visits);
    let half = if a > 6 { return } else { a / 2 };
    log.put(half + if b == 3 { return log.put(77) } else { b });
}

#[device]
fn unrolled([a, b, c, d]: [u32; 4], log: &mut Log) {
    let mut total = 0;
    #[unroll]
    'outer: for i in 0..4 {
        if i == a {
            continue;
        }
        #[unroll]
        for j in (0..=i).rev() {
            if j == b {
                break;
            }
            if i + j == c {
                continue 'outer;
            }
            for k in 0..d {
                if k * j == 6 {
                    break 'outer;
                }
            }
            total += 10 * i + j;
        }
        total += 100;
    }
    log.put(total);
    #[unroll]
    for i in 0..100 {
        if i == 3 {
            break;
        }
        if i == d {
            return;
        }
        log.put(i);
    }
}

#[device]
fn tick(clock: &mut u32) -> u32 {
    *clock += 1;
    *clock
}

#[derive(DeviceType)]
struct Stamps {
    first: u32,
    second: u32,
}

#[device]
fn digits(x: u32, y: u32, z: u32) -> u32 {
    x * 10_000 + y * 100 + z
}

#[device]
fn order_of_operands([a, b, ..]: [u32; 4], log: &mut Log) {
    let mut t = a;
    log.put(digits(t, tick(&mut t), t));
    log.put([t, tick(&mut t), t]);
    log.put([
        t + tick(&mut t),
        t.wrapping_sub(tick(&mut t)),
        t.min(tick(&mut t)),
    ]);
    log.put(t < tick(&mut t));
    let stamps = Stamps {
        second: tick(&mut t),
        first: tick(&mut t),
    };
    log.put((stamps.first, stamps.second));
    let mut v = [0; 4];
    v[tick(&mut t) as usize % 4] = tick(&mut t);
    v[tick(&mut t) as usize % 4] += tick(&mut t);
    v[b as usize % 4] += tick(&mut v[1]);
    (v[t as usize % 4], t) = (tick(&mut t), b);
    log.put(t);
    (t, v[t as usize % 4]) = (a, 50);
    log.put((v, [tick(&mut t); 2]));
    for i in t..tick(&mut t) + 1 {
        t += i;
    }
    log.put(t);
}

#[device]
fn advance(rest: &mut &[u32]) -> usize {
    *rest = &rest[1..];
    0
}

#[device]
fn order_of_receivers([a, b, c, d]: [u32; 4], log: &mut Log) {
    let mut option = (a > 2).then_some(b);
    log.put(option.or(option.replace(c)));
    log.put(option.zip(option.take()));
    let values = [a, b, c, d];
    let mut rest = &values[..];
    log.put(rest.get(advance(&mut rest)).copied());
    let mut t = d;
    let r = &mut t;
    log.put(r.wrapping_mul(tick(r)));
}

#[device]
fn loop_state([a, b, c, d]: [u32; 4], log: &mut Log) {
    let (mut previous, mut older, mut oldest) = (None, None, None);
    let mut flag = false;
    for i in 0..a {
        log.put((oldest, flag));
        (oldest, older) = (older, previous);
        for j in 0..b % 3 {
            previous = Some(i + j);
            flag = !flag;
        }
    }
    let (mut x, mut y, mut z) = (1, 2, 3);
    for _ in 0..c {
        (x, y, z) = (y, z, x);
        let mut fresh = [0; 3];
        fresh[x - 1] += 1;
        log.put(fresh);
    }
    let late;
    let mut n = d;
    loop {
        if n.is_multiple_of(4) {
            late = n * 2;
            break;
        }
        n += 1;
    }
    log.put(late);
}

#[device]
fn assertions_that_hold([a, b, ..]: [u32; 4], log: &mut Log) {
    let mut t = a;
    assert!(tick(&mut t) > a, "time runs forwards");
    assert_eq!((tick(&mut t), b), (a + 2, b));
    assert_ne!(t, a);
    debug_assert!(t > 1);
    log.put(match t % 2 {
        0 => t,
        1 => b,
        _ => unreachable!(),
    });
}

agree_on_samples!(
    labels,
    returns,
    unrolled,
    order_of_operands,
    order_of_receivers,
    loop_state,
    assertions_that_hold
);

/// It owns workgroup memory, and gives each invocation its neighbour's value.
#[device]
fn exchange(value: u32) -> u32 {
    let values = shared::<[u32; 4]>();
    values[local_id().x] = value;
    barrier();
    let neighbours = values[(local_id().x + 1) % 4];
    barrier();
    neighbours
}

#[kernel(workgroup = 4)]
fn rotate(trips: u32, x: &mut [u32]) {
    let mut value = exchange(x[local_id().x]);
    for trip in 0..trips {
        for _ in 0..trip {
            value = exchange(value) + 10;
        }
    }
    x[local_id().x] = value;
}

#[test]
fn a_helper_keeps_its_workgroup_memory_in_a_loop() {
    spirl_test_support::on_every_pipeline(|device| {
        let mut x = device.upload(&[0, 1, 2, 3]).unwrap();
        rotate::launch(device, Grid::groups(1), 4, &mut x).unwrap();
        // There are seven exchanges, of which six add ten.
        assert_eq!(x.read().unwrap(), [63, 60, 61, 62]);
    });
}
