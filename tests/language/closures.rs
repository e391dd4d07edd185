//! Closures: what they capture, and where they can go.

use spirl::prelude::*;

use super::oracle::Log;

#[device]
fn double(x: u32) -> u32 {
    x * 2
}

#[device]
fn apply(f: impl Fn(u32) -> u32, x: u32) -> u32 {
    f(x)
}

#[device]
fn apply_twice<F: Fn(u32) -> u32>(f: &F, x: u32) -> u32 {
    apply(f, apply(|x| f(x) + 1, x))
}

#[device]
fn repeat(n: u32, mut f: impl FnMut(u32)) {
    for i in 0..n {
        f(i);
    }
}

#[device]
fn once(f: impl FnOnce() -> u32) -> u32 {
    f()
}

#[device]
fn passed_on([a, b, c, d]: [u32; 4], log: &mut Log) {
    let add = |x| x + a;
    log.put([
        add(b),
        apply(add, c),
        apply_twice(&add, d),
        apply(double, a),
        apply(u32::count_ones, b),
    ]);
    log.put([a, b].map(double).map(Some));
    let nested = |x: u32| {
        let inner = |y: u32| add(x) * y;
        if x > 3 {
            return inner(b);
        }
        apply(inner, c)
    };
    log.put([nested(a), nested(d)]);
    let halve = |(x, y): (u32, u32), _| Some(x.checked_sub(y)? / 2);
    log.put(halve((a, b), 0));
}

#[device]
fn borrowing([a, b, c, d]: [u32; 4], log: &mut Log) {
    let (mut total, mut counts) = (0, [0u32; 3]);
    let mut count = |i: u32| {
        total += i;
        counts[(i + b) as usize % 3] += 1;
    };
    count(c);
    repeat(a, &mut count);
    repeat(d, |i| repeat(i % 3, &mut count));
    log.put((total, counts));
    let mut pair = (a, b);
    let mut bump = || pair.0 += 1;
    pair.1 += 10;
    bump();
    log.put(pair);
    let mut rest = &counts[..];
    let mut pop = || rest = &rest[1..];
    pop();
    pop();
    log.put(rest[0]);
}

#[device]
fn moving([a, b, c, d]: [u32; 4], log: &mut Log) {
    let mut n = a;
    let mut next = move || {
        n += 1;
        n
    };
    n = b;
    log.put([next(), next(), n]);
    let mut copy = next;
    log.put([copy(), copy(), next(), once(next), next()]);
    let mut sum = 0;
    repeat(c, |_| sum += next());
    log.put(sum);
    let mut table = [1, 2, 3];
    let bump = move || {
        table[d as usize % 3] += 10;
        table[0]
    };
    log.put([once(bump), once(bump), table[0]]);
}

agree_on_samples!(passed_on, borrowing, moving);

#[kernel(workgroup = 1)]
fn function_pointer(x: &mut [u32]) {
    x[0] = (if x[0] > 1 { double } else { u32::count_ones })(x[1]);
}

#[test]
fn a_function_chosen_at_run_time_is_refused() {
    let error = function_pointer::compile(&Target::vulkan())
        .unwrap_err()
        .to_string();
    assert!(error.contains("function pointers"), "{error}");
}
